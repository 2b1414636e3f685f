//! The kernel's ELF file, checked against the running kernel and shifted to where that is.

use std::ops::Range;
use std::path::Path;

use guard::RootedPath;
use profile::{Function, Image, ImageKind, LinkAddr, Offset};

use super::kallsyms::Kallsyms;
use crate::address_map::AddressMap;
use crate::build_id::hex;
use crate::descriptors::following;
use crate::locate::{CheckedFile, Finder, FoundFile};
use crate::table::SymbolTable;
use crate::{Error, Problem, Rules};

pub(super) struct Vmlinux {
    pub image: Image,
    table: SymbolTable,
    address_map: AddressMap,
    /// The link-time addresses of the code that stays after booting.
    code: Range<u64>,
    /// How far KASLR has moved the kernel.
    shift: u64,
}

impl Vmlinux {
    /// `id` is the running kernel's build-id.
    pub fn open(
        path: &Path,
        id: Option<&[u8]>,
        kallsyms: Option<&mut Kallsyms>,
    ) -> Result<Self, Error> {
        let invalid = |cause: &str| Error::BadVmlinux {
            path: path.to_owned(),
            cause: cause.to_owned(),
        };
        let other = |difference| Error::OtherKernel {
            path: path.to_owned(),
            difference,
        };
        let finder = Finder::for_recording(Path::new("/"));
        let open = |target| CheckedFile::open(target, &finder.log);
        let file = following(&RootedPath::on_host(path), open);
        let file = file.and_then(|file| FoundFile::new(file, finder.access));
        let file = file.map_err(|error| invalid(&error.to_string()))?;
        let identity = file.identity();
        let find = || finder.debug_file(&file.location, Some(&file.elf), &identity);
        let debug = (!file.elf.has_symtab()).then(find).flatten();
        let debug = debug.as_ref().map(|debug| &debug.file.elf);
        let symbols = debug.unwrap_or(&file.elf);
        let [stext, text, etext] = symbols.addresses_of(["_stext", "_text", "_etext"]);
        let check_reads = || match finder.log.problems().first() {
            Some(Problem::BadDebugInfo { path, cause }) => {
                Err(invalid(&format!("{}: {cause}", path.display())))
            }
            _ => Ok(()),
        };
        let address_map = AddressMap::new(&ImageKind::Vmlinux, &file.elf);
        let (Some(address_map), Some(start), Some(end)) = (address_map, text.or(stext), etext)
        else {
            check_reads()?;
            return Err(invalid("it lacks a kernel's symbols"));
        };

        let ids = id.zip(file.elf.build_id());
        if let Some((running, own)) = ids.filter(|(running, own)| running != own) {
            let (running, own) = (hex(running), hex(own));
            return Err(other(format!("its build-id is {own}, not {running}")));
        }
        let mut shift = 0;
        if let Some(kallsyms) = kallsyms {
            let mut pairs = kallsyms.starts().into_iter().zip([stext, text]);
            shift = pairs
                .find_map(|(running, own)| Some(running?.wrapping_sub(own?)))
                .ok_or_else(|| other("they have no start symbol in common".into()))?;
            if ids.is_none() && kallsyms.etext() != Some(end.wrapping_add(shift)) {
                return Err(other("its code has another size".into()));
            }
        }
        let table = SymbolTable::new(&file.elf, debug, address_map.clone(), Rules::Full);
        if table.fault.is_some() {
            check_reads()?;
        }
        Ok(Self {
            table,
            image: Image {
                mtime: file.mtime,
                ..Image::new(&file.location.inside, ImageKind::Vmlinux, identity)
            },
            address_map,
            code: start..end,
            shift,
        })
    }

    pub fn place(&self, address: u64) -> Option<(Offset, Option<Function>)> {
        let linked = Some(address.wrapping_sub(self.shift)).filter(|a| self.code.contains(a))?;
        let offset = self.address_map.offset_of(LinkAddr(linked))?;
        Some((offset, self.table.at(offset)))
    }
}
