//! The written descriptions, against the tables that they describe.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use oprofile_events::table::{EventDefinition, Mask};
use oprofile_events::{CpuType, Host, Resolved, Spec, describe_event, describe_mask};

use crate::machines::*;

/// Events that Intel's driver lists in sysfs, and that no table has.
const ONLY_IN_SYSFS: [&str; 3] = ["ref_cycles", "slots", "topdown_bad_spec"];
const CURRENT_TYPES: [&str; 18] = [
    "i386/icelake",
    "i386/icelakex",
    "i386/sapphirerapids",
    "i386/emeraldrapids",
    "i386/graniterapids",
    "x86-64/zen3",
    "x86-64/zen4",
    "x86-64/zen5",
    "ppc64/power9",
    "ppc64/power10",
    "s390/z15",
    "s390/z16",
    "arm/armv8-neoverse-n1",
    "arm/armv8-neoverse-n2",
    "arm/armv8-neoverse-n3",
    "arm/armv8-neoverse-v1",
    "arm/armv8-neoverse-v2",
    "arm/armv8-neoverse-v3",
];

/// The text of each key in `events/descriptions`.
fn written() -> BTreeMap<String, String> {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/../../events/descriptions");
    let mut written = BTreeMap::new();
    for file in fs::read_dir(directory).unwrap() {
        for line in fs::read_to_string(file.unwrap().path()).unwrap().lines() {
            let (keys, text) = line.split_once('\t').expect(line);
            for key in keys.split(' ') {
                let earlier = written.insert(key.to_owned(), text.to_owned());
                assert_eq!(earlier, None, "{key} is described twice");
            }
        }
    }
    written
}

fn mask_key(event: &EventDefinition, mask: &Mask) -> String {
    let name = mask.name.clone();
    let name = name.unwrap_or_else(|| format!("{:#x}", mask.value));
    format!("{}:{name}", event.name).to_lowercase()
}

#[test]
fn each_description_is_shown_for_an_event_or_mask_that_exists() {
    let written = written();
    let mut unused: BTreeSet<&str> = written.keys().map(String::as_str).collect();
    let mut check = |key: &str, shown: &dyn Fn() -> String| {
        if let Some(text) = written.get(key) {
            assert!(shown().starts_with(text), "{key}: {}", shown());
            unused.remove(key);
        }
    };
    for host in CpuType::all().map(Host::of_type) {
        for event in &host.table().unwrap().events {
            check(&event.stem().to_lowercase(), &|| describe_event(event));
            for mask in &event.masks {
                check(&mask_key(event, mask), &|| describe_mask(event, mask));
            }
        }
    }
    let no_table = without_sysfs(&with_cpuinfo(""));
    unused.retain(|name| Resolved::find(&Spec::named(name), &no_table).is_err());
    assert_eq!(unused, BTreeSet::from(ONLY_IN_SYSFS));
}

#[test]
fn current_cpus_have_thirty_events_described_with_all_their_masks() {
    let written = written();
    for id in CURRENT_TYPES {
        let host = of_type(id);
        let mut whole = 0;
        for event in &host.table().unwrap().events {
            let named = event.masks.iter().filter(|mask| mask.name.is_some());
            let keys = named.map(|mask| mask_key(event, mask));
            let (described, bare): (Vec<_>, Vec<_>) =
                keys.partition(|key| written.contains_key(key));
            assert!(described.is_empty() || bare.is_empty(), "{id}: {bare:?}");
            if bare.is_empty() && written.contains_key(&event.name.to_lowercase()) {
                whole += 1;
            }
        }
        assert!(whole >= 30, "{id} has {whole}");
    }
}
