//! Reads the JSON files under the kernel's `tools/perf/pmu-events/arch`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

/// One event's record. All its values are strings.
pub struct KernelEvent(Map<String, Value>);

impl KernelEvent {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    pub fn name(&self) -> &str {
        self.text("EventName").unwrap_or_default()
    }

    /// The number in a field, or 0 if the field is absent. If it lists several equivalent values,
    /// the first is taken.
    pub fn number(&self, key: &str) -> Result<u64> {
        let text = self.text(key).unwrap_or("0").to_lowercase();
        let first = text.split(',').next().unwrap_or_default().trim();
        let number = match first.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => first.parse(),
        };
        number.with_context(|| format!("{key} of {}", self.name()))
    }

    /// The kind of core that has the event, on a hybrid CPU.
    pub fn pmu(&self) -> Option<&str> {
        self.text("Unit").filter(|unit| unit.starts_with("cpu_"))
    }
}

/// The events of the CPU's cores in `directory`: no metrics, and nothing outside the core.
pub fn read(data: &Path, directory: &str) -> Result<Vec<KernelEvent>> {
    // Arm's cores refer by name to the events that the architecture defines.
    let architected = records(&data.join("arm64"))?;
    let mut events = Vec::new();
    for mut event in records(&data.join(directory))? {
        if let Some(name) = event.text("ArchStdEvent") {
            let mut known = architected.iter();
            let Some(known) = known.find(|known| known.name().eq_ignore_ascii_case(name)) else {
                continue;
            };
            event = KernelEvent(known.0.clone());
        }
        let unit = event.text("Unit").unwrap_or("cpu").to_lowercase();
        if !event.name().is_empty() && unit.starts_with("cpu") {
            events.push(event);
        }
    }
    Ok(events)
}

fn records(directory: &Path) -> Result<Vec<KernelEvent>> {
    let entries = fs::read_dir(directory).with_context(|| directory.display().to_string())?;
    let mut paths = Vec::new();
    for entry in entries {
        paths.push(entry?.path());
    }
    paths.retain(|path| path.extension().is_some_and(|end| end == "json"));
    paths.sort();

    let mut records = Vec::new();
    for path in paths {
        if let Value::Array(values) = serde_json::from_slice(&fs::read(&path)?)? {
            let objects = values.iter().filter_map(Value::as_object);
            records.extend(objects.cloned().map(KernelEvent));
        }
    }
    Ok(records)
}
