//! The source lines of a compiled method.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::rc::Rc;

use crate::env::{Env, LineNumber, Method, array};
use crate::opagent::CodeLine;

/// `jvmtiAddrLocationMap`: the code from this address on comes from this bytecode.
#[repr(C)]
pub struct AddressLocation {
    address: usize,
    bytecode: i64,
}

/// How each of the records begins in which HotSpot says more about a method (`jvmticmlr.h`).
#[repr(C)]
pub struct CompileInfo {
    kind: i32,
    major_version: i32,
    minor_version: i32,
    next: *const CompileInfo,
}

#[repr(C)]
struct InlineInfo {
    header: CompileInfo,
    count: i32,
    stacks: *const InlineStack,
}

/// The methods, innermost first, that the code *up to* an address comes from.
#[repr(C)]
struct InlineStack {
    end: usize,
    depth: i32,
    methods: *const Method,
    bytecodes: *const i32,
}

/// The code from `address` on comes from this bytecode of this method, if that is known.
pub struct BytecodeRange {
    address: usize,
    method: Method,
    bytecode: Option<i64>,
}

/// Whether the JVM of this `java.vm.name` is HotSpot. Each JVM passes a structure of its own with
/// a compiled method, and nothing in that tells whose it is.
pub fn is_hotspot(name: &CStr) -> bool {
    let name = name.to_string_lossy();
    let has = |word| name.contains(word);
    (has("HotSpot") || has("OpenJDK") || has("GraalVM")) && !has("J9")
}

/// Where each stretch of the code at `start` comes from: the innermost inlined method if the JVM
/// tells it, else `method` itself.
///
/// # Safety
/// `info` is null, or what HotSpot passed with the event.
pub unsafe fn bytecode_ranges(
    method: Method,
    start: usize,
    map: &[AddressLocation],
    mut info: *const CompileInfo,
) -> Vec<BytecodeRange> {
    const INLINE_INFO: i32 = 2;
    // A function's position is that of its first byte, so that byte is always the method's own.
    let mut ranges = vec![BytecodeRange {
        address: start,
        method,
        bytecode: Some(0),
    }];
    // SAFETY: the records are chained, and one of this kind and version is an `InlineInfo`.
    unsafe {
        while let Some(record) = info.as_ref() {
            if (record.kind, record.major_version) == (INLINE_INFO, 1) {
                let record = &*info.cast::<InlineInfo>();
                let mut address = start + 1;
                for stack in array(record.stacks, record.count) {
                    if stack.depth > 0 && stack.end > address {
                        ranges.push(BytecodeRange {
                            address,
                            method: *stack.methods,
                            bytecode: Some((*stack.bytecodes).into()),
                        });
                        address = stack.end;
                    }
                }
                return ranges;
            }
            info = record.next;
        }
    }
    ranges.extend(map.iter().map(|location| BytecodeRange {
        address: location.address.max(start + 1),
        method,
        bytecode: Some(location.bytecode),
    }));
    // OpenJ9 gives no map, and the whole method must not pass for its first line.
    if map.is_empty() {
        ranges.push(BytecodeRange {
            address: start + 1,
            method,
            bytecode: None,
        });
    }
    ranges
}

/// The source line of each range. There are none if the method's class has no line numbers;
/// inlined code of such a class gets line 0, as does code of unknown origin.
pub fn lines(env: Env, ranges: &[BytecodeRange]) -> Vec<CodeLine> {
    let mut sources = HashMap::new();
    let mut lines: Vec<CodeLine> = Vec::new();
    for range in ranges {
        let source = sources
            .entry(range.method)
            .or_insert_with(|| MethodLines::of(env, range.method));
        let (number, file) = match (source, lines.last()) {
            (Some(source), _) => (
                range.bytecode.map_or(0, |at| source.line_of(at)),
                source.file.clone(),
            ),
            (None, Some(last)) => (0, last.file.clone()),
            (None, None) => return lines,
        };
        if lines
            .last()
            .is_none_or(|last| (last.number, &last.file) != (number, &file))
        {
            lines.push(CodeLine {
                address: range.address,
                number,
                file,
            });
        }
    }
    lines
}

struct MethodLines {
    file: Rc<CString>,
    /// Sorted here by bytecode, because JVMTI promises no order.
    numbers: Vec<LineNumber>,
}

impl MethodLines {
    fn of(env: Env, method: Method) -> Option<Self> {
        let mut numbers = env.line_numbers(method)?;
        numbers.sort_by_key(|number| number.first_bytecode);
        let file = Rc::new(env.source_file(env.class_of(method)?)?);
        Some(Self { file, numbers })
    }

    /// A method's entry has the bytecode -1, and gets the first line.
    fn line_of(&self, bytecode: i64) -> u32 {
        let after = self
            .numbers
            .partition_point(|number| number.first_bytecode <= bytecode);
        let number = self.numbers.get(after.saturating_sub(1));
        number.map_or(0, |number| number.line as u32)
    }
}
