//! Generates the tables of current CPUs from the event data in the kernel's source.
//!
//! Only facts are taken: names, codes, masks and counters. Each table starts with the events that
//! OProfile offers on that CPU, as far as they exist there, so that old command lines work.

mod kernel;
mod min_counts;
mod older;
mod write;
mod x86;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use events::CpuType;
use events::table::{AllowedCounters, EventDefinition, EventTable};

use kernel::KernelEvent;
use min_counts::{FREQUENT_MIN_COUNT, MIN_COUNT, S390_MIN_COUNT};

pub fn generate(kernel_source: &Path) -> Result<()> {
    let data = kernel_source.join("tools/perf/pmu-events/arch");
    for cpu in CpuType::all().filter(|cpu| cpu.table == Some(cpu.id) && cpu.number.is_none()) {
        let Some(directory) = kernel_directory(cpu.id) else {
            continue;
        };
        let facts = kernel::read(&data, &directory).with_context(|| format!("for {}", cpu.id))?;
        let current = match cpu.id.split_once('/') {
            Some(("i386" | "x86-64", _)) => x86::events(&facts, cpu.counters)?,
            _ => plain_events(&facts, &cpu)?,
        };
        let older = cpu.taken_for.map(EventTable::built_in).unwrap_or_default();
        let events = older::merge(older.events, current, &cpu);
        let path = crate::root().join(format!("events/{}.events", cpu.id));
        fs::write(&path, write::table(&directory, &events))?;
        println!("{}: {} events", cpu.id, events.len());
    }
    Ok(())
}

/// Where the kernel keeps a CPU type's events; `None` for a table that is not generated.
fn kernel_directory(id: &str) -> Option<String> {
    Some(match id.split_once('/')? {
        ("i386", "cometlake") => "x86/skylake".to_owned(),
        ("i386", name) => format!("x86/{name}"),
        ("x86-64", name) => format!("x86/amd{name}"),
        ("ppc64", name) => format!("powerpc/{name}"),
        ("s390", name) => format!("s390/cf_{name}"),
        ("arm", "armv8-neoverse-n2") => "arm64/arm/neoverse-n2-v2".to_owned(),
        ("arm", name) => format!(
            "arm64/arm/neoverse-{}",
            name.strip_prefix("armv8-neoverse-")?
        ),
        _ => return None,
    })
}

/// The events of a POWER, s390 or Arm CPU, which have a code and no unit masks.
fn plain_events(facts: &[KernelEvent], cpu: &CpuType) -> Result<Vec<EventDefinition>> {
    const FREQUENT: [&str; 5] = [
        "CPU_CYCLES",
        "INST_RETIRED",
        "PM_CYC",
        "PM_RUN_CYC",
        "PM_INST_CMPL",
    ];
    let mut events = BTreeMap::new();
    for fact in facts {
        let (name, code) = (fact.name(), fact.number("EventCode")?);
        let counters = match (cpu.id.starts_with("ppc64/"), code >> 16 & 0xf) {
            (false, _) => AllowedCounters::Any,
            // A POWER code holds its counter, from 1; without one it takes any programmable one.
            (true, 0) => AllowedCounters::Only(vec![0, 1, 2, 3]),
            (true, counter) => AllowedCounters::Only(vec![counter as u32 - 1]),
        };
        let min_count = match FREQUENT.contains(&name) {
            _ if cpu.id.starts_with("s390/") => S390_MIN_COUNT,
            true => FREQUENT_MIN_COUNT,
            false => MIN_COUNT,
        };
        let event = EventDefinition {
            name: name.to_owned(),
            code,
            counters,
            min_count,
            ..EventDefinition::default()
        };
        let order = if cpu.id.starts_with("ppc64/") {
            0
        } else {
            code
        };
        events.entry((order, name)).or_insert(event);
    }
    Ok(events.into_values().collect())
}
