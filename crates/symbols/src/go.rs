//! Source lines and inlined functions from the table that stripping leaves in a Go program.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use elf::{Elf, GoTable};
use profile::LinkAddr;

use crate::locate::FoundFile;
use crate::problem::ProblemLog;
use crate::{InlinedCall, SourceLine, SourcePosition};

pub(crate) struct GoLines(GoTable);

impl GoLines {
    /// `None` if `binary` is not a Go program, or if its table is damaged, which goes to `log`.
    pub fn read(binary: &FoundFile, log: &ProblemLog) -> Option<Self> {
        let note = |error| {
            log.note(
                binary.location.path(),
                format!("{}: {error}", GoTable::SECTION),
            )
        };
        GoTable::read(&binary.elf).map_err(note).ok()?.map(Self)
    }

    pub fn line_at(&self, LinkAddr(address): LinkAddr) -> Option<SourceLine> {
        let (file, line) = self.0.function_at(address)?.line(address)?;
        let file = Path::new(OsStr::from_bytes(file)).into();
        Some(SourceLine { file, line })
    }

    /// The calls that are inlined at `address` of `binary`, innermost first.
    pub fn inlined_at(&self, binary: &Elf, LinkAddr(address): LinkAddr) -> Vec<InlinedCall> {
        let function = self.0.function_at(address).into_iter();
        let calls = function.flat_map(|function| function.inlined(binary, address));
        let calls = calls.map(|call| InlinedCall {
            name: String::from_utf8_lossy(call.name).into(),
            called_from: self.line_at(LinkAddr(call.caller)),
        });
        calls.collect()
    }

    /// The positions of the instruction at `address`, innermost first. `None` outside Go's code.
    pub fn positions_at(
        &self,
        binary: &Elf,
        LinkAddr(mut address): LinkAddr,
    ) -> Option<Vec<SourcePosition>> {
        let function = self.0.function_at(address)?;
        let position = |name, first_line, address| SourcePosition {
            function: String::from_utf8_lossy(name).into(),
            first_line,
            at: self.line_at(LinkAddr(address)),
            discriminator: 0,
        };
        let mut positions = Vec::new();
        for call in function.inlined(binary, address) {
            positions.push(position(call.name, call.first_line, address));
            address = call.caller;
        }
        positions.push(position(function.name(), function.first_line(), address));
        Some(positions)
    }
}
