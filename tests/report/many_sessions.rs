//! A report on many sessions keeps only what it needs, and says what one on their whole sum says.

use std::time::Duration;

use analysis::Query;
use load::{Observer, ReadFor, SelectedProfile};
use profile::*;
use sampledb::file::{ChecksumChain, Encoding};
use test_support::Scratch;

use crate::fixture::{Recording, assert_holds, refusal};
use crate::service::{MS, STARTED};

/// More than are summed at once.
const SESSIONS: u64 = 520;
const SECOND: u64 = 1000;

/// A second in which two functions run under a caller that no other session has. Some sessions also
/// have Python's frames, and the last alone has the thread `rare`.
fn session(number: u64) -> Profile {
    let mut part = Recording::lasting(number * SECOND, SECOND);
    let app = part.image("app");
    let [even, odd] = ["even", "odd"].map(|name| part.frame(app, name));
    let offset = Offset(0x1000 + number);
    for (time, leaf) in [(100, even), (700, odd)] {
        let thread = match number + 1 {
            SESSIONS => "rare",
            _ => ["a", "b", "c"][(number + time) as usize % 3],
        };
        part.at(time, thread, "/");
        part.add_frames(app, &[Frame { offset, ..leaf }, leaf], 1 + number % 5);
    }
    if number % 7 == 3 {
        let function = SourceFunction {
            language: Language::Python,
            file: "/srv/job.py".into(),
            identity: Identity::Unrecorded,
            name: "work".into(),
            first_line: 3,
        };
        let (function, line) = (function.into(), 4);
        let source = part
            .profile
            .add_frame(SourceFrame { function, line }.named());
        let python = part.image("python3");
        let evaluator = part.frame(python, "_PyEval_EvalFrameDefault");
        part.add_frames(python, &[source, evaluator], 2);
    }
    let span = STARTED + number * SECOND * MS..STARTED + (number + 1) * SECOND * MS;
    let mut run = Run {
        started: span.start,
        ended: span.end,
        finished: true,
        rotation: Some(Duration::from_secs(1)),
        ..Run::default()
    };
    run.conditions.busy.extend([Reading { span, amount: MS }]);
    part.profile.runs.push(run);
    part.profile
}

/// The sessions `sNUMBER`, of which some are packed, and their sum in the file `whole`.
fn history() -> Scratch {
    let (scratch, mut whole) = (Scratch::default(), Profile::default());
    for number in 0..SESSIONS {
        let profile = session(number);
        whole.merge(&profile);
        let encoding = if number % 50 == 0 {
            Encoding::Packed
        } else {
            Encoding::Plain
        };
        let directory = scratch.path(format!("oprofile_data/samples/s{number:03}"));
        std::fs::create_dir_all(&directory).unwrap();
        let (bytes, _) = ChecksumChain::start_as(encoding, &profile);
        std::fs::write(directory.join("profile"), bytes).unwrap();
    }
    scratch.write("whole", ChecksumChain::start(&whole).0);
    scratch
}

#[test]
fn each_report_is_that_of_the_whole_sum() {
    let scratch = history();
    for words in [
        "",
        "-l",
        "-d --native",
        "-l --inclusive",
        "-c",
        "-l --stack-ends=odd",
        "--by=thread",
        "--by=time time:500..",
        "-l time:0.5..515.5 thread:a,b",
        "-l time:-10.5.. thread:rare,none",
        "--format=folded time:-3..",
    ] {
        let [many, whole] = ["'session:s*'", "session:./whole"]
            .map(|sessions| scratch.sh(&format!("opreport {words} {sessions}")));
        assert!(many.stdout.lines().count() >= 2, "{words}: {many:?}");
        assert_eq!(
            (many.stdout, many.stderr),
            (whole.stdout, whole.stderr),
            "{words}"
        );
    }
    let refused = refusal(&scratch, "opreport 'session:s*' thread:none");
    assert_holds(&refused, &["c, a, b, rare"]);

    // Of several errors, the first session's is told.
    for name in ["s100", "s400"] {
        scratch.write(format!("oprofile_data/samples/{name}/profile"), "junk");
    }
    assert_holds(
        &refusal(&scratch, "opreport 'session:s*'"),
        &["s100/profile"],
    );
}

struct Silent;

impl Observer for Silent {
    fn tell(&self, _: Notice) {}
}

#[test]
fn a_flat_report_keeps_no_callers_slices_or_readings() {
    let scratch = history();
    let words = ["session:s*".into(), "time:0..".into()];
    let query = Query::new(load::request(&words).unwrap().first);
    let directory = scratch.path("oprofile_data");
    let stores = load::locations(&query.spec, Some(&directory), &Silent).unwrap();
    let locator = symbols::Locator::new(Default::default(), &[]).unwrap();
    let loaded = load::read_sessions(query, stores, locator, ReadFor::Flat, &Silent).unwrap();
    let sides = SelectedProfile::of_sides(vec![loaded], &Silent).unwrap();
    let sum = &sides[0].selection.profile;
    assert_eq!(
        sum.total(),
        (0..SESSIONS)
            .map(|number| session(number).total())
            .sum::<u64>()
    );
    assert!(sum.stacks.id_count() < 12, "{}", sum.stacks.id_count());
    assert_eq!((sum.slices().len(), sum.runs.len()), (0, SESSIONS as usize));
    assert!(
        sum.runs
            .iter()
            .all(|run| run.conditions == Conditions::default())
    );
}
