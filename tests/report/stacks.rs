//! `--inclusive` and `--inline`.

use profile::StackId;

use crate::fixture::{Recording, assert_holds, layers, refusal, rows};

#[test]
fn inclusive_counts_add_the_callees() {
    let scratch = Recording::office().saved();
    let expected = "\
samples  %        incl. samples  incl. %    image name               symbol name
100      14.2857  700            100.000    editor                   main
400      57.1429  600            85.7143    editor                   draw
200      28.5714  200            28.5714    libz.so                  pack
";
    assert_eq!(
        scratch
            .sh("opreport --inclusive /apps/editor | tail -n +3")
            .stdout,
        expected
    );
    assert_eq!(
        rows(&scratch, "opreport -n --inclusive -i main -t 25"),
        [
            "100 10.0000 700 70.0000 editor main",
            "0 0 300 30.0000 mailer main"
        ]
    );
    let merged = rows(&scratch, "opreport -n --inclusive -m lib -i pack");
    assert_eq!(merged, ["450 45.0000 450 45.0000 libz.so pack"]);
}

#[test]
fn recursion_counts_once_for_each_sample() {
    const DEPTH: usize = 30_000;
    let mut recording = Recording::new();
    let app = recording.image("app");
    let pair = ["ping", "pong"].map(|name| recording.frame(app, name));
    // A sample at every depth: walking each stack would take half a billion steps.
    for &frame in pair.iter().cycle().take(DEPTH) {
        recording.add_frames(app, &[frame], 1);
        recording.base = recording.profile.stacks.push(recording.base, frame);
    }
    assert_eq!(
        rows(&recording.saved(), "opreport -n --inclusive"),
        [
            "15000 50.0000 30000 100.000 ping",
            "15000 50.0000 29999 99.9967 pong"
        ]
    );
}

#[test]
fn cut_stacks_draw_a_warning() {
    let mut recording = Recording::new();
    recording.add("app", "main deep", 3).base = StackId::CUT;
    let ran = recording
        .add("app", "deep", 1)
        .saved()
        .sh("opreport -n --inclusive -i main");
    assert_holds(&ran.stdout, &["75.0000    main"]);
    assert_holds(&ran.stderr, &["25% of the stacks were cut short"]);
}

#[test]
fn inclusive_counts_are_not_made_up_without_stacks() {
    let flat = Recording::new().add("app", "main", 1).saved();
    assert_holds(
        &refusal(&flat, "opreport --inclusive"),
        &["has none", "operf --callgraph"],
    );
    let arcs = Recording::office().saved();
    arcs.sh("rm oprofile_data/samples/current/profile");
    assert_holds(
        &refusal(&arcs, "opreport --inclusive"),
        &["has only call arcs"],
    );
}

#[test]
fn inlined_functions_become_frames() {
    let scratch = layers();
    assert_eq!(
        rows(&scratch, "opreport -n --inline"),
        [
            "600 60.0000 leaf",
            "300 30.0000 middle",
            "100 10.0000 tucked"
        ]
    );
    assert_eq!(
        rows(&scratch, "opreport -ng --inline -i tucked"),
        ["100 100.000 layers.c:5 tucked"]
    );
    assert_eq!(
        rows(&scratch, "opreport -n --inline --inclusive -i leaf"),
        ["600 60.0000 700 70.0000 leaf"]
    );
    assert_eq!(
        rows(&scratch, "opreport -cn --inline -i leaf"),
        [
            "700 100.000 middle",
            "600 100.000 leaf",
            "600 85.7143 leaf [self]",
            "100 14.2857 tucked"
        ]
    );
}

#[test]
fn samples_are_chosen_by_the_ends_of_their_stacks() {
    let scratch = Recording::office().saved();
    let folded = |flags: &str| rows(&scratch, &format!("opreport --format=folded {flags}"));
    let drawing = ["editor;main;draw 400", "editor;main;draw;pack 200"];
    assert_eq!(folded("--stack-begins=main,draw"), drawing);
    assert_eq!(
        folded("--stack-ends=send,pack"),
        ["mailer;main;send;pack 250"]
    );
    assert_holds(
        &refusal(&scratch, "opreport --stack-begins=draw"),
        &["no selected stack begins"],
    );
}

#[test]
fn callers_in_other_images_than_the_samples_are_told_apart() {
    let scratch = Recording::office().saved();
    let listed = rows(
        &scratch,
        "opreport -n --inclusive --merge=lib -i main 'lib-image:*/libz.so'",
    );
    assert_eq!(
        listed,
        ["0 0 250 55.5556 mailer main", "0 0 200 44.4444 editor main"]
    );
}
