//! oparchive, and reading what it wrote where nothing else is left.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;

use profile::{Identity, Image, ImageKind, Unplaced};
use rustix::process::{Pid, Signal, kill_process};
use test_support::{Running, Scratch, is_root, need, need_perf_events, wait_until};

use crate::common::*;

const FORGET: &str = "rm -r oprofile_data spin src obj";

#[test]
fn every_form_of_archive_gives_the_report_of_the_original() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    scratch.sh("objcopy --only-keep-debug spin spin.debug; strip spin
         objcopy --add-gnu-debuglink=spin.debug spin");
    let report = |words: &str| scratch.sh(&format!("opreport -cg {words}")).stdout;
    let original = report("");
    assert!(original.contains("spin.c:"), "{original}");
    scratch.sh(&format!(
        "oparchive -o dir; oparchive -o file.tar.gz; oparchive -o - | cat > piped.tar.gz
         {FORGET} spin.debug
         oparchive archive:file.tar.gz -o second
         mkdir unpacked; tar -C unpacked -xzf file.tar.gz; tar czf by-tar.tar.gz dir"
    ));
    for archive in [
        "dir",
        "file.tar.gz",
        "piped.tar.gz",
        "second",
        "unpacked",
        "by-tar.tar.gz",
    ] {
        assert_eq!(report(&format!("archive:{archive}")), original, "{archive}");
    }
    assert_eq!(report("archive:<(cat file.tar.gz)"), original);
    let others = scratch.sh("mkdir tmp; export TMPDIR=$PWD/tmp
         opgprof archive:file.tar.gz '*/spin'; test -s gmon.out
         opannotate -a archive:file.tar.gz -i half; rmdir tmp");
    assert!(others.stdout.contains("half total:"));
}

#[test]
fn an_archive_holds_only_what_was_selected() {
    let scratch = Scratch::default();
    store(
        &scratch,
        &invented(&[(gone("/lib/wanted"), 3), (gone("/lib/confidential"), 4)]),
        b"",
    );
    scratch.sh("oparchive -o part lib-image:/lib/wanted");
    assert_eq!(symbols(&scratch, "archive:part").total(), 3);
    assert_eq!(
        scratch
            .sh("find part | grep confidential || grep -r confidential part || true")
            .stdout,
        ""
    );
    assert!(refusal(&scratch, "oparchive -o none event:NOPE").contains("too strict"));
    assert!(!scratch.path("none").exists());
}

#[test]
fn sources_come_along_only_on_request() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    let annotated = |words: &str| scratch.try_sh(&format!("opannotate -s {words}")).stdout;
    let original = annotated("");
    scratch.sh(&format!(
        "oparchive -o bare.tar.gz; oparchive --sources -o full.tar.gz; {FORGET}"
    ));
    scratch.sh("oparchive --sources archive:full.tar.gz -o second");
    let code = |text: &str| {
        let lines = text.lines().filter(|line| line.contains("step = step + 1"));
        lines.map(str::to_owned).collect::<Vec<_>>()
    };
    assert!(!code(&original).is_empty(), "{original}");
    assert_eq!(code(&annotated("archive:full.tar.gz")), code(&original));
    assert_eq!(code(&annotated("archive:second")), code(&original));
    assert_eq!(code(&annotated("archive:bare.tar.gz")), [""; 0]);
}

#[test]
fn a_binary_cannot_name_another_users_secret_as_its_source() {
    if !(need_perf_events() && need("root", is_root())) {
        return;
    }
    let scratch = recorded();
    let ran =
        scratch.sh("chown 4242 spin; chmod 600 src/burn.h; oparchive --sources -o out; find out");
    assert!(
        ran.stdout.contains("spin.c") && !ran.stdout.contains("burn.h"),
        "{ran:?}"
    );
}

#[test]
fn losses_and_jit_code_are_kept_with_or_without_a_profile_file() {
    let scratch = Scratch::default();
    let jit = Image::new(
        "7.jo",
        ImageKind::Jit { tgid: 7 },
        Identity::BuildId(vec![1]),
    );
    let mut profile = invented(&[(jit, 100)]);
    profile.books.unplaced.insert(Unplaced::NoMapping, 50);
    profile.books.throttled.insert("TIMER".into());
    store(&scratch, &profile, b"compiled code");
    for prepare in ["true", "rm -r oprofile_data/samples/current/{profile,jit}"] {
        let ran = scratch.sh(&format!(
            "{prepare}; umask 022; oparchive -o run.tar.gz 2>/dev/null; stat -c %a run.tar.gz
             opreport archive:run.tar.gz; tar -xzOf run.tar.gz --wildcards '*{{root}}*/7.jo'"
        ));
        assert!(
            ran.stdout.starts_with("600\n") && ran.stdout.ends_with("7.jo\ncompiled code"),
            "{ran:?}"
        );
        assert!(
            ran.stderr.contains("Lost samples") && ran.stderr.contains("throttled"),
            "{ran:?}"
        );
    }
}

#[test]
fn archives_of_a_fleet_add_up() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    let first = symbols(&scratch, "").samples("half");
    scratch.sh("oparchive -o a.tar.gz; operf -e TIMER:500000 ./spin 100");
    let second = symbols(&scratch, "").samples("half");
    scratch.sh(&format!(
        "oparchive -o b.tar.gz; {FORGET}; oparchive archive:{{a,b}}.tar.gz -o both"
    ));
    for words in ["archive:a.tar.gz archive:b.tar.gz", "archive:both"] {
        assert_eq!(symbols(&scratch, words).samples("half"), first + second);
    }
}

#[test]
fn an_older_archive_in_the_same_place_does_not_speak_for_the_new_one() {
    let scratch = Scratch::default();
    store(&scratch, &invented(&[(gone("/lib/a"), 3)]), b"");
    scratch.sh("oparchive -o out");
    store(&scratch, &invented(&[(gone("/lib/a"), 4)]), b"");
    scratch.sh("rm oprofile_data/samples/current/profile; oparchive -o out");
    assert_eq!(symbols(&scratch, "archive:out").total(), 4);
}

#[test]
fn a_copy_is_never_set_user_id() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    let modes = scratch.sh(
        "umask 022; chmod 6555 spin; oparchive -o dir; oparchive -o - | tar -xzp --one-top-level=tar
         stat -c %a {dir,tar}$PWD/spin",
    );
    assert_eq!(modes.stdout, "755\n755\n");
}

#[test]
fn what_cannot_be_written_is_refused_with_its_cause() {
    let scratch = Scratch::default();
    store(
        &scratch,
        &invented(&[(gone("/lib/a"), 3), (gone("/lib/b"), 4)]),
        b"",
    );
    scratch.sh("oparchive -o out; touch file");
    for (words, cause) in [
        ("", "Requires --output-directory option."),
        ("-o /tmp/..", "Invalid --output-directory: /"),
        ("-o file/below", "Not a directory"),
        ("-o absent/run.tar.gz", "No such file"),
        ("-o - >/dev/full", "No space left"),
        ("-l >/dev/full", "No space left"),
        (
            "-o x { session:a } { }",
            "differential profiles not allowed",
        ),
        ("-o out archive:out lib-image:/lib/a", "its own source"),
    ] {
        let message = refusal(&scratch, &format!("oparchive {words}"));
        assert!(message.contains(cause), "{words}: {message}");
    }
    assert_eq!(symbols(&scratch, "archive:out").total(), 7);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let scratch = Scratch::default();
    store(&scratch, &invented(&[(gone("/lib/a"), 3)]), b"");
    let ran = scratch.sh("exec 3> >(true); wait $!; oparchive -o - >&3; oparchive -l >&3");
    assert!(!ran.stderr.contains("error"), "{ran:?}");
}

/// Starts `command`, gives it the start of an archive through the FIFO `slow`, and waits until it
/// has unpacked some of that into `tmp`. Also returns what would give it the rest.
fn unpacking(scratch: &Scratch, command: &str) -> (Running, impl FnOnce() + use<>) {
    let mut start = std::fs::read(scratch.path("run.tar.gz")).unwrap();
    let rest = start.split_off(start.len() - 4);
    let tool = scratch.start(&format!("env TMPDIR=tmp {command} &>/dev/null"));
    let mut fifo = std::fs::File::create(scratch.path("slow")).unwrap();
    fifo.write_all(&start).unwrap();
    wait_until("it unpacks", || {
        !scratch.sh("find tmp -type f").stdout.is_empty()
    });
    (tool, move || fifo.write_all(&rest).unwrap())
}

fn with_archive() -> Scratch {
    let scratch = Scratch::default();
    store(&scratch, &invented(&[(gone("/lib/a"), 3)]), b"");
    scratch.sh("oparchive -o run.tar.gz; mkdir tmp; mkfifo slow");
    scratch
}

#[test]
fn a_signal_leaves_no_temporary_file() {
    let scratch = with_archive();
    for (command, signal) in [
        ("opreport archive:slow", Signal::INT),
        ("opannotate -s archive:slow", Signal::TERM),
        ("opgprof archive:slow", Signal::HUP),
        ("oparchive -o copy archive:slow", Signal::TERM),
        ("opimport --session-dir=copy slow", Signal::TERM),
    ] {
        // The tests themselves may have been started with signals ignored.
        let command = format!("env --default-signal {command}");
        let (mut tool, _rest) = unpacking(&scratch, &command);
        kill_process(Pid::from_child(&tool.0), signal).unwrap();
        assert_eq!(tool.0.wait().unwrap().signal(), Some(signal.as_raw()));
        assert_eq!(scratch.sh("ls -A tmp").stdout, "", "{command}");
    }
    scratch.sh("exec 3> >(true); wait $!; TMPDIR=tmp opreport archive:run.tar.gz >&3; rmdir tmp");
}

#[test]
fn a_signal_leaves_no_part_of_a_new_archive() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    scratch.sh("truncate -s 8G oprofile_data/samples/operf.log; mkdir out");
    let mut tool = scratch.start("oparchive -o out/run.tar.gz &>/dev/null");
    let files = || std::fs::read_dir(scratch.path("out")).unwrap().count();
    wait_until("it writes", || files() > 0);
    kill_process(Pid::from_child(&tool.0), Signal::TERM).unwrap();
    tool.0.wait().unwrap();
    assert_eq!(files(), 0);
}

#[test]
fn a_signal_that_was_ignored_stays_so() {
    let scratch = with_archive();
    let (mut tool, give_rest) = unpacking(&scratch, "nohup opreport archive:slow");
    kill_process(Pid::from_child(&tool.0), Signal::HUP).unwrap();
    give_rest();
    assert!(tool.0.wait().unwrap().success());
}

#[test]
fn a_report_of_a_session_needs_no_temporary_directory() {
    let scratch = with_archive();
    scratch.sh("TMPDIR=absent opreport");
    assert!(refusal(&scratch, "TMPDIR=absent opreport archive:run.tar.gz").contains("absent"));
}
