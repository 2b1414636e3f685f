//! Reads a block of the code cache: a `CodeBlob`, which for a compiled method is an `nmethod`.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::Method;
use super::blob_layout::HeaderAddress;
use super::code::{CodeKind, GeneratedCode, InlineScope, Position, ScopeDecoder};
use super::layout::Layout;
use super::tables::text;
use crate::{Memory, Unreadable};

/// What tells a blob from any other that its block had or will have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct BlobId {
    block: u64,
    name: u64,
    size: u64,
    /// The number of a compiled method's compilation, or its `Method` if it has no number.
    compilation: Option<u64>,
}

impl BlobId {
    pub fn is_still_there(self, layout: &Layout, memory: &dyn Memory) -> bool {
        let blob = Blob::in_block(layout, memory, self.block).ok().flatten();
        blob.is_some_and(|blob| blob.id(self.compilation.is_some()) == Ok(self))
    }
}

pub(super) struct Blob<'a> {
    layout: &'a Layout,
    memory: &'a dyn Memory,
    block: u64,
    header: Vec<u8>,
}

impl<'a> Blob<'a> {
    /// `None` if the block is free.
    pub fn in_block(
        layout: &'a Layout,
        memory: &'a dyn Memory,
        block: u64,
    ) -> Result<Option<Self>, Unreadable> {
        let fields = &layout.blob;
        let mut header = memory.bytes(block, 0, fields.block_header_size + fields.header_size)?;
        let is_used = fields.is_used.of(&header)? != 0;
        header.drain(..fields.block_header_size as usize);
        Ok(is_used.then_some(Self {
            layout,
            memory,
            block,
            header,
        }))
    }

    fn id(&self, is_method: bool) -> Result<BlobId, Unreadable> {
        let fields = &self.layout.blob;
        let compilation = || match fields.compile_id.of(&self.header)? {
            0 => fields.method.of(&self.header),
            number => Ok(number),
        };
        Ok(BlobId {
            block: self.block,
            name: fields.name.of(&self.header)?,
            size: fields.size.of(&self.header)?,
            compilation: is_method.then(compilation).transpose()?,
        })
    }

    fn address(&self, parts: HeaderAddress) -> Result<u64, Unreadable> {
        let blob = self.block.wrapping_add(self.layout.blob.block_header_size);
        let base = parts.base.map_or(Ok(blob), |base| base.of(&self.header))?;
        let mut offsets = parts.offsets.iter().flatten();
        offsets.try_fold(base, |sum, at| Ok(sum.wrapping_add(at.of(&self.header)?)))
    }

    fn range(&self, bounds: &Range<HeaderAddress>) -> Result<Range<u64>, Unreadable> {
        Ok(self.address(bounds.start)?..self.address(bounds.end)?)
    }

    fn bytes(&self, range: Range<u64>) -> Result<Vec<u8>, Unreadable> {
        (self.memory).bytes(range.start, 0, range.end.wrapping_sub(range.start))
    }

    /// The method or the stub that has `address`. `method_at` reads a `Method`.
    pub fn code_at(
        &self,
        address: u64,
        mut method_at: impl FnMut(u64) -> Result<Arc<Method>, Unreadable>,
    ) -> Result<(BlobId, GeneratedCode), Unreadable> {
        let fields = &self.layout.blob;
        let mut range = self.range(&fields.code)?;
        if !range.contains(&address) || range.start < self.block {
            return Err(Unreadable);
        }
        let mut name = text(self.memory, fields.name.of(&self.header)?)?;
        let kind = match &*name {
            "nmethod" | "native nmethod" => CodeKind::Method,
            "Interpreter" => CodeKind::Interpreter,
            _ if name.starts_with("StubRoutines (continuation") => CodeKind::Continuation,
            _ => CodeKind::Stub,
        };
        let (mut method, mut positions, mut scopes) = (None, Vec::new(), Vec::new());
        if kind == CodeKind::Method {
            let own = method_at(fields.method.of(&self.header)?)?;
            (positions, scopes) = self.positions(&own, method_at).unwrap_or_default();
            (name, method) = (own.function.name.clone(), Some(own));
        } else if let Some(list) = &self.layout.stubs
            && name.starts_with("StubRoutines")
            && let Ok((part, stub)) = list.around(self.memory, &range, address)
        {
            (range, name) = (part, stub.unwrap_or(name));
        }
        let is_growing = name == "vtable chunks";
        let frame_words = fields.frame_words.map_or(Ok(0), |at| at.of(&self.header))?;
        let code = GeneratedCode {
            frame_size: u16::try_from(frame_words).map_or(0, |words| 8 * u32::from(words)),
            kind,
            start: range.start,
            size: u32::try_from(range.end - range.start).or(Err(Unreadable))?,
            bytes: self.bytes(range).ok().filter(|_| !is_growing),
            name,
            method,
            positions,
            scopes,
        };
        Ok((self.id(kind == CodeKind::Method)?, code))
    }

    fn positions(
        &self,
        own: &Arc<Method>,
        mut method_at: impl FnMut(u64) -> Result<Arc<Method>, Unreadable>,
    ) -> Result<(Vec<Position>, Vec<InlineScope>), Unreadable> {
        let fields = &self.layout.blob;
        let table = self.bytes(self.range(&fields.positions)?)?;
        let data = self.bytes(self.range(&fields.scopes)?)?;
        let (metadata, mut methods) = (self.address(fields.metadata)?, HashMap::default());
        let mut decoder = ScopeDecoder::new(&data, self.layout.version, |index: u32| {
            let offset = u64::from(index.checked_sub(1).ok_or(Unreadable)?) * 8;
            let read = || method_at(self.memory.u64(metadata, offset)?);
            Result::clone(methods.entry(index).or_insert_with(read))
        });
        let mut positions = Vec::<Position>::new();
        for entry in table.chunks_exact(fields.position_size as usize) {
            let end = fields.position_end.of(entry)? as u32;
            let scope = fields.position_scope.of(entry)? as u32;
            // The first and the last entry have no scope.
            if scope != 0 && positions.last().is_none_or(|last| last.end < end) {
                let scope = decoder.scope_at(scope)?;
                positions.push(Position { end, scope });
            }
        }
        // A table that was misread would hardly end in the right method each time.
        let mut outermost = decoder.scopes.iter().filter(|scope| scope.caller.is_none());
        match outermost.all(|scope| scope.method.bytecodes == own.bytecodes) {
            true => Ok((positions, decoder.scopes)),
            false => Err(Unreadable),
        }
    }
}
