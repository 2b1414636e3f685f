//! The files `stat` and `status` of a process or a thread. No other code parses them.

use std::io;
use std::path::Path;

use procfs_core::process::Stat;
pub use procfs_core::process::Status as TaskStatus;
use procfs_core::{FromBufRead, FromRead};

use crate::cpu_time::CpuTime;

/// What a task's `stat` file tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskStat {
    /// The parent's id, as the mounted `/proc` numbers processes.
    pub parent: u32,
    /// When the task started, in clock ticks since boot.
    pub started: u64,
    /// Whether all threads have exited, so that only the exit status is left.
    pub has_ended: bool,
    pub is_exiting: bool,
    /// The letter that `ps` shows.
    pub state: char,
    pub own_time: CpuTime,
    /// The time of the children that the process has waited for.
    pub children_time: CpuTime,
}

/// Reads `stat` in a task's `directory`, such as `/proc/1` or `/proc/1/task/1`.
pub fn read_stat(directory: &Path) -> io::Result<TaskStat> {
    let bytes = std::fs::read(directory.join("stat"))?;
    let stat = Stat::from_read(&*bytes).map_err(io::Error::other)?;
    Ok(TaskStat {
        parent: stat.ppid.cast_unsigned(),
        started: stat.starttime,
        // A main thread that has exited is a zombie while other threads still run.
        has_ended: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
        is_exiting: stat.flags & libc::PF_EXITING.cast_unsigned() != 0,
        state: stat.state,
        own_time: CpuTime::from_ticks(stat.utime, stat.stime),
        children_time: CpuTime::from_ticks(
            stat.cutime.cast_unsigned(),
            stat.cstime.cast_unsigned(),
        ),
    })
}

/// Reads `status` in a task's `directory`.
pub fn read_status(directory: &Path) -> io::Result<TaskStatus> {
    let bytes = std::fs::read(directory.join("status"))?;
    // The task's name may be any bytes, and the parser takes only UTF-8.
    let text = String::from_utf8_lossy(&bytes);
    TaskStatus::from_buf_read(text.as_bytes()).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The name is no UTF-8, and looks like further fields.
    const NAME: &[u8] = b"a) R 1 \xff:)";

    fn directory_with(file: &str, parts: &[&[u8]]) -> tempfile::TempDir {
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join(file), parts.concat()).unwrap();
        directory
    }

    /// A line with the 44 fields that Linux 2.6.32 has.
    fn old_stat(state: &str, threads: u32) -> TaskStat {
        let fields = format!(
            ") {state} 5 9 9 0 -1 4202752 0 0 0 0 100 200 300 400 20 0 {threads} 0 777 0 0 \
             18446744073709551615 0 0 0 0 0 0 0 0 18446744073709551615 0 0 17 0 0 0 0 0 0\n"
        );
        read_stat(directory_with("stat", &[b"9 (", NAME, fields.as_bytes()]).path()).unwrap()
    }

    #[test]
    fn a_name_cannot_pose_as_fields() {
        let stat = old_stat("S", 1);
        assert_eq!((stat.parent, stat.started, stat.has_ended), (5, 777, false));
        assert_eq!(stat.own_time, CpuTime::from_ticks(100, 200));
        assert_eq!(stat.children_time, CpuTime::from_ticks(300, 400));
    }

    #[test]
    fn a_process_outlives_its_main_thread() {
        assert!(!old_stat("Z", 2).has_ended);
        assert!(old_stat("Z", 1).has_ended);
    }

    #[test]
    fn a_status_needs_only_the_lines_that_old_kernels_have() {
        let lines = "\nState:\tT (stopped)\nTgid:\t9\nPid:\t10\nPPid:\t5\nTracerPid:\t0\n\
                     Uid:\t1\t4000000000\t3\t4\nGid:\t5\t6\t7\t8\nUtrace:\t0\nFDSize:\t64\n\
                     Groups:\t4000000000 \nThreads:\t2\nSigQ:\t0/18446744073709551615\n\
                     SigPnd:\t0\nShdPnd:\t0\nSigBlk:\t0\nSigIgn:\t0\nSigCgt:\t0000000180000004\n\
                     CapInh:\t0\nCapPrm:\t0\nCapEff:\tffffffffffffffff\n";
        let directory = directory_with("status", &[b"Name:\t", NAME, lines.as_bytes()]);
        let status = read_status(directory.path()).unwrap();
        assert_eq!(
            (status.tgid, status.euid, status.egid),
            (9, 4_000_000_000, 6)
        );
        assert_eq!((status.nspid, status.seccomp), (None, None));
    }

    #[test]
    fn a_running_thread_may_have_any_name() {
        rustix::thread::set_name(c"\xff\n) Z\\:").unwrap();
        let this = Path::new("/proc/thread-self");
        assert!(!read_stat(this).unwrap().has_ended);
        assert_eq!(
            read_status(this).unwrap().euid,
            rustix::process::geteuid().as_raw()
        );
    }
}
