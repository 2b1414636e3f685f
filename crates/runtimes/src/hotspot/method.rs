//! A Java method's name, source file and lines.

use std::ops::Range;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use profile::{Identity, Language, SourceFunction};

use super::Unsupported;
use super::compressed::Numbers;
use super::tables::{Field, Tables};
use crate::{Memory, Unreadable};

/// A longer name is cut.
const LONGEST_SYMBOL: u64 = 4096;
/// The bit in a `ConstMethod`'s flags.
const HAS_LINES: u64 = 1;
/// In a table of lines, this byte is followed by two steps that do not fit in one byte.
const LONG_STEPS: u8 = 0xff;
/// The file of a class that names none, as the JVM's own classes for lambdas do.
const UNKNOWN_SOURCE: &str = "[unknown source]";
const MOST_LINES: usize = 1 << 16;
const MOST_KNOWN_METHODS: usize = 1 << 16;

#[derive(Debug, PartialEq, Eq)]
pub struct Method {
    /// The function's name is the class's signature, the method's name and its descriptor:
    /// `Lp/C;m(I)V`. The file has no directory.
    pub function: Arc<SourceFunction>,
    /// Where its bytecodes are. A native method has none.
    pub(super) bytecodes: Range<u64>,
    /// In ascending order of their bytecodes.
    lines: Vec<LineStart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct LineStart {
    bytecode: u32,
    line: u32,
}

impl Method {
    /// The line of the bytecode with this index, or 0 if the class has no lines.
    pub fn line_of(&self, bytecode: u32) -> u32 {
        line_in(&self.lines, bytecode)
    }
}

fn line_in(lines: &[LineStart], bytecode: u32) -> u32 {
    let after = lines.partition_point(|start| start.bytecode <= bytecode);
    lines[..after].last().map_or(0, |start| start.line)
}

/// Which structure says which constant names a class's source file.
#[derive(Clone, Copy)]
enum FileIndex {
    InPool(Field),
    InClass(Field),
}

pub(super) struct MethodLayout {
    version: u32,
    /// The `ConstMethod` of a `Method`. Bytecodes follow its header, and lines follow those.
    constant_part: Field,
    header_size: u64,
    words: Field,
    flags: Field,
    code_size: Field,
    name_index: Field,
    signature_index: Field,
    pool: Field,
    /// The constants follow the pool's header.
    pool_size: u64,
    pool_length: Field,
    class: Field,
    class_name: Field,
    file_index: FileIndex,
    symbol_length: Field,
    symbol_body: u64,
}

/// What tells a method from another that later gets its address.
struct Heading {
    name: String,
    bytecodes: Range<u64>,
    header: Vec<u8>,
    pool: u64,
    class: u64,
}

impl MethodLayout {
    pub fn of(tables: &Tables, version: u32) -> Result<Self, Unsupported> {
        let in_pool = tables.field("ConstantPool::_source_file_name_index");
        let in_class = tables.field("InstanceKlass::_source_file_name_index");
        Ok(Self {
            version,
            constant_part: tables.field("Method::_constMethod")?,
            header_size: tables.size("ConstMethod")?.min(256),
            words: tables.field("ConstMethod::_constMethod_size")?,
            flags: tables.field("ConstMethod::_flags._flags|ConstMethod::_flags")?,
            code_size: tables.field("ConstMethod::_code_size")?,
            name_index: tables.field("ConstMethod::_name_index")?,
            signature_index: tables.field("ConstMethod::_signature_index")?,
            pool: tables.field("ConstMethod::_constants")?,
            pool_size: tables.size("ConstantPool")?.min(256),
            pool_length: tables.field("ConstantPool::_length")?,
            class: tables.field("ConstantPool::_pool_holder")?,
            class_name: tables.field("Klass::_name")?,
            file_index: (in_pool.map(FileIndex::InPool)).or(in_class.map(FileIndex::InClass))?,
            symbol_length: tables.field("Symbol::_length")?,
            symbol_body: tables.field("Symbol::_body")?.offset,
        })
    }

    /// Whether the `Method` at `address` is still `method`.
    pub fn is_at(&self, memory: &dyn Memory, address: u64, method: &Method) -> bool {
        (self.heading(memory, address)).is_ok_and(|heading| heading.is_of(method))
    }

    fn heading(&self, memory: &dyn Memory, address: u64) -> Result<Heading, Unreadable> {
        let constant_part = self.constant_part.read(memory, address)?;
        let header = memory.bytes(constant_part, 0, self.header_size)?;
        let pool = self.pool.of(&header)?;
        let pool_header = memory.bytes(pool, 0, self.pool_size)?;
        let constant = |index: Field| match index.of(&header)? {
            index if index < self.pool_length.of(&pool_header)? => {
                self.constant(memory, pool, index)
            }
            _ => Err(Unreadable),
        };
        let signature = constant(self.signature_index)?;
        if !signature.starts_with('(') {
            return Err(Unreadable);
        }
        let class = self.class.of(&pool_header)?;
        let mut class_name = self.symbol(memory, self.class_name.read(memory, class)?)?;
        // A hidden class's signature has a dot before its number, where its symbol has a plus.
        if let Some(plus) = class_name.rfind("+0x") {
            class_name.replace_range(plus..=plus, ".");
        }
        let start = constant_part.checked_add(self.header_size);
        let code_size = self.code_size.of(&header)?.min(u16::MAX.into());
        let bytecodes = start.and_then(|start| Some(start..start.checked_add(code_size)?));
        Ok(Heading {
            name: format!("L{class_name};{}{signature}", constant(self.name_index)?),
            bytecodes: bytecodes.filter(|all| all.start > 0).ok_or(Unreadable)?,
            header,
            pool,
            class,
        })
    }

    fn method(&self, memory: &dyn Memory, heading: Heading) -> Result<Method, Unreadable> {
        let file_index = match self.file_index {
            FileIndex::InPool(field) => field.read(memory, heading.pool)?,
            FileIndex::InClass(field) => field.read(memory, heading.class)?,
        };
        let file = match file_index {
            0 => UNKNOWN_SOURCE.to_owned(),
            index => self.constant(memory, heading.pool, index)?,
        };
        let Range { start, end } = heading.bytecodes;
        let mut lines = Vec::new();
        if self.flags.of(&heading.header)? & HAS_LINES != 0 {
            let size = self.words.of(&heading.header)?.saturating_mul(8);
            let rest = size.saturating_sub(self.header_size + (end - start));
            lines = self.lines(&memory.bytes(end, 0, rest)?)?;
        }
        let function = SourceFunction {
            language: Language::Java,
            file: file.into(),
            identity: Identity::Unavailable,
            name: heading.name,
            first_line: line_in(&lines, 0),
        };
        Ok(Method {
            function: Arc::new(function),
            bytecodes: start..end,
            lines,
        })
    }

    fn lines(&self, table: &[u8]) -> Result<Vec<LineStart>, Unreadable> {
        let mut numbers = Numbers::new(table, self.version);
        let (mut lines, mut bytecode, mut line) = (Vec::new(), 0_u32, 0_u32);
        while lines.len() < MOST_LINES {
            let (bytecodes_on, lines_on) = match numbers.byte()? {
                0 => break,
                LONG_STEPS => (numbers.signed()?, numbers.signed()?),
                both => ((both >> 3).into(), (both & 7).into()),
            };
            bytecode = bytecode.wrapping_add_signed(bytecodes_on);
            line = line.wrapping_add_signed(lines_on);
            lines.push(LineStart { bytecode, line });
        }
        lines.sort_by_key(|start| start.bytecode);
        Ok(lines)
    }

    /// The text of a constant.
    fn constant(&self, memory: &dyn Memory, pool: u64, index: u64) -> Result<String, Unreadable> {
        let symbol = memory.u64(pool, index.wrapping_mul(8).wrapping_add(self.pool_size))?;
        // Java 8 keeps a mark in the lowest bit.
        self.symbol(memory, symbol & !1)
    }

    fn symbol(&self, memory: &dyn Memory, address: u64) -> Result<String, Unreadable> {
        let len = self.symbol_length.read(memory, address)?;
        let bytes = memory.bytes(address, self.symbol_body, len.min(LONGEST_SYMBOL))?;
        // Java spells the character 0 with two bytes, so no symbol has this byte.
        if bytes.is_empty() || bytes.contains(&0) {
            return Err(Unreadable);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

impl Heading {
    fn is_of(&self, method: &Method) -> bool {
        self.name == method.function.name && self.bytecodes == method.bytecodes
    }
}

/// The methods that have been read, by their addresses, for as long as some code refers to them.
#[derive(Default)]
pub(super) struct KnownMethods(HashMap<u64, KnownMethod>);

struct KnownMethod {
    method: Weak<Method>,
    /// When the method was last seen at its address.
    checked: u64,
}

impl KnownMethods {
    /// The method that was at `address` when that was last looked at.
    pub fn last_at(&self, address: u64) -> Option<Arc<Method>> {
        self.0.get(&address)?.method.upgrade()
    }

    /// The method that has been at `address` at some time in `times`, which end now.
    pub fn at(
        &mut self,
        layout: &MethodLayout,
        memory: &dyn Memory,
        address: u64,
        times: Range<u64>,
    ) -> Result<Arc<Method>, Unreadable> {
        let last = self.last_at(address);
        if let Some(last) = &last
            && self.0[&address].checked >= times.start
        {
            return Ok(last.clone());
        }
        let heading = layout.heading(memory, address)?;
        let method = match last.filter(|last| heading.is_of(last)) {
            Some(same) => same,
            None => Arc::new(layout.method(memory, heading)?),
        };
        if self.0.len() >= MOST_KNOWN_METHODS {
            self.0.clear();
        }
        let known = KnownMethod {
            method: Arc::downgrade(&method),
            checked: times.end,
        };
        self.0.insert(address, known);
        Ok(method)
    }
}
