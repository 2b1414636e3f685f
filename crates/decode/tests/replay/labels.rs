//! Whose samples are, and when they were taken.

use std::sync::Arc;

use oprofile_decode::{CgroupReader, Origin};

use super::*;

const MS: u64 = 1_000_000;

fn name(pid: u32, name: &str) -> Step {
    change(pid, Change::name(name))
}

/// The counts of each `MILLISECOND THREAD CGROUP`, for steps that are 10 ms apart.
fn cells(config: Config, steps: Vec<Step>) -> Vec<(String, u64)> {
    let (started, time) = (5, 1000 * MS);
    let origin = Some(Origin { started, time });
    let mut aggregator = Aggregator::new(Config { origin, ..config });
    // The samples arrive first, as from another CPU.
    let mut steps = Vec::from_iter((0..).map(|i| time + i * 10 * MS).zip(steps));
    steps.sort_by_key(|(_, step)| !matches!(step, Step::Sample(_)));
    (steps.into_iter()).for_each(|(time, step)| feed(&mut aggregator, time, step));
    aggregator.settle(u64::MAX);
    let mut profile = Profile::default();
    checkpoint(&mut aggregator, &mut profile);
    let mut sums = BTreeMap::new();
    for cell in profile.cells() {
        let start = profile.slice(cell.stamp.slice).unwrap().start / MS;
        let labels = profile.labels(cell.stamp.labels);
        let [thread, cgroup] =
            [profile::LabelKey::Thread, profile::LabelKey::Cgroup].map(|key| labels.get(key));
        let key = format!("{start:03} {} {}", thread.unwrap(), cgroup.unwrap_or("-"));
        *sums.entry(key).or_default() += cell.sample.count;
    }
    sums.into_iter().collect()
}

#[test]
fn a_sample_has_its_own_time_and_the_name_that_its_thread_had() {
    let mut steps = vec![exec(7), map(7, 0..0x100, "a"), sample(7, 1), name(7, "old")];
    steps.extend([sample(7, 1), sample(7, 1)]);
    steps.extend([fork(7, 8), name(9, "other")]);
    steps.extend([name(7, "new"), sample(7, 1), sample(8, 1)]);
    let expected = [
        ("020 [unknown] -", 1),
        ("040 old -", 2),
        ("080 new -", 1),
        ("100 old -", 1),
    ];
    let cells = cells(config(), steps);
    assert_eq!(cells, expected.map(|(key, count)| (key.to_owned(), count)));
}

#[test]
fn a_process_that_has_gone_is_in_its_parents_cgroup_and_others_can_be_left_out() {
    #[derive(Debug)]
    struct Cgroups;
    impl CgroupReader for Cgroups {
        fn of_process(&mut self, pid: u32) -> Option<Arc<str>> {
            [(7, "/ours"), (9, "/other")]
                .iter()
                .find(|c| c.0 == pid)
                .map(|c| c.1.into())
        }
        fn with_id(&mut self, _: u64, _: u32) -> Option<Arc<str>> {
            None
        }
        fn admits(&mut self, _: u32, cgroup: &str) -> bool {
            cgroup == "/ours"
        }
    }
    let cgroups = Some(Box::new(Cgroups) as _);
    let mut steps = vec![exec(7), name(7, "a"), map(7, 0..0x100, "a")];
    steps.extend([fork(7, 8), fork(7, 9)]);
    steps.extend([sample(9, 1), sample(8, 1), sample(7, 1)]);
    assert_eq!(
        cells(
            Config {
                cgroups,
                ..config()
            },
            steps
        ),
        [("060 a /ours".to_owned(), 2)]
    );
}
