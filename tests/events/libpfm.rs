//! Compares the x86 encodings with those of libpfm4, an independent encoder.

use std::collections::BTreeSet;

use events::{CpuType, Host, Resolved, Spec};
use test_support::{Scratch, need};

/// Our CPU types, and libpfm4's names for them.
const PMUS: [(&str, &str); 26] = [
    ("i386/core_2", "core"),
    ("i386/atom", "atom"),
    ("i386/core_i7", "nhm"),
    ("i386/westmere", "wsm"),
    ("i386/sandybridge", "snb"),
    ("i386/ivybridge", "ivb"),
    ("i386/haswell", "hsw"),
    ("i386/broadwell", "bdw"),
    ("i386/silvermont", "slm"),
    ("i386/goldmont", "glm"),
    ("i386/knightslanding", "knl"),
    ("i386/skylake", "skl"),
    ("i386/cometlake", "skl"),
    ("i386/cascadelakex", "clx"),
    ("i386/icelake", "icl"),
    ("i386/icelakex", "icx"),
    ("i386/sapphirerapids", "spr"),
    ("x86-64/family10", "amd64_fam10h_istanbul"),
    ("x86-64/family11h", "amd64_fam11h_turion"),
    ("x86-64/family12h", "amd64_fam12h_llano"),
    ("x86-64/family14h", "amd64_fam14h_bobcat"),
    ("x86-64/family15h", "amd64_fam15h_interlagos"),
    ("x86-64/zen1", "amd64_fam17h_zen1"),
    ("x86-64/zen2", "amd64_fam17h_zen2"),
    ("x86-64/zen3", "amd64_fam19h_zen3"),
    ("x86-64/zen4", "amd64_fam19h_zen4"),
];

/// The user, kernel, interrupt and enable bits, which the kernel sets.
const CONTROL_BITS: u64 = 0x53 << 16;

#[test]
fn encodings_agree_with_libpfm4_or_the_difference_is_explained() {
    let scratch = Scratch::default();
    // Only a missing library is a reason to skip, so it is looked for with a program of its own.
    scratch.write(
        "empty.c",
        "#include <perfmon/pfmlib.h>\nint main(void) {}\n",
    );
    let has_libpfm = scratch.try_sh("cc empty.c -lpfm").status == Some(0);
    let is_x86 = cfg!(target_arch = "x86_64");
    if !need("libpfm4 on x86", has_libpfm && is_x86) {
        return;
    }
    scratch.sh("cc -Wall -Wextra -Werror \"$WORKLOADS/pfm_encode.c\" -lpfm -o encode");
    let explained = include_str!("libpfm_differences.txt").lines();
    let explained: BTreeSet<&str> = explained.filter(|line| !line.starts_with('#')).collect();

    let mut differences = BTreeSet::new();
    for (id, pmu) in PMUS {
        let mut compared = 0;
        let host = Host::of_type(CpuType::find(id).unwrap());
        let names = names(&host);
        let input = names.iter().map(|name| format!("{pmu}::{name}\n"));
        scratch.write("names", input.collect::<String>());
        let theirs = scratch
            .sh(&format!("LIBPFM_FORCE_PMU={pmu} ./encode <names"))
            .stdout;
        for (name, theirs) in names.iter().zip(theirs.lines()) {
            let Some((config, filter)) = theirs.split_once(' ') else {
                continue;
            };
            let [config, filter] =
                [config, filter].map(|hex| u64::from_str_radix(hex, 16).unwrap());
            let theirs = (config & !CONTROL_BITS, filter);
            let found = Resolved::find(&Spec::parse(name, false).unwrap(), &host).unwrap();
            let ours = &found.encode(&host).unwrap()[0].encoding;
            let ours = (ours.config, ours.config1);
            let line = format!("{id} {name} {} {}", show(ours), show(theirs));
            if !is_equivalent(ours, theirs) {
                differences.insert(line);
            }
            compared += 1;
        }
        println!("{id}: compared {compared}");
        assert!(compared > 0, "libpfm4 knew {compared} events of {id}");
    }
    differences.retain(|line| !explained.contains(line.as_str()));
    assert!(
        differences.is_empty(),
        "\n{}",
        Vec::from_iter(differences).join("\n")
    );
}

/// The names to compare: each named mask, and each event that has only one form. Default masks are
/// left out, because the two encoders may choose them differently.
fn names(host: &Host) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for event in &host.table().unwrap().events {
        let masks = event.masks.iter().filter_map(|mask| mask.name.as_ref());
        names.extend(masks.map(|mask| format!("{}:{mask}", event.name)));
        if event.masks.len() < 2 {
            names.insert(event.name.clone());
        }
    }
    names
}

/// Whether two encodings count the same. They may name different filter registers for an offcore
/// event, because the kernel moves it to whichever of the two is free.
fn is_equivalent(ours: (u64, u64), theirs: (u64, u64)) -> bool {
    let is_other_register = matches!((ours.0, theirs.0), (0x1b7, 0x1bb) | (0x12a, 0x12b));
    ours.1 == theirs.1 && (ours.0 == theirs.0 || is_other_register)
}

fn show((config, filter): (u64, u64)) -> String {
    match filter {
        0 => format!("{config:#x}"),
        _ => format!("{config:#x},{filter:#x}"),
    }
}
