//! Where samples are read from: profile files, sessions in other modes, and misnamed data.

use test_support::Scratch;

use crate::fixture::{Recording, assert_holds, refusal, rows};

const FILE: &str = "oprofile_data/samples/current/profile";

#[test]
fn a_session_can_be_the_path_of_a_profile_file() {
    let scratch = Recording::office().saved();
    let expected = rows(&scratch, "opreport --inclusive");
    scratch.sh(&format!(
        "cp {FILE} .; cp {FILE} copy.prof; ln -s copy.prof link; echo >current"
    ));
    for name in [
        "./profile",
        "profile",
        FILE,
        "$PWD/copy.prof",
        "copy.prof",
        "link",
        "current",
    ] {
        let command = format!("opreport --inclusive session:{name}");
        assert_eq!(rows(&scratch, &command), expected, "{name}");
    }
    let draw = |words: &str| {
        rows(
            &scratch,
            &format!("opreport -ln -i draw image:*/editor {words}"),
        )
    };
    assert_eq!(draw("session:./copy.prof,current"), ["800 100.000 draw"]);
    scratch.sh("oparchive -o kept session:./copy.prof; cp -r kept more");
    for named_twice in [
        &format!("session:current,{FILE}"),
        "archive:kept archive:more session:./link",
    ] {
        assert_eq!(draw(named_twice), ["400 100.000 draw"]);
    }
    assert_eq!(draw("archive:kept session:copy.prof"), ["400 100.000 draw"]);
}

#[test]
fn a_damaged_profile_file_is_named() {
    let scratch = Recording::office().saved();
    scratch.sh(&format!(
        "head -c 40 {FILE} >short; (cat {FILE}; seq 99) >long; seq 99 >text"
    ));
    let error = |name| refusal(&scratch, &format!("opreport session:./{name}"));
    assert_holds(&error("short"), &["./short", "ends in the middle"]);
    assert_holds(&error("text"), &["./text", "not a profile file"]);
    let ran = scratch.sh("opreport session:./long");
    assert_holds(&ran.stderr, &["./long", "only the samples before"]);
    assert_holds(&ran.stdout, &["700 70.0000 editor"]);
}

#[test]
fn recorded_data_that_is_given_as_an_image_gets_the_right_words() {
    let scratch = Recording::office().saved();
    scratch.sh(&format!(
        "oparchive -o run.tar.gz; oparchive -o run; tar cf run.tar run; cp {FILE} saved
         printf PERFILE2 >perf.data; mkdir threads; printf 2ELIFREP >threads/data; mkfifo fifo"
    ));
    for (word, advice) in [
        ("run.tar.gz", "use archive:run.tar.gz"),
        ("run", "use archive:run"),
        ("run.tar", "unpack it"),
        ("saved", "use session:./saved"),
        (
            "./oprofile_data/samples/current",
            "use session:./oprofile_data/samples/current",
        ),
        ("oprofile_data", "use --session-dir=oprofile_data"),
        ("perf.data", "opimport --session-dir=DIR perf.data"),
        ("threads", "opimport --session-dir=DIR threads"),
        ("session:./run.tar.gz", "use archive:./run.tar.gz"),
        ("session:./perf.data", "opimport"),
        ("session:./oprofile_data", "use --session-dir="),
        ("--session-dir=nowhere run.tar.gz", "use archive:run.tar.gz"),
    ] {
        assert_holds(&refusal(&scratch, &format!("opreport {word}")), &[advice]);
    }
    let beside_an_image = scratch.sh("opreport /apps/editor run.tar.gz").stderr;
    assert_holds(&beside_an_image, &["use archive:run.tar.gz"]);
    assert!(!refusal(&scratch, "opreport fifo").contains("It is"));
}

/// A previous session of user space only, and a current one of the kernel only at `count`. Both
/// also have page faults, in the same modes.
fn sessions_in_two_modes(count: u64) -> Scratch {
    let scratch = Scratch::default();
    for (is_user, count) in [(true, 100_000), (false, count)] {
        let mut recording = Recording::new();
        let event = &mut recording.event;
        (event.excludes_kernel, event.excludes_user, event.count) = (is_user, !is_user, count);
        recording.add("app", "main", 10);
        recording.event = Recording::new().event;
        recording.event.name = "PAGE_FAULTS".into();
        recording.add("app", "main", 3).save(&scratch);
    }
    scratch
}

#[test]
fn sessions_in_different_modes_are_neither_added_up_nor_compared() {
    let scratch = sessions_in_two_modes(100_000);
    scratch.sh(
        "oparchive -o both session:previous,current; oparchive -o a; cp -r both b
                cd b/var/lib/oprofile/samples; rm -r current; mv previous current",
    );
    for command in [
        "opreport session:previous,current",
        "opreport --format=json archive:a archive:b",
        "opannotate -s archive:both session:previous,current",
        "oparchive -o sum archive:a archive:b",
        "opgprof event:TIMER session:previous,current",
        "opreport -l { session:previous } { }",
        "opreport --format=html { archive:a } { archive:b }",
    ] {
        let parts = ["TIMER", "has user space only", "has the kernel only"];
        assert_holds(&refusal(&scratch, command), &parts);
    }
    let faults = "opreport -ln event:PAGE_FAULTS session:previous,current";
    assert_eq!(rows(&scratch, faults), ["6 100.000 main"]);
}

#[test]
fn another_count_keeps_modes_apart_in_a_sum_but_not_in_a_comparison() {
    let scratch = sessions_in_two_modes(200_000);
    let sum = "opreport -ln event:TIMER session:previous,current";
    assert_eq!(rows(&scratch, sum), ["10 100.000 10 100.000 main"]);
    let error = refusal(&scratch, "opreport -l { session:previous } { }");
    assert_holds(&error, &["cannot compare samples of TIMER"]);
}

#[test]
fn a_sum_with_a_sample_tree_claims_both_modes() {
    let scratch = sessions_in_two_modes(100_000);
    scratch.sh(&format!("rm {FILE}"));
    let json = scratch.sh("opreport --format=json event:TIMER session:previous,current");
    assert_holds(
        &json.stdout,
        &[r#""kernel":true"#, r#""user":true"#, r#""total":20"#],
    );
}

#[test]
fn images_sort_by_their_recorded_paths_whether_or_not_an_archive_has_them() {
    let scratch = Scratch::default();
    let mut recording = Recording::new();
    recording
        .add("a", "first", 1)
        .add("b", "second", 2)
        .add("c", "third", 3);
    recording.save_in(&scratch, "kept/var/lib/oprofile");
    scratch.write("kept/apps/a", "");
    scratch.write("kept/apps/c", "");
    for key in ["app-name", "image"] {
        let rows = rows(&scratch, &format!("opreport -lnf -s {key} archive:kept"));
        let names = rows.iter().map(|row| row.rsplit(' ').next().unwrap());
        assert_eq!(Vec::from_iter(names), ["first", "second", "third"], "{key}");
        assert_holds(&rows[0], &["/kept/apps/a"]);
    }
}
