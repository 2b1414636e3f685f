//! Continuous recordings, on clocks that the test sets.

use std::time::Duration;

use oprofile_recorder::Rotation;
use sampledb::{Claim, SessionStore};

use super::*;

const SECOND: u64 = 1000 * MILLISECOND;
const MINUTE: u64 = 60 * SECOND;
/// 2023-11-14T22:00:00Z.
const START: u64 = 1_699_999_200 * SECOND;

struct Continuous {
    kernel: Replay,
    recording: Recording,
    now: u64,
    date: u64,
}

impl Continuous {
    fn start(scratch: &Scratch, date: u64, change: impl FnOnce(&mut Rotation)) -> Self {
        let kernel = Replay::new(1);
        kernel.set_clocks(0, date);
        let mut rotation = Rotation::every(Duration::from_nanos(MINUTE), |_| {});
        change(&mut rotation);
        let mut plan = Plan::new(vec![timer(MILLISECOND)]);
        (plan.rotation, plan.classic) = (Some(rotation), false);
        let opened = OpenRecorder::with_source(plan, Scope::System, kernel.clone()).unwrap();
        let claim = Claim::new(Some(scratch.dir())).unwrap();
        kernel.write(0, |ring| ring.exec(0, PID).map(0, PID, CODE, "/absent/app"));
        Self {
            recording: opened.begin(claim, RunningKernel::without_names).unwrap(),
            kernel,
            now: 0,
            date,
        }
    }

    /// Lets a minute pass, with a sample in the middle of each second.
    fn minutes(&mut self, count: u64) {
        for _ in 0..count {
            let times = (0..60).map(|second| self.now + second * SECOND + SECOND / 2);
            let sample = |ring: RingScript, time| ring.sample(time, PID, CODE.start);
            self.kernel.write(0, |ring| times.fold(ring, sample));
            self.kernel.wait_until_read();
            self.pass(MINUTE, MINUTE as i64);
        }
    }

    fn pass(&mut self, time: u64, by_date: i64) {
        (self.now, self.date) = (self.now + time, self.date.strict_add_signed(by_date));
        self.kernel.set_clocks(self.now, self.date);
        self.recording.flush().unwrap();
    }

    fn finish(self) {
        self.recording.finish(None).unwrap();
    }
}

fn names(scratch: &Scratch) -> Vec<String> {
    let names = SessionStore::directory(scratch.dir()).session_names();
    Vec::from_iter(names.iter().map(|name| name.replace("20231114T", "")))
}

fn during(scratch: &Scratch, minutes: std::ops::Range<f64>) -> Vec<Profile> {
    let time = |minutes: f64| START + (minutes * MINUTE as f64) as u64;
    let store = SessionStore::directory(scratch.dir()).without_waiting();
    let found = store.open_during(|_| time(minutes.start)..time(minutes.end));
    let sessions = found.unwrap().unwrap();
    Vec::from_iter(sessions.into_iter().map(|session| session.profile))
}

#[test]
fn each_sample_is_in_the_one_session_of_its_time() {
    let scratch = Scratch::default();
    let mut run = Continuous::start(&scratch, START, |_| {});
    run.minutes(3);
    run.finish();
    assert_eq!(
        names(&scratch),
        ["220000Z", "220100Z", "220200Z", "current"]
    );
    let sessions = during(&scratch, 0.0..3.0);
    assert_eq!(sessions.len(), 3);
    for (minute, profile) in (0..).zip(sessions) {
        let (run, started) = (&profile.runs[0], START + minute * MINUTE);
        assert_eq!(
            (run.started, run.ended, run.finished),
            (started, started + MINUTE, true)
        );
        assert_eq!(
            (profile.books.received, profile.slices().flatten().count()),
            (60, 60)
        );
        let is_inside = |slice: profile::Slice| slice.origin == started && slice.end() < MINUTE;
        assert!(profile.slices().flatten().all(is_inside));
    }
    let starts =
        |profiles: Vec<Profile>| Vec::from_iter(profiles.iter().map(|p| p.runs[0].started));
    assert_eq!(starts(during(&scratch, 1.2..1.4)), [START + MINUTE]);
    assert_eq!(starts(during(&scratch, 0.9..1.1)), [START, START + MINUTE]);
    assert_eq!(starts(during(&scratch, 5.0..6.0)), []);
}

#[test]
fn a_clock_that_is_set_back_gives_two_sessions_for_one_time() {
    let scratch = Scratch::default();
    let mut run = Continuous::start(&scratch, START, |_| {});
    run.minutes(2);
    run.pass(10 * SECOND, -2 * MINUTE as i64);
    run.minutes(2);
    run.finish();
    let expected = [
        "220000Z", "220001Z", "220100Z", "220101Z", "220200Z", "current",
    ];
    assert_eq!(names(&scratch), expected);
    let received =
        |minutes| Vec::from_iter(during(&scratch, minutes).iter().map(|p| p.books.received));
    assert_eq!(received(0.5..0.6), [60, 60]);
    assert_eq!(received(0.0..0.01), [60, 60]);
    let before_the_step = &during(&scratch, 2.1..2.15)[0].runs[0];
    assert_eq!(before_the_step.ended - before_the_step.started, 10 * SECOND);
}

#[test]
fn retention_spares_what_a_user_saved_and_what_a_report_reads() {
    let scratch = Scratch::default();
    let keep = |rotation: &mut Rotation| rotation.keep = Some(Duration::from_secs(150));
    let mut run = Continuous::start(&scratch, START, keep);
    run.minutes(3);
    scratch.sh("cd samples; cp -a 20231114T220000Z 20231114T210000Z; mv *220000Z incident");
    let report = SessionStore::directory(scratch.dir());
    report.open("20231114T220100Z".as_ref()).unwrap();
    run.minutes(4);
    let mut kept = vec![
        "210000Z", "220100Z", "220400Z", "220500Z", "220600Z", "current", "incident",
    ];
    assert_eq!(names(&scratch), kept);

    // The next recorder closes what this one leaves, and carries on with its sessions.
    drop(report);
    run.finish();
    Continuous::start(&scratch, START + 8 * MINUTE, keep).finish();
    kept.splice(1..5, ["220500Z", "220600Z", "220700Z"]);
    assert_eq!(names(&scratch), kept);
}

#[test]
fn the_newest_sessions_that_fit_are_kept() {
    let scratch = Scratch::default();
    let mut run = Continuous::start(&scratch, START, |_| {});
    run.minutes(1);
    run.finish();
    let du = "du -s -B1 samples/20231114T220000Z | cut -f1";
    let size: u64 = scratch.sh(du).stdout.trim().parse().unwrap();
    let limit = |rotation: &mut Rotation| rotation.max_size = Some(size * 5 / 2);
    let mut run = Continuous::start(&scratch, START + 2 * MINUTE, limit);
    run.minutes(4);
    run.finish();
    assert_eq!(names(&scratch), ["220400Z", "220500Z", "current"]);
}
