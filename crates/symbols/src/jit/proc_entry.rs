//! What `/proc` tells of a process.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use host::TaskStatus;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use rustix::time::ClockId;

use super::clock::{SECOND, Time, now};
use crate::descriptors::is_shortage;

/// A process's directory in `/proc`. All answers are empty once the process is gone.
#[derive(Clone, Copy)]
pub struct ProcEntry {
    /// The id in our pid namespace.
    pub tgid: u32,
    /// The name of the directory. It differs from `tgid` if `/proc` is an outer namespace's, and is
    /// `None` if `/proc` cannot show the process.
    pub proc_id: Option<u32>,
}

impl ProcEntry {
    pub fn of(tgid: u32) -> Self {
        let proc_id = host::proc_id(tgid);
        Self { tgid, proc_id }
    }

    /// The process's root directory.
    pub fn root(self) -> Option<PathBuf> {
        Some(self.directory()?.join("root"))
    }

    /// The process's memory, if we may trace the process.
    pub fn memory(self) -> Option<File> {
        File::open(self.directory()?.join("mem")).ok()
    }

    /// The process's real, effective, saved and file system user ids.
    pub fn users(self) -> Vec<u32> {
        let ids = |status: TaskStatus| vec![status.ruid, status.euid, status.suid, status.fuid];
        self.status().map(ids).unwrap_or_default()
    }

    /// The process's id in its own pid namespace.
    pub fn own_pid(self) -> u32 {
        let innermost = self.status().and_then(|status| status.nspid?.pop());
        innermost.map_or(self.tgid, i32::cast_unsigned)
    }

    /// How far the monotonic clock of the process's time namespace is ahead of the kernel's.
    pub fn clock_lead(self) -> Time {
        let read =
            |directory: PathBuf| std::fs::read_to_string(directory.join("timens_offsets")).ok();
        let offsets = self.directory().and_then(read).unwrap_or_default();
        let line = offsets
            .lines()
            .find_map(|line| line.strip_prefix("monotonic"));
        let numbers = line.unwrap_or_default().split_whitespace();
        let numbers = numbers.filter_map(|word| word.parse::<Time>().ok());
        numbers
            .zip([SECOND, 1])
            .map(|(count, unit)| count * unit)
            .sum()
    }

    /// When the process started, in clock ticks since the boot. That tells it from a later process
    /// with the same id. The result is `None` once it has exited, and an error if descriptors ran out.
    pub fn start_ticks(self) -> io::Result<Option<u64>> {
        match self
            .directory()
            .map(|directory| host::read_stat(&directory))
        {
            Some(Ok(stat)) => Ok((!stat.has_ended).then_some(stat.started)),
            Some(Err(error)) if is_shortage(&error) => Err(error),
            _ => Ok(None),
        }
    }

    /// Whether a process has the id, and has these `start_ticks` if they are given. Where `/proc`
    /// cannot tell, the kernel is asked about the id alone.
    pub fn is_running(self, start_ticks: Option<u64>) -> bool {
        if let (Some(_), Ok(found)) = (self.proc_id, self.start_ticks()) {
            return found.is_some() && (start_ticks.is_none() || start_ticks == found);
        }
        let pid = i32::try_from(self.tgid).ok().and_then(Pid::from_raw);
        pid.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
    }

    fn directory(self) -> Option<PathBuf> {
        Some(format!("/proc/{}", self.proc_id?).into())
    }

    fn status(self) -> Option<TaskStatus> {
        host::read_status(&self.directory()?).ok()
    }
}

/// The second since 1970 in which a process started, or the one before it.
pub fn start_second(start_ticks: u64) -> i64 {
    let since_boot = start_ticks / rustix::param::clock_ticks_per_second();
    let age = host::time_since_boot().as_secs() as i64 - since_boot as i64;
    // Rounding the three times to seconds can make the result one too late.
    now(ClockId::Realtime) / SECOND - age - 1
}
