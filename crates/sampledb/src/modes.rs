//! Events that differ only in whether they sample user space and the kernel.
//!
//! The modes are no part of a sample file's name, so such events would share one column.

use std::borrow::Cow;

use profile::{Event, Profile};

use crate::Session;
use crate::sampled_modes::Modes;

/// A counter's interrupt can come a little late, so a few samples fall in a mode that their event
/// excludes. More than one in this many shows that the mode was sampled.
const STRAY_ONE_IN: u64 = 100;

/// The event of `session` whose samples are of other modes than those of `new`, if there is one.
/// A sample tree does not record modes, so there only the samples can tell.
pub fn conflict<'a>(session: &'a Session, new: &Event) -> Option<&'a Event> {
    let (stored, is_tree) = (&session.profile, !session.tree_files.is_empty());
    let (id, old) = stored.events().find(|(_, old)| old.measures_same_as(new))?;
    if Modes::of(old) == Modes::of(new) {
        return None;
    }
    let (mut all, mut excluded) = (0u64, 0u64);
    for sample in stored.samples().filter(|sample| sample.context.event == id) {
        all = all.saturating_add(sample.count);
        let is_excluded = match stored.image(sample.leaf.image).is_kernel() {
            true => new.excludes_kernel,
            false => new.excludes_user,
        };
        if is_excluded {
            excluded = excluded.saturating_add(sample.count);
        }
    }
    (all > 0 && (!is_tree || excluded > all / STRAY_ONE_IN)).then_some(old)
}

/// Why `new` cannot be added to `old`, and what to do instead.
pub fn refusal(old: &Event, new: &Event) -> String {
    format!(
        "it holds samples of {}, which would share a column with those of {}; record the same \
         modes again (as root, if they include the kernel), choose another count, or start a new \
         session",
        describe(old),
        describe(new),
    )
}

/// Gives each event of `profile` the modes of the same event among `events`.
pub fn adopt(profile: &mut Cow<'_, Profile>, events: &[Event]) {
    let adopted = |old: &Event| {
        let same = events.iter().find(|new| new.measures_same_as(old));
        Modes::of(same.unwrap_or(old)).given_to(old)
    };
    if profile
        .events()
        .any(|(_, e)| Modes::of(&adopted(e)) != Modes::of(e))
    {
        let mut changed = Profile::default();
        for (_, event) in profile.events() {
            changed.add_event(adopted(event));
        }
        changed.merge(profile);
        *profile = Cow::Owned(changed);
    }
}

/// The event as it is typed, and in words.
fn describe(event: &Event) -> String {
    let words = match Modes::of(event) {
        Modes::User => "user space only",
        Modes::Kernel => "kernel only",
        Modes::Both => "user space and kernel",
    };
    let [kernel, user] = [!event.excludes_kernel, !event.excludes_user].map(u8::from);
    let (name, count, mask) = (&event.name, event.count, event.unit_mask);
    format!("{name}:{count}:{mask}:{kernel}:{user} ({words})")
}
