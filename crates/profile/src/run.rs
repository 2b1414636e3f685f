//! One recording, and the facts about it.
//!
//! The profile file and JSON hold a run's facts as names and values. This file alone knows those
//! names; all other code uses the fields.

use std::fmt;
use std::time::Duration;

use crate::Conditions;

/// One recording. A profile has several after `--append` or a merge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// Nanoseconds since 1970. With `host`, it identifies the run.
    pub started: u64,
    /// The time up to which samples are included.
    pub ended: u64,
    /// False while it records, and for good if it was cut short.
    pub finished: bool,
    pub host: String,
    /// What was profiled, for people to read.
    pub command: Option<String>,
    /// How the command failed, such as `exited with status 1`.
    pub failure: Option<String>,
    /// Names the processes that the user may expect in the profile, but are not in it.
    pub not_profiled: Option<String>,
    /// Whether the state `blocked` of a wall-clock run includes the waits for a CPU.
    pub ready_counts_as_blocked: bool,
    pub shared_counters: Vec<SharedCounter>,
    /// The length of a session, if the run is one session of a continuous recording.
    pub rotation: Option<Duration>,
    /// The depth to which stacks were cut, if the profile outgrew its size limit.
    pub frames_kept: Option<usize>,
    pub conditions: Conditions,
    /// Names and values that are only for people to read, such as `kernel` and `stacks`.
    pub notes: Vec<(String, String)>,
}

/// An event that had a counter only part of the time. Its counts are scaled to make up for that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SharedCounter {
    pub event: String,
    pub percent: u8,
}

impl fmt::Display for SharedCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}%", self.event, self.percent)
    }
}

const COMMAND: &str = "command";
const FAILURE: &str = "failed";
const NOT_PROFILED: &str = "not profiled";
const READY_TIME: &str = "ready time";
const SHARED_COUNTERS: &str = "shared counters";
const ROTATION: &str = "rotation";
const FRAMES_KEPT: &str = "frames kept";

impl Run {
    /// The facts and then the notes, as names and values.
    pub fn settings(&self) -> Vec<(&str, String)> {
        let ready_time = || "counted as blocked".to_owned();
        let facts = [
            (COMMAND, self.command.clone()),
            (FAILURE, self.failure.clone()),
            (NOT_PROFILED, self.not_profiled.clone()),
            (READY_TIME, self.ready_counts_as_blocked.then(ready_time)),
            (SHARED_COUNTERS, self.shared_counters_text()),
            (ROTATION, self.rotation.map(|at| format!("every {at:?}"))),
            (FRAMES_KEPT, self.frames_kept.map(|depth| depth.to_string())),
        ];
        let facts = (facts.into_iter()).filter_map(|(name, value)| Some((name, value?)));
        let notes = (self.notes.iter()).map(|(name, value)| (name.as_str(), value.clone()));
        facts.chain(notes).collect()
    }

    /// Takes in one of another run's [`settings`](Self::settings).
    pub fn set(&mut self, name: String, value: String) {
        match name.as_str() {
            COMMAND => self.command = Some(value),
            FAILURE => self.failure = Some(value),
            NOT_PROFILED => self.not_profiled = Some(value),
            READY_TIME => self.ready_counts_as_blocked = true,
            SHARED_COUNTERS if let Some(all) = value.split(", ").map(shared_counter).collect() => {
                self.shared_counters = all;
            }
            ROTATION if let Some(interval) = interval(&value) => self.rotation = Some(interval),
            FRAMES_KEPT if let Ok(depth) = value.parse() => self.frames_kept = Some(depth),
            _ => self.notes.push((name, value)),
        }
    }

    /// The shared counters as a list such as `CYCLES 40%, LLC_MISSES 60%`, if there are any.
    pub fn shared_counters_text(&self) -> Option<String> {
        let all = Vec::from_iter(self.shared_counters.iter().map(ToString::to_string));
        (!all.is_empty()).then(|| all.join(", "))
    }
}

fn shared_counter(text: &str) -> Option<SharedCounter> {
    let (event, percent) = text.strip_suffix('%')?.rsplit_once(' ')?;
    Some(SharedCounter {
        event: event.to_owned(),
        percent: percent.parse().ok()?,
    })
}

fn interval(text: &str) -> Option<Duration> {
    let number = text.strip_prefix("every ")?.strip_suffix('s')?;
    let seconds = match number.strip_suffix('m') {
        Some(milliseconds) => milliseconds.parse::<f64>().ok()? / 1e3,
        None => number.parse().ok()?,
    };
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_names_and_values_become_fields_and_come_back_unchanged() {
        let stored = [
            ("command", "app --fast"),
            ("failed", "exited with status 1"),
            ("not profiled", "7, its children from before the attach"),
            ("ready time", "counted as blocked"),
            ("shared counters", "CYCLES 40%, LLC_MISSES 0%"),
            ("rotation", "every 1.5s"),
            ("frames kept", "64"),
            ("kernel", "3.10.0 x86_64"),
        ];
        let mut run = Run::default();
        for (name, value) in stored {
            run.set(name.into(), value.into());
        }
        assert_eq!(run.rotation, Some(Duration::from_millis(1500)));
        assert_eq!((run.shared_counters.len(), run.notes.len()), (2, 1));
        assert_eq!(
            run.settings(),
            stored.map(|(name, text)| (name, text.into()))
        );
        assert_eq!(interval("every 250ms"), Some(Duration::from_millis(250)));
    }
}
