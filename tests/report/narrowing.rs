//! `time:`, `thread:`, `cgroup:` and `state:`, and patterns for sessions.

use profile::Slice;
use test_support::{Scratch, SymbolReport, need_programs};

use crate::fixture::{Program, Recording, assert_holds, refusal, rows};
use crate::service::{MS, STARTED, many_threads, service, waiting};

#[track_caller]
fn total(scratch: &Scratch, words: &str) -> u64 {
    let report = scratch.sh(&format!("TZ=UTC opreport -l {words}")).stdout;
    SymbolReport::parse(&report).total()
}

/// What the header says of the time that `words` cover.
#[track_caller]
fn covered(scratch: &Scratch, zone: &str, words: &str) -> String {
    let lines = rows(scratch, &format!("TZ={zone} opreport {words}"));
    let time = lines.iter().find_map(|line| line.strip_prefix("Time: "));
    time.unwrap().to_owned()
}

#[test]
fn a_range_takes_the_slices_whose_middle_it_holds() {
    let scratch = service().saved();
    for (range, seconds, samples) in [
        ("2..3.5", "2.000..3.500", 75 * 9),
        ("2.009..2.051", "2.000..2.060", 3 * 9),
        ("2.011..2.049", "2.020..2.040", 9),
        ("..0.02", "0.000..0.020", 969),
        ("-1..", "19.000..20.000", 50 * 9),
        ("-2..-1.5", "18.000..18.500", 25 * 9),
        ("19..-.5", "19.000..19.500", 25 * 9),
        ("-60..99999999999999999", "0.000..20.000", 10_000),
        ("-.05m..19s", "17.000..19.000", 100 * 9),
        ("-1d..1h", "0.000..20.000", 10_000),
        ("..", "0.000..20.000", 10_000),
        ("23:59:52..23:59:53.5", "2.000..3.500", 75 * 9),
        ("23:59:59..0:00:01", "9.000..11.000", 100 * 9),
        ("00:00:09..", "19.000..20.000", 50 * 9),
        ("..00:00", "0.000..10.000", 500 * 9 + 960),
        ("..23:59:51", "0.000..1.000", 50 * 9 + 960),
        ("2026-02-01..", "10.000..20.000", 500 * 9 + 40),
        ("2026-02-01T01:00:08+01:00..19", "18.000..19.000", 50 * 9),
    ] {
        let words = format!("time:{range}");
        assert_eq!(total(&scratch, &words), samples, "{range}");
        let covered = covered(&scratch, "UTC", &words);
        assert!(covered.starts_with(seconds), "{range}: {covered}");
    }
    assert_eq!(
        covered(&scratch, "XYZ+3:30", "time:20:29:52..20:30"),
        "2.000..10.000 s of 20.000 s, from 2026-01-31 20:29:52.000 -03:30"
    );
}

#[test]
fn seconds_count_from_the_earliest_run_and_a_clock_time_finds_its_day() {
    const DAY: u64 = 86_400_000;
    let scratch = Scratch::default();
    for (build, delay, name) in [(1, 0, "monday"), (2, 4 * DAY + 3_600_000, "friday")] {
        let mut recording = Recording::lasting(delay, 5000);
        recording.build = build;
        recording.at(1000, "t", "/").add("app", name, 10);
        recording.save(&scratch);
    }
    let function = |range: &str| {
        let command = format!("TZ=UTC opreport -ln session:current,previous time:{range}");
        rows(&scratch, &command).join("|")
    };
    for range in ["..2", "23:59..23:59:59"] {
        assert_eq!(function(range), "10 100.000 monday", "{range}");
    }
    for range in ["2..", "-5..", "00:59..01:00"] {
        assert_eq!(function(range), "10 100.000 friday", "{range}");
    }
}

#[test]
fn a_range_that_is_wrong_or_empty_is_refused_with_the_cause() {
    let mut recording = Recording::lasting(0, 10_000);
    recording.at(0, "t", "/").stamp.as_mut().unwrap().0 = Slice {
        origin: STARTED,
        start: 0,
        width: 640 * MS,
    };
    let scratch = recording.add("app", "main", 5).saved();
    for (range, cause) in [
        ("", "needs a value"),
        ("5", "two dots"),
        ("0...5", "two dots"),
        ("1..2w", "\"2w\" is neither"),
        ("1e3..", "\"1e3\" is neither"),
        ("25:00..", "\"25:00\" is neither"),
        ("03:00Z..", "\"03:00Z\" is neither"),
        ("2026-02-30..", "\"2026-02-30\" is neither"),
        ("2026-02-01T03:00[UTC]..", "is neither"),
        ("3..2", "does not end after it starts"),
        ("-1..-2", "does not end after it starts"),
        ("03:10..03:00", "does not end after it starts"),
        ("9..-5", "does not end after it starts"),
        (
            "11..",
            "outside the recording, which covers 0.000..10.000 s",
        ),
        ("12:00..12:10", "outside the recording"),
        ("2..3", "nothing was sampled then"),
        ("0.1..0.2", "the slices there are 0.640 s long"),
    ] {
        let message = refusal(&scratch, &format!("TZ=UTC opreport time:{range}"));
        assert_holds(&message, &["time:", cause]);
    }
}

#[test]
fn threads_and_cgroups_are_chosen_by_pattern() {
    let scratch = service().saved();
    for (words, samples) in [
        ("thread:janitor", 40),
        ("'thread:worker-*'", 9000),
        ("thread:db,worker-2", 3960),
        ("cgroup:/web", 6040),
        ("cgroup:/web/", 6040),
        ("cgroup:0::/web/a", 6000),
        ("'cgroup:/web*'", 9040),
        ("'cgroup:*/a'", 6000),
        ("cgroup:/", 10_000),
        ("cgroup:/web 'thread:w*' time:10..", 3000),
        ("'thread:w*' 'lib-image:*/libz.so'", 3000),
    ] {
        assert_eq!(total(&scratch, words), samples, "{words}");
    }
    let ran = scratch.sh("opreport thread:db,dv");
    assert_holds(&ran.stdout, &["Only the samples of thread:db,dv\n"]);
    assert_holds(&ran.stderr, &["warning: thread:dv matches no thread"]);
}

#[test]
fn a_name_that_nothing_has_is_refused_with_those_that_there_are() {
    let scratch = service().saved();
    for (words, parts) in [
        (
            "thread:worker",
            &[
                "thread:worker matches no",
                "worker-1, worker-2, db, janitor",
            ][..],
        ),
        (
            "cgroup:/we",
            &["cgroup:/we matches no", "/web/a, /webmail, /, /web"],
        ),
        ("cgroup:", &["cgroup: needs a value"]),
        (
            "thread:janitor time:..5",
            &["no sample matches time:..5 thread:janitor"],
        ),
        (
            "state:asleep",
            &["running, ready or blocked, not \"asleep\""],
        ),
        (
            "state:blocked",
            &["state:blocked needs", "samples/current", "--wall-clock"],
        ),
        ("tid:7", &["too strict", "--separate-thread"]),
    ] {
        for tool in ["opreport", "opannotate -s", "opgprof", "oparchive -l"] {
            assert_holds(&refusal(&scratch, &format!("{tool} {words}")), parts);
        }
    }
}

#[test]
fn a_session_that_lacks_a_timeline_is_refused_by_name_even_if_only_in_part() {
    let scratch = Recording::office().saved();
    service().save(&scratch);
    let mut appended = service();
    appended.stamp = None;
    appended.profile.runs.push(profile::Run {
        finished: true,
        ..Default::default()
    });
    appended.add("web", "main", 1).save_in(&scratch, "mixed");
    for asker in [
        "time:1..",
        "thread:db",
        "cgroup:/",
        "--by=time",
        "--by=thread",
        "--by=tid",
    ] {
        let message = refusal(
            &scratch,
            &format!("opreport session:previous,current {asker}"),
        );
        assert_holds(&message, &[asker, "samples/previous has none"]);
        let message = refusal(&scratch, &format!("opreport --session-dir=mixed {asker}"));
        assert_holds(
            &message,
            &["mixed/samples/current lacks them in at least one of its 2"],
        );
    }
}

#[test]
fn an_id_that_only_some_sessions_have_gets_a_warning() {
    let scratch = Recording::office().saved();
    many_threads().save(&scratch);
    let ran = scratch.sh("opreport session:previous,current tid:1007");
    assert_holds(
        &ran.stderr,
        &["warning: tid: selects no sample without thread ids"],
    );
    assert!(!scratch.sh("opreport tid:1007").stderr.contains("warning"));
}

#[test]
fn folded_names_get_a_warning() {
    let mut recording = Recording::lasting(0, 20);
    let scratch = recording.at(0, "job-<N>", "/").add("app", "f", 1).saved();
    for asker in ["'thread:job*'", "--by=thread"] {
        let ran = scratch.sh(&format!("opreport {asker}"));
        assert_holds(&ran.stderr, &["too many thread names"]);
    }
    assert!(
        !scratch
            .sh("opreport --by=cgroup")
            .stderr
            .contains("too many")
    );
}

#[test]
fn braces_compare_two_parts_of_one_run() {
    let scratch = service().saved();
    let lines = rows(
        &scratch,
        "opreport -l thread:worker-1 { time:..10 } { time:5..15 }",
    );
    assert!(
        lines[2].starts_with("First profile. Time: 0.000..10.000 s"),
        "{lines:?}"
    );
    assert!(
        lines[4].starts_with("Second profile. Time: 5.000..15.000 s"),
        "{lines:?}"
    );
    assert_eq!(
        lines[7..],
        ["1500 50.0000 -50.0000 parse", "1500 50.0000 +++ serve"]
    );
}

#[test]
fn a_wall_clock_header_gives_the_time_that_shares_are_of() {
    let scratch = waiting().saved();
    assert_holds(
        &scratch.sh("opreport").stdout,
        &["\nWall-clock time: 4.000 s, added up"],
    );
    let lines = rows(&scratch, "opreport -l state:ready,blocked thread:worker");
    assert_eq!(
        lines[2],
        "Only the samples of thread:worker state:ready,blocked"
    );
    assert!(
        lines[3].starts_with("Wall-clock time: 1.400 s"),
        "{lines:?}"
    );
    assert_eq!(lines[5..], ["1200 85.7143 lock", "200 14.2857 work"]);
    assert_eq!(total(&scratch, "state:all"), 4000);
}

#[test]
fn an_archive_holds_the_chosen_part_with_its_times_and_labels() {
    let scratch = service().saved();
    let ran = scratch.sh("oparchive -o part.tar.gz time:12..13 cgroup:/web; oparchive -o whole");
    assert_holds(&ran.stderr, &["Time: 12.000..13.000 s"]);
    assert_eq!(
        rows(&scratch, "opreport -n --by=thread archive:part.tar.gz"),
        ["300 88.2353 worker-1", "40 11.7647 janitor"]
    );
    for archive in ["part.tar.gz", "whole"] {
        let words = format!("archive:{archive} thread:janitor time:..12.4");
        assert_eq!(total(&scratch, &words), 20);
    }
}

#[test]
fn source_and_gmon_are_of_the_chosen_part() {
    if !need_programs(&["cc", "objdump", "gprof"]) {
        return;
    }
    let scratch = Scratch::default();
    let (program, mut recording) = (Program::layers(&scratch), Recording::lasting(0, 2000));
    let image = program.image(&mut recording);
    let [hot, warm] = ["hot", "warm"].map(|word| program.line(image, word));
    recording.at(0, "a", "/").add_frames(image, &[hot], 600);
    recording.at(1500, "b", "/").add_frames(image, &[warm], 300);
    recording.save(&scratch);
    let source = scratch.sh("opannotate -s time:1..").stdout;
    assert_holds(&source, &["Time: 1.000..2.000 s", "300 100.000 :"]);
    assert!(!source.contains("600 "), "{source}");
    let flat = scratch
        .sh("opgprof thread:a; gprof -bp layers gmon.out")
        .stdout;
    assert!(
        flat.contains("600.00") && !flat.contains("900.00"),
        "{flat}"
    );
}

#[test]
fn sessions_and_profile_files_are_chosen_by_pattern() {
    let scratch = Scratch::default();
    for (name, count) in [
        ("run-1", 1),
        ("run-2", 20),
        ("run-[3]", 300),
        ("other", 4000),
    ] {
        let mut recording = Recording::lasting(count, 20);
        recording
            .at(0, name, "/")
            .add("app", "f", count)
            .save(&scratch);
        scratch.sh(&format!(
            "cd oprofile_data/samples; mv current '{name}'; mkdir -p ../../files
             cp '{name}/profile' '../../files/{name}.profile'"
        ));
    }
    for (words, samples) in [
        ("'session:run-*'", 321),
        ("'session:run-?,run-1,other'", 4021),
        ("'session:run-[3]'", 300),
        ("'session:*' 'session-exclude:run-?'", 4300),
        ("'session:./oprofile_data/samples/run-[12]'", 21),
        ("'session:files/*.profile'", 4321),
        ("'session:./files/run*' thread:run-2", 20),
    ] {
        assert_eq!(total(&scratch, words), samples, "{words}");
    }
    let message = refusal(&scratch, "opreport 'session:other,walk-*'");
    assert_holds(
        &message,
        &["session:walk-* matches no session", "other, run-1"],
    );
    let message = refusal(&scratch, "opreport 'session:r*' 'session-exclude:*'");
    assert_holds(&message, &["session-exclude: leaves no session"]);
}
