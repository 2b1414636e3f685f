//! Reads a block of the code cache: a `CodeBlob`, which for a compiled method is an `nmethod`.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::code::{CodeKind, GeneratedCode, Position, Scope, ScopeDecoder};
use super::layout::Layout;
use super::tables::{Field, Tables, text};
use super::{Method, Unsupported};
use crate::{Memory, Unreadable};

/// An address that a blob's header gives, as the sum of these parts.
#[derive(Clone, Copy)]
struct Place {
    /// A pointer. Without one, the offsets count from the blob.
    base: Option<Field>,
    offsets: [Option<Field>; 2],
}

impl Place {
    fn pointer(base: Field) -> Self {
        let (base, offsets) = (Some(base), [None; 2]);
        Self { base, offsets }
    }

    fn in_blob(offset: Field) -> Self {
        let (base, offsets) = (None, [Some(offset), None]);
        Self { base, offsets }
    }

    fn plus(mut self, offset: Field) -> Self {
        self.offsets[1] = Some(offset);
        self
    }
}

pub(super) struct BlobLayout {
    block_header_size: u64,
    is_used: Field,
    /// The size of the largest header, an `nmethod`'s. Each block of the cache has more after it.
    header_size: u64,
    name: Field,
    size: Field,
    code: Range<Place>,
    compile_id: Field,
    method: Field,
    /// The pointers to the methods that the scopes name.
    metadata: Place,
    scopes: Range<Place>,
    /// The `PcDesc`s.
    positions: Range<Place>,
    position_size: u64,
    position_end: Field,
    position_scope: Field,
}

impl BlobLayout {
    pub fn of(tables: &Tables) -> Result<Self, Unsupported> {
        let pointer = |name| tables.field(name).map(Place::pointer);
        let in_blob = |name| tables.field(name).map(Place::in_blob);
        let (scopes, positions, metadata);
        // Java 23 moved the scopes out of the blob, and Java 25 the metadata.
        if let Ok(apart) = pointer("nmethod::_immutable_data") {
            let at = |name| tables.field(name).map(|offset| apart.plus(offset));
            scopes = at("nmethod::_scopes_data_offset")?..at("nmethod::_immutable_data_size")?;
            positions = at("nmethod::_scopes_pcs_offset")?..scopes.start;
            metadata = match pointer("CodeBlob::_mutable_data") {
                Ok(data) => data.plus(tables.field("CodeBlob::_relocation_size")?),
                Err(_) => in_blob("CodeBlob::_data_offset")?
                    .plus(tables.field("nmethod::_metadata_offset")?),
            };
        } else {
            positions =
                in_blob("nmethod::_scopes_pcs_offset")?..in_blob("nmethod::_dependencies_offset")?;
            let start = pointer("CompiledMethod::_scopes_data_begin");
            scopes = start.or(in_blob("nmethod::_scopes_data_offset"))?..positions.start;
            metadata = in_blob("nmethod::_metadata_offset")?;
        }
        let code_start = pointer("CodeBlob::_code_begin").or(in_blob("CodeBlob::_code_offset"))?;
        let code_end = pointer("CodeBlob::_code_end").or(in_blob("CodeBlob::_data_offset"))?;
        Ok(Self {
            block_header_size: tables.size("HeapBlock")?.min(64),
            is_used: tables.field("HeapBlock::Header::_used")?,
            header_size: tables.size("nmethod")?.min(1024),
            name: tables.field("CodeBlob::_name")?,
            size: tables.field("CodeBlob::_size")?,
            code: code_start..code_end,
            compile_id: tables.field("nmethod::_compile_id")?,
            method: tables.field("nmethod::_method|CompiledMethod::_method")?,
            metadata,
            scopes,
            positions,
            position_size: tables.size("PcDesc")?.clamp(8, 64),
            position_end: tables.field("PcDesc::_pc_offset")?,
            position_scope: tables.field("PcDesc::_scope_decode_offset")?,
        })
    }
}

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

    fn address(&self, place: Place) -> Result<u64, Unreadable> {
        let blob = self.block.wrapping_add(self.layout.blob.block_header_size);
        let base = place.base.map_or(Ok(blob), |base| base.of(&self.header))?;
        let mut offsets = place.offsets.iter().flatten();
        offsets.try_fold(base, |sum, at| Ok(sum.wrapping_add(at.of(&self.header)?)))
    }

    fn range(&self, places: &Range<Place>) -> Result<Range<u64>, Unreadable> {
        Ok(self.address(places.start)?..self.address(places.end)?)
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
        let code = GeneratedCode {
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
    ) -> Result<(Vec<Position>, Vec<Scope>), Unreadable> {
        let fields = &self.layout.blob;
        let table = self.bytes(self.range(&fields.positions)?)?;
        let data = self.bytes(self.range(&fields.scopes)?)?;
        let (metadata, mut methods) = (self.address(fields.metadata)?, HashMap::default());
        let mut decoder = ScopeDecoder::new(&data, self.layout.version, |index: u32| {
            let place = u64::from(index.checked_sub(1).ok_or(Unreadable)?) * 8;
            let read = || method_at(self.memory.u64(metadata, place)?);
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
