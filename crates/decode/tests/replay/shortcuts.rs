//! What the aggregator remembers from one sample to the next must change no count.

use oprofile_decode::{Layout, Mode, Origin};
use perf_event_open_sys::bindings::PERF_SAMPLE_CALLCHAIN;
use profile::StackId;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use unwind::Region;

use super::bytes::{decoder, ids, record, words};
use super::stacks::{KERNEL, USER};
use super::*;

/// The processes 1 and 2 have the same two files in each other's places, and generated code above.
fn two_processes() -> Aggregator {
    let mut aggregator = Aggregator::new(Config {
        origin: Some(Origin::default()),
        ..config_on(std::env::consts::ARCH, "", 4)
    });
    let file = |name| {
        let image = Image::new(name, ImageKind::File, Identity::Unrecorded);
        Backing::Image(image, ImageBytes::Unavailable)
    };
    let region = Backing::Anonymous(Region {
        label: "anon".into(),
        start: RuntimeAddr(0x3000),
        last: RuntimeAddr(0x3fff),
    });
    let [a, b, generated] =
        [file("a"), file("b"), region].map(|backing| Code::new(backing, 1, None));
    for (pid, codes) in [(1, [&a, &b, &generated]), (2, [&b, &a, &generated])] {
        feed(&mut aggregator, 0, exec(pid));
        for (page, code) in (1..).zip(codes) {
            let mapping = Mapping {
                start: RuntimeAddr(page << 12),
                end: RuntimeAddr((page + 1) << 12),
                offset: Offset(0),
                code: code.clone(),
            };
            aggregator.change(0, ThreadId::main(pid), Change::Map(mapping));
        }
    }
    aggregator.settle(0);
    aggregator
}

/// The count of each application, slice and stack, and the samples that were not placed.
fn cells(profile: &Profile) -> (BTreeMap<String, u64>, u64) {
    let mut cells = BTreeMap::new();
    for cell in profile.cells() {
        let app = profile.image(cell.sample.context.app).path.display();
        let mut key = format!("{app} {:?}", profile.slice(cell.stamp.slice));
        let mut stack = cell.sample.stack;
        while let Some((callers, frame)) = profile.stacks.split(stack) {
            (key, stack) = (format!("{key} {}", show(profile, frame)), callers);
        }
        key += if stack == StackId::CUT { " cut" } else { "" };
        *cells.entry(key).or_default() += cell.sample.count;
    }
    (cells, profile.books.unplaced_total())
}

/// Checks a ring of `samples`, each with its pid, its mode and its chain, against a aggregator that
/// starts anew after each. The address is the first of the chain.
fn check(samples: &[(u32, Mode, Vec<u64>)], chain: bool) {
    let records = Vec::from_iter((1..).zip(samples).map(|(number, (pid, mode, addresses))| {
        let (misc, marked) = match mode {
            Mode::Kernel => (1, [&[KERNEL, addresses[0], USER], &addresses[1..]].concat()),
            _ => (2, [&[USER], &addresses[..]].concat()),
        };
        let mut parts = vec![words(&addresses[..1]), ids(*pid, *pid)];
        parts.push(words(&[number * 700_000, SOURCE]));
        parts.extend(chain.then(|| [words(&[marked.len() as u64]), words(&marked)].concat()));
        record(9, misc, &parts)
    }));
    let replay = |rings: &[Vec<u8>]| {
        let (mut aggregator, mut profile) = (two_processes(), Profile::default());
        let mut decoder = decoder(Layout::usual(if chain { PERF_SAMPLE_CALLCHAIN } else { 0 }));
        for ring in rings {
            aggregator.has_all_changes(u64::MAX);
            aggregator.samples_in(ring, 0, &mut decoder);
            checkpoint(&mut aggregator, &mut profile);
        }
        assert_eq!(aggregator.taken(Role::Count(EVENT)), samples.len() as u64);
        cells(&profile)
    };
    assert_eq!(replay(&[records.concat()]), replay(&records));
}

/// Few enough to come again. Some are at a mapping's edge, and some are not mapped.
fn address() -> impl Strategy<Value = u64> + Clone {
    let addresses = [0, 0x1000, 0x1041, 0x2000, 0x2041, 0x3041, 0x4000, 0x5000];
    prop::sample::select(addresses.to_vec())
}

fn mode() -> impl Strategy<Value = Mode> {
    prop::sample::select(vec![Mode::User, Mode::Kernel])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_chain_that_comes_again_has_the_stack_that_it_would_have_alone(
        samples in prop::collection::vec((1..3_u32, mode(), prop::collection::vec(address(), 1..5)), 600)
    ) {
        check(&samples, true);
    }

    #[test]
    fn a_run_of_like_samples_counts_as_each_would_alone(
        runs in prop::collection::vec((1..3_u32, mode(), prop::collection::vec(address(), 1..80)), 8)
    ) {
        let samples = runs.into_iter().flat_map(|(pid, mode, addresses)| {
            addresses.into_iter().map(move |address| (pid, mode, vec![address]))
        });
        check(&Vec::from_iter(samples), false);
    }
}

#[test]
fn a_run_of_like_samples_keeps_its_weight() {
    let mut aggregator = Aggregator::new(config_with_count(1000));
    let layout = Layout {
        period: std::num::NonZeroU64::new(1010),
        ..Layout::usual(0)
    };
    let parts = |i: u64| [words(&[0x10 + i % 4 / 3]), ids(7, 7), words(&[i, SOURCE])];
    let ring = Vec::from_iter((0..4000).flat_map(|i| record(9, 1, &parts(i))));
    aggregator.has_all_changes(u64::MAX);
    aggregator.samples_in(&ring, 0, &mut decoder(layout));
    let mut profile = Profile::default();
    aggregator
        .take_batch()
        .add_to(&mut profile, EVENT, &mut Nameless);
    let counts = Vec::from_iter(counts(&profile).into_values());
    assert_eq!((profile.total(), profile.books.received), (4040, 4000));
    assert!(counts[1].abs_diff(1010) <= 1, "{counts:?}");
}
