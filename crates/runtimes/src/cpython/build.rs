//! Tells a CPython from its exported symbols, which stripping leaves alone.

use std::ops::Range;

use elf::{Elf, ElfSegment, ElfSymbol, string_at};
use object::elf::SHT_DYNSYM;

use super::layout::{DEBUG_WORDS, Layout, Version};
use crate::HashMap;

/// A program or a library that holds a CPython whose frames can be read.
#[derive(Clone, Debug)]
pub struct Build {
    /// The placement at link-time addresses.
    linked: Placement,
    /// Where in the file the evaluator begins.
    evaluator_offset: u64,
}

/// Where a CPython is in a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub layout: Layout,
    /// The address of the variable from which the threads are found.
    pub root: u64,
    /// The machine code of the whole file.
    pub code: Range<u64>,
    /// The function that runs bytecode.
    pub evaluator: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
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

/// Before 3.11 no variable holds the version. Each of these symbols is new in its version.
const FIRST_SYMBOLS: [(&str, Version); 5] = [
    ("PyIter_Send", Version(3, 10)),
    ("PyCMethod_New", Version(3, 9)),
    ("PyCode_NewWithPosOnlyArgs", Version(3, 8)),
    ("_PyRuntime", Version(3, 7)),
    ("_PyEval_EvalFrameDefault", Version(3, 6)),
];

impl Build {
    /// `None` if the file holds no CPython.
    pub fn of(elf: &Elf) -> Option<Result<Self, Unsupported>> {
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
        exports.get("PyEval_EvalFrameEx").map(|_| exports.build())
    }

    /// Where this CPython is in a process that maps the file, from `offset` on, at `addresses`.
    /// `None` unless that mapping holds the evaluator.
    pub fn placed(&self, addresses: Range<u64>, offset: u64) -> Option<Placement> {
        let distance = self.evaluator_offset.checked_sub(offset)?;
        let evaluator = addresses.start.checked_add(distance)?;
        let bias = evaluator.wrapping_sub(self.linked.evaluator.start);
        let moved =
            |range: &Range<u64>| range.start.wrapping_add(bias)..range.end.wrapping_add(bias);
        addresses.contains(&evaluator).then(|| Placement {
            layout: self.linked.layout,
            root: self.linked.root.wrapping_add(bias),
            code: moved(&self.linked.code),
            evaluator: moved(&self.linked.evaluator),
        })
    }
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

    fn build(&self) -> Result<Build, Unsupported> {
        let layout = self.layout()?;
        let root = self.first_of(["_PyRuntime", "_PyThreadState_Current"])?;
        let evaluator = self.first_of(["_PyEval_EvalFrameDefault", "PyEval_EvalFrameEx"])?;
        let segments = self
            .elf
            .headers
            .segments
            .iter()
            .filter(|segment| segment.is_code);
        let span = |segment: &ElfSegment| {
            segment.address..segment.address.saturating_add(segment.file_size)
        };
        let own = segments
            .clone()
            .find(|segment| span(segment).contains(&evaluator.address));
        let own = own.ok_or(Unsupported::Unusual)?;
        let join = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
        Ok(Build {
            linked: Placement {
                layout,
                root: root.address,
                code: segments.map(span).fold(span(own), join),
                evaluator: evaluator.address..evaluator.address.saturating_add(evaluator.size),
            },
            evaluator_offset: own.offset.wrapping_add(evaluator.address - own.address),
        })
    }
}
