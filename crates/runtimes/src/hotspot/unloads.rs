//! Counts the classes that the JVM has unloaded, by the counters that it keeps for `jstat`.
//!
//! Unloading a class frees its methods and their code at once, however recently they ran.

use super::Unsupported;
use super::tables::{Field, Tables};
use crate::{Memory, Unreadable};

const COUNTERS: [&[u8]; 2] = [
    b"java.cls.unloadedClasses",
    b"java.cls.sharedUnloadedClasses",
];

pub(super) struct CounterLayout {
    start: Field,
    top: Field,
    first_entry: Field,
    entry_length: Field,
    name: Field,
    value: Field,
}

impl CounterLayout {
    pub fn of(tables: &Tables) -> Result<Self, Unsupported> {
        Ok(Self {
            start: tables.field("PerfMemory::_start")?,
            top: tables.field("PerfMemory::_top")?,
            first_entry: tables.field("PerfDataPrologue::entry_offset")?,
            entry_length: tables.field("PerfDataEntry::entry_length")?,
            name: tables.field("PerfDataEntry::name_offset")?,
            value: tables.field("PerfDataEntry::data_offset")?,
        })
    }

    /// Finds the counters, which are missing under `-XX:-UsePerfData`.
    pub fn find(&self, memory: &dyn Memory) -> Result<Unloads, Unreadable> {
        let start = self.start.read(memory, 0)?;
        let all = memory.bytes(start, 0, self.top.read(memory, 0)?.wrapping_sub(start))?;
        let (mut position, mut counters) = (self.first_entry.of(&all)?, Vec::new());
        while let Some(entry @ [_, ..]) = all.get(position as usize..)
            && counters.len() < COUNTERS.len()
        {
            if COUNTERS.contains(&elf::string_at(entry, self.name.of(entry)? as u32)) {
                counters.push(
                    start
                        .wrapping_add(position)
                        .wrapping_add(self.value.of(entry)?),
                );
            }
            position = position.saturating_add(self.entry_length.of(entry)?.max(16));
        }
        Ok(Unloads { counters, count: 0 })
    }
}

#[derive(Default)]
pub(super) struct Unloads {
    /// The addresses of the counters.
    counters: Vec<u64>,
    count: u64,
}

impl Unloads {
    /// Whether a class was unloaded since the last call, or else since the JVM's start.
    pub fn are_new(&mut self, memory: &dyn Memory) -> bool {
        let values = self.counters.iter().flat_map(|&at| memory.u64(at, 0));
        let count = values.fold(0, u64::wrapping_add);
        std::mem::replace(&mut self.count, count) != count
    }
}
