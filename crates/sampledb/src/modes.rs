//! Events that differ only in whether they sample user space and the kernel.
//!
//! The modes are no part of a sample file's name, so such events would share one column.

use std::borrow::Cow;

use profile::{Event, Profile};

/// A counter's interrupt can come a little late, so a few samples fall in a mode that their event
/// excludes. More than one in this many shows that the mode was sampled.
const STRAY_ONE_IN: u64 = 100;

/// The event of `stored` whose samples are of other modes than those of `new`, if there is one.
/// A sample tree does not record modes, so there only the samples can tell.
pub fn conflict<'a>(stored: &'a Profile, is_tree: bool, new: &Event) -> Option<&'a Event> {
    let (id, old) = stored.events().find(|(_, old)| old.measures_same_as(new))?;
    if modes(old) == modes(new) {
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

/// Makes each event of `sum` whose modes differ among `parts` say that it has both modes, and
/// returns a warning for each. Each part comes with whether it was read from a tree.
pub fn widen(sum: &mut Cow<'_, Profile>, parts: &[(&Profile, bool)]) -> Vec<String> {
    let mixed = mixed(parts);
    let in_both_modes = |&(event, _): &(&Event, _)| Event {
        excludes_kernel: false,
        excludes_user: false,
        ..event.clone()
    };
    adopt(sum, &Vec::from_iter(mixed.iter().map(in_both_modes)));
    Vec::from_iter(mixed.iter().map(|(one, other)| warning(one, other)))
}

/// One pair of conflicting events for each column that the profiles would fill with several modes.
fn mixed<'a>(profiles: &[(&'a Profile, bool)]) -> Vec<(&'a Event, &'a Event)> {
    let mut firsts: Vec<&Event> = Vec::new();
    for (profile, _) in profiles.iter().filter(|(_, is_tree)| !is_tree) {
        for (id, event) in profile.events() {
            if !firsts.iter().any(|first| first.measures_same_as(event))
                && profile.samples().any(|sample| sample.context.event == id)
            {
                firsts.push(event);
            }
        }
    }
    let with_other = |first| {
        let mut profiles = profiles.iter();
        let other = profiles.find_map(|&(profile, is_tree)| conflict(profile, is_tree, first));
        Some((first, other?))
    };
    firsts.into_iter().filter_map(with_other).collect()
}

fn warning(one: &Event, other: &Event) -> String {
    format!(
        "warning: samples of {} are added to those of {}, so the shares of user space and the \
         kernel are not those of any run; take one session at a time",
        describe(one),
        describe(other),
    )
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
        let (excludes_kernel, excludes_user) = modes(same.unwrap_or(old));
        Event {
            excludes_kernel,
            excludes_user,
            ..old.clone()
        }
    };
    if profile
        .events()
        .any(|(_, e)| modes(&adopted(e)) != modes(e))
    {
        let mut changed = Profile::default();
        for (_, event) in profile.events() {
            changed.add_event(adopted(event));
        }
        changed.merge(profile);
        *profile = Cow::Owned(changed);
    }
}

fn modes(event: &Event) -> (bool, bool) {
    (event.excludes_kernel, event.excludes_user)
}

/// The event as it is typed, and in words.
fn describe(event: &Event) -> String {
    let words = match modes(event) {
        (true, _) => "user space only",
        (_, true) => "kernel only",
        _ => "user space and kernel",
    };
    let [kernel, user] = [!event.excludes_kernel, !event.excludes_user].map(u8::from);
    let (name, count, mask) = (&event.name, event.count, event.unit_mask);
    format!("{name}:{count}:{mask}:{kernel}:{user} ({words})")
}
