//! Whether mappings may be asked to come with their build-ids.
//!
//! The kernel fills in one header for all events that report a mapping. From Linux 5.12 until a fix
//! that vendors take at their own pace, it leaves the flag for a build-id there. Events that did not
//! ask then get the flag with an inode, and a `perf record` beside us cannot read its own file.

use std::fs::File;
use std::os::fd::AsFd;
use std::sync::LazyLock;

use decode::{Decoder, FileId, Record, raw_records};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;

use crate::descriptor::Descriptor;
use crate::{Features, Ring, Stacks};

static ARE_HARMLESS: LazyLock<bool> = LazyLock::new(|| records_with_build_id() == Some(1));

impl Features {
    /// Whether events that are opened at this level ask for build-ids. If not, a record's flag for
    /// one is another program's, and must be ignored.
    pub fn has_build_ids(self) -> bool {
        self >= Self::BuildIds && *ARE_HARMLESS
    }
}

/// Maps a page of this program under three events, of which the middle one asks for build-ids, and
/// counts the records that claim to have one. Events of whole CPUs are served first, so the trial
/// cannot harm them.
fn records_with_build_id() -> Option<usize> {
    let features = Features::BuildIds;
    let mut ring = Ring::of_this_thread(features).ok()?;
    let open = |asks: bool| {
        let mut attr = features.silent();
        attr.set_mmap(1);
        attr.set_mmap2(1);
        attr.set_build_id(asks.into());
        let event = Descriptor::open(attr, Some(0), None).ok()?;
        event.write_to(ring.as_fd()).ok()?;
        event.switch(true).ok().map(|()| event)
    };
    let _events = [open(false)?, open(true)?, open(false)?];
    let program = File::open("/proc/self/exe").ok()?;
    let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::EXEC);
    // SAFETY: the kernel chooses the address, and the page is unmapped without being touched.
    unsafe {
        let page = mmap(
            anywhere,
            page_size(),
            access,
            MapFlags::PRIVATE,
            &program,
            0,
        )
        .ok()?;
        munmap(page, page_size()).ok()?;
    }
    let mut bytes = Vec::new();
    ring.drain(Stacks::None, &mut bytes);
    let mut decoder = Decoder::new(features.layout(Stacks::None));
    // An inode that is taken for a build-id may also give a malformed record.
    let claims = raw_records(&bytes).filter(|&raw| match decoder.decode(raw, 0) {
        Record::Mapped { mapped, .. } => !matches!(mapped.id, FileId::Inode { .. }),
        _ => true,
    });
    Some(claims.count())
}

#[cfg(test)]
mod tests {
    use test_support::{need, need_perf_events};

    use super::*;

    #[test]
    fn the_trial_sees_the_build_id_that_it_asked_for() {
        let mut attr = Features::BuildIds.silent();
        attr.set_build_id(1);
        if need_perf_events() && need("Linux 5.12", Descriptor::open(attr, Some(0), None).is_ok()) {
            // On a kernel with the fault, the event that is served last claims one too.
            assert!(matches!(records_with_build_id(), Some(1 | 2)));
        }
    }
}
