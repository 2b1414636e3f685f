//! Source lines and inlined functions. A unit is parsed when an address in it is asked for.
//!
//! Inlined functions come from addr2line. Lines do not; `units.rs` and `lines.rs` say why.

mod definitions;
mod inlined_names;
mod line_programs;
mod lines;
mod range_map;
mod reader;
mod section_data;
mod sections;
mod split;
mod units;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use addr2line::{Context, Frame, FrameIter, LookupContinuation, LookupResult};
use gimli::{Reader as _, UnitOffset, UnitRef};
use guard::RootedPath;
use profile::LinkAddr;

use crate::Rules;
use crate::locate::{Finder, FoundFile};
use definitions::Definitions;
use reader::{Dwarf, Reader};
use split::SplitUnits;
use units::Units;

pub use lines::SourceLine;

/// A call that the compiler has replaced by the code of its callee.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InlinedCall {
    /// The callee's name, not demangled.
    pub name: Arc<str>,
    /// The line of the call, in the caller.
    pub called_from: Option<SourceLine>,
}

/// Where an instruction lies in one function: the one that holds it, or one that is inlined there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourcePosition {
    /// The function's name, not demangled. It is empty if the debug information has none.
    pub function: Arc<str>,
    /// The line at which the function's definition starts, or 0 if that is unknown.
    pub first_line: u32,
    /// The instruction's own line in the innermost function, and that of the call in the others.
    pub at: Option<SourceLine>,
    /// What LLVM tells the parts of one line apart by. GCC's numbers mean something else, and are 0.
    pub discriminator: u32,
}

impl SourcePosition {
    /// The line's number, or 0 if it is unknown.
    pub fn line(&self) -> u32 {
        self.at.as_ref().map_or(0, |at| at.line)
    }
}

/// Under OProfile's rules, an instruction with line 0 takes the next line within this many bytes.
/// That line may be another statement's, or another function's.
const LINE_SEARCH_BYTES: u64 = 15;

pub(crate) struct DebugInfo {
    dwarf: Arc<Dwarf>,
    /// How far the code lies above the addresses in `dwarf`.
    shift: u64,
    units: Units,
    inlines: OnceLock<Option<Mutex<Context<Reader>>>>,
    definitions: Definitions,
    split: SplitUnits,
    /// The first error in reading, for the warning.
    fault: OnceLock<String>,
}

impl DebugInfo {
    /// The DWARF in `holder`, which describes the binary at `binary`.
    pub fn new(holder: &FoundFile, binary: RootedPath, finder: Finder) -> Self {
        let fault = OnceLock::new();
        let load = |file: &FoundFile| {
            let loaded = sections::load(&file.elf, |id| Some(id.name()));
            loaded
                .map_err(|cause| fault.set(cause))
                .unwrap_or_else(|_| sections::empty())
        };
        let mut dwarf = load(holder);
        if let Some((path, id)) = holder.elf.supplement_link() {
            match finder.supplement(&holder.location, &path, &id) {
                Some(supplement) => dwarf.set_sup(load(&supplement)),
                None => _ = fault.set(format!("its part {} is missing", path.display())),
            }
        }
        let shift = holder.elf.headers.shift;
        let mut code = holder.elf.headers.code_sections();
        Self {
            shift,
            units: Units::new(&dwarf, code.any(|section| section.address == shift)),
            dwarf: Arc::new(dwarf),
            inlines: OnceLock::new(),
            definitions: Definitions::default(),
            split: SplitUnits::new(binary, finder),
            fault,
        }
    }

    pub fn line_at(&self, LinkAddr(address): LinkAddr, rules: Rules) -> Option<SourceLine> {
        let address = address.wrapping_sub(self.shift);
        let at = |address| Some(self.units.line_at(&self.dwarf, address, &self.fault)?.0);
        let own = at(address)?;
        if own.line != 0 || rules == Rules::Full {
            return Some(own);
        }
        let mut following = (1..=LINE_SEARCH_BYTES).filter_map(|n| at(address.checked_add(n)?));
        following.find(|found| found.line != 0).or(Some(own))
    }

    /// The calls that are inlined at `address`, innermost first.
    pub fn inlined_at(&self, address: LinkAddr) -> Vec<InlinedCall> {
        let calls = self.with_frames(address, |_, mut frames, _| {
            let (mut calls, mut callee) = (Vec::new(), None);
            while let Some(frame) = frames.next()? {
                let name = function_of(&frame)?.unwrap_or_else(|| "?".into());
                // The position of each frame but the innermost is that of its call.
                if let Some(name) = callee.replace(name) {
                    let called_from = line_of(&frame);
                    calls.push(InlinedCall { name, called_from });
                }
            }
            Ok(calls)
        });
        calls.unwrap_or_default()
    }

    /// The positions of the instruction at `address`, innermost first.
    pub fn positions_at(&self, address: LinkAddr, rules: Rules) -> Option<Vec<SourcePosition>> {
        let positions = self.with_frames(address, |context, mut frames, mut discriminator| {
            let unit = context.find_dwarf_and_unit(address.0.wrapping_sub(self.shift));
            let (unit, mut positions) = (self.finish(unit), Vec::new());
            while let Some(frame) = frames.next()? {
                let entry = unit.zip(frame.dw_die_offset);
                let first_line =
                    entry.and_then(|(unit, at)| self.definitions.first_line(&self.dwarf, unit, at));
                positions.push(SourcePosition {
                    function: function_of(&frame)?.unwrap_or_default(),
                    first_line: first_line.unwrap_or(0),
                    at: match positions.is_empty() {
                        true => self.line_at(address, rules),
                        false => line_of(&frame),
                    },
                    discriminator,
                });
                discriminator = entry.and_then(discriminator_of_call).unwrap_or(0);
            }
            if positions.iter().any(|at| at.discriminator != 0) && unit.is_some_and(is_from_gcc) {
                positions.iter_mut().for_each(|at| at.discriminator = 0);
            }
            Ok(positions)
        });
        positions.filter(|positions| !positions.is_empty())
    }

    /// Hands `read` the frames at `address`, and the discriminator of its line.
    fn with_frames<T>(
        &self,
        LinkAddr(address): LinkAddr,
        read: impl FnOnce(&Context<Reader>, FrameIter<Reader>, u32) -> gimli::Result<T>,
    ) -> Option<T> {
        let address = Some(address.wrapping_sub(self.shift)).filter(|&at| at < u64::MAX)?;
        // addr2line would lend code without lines the functions that the linker discarded, whose
        // ranges start at 0.
        let (_, discriminator) = self.units.line_at(&self.dwarf, address, &self.fault)?;
        let context = self.inlines.get_or_init(|| {
            let context = Context::from_arc_dwarf(self.dwarf.clone());
            self.noting(context).map(Mutex::new)
        });
        let context = context.as_ref()?.lock().ok()?;
        let frames = self.finish(context.find_frames(address));
        self.noting(frames.and_then(|frames| read(&context, frames, discriminator)))
    }

    /// Loads the split units that `lookup` asks for.
    fn finish<L: LookupContinuation<Buf = Reader>>(
        &self,
        mut lookup: LookupResult<L>,
    ) -> L::Output {
        loop {
            match lookup {
                LookupResult::Output(output) => return output,
                LookupResult::Load { load, continuation } => {
                    let name = split::name_of(load.comp_dir.as_ref(), load.path.as_ref());
                    let unit = self.split.load(load.dwo_id, &name, &load.parent);
                    if unit.is_none() {
                        _ = self
                            .fault
                            .set(format!("its part {} is missing", name.display()));
                    }
                    lookup = continuation.resume(unit.map(Arc::new));
                }
            }
        }
    }

    /// The names of all functions that are inlined somewhere, as far as the DWARF can be read.
    pub fn inlined_functions(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        self.noting(inlined_names::collect(&self.dwarf, &mut names));
        Vec::from_iter(names)
    }

    /// The `.dwo` or `.dwp` files, each with its path in an archive that has the binary at `binary`.
    pub fn split_files(&self, binary: &RootedPath) -> Vec<(RootedPath, PathBuf)> {
        self.split.files(&self.dwarf, binary)
    }

    pub fn fault(&self) -> Option<&str> {
        self.fault.get().map(String::as_str)
    }

    fn noting<T>(&self, result: gimli::Result<T>) -> Option<T> {
        result
            .map_err(|error| self.fault.set(error.to_string()))
            .ok()
    }
}

fn function_of(frame: &Frame<Reader>) -> gimli::Result<Option<Arc<str>>> {
    let name = frame.function.as_ref().map(|function| function.raw_name());
    Ok(name.transpose()?.map(Into::into))
}

fn line_of(frame: &Frame<Reader>) -> Option<SourceLine> {
    let at = frame.location.as_ref()?;
    let (file, line) = (Path::new(at.file?).into(), at.line.unwrap_or(0));
    Some(SourceLine { file, line })
}

fn discriminator_of_call((unit, call): (UnitRef<Reader>, UnitOffset)) -> Option<u32> {
    let value = unit
        .entry(call)
        .ok()?
        .attr_value(gimli::DW_AT_GNU_discriminator)?;
    value.udata_value()?.try_into().ok()
}

fn is_from_gcc(unit: UnitRef<Reader>) -> bool {
    let root = unit.entry(unit.header.root_offset()).ok();
    let producer = root.and_then(|root| root.attr_value(gimli::DW_AT_producer));
    let producer = producer.and_then(|value| unit.attr_string(value).ok());
    producer.is_some_and(|name| name.to_slice().is_ok_and(|name| name.starts_with(b"GNU ")))
}
