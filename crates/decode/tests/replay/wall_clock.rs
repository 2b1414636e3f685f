//! Threads' clocks, from scripted switches.

use oprofile_decode::{BlockedAt, Origin, WaitsToInspect};

use super::*;

const MS: u64 = 1_000_000;
const PID: u32 = 7;

/// One thread, whose script moves on a clock of milliseconds.
struct Scene {
    aggregator: Aggregator,
    profile: Profile,
    time: u64,
}

impl Scene {
    fn new(first: Change) -> Self {
        let mut config = config_with_count(MS);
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
        Self::new(Change::Exec { name: None })
    }

    fn attached() -> Self {
        let image = Image::new("a", ImageKind::File, Identity::Unrecorded);
        Self::new(Change::Running {
            threads: vec![PID],
            app: Some(Code::new(
                Backing::Image(image, ImageBytes::Unavailable),
                PID,
                None,
            )),
        })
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

    fn see_blocked(&mut self, since: u64, address: u64) {
        self.tell(Change::SeenBlocked(Box::new(BlockedAt {
            since,
            registers: [1 << 40, address],
            stack: Vec::new(),
        })));
    }

    fn checkpoint(&mut self) {
        self.aggregator.settle(self.time);
        (self.aggregator.take_batch()).add_to(&mut self.profile, EVENT, &mut Nameless);
    }

    /// Asserts the milliseconds of each `STATE PLACE`, to within the two that remainders can move.
    #[track_caller]
    fn assert_ends_with(mut self, expected: &[(&str, u64)]) -> Profile {
        self.aggregator.run_clocks(1000 * MS..self.time);
        self.checkpoint();
        let mut sums = BTreeMap::from_iter(expected.iter().map(|&(key, _)| (key.to_owned(), 0)));
        for cell in self.profile.cells() {
            let state = self.profile.labels(cell.stamp.labels).state().unwrap();
            let key = format!("{} {}", state.name(), show(&self.profile, cell.sample.leaf));
            *sums.entry(key).or_default() += cell.sample.count;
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
fn unsampled_waits_are_shared_among_sampled_ones_of_their_length() {
    let mut scene = Scene::command();
    for round in 0..310 {
        scene.run(1, 0x10);
        scene.wait(1, (round % 31 == 30).then_some((Role::SomeSwitches, 0x20)));
        scene.wait(20, (round % 31 == 7).then_some((Role::SomeSwitches, 0x30)));
        if round % 40 == 0 {
            scene.checkpoint();
        }
    }
    // Neither a wait that was not sampled at random nor one of another length stands for it.
    scene.wait(500, Some((Role::EverySwitch, 0x40)));
    scene.wait(400, None);
    scene.assert_ends_with(&[
        ("running a+10", 310),
        ("blocked a+20", 310),
        ("blocked a+30", 6200),
        ("blocked a+40", 500),
        ("blocked [no stack]+0", 400),
    ]);
}

#[test]
fn the_kernels_total_divides_waits_into_blocked_and_ready() {
    let mut scene = Scene::command();
    scene.tell(Change::ReadyTotal(77 * MS));
    scene.run(10, 0x10);
    scene.leave(true);
    scene.return_after(50);
    (0..10).for_each(|_| scene.wait(10, Some((Role::EverySwitch, 0x20))));
    scene.tell(Change::ReadyTotal((77 + 50 + 30) * MS));
    // After the last reading, the share stays what it was.
    scene.wait(100, Some((Role::EverySwitch, 0x30)));
    scene.assert_ends_with(&[
        ("running a+10", 10),
        ("ready a+10", 50),
        ("blocked a+20", 70),
        ("ready a+20", 30),
        ("blocked a+30", 70),
        ("ready a+30", 30),
    ]);
}

#[test]
fn a_thread_that_never_wakes_counts_in_every_slice_and_keeps_its_stack() {
    let mut scene = Scene::attached();
    scene.checkpoint();
    let asked = scene.aggregator.inspections(WaitsToInspect::Long);
    assert!(asked.len() == 1 && asked[0].wants_stack);
    scene.see_blocked(scene.time, 0x20);
    for _ in 0..4 {
        scene.time += 750 * MS;
        scene.checkpoint();
        assert_eq!(scene.aggregator.inspections(WaitsToInspect::All), []);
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
fn a_stack_that_is_cut_short_yields_to_a_sampled_one_of_a_like_wait() {
    let mut scene = Scene::command();
    scene.wait(100, Some((Role::SomeSwitches, 0x20)));
    for ms in [100, 1000] {
        scene.leave(false);
        scene.time += MS;
        scene.see_blocked(scene.time, 0x30);
        scene.return_after(ms - 1);
    }
    scene.assert_ends_with(&[("blocked a+20", 200), ("blocked a+30", 1000)]);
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
