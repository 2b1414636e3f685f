//! Learns about the kernel's records from those of a mapping that the calling thread makes.

use std::fs::File;
use std::os::fd::AsFd;
use std::sync::LazyLock;

use perf_event_open_sys::bindings::{PERF_RECORD_MISC_MMAP_BUILD_ID, perf_event_attr};
use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::param::page_size;

use crate::attributes::Features;
use crate::descriptor::Descriptor;
use crate::ring::Ring;

/// Whether mappings may be asked to come with their build-ids.
///
/// The kernel fills in one header for all events that report a mapping. From Linux 5.12 until a fix
/// that vendors take at their own pace, it leaves the flag for a build-id there. Events that did not
/// ask then get the flag with an inode, and a `perf record` beside us cannot read its own file.
pub(crate) static BUILD_IDS_ARE_HARMLESS: LazyLock<bool> =
    LazyLock::new(|| records_with_build_id() == Some(1));

/// The time now on the clock that records have unless their event chooses one. No system call
/// reads that clock.
pub fn default_record_clock() -> Option<u64> {
    let records = records_of_a_mapping(&[Features::default()])?;
    let &[time, _source] = records.as_chunks().0.last_chunk()?;
    Some(u64::from_ne_bytes(time))
}

/// Of three events, the middle one asks for build-ids. Counts the records that claim to have one.
/// Events of whole CPUs are served first, so the trial cannot harm them.
fn records_with_build_id() -> Option<usize> {
    let events = [false, true, false].map(|build_ids| Features {
        exec_marks: true,
        build_ids,
        ..Features::default()
    });
    let records = records_of_a_mapping(&events)?;
    let (mut rest, mut claims) = (&records[..], 0);
    while let Some(&[_kind @ .., a, b, c, d]) = rest.first_chunk::<8>() {
        let (misc, size) = (u16::from_ne_bytes([a, b]), u16::from_ne_bytes([c, d]));
        claims += usize::from(u32::from(misc) & PERF_RECORD_MISC_MMAP_BUILD_ID != 0);
        rest = rest.get(usize::from(size.max(8))..)?;
    }
    Some(claims)
}

/// Maps a page of this program, under an event for each of `events`. Returns their records.
fn records_of_a_mapping(events: &[Features]) -> Option<Vec<u8>> {
    let mut ring = Ring::of_this_thread(Features::default()).ok()?;
    let open = |attr: perf_event_attr| {
        let event = Descriptor::open(attr, Some(0), None).ok()?;
        event.write_to(ring.as_fd()).ok()?;
        event.switch(true).ok().map(|()| event)
    };
    let events = events.iter().map(|event| open(event.tracking_mappings()));
    let _events: Vec<_> = events.collect::<Option<_>>()?;
    let program = File::open("/proc/self/exe").ok()?;
    let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::EXEC);
    let (size, private) = (page_size(), MapFlags::PRIVATE);
    // SAFETY: the kernel chooses the address, and the page is unmapped without being touched.
    unsafe {
        let page = mmap(anywhere, size, access, private, &program, 0).ok()?;
        munmap(page, size).ok()?;
    }
    Some(ring.drain(|parts| parts.concat()))
}

#[cfg(test)]
mod tests {
    use test_support::{need, need_perf_events};

    use super::*;

    #[test]
    fn the_trial_sees_the_build_id_that_it_asked_for() {
        let mut attr = Features::default().silent();
        attr.set_build_id(1);
        if need_perf_events() && need("Linux 5.12", Descriptor::open(attr, Some(0), None).is_ok()) {
            // On a kernel with the fault, the event that is served last claims one too.
            assert!(matches!(records_with_build_id(), Some(1 | 2)));
        }
    }

    #[test]
    fn the_default_clock_counts_nanoseconds() {
        if need_perf_events() {
            let began = std::time::Instant::now();
            let first = default_record_clock().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(100));
            let passed = u128::from(default_record_clock().unwrap() - first);
            assert!((99_000_000..began.elapsed().as_nanos() * 101 / 100).contains(&passed));
        }
    }
}
