//! Event specifications: what they mean, what they are called, and how they are refused.

use oprofile_events::{Choice, Purpose, Spec, choose};
use proptest::prelude::*;

use crate::machines::*;

fn chosen(cpu: &str, specs: &str, purpose: Purpose) -> Vec<Choice> {
    try_choose(specs, purpose, &of_type(cpu), &takes_all())
        .unwrap()
        .events
}

#[test]
fn fields_keep_their_places() {
    let fields = |spec| {
        let event = chosen("i386/haswell", spec, SAMPLE).remove(0).event;
        (
            event.count,
            event.unit_mask,
            event.excludes_kernel,
            event.excludes_user,
        )
    };
    assert_eq!(fields("LLC_MISSES:0x10000"), (65536, 0x41, false, false));
    assert_eq!(
        fields("LLC_MISSES:010000:0101"),
        (10000, 0x41, false, false)
    );
    assert_eq!(
        fields("LLC_MISSES:5000000000::0:1"),
        (5_000_000_000, 0x41, true, false)
    );
    assert_eq!(fields("LLC_MISSES:6000:0:1:0"), (6000, 0x41, false, true));
    assert_eq!(
        fields("ld_blocks:100003:no_sr:2"),
        (100_003, 8, false, false)
    );
}

#[test]
fn bad_specifications_get_oprofiles_messages() {
    for (spec, text) in [
        ("NOPE:1", "Cannot find event NOPE\n"),
        ("NOPE:1", "\nError retrieving info for event NOPE:1"),
        (
            "INST_RETIRD:9000",
            "Did you mean INST_RETIRED, inst_retired",
        ),
        ("TIMER", "Invalid count for event TIMER\n"),
        ("TIMER:1e6", "Invalid event part 1e6\n"),
        ("TIMER:-5", "Invalid event part -5\n"),
        ("TIMER:18446744073709551615", "Invalid event part"),
        ("TIMER:100000:0x", "Invalid event part 0x\n"),
        ("TIMER:100000:0:1:1:1", "Invalid event part 1\n"),
        ("TIMER:100000:0:0:0", "nothing would be counted"),
        (":100000", "No event name"),
        (
            "TIMER:9999",
            "Count 9999 for event TIMER is below the minimum 10000\n",
        ),
        ("PAGE_FAULTS:0", "below the minimum 1\n"),
        (
            "ld_blocks:100003:0x55",
            "Invalid unit mask 0x55 for event ld_blocks\n",
        ),
        (
            "ld_blocks:100003:0x100000002",
            "Invalid unit mask 0x100000002",
        ),
        (
            "ld_blocks:100003:no_sx",
            "Cannot find unit mask no_sx for ld_blocks\nDid you mean no_sr?",
        ),
        (
            "dtlb_load_misses:2000003:0x10",
            "Unit mask (0x10) is non unique.\n",
        ),
    ] {
        assert_refused(
            try_choose(spec, SAMPLE, &skylake(), &takes_all()),
            true,
            text,
        );
    }
    let many: Vec<String> = (1..=25)
        .map(|count| format!("PAGE_FAULTS:{count}"))
        .collect();
    assert_refused(
        choose(&many, SAMPLE, &skylake(), &takes_all()),
        true,
        "the most is 24",
    );
}

#[test]
fn empty_items_of_a_list_are_left_out() {
    let names = |specs, purpose| -> Vec<String> {
        let events = chosen("i386/skylake", specs, purpose).into_iter();
        events.map(|choice| choice.event.name).collect()
    };
    assert_eq!(names("TIMER:500000:0:1:1,", SAMPLE), ["TIMER"]);
    assert_eq!(
        names(",TIMER,,PAGE_FAULTS,", Purpose::Count),
        ["PAGE_FAULTS", "TIMER"]
    );
    let parse = |text| Spec::parse(text, true).unwrap();
    assert_eq!(parse("TIMER:500000:0:1:1,"), parse("TIMER:500000:0:1:1"));
    for nothing in ["", ",,"] {
        let result = choose(&[nothing.to_owned()], SAMPLE, &skylake(), &takes_all());
        assert_refused(result, true, "No event name");
    }
}

#[test]
fn tracepoints_are_told_from_other_events_by_their_form() {
    let is_tracepoint = |spec, purpose| {
        let host = of_type("i386/skylake");
        let error = try_choose(spec, purpose, &host, &takes_all()).unwrap_err();
        error.to_string().contains("Cannot use the tracepoint")
    };
    for purpose in [SAMPLE, Purpose::Count] {
        for spec in [
            "sched:sched_switch:1",
            "syscalls:sys_enter_read",
            "timer:hrtimer_start",
            "9p:9p_client_req",
        ] {
            assert!(is_tracepoint(spec, purpose), "{spec}");
        }
        assert!(!is_tracepoint("nope:1000", purpose) && !is_tracepoint("TIMER:soon", purpose));
    }
    assert!(!is_tracepoint("ld_blocks:no_sx", Purpose::Count));
    assert!(!is_tracepoint("cycles:u", SAMPLE));
    let count = |text| Spec::parse(text, true).unwrap().count;
    assert_eq!(count("sched:sched_switch"), Some(1));
    assert_eq!(count("sched:sched_switch:25"), Some(25));
}

#[test]
fn a_missing_count_is_answered_with_one_that_works() {
    for name in ["PAGE_FAULTS", "TIMER", "cs", "LLC_MISSES"] {
        let error = Spec::parse(name, true).unwrap_err().to_string();
        let (_, advised) = error.split_once("Try ").unwrap();
        assert_eq!(chosen("i386/haswell", advised, SAMPLE)[0].event.name, name);
    }
}

#[test]
fn call_graphs_multiply_only_hardware_minimums() {
    assert_eq!(
        chosen("i386/haswell", "TIMER:10000,LLC_REFS:90000", CALLGRAPH).len(),
        2
    );
    assert_refused(
        try_choose(
            "LLC_REFS:89999",
            CALLGRAPH,
            &of_type("i386/haswell"),
            &takes_all(),
        ),
        true,
        "minimum 90000\nError retrieving info for event LLC_REFS:89999\nNote: When doing callgraph",
    );
}

#[test]
fn a_bit_mask_takes_any_or_of_its_values() {
    let spec = |mask| format!("DATA_CACHE_REFILLS_FROM_L2_OR_NORTHBRIDGE:500:{mask}");
    assert_eq!(
        chosen("x86-64/generic", &spec(9), SAMPLE)[0].encodings[0].config,
        0x942
    );
    let unlisted = try_choose(&spec(5), SAMPLE, &of_type("x86-64/generic"), &takes_all());
    assert_refused(unlisted, true, "Invalid unit mask 0x5");
}

#[test]
fn sampled_events_are_sorted_and_each_has_a_column_of_its_own() {
    let names = |cpu, specs| -> Vec<String> {
        let events = chosen(cpu, specs, SAMPLE).into_iter();
        events
            .map(|Choice { event, .. }| format!("{}.{}", event.name, event.unit_mask))
            .collect()
    };
    assert_eq!(
        names(
            "i386/skylake",
            "uops_retired:2000003:total_cycles,TIMER:10000,TIMER:10000:0"
        ),
        ["TIMER.0", "uops_retired.180355328"]
    );
    assert_eq!(
        names(
            "i386/skylake",
            "TIMER:10000:0:1:0,TIMER:10000:0:0:1,TIMER:10000"
        ),
        ["TIMER.0", "TIMER_user.0", "TIMER_kernel.0"]
    );
    assert_eq!(
        names(
            "i386/icelakex",
            "ocr:9000:demand_rfo.dram,ocr:9000:demand_rfo.l3_hit,L2_RQSTS.ALL_RFO:9000"
        ),
        [
            "L2_RQSTS_ALL_RFO.226",
            "ocr_demand_rfo_dram.1",
            "ocr_demand_rfo_l3_hit.1"
        ]
    );
    assert_eq!(
        names("ppc64/power7", "PM_INST_DISP:1000"),
        ["PM_INST_DISP_GRP1.0"]
    );
}

#[test]
fn ocounts_labels_and_their_widths() {
    for (spec, label, width) in [
        ("TIMER", "TIMER", 6),
        ("TIMER:0:0", "TIMER:0x0:0:1", 12),
        ("ld_blocks:8", "ld_blocks:0x8", 13),
        ("ld_blocks:no_sr:1:0", "ld_blocks:no_sr:1:0", 18),
        ("cpu_clk_unhalted", "cpu_clk_unhalted", 24),
    ] {
        let choice = &chosen("i386/skylake", spec, Purpose::Count)[0];
        assert_eq!((choice.label.as_str(), choice.label_width), (label, width));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_specification_is_refused_or_names_a_file(
        spec in "(TIMER|cycles|ld_blocks|LD_BLOCKS.NO_SR|r[0-9a-f]{1,17}|\\PC{0,5})\
                 (:([0-9]{0,20}|0x[0-9a-f]{0,17}|no_sr|\\PC{0,3})){0,5}",
        has_counters: bool,
    ) {
        static HOST: std::sync::LazyLock<oprofile_events::Host> = std::sync::LazyLock::new(skylake);
        let kernel = Kernel(|event, _| if has_counters || event.pmu == SOFTWARE { 0 } else { libc::ENOENT });
        if let Ok(chosen) = choose(std::slice::from_ref(&spec), SAMPLE, &HOST, &kernel) {
            let event = &chosen.events[0].event;
            prop_assert!(Spec::parse(&spec, true).is_ok());
            prop_assert!(!event.name.contains(['.', '/']));
            prop_assert!((1..=i64::MAX as u64).contains(&event.count));
        }
    }
}
