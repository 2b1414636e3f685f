//! A recording's stacks, and what can be asked of them.

use test_support::Scratch;

/// Each stack's functions, outermost first and without their classes, with the stack's count.
#[derive(Debug)]
pub struct Stacks(pub Vec<(Vec<String>, u64)>);

impl Stacks {
    pub fn of(scratch: &Scratch, words: &str) -> Self {
        let command = format!("opreport --session-dir=oprofile_data --format=folded {words}");
        let parse = |line: &str| {
            let (stack, count) = line.rsplit_once(' ').unwrap();
            let plain = |name: &str| name.rsplit("<locals>.").next().unwrap().to_owned();
            (
                stack.split(';').map(plain).collect(),
                count.parse().unwrap(),
            )
        };
        Self(scratch.sh(&command).stdout.lines().map(parse).collect())
    }

    pub fn count(&self, is_wanted: impl Fn(&[String]) -> bool) -> u64 {
        let wanted = self.0.iter().filter(|(stack, _)| is_wanted(stack));
        wanted.map(|(_, count)| count).sum()
    }

    /// The count of the stacks that have all `functions` in this order, with any others between.
    pub fn through(&self, functions: &[&str]) -> u64 {
        self.count(|stack| {
            let mut rest = stack.iter();
            functions
                .iter()
                .all(|function| rest.any(|name| name == function))
        })
    }

    /// Asserts that the stacks through `path` are many, and all those that have `functions`.
    #[track_caller]
    pub fn assert_only_along(&self, functions: &[&str], path: &[&str]) {
        let count = self.through(path);
        assert!(count >= 30, "{count} along {path:?} in {self:?}");
        assert_eq!(self.through(functions), count, "{path:?} in {self:?}");
    }

    /// Asserts that each stack of the part `chains` is one that the program has.
    #[track_caller]
    pub fn assert_chains_can_exist(&self) {
        let link = |name: &String| {
            let chain = name.chars().next().filter(|chain| "abc".contains(*chain))?;
            Some((
                chain,
                name[1..].trim_end_matches('_').parse::<usize>().ok()?,
            ))
        };
        for (stack, _) in &self.0 {
            let mut links = Vec::from_iter(stack.iter().filter_map(link));
            links.dedup();
            let Some(&(chain, _)) = links.first() else {
                continue;
            };
            let expected = Vec::from_iter((0..links.len()).map(|depth| (chain, depth)));
            assert_eq!(links, expected, "{stack:?}");
            let outer = [
                "<module>",
                "chains",
                "repeat",
                "all_chains",
                &format!("{chain}0"),
            ];
            assert!(stack.windows(5).any(|names| names == outer), "{stack:?}");
        }
    }
}
