//! Differential reports.

use profile::{Frame, Function, Identity, Image, ImageKind, LinkAddr, Offset};
use test_support::Scratch;

use crate::fixture::{Recording, assert_holds, refusal, rows};

const COMPARE: &str = "opreport -l { session:previous } { }";

/// A program before and after a rebuild that moved its functions. `change` sets up the second run.
fn before_and_after(change: impl FnOnce(&mut Recording)) -> Scratch {
    let mut before = Recording::new();
    before
        .add("app", "sort", 60)
        .add("app", "parse", 20)
        .add("app", "check", 20);
    let scratch = before.saved();
    let mut after = Recording::new();
    after.build = 2;
    change(&mut after);
    after
        .add("app", "parse", 150)
        .add("app", "hash", 200)
        .add("app", "sort", 150)
        .save(&scratch);
    scratch
}

#[test]
fn each_side_has_its_own_names() {
    let scratch = before_and_after(|_| {});
    let expected = "\
samples  %        diff %    symbol name
200      40.0000  +++       hash
150      30.0000  +50.0000  parse
150      30.0000  -50.0000  sort
20       ---      ---       check
";
    assert_eq!(
        scratch.sh(&format!("{COMPARE} | tail -n +3")).stdout,
        expected
    );
    assert_eq!(
        rows(&scratch, &format!("{COMPARE} -na -t 51")),
        [
            "200 200 40.0000 40.0000 +++ hash",
            "20 --- --- --- --- check"
        ]
    );
}

#[test]
fn sampling_counts_may_differ() {
    let scratch = before_and_after(|after| after.event.count = 20_000);
    let lines = rows(&scratch, COMPARE);
    assert!(lines[1].ends_with("count 100000"), "{lines:?}");
    assert_holds(&lines[2], &["second profile", "count 20000"]);
    assert_eq!(lines[5], "150 30.0000 +50.0000 parse");
}

#[test]
fn compiled_methods_pair_across_processes() {
    let scratch = Scratch::default();
    for (tgid, methods) in [
        (7, ["run", "run", "init", "init"]),
        (8, ["run", "init", "run", "run"]),
    ] {
        let mut recording = Recording::new();
        let (kind, path) = (ImageKind::Jit { tgid }, format!("/apps/{tgid}.jo"));
        let image = recording
            .profile
            .add_image(Image::new(path, kind, Identity::Unrecorded));
        let app = recording.image("java");
        for (name, start) in methods.into_iter().zip(1..) {
            let (offset, address) = (Offset(start), LinkAddr(start));
            let function = Function {
                start: offset,
                size: 1,
                address,
                name: name.into(),
            };
            recording.profile.add_function(image, function);
            recording.add_frames(app, &[Frame { image, offset }], 1);
        }
        recording.save(&scratch);
    }
    assert_eq!(
        rows(&scratch, &format!("{COMPARE} -n")),
        [
            "3 75.0000 +50.0000 8.jo run",
            "1 25.0000 -50.0000 8.jo init"
        ]
    );
}

#[test]
fn different_events_are_refused() {
    let scratch = before_and_after(|after| after.event.name = "PAGE_FAULTS".into());
    assert_holds(
        &refusal(&scratch, COMPARE),
        &["profile classes are incompatible"],
    );
}

#[test]
fn an_archive_is_compared_with_the_session_directory() {
    let scratch = Scratch::default();
    Recording::new()
        .add("app", "f", 1)
        .add("app", "g", 3)
        .save_in(&scratch, "old/var/lib/oprofile");
    Recording::new()
        .add("app", "f", 1)
        .add("app", "g", 1)
        .save_in(&scratch, "new");
    assert_eq!(
        rows(
            &scratch,
            "opreport -ln --session-dir=new { archive:old } { }"
        ),
        ["1 50.0000 +100.0000 f", "1 50.0000 -33.3333 g"]
    );
}
