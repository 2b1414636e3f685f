//! Where each version of HotSpot keeps the parts of a blob.

use std::ops::Range;

use super::Unsupported;
use super::tables::{Field, Tables};

/// An address that a blob's header gives, as the sum of these parts.
#[derive(Clone, Copy)]
pub(super) struct HeaderAddress {
    /// A pointer. Without one, the offsets count from the blob.
    pub base: Option<Field>,
    pub offsets: [Option<Field>; 2],
}

impl HeaderAddress {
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
    pub block_header_size: u64,
    pub is_used: Field,
    /// The size of the largest header, an `nmethod`'s. Each block of the cache has more after it.
    pub header_size: u64,
    pub name: Field,
    pub size: Field,
    pub frame_words: Option<Field>,
    pub code: Range<HeaderAddress>,
    pub compile_id: Field,
    pub method: Field,
    /// The pointers to the methods that the scopes name.
    pub metadata: HeaderAddress,
    pub scopes: Range<HeaderAddress>,
    /// The `PcDesc`s.
    pub positions: Range<HeaderAddress>,
    pub position_size: u64,
    pub position_end: Field,
    pub position_scope: Field,
}

impl BlobLayout {
    pub fn of(tables: &Tables) -> Result<Self, Unsupported> {
        let pointer = |name| tables.field(name).map(HeaderAddress::pointer);
        let in_blob = |name| tables.field(name).map(HeaderAddress::in_blob);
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
            frame_words: tables.field("CodeBlob::_frame_size").ok(),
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
