//! Who is blamed for the waits of threads that take turns at one lock.

use fastrand::Rng;
use oprofile_decode::{Reason, ThreadId, WakingBy};
use profile::{Interrupt, LabelKey, LateWakers, Waker};

use super::*;

const THREADS: u32 = 6;

/// The threads 1 to [`THREADS`] of one process, each named by its id.
struct Team {
    scene: Scene,
    late: LateWakers,
    next_checkpoint: u64,
}

impl Team {
    fn new() -> Self {
        let mut team = Self {
            scene: Scene::command(),
            late: LateWakers::default(),
            next_checkpoint: 0,
        };
        for tid in 1..=THREADS {
            let parent = ThreadId::main(PID);
            team.tell(tid, Change::Fork { parent });
            team.tell(tid, Change::name(tid.to_string()));
            team.tell(tid, Change::SwitchedIn { cpu: 0 });
        }
        team
    }

    fn tell(&mut self, tid: u32, change: Change) {
        self.scene.time += 1;
        (self.scene.aggregator).change(self.scene.time, ThreadId::new(PID, tid), change);
    }

    fn block(&mut self, tid: u32, address: u64) {
        let (role, cpu, is_preempted) = (EVERY_SWITCH, 0, false);
        let at = at(PID, address);
        self.scene.step(Step::Sample(Sample { role, tid, ..at }));
        self.tell(tid, Change::SwitchedOut { cpu, is_preempted });
    }

    fn see_in_lock(&mut self, tid: u32, address: u64) {
        let seen = BlockedAt {
            since: self.scene.time + 1,
            stands_for: None,
            registers: [1 << 40, address],
            stack: Vec::new(),
            reason: Reason {
                kind: Some(profile::WaitKind::Lock),
                file: None,
            },
            interpreted: None,
        };
        self.tell(tid, Change::SeenBlocked(seen.into()));
    }

    fn wake(&mut self, tid: u32, by: WakingBy) {
        for change in [Change::Waking(by), Change::SwitchedIn { cpu: 0 }] {
            self.tell(tid, change);
        }
    }

    fn pass(&mut self, ms: u64) {
        for _ in 0..ms {
            self.scene.time += MS;
            if self.scene.time >= self.next_checkpoint {
                self.next_checkpoint = self.scene.time + 750 * MS;
                self.checkpoint();
            }
        }
    }

    fn checkpoint(&mut self) {
        self.scene.aggregator.settle(self.scene.time);
        let batch = self.scene.aggregator.take_batch();
        batch.add_to(&mut self.scene.profile, EVENT, &mut Nameless);
        batch.add_late_wakers_to(&mut self.late.0, &mut Nameless);
    }

    /// The milliseconds of the waits at `place`, by their waker's name.
    fn blame_at(mut self, place: &str) -> BTreeMap<String, u64> {
        self.scene.aggregator.run_clocks(1000 * MS..self.scene.time);
        self.checkpoint();
        let profile = self.scene.profile.rewritten(&self.late);
        assert_eq!(profile.total(), self.scene.profile.total());
        let mut sums = BTreeMap::new();
        for cell in profile
            .cells()
            .filter(|c| show(&profile, c.sample.leaf) == place)
        {
            let labels = profile.labels(cell.stamp.labels);
            let name = match labels.waker() {
                Some(Waker::Thread { name, .. }) => name,
                _ => labels.get(LabelKey::Waker).unwrap_or("nobody"),
            };
            *sums.entry(name.to_owned()).or_default() += cell.sample.count;
        }
        sums
    }
}

fn thread(tid: u32) -> WakingBy {
    WakingBy::Thread(ThreadId::new(PID, tid))
}

#[test]
fn each_moment_of_a_wait_goes_to_the_thread_that_held_the_lock_then() {
    for seed in 0..20 {
        let (mut team, mut random) = (Team::new(), Rng::with_seed(seed));
        let (mut holder, mut queue) = (1, std::collections::VecDeque::new());
        let mut truth = BTreeMap::<String, u64>::new();
        for round in 0.. {
            for tid in (1..=THREADS).filter(|&tid| round < 40 && tid != holder) {
                if !queue.contains(&tid) && random.bool() {
                    team.block(tid, 0x10);
                    queue.push_back(tid);
                }
            }
            let held = [random.u64(1..30), random.u64(500..3000)][usize::from(round % 13 == 5)];
            // A holder that sleeps is still the one to blame.
            let sleeps = random.bool();
            sleeps.then(|| team.block(holder, 0x20));
            team.pass(held);
            sleeps.then(|| team.wake(holder, WakingBy::Interrupt(Interrupt::Hard)));
            *truth.entry(holder.to_string()).or_default() += held * queue.len() as u64;
            match queue.pop_front() {
                Some(next) => team.wake(next, thread(std::mem::replace(&mut holder, next))),
                None if round >= 40 => break,
                None => {}
            }
        }
        let (blame, total) = (team.blame_at("a+10"), truth.values().sum::<u64>());
        for name in blame.keys().chain(truth.keys()) {
            let [found, expected] = [&blame, &truth].map(|of| of.get(name).copied().unwrap_or(0));
            assert!(
                found.abs_diff(expected) < total / 200,
                "seed {seed}: {blame:?} for {truth:?}"
            );
        }
    }
}

#[test]
fn a_holder_that_waits_for_another_thread_elsewhere_keeps_the_blame() {
    let mut team = Team::new();
    team.block(1, 0x20);
    team.block(2, 0x10);
    team.pass(100);
    team.wake(1, thread(3));
    team.wake(2, thread(1));
    assert_eq!(Vec::from_iter(team.blame_at("a+10").into_keys()), ["1"]);
}

#[test]
fn a_wait_goes_on_after_one_timeout_and_a_thread_with_more_waits_for_its_timer() {
    for (timeouts, expected) in [
        (1, vec![("1", 2000)]),
        (2, vec![("1", 1000), ("[hard interrupt]", 2000)]),
    ] {
        let mut team = Team::new();
        for round in 0..=timeouts {
            team.block(2, 0x10);
            team.see_in_lock(2, 0x10);
            team.pass(1000);
            let timer = WakingBy::Interrupt(Interrupt::Hard);
            team.wake(2, if round < timeouts { timer } else { thread(1) });
        }
        let blame = team.blame_at("a+10");
        for (name, ms) in expected {
            assert!(blame[name].abs_diff(ms) < 10, "{blame:?}");
        }
    }
}
