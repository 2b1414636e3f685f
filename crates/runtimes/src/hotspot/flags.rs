//! The JVM's `-XX` flags that bear on a profile.

use super::Unsupported;
use super::tables::{Field, Tables, text};
use crate::{Memory, Unreadable};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Flags {
    /// `DebugNonSafepoints`: compiled code has a position for each instruction.
    pub has_exact_positions: bool,
    /// `PreserveFramePointer`.
    pub keeps_frame_pointers: bool,
}

pub(super) struct FlagLayout {
    first: Field,
    count: Field,
    size: u64,
    name: Field,
    value: Field,
}

impl FlagLayout {
    pub fn of(tables: &Tables) -> Result<Self, Unsupported> {
        Ok(Self {
            first: tables.field("JVMFlag::flags|Flag::flags")?,
            count: tables.field("JVMFlag::numFlags|Flag::numFlags")?,
            size: tables.size("JVMFlag|Flag")?.clamp(16, 128),
            name: tables.field("JVMFlag::_name|Flag::_name")?,
            value: tables.field("JVMFlag::_addr|Flag::_addr")?,
        })
    }

    pub fn read(&self, memory: &dyn Memory) -> Result<Flags, Unreadable> {
        let len = self.count.read(memory, 0)?.saturating_mul(self.size);
        let all = memory.bytes(self.first.read(memory, 0)?, 0, len)?;
        let mut flags = Flags::default();
        for flag in all.chunks_exact(self.size as usize) {
            // The last entry has no name.
            let ours = match text(memory, self.name.of(flag)?).as_deref() {
                Ok("DebugNonSafepoints") => &mut flags.has_exact_positions,
                Ok("PreserveFramePointer") => &mut flags.keeps_frame_pointers,
                _ => continue,
            };
            *ours = memory.u8(self.value.of(flag)?, 0)? != 0;
        }
        Ok(flags)
    }
}
