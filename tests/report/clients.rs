//! The programs that read opreport's output, on a session that operf recorded.

use test_support::{Scratch, SymbolReport, need_perf_events, need_programs};

use crate::fixture::{assert_holds, layers, refusal, rows};
use crate::xml::query;

fn recorded() -> Scratch {
    let scratch = Scratch::default();
    scratch.sh("cc -g -O1 -pthread -o spin $WORKLOADS/spin.c; operf --callgraph ./spin 400");
    scratch
}

fn samples(scratch: &Scratch, function: &str) -> u64 {
    SymbolReport::parse(&scratch.sh("opreport -l spin").stdout).samples(function)
}

#[test]
fn gprof2dot_draws_the_call_graph() {
    if !need_perf_events() {
        return;
    }
    if !need_programs(&["gprof2dot"]) {
        return;
    }
    let draw =
        "opreport -cgf | timeout 120 gprof2dot -f oprofile --node-label=self-time-percentage";
    let dot = layers().sh(draw).stdout;
    assert_holds(&dot, &["leaf\\n(70.00%)", "middle\\n(30.00%)"]);
    let dot = recorded().sh(draw).stdout;
    let is_edge = |line: &str| {
        line.split_once(" -> ")
            .is_some_and(|(from, to)| from.contains("outer") && to.contains("half"))
    };
    assert!(dot.lines().any(is_edge), "{dot}");
}

#[test]
fn op2calltree_gets_every_sample() {
    if !need_perf_events() {
        return;
    }
    if !need_programs(&["op2calltree"]) {
        return;
    }
    let scratch = recorded();
    let costs = "opreport -gdf | op2calltree >&2
                 awk '/^fn=/ { f = $0 } f == \"fn=half\" && /^0x/ { n += $3 } END { print n }' oprof.out*";
    assert_eq!(
        rows(&scratch, costs),
        [samples(&scratch, "half").to_string()]
    );
}

#[test]
fn an_ide_gets_xml_and_silence() {
    if !need_perf_events() {
        return;
    }
    if !need_programs(&["xmllint"]) {
        return;
    }
    let scratch = recorded();
    let event = rows(&scratch, "ophelp -d | cut -d: -f1").remove(0);
    let flags = format!("--session-dir=oprofile_data -dg event:{event}");
    assert_eq!(scratch.sh(&format!("opreport -X {flags}")).stderr, "");
    let details = r#"sum(//symboldetails[@id=//symboldata[@name="half"]/@id]//count)"#;
    assert_eq!(
        query(&scratch, &flags, details),
        samples(&scratch, "half").to_string()
    );
}

#[test]
fn gprof_agrees_with_opreport() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    let flat = "opgprof spin; gprof -b -p spin gmon.out | awk '$NF == \"half\" { print $3 + 0 }'";
    assert_eq!(
        rows(&scratch, flat),
        [samples(&scratch, "half").to_string()]
    );
}

#[test]
fn a_run_too_short_to_sample_says_so() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("operf -e TIMER:2000000000 true");
    assert_holds(
        &refusal(&scratch, "opreport"),
        &["a run with no samples of TIMER:2000000000"],
    );
}
