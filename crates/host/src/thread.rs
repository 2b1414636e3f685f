//! One thread of a running process, as `/proc` shows it. Nothing here stops or wakes it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::process::numbered_entries;
use crate::procfs::{has_our_ids, our_id, proc_dir};

#[derive(Clone, Debug)]
pub struct Thread {
    pub tid: u32,
    directory: PathBuf,
}

impl Thread {
    /// There are none if the process has gone.
    pub fn all_of(pid: u32) -> Vec<Self> {
        let Some(tasks) = proc_dir(pid).map(|process| process.join("task")) else {
            return Vec::new();
        };
        let thread = |shown: u32| {
            Some(Self {
                tid: our_id(&tasks, shown)?,
                directory: tasks.join(shown.to_string()),
            })
        };
        let shown = numbered_entries(&tasks).into_iter();
        shown.filter_map(thread).collect()
    }

    pub fn find(pid: u32, tid: u32) -> Option<Self> {
        match has_our_ids() {
            true => Some(Self {
                tid,
                directory: proc_dir(pid)?.join(format!("task/{tid}")),
            }),
            false => Self::all_of(pid).into_iter().find(|t| t.tid == tid),
        }
    }

    /// The nanoseconds for which it has waited for a CPU, unless the kernel does not keep them.
    pub fn ready_total(&self) -> Option<u64> {
        let line = std::fs::read_to_string(self.directory.join("schedstat")).ok()?;
        let mut numbers = line.split_whitespace().map(|word| word.parse().ok());
        let (total, turns): (u64, u64) = (numbers.nth(1)??, numbers.next()??);
        (turns > 0).then_some(total)
    }

    /// This and [`memory`](Self::memory) need the permission to trace the thread.
    pub fn standing(&self) -> Option<Standing> {
        Standing::parse(&std::fs::read_to_string(self.directory.join("syscall")).ok()?)
    }

    /// Up to `most` bytes from `address` on, as far as they are mapped.
    pub fn memory(&self, address: u64, most: usize) -> Option<Vec<u8>> {
        let (memory, mut bytes) = (File::open(self.directory.join("mem")).ok()?, vec![0; most]);
        let read = memory.read_at(&mut bytes, address).ok()?;
        bytes.truncate(read);
        Some(bytes)
    }

    pub fn name(&self) -> Option<String> {
        let line = std::fs::read(self.directory.join("comm")).ok()?;
        Some(String::from_utf8_lossy(line.strip_suffix(b"\n")?).into_owned())
    }
}

/// What a thread is doing at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is on a CPU, or waits for one.
    Runnable,
    Blocked {
        stack_pointer: u64,
        address: u64,
    },
}

impl Standing {
    /// The line has the number and the arguments of a system call, if there is one, and then these.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().rev();
        let mut number = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        match (number(), number()) {
            (Some(address), Some(stack_pointer)) => Some(Self::Blocked {
                stack_pointer,
                address,
            }),
            _ => (line.trim() == "running").then_some(Self::Runnable),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_blocked_in_a_system_call_or_in_a_fault() {
        let blocked = Some(Standing::Blocked {
            stack_pointer: 0x7ffc,
            address: 0x401000,
        });
        for (line, standing) in [
            ("230 0x0 0x1 0x2 0x3 0x4 0x5 0x7ffc 0x401000\n", blocked),
            ("-1 0x7ffc 0x401000\n", blocked),
            ("running\n", Some(Standing::Runnable)),
            ("", None),
        ] {
            assert_eq!(Standing::parse(line), standing);
        }
    }
}
