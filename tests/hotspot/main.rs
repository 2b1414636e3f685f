//! HotSpot's methods, named from its memory with no agent.
//!
//! The tests use the `java` on the `PATH`, and some also each JDK whose directory is in `$JDKS`.

mod names;
mod reuse;
mod stacks;
mod targets;

use test_support::{Scratch, need, need_perf_events, need_programs, repo_path};

/// `$tiers` has `Tiers` interpret half, compile third and inline fifth. `start COMMAND...` runs
/// that program in the background until it is warm.
const SHELL: &str = r#"
    tiers="-Xbatch -XX:-TieredCompilation -XX:CompileCommand=quiet -XX:CompileCommand=inline,Tiers::fifth"
    for method in half round main; do tiers+=" -XX:CompileCommand=exclude,Tiers::$method"; done
    start() {
        "$@" $tiers Tiers 120000 >out & started=$!
        trap 'kill -KILL $started' EXIT
        for _ in $(seq 1200); do [ -s out ] && return; sleep 0.1; done; false
    }
"#;

const ASSEMBLY: &str = "opannotate --assembly --demangle=none -i 'LTiers;third(JI)J'";

/// A scratch directory with these workloads, compiled so that Java 8 runs them.
fn compiled(workloads: &str) -> Option<Scratch> {
    let can_run = need_perf_events() && need_programs(&["java", "javac"]);
    can_run.then(|| {
        let scratch = Scratch::default();
        scratch.sh(&format!(
            "javac -J-XX:TieredStopAtLevel=1 --release 8 -nowarn -d . \"$WORKLOADS\"/{workloads}.java"
        ));
        scratch
    })
}

/// The `java` of each JDK to test.
fn javas() -> Vec<String> {
    let homes = std::env::var_os("JDKS").unwrap_or_default();
    let others = std::env::split_paths(&homes).map(|home| home.join("bin/java"));
    let others = Vec::from_iter(others.filter(|java| java.is_absolute() && java.exists()));
    let _ = need("further JDKs in $JDKS", !others.is_empty());
    let others = others.iter().map(|java| java.display().to_string());
    ["java".to_owned()].into_iter().chain(others).collect()
}

/// The position of the line of `Tiers.java` that holds `text`.
fn position(text: &str) -> String {
    let source = std::fs::read_to_string(repo_path("tests/workloads/Tiers.java")).unwrap();
    let index = source.lines().position(|line| line.contains(text)).unwrap();
    format!("Tiers.java:{}", index + 1)
}

/// Stacks as `opreport --format=folded` prints them, each with its count.
#[derive(Debug)]
struct Folded(Vec<(String, u64)>);

impl Folded {
    fn of(scratch: &Scratch, flags: &str) -> Self {
        let text = scratch
            .sh(&format!("opreport --format=folded {flags}"))
            .stdout;
        let rows = text.lines().map(|line| line.rsplit_once(' ').unwrap());
        Self(Vec::from_iter(rows.map(|(stack, count)| {
            (stack.to_owned(), count.parse().unwrap())
        })))
    }

    fn count(&self, test: impl Fn(&str) -> bool) -> u64 {
        let rows = self.0.iter().filter(|(stack, _)| test(stack));
        rows.map(|(_, count)| count).sum()
    }

    /// The samples whose innermost frame holds `text`.
    fn own(&self, text: &str) -> u64 {
        self.count(|stack| stack.rsplit(';').next().unwrap().contains(text))
    }

    /// Asserts that at least `percent` of the many stacks that hold `text` pass `test`.
    #[track_caller]
    fn assert_of(&self, text: &str, percent: u64, test: impl Fn(&str) -> bool) {
        let all = self.count(|stack| stack.contains(text));
        let fails = |stack: &str| stack.contains(text) && !test(stack);
        let failed = Vec::from_iter(self.0.iter().filter(|(stack, _)| fails(stack)).take(20));
        assert!(
            all >= 100 && (all - self.count(fails)) * 100 >= all * percent,
            "{} of {all} with {text}: {failed:#?}",
            self.count(fails)
        );
    }

    /// Asserts that the functions whose names hold `texts` have 50, 30 and 20% of their samples.
    #[track_caller]
    fn assert_shares(&self, texts: [&str; 3]) {
        assert_shares(texts.map(|text| self.own(text)), self);
    }
}

#[track_caller]
fn assert_shares(samples: [u64; 3], context: &impl std::fmt::Debug) {
    let sum = samples.iter().sum::<u64>() as f64;
    let mut shares = samples.into_iter().zip([50.0, 30.0, 20.0]);
    assert!(
        sum >= 300.0
            && shares.all(|(count, share)| (100.0 * count as f64 / sum - share).abs() <= 4.0),
        "{samples:?} in {context:#?}"
    );
}

/// The three methods of `Tiers`, where inlined methods have no frames.
const TIERS: [&str; 3] = [
    "long Tiers.half(long, int)",
    "long Tiers.third(",
    "long Tiers.caller(",
];
