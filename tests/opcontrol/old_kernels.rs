//! The old runbooks, with what RHEL 6 or Linux 3.0 lacks taken away from this kernel.

use test_support::need;

use crate::{AS_NOBODY, Control, DENSE, SHARES, SymbolReport};

const OLD: &str = "export LD_PRELOAD=$PWD/old.so;";

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

fn on_old_kernel() -> Option<Control> {
    let control = Control::for_daemon().filter(|_| need("x86-64", cfg!(target_arch = "x86_64")))?;
    control.sh("cc -shared -fPIC -o old.so \"$WORKLOADS/oldest_kernel.c\" -ldl");
    Some(control)
}

#[test]
fn opcontrol_and_oparchive_work_without_o_path() {
    let Some(control) = on_old_kernel() else {
        return;
    };
    let ran = control.sh(&format!(
        "ln -s . link; {OLD}
         opcontrol --start {DENSE} >&2; ./spin 400 >&2; opcontrol --stop >&2; opcontrol --dump
         oparchive --session-dir=session -o link/out image:$PWD/spin >&2
         opreport --session-dir=$PWD/session --symbols archive:out"
    ));
    control.assert_spun("current", 400);
    SymbolReport::parse(&ran.stdout).assert_shares(&SHARES, 6.0);
}

#[test]
fn a_user_records_stacks_below_a_directory_that_cannot_be_listed() {
    let Some(control) = on_old_kernel() else {
        return;
    };
    let ran = control.sh(&format!(
        "mkdir -p bin homes/own/data; cp $(type -p operf opreport opannotate) bin; chmod 755 .
         cc -g -O1 -fno-omit-frame-pointer -pthread -o homes/own/spin \"$WORKLOADS/spin.c\"
         chmod 711 homes; chown -R 65534 homes/own; {OLD} own=$PWD/homes/own
         {AS_NOBODY} operf -d $own/data -g -e TIMER:1000000:0:0:1 $own/spin 200 >&2
         {AS_NOBODY} opreport --session-dir=$own/data --format=folded
         {AS_NOBODY} opreport --session-dir=$own/data --symbols --debug-info"
    ));
    assert_has(&ran.stderr, "the kernel cannot copy user stacks");
    assert_has(&ran.stdout, ";main;outer;half ");
    assert_has(&ran.stdout, "spin.c:");
}

#[test]
fn root_follows_no_link_that_another_user_could_exchange() {
    let Some(control) = on_old_kernel() else {
        return;
    };
    control.sh(
        "mkdir home real; ln -s ../real home/link; ln -s real planted; chown -h 4242 home planted",
    );
    for (link, cause) in [
        ("home/link", "in another user's directory"),
        ("planted", "another user's symbolic link"),
    ] {
        let ran = control.try_sh(&format!("{OLD} operf -d {link} true"));
        assert_has(&ran.stderr, cause);
    }
    assert_eq!(control.output("ls real"), "");
}

#[test]
fn descendants_that_init_adopts_are_still_ended() {
    let Some(control) = on_old_kernel() else {
        return;
    };
    // The shell ends at the first signal, and its child only at the last.
    control.sh(&format!(
        "mkfifo ready; {OLD}
         operf sh -c '(trap \"\" TERM; exec sh -c \"echo \\$\\$ >ready; exec sleep 60\") & wait' &
         read -r child <ready; kill -TERM $!; wait $! || true
         ! grep -s '^State:.S' /proc/$child/status"
    ));
}

#[test]
fn all_events_of_a_group_are_counted() {
    let Some(control) = on_old_kernel() else {
        return;
    };
    control.sh("cc -shared -fPIC -o tied.so \"$WORKLOADS/tied_counters.c\" -ldl");
    let counts = control.sh("LD_PRELOAD='./tied.so ./old.so' ocount --summary -b ./spin 50");
    for event in ["cycles", "instructions"] {
        let mut rows = counts
            .stdout
            .lines()
            .map(|row| Vec::from_iter(row.split(',')));
        let count = rows.find_map(|row| (row[0] == event).then(|| row[1].parse::<u64>()));
        assert!(matches!(count, Some(Ok(45_000_000..))), "{counts:?}");
    }
}

#[test]
fn what_the_kernel_cannot_do_is_refused_with_the_cause() {
    let Some(control) = on_old_kernel() else {
        return;
    };
    for (command, cause) in [
        ("operf --wall-clock", "no records of context switches"),
        ("operf --unwind=dwarf", "cannot copy user stacks"),
        ("NO_SAMPLE_ID_ALL=1 operf", "is too old to be profiled"),
    ] {
        let ran = control.try_sh(&format!("{OLD} {command} true"));
        assert!(matches!(ran.status, Some(1 | 2)), "{ran:?}");
        assert_has(&ran.stderr, cause);
    }
}
