//! A copy of kallsyms in `/run`, for the later recordings of the same boot. The kernel takes
//! longer to print the list than a recorder takes for all the rest of a short run.
//!
//! The file has a title line that says what it is a copy of, the size of the core's table, that
//! table, and the modules' lines. BPF programs come and go unnoticed, so it has none of them.

use std::fs::File;
use std::io::{Cursor, Write};
use std::path::Path;

use bytes::Bytes;
use elf::part_of;
use rustix::fs::{Access, Mode, OFlags};

use super::core_symbols::CoreSymbols;
use super::kallsyms::Kallsyms;
use super::mapped::map_if_private;
use super::modules;
use crate::{Rules, build_id};

const DIRECTORY: &str = "run";
const NAME: &str = "oprofile-kallsyms";
const FORMAT: u32 = 1;

pub(super) struct SavedList {
    pub core: CoreSymbols<Bytes>,
    pub modules: Kallsyms,
}

impl SavedList {
    /// Opens the copy, and first makes it if it is missing or stale. `landmark` is an address from the
    /// kernel's own list, because a container can have a boot id that is not the kernel's.
    pub fn open(root: &Path, landmark: u64) -> Option<Self> {
        let directory = root.join(DIRECTORY);
        rustix::fs::access(&directory, Access::WRITE_OK).ok()?;
        let title = title(root, landmark)?;
        let stored = map(&directory.join(NAME));
        stored
            .and_then(|file| Self::parse(&file, &title))
            .or_else(|| {
                let copy = make(root, &title)?;
                // A module may have come or gone while the list was read.
                self::title(root, landmark).filter(|now| *now == title)?;
                // Without the file, the next recording is only slower.
                let _ = store(&directory, &copy);
                Self::parse(&copy.into(), &title)
            })
    }

    fn parse(file: &Bytes, title: &str) -> Option<Self> {
        let (size, rest) = file.strip_prefix(title.as_bytes())?.split_first_chunk()?;
        let (start, size) = ((file.len() - rest.len()) as u64, u64::from_ne_bytes(*size));
        let core = part_of(file, start, size)?;
        let modules = part_of(file, start + size, rest.len() as u64 - size)?;
        Some(Self {
            core: CoreSymbols::from_bytes(&core)?,
            modules: Kallsyms::new(Cursor::new(modules), Rules::Full),
        })
    }
}

fn title(root: &Path, landmark: u64) -> Option<String> {
    let boot = std::fs::read_to_string(root.join("proc/sys/kernel/random/boot_id")).ok()?;
    let (boot, modules) = (boot.trim(), modules::describe_all(root)?);
    let build = build_id::in_notes_file(&root.join("sys/kernel/notes"));
    let build = build_id::hex(&build.unwrap_or_default());
    Some(format!("{FORMAT} {boot} {build} {landmark:x} {modules}\n"))
}

fn make(root: &Path, title: &str) -> Option<Vec<u8>> {
    let mut list = Kallsyms::open(root).ok()??;
    list.read_until(|_| false);
    let core = list.is_whole().then(|| list.core().to_bytes())?;
    let size = (core.len() as u64).to_ne_bytes();
    Some([title.as_bytes(), &size, &core, &list.lines_of_modules()].concat())
}

fn map(path: &Path) -> Option<Bytes> {
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    map_if_private(&file).ok()?
}

/// Writes the copy atomically. Only its owner may read it, for it tells where the kernel is.
#[allow(clippy::disallowed_methods, reason = "only root writes in /run")]
fn store(directory: &Path, copy: &[u8]) -> std::io::Result<()> {
    let mut draft = tempfile::NamedTempFile::with_prefix_in(NAME, directory)?;
    draft.write_all(copy)?;
    draft.persist(directory.join(NAME))?;
    Ok(())
}
