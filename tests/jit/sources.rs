//! A small JIT compiler with known shares, in each way that it can describe its code.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use symbols::jit::LeftDump;
use test_support::{Scratch, need_perf_events, wait_until};

use crate::{SHARES, symbols, with_program};

/// Profiles `jit` with these arguments, asserts the shares, and returns its pid.
#[track_caller]
fn profile(scratch: &Scratch, arguments: &str) -> u32 {
    let ran = scratch.sh(&format!(
        "operf -e TIMER:250000 --exit-status ./jit {arguments}"
    ));
    let pid = ran.stdout.trim().parse().unwrap();
    assert!(!ran.stderr.contains("JIT"), "{}", ran.stderr);
    let _ = std::fs::remove_file(format!("/tmp/perf-{pid}.map"));
    symbols(scratch, "").assert_shares(&SHARES, 4.0);
    pid
}

#[test]
fn an_agents_code_gets_names_lines_and_an_object_file() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    let pid = profile(&scratch, "400 agent");
    assert!(LeftDump::find(pid).unwrap().is_none());

    let report = scratch.sh("opreport --symbols --debug-info").stdout;
    for (name, line) in SHARES {
        let row = report.lines().find(|row| row.ends_with(name)).unwrap();
        let columns: Vec<_> = row.split_whitespace().skip(2).collect();
        assert_eq!(
            columns,
            [&format!("script.txt:{line}"), &format!("{pid}.jo"), name]
        );
    }

    let in_tree = format!("find oprofile_data -path '*{{anon:anon}}/{pid}.jo'");
    let object = scratch.sh(&in_tree).stdout;
    let object = object.trim_end();
    assert_eq!(scratch.path(object).metadata().unwrap().mode() & 0o077, 0);
    let read = scratch.sh(&format!("readelf --all --debug-dump '{object}'"));
    assert_eq!(read.stderr, "");
    let listing = scratch.sh(&format!("objdump --disassemble --line-numbers '{object}'"));
    assert_eq!(listing.stderr, "");
    assert!(
        listing
            .stdout
            .contains("<third>:\nthird():\nscript.txt:30\n"),
        "{listing:?}"
    );
}

#[test]
fn jit_code_is_annotated_and_archived() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    profile(&scratch, "300 agent reuse");
    let assembly = scratch
        .sh("opannotate --assembly --include-symbols third")
        .stdout;
    let has_samples = |line: &str| {
        line.trim_start().starts_with(|c: char| c.is_ascii_digit()) && line.contains('\t')
    };
    assert!(
        assembly.contains("<third>:") && assembly.lines().any(has_samples),
        "{assembly}"
    );

    scratch.sh("oparchive -o run.tar.gz; rm -r oprofile_data");
    let report = scratch
        .sh("opreport --symbols --debug-info archive:run.tar.gz")
        .stdout;
    assert!(report.contains("script.txt:30"), "{report}");
}

#[test]
fn code_at_one_address_is_told_apart_by_time() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    // Long enough to cross a checkpoint.
    profile(&scratch, "1200 agent reuse");
    assert!(!scratch.sh("opreport --symbols").stdout.contains('~'));
    profile(&scratch, "400 jitdump reuse");
}

#[test]
fn code_at_one_address_of_a_map_gets_no_others_samples() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    let ran = scratch.sh("operf --exit-status ./jit 1200 map reuse");
    std::fs::remove_file(format!("/tmp/perf-{}.map", ran.stdout.trim())).unwrap();
    let report = symbols(&scratch, "");
    for (name, share) in SHARES {
        let rows = report.0.iter().filter(|(_, row)| row.ends_with(name));
        let named = rows.map(|(count, _)| count).sum::<u64>() as f64;
        assert!(
            100.0 * named / report.total() as f64 <= share + 4.0,
            "{report:#?}"
        );
    }
}

#[test]
fn code_that_a_jitdump_still_holds_back_is_not_taken_for_the_old_code() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    // Past a checkpoint, the file has only the old code's record.
    profile(&scratch, "1200 jitdump held");
}

#[test]
fn the_sample_tree_alone_tells_such_code_apart_too() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    profile(&scratch, "400 agent reuse");
    scratch.sh("find oprofile_data/samples/current -maxdepth 1 -type f -delete");
    symbols(&scratch, "").assert_shares(&SHARES, 4.0);
}

#[test]
fn a_perf_map_gives_names_but_no_made_up_code() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    let pid = profile(&scratch, "300 map");
    let inspect = format!(
        "object=$(find oprofile_data -name {pid}.jo -print -quit)
         readelf --all \"$object\"; objdump --disassemble \"$object\""
    );
    let ran = scratch.sh(&inspect);
    assert_eq!(ran.stderr, "");
    assert!(
        ran.stdout.contains(" third\n") && !ran.stdout.contains("<third>:"),
        "{ran:?}"
    );
}

#[test]
fn a_program_linked_statically_to_oprofiles_library_is_understood() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    // Our own agent makes the directory.
    scratch.sh("operf ./jit 1 agent");
    let ran = scratch
        .sh("DUMPS=/tmp/.oprofile/jitdump operf -e TIMER:250000 --exit-status ./jit 300 oprofile");
    symbols(&scratch, "").assert_shares(&SHARES, 4.0);
    let dump = format!("/tmp/.oprofile/jitdump/{}.dump", ran.stdout.trim());
    assert!(!Path::new(&dump).exists());
}

#[test]
fn odd_code_and_odd_memory_are_named() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    for options in ["odd", "memfd", "split", "fork"] {
        let pid = profile(&scratch, &format!("300 agent {options}"));
        if let Some(unsampled_parents) = LeftDump::find(pid).unwrap() {
            unsampled_parents.remove_if_finished().unwrap();
        }
    }
}

#[test]
fn code_from_before_attaching_is_named() {
    if !need_perf_events() {
        return;
    }
    for how in ["agent", "jitdump"] {
        let scratch = with_program("jit");
        let jit = scratch.start(&format!("./jit 400 {how} wait > pid"));
        wait_until("it has started", || {
            scratch.path("pid").metadata().is_ok_and(|m| m.len() > 0)
        });
        let mut operf = scratch.start(&format!(
            "operf -e TIMER:250000 --pid {} &> log",
            jit.0.id()
        ));
        wait_until("operf has started", || {
            scratch.path("log").exists() && scratch.read("log").contains("Profiler started")
        });
        scratch.write("go", "");
        assert!(operf.0.wait().unwrap().success());
        symbols(&scratch, "").assert_shares(&SHARES, 4.0);
    }
}

#[test]
fn a_recorder_that_has_fallen_behind_still_names_a_process_that_is_gone() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    // The last wait lets checkpoints retire the process before the recording ends.
    scratch.write(
        "behind",
        "./jit 400 agent wait > pid & until [ -s pid ]; do sleep 0.01; done
         sleep 1.1; kill -STOP $PPID; touch go; wait; kill -CONT $PPID; sleep 2.2",
    );
    scratch.sh("operf --events=TIMER:250000 bash behind");
    let report = symbols(&scratch, "'lib-image:*.jo'");
    report.assert_shares(&SHARES, 4.0);
    assert!(report.0.len() == 3 && report.total() > 1200, "{report:#?}");
}

#[test]
fn appending_keeps_the_names_of_both_runs() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_program("jit");
    scratch.sh("operf -e TIMER:250000 ./jit 200 agent; operf -e TIMER:250000 --append ./jit 200 agent reuse");
    symbols(&scratch, "").assert_shares(&SHARES, 4.0);
}
