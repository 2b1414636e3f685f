//! The CPU types, as `events/cpus.tsv` has them.

use crate::spec::parse_number;

static CPUS: &str = include_str!("../../../events/cpus.tsv");

/// A model or family of CPUs that share their events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuType {
    pub id: &'static str,
    pub name: &'static str,
    /// The type's number in sample files since OProfile 1.3, if OProfile knew the type.
    pub number: Option<u32>,
    /// The type's number before OProfile 1.0.
    pub old_number: Option<u32>,
    pub counters: u32,
    pub default_event: Option<DefaultEvent>,
    pub table: Option<&'static str>,
    /// The older type that OProfile takes this one for.
    pub taken_for: Option<&'static str>,
    signatures: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DefaultEvent {
    pub name: &'static str,
    pub count: u64,
    pub mask: u32,
}

/// Whose PMU a CPU has, which decides how events are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Vendor {
    Intel,
    Amd,
    Power,
    S390,
    Arm,
    Other,
}

impl CpuType {
    pub fn all() -> impl Iterator<Item = Self> {
        let rows = CPUS.lines().filter(|line| !line.starts_with('#'));
        rows.map(|row| Self::parse(row).expect("a test parses every row"))
    }

    /// The type with this id or number.
    pub fn find(id: &str) -> Option<Self> {
        let number = id.parse().ok();
        Self::all().find(|cpu| cpu.id == id || (number.is_some() && cpu.number == number))
    }

    /// The type whose signature matches most of `numbers`, or the generic type if none matches.
    pub(crate) fn with_signature(vendor: &str, numbers: &[u32]) -> Self {
        let matches = Self::all().filter_map(|cpu| {
            let signatures = cpu.signatures.split(' ');
            let lengths = signatures.filter_map(|text| matched_length(text, vendor, numbers));
            Some((lengths.max()?, cpu))
        });
        let best = matches.max_by_key(|(length, _)| *length);
        best.map_or_else(|| Self::find("generic").unwrap(), |(_, cpu)| cpu)
    }

    fn parse(row: &'static str) -> Option<Self> {
        let mut fields = row.split('\t');
        let mut next = || fields.next().filter(|&field| field != "-");
        Some(Self {
            id: next()?,
            name: next()?,
            number: next().and_then(|number| number.parse().ok()),
            old_number: next().and_then(|number| number.parse().ok()),
            counters: next()?.parse().ok()?,
            default_event: next().and_then(|event| {
                let mut parts = event.split(':');
                Some(DefaultEvent {
                    name: parts.next()?,
                    count: parse_number(parts.next()?)?,
                    mask: parts.next()?.parse().ok()?,
                })
            }),
            table: next(),
            taken_for: next(),
            signatures: next().unwrap_or_default(),
        })
    }

    pub(crate) fn vendor(&self) -> Vendor {
        match self.id.split_once('/') {
            Some(("i386", "athlon") | ("x86-64", _)) => Vendor::Amd,
            Some(("i386", _)) => Vendor::Intel,
            Some(("ppc64", _)) => Vendor::Power,
            Some(("s390", _)) => Vendor::S390,
            Some(("arm", _)) => Vendor::Arm,
            _ => Vendor::Other,
        }
    }

    pub(crate) fn in_profile(&self, mhz: f64) -> profile::Cpu {
        profile::Cpu {
            id: self.id.to_owned(),
            name: self.name.to_owned(),
            mhz,
        }
    }
}

/// How many of `numbers` the signature names, if it matches them. A signature is a vendor and some
/// leading numbers or ranges, in hexadecimal: `amd:19:40-5f`.
fn matched_length(signature: &str, vendor: &str, numbers: &[u32]) -> Option<usize> {
    let mut parts = signature.split(':');
    if parts.next() != Some(vendor) {
        return None;
    }
    let hex = |text| u32::from_str_radix(text, 16).ok();
    parts.try_fold(0, |length, part| {
        let (low, high) = part.split_once('-').unwrap_or((part, part));
        let range = hex(low)?..=hex(high)?;
        range.contains(numbers.get(length)?).then_some(length + 1)
    })
}
