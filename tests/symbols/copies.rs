//! Code that a program has moved to anonymous memory, as is done for huge pages.

use test_support::{Scratch, need_perf_events};

use crate::{OPERF, report};

const BUILD: &str = "cc -O1 -fno-toplevel-reorder $WORKLOADS/moved_text.c -o moved";

#[test]
fn moved_code_has_names_only_if_its_bytes_are_the_files() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    for kind in ["-pie", "-no-pie"] {
        scratch.sh(&format!(
            "{BUILD} {kind}; {OPERF} --unwind=dwarf ./moved same 500"
        ));
        let folded = scratch.sh("opreport --format=folded").stdout;
        assert!(folded.contains(";main;hot "), "{folded}");
        report(&scratch, "").assert_shares(&[("hot", 100.0)], 10.0);

        scratch.sh(&format!("{OPERF} ./moved other 500"));
        let rows = report(&scratch, "");
        assert!(rows.0[0].1.contains("anon (tgid:"), "{rows:?}");
        assert!(!rows.0.iter().any(|(_, row)| row.ends_with(" hot")));
    }
}

#[test]
fn code_that_moved_before_the_attach_has_names() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "{BUILD}; coproc ./moved same 60000; trap 'kill $COPROC_PID' EXIT; read -r _ <&$COPROC
         {OPERF} --duration 0.5 --pid $COPROC_PID"
    ));
    report(&scratch, "").assert_shares(&[("hot", 100.0)], 10.0);
}
