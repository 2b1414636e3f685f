//! The code in a `PID.jo`: each piece has addresses and a name of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use profile::{Function, LinkAddr, Offset};

/// Code whose addresses are taken goes here and upwards, where few compilers put any.
const FIRST_SPARE_ADDRESS: u64 = 0x1_0000;
/// Displaced code keeps its offset within a cache line.
const ALIGNMENT: u64 = 64;

/// The source line of some code, up to the next entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodeLine {
    /// The distance from the start of the code.
    pub offset: u32,
    pub line: u32,
    /// An index into [`CompiledCode::files`].
    pub file: usize,
    /// The innermost inlined call that the code belongs to, in [`CompiledCode::inlined`].
    pub inlined: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct InlinedCall {
    /// The function that was inlined.
    pub name: String,
    /// The call's own line, and its index into [`CompiledCode::files`].
    pub line: u32,
    pub file: usize,
    /// The inlined call that this one was made in, which comes earlier in the list.
    pub caller: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CompiledCode {
    /// The address at which the code ran.
    pub start: u64,
    pub size: u32,
    pub name: String,
    pub bytes: Option<Vec<u8>>,
    /// The lines, in ascending order of their offsets.
    pub lines: Vec<CodeLine>,
    pub files: Vec<String>,
    pub inlined: Vec<InlinedCall>,
    /// Whether the lines are known only at a JVM's safepoints, and guessed between those.
    pub has_coarse_lines: bool,
}

/// A piece of code, with the address and the name that it has in the object file.
pub struct ObjectFunction {
    pub function: Function,
    pub code: Arc<CompiledCode>,
}

#[derive(Default)]
pub struct ObjectCode {
    placed: BTreeMap<u64, ObjectFunction>,
    addresses: HashMap<Arc<CompiledCode>, u64>,
    /// How many functions have each name. All but the first get a suffix, as in `f~1`.
    namesakes: HashMap<String, u32>,
    /// No displaced code ends above this.
    spare: u64,
}

impl ObjectCode {
    /// Gives `code` its run-time address if that is free. Code that is here already, as when a
    /// map is written anew, stays where it is.
    pub fn add(&mut self, code: CompiledCode) -> Option<&Function> {
        if let Some(address) = self.addresses.get(&code) {
            return Some(&self.placed[address].function);
        }
        let size = u64::from(code.size);
        let address = match self.end_of_obstacle(code.start, code.start.checked_add(size)?) {
            None => code.start,
            Some(_) => self.take_spare(size, code.start % ALIGNMENT)?,
        };
        let namesakes = self.namesakes.entry(code.name.clone()).or_default();
        let function = Function {
            start: Offset(address),
            size,
            address: LinkAddr(address),
            name: match *namesakes {
                0 => code.name.clone(),
                count => format!("{}~{count}", code.name),
            },
        };
        *namesakes += 1;
        let code = Arc::new(code);
        self.addresses.insert(code.clone(), address);
        let placed = self
            .placed
            .entry(address)
            .or_insert(ObjectFunction { function, code });
        Some(&placed.function)
    }

    /// The functions, in ascending order of their addresses.
    pub fn iter(&self) -> impl Iterator<Item = &ObjectFunction> {
        self.placed.values()
    }

    pub fn is_empty(&self) -> bool {
        self.placed.is_empty()
    }

    fn take_spare(&mut self, size: u64, misalignment: u64) -> Option<u64> {
        let mut from = self.spare.max(FIRST_SPARE_ADDRESS);
        loop {
            let address = from.checked_next_multiple_of(ALIGNMENT)? + misalignment;
            self.spare = address.checked_add(size)?;
            match self.end_of_obstacle(address, self.spare) {
                Some(end) => from = end,
                None => return Some(address),
            }
        }
    }

    /// The end of the last code that overlaps `start..end`.
    fn end_of_obstacle(&self, start: u64, end: u64) -> Option<u64> {
        let (address, placed) = self.placed.range(..end).next_back()?;
        Some(address + placed.function.size).filter(|&its_end| its_end > start)
    }
}
