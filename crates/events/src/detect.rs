//! Tells the CPU type from what the machine says about itself.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;

use crate::CpuType;

const QEMU_ICE_LAKE: &str = "Intel Xeon Processor (Icelake)";

/// What a machine says about its processor.
#[derive(Clone, Debug, Default)]
pub struct CpuInfo {
    pub cpuinfo: String,
    /// EAX and EBX of CPUID leaf 0xA, which describes Intel's counters.
    pub perfmon_leaf: Option<(u32, u32)>,
    pub max_khz: Option<u64>,
}

impl CpuInfo {
    pub(crate) fn this() -> Self {
        let max_khz = fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
        Self {
            cpuinfo: read_cpuinfo(),
            perfmon_leaf: perfmon_leaf(),
            max_khz: max_khz.ok().and_then(|text| text.trim().parse().ok()),
        }
    }

    /// The type of this machine, whose PMUs are in the directory `devices`.
    pub(crate) fn cpu_type(&self, devices: &Path) -> CpuType {
        let (vendor, numbers) = match self.field("vendor_id") {
            // QEMU's Ice Lake server has the model number of a Tremont.
            Some("GenuineIntel") if self.field("model name") == Some(QEMU_ICE_LAKE) => {
                ("intel", vec![6, 0x6a])
            }
            Some("GenuineIntel") => ("intel", self.x86_numbers()),
            Some("AuthenticAMD" | "HygonGenuine") => ("amd", self.x86_numbers()),
            Some("IBM/S390") => ("s390", Vec::from_iter(self.s390_machine())),
            _ if self.field("CPU implementer").is_some() => ("arm", self.arm_numbers()),
            _ => match self.field("cpu").and_then(power_generation) {
                Some(mode) => ("power", Vec::from_iter(self.power_table(mode, devices))),
                None => ("unknown", Vec::new()),
            },
        };
        CpuType::with_signature(vendor, &numbers)
    }

    /// The clock speed in MHz, or 0 if the machine does not tell it.
    pub(crate) fn mhz(&self) -> f64 {
        let stated = ["cpu MHz", "cpu MHz static", "clock"]
            .into_iter()
            .find_map(|key| self.field(key)?.trim_end_matches("MHz").parse().ok());
        let mhz = self.max_khz.map(|khz| khz as f64 / 1e3).or(stated);
        mhz.filter(|mhz| mhz.is_normal() && *mhz > 0.0)
            .unwrap_or(0.0)
    }

    fn fields<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.cpuinfo.lines().filter_map(move |line| {
            let (name, value) = line.split_once(':')?;
            (name.trim() == key).then(|| value.trim())
        })
    }

    fn field<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        self.fields(key).next()
    }

    /// The family, model and stepping, to which the kernel has added CPUID's extended fields.
    fn x86_numbers(&self) -> Vec<u32> {
        let keys = ["cpu family", "model", "stepping"].into_iter();
        keys.map_while(|key| self.field(key)?.parse().ok())
            .collect()
    }

    fn s390_machine(&self) -> Option<u32> {
        let (_, rest) = self.cpuinfo.split_once("machine = ")?;
        hex(rest.split(|c: char| !c.is_ascii_hexdigit()).next()?)
    }

    /// The implementer and the part, as far as all cores have the same. Cores of several kinds
    /// share only the architected events.
    fn arm_numbers(&self) -> Vec<u32> {
        let common = |key| {
            let first = self.field(key)?;
            hex(first).filter(|_| self.fields(key).all(|value| value == first))
        };
        let keys = ["CPU implementer", "CPU part"].into_iter();
        keys.map_while(common).collect()
    }

    /// The generation whose own events can be used, or `None` for the architected ones. `mode` is
    /// the generation that programs see, which is older than the chip in a compatibility mode.
    ///
    /// The auxiliary vector would tell both, but a program with file capabilities may not read it.
    fn power_table(&self, mode: u32, devices: &Path) -> Option<u32> {
        let chip = match self.field("revision").and_then(power_version) {
            Some(version) => power_chip(version)?,
            None => mode,
        };
        // A kernel that is older than the chip drives it with the architected events alone. That
        // driver lacks the field `mark`, which each chip's own has from POWER8 on.
        let has_own_driver = devices.join("cpu/format/mark").exists();
        match (mode, chip) {
            (7, 8) | (8, 9) | (0x10, 0x11) if has_own_driver => Some(chip),
            _ => (mode == chip).then_some(chip),
        }
    }
}

/// The upper half of the processor version register, from a line such as `2.1 (pvr 004e 0201)`.
fn power_version(revision: &str) -> Option<u32> {
    hex(revision.split_once("(pvr ")?.1.get(..4)?)
}

/// The generation of the chip with this version, if we know it.
fn power_chip(version: u32) -> Option<u32> {
    match version {
        0x3f | 0x4a => Some(7),
        0x4b..=0x4d | 0x66 => Some(8),
        0x4e => Some(9),
        0x80 => Some(0x10),
        0x82 => Some(0x11),
        _ => None,
    }
}

/// The generation in a name such as `POWER9, altivec supported` or `power7+`. Its digits are read
/// as hexadecimal, like all numbers in signatures.
fn power_generation(name: &str) -> Option<u32> {
    let name = name.to_ascii_lowercase();
    let mut words = name
        .strip_prefix("power")?
        .split(|c: char| !c.is_ascii_digit());
    hex(words.next()?)
}

fn hex(text: &str) -> Option<u32> {
    u32::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// Reads `/proc/cpuinfo`; on x86 only its first processor, because the kernel is slow over each.
fn read_cpuinfo() -> String {
    let Ok(file) = File::open("/proc/cpuinfo") else {
        return String::new();
    };
    let lines = BufReader::new(file).lines().map_while(Result::ok);
    lines
        .take_while(|line| !(cfg!(target_arch = "x86_64") && line.is_empty()))
        .map(|line| line + "\n")
        .collect()
}

#[cfg(target_arch = "x86_64")]
fn perfmon_leaf() -> Option<(u32, u32)> {
    use std::arch::x86_64::__cpuid;
    let leaf = (__cpuid(0).eax >= 0xa).then(|| __cpuid(0xa))?;
    let has_version = leaf.eax & 0xff != 0;
    has_version.then_some((leaf.eax, leaf.ebx))
}

#[cfg(not(target_arch = "x86_64"))]
fn perfmon_leaf() -> Option<(u32, u32)> {
    None
}
