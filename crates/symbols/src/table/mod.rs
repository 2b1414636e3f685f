//! An image's functions as sorted ranges that do not overlap. Names stay in their string tables
//! until they are asked for.

mod gather;
mod plt;
mod tail_jumps;

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use elf::{Elf, string_at};
use foldhash::HashMap;
use profile::{Function, Offset};

use crate::Rules;
use crate::address_map::AddressMap;
use crate::folded::{self, Namesake};
use gather::{Candidate, Name, TableFault};

pub(crate) use gather::Holder;

/// What lies at a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    /// The first instruction of a function.
    Function,
    /// Code that the loader runs once, to choose among implementations of a function.
    Chooser,
    /// A stub, a label, or data among the code.
    Other,
}

struct Entry {
    range: Range<u64>,
    name: Name,
    file: u32,
    kind: CodeKind,
}

/// The functions that start at one offset, best first. They are aliases, or were folded into one.
struct SharedStart {
    symbols: Vec<Candidate>,
    name: OnceLock<String>,
}

pub(crate) struct SymbolTable {
    entries: Vec<Entry>,
    /// The offsets with several functions. It is empty under OProfile's rules.
    shared: HashMap<u64, SharedStart>,
    may_fold_globals: bool,
    strings: Vec<Bytes>,
    address_map: AddressMap,
    rules: Rules,
    /// Whether the table also has the functions that are not exported.
    pub is_complete: bool,
    pub fault: Option<TableFault>,
}

impl SymbolTable {
    /// The symbols of `binary` and of its debug file.
    pub fn new(binary: &Elf, debug: Option<&Elf>, address_map: AddressMap, rules: Rules) -> Self {
        let mut found = gather::all(binary, debug, &address_map, rules);
        let symbols = &mut found.candidates;
        symbols.sort_by_cached_key(|candidate| (candidate.start, candidate.rank));
        let shared = match rules {
            Rules::Full => shared_starts(symbols),
            Rules::OProfile => HashMap::default(),
        };
        symbols.dedup_by(|alias, best| {
            let is_alias = alias.start == best.start;
            if is_alias {
                best.size = best.size.max(alias.size);
            }
            is_alias
        });
        Self {
            entries: match rules {
                Rules::Full => by_size(symbols, found.is_complete),
                Rules::OProfile => up_to_the_next(symbols),
            },
            may_fold_globals: !shared.is_empty()
                && debug
                    .into_iter()
                    .chain([binary])
                    .any(folded::may_fold_globals),
            shared,
            strings: found.strings,
            address_map,
            rules,
            is_complete: found.is_complete,
            fault: found.fault,
        }
    }

    /// Gives code that a vDSO function only jumps to that function's name; see [`tail_jumps`].
    pub fn name_jump_targets(&mut self, vdso: &Elf) {
        let bodies = self.entries.iter().filter_map(|entry| {
            let range = tail_jumps::body(vdso, &entry.range, &self.address_map)?;
            let mut others = self.entries.iter().map(|other| &other.range);
            let is_named = others.any(|other| other.start < range.end && range.start < other.end);
            (!is_named).then_some((range, entry.name))
        });
        let bodies: Vec<_> = bodies.collect();
        for (range, name) in bodies {
            self.entries.push(Entry {
                range,
                name,
                file: 0,
                kind: CodeKind::Other,
            });
        }
        self.entries.sort_by_key(|entry| entry.range.start);
        self.entries.dedup_by_key(|entry| entry.range.start);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn at(&self, offset: Offset) -> Option<Function> {
        let entry = self.entry_at(offset)?;
        let start = Offset(entry.range.start);
        let mut name = match self.shared.get(&start.0) {
            Some(SharedStart { symbols, name }) => {
                name.get_or_init(|| self.name_of_all(symbols)).clone()
            }
            None => self.string(entry.name),
        };
        name.truncate(name.floor_char_boundary(profile::MAX_NAME_LEN));
        Some(Function {
            start,
            size: entry.range.end - entry.range.start,
            address: self.address_map.address_of(start)?,
            name,
        })
    }

    /// Each name with its offset. Aliases have one offset.
    pub fn names(&self) -> impl Iterator<Item = (String, Offset, CodeKind)> {
        self.entries.iter().flat_map(move |entry| {
            let start = entry.range.start;
            let aliases = self.shared.get(&start).into_iter();
            let aliases = aliases.flat_map(|shared| &shared.symbols);
            let aliases = aliases.map(|alias| (alias.name, alias.kind));
            let all = std::iter::once((entry.name, entry.kind)).chain(aliases);
            all.map(move |(name, kind)| (self.string(name), Offset(start), kind))
        })
    }

    pub fn kind_at(&self, offset: Offset) -> Option<CodeKind> {
        Some(self.entry_at(offset)?.kind)
    }

    /// The offsets between the functions before and after `offset`, which is in none.
    pub fn gap_around(&self, Offset(offset): Offset) -> Range<u64> {
        let count = self.entries.partition_point(|e| e.range.start <= offset);
        let (before, after) = self.entries.split_at(count);
        before.last().map_or(0, |entry| entry.range.end)
            ..after.first().map_or(u64::MAX, |entry| entry.range.start)
    }

    /// The source file that the symbol table gives for a local symbol.
    pub fn file_at(&self, offset: Offset) -> Option<String> {
        let entry = self.entry_at(offset)?;
        self.file_of(entry.name, entry.file)
    }

    fn file_of(&self, name: Name, offset: u32) -> Option<String> {
        let file = (offset != 0).then(|| self.string(Name { offset, ..name }));
        file.filter(|file| !file.is_empty())
    }

    fn name_of_all(&self, symbols: &[Candidate]) -> String {
        // A hostile file can give one long name to millions of symbols.
        let mut room = 16 * profile::MAX_NAME_LEN;
        let namesakes = symbols.iter().map_while(|symbol| {
            let namesake = Namesake {
                name: self.string(symbol.name),
                is_local: symbol.is_local,
                file: self.file_of(symbol.name, symbol.file).unwrap_or_default(),
            };
            let had_room = room > 0;
            room = room.saturating_sub(namesake.name.len() + namesake.file.len());
            had_room.then_some(namesake)
        });
        folded::name_of(&namesakes.collect::<Vec<_>>(), self.may_fold_globals)
    }

    fn entry_at(&self, Offset(offset): Offset) -> Option<&Entry> {
        let count = self.entries.partition_point(|e| e.range.start <= offset);
        let entry = self.entries[..count].last()?;
        let takes_the_rest = self.rules == Rules::OProfile && count == self.entries.len();
        (offset < entry.range.end || takes_the_rest).then_some(entry)
    }

    fn string(&self, name: Name) -> String {
        let table = &self.strings[usize::from(name.table)];
        String::from_utf8_lossy(string_at(table, name.offset)).into_owned()
    }
}

impl Candidate {
    fn entry(&self, range: Range<u64>) -> Entry {
        Entry {
            kind: match range.start == self.start {
                true => self.kind,
                false => CodeKind::Other,
            },
            range,
            name: self.name,
            file: self.file,
        }
    }

    fn end_before(&self, next: Option<&Self>) -> u64 {
        next.map_or(self.section_end, |next| next.start.min(self.section_end))
    }
}

/// `symbols` are in the order of their starts and ranks.
fn shared_starts(symbols: &[Candidate]) -> HashMap<u64, SharedStart> {
    let groups = symbols.chunk_by(|a, b| a.start == b.start);
    let groups = groups.filter(|group| group.len() > 1).filter_map(|group| {
        let functions = group.iter().filter(|symbol| symbol.is_function);
        let symbols: Vec<_> = functions.copied().collect();
        let name = OnceLock::new();
        (symbols.len() > 1).then(|| (group[0].start, SharedStart { symbols, name }))
    });
    groups.collect()
}

fn up_to_the_next(symbols: &[Candidate]) -> Vec<Entry> {
    let entries = symbols.iter().enumerate();
    entries
        .map(|(i, symbol)| symbol.entry(symbol.start..symbol.end_before(symbols.get(i + 1))))
        .collect()
}

/// A symbol that starts inside another is a label or a second entry point of that function, and
/// names only what lies beyond it. One without a size runs to the next, unless the table is
/// incomplete: then other functions may lie in between.
fn by_size(symbols: &[Candidate], is_complete: bool) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(symbols.len());
    let mut covered = 0;
    for (i, symbol) in symbols.iter().enumerate() {
        let end = match symbol.size {
            0 if is_complete && symbol.start >= covered => symbol.end_before(symbols.get(i + 1)),
            size => symbol.start.saturating_add(size).min(symbol.section_end),
        };
        let range = symbol.start.max(covered)..end;
        if !range.is_empty() {
            covered = range.end;
            entries.push(symbol.entry(range));
        }
    }
    entries
}
