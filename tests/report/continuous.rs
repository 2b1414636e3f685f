//! Reports on the many sessions of a continuous recording.

use std::time::Duration;

use profile::{Profile, Run};
use test_support::Scratch;

use crate::fixture::{Recording, assert_holds, refusal, rows};
use crate::service::{MS, STARTED};

const MINUTE: u64 = 60_000;

/// Sessions of ten minutes from 23:59:50 UTC on. In each minute, a function is sampled that has the
/// minute's number in its name. The last session is `current`, and has only begun.
fn recording(minutes: u64) -> Scratch {
    let scratch = Scratch::default();
    for first in (0..minutes).step_by(10) {
        let last = minutes.min(first + 10);
        let mut part = Recording::lasting(first * MINUTE, (last - first) * MINUTE);
        // Every session knows the same functions at the same addresses.
        let app = part.image("app");
        (0..minutes).for_each(|minute| _ = part.frame(app, &format!("f{minute}")));
        for minute in first..last {
            let time = (minute - first) * MINUTE + MINUTE / 2;
            part.at(time, "t", "/").add("app", &format!("f{minute}"), 1);
        }
        let mut profile: Profile = part.profile;
        profile.runs.push(Run {
            started: STARTED + first * MINUTE * MS,
            ended: STARTED + last * MINUTE * MS,
            finished: true,
            rotation: Some(Duration::from_secs(600)),
            ..Run::default()
        });
        let start = jiff::Timestamp::from_nanosecond(profile.runs[0].started.into()).unwrap();
        let name = match last == minutes {
            true => "current".to_owned(),
            false => start.strftime("%Y%m%dT%H%M%SZ").to_string(),
        };
        let session = scratch.path(format!("oprofile_data/samples/{name}"));
        std::fs::create_dir_all(&session).unwrap();
        let (bytes, _) = sampledb::file::ChecksumChain::start(&profile);
        std::fs::write(session.join("profile"), bytes).unwrap();
    }
    scratch
}

/// The minutes that a report with these `words` shows.
#[track_caller]
fn minutes(scratch: &Scratch, zone: &str, words: &str) -> Vec<u64> {
    let rows = rows(scratch, &format!("TZ={zone} opreport -ln {words}"));
    let minute = |row: &String| row.rsplit_once(" f").unwrap().1.parse().unwrap();
    let mut minutes = Vec::from_iter(rows.iter().map(minute));
    minutes.sort_unstable();
    minutes
}

#[test]
fn a_time_before_the_end_counts_from_the_end_of_the_whole_recording() {
    let scratch = recording(91);
    for (range, expected) in [
        ("-60..", 90..91),
        ("-3m..", 88..91),
        ("-1h..", 31..91),
        ("-1d..", 0..91),
        ("-45m..-25m", 46..66),
        ("..-1.5h", 0..1),
        ("00:05..-80m", 5..11),
    ] {
        let found = minutes(&scratch, "UTC", &format!("time:{range}"));
        assert_eq!(found, Vec::from_iter(expected), "{range}");
    }
    assert_eq!(minutes(&scratch, "UTC", "session:current time:-1h.."), [90]);
}

#[test]
fn the_end_of_an_ordinary_run_does_not_reach_back_into_rotated_sessions() {
    let scratch = recording(21);
    let mut plain = Recording::lasting(22 * MINUTE, MINUTE);
    plain.at(0, "t", "/").add("plain", "f99", 1).save(&scratch);
    assert_eq!(minutes(&scratch, "UTC", "time:-1h.."), [99]);
    assert!(!scratch.sh("opreport").stderr.contains("only the last"));
}

#[test]
fn a_report_of_only_the_last_session_says_so() {
    let scratch = recording(21);
    for words in ["", "time:0..40", "--format=json", "--by=time"] {
        let told = scratch.sh(&format!("opreport {words}")).stderr;
        assert_holds(&told, &["only the last of 3 sessions", "60.0 s", "time:-"]);
    }
    for words in ["session:current", "time:-60..", "time:-5m.."] {
        assert!(
            !scratch
                .sh(&format!("opreport {words}"))
                .stderr
                .contains("Note")
        );
    }
    assert!(!recording(5).sh("opreport").stderr.contains("Note"));
}

#[test]
fn a_local_time_selects_whenever_the_clock_showed_it() {
    // At 01:00 UTC, the first zone's clock goes from 02:00 back to 01:00, and the second's to 02:00.
    let (autumn, spring) = ("WIN0SUM-1,J200/0,J32/2", "WIN0SUM-1,J32/1,J200/0");
    let scratch = recording(131);
    for (zone, range, expected) in [
        (autumn, "01:10..01:12", &[10, 11, 70, 71][..]),
        (autumn, "2026-02-01T01:10..2026-02-01T01:11", &[10, 70]),
        (autumn, "01:58..02:01", &[58, 59, 118, 119, 120]),
        (autumn, "..01:02", &[0, 1, 60, 61]),
        (autumn, "2026-02-01T01:10Z..2026-02-01T01:11Z", &[70]),
        (spring, "00:58..01:30", &[58, 59]),
        (spring, "01:30..02:02", &[60, 61]),
    ] {
        let found = minutes(&scratch, zone, &format!("time:{range}"));
        assert_eq!(found, expected, "{zone} {range}");
    }
    let both = scratch.sh(&format!("TZ={autumn} opreport time:01:10..01:12"));
    assert_holds(
        &both.stdout,
        &["10.000..3730.000 s", "without 130.000..3610.000 s"],
    );
    assert_holds(&both.stderr, &["occurred twice"]);
    // The time between the two passes was not idle, and so has no intervals.
    let by_time = format!("TZ={autumn} opreport --by=time time:01:10..01:12");
    let intervals = scratch
        .sh(&format!("script -qec '{by_time}' /dev/null"))
        .stdout;
    let times = intervals
        .lines()
        .filter_map(|line| line.split_whitespace().nth(2));
    let times = Vec::from_iter(times.filter(|time| time.starts_with("2026-02-01T01:1")));
    assert_eq!(times.len(), 2 * 12, "{intervals}");
    assert!(
        times[11].ends_with("01:12:00.000+01:00") && times[12].contains("01:10:00.000+00:00..")
    );
    let json = scratch.sh(&format!("{by_time} --format=json")).stdout;
    assert_holds(&json, &[r#""gaps":[{"from":130.0,"to":3610.0}]"#]);
    let skipped = refusal(&scratch, &format!("TZ={spring} opreport time:01:10..01:20"));
    assert_holds(&skipped, &["selects no samples"]);
}
