//! The lines that say what was counted, and what each column is.

use analysis::{Column, Dimension, Intervals, SampleSelection, Scope, is_wall_clock, seconds};
use profile::{Event, LabelKey};

use super::number::significant;
use super::style::printable;

/// The lines above a table whose columns differ in `dimension`.
pub fn header_lines(columns: &[Column], dimension: Dimension) -> Vec<String> {
    let Some(first) = columns.first() else {
        return Vec::new();
    };
    let cpu = &first.event.cpu;
    let mut lines = vec![format!("CPU: {}", cpu.name)];
    if cpu.mhz > 0.0 {
        lines[0] += &format!(", speed {} MHz (estimated)", significant(cpu.mhz, false));
    }
    if dimension != Dimension::Event {
        lines.push(event_line(&first.event));
    }
    lines.extend(columns.iter().map(|column| {
        let value = column.value_text(dimension);
        match dimension {
            Dimension::Event => event_line(&column.event),
            Dimension::Process => format!("Processes with a thread group ID of {value}"),
            Dimension::ThreadId => format!("Processes with a thread ID of {value}"),
            Dimension::Cpu => format!("Samples on CPU {value}"),
            _ => format!("Samples of {}", column.title(dimension)),
        }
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

/// The time and the labels that a profile was cut down to.
pub fn scope_lines(scope: &Scope) -> Vec<String> {
    let mut lines = Vec::from_iter(scope.window.iter().map(|time| format!("Time: {time}")));
    if !scope.label_words.is_empty() {
        let words = scope.label_words.join(" ");
        lines.push(printable(format!("Only the samples of {words}")));
    }
    lines
}

/// The selection's scope and, for the wall clock, what time its samples stand for. There are no such
/// lines for a report that OProfile could have made.
pub fn selection_lines(selection: &SampleSelection) -> Vec<String> {
    let (mut lines, columns) = (scope_lines(&selection.scope), &selection.columns);
    // That a table of calls has only calls goes without saying.
    let leaves_out = |by: &Dimension| by.is_partial() && *by != Dimension::Label(LabelKey::Call);
    if let Some(by) = selection.query.group_by.filter(leaves_out) {
        lines.push(format!("Only the samples whose {} is recorded", by.name()));
    }
    if columns.iter().any(|column| is_wall_clock(&column.event)) {
        let time = selection.samples.iter().fold(0_u64, |sum, sample| {
            let event = &columns[sample.column].event;
            let period = if is_wall_clock(event) { event.count } else { 0 };
            sum.saturating_add(sample.count.saturating_mul(period))
        });
        lines.push(format!(
            "Wall-clock time: {} s, added up over threads; it is not CPU time",
            seconds(time)
        ));
    }
    lines
}

/// How wide the intervals of a report by time are.
pub fn interval_line(intervals: &Intervals) -> String {
    let mut line = format!("Intervals of {} s", seconds(intervals.width));
    if intervals.width > intervals.widest_slice {
        line += &format!(
            "; time:FROM..TO zooms in, down to {} s",
            seconds(intervals.widest_slice)
        );
    }
    line
}

fn event_line(event: &Event) -> String {
    if analysis::is_timer_interrupt(event) {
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
