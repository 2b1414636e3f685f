//! The PMUs that the kernel describes in sysfs: their fields and their named events.

use std::fs;
use std::path::{Path, PathBuf};

use perf_event_open_sys::bindings::PERF_TYPE_RAW;

use crate::Encoding;
use crate::cpu::Vendor;
use crate::table::Term;

/// A performance monitoring unit: a source of events that the kernel offers.
#[derive(Clone, Debug)]
pub(crate) struct Pmu {
    pub name: String,
    /// The `type` in `perf_event_attr` that selects this PMU.
    pub number: u32,
    /// Whether it counts the events of the CPU's table.
    pub is_core: bool,
    /// The CPUs that have it, if the kernel says.
    pub cpus: Option<Vec<u32>>,
    directory: Option<PathBuf>,
}

impl Pmu {
    /// The PMUs in the directory `devices`, by name, but with a hybrid CPU's big cores first.
    pub fn all(devices: &Path) -> Vec<Self> {
        let mut pmus: Vec<Self> = file_names(devices)
            .into_iter()
            .filter_map(|name| Self::read(devices.join(&name), name))
            .collect();
        pmus.sort_by_key(|pmu| pmu.name != "cpu_core");
        pmus
    }

    fn read(directory: PathBuf, name: String) -> Option<Self> {
        let cpus = read_line(&directory.join("cpus")).map(|list| {
            let ranges = list.split(',').filter_map(parse_range);
            ranges
                .flat_map(|(low, high)| low..=high)
                .collect::<Vec<_>>()
        });
        let has_cores = cpus.as_ref().is_some_and(|cpus| !cpus.is_empty());
        Some(Self {
            number: read_line(&directory.join("type"))?.parse().ok()?,
            is_core: has_cores || matches!(name.as_str(), "cpu" | "cpum_cf"),
            cpus,
            name,
            directory: Some(directory),
        })
    }

    /// A core PMU that sysfs does not describe.
    pub fn assumed(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            number: PERF_TYPE_RAW,
            is_core: true,
            cpus: None,
            directory: None,
        }
    }

    /// The events that this PMU lists. A file with a dot in its name is only a unit or a scale.
    pub fn event_names(&self) -> Vec<String> {
        let events = self.directory.iter().map(|path| path.join("events"));
        let names = events.flat_map(|events| file_names(&events));
        names.filter(|name| !name.contains('.')).collect()
    }

    /// The terms of the event `name`, or `None` if it is not listed or needs parameters.
    pub fn event(&self, name: &str) -> Option<Vec<Term>> {
        let terms = read_line(&self.directory.as_ref()?.join("events").join(name))?;
        terms
            .split(',')
            .map(|term| Term::parse(term.trim()))
            .collect()
    }

    /// Sets the fields that `terms` name. The error is the term that this PMU has no room for.
    pub fn encode<'a>(&self, terms: &'a [Term], vendor: Vendor) -> Result<Encoding, &'a Term> {
        let formats = self.directory.as_ref().map(|path| path.join("format"));
        let formats = formats.filter(|formats| formats.is_dir());
        let mut encoding = Encoding::default();
        for term in terms.iter().filter(|term| term.value != 0) {
            let format = match &formats {
                _ if term.field.starts_with("config") => Some(format!("{}:0-63", term.field)),
                Some(formats) => read_line(&formats.join(&term.field)),
                None => usual_format(&term.field, vendor).map(str::to_owned),
            };
            encoding = format
                .and_then(|format| with_field(encoding, &format, term.value))
                .ok_or(term)?;
        }
        Ok(encoding)
    }
}

/// What the kernel's `format` file for `field` would say, for a PMU that sysfs does not describe.
fn usual_format(field: &str, vendor: Vendor) -> Option<&'static str> {
    Some(match (field, vendor) {
        ("event", Vendor::Intel) => "config:0-7",
        ("event", Vendor::Amd) => "config:0-7,32-35",
        ("event", _) => "config:0-63",
        ("umask", Vendor::Intel) => "config:8-15,40-47",
        ("umask", _) => "config:8-15",
        ("edge", _) => "config:18",
        ("any", _) => "config:21",
        ("inv", _) => "config:23",
        ("cmask", _) => "config:24-31",
        ("offcore_rsp", _) => "config1:0-63",
        ("ldlat", _) => "config1:0-15",
        ("frontend", _) => "config1:0-23",
        _ => return None,
    })
}

/// Spreads `value` over the bits that `format` lists, lowest first. `None` if the value does not fit.
fn with_field(mut encoding: Encoding, format: &str, mut value: u64) -> Option<Encoding> {
    let (word, ranges) = format.split_once(':')?;
    let word = match word {
        "config" => &mut encoding.config,
        "config1" => &mut encoding.config1,
        "config2" => &mut encoding.config2,
        _ => return None,
    };
    for range in ranges.split(',') {
        let (low, high) = parse_range(range)?;
        for bit in low..=high {
            *word |= (value & 1).checked_shl(bit)?;
            value >>= 1;
        }
    }
    (value == 0).then_some(encoding)
}

fn parse_range(range: &str) -> Option<(u32, u32)> {
    let (low, high) = range.split_once('-').unwrap_or((range, range));
    Some((low.parse().ok()?, high.parse().ok()?))
}

fn read_line(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

fn file_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}
