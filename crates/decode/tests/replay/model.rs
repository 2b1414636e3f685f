//! The aggregator, reading rings one after the other, against a model that sorts everything first.

use oprofile_decode::Mode;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const CPUS: usize = 4;

fn step() -> impl Strategy<Value = Step> {
    let pid = || 1..5_u32;
    prop_oneof![
        8 => (pid(), 0..40_u64).prop_map(|(pid, ip)| sample(pid, ip)),
        4 => (pid(), 0..32_u64, 1..16_u64, "[a-d]").prop_map(|(p, at, len, name)| map(p, at..at + len, &name)),
        1 => pid().prop_map(exec),
        1 => (pid(), pid()).prop_map(|(parent, child)| fork(parent, child)),
        1 => pid().prop_map(|pid| exit(pid, pid)),
    ]
}

/// For each process, every mapping since its exec; the first is its program.
fn sort_everything<'a>(in_order: impl Iterator<Item = &'a Step>) -> (BTreeMap<String, u64>, u64) {
    let mut processes: BTreeMap<u32, (bool, Vec<Mapping>)> = BTreeMap::new();
    let (mut counts, mut unplaced) = (BTreeMap::new(), 0);
    let name = |mapping: &Mapping| mapping.code.image().unwrap().path.display().to_string();
    for step in in_order {
        match step.clone() {
            Step::Change(ThreadId { pid, .. }, Change::Exec { .. }) => {
                drop(processes.insert(pid, (true, Vec::new())))
            }
            Step::Change(ThreadId { pid, .. }, Change::Fork { parent }) if pid != parent.pid => {
                processes.insert(pid, processes.get(&parent.pid).cloned().unwrap_or_default());
            }
            Step::Change(ThreadId { pid, .. }, Change::Map(mapping)) => {
                processes
                    .entry(pid)
                    .and_modify(|(_, mappings)| mappings.push(mapping));
            }
            Step::Change(..) => {}
            Step::Sample(Sample { pid, ip, mode, .. }) => {
                assert_eq!(mode, Mode::User);
                let (has_program, mappings) = processes.get(&pid).cloned().unwrap_or_default();
                let Some(found) = mappings.iter().rfind(|m| (m.start..m.end).contains(&ip)) else {
                    unplaced += 1;
                    continue;
                };
                let app = if has_program {
                    name(&mappings[0])
                } else {
                    "kernel".to_owned()
                };
                let place = format!("{app} {}+{:x}", name(found), ip.0 - found.start.0);
                *counts.entry(place).or_default() += 1;
            }
        }
    }
    (counts, unplaced)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// After each step, the reader may move on to the next ring, and may take a checkpoint. It
    /// gives a pass's records as they come, or its changes first.
    #[test]
    fn the_aggregator_agrees_with_the_model(
        steps in prop::collection::vec((step(), 0..CPUS, prop::bool::weighted(0.3), any::<bool>()), 0..300),
        changes_first: bool,
    ) {
        let (mut aggregator, mut profile) = (Aggregator::new(config()), Profile::default());
        let mut rings: [Vec<(u64, Step)>; CPUS] = Default::default();
        let (mut next_ring, mut seen_before_pass, mut samples) = (0, 0, Vec::new());
        let mut read = |rings: &mut [Vec<_>; CPUS], aggregator: &mut Aggregator| {
            if next_ring == 0 {
                seen_before_pass = aggregator.latest();
            }
            for (time, step) in rings[next_ring].drain(..) {
                match step {
                    Step::Sample(_) if changes_first => samples.push((time, step)),
                    _ => feed(aggregator, time, step),
                }
            }
            next_ring = (next_ring + 1) % CPUS;
            if next_ring == 0 {
                aggregator.has_all_changes(seen_before_pass);
                samples.drain(..).for_each(|(time, step)| feed(aggregator, time, step));
                aggregator.settle(seen_before_pass);
            }
        };
        for (time, (step, cpu, reads, checkpoints)) in (1..).zip(&steps) {
            rings[*cpu].push((time, step.clone()));
            if *reads {
                read(&mut rings, &mut aggregator);
            }
            if *reads && *checkpoints {
                checkpoint(&mut aggregator, &mut profile);
            }
        }
        (0..3 * CPUS).for_each(|_| read(&mut rings, &mut aggregator));
        checkpoint(&mut aggregator, &mut profile);

        let expected = sort_everything(steps.iter().map(|(step, ..)| step));
        prop_assert_eq!((counts(&profile), profile.books.unplaced_total()), expected);
    }
}
