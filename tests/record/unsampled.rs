//! Time that inherited events miss: short tasks, and programs that the kernel stops measuring.

use test_support::need;

use super::*;

/// A directory with `spin` and `short_threads`.
fn with_programs() -> Option<Scratch> {
    let is_possible = need_perf_events() && need("root", is_root());
    let scratch = is_possible.then(|| with("short_threads", ""))?;
    scratch.sh("cc -O2 -pthread -o spin \"$WORKLOADS/spin.c\"");
    Some(scratch)
}

/// The counts of `[not sampled]`, and all counts, of the threads with this `name`.
fn counts_of(scratch: &Scratch, name: &str) -> (f64, f64) {
    let report = symbols(scratch, &format!("thread:{name}"));
    (
        report.samples("[not sampled]") as f64,
        report.total() as f64,
    )
}

#[test]
fn root_samples_short_threads_on_whole_cpus_and_no_stranger() {
    let Some(scratch) = with_programs() else {
        return;
    };
    scratch.sh("cp spin stranger");
    let _stranger = scratch.start("./stranger 100000");
    let told = scratch.sh("operf -e TIMER:2000000 sh -c './spin 500; ./short_threads 3000'");
    // 3,000 threads of at least 0.3 ms, whose own timers would miss them all. The first ones are
    // missed until the recorder has had the CPU to notice them.
    let (missed, all) = counts_of(&scratch, "short_threads");
    assert!(
        missed < all / 4.0 && (400.0..900.0).contains(&all),
        "{missed} of {all}"
    );
    assert_eq!(told.stderr.contains("cover only"), missed > 0.0, "{told:?}");
    assert!(
        !scratch
            .sh("opreport --by=thread")
            .stdout
            .contains("stranger")
    );
}

#[test]
fn what_an_ordinary_user_misses_of_short_threads_is_a_row_of_their_program() {
    let Some(scratch) = with_programs() else {
        return;
    };
    // Even a tenth of this period is longer than the threads.
    let job = "sh -c './spin 1000; ./short_threads 3000'";
    if !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    let ran = as_user(&scratch, &format!("operf -e TIMER:10000000 {job}"));
    assert_has(&ran.stderr, "cover only");
    let (missed, all) = counts_of(&scratch, "short_threads");
    assert!(
        missed > all / 2.0 && (60.0..160.0).contains(&all),
        "{missed} of {all}"
    );
    assert!(counts_of(&scratch, "spin").0 <= 1.0);
}

#[test]
fn a_set_user_id_child_is_not_sampled_and_told_of() {
    let Some(scratch) = with_programs() else {
        return;
    };
    let mount = scratch.sh("findmnt -no OPTIONS -T .").stdout;
    if !need("set-user-id programs", !mount.contains("nosuid")) {
        return;
    }
    scratch.sh("cp spin other; chown 65534 other; chmod 4755 other");
    let job = "sh -c './spin 300; ./other 600; true'";
    let told = scratch.sh(&format!("operf -e TIMER:1000000 {job}")).stderr;
    assert_has(&told, "set-user-id");
    let (missed, all) = counts_of(&scratch, "other");
    assert!(
        missed == all && (450.0..700.0).contains(&all),
        "{missed} of {all}"
    );
    assert_has(&scratch.sh("opreport").stdout, "other");
    assert_has(
        &scratch.sh(&format!("ocount -e TIMER {job}")).stderr,
        "not in the counts",
    );

    for tool in ["operf", "ocount"] {
        let job = "sh -c './short_threads 500; for i in $(seq 300); do /bin/true; done'";
        let told = scratch.sh(&format!("{tool} {job}")).stderr;
        assert!(!told.contains("set-user-id"), "{told}");
    }
}

#[test]
fn only_the_time_that_escaped_while_sampling_is_not_sampled() {
    let Some(scratch) = with_programs() else {
        return;
    };
    if !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    scratch.sh("cp spin hidden; cp /bin/sleep nap; cp /bin/sh shell; chmod 711 hidden nap shell");
    for (flags, job, expected) in [
        ("", "./spin 500; exec ./nap 0.5", 0.0..60.0),
        (
            "",
            "./spin 100; ./shell -c './spin 500; true'; true",
            400.0..600.0,
        ),
        (
            "",
            "./spin 100; for i in $(seq 50); do ./hidden 8; done",
            280.0..600.0,
        ),
        (
            "--delay=3",
            "./shell -c './spin 300; sleep 4'; ./spin 100",
            0.0..30.0,
        ),
    ] {
        scratch.write("job", job);
        as_user(&scratch, &format!("operf -e TIMER:1000000 {flags} sh job"));
        let missed = symbols(&scratch, "").samples("[not sampled]") as f64;
        assert!(expected.contains(&missed), "{job}: {missed}");
    }
}

#[test]
fn what_is_missed_stays_in_its_session_and_with_the_tasks_that_were_sampled() {
    let Some(scratch) = with_programs() else {
        return;
    };
    if !need("perf events for ordinary users", paranoia() <= 2) {
        return;
    }
    let operf = "operf -e TIMER:10000000";
    scratch.write("job", "./short_threads 3000; sleep 4.5; ./spin 100");
    as_user(&scratch, &format!("{operf} --rotate=2 sh job"));
    assert_eq!(
        symbols(&scratch, "session:'*' thread:spin").samples("[not sampled]"),
        0
    );
    assert!(symbols(&scratch, "session:'2*'").samples("[not sampled]") >= 20);

    scratch.write(
        "job",
        "./early 1000; until grep -q started log; do sleep .1; done; ./short_threads 3000",
    );
    as_user(
        &scratch,
        &format!("cp short_threads early; {operf} --delay=6 sh job 2>log"),
    );
    let threads = scratch.sh("opreport --by=thread").stdout;
    assert!(
        threads.contains("short_threads") && !threads.contains("early"),
        "{threads}"
    );
}
