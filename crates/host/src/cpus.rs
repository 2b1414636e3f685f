//! Which CPUs there are. They need not be numbered from 0, nor without gaps.

use std::io;

use crate::error::Error;

/// Far above any kernel's limit; it keeps a mistyped range from filling memory.
const HIGHEST_CPU: u32 = 1 << 20;

pub const ONLINE_CPUS_FILE: &str = "/sys/devices/system/cpu/online";

pub fn online_cpus() -> Result<Vec<u32>, Error> {
    std::fs::read_to_string(ONLINE_CPUS_FILE)
        .and_then(|list| parse_cpu_list(list.trim()).ok_or(io::ErrorKind::InvalidData.into()))
        .map_err(Error::during("read /sys/devices/system/cpu/online"))
}

/// All CPUs that can be online before the next boot.
pub fn possible_cpus() -> Option<Vec<u32>> {
    let list = std::fs::read_to_string("/sys/devices/system/cpu/possible").ok()?;
    parse_cpu_list(list.trim())
}

/// Whether the process `pid` may run on `cpu`. That is assumed if it cannot be told.
pub fn may_run_on(pid: u32, cpu: u32) -> bool {
    use rustix::thread::{CpuSet, sched_getaffinity};
    let allowed = sched_getaffinity(rustix::process::Pid::from_raw(pid.cast_signed()));
    cpu as usize >= CpuSet::MAX_CPU || allowed.map_or(true, |set| set.is_set(cpu as usize))
}

/// The CPUs of a list such as `0,2-5`, ascending and each once.
pub fn parse_cpu_list(list: &str) -> Option<Vec<u32>> {
    let mut cpus = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
        if first > last || last > HIGHEST_CPU {
            return None;
        }
        cpus.extend(first..=last);
    }
    cpus.sort_unstable();
    cpus.dedup();
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_may_have_gaps_and_overlaps() {
        assert_eq!(parse_cpu_list("8,2-4,3"), Some(vec![2, 3, 4, 8]));
        for bad in ["", "1,", "3-1", "a", "0-4294967295"] {
            assert_eq!(parse_cpu_list(bad), None, "{bad}");
        }
    }
}
