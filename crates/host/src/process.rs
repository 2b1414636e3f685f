//! Running processes, as `/proc` shows them.

use std::os::fd::OwnedFd;
use std::time::Duration;

use crate::cpu_time::CpuTime;
use crate::procfs::{self, all_processes, proc_dir};
use crate::task_files::{read_stat, read_status};
use crate::thread::Thread;

/// A process at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Process {
    pub pid: u32,
    pub(crate) parent: u32,
    /// The start, in clock ticks since boot. It tells a process from a later one with the same pid.
    pub started: u64,
    ended: bool,
    is_exiting: bool,
    /// The time in user space. It includes the children that the process has waited for.
    pub user_time: Duration,
    kernel_time: Duration,
    /// The time in user space and in the kernel, without that of any child.
    pub own_time: Duration,
}

impl Process {
    pub fn find(pid: u32) -> Option<Self> {
        let stat = read_stat(&proc_dir(pid)?).ok()?;
        let time = stat.own_time + stat.children_time;
        Some(Self {
            pid,
            parent: procfs::our_pid(stat.parent).unwrap_or(0),
            started: stat.started,
            ended: stat.has_ended,
            is_exiting: stat.is_exiting,
            user_time: time.user,
            kernel_time: time.kernel,
            own_time: stat.own_time.total(),
        })
    }

    /// The name of the main thread of the process `pid`.
    pub fn name_of(pid: u32) -> Option<String> {
        let name = std::fs::read(proc_dir(pid)?.join("comm")).ok()?;
        Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
    }

    /// A child of ours that `/proc` does not show.
    pub(crate) fn unseen_child(pid: u32) -> Self {
        Self {
            pid,
            parent: std::process::id(),
            ..Self::default()
        }
    }

    /// The process that `tid` is a thread of.
    pub fn owning(tid: u32) -> Option<Self> {
        let has_thread = |&pid: &u32| Thread::find(pid, tid).is_some();
        Self::find(match procfs::has_our_ids() {
            true => read_status(&proc_dir(tid)?).ok()?.tgid.cast_unsigned(),
            false => all_processes().into_iter().find(has_thread)?,
        })
    }

    /// The time in user space and in the kernel together.
    pub fn cpu_time(&self) -> Duration {
        self.times().total()
    }

    pub(crate) fn times(&self) -> CpuTime {
        CpuTime {
            user: self.user_time,
            kernel: self.kernel_time,
        }
    }

    /// The process as it is now. `None` once its parent has waited for it.
    pub fn now(&self) -> Option<Self> {
        Self::find(self.pid).filter(|now| now.started == self.started)
    }

    /// Whether any process has this id. It is much cheaper than [`find`](Self::find).
    pub fn exists(pid: u32) -> bool {
        use rustix::process::{Pid, test_kill_process};
        Pid::from_raw(pid.cast_signed())
            .is_none_or(|pid| test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
    }

    /// Whether the main thread of the process `pid` has begun to exit, or is gone.
    pub fn is_exiting(pid: u32) -> bool {
        Self::find(pid).is_none_or(|process| process.is_exiting)
    }

    pub fn has_ended(&self) -> bool {
        self.now().is_none_or(|now| now.ended)
    }

    /// A descriptor that becomes readable when the process ends. Kernels before Linux 5.3 give none.
    pub fn end_notice(&self) -> Option<OwnedFd> {
        procfs::pidfd(self.pid)
    }

    /// The ids of a process's threads, in ascending order. The list is empty if the process has gone.
    pub fn threads_of(pid: u32) -> Vec<u32> {
        let mut ids = Vec::from_iter(Thread::all_of(pid).iter().map(|thread| thread.tid));
        ids.sort_unstable();
        ids
    }
}

/// Every process in our pid namespace, at one moment.
#[derive(Clone)]
pub struct ProcessList(Vec<Process>);

impl ProcessList {
    pub fn now() -> Self {
        Self(
            all_processes()
                .into_iter()
                .filter_map(Process::find)
                .collect(),
        )
    }

    /// Leaves out the `barred` processes, which cuts their children off from any ancestor.
    pub fn without(mut self, barred: impl Fn(&Process) -> bool) -> Self {
        self.0.retain(|process| !barred(process));
        self
    }

    /// The processes that are `chosen` and all their descendants, as far as they still run.
    pub fn descendants(self, chosen: impl Fn(&Process) -> bool) -> Vec<Process> {
        let Self(mut others) = self;
        let mut family: Vec<_> = others.extract_if(.., |process| chosen(process)).collect();
        let mut next = 0;
        while let Some(&parent) = family.get(next) {
            family.extend(others.extract_if(.., |process| process.parent == parent.pid));
            next += 1;
        }
        family.retain(|member| !member.ended);
        family
    }
}
