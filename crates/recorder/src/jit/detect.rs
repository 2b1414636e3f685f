//! Notices JIT compilers as their mappings arrive, which is while they can still be looked at.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use decode::{Mapped, MappedKind};
use runtimes::{Frames, Instance};
use symbols::jit::{JitProcess, is_dump};
use unwind::{Backing, Code};

use super::java::SharedJvm;

pub(crate) enum JitDiscovery {
    /// A process that has had a compiler since the time `since`.
    Process {
        pid: u32,
        since: u64,
        process: Box<JitProcess>,
        jvm: Arc<SharedJvm>,
    },
    /// A process has mapped its jitdump.
    Dump { pid: u32, time: u64, path: PathBuf },
}

struct Sighting {
    since: u64,
    jvm: Arc<SharedJvm>,
}

pub(crate) struct JitDetector {
    watched: HashMap<u32, Sighting>,
    has_monotonic_times: bool,
}

impl JitDetector {
    pub fn new(has_monotonic_times: bool) -> Self {
        Self {
            watched: HashMap::new(),
            has_monotonic_times,
        }
    }

    /// Adds to `found` what a mapping of `code` at `time` gives away. `runtime` is the one that
    /// the code holds.
    pub fn notice(
        &mut self,
        mapped: &Mapped<'_>,
        code: &Arc<Code>,
        runtime: Option<&Instance>,
        time: u64,
        found: &mut Vec<JitDiscovery>,
    ) {
        let pid = mapped.pid;
        let dump = match mapped.kind() {
            MappedKind::File(path) if is_dump(path) => Some(path.to_owned()),
            _ => None,
        };
        let is_jit_memory = matches!(code.backing, Backing::Anonymous(_)) && mapped.is_compilers();
        let library = runtime.and_then(|runtime| match &runtime.frames {
            Frames::OnStack(library) => Some(library),
            Frames::OnHeap(_) => None,
        });
        if dump.is_none() && !is_jit_memory && library.is_none() {
            return;
        }
        let Sighting { jvm, .. } = self.watched.entry(pid).or_insert_with(|| {
            let jvm = SharedJvm::new(pid, self.has_monotonic_times);
            found.push(JitDiscovery::Process {
                pid,
                since: time,
                process: Box::new(JitProcess::watch(pid)),
                jvm: jvm.clone(),
            });
            Sighting { since: time, jvm }
        });
        if is_jit_memory {
            code.set_memory_reader(super::memory::read);
            code.set_jvm(jvm.clone());
        } else if let Some(library) = library {
            jvm.set_library(library);
        }
        found.extend(dump.map(|path| JitDiscovery::Dump { pid, time, path }));
    }

    /// From `time` on, `pid` is another program. Records of different CPUs come in any order.
    pub fn forget(&mut self, pid: u32, time: u64) {
        if (self.watched.get(&pid)).is_some_and(|seen| seen.since < time) {
            self.watched.remove(&pid);
        }
    }
}
