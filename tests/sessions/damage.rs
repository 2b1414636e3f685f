//! Reports on files that were lost, changed or forged.

use std::fs;

use profile::{MAX_STACK_DEPTH, Profile};
use sampledb::file::ChecksumChain;
use test_support::{Scratch, need_perf_events};

use crate::common::*;

const PROFILE: &str = "oprofile_data/samples/current/profile";

#[test]
fn the_tree_alone_gives_the_counts_of_the_profile_file() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_spin();
    scratch.sh("operf --unwind=fp --separate-thread -e TIMER:500000:0:0:1,PAGE_FAULTS:1:0:0:1 ./spin 100 2");
    // Only the profile file has names for the vDSO.
    let reports = || {
        let script = "opreport -n -m tid; opreport -n event:TIMER
            opreport -dn -m tid lib-image:'*/spin'; opreport -cnx -m tid event:TIMER";
        let mut lines: Vec<_> = scratch
            .sh(script)
            .stdout
            .lines()
            .map(str::to_owned)
            .collect();
        lines.sort();
        lines
    };
    let from_file = reports();
    assert!(from_file.iter().any(|line| line.ends_with("half [self]")));
    fs::remove_file(scratch.path(PROFILE)).unwrap();
    assert_eq!(reports(), from_file);
}

#[test]
fn changed_bytes_give_a_message_that_names_the_file() {
    if !need_perf_events() {
        return;
    }
    let scratch = recorded();
    let whole = fs::read(scratch.path(PROFILE)).unwrap();
    let total = symbols(&scratch, "").total();
    for has_tree in [true, false] {
        for at in (0..whole.len()).step_by(whole.len() / 5) {
            let mut changed = whole.clone();
            changed[at] ^= 0x10;
            scratch.write(PROFILE, changed);
            let ran = scratch.try_sh("opreport -l");
            assert!(ran.stderr.contains("current/profile: "), "{ran:?}");
            let reported = test_support::SymbolReport::parse(&ran.stdout).total();
            assert_eq!(
                (ran.status, reported),
                if has_tree {
                    (Some(0), total)
                } else {
                    (Some(1), 0)
                }
            );
        }
        scratch.sh("rm -rf oprofile_data/samples/current/{{root},{kern}}");
    }
    assert!(refusal_of_append(&scratch).contains("current/profile: "));
}

fn refusal_of_append(scratch: &Scratch) -> String {
    let before = fs::read(scratch.path(PROFILE)).unwrap();
    let ran = scratch.try_sh("operf --append touch ran");
    assert!(
        ran.status != Some(0) && !scratch.path("ran").exists(),
        "{ran:?}"
    );
    assert_eq!(fs::read(scratch.path(PROFILE)).unwrap(), before);
    ran.stderr
}

fn too_deep() -> Profile {
    let mut profile = invented(&[(gone("/lib/a"), 1)]);
    let sample = profile.samples().next().unwrap();
    (0..MAX_STACK_DEPTH).fold(sample.stack, |callers, _| {
        profile.stacks.push(callers, sample.leaf)
    });
    profile
}

#[test]
fn past_a_limit_the_refusal_is_clear_under_a_memory_cap() {
    let scratch = Scratch::default();
    let capped =
        |words: &str| refusal(&scratch, &format!("ulimit -v 1000000; opreport -l {words}"));
    scratch.write(PROFILE, ChecksumChain::start(&too_deep()).0);
    assert!(capped("").contains("limit of 65536 frames"));
    scratch.sh(&format!("truncate -s 3G {PROFILE}"));
    assert!(capped("").contains("limit of 1073741824 bytes"));
    scratch.sh(&format!(
        "{{ tar -c {PROFILE} || true; }} | head -c 1M | gzip > bomb.tar.gz
         cd oprofile_data/samples/current; mkdir -p '{{root}}/a/{{dep}}/{{root}}/a'
         mv profile '{{root}}/a/{{dep}}/{{root}}/a/E.1.0.all.all.all'"
    ));
    assert!(capped("").contains("limit of 1073741824 bytes"));
    assert!(capped("archive:bomb.tar.gz").contains("exceeds the limit"));
}

#[test]
fn a_session_holds_no_memory_of_the_process_and_no_kernel_address() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.write(
        "secret.c",
        "#include <stdlib.h>\n#include <string.h>\n#include \"burn.h\"\n\
         int main(void) {\n char copy[64] = {0};\n strncpy(copy, getenv(\"SECRET\"), 63);\n\
         burn_until(thread_time() + 50000000);\n return puts(copy) < 0;\n}\n",
    );
    scratch.sh("cc -I $WORKLOADS -include stdio.h secret.c -o secret
         SECRET=correct-horse-battery operf --unwind=dwarf ./secret");
    assert_eq!(
        scratch.try_sh("grep -r correct-horse oprofile_data").status,
        Some(1)
    );
    let profile = read(&scratch, "current").profile;
    assert!(profile.total() > 0);
    for (_, _, frame) in profile.stacks.iter() {
        assert!(
            !profile.image(frame.image).is_kernel() || frame.offset.0 < 1 << 30,
            "{frame:?}"
        );
    }
}
