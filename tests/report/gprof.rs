//! opgprof, read by gprof.

use test_support::Scratch;

use crate::fixture::{Program, Recording, assert_holds, layers, refusal, rows};

/// Each function's samples and name, as gprof has them.
fn flat_profile(scratch: &Scratch, words: &str) -> Vec<String> {
    let awk = "awk '$3 + 0 > 0 { print $3 + 0, $NF }'";
    rows(
        scratch,
        &format!("opgprof {words}; gprof -b -p layers gmon.out | {awk}"),
    )
}

#[test]
fn gprof_sees_the_samples_and_the_arcs() {
    let scratch = layers();
    assert_eq!(flat_profile(&scratch, ""), ["700 leaf", "300 middle"]);
    assert_holds(
        &rows(&scratch, "gprof -b -q layers gmon.out").join("\n"),
        &["700/700 middle", "1000/1000 main"],
    );
    assert_eq!(flat_profile(&scratch, "-t 50 layers"), ["700 leaf"]);
    assert_eq!(scratch.sh("opgprof").stderr, "");
}

#[test]
fn hot_code_is_not_capped() {
    let scratch = Scratch::default();
    let program = Program::layers(&scratch);
    let mut recording = program.recording();
    let image = program.image(&mut recording);
    recording
        .add_frames(image, &[program.line(image, "inlined")], 200_000)
        .save(&scratch);
    assert_eq!(flat_profile(&scratch, ""), ["200700 leaf", "300 middle"]);
}

#[test]
fn a_library_has_no_arcs_into_other_images() {
    let scratch = Scratch::default();
    let (program, mut recording) = (Program::layers(&scratch), Recording::new());
    let (library, app) = (program.image(&mut recording), recording.image("app"));
    let [caller, mut callback] = ["warm", "hot"].map(|word| program.line(library, word));
    callback.image = app;
    recording
        .add_frames(app, &[caller], 2)
        .add_frames(app, &[caller, callback], 9)
        .save(&scratch);
    assert_eq!(flat_profile(&scratch, "layers"), ["2 middle"]);
    assert!(
        !scratch
            .sh("gprof -b -p layers gmon.out")
            .stdout
            .contains("leaf")
    );
}

#[test]
fn it_takes_one_binary_that_is_there() {
    let scratch = Recording::office().saved();
    assert_holds(
        &refusal(&scratch, "opgprof"),
        &["specify exactly one binary"],
    );
    assert_holds(
        &refusal(&scratch, "opgprof /apps/editor"),
        &["error: /apps/editor could not be found."],
    );
    assert!(!scratch.path("gmon.out").exists());
}
