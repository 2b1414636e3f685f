//! The lines that say what was counted, and what each column is.

use profile::Event;

use super::number::significant;
use super::style::printable;
use crate::{Axis, Column};

pub fn header_lines(columns: &[Column], axis: Axis) -> Vec<String> {
    let Some(first) = columns.first() else {
        return Vec::new();
    };
    let cpu = &first.event.cpu;
    let mut lines = vec![format!("CPU: {}", cpu.name)];
    if cpu.mhz > 0.0 {
        lines[0] += &format!(", speed {} MHz (estimated)", significant(cpu.mhz, false));
    }
    if axis != Axis::Event {
        lines.push(event_line(&first.event));
    }
    lines.extend(columns.iter().map(|column| match axis {
        Axis::Event => event_line(&column.event),
        Axis::Tgid => format!("Processes with a thread group ID of {}", axis.value(column)),
        Axis::Tid => format!("Processes with a thread ID of {}", axis.value(column)),
        Axis::Cpu => format!("Samples on CPU {}", axis.value(column)),
    }));
    lines.iter().map(printable).collect()
}

/// What the header of `first` would otherwise get wrong about the rows, which are `second`'s.
pub fn comparison_lines(first: &[Column], second: &[Column]) -> Vec<String> {
    let pairs = first.iter().zip(second);
    let changed = pairs.filter(|(before, after)| before.event.count != after.event.count);
    let mut lines: Vec<_> = changed
        .map(|(_, Column { event, .. })| {
            printable(format!(
                "The second profile counted {} with count {}; diff % compares shares",
                event.name, event.count
            ))
        })
        .collect();
    lines.dedup();
    lines
}

fn event_line(event: &Event) -> String {
    if crate::columns::is_timer_interrupt(event) {
        return "Profiling through timer interrupt".to_owned();
    }
    let or_none = |text: &str| {
        if text.is_empty() {
            "No description"
        } else {
            text
        }
        .to_owned()
    };
    let mut description = or_none(&event.description);
    if let Some(wanted) = &event.stands_in_for {
        description += &format!("; sampled in place of {wanted}");
    }
    format!(
        "Counted {} events ({description}) with a unit mask of {:#04x} ({}) count {}",
        event.name,
        event.unit_mask,
        or_none(&event.mask_description),
        event.count
    )
}
