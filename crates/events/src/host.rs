//! The machine that events are chosen for. Its table and its PMUs are read at first use.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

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
    table: OnceLock<EventTable>,
    pmus: OnceLock<Vec<Pmu>>,
}

impl Host {
    pub fn detect() -> Self {
        Self::new(&CpuInfo::this(), Path::new("/sys/bus/event_source/devices"))
    }

    /// The host that `machine` describes, whose PMUs are in the directory `devices`.
    pub fn new(machine: &CpuInfo, devices: &Path) -> Self {
        Self {
            mhz: machine.mhz(),
            perfmon_leaf: machine.perfmon_leaf,
            devices: Some(devices.to_owned()),
            ..Self::of_type(machine.cpu_type())
        }
    }

    /// A CPU type by itself, whatever this machine is.
    pub fn of_type(cpu_type: CpuType) -> Self {
        Self {
            cpu_type,
            mhz: 0.0,
            perfmon_leaf: None,
            devices: None,
            table: OnceLock::new(),
            pmus: OnceLock::new(),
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

    /// The PMUs that count the CPU's own events: one for each kind of core.
    pub(crate) fn core_pmus(&self) -> impl Iterator<Item = &Pmu> {
        self.pmus().iter().filter(|pmu| pmu.is_core)
    }

    pub(crate) fn cycles_per_second(&self) -> f64 {
        1e6 * if self.mhz > 0.0 {
            self.mhz
        } else {
            TYPICAL_MHZ
        }
    }
}
