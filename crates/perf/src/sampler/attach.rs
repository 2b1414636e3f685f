//! Attaches to running processes, which go on starting threads and children meanwhile.

use std::collections::HashSet;

use crate::error::Error;

/// A process that keeps starting threads never shows the same list twice. By this many passes,
/// the new ones descend from threads that were opened.
const ATTACH_PASSES: usize = 8;

/// Calls `open` for each task that `list` gives, and then for those that it gives anew. Returns
/// whether there were such latecomers: nothing tells whether they have inherited the events.
pub(super) fn open_each(
    list: impl Fn() -> Vec<u32>,
    mut open: impl FnMut(u32) -> Result<(), Error>,
) -> Result<bool, Error> {
    let (mut seen, mut has_latecomers) = (HashSet::new(), false);
    for pass in 0..ATTACH_PASSES {
        let mut new = list();
        new.retain(|&id| seen.insert(id));
        if new.is_empty() {
            break;
        }
        has_latecomers = pass > 0;
        new.into_iter().try_for_each(&mut open)?;
    }
    Ok(has_latecomers)
}
