//! One thread of a running process, as `/proc` shows it. Nothing here stops or wakes it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use crate::cpu_time::CpuTime;
use crate::procfs::{has_our_ids, numbered_entries, our_id, our_pid, proc_dir};
use crate::task_files::read_stat;

#[derive(Clone, Debug)]
pub struct Thread {
    pub tid: u32,
    directory: PathBuf,
}

impl Thread {
    /// The threads of the process `pid`. The list is empty if the process has gone.
    pub fn all_of(pid: u32) -> Vec<Self> {
        Self::listed_in(pid).collect()
    }

    pub fn find(pid: u32, tid: u32) -> Option<Self> {
        match has_our_ids() {
            true => Some(Self {
                tid,
                directory: proc_dir(pid)?.join(format!("task/{tid}")),
            }),
            false => Self::listed_in(pid).find(|thread| thread.tid == tid),
        }
    }

    fn listed_in(pid: u32) -> impl Iterator<Item = Self> {
        let tasks = proc_dir(pid).map(|process| process.join("task"));
        tasks.into_iter().flat_map(|tasks| {
            numbered_entries(&tasks)
                .into_iter()
                .filter_map(move |shown| {
                    Some(Self {
                        tid: our_id(&tasks, shown)?,
                        directory: tasks.join(shown.to_string()),
                    })
                })
        })
    }

    pub(crate) fn cpu_time(&self) -> Option<CpuTime> {
        Some(read_stat(&self.directory).ok()?.own_time)
    }

    /// The processes that the thread has started. `None` if the kernel does not list them, or the
    /// thread has gone.
    pub fn children(&self) -> Option<Vec<u32>> {
        let list = std::fs::read_to_string(self.directory.join("children")).ok()?;
        let child = |shown: &str| our_pid(shown.parse().ok()?);
        Some(Vec::from_iter(list.split_whitespace().filter_map(child)))
    }

    /// The nanoseconds for which the thread has waited for a CPU, unless the kernel does not keep them.
    pub fn ready_total(&self) -> Option<u64> {
        let line = std::fs::read_to_string(self.directory.join("schedstat")).ok()?;
        let mut numbers = line.split_whitespace().map(|word| word.parse().ok());
        let (total, turns): (u64, u64) = (numbers.nth(1)??, numbers.next()??);
        (turns > 0).then_some(total)
    }

    /// Where the thread is. Like [`memory`](Self::memory), this needs the permission to trace it.
    pub fn standing(&self) -> Option<Standing> {
        Standing::parse(&std::fs::read_to_string(self.directory.join("syscall")).ok()?)
    }

    /// The letter that `ps` shows for the thread's state.
    pub fn state(&self) -> Option<char> {
        Some(read_stat(&self.directory).ok()?.state)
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
    /// The thread is on a CPU, or waits for one.
    Runnable,
    Blocked {
        stack_pointer: u64,
        address: u64,
        /// `None` in a page fault, or on the way back to user space.
        call: Option<SystemCall>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SystemCall {
    pub number: u32,
    /// The first two.
    pub arguments: [u64; 2],
}

impl Standing {
    /// A blocked thread's line ends with its stack pointer and its address. A system call's number
    /// and arguments may come before them.
    fn parse(line: &str) -> Option<Self> {
        let words = Vec::from_iter(line.split_whitespace());
        let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
        let call = || match words[..] {
            [call, first, second, _, _, ..] => Some(SystemCall {
                number: call.parse().ok()?,
                arguments: [number(first)?, number(second)?],
            }),
            _ => None,
        };
        match words[..] {
            [.., stack_pointer, address] => Some(Self::Blocked {
                stack_pointer: number(stack_pointer)?,
                address: number(address)?,
                call: call(),
            }),
            ["running"] => Some(Self::Runnable),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_blocked_in_a_system_call_or_in_a_fault() {
        let blocked = |call| {
            Some(Standing::Blocked {
                stack_pointer: 0x7ffc,
                address: 0x401000,
                call,
            })
        };
        let (number, arguments) = (230, [0, 1]);
        for (line, standing) in [
            (
                "230 0x0 0x1 0x2 0x3 0x4 0x5 0x7ffc 0x401000\n",
                blocked(Some(SystemCall { number, arguments })),
            ),
            ("-1 0x7ffc 0x401000\n", blocked(None)),
            ("running\n", Some(Standing::Runnable)),
            ("", None),
        ] {
            assert_eq!(Standing::parse(line), standing);
        }
    }
}
