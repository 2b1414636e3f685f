//! Running processes, as `/proc` shows them.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use rustix::process::{Resource, Rlimit};

use crate::Thread;
use crate::procfs::{self, proc_dir};

/// A process at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    /// When it started, in clock ticks since boot. It tells a process from a later one with its pid.
    pub started: u64,
    pub ended: bool,
    is_exiting: bool,
    /// Its time in user space, with that of the children that it has waited for.
    pub user_time: Duration,
    system_time: Duration,
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        let process = Self::parse(pid, &std::fs::read(proc_dir(pid)?.join("stat")).ok()?)?;
        Some(Self {
            parent: procfs::our_pid(process.parent).unwrap_or(0),
            ..process
        })
    }

    /// A child of ours that `/proc` does not show.
    pub fn unseen_child(pid: u32) -> Self {
        Self {
            pid,
            parent: std::process::id(),
            started: 0,
            ended: false,
            is_exiting: false,
            user_time: Duration::ZERO,
            system_time: Duration::ZERO,
        }
    }

    fn parse(pid: u32, stat: &[u8]) -> Option<Self> {
        // The command's name comes second, in parentheses, and may hold anything.
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<_> = after_name.split_whitespace().collect();
        let number = |field_in_proc5: usize| fields.get(field_in_proc5 - 3)?.parse::<u64>().ok();
        let time =
            |ticks| Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32;
        Some(Self {
            pid,
            parent: number(4)? as u32,
            started: number(22)?,
            // A main thread that has exited is a zombie while other threads still run.
            ended: matches!(fields[0], "Z" | "X") && number(20)? <= 1,
            is_exiting: number(9)? & libc::PF_EXITING as u64 != 0,
            user_time: time(number(14)? + number(16)?),
            system_time: time(number(15)? + number(17)?),
        })
    }

    /// The process that `tid` is a thread of.
    pub fn owning(tid: u32) -> Option<Self> {
        let pid = match procfs::has_our_ids() {
            true => *procfs::numbers(format!("/proc/{tid}/status"), "Tgid:").first()?,
            false => {
                (all_processes().into_iter()).find(|&pid| Self::threads_of(pid).contains(&tid))?
            }
        };
        Self::find(pid)
    }

    /// Its time in user space and in the kernel, with that of the children that it has waited for.
    pub fn cpu_time(&self) -> Duration {
        self.user_time + self.system_time
    }

    /// The same process as it is now, until its parent has waited for it.
    pub fn now(&self) -> Option<Self> {
        Self::find(self.pid).filter(|now| now.started == self.started)
    }

    /// Whether the main thread of the process `pid` has begun to exit, or is gone.
    pub fn is_exiting(pid: u32) -> bool {
        Self::find(pid).is_none_or(|process| process.is_exiting)
    }

    pub fn has_ended(&self) -> bool {
        self.now().is_none_or(|now| now.ended)
    }

    /// A descriptor that becomes readable when the process ends. There is none before Linux 5.3.
    pub fn end_notice(&self) -> Option<OwnedFd> {
        procfs::pidfd(self.pid)
    }

    /// The processes that are `chosen` and all their descendants, as far as they still run.
    pub fn descendants(chosen: impl Fn(&Self) -> bool) -> Vec<Self> {
        Self::descendants_without(chosen, |_| false)
    }

    /// Like [`descendants`](Self::descendants), where the `barred` ones are taken not to exist.
    pub fn descendants_without(
        chosen: impl Fn(&Self) -> bool,
        barred: impl Fn(&Self) -> bool,
    ) -> Vec<Self> {
        let all = all_processes().into_iter().filter_map(Self::find);
        let mut others: Vec<_> = all.filter(|process| !barred(process)).collect();
        let mut family: Vec<_> = others.extract_if(.., |process| chosen(process)).collect();
        let mut next = 0;
        while let Some(&parent) = family.get(next) {
            family.extend(others.extract_if(.., |process| process.parent == parent.pid));
            next += 1;
        }
        family.retain(|member| !member.ended);
        family
    }

    /// The ids of a process's threads, in ascending order. There are none if it has gone.
    pub fn threads_of(pid: u32) -> Vec<u32> {
        let mut ids = Vec::from_iter(Thread::all_of(pid).iter().map(|thread| thread.tid));
        ids.sort_unstable();
        ids
    }
}

/// The ids of all processes in our pid namespace.
pub fn all_processes() -> Vec<u32> {
    let shown = numbered_entries("/proc").into_iter();
    shown.filter_map(procfs::our_pid).collect()
}

/// How many more descriptors this process may open.
pub fn free_descriptors() -> usize {
    let limit = rustix::process::getrlimit(Resource::Nofile).current;
    let limit = limit
        .and_then(|limit| limit.try_into().ok())
        .unwrap_or(usize::MAX);
    match numbered_entries("/proc/self/fd").len() {
        // There was none left to list them with.
        0 => 0,
        open => limit.saturating_sub(open),
    }
}

pub fn numbered_entries(directory: impl AsRef<Path>) -> Vec<u32> {
    let entries = std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .map_while(Result::ok);
    let mut ids: Vec<_> = entries
        .filter_map(|e| e.file_name().to_str()?.parse().ok())
        .collect();
    ids.sort_unstable();
    ids
}

/// Allows as many descriptors as may be had. Call it after the command is forked, so that the
/// command keeps its own limit.
pub fn raise_descriptor_limit() {
    let hard = rustix::process::getrlimit(Resource::Nofile).maximum;
    let kernels = std::fs::read_to_string("/proc/sys/fs/nr_open").ok();
    let kernels = kernels.and_then(|text| text.trim().parse().ok());
    let set = |most| {
        let limit = Rlimit {
            current: most,
            maximum: most,
        };
        rustix::process::setrlimit(Resource::Nofile, limit)
    };
    // Only root may raise the hard limit, which is 4,096 on RHEL 7. If both attempts fail, running
    // out later names the limit.
    let _ = set(kernels.max(hard)).or_else(|_| set(hard));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stat(state: &str, threads: u32) -> Process {
        let fields = format!("{state} 5 0 0 0 0 0 0 0 0 0 0 0 0 0 20 0 {threads} 0 777 0");
        Process::parse(9, &[b"9 (a) R 1 \xff) ", fields.as_bytes()].concat()).unwrap()
    }

    #[test]
    fn a_name_cannot_pose_as_fields() {
        let process = stat("S", 1);
        assert_eq!(
            (process.parent, process.started, process.ended),
            (5, 777, false)
        );
    }

    #[test]
    fn a_process_outlives_its_main_thread() {
        assert!(!stat("Z", 2).ended);
        assert!(stat("Z", 1).ended);
    }
}
