//! Never refuse a machine, never fake a number.

use oprofile_events::{EventListing, Purpose, default_specification};

use crate::machines::*;

#[test]
fn the_default_is_cycles_where_they_work_and_else_the_timer() {
    let host = skylake();
    let default = |purpose, kernel: &dyn oprofile_events::Opener| {
        let chosen = try_choose("", purpose, &host, kernel).unwrap();
        assert!(chosen.notices.is_empty() && chosen.events[0].is_default);
        let choice = &chosen.events[0];
        (
            choice.event.name.clone(),
            choice.event.count,
            choice.nominal_hz(),
        )
    };
    let (cycles, timer) = (|| "cpu_clk_unhalted".to_owned(), || "TIMER".to_owned());
    assert_eq!(
        default(SAMPLE, &takes_all()),
        (cycles(), 100_000, Some(25_000.0))
    );
    assert_eq!(
        default(CALLGRAPH, &takes_all()),
        (cycles(), 2_500_000, Some(1000.0))
    );
    assert_eq!(
        default(SAMPLE, &no_counters()),
        (timer(), 100_000, Some(10_000.0))
    );
    assert_eq!(
        default(CALLGRAPH, &no_counters()),
        (timer(), 1_000_000, Some(1000.0))
    );
    assert_eq!(default(Purpose::Count, &no_counters()), (timer(), 0, None));
    let printed = default_specification(&host, Some(&no_counters()));
    assert_eq!(printed.unwrap(), "TIMER:100000:0:1:1");
}

#[test]
fn the_timer_stands_in_for_cycles_at_the_same_rate() {
    for name in [
        "CPU_CLK_UNHALTED",
        "cpu_clk_unhalted",
        "cycles",
        "CPU_CYCLES",
    ] {
        let spec = format!("{name}:5000000:0:0:1");
        let chosen = try_choose(&spec, SAMPLE, &skylake(), &no_counters()).unwrap();
        let choice = &chosen.events[0];
        assert!(choice.is_timer() && choice.encodings[0].exclude_kernel);
        assert_eq!(
            (choice.event.name.as_str(), choice.event.count),
            ("TIMER", 2_000_000)
        );
        assert_eq!(choice.event.stands_in_for.as_deref(), Some(name));
        assert!(
            chosen.notices[0]
                .to_string()
                .contains("no hardware counters")
        );
    }
}

#[test]
fn other_events_are_refused_with_those_that_work() {
    for (spec, purpose) in [
        ("INST_RETIRED", Purpose::Count),
        ("CPU_CLK_UNHALTED", Purpose::Count),
        ("INST_RETIRED:100000", SAMPLE),
    ] {
        assert_refused(
            try_choose(spec, purpose, &skylake(), &no_counters()),
            false,
            "this machine exposes no hardware counters.\nEvents that work here: TIMER, \
             PAGE_FAULTS, MAJOR_FAULTS, CONTEXT_SWITCHES, CPU_MIGRATIONS (see ophelp).",
        );
    }
}

#[test]
fn a_pmu_without_interrupts_still_counts() {
    let kernel = Kernel(|event, period| match (event.pmu, period) {
        (SOFTWARE, _) | (_, None) => 0,
        _ => libc::EOPNOTSUPP,
    });
    let host = skylake();
    assert!(try_choose("", SAMPLE, &host, &kernel).unwrap().events[0].is_timer());
    assert!(
        !try_choose("", Purpose::Count, &host, &kernel)
            .unwrap()
            .events[0]
            .is_timer()
    );
    assert_refused(
        try_choose("BRANCHES:9000", SAMPLE, &host, &kernel),
        false,
        "with ocount",
    );
}

#[test]
fn an_ordinary_user_gets_user_space_and_one_notice() {
    let (host, kernel) = (skylake(), paranoid(takes_all()));
    let chosen = try_choose("TIMER:100000,BRANCHES:9000:0:1:1", SAMPLE, &host, &kernel).unwrap();
    assert!(
        chosen
            .events
            .iter()
            .all(|choice| choice.event.excludes_kernel)
    );
    assert!(matches!(&chosen.notices[..], [only] if only.to_string().contains("user space only")));

    let asked_for = try_choose("TIMER:100000:0:0:1", SAMPLE, &host, &kernel).unwrap();
    assert!(asked_for.notices.is_empty());
    let in_a_guest = try_choose("", SAMPLE, &host, &paranoid(no_counters())).unwrap();
    assert!(in_a_guest.events[0].is_timer() && in_a_guest.notices.len() == 1);

    // Without the kernel these would count nothing.
    for spec in ["TIMER:100000:0:1:0", "CONTEXT_SWITCHES:1"] {
        assert_refused(
            try_choose(spec, SAMPLE, &host, &kernel),
            false,
            "perf_event",
        );
    }
}

#[test]
fn a_counted_timer_is_never_said_to_be_user_space_only() {
    let kernel = paranoid(no_counters());
    let count = |specs| try_choose(specs, Purpose::Count, &skylake(), &kernel).unwrap();
    assert!(count("").notices.is_empty() && !count("").events[0].event.excludes_kernel);
    let mixed = count("TIMER,PAGE_FAULTS").notices;
    let expected = "TIMER includes kernel time, but for PAGE_FAULTS the kernel's share is left out";
    assert!(matches!(&mixed[..], [only] if only.to_string().starts_with(expected)));
    assert!(
        count("PAGE_FAULTS").notices[0]
            .to_string()
            .contains("user space only")
    );

    let kernel_part = &count("TIMER:0:1:0").events[0];
    assert!(kernel_part.event.excludes_user && !kernel_part.event.excludes_kernel);
    assert_eq!(kernel_part.undivided_label(), "TIMER:0x0:1:1");
}

#[test]
fn forbidden_perf_events_are_not_blamed_on_the_counters() {
    let kernel = Kernel(|_, _| libc::EACCES);
    for spec in ["", "CYCLES:100000", "INST_RETIRED:100000"] {
        let text = "perf_event_open failed with Permission denied\n";
        assert_refused(try_choose(spec, SAMPLE, &skylake(), &kernel), false, text);
    }
    let listing = EventListing::of_machine(&skylake(), &kernel).unwrap();
    assert!(listing.remarks[0].starts_with("None of these"));
}

#[test]
fn precision_is_given_up_before_the_event() {
    let spec = "inst_retired:2000003:prec_dist";
    let whole = try_choose(spec, SAMPLE, &skylake(), &takes_all()).unwrap();
    let encoding = &whole.events[0].encodings[0];
    assert_eq!((encoding.config, encoding.precise_ip), (0x1c0, 2));

    let no_pebs = Kernel(|event, _| {
        if event.precise_ip > 0 {
            libc::EOPNOTSUPP
        } else {
            0
        }
    });
    let chosen = try_choose(spec, SAMPLE, &skylake(), &no_pebs).unwrap();
    assert_eq!(chosen.events[0].encodings[0].precise_ip, 0);
    assert!(
        chosen.notices[0]
            .to_string()
            .contains("cannot be sampled precisely")
    );
}

#[test]
fn an_exclusion_that_the_pmu_rejects_is_refused_by_name() {
    for errno in [libc::EINVAL, libc::EOPNOTSUPP, libc::EPERM] {
        let kernel = Kernel(|event, _| if event.exclude_kernel { errno } else { 0 });
        let result = try_choose("BRANCHES:0:0:1", Purpose::Count, &skylake(), &kernel);
        assert_refused(result, false, "Cannot count BRANCHES without the kernel");
    }
}

#[test]
fn guests_are_left_out_only_where_the_kernel_insists() {
    let insists = Kernel(|event, _| {
        if event.exclude_guest {
            0
        } else {
            libc::EOPNOTSUPP
        }
    });
    let chosen = try_choose("BRANCHES", Purpose::Count, &skylake(), &insists).unwrap();
    assert!(chosen.events[0].encodings[0].exclude_guest);
    let chosen = try_choose("BRANCHES", Purpose::Count, &skylake(), &takes_all()).unwrap();
    assert!(!chosen.events[0].encodings[0].exclude_guest);
}

#[test]
fn a_guests_listing_has_only_what_works() {
    let listing = EventListing::of_machine(&skylake(), &no_counters()).unwrap();
    let names: Vec<&str> = listing
        .events
        .iter()
        .map(|event| event.name.as_str())
        .collect();
    let software = [
        "TIMER",
        "PAGE_FAULTS",
        "MAJOR_FAULTS",
        "CONTEXT_SWITCHES",
        "CPU_MIGRATIONS",
    ];
    assert_eq!(names, software);
    assert!(listing.remarks[0].contains("no hardware counters"));
}
