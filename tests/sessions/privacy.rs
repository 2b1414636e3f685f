//! Who can read sessions, archives, and the outputs that hold sources or machine code.

use profile::{Identity, Image, ImageKind};
use test_support::{Scratch, is_root, need, need_perf_events, need_programs};

use crate::common::*;

const CALLER: u32 = 4242;
const STRANGER: u32 = 4343;
const SUDO: &str = "env SUDO_UID=4242";
const RECORD: &str = "operf -e TIMER:500000";

/// A directory that is open to all, with `spin` and with tools that all can run.
fn among_users() -> Option<Scratch> {
    (need_perf_events() && need("root", is_root()) && need_programs(&["setpriv"])).then(|| {
        let scratch = with_spin();
        lend(&scratch, "operf opreport");
        scratch
    })
}

#[track_caller]
fn sh(scratch: &Scratch, script: &str) -> test_support::Ran {
    scratch.sh(&format!("umask 022; PATH=$PWD/bin:$PATH; {script}"))
}

/// The files and directories at or below `paths` that pass find's `test` for `runner`. Root lists
/// them, so a closed directory does not hide an open file from the list.
fn passing(scratch: &Scratch, runner: &str, paths: &str, test: &str) -> String {
    let each = format!("for path; do if [ {test} \"$path\" ]; then echo \"$path\"; fi; done");
    sh(
        scratch,
        &format!("find {paths} -print0 | xargs -0 {runner} sh -c '{each}' -"),
    )
    .stdout
}

/// Asserts that root and `reader`, and nobody else, can read all that is at or below `paths`.
#[track_caller]
fn assert_read_by(scratch: &Scratch, paths: &str, reader: Option<u32>) {
    for user in [CALLER, STRANGER] {
        let test = if reader == Some(user) { "! -r" } else { "-r" };
        assert_eq!(
            passing(scratch, &as_user(user), paths, test),
            "",
            "user {user}"
        );
        assert_eq!(
            passing(scratch, &as_user(user), paths, "-w"),
            "",
            "user {user}"
        );
    }
    let in_roots_group = "setpriv --reuid=4343 --regid=0 --clear-groups";
    assert_eq!(passing(scratch, in_roots_group, paths, "-r"), "");
    assert_eq!(sh(scratch, &format!("find {paths} ! -user 0")).stdout, "");
}

#[test]
fn every_kind_of_session_is_for_root_and_sudos_caller() {
    let Some(scratch) = among_users() else {
        return;
    };
    let jit = Image::new(
        "7.jo",
        ImageKind::Jit { tgid: 7 },
        Identity::BuildId(vec![1]),
    );
    store(&scratch, &invented(&[(jit, 100)]), b"compiled code");
    sh(&scratch, "mv oprofile_data with_jit");
    for (runner, reader) in [("", None), (SUDO, Some(CALLER))] {
        for commands in [
            format!("{RECORD} -g ./spin 20; @ {RECORD} ./spin 20; @ {RECORD} --append ./spin 20"),
            "operf --rotate=1 sleep 1.5".to_owned(),
            "opimport --session-dir=oprofile_data with_jit".to_owned(),
        ] {
            sh(
                &scratch,
                &format!("rm -rf oprofile_data; @ {commands}").replace('@', runner),
            );
            assert_read_by(&scratch, "oprofile_data/samples", reader);
            assert_eq!(
                sh(&scratch, "find oprofile_data/samples -perm /o=rwx").stdout,
                ""
            );
        }
    }
}

#[test]
fn sudos_caller_reports_on_that_session_alone_and_others_are_told_the_cure() {
    let Some(scratch) = among_users() else {
        return;
    };
    let (caller, stranger) = (as_user(CALLER), as_user(STRANGER));
    let ran = sh(
        &scratch,
        &format!("umask 077; {SUDO} {RECORD} ./spin 100; {caller} opreport -l"),
    );
    assert!(ran.stdout.contains("half"), "{ran:?}");
    sh(
        &scratch,
        &format!("chmod 755 oprofile_data; {RECORD} ./spin 20"),
    );
    sh(&scratch, &format!("{caller} opreport session:previous"));
    for report in [
        format!("{caller} bin/opreport"),
        format!("{caller} bin/opreport 'session:*'"),
        format!("{stranger} bin/opreport session:previous"),
        format!("{stranger} bin/opreport 'session:*'"),
    ] {
        let stderr = refusal(&scratch, &report);
        assert!(
            stderr.contains("private to their owner, who is user 0"),
            "{stderr}"
        );
        assert!(
            stderr.contains("Use sudo") && stderr.contains("setfacl -R"),
            "{stderr}"
        );
    }
}

#[test]
fn sudo_uid_counts_only_for_root() {
    let Some(scratch) = among_users() else {
        return;
    };
    let (caller, stranger) = (as_user(CALLER), as_user(STRANGER));
    sh(
        &scratch,
        &format!("install -d -o {STRANGER} own; {stranger} {SUDO} operf -d own true"),
    );
    assert_eq!(passing(&scratch, &caller, "own/samples", "-r"), "");
}

#[test]
fn a_directory_of_an_earlier_release_is_closed_by_the_next_recording() {
    let Some(scratch) = among_users() else {
        return;
    };
    for (command, reader) in [
        (RECORD.to_owned(), None),
        (format!("{SUDO} {RECORD}"), Some(CALLER)),
        (format!("{SUDO} {RECORD} --append"), Some(CALLER)),
    ] {
        sh(
            &scratch,
            &format!(
                "rm -rf oprofile_data; {RECORD} ./spin 20; chmod -R go+rX oprofile_data
                 {command} ./spin 20"
            ),
        );
        assert_read_by(&scratch, "oprofile_data/samples", reader);
    }
}

#[test]
fn a_directory_that_was_set_up_for_a_group_stays_shared() {
    let Some(scratch) = among_users() else {
        return;
    };
    let member = "setpriv --reuid=4444 --regid=4444 --groups=500";
    let set_group_id = || drop(sh(&scratch, "chgrp 500 team; chmod 2775 team"));
    let default_acl = || {
        // The owner, the owning group, group 500, the mask and others, each with its rights.
        let entries = [(1, 7, 0), (4, 0, 0), (8, 5, 500), (16, 5, 0), (32, 5, 0)];
        let entries =
            entries.map(|(tag, rights, id): (u8, u8, u32)| [[tag, 0, rights, 0], id.to_le_bytes()]);
        let acl = [&[2, 0, 0, 0], entries.as_flattened().as_flattened()].concat();
        let (name, flags) = ("system.posix_acl_default", rustix::fs::XattrFlags::empty());
        rustix::fs::setxattr(scratch.path("team"), name, &acl, flags).unwrap();
    };
    let earlier_release = "mkdir -m 755 team/samples";
    for set_up in [&set_group_id as &dyn Fn(), &default_acl] {
        for (before, runner) in [("true", ""), ("true", SUDO), (earlier_release, "")] {
            sh(&scratch, &format!("rm -rf team; mkdir team; {before}"));
            set_up();
            sh(&scratch, &format!("{runner} {RECORD} -d team ./spin 20"));
            assert_eq!(
                passing(&scratch, member, "team/samples", "! -r"),
                "",
                "{before} {runner}"
            );
            assert_read_by(&scratch, "team/samples", (runner == SUDO).then_some(CALLER));
        }
    }
}

#[test]
fn sudo_takes_no_right_away_from_its_caller() {
    let Some(scratch) = among_users() else {
        return;
    };
    let caller = as_user(CALLER);
    let member = "setpriv --reuid=4242 --regid=500 --clear-groups";
    sh(
        &scratch,
        &format!(
            "install -d -o {CALLER} own; {caller} operf -d own true
             for root in '' '{SUDO}'; do for flags in '' --rotate=1; do
                 $root operf -d own true; {caller} operf -d own $flags true
                 {caller} operf -d own true
             done; done
             install -d -g 500 -m 2775 team; umask 002
             {SUDO} SUDO_GID=500 operf -d team true; {member} operf -d team true"
        ),
    );
}

#[test]
fn sudos_caller_is_told_of_a_file_system_without_acls() {
    let Some(scratch) = among_users() else {
        return;
    };
    let mount = "mount -t ramfs none disk";
    let can_mount = scratch
        .try_sh(&format!("mkdir disk; unshare -m {mount}"))
        .status
        == Some(0);
    if !need("a private mount namespace", can_mount) {
        return;
    }
    scratch.write(
        "script",
        format!(
            "{mount}; cd disk; export SUDO_UID={CALLER}; {RECORD} ../spin 50
             oparchive -o run.tgz; oparchive -o run; opannotate -s -o notes
             stat -c %a oprofile_data/samples run.tgz run notes"
        ),
    );
    let ran = sh(&scratch, "unshare -m bash -e script");
    assert_eq!(
        ran.stderr.matches("its file system has no ACLs").count(),
        4,
        "{ran:?}"
    );
    assert!(ran.stdout.ends_with("700\n600\n700\n700\n"), "{ran:?}");
}

#[test]
fn archives_pages_and_annotations_are_for_root_and_sudos_caller() {
    let Some(scratch) = among_users().filter(|_| need_programs(&["objdump"])) else {
        return;
    };
    sh(&scratch, &format!("chmod 600 src/*; {RECORD} ./spin 100"));
    let outputs = [
        ("oparchive --sources -o out", "out"),
        ("oparchive -o out.tgz", "out.tgz"),
        ("oparchive -o - >out", "out"),
        ("opannotate -s -o out ./spin", "out -type f"),
        ("opannotate -s ./spin >out", "out"),
        ("opannotate -a ./spin >out", "out"),
        ("opreport --format=html -o out", "out"),
        ("opreport --format=html >out", "out"),
        ("opreport --format=html -o /dev/stdout >out", "out"),
        ("opreport -X -d -o out ./spin", "out"),
    ];
    for (command, paths) in outputs {
        for (runner, reader) in [("", None), (SUDO, Some(CALLER))] {
            sh(&scratch, &format!("rm -rf out out.tgz; {runner} {command}"));
            assert_read_by(&scratch, paths, reader);
        }
        // What an earlier release left in the same place was open to all.
        let secrets = match command.contains("--sources") {
            true => "out/var/lib/oprofile/samples/current out$PWD/src/*",
            false => paths,
        };
        sh(&scratch, &format!("chmod -R go+rX out*; {command}"));
        assert_eq!(
            passing(&scratch, &as_user(STRANGER), secrets, "-r"),
            "",
            "{command}"
        );
    }
    let ran = sh(
        &scratch,
        "opreport -l -o text; opreport --format=html --no-sources -o page; stat -c %a text page",
    );
    assert_eq!(ran.stdout, "644\n644\n");
}

#[test]
fn unpacking_a_tarball_opens_nothing_that_was_private() {
    let Some(scratch) = among_users() else {
        return;
    };
    sh(
        &scratch,
        &format!(
            "chmod 700 src; {RECORD} ./spin 100; oparchive --sources -o run.tgz
             mkdir out; tar -C out -xzf run.tgz"
        ),
    );
    assert_read_by(
        &scratch,
        "out/var/lib/oprofile/samples/* out$PWD/src/*",
        None,
    );
    assert_eq!(sh(&scratch, "stat -c %a out$PWD/spin").stdout, "755\n");
}
