//! Programs of every build, and the code in them that has no symbol of its own.

use test_support::{Scratch, need, need_programs};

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
    assert_linker("bfd");
}

#[test]
fn linked_by_gold_lld_and_mold() {
    if need_programs(&["ld.gold", "ld.lld", "ld.mold"]) {
        ["gold", "lld", "mold"].into_iter().for_each(assert_linker);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_32_bit_program() {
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

#[test]
fn plt_stubs_and_the_vdso() {
    let scratch = Scratch::default();
    scratch.sh("cc -O2 -fno-builtin $WORKLOADS/calls_out.c -o calls");
    // On POWER a stub has the linker's name for it.
    let stub = if cfg!(target_arch = "powerpc64") {
        "plt_call.labs"
    } else {
        "labs@plt"
    };
    for (mode, words) in [
        ("plt", ["calls", stub]),
        ("vdso", ["[vdso]", "clock_gettime"]),
    ] {
        scratch.sh(&format!("{OPERF} ./calls {mode}"));
        let report = report(&scratch, "");
        let rows = report
            .0
            .iter()
            .filter(|(_, row)| words.iter().all(|word| row.contains(word)));
        assert!(rows.map(|(count, _)| count).sum::<u64>() > 0, "{report:#?}");
        assert!(report.samples(&scratch.path("calls").to_string_lossy()) * 50 < report.total());
    }
}

#[test]
fn inlined_functions_become_frames() {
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
