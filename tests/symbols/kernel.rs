//! The kernel that the tests run on. Modules and a real vmlinux are tested in a guest.

use test_support::{Scratch, is_root, need, need_perf_events};

use crate::{CC, OPERF, report};

/// The address of `_stext`, where the kernel can be sampled and shows it.
fn kernel_base() -> Option<u64> {
    let list = std::fs::read_to_string("/proc/kallsyms").unwrap_or_default();
    let address = list.lines().find_map(|line| line.strip_suffix(" T _stext"));
    let base = address.and_then(|address| u64::from_str_radix(address, 16).ok());
    let base = base.filter(|&base| base != 0 && is_root());
    need("root and the kernel's addresses", base.is_some()).then_some(base)?
}

#[test]
fn kernel_functions_are_named_and_their_addresses_are_not_stored() {
    if !need_perf_events() {
        return;
    }
    let Some(base) = kernel_base() else { return };
    let scratch = Scratch::default();
    scratch.sh(&format!(
        "{OPERF} -g dd if=/dev/urandom of=/dev/null bs=1M count=60"
    ));
    let report = report(&scratch, "");
    let (count, hottest) = &report.0[0];
    assert!(
        hottest.starts_with("kallsyms ") && hottest.contains("chacha"),
        "{report:#?}"
    );
    assert!(count * 5 > report.total());

    scratch.sh("oparchive -o archive; opreport -d archive:archive >details");
    assert!(!scratch.path("archive/proc/kallsyms").exists());
    let upper = base >> 24;
    assert!(!scratch.read("details").contains(&format!("{upper:x}")));
    for file in scratch.sh("find oprofile_data -type f").stdout.lines() {
        let bytes = std::fs::read(scratch.path(file)).unwrap();
        let mut words = bytes.array_windows().map(|word| u64::from_ne_bytes(*word));
        assert!(!words.any(|word| word >> 24 == upper), "{file}");
    }
}

#[test]
fn a_vmlinux_of_another_kernel_is_refused_before_the_command_runs() {
    if !need_perf_events() {
        return;
    }
    if kernel_base().is_some() {
        let scratch = Scratch::default();
        let symbols = "-Wl,--defsym=_stext=half,--defsym=_etext=outer";
        scratch.sh(&format!("{CC} {symbols} -o vmlinux; echo text >text"));
        for (file, words) in [
            ("vmlinux", "not that of the running kernel"),
            ("text", "does not seem to be valid"),
        ] {
            let ran = scratch.try_sh(&format!("operf --vmlinux {file} touch ran"));
            assert!(
                ran.status == Some(1) && ran.stderr.contains(words),
                "{ran:?}"
            );
            assert!(!scratch.path("ran").exists());
        }
    }
}

#[test]
fn a_bpf_program_that_came_and_went() {
    if !need_perf_events() {
        return;
    }
    if kernel_base().is_none() {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("cc -O2 $WORKLOADS/bpf_filter.c -o filter");
    let probe = "./filter probe; grep -qx 1 /proc/sys/net/core/bpf_jit_{enable,kallsyms}";
    if need(
        "BPF programs with symbols",
        scratch.try_sh(probe).status == Some(0),
    ) {
        scratch.sh(&format!("{OPERF} ./filter"));
        let report = report(&scratch, "");
        let (count, hottest) = &report.0[0];
        assert!(
            hottest.ends_with("_busy_filter") && count * 2 > report.total(),
            "{report:#?}"
        );
    }
}
