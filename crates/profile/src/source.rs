//! Frames of interpreted languages, which are lines of source files and have no machine code.
//!
//! Such a frame's image is its source file. Its offset holds a hash of its function above its line,
//! so the same line has the same offset in every process and every run, and profiles add up.

use std::path::PathBuf;
use std::sync::Arc;

use crate::{Function, Identity, Image, ImageKind, Language, LinkAddr, NamedFrame, Offset};

const LINE_BITS: u32 = 24;
/// In place of a line. A function's start has the line 0, and stands for its definition.
const UNKNOWN_LINE: u64 = (1 << LINE_BITS) - 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFunction {
    pub language: Language,
    /// The path that the runtime has for the source file.
    pub file: PathBuf,
    /// The file's identity when the function was first seen, by which a later edit is noticed.
    pub identity: Identity,
    pub name: String,
    /// The line of its definition, or 0 if that is unknown.
    pub first_line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SourceFrame {
    pub function: Arc<SourceFunction>,
    /// 0 if it is unknown.
    pub line: u32,
}

impl SourceFrame {
    pub fn named(&self) -> NamedFrame {
        let source = &*self.function;
        // FNV-1a. Stored profiles depend on it.
        let bytes = source.name.bytes().chain(source.first_line.to_le_bytes());
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        // The top bit stays clear, so that the function's end is a number too.
        let start = (hash ^ hash >> 32) << (LINE_BITS + 1) >> 1;
        let function = Function {
            start: Offset(start),
            size: 1 << LINE_BITS,
            address: LinkAddr(source.first_line.into()),
            name: source.name.clone(),
        };
        let line = Some(u64::from(self.line)).filter(|line| (1..UNKNOWN_LINE).contains(line));
        let kind = ImageKind::Source(source.language);
        let mut image = Image::new(&source.file, kind, source.identity.clone());
        if let Identity::SizeAndTime { mtime, .. } = source.identity {
            image.mtime = mtime;
        }
        (
            image,
            Offset(start | line.unwrap_or(UNKNOWN_LINE)),
            Some(function),
        )
    }
}

impl Image {
    /// The line at `offset`, or 0 if that is unknown. `None` unless the image is a source file.
    pub fn source_line(&self, offset: Offset) -> Option<u32> {
        self.language()?;
        Some(match offset.0 & UNKNOWN_LINE {
            0 => self.functions.at(offset)?.address.0 as u32,
            UNKNOWN_LINE => 0,
            line => line as u32,
        })
    }
}
