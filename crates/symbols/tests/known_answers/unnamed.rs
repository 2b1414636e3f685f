//! Stripped code is divided where its symbols were.

use profile::Offset;
use test_support::{Scratch, need_programs};

use crate::support::{address, image, name_at, offset, open, run};

fn assert_split(prefix: &str, flags: &str) {
    let scratch = Scratch::default();
    let build = format!("{prefix}gcc -O2 {flags} $WORKLOADS/landmarks.c -o whole");
    run(&scratch, &format!("{build}; {prefix}strip whole -o bare"));
    let whole = open(&image(&scratch.path("whole")));
    let bare = image(&scratch.path("bare"));
    let split = open(&bare).splitting_unnamed();
    let landmark = offset(&scratch, "whole", "landmark");
    assert_eq!(name_at(&open(&bare), landmark), None, "{build}");

    let [named, found] = [&whole, &split].map(|symbols| symbols.symbol_at(landmark).unwrap());
    let name = format!("[bare+{:#x}]", address(&scratch, "whole", "hidden"));
    assert_eq!(
        (&*found.name, found.start),
        (&*name, named.start),
        "{build}"
    );
    assert_eq!(split.bytes(&found), whole.bytes(&named), "{build}");
    assert!(split.is_unnamed(&found) && !found.is_placeholder, "{build}");

    // Stubs keep their names, though one entry covers them all.
    let (unsplit, size) = (open(&bare), scratch.path("bare").metadata().unwrap().len());
    for at in (0..size).step_by(4).map(Offset) {
        let symbol = split.symbol_at(at).unwrap();
        if let Some(name) = name_at(&unsplit, at) {
            assert!(
                *symbol.name == name && !split.is_unnamed(&symbol),
                "{build}"
            );
        } else if !symbol.is_placeholder {
            let ends = [symbol.start, Offset(symbol.end.0 - 1)];
            assert_eq!(ends.map(|end| name_at(&unsplit, end)), [None, None]);
        }
    }
}

#[test]
fn unnamed_code_is_split_by_its_unwind_entries() {
    for flags in ["-pie", "-no-pie", "-shared -fPIC"] {
        assert_split("", flags);
    }
}

#[test]
fn unnamed_code_of_other_architectures() {
    for prefix in ["aarch64-linux-gnu-", "s390x-linux-gnu-"] {
        if need_programs(&[&format!("{prefix}gcc")]) {
            assert_split(prefix, "");
        }
    }
}
