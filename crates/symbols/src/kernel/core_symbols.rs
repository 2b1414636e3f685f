//! The symbols of the kernel's core, in a table that can be searched where it is stored.

use std::ops::Deref;

use bytes::Bytes;
use elf::part_of;
use profile::{Function, LinkAddr, Offset};

use super::line::{KallsymsLine, folded_name, rank};
use crate::{Rules, is_folded};

/// The size of an entry: an address, and where its name starts. A name ends where the next starts.
const ENTRY: usize = 8 + 4;
/// The padding before a function has this prefix and the function's name. It is executed where the
/// kernel tracks the depth of calls. Such symbols are half of the list, so they get no name here.
const PADDING: &str = "__pfx_";
/// The size of the header: `_text`, `_stext`, `_etext` and the total size of the entries.
const HEADER: usize = 4 * 8;

#[derive(Default)]
pub(super) struct CoreSymbols<B = Vec<u8>> {
    /// An entry for each address up to `_etext`, in ascending order.
    entries: B,
    names: B,
    /// Whether the last entry has the name of a static function.
    ends_in_static: bool,
    pub text: Option<u64>,
    pub stext: Option<u64>,
    pub etext: Option<u64>,
}

fn address_in([address @ .., _, _, _, _]: &[u8; ENTRY]) -> u64 {
    u64::from_ne_bytes(*address)
}

fn name_in(&[.., a, b, c, d]: &[u8; ENTRY]) -> usize {
    u32::from_ne_bytes([a, b, c, d]) as usize
}

impl CoreSymbols {
    pub fn add(&mut self, line: KallsymsLine, rules: Rules) {
        if self.etext.is_some() {
            return;
        }
        match line.name {
            b"_text" => self.text = Some(line.address),
            b"_stext" => self.stext = Some(line.address),
            b"_etext" => return self.etext = Some(line.address),
            // Per-CPU variables come first.
            _ if self.entries.is_empty() && !line.is_code() => return,
            _ => {}
        }
        match self
            .entries
            .last_chunk()
            .map(|e| (address_in(e), name_in(e)))
        {
            Some((last, _)) if last > line.address => return,
            Some((last, name)) if last == line.address => {
                let known = &self.names[name..];
                if rules == Rules::Full && rank(line.name) > rank(known) {
                    return;
                }
                if rules == Rules::Full && self.ends_in_static && line.kind == b't' {
                    if let Some(both) = folded_name(line.name, known) {
                        self.names.truncate(name);
                        return self.names.extend(both.bytes());
                    } else if is_folded(&String::from_utf8_lossy(known)) {
                        return;
                    }
                }
                self.names.truncate(name);
            }
            _ => {
                self.entries.extend(line.address.to_ne_bytes());
                self.entries.extend((self.names.len() as u32).to_ne_bytes());
            }
        }
        self.ends_in_static = line.kind == b't';
        if !(rules == Rules::Full && line.name.starts_with(PADDING.as_bytes())) {
            self.names.extend_from_slice(line.name);
        }
    }

    /// The table as [`CoreSymbols::from_bytes`] reads it, in this machine's byte order.
    pub fn to_bytes(&self) -> Vec<u8> {
        let size = Some(self.entries.len() as u64);
        let header = [self.text, self.stext, self.etext, size];
        let header = header.map(|word| word.unwrap_or(u64::MAX).to_ne_bytes());
        [header.as_flattened(), &self.entries, &self.names].concat()
    }
}

impl CoreSymbols<Bytes> {
    pub fn from_bytes(bytes: &Bytes) -> Option<Self> {
        let (header, _) = bytes.first_chunk::<HEADER>()?.as_chunks();
        let word = |i: usize| Some(u64::from_ne_bytes(header[i])).filter(|&w| w != u64::MAX);
        let entries = part_of(bytes, HEADER as u64, word(3)?)?;
        let names = HEADER + entries.len();
        Some(Self {
            names: part_of(bytes, names as u64, (bytes.len() - names) as u64)?,
            entries,
            ends_in_static: false,
            text: word(0),
            stext: word(1),
            etext: word(2),
        })
    }
}

impl<B: Deref<Target = [u8]>> CoreSymbols<B> {
    /// The highest address so far. It is 0 if addresses are hidden.
    pub fn last_address(&self) -> u64 {
        let last = self.entries.last_chunk().map(address_in);
        self.etext.or(last).unwrap_or(0)
    }

    /// The address that offsets count from.
    fn origin(&self) -> Option<u64> {
        self.stext
            .or(self.text)
            .filter(|_| self.last_address() != 0)
    }

    /// The offset and the function of `address`, if it is in the core.
    pub fn place(&self, address: u64) -> Option<(Offset, Option<Function>)> {
        let offset = Offset(address.wrapping_sub(self.origin()?));
        Some((offset, Some(self.function_at(offset)?)))
    }

    pub fn function_at(&self, offset: Offset) -> Option<Function> {
        let origin = self.origin()?;
        let address = origin.wrapping_add(offset.0);
        let (entries, _) = self.entries.as_chunks();
        let count = entries.partition_point(|entry| address_in(entry) <= address);
        let (entry, next) = (entries[..count].last()?, entries.get(count));
        let (start, end) = (address_in(entry), next.map(address_in).or(self.etext)?);
        let name_at = |index: usize| {
            let end = entries.get(index + 1).map_or(self.names.len(), name_in);
            let name = self.names.get(name_in(entries.get(index)?)..end)?;
            Some(String::from_utf8_lossy(name))
        };
        let name = match name_at(count - 1)? {
            name if name.is_empty() => format!("{PADDING}{}", name_at(count).unwrap_or_default()),
            name => name.into_owned(),
        };
        // In a list that is out of order, a function could start before the origin and end after it.
        let wraps = start < origin && origin < end;
        ((start..end).contains(&address) && !wraps).then(|| Function {
            start: Offset(start.wrapping_sub(origin)),
            size: end - start,
            address: LinkAddr(start.wrapping_sub(self.text.unwrap_or(origin))),
            name,
        })
    }
}
