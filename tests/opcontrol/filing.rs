//! What the settings do to the samples.

use test_support::{SymbolReport, need, wait_until};

use crate::{Control, DENSE, MILLISECONDS, SHARES};

/// The paths of the sample files below `current`, after a run of a private copy of `dd` that
/// spends its time in libc and in the kernel.
fn files_of_copying(control: &Control, flags: &str) -> String {
    control.output(&format!(
        "cp $(type -p dd) dd; {{ opcontrol --reset; opcontrol --start {flags}; }} > log 2>&1
         ./dd if=/dev/zero of=/dev/null bs=1 count=300000 status=none; opcontrol --shutdown > log
         cd session/samples/current; find . -type f"
    ))
}

#[test]
fn libraries_and_the_kernel_go_under_the_application_only_on_request() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    for (separate, has_libc, has_kernel) in [
        ("none", false, false),
        ("lib", true, false),
        ("kernel", true, true),
    ] {
        let files = files_of_copying(&control, &format!("--separate={separate}"));
        let ours: Vec<_> = files
            .lines()
            .filter(|file| file.starts_with("./{root}DIR/dd/"))
            .collect();
        let has = |image: &str| ours.iter().any(|file| file.contains(image));
        assert!(has("{dep}/{root}DIR/dd/"), "{ours:#?}");
        assert_eq!(
            (has("/libc"), has("no-vmlinux")),
            (has_libc, has_kernel),
            "{ours:#?}"
        );
    }
}

#[test]
fn threads_and_cpus_are_kept_apart_on_request() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!(
        "opcontrol --start {MILLISECONDS} -p thread,cpu; ./spin 100 3; opcontrol -h"
    ));
    let leaves = control.output("ls session/samples/current/{root}$PWD/spin/{dep}/{root}$PWD/spin");
    assert!(!leaves.contains("all"), "{leaves}");
    let threads = leaves.lines().map(|leaf| leaf.split('.').nth(4));
    assert_eq!(
        threads.collect::<std::collections::HashSet<_>>().len(),
        3,
        "{leaves}"
    );
}

#[test]
fn an_image_filter_keeps_only_its_images_and_follows_links() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!(
        "ln -s spin link; cp spin other; opcontrol --start {DENSE} --image=link
         ./spin 200; ./other 100; opcontrol --shutdown"
    ));
    control.assert_spun("current", 200);
    assert_eq!(
        control.symbols("").total(),
        control.symbols("$PWD/spin").total()
    );
}

#[test]
fn call_graphs_stop_at_their_depth() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    for (depth, expected) in [(1, [true, false, false]), (2, [true, true, false])] {
        control.sh(&format!(
            "opcontrol --reset; opcontrol --start {MILLISECONDS} --callgraph={depth} --separate=lib
             ./spin 100; opcontrol --shutdown"
        ));
        let rows = control.symbols("--inclusive $PWD/spin").0;
        let with_callees: Vec<_> = rows.into_iter().map(|(_, rest)| rest).collect();
        let report = SymbolReport::parse(&with_callees.join("\n"));
        let is_caller = |name| report.samples(name) > report.samples("half");
        let in_libc = report.0.iter().filter(|(_, row)| row.starts_with("libc"));
        let libc_is_caller = in_libc.map(|&(count, _)| count).max() > Some(report.samples("half"));
        assert_eq!(
            [is_caller("outer"), is_caller("main"), libc_is_caller],
            expected,
            "{report:#?}"
        );
    }
}

#[test]
fn an_idle_cpu_shows_as_kernel_samples() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    // The idle task has the id 0. Whether a CPU was idle at all depends on what else runs here.
    let script = "idle() { awk '/^cpu / { print $5 }' /proc/stat; }
        opcontrol --start --event=TIMER:1000000 --separate=thread > log
        before=$(idle); sleep 1; echo $(($(idle) - before)); opcontrol --shutdown > log";
    let idle_ticks: u32 = control.output(script).trim().parse().unwrap();
    let files = control.output("find session/samples/current -name 'TIMER.1000000.0.0.0.all'");
    assert!(
        idle_ticks < 10 || !files.is_empty(),
        "{idle_ticks} idle ticks have no samples"
    );
    assert!(
        files
            .lines()
            .all(|file| file.contains("/{kern}/no-vmlinux/{dep}/")),
        "{files}"
    );
}

#[test]
fn kallsyms_stands_in_for_a_vmlinux_file() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    let has_addresses = control
        .try_sh(" grep -q '^0*[1-9a-f][0-9a-f]* T _stext$' /proc/kallsyms")
        .status;
    if !need("addresses in /proc/kallsyms", has_addresses == Some(0)) {
        return;
    }
    files_of_copying(&control, "--vmlinux=/proc/kallsyms --separate=kernel");
    let report = control.symbols("$PWD/dd");
    let is_read = |(_, row): &(u64, String)| row.starts_with("kallsyms ") && row.contains("read");
    assert!(report.0.iter().any(is_read), "{report:#?}");
}

#[test]
fn a_dump_names_jit_code_while_its_process_runs() {
    let Some(control) = Control::for_daemon() else {
        return;
    };
    control.sh(&format!(
        "cc -O1 -o jit -I\"$WORKLOADS/../../crates/opagent/include\" \"$WORKLOADS/jit.c\"
         opcontrol --start {MILLISECONDS} --separate=lib"
    ));
    let jit = control
        .scratch
        .start("./jit 400 jitdump reuse linger > out");
    wait_until("it lingers", || control.scratch.path("lingering").exists());
    control.sh(&format!(
        "opcontrol --dump; find session -name {}.jo | grep -q anon",
        jit.0.id()
    ));
    control.symbols("$PWD/jit").assert_shares(&SHARES, 6.0);
}
