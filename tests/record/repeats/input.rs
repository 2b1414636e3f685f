//! `--repeat` gives each run the same input, whatever kind of descriptor that is.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};

use crate::counting::{number, rows};
use crate::*;

const TOOLS: [&str; 2] = ["operf", "ocount -f counts"];

/// Runs `script` for each tool, with `REPEAT` standing for three runs of the command after it.
#[track_caller]
fn assert_prints(script: &str, expected: &str) {
    for tool in TOOLS {
        let script = script.replace("REPEAT", &format!("timeout 120 {tool} --repeat=3"));
        assert_eq!(Scratch::default().sh(&script).stdout, expected, "{script}");
    }
}

#[test]
fn each_run_reads_all_of_a_pipe() {
    if !need_perf_events() {
        return;
    }
    // More than a pipe holds, and more than is kept in memory.
    let sums = Scratch::default().sh("seq 400000 | cksum").stdout.repeat(3);
    assert_prints("seq 400000 | REPEAT cksum", &sums);
    assert_prints("mkfifo fifo; seq 400000 >fifo & REPEAT cksum <fifo", &sums);
    assert_prints("REPEAT sh -c 'cksum <$0' <(seq 400000)", &sums);
    assert_prints(
        "(echo a; sleep 0.3; echo b) | REPEAT cat",
        "a\nb\na\nb\na\nb\n",
    );
    assert_prints("true | REPEAT wc -c", "0\n0\n0\n");
    assert_prints("echo | REPEAT sh -c '[ -p /dev/stdin ] && cat'", "\n\n\n");
}

#[test]
fn each_run_reads_the_same_from_a_socket() {
    if !need_perf_events() {
        return;
    }
    for tool in TOOLS {
        let printed = |stdin: OwnedFd, command| {
            let scratch = Scratch::default();
            let script = format!("timeout 120 {tool} --repeat=2 {command}");
            let mut bash = scratch.command("bash");
            Ran::from(
                bash.args(["--norc", "-c", &script])
                    .stdin(stdin)
                    .output()
                    .unwrap(),
            )
            .stdout
        };
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        ours.write_all(b"line\n").unwrap();
        drop(ours);
        assert_eq!(printed(theirs.into(), "cat"), "line\nline\n");

        let (ours, theirs) = UnixDatagram::pair().unwrap();
        for message in [&[b'a'; 10_000][..], b"\nb\n"] {
            ours.send(message).unwrap();
        }
        assert_eq!(
            printed(theirs.into(), "sh -c 'head -n2 | wc -c'"),
            "10003\n10003\n"
        );
    }
}

#[test]
fn a_file_is_rewound_to_where_the_first_run_found_it() {
    if !need_perf_events() {
        return;
    }
    assert_prints("seq 2 >file; { read -r _; REPEAT cat; } <file", "2\n2\n2\n");
    assert_prints("seq 1 >file; REPEAT sh -c 'cat <&7' 7<file", "1\n1\n1\n");
    assert_prints("REPEAT sh -c 'echo x' >file; cat file", "x\nx\nx\n");
}

#[test]
fn a_device_stays_the_commands_own() {
    if !need_perf_events() || !test_support::need_programs(&["script"]) {
        return;
    }
    assert_prints(
        "REPEAT readlink /proc/self/fd/0 </dev/null",
        &"/dev/null\n".repeat(3),
    );
    assert_prints(
        r#"script -qec "REPEAT sh -c '[ -t 0 ] && echo t >>seen'" /dev/null >/dev/null; cat seen"#,
        "t\nt\nt\n",
    );
}

#[test]
fn a_pipe_is_read_only_as_far_as_some_run_reads_it() {
    if !need_perf_events() {
        return;
    }
    // The command holds this pipe's writing end itself, so the pipe never closes.
    assert_prints("mkfifo fifo; REPEAT echo x <>fifo", "x\nx\nx\n");
    assert_prints("seq 2 | { REPEAT true; cat; }", "1\n2\n");
    assert_prints("REPEAT head -n1 < <(yes)", "y\ny\ny\n");
    // The runs read 1, 2000 and 3 lines.
    assert_prints(
        "printf '%s\n' 1 2000 3 >wanted
         echo 'echo >>runs; for _ in $(seq $(sed -n $(wc -l <runs)p wanted)); do read -r line; done
               echo $line' >job
         seq 2002 | { REPEAT sh job; cat; }",
        "1\n2000\n3\n2001\n2002\n",
    );
}

#[test]
fn input_that_cannot_be_kept_ends_the_command_and_leaves_nothing() {
    if !need_perf_events() {
        return;
    }
    for (tool, tmp, cause) in [
        (TOOLS[0], "tmp", "more than 256 MiB"),
        (TOOLS[1], "missing", "set TMPDIR"),
    ] {
        let scratch = Scratch::default();
        let ran = scratch.try_sh(&format!(
            "mkdir tmp; TMPDIR={tmp} {tool} --repeat=2 sh -c 'exec wc -c' < <(cat /dev/zero)"
        ));
        assert_eq!((ran.status, &*ran.stdout), (Some(1), ""), "{ran:?}");
        assert_has(&ran.stderr, cause);
        assert_has(&ran.stderr, "COMMAND < FILE");
        assert_eq!(scratch.sh("ls -A tmp").stdout, "");
    }
}

#[test]
fn the_copy_has_no_name_and_the_command_does_not_inherit_it() {
    if !need_perf_events() {
        return;
    }
    let script = "mkdir tmp; export TMPDIR=$PWD/tmp
        seq 400000 | REPEAT sh -c 'cat >/dev/null; ls -A tmp
            for pid in $PPID $$; do ls -l /proc/$pid/fd | grep -c \"$TMPDIR/.*deleted\"; done; true'";
    assert_prints(script, "1\n0\n1\n0\n1\n0\n");
}

#[test]
fn feeding_is_not_the_commands_work() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("head -c 20M /dev/zero | operf -e TIMER:100000 --repeat=2 cksum");
    let report = scratch.sh("opreport").stdout;
    assert!(
        report.contains(" cksum\n") && !report.contains(" operf\n"),
        "{report}"
    );
    let faults = |repeat| {
        let script =
            format!("head -c 20M /dev/zero | ocount -b -e PAGE_FAULTS -f counts {repeat} cksum");
        scratch.sh(&script);
        number(rows(&scratch.read("counts"))[0][1])
    };
    assert_near(faults("--repeat=2"), faults(""), 0.3);
}
