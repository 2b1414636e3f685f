//! A copy of a binary in which the code that nobody asked for is zeros.
//!
//! objdump takes one range of addresses, and starting it costs as much as disassembling 100 kB. But
//! it skips zeros, so one run over such a copy costs only what it shows. Addresses, symbols and
//! relocations stay as they are, and so does the text of each instruction.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::{ControlFlow, Range};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use elf::{Elf, ElfInput};
use symbols::{Architecture, Binary};
use tempfile::NamedTempFile;

use crate::{Objdump, ObjdumpError};

/// The code that is kept after a range, which completes its last instruction and the one after that.
const TAIL: u64 = 32;
/// How many bytes before a range are filled with instructions that do nothing. objdump leaves up to
/// three zeros unskipped, and the instruction that it makes of them must not reach into the range.
const LEAD: usize = 16;
/// How much of the end of `.text` is kept. On POWER the stubs that lead to libraries lie there.
const KEPT_END: u64 = 1 << 16;
const NARROWEST_GAP: u64 = 128;
/// About how many bytes are copied in the time in which objdump disassembles one.
const COPIED_PER_DISASSEMBLED: u64 = 100;

pub(crate) struct Excerpt<'a> {
    copy: Binary,
    original: &'a Path,
    _file: NamedTempFile,
}

impl<'a> Excerpt<'a> {
    /// A copy that keeps the addresses in `wanted`, which are ordered by their starts. `None` if that
    /// would save no time or cannot be made, since `binary` itself serves as well.
    pub fn new(binary: &'a Binary, wanted: impl Iterator<Item = Range<u64>>) -> Option<Self> {
        let filler = match binary.architecture {
            Architecture::X86_64 | Architecture::I386 => 0x90,
            Architecture::S390x => 0x07,
            Architecture::Aarch64 | Architecture::PowerPc64 => 0,
            _ => return None,
        };
        let original = File::open(&binary.path).ok()?;
        let elf = Elf::parse(ElfInput::of_file(&original).ok()?).ok()?;
        let gaps = gaps(&elf, wanted)?;
        let skipped: u64 = gaps.iter().map(|gap| gap.end - gap.start).sum();
        if skipped < elf.input.size() / COPIED_PER_DISASSEMBLED {
            return None;
        }
        let mut file = NamedTempFile::new().ok()?;
        copy_around(&gaps, filler, &original, file.as_file_mut()).ok()?;
        Some(Self {
            copy: Binary {
                path: std::path::absolute(file.path()).ok()?,
                ..*binary
            },
            original: &binary.path,
            _file: file,
        })
    }

    /// Like [`Objdump::run`] on the whole original, for the wanted addresses.
    pub fn disassemble(
        &self,
        objdump: &Objdump,
        mut each: impl FnMut(Vec<u8>) -> ControlFlow<()>,
    ) -> Result<String, ObjdumpError> {
        let [copy, original] = [&*self.copy.path, &std::path::absolute(self.original)?]
            .map(|path| path.as_os_str().to_owned());
        let restored =
            |text: String| text.replace(&*copy.to_string_lossy(), &original.to_string_lossy());
        let ran = objdump.run(&self.copy, None, |line| {
            each(match line.strip_prefix(copy.as_bytes()) {
                Some(rest) => [original.as_bytes(), rest].concat(),
                None => line,
            })
        });
        ran.map(restored).map_err(|error| match error {
            ObjdumpError::Failed(complaint) => ObjdumpError::Failed(restored(complaint)),
            ObjdumpError::Missing {
                path,
                program,
                package,
            } => ObjdumpError::Missing {
                path: restored(path),
                program,
                package,
            },
            other => other,
        })
    }
}

/// The parts of the file that hold unwanted code. All but `.text` is kept, and so is its end:
/// objdump names the stubs that lead to libraries by reading their code.
fn gaps(elf: &Elf, wanted: impl Iterator<Item = Range<u64>>) -> Option<Vec<Range<u64>>> {
    let text = elf.section(".text").filter(|text| text.has_contents())?;
    (text.offset.checked_add(text.size)? <= elf.input.size()).then_some(())?;
    let (mut gaps, mut kept) = (Vec::new(), TAIL);
    for range in wanted {
        let start = match range.start.saturating_sub(text.address) {
            beyond if beyond >= text.size => text.size.saturating_sub(KEPT_END) & !3,
            start => start,
        };
        if start >= kept.saturating_add(NARROWEST_GAP) {
            gaps.push(text.offset + kept..text.offset + start);
        }
        kept = kept.max(range.end.saturating_sub(text.address).saturating_add(TAIL));
    }
    Some(gaps)
}

fn copy_around(gaps: &[Range<u64>], filler: u8, mut from: &File, to: &mut File) -> io::Result<()> {
    let mut position = from.seek(SeekFrom::Start(0))?;
    for gap in gaps {
        io::copy(&mut from.take(gap.start - position), to)?;
        to.seek(SeekFrom::Start(gap.end - LEAD as u64))?;
        to.write_all(&[filler; LEAD])?;
        position = from.seek(SeekFrom::Start(gap.end))?;
    }
    io::copy(&mut from, to).map(drop)
}
