//! What reports call an event, and what kind of event it is.

use profile::{Event, Unit};

/// The event as operf takes it: `NAME:COUNT`, and any unit mask.
pub fn event_title(event: &Event) -> String {
    match event.unit_mask {
        0 => format!("{}:{}", event.name, event.count),
        mask => format!("{}:{}:{mask:#x}", event.name, event.count),
    }
}

/// Whether `event` is OProfile's timer interrupt, of which a sample tree records no details.
pub fn is_timer_interrupt(event: &Event) -> bool {
    event.cpu.id == "timer"
}

/// Whether `event` counts traced calls or their time, and so is no sampled event.
pub fn is_traced(event: &Event) -> bool {
    matches!(event.unit, Unit::Calls | Unit::CallTime)
}

/// Whether `event` counts each thread's nanoseconds, running or not.
pub fn is_wall_clock(event: &Event) -> bool {
    event.unit == Unit::WallTime
}
