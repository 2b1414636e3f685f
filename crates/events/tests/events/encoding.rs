//! What the kernel is asked for.

use oprofile_events::{Encoding, EventListing, Host, Purpose};

use crate::machines::*;

fn encodings(spec: &str, host: &Host) -> Vec<Encoding> {
    let mut chosen = try_choose(spec, Purpose::Count, host, &takes_all()).unwrap();
    chosen.events.remove(0).encodings
}

#[test]
fn table_events_have_the_hardwares_encoding() {
    for (cpu, spec, config) in [
        ("i386/skylake", "uops_retired:total_cycles", 0xa8001c2),
        ("i386/skylake", "inst_retired", 0xc0),
        ("i386/skylake", "INST_RETIRED", 0xc0),
        ("i386/sapphirerapids", "BR_MISP_RETIRED.COND", 0x11c5),
        ("i386/sapphirerapids", "br_misp_retired:cond", 0x11c5),
        ("i386/sapphirerapids", "INST_RETIRED.ANY", 0xc0),
        ("i386/sapphirerapids", "cpu_clk_unhalted:ref_tsc", 0x300),
        ("i386/icelakex", "LLC_MISSES", 0x412e),
        (
            "i386/cascadelakex",
            "ld_blocks_partial_address_alias",
            0x107,
        ),
        (
            "i386/cascadelakex",
            "fp_arith_inst_retired:512b_packed_double",
            0x40c7,
        ),
        ("i386/skylake", "r01c2", 0x1c2),
        ("x86-64/zen4", "ex_ret_ucode_instr", 0x1_0000_00c1),
        ("x86-64/zen3", "RETIRED_INSTRUCTIONS", 0xc0),
        ("ppc64/power10", "PM_LD_REF_L1", 0x100fc),
        ("ppc64/power7", "PM_RUN_CYC", 0x600f4),
        ("ppc64/power7", "PM_INST_CMPL_GRP1", 0x2),
        ("arm/armv8-neoverse-v2", "L1D_CACHE_REFILL", 0x3),
        // OProfile has these wrong.
        ("x86-64/family10", "L3_CACHE_MISSES:0xf7", 0x4_0000_f7e1),
        ("x86-64/zen3", "DATA_CACHE_MISSES", 0xe860),
        ("i386/skylake", "machine_clears", 0x10401c3),
        ("i386/skylake", "cpu_clk_unhalted:ref_tsc", 0x300),
        ("i386/skylake", "cpu_clk_unhalted:thread_any", 0x20003c),
        ("i386/core_2", "RS_UOPS_DISPATCHED_NONE", 0x18000a0),
        ("i386/atom", "L2_LD", 0xff29),
        ("i386/atom", "L2_LINES_IN:this", 0x4024),
        ("ppc64/power8", "PM_L1MISS_LAT_EXC_32:0x67", 0x67_2002_01e6),
        ("ppc64/power8", "PM_L1MISS_LAT_EXC_32:0", 0x67_2002_01e6),
    ] {
        let expected = Encoding {
            pmu: RAW,
            config,
            ..Encoding::default()
        };
        assert_eq!(encodings(spec, &of_type(cpu)), [expected], "{cpu} {spec}");
    }
}

#[test]
fn portable_names_work_where_the_table_has_others() {
    for cpu in [
        "x86-64/generic",
        "x86-64/zen5",
        "ppc64/power9",
        "ppc64/power10",
        "s390/z13",
    ] {
        let encoding = &encodings("INST_RETIRED", &of_type(cpu))[0];
        assert_eq!((encoding.pmu, encoding.config), (HARDWARE, 1), "{cpu}");
    }
}

fn intel_formats(pmu: &str) -> Vec<(String, &'static str)> {
    let formats = [
        ("event", "config:0-7"),
        ("umask", "config:8-15"),
        ("cmask", "config:24-31"),
    ];
    let path = |field| format!("{pmu}/format/{field}");
    formats.map(|(field, bits)| (path(field), bits)).into()
}

fn intel_sysfs(pmus: &[&str], more: &[(&str, &str)]) -> tempfile::TempDir {
    let formats: Vec<_> = pmus.iter().flat_map(|pmu| intel_formats(pmu)).collect();
    let formats = formats.iter().map(|(path, bits)| (path.as_str(), *bits));
    sysfs(&formats.chain(more.iter().copied()).collect::<Vec<_>>())
}

#[test]
fn an_offcore_filter_needs_its_format() {
    let machine = x86("GenuineIntel", 6, 0x8f, 8);
    let spec = "OCR.DEMAND_DATA_RD.ANY_RESPONSE";
    let whole = [
        ("cpu/type", "4"),
        ("cpu/format/offcore_rsp", "config1:0-63"),
    ];
    let devices = intel_sysfs(&["cpu"], &whole);
    let encoding = &encodings(spec, &Host::new(&machine, devices.path()))[0];
    assert_eq!((encoding.config, encoding.config1), (0x12a, 0x10001));

    // A hypervisor that hides the filter's register would count something else.
    let devices = intel_sysfs(&["cpu"], &whole[..1]);
    let host = Host::new(&machine, devices.path());
    assert_refused(
        try_choose(spec, Purpose::Count, &host, &takes_all()),
        false,
        "offcore_rsp",
    );
    let listing = EventListing::of_machine(&host, &takes_all()).unwrap();
    let lists = |name| listing.events.iter().any(|event| event.name == name);
    assert!(lists("mem_load_retired") && lists("TIMER") && !lists("ocr"));
}

#[test]
fn a_hybrid_cpu_opens_an_event_on_each_kind_of_core() {
    let devices = intel_sysfs(
        &["cpu_core", "cpu_atom"],
        &[
            ("cpu_core/type", "4"),
            ("cpu_core/cpus", "0-3"),
            ("cpu_atom/type", "10"),
            ("cpu_atom/cpus", "4,6-7"),
        ],
    );
    let host = Host::new(&x86("GenuineIntel", 6, 0x97, 2), devices.path());
    let (big, small) = (Some(vec![0, 1, 2, 3]), Some(vec![4, 6, 7]));
    let opened = |spec| {
        let each = encodings(spec, &host).into_iter();
        each.map(|on| (on.pmu, on.config, on.cpus))
            .collect::<Vec<_>>()
    };
    let both = |on_big: (u32, u64), on_small: (u32, u64)| {
        [
            (on_big.0, on_big.1, big.clone()),
            (on_small.0, on_small.1, small.clone()),
        ]
    };
    assert_eq!(opened("CPU_CLK_UNHALTED"), both((4, 0x3c), (10, 0x3c)));
    assert_eq!(
        opened("br_inst_retired:cond"),
        both((4, 0x11c4), (10, 0x7ec4))
    );
    assert_eq!(opened("r01c2"), both((4, 0x1c2), (10, 0x1c2)));
    assert_eq!(
        opened("cache-misses"),
        both((HARDWARE, 4 << 32 | 3), (HARDWARE, 10 << 32 | 3))
    );
    assert_eq!(opened("TIMER"), [(SOFTWARE, 0, None)]);

    let chosen = try_choose("topdown_be_bound:all", Purpose::Count, &host, &takes_all()).unwrap();
    assert_eq!(chosen.events[0].encodings.len(), 1);
    assert!(
        chosen.notices[0]
            .to_string()
            .contains("only on the cpu_atom cores")
    );
}

#[test]
fn a_hybrid_cpu_without_its_small_cores_is_plain() {
    let devices = intel_sysfs(&["cpu"], &[("cpu/type", "4")]);
    let host = Host::new(&x86("GenuineIntel", 6, 0x97, 2), devices.path());
    let encoding = &encodings("br_inst_retired:cond", &host)[0];
    assert_eq!((encoding.config, &encoding.cpus), (0x11c4, &None));
    let small = try_choose("topdown_be_bound:all", Purpose::Count, &host, &takes_all());
    assert_refused(small, false, "no core of this machine has it");
}

#[test]
fn events_in_sysfs_are_encoded_by_their_format() {
    let devices = sysfs(&[
        ("cpu/type", "4"),
        ("cpu/format/event", "config:0-7,32-35"),
        ("cpu/format/umask", "config:8-15"),
        ("cpu/events/ref-cycles", "event=0x120,umask=0x01"),
        ("msr/type", "9"),
        ("msr/format/event", "config:0-63"),
        ("msr/events/aperf", "event=0x01"),
    ]);
    let host = Host::new(&x86("AuthenticAMD", 0x19, 0x11, 1), devices.path());
    for (spec, expected) in [
        ("ref-cycles", (RAW, 0x1_0000_0120)),
        ("cpu/ref-cycles/", (RAW, 0x1_0000_0120)),
        ("msr/aperf/", (9, 1)),
    ] {
        let encoding = &encodings(spec, &host)[0];
        assert_eq!((encoding.pmu, encoding.config), expected);
    }
    let outside = try_choose("msr/../cpu/type/", Purpose::Count, &host, &takes_all());
    assert_refused(outside, true, "Cannot find event");
}

#[test]
fn arm_refuses_a_common_event_that_the_core_lacks() {
    let devices = sysfs(&[
        ("armv8_pmuv3_0/type", "8"),
        ("armv8_pmuv3_0/cpus", "0-1"),
        ("armv8_pmuv3_0/format/event", "config:0-15"),
        ("armv8_pmuv3_0/events/inst_retired", "event=0x0008"),
    ]);
    let host = Host::new(&arm(&[("0x41", "0xd0c")]), devices.path());
    let encoding = &encodings("INST_RETIRED", &host)[0];
    assert_eq!(
        (encoding.pmu, encoding.config, &encoding.cpus),
        (RAW, 8, &None)
    );
    let lacking = try_choose("L1D_CACHE", Purpose::Count, &host, &takes_all());
    assert_refused(lacking, false, "no core of this machine has it");
}
