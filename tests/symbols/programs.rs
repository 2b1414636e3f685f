//! Programs of every build, and the code in them that has no symbol of its own.

use test_support::{Scratch, need, need_perf_events, need_programs};

use crate::{CC, OPERF, assert_lines, assert_spin, report};

fn assert_linker(linker: &str) {
    let scratch = Scratch::default();
    let shared = "-shared -fPIC -o libspin.so; cc -L. -lspin -Wl,-rpath,$PWD";
    for kind in ["-pie", "-no-pie", "-static", shared] {
        scratch.sh(&format!(
            "{CC} -fuse-ld={linker} {kind} -o spin; {OPERF} ./spin 150"
        ));
        assert_spin(&report(&scratch, ""));
        assert_lines(&scratch, "");
    }
}

#[test]
fn linked_by_bfd() {
    if !need_perf_events() {
        return;
    }
    assert_linker("bfd");
}

#[test]
fn linked_by_gold_lld_and_mold() {
    if !need_perf_events() {
        return;
    }
    if need_programs(&["ld.gold", "ld.lld", "ld.mold"]) {
        ["gold", "lld", "mold"].into_iter().for_each(assert_linker);
    }
}

#[test]
fn a_stripped_go_program() {
    if !need_perf_events() || !need_programs(&["go"]) {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "cp $WORKLOADS/two_thirds.go .; export GOCACHE={}/go-cache
         go build -ldflags='-s -w' -o bare two_thirds.go; {OPERF} ./bare",
        env!("CARGO_TARGET_TMPDIR")
    ));
    let source = scratch.sh("opannotate --source").stdout;
    let hottest = source.lines().find(|line| line.contains("LOOP")).unwrap();
    assert!(hottest.trim().starts_with(char::is_numeric), "{source}");
    report(&scratch, "--inline").assert_shares(&[("main.loop", 100.0)], 10.0);
    scratch.sh("rm bare");
    report(&scratch, "").assert_shares(&[("main.major", 66.7), ("main.minor", 33.3)], 8.0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("cc -m32 -O2 -g -static -nostdlib $WORKLOADS/freestanding.c -o old");
    if need(
        "a kernel that runs 32-bit programs",
        scratch.try_sh("./old").status == Some(0),
    ) {
        scratch.sh(&format!("{OPERF} ./old"));
        let report = report(&scratch, "-g");
        report.assert_shares(&[("major", 75.0), ("minor", 25.0)], 15.0);
        assert!(report.0[0].1.starts_with("freestanding.c:8 "), "{report:?}");
    }
}

#[test]
fn stripped_code_gets_a_row_of_its_image_and_no_neighbour_s_name() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.write("exports", "{ half; fifth; };");
    scratch.sh(&format!(
        "{CC} -s -Wl,--dynamic-list=exports -o spin; {OPERF} ./spin 200"
    ));
    let image = scratch.path("spin").display().to_string();
    report(&scratch, "").assert_shares(&[("half", 50.0), (&image, 30.0), ("fifth", 20.0)], 8.0);
}

#[test]
fn mini_debug_info() {
    if !need_perf_events() {
        return;
    }
    if need_programs(&["xz"]) {
        let scratch = Scratch::default();
        scratch.sh(&format!(
            "{CC} -o spin
             objcopy --only-keep-debug spin mini; objcopy -g mini; xz mini
             strip spin; objcopy --add-section .gnu_debugdata=mini.xz spin
             {OPERF} ./spin 200; rm spin"
        ));
        assert_spin(&report(&scratch, ""));
    }
}

/// The percentage of `calls_out MODE`'s samples that are in the rows with all of `words`.
fn share_of_calls_out(mode: &str, words: &[&str]) -> u64 {
    let scratch = Scratch::default();
    let flags = "-O2 -fno-builtin -fno-pie -no-pie -Wl,-z,norelro";
    scratch.sh(&format!(
        "cc {flags} $WORKLOADS/calls_out.c -ldl -o calls; {OPERF} ./calls {mode}"
    ));
    let report = report(&scratch, "");
    let has_words = |row: &str| words.iter().all(|word| row.contains(word));
    let rows = report.0.iter().filter(|(_, row)| has_words(row));
    100 * rows.map(|(count, _)| count).sum::<u64>() / report.total()
}

#[test]
#[cfg(not(target_arch = "powerpc64"))]
fn a_plt_stub() {
    if !need_perf_events() {
        return;
    }
    assert!(share_of_calls_out("plt", &["labs@plt"]) > 80);
}

#[test]
fn the_vdso() {
    if !need_perf_events() {
        return;
    }
    assert!(share_of_calls_out("vdso", &["[vdso]", "clock_gettime"]) > 10);
}

#[test]
fn inlined_functions_become_frames() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh(&format!("{CC} -o spin; operf -g ./spin 300"));
    assert_eq!(report(&scratch, "").samples("burn"), 0);
    let inlined = report(&scratch, "--inline");
    assert!(
        inlined.samples("burn") * 10 > inlined.total() * 7,
        "{inlined:#?}"
    );
    assert_eq!(inlined.total(), report(&scratch, "").total());
    let calls = scratch.sh("opreport -c --inline -i burn_until").stdout;
    let order = [" half\n", "burn_until\n", " burn\n"].map(|name| calls.find(name));
    assert!(order[0].is_some() && order.is_sorted(), "{calls}");
}
