//! A mapping as the kernel describes it, in a record or in `/proc/PID/maps`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use profile::{Offset, RuntimeAddr};

use unwind::{Backing, Code, Mapping, Region};

/// What the kernel says about a mapped file's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileId<'a> {
    BuildId(&'a [u8]),
    Inode {
        device: (u32, u32),
        number: u64,
        generation: u64,
    },
    Unknown,
}

/// A mapping whose code has not been looked for yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapped<'a> {
    pub pid: u32,
    pub start: RuntimeAddr,
    pub end: RuntimeAddr,
    pub offset: Offset,
    pub is_executable: bool,
    pub id: FileId<'a>,
    pub name: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MappedKind<'a> {
    File(&'a Path),
    /// A `memfd`, which may hold a program or a JIT compiler's output.
    Memory(&'a Path),
    Vdso,
    Anonymous,
}

impl<'a> Mapped<'a> {
    pub fn kind(&self) -> MappedKind<'a> {
        // The files that the kernel invents for shared and huge-page memory.
        const PSEUDO_FILES: [&[u8]; 4] = [b"//", b"/dev/zero", b"/anon_hugepage", b"/SYSV"];
        let name = self.name.strip_suffix(b" (deleted)").unwrap_or(self.name);
        let path = Path::new(OsStr::from_bytes(name));
        match name {
            b"[vdso]" => MappedKind::Vdso,
            _ if PSEUDO_FILES.iter().any(|prefix| name.starts_with(prefix)) => {
                MappedKind::Anonymous
            }
            _ if name.starts_with(b"/memfd:") => MappedKind::Memory(path),
            [b'/', ..] => MappedKind::File(path),
            _ => MappedKind::Anonymous,
        }
    }

    /// Whether a compiler may have made this mapping. The kernel's own have names in brackets.
    pub fn is_compilers(&self) -> bool {
        !self.name.starts_with(b"[") || self.name.starts_with(b"[anon") || self.name == b"[heap]"
    }

    /// The code of this mapping, taken as memory without a file.
    pub fn anonymous(&self) -> Arc<Code> {
        let label = match self.name {
            b"[heap]" => "[heap]",
            b"[stack]" => "[stack]",
            b"[vsyscall]" => "[vsyscall]",
            _ => "anon",
        };
        let last = RuntimeAddr(self.end.0.saturating_sub(1));
        let region = Region {
            label: label.to_owned(),
            start: self.start,
            last,
        };
        Code::new(Backing::Anonymous(region), self.pid, None)
    }

    /// This mapping, now that its `code` has been found.
    pub fn with_code(&self, code: Arc<Code>) -> Mapping {
        // The offset of a mapping without a file is its address, or anything else.
        let offset = if self.kind() == MappedKind::Vdso {
            Offset(0)
        } else {
            self.offset
        };
        Mapping {
            start: self.start,
            end: self.end,
            offset,
            code,
        }
    }
}

/// x86-64's page of code that all processes have, and that no record tells of. Up to
/// Linux 3.0, reading the time runs there.
pub(crate) fn vsyscall_page(pid: u32) -> Mapping {
    let mapped = Mapped {
        pid,
        start: RuntimeAddr(0xffff_ffff_ff60_0000),
        end: RuntimeAddr(0xffff_ffff_ff60_1000),
        offset: Offset(0),
        is_executable: true,
        id: FileId::Unknown,
        name: b"[vsyscall]",
    };
    mapped.with_code(mapped.anonymous())
}

/// The mappings in the text of `/proc/PID/maps`.
pub fn parse_maps(pid: u32, maps: &[u8]) -> impl Iterator<Item = Mapped<'_>> {
    maps.split(|&byte| byte == b'\n').filter_map(move |line| {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut next = || str::from_utf8(fields.next()?).ok();
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = next()?.split_once('-')?;
        let is_executable = next()?.contains('x');
        let offset = Offset(hex(next()?)?);
        let (major, minor) = next()?.split_once(':')?;
        let device = (hex(major)? as u32, hex(minor)? as u32);
        let id = FileId::Inode {
            device,
            number: next()?.parse().ok()?,
            generation: 0,
        };
        let name = fields.next().unwrap_or_default().trim_ascii_start();
        let (start, end) = (RuntimeAddr(hex(start)?), RuntimeAddr(hex(end)?));
        Some(Mapped {
            pid,
            start,
            end,
            offset,
            is_executable,
            id,
            name,
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn executable_lines_are_sorted_into_kinds() {
        let maps = b"1000-2000 r--p 00000000 fe:01 7     /bin/a b\n\
            2000-3000 r-xp 00001000 fe:01 7     /bin/a b (deleted)\n\
            4000-5000 rwxp 00000000 00:00 0 \n\
            5000-6000 r-xs 00000000 00:01 9     /memfd:jit (deleted)\n\
            6000-7000 rwxp 00000000 00:0f 3     /anon_hugepage (deleted)\n\
            7000-8000 r-xp 00000000 00:00 0     [vdso]\n";
        let mapped: Vec<_> = parse_maps(1, maps).filter(|m| m.is_executable).collect();
        let (start, end, offset) = (mapped[0].start.0, mapped[0].end.0, mapped[0].offset.0);
        assert_eq!((start, end, offset), (0x2000, 0x3000, 0x1000));
        assert_eq!(
            mapped.iter().map(Mapped::kind).collect::<Vec<_>>(),
            [
                MappedKind::File(Path::new("/bin/a b")),
                MappedKind::Anonymous,
                MappedKind::Memory(Path::new("/memfd:jit")),
                MappedKind::Anonymous,
                MappedKind::Vdso,
            ]
        );
    }
}
