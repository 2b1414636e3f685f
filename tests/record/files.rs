//! Files that are overwritten, deleted or too many to hold keep their names, or operf says why not.

use test_support::need;

use super::*;

const UNNAMED: &str = "may lack their names";

fn with_library() -> Scratch {
    let scratch = with("libraries", "");
    scratch.sh("cc -O2 -shared -fPIC -DLIBRARY -o lib.so \"$WORKLOADS/libraries.c\"");
    scratch
}

#[test]
fn a_program_that_is_overwritten_after_its_run_keeps_its_names() {
    if !need_perf_events() {
        return;
    }
    for build_id in ["none", "sha1"] {
        let scratch = with("spin", &format!("-Wl,--build-id={build_id}"));
        scratch.sh(&format!(
            "cc -O1 -pthread -Wl,--build-id={build_id} -Dhalf=HALF -o other \"$WORKLOADS/spin.c\"
             touch -r spin other; cp -p spin app
             operf -e TIMER:200000 sh -c 'sleep 0.3; ./app 300; cp -p other app; ./app 150; : >app'"
        ));
        symbols(&scratch, "").assert_shares(
            &[
                ("half", 33.3),
                ("HALF", 16.7),
                ("third", 30.0),
                ("fifth", 20.0),
            ],
            4.0,
        );
    }
}

#[test]
fn a_library_that_is_deleted_at_once_has_its_names_for_an_ordinary_user() {
    if !need_perf_events() || !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    let scratch = with_library();
    // The recorder races with the program, and can lose on a busy machine. Then it must say so.
    let is_named = |_| {
        let script = "cp lib.so copy.so; operf -g ./libraries delete 100 ./copy.so; opreport --format=folded";
        let ran = as_user(&scratch, script);
        let is_named = ran.stdout.contains(";main;entry;hot ");
        assert_eq!(ran.stderr.contains(UNNAMED), !is_named, "{ran:?}");
        is_named
    };
    assert!((0..10).any(is_named));
}

#[test]
fn a_program_that_cannot_be_opened_in_time_is_told_of() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.write(
        "job",
        "kill -STOP $PPID; while grep -qv ') T ' /proc/$PPID/task/*/stat; do sleep 0.01; done
         ./spin 100; rm spin; kill -CONT $PPID",
    );
    let told = scratch.sh("operf -e TIMER:1000000 sh job").stderr;
    assert_has(&told, &format!("/spin {UNNAMED}"));
}

#[test]
fn more_libraries_than_descriptors_all_have_names_and_callers() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_library();
    let limit = 100 + 4 * host::online_cpus().unwrap().len();
    let operf = with_descriptors(limit, "operf -g --no-classic ./libraries keep 3 many/*");
    let told = scratch.sh(&format!(
        "mkdir many; for i in $(seq {}); do cp lib.so many/$i.so; done
         {operf}; rm -r many",
        limit + 50
    ));
    assert!(!told.stderr.contains(UNNAMED), "{told:?}");
    let report = symbols(&scratch, "'lib-image:*/many/*'");
    assert!(
        report.total() > 300 && report.samples("hot") * 100 > report.total() * 97,
        "{report:?}"
    );
    assert_has(
        &scratch.sh("opreport --format=folded").stdout,
        ";main;entry;hot ",
    );
}

#[test]
fn programs_that_have_ended_and_are_deleted_are_closed_for_an_ordinary_user() {
    if !need_perf_events() || !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    let scratch = with("spin", "");
    scratch.write(
        "job",
        "copies() { ls -l /proc/$PPID/fd | grep -c /copy; }
         for i in 1 2 3 4 5 6 7 8; do cp spin copy$i; ./copy$i 50 >/dev/null; done
         copies; rm copy?
         for i in $(seq 300); do [ $(copies) = 0 ] && break; sleep 0.1; done
         copies",
    );
    let ran = as_user(&scratch, "operf -e TIMER:1000000 sh job");
    let (before, after) = ran.stdout.split_once('\n').unwrap();
    assert!(before != "0" && after == "0\n", "{ran:?}");
}
