//! What the tools say on stderr, and their exit statuses.

use profile::{Coverage, EventId, Unplaced};
use test_support::{Scratch, need_programs};

use crate::fixture::{Program, Recording, assert_holds, layers, refusal};

#[test]
fn help_and_version() {
    let scratch = Scratch::default();
    for tool in ["opreport", "opannotate", "opgprof"] {
        for flag in ["--help", "'-?'", "--usage"] {
            assert_holds(
                &scratch.sh(&format!("{tool} {flag}")).stdout,
                &["--session-dir"],
            );
        }
        assert_holds(
            &scratch.sh(&format!("{tool} -v")).stdout,
            &[&format!("{tool}: oprofile 1.")],
        );
        let message = refusal(&scratch, &format!("{tool} --sess"));
        assert_holds(
            &message,
            &[
                &format!("{tool}: --sess: unknown option\n"),
                "--session-dir",
            ],
        );
    }
}

#[test]
fn bad_flags_are_named() {
    let scratch = Recording::office().saved();
    for (command, message) in [
        (
            "opreport -cd -Xa",
            "with --details\n--accumulated is incompatible with --xml\n",
        ),
        (
            "opreport -w",
            "--show-address is meaningless without --symbols",
        ),
        ("opreport -l -%", "--global-percent is meaningless"),
        (
            "opreport -t -1",
            "illegal threshold value: -1 allowed range: [0-100]",
        ),
        ("opreport -t nan", "illegal threshold value"),
        (
            "opreport -s size",
            "opreport error: unknown sort option: size",
        ),
        (
            "opreport -m lib -x",
            "--merge=lib is meaningless with --exclude-dependent",
        ),
        ("opreport -D fancy", "invalid option --demangle=fancy"),
        ("opreport -V loud", "unknown --verbose= options"),
        ("opreport -p absent", "isn't a valid directory"),
        (
            "opreport -o absent/x",
            "Couldn't open \"absent/x\" for writing.",
        ),
        ("opreport --format=pdf", "flamegraph"),
        (
            "opannotate",
            "you must specify at least --source or --assembly",
        ),
        ("opannotate -s -m lib", "unknown merge option: lib"),
        ("opannotate -s -b /src", "--base-dirs is useless"),
        ("opgprof { cpu:0 } { }", "differential profiles not allowed"),
    ] {
        assert_holds(&refusal(&scratch, command), &[message]);
    }
}

#[test]
fn a_specification_that_matches_nothing_is_told_what_there_is() {
    let scratch = Recording::office().saved();
    assert_holds(
        &refusal(&scratch, "opreport event:NOPE"),
        &[
            "too strict ?\n",
            ": current\n",
            "event:TIMER count:100000",
            "/apps/editor, ",
        ],
    );
    assert_holds(
        &refusal(&scratch, "opreport session:nope"),
        &[
            "No sample found",
            "samples/nope does not exist",
            ": current\n",
        ],
    );
    Recording::new().save(&scratch);
    assert_holds(
        &refusal(&scratch, "opreport"),
        &[
            "a run with no samples of TIMER:100000",
            "smaller count",
            ": current, previous",
        ],
    );
}

#[test]
fn shortcomings_of_the_recording_are_told() {
    let stderr = |spoil: &dyn Fn(&mut profile::Books)| {
        let mut recording = Recording::office();
        recording.profile.books.received = 1000;
        spoil(&mut recording.profile.books);
        recording
            .saved()
            .sh("opreport --session-dir=oprofile_data")
            .stderr
    };
    let covering = |counted| Coverage {
        counted,
        sampled: 100_000_000,
    };
    assert_eq!(
        stderr(&|books| _ = books.coverage.insert(EventId(0), covering(101_000_000))),
        ""
    );
    assert_holds(
        &stderr(&|books| _ = books.coverage.insert(EventId(0), covering(400_000_000))),
        &["cover only 25%", "--events=TIMER:10000."],
    );
    assert_holds(
        &stderr(&|books| _ = books.throttled.insert("TIMER".into())),
        &["WARNING! Some of the events were throttled.", "TIMER"],
    );
    assert_holds(
        &stderr(&|books| _ = books.unplaced.insert(Unplaced::NoMapping, 9)),
        &[
            "WARNING: Lost samples detected! See oprofile_data/samples/operf.log for details.",
            "9 of the 1000",
        ],
    );
}

#[test]
fn a_failed_write_fails_and_a_closed_pipe_is_quiet() {
    let scratch = layers();
    for command in [
        "opreport >/dev/full",
        "opreport -X >/dev/full",
        "opreport -l -o /dev/full",
        "opreport --help >/dev/full",
        "opannotate -s >/dev/full",
        "opannotate -a >/dev/full",
        "opgprof -o /dev/full",
    ] {
        assert_holds(
            &refusal(&scratch, command),
            &["cannot write", "No space left on device"],
        );
    }
    for (tool, flag) in [
        ("opreport", "-l"),
        ("opannotate", "-s"),
        ("opannotate", "-a"),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = scratch.command(tool);
        let ran = command
            .args([flag, "--session-dir=oprofile_data"])
            .stdout(writer)
            .output()
            .unwrap();
        assert_eq!(
            (ran.status.code(), &ran.stderr[..]),
            (Some(0), &b""[..]),
            "{tool} {flag}"
        );
    }
}

#[test]
fn only_a_terminal_is_told_how_to_name_a_hot_image() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = Scratch::default();
    Program::layers(&scratch).recording().save(&scratch);
    let command = "opreport -l --session-dir=oprofile_data";
    let on_terminal = || {
        scratch
            .sh(&format!("script -qec '{command} >/dev/null' /dev/null"))
            .stdout
    };
    assert_eq!(on_terminal(), "");
    scratch.sh("strip layers");
    assert_holds(&on_terminal(), &["layers", "debug"]);
    assert_eq!(scratch.sh(command).stderr, "");
}

#[test]
fn only_a_terminal_sees_progress() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = layers();
    scratch.write(
        "slow/objdump",
        "#!/bin/sh\nsleep 2\nPATH=${PATH#*:} exec objdump \"$@\"\n",
    );
    let command =
        "PATH=$PWD/slow:$PATH TERM=xterm opannotate -a -i leaf --session-dir=oprofile_data";
    let ran = scratch.sh(&format!(
        "chmod +x slow/objdump
         {command} >/dev/null &
         script -qec 'stty cols 80 rows 24; {command} >/dev/null' /dev/null
         wait $!"
    ));
    assert_holds(&ran.stdout, &["Disassembling"]);
    assert_eq!(ran.stderr, "");
}
