//! Compares a binary that has no build-id with the functions that the recorder stored for it.
//!
//! Such a binary is known by its size and the second of its last change, and another build can
//! have the same two.

use profile::{Function, Identity, Image};

use super::finder::Finder;
use super::found_file::FoundFile;
use crate::address_map::AddressMap;
use crate::table::SymbolTable;
use crate::{Rules, true_names};

/// Whether the recorder can have found the functions of `image` in `binary`.
pub(super) fn agree(image: &Image, binary: &FoundFile, finder: &Finder) -> bool {
    if !matches!(image.identity, Identity::SizeAndTime { .. }) || image.functions.is_empty() {
        return true;
    }
    let elf = &binary.elf;
    let Some(address_map) = AddressMap::new(&image.kind, elf) else {
        return false;
    };
    let table = |debug| SymbolTable::new(elf, debug, address_map.clone(), Rules::Full);
    // A table that could not be read proves nothing, and gets a warning of its own.
    let has = |table: &SymbolTable, function: &Function| {
        // Earlier releases stored only one of the names of folded functions.
        let is_it = |found: Function| {
            (found.start, found.size, found.address)
                == (function.start, function.size, function.address)
                && (found.name == function.name
                    || true_names(&found.name).any(|name| name == function.name))
        };
        table.fault.is_some() || table.at(function.start).is_some_and(is_it)
    };
    let own = table(None);
    let others: Vec<_> = image.functions.iter().filter(|f| !has(&own, f)).collect();
    if others.is_empty() || elf.has_symtab() || elf.debuglink().is_none() {
        return others.is_empty();
    }
    // The recorder may have had a debug file, with more functions and other aliases.
    match finder.debug_file(&binary.location, Some(elf), &image.identity) {
        Some(debug) => {
            let complete = table(Some(&debug.file.elf));
            others.iter().all(|function| has(&complete, function))
        }
        None => others.iter().all(|function| {
            let exported = own.at(function.start);
            exported.is_none_or(|exported| exported.start == function.start)
        }),
    }
}
