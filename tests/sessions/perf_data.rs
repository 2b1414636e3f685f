//! opimport on perf's recordings, with `perf report` as the judge.

#[path = "perf_binaries.rs"]
mod binaries;
#[path = "perf_periods.rs"]
mod periods;
#[path = "perf_timeline.rs"]
mod timeline;
#[path = "perf_variants.rs"]
mod variants;

use std::collections::BTreeMap;

use profile::{Identity, ImageKind};
use test_support::{Scratch, is_root, need, need_perf_events, need_programs};

use crate::common::*;

/// perf is not to touch the cache of the user who runs the tests. Nor may it fill one here with hard
/// links to the system's libraries: to the tests beside this one, those would seem to have changed.
const RECORD: &str = "HOME=$PWD perf record --no-buildid-cache -o perf.data";
const REPORT: &str = "HOME=$PWD perf report -i perf.data";
const IMPORT: &str = "HOME=$PWD opimport --session-dir=oprofile_data perf.data";

fn with_perf() -> Option<Scratch> {
    let scratch = (need_perf_events() && need_programs(&["perf"])).then(with_spin)?;
    let works = scratch
        .try_sh(&format!("{RECORD} -e cpu-clock true"))
        .status
        == Some(0);
    need("a perf that can record", works).then_some(scratch)
}

fn can_record_with(scratch: &Scratch, flags: &str) -> bool {
    let trial = scratch.try_sh(&format!("{RECORD} {flags} -e cpu-clock true"));
    need(&format!("perf record {flags}"), trial.status == Some(0))
}

/// The samples of each named function in `spin` and in the kernel, and under "" all samples.
fn by_perf(scratch: &Scratch) -> BTreeMap<String, u64> {
    let report = scratch.sh(&format!(
        "{REPORT} --stdio -q --no-children -g none -F sample,dso,sym"
    ));
    let mut counts = BTreeMap::new();
    for line in report.stdout.lines() {
        if let [count, image, _, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
            let count: u64 = count.parse().unwrap();
            *counts.entry(String::new()).or_default() += count;
            // perf stretches `_init`, which has no size, over the PLT that follows it.
            let is_in_plt = name.contains('@') || name == "_init";
            if image == "spin" && !name.starts_with("0x") && !is_in_plt {
                counts.insert(name.to_owned(), count);
            } else if image == "[kernel.kallsyms]" {
                *counts.entry("kernel".to_owned()).or_default() += count;
            }
        }
    }
    counts
}

#[track_caller]
fn assert_counts_are_perfs(scratch: &Scratch) {
    let (theirs, ours) = (by_perf(scratch), symbols(scratch, ""));
    let profile = read(scratch, "current").profile;
    assert!(theirs.contains_key("half"), "{theirs:?}");
    for (name, &count) in &theirs {
        let found = match &name[..] {
            "" => ours.total() + profile.books.unplaced_total(),
            "kernel" => {
                let is_core = |image| matches!(profile.image(image).kind, ImageKind::Kallsyms);
                let in_core = profile
                    .samples()
                    .filter(|sample| is_core(sample.leaf.image));
                in_core.map(|sample| sample.count).sum()
            }
            name => ours.samples(name),
        };
        assert_eq!(found, count, "{name:?} in {ours:#?}");
    }
}

#[test]
fn a_flat_recording_of_several_processes_has_perfs_counts() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!(
        "{RECORD} -e cpu-clock -F 2000 sh -c './spin 100 2 & ./spin 100; wait'; {IMPORT}"
    ));
    assert_counts_are_perfs(&scratch);
    let summary = scratch
        .sh("rm spin; opreport -l '*/spin' event:TIMER count:500000")
        .stdout;
    test_support::SymbolReport::parse(&summary).assert_shares(&SHARES, 10.0);
}

#[test]
fn a_recording_that_went_through_a_pipe_has_perfs_counts() {
    let Some(scratch) = with_perf() else { return };
    for build_ids in ["", "--buildid-mmap"] {
        scratch.sh(&format!(
            "HOME=$PWD perf record -o - {build_ids} -e cpu-clock:u ./spin 100 | cat >perf.data
             {IMPORT}; mv perf.data piped; HOME=$PWD perf inject -i - -o perf.data <piped"
        ));
        assert_counts_are_perfs(&scratch);
        let total = symbols(&scratch, "event:TIMER").total();
        scratch.sh(IMPORT);
        assert_eq!(symbols(&scratch, "").total(), total, "after perf inject");
    }
    assert!(
        refusal(&scratch, &format!("head -c -3 piped >perf.data; {IMPORT}")).contains("incomplete")
    );
}

#[test]
fn call_chains_become_stacks() {
    let Some(scratch) = with_perf() else { return };
    // Others than root may not be allowed the kernel's part of a chain.
    let only_user = if is_root() { "" } else { "--user-callchains" };
    for method in ["fp", "dwarf"] {
        scratch.sh(&format!(
            "{RECORD} -e cpu-clock -F 500 --call-graph {method} {only_user} ./spin 200; {IMPORT}"
        ));
        assert_counts_are_perfs(&scratch);
        let profile = read(&scratch, "current").profile;
        let in_main = |frame: profile::Frame| {
            let function = profile.image(frame.image).functions.at(frame.offset);
            function.is_some_and(|function| function.name == "main")
        };
        let samples = profile
            .samples()
            .filter(|s| profile.stacks.frames(s.stack).any(in_main));
        let below_main: u64 = samples.map(|sample| sample.count).sum();
        assert!(
            below_main * 10 > profile.total() * 8,
            "{method}: {below_main} of {}",
            profile.total()
        );
    }
}

#[test]
fn a_process_that_was_running_already_is_its_own_application() {
    let Some(scratch) = with_perf() else { return };
    let spin = scratch.start("./spin 3000 2");
    let pid = spin.0.id();
    let is_spin =
        || std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|exe| exe.ends_with("spin"));
    test_support::wait_until("spin runs", is_spin);
    scratch.sh(&format!(
        "{RECORD} -e cpu-clock -p {pid} -- ./spin 500; {IMPORT}"
    ));
    let (theirs, ours) = (by_perf(&scratch), symbols(&scratch, "image:'*/spin'"));
    assert_eq!(ours.total(), theirs[""]);
}

#[test]
fn a_rebuilt_binary_lends_no_names() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!(
        "{RECORD} -e cpu-clock ./spin 100; HOME=$PWD perf buildid-cache --add spin
         cc -O1 -Dhalf=other -pthread src/spin.c -o spin; {IMPORT}"
    ));
    assert_counts_are_perfs(&scratch);
    let without_cache = scratch.sh(&format!("rm -r .debug; {IMPORT}"));
    assert!(
        without_cache
            .stderr
            .contains("spin is not here as it was recorded")
    );
    let report = symbols(&scratch, "");
    assert_eq!(report.samples("other") + report.samples("half"), 0);
}

#[test]
fn events_stay_apart() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!(
        "{RECORD} -e cpu-clock/period=1000000/,page-faults/period=1/ ./spin 100; {IMPORT}"
    ));
    let profile = read(&scratch, "current").profile;
    let events: Vec<_> = profile
        .events()
        .map(|(_, e)| (&e.name[..], e.count))
        .collect();
    assert_eq!(events, [("TIMER", 1_000_000), ("PAGE_FAULTS", 1)]);
}

#[test]
fn a_damaged_file_is_imported_or_refused_but_never_crashes() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!(
        "{RECORD} -e cpu-clock:u -g --user-callchains -F 200 ./spin 50"
    ));
    let whole = std::fs::read(scratch.path("perf.data")).unwrap();
    let import = format!("ulimit -v 1000000; {IMPORT}");
    scratch.write("perf.data", &whole[..whole.len() / 2]);
    assert!(refusal(&scratch, &import).contains("damaged or incomplete"));
    scratch.write("perf.data", [&whole[..48], &[0; 8], &whole[56..]].concat());
    assert!(refusal(&scratch, &import).contains("killed before it finished"));
    for at in (8..104)
        .step_by(7)
        .chain((104..whole.len() - 4).step_by(whole.len() / 40))
    {
        let mut changed = whole.clone();
        changed[at..at + 4].fill(0xfe);
        scratch.write("perf.data", changed);
        let ran = scratch.try_sh(&import);
        assert!(matches!(ran.status, Some(0 | 1)), "at {at}: {ran:?}");
    }
}

#[test]
fn another_kernel_is_named_from_perfs_cache_or_not_at_all() {
    let Some(scratch) = with_perf() else { return };
    scratch.sh(&format!(
        "{RECORD} -e cpu-clock dd if=/dev/zero of=/dev/null bs=64k count=20000; {IMPORT}"
    ));
    let profile = read(&scratch, "current").profile;
    let kernel = profile
        .images()
        .find(|(_, image)| image.kind == ImageKind::Kallsyms);
    let kernel = kernel.map(|(_, image)| &image.identity);
    let Some(Identity::BuildId(id)) = kernel else {
        assert!(!need("the kernel's symbols", false));
        return;
    };
    let rows = || symbols(&scratch, "lib-image:/proc/kallsyms").0;
    let as_running = rows();

    let mut data = std::fs::read(scratch.path("perf.data")).unwrap();
    while let Some(at) = data.windows(id.len()).position(|bytes| bytes == id) {
        data[at..at + id.len()].fill(0xaa);
    }
    scratch.write("perf.data", data);
    assert!(scratch.sh(IMPORT).stderr.contains("under no-vmlinux"));
    assert_eq!(symbols(&scratch, "").total(), profile.total());

    // This list is also of another boot: it puts the kernel somewhere else.
    let list = symbols::kernel::kallsyms::without_base(&std::fs::read("/proc/kallsyms").unwrap());
    scratch.write(
        format!(".debug/.build-id/aa/{}/kallsyms", "aa".repeat(id.len() - 1)),
        list,
    );
    scratch.sh(IMPORT);
    assert_eq!(rows(), as_running);
}

#[test]
fn compiled_code_keeps_the_names_of_its_perf_map() {
    let Some(scratch) = with_perf() else { return };
    let headers = test_support::repo_path("crates/opagent/include");
    scratch.sh(&format!(
        "cc -O1 -I '{}' $WORKLOADS/jit.c -o jit; pid=$({RECORD} -e cpu-clock ./jit 300 map)
         trap 'rm /tmp/perf-$pid.map' EXIT; {IMPORT}",
        headers.display()
    ));
    symbols(&scratch, "lib-image:'*.jo'").assert_shares(&SHARES, 10.0);
}

#[test]
fn a_perf_map_that_is_older_than_the_recording_is_not_used() {
    let Some(scratch) = with_perf() else { return };
    let headers = test_support::repo_path("crates/opagent/include");
    let imported = scratch.sh(&format!(
        "cc -O1 -I '{}' $WORKLOADS/jit.c -o jit; pid=$({RECORD} -e cpu-clock ./jit 100 map)
         trap 'rm /tmp/perf-$pid.map' EXIT; touch -d '1 hour ago' /tmp/perf-$pid.map; {IMPORT}",
        headers.display()
    ));
    assert!(imported.stderr.contains("is not used: it is older"));
    assert_eq!(symbols(&scratch, "").samples("half"), 0);
}
