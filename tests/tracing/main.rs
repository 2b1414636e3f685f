//! `operf --trace` on real programs.

mod functions;
mod probed_processes;
mod system_calls;
mod typed;

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;

use profile::{Cell, LabelKey, Latency, Profile, Unit};
use test_support::{Running, Scratch, is_root, need, need_perf_events, wait_until};

/// A scratch directory with the program `calls`, if this user can trace it.
fn with_calls() -> Option<Scratch> {
    (need_perf_events() && need("root", is_root())).then(|| {
        let scratch = Scratch::default();
        scratch.sh("cc -O2 -pthread -o calls \"$WORKLOADS/../tracing/calls.c\"");
        scratch
    })
}

/// All sessions in the scratch directory, which a recorder may still be writing.
fn sessions(scratch: &Scratch) -> Vec<Profile> {
    let store = sampledb::SessionStore::directory(scratch.path("oprofile_data"));
    let entries = std::fs::read_dir(scratch.path("oprofile_data/samples"))
        .into_iter()
        .flatten();
    let directories = entries.flatten().filter(|entry| entry.path().is_dir());
    Vec::from_iter(directories.filter_map(|d| Some(store.open(&d.file_name()).ok()?.profile)))
}

/// The amounts of the event with `unit`, summed by what `row` gives each cell.
fn sums<Row: Ord>(
    scratch: &Scratch,
    unit: Unit,
    row: impl Fn(&Profile, Cell) -> Row,
) -> BTreeMap<Row, u64> {
    let mut sums = BTreeMap::new();
    for profile in sessions(scratch) {
        for cell in profile.cells() {
            let event = profile.event(cell.sample.context.event);
            if event.unit == unit {
                *sums.entry(row(&profile, cell)).or_default() += cell.sample.count * event.count;
            }
        }
    }
    sums
}

/// The numbers of calls, by their values for `keys`. Files have no directory.
fn calls_by(scratch: &Scratch, keys: &[LabelKey]) -> BTreeMap<String, u64> {
    sums(scratch, Unit::Calls, |profile, cell| {
        let labels = profile.labels(cell.stamp.labels);
        let values = keys
            .iter()
            .filter_map(|&key| labels.get(key)?.rsplit('/').next());
        Vec::from_iter(values).join(" ")
    })
}

/// The numbers of calls, by which of the `functions` is in their stacks.
fn calls_in(scratch: &Scratch, functions: &[&'static str]) -> BTreeMap<&'static str, u64> {
    sums(scratch, Unit::Calls, |profile, cell| {
        let found = profile.stacks.frames(cell.sample.stack).find_map(|frame| {
            let function = profile.image(frame.image).functions.at(frame.offset)?;
            functions.iter().find(|name| **name == &*function.name)
        });
        found.copied().unwrap_or("")
    })
}

fn rows<const N: usize>(rows: [(&str, u64); N]) -> BTreeMap<String, u64> {
    rows.map(|(row, calls)| (row.to_owned(), calls)).into()
}

#[test]
fn a_function_that_is_called_without_pause_draws_a_warning_and_a_slow_one_none() {
    let Some(scratch) = with_calls() else { return };
    let warns = |options| {
        scratch
            .sh(&format!("operf {options}"))
            .stderr
            .contains("has slowed")
    };
    assert!(warns("--trace=successor ./calls function 12000"));
    assert!(!warns("--trace=nap ./calls naps 100"));
}
