//! The page under choices in any order: `browser/random.js` holds it to its own command.

use profile::{LabelKey, Labels, Latency, Slice, State, Unit};
use test_support::{Scratch, need, need_perf_events};

use super::cgroup::Cgroup;
use super::drive;
use crate::fixture::Recording;
use crate::service::MS;

pub const POD: &str = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0f6c2a1e_7b\
    3d_4e58_9a10_5c2d8e7f4b61.slice/cri-containerd-9d1f3b7a5c8e2046a1b3c5d7e9f02468ace13579bdf0246\
    8ace13579bdf02468a.scope";

/// Each thread's program, ids, name and cgroup.
const THREADS: [(&str, (u32, u32), &str, &str); 7] = [
    ("web", (70, 70), "web", "/web"),
    ("web", (70, 71), "work,er*", "/web/a"),
    ("web", (70, 72), "work,er*", "/web/a"),
    ("web", (70, 73), "pool-1", "/webmail"),
    ("web", (70, 74), "pool-2", "/webmail"),
    ("db", (80, 80), "it's [db]", POD),
    ("db", (81, 81), "it's [db]", POD),
];
const STACKS: [&str; 7] = [
    "main",
    "main serve parse",
    "main serve parse serve parse",
    "main serve libz.so:pack",
    "main libz.so:pack",
    "main serve lock",
    "main map<a,b> libz.so:pack",
];

/// Numbers below a limit, the same on every run.
fn draws(mut state: u64) -> impl FnMut(usize) -> usize {
    move |limit| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % limit
    }
}

/// Two seconds of two programs on the wall clock, with every label and with traced calls. `db` runs
/// only in the first second.
pub fn server(seed: u64) -> Recording {
    let (mut recording, mut draw) = (Recording::lasting(seed * 10_000, 2000), draws(seed));
    for _ in 0..600 {
        let (app, task, thread, cgroup) = THREADS[draw(THREADS.len())];
        let time = draw(if app == "db" { 1000 } else { 2000 }) as u64;
        let mut labels = Labels::from_iter([
            (LabelKey::Thread, thread),
            (LabelKey::Cgroup, cgroup),
            (LabelKey::Pid, &task.0.to_string()),
        ]);
        let file = ["/data/wal", "/data/wal/1", "pipe"][draw(3)];
        let mut counts = vec![("WALL_CLOCK", Unit::WallTime, MS, 1 + draw(9) as u64)];
        if draw(3) == 0 {
            let microseconds = (1 + draw(99) as u64) * [1, 1, 100][draw(3)];
            let latency = Latency::of(1000 * microseconds).to_string();
            labels = (labels.with(LabelKey::Call, ["sys:read", "sys:write", "parse"][draw(3)]))
                .with(LabelKey::Latency, latency)
                .with(LabelKey::File, file);
            if draw(5) == 0 {
                labels = labels.with(LabelKey::Error, "EAGAIN");
            }
            counts = vec![
                ("CALLS", Unit::Calls, 1, 1),
                ("CALL_TIME", Unit::CallTime, 1000, microseconds),
            ];
        } else if let Some(&wait) = ["lock", "disk", "sleep"].get(draw(5)) {
            let waker = ["web (pid 70) in serve", "[soft interrupt]"][draw(2)];
            labels = (labels.with(LabelKey::State, "blocked"))
                .with(LabelKey::Wait, wait)
                .with(LabelKey::Waker, waker);
        } else {
            labels = labels.with(LabelKey::State, ["running", "ready"][draw(2)]);
        }
        let slice = Slice::around(recording.run.unwrap().0, time * MS);
        (recording.task, recording.stamp) = (Some(task), Some((slice, labels)));
        let stack = STACKS[draw(STACKS.len())];
        for (name, unit, period, count) in counts {
            let event = &mut recording.event;
            (event.name, event.unit, event.count) = (name.into(), unit, period);
            recording.add(app, stack, count);
        }
    }
    recording
}

#[test]
fn after_each_random_choice_the_page_equals_its_command_and_its_address() {
    drive(&server(1).saved(), "", "random 170 30");
}

#[test]
fn the_same_holds_for_rotated_sessions_of_real_cgroups() {
    let scratch = Scratch::default();
    let name = scratch.dir().file_name().unwrap().display().to_string();
    let groups = ["a", "a/inner", "b"].map(|group| Cgroup::make(&format!("{name}-{group}")));
    if !need("the right to make cgroups", groups[0].is_some()) || !need_perf_events() {
        return;
    }
    // A group can be removed only after those below it.
    let groups = Vec::from_iter(groups.into_iter().flatten().rev());
    let jobs = groups.iter().map(|Cgroup(directory)| {
        let procs = directory.join("cgroup.procs");
        format!("sh -c 'echo $$ >{}; exec ./spin 60'\n", procs.display())
    });
    let jobs = String::from_iter(jobs);
    let rotation = "until ls oprofile_data/samples | grep -q Z$; do sleep 0.1; done";
    scratch.write("job", format!("{jobs}{rotation}\n{jobs}"));
    scratch.sh("cc -g -O1 -pthread -o spin $WORKLOADS/spin.c
                operf -g -e TIMER:1000000 --rotate=1 sh job");
    drive(&scratch, "time:-1h..", "random 12 6");
}

#[test]
fn choices_stay_and_every_figure_follows_them() {
    drive(&server(1).saved(), "", "orders");
}

#[test]
fn a_link_and_a_command_outlive_their_recording() {
    let scratch = server(2).saved();
    scratch.sh("opreport --format=html -o earlier.html");
    let mut later = server(3);
    later.add("aaa", "first second", 1).save(&scratch);
    drive(&scratch, "", "relinked");
}

#[test]
fn a_stall_in_a_long_run_is_magnified() {
    let mut recording = Recording::lasting(0, 128_000);
    for time in (0..128_000).step_by(20) {
        let stack = ["main work", "main stall"][usize::from((64_000..64_480).contains(&time))];
        recording.at(time, "worker", "/").add("app", stack, 1);
    }
    recording.profile.bound_timeline();
    drive(&recording.saved(), "", "stall");
}

#[test]
fn the_page_opens_with_findings_that_lead_to_their_views() {
    let mut recording = Recording::lasting(0, 2000);
    let event = &mut recording.event;
    (event.name, event.unit, event.count) = ("WALL_CLOCK".into(), Unit::WallTime, MS);
    for time in (0..2000).step_by(20) {
        for (thread, wait, stack, count) in [
            ("<b>writer", None, "main serve", 5),
            ("<b>writer", Some("disk"), "main serve commit", 15),
            ("napper", Some("sleep"), "main nap", 20),
        ] {
            let state = wait.map_or(State::Running, |_| State::Blocked);
            recording.at(time, thread, "/").in_state(state);
            if let Some((wait, (_, labels))) = wait.zip(recording.stamp.as_mut()) {
                *labels = labels.clone().with(LabelKey::Wait, wait);
            }
            recording.add("app", stack, count);
        }
    }
    drive(&recording.saved(), "", "findings");
}
