//! Which links each tool follows to the place where it writes.

use test_support::{Scratch, is_root, need, need_perf_events};

use crate::common::*;

/// Each command that writes, with `@` for a directory, and a file that it makes there.
const WRITERS: [(&str, &str); 14] = [
    ("ocount -e PAGE_FAULTS -f @/counts true", "counts"),
    ("opreport -o @/report", "report"),
    ("opreport --format=html -o @/page", "page"),
    ("oparchive -o @/run.tgz", "run.tgz"),
    ("oparchive -o @/new/archive", "new/archive/var"),
    ("opgprof -o @/gmon ./spin", "gmon"),
    ("opannotate -s -o @/new/notes ./spin", "new/notes"),
    ("operf -d @/d true", "d/samples/current"),
    (
        "operf -d @/d --rotate=1 --keep=1 true",
        "d/samples/operf.log",
    ),
    (
        "opimport --session-dir=@/imported oprofile_data",
        "imported/samples",
    ),
    (
        "opimport -f -a oprofile_data/abi -o @/one \"$(find oprofile_data -name 'TIMER*' -print -quit)\"",
        "one",
    ),
    ("opjitconv -s @/d 1 2", "d"),
    (
        "env OPCONTROL_STATE_DIR=@/state opcontrol --session-dir=own --no-vmlinux",
        "state/daemonrc",
    ),
    (
        "env OPCONTROL_STATE_DIR=state opcontrol --session-dir=@/d --save=saved",
        "d/samples/saved",
    ),
];

fn as_root_with_links() -> Option<Scratch> {
    (need_perf_events() && need("root", is_root())).then(|| {
        let scratch = recorded();
        scratch.sh(
            "chmod 755 .; mkdir -p target/d/samples/current home/real; ln -s ../target home/link
             chown -hR 4242 home; ln -s home/link chain; ln -s target own",
        );
        scratch
    })
}

#[test]
fn root_writes_nothing_behind_another_users_link() {
    let Some(scratch) = as_root_with_links() else {
        return;
    };
    let list = || scratch.sh("find target -printf '%p %m %T@\n'").stdout;
    let before = list();
    for way in ["home/link", "$PWD/home/real/../link", "chain"] {
        for (command, _) in WRITERS {
            let stderr = refusal(&scratch, &command.replace('@', way));
            assert!(
                stderr.contains("which root does not"),
                "{command}: {stderr}"
            );
            assert_eq!(list(), before, "{command} by {way}");
        }
    }
}

#[test]
fn root_overwrites_no_file_through_another_users_link() {
    let Some(scratch) = as_root_with_links() else {
        return;
    };
    scratch.sh(
        "echo kept >target/file; ln -s target/file gmon.out; ln -s target/absent dangling
         chown -h 4242 gmon.out dangling; ln -s gmon.out through",
    );
    refusal(&scratch, "opgprof ./spin");
    for link in ["gmon.out", "dangling", "through"] {
        refusal(&scratch, &format!("ocount -e PAGE_FAULTS -f {link} true"));
        refusal(&scratch, &format!("opreport -o {link}"));
        refusal(&scratch, &format!("opannotate -s -o {link} ./spin"));
    }
    assert_eq!(scratch.read("target/file"), "kept\n");
    assert!(!scratch.path("target/absent").exists());
}

#[test]
fn root_follows_its_own_links_and_an_ordinary_user_anybodys() {
    let Some(scratch) = as_root_with_links() else {
        return;
    };
    let write_all = |runner: &str, way: &str| {
        for (command, made) in WRITERS {
            scratch.sh(&format!(
                "PATH=$PWD/bin:$PATH; {runner} {}",
                command.replace('@', way)
            ));
            assert!(scratch.path("target").join(made).exists(), "{command}");
        }
    };
    write_all("", "own");
    lend(
        &scratch,
        "ocount opreport oparchive opgprof opannotate operf opimport opjitconv opcontrol",
    );
    scratch.sh("rm -r target; mkdir -p target/d; chown -R 4343 target state oprofile_data");
    write_all(&as_user(4343), "home/link");
}

#[test]
fn output_goes_to_descriptors_devices_and_fifos() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    for command in [
        "ocount -e PAGE_FAULTS -f @ true",
        "opreport -o @",
        "opreport --format=html -o @",
    ] {
        let to = |place| command.replace('@', place);
        scratch.sh(&format!(
            "{} | cat >1; {} 7>2; {}; rm -f fifo; mkfifo fifo; cat fifo >3 & {}; wait
             test -s 1 -a -s 2 -a -s 3 -a -p fifo -a -c /dev/null",
            to("/dev/stdout"),
            to("/dev/fd/7"),
            to("/dev/null"),
            to("fifo"),
        ));
    }
}

#[test]
fn root_unpacks_nothing_in_another_users_temporary_directory() {
    let Some(scratch) = as_root_with_links() else {
        return;
    };
    scratch.sh("oparchive -o run.tgz");
    let list = || scratch.sh("stat -c %y target home/real").stdout;
    let before = list();
    scratch.sh("for way in home/link home/real; do TMPDIR=$way opreport archive:run.tgz; done");
    assert_eq!(list(), before);
}
