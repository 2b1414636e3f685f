//! The kernel's own accounts of user and system time, which `time` and `top` show.
//!
//! The counted CPU clock does not tell the two apart. These accounts do, by looking at each clock
//! tick which of them is running.

use std::path::{Path, PathBuf};
use std::time::Duration;

use host::process::numbered_entries;
use host::{Cgroup, Process, procfs};

/// CPU time, divided by where it was spent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    pub user: Duration,
    pub kernel: Duration,
}

impl CpuTime {
    pub fn total(self) -> Duration {
        self.user + self.kernel
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            user: self.user.saturating_sub(earlier.user),
            kernel: self.kernel.saturating_sub(earlier.kernel),
        }
    }

    fn from_ticks(user: u64, kernel: u64) -> Self {
        Self {
            user: duration(user),
            kernel: duration(kernel),
        }
    }
}

impl std::iter::Sum for CpuTime {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::default(), |sum, more| Self {
            user: sum.user + more.user,
            kernel: sum.kernel + more.kernel,
        })
    }
}

/// Follows the CPU time of a command, or of some processes, threads or CPUs.
///
/// It follows what their counters count only as far as the accounts allow: the time of a task that
/// ends is kept only if its parent waits for it. So compare its total with the counted clock.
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
    /// A thread, by its `stat` file.
    Thread(PathBuf),
    Cpu(u32),
    Cgroup(Cgroup),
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
        let member = |&tid| thread_stat_file(tid).map(Member::Thread);
        Self::new(tids.iter().filter_map(member), Vec::new())
    }

    /// The account of whole CPUs. A CPU that is idle is in the kernel.
    pub fn of_cpus(cpus: &[u32]) -> Self {
        Self::new(cpus.iter().copied().map(Member::Cpu), Vec::new())
    }

    /// The account of a cgroup. Where it keeps none, that of its present processes stands in.
    pub fn of_cgroup(cgroup: &Cgroup) -> Self {
        match cgroup.accounts() {
            Some(_) => Self::new([Member::Cgroup(cgroup.clone())], Vec::new()),
            None => Self::of_processes(&cgroup.processes()),
        }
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
                Member::Thread(stat_file) => thread_time(stat_file),
                Member::Cgroup(cgroup) => cgroup
                    .accounts()
                    .map(|[user, kernel]| CpuTime { user, kernel }),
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
        Process::descendants(|process| self.parents.contains(&process.parent) && !is_older(process))
    }
}

fn waited_for_children() -> CpuTime {
    // SAFETY: zeros are valid for this struct of integers, which the call only fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let [user, kernel] = [usage.ru_utime, usage.ru_stime]
        .map(|time| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000));
    CpuTime { user, kernel }
}

fn process_time(process: &Process) -> Option<CpuTime> {
    let now = process.now()?;
    Some(CpuTime {
        user: now.user_time,
        kernel: now.cpu_time() - now.user_time,
    })
}

/// A thread's own `stat` file. `/proc` may show the thread under another number than ours.
fn thread_stat_file(tid: u32) -> Option<PathBuf> {
    let tasks = procfs::proc_dir(Process::owning(tid)?.pid)?.join("task");
    let others = std::iter::once_with(|| numbered_entries(&tasks)).flatten();
    let mut numbers = [tid].into_iter().chain(others);
    let shown = numbers.find(|&shown| procfs::our_id(&tasks, shown) == Some(tid))?;
    Some(tasks.join(format!("{shown}/stat")))
}

fn thread_time(stat_file: &Path) -> Option<CpuTime> {
    const FIELDS_FROM_STATE_TO_UTIME: usize = 11;
    let stat = std::fs::read(stat_file).ok()?;
    // The thread's name comes before its state, in parentheses, and may hold anything.
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let [user, kernel] = numbers(
        after_name
            .split_whitespace()
            .skip(FIELDS_FROM_STATE_TO_UTIME),
    )?;
    Some(CpuTime::from_ticks(user, kernel))
}

/// The time for which a hypervisor has withheld this machine's CPUs, and the time for which they
/// were busy, that included. A task's counted clock runs on meanwhile, but its accounts do not.
pub fn stolen_and_busy_time() -> (Duration, Duration) {
    let all = CpuLine::find(&system_statistics(), "cpu").unwrap_or_default();
    let busy = all.user + all.kernel + all.stolen;
    (duration(all.stolen), duration(busy))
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

fn duration(ticks: u64) -> Duration {
    Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32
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
