//! Whose samples are, and when they were taken.

use std::sync::Arc;

use oprofile_decode::{CgroupReader, Origin};

use super::*;

const MS: u64 = 1_000_000;

fn name(pid: u32, name: &str) -> Step {
    Step::Thread(pid, ThreadChange::Named(name.into()))
}

fn born(parent: u32, pid: u32) -> [Step; 2] {
    let creator = parent;
    let change = ThreadChange::Born { parent, creator };
    [fork(parent, pid), Step::Thread(pid, change)]
}

/// The counts of each `MILLISECOND THREAD CGROUP`, for steps that are 10 ms apart.
fn cells(mut recorder: Recorder, steps: Vec<Step>) -> Vec<(String, u64)> {
    let (started, time) = (5, 1000 * MS);
    recorder.set_origin(Origin { started, time });
    // The samples arrive first, as from another CPU.
    let mut steps = Vec::from_iter((0..).map(|i| time + i * 10 * MS).zip(steps));
    steps.sort_by_key(|(_, step)| !matches!(step, Step::Sample(_)));
    (steps.into_iter()).for_each(|(time, step)| feed(&mut recorder, time, step));
    recorder.settle(u64::MAX);
    let mut profile = Profile::default();
    checkpoint(&mut recorder, &mut profile);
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
    steps.extend(born(7, 8));
    steps.extend([name(7, "new"), sample(7, 1), sample(8, 1)]);
    let expected = [
        ("020 [unknown] -", 1),
        ("040 old -", 2),
        ("080 new -", 1),
        ("100 old -", 1),
    ];
    let cells = cells(recorder(CountingOptions::default()), steps);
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
    let mut recorder = recorder(CountingOptions::default());
    recorder.set_cgroups(Box::new(Cgroups));
    let mut steps = vec![exec(7), name(7, "a"), map(7, 0..0x100, "a")];
    steps.extend([born(7, 8), born(7, 9)].into_iter().flatten());
    steps.extend([sample(9, 1), sample(8, 1), sample(7, 1)]);
    assert_eq!(cells(recorder, steps), [("080 a /ours".to_owned(), 2)]);
}
