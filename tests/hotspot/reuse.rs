//! Classes that are unloaded, and whose addresses then go to others.

use test_support::Scratch;

use crate::{Folded, compiled, javas};

const METHODS: [&str; 3] = ["half", "third", "fifth"];
const SMALL_CACHE: &str = "-Xbatch -XX:ReservedCodeCacheSize=3m -XX:-TieredCompilation";

/// Asserts that no thread has the name of another's method. Returns the percentage of the threads'
/// samples that have the right name.
#[track_caller]
fn named_rightly(scratch: &Scratch, run: &str) -> u64 {
    scratch.sh(&format!(
        "rm -rf oprofile_data; operf -e TIMER:250000 {run}"
    ));
    let (mut right, mut all) = (0, 0);
    for thread in METHODS {
        let stacks = Folded::of(scratch, &format!("'session:*' thread:{thread}"));
        for method in METHODS {
            let samples = stacks.own(&format!("Shares.{method}("));
            assert!(method == thread || samples == 0, "{run}: {stacks:#?}");
            right += samples;
        }
        all += stacks.own("");
    }
    100 * right / all
}

/// Java 8 does not tell the kernel its threads' names.
fn javas_with_thread_names(scratch: &Scratch) -> impl Iterator<Item = String> {
    let is_8 = |java: &String| {
        scratch
            .sh(&format!("{java} -version"))
            .stderr
            .contains("\"1.8")
    };
    javas().into_iter().filter(move |java| !is_8(java))
}

#[test]
fn code_that_lives_for_moments_never_gets_anothers_name() {
    let Some(scratch) = compiled("{Shares,Unloads}") else {
        return;
    };
    for java in javas_with_thread_names(&scratch) {
        for flags in [SMALL_CACHE, "-Xint"] {
            named_rightly(&scratch, &format!("{java} {flags} Unloads 30 20"));
        }
    }
    // Such a recorder looks at the JVM least often.
    named_rightly(
        &scratch,
        &format!("--rotate=60 java {SMALL_CACHE} Unloads 30 20"),
    );
}

#[test]
fn code_that_lives_longer_is_named_though_its_class_is_unloaded() {
    let Some(scratch) = compiled("{Shares,Unloads}") else {
        return;
    };
    let named = named_rightly(&scratch, &format!("java {SMALL_CACHE} Unloads 6 600"));
    assert!(named >= 60, "{named}%");
}
