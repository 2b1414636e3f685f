//! Simulated threads, whose true shares are known. A read is the number of its function.

use super::*;

const SHARES: [f64; 3] = [0.5, 0.3, 0.2];
const LISTENER: usize = 3;
const UNREAD: usize = 4;

/// The function that runs at this `part` of a round.
fn function_at(part: f64) -> usize {
    usize::from(part >= 0.5) + usize::from(part >= 0.8)
}

fn bring(read: usize, is_late: bool) -> Yield<usize> {
    let is_of_user_mode = true;
    match is_late {
        true => Yield::Late(UNREAD),
        false => Yield::Read {
            read,
            is_of_user_mode,
        },
    }
}

/// A listener starts identical threads of `life` microseconds, which each run one round. Returns
/// the shares that its functions get of the threads' time.
fn shares_of_threads(life: f64, late: f64, random: &mut fastrand::Rng) -> [f64; 3] {
    const TICKS_PER_READ: u32 = 8;
    const THREADS: u32 = 6000;
    let (mut credit, mut ticks) = (Credit::new(TICKS_PER_READ), 0);
    let (mut times, mut period) = ([0.0; 3], 0.0);
    let mut brought = |function, random: &mut fastrand::Rng| {
        ticks += 1;
        match ticks % TICKS_PER_READ {
            0 => bring(function, random.f64() < late),
            _ => Yield::Nothing,
        }
    };
    for tid in 2..2 + THREADS {
        if tid % 8 == 2 {
            period = 100.0 + 87.0 * random.f64();
        }
        for _ in 0..random.u32(1..3) {
            let standing = credit.tick(1, brought(LISTENER, random));
            assert!(standing.is_none_or(|function| function >= LISTENER));
        }
        credit.begin(tid);
        let (mut standing, mut age) = (None, 0.0);
        loop {
            if let Some(time) = standing.and_then(|function| times.get_mut(function)) {
                *time += f64::min(period, life - age);
            }
            assert_ne!(standing, Some(LISTENER));
            age += period;
            if age >= life {
                break;
            }
            if let Some(time) = credit.before_first_tick(tid).and_then(|f| times.get_mut(f)) {
                *time += period / 2.0;
            }
            standing = credit.tick(tid, brought(function_at(age / life), random));
        }
        credit.end(tid);
    }
    times.map(|time| time / life / f64::from(THREADS))
}

#[test]
fn identical_short_threads_get_their_true_shares_of_what_was_seen() {
    let mut random = fastrand::Rng::with_seed(1);
    for life in [700.0, 1000.0, 1300.0, 2000.0, 3000.0, 10_000.0] {
        for late in [0.0, 0.15] {
            let shares = shares_of_threads(life, late, &mut random);
            // Nothing is seen of the first half of a tick.
            let unseen = [72.0 / life, 0.0, 0.0];
            let seen = |i: usize| (SHARES[i] - unseen[i]) * (1.0 - late);
            let is_close = |i: usize| (shares[i] - seen(i)).abs() < 0.03;
            assert!((0..3).all(is_close), "{life} us, {late} late: {shares:?}");
        }
    }
}

/// The shares of one thread's functions, in rounds of 3 ms. The reader `is_late` by the part of the
/// round, and the thread `waits` between rounds or not.
fn shares_of_rounds(waits: bool, mut is_late: impl FnMut(f64) -> bool) -> [f64; 3] {
    const READS: u32 = 50_000;
    let (mut credit, mut random) = (Credit::new(1), fastrand::Rng::with_seed(2));
    let (mut part, mut ticks) = (0.0, [0; 5]);
    for _ in 0..READS {
        part += (0.8 + 0.7 * random.f64()) / 3.0;
        if part >= 1.0 {
            part -= 1.0;
            if waits {
                credit.wait(7);
            }
        }
        let standing = credit.tick(7, bring(function_at(part), is_late(part)));
        ticks[standing.unwrap()] += 1;
    }
    [0, 1, 2].map(|function| f64::from(ticks[function]) / f64::from(READS))
}

#[track_caller]
fn assert_close(shares: [f64; 3], truth: [f64; 3]) {
    let is_close = |i: usize| (shares[i] - truth[i]).abs() < 0.01;
    assert!((0..3).all(is_close), "{shares:?} for {truth:?}");
}

#[test]
fn a_steady_threads_reads_are_weighted_up_by_the_late_ones() {
    let mut random = fastrand::Rng::with_seed(3);
    assert_close(shares_of_rounds(false, |_| random.f64() < 0.25), SHARES);
}

#[test]
fn reads_that_are_late_after_each_wait_give_no_other_function_their_time() {
    let shares = shares_of_rounds(true, |part| part < 0.4);
    assert_close(shares, [0.1, 0.3, 0.2]);
}

#[test]
fn a_long_run_of_late_reads_and_a_new_name_get_no_earlier_read() {
    let mut credit = Credit::new(1);
    let steady = |credit: &mut Credit<usize>| {
        (0..=READS_TO_STEADY).for_each(|_| _ = credit.tick(7, bring(1, false)));
    };
    steady(&mut credit);
    let late = Vec::from_iter((0..=MOST_LATE).map(|_| credit.tick(7, bring(1, true)).unwrap()));
    assert_eq!(late, [1, 1, 1, 1, 1, 1, 1, 1, UNREAD]);
    steady(&mut credit);
    credit.rename(7);
    assert_eq!(credit.tick(7, Yield::Nothing), None);
    assert_eq!(credit.tick(7, bring(1, true)), Some(UNREAD));
}
