//! Tells a CPython from its exported symbols, which stripping leaves alone.

use std::ops::Range;
use std::sync::Arc;

use elf::{Elf, ElfSegment, ElfSymbol, string_at};
use object::elf::SHT_DYNSYM;

use super::FrameReader;
use super::layout::{DEBUG_WORDS, Layout, Version};
use crate::{HashMap, Placement};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Unsupported {
    #[error("it is CPython {0}, and only 2.7 and 3.6 to 3.14 are known")]
    Version(Version),
    #[error("it is an old CPython, and only 2.7 and 3.6 to 3.14 are known")]
    Old,
    #[error("it is a free-threaded build of CPython")]
    FreeThreaded,
    #[error("it is a build of CPython that traces references")]
    TracesReferences,
    #[error("it is a 32-bit build of CPython")]
    Narrow,
    #[error("its CPython lacks the usual symbols")]
    Unusual,
}

const IN_EVERY_VERSION: &str = "PyEval_EvalFrameEx";
/// Before 3.11 no variable holds the version. Each of these symbols is new in its version.
const FIRST_SYMBOLS: [(&str, Version); 5] = [
    ("PyIter_Send", Version(3, 10)),
    ("PyCMethod_New", Version(3, 9)),
    ("PyCode_NewWithPosOnlyArgs", Version(3, 8)),
    ("_PyRuntime", Version(3, 7)),
    ("_PyEval_EvalFrameDefault", Version(3, 6)),
];

/// The file's CPython at link-time addresses. `None` if the file holds none.
pub(super) fn find(elf: &Elf) -> Option<Result<Placement, Unsupported>> {
    if rules_out(elf, IN_EVERY_VERSION) == Some(true) {
        return None;
    }
    let table = elf.symbols(SHT_DYNSYM).ok()??;
    let defined = table.iter().filter(|symbol| symbol.section.is_some());
    let named = defined.filter_map(|symbol| {
        let name = table.names.get(symbol.name as usize..)?;
        let is_pythons = name.starts_with(b"Py") || name.starts_with(b"_Py");
        is_pythons.then(|| (string_at(&name[..name.len().min(64)], 0), symbol))
    });
    let exports = Exports {
        elf,
        symbols: named.collect(),
    };
    exports.get(IN_EVERY_VERSION).map(|_| exports.placement())
}

/// Whether the Bloom filter of the loader's hash table shows that `name` is not exported. That
/// spares reading the symbols of a large program.
fn rules_out(elf: &Elf, name: &str) -> Option<bool> {
    let table = elf.contents_of(".gnu.hash")?;
    let (words, shift) = (elf.number(&table, 8, 4)?, elf.number(&table, 12, 4)?);
    let hash = u64::from(object::elf::gnu_hash(name.as_bytes()));
    let size = u64::from(elf.address_size());
    let position = (hash / (8 * size)).checked_rem(words)?;
    let word = elf.number(&table, 16 + position * size, size as usize)?;
    let hashes = [hash, hash.checked_shr(shift as u32)?];
    Some(
        hashes
            .iter()
            .any(|hash| word >> (hash % (8 * size)) & 1 == 0),
    )
}

struct Exports<'a> {
    elf: &'a Elf<'a>,
    symbols: HashMap<&'a [u8], ElfSymbol<'a>>,
}

impl Exports<'_> {
    fn get(&self, name: &str) -> Option<&ElfSymbol<'_>> {
        self.symbols.get(name.as_bytes())
    }

    fn first_of(&self, names: [&str; 2]) -> Result<&ElfSymbol<'_>, Unsupported> {
        let found = names.iter().find_map(|name| self.get(name));
        found.ok_or(Unsupported::Unusual)
    }

    /// The initial value of a variable.
    fn words<const N: usize>(&self, name: &str) -> Option<[u64; N]> {
        let symbol = self.get(name)?;
        let section = symbol.section?;
        let offset = (section.offset).checked_add(symbol.address.checked_sub(section.address)?)?;
        let bytes = self.elf.input.read(offset, 8 * N as u64).ok()?;
        let words = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        Vec::from_iter(words).try_into().ok()
    }

    fn version(&self) -> Result<Version, Unsupported> {
        if let Some([hex]) = self.words("Py_Version") {
            return Ok(Version((hex >> 24) as u8, (hex >> 16) as u8));
        }
        let has = |name| self.get(name).is_some();
        match FIRST_SYMBOLS.iter().find(|(name, _)| has(name)) {
            Some(&(_, version)) => Ok(version),
            None if has("PyString_Type") && has("PyCapsule_Type") => Ok(Version(2, 7)),
            None => Err(Unsupported::Old),
        }
    }

    fn layout(&self) -> Result<Layout, Unsupported> {
        if !self.elf.headers.is_64 {
            return Err(Unsupported::Narrow);
        }
        let version = self.version()?;
        let layout = Layout::of(version).ok_or(Unsupported::Version(version))?;
        if version < Version(3, 13) {
            // Such a build has two more words at the start of every object.
            return match self.get("_Py_ForgetReference") {
                Some(_) => Err(Unsupported::TracesReferences),
                None => Ok(layout),
            };
        }
        let words = self.words::<DEBUG_WORDS>("_PyRuntime");
        let words = words.filter(|words| words[0].to_ne_bytes() == *b"xdebugpy");
        match words.ok_or(Unsupported::Unusual)? {
            words @ [_, _, 0, ..] => Ok(layout.with_debug_offsets(&words)),
            _ => Err(Unsupported::FreeThreaded),
        }
    }

    fn placement(&self) -> Result<Placement, Unsupported> {
        let layout = self.layout()?;
        let root = self.first_of(["_PyRuntime", "_PyThreadState_Current"])?;
        let evaluator = self.first_of(["_PyEval_EvalFrameDefault", "PyEval_EvalFrameEx"])?;
        let start = self.elf.code_address(evaluator.address);
        let segments = self
            .elf
            .headers
            .segments
            .iter()
            .filter(|segment| segment.is_code);
        let span = |segment: &ElfSegment| {
            segment.address..segment.address.saturating_add(segment.file_size)
        };
        let join = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        let code = segments.map(span).reduce(join);
        let code = code.filter(|code| code.contains(&start));
        Ok(Placement {
            root: root.address,
            code: code.ok_or(Unsupported::Unusual)?,
            evaluator: start..start.saturating_add(evaluator.size),
            pattern: Arc::new(FrameReader::new(layout, root.address)),
        })
    }
}
