//! The tasks or CPUs whose events are counted.

use std::path::PathBuf;

use host::Cgroup;

#[derive(Clone, Debug)]
pub enum RunMode {
    Command(PathBuf),
    System,
    Cgroup(Cgroup),
    Cpus(Vec<u32>),
    Processes(Vec<u32>),
    Threads(Vec<u32>),
}

impl RunMode {
    /// Whether the timer also runs while a CPU is idle.
    pub(crate) fn counts_idle_time(&self) -> bool {
        matches!(self, Self::System | Self::Cpus(_))
    }

    /// What the heading says was counted.
    pub fn subject(&self) -> String {
        match self {
            Self::Command(program) => {
                return profile::printable(&program.to_string_lossy()).into_owned();
            }
            Self::Cgroup(cgroup) => return format!("cgroup {}", profile::printable(cgroup.path())),
            Self::System => "the whole system",
            Self::Cpus(_) => "the specified CPU(s)",
            Self::Processes(_) => "the specified process(es)",
            Self::Threads(_) => "the specified thread(s)",
        }
        .to_owned()
    }
}
