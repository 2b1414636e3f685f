//! The machine that events are chosen for. Its table and its PMUs are read at first use.

use std::fs;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use host::Tracefs;

use crate::cpu::Vendor;
use crate::sysfs::Pmu;
use crate::table::EventTable;
use crate::{CpuInfo, CpuType, Error};

/// Stands in for a clock speed that the machine does not tell.
const TYPICAL_MHZ: f64 = 3000.0;

/// This machine, or a CPU type by itself, with the events and PMUs that it has.
#[derive(Debug)]
pub struct Host {
    cpu_type: CpuType,
    mhz: f64,
    perfmon_leaf: Option<(u32, u32)>,
    /// The directory of the kernel's PMUs; `None` for a type that is only being looked at.
    devices: Option<PathBuf>,
    /// The counts that s390's sampling facility can sample at.
    facility_counts: Option<RangeInclusive<u64>>,
    table: OnceLock<EventTable>,
    pmus: OnceLock<Vec<Pmu>>,
    tracefs: OnceLock<io::Result<Tracefs>>,
}

impl Host {
    pub fn detect() -> Self {
        let host = Self::new(&CpuInfo::this(), Path::new("/sys/bus/event_source/devices"));
        if host.cpu_type.vendor() != Vendor::S390 {
            return host;
        }
        host.with_service_levels(&fs::read_to_string("/proc/service_levels").unwrap_or_default())
    }

    /// Takes the limits of s390's sampling facility from the text of `/proc/service_levels`.
    pub fn with_service_levels(self, text: &str) -> Self {
        let number = |key| {
            let mut words = text.split_ascii_whitespace();
            words.find_map(|word| word.strip_prefix(key)?.parse::<u64>().ok())
        };
        let limits = number("min_rate=").zip(number("max_rate="));
        let limits = limits.filter(|(least, most)| (1..=*most).contains(least));
        Self {
            facility_counts: limits.map(|(least, most)| least..=most),
            ..self
        }
    }

    /// The host that `machine` describes, whose PMUs are in the directory `devices`.
    pub fn new(machine: &CpuInfo, devices: &Path) -> Self {
        Self {
            mhz: machine.mhz(),
            perfmon_leaf: machine.perfmon_leaf,
            devices: Some(devices.to_owned()),
            ..Self::of_type(machine.cpu_type(devices))
        }
    }

    /// A CPU type by itself, whatever this machine is.
    pub fn of_type(cpu_type: CpuType) -> Self {
        Self {
            cpu_type,
            mhz: 0.0,
            perfmon_leaf: None,
            devices: None,
            facility_counts: None,
            table: OnceLock::new(),
            pmus: OnceLock::new(),
            tracefs: OnceLock::new(),
        }
    }

    pub fn cpu(&self) -> profile::Cpu {
        self.cpu_type.in_profile(self.mhz)
    }

    pub fn cpu_type(&self) -> &CpuType {
        &self.cpu_type
    }

    /// The number of general counters.
    pub fn counters(&self) -> u32 {
        let reported = self.perfmon_leaf.map(|(eax, _)| eax >> 8 & 0xff);
        let reported = reported.filter(|count| (1..u32::BITS).contains(count));
        reported.unwrap_or(self.cpu_type.counters)
    }

    /// The CPU type's events, less those that CPUID says are missing.
    pub fn table(&self) -> Result<&EventTable, Error> {
        if let Some(table) = self.table.get() {
            return Ok(table);
        }
        let mut table = match self.cpu_type.table {
            Some(name) => EventTable::load(name)?,
            None => EventTable::default(),
        };
        let absent = self.perfmon_leaf.map_or(0, |(_, ebx)| ebx);
        let is_absent = |bit| absent >> bit & 1 == 1;
        table
            .events
            .retain(|event| !event.absent_bit.is_some_and(is_absent));
        Ok(self.table.get_or_init(|| table))
    }

    pub(crate) fn pmus(&self) -> &[Pmu] {
        self.pmus
            .get_or_init(|| self.devices.as_deref().map(Pmu::all).unwrap_or_default())
    }

    /// The error gives the cause and the cure.
    pub(crate) fn tracefs(&self) -> Result<&Tracefs, String> {
        if self.devices.is_none() {
            return Err(
                "tracepoints belong to a kernel, not to a CPU type.\nLeave out --cpu-type".into(),
            );
        }
        let opened = self.tracefs.get_or_init(Tracefs::open);
        opened.as_ref().map_err(Tracefs::explain_failure)
    }

    /// The PMUs that count the CPU's own events: one for each kind of core.
    pub(crate) fn core_pmus(&self) -> impl Iterator<Item = &Pmu> {
        self.pmus().iter().filter(|pmu| pmu.is_core)
    }

    /// The count that s390's sampling facility uses, in silence, when it is asked for `count`.
    pub(crate) fn facility_count(&self, count: u64) -> u64 {
        let limits = self.facility_counts.as_ref();
        limits.map_or(count, |limits| count.clamp(*limits.start(), *limits.end()))
    }

    pub(crate) fn cycles_per_second(&self) -> f64 {
        1e6 * if self.mhz > 0.0 {
            self.mhz
        } else {
            TYPICAL_MHZ
        }
    }
}
