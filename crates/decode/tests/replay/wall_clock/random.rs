//! The estimates, against seeded random programs whose true times are known.

use std::ops::Range;

use fastrand::Rng;
use profile::State;

use super::*;

const US: u64 = 1000;
const TIMER_PERIOD: u64 = 1_010_000;
const LOOK_SPACING: u64 = 2_500_000;
/// For so many nanoseconds, a wait must outlast a look's moment.
const LOOK_TAKES: u64 = 50 * US;
/// The key of the blocked time in which a look can succeed.
const VISIBLE: &str = "visible";

/// A stretch of one thread's life, which is true.
struct Phase {
    tid: u32,
    state: State,
    address: u64,
    times: Range<u64>,
}

/// Each of a few lanes goes through a loop of work, a wait and a wait for a CPU. In some lanes a new
/// thread takes over after each round, and in some the loop has a fixed rhythm.
fn program(random: &mut Rng, span: Range<u64>) -> Vec<Phase> {
    let (mut phases, mut tid) = (Vec::new(), 100);
    for _ in 0..random.u32(1..5) {
        let (has_short_threads, jitter) = (random.bool(), random.u64(..2) * 30 * US);
        let longest = random.u32(3..9);
        let step = |_| {
            let lengths = [(); 3].map(|()| (10 * US) << random.u32(..longest));
            (0x10 * random.u64(1..5), lengths)
        };
        let steps = Vec::from_iter((0..[2, 5, 7, 31][longest as usize % 4]).map(step));
        let mut time = span.start;
        tid += 1;
        while time < span.end {
            for &(address, lengths) in &steps {
                let states = [State::Running, State::Blocked, State::Ready];
                for (state, length) in states.into_iter().zip(lengths) {
                    let times = time..time + length + random.u64(..=jitter);
                    time = times.end;
                    phases.push(Phase {
                        tid,
                        state,
                        address,
                        times,
                    });
                }
            }
            tid += u32::from(has_short_threads);
        }
    }
    phases
}

#[derive(Clone, Copy, PartialEq)]
enum User {
    /// Has wake-ups, and samples of switches by two periods that take turns.
    Root,
    /// Has looks at random moments.
    Ordinary,
}

/// What the kernel and `/proc` tell of `phases`, in any order.
fn record(scene: &mut Scene, phases: &[Phase], user: User, random: &mut Rng) {
    let (mut switches, mut until_sample) = (Vec::new(), TIMER_PERIOD);
    let moments = (0..).map(|n| scene.time + n * LOOK_SPACING + random.u64(..LOOK_SPACING));
    let end = phases.iter().map(|phase| phase.times.end).max().unwrap();
    let moments = Vec::from_iter(moments.take_while(|&moment| moment < end));
    let sample = |phase: &Phase, role, time| Sample {
        tid: phase.tid,
        role,
        time,
        period: TIMER_PERIOD.try_into().ok(),
        ..at(PID, phase.address)
    };
    for life in phases.chunk_by(|a, b| a.tid == b.tid) {
        let thread = ThreadId::new(PID, life[0].tid);
        let parent = ThreadId::main(PID);
        (scene.aggregator).change(life[0].times.start, thread, Change::Fork { parent });
        for phase in life {
            let (Range { start, end }, cpu) = (phase.times.clone(), 0);
            match phase.state {
                State::Running => {
                    (scene.aggregator).change(start, thread, Change::SwitchedIn { cpu });
                    while start + until_sample < end {
                        (scene.aggregator).sample(&sample(
                            phase,
                            Role::Running,
                            start + until_sample,
                        ));
                        until_sample += random.u64(TIMER_PERIOD / 2..TIMER_PERIOD * 3 / 2);
                    }
                    until_sample -= end - start;
                }
                State::Blocked => {
                    let is_preempted = false;
                    (scene.aggregator).change(
                        start,
                        thread,
                        Change::SwitchedOut { cpu, is_preempted },
                    );
                    switches.push(phase);
                    let later = &moments[moments.partition_point(|&moment| moment <= start)..];
                    let hits = later.iter().take_while(|&&moment| moment < end);
                    for &since in hits.filter(|_| user == User::Ordinary) {
                        let seen = Change::SeenBlocked(Box::new(BlockedAt {
                            interpreted: None,
                            reason: Default::default(),
                            since,
                            stands_for: Some(LOOK_SPACING),
                            registers: [1 << 40, phase.address],
                            stack: Vec::new(),
                        }));
                        scene.aggregator.change(since + LOOK_TAKES, thread, seen);
                    }
                }
                State::Ready if user == User::Root => {
                    scene.time = start;
                    scene.wake(phase.tid);
                }
                State::Ready => {}
            }
        }
        let end = life[life.len() - 1].times.end;
        (scene.aggregator).change(end, thread, Change::SwitchedIn { cpu: 0 });
        scene.aggregator.change(end, thread, Change::Exit);
    }
    switches.sort_by_key(|phase| phase.times.start);
    let (mut counters, mut turn_ends) = ([(5, 0), (7, 0)], 0);
    for phase in switches.into_iter().filter(|_| user == User::Root) {
        while turn_ends < phase.times.start {
            turn_ends += random.u64(5 * MS..40 * MS);
            counters.reverse();
        }
        let (period, count) = &mut counters[0];
        *count = (*count + 1) % *period;
        let role = Role::Switches { period: *period };
        if *count == 0 {
            (scene.aggregator).sample(&sample(phase, role, phase.times.start - 1));
        }
    }
}

/// For each `STATE PLACE` of the program with `seed`, its true and its reported percentage.
fn shares(seed: u64, user: User) -> BTreeMap<String, [f64; 2]> {
    let (mut random, mut scene) = (Rng::with_seed(seed), Scene::command());
    let start = scene.time;
    let phases = program(&mut random, start..start + 3000 * MS);
    record(&mut scene, &phases, user, &mut random);
    // The first thread is no part of the program.
    (scene.aggregator).change(start + 1, ThreadId::main(PID), Change::Exit);
    for checkpoint in 1..=5 {
        scene.time = start + checkpoint * 750 * MS;
        scene.checkpoint();
    }
    let length = |phase: &Phase| (phase.times.end - phase.times.start) as f64;
    let total: f64 = phases.iter().map(length).sum();
    let mut shares = BTreeMap::<_, [f64; 2]>::new();
    for phase in &phases {
        let state = match phase.state {
            State::Ready if user == User::Ordinary => State::Blocked,
            state => state,
        };
        let key = format!("{} a+{:x}", state.name(), phase.address);
        shares.entry(key).or_default()[0] += 100.0 * length(phase) / total;
    }
    for pair in phases.windows(2).filter(|_| user == User::Ordinary) {
        if pair[0].state == State::Blocked {
            let lasting = length(&pair[0]) + length(&pair[1]) - LOOK_TAKES as f64;
            let visible = lasting.clamp(0.0, length(&pair[0]));
            shares.entry(VISIBLE.into()).or_default()[0] += 100.0 * visible / total;
        }
    }
    for (key, count) in scene.end() {
        shares.entry(key).or_default()[1] += 100.0 * (count * MS) as f64 / total;
    }
    let reported: f64 = shares.values().map(|[_, reported]| reported).sum();
    assert!((reported - 100.0).abs() < 0.3, "seed {seed}: {shares:?}");
    shares
}

const SEEDS: u64 = 16;

#[test]
fn in_floods_and_short_threads_each_function_gets_its_time_in_each_state() {
    let mut without_stack = 0.0;
    for seed in 0..SEEDS {
        let shares = shares(seed, User::Root);
        for (key, [truth, reported]) in &shares {
            assert!(
                (reported - truth).abs() < 3.0,
                "seed {seed}: {key} in {shares:?}"
            );
            without_stack += if key.contains("no stack") {
                *reported
            } else {
                0.0
            };
        }
    }
    assert!(without_stack / (SEEDS as f64) < 0.5, "{without_stack}");
}

#[test]
fn random_looks_give_no_function_more_than_its_time_and_stand_for_all_that_they_can_see() {
    let (mut visible, mut found) = (0.0, 0.0);
    for seed in 0..SEEDS {
        let shares = shares(seed, User::Ordinary);
        visible += shares[VISIBLE][0];
        for (key, [truth, reported]) in shares.iter().filter(|(key, _)| key.contains("a+")) {
            assert!(reported - truth < 3.0, "seed {seed}: {key} in {shares:?}");
            if key.starts_with("blocked") {
                found += reported;
            }
        }
    }
    assert!(
        (0.95..1.05).contains(&(found / visible)),
        "{found} of {visible}"
    );
}
