//! JVMs that run already, as other users, in containers, and under each way of recording.

use test_support::{bin_dir, is_root, need, need_programs};

use crate::{ASSEMBLY, Folded, SHELL, TIERS, compiled};

const NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";
/// Records until there are enough samples, however busy the machine is.
const RECORD: &str = r#"
    cpu() { awk '{ print $14 }' /proc/$jvm/stat; }
    record() {
        rm -f log; "$@" --pid $jvm >/dev/null 2>log & recorder=$!
        until grep -qs 'Profiler started' log; do kill -0 $recorder; sleep 0.1; done
        enough=$(($(cpu) + ${ticks-100})); while [ $(cpu) -lt $enough ]; do sleep 0.1; done
        kill -INT $recorder; wait $recorder; cat log >&2
    }
"#;

#[test]
fn a_running_jvm_is_named_without_a_signal_or_an_agent() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    let ran = scratch.sh(&format!(
        "{SHELL}{RECORD} start java; jvm=$started
         for run in plain:-eTIMER:250000 java:--java wall:--wall-clock; do
             mkdir ${{run%%:*}}; record operf -d ${{run%%:*}} ${{run#*:}}
         done
         test ! -e /tmp/.java_pid$jvm; grep -c oprofile /proc/$jvm/maps || true"
    ));
    assert_eq!(ran.stdout, "0\n");
    assert!(
        !ran.stderr.contains("Java") && !ran.stderr.contains("JVM"),
        "{ran:?}"
    );
    for directory in ["plain", "java"] {
        Folded::of(&scratch, &format!("--session-dir={directory}")).assert_shares(TIERS);
    }
    let stacks = Folded::of(&scratch, "--session-dir=wall");
    stacks.assert_of("Tiers.half(", 99, |stack| {
        stack
            .contains("Tiers.main(java.lang.String[]);void Tiers.round(long, int);long Tiers.half(")
    });
    stacks.assert_of("Reference", 99, |stack| stack.contains("java.lang.ref."));
}

#[test]
fn each_rotated_session_has_its_names_and_machine_code() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    let ran = scratch.sh(&format!(
        "{SHELL}{RECORD} start java; jvm=$started; ticks=300 record operf -g -e TIMER:500000 --rotate=1
         ls oprofile_data/samples | grep -v 'current\\|log'"
    ));
    let sessions = Vec::from_iter(ran.stdout.lines());
    let all = Folded::of(&scratch, &format!("session:{},current", sessions.join(",")));
    all.assert_shares(TIERS);
    assert!(all.own("anon (") * 100 <= all.own(""), "{all:#?}");
    let second = format!("{ASSEMBLY} session:{}", sessions[1]);
    assert!(scratch.sh(&second).stdout.contains("imul"));
}

#[test]
fn an_ordinary_user_gets_the_same() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    let paranoia = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap();
    let may_sample = paranoia.trim().parse::<i32>().unwrap() <= 2;
    if !need("root, and perf events for all", is_root() && may_sample)
        || !need_programs(&["setpriv"])
    {
        return;
    }
    scratch.sh(&format!(
        "{SHELL} cp {}/operf .; chown -R 65534 .
         {NOBODY} ./operf -g -e TIMER:500000 java $tiers Tiers 800",
        bin_dir().display()
    ));
    Folded::of(&scratch, "").assert_shares(TIERS);
}

#[test]
fn a_jvm_in_a_container_with_a_noexec_tmp_is_named() {
    let Some(scratch) = compiled("Tiers") else {
        return;
    };
    let unshare = "unshare --mount --pid --fork --mount-proc";
    let works = is_root() && scratch.try_sh(&format!("{unshare} {NOBODY} true")).status == Some(0);
    if !need("root, unshare and setpriv", works) || !need_programs(&["pgrep"]) {
        return;
    }
    // Its JDK is at a path that leads nowhere outside.
    scratch.write(
        "contain",
        format!(
            "jdk=$(dirname \"$(dirname \"$(readlink -f \"$(command -v java)\")\")\")
             mount -t tmpfs -o noexec none /tmp; cp Tiers.class /tmp; cd /tmp
             mkdir jdk; mount --bind \"$jdk\" jdk; exec {NOBODY} jdk/bin/java \"$@\""
        ),
    );
    scratch.sh(&format!(
        "{SHELL}{RECORD} start {unshare} sh contain; jvm=$(pgrep -P $started); trap 'kill -KILL $jvm' EXIT
         record operf -e TIMER:250000 --java"
    ));
    Folded::of(&scratch, "").assert_shares(TIERS);
}
