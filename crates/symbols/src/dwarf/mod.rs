//! Source lines and inlined functions. A unit is parsed when an address in it is asked for.
//!
//! Inlined functions come from addr2line. Lines do not; `units.rs` and `lines.rs` say why.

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

use addr2line::LookupContinuation;
use addr2line::LookupResult;
use guard::RootedPath;
use profile::LinkAddr;

use crate::Rules;
use crate::locate::{Finder, FoundFile};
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

/// Under OProfile's rules, an instruction with line 0 takes the next line within this many bytes.
/// That line may be another statement's, or another function's.
const LINE_SEARCH_BYTES: u64 = 15;

pub(crate) struct DebugInfo {
    dwarf: Arc<Dwarf>,
    /// How far the code lies above the addresses in `dwarf`.
    shift: u64,
    units: Units,
    inlines: OnceLock<Option<Mutex<addr2line::Context<Reader>>>>,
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
            split: SplitUnits::new(binary, finder),
            fault,
        }
    }

    pub fn line_at(&self, LinkAddr(address): LinkAddr, rules: Rules) -> Option<SourceLine> {
        let address = address.wrapping_sub(self.shift);
        let at = |address| self.units.line_at(&self.dwarf, address, &self.fault);
        let own = at(address)?;
        if own.line != 0 || rules == Rules::Full {
            return Some(own);
        }
        let mut following = (1..=LINE_SEARCH_BYTES).filter_map(|n| at(address.checked_add(n)?));
        following.find(|found| found.line != 0).or(Some(own))
    }

    /// The calls that are inlined at `address`, innermost first.
    pub fn inlined_at(&self, LinkAddr(address): LinkAddr) -> Vec<InlinedCall> {
        let address = address.wrapping_sub(self.shift);
        // addr2line would lend code without lines the functions that the linker discarded, whose
        // ranges start at 0.
        if (self.units.line_at(&self.dwarf, address, &self.fault)).is_none() {
            return Vec::new();
        }
        let context = self.inlines.get_or_init(|| {
            let context = addr2line::Context::from_arc_dwarf(self.dwarf.clone());
            self.noting(context).map(Mutex::new)
        });
        let context = context.as_ref().and_then(|context| context.lock().ok());
        let context = context.filter(|_| address < u64::MAX);
        let calls = context.and_then(|context| self.noting(self.calls_at(&context, address)));
        calls.unwrap_or_default()
    }

    fn calls_at(
        &self,
        context: &addr2line::Context<Reader>,
        address: u64,
    ) -> gimli::Result<Vec<InlinedCall>> {
        let mut lookup = context.find_frames(address);
        let mut frames = loop {
            match lookup {
                LookupResult::Output(frames) => break frames?,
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
        };
        let (mut calls, mut callee) = (Vec::new(), None);
        while let Some(frame) = frames.next()? {
            let name = frame.function.as_ref().map(|function| function.raw_name());
            let name = name.transpose()?.as_deref().unwrap_or("?").into();
            // The position of each frame but the innermost is that of its call.
            if let Some(name) = callee.replace(name) {
                let called_from = frame.location.and_then(|at| {
                    let (file, line) = (Path::new(at.file?).into(), at.line.unwrap_or(0));
                    Some(SourceLine { file, line })
                });
                calls.push(InlinedCall { name, called_from });
            }
        }
        Ok(calls)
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
