//! A report's memory stays within twenty times the size of its profile file.

use test_support::{Scratch, need_programs};

use crate::fixture::Recording;

const STACKS: usize = 15_000;
const DEPTH: usize = 40;

/// Eight functions that call one another at random, so that no stack is sampled twice.
fn ever_new_stacks(stacks: usize) -> Scratch {
    let mut recording = Recording::new();
    let app = recording.image("app");
    let frames = Vec::from_iter((0..8).map(|i| recording.frame(app, &format!("f{i}"))));
    let mut random = 1_u64;
    for _ in 0..stacks {
        let stack = [(); DEPTH].map(|()| {
            random = random
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            frames[(random >> 61) as usize]
        });
        recording.add_frames(app, &stack, 1);
    }
    recording.saved()
}

/// The most memory that opreport had resident, in bytes.
fn peak(scratch: &Scratch, flag: &str) -> u64 {
    let script = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]); \
                  print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";
    let ran = scratch.sh(&format!("python3 -c '{script}' opreport {flag} -o report"));
    ran.stdout.trim().parse::<u64>().unwrap() * 1024
}

#[test]
fn ever_new_deep_stacks_take_at_most_twenty_times_their_file() {
    if !need_programs(&["python3"]) {
        return;
    }
    let (tiny, large) = (ever_new_stacks(1), ever_new_stacks(STACKS));
    let file = large.path("oprofile_data/samples/current/profile");
    let size = file.metadata().unwrap().len();
    assert!(size > 2_000_000, "{size}");
    let formats =
        ["html", "json", "folded", "pprof", "flamegraph"].map(|f| format!("--format={f}"));
    for flag in formats
        .iter()
        .map(String::as_str)
        .chain(["--inclusive", "--callgraph"])
    {
        // The program's own code is no part of what grows with a profile.
        let growth = peak(&large, flag).saturating_sub(peak(&tiny, flag));
        assert!(growth <= 20 * size, "{flag}: {growth} bytes for {size}");
    }
}
