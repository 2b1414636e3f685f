//! Notices JIT compilers as their mappings arrive, which is while they can still be looked at.

use std::collections::HashMap;
use std::path::PathBuf;

use decode::{Mapped, MappedKind};
use symbols::jit::{JitProcess, is_dump};
use unwind::{Backing, Code};

pub(crate) enum JitDiscovery {
    /// A process that has had a compiler since the time `since`.
    Process {
        pid: u32,
        since: u64,
        process: Box<JitProcess>,
    },
    /// A process has mapped its jitdump.
    Dump { pid: u32, time: u64, path: PathBuf },
}

#[derive(Default)]
pub(crate) struct JitDetector {
    watched_since: HashMap<u32, u64>,
}

impl JitDetector {
    /// Adds to `found` what a mapping of `code` at `time` gives away.
    pub fn notice(
        &mut self,
        mapped: &Mapped<'_>,
        code: &Code,
        time: u64,
        found: &mut Vec<JitDiscovery>,
    ) {
        let pid = mapped.pid;
        let dump = match mapped.kind() {
            MappedKind::File(path) if is_dump(path) => Some(path.to_owned()),
            _ => None,
        };
        let is_jit_memory = matches!(code.backing, Backing::Anonymous(_)) && mapped.is_compilers();
        if is_jit_memory {
            code.set_memory_reader(super::memory::read);
        }
        if dump.is_some() || is_jit_memory {
            self.watched_since.entry(pid).or_insert_with(|| {
                found.push(JitDiscovery::Process {
                    pid,
                    since: time,
                    process: Box::new(JitProcess::watch(pid)),
                });
                time
            });
        }
        found.extend(dump.map(|path| JitDiscovery::Dump { pid, time, path }));
    }

    /// From `time` on, `pid` is another program. Records of different CPUs come in any order.
    pub fn forget(&mut self, pid: u32, time: u64) {
        if (self.watched_since.get(&pid)).is_some_and(|&since| since < time) {
            self.watched_since.remove(&pid);
        }
    }
}
