//! What `/proc` tells of a process.

use std::fs;
use std::path::PathBuf;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};
use rustix::time::ClockId;

use super::clock::{SECOND, now};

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
        let text = self.read(name);
        let line = text.lines().find_map(|line| line.strip_prefix(key));
        let words = line.unwrap_or_default().split_whitespace();
        words.filter_map(|word| word.parse().ok()).collect()
    }

    /// Its real, effective, saved and file system user ids.
    pub fn users(self) -> Vec<u32> {
        self.numbers("status", "Uid:")
    }

    /// When it started, in clock ticks since the boot. That tells it from a later process with
    /// the same id. `None` once it has exited.
    pub fn start_ticks(self) -> Option<u64> {
        let stat = self.read("stat");
        let (_, after_name) = stat.rsplit_once(") ")?;
        let fields: Vec<_> = after_name.split(' ').collect();
        let (state, threads, start) = (fields.first()?, fields.get(17)?, fields.get(19)?);
        // A first thread that has exited is a zombie even while the others run.
        let has_exited = ["Z", "X"].contains(state) && *threads == "1";
        start.parse().ok().filter(|_| !has_exited)
    }

    /// Whether any process has the id. Where `/proc` does not show it, the kernel is asked.
    pub fn exists(self) -> bool {
        if self.proc_id.is_some() {
            return self.start_ticks().is_some();
        }
        let pid = i32::try_from(self.tgid).ok().and_then(Pid::from_raw);
        pid.is_some_and(|pid| test_kill_process(pid) != Err(Errno::SRCH))
    }

    fn read(self, name: &str) -> String {
        let path = self.proc_id.map(|id| format!("/proc/{id}/{name}"));
        let bytes = path.and_then(|path| fs::read(path).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }
}

/// The second since 1970 in which a process started, or the one before it.
pub fn start_second(start_ticks: u64) -> i64 {
    let since_boot = start_ticks / rustix::param::clock_ticks_per_second();
    let age = now(ClockId::Boottime) / SECOND - since_boot as i64;
    // Rounding the three times to seconds can make the result one too late.
    now(ClockId::Realtime) / SECOND - age - 1
}
