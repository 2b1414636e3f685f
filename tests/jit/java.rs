//! A real JVM, through the JVMTI agent and through its own perf map.

use test_support::{Scratch, need_perf_events, need_programs};

use crate::{assert_shares_of_lines, assert_shares_of_versions, line_number, symbols, with_agents};

const NO_INLINING: &str = "-XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Shares::*'";

fn hot_line(method: &str) -> String {
    format!(
        "Shares.java:{}",
        line_number("Shares.java", &format!("hot in {method}"))
    )
}

fn compiled() -> Option<Scratch> {
    need_programs(&["java", "javac"]).then(|| {
        let scratch = with_agents();
        scratch.sh("javac -Xlint:all -Werror -d . \"$WORKLOADS\"/{Shares,Reload}.java");
        scratch
    })
}

#[test]
fn methods_and_lines_get_their_shares() {
    if !need_perf_events() {
        return;
    }
    let Some(scratch) = compiled() else { return };
    let agent = "-agentpath:$PWD/lib/libjvmti_oprofile.so";
    let ran = scratch.sh(&format!(
        "operf --exit-status java {agent} {NO_INLINING} Shares 2400"
    ));
    assert!(
        !ran.stderr.contains("jvmti") && ran.stdout.is_empty(),
        "{ran:?}"
    );

    let report = symbols(&scratch, "--debug-info");
    assert_shares_of_versions(&report, " long Shares.{}(long, int)");
    assert_shares_of_versions(&symbols(&scratch, "--demangle=none"), " LShares;{}(JI)J");
    let (_, hottest) = report
        .0
        .iter()
        .find(|(_, row)| row.contains(".half("))
        .unwrap();
    assert!(hottest.starts_with(&hot_line("half")), "{hottest}");
    assert!(symbols(&scratch, "--native").samples("Interpreter") > 0);
    let unnamed = report
        .0
        .iter()
        .filter(|(_, row)| row.contains("anon (tgid:"));
    assert!(
        unnamed.map(|(count, _)| count).sum::<u64>() * 100 < report.total(),
        "{report:#?}"
    );
    assert_shares_of_lines(&scratch, hot_line);
}

#[test]
fn inlined_methods_keep_their_lines() {
    if !need_perf_events() {
        return;
    }
    let Some(scratch) = compiled() else { return };
    scratch.sh(
        "LD_LIBRARY_PATH=$PWD/lib operf --exit-status java -agentlib:jvmti_oprofile \
         '-XX:CompileCommand=dontinline,Shares::round' -Xbatch Shares 2400",
    );
    let report = symbols(&scratch, "'lib-image:*.jo'");
    assert!(
        report.0[0].1.contains("void Shares.round(int)"),
        "{report:#?}"
    );
    assert_shares_of_lines(&scratch, hot_line);
}

#[test]
fn methods_that_take_over_each_others_addresses_get_their_shares() {
    if !need_perf_events() {
        return;
    }
    let Some(scratch) = compiled() else { return };
    scratch.sh(
        "operf --exit-status java -agentpath:$PWD/lib/libjvmti_oprofile.so -Xbatch \
         -XX:ReservedCodeCacheSize=3m -XX:-SegmentedCodeCache Reload 1500",
    );
    assert_shares_of_versions(&symbols(&scratch, ""), " long Shares.{}(long, int)");
    let report = scratch.sh("opreport --symbols --show-address").stdout;
    let is_displaced = |row: &str| row.starts_with("00000000000") && row.contains(".jo ");
    assert!(
        report.lines().any(is_displaced),
        "no address was reused in {report}"
    );
}

#[test]
fn a_map_that_is_written_at_exit_names_the_whole_run() {
    if !need_perf_events() {
        return;
    }
    let Some(scratch) = compiled() else { return };
    let map = "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit";
    scratch.write(
        "run",
        format!("echo $$ > pid; exec java {map} {NO_INLINING} Shares 2400"),
    );
    scratch.sh("cc -shared -fPIC -o forbid.so $WORKLOADS/forbid_memory.c
         LD_PRELOAD=$PWD/forbid.so operf --exit-status bash run; rm /tmp/perf-$(cat pid).map");
    let report = symbols(&scratch, "");
    assert_shares_of_versions(&report, " long Shares.{}(long, int)");
    assert!(report.0[0].1.contains("Shares.half"), "{report:#?}");
}

#[test]
fn the_agent_takes_oprofiles_options() {
    if !need_perf_events() || !need_programs(&["java"]) {
        return;
    }
    let scratch = with_agents();
    let java = "java -agentpath:$PWD/lib/libjvmti_oprofile.so";
    let ran = scratch.try_sh(&format!("{java}=version -version"));
    assert_eq!(ran.status, Some(1));
    assert!(
        ran.stderr
            .starts_with("jvmti_oprofile: current libopagent version 1.0.\n")
    );
    let trace = scratch.sh(&format!("operf {java}=debug -version")).stderr;
    assert!(
        trace.contains("jvmti_oprofile: agent activated\n"),
        "{trace}"
    );
    assert!(
        trace.contains("jvmti_oprofile: load \"Interpreter\""),
        "{trace}"
    );
}
