//! A CPU's events, and the text format that they are kept in (`events/README.md`).

use std::path::Path;

use crate::Error;
use crate::spec::parse_number;

static BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/tables.rs"));

/// All the events of one CPU type.
#[derive(Clone, Debug, Default)]
pub struct EventTable {
    /// The events in the order in which ophelp lists them. A name can occur more than once.
    pub events: Vec<EventDefinition>,
    /// The MMCR0, MMCR1 and MMCRA values of POWER7's event groups, by group number.
    pub groups: Vec<[u64; 3]>,
}

/// An event that a CPU offers, with its unit masks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EventDefinition {
    pub name: String,
    /// The code that ophelp prints and sample files hold.
    pub code: u64,
    pub counters: AllowedCounters,
    pub min_count: u64,
    pub mask_kind: MaskKind,
    /// The name or the number of the unit mask that is used when none is given.
    pub default_mask: String,
    pub masks: Vec<Mask>,
    /// The bit of CPUID leaf 0xA, EBX, that says that the CPU lacks this event.
    pub absent_bit: Option<u32>,
    /// The fields to set where the code alone does not encode the event.
    pub terms: Vec<Term>,
}

/// The hardware counters that can count an event.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum AllowedCounters {
    /// Each of the CPU's general counters.
    #[default]
    All,
    /// The table does not speak of counters.
    Any,
    Only(Vec<u32>),
}

/// How an event's unit masks may be chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MaskKind {
    #[default]
    None,
    /// There is only one mask.
    Mandatory,
    /// One of the masks is chosen.
    Exclusive,
    /// Several masks can be combined with OR.
    Bitmask,
}

/// A unit mask, which narrows an event to one of its forms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mask {
    pub name: Option<String>,
    pub value: u32,
    /// Whether samples are to be taken with PEBS.
    pub is_precise: bool,
    /// The PMU of the one kind of core that has this mask, on a hybrid CPU.
    pub pmu: Option<String>,
    /// The fields to set where the event's code and `value` alone do not encode the mask.
    pub terms: Vec<Term>,
}

/// A value for one of the fields that a PMU's sysfs `format` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub field: String,
    pub value: u64,
}

impl Term {
    pub fn new(field: &str, value: u64) -> Self {
        let field = field.to_owned();
        Self { field, value }
    }

    /// Reads `field=number`, or `field` for 1.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (field, value) = text.split_once('=').unwrap_or((text, "1"));
        Some(Self::new(field, parse_number(value)?))
    }
}

impl MaskKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Mandatory => "mandatory",
            Self::Exclusive => "exclusive",
            Self::Bitmask => "bitmask",
        }
    }
}

impl AllowedCounters {
    /// The counters that can be used, on a CPU that has `total`.
    pub fn allowed(&self, total: u32) -> Vec<u32> {
        match self {
            Self::All | Self::Any => (0..total).collect(),
            Self::Only(counters) => counters.clone(),
        }
    }
}

impl EventTable {
    /// The table `name` from `$OPROFILE_EVENTS_DIR` if it is there, else the built-in one.
    pub(crate) fn load(name: &str) -> Result<Self, Error> {
        let replacement = std::env::var_os("OPROFILE_EVENTS_DIR")
            .map(|directory| Path::new(&directory).join(format!("{name}.events")))
            .filter(|path| path.is_file());
        let Some(path) = replacement else {
            return Ok(Self::built_in(name));
        };
        std::fs::read(&path)
            .map_err(|error| error.to_string())
            .and_then(|bytes| Self::parse(&String::from_utf8_lossy(&bytes)))
            .map_err(|cause| Error::bad(format!("Cannot read {}: {cause}", path.display())))
    }

    /// The table that is compiled in under `name`, or an empty one if there is none.
    pub fn built_in(name: &str) -> Self {
        let found = BUILT_IN.iter().find(|(known, _)| *known == name);
        Self::parse(found.map_or("", |(_, text)| text)).expect("a test parses every table")
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut table = Self::default();
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            table = table
                .with_line(line)
                .ok_or_else(|| format!("line {} is not an event or a unit mask", index + 1))?;
        }
        Ok(table)
    }

    /// `None` if the line is malformed.
    fn with_line(mut self, line: &str) -> Option<Self> {
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        match words[..] {
            [] => {}
            [first, ..] if first.starts_with('#') => {}
            [name, value, ref rest @ ..] if line.starts_with([' ', '\t']) => {
                let mask = parse_mask(name, value, rest)?;
                self.events.last_mut()?.masks.push(mask);
            }
            ["group", number, mmcr0, mmcr1, mmcra] if number.parse() == Ok(self.groups.len()) => {
                let [mmcr0, mmcr1, mmcra] = [mmcr0, mmcr1, mmcra].map(parse_number);
                self.groups.push([mmcr0?, mmcr1?, mmcra?]);
            }
            _ => self.events.push(parse_event(&words)?),
        }
        Some(self)
    }
}

fn parse_event(words: &[&str]) -> Option<EventDefinition> {
    let [name, code, counters, min_count, rest @ ..] = words else {
        return None;
    };
    let counter = |number: &str| number.parse().ok().filter(|&number| number < u32::BITS);
    let mut event = EventDefinition {
        name: (*name).to_owned(),
        code: parse_number(code)?,
        counters: match *counters {
            "all" => AllowedCounters::All,
            "any" => AllowedCounters::Any,
            list => AllowedCounters::Only(list.split(',').map(counter).collect::<Option<_>>()?),
        },
        min_count: min_count.parse().ok()?,
        ..EventDefinition::default()
    };
    let mut rest = rest.iter();
    while let Some(&word) = rest.next() {
        let kinds = [MaskKind::Mandatory, MaskKind::Exclusive, MaskKind::Bitmask];
        if let Some(kind) = kinds.into_iter().find(|kind| kind.word() == word) {
            event.mask_kind = kind;
            event.default_mask = (*rest.next()?).to_owned();
        } else if let Some(bit) = word.strip_prefix("absent=") {
            event.absent_bit = Some(counter(bit)?);
        } else {
            event.terms.push(Term::parse(word)?);
        }
    }
    Some(event)
}

fn parse_mask(name: &str, value: &str, rest: &[&str]) -> Option<Mask> {
    let mut mask = Mask {
        name: (name != "-").then(|| name.to_owned()),
        value: parse_number(value)?.try_into().ok()?,
        ..Mask::default()
    };
    for &word in rest {
        if word == "pebs" {
            mask.is_precise = true;
        } else if let Some(pmu) = word.strip_prefix("pmu=") {
            mask.pmu = Some(pmu.to_owned());
        } else {
            mask.terms.push(Term::parse(word)?);
        }
    }
    Some(mask)
}

impl EventDefinition {
    /// An event that has no unit masks.
    pub(crate) fn plain(name: &str, code: u64, min_count: u64) -> Self {
        Self {
            name: name.to_owned(),
            code,
            min_count,
            ..Self::default()
        }
    }

    /// The name without the `_GRPn` that it has on POWER7.
    pub fn stem(&self) -> &str {
        self.group().map_or(&self.name, |(stem, _)| stem)
    }

    /// The two parts of a POWER7 name of the form `STEM_GRPn`.
    pub fn group(&self) -> Option<(&str, usize)> {
        let (stem, number) = self.name.rsplit_once("_GRP")?;
        Some((stem, number.parse().ok()?))
    }
}
