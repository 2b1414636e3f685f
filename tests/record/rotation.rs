//! `operf --rotate`, and reports over the sessions that it leaves.

use sampledb::SessionStore;
use test_support::{need, need_programs, repo_path};

use super::*;

const ALL_TIME: &str = "time:2020-01-01T00:00..";

fn closed(scratch: &Scratch) -> Vec<String> {
    let mut names = SessionStore::directory(scratch.path("oprofile_data")).session_names();
    names.retain(|name| name.ends_with('Z'));
    names
}

#[test]
fn sessions_follow_each_other_and_add_up_to_the_run() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("operf -g -e TIMER:1000000 --rotate=1 ./spin 3200");
    let (store, names) = (
        SessionStore::directory(scratch.path("oprofile_data")),
        closed(&scratch),
    );
    assert!(names.len() >= 2, "{names:?}");
    let mut ended = None;
    for name in names.iter().map(String::as_str).chain(["current"]) {
        let session = store.open(name.as_ref()).unwrap();
        let run = &session.profile.runs[0];
        assert!(session.warnings.is_empty() && ended.is_none_or(|ended| ended == run.started));
        assert!(!session.path.join("{root}").exists());
        ended = Some(run.ended);
    }
    let all = symbols(&scratch, ALL_TIME);
    all.assert_shares(&SPIN_SHARES, 3.0);
    assert_near(all.total() as f64, 3200.0, 0.1);

    // The archive needs neither the words nor the program.
    scratch.sh(&format!("oparchive -o saved {ALL_TIME}; rm spin"));
    assert_eq!(symbols(&scratch, "archive:saved").total(), all.total());
    assert!(symbols(&scratch, &format!("session:{}", names[0])).samples("half") > 0);
    let missed = scratch.try_sh("opreport time:2020-01-01T03:00..2020-01-01T03:10");
    assert_has(&missed.stderr, "no session has any of that time");
}

#[test]
fn a_restart_closes_what_a_killed_recorder_left_and_spares_a_users_profile() {
    if !need_perf_events() {
        return;
    }
    let scratch = with("spin", "");
    scratch.sh("operf ./spin 20; operf ./spin 30");
    let spin = scratch.start("./spin 600000");
    let command = format!("operf --rotate=1h --pid {} >/dev/null", spin.0.id());
    let operf = start_operf(&scratch, &command);
    wait_until("there are samples", || current(&scratch).total() > 5);
    assert!(current(&scratch).event(profile::EventId(0)).count >= 50_000_000);
    drop(operf);

    scratch.sh("operf --rotate=1h true");
    let names = closed(&scratch);
    let killed = scratch.sh(&format!("opreport -l session:{}", names[1]));
    assert_has(&killed.stderr, "was cut short");
    assert!(SymbolReport::parse(&killed.stdout).total() > 5);
    scratch.sh("operf --rotate=1h --max-size=1 true; opreport session:previous");
    assert_eq!(closed(&scratch), names[..1]);
}

#[test]
fn each_session_has_the_names_and_the_code_of_a_jit_compiler() {
    if !(need_perf_events() && need_programs(&["node"])) {
        return;
    }
    let scratch = Scratch::default();
    scratch.write(
        "run",
        "echo $$ >pid; exec node --perf-basic-prof $WORKLOADS/layers.js 3500",
    );
    scratch.sh("operf -e TIMER:2000000 --rotate=1 sh run; rm /tmp/perf-$(cat pid).map");
    let last = closed(&scratch).pop().unwrap();
    scratch.sh(&format!(
        "mv oprofile_data/samples/{last} alone; ls alone/jit/*/*.jo"
    ));
    assert_has(
        &scratch.sh("opreport -l session:./alone").stdout,
        "/layers.js:",
    );
}

#[test]
fn a_full_disk_delays_samples_and_loses_none() {
    let scratch = with("spin", "");
    let may_mount = scratch.try_sh("unshare -m mount -t tmpfs none .").status == Some(0);
    if !(need_perf_events() && need("the right to mount", may_mount)) {
        return;
    }
    scratch.write(
        "script",
        format!(
            "mkdir disk; mount -t tmpfs -o size=1m none disk
            await() {{ until grep -q \"$1\" log; do kill -0 $!; sleep 0.05; done; }}
            operf -d disk -e TIMER:1000000 --rotate=1 sh -c 'until [ -e go ]; do sleep 0.1; done
                ./spin 1000; touch spun; until [ -e stop ]; do sleep 0.1; done' 2>log >/dev/null &
            trap 'touch go stop' EXIT
            until [ -d disk/samples/current ]; do sleep 0.05; done
            cat /dev/zero >disk/filler || touch go
            await 'samples wait in memory'
            until [ -e spun ]; do sleep 0.05; done
            rm disk/filler; await 'has room again'; touch stop; wait $!
            opreport -l --session-dir=disk {ALL_TIME} image:*/spin"
        ),
    );
    let report = SymbolReport::parse(&scratch.sh("unshare -m bash -e script").stdout);
    report.assert_shares(&SPIN_SHARES, 5.0);
    assert_near(report.total() as f64, 1000.0, 0.15);
}

#[test]
fn flags_that_cannot_work_are_refused() {
    for (flags, cause) in [
        ("--keep=1d", "--rotate"),
        ("--max-size=1G", "--rotate"),
        ("--rotate=0.1", "at least 1"),
        ("--rotate=1w", "10m, 2h or 30d"),
        ("--rotate=1 --append", "cannot be used with"),
        ("--rotate=1 --repeat=2", "cannot be used with"),
    ] {
        let ran = Scratch::default().try_sh(&format!("operf {flags} true"));
        assert_eq!(ran.status, Some(1), "{flags}");
        assert_has(&ran.stderr, cause);
    }
}

#[test]
fn systemd_accepts_the_unit_and_operf_its_flags() {
    if !(need_perf_events() && need_programs(&["systemd-analyze"])) {
        return;
    }
    let scratch = Scratch::default();
    let unit = std::fs::read_to_string(repo_path("xtask/operf.service")).unwrap();
    let here = format!("{}/", bin_dir().display());
    scratch.write("operf.service", unit.replace("/usr/bin/", &here));
    let verdict = scratch.sh("systemd-analyze verify --man=no ./operf.service 2>&1");
    assert!(!verdict.stdout.contains("operf.service"), "{verdict:?}");
    let (_, rest) = unit.split_once("\"OPERF_FLAGS=").unwrap();
    scratch.sh(&format!("operf {} true", rest.split_once('"').unwrap().0));
}
