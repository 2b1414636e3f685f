//! Finds which other programs had the CPUs while the sampled ones waited for them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use host::Process;
use profile::{LabelKey, Profile, Series, State};

use super::{growth, now};

const MOST_RIVALS: usize = 4;
/// Reading every process has its cost, so it takes at least this time of waiting for each.
const WAIT_PER_PROCESS: Duration = Duration::from_micros(500);

pub(super) struct RivalWatch {
    since: u64,
    /// Each process's CPU time at the last reading, by its id and its start.
    times: HashMap<(u32, u64), Duration>,
}

impl RivalWatch {
    pub fn start() -> Self {
        let processes = host::all_processes().into_iter().filter_map(Process::find);
        Self {
            since: now(),
            times: HashMap::from_iter(processes.map(|p| ((p.pid, p.started), p.own_time))),
        }
    }

    pub fn read(&mut self, new: &Profile) -> BTreeMap<String, Series> {
        let [running, ready] = [State::Running, State::Ready].map(|state| time_in(state, new));
        if ready < running / 8 || ready < WAIT_PER_PROCESS * self.times.len() as u32 {
            return BTreeMap::new();
        }
        let before = std::mem::replace(self, Self::start());
        let sampled = new.all_labels().filter_map(|l| l.get(LabelKey::Pid));
        let sampled = HashSet::<u32>::from_iter(sampled.filter_map(|pid| pid.parse().ok()));
        let mut by_name = HashMap::<String, Duration>::new();
        for (key @ (pid, _), time) in &self.times {
            let used = time.saturating_sub(before.times.get(key).copied().unwrap_or_default());
            if !used.is_zero()
                && !sampled.contains(pid)
                && let Some(name) = Process::name_of(*pid)
            {
                *by_name.entry(name).or_default() += used;
            }
        }
        let mut rivals = Vec::from_iter(by_name);
        rivals.sort_unstable_by_key(|&(_, used)| Reverse(used));
        let reading = |(name, used)| (name, growth(before.since..self.since, Duration::ZERO, used));
        rivals.into_iter().take(MOST_RIVALS).map(reading).collect()
    }
}

fn time_in(state: State, profile: &Profile) -> Duration {
    let states = Vec::from_iter(profile.all_labels().map(profile::Labels::state));
    let cells = (profile.cells()).filter(|cell| states[cell.stamp.labels.index()] == Some(state));
    let times =
        cells.map(|cell| cell.sample.count * profile.event(cell.sample.context.event).count);
    Duration::from_nanos(times.sum())
}
