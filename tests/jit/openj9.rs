//! The JVMTI agent in a mock of OpenJ9, which is the usual JVM on POWER and s390x.

use test_support::need_perf_events;

use crate::{samples_at, symbols, with_agents};

#[test]
fn openj9s_methods_have_names_and_no_false_lines() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_agents();
    scratch.sh("cc -O1 -fno-stack-protector -pthread -o openj9 \"$WORKLOADS/openj9.c\" -ldl");
    for (entry, position) in [("OnLoad", "Mock.java:7"), ("OnAttach", "(no location")] {
        scratch.sh(&format!(
            "operf --exit-status ./openj9 lib/libjvmti_oprofile.so Agent_{entry}"
        ));
        let report = symbols(&scratch, "--debug-info");
        let (samples, row) = &report.0[0];
        assert!(row.ends_with("void Mock.spin(long)"), "{report:#?}");
        assert!(row.starts_with(position), "{report:#?}");
        let details = scratch.sh("opreport --details --debug-info").stdout;
        assert!(samples_at(&details, "Mock.java:7") * 10 < *samples);
    }
}
