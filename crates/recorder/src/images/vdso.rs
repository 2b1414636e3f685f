//! The vDSO has no file, so its bytes are copied from memory.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use decode::Mapped;
use profile::{Identity, Image, ImageKind};
use symbols::naming::vdso_code;
use unwind::{Backing, Code, ImageBytes};

pub(super) const ELF_MAGIC: &[u8] = b"\x7fELF";
const LARGEST: u64 = 1 << 20;

/// The vDSOs that have been copied, by their size and by whether they are for 32-bit processes.
#[derive(Default)]
pub(super) struct Vdsos(HashMap<(u64, bool), Arc<Code>>);

impl Vdsos {
    pub fn code(&mut self, mapped: &Mapped<'_>) -> Arc<Code> {
        let size = mapped.end.0.saturating_sub(mapped.start.0).min(LARGEST);
        let is_32_bit = mapped.end.0 <= 1 << 32;
        if let Some(code) = self.0.get(&(size, is_32_bit)) {
            return code.clone();
        }
        // The process may have gone, but ours is sure to be there.
        let bytes = if is_32_bit {
            host::proc_dir(mapped.pid).and_then(|process| copy(&process, mapped.start.0, size))
        } else {
            perf::own_vdso()
        };
        let Some(bytes) = bytes else {
            let image = Image::new(Image::VDSO, ImageKind::Vdso, Identity::Unavailable);
            let backing = Backing::Image(image, ImageBytes::Unavailable);
            return Code::new(backing, mapped.pid, None);
        };
        let code = vdso_code(bytes, mapped.pid);
        self.0.insert((size, is_32_bit), code.clone());
        code
    }
}

fn copy(process: &Path, start: u64, size: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    let memory = File::open(process.join("mem")).ok()?;
    memory.read_exact_at(&mut bytes, start).ok()?;
    bytes.starts_with(ELF_MAGIC).then_some(bytes)
}
