//! Collects the symbols of code from every table that the rules allow.

use std::io;

use bytes::Bytes;
use elf::{Descriptors, Elf, ElfSection, ElfSymbol, ElfSymbols, GoTable, string_at};
use foldhash::HashSet;
use object::elf as abi;
use profile::LinkAddr;

use super::{CodeKind, plt};
use crate::Rules;
use crate::address_map::AddressMap;

/// The table of the names that are made here, such as `puts@plt`.
const MADE_NAMES: u8 = 0;

/// A string in one of [`Gathered::strings`].
#[derive(Clone, Copy)]
pub(super) struct Name {
    pub table: u8,
    pub offset: u32,
}

/// A symbol as its file gives it, at an offset of the image.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub start: u64,
    pub size: u64,
    pub section_end: u64,
    pub name: Name,
    /// The `STT_FILE` name of a local symbol, in the table of `name`, or 0.
    pub file: u32,
    /// Of several symbols at one offset, the one with the lowest rank gives the name.
    pub rank: u8,
    pub is_local: bool,
    /// Whether the symbol is a function with a size, and so may have been folded with another.
    pub is_function: bool,
    pub kind: CodeKind,
}

pub(super) struct Gathered {
    pub candidates: Vec<Candidate>,
    pub strings: Vec<Bytes>,
    pub is_complete: bool,
    pub fault: Option<TableFault>,
}

/// The first table that could not be read.
pub(crate) struct TableFault {
    pub file: Holder,
    pub cause: String,
}

/// Which of the two files that were given holds a table.
#[derive(Clone, Copy)]
pub(crate) enum Holder {
    Binary,
    DebugFile,
}

pub(super) fn all(
    binary: &Elf,
    debug: Option<&Elf>,
    address_map: &AddressMap,
    rules: Rules,
) -> Gathered {
    let mut gatherer = Gatherer {
        binary,
        address_map,
        rules,
        descriptors: binary.descriptors(),
        candidates: Vec::new(),
        strings: vec![Bytes::default()],
        made_names: vec![0],
    };
    let mut faults = Faults::default();
    let symtab = faults.check(Holder::Binary, ".symtab", binary.symbols(abi::SHT_SYMTAB));
    let dynsym = match rules {
        Rules::Full => faults.check(Holder::Binary, ".dynsym", binary.symbols(abi::SHT_DYNSYM)),
        Rules::OProfile => None,
    };
    let complete = debug.map(|debug| debug.symbols(abi::SHT_SYMTAB));
    let mut complete = complete.and_then(|read| faults.check(Holder::DebugFile, ".symtab", read));
    let mini;
    if rules == Rules::Full && symtab.is_none() && complete.is_none() {
        if let Some(go) = faults.check(Holder::Binary, GoTable::SECTION, GoTable::read(binary)) {
            gatherer.add_go(&go);
        }
        mini = faults.check(Holder::Binary, ".gnu_debugdata", binary.mini_debug_info());
        let read = mini.as_ref().map(|mini| mini.symbols(abi::SHT_SYMTAB));
        complete = read.and_then(|read| faults.check(Holder::Binary, ".gnu_debugdata", read));
    }
    for symbols in symtab
        .as_ref()
        .or(dynsym.as_ref())
        .into_iter()
        .chain(&complete)
    {
        gatherer.add_table(symbols);
    }
    // A static program has stubs too, for the functions that are chosen at start-up.
    let linked = dynsym
        .as_ref()
        .filter(|symbols| symbols.get(1).is_some())
        .or(symtab.as_ref());
    if let Some(symbols) = linked.filter(|_| rules == Rules::Full) {
        gatherer.add_stubs(symbols);
    }
    gatherer.strings[usize::from(MADE_NAMES)] = gatherer.made_names.into();
    Gathered {
        candidates: gatherer.candidates,
        strings: gatherer.strings,
        is_complete: symtab.is_some() || complete.is_some(),
        fault: faults.first,
    }
}

/// Passes on what was read from each section, and keeps the first failure.
#[derive(Default)]
struct Faults {
    first: Option<TableFault>,
}

impl Faults {
    fn check<T>(&mut self, file: Holder, section: &str, read: io::Result<Option<T>>) -> Option<T> {
        read.unwrap_or_else(|error| {
            let cause = format!("{section}: {error}");
            self.first.get_or_insert(TableFault { file, cause });
            None
        })
    }
}

struct Gatherer<'a> {
    binary: &'a Elf<'a>,
    address_map: &'a AddressMap,
    rules: Rules,
    descriptors: Option<Descriptors<'a>>,
    candidates: Vec<Candidate>,
    strings: Vec<Bytes>,
    made_names: Vec<u8>,
}

impl<'a> Gatherer<'a> {
    fn add_table(&mut self, symbols: &ElfSymbols) {
        self.strings.push(symbols.names.clone());
        let (mut source_file, labelled) = (0, self.labelled_functions(symbols));
        for symbol in symbols.iter() {
            if symbol.kind == abi::STT_FILE {
                source_file = symbol.name;
            } else if symbol.kind != abi::STT_SECTION
                && !(self.described(&symbol)).is_some_and(|(code, _)| labelled.contains(&code))
            {
                let candidate = self.candidate_of(&symbol, &symbols.names, source_file);
                self.candidates.extend(candidate);
            }
        }
    }

    /// The functions with descriptors whose code has a symbol of its own, as in Linux on ppc64.
    /// Their descriptors' symbols have the size of a descriptor, and not that of the code.
    fn labelled_functions(&self, symbols: &ElfSymbols) -> HashSet<u64> {
        if self.descriptors.is_none() {
            return HashSet::default();
        }
        let labels = symbols.iter().filter(|symbol| {
            let name = symbols.names.get(symbol.name as usize);
            symbol.kind == abi::STT_FUNC && name == Some(&b'.')
        });
        labels.map(|symbol| symbol.address).collect()
    }

    /// The code that `symbol` leads to, if it is a descriptor's.
    fn described(&self, symbol: &ElfSymbol) -> Option<(u64, &'a ElfSection)> {
        self.descriptors.as_ref()?.code_of(symbol)
    }

    /// `None` if `symbol` names no code.
    fn candidate_of(
        &mut self,
        symbol: &ElfSymbol,
        names: &[u8],
        source_file: u32,
    ) -> Option<Candidate> {
        let section = symbol.section?;
        // This runs to the end of the table, because finding the end of every name would be slow.
        let text = names.get(symbol.name as usize..)?;
        let mut candidate = if !section.is_code() {
            let (entry, code) = self.described(symbol)?;
            let name = self.make_name(".", text, "");
            self.candidate(entry, code, name)?
        } else if is_marker(text) && !self.is_dotted_function(symbol) {
            return None;
        } else if text.starts_with(b"\0") {
            if self.rules == Rules::Full {
                return None;
            }
            let name = self.make_name("??", section.name(), "");
            self.candidate(symbol.address, section, name)?
        } else {
            let name = Name {
                table: (self.strings.len() - 1) as u8,
                offset: symbol.name,
            };
            let is_thumb = self.binary.headers.machine == abi::EM_ARM;
            let is_local = symbol.binding == abi::STB_LOCAL;
            Candidate {
                file: if is_local { source_file } else { 0 },
                ..self.candidate(symbol.address & !u64::from(is_thumb), section, name)?
            }
        };
        (candidate.size, candidate.rank) = (symbol.size, rank(symbol, text));
        candidate.is_local = symbol.binding == abi::STB_LOCAL;
        candidate.is_function = symbol.kind == abi::STT_FUNC && symbol.size > 0;
        candidate.kind = match symbol.kind {
            abi::STT_FUNC => CodeKind::Function,
            abi::STT_GNU_IFUNC => CodeKind::Chooser,
            _ => CodeKind::Other,
        };
        // A label at the very end of its section, such as `_etext`, names no code.
        (self.rules == Rules::OProfile || candidate.start < candidate.section_end)
            .then_some(candidate)
    }

    /// On ppc64 the code of a function `Load` is named `.Load`, like an assembler's label.
    fn is_dotted_function(&self, symbol: &ElfSymbol) -> bool {
        self.descriptors.is_some() && symbol.kind == abi::STT_FUNC
    }

    fn add_go(&mut self, go: &GoTable) {
        let table = self.strings.len() as u8;
        self.strings.push(Bytes::copy_from_slice(go.names()));
        for function in go.functions() {
            if let Some(start) = self.address_map.offset_of(LinkAddr(function.start)) {
                let size = function.end - function.start;
                self.candidates.push(Candidate {
                    start: start.0,
                    size,
                    section_end: start.0.saturating_add(size),
                    name: Name {
                        table,
                        offset: function.name_offset,
                    },
                    file: 0,
                    rank: u8::MAX,
                    is_local: false,
                    is_function: false,
                    kind: CodeKind::Function,
                });
            }
        }
    }

    fn add_stubs(&mut self, symbols: &ElfSymbols) {
        for stub in plt::stubs(self.binary, symbols) {
            let name = self.make_name("", &stub.target, "@plt");
            if let Some(candidate) = self.candidate(stub.address, stub.section, name) {
                self.candidates.push(Candidate {
                    size: stub.size,
                    ..candidate
                });
            }
        }
    }

    fn candidate(&self, address: u64, section: &ElfSection, name: Name) -> Option<Candidate> {
        let start = self.address_map.offset_of(LinkAddr(address))?.0;
        Some(Candidate {
            start,
            size: 0,
            section_end: start.saturating_add(section.end().checked_sub(address)?),
            name,
            file: 0,
            rank: 0,
            is_local: false,
            is_function: false,
            kind: CodeKind::Other,
        })
    }

    /// Stores a name of three parts, of which `text` ends at its first NUL. Past a limit that only
    /// a hostile file reaches, the name is empty.
    fn make_name(&mut self, prefix: &str, text: &[u8], suffix: &str) -> Name {
        const MAX_TOTAL: usize = 64 << 20;
        let mut offset = 0;
        if self.made_names.len() < MAX_TOTAL {
            offset = self.made_names.len() as u32;
            let parts = [
                prefix.as_bytes(),
                string_at(text, 0),
                suffix.as_bytes(),
                b"\0",
            ];
            self.made_names.extend(parts.concat());
        }
        Name {
            table: MADE_NAMES,
            offset,
        }
    }
}

/// Whether a name is an assembler's local label, or one of Arm's marks between code and data.
fn is_marker(text: &[u8]) -> bool {
    matches!(
        text,
        [b'.', b'L', ..] | [b'$', b'a' | b't' | b'd' | b'x', 0 | b'.', ..]
    ) || text.starts_with(b"gcc2_compiled.\0")
}

/// Ranks a name among its aliases; lowest is best. Each bit is a drawback, the highest the worst.
fn rank(symbol: &ElfSymbol, text: &[u8]) -> u8 {
    let drawbacks = [
        text.starts_with(b"Letext\0"),
        text.starts_with(b"\0"),
        symbol.binding == abi::STB_LOCAL,
        text.starts_with(b"_"),
        symbol.binding == abi::STB_WEAK,
    ];
    let bits = drawbacks.into_iter().map(u8::from);
    bits.fold(0, |rank, drawback| rank << 1 | drawback)
}
