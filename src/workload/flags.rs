//! The flags that say what is profiled, and how its stacks are found.

use std::path::PathBuf;

use recorder::Unwind;

#[derive(Debug, clap::Args)]
pub struct TargetFlags {
    /// Profile running processes, until they end or the profiler is interrupted
    #[arg(short, long, value_delimiter = ',', value_parser = pid)]
    pub pid: Vec<u32>,
    /// With --pid, also profile the descendants that are already running
    #[arg(long)]
    pub children: bool,
    /// Profile every process, until the command ends or the profiler is interrupted
    #[arg(short, long)]
    pub system_wide: bool,
    /// Like --system-wide, for a cgroup and those below it: a path, a directory or a systemd unit
    #[arg(long, value_name = "PATH")]
    pub cgroup: Option<PathBuf>,
}

impl TargetFlags {
    pub fn is_empty(&self) -> bool {
        self.pid.is_empty() && !self.children && !self.system_wide && self.cgroup.is_none()
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum UnwindFlag {
    /// Like dwarf if the sampling rate allows it, else like fp
    Auto,
    /// The kernel follows frame pointers
    Fp,
    /// From call-frame information, on a copy of the top of the stack
    Dwarf,
}

impl From<UnwindFlag> for Unwind {
    fn from(flag: UnwindFlag) -> Self {
        match flag {
            UnwindFlag::Auto => Self::Auto,
            UnwindFlag::Fp => Self::FramePointers,
            UnwindFlag::Dwarf => Self::Dwarf,
        }
    }
}

fn pid(text: &str) -> Result<u32, &'static str> {
    (text.parse()).map_err(|_| "give the numbers of processes, such as 1234 or 1234,1240")
}
