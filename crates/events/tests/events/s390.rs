//! The counter and sampling facilities, behind a model of their drivers' rules.

use oprofile_events::{Encoding, Host, Opener, Purpose};
use tempfile::TempDir;

use crate::machines::*;

const CPUM_CF: u32 = 8;

/// The counter facility never samples. It can leave out the kernel for cycles and instructions,
/// and nothing otherwise. The sampling facility has the raw type, and samples only cycles.
fn facilities(has_sampler: bool) -> impl Opener {
    Kernel(move |event: &Encoding, period| {
        let is_limited = event.exclude_kernel || event.exclude_user;
        match (event.pmu, event.config, period) {
            (SOFTWARE, ..) => 0,
            (HARDWARE, 0, Some(_)) if has_sampler => 0,
            (_, _, Some(_)) => libc::ENOENT,
            (HARDWARE, 0 | 1, None) if event.exclude_user => libc::EOPNOTSUPP,
            (HARDWARE, 0 | 1, None) => 0,
            (CPUM_CF, ..) if is_limited => libc::EOPNOTSUPP,
            (CPUM_CF, ..) => 0,
            _ => libc::ENOENT,
        }
    })
}

fn machine(machine_type: &str) -> (Host, TempDir) {
    let devices = sysfs(&[
        ("cpum_cf/type", "8"),
        ("cpum_cf/format/event", "config:0-63"),
        ("cpum_cf/events/L1D_DIR_WRITES", "event=0x0004"),
        ("cpum_sf/type", "4"),
    ]);
    (Host::new(&s390(machine_type), devices.path()), devices)
}

#[test]
fn sampling_uses_the_facility_where_there_is_one_and_else_the_timer() {
    let (host, _devices) = machine("3931");
    let chosen = try_choose("", SAMPLE, &host, &facilities(true)).unwrap();
    let (event, encoding) = (&chosen.events[0].event, &chosen.events[0].encodings[0]);
    assert_eq!(
        (event.name.as_str(), event.count),
        ("CPU_CYCLES", 4_127_518)
    );
    assert_eq!((encoding.pmu, encoding.config), (HARDWARE, 0));

    for spec in ["", "CPU_CYCLES:5200000"] {
        assert!(
            try_choose(spec, SAMPLE, &host, &facilities(false))
                .unwrap()
                .events[0]
                .is_timer()
        );
    }
    let other = try_choose("INSTRUCTIONS:100000", SAMPLE, &host, &facilities(true));
    let text = "Profiling with INSTRUCTIONS is not supported.\nOnly CPU_CYCLES is allowed";
    assert_refused(other, true, text);
}

#[test]
fn the_count_is_the_one_that_the_facility_uses() {
    let (host, _devices) = machine("3931");
    let host = host.with_service_levels(
        "CPU-MF: Counter facility: version=3.7 authorization=002f\n\
         CPU-MF: Sampling facility: min_rate=20800 max_rate=170388400 cpu_speed=5200\n\
         CPU-MF: Sampling facility: mode=basic sample_size=32\n",
    );
    for (asked, used) in [
        (20_000, 20_800),
        (4_000_000, 4_000_000),
        (1_000_000_000, 170_388_400),
    ] {
        let spec = format!("CPU_CYCLES:{asked}");
        let chosen = try_choose(&spec, SAMPLE, &host, &facilities(true)).unwrap();
        assert_eq!(chosen.events[0].event.count, used);
        assert!(!chosen.events[0].counts_between_samples());
        let change = format!("CPU_CYCLES:{used} in place of {spec}");
        assert_eq!(
            chosen.notices.iter().any(|n| n.text().contains(&change)),
            asked != used
        );
    }

    // The timer has no such limits, also where it stands in.
    for spec in ["TIMER:1000000000", "CPU_CYCLES:5200000000"] {
        let chosen = try_choose(spec, SAMPLE, &host, &facilities(false)).unwrap();
        assert_eq!(chosen.events[0].event.count, 1_000_000_000);
        assert!(chosen.events[0].counts_between_samples());
    }
}

#[test]
fn call_graphs_use_the_timer() {
    let (host, _devices) = machine("3931");
    assert!(
        try_choose("", CALLGRAPH, &host, &facilities(true))
            .unwrap()
            .events[0]
            .is_timer()
    );
    let chosen = try_choose("CPU_CYCLES:5200000", CALLGRAPH, &host, &facilities(true)).unwrap();
    assert_eq!(chosen.events[0].event.count, 1_000_000);
    assert!(
        chosen.notices[0]
            .to_string()
            .contains("records no call chains")
    );
}

#[test]
fn whole_cpus_are_sampled_by_the_facility_only_on_request() {
    let (host, _devices) = machine("3931");
    let choose = |specs: &[String]| {
        let chosen = oprofile_events::choose_for_cpus(specs, SAMPLE, &host, &facilities(true));
        let chosen = chosen.unwrap();
        assert!(
            chosen
                .notices
                .last()
                .unwrap()
                .to_string()
                .contains("100 ms late")
        );
        chosen.events[0].clone()
    };
    assert!(choose(&[]).is_timer() && choose(&[]).is_default);
    assert!(!choose(&["CPU_CYCLES:5000000".into()]).is_timer());
}

#[test]
fn counting_uses_the_counter_facility() {
    // The z13's table lacks the extended events, but sysfs has them.
    for machine_type in ["2964", "8561"] {
        let (host, _devices) = machine(machine_type);
        let count = |spec| try_choose(spec, Purpose::Count, &host, &facilities(false));
        for (spec, expected) in [
            ("", (HARDWARE, 0, false)),
            ("INST_RETIRED", (HARDWARE, 1, false)),
            ("INSTRUCTIONS:0:0:1", (HARDWARE, 1, true)),
            ("L1D_DIR_WRITES", (CPUM_CF, 4, false)),
            ("r80", (CPUM_CF, 0x80, false)),
        ] {
            let on = &count(spec).unwrap().events[0].encodings[0];
            assert_eq!((on.pmu, on.config, on.exclude_kernel), expected, "{spec}");
        }
        assert_refused(
            count("CPU_CYCLES:0:1:0"),
            true,
            "just the kernel is not supported",
        );
        assert_refused(count("L1D_DIR_WRITES:0:0:1"), false, "without the kernel");
    }
}

#[test]
fn an_ordinary_user_can_count_only_what_has_a_user_space_counter() {
    let (host, _devices) = machine("8561");
    let count = |spec| try_choose(spec, Purpose::Count, &host, &paranoid(facilities(false)));
    assert!(
        count("INSTRUCTIONS").unwrap().events[0]
            .event
            .excludes_kernel
    );
    assert_refused(count("L1D_DIR_WRITES"), false, "Permission denied");
}
