//! node, Python and LLVM, which describe their code for perf and need no agent.

use test_support::{Scratch, SymbolReport, need, need_perf_events, need_programs};

use crate::{assert_shares_of_lines, assert_shares_of_versions, line_number, samples_at, symbols};

/// The script comes from stdin, because node 20 garbles the path of a file in a jitdump's lines.
fn profile_node(flag: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "pid=$(operf --exit-status node {flag} --no-turbo-inlining - 2400 < \"$WORKLOADS/shares.js\")
         rm -f /tmp/perf-$pid.map"
    ));
    assert_shares_of_versions(&symbols(&scratch, ""), "{} ");
    scratch
}

#[test]
fn nodes_perf_map_names_its_functions() {
    if !need_perf_events() {
        return;
    }
    if need_programs(&["node"]) {
        profile_node("--perf-basic-prof");
    }
}

#[test]
fn nodes_jitdump_gives_lines_too() {
    if !need_perf_events() {
        return;
    }
    if need_programs(&["node"]) {
        assert_shares_of_lines(&profile_node("--perf-prof"), |name| {
            format!(
                "[stdin]:{}",
                line_number("shares.js", &format!("const {name} ="))
            )
        });
    }
}

/// Python runs each function through a small piece of JIT code, which shows among the callers.
#[test]
fn python_functions_appear_in_stacks() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    let probe = "import sysconfig; assert sysconfig.get_config_var('PY_HAVE_PERF_TRAMPOLINE')";
    let search = format!(
        "type -ap python3 python3.{{12..20}} | while read -r python; do
             \"$python\" -c \"{probe}; import sys; print(sys.executable)\" && break
         done"
    );
    let python = scratch.try_sh(&search).stdout;
    if !need("Python 3.12 or later", !python.is_empty()) {
        return;
    }
    scratch.sh(&format!(
        "pid=$(operf --exit-status -g '{}' -X perf \"$WORKLOADS/shares.py\" 2400)
         rm /tmp/perf-$pid.map",
        python.trim_end()
    ));
    let with_callees = symbols(&scratch, "--inclusive --native")
        .0
        .into_iter()
        .map(|(_, rest)| rest);
    let report = SymbolReport::parse(&with_callees.collect::<Vec<_>>().join("\n"));
    assert_shares_of_versions(&report, "py::{}:");
}

#[test]
fn llvms_jitdump_gives_the_lines_of_its_code() {
    if !need_perf_events() {
        return;
    }
    if !need_programs(&["lli"]) {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("JITDUMPDIR=$PWD operf --exit-status lli --jit-kind=mcjit $WORKLOADS/count_down.ll");
    if need("LLVM with jitdumps", scratch.path(".debug/jit").exists()) {
        let details = scratch.sh("opreport -dg 'lib-image:*.jo'").stdout;
        let [before, in_loop] = [":2", ":3"].map(|line| samples_at(&details, line));
        assert!(in_loop > 10 * before, "{details}");
    }
}
