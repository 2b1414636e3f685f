//! Processes that were there before the recording, read from `/proc`.

use std::path::PathBuf;

use perf::Process;
use record::Mapped;

pub(super) struct Running {
    pub pid: u32,
    pub threads: Vec<u32>,
    program: Option<PathBuf>,
    maps: Vec<u8>,
}

impl Running {
    pub fn read(pid: u32) -> Option<Self> {
        let threads = Process::threads_of(pid);
        // A main thread that has exited shows nothing, though the others run on. A kernel thread
        // has nothing to show.
        let shown = threads.iter().find_map(|tid| {
            let file = |name| format!("/proc/{pid}/task/{tid}/{name}");
            let maps = std::fs::read(file("maps"))
                .ok()
                .filter(|maps| !maps.is_empty())?;
            Some((std::fs::read_link(file("exe")).ok(), maps))
        });
        let (program, maps) = shown.unwrap_or_default();
        (!threads.is_empty()).then_some(Self {
            pid,
            threads,
            program,
            maps,
        })
    }

    /// A process and its children. Those forked while we attached have inherited the events,
    /// and no record tells of their birth.
    pub fn with_children(pid: u32) -> Vec<Self> {
        let family = Process::descendants(|process| process.pid == pid);
        family
            .iter()
            .filter_map(|process| Self::read(process.pid))
            .collect()
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapped<'_>> {
        record::parse_maps(self.pid, &self.maps)
    }

    pub fn program(&self) -> Option<Mapped<'_>> {
        let path = self.program.as_ref()?.as_os_str().as_encoded_bytes();
        self.mappings().find(|mapped| mapped.name == path)
    }
}
