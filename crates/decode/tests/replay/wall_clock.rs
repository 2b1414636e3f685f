//! Threads' clocks, from scripted switches.

mod random;
mod wakers;

use oprofile_decode::{BlockedAt, Origin, WakingBy};

use super::*;

const MS: u64 = 1_000_000;
const PID: u32 = 7;
const EVERY_SWITCH: Role = Role::Switches { period: 1 };
const WAKE_UPS: Role = Role::WakeUps { tid_at: 4 };

/// One thread, whose script moves on a clock of milliseconds.
struct Scene {
    aggregator: Aggregator,
    profile: Profile,
    time: u64,
}

impl Scene {
    fn new(first: Change, release: &str) -> Self {
        let mut config = config_with_count(MS);
        config.kernel.release = release.into();
        config.events[0].unit = profile::Unit::WallTime;
        config.origin = Some(Origin::default());
        let mut aggregator = Aggregator::new(config);
        aggregator.run_clocks(1000 * MS..u64::MAX);
        let (profile, time) = (Profile::default(), 1000 * MS);
        let mut scene = Self {
            aggregator,
            profile,
            time,
        };
        scene.step(change(PID, first));
        scene.step(map(PID, 0..0x100, "a"));
        scene
    }

    fn command() -> Self {
        Self::new(Change::Exec { name: None }, "6.1")
    }

    fn attached() -> Self {
        let image = Image::new("a", ImageKind::File, Identity::Unrecorded);
        Self::new(
            Change::Running {
                threads: vec![PID],
                app: Some(Code::new(
                    Backing::Image(image, ImageBytes::Unavailable),
                    PID,
                    None,
                )),
            },
            "6.1",
        )
    }

    fn step(&mut self, step: Step) {
        self.time += 1;
        feed(&mut self.aggregator, self.time, step);
    }

    fn tell(&mut self, news: Change) {
        self.step(change(PID, news));
    }

    fn sample(&mut self, role: Role, address: u64) {
        self.step(Step::Sample(Sample {
            role,
            ..at(PID, address)
        }));
    }

    fn run(&mut self, ms: u64, address: u64) {
        for _ in 0..ms {
            self.time += MS;
            self.sample(Role::Running, address);
        }
    }

    fn leave(&mut self, is_preempted: bool) {
        let cpu = 0;
        self.tell(Change::SwitchedOut { cpu, is_preempted });
    }

    fn return_after(&mut self, ms: u64) {
        self.time += ms * MS;
        self.tell(Change::SwitchedIn { cpu: 1 });
    }

    fn wait(&mut self, ms: u64, sampled: Option<(Role, u64)>) {
        sampled.inspect(|&(role, address)| self.sample(role, address));
        self.leave(false);
        self.return_after(ms);
    }

    /// Another task wakes the thread `tid`.
    fn wake(&mut self, tid: u32) {
        self.aggregator.sample(&Sample {
            time: self.time,
            role: WAKE_UPS,
            raw_data: [[0; 4], tid.to_ne_bytes()].as_flattened(),
            ..at(1, 0)
        });
    }

    fn see_blocked(&mut self, since: u64, address: u64) {
        self.tell(Change::SeenBlocked(Box::new(BlockedAt {
            interpreted: None,
            reason: Default::default(),
            since,
            stands_for: None,
            registers: [1 << 40, address],
            stack: Vec::new(),
        })));
    }

    fn checkpoint(&mut self) {
        self.aggregator.settle(self.time);
        (self.aggregator.take_batch()).add_to(&mut self.profile, EVENT, &mut Nameless);
    }

    /// Ends the recording, and returns the milliseconds of each `STATE PLACE`.
    fn end(&mut self) -> BTreeMap<String, u64> {
        self.aggregator.run_clocks(1000 * MS..self.time);
        self.checkpoint();
        let mut sums = BTreeMap::new();
        for cell in self.profile.cells() {
            let state = self.profile.labels(cell.stamp.labels).state().unwrap();
            let key = format!("{} {}", state.name(), show(&self.profile, cell.sample.leaf));
            *sums.entry(key).or_default() += cell.sample.count;
        }
        sums
    }

    /// Asserts what [`end`](Self::end) gives, to within the two that rounding can move.
    #[track_caller]
    fn assert_ends_with(mut self, expected: &[(&str, u64)]) -> Profile {
        let mut sums = self.end();
        for &(key, _) in expected {
            sums.entry(key.to_owned()).or_default();
        }
        let expected = BTreeMap::from_iter(expected.iter().copied());
        let is_near = |(key, sum): (&String, &u64)| {
            sum.abs_diff(expected.get(key.as_str()).copied().unwrap_or(0)) <= 2
        };
        assert!(sums.iter().all(is_near), "{sums:?}");
        self.profile
    }
}

#[test]
fn a_chosen_switch_stands_for_its_period_and_no_other_stack_for_more_than_its_own_wait() {
    let mut scene = Scene::command();
    let one_in_five = Role::Switches { period: 5 };
    for round in 0..20 {
        scene.wait(1, (round % 5 == 4).then_some((one_in_five, 0x20)));
        scene.wait(20, (round % 5 == 2).then_some((one_in_five, 0x30)));
    }
    scene.wait(20, Some((EVERY_SWITCH, 0x40)));
    scene.wait(500, Some((one_in_five, 0x50)));
    scene.wait(400, None);
    scene.assert_ends_with(&[
        ("blocked a+20", 20),
        ("blocked a+30", 400),
        ("blocked a+40", 20),
        ("blocked a+50", 500),
        ("blocked [no stack]+0", 400),
    ]);
}

#[test]
fn a_wait_lends_its_stack_to_no_other_of_its_length() {
    let mut scene = Scene::command();
    scene.wait(20, Some((EVERY_SWITCH, 0x20)));
    scene.leave(false);
    scene.see_blocked(scene.time + 1, 0x30);
    scene.return_after(20);
    (0..10).for_each(|_| scene.wait(20, None));
    scene.assert_ends_with(&[
        ("blocked a+20", 20),
        ("blocked a+30", 20),
        ("blocked [no stack]+0", 200),
    ]);
}

#[test]
fn an_interpreters_long_wait_keeps_its_native_stack_unless_a_look_finds_it() {
    let mut scene = Scene::command();
    scene.aggregator.reads().add_interpreter(PID, true);
    scene.wait(300, Some((EVERY_SWITCH, 0x20)));
    scene.sample(EVERY_SWITCH, 0x20);
    scene.leave(false);
    scene.see_blocked(scene.time + 1, 0x30);
    scene.return_after(200);
    // Looks at random moments divide the short waits.
    scene.wait(20, Some((EVERY_SWITCH, 0x40)));
    scene.assert_ends_with(&[
        ("blocked a+20", 300),
        ("blocked a+30", 200),
        ("blocked [no stack]+0", 20),
    ]);
}

#[test]
fn the_kernels_total_gives_each_wake_up_the_same_wait_for_a_cpu() {
    let mut scene = Scene::command();
    scene.tell(Change::ReadyTotal(77 * MS));
    scene.sample(EVERY_SWITCH, 0x10);
    scene.leave(true);
    scene.return_after(50);
    (0..10).for_each(|_| scene.wait(10, Some((EVERY_SWITCH, 0x20))));
    scene.wait(900, Some((EVERY_SWITCH, 0x30)));
    scene.tell(Change::ReadyTotal((77 + 50 + 66) * MS));
    // After the last reading, that wait stays what it was.
    scene.wait(100, Some((EVERY_SWITCH, 0x40)));
    scene.assert_ends_with(&[
        ("ready a+10", 50),
        ("blocked a+20", 40),
        ("ready a+20", 60),
        ("blocked a+30", 894),
        ("ready a+30", 6),
        ("blocked a+40", 94),
        ("ready a+40", 6),
    ]);
}

#[test]
fn a_thread_is_ready_from_its_waking_or_else_from_the_arrival_of_that() {
    let mut scene = Scene::command();
    for (address, is_sent_ahead) in [(0x10, false), (0x20, true)] {
        scene.sample(EVERY_SWITCH, address);
        scene.leave(false);
        scene.time += 50 * MS;
        scene.tell(Change::Waking(WakingBy::Thread(ThreadId::main(1))));
        scene.time += 20 * MS;
        is_sent_ahead.then(|| scene.wake(PID));
        scene.return_after(30);
    }
    scene.assert_ends_with(&[
        ("blocked a+10", 50),
        ("ready a+10", 50),
        ("blocked a+20", 70),
        ("ready a+20", 30),
    ]);
}

#[test]
fn wake_ups_tell_preemptions_from_blocking_where_the_records_do_not() {
    let mut scene = Scene::new(Change::Exec { name: None }, "3.10.0-1160.el7.x86_64");
    scene.wake(PID + 1);
    scene.wait(300, Some((EVERY_SWITCH, 0x10)));
    scene.sample(EVERY_SWITCH, 0x20);
    scene.leave(false);
    scene.time += 70 * MS;
    scene.wake(PID);
    scene.return_after(30);
    scene.assert_ends_with(&[
        ("ready a+10", 300),
        ("blocked a+20", 70),
        ("ready a+20", 30),
    ]);
}

#[test]
fn without_switch_samples_only_a_preemption_between_two_samples_in_a_row_has_a_stack() {
    let mut scene = Scene::command();
    for (in_kernel, ready) in [(40, 300), (0, 50)] {
        scene.run(10, 0x10);
        scene.time += in_kernel * MS;
        scene.leave(true);
        scene.return_after(ready);
    }
    scene.run(10, 0x10);
    scene.assert_ends_with(&[
        ("running a+10", 30),
        ("running [no stack]+1", 40),
        ("ready a+10", 50),
        ("ready [no stack]+0", 300),
    ]);
}

#[test]
fn a_thread_that_never_wakes_counts_in_every_slice_and_keeps_its_stack() {
    let mut scene = Scene::attached();
    scene.checkpoint();
    let asked = scene.aggregator.inspections().due;
    assert!(asked.len() == 1 && asked[0].wants_stack);
    scene.see_blocked(scene.time, 0x20);
    for _ in 0..4 {
        scene.time += 750 * MS;
        scene.checkpoint();
        assert_eq!(scene.aggregator.inspections(), Default::default());
    }
    let profile = scene.assert_ends_with(&[("blocked a+20", 3000)]);
    assert!(profile.cells().all(|cell| cell.sample.count <= 20));
}

#[test]
fn a_stack_that_was_read_while_the_thread_ran_is_not_believed() {
    let mut scene = Scene::command();
    scene.leave(false);
    let since = scene.time + MS;
    scene.return_after(100);
    scene.leave(false);
    scene.see_blocked(since, 0x20);
    scene.return_after(100);
    scene.assert_ends_with(&[("blocked [no stack]+0", 200)]);
}

#[test]
fn running_that_the_timer_missed_goes_to_no_function() {
    let mut scene = Scene::attached();
    for _ in 0..100 {
        scene.time += 3 * MS;
        scene.run(1, 0x10);
    }
    scene.assert_ends_with(&[("running a+10", 100), ("running [no stack]+1", 300)]);
}

#[test]
fn repeated_and_lost_records_change_no_total_and_an_exit_stops_the_clock() {
    let mut scene = Scene::command();
    scene.leave(false);
    scene.wait(100, None);
    scene.return_after(0);
    scene.leave(false);
    scene.time += 49 * MS;
    scene.run(11, 0x10);
    scene.step(exit(PID, PID));
    scene.wait(1000, None);
    scene.assert_ends_with(&[("blocked [no stack]+0", 150), ("running a+10", 10)]);
}

#[test]
fn a_thread_from_before_the_attach_that_gets_a_cpu_without_a_wake_up_was_ready() {
    let mut scene = Scene::attached();
    scene.wake(PID + 1);
    scene.return_after(80);
    scene.assert_ends_with(&[("ready [no stack]+0", 80)]);
}
