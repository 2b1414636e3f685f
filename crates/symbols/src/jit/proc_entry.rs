//! What `/proc` tells of a process.

use std::fs;
use std::io;
use std::path::PathBuf;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use rustix::time::ClockId;

use super::clock::{SECOND, now};
use crate::descriptors::is_shortage;

/// A process's directory in `/proc`. All answers are empty once the process is gone.
#[derive(Clone, Copy)]
pub struct ProcEntry {
    /// The id in our pid namespace.
    pub tgid: u32,
    /// The name of the directory. It differs from `tgid` if `/proc` is an outer namespace's.
    proc_id: Option<u32>,
}

impl ProcEntry {
    pub fn new(tgid: u32, proc_id: Option<u32>) -> Self {
        Self { tgid, proc_id }
    }

    /// The entry `/proc/TGID`, unless `/proc` numbers processes otherwise than we do.
    pub fn in_our_namespace(tgid: u32) -> Self {
        let ours = std::process::id().to_string();
        let is_ours = fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*ours);
        Self::new(tgid, is_ours.then_some(tgid))
    }

    /// The process's root directory.
    pub fn root(self) -> Option<PathBuf> {
        Some(format!("/proc/{}/root", self.proc_id?).into())
    }

    /// The numbers on the line of the file `name` that begins with `key`.
    pub fn numbers<N: std::str::FromStr>(self, name: &str, key: &str) -> Vec<N> {
        let text = self.read(name).unwrap_or_default();
        let line = text.lines().find_map(|line| line.strip_prefix(key));
        let words = line.unwrap_or_default().split_whitespace();
        words.filter_map(|word| word.parse().ok()).collect()
    }

    /// Its real, effective, saved and file system user ids.
    pub fn users(self) -> Vec<u32> {
        self.numbers("status", "Uid:")
    }

    /// When it started, in clock ticks since the boot. That tells it from a later process with
    /// the same id. It is `None` once it has exited, and an error if descriptors ran out.
    pub fn start_ticks(self) -> io::Result<Option<u64>> {
        self.read("stat").map(|stat| start_ticks_in(&stat))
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

    /// A file that is missing reads as empty. The only error is a shortage of descriptors.
    fn read(self, name: &str) -> io::Result<String> {
        match self
            .proc_id
            .map(|id| fs::read(format!("/proc/{id}/{name}")))
        {
            Some(Ok(bytes)) => Ok(String::from_utf8_lossy(&bytes).into_owned()),
            Some(Err(error)) if is_shortage(&error) => Err(error),
            _ => Ok(String::new()),
        }
    }
}

fn start_ticks_in(stat: &str) -> Option<u64> {
    let (_, after_name) = stat.rsplit_once(") ")?;
    let fields: Vec<_> = after_name.split(' ').collect();
    let (state, threads, start) = (fields.first()?, fields.get(17)?, fields.get(19)?);
    // A first thread that has exited is a zombie even while the others run.
    let has_exited = ["Z", "X"].contains(state) && *threads == "1";
    start.parse().ok().filter(|_| !has_exited)
}

/// The second since 1970 in which a process started, or the one before it.
pub fn start_second(start_ticks: u64) -> i64 {
    let since_boot = start_ticks / rustix::param::clock_ticks_per_second();
    let age = now(ClockId::Boottime) / SECOND - since_boot as i64;
    // Rounding the three times to seconds can make the result one too late.
    now(ClockId::Realtime) / SECOND - age - 1
}
