//! What holds for every table.

use std::collections::BTreeSet;

use oprofile_events::table::{EventTable, MaskKind};
use oprofile_events::{CpuType, Host, Resolved, Spec, default_specification, describe_event};

use crate::machines::*;

fn hosts() -> impl Iterator<Item = Host> {
    CpuType::all()
        .filter(|cpu| cpu.table.is_some())
        .map(Host::of_type)
}

#[test]
fn each_default_event_can_be_typed_back_in() {
    for host in hosts() {
        let id = host.cpu_type().id;
        assert!(!host.table().unwrap().events.is_empty(), "{id}");
        let spec = default_specification(&host, None).unwrap();
        let typed = try_choose(&spec, SAMPLE, &host, &takes_all());
        let default = try_choose("", SAMPLE, &host, &takes_all()).unwrap();
        assert_eq!(typed.expect(id).events[0].event, default.events[0].event);
        assert!(default.events[0].event.code.is_some(), "{id}");
    }
}

#[test]
fn each_event_and_named_mask_can_be_encoded() {
    for host in hosts() {
        // Looking a name up is linear, and only x86 has masks to get wrong.
        let id = host.cpu_type().id;
        let step = if id.starts_with("ppc64") { 20 } else { 1 };
        for event in host.table().unwrap().events.iter().step_by(step) {
            assert_eq!(event.masks.is_empty(), event.mask_kind == MaskKind::None);
            let names = event.masks.iter().map(|mask| mask.name.clone());
            for mask in names.chain([None]).collect::<BTreeSet<_>>() {
                let spec = Spec {
                    mask,
                    ..Spec::named(&event.name)
                };
                let encoded = Resolved::find(&spec, &host).and_then(|found| found.encode(&host));
                assert!(encoded.is_ok(), "{id} {spec:?} {encoded:?}");
            }
        }
    }
}

#[test]
fn no_description_is_just_the_name_again() {
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let mut bare = BTreeSet::new();
    for host in hosts() {
        for event in &host.table().unwrap().events {
            let (name, description) = (letters(event.stem()), letters(&describe_event(event)));
            if description.is_empty() || description == name || format!("pm{description}") == name {
                bare.insert(event.stem().to_lowercase());
            }
        }
    }
    assert!(bare.is_empty(), "{bare:?}");
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let clean = "A 0x1 all 500 exclusive b\n b 0x2 cmask=0x1 pebs\n";
    let saved = "\u{feff}A 0x1 all 500 exclusive b\r\n\r\n\tb 0x2 cmask=0x1 pebs";
    assert_eq!(
        EventTable::parse(saved).unwrap().events,
        EventTable::parse(clean).unwrap().events
    );
    for damaged in [
        "#\n b 0x2",
        "#\nA 0x1 all",
        "#\nA 0x1 99 500",
        "#\nA 1 all 5 cmask=x",
    ] {
        assert!(
            EventTable::parse(damaged)
                .unwrap_err()
                .starts_with("line 2 ")
        );
    }
}
