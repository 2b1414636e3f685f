//! The rules for threads that got no CPU: because of a quota, of other tasks or of a hypervisor.

use profile::{LabelKey, Quota, Run, Series};

use super::evidence::{Draft, duration, name_of, percent};
use super::ledger::{Activity, Ledger, Part, in_seconds, largest_first, sum_by, total};
use super::{Finding, Kind, Layout};
use crate::time::middle;
use crate::{Dimension, HashMap, IndexMap};

/// Every wake-up takes a moment. There is a shortage once threads wait this long for each second
/// that they run,
const LEAST_READY_PER_RUNNING: f64 = 0.33;
/// and on average so many are waiting.
const LEAST_WAITING_THREADS: f64 = 0.15;
const LEAST_STOLEN_SHARE: f64 = 0.1;

pub(super) fn find(ledger: &Ledger) -> Vec<Finding> {
    if !ledger.is_time {
        return Vec::new();
    }
    let runs = HashMap::from_iter(ledger.runs().iter().map(|run| (run.started, run)));
    let runs = Vec::from_iter(ledger.slices.iter().map(|s| runs.get(&s.origin).copied()));
    // The fraction of each part's time that no quota accounts for.
    let mut left = vec![1.0; ledger.parts.len()];
    let mut quotas = IndexMap::<&str, Vec<&Quota>>::default();
    for (path, quota) in ledger.runs().iter().flat_map(|run| &run.conditions.quotas) {
        if quota.throttled.total() > 0 {
            quotas.entry(path).or_default().push(quota);
        }
    }
    let throttling = |quotas: &[&Quota]| quotas.iter().map(|q| q.throttled.total() as f64).sum();
    quotas.sort_by(|_, a, _, b| f64::total_cmp(&throttling(b), &throttling(a)));
    let mut findings = Vec::new();
    // A host with more throttled groups than a report has findings needs a selection.
    for (path, quotas) in quotas.iter().take(16) {
        let parts = held_back(ledger, &runs, path, &mut left);
        findings.extend(throttled(ledger, path, quotas[quotas.len() - 1], &parts));
    }
    let ready = ledger.parts.iter().zip(left);
    let ready = ready.filter(|(part, left)| part.activity == Activity::Ready && *left > 0.0);
    let ready = Vec::from_iter(ready.map(|(part, left)| scaled(part, left)));
    findings.extend(shortage(ledger, &runs, &ready));
    findings.extend(steal(ledger, &runs));
    findings
}

/// The run of each slice.
type Runs<'a> = [Option<&'a Run>];

fn scaled(part: &Part, factor: f64) -> Part {
    Part {
        time: part.time * factor,
        ..*part
    }
}

/// The rate of the `series` of its run in each slice.
fn rates<'a>(
    ledger: &Ledger,
    runs: &Runs<'a>,
    series: impl Fn(&'a Run) -> Option<&'a Series>,
) -> Vec<Option<f64>> {
    let rate = |(run, span): (&Option<&'a Run>, _)| series((*run)?)?.rate_at(middle(span));
    runs.iter().zip(&ledger.spans).map(rate).collect()
}

/// The time that the quota of the group `path` took from its threads, which is taken out of `left`.
///
/// The kernel's figure is the time for which the group's queues were held, however many threads stood
/// in each. So threads lose at least that, and at least that fraction of the time that they want to run.
fn held_back(ledger: &Ledger, runs: &Runs, path: &str, left: &mut [f64]) -> Vec<Part> {
    let quota = |slice: usize| runs[slice]?.conditions.quotas.get(path);
    let rates = rates(ledger, runs, |run| {
        Some(&run.conditions.quotas.get(path)?.throttled)
    });
    let members = ledger.parts.iter().enumerate().filter_map(|(index, part)| {
        let slice = part.slice? as usize;
        let wants_cpu = matches!(part.activity, Activity::Running | Activity::Ready);
        (wants_cpu && quota(slice)?.limits(ledger.labels(part))).then_some((index, part, slice))
    });
    let members = Vec::from_iter(members);
    // Slices that share a reading have the same rate.
    let reading = |slice: usize| Some((ledger.slices[slice].origin, rates[slice]?.to_bits()));
    let mut sums = HashMap::<_, [f64; 2]>::default();
    for &(index, part, slice) in &members {
        let is_ready = part.activity == Activity::Ready;
        sums.entry(reading(slice)).or_default()[usize::from(is_ready)] += part.time * left[index];
    }
    let mut held = HashMap::<_, f64>::default();
    for run in ledger.runs() {
        let readings = run.conditions.quotas.get(path).into_iter();
        for one in readings.flat_map(|quota| quota.throttled.readings()) {
            let rate = one.amount as f64 / (one.span.end - one.span.start) as f64;
            let covered = in_seconds(ledger.window.overlap(one.span.clone()));
            *held.entry(Some((run.started, rate.to_bits()))).or_default() += rate * covered;
        }
    }
    let mut parts = Vec::new();
    for (index, part, slice) in members {
        // Before the first reading, the cause of a wait is not known.
        let (Some(rate), Some(&held)) = (rates[slice], held.get(&reading(slice))) else {
            left[index] = 0.0;
            continue;
        };
        let [running, ready] = sums[&reading(slice)];
        let fraction = match (ledger.is_wall_clock(), part.activity) {
            (false, _) => held / running,
            (_, Activity::Ready) => (held.max(rate * (running + ready)) / ready).min(1.0),
            _ => continue,
        };
        if fraction > 0.0 && left[index] > 0.0 {
            parts.push(scaled(part, fraction * left[index]));
            left[index] *= 1.0 - fraction.min(1.0);
        }
    }
    parts
}

fn throttled(ledger: &Ledger, path: &str, quota: &Quota, parts: &[Part]) -> Option<Finding> {
    let time = total(parts);
    if !ledger.is_large(time) && super::stalls::longest_stall(ledger, parts).is_none() {
        return None;
    }
    let mut draft = Draft::new(ledger, Kind::Throttled, parts);
    let mut cost = draft.cost();
    if !ledger.is_wall_clock() {
        let running = ledger
            .parts
            .iter()
            .filter(|p| quota.limits(ledger.labels(p)));
        draft.finding.share = time / (time + total(running));
        cost = duration(time);
    }
    let [allowed, period] = [quota.allowed, quota.period].map(crate::duration);
    draft.say(format!(
        "{} waited {cost} for a CPU, throttled by the quota of the cgroup {path}. That allows {} of \
         a CPU: {allowed} in every {period}.",
        draft.who,
        percent(quota.cpus())
    ));
    if ledger.is_wall_clock() {
        draft.choose(LabelKey::State);
    }
    draft.group_by(Dimension::Time, Layout::Groups);
    Some(draft.finding)
}

fn shortage(ledger: &Ledger, runs: &Runs, ready: &[Part]) -> Option<Finding> {
    let time = total(ready);
    if !ledger.is_noticeable(time)
        || time < LEAST_READY_PER_RUNNING * ledger.spent.running
        || time < LEAST_WAITING_THREADS * ledger.length
    {
        return None;
    }
    let mut draft = Draft::new(ledger, Kind::CpuShortage, ready);
    draft.say(format!("{} waited {} for a CPU.", draft.who, draft.cost()));
    // How many CPUs each had, in the mean over the time that was waited.
    let weights = ledger.by_slice(ready);
    let weight = |slice: usize| weights[slice] / time;
    let running = ledger.select(|part| part.activity == Activity::Running);
    let running = Vec::from_iter(running.iter().filter_map(|part| {
        let slice = part.slice? as usize;
        Some(scaled(part, weight(slice) / ledger.width(slice)))
    }));
    let profiled = sum_by(&running, |part| Some(part.actor)).into_iter();
    let profiled = profiled.map(|(actor, cpus)| (format!("\"{}\"", name_of(ledger, actor)), cpus));
    let rivals = runs.iter().enumerate().flat_map(|(slice, run)| {
        let rivals = run.iter().flat_map(|run| &run.conditions.rivals);
        rivals.filter_map(move |(name, series)| {
            let cpus = series.rate_at(middle(&ledger.spans[slice]))? * weight(slice);
            Some((format!("the unprofiled \"{name}\""), cpus))
        })
    });
    let users = largest_first(profiled.chain(rivals)).into_iter().take(3);
    let users = users.filter(|(_, cpus)| *cpus >= 0.05);
    let users = Vec::from_iter(users.map(|(name, cpus)| format!("{name} ({cpus:.1})")));
    if !users.is_empty() {
        draft.say(format!("Meanwhile CPUs went to {}.", users.join(", ")));
    }
    draft.choose(LabelKey::State);
    draft.group_by(Dimension::Time, Layout::Groups);
    Some(draft.finding)
}

fn steal(ledger: &Ledger, runs: &Runs) -> Option<Finding> {
    let stolen = rates(ledger, runs, |run| Some(&run.conditions.stolen));
    let busy = rates(ledger, runs, |run| Some(&run.conditions.busy));
    let parts = Vec::from_iter(ledger.parts.iter().filter_map(|part| {
        let slice = part.slice.filter(|_| part.activity == Activity::Running)? as usize;
        let stolen = stolen[slice].filter(|&rate| rate > 0.0)?;
        Some(scaled(part, (stolen / busy[slice]?).min(1.0)))
    }));
    let share = total(&parts) / ledger.spent.running;
    if parts.is_empty() || share < LEAST_STOLEN_SHARE || !ledger.is_noticeable(total(&parts)) {
        return None;
    }
    let mut draft = Draft::new(ledger, Kind::Steal, &parts);
    draft.say(format!(
        "The hypervisor withheld this machine's CPUs for {} of the time that they were wanted. At \
         that rate {} lost {}.",
        percent(share),
        draft.who,
        draft.cost()
    ));
    draft.group_by(Dimension::Time, Layout::Groups);
    Some(draft.finding)
}
