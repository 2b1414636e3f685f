//! Putting a new session in the place of `current`, so that being killed at any step loses none.
//!
//! The new session is first made under a hidden name, so a full disk is found before anything
//! has moved. Three renames follow. Between the first two, the hidden names tell that `previous`
//! has only been moved aside.

use std::ffi::OsStr;

use crate::dir::{Dir, SESSION_DIR};
use crate::trash::Trash;
use crate::{CURRENT, PREVIOUS, Result, sharing};

const NEXT: &str = ".next";
/// The names of the former `previous`, and of a former `current` that is not kept, until the new
/// session is in place. Only then do they go in the trash.
const DISCARDED: &str = ".discarded";
const DROPPED: &str = ".dropped";

/// The name that the session `previous` has now.
pub fn previous(samples: &Dir) -> &'static str {
    let is_aside = !samples.has(PREVIOUS) && samples.has(NEXT) && samples.has(DISCARDED);
    if is_aside { DISCARDED } else { PREVIOUS }
}

/// What becomes of the session that was `current`.
#[derive(Clone, Copy)]
pub enum OldCurrent<'a> {
    BecomesPrevious,
    IsSavedAs(&'a OsStr),
    IsDropped,
}

/// Makes a session with `fill`, and then makes it `current`.
pub fn rotate<T>(
    samples: &Dir,
    trash: &Trash,
    old: OldCurrent,
    mut fill: impl FnMut(&Dir) -> Result<T>,
) -> Result<T> {
    trash.making_room(|| try_to_rotate(samples, trash, old, &mut fill))
}

fn try_to_rotate<T>(
    samples: &Dir,
    trash: &Trash,
    old: OldCurrent,
    fill: impl FnOnce(&Dir) -> Result<T>,
) -> Result<T> {
    if previous(samples) == DISCARDED {
        samples.rename(DISCARDED, samples, PREVIOUS)?;
    }
    for name in [DISCARDED, DROPPED, NEXT] {
        trash.discard(samples, name)?;
    }

    let next = samples.make_dir(NEXT, SESSION_DIR)?;
    // What falls short here does so for every session, and is reported when a recording begins.
    let _ = sharing::share(samples, &next);
    let filled = fill(&next).inspect_err(|_| {
        let _ = samples.remove(NEXT);
    })?;
    if samples.has(CURRENT) {
        let new_name = match old {
            OldCurrent::BecomesPrevious if samples.has(PREVIOUS) => {
                samples.rename(PREVIOUS, samples, DISCARDED)?;
                PREVIOUS.as_ref()
            }
            OldCurrent::BecomesPrevious => PREVIOUS.as_ref(),
            OldCurrent::IsSavedAs(name) => name,
            OldCurrent::IsDropped => DROPPED.as_ref(),
        };
        samples.rename(CURRENT, samples, new_name)?;
    }
    samples.rename(NEXT, samples, CURRENT)?;
    // The new session is in place. If these stay, the next rotation says why.
    let _ = [DISCARDED, DROPPED].map(|name| trash.discard(samples, name));
    trash.start_deleting();
    Ok(filled)
}
