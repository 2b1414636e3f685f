//! CPU numbers and event codes in OProfile's sample files.

use oprofile_events::{classic_type, cpu_of_number, describe};

use crate::machines::*;

#[test]
fn each_release_has_its_own_numbering() {
    for (number, version, event, expected) in [
        (40, 0x11, "CPU_CLK_UNHALTED", Some("i386/core_2")),
        (83, 0x12, "CYCLES", Some("ppc64/power8")),
        (5, 0x12, "RTC_INTERRUPTS", Some("rtc")),
        (40, 0x13, "CPU_CYCLES", Some("arm/armv7")),
        (82, 0x13, "cpu_clk_unhalted", Some("i386/goldmontplus")),
        (82, 0x13, "CPU_CYCLES", Some("s390/z13")),
        (83, 0x13, "CPU_CYCLES", Some("s390/z13")),
        (83, 0x13, "L1D_CACHE", Some("arm/armv7-ca17")),
        (84, 0x13, "CPU_CYCLES", Some("arm/armv7-ca17")),
        (84, 0x13, "CYCLES", Some("ppc64/power9")),
        (85, 0x13, "CYCLES", Some("ppc64/power9")),
        (85, 0x13, "CPU_CLK_UNHALTED", Some("i386/knightslanding")),
        (88, 0x13, "CYCLES", None),
        (84, 0x12, "CYCLES", None),
    ] {
        let found = cpu_of_number(number, version, event).map(|cpu| cpu.id);
        assert_eq!(found.as_deref(), expected, "{number} {version:#x} {event}");
    }
}

#[test]
fn a_code_and_a_mask_find_their_event() {
    let described = |cpu, code, mask| {
        describe(cpu, code, mask).map(|found| (found.name, found.mask_description))
    };
    let expected = |name: &str, mask: &str| Some((name.to_owned(), mask.to_owned()));
    assert_eq!(
        described("i386/haswell", 0x3c, 0),
        expected("CPU_CLK_UNHALTED", "No unit mask")
    );
    assert_eq!(described("i386/haswell", 0x2e, 0x4f).unwrap().0, "LLC_REFS");
    assert_eq!(
        described("x86-64/generic", 0x41, 3),
        expected("DATA_CACHE_MISSES", "multiple flags")
    );
    assert_eq!(
        described("i386/skylake", 0xc2, 180_355_328),
        expected("uops_retired", "All cycles, counted by way of this event")
    );
    assert_eq!(described("x86-64/generic", 0xfff, 0), None);
    assert_eq!(described("timer", 0, 0), None);
}

#[test]
fn a_real_cpu_type_is_written_only_where_oprofile_reads_it_rightly() {
    for (cpu, spec, expected) in [
        ("i386/haswell", "LLC_MISSES:6000", (67, 0x2e)),
        ("i386/haswell", "TIMER:10000", (4, 0)),
        ("i386/haswell", "r01c2:6000", (4, 0)),
        ("x86-64/generic", "INST_RETIRED:60000", (69, 0xc0)),
        ("x86-64/zen4", "CPU_CLK_UNHALTED:100000", (69, 0x76)),
        ("x86-64/zen4", "ls_dispatch:100000", (4, 0)),
        ("x86-64/zen2", "ls_mab_alloc:100000:loads", (4, 0)),
        ("i386/sapphirerapids", "INST_RETIRED:100000", (41, 0xc0)),
        ("i386/sapphirerapids", "br_inst_retired:100000:cond", (4, 0)),
        ("s390/z16", "CPU_CYCLES:4127518", (4, 0)),
    ] {
        let chosen = try_choose(spec, SAMPLE, &of_type(cpu), &takes_all()).unwrap();
        assert_eq!(
            classic_type(&chosen.events[0].event),
            expected,
            "{cpu} {spec}"
        );
    }
}
