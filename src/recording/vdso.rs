//! The vDSO has no file, so its bytes are copied from memory.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use profile::{Identity, Image, ImageKind};
use record::{Backing, Code, Contents, Mapped, MappedKind};

use super::images::ELF_MAGIC;

const LARGEST: u64 = 1 << 20;

/// By their size, and by whether they are for 32-bit processes.
#[derive(Default)]
pub(super) struct Vdsos(HashMap<(u64, bool), Arc<Code>>);

impl Vdsos {
    pub fn code(&mut self, mapped: &Mapped<'_>) -> Arc<Code> {
        let size = mapped.end.0.saturating_sub(mapped.start.0).min(LARGEST);
        let is_32_bit = mapped.end.0 <= 1 << 32;
        if let Some(code) = self.0.get(&(size, is_32_bit)) {
            return code.clone();
        }
        // All 64-bit processes have the same one, and ours is sure to be there.
        let bytes = if is_32_bit {
            copy(&mapped.pid.to_string(), mapped.start.0, size)
        } else {
            copy_ours(size)
        };
        let code = |identity, contents| {
            let image = Image::new(Image::VDSO, ImageKind::Vdso, identity);
            Code::new(Backing::Image(image, contents), mapped.pid)
        };
        let Some(bytes) = bytes else {
            return code(Identity::Unavailable, Contents::Unavailable);
        };
        let code = code(symbols::identify_bytes(&bytes), Contents::Bytes(bytes));
        self.0.insert((size, is_32_bit), code.clone());
        code
    }
}

fn copy_ours(size: u64) -> Option<Vec<u8>> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let ours = record::parse_maps(0, &maps).find(|ours| ours.kind() == MappedKind::Vdso)?;
    copy("self", ours.start.0, size)
}

fn copy(process: &str, start: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    let memory = File::open(format!("/proc/{process}/mem")).ok()?;
    memory.read_exact_at(&mut bytes, start).ok()?;
    bytes.starts_with(ELF_MAGIC).then_some(bytes)
}
