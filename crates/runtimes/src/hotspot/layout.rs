//! Where one JVM keeps all that is read of it.

use super::blob_layout::BlobLayout;
use super::code_cache::CodeCacheLayout;
use super::flags::FlagLayout;
use super::frame::FrameLayout;
use super::method::MethodLayout;
use super::stubs::StubList;
use super::tables::{Field, Tables};
use super::unloads::CounterLayout;
use super::{Library, Machine, Unsupported};
use crate::Memory;

/// The tables do not describe encodings or frames, which a later version may change.
const KNOWN_VERSIONS: std::ops::RangeInclusive<u32> = 8..=25;

pub(super) struct Layout {
    /// Java's version, such as 17.
    pub version: u32,
    pub code_cache: CodeCacheLayout,
    pub blob: BlobLayout,
    pub method: MethodLayout,
    pub frame: FrameLayout,
    /// Holds the address that Java returns to when C has called it.
    pub return_to_c: Option<Field>,
    pub flags: FlagLayout,
    pub counters: Option<CounterLayout>,
    pub stubs: Option<StubList>,
}

impl Layout {
    pub fn read(memory: &dyn Memory, library: &Library) -> Result<Self, Unsupported> {
        let tables = Tables::read(memory, library)?;
        // Java 8's HotSpot has version numbers of its own. Older ones lack the type `Method`.
        let version = match tables.field("Abstract_VM_Version::_vm_security_version") {
            Ok(_) => (tables.field("Abstract_VM_Version::_vm_major_version")?).read(memory, 0)?,
            Err(_) => 8,
        } as u32;
        if !KNOWN_VERSIONS.contains(&version) {
            return Err(Unsupported::Version(version));
        }
        Ok(Self {
            version,
            code_cache: CodeCacheLayout::of(&tables)?,
            blob: BlobLayout::of(&tables)?,
            method: MethodLayout::of(&tables, version)?,
            frame: FrameLayout::of(Machine::THIS, version),
            return_to_c: tables.field("StubRoutines::_call_stub_return_address").ok(),
            flags: FlagLayout::of(&tables)?,
            counters: CounterLayout::of(&tables).ok(),
            stubs: (library.stub_list).map(|head| StubList::new(head, version)),
        })
    }
}
