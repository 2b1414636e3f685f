//! Sessions with slices and labels.

use profile::{LabelKey, Labels, Slice, State};

use crate::fixture::Recording;

pub const MS: u64 = 1_000_000;
/// 2026-01-31 23:59:50 UTC, so that a run of 20 seconds passes midnight.
pub const STARTED: u64 = 1_769_903_990_000 * MS;

impl Recording {
    /// A run that starts `delay` milliseconds after [`STARTED`], and lasts `length`.
    pub fn lasting(delay: u64, length: u64) -> Self {
        let started = STARTED + delay * MS;
        let run = Some((started, started + length * MS));
        Self { run, ..Self::new() }
    }

    /// Files the next samples under this millisecond of the run, and under these labels.
    pub fn at(&mut self, time: u64, thread: &str, cgroup: &str) -> &mut Self {
        let slice = Slice::around(self.run.unwrap().0, time * MS);
        let labels = Labels::default()
            .with(LabelKey::Thread, thread)
            .with(LabelKey::Cgroup, cgroup);
        self.stamp = Some((slice, labels));
        self
    }

    pub fn in_state(&mut self, state: State) -> &mut Self {
        let labels = &mut self.stamp.as_mut().unwrap().1;
        *labels = labels.clone().with(LabelKey::State, state.name());
        self
    }
}

/// 20 seconds in slices of 20 ms, with 10,000 samples:
///
/// | Thread | Cgroup | Stack | When | Samples |
/// |---|---|---|---|---|
/// | `worker-1` | `/web/a` | `main serve parse` | Before 10 s | 3,000 |
/// | `worker-1` | `/web/a` | `main serve` | From 10 s on | 3,000 |
/// | `worker-2` | `/webmail` | `main serve libz.so:pack` | Always | 3,000 |
/// | `janitor` | `/web` | `main sweep` | 12.32 to 12.48 s | 40 |
/// | `db` | `/` | `query`, in another program | The first slice | 960 |
pub fn service() -> Recording {
    let mut recording = Recording::lasting(0, 20_000);
    for time in (0..20_000).step_by(20) {
        let stack = ["main serve parse", "main serve"][usize::from(time >= 10_000)];
        recording
            .at(time, "worker-1", "/web/a")
            .add("web", stack, 6);
        (recording.at(time, "worker-2", "/webmail")).add("web", "main serve libz.so:pack", 3);
        if (12_320..12_480).contains(&time) {
            recording
                .at(time, "janitor", "/web")
                .add("web", "main sweep", 5);
        }
    }
    recording.at(0, "db", "/").add("db", "query", 960);
    recording
}

/// Two seconds of the wall clock, in milliseconds. `worker` runs for 30%, is ready for 10% and
/// waits in `lock` for 60%. The other thread only waits.
pub fn waiting() -> Recording {
    let mut recording = Recording::lasting(0, 2000);
    (recording.event.name, recording.event.count) = ("WALL_CLOCK".into(), MS);
    recording.event.unit = profile::Unit::WallTime;
    recording.event.description = "Wall-clock time".into();
    for time in (0..2000).step_by(20) {
        for (thread, state, stack, count) in [
            ("worker", State::Running, "main work", 6),
            ("worker", State::Ready, "main work", 2),
            ("worker", State::Blocked, "main lock", 12),
        ] {
            (recording.at(time, thread, "/").in_state(state)).add("app", stack, count);
        }
        let app = recording.image("app");
        let wait = recording.frame(app, "[wait, no stack]");
        (recording
            .at(time, "<b>idle;1", "/")
            .in_state(State::Blocked))
        .add_frames(app, &[wait], 20);
    }
    recording
}

/// 200 threads in two processes, on two CPUs. Thread `1000 + N` is called `pool-N`, and has `N + 2`
/// samples, of which the first was taken while it still had its parent's name.
pub fn many_threads() -> Recording {
    let mut recording = Recording::lasting(0, 40);
    for number in 0..200 {
        recording.task = Some((1000 + number / 100 * 100, 1000 + number));
        recording.cpu = Some(number % 2);
        let app = ["first", "second"][number as usize / 100];
        recording.at(0, "starter", "/").add(app, "main", 1);
        (recording.at(20, &format!("pool-{number}"), "/")).add(
            app,
            "main work",
            1 + u64::from(number),
        );
    }
    recording
}

/// A thread and a cgroup whose names mean something to a terminal, to XML and to folded stacks.
pub const ODD_NAME: &str = "<a&\"\x1b[2J;\n 12";

pub fn odd_labels() -> Recording {
    let mut recording = Recording::lasting(0, 20);
    recording.task = Some((5, 6));
    recording
        .at(0, ODD_NAME, ODD_NAME)
        .add("app", "main work", 7);
    recording
}
