//! The kernel's list of its symbols: those of its core in ascending order, then those of modules
//! and BPF programs in no order. The kernel is slow to print it, so it is read only as needed.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use profile::{Function, Offset};

use super::core_symbols::CoreSymbols;
use super::line::{folded_name, rank};
use crate::Rules;

pub use super::line::KallsymsLine;

/// A real list has some 20 MiB in 400,000 lines, and names of at most 512 bytes.
const MAX_SIZE: u64 = 256 << 20;
const MAX_LINES: usize = 1 << 22;
const MAX_LINE: usize = 4096;
/// How much is read at a time.
const CHUNK: u64 = 16 << 10;
/// If this many functions are all at 0, addresses are hidden. On s390x the first few really are.
const HIDDEN_AFTER: usize = 32;
/// Where [`without_base`] puts the kernel.
const NEUTRAL_BASE: u64 = 0x1000_0000;

/// A copy of `list` that names the same samples, but does not tell where the kernel was.
pub fn without_base(list: &[u8]) -> Vec<u8> {
    let lines = list
        .split(|&byte| byte == b'\n')
        .filter_map(KallsymsLine::parse);
    let mut copy = Vec::new();
    let mut base = None;
    for line in lines.filter(|line| line.module.is_none()) {
        if line.is_code() && base.is_none() {
            base = Some(line.address);
        }
        let Some(base) = base else { continue };
        // A list that starts at 0 has hidden addresses, or a kernel that is always there.
        let shift = if base == 0 {
            0
        } else {
            NEUTRAL_BASE.wrapping_sub(base)
        };
        let address = line.address.wrapping_add(shift);
        copy.extend(format!("{address:016x} {} ", char::from(line.kind)).bytes());
        copy.extend(line.name.iter().chain(b"\n"));
        if line.name == b"_etext" {
            break;
        }
    }
    copy
}

/// A range of [`Kallsyms::names`].
type Name = Range<u32>;

struct OuterSymbol {
    address: u64,
    /// `None` for data, which only ends the function before it.
    name: Option<Name>,
    owner: Name,
}

/// A function outside the core.
pub(super) struct ListedFunction {
    pub start: u64,
    /// The start of the next symbol.
    pub end: u64,
    pub name: String,
    pub owner: String,
    /// Whether the next symbol is a function of the same owner, so that nothing lies between.
    pub is_followed: bool,
}

impl ListedFunction {
    pub fn is_program(&self) -> bool {
        is_program(self.owner.as_bytes())
    }

    /// Whether the function is a page that ftrace or kprobes has to itself.
    pub fn is_page_of_stubs(&self) -> bool {
        self.owner.starts_with("__builtin__")
    }
}

/// Whether the symbols of `owner` are BPF programs or trampolines, not those of a module.
fn is_program(owner: &[u8]) -> bool {
    owner == b"bpf" || owner.starts_with(b"__builtin__")
}

pub struct Kallsyms {
    /// `None` once the list has been read to its end.
    reader: Option<Box<dyn Read + Send + Sync>>,
    /// Holds the part of a line that has been read so far.
    buffer: Vec<u8>,
    rules: Rules,
    core: CoreSymbols,
    /// The symbols of modules and BPF programs.
    outer: Vec<OuterSymbol>,
    names: Vec<u8>,
    lines: usize,
    has_failed: bool,
    functions_at_0: usize,
}

impl Kallsyms {
    pub(super) fn new(list: impl Read + Send + Sync + 'static, rules: Rules) -> Self {
        Self {
            reader: Some(Box::new(list.take(MAX_SIZE))),
            buffer: Vec::new(),
            rules,
            names: Vec::new(),
            core: CoreSymbols::default(),
            outer: Vec::new(),
            lines: 0,
            has_failed: false,
            functions_at_0: 0,
        }
    }

    /// The list of the kernel whose `/proc` is below `root`, unless it hides its addresses.
    pub(super) fn open(root: &Path) -> io::Result<Option<Self>> {
        let mut list = Self::new(File::open(root.join("proc/kallsyms"))?, Rules::Full);
        list.read_until(|list| list.shows_addresses() || list.functions_at_0 >= HIDDEN_AFTER);
        if !list.shows_addresses() && list.functions_at_0 == 0 {
            return Err(io::Error::other("it lists no functions"));
        }
        Ok(list.shows_addresses().then_some(list))
    }

    pub fn read_whole(list: impl Read + Send + Sync + 'static, rules: Rules) -> Self {
        let mut list = Self::new(list, rules);
        list.read_until(|_| false);
        list
    }

    pub(super) fn core(&self) -> &CoreSymbols {
        &self.core
    }

    pub(super) fn is_whole(&self) -> bool {
        self.reader.is_none() && !self.has_failed
    }

    fn shows_addresses(&self) -> bool {
        self.core.last_address() != 0
    }

    pub(super) fn read_until(&mut self, is_enough: impl Fn(&Self) -> bool) {
        let mut buffer = std::mem::take(&mut self.buffer);
        while !is_enough(self)
            && let Some(reader) = &mut self.reader
        {
            buffer.reserve(CHUNK as usize);
            let read = reader.take(CHUNK).read_to_end(&mut buffer);
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', &buffer) {
                self.add(&buffer[start..end]);
                start = end + 1;
            }
            buffer.drain(..start);
            buffer.truncate(MAX_LINE);
            self.has_failed = read.is_err() || self.lines > MAX_LINES;
            if self.has_failed || read.is_ok_and(|size| size == 0) {
                self.add(&buffer);
                self.reader = None;
                self.outer
                    .sort_by_key(|symbol| (symbol.address, symbol.name.is_some()));
            }
        }
        self.buffer = buffer;
    }

    fn add(&mut self, line: &[u8]) {
        self.lines += 1;
        match KallsymsLine::parse(line) {
            Some(line @ KallsymsLine { module: None, .. }) => {
                self.functions_at_0 += usize::from(line.address == 0 && line.is_code());
                self.core.add(line, self.rules);
            }
            Some(line) => self.add_to_outer(line),
            None => {}
        }
    }

    fn add_to_outer(&mut self, line: KallsymsLine) {
        let owner = line.module.unwrap_or_default();
        let previous = self.outer.last().map(|symbol| symbol.owner.clone());
        let known = previous.filter(|previous| self.name(previous) == owner);
        // Arm's marks between code and data, and assemblers' labels, are no functions.
        if !line.name.starts_with(b"$") && !line.name.starts_with(b".L") {
            let symbol = OuterSymbol {
                address: line.address,
                owner: known.unwrap_or_else(|| self.keep(owner)),
                name: line.is_code().then(|| self.keep(line.name)),
            };
            self.outer.push(symbol);
        }
    }

    fn keep(&mut self, name: &[u8]) -> Name {
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        start..self.names.len() as u32
    }

    fn name(&self, name: &Name) -> &[u8] {
        &self.names[name.start as usize..name.end as usize]
    }

    fn string(&self, name: &Name) -> String {
        String::from_utf8_lossy(self.name(name)).into_owned()
    }

    /// The addresses of `_stext` and `_text`.
    pub(super) fn starts(&mut self) -> [Option<u64>; 2] {
        self.read_until(|Self { core, .. }| core.stext.and(core.text).or(core.etext).is_some());
        [self.core.stext, self.core.text]
    }

    pub(super) fn etext(&mut self) -> Option<u64> {
        self.read_until(|list| list.core.etext.is_some());
        self.core.etext
    }

    /// The offset and the function of `address`, if it is in the core.
    pub(super) fn place(&mut self, address: u64) -> Option<(Offset, Option<Function>)> {
        self.starts();
        self.read_until(|Self { core, .. }| core.etext.is_some() || core.last_address() > address);
        self.core.place(address)
    }

    /// The function of the core at `offset` from `_stext`.
    pub fn function_at(&self, offset: Offset) -> Option<Function> {
        self.core.function_at(offset)
    }

    /// The lines of a list that names the functions of the modules, and nothing else.
    pub(super) fn lines_of_modules(&self) -> Vec<u8> {
        let mut lines = Vec::new();
        for symbol in &self.outer {
            let owner = self.name(&symbol.owner);
            let (kind, name) = match &symbol.name {
                Some(name) if !is_program(owner) => ('t', self.name(name)),
                _ => ('d', &b"end"[..]),
            };
            let start = format!("{:x} {kind} ", symbol.address);
            lines.extend([start.as_bytes(), name, b"\t[", owner, b"]\n"].concat());
        }
        lines
    }

    /// The last symbol of a module or a program at or before `address`, if that is a function.
    pub(super) fn beyond_core(&self, address: u64) -> Option<ListedFunction> {
        let count = self.outer.partition_point(|s| s.address <= address);
        let start = self.outer[..count].last()?.address;
        let aliases = self.outer[..count].iter().rev();
        let aliases = aliases.take_while(|symbol| symbol.address == start);
        let named = aliases.filter_map(|symbol| Some((symbol.name.as_ref()?, &symbol.owner)));
        let (name, owner) = (named.clone()).min_by_key(|(name, _)| rank(self.name(name)))?;
        let name = named.fold(self.string(name), |names, (alias, _)| {
            folded_name(self.name(alias), names.as_bytes()).unwrap_or(names)
        });
        let next = self.outer.get(count);
        Some(ListedFunction {
            start,
            end: next.map_or(u64::MAX, |next| next.address),
            is_followed: next.is_some_and(|next| {
                next.name.is_some() && self.name(&next.owner) == self.name(owner)
            }),
            name,
            owner: self.string(owner),
        })
    }

    /// The first function of `module` at or after `address`.
    pub(super) fn first_function(&self, module: &str, address: u64) -> Option<u64> {
        let after = &self.outer[self.outer.partition_point(|s| s.address < address)..];
        let is_it = |s: &&OuterSymbol| s.name.is_some() && self.name(&s.owner) == module.as_bytes();
        after.iter().find(is_it).map(|symbol| symbol.address)
    }
}
