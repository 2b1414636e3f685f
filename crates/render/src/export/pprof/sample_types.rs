//! What pprof's sample types are called. Profile stores go by these names: Pyroscope files a profile
//! under CPU if a name holds `cpu`, refuses a name with a dash, and cannot query one with a colon.

use analysis::event_title;
use profile::{Event, Unit};

/// What OProfile's tables and perf call a CPU's cycles, in upper case, beside `CPU_CLK_UNHALTED`.
const CYCLES: [&str; 6] = [
    "CPU_CYCLES",
    "CYCLES",
    "GLOBAL_POWER_EVENTS",
    "LS_NOT_HALTED_CYC",
    "PM_CYC",
    "PM_RUN_CYC",
];

/// The name and the unit of two types for each event: its samples, and the amount that they stand
/// for. A single timer gets the names of a Go CPU profile.
pub(super) fn sample_types(events: &[&Event]) -> Vec<(String, &'static str)> {
    let names = Vec::from_iter(events.iter().map(|event| amount_name(event)));
    let types = events.iter().zip(&names).flat_map(|(event, name)| {
        let name = match names.iter().filter(|&other| other == name).count() {
            1 => name.clone(),
            _ => identifier(&event_title(event)),
        };
        let samples = match events.len() {
            1 => "samples".to_owned(),
            _ => format!("{name}_samples"),
        };
        let unit = if event.unit.is_nanoseconds() {
            "nanoseconds"
        } else {
            "count"
        };
        [(samples, "count"), (name, unit)]
    });
    types.collect()
}

fn amount_name(event: &Event) -> String {
    let name = identifier(&event.name);
    match event.unit {
        Unit::WallTime => "wall".to_owned(),
        Unit::CpuTime => "cpu".to_owned(),
        Unit::Events if is_cycles(&name.to_uppercase()) => "cpu_cycles".to_owned(),
        Unit::Events | Unit::Calls | Unit::CallTime => name,
    }
}

fn is_cycles(name: &str) -> bool {
    // POWER's older tables list an event once for each group that it is in.
    let without_group = name.split_once("_GRP").map_or(name, |(event, _)| event);
    name.starts_with("CPU_CLK_UNHALTED") || CYCLES.contains(&without_group)
}

fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(events: &[(&str, u64)]) -> Vec<String> {
        let events = events.iter().map(|&(name, count)| Event {
            name: name.into(),
            count,
            ..Event::default()
        });
        let events = Vec::from_iter(events);
        let types = sample_types(&Vec::from_iter(&events));
        types.into_iter().map(|(name, _)| name).collect()
    }

    #[test]
    fn cycles_have_one_name_on_every_cpu() {
        for cycles in [
            "CPU_CLK_UNHALTED",
            "cpu_clk_unhalted",
            "cpu-cycles",
            "PM_RUN_CYC_GRP1",
        ] {
            assert_eq!(names(&[(cycles, 9)]), ["samples", "cpu_cycles"]);
        }
        let expected = [
            "cpu_cycles_samples",
            "cpu_cycles",
            "CYCLES_DIV_BUSY_samples",
            "CYCLES_DIV_BUSY",
        ];
        assert_eq!(names(&[("CYCLES", 9), ("CYCLES_DIV_BUSY", 9)]), expected);
    }

    #[test]
    fn names_are_distinct_and_have_neither_dashes_nor_colons() {
        let expected = ["a_b_1_samples", "a_b_1", "a_b_2_samples", "a_b_2"];
        assert_eq!(names(&[("a-b", 1), ("a-b", 2)]), expected);
        assert_eq!(names(&[("CYCLES", 1), ("PM_CYC", 1)])[3], "PM_CYC_1");
    }
}
