//! The command line and the state file, with no daemon.

use test_support::need_perf_events;

use crate::Control;

/// A place with only the session directory on record.
fn set_up() -> Control {
    let control = Control::fresh();
    control
        .scratch
        .write("state/daemonrc", "SESSION_DIR=session\n");
    control
}

#[test]
fn the_state_file_and_the_status_have_oprofiles_lines() {
    if !need_perf_events() {
        return;
    }
    let control = set_up();
    control.output(
        "touch vmlinux a b
         opcontrol --setup --vmlinux=vmlinux --kernel-range=c0100000,c0200000 -e TIMER:200000 \
             --event PAGE_FAULTS:10:0:0 -p=thread,cpu -c 4 --session-dir=s
         opcontrol --image=a,b --buffer-size=7 --cpu-buffer-size 9",
    );
    let expected = "\
SESSION_DIR=DIR/s
CHOSEN_EVENTS_0=TIMER:200000:0:1:1
CHOSEN_EVENTS_1=PAGE_FAULTS:10:0:0:1
NR_CHOSEN=2
SEPARATE_LIB=0
SEPARATE_KERNEL=0
SEPARATE_THREAD=1
SEPARATE_CPU=1
VMLINUX=DIR/vmlinux
IMAGE_FILTER=DIR/a,DIR/b
BUF_SIZE=7
CPU_BUF_SIZE=9
CALLGRAPH=4
KERNEL_RANGE=c0100000,c0200000
XENIMAGE=none
644
";
    assert_eq!(
        control.output("cat state/daemonrc; stat -c %a state/daemonrc"),
        expected
    );
    let expected = "\
Daemon not running
Session-dir: DIR/s
Event 0: TIMER:200000:0:1:1
Event 1: PAGE_FAULTS:10:0:0:1
Separate options:  thread cpu
vmlinux file: DIR/vmlinux
Image filter: DIR/a,DIR/b
Call-graph depth: 4
Buffer size: 7
CPU buffer size: 9
";
    assert_eq!(control.output("opcontrol --status"), expected);
    assert_eq!(
        control.output("opcontrol --status --no-vmlinux --start"),
        expected
    );
}

#[test]
fn a_setting_replaces_its_own_kind_and_no_other() {
    if !need_perf_events() {
        return;
    }
    let control = set_up();
    let status = |flags: &str| control.output(&format!("opcontrol {flags}; opcontrol --status"));
    let first = status("--separate=kernel");
    assert!(
        first.contains("options: library kernel\nvmlinux file: \n"),
        "{first}"
    );
    control.output(
        "touch a; opcontrol --vmlinux=a --kernel-range=1,2 -i a -e TIMER:200000 -e PAGE_FAULTS:1",
    );
    let second = status("--no-vmlinux --image=all --event=default");
    let default = control.output("ophelp -d");
    let expected = format!(
        "Event 0: {default}Separate options: library kernel\nvmlinux file: none\nImage filter: none\n"
    );
    assert!(second.contains(&expected), "{second}");
    assert!(
        !control
            .scratch
            .read("state/daemonrc")
            .contains("KERNEL_RANGE")
    );
}

#[test]
fn any_path_is_kept_as_text() {
    let control = set_up();
    let script = r#"path=$PWD/$'vmlinux-6.1+x~y it\'s $(touch ran) #"\xff'; touch "$path"
        opcontrol --vmlinux="$path"; opcontrol --callgraph=1
        . state/daemonrc; [ "$VMLINUX" = "$path" ]; [ ! -e ran ]"#;
    control.output(script);
}

#[test]
fn a_state_file_reads_the_same_however_it_was_saved() {
    let control = Control::fresh();
    let status = |text: &str| {
        control.scratch.write("state/daemonrc", text);
        control.output("opcontrol --status")
    };
    let clean = "SESSION_DIR=s\nCHOSEN_EVENTS_0=TIMER:200000:0:1:1\nNR_CHOSEN=1\nVMLINUX=none\nCALLGRAPH=3\n";
    let expected = status(clean);
    assert!(expected.contains("Event 0: TIMER:200000") && expected.contains("depth: 3"));
    let edited = "# ours\n\nexport SESSION_DIR=\"s\"\nCHOSEN_EVENTS[0]='TIMER:200000:0:1:1'\n\
                  CHOSEN_EVENTS[1]=OLD:1\nNR_CHOSEN=1\nNOTE_SIZE=5\n VMLINUX = none # for now\nCALLGRAPH=3";
    for text in [
        edited,
        &clean.replace('\n', "\r"),
        &format!("\u{feff}{}", clean.replace('\n', "\r\n")),
    ] {
        assert_eq!(status(text), expected);
    }
    control
        .scratch
        .write("state/daemonrc", "SESSION_DIR=s\nCALLGRAPH=deep\n");
    control.assert_fails("opcontrol --status", "daemonrc: line 2, \"CALLGRAPH=deep\"");
}

#[test]
fn what_a_shell_would_expand_is_kept_with_a_warning() {
    let control = Control::fresh();
    let save = |value| {
        let line = format!("SESSION_DIR={value}\n");
        control.scratch.write("state/daemonrc", line);
    };
    for value in ["$HOME/s", "\"${TMP}/s\"", "`pwd`", "~/s"] {
        save(value);
        let told = control.output("opcontrol --status 2>&1");
        let kept = format!("Session-dir: {}", value.trim_matches('"'));
        assert!(
            told.contains("only a shell would expand") && told.contains(&kept),
            "{told}"
        );
    }
    save(r#"a~"\$\"\\\b"'$c'"#);
    let status = control.output("opcontrol --status");
    assert!(status.contains(r#"Session-dir: a~$"\\b$c"#), "{status}");
}

#[test]
fn a_refused_command_line_has_oprofiles_message_and_saves_nothing() {
    let control = set_up();
    let cases = [
        (
            "--start",
            "No vmlinux file specified. You must specify the correct vmlinux file, e.g.\n",
        ),
        (
            "--vmlinux=nope",
            "The specified vmlinux file \"nope\" doesn't exist.\n",
        ),
        (
            "--stop --dump",
            "Option \"--dump\" not valid with other options.\n",
        ),
        (
            "--no-vmlinux --reset",
            "Option \"--setup\" not valid with \"--reset\".\n",
        ),
        ("--setup", "No options specified for --setup.\n"),
        (
            "--dump -V",
            "Option --verbose may only be used with --start or --start-daemon\n",
        ),
        (
            "--stat",
            "Unknown option \"--stat\". See opcontrol --help\n",
        ),
        (
            "--reset now",
            "Unknown option \"now\". See opcontrol --help\n",
        ),
        ("-dt", "Unknown option \"-dt\". See opcontrol --help\n"),
        (
            "--event --no-vmlinux",
            "No value given for option --event\n",
        ),
        ("--save=", "No value given for option --save\n"),
        (
            "--callgraph=deep",
            "Argument for --callgraph, deep, is not valid argument.\n",
        ),
        (
            "--kernel-range=1",
            "Argument for --kernel-range, 1, is not valid argument.\n",
        ),
        ("--session-dir=$'a\\nb'", "is not valid argument.\n"),
        ("-c 2 --event=NOPE:100000", "Cannot find event NOPE"),
        ("--event=TIMER:5", "10000"),
        ("--separate=lib,what", "--separate takes"),
        (
            "--dump",
            "Unable to complete dump of oprofile data: is the oprofile daemon running?\n",
        ),
    ];
    for (flags, message) in cases {
        control.assert_fails(&format!("opcontrol {flags}"), message);
    }
    assert_eq!(
        control.scratch.read("state/daemonrc"),
        "SESSION_DIR=session\n"
    );
    assert!(!control.scratch.path("session").exists());
}

#[test]
fn actions_that_have_nothing_to_do_succeed() {
    let control = set_up();
    let cases = [
        ("--init", ""),
        ("--reset", ""),
        ("--stop", "Daemon not running\n"),
        ("-h", "Daemon not running\n"),
        ("--deinit", "Unloading oprofile module\n"),
        (
            "--save=x",
            "session/samples/current doesn't exist: nothing to save\n",
        ),
        (
            "--save x --session-dir=/nowhere",
            "/nowhere/samples/current doesn't exist: nothing to save\n",
        ),
    ];
    for (flags, message) in cases {
        let ran = control.sh(&format!("opcontrol {flags}"));
        assert_eq!((&*ran.stdout, &*ran.stderr), ("", message));
    }
    assert_eq!(
        control.scratch.read("state/daemonrc"),
        "SESSION_DIR=session\n"
    );
}

#[test]
fn a_misspelt_image_draws_a_warning() {
    let warning = set_up().sh("opcontrol --image=/usr/bin/nope").stderr;
    assert!(
        warning.starts_with("warning: there is no file /usr/bin/nope"),
        "{warning}"
    );
}

#[test]
fn help_version_and_events_need_no_state() {
    let control = Control::fresh();
    for flag in ["", "--help", "'-?'"] {
        let ran = control.sh(&format!("opcontrol {flag}"));
        assert!(
            ran.stdout.is_empty() && ran.stderr.contains("--start-daemon"),
            "{ran:?}"
        );
    }
    assert!(
        control
            .output("$(type -p opcontrol) -v")
            .starts_with("opcontrol: oprofile 1.5.0 compiled on ")
    );
    assert!(
        control
            .output("oprofiled --version")
            .starts_with("oprofiled: oprofile 1.5.0")
    );
    assert_eq!(
        control.output("opcontrol --list-events"),
        control.output("ophelp")
    );
    assert!(!control.scratch.path("state").exists());
}
