//! opjitconv, on a sample tree whose JIT code has no names yet, as OProfile leaves it.

use std::path::PathBuf;

use test_support::{Scratch, is_root, need, need_perf_events};

use crate::{SHARES, symbols, with_program};

const CONVERT: &str = "opjitconv --session-dir=oprofile_data 0 $(date +%s)";

/// A tree whose process has the id `pid`, which no other test uses, and the path of its dump.
struct Recorded {
    scratch: Scratch,
    dump: PathBuf,
}

impl Recorded {
    fn new(pid: u32) -> Self {
        let scratch = with_program("jit");
        let dump = format!("/tmp/.oprofile/jitdump/{pid}.dump");
        scratch.sh(&format!(
            "operf ./jit 1 agent
             real=$(DUMPS=. operf -e TIMER:250000 --exit-status ./jit 300 oprofile)
             find oprofile_data/samples/current -maxdepth 1 -type f -delete
             find oprofile_data/samples/current -name \"$real.0x*\" -prune | while read -r region; do
                 mv \"$region\" \"${{region%/*}}/{pid}.${{region##*/$real.}}\"
             done
             mv -f $real.dump {dump}"
        ));
        Self {
            scratch,
            dump: dump.into(),
        }
    }

    fn is_named(&self) -> bool {
        symbols(&self.scratch, "").samples("half") > 0
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.dump);
    }
}

#[test]
fn a_dump_becomes_an_object_beside_the_samples() {
    if !need_perf_events() {
        return;
    }
    let recorded = Recorded::new(4_194_303);
    let (scratch, dump) = (&recorded.scratch, &recorded.dump);
    assert!(!recorded.is_named());
    let ran = scratch.sh(CONVERT);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("", ""));
    let report = symbols(scratch, "");
    report.assert_shares(&SHARES, 4.0);
    assert!(report.0[0].1.starts_with("4194303.jo "), "{report:#?}");
    assert!(dump.exists());

    let another_sessions = dump.with_file_name("4194302.dump");
    std::fs::copy(dump, &another_sessions).unwrap();
    let ran = scratch.sh(&format!("{CONVERT} --debug --non-root --delete-jitdumps"));
    assert!(ran.stdout.contains("has nothing to add to"), "{ran:?}");
    assert!(!dump.exists());
    std::fs::remove_file(another_sessions).unwrap();
}

#[test]
fn a_dump_that_was_cut_short_names_what_it_holds() {
    if !need_perf_events() {
        return;
    }
    let recorded = Recorded::new(4_194_301);
    let dump = recorded.dump.display();
    recorded
        .scratch
        .sh(&format!("truncate --size=-20 {dump}; {CONVERT}"));
    let report = symbols(&recorded.scratch, "");
    report.assert_shares(&[("half", 62.5), ("third", 37.5)], 4.0);
    assert!(
        report.samples("half") * 100 < report.total() * 56,
        "{report:#?}"
    );
}

#[test]
fn a_link_is_refused_and_nothing_is_deleted() {
    if !need_perf_events() {
        return;
    }
    let recorded = Recorded::new(4_194_300);
    let dump = recorded.dump.display();
    let script = format!("mv {dump} real; ln -s $PWD/real {dump}; {CONVERT} -j");
    let ran = recorded.scratch.try_sh(&script);
    assert_eq!(ran.status, Some(1));
    assert!(ran.stderr.contains("it is not a regular file"), "{ran:?}");
    assert!(recorded.dump.exists() && !recorded.is_named());
}

#[test]
fn a_strangers_dump_is_refused() {
    if !need_perf_events() {
        return;
    }
    if !need("root", is_root()) {
        return;
    }
    let recorded = Recorded::new(4_194_299);
    std::os::unix::fs::chown(&recorded.dump, Some(65534), None).unwrap();
    let ran = recorded.scratch.try_sh(CONVERT);
    assert_eq!(ran.status, Some(1));
    assert!(ran.stderr.contains("user 65534"), "{ran:?}");
    assert!(!recorded.is_named());
}

#[test]
fn root_follows_only_its_own_links_to_a_session() {
    if !need("root", is_root()) {
        return;
    }
    for link in ["data", "data/samples", "data/samples/current"] {
        let scratch = Scratch::default();
        let convert = "opjitconv -s data/ 1 2";
        scratch.sh(&format!(
            "mkdir -p real $(dirname {link}); ln -s $PWD/real {link}; {convert}"
        ));
        let ran = scratch.try_sh(&format!("chown -h 65534 {link}; {convert}"));
        assert!(
            ran.status == Some(1) && ran.stderr.contains("another user"),
            "{ran:?}"
        );
    }
}

#[test]
fn bad_usage_fails_and_an_empty_session_does_not() {
    let scratch = Scratch::default();
    for arguments in [
        "",
        "-s .",
        "-s . 1 x",
        "-s . 2 1",
        "-s missing 1 2",
        "--what -s . 1 2",
    ] {
        let ran = scratch.try_sh(&format!("opjitconv {arguments}"));
        assert!(
            ran.status == Some(1) && !ran.stderr.is_empty(),
            "{arguments}: {ran:?}"
        );
    }
    assert_eq!(scratch.sh("opjitconv -s . 1 2").stderr, "");
}
