//! What files of format version 1 hold in another way. Their events have no unit, and their labels
//! have three fixed keys.

use std::sync::Arc;

use profile::{LabelKey, Labels, State, Unit};

use super::defect::Defect;
use super::wire::{OUT_OF_RANGE, Reader};

/// The unit of an event that was stored without one, here or in OProfile's sample tree. The timer
/// of OProfile's old driver has the count 0, which is no time.
pub fn implied_unit(name: &str, count: u64) -> Unit {
    match name {
        "TIMER" if count > 0 => Unit::CpuTime,
        "WALL_CLOCK" if count > 0 => Unit::WallTime,
        _ => Unit::Events,
    }
}

/// Reads one set of labels, whose thread and cgroup are among `values`.
pub fn labels(input: &mut Reader, values: &[Arc<str>]) -> Result<Labels, Defect> {
    let states = [State::Running, State::Ready, State::Blocked].map(|state| state.name().into());
    let mut labels = Labels::default();
    for (key, values) in [
        (LabelKey::Thread, values),
        (LabelKey::Cgroup, values),
        (LabelKey::State, &states),
    ] {
        if let Some(index) = input.optional()? {
            labels = labels.with(key, values.get(index as usize).ok_or(OUT_OF_RANGE)?.clone());
        }
    }
    Ok(labels)
}
