//! node and Python, which describe their code for perf and need no agent.

use test_support::{Scratch, SymbolReport, need, need_programs};

use crate::{assert_shares_of_lines, assert_shares_of_versions, line_number, symbols};

/// The script comes from stdin, because node 20 garbles the path of a file in a jitdump's lines.
fn profile_node(flag: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "pid=$(operf --exit-status node {flag} --no-turbo-inlining - 800 < \"$WORKLOADS/shares.js\")
         rm -f /tmp/perf-$pid.map"
    ));
    assert_shares_of_versions(&symbols(&scratch, ""), "{} ");
    scratch
}

#[test]
fn nodes_perf_map_names_its_functions() {
    if need_programs(&["node"]) {
        profile_node("--perf-basic-prof");
    }
}

#[test]
fn nodes_jitdump_gives_lines_too() {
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
        "pid=$(operf --exit-status -g '{}' -X perf \"$WORKLOADS/shares.py\" 1000)
         rm /tmp/perf-$pid.map",
        python.trim_end()
    ));
    let with_callees = symbols(&scratch, "--inclusive")
        .0
        .into_iter()
        .map(|(_, rest)| rest);
    let report = SymbolReport::parse(&with_callees.collect::<Vec<_>>().join("\n"));
    assert_shares_of_versions(&report, "py::{}:");
}
