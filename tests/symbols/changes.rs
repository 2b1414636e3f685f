//! A binary keeps the names that it had when it was sampled.

use test_support::{Scratch, need_perf_events};

use crate::{CC, IMPOSTOR, OPERF, assert_lines, assert_spin, report};

#[test]
fn touched_rebuilt_and_deleted_after_the_run() {
    if !need_perf_events() {
        return;
    }
    for id in [
        "",
        "-Wl,--build-id=none",
        "-Wl,--build-id=0x0000000000000000",
    ] {
        let scratch = Scratch::default();
        scratch.sh(&format!(
            "{CC} {id} -o spin; touch -d 2001-02-03 spin; {OPERF} ./spin 200"
        ));
        scratch.sh("mkdir kept; cp -p spin kept");
        let rebuild = format!("{CC} {id} {IMPOSTOR} -o spin");
        for change in ["touch spin", &rebuild, "rm spin"] {
            scratch.sh(change);
            assert_spin(&report(&scratch, ""));
            assert!(
                !scratch.sh("opreport -l -t 10").stderr.contains("warning"),
                "{change}"
            );
            if id.is_empty() && change == "touch spin" {
                assert_lines(&scratch, "");
            } else {
                let ran = scratch.sh("opreport -lg -i half");
                assert!(ran.stdout.contains("(no location information)"), "{ran:?}");
                assert!(
                    ran.stderr
                        .contains(&format!("warning: {}", scratch.path("spin").display()))
                );
            }
        }
        assert_lines(&scratch, "-p kept");
    }
}

#[test]
fn replaced_and_deleted_during_the_run() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "{CC} -o spin; {CC} {IMPOSTOR} -o next
         {OPERF} sh -c './spin 200; mv next spin; ./spin 200; rm spin'"
    ));
    let shares = [
        ("half", 25.0),
        ("third", 15.0),
        ("wrong1", 25.0),
        ("wrong2", 15.0),
    ];
    let shares = [&shares[..], &[("fifth", 10.0), ("wrong3", 10.0)]].concat();
    report(&scratch, "").assert_shares(&shares, 6.0);
}

#[test]
fn another_build_of_the_same_size_and_second_lends_no_lines_and_no_code() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let build =
        |flags| format!("{CC} -Wl,--build-id=none {flags} -o spin; touch -d 2001-02-03 spin");
    scratch.sh(&format!("{}; {OPERF} ./spin 100", build("-Dhalf=real")));
    let size = scratch.sh("stat -c %s spin").stdout;
    scratch.sh(&build("-Dhalf=fake"));
    assert_eq!(scratch.sh("stat -c %s spin").stdout, size);
    for report in ["opreport -dg", "opannotate -a", "opannotate -s"] {
        let ran = scratch.try_sh(&format!("{report} ./spin"));
        assert!(
            ran.stderr
                .contains("spin is not the file that was profiled"),
            "{ran:?}"
        );
        assert!(
            !ran.stdout.contains("fake") && !ran.stdout.contains("burn"),
            "{ran:?}"
        );
    }
}

#[test]
fn a_report_survives_a_binary_that_is_truncated_meanwhile() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "{CC} -o whole; cp whole spin; {OPERF} ./spin 100; mkdir tmp"
    ));
    let whole = scratch.sh("opreport -dg ./spin").stdout;
    for delay in 0..30 {
        let ran = scratch.sh(&format!(
            "cp whole spin; TMPDIR=$PWD/tmp opreport -dg ./spin &
             sleep 0.{:03}; : >spin; wait $!; rmdir tmp; mkdir tmp",
            delay * 2
        ));
        let is_told = ran
            .stderr
            .contains(&*scratch.path("spin").to_string_lossy());
        assert!(ran.stdout == whole || is_told, "{ran:?}");
    }
}
