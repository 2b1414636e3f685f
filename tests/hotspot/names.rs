//! Methods, lines and machine code.

use test_support::Scratch;

use crate::{ASSEMBLY, Folded, SHELL, TIERS, assert_shares, compiled, javas, position};

const COARSE: &str = "-XX:+DebugNonSafepoints";

/// The samples of each method's loop.
fn samples_of_loops(scratch: &Scratch) -> [u64; 3] {
    let details = scratch.sh("opreport --details --debug-info").stdout;
    ["half", "third", "fifth"].map(|method| {
        let position = position(&format!("hot in {method}"));
        let rows = details.lines().filter(|row| row.starts_with("  "));
        let here = rows.filter(|row| row.trim_end().ends_with(&position));
        here.map(|row| {
            row.split_whitespace()
                .nth(1)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        })
        .sum()
    })
}

#[test]
fn interpreted_compiled_and_inlined_methods_get_their_shares_and_lines() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    for java in javas() {
        let ran = scratch.sh(&format!(
            "{SHELL} operf -e TIMER:250000 --java {java} $tiers Tiers 600"
        ));
        assert!(
            ran.stderr.contains(COARSE) && !ran.stderr.contains("agent"),
            "{ran:?}"
        );

        let stacks = Folded::of(&scratch, "");
        stacks.assert_shares(TIERS);
        assert!(
            stacks.own("anon (") * 100 <= stacks.own(""),
            "{java}: {stacks:#?}"
        );
        Folded::of(&scratch, "--inline").assert_shares([TIERS[0], TIERS[1], "long Tiers.fifth("]);
        assert_shares(samples_of_loops(&scratch), &java);
        let report = scratch.sh("opreport --symbols --debug-info --demangle=none");
        assert!(!report.stderr.contains(COARSE), "{report:?}");
        for name in [" LTiers;half(JI)J\n", " LTiers;third(JI)J\n"] {
            assert!(report.stdout.contains(name), "{report:?}");
        }
        let native = Folded::of(&scratch, "--native");
        assert_eq!(native.own("Tiers.half"), 0);
        assert!(native.own("Interpreter") >= stacks.own("Tiers.half"));
    }
}

#[test]
fn a_plain_recording_has_source_and_machine_code_and_tells_of_coarse_lines() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    scratch.sh(&format!(
        "{SHELL} operf -e TIMER:40000 java $tiers Tiers 600"
    ));
    Folded::of(&scratch, "").assert_shares(TIERS);
    assert!(!scratch.sh("opreport --symbols").stderr.contains(COARSE));

    let source =
        scratch.sh("opannotate --source --search-dirs=$WORKLOADS --include-file='*Tiers.java'");
    assert!(source.stderr.contains(COARSE), "{source:?}");
    let mut hot = source
        .stdout
        .lines()
        .filter(|line| line.contains("// hot in half"));
    let samples = |line: &str| line.split_whitespace().next().unwrap().parse().unwrap_or(0);
    assert!(hot.any(|line| samples(line) > 500), "{source:?}");

    let assembly = scratch.sh(ASSEMBLY);
    assert!(assembly.stdout.contains("imul"), "{assembly:?}");
    let read =
        scratch.sh("readelf --all --debug-dump $(find oprofile_data -name '*.jo' -print -quit)");
    assert!(read.stderr.is_empty() && read.stdout.contains("DW_TAG_inlined_subroutine"));
}

#[test]
fn memory_that_may_not_be_read_costs_only_the_methods_names() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    let ran = scratch.sh(&format!(
        "{SHELL} cc -shared -fPIC -o forbid.so $WORKLOADS/forbid_memory.c
         LD_PRELOAD=$PWD/forbid.so operf -e TIMER:250000 java $tiers Tiers 300"
    ));
    assert!(
        ran.stderr
            .contains("right to trace it. Record with operf --java"),
        "{ran:?}"
    );
    let stacks = Folded::of(&scratch, "");
    assert!(
        stacks.own("anon (") > 500 && stacks.own("Tiers") == 0,
        "{stacks:#?}"
    );
}

#[test]
fn a_flat_recording_of_a_script_says_how_to_name_interpreted_methods() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    let ran = scratch.sh(&format!(
        "{SHELL} operf -e TIMER:250000 sh -c \"java $tiers Tiers 600; true\""
    ));
    assert!(
        ran.stderr.contains("show as Interpreter; to name them"),
        "{ran:?}"
    );
    let stacks = Folded::of(&scratch, "");
    assert!(
        stacks.own("Interpreter") > 500 && stacks.own(TIERS[1]) > 300,
        "{stacks:#?}"
    );
}
