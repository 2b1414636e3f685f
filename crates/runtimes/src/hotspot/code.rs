//! Machine code that HotSpot generated, and where in the program each part of it comes from.

use std::sync::Arc;

use foldhash::HashMap;

use super::Method;
use super::compressed::Numbers;
use crate::Unreadable;

/// Chains of method handles are inlined about 100 deep.
const DEEPEST_INLINING: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeKind {
    Method,
    Interpreter,
    /// A stub that brings a virtual thread's frames back from the heap, a few at a time. It stands
    /// in the place of the callers that are still there.
    Continuation,
    Stub,
}

#[derive(Debug, PartialEq, Eq)]
pub struct GeneratedCode {
    pub kind: CodeKind,
    pub name: String,
    pub start: u64,
    pub size: u32,
    /// The bytes of its frame on the stack, or 0 if the JVM does not tell.
    pub frame_size: u32,
    /// `None` for code that is still being added to.
    pub bytes: Option<Vec<u8>>,
    pub method: Option<Arc<Method>>,
    /// In ascending order of their ends.
    pub positions: Vec<Position>,
    /// Each scope comes after its caller.
    pub scopes: Vec<InlineScope>,
}

/// The code from the position before up to `end` belongs to `scope`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The distance from the start of the code.
    pub end: u32,
    /// An index into [`GeneratedCode::scopes`].
    pub scope: usize,
}

/// A line of the compiled method, or of one that was inlined in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlineScope {
    pub method: Arc<Method>,
    pub line: u32,
    /// The scope of the call that was inlined.
    pub caller: Option<usize>,
}

/// Decodes the scopes of one compiled method, each only once.
pub(super) struct ScopeDecoder<'a, F> {
    data: &'a [u8],
    version: u32,
    /// Gives the method that has an index in the compiled method's list, which counts from 1.
    method_of: F,
    /// For each offset in `data`, the index of its scope and the number of its callers.
    decoded: HashMap<u32, (usize, usize)>,
    pub scopes: Vec<InlineScope>,
}

impl<'a, F: FnMut(u32) -> Result<Arc<Method>, Unreadable>> ScopeDecoder<'a, F> {
    pub fn new(data: &'a [u8], version: u32, method_of: F) -> Self {
        Self {
            data,
            version,
            method_of,
            decoded: HashMap::default(),
            scopes: Vec::new(),
        }
    }

    /// The index of the scope at `offset` in the data.
    pub fn scope_at(&mut self, offset: u32) -> Result<usize, Unreadable> {
        self.decode(offset, 0).map(|(index, _)| index)
    }

    fn decode(&mut self, offset: u32, callees: usize) -> Result<(usize, usize), Unreadable> {
        if let Some(&known) = self.decoded.get(&offset) {
            return Ok(known);
        }
        let bytes = self.data.get(offset as usize..);
        let bytes = bytes.filter(|_| callees < DEEPEST_INLINING);
        let mut numbers = Numbers::new(bytes.ok_or(Unreadable)?, self.version);
        let (caller, callers) = match numbers.unsigned()? {
            0 => (None, 0),
            caller => match self.decode(caller, callees + 1)? {
                (_, DEEPEST_INLINING..) => return Err(Unreadable),
                (index, callers) => (Some(index), callers + 1),
            },
        };
        let method = (self.method_of)(numbers.unsigned()?)?;
        // The index is stored one higher, since a method's entry has -1.
        let bytecode = numbers.unsigned()?.cast_signed().max(1).cast_unsigned() - 1;
        let known = (self.scopes.len(), callers);
        self.scopes.push(InlineScope {
            line: method.line_of(bytecode),
            method,
            caller,
        });
        self.decoded.insert(offset, known);
        Ok(known)
    }
}
