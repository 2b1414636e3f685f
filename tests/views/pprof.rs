//! pprof files, as `go tool pprof` reads them.

use test_support::need_programs;

use crate::fixture::{self, Recording, assert_holds};
use crate::sessions::*;

#[test]
fn a_timer_is_cpu_time_with_its_period_and_build_ids() {
    if !need_programs(&["go"]) {
        return;
    }
    let scratch = office_with_cut_stacks().saved();
    let rows = "55ms 50.00% 50.00% 55ms 50.00% pack\n\
                40ms 36.36% 86.36% 70ms 63.64% draw\n\
                10ms 9.09% 95.45% 100ms 90.91% main\n\
                5ms 4.55% 100% 30ms 27.27% send\n\
                0 0% 100% 10ms 9.09% [cut short]";
    assert_holds(&go_pprof(&scratch, "", "-top"), &["File: editor", rows]);
    let mut recording = office_with_cut_stacks();
    recording.build = 2;
    let scratch = recording.add("printer", "main", 1).saved();
    let mapping = format!("/apps/printer {}", "02".repeat(20));
    let parts = [
        "PeriodType: cpu nanoseconds\nPeriod: 100000",
        "samples/count cpu/nanoseconds",
        "application:[/apps/mailer]",
        "stacks lack their outer frames",
        &mapping,
    ];
    assert_holds(&go_pprof(&scratch, "", "-raw"), &parts);
}

#[test]
fn each_event_is_a_sample_type_and_threads_are_labels() {
    if !need_programs(&["go"]) {
        return;
    }
    let scratch = two_events().saved();
    for (arguments, row) in [
        (
            "-sample_index=PAGE_FAULTS",
            "140 66.67% 66.67% 140 66.67% load",
        ),
        (
            "-sample_index=PAGE_FAULTS_samples -tagfocus=tid=^6",
            "10 33.33% 33.33% 10 33.33% draw",
        ),
        ("-sample_index=cpu", "of 100ms total"),
    ] {
        assert_holds(
            &go_pprof(&scratch, "", &format!("-top {arguments}")),
            &[row],
        );
    }
}

#[test]
fn lines_and_inlined_calls_are_there_when_asked_for() {
    if !need_programs(&["go"]) {
        return;
    }
    let scratch = fixture::layers();
    let source = go_pprof(&scratch, "--debug-info", "-list=leaf");
    assert_holds(&source, &["60ms 60ms 10: sink += i; /* hot */"]);
    let top = go_pprof(&scratch, "--inline", "-top");
    assert_holds(&top, &["10ms 10.00% tucked (inline)", "70ms 70.00% leaf"]);
}

#[test]
fn a_function_has_the_line_of_each_call_that_was_inlined_in_it() {
    if !need_programs(&["go"]) {
        return;
    }
    let scratch = fixture::layers();

    for flags in ["--debug-info --inline", "--debug-info"] {
        let listing = go_pprof(&scratch, flags, "-list=^leaf$");
        assert_holds(&listing, &["10ms 11: tucked(n);"]);
    }
}

#[test]
fn it_is_not_written_to_a_terminal() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = Recording::office().saved();
    let ran = scratch.try_sh("script -qec 'opreport --format=pprof' /dev/null");
    assert_eq!(ran.status, Some(1));
    assert_holds(&ran.stdout, &["not written to a terminal", "-o FILE"]);
}
