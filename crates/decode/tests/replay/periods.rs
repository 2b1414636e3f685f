//! Samples whose period is not their event's count.

use super::*;

const COUNT: u64 = 1000;

fn aggregator_in_one_program() -> Aggregator {
    let mut aggregator = Aggregator::new(config_with_count(COUNT));
    feed(&mut aggregator, 0, exec(7));
    feed(&mut aggregator, 0, map(7, 0..0x1000, "a"));
    aggregator
}

fn of_period(period: u64, sample: Sample<'static>) -> Sample<'static> {
    let period = std::num::NonZeroU64::new(period);
    Sample { period, ..sample }
}

fn finish(mut aggregator: Aggregator) -> Profile {
    let mut profile = Profile::default();
    aggregator.settle(u64::MAX);
    aggregator
        .take_batch()
        .add_to(&mut profile, EVENT, &mut Nameless);
    profile
}

#[test]
fn counts_add_up_to_the_periods_and_the_books_to_the_samples() {
    let mut aggregator = aggregator_in_one_program();
    (0..5000).for_each(|_| aggregator.sample(&of_period(1010, at(7, 0x10))));
    let profile = finish(aggregator);
    assert_eq!((profile.total(), profile.books.received), (5050, 5000));
}

#[test]
fn few_long_periods_outweigh_many_short_ones() {
    let mut aggregator = aggregator_in_one_program();
    (0..100).for_each(|_| aggregator.sample(&of_period(9000, at(7, 0x10))));
    (0..1000).for_each(|_| aggregator.sample(&of_period(100, at(7, 0x20))));
    let counts: Vec<_> = counts(&finish(aggregator)).into_values().collect();
    assert_eq!(counts, [900, 100]);
}

#[test]
fn threads_with_a_fraction_of_a_count_each_keep_their_share() {
    let mut aggregator = aggregator_in_one_program();
    for tid in 0..20_000 {
        aggregator.sample(&of_period(COUNT / 20, Sample { tid, ..at(7, 0x10) }));
    }
    let total = finish(aggregator).total();
    assert!((995..=1005).contains(&total), "{total}");
}
