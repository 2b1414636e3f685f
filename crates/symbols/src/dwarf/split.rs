//! Split DWARF: a unit's functions are in a `.dwo` file, or in a `.dwp` package of such files.
//! Its lines stay in the binary.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use elf::{Elf, ElfSection};
use gimli::{DwarfPackage, DwoId, Reader as _, SectionId, UnitHeader, UnitType};
use guard::RootedPath;

use super::reader::{Dwarf, Reader};
use super::section_data::SectionData;
use super::sections;
use crate::locate::Finder;

pub(super) struct SplitUnits {
    binary: RootedPath,
    finder: Finder,
    package: OnceLock<Option<(RootedPath, DwarfPackage<Reader>)>>,
}

/// The path that the compiler wrote the `.dwo` file to.
pub(super) fn name_of(directory: Option<&Reader>, name: Option<&Reader>) -> PathBuf {
    let parts = directory.into_iter().chain(name);
    parts.filter_map(Reader::to_path).collect()
}

impl SplitUnits {
    pub fn new(binary: RootedPath, finder: Finder) -> Self {
        Self {
            binary,
            finder,
            package: OnceLock::new(),
        }
    }

    pub fn load(&self, id: DwoId, name: &Path, parent: &Dwarf) -> Option<Dwarf> {
        let packaged = self.packaged(id, parent);
        let (_, unit) = packaged.or_else(|| self.loose(id, name, parent))?;
        Some(unit)
    }

    /// Each file that holds a unit of `parent`, with its path beside the binary at `archived`.
    pub fn files(&self, parent: &Dwarf, archived: &RootedPath) -> Vec<(RootedPath, PathBuf)> {
        let mut headers = parent.units();
        let headers = std::iter::from_fn(|| headers.next().ok()?);
        let files = headers.filter_map(|header| {
            let unit = parent.unit(header).ok()?;
            let id = unit.dwo_id?;
            if let Some((location, _)) = self.packaged(id, parent) {
                return Some((location, package_of(archived).inside));
            }
            let name = parent.attr_string(&unit, unit.dwo_name().ok()??).ok()?;
            let name = name_of(unit.comp_dir.as_ref(), Some(&name));
            let (location, _) = self.loose(id, &name, parent)?;
            Some((location, archived.beside(archived_name(id)).inside))
        });
        let mut files: Vec<_> = files.collect();
        files.sort();
        files.dedup();
        files
    }

    fn packaged(&self, id: DwoId, parent: &Dwarf) -> Option<(RootedPath, Dwarf)> {
        let package = self.package.get_or_init(|| {
            let locations = self.finder.everywhere(package_of(&self.binary));
            let file = self.finder.first(locations, |_| true)?;
            Some((file.location, sections::load_package(&file.elf)?))
        });
        let (location, package) = package.as_ref()?;
        Some((location.clone(), package.find_cu(id, parent).ok()??))
    }

    fn loose(&self, id: DwoId, name: &Path, parent: &Dwarf) -> Option<(RootedPath, Dwarf)> {
        let names = [name, Path::new(name.file_name()?), &archived_name(id)];
        let locations = names.map(|name| self.finder.everywhere(self.binary.beside(name)));
        locations.iter().flatten().find_map(|location| {
            let file = self.finder.open(location).ok()?;
            let all_but_units =
                |id: SectionId| id.dwo_name().filter(|_| id != SectionId::DebugInfo);
            let mut dwarf = sections::load(&file.elf, all_but_units).ok()?;
            dwarf.make_dwo(parent);
            start_at_unit(&mut dwarf, &file.elf, id).then_some((file.location, dwarf))
        })
    }
}

/// Gives `dwarf` the units from `id` on. Type units can come before it, also in other sections of
/// the same name.
fn start_at_unit(dwarf: &mut Dwarf, elf: &Elf<'static>, id: DwoId) -> bool {
    let name = elf.debug_section(".debug_info.dwo").map(ElfSection::name);
    let sections = elf.headers.sections.iter();
    let mut sections = sections.filter(|section| Some(section.name()) == name);
    sections.any(|section| {
        let mut info = sections::reader(elf, SectionData::of(elf, section).ok());
        let mut headers = gimli::DebugInfo::from(info.clone()).units();
        let mut headers = std::iter::from_fn(|| headers.next().ok()?);
        let is_wanted = |header: &UnitHeader<_>| {
            let is_type = matches!(header.type_(), UnitType::SplitType { .. });
            !is_type
                && dwarf
                    .unit(header.clone())
                    .is_ok_and(|unit| unit.dwo_id == Some(id))
        };
        let found = headers.find(is_wanted);
        let found = found.and_then(|header| info.skip(header.offset().0).ok());
        found.map(|()| dwarf.debug_info = info.into()).is_some()
    })
}

fn package_of(binary: &RootedPath) -> RootedPath {
    RootedPath::new(&binary.root, binary.inside.with_added_extension("dwp"))
}

/// In an archive a unit goes by its id, because the names of several may be alike or relative.
fn archived_name(id: DwoId) -> PathBuf {
    format!(".debug/{:016x}.dwo", id.0).into()
}
