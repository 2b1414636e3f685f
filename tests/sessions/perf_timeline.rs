//! When and whose the imported samples are, as `perf report` tells with `--time` and `--sort`.

use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use profile::{LabelKey, Profile, Slice};

use super::*;

/// With a fixed period, each of perf's samples is one count.
const TIMER: &str = "-e cpu-clock -c 500000";
const SECOND: u64 = 1_000_000_000;

fn with_renames() -> Option<Scratch> {
    let scratch = with_perf()?;
    scratch.sh("cc -O1 -pthread $WORKLOADS/renames.c -o renames");
    Some(scratch)
}

/// The samples for each value of one of perf's sort keys.
fn sorted_by_perf(scratch: &Scratch, key: &str, flags: &str) -> BTreeMap<String, u64> {
    let report = scratch.sh(&format!(
        "{REPORT} --stdio -q --no-children -g none -t '|' -F sample,{key} {flags}"
    ));
    let mut counts = BTreeMap::new();
    for (count, value) in report.stdout.lines().filter_map(|l| l.split_once('|')) {
        *counts.entry(value.trim().to_owned()).or_default() += count.trim().parse::<u64>().unwrap();
    }
    counts
}

/// The same for a key whose values begin with a number.
fn numbered_by_perf(scratch: &Scratch, key: &str) -> BTreeMap<Option<u32>, u64> {
    let counts = sorted_by_perf(scratch, key, "").into_iter();
    let number = |value: &str| value.split(':').next().unwrap().parse().unwrap();
    BTreeMap::from_iter(counts.map(|(value, count)| (Some(number(&value)), count)))
}

/// A sample that could not be placed is in perf's rows, and in no cell.
#[track_caller]
fn assert_same<K: Ord + std::fmt::Debug>(
    profile: &Profile,
    ours: &BTreeMap<K, u64>,
    theirs: &BTreeMap<K, u64>,
) {
    let count = |counts: &BTreeMap<K, u64>, key| counts.get(key).copied().unwrap_or(0);
    let is_near = |key| {
        let missing = count(theirs, key).checked_sub(count(ours, key));
        missing.is_some_and(|missing| missing <= profile.books.unplaced_total())
    };
    let mut keys = ours.keys().chain(theirs.keys());
    assert!(keys.all(is_near), "ours: {ours:?}\nperf's: {theirs:?}");
}

fn now() -> u64 {
    let since_1970 = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    since_1970.as_nanos() as u64
}

#[test]
fn threads_count_under_the_names_that_they_had() {
    let Some(scratch) = with_renames() else {
        return;
    };
    scratch.sh(&format!("{RECORD} {TIMER} ./renames 40; {IMPORT}"));
    let profile = read(&scratch, "current").profile;
    let ours = by_thread_name(&profile);
    assert_same(&profile, &ours, &sorted_by_perf(&scratch, "comm", ""));
    for name in ["early", "late", "forked", "heirs"] {
        assert!(ours[name] > 40, "{ours:?}");
    }
    assert_eq!(
        symbols(&scratch, "thread:late time:0..").total(),
        ours["late"]
    );
    assert!(refusal(&scratch, "opreport cgroup:/").contains("has none"));
    let mut contexts = profile.samples().map(|sample| sample.context);
    assert!(contexts.all(|context| (context.tid, context.cpu) == (None, None)));
}

#[test]
fn threads_that_were_running_already_have_their_names() {
    let Some(scratch) = with_perf() else { return };
    // A link, because perf 6.1 leaves out a running program's mapping if it has such a path.
    scratch.sh("ln -s spin 'a <b> é'");
    let spin = scratch.start("'./a <b> é' 30000 2");
    let pid = spin.0.id();
    let threads = || std::fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
    test_support::wait_until("both threads run", || threads() == 2);
    scratch.sh(&format!("{RECORD} {TIMER} -p {pid} -- ./spin 200"));
    drop(spin);
    scratch.sh(&format!("{IMPORT} -t"));
    let profile = read(&scratch, "current").profile;
    assert_eq!(Vec::from_iter(by_thread_name(&profile).keys()), ["a <b> é"]);
    assert_eq!(sums_by(&profile, |cell| cell.sample.context.tid).len(), 2);
}

#[test]
fn threads_and_cpus_stay_apart_on_request() {
    let Some(scratch) = with_renames() else {
        return;
    };
    scratch.sh(&format!("{RECORD} {TIMER} --sample-cpu ./renames 30"));
    for (flags, threads, cpus) in [
        ("--separate-thread", true, false),
        ("--separate-cpu", false, true),
        ("-tc", true, true),
    ] {
        scratch.sh(&format!("{IMPORT} {flags}"));
        let profile = read(&scratch, "current").profile;
        let by_tid = sums_by(&profile, |cell| cell.sample.context.tid);
        let by_cpu = sums_by(&profile, |cell| cell.sample.context.cpu);
        for (ours, key, is_apart) in [(by_tid, "pid", threads), (by_cpu, "cpu", cpus)] {
            let mut theirs = numbered_by_perf(&scratch, key);
            if !is_apart {
                theirs = BTreeMap::from([(None, theirs.values().sum())]);
            }
            assert_same(&profile, &ours, &theirs);
        }
    }
}

#[test]
fn what_was_not_recorded_cannot_be_kept_apart() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!("{RECORD} {TIMER} ./spin 20; {IMPORT}"));
    assert!(refusal(&scratch, &format!("{IMPORT} -c")).contains("record with --sample-cpu"));
    let of_session = refusal(&scratch, "opimport --session-dir=other -t oprofile_data");
    assert!(of_session.contains("are for perf.data files"));
    assert!(refusal(&scratch, "opimport -t perf.data").contains("--session-dir"));
    assert!(!scratch.path("oprofile_data/samples/previous").exists());
}

#[test]
fn a_range_of_slices_has_the_samples_of_perfs_range() {
    let Some(scratch) = with_renames() else {
        return;
    };
    scratch.sh(&format!("{RECORD} {TIMER} ./renames 100; {IMPORT}"));
    let profile = read(&scratch, "current").profile;
    let records = scratch.sh("HOME=$PWD perf script --ns --show-task-events -F time");
    let time = |line: &str| line.split(':').next()?.trim().replace('.', "").parse().ok();
    let times = records.stdout.lines().filter_map(time);
    let first: u64 = times.filter(|&time| time > 0).min().unwrap();

    let slices = (profile.runs[0].ended - profile.runs[0].started) / Slice::NARROWEST + 1;
    for (from, to) in [
        (0, slices / 3),
        (slices / 3, slices / 2),
        (slices / 2, slices),
    ] {
        let range = from * Slice::NARROWEST..to * Slice::NARROWEST;
        let [from, to] = [first + range.start, first + range.end - 1]
            .map(|time| format!("{}.{:09}", time / SECOND, time % SECOND));
        let theirs = sorted_by_perf(&scratch, "comm", &format!("--time {from},{to}"));
        let is_inside = |slice: Option<Slice>| slice.is_some_and(|s| range.contains(&s.start));
        let part = profile.clone().narrowed(is_inside, |_| true);
        assert_same(&profile, &by_thread_name(&part), &theirs);
    }
}

#[test]
fn the_run_has_its_time_of_day_and_spans_its_samples() {
    let Some(scratch) = with_perf() else { return };
    let job = "sh -c 'date +%s%N >from; ./spin 50 >/dev/null; date +%s%N >to'";
    for (clock, afterwards) in [
        ("-k monotonic", "touch -d '1 hour' perf.data"),
        ("-k realtime", "touch -d '1 hour ago' perf.data"),
        ("", "true"),
    ] {
        if !can_record_with(&scratch, clock) {
            continue;
        }
        let before = now();
        scratch.sh(&format!("{RECORD} {TIMER} {clock} {job}"));
        let after = now();
        scratch.sh(&format!("{afterwards}; {IMPORT}"));
        let profile = read(&scratch, "current").profile;
        let run = &profile.runs[0];
        let [from, to] = ["from", "to"].map(|f| scratch.read(f).trim().parse::<u64>().unwrap());
        // A file's times lag by a tick, and perf notes the time of day in whole microseconds.
        let slack = SECOND / 50;
        assert!(
            before - slack < run.started && run.ended < after + slack,
            "{run:?}"
        );
        assert!(run.ended - run.started + slack > to - from, "{run:?}");
        if !clock.is_empty() {
            assert!(run.started < from && to < run.ended + slack, "{run:?}");
        }
        let mut slices = profile.slices().flatten();
        assert!(slices.all(|s| s.origin == run.started && s.origin + s.start < run.ended));
    }
}

#[test]
fn samples_without_times_get_no_slices() {
    let Some(scratch) = with_perf() else { return };
    for events in [
        "--no-timestamp -e cpu-clock",
        "-e cpu-clock/time=0/,page-faults",
    ] {
        scratch.sh(&format!(
            "{RECORD} --per-thread {events} ./spin 50; {IMPORT}"
        ));
        let profile = read(&scratch, "current").profile;
        assert_eq!(profile.slices().flatten().count(), 0, "{events}");
        assert!(refusal(&scratch, "opreport time:0..1").contains("has none"));
        assert!(by_thread_name(&profile)["spin"] > 20, "{events}");
        assert!(now() - profile.runs[0].started < 600 * SECOND);
    }
}

/// A group below the test's own, in the hierarchy by which perf knows tasks.
struct Group(PathBuf);

impl Group {
    fn make(scratch: &Scratch) -> Option<Self> {
        let own = scratch.try_sh(
            "if mount=$(findmnt -nfo TARGET -t cgroup -O perf_event); then line=.*:perf_event:
             else mount=$(findmnt -nfo TARGET -t cgroup2) line=0::; fi
             echo -n $mount$(sed -n \"s/^$line//p\" /proc/self/cgroup)",
        );
        let directory = PathBuf::from(&own.stdout).join(scratch.dir().file_name()?);
        let is_made = own.status == Some(0) && std::fs::create_dir(&directory).is_ok();
        need("the right to make cgroups", is_made).then(|| Self(directory))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(self.0.join("new"));
        let _ = std::fs::remove_dir(&self.0);
    }
}

#[test]
fn cgroups_are_those_that_the_samples_carry() {
    let Some(scratch) = with_perf() else { return };
    let Some(group) = Group::make(&scratch) else {
        return;
    };
    if !can_record_with(&scratch, "--all-cgroups") {
        return;
    }
    scratch.write(
        "job",
        "./spin 20; echo $$ >$1/cgroup.procs; ./spin 40
         mkdir $1/new; echo $$ >$1/new/cgroup.procs; exec ./spin 60",
    );
    // The id follows all of these in a sample.
    for fields in [
        "",
        "--call-graph dwarf,512 -R -W -d",
        "--user-regs --intr-regs --transaction",
    ] {
        scratch.sh(&format!(
            "{RECORD} {TIMER} --all-cgroups {fields} sh job {0}; rmdir {0}/new; {IMPORT}",
            group.0.display()
        ));
        let profile = read(&scratch, "current").profile;
        let ours = sums_by(&profile, |cell| {
            let path = profile.labels(cell.stamp.labels).get(LabelKey::Cgroup);
            path.unwrap().to_owned()
        });
        assert_eq!(ours.len(), 3, "{fields}: {ours:?}");
        assert_same(&profile, &ours, &sorted_by_perf(&scratch, "cgroup", ""));
    }
}
