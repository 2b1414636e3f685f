//! Samples whose period is not their event's count.

use super::*;

const COUNT: u64 = 1000;

fn recorder_in_one_program() -> Recorder {
    let event = Event {
        count: COUNT,
        ..Event::default()
    };
    let mut recorder = Recorder::new(vec![event], [(SOURCE, 0)], CountingOptions::default());
    feed(&mut recorder, 0, exec(7));
    feed(&mut recorder, 0, map(7, 0..0x1000, "a"));
    recorder
}

fn finish(mut recorder: Recorder) -> Profile {
    let mut profile = Profile::default();
    recorder.settle(u64::MAX);
    recorder.take_batch().add_to(&mut profile, 0, &mut Nameless);
    profile
}

#[test]
fn counts_add_up_to_the_periods_and_the_books_to_the_samples() {
    let mut recorder = recorder_in_one_program();
    recorder.set_period(0, 1010);
    (0..5000).for_each(|_| recorder.sample(&at(7, 0x10)));
    let profile = finish(recorder);
    assert_eq!((profile.total(), profile.books.received), (5050, 5000));
}

#[test]
fn few_long_periods_outweigh_many_short_ones() {
    let mut recorder = recorder_in_one_program();
    (0..100).for_each(|_| recorder.sample_with_period(&at(7, 0x10), 9000));
    (0..1000).for_each(|_| recorder.sample_with_period(&at(7, 0x20), 100));
    let counts: Vec<_> = counts(&finish(recorder)).into_values().collect();
    assert_eq!(counts, [900, 100]);
}

#[test]
fn threads_with_a_fraction_of_a_count_each_keep_their_share() {
    let mut recorder = recorder_in_one_program();
    for tid in 0..20_000 {
        recorder.sample_with_period(&SampleRecord { tid, ..at(7, 0x10) }, COUNT / 20);
    }
    let total = finish(recorder).total();
    assert!((995..=1005).contains(&total), "{total}");
}
