//! The kernel's own accounts of user and system time, which `time` and `top` show.
//!
//! The counted CPU clock does not tell the two apart. These accounts do, by looking at each clock
//! tick which of them is running.

use std::time::Duration;

use crate::cgroup::Cgroup;
use crate::cpu_time::{CpuTime, duration_of_ticks};
use crate::process::{Process, ProcessList};
use crate::thread::Thread;

/// Follows the CPU time of a command, or of some processes, threads or CPUs.
///
/// The kernel keeps the time of a task that has ended only if its parent waits for it. So an account
/// can fall short of the counted clock, and the caller must compare the two.
#[derive(Debug)]
pub struct TimeAccount {
    /// Each member with its time at the last reading, which stands once the member has gone.
    members: Vec<(Member, CpuTime)>,
    /// The processes whose later children are in the account, with all their descendants.
    parents: Vec<u32>,
    /// The descendants that `parents` had before, which inherit no counter.
    older: Vec<Process>,
}

#[derive(Debug)]
enum Member {
    /// The children that this process has waited for.
    OurChildren,
    /// A process, and the children that it has waited for.
    Process(Process),
    Thread(Thread),
    Cpu(u32),
    Cgroup(CgroupAccount),
}

/// The time of all the groups that have had one name in turn, as a service's do at each restart.
#[derive(Debug)]
struct CgroupAccount {
    cgroup: Cgroup,
    /// The inode of the group that was read last.
    inode: Option<u64>,
    /// The time of the groups before that one.
    earlier: CpuTime,
}

impl CgroupAccount {
    /// `last` is the result of the last reading.
    fn read(&mut self, last: CpuTime) -> Option<CpuTime> {
        let (inode, time) = (self.cgroup.inode()?, self.cgroup.cpu_time()?);
        if self.inode.replace(inode) != Some(inode) {
            self.earlier = last;
        }
        Some(self.earlier + time)
    }
}

impl TimeAccount {
    /// The account of the child `pid` and all that it starts.
    pub fn of_command(pid: u32) -> Self {
        let mut account = Self::new([Member::OurChildren], vec![std::process::id()]);
        account.older.retain(|process| process.pid != pid);
        account
    }

    /// The account of the processes that have these threads, and of all that they start from now.
    pub fn of_processes(tids: &[u32]) -> Self {
        let mut processes: Vec<_> = tids.iter().copied().filter_map(Process::owning).collect();
        processes.sort_by_key(|process| process.pid);
        processes.dedup_by_key(|process| process.pid);
        let pids = processes.iter().map(|process| process.pid).collect();
        Self::new(processes.into_iter().map(Member::Process), pids)
    }

    /// The account of exactly these threads.
    pub fn of_threads(tids: &[u32]) -> Self {
        let member = |&tid| Thread::find(Process::owning(tid)?.pid, tid).map(Member::Thread);
        Self::new(tids.iter().filter_map(member), Vec::new())
    }

    /// The account of whole CPUs. A CPU that is idle is in the kernel.
    pub fn of_cpus(cpus: &[u32]) -> Self {
        Self::new(cpus.iter().copied().map(Member::Cpu), Vec::new())
    }

    /// The account of a cgroup. A group of version 1 keeps none, so its present processes stand in.
    pub fn of_cgroup(cgroup: &Cgroup) -> Self {
        if cgroup.cpu_time().is_none() {
            return Self::of_processes(&cgroup.processes());
        }
        let account = CgroupAccount {
            cgroup: cgroup.clone(),
            inode: None,
            earlier: CpuTime::default(),
        };
        Self::new([Member::Cgroup(account)], Vec::new())
    }

    fn new(members: impl IntoIterator<Item = Member>, parents: Vec<u32>) -> Self {
        let unread = |member| (member, CpuTime::default());
        let mut account = Self {
            members: members.into_iter().map(unread).collect(),
            parents,
            older: Vec::new(),
        };
        account.older = account.new_descendants();
        account
    }

    /// Notes the time of the members that can end, and whose accounts would vanish with them.
    pub fn watch(&mut self) {
        self.update(|member| !matches!(member, Member::OurChildren | Member::Cpu(_)));
    }

    /// The time so far. It includes some from before the account was made, so take differences.
    pub fn read(&mut self) -> CpuTime {
        let descendants = self.new_descendants();
        self.update(|_| true);
        let running = descendants.iter().filter_map(process_time);
        let members = self.members.iter().map(|&(_, time)| time);
        members.chain(running).sum()
    }

    fn update(&mut self, chosen: impl Fn(&Member) -> bool) {
        let system = std::cell::LazyCell::new(system_statistics);
        for (member, last) in self.members.iter_mut().filter(|(m, _)| chosen(m)) {
            let now = match member {
                Member::OurChildren => Some(waited_for_children()),
                Member::Process(process) => process_time(process),
                Member::Thread(thread) => thread.cpu_time(),
                Member::Cgroup(account) => account.read(*last),
                Member::Cpu(cpu) => CpuLine::find(&system, &format!("cpu{cpu}")).map(CpuLine::time),
            };
            *last = now.unwrap_or(*last);
        }
    }

    fn new_descendants(&self) -> Vec<Process> {
        if self.parents.is_empty() {
            return Vec::new();
        }
        let birth = |process: &Process| (process.pid, process.started);
        let is_older =
            |process: &Process| self.older.iter().any(|old| birth(old) == birth(process));
        ProcessList::now()
            .descendants(|process| self.parents.contains(&process.parent) && !is_older(process))
    }
}

fn waited_for_children() -> CpuTime {
    // SAFETY: zeros are valid for this struct of integers, which the call only fills in.
    CpuTime::of_usage(&unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    })
}

fn process_time(process: &Process) -> Option<CpuTime> {
    Some(process.now()?.times())
}

/// How long all of this machine's CPUs have been busy since boot.
#[derive(Clone, Copy, Debug)]
pub struct BusyTime {
    pub total: Duration,
    /// The part for which a hypervisor withheld the CPUs. A task's counted clock runs on meanwhile,
    /// but its accounts do not.
    pub stolen: Duration,
}

impl BusyTime {
    pub fn now() -> Self {
        let all = CpuLine::find(&system_statistics(), "cpu").unwrap_or_default();
        Self {
            total: duration_of_ticks(all.user + all.kernel + all.stolen),
            stolen: duration_of_ticks(all.stolen),
        }
    }
}

fn system_statistics() -> String {
    std::fs::read_to_string("/proc/stat").unwrap_or_default()
}

/// One CPU's line in `/proc/stat`, in ticks.
#[derive(Default)]
struct CpuLine {
    user: u64,
    kernel: u64,
    idle: u64,
    stolen: u64,
}

impl CpuLine {
    fn find(statistics: &str, name: &str) -> Option<Self> {
        let mut lines = statistics.lines();
        let line = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?;
        let [user, nice, system, idle, iowait, irq, softirq, stolen] =
            numbers(line.split_whitespace())?;
        Some(Self {
            user: user + nice,
            kernel: system + irq + softirq,
            idle: idle + iowait,
            stolen,
        })
    }

    fn time(self) -> CpuTime {
        CpuTime::from_ticks(self.user, self.kernel + self.idle)
    }
}

fn numbers<'a, const N: usize>(fields: impl Iterator<Item = &'a str>) -> Option<[u64; N]> {
    let numbers = fields.take(N).map_while(|field| field.parse().ok());
    numbers.collect::<Vec<_>>().try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cpu_is_in_the_kernel_unless_it_runs_a_program_or_is_stolen() {
        let statistics = "cpu  9 9 9 9 9 9 9 9 0 0\ncpu10 8 8 8 8 8 8 8 8 0 0\n\
                          cpu1 1 2 4 8 16 32 64 128 1 0\n";
        let time = |name| CpuLine::find(statistics, name).map(CpuLine::time);
        assert_eq!(time("cpu1"), Some(CpuTime::from_ticks(3, 124)));
        assert_eq!(time("cpu2"), None);
    }
}
