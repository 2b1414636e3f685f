//! A recorder that is killed, or cannot write: nothing that was on disk is lost.

use test_support::{Scratch, is_root, need, need_perf_events, need_programs, wait_until};

use crate::common::*;

/// The samples of the earlier recordings in a session, and whether it was cut short.
fn earlier(scratch: &Scratch, name: &str) -> (u64, bool) {
    let session = read(scratch, name);
    let profile = &session.profile;
    let old = profile
        .samples()
        .filter(|s| profile.image(s.leaf.image).path.ends_with("old"));
    assert!(
        session
            .warnings
            .iter()
            .all(|w| w.to_string().contains("cut short")),
        "{:?}",
        session.warnings
    );
    (
        old.map(|sample| sample.count).sum(),
        !session.warnings.is_empty(),
    )
}

fn with_strace() -> Option<Scratch> {
    let scratch = Scratch::default();
    let can_trace = || scratch.try_sh("strace -o /dev/null true").status == Some(0);
    (need_perf_events() && need_programs(&["strace"]) && need("ptrace", can_trace()))
        .then_some(scratch)
}

/// Kills operf at each call of each kind that changes a session, and checks what is left.
fn kill_at_every_step(flags: &str, check: impl Fn(u64, (u64, bool))) {
    let Some(scratch) = with_strace() else {
        return;
    };
    let mut cut_short = 0;
    for (calls, stride) in [
        ("renameat,renameat2", 1),
        ("mkdirat", 7),
        ("unlinkat", 9),
        ("pwrite64", 1),
    ] {
        for nth in (1..).step_by(stride) {
            // Recording over what the last kill left shows that this is no obstacle either.
            store(&scratch, &invented(&[(gone("/old"), 1)]), b"");
            store(&scratch, &invented(&[(gone("/old"), 20)]), b"");
            let ran = scratch.try_sh(&format!(
                "strace -f -b execve -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={nth} \
                 operf {flags} -e PAGE_FAULTS:1:0:0:1 true"
            ));
            let (previous, current) = (earlier(&scratch, "previous"), earlier(&scratch, "current"));
            assert!(!previous.1);
            check(previous.0, current);
            cut_short += usize::from(current.1);
            if ran.status == Some(0) {
                assert!(nth > 1 && !current.1, "operf never calls {calls}");
                break;
            }
            assert!(matches!(ran.status, None | Some(137)), "{ran:?}");
        }
    }
    assert!(cut_short > 0);
}

#[test]
fn kill_9_during_rotation_or_finishing_leaves_previous_whole() {
    kill_at_every_step("", |previous, (current, _)| {
        assert!(
            [(1, 20), (20, 0)].contains(&(previous, current)),
            "{previous} {current}"
        );
    });
}

#[test]
fn kill_9_during_an_append_loses_nothing_older() {
    kill_at_every_step("--append", |previous, (current, _)| {
        assert_eq!((previous, current), (1, 20))
    });
}

#[test]
fn kill_9_while_sampling_keeps_the_checkpoints_and_says_so() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_spin();
    let spin = scratch.start("./spin 100000");
    let operf = scratch.start(&format!(
        "operf -e TIMER:1000000 --pid {} >log 2>&1",
        spin.0.id()
    ));
    let mut seen = 0;
    wait_until("a checkpoint holds samples", || {
        seen = read(&scratch, "current").profile.total();
        seen > 0
    });
    drop(operf);
    let ran = scratch.sh("opreport -l");
    assert!(ran.stderr.contains("was cut short"), "{ran:?}");
    assert!(test_support::SymbolReport::parse(&ran.stdout).total() >= seen);
}

#[test]
fn nothing_waits_for_a_disk_that_is_slow_at_deleting() {
    let Some(scratch) = with_strace() else {
        return;
    };
    // Deleting one such session would take over a minute, and it is still there after each command.
    let slowly = "strace -f -b execve -o /dev/null -e trace=unlinkat \
                  -e inject=unlinkat:delay_enter=20000";
    let operf = format!("{slowly} operf -e PAGE_FAULTS:1:0:0:1");
    let is_undeleted = "ls -d oprofile_data/samples/.deleted-*/*root*/*/ >/dev/null";
    let add_files = |session| {
        scratch.sh(&format!(
            "cd oprofile_data/samples/{session}/'{{root}}'; mkdir many; cd many; touch {{1..4000}}"
        ))
    };
    for _ in 0..2 {
        store(&scratch, &invented(&[(gone("/old"), 20)]), b"");
    }
    add_files("previous");
    // A report waits for a checkpoint, and warns if none comes.
    let ran = scratch.sh(&format!("{operf} opreport -l; {is_undeleted}"));
    let total = test_support::SymbolReport::parse(&ran.stdout).total();
    assert!(total > 0 && !ran.stderr.contains("no progress"), "{ran:?}");
    assert_eq!(earlier(&scratch, "previous"), (20, false));

    add_files("current");
    let ran = scratch.sh(&format!(
        "{operf} --append true; ls -d oprofile_data/samples/.del*"
    ));
    assert_eq!(ran.stdout.lines().count(), 2, "{ran:?}");
    wait_until("later recordings have deleted them", || {
        let script = "operf -e PAGE_FAULTS:1:0:0:1 true; ls -A oprofile_data/samples";
        !scratch.sh(script).stdout.contains(".deleted-")
    });
}

/// Runs `script` where `disk` is a file system of 1 MB with a session of 20 samples.
fn on_a_small_disk(script: &str) -> Option<test_support::Ran> {
    if !need_perf_events() {
        return None;
    }
    let scratch = with_spin();
    let unshare = if is_root() {
        "unshare -m"
    } else {
        "unshare -rm"
    };
    let mount = "mount -t tmpfs -o size=1m none disk";
    let can_mount = scratch
        .try_sh(&format!("mkdir disk; {unshare} {mount}"))
        .status
        == Some(0);
    store(&scratch, &invented(&[(gone("/old"), 20)]), b"");
    scratch.write(
        "script",
        format!("{mount}; cp -r oprofile_data/* disk\n{script}"),
    );
    need("a private mount namespace", can_mount)
        .then(|| scratch.sh(&format!("{unshare} bash -e script")))
}

#[test]
fn a_disk_that_is_full_from_the_start_keeps_its_sessions() {
    let script = "cat /dev/zero > disk/filler 2>/dev/null || true
        for append in '' --append; do
            if operf -d disk $append ./spin 10; then exit 1; fi
        done
        if oparchive --session-dir=disk -o disk/copy; then exit 1; fi
        if oparchive --session-dir=disk -o disk/copy.tar.gz; then exit 1; fi
        test ! -e disk/copy.tar.gz; opreport -l --session-dir=disk";
    let Some(ran) = on_a_small_disk(script) else {
        return;
    };
    assert_eq!(
        ran.stderr.matches("No space left on device").count(),
        4,
        "{ran:?}"
    );
    assert_eq!(test_support::SymbolReport::parse(&ran.stdout).total(), 20);
}

#[test]
fn a_disk_that_fills_keeps_what_was_checkpointed() {
    let script = "if operf -d disk -e TIMER:500000 sh -c '
            ./spin 200 >/dev/null
            until opreport -l --session-dir=disk 2>/dev/null | grep -q half; do sleep 0.1; done
            cat /dev/zero > disk/filler 2>/dev/null'; then exit 1; fi
        opreport -l --session-dir=disk; opreport -l --session-dir=disk session:previous";
    let Some(ran) = on_a_small_disk(script) else {
        return;
    };
    assert!(ran.stderr.contains("No space left on device"), "{ran:?}");
    let reports = test_support::SymbolReport::parse(&ran.stdout);
    assert!(
        reports.samples("half") > 0 && reports.0.last().unwrap().0 == 20,
        "{ran:?}"
    );
}

#[test]
fn a_disk_that_is_full_of_undeleted_sessions_is_emptied() {
    let script = "mkdir disk/samples/.deleted-1
        cat /dev/zero > disk/samples/.deleted-1/profile 2>/dev/null || true
        operf -d disk -e PAGE_FAULTS:1:0:0:1 true; ls -A disk/samples";
    if let Some(ran) = on_a_small_disk(script) {
        assert_eq!(ran.stdout, "current\noperf.log\nprevious\n");
    }
}

#[test]
fn a_rotating_recorder_starts_on_a_full_disk_by_deleting_what_it_would_not_keep() {
    let no_blocks = "cat /dev/zero > disk/filler 2>/dev/null || true";
    let no_inodes = "for ((n = 0; ; n++)); do touch disk/filler$n 2>/dev/null || break; done";
    // Deleting an idle session frees one page, and a recording needs three.
    let only_current = format!("head -c 64K /dev/zero > disk/samples/current/more; {no_blocks}");
    for (seconds, fill, limit) in [
        ("2.5", no_blocks, "--keep=0.001"),
        ("2.5", no_blocks, "--max-size=1"),
        ("2.5", no_inodes, "--keep=0.001"),
        ("0", &only_current, "--keep=0.001"),
    ] {
        let script = format!(
            "mount -o remount,nr_inodes=200 disk; operf -d disk --rotate=1 sleep {seconds}; {fill}
             if operf -d disk --rotate=1 --keep=1d touch ran; then exit 1; fi; test ! -e ran
             operf -d disk --rotate=1 {limit} touch ran; test -e ran
             opreport -l --session-dir=disk session:$(cd disk/samples; ls -d *Z | head -1)"
        );
        let Some(ran) = on_a_small_disk(&script) else {
            return;
        };
        // The session that was there before rotation began is the user's, and stays.
        assert_eq!(test_support::SymbolReport::parse(&ran.stdout).total(), 20);
    }
}

#[test]
fn a_disk_with_no_room_for_a_tree_gets_the_profile_file_and_no_part_of_a_tree() {
    let commands = [
        "operf -d disk -e PAGE_FAULTS:1:0:0:1 --separate-thread sh -c 'seq 40 | xargs -n1 true'",
        "oparchive --session-dir=big -x -o disk/copy",
        "opimport --session-dir=disk big",
    ];
    for command in commands {
        let words = match command.starts_with("oparchive") {
            true => "archive:disk/copy",
            false => "--session-dir=disk",
        };
        let script = format!(
            "mkdir big; {} &>/dev/null
             mount -t tmpfs -o size=9m,nr_inodes=30 none disk
             {command}; find disk -name '{{*' | grep . && exit 1; opreport -l -m all {words}",
            commands[0].replace("disk", "big")
        );
        let Some(ran) = on_a_small_disk(&script) else {
            return;
        };
        assert!(
            ran.stderr.contains("the sample tree is left out"),
            "{ran:?}"
        );
        assert!(test_support::SymbolReport::parse(&ran.stdout).total() > 40);
    }
}

#[test]
fn a_read_only_directory_is_named_and_can_still_be_read() {
    let script = "mount -o remount,bind,ro disk; if operf -d disk touch ran; then exit 1; fi
        test ! -e ran; opreport -l --session-dir=disk";
    let Some(ran) = on_a_small_disk(script) else {
        return;
    };
    assert!(ran.stderr.contains("Read-only file system"), "{ran:?}");
    assert_eq!(test_support::SymbolReport::parse(&ran.stdout).total(), 20);
}

#[test]
fn a_user_takes_their_directory_back_from_a_killed_recorder_of_root() {
    if !(need_perf_events() && need("root", is_root()) && need_programs(&["setpriv"])) {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("chmod 755 .; cp $(type -p operf) .; install -d -o 65534 theirs theirs/samples");
    let as_user = "setpriv --reuid=65534 --regid=65534 --clear-groups ./operf -d theirs true";
    let target = scratch.start("sleep 600");
    let pid = target.0.id();
    let operf = scratch.start(&format!("operf -d theirs --pid {pid} >log 2>&1"));
    wait_until("root records", || {
        scratch.path("theirs/samples/current").exists()
    });
    let in_use = format!("another profiler (pid {})", operf.0.id());
    assert!(refusal(&scratch, as_user).contains(&in_use));
    drop(operf);
    scratch.sh(as_user);
}
