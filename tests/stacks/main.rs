//! Whole stacks where call-frame information is not enough, and a mark on those that are not.

#![cfg(target_arch = "x86_64")]

mod marks;
mod native;
mod runtimes;

use test_support::Scratch;

const CUT: &str = ";[cut short];";

/// The user frames of each folded stack, each followed by `;`, and its samples.
#[derive(Debug)]
struct Stacks(Vec<(String, u64)>);

impl Stacks {
    fn record(scratch: &Scratch, method: &str, command: &str) -> Self {
        scratch.sh(&format!(
            "operf --exit-status --unwind={method} -e TIMER:1000000:0:0:1 {command}"
        ));
        let folded = scratch.sh("opreport --format=folded").stdout;
        let rows = folded.lines().map(|row| {
            let (stack, count) = row.rsplit_once(' ').unwrap();
            (format!("{stack};"), count.parse().unwrap())
        });
        Self(rows.collect())
    }

    fn samples(&self, test: impl Fn(&str) -> bool) -> u64 {
        let rows = self.0.iter().filter(|(stack, _)| test(stack));
        rows.map(|(_, count)| count).sum()
    }

    /// Asserts that there are samples whose stacks hold `text`, and that 95% of them pass `test`.
    #[track_caller]
    fn assert_most(&self, text: &str, test: impl Fn(&str) -> bool) {
        let all = self.samples(|stack| stack.contains(text));
        let fails = |stack: &str| stack.contains(text) && !test(stack);
        let mut failed = Vec::from_iter(self.0.iter().filter(|(stack, _)| fails(stack)));
        failed.sort_by_key(|(_, count)| std::cmp::Reverse(count));
        failed.truncate(5);
        assert!(all >= 20, "few samples have {text} in {self:#?}");
        assert!(self.samples(fails) * 20 <= all, "of {all}: {failed:#?}");
    }

    /// Asserts that most stacks through the last of `frames` are whole, and hold them all in a row.
    #[track_caller]
    fn assert_whole(&self, frames: &str) {
        let last = format!(";{};", frames.rsplit(';').next().unwrap());
        let frames = format!(";{frames};");
        self.assert_most(&last, |stack| {
            stack.contains(&frames) && !stack.contains(CUT)
        });
    }
}

/// A scratch directory with the program `shapes`.
fn with_shapes(flags: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.sh(&format!("cc -O2 {flags} -o shapes \"$WORKLOADS/shapes.c\""));
    scratch
}
