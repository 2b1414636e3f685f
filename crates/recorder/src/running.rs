//! Processes whose records were never written or were lost, read from `/proc`.

use std::path::PathBuf;

use decode::Mapped;
use host::Thread;

/// A process's threads, program and mappings at one moment.
pub struct RunningProcess {
    pub(crate) pid: u32,
    /// The id and the name of each thread.
    pub(crate) threads: Vec<(u32, String)>,
    program: Option<PathBuf>,
    maps: Vec<u8>,
}

impl RunningProcess {
    /// `None` if the process has gone.
    pub fn read(pid: u32) -> Option<Self> {
        let named = |thread: &Thread| Some((thread.tid, thread.name()?));
        let threads = Vec::from_iter(Thread::all_of(pid).iter().filter_map(named));
        // A main thread that has exited shows nothing, though the others run on. A kernel thread
        // has nothing to show.
        let shown = std::fs::read_dir(host::proc_dir(pid)?.join("task"))
            .ok()?
            .find_map(|thread| {
                let thread = thread.ok()?.path();
                let file = |name| thread.join(name);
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

    pub(crate) fn mappings(&self) -> impl Iterator<Item = Mapped<'_>> {
        decode::parse_maps(self.pid, &self.maps).filter(|mapped| mapped.is_executable)
    }

    pub(crate) fn program(&self) -> Option<Mapped<'_>> {
        let path = self.program.as_ref()?.as_os_str().as_encoded_bytes();
        let lines: Vec<_> = path.split(|&byte| byte == b'\n').collect();
        let as_in_maps = lines.join(&br"\012"[..]);
        // All of its code may have been moved to anonymous memory.
        decode::parse_maps(self.pid, &self.maps).find(|mapped| mapped.name == as_in_maps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_with_a_newline_in_its_name_is_found() {
        let running = RunningProcess {
            pid: 1,
            threads: Vec::new(),
            program: Some("/a\nb".into()),
            maps: br"1000-2000 r-xp 00000000 fe:01 7 /a\012b".into(),
        };
        assert_eq!(running.program().map(|mapped| mapped.start.0), Some(0x1000));
    }
}
