//! Programs that we did not write, each with a planted cause and without it. They need root, a quiet
//! machine and the programs that docs/explain.md lists:
//!
//! `cargo test --release --test explain -- --ignored --nocapture --test-threads=1`

use test_support::{Scratch, repo_path};

use crate::{Explained, KINDS_OF_A_HEALTHY_RUN};

fn record(case: &str, variant: &str) -> Explained {
    let scratch = Scratch::default();
    let script = repo_path("tests/explain/real/record.sh");
    scratch.sh(&format!("'{}' {case} {variant}", script.display()));
    println!("=== {case}, {variant}\n{}", scratch.read("operf.log"));
    Explained::of(&scratch, "")
}

/// The first finding must have one of `kinds`, and `words` in its text.
fn check(case: &str, kinds: &[&str], words: &str) {
    let (planted, healthy) = (record(case, "planted"), record(case, "healthy"));
    let first = &planted.findings[0];
    assert!(kinds.contains(&&*first.kind) && first.text.contains(words));
    let is_true = |kind: &str| KINDS_OF_A_HEALTHY_RUN.contains(&kind);
    assert!(healthy.findings.iter().all(|f| is_true(&f.kind)));
}

macro_rules! cases {
    ($($case:ident: $kinds:expr, $words:expr;)*) => {$(
        #[test]
        #[ignore = "needs a quiet machine and real servers"]
        fn $case() {
            check(stringify!($case), &$kinds, $words);
        }
    )*};
}

cases! {
    postgres_lock: ["lock"], "held it";
    postgres_disk: ["disk"], "XLogFlush";
    redis_keys: ["burst", "code"], "keysCommand";
    redis_stopped: ["stopped"], "The stop lasted";
    nginx_upstream: ["peer"], "127.0.0.1";
    sqlite_sync: ["disk"], "Commit";
    xz_quota: ["throttled"], "20% of a CPU";
    xz_busy_host: ["cpu_shortage"], "sha256sum";
    python_quadratic: ["code", "burst"], "dedupe";
    java_heap: ["garbage_collection"], "garbage collection";
}
