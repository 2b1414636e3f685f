//! Seeded property tests of the parsers, the timeline and the layout.

use std::os::unix::fs::FileExt;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::super::convert;
use super::super::object_code::{CompiledCode, ObjectCode};
use super::*;

/// A load of this size at this address, or an unload there.
type Step = (u64, Option<u32>);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let address = (0..24u64).prop_map(|slot| 0xfff0 + slot * 12);
    prop::collection::vec((address, prop::option::weighted(0.7, 1..100u32)), 1..40)
}

/// Step `i` happens at time `10 * i`, and its code is named `ci`.
fn dump_of(steps: &[Step]) -> Dump {
    let numbered = steps.iter().zip(0..);
    numbered.fold(Dump::agent(2), |dump, (&(address, size), i)| match size {
        None => dump.unload(10 * i, address),
        Some(size) => dump
            .load(10 * i, &format!("c{i}"), address, size)
            .lines(address, &[(address, 1, "a.c"), (address + 1, 2, "b.c")]),
    })
}

/// The last load at the address unless it was unloaded, and otherwise the next.
fn plain_search(steps: &[Step], address: u64, done: usize) -> String {
    let covers = |&i: &usize| {
        let (start, size) = steps[i];
        (start..start + u64::from(size.unwrap_or(0))).contains(&address)
    };
    let stays = |&i: &usize| {
        let next_there = steps[i + 1..done].iter().find(|step| step.0 == steps[i].0);
        next_there.is_none_or(|step| step.1.is_some())
    };
    let found = (0..done).rfind(covers).filter(stays);
    let found = found.or((done..steps.len()).find(covers));
    found.map_or("-".into(), |i| format!("c{i}"))
}

fn any_format(steps: &[Step], format: u8) -> Vec<u8> {
    let loads = steps
        .iter()
        .filter_map(|&(address, size)| Some((address, size?)));
    match format {
        0 => dump_of(steps).0,
        1 => {
            let load = |dump: Dump, (address, size): (u64, u32)| {
                let lines = [&longs(&[address, 1, address, 1])[..], b"a\0"];
                dump.record(2, 1, &lines)
                    .jitdump_load(1, "f", address, size.into())
            };
            loads.fold(Dump::jitdump(0, 0), load).0
        }
        _ => loads
            .flat_map(|(address, size)| format!("{address:x} {size:x} f{size}\n").into_bytes())
            .collect(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_timeline_agrees_with_a_plain_search(steps in steps(), when: Index) {
        let source = read(&dump_of(&steps).0);
        let last_done = when.index(steps.len());
        for address in 0xffe0..0x1_0180 {
            let found = name(&source, address, 10 * last_done as Time + 5);
            prop_assert_eq!(found, plain_search(&steps, address, last_done + 1));
        }
    }

    #[test]
    fn reading_in_two_parts_equals_reading_at_once(steps in steps(), format in 0..3u8, cut: Index) {
        let bytes = any_format(&steps, format);
        let (first, rest) = bytes.split_at(cut.index(bytes.len() + 1));
        let mut source = read(first);
        source.file().write_all_at(rest, first.len() as u64).unwrap();
        source.read_on().unwrap();
        let codes = |source: &JitFile| -> Vec<_> {
            source.pieces().iter().map(|piece| source.code(piece).unwrap()).collect()
        };
        prop_assert_eq!(codes(&source), codes(&read(&bytes)));
    }

    #[test]
    fn a_damaged_file_gives_a_sound_object_or_none(
        steps in steps(),
        format in 0..3u8,
        changes in prop::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(255), any::<u8>()]), 1..12),
    ) {
        let mut bytes = any_format(&steps, format);
        bytes.push(0);
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Some(object) = convert(file_of(&bytes), 0..=u64::MAX).object {
            prop_assert!(object::File::parse(&*object).is_ok());
        }
    }

    #[test]
    fn placed_code_never_overlaps(steps in steps()) {
        let mut layout = ObjectCode::default();
        for (i, &(start, size)) in steps.iter().enumerate() {
            let (size, name) = (size.unwrap_or(1), format!("c{i}"));
            let code = CompiledCode { start, size, name, ..CompiledCode::default() };
            let first = layout.add(code.clone()).unwrap().clone();
            prop_assert_eq!(layout.add(code), Some(&first));
        }
        let functions: Vec<_> = layout.iter().map(|placed| &placed.function).collect();
        prop_assert_eq!(functions.len(), steps.len());
        prop_assert!(functions.is_sorted_by(|a, b| a.start.0 + a.size <= b.start.0));
    }
}
