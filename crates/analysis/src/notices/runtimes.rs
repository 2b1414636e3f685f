//! What a reader needs to be told about programs that run in a virtual machine.

use profile::{ImageId, ImageKind, Notice};
use symbols::RuntimeKind;

use super::selection::HOT_PERCENT;
use crate::{ColumnCounts, HashMap, HashSet, IndexMap, SampleSelection};

/// For each runtime that has much code without names, how to get them. A process that has described
/// other code is left out, since it needs no advice.
pub fn unnamed_runtimes(selection: &SampleSelection) -> Vec<Notice> {
    let profile = &selection.profile;
    let described = profile.images().filter_map(|(_, image)| match image.kind {
        ImageKind::Jit { tgid } => Some(tgid),
        _ => None,
    });
    let described: HashSet<_> = described.collect();
    let anonymous = profile.images().filter(|(_, image)| {
        matches!(image.kind, ImageKind::Anonymous { tgid, .. } if !described.contains(&tgid))
    });
    let anonymous: HashSet<_> = anonymous.map(|(id, _)| id).collect();
    let known = profile.images();
    let known = known.filter_map(|(id, image)| Some((id, RuntimeKind::of_file(&image.path)?)));
    let known: HashMap<_, _> = known.collect();
    if anonymous.is_empty() || known.is_empty() {
        return Vec::new();
    }

    // A program of any name can embed a runtime, and then has samples in its library.
    let (mut runtimes, mut apps) = (known.clone(), HashMap::<ImageId, ImageId>::default());
    for sample in profile.samples() {
        let (app, image) = (sample.context.app, sample.leaf.image);
        if let Some(&runtime) = known.get(&image) {
            runtimes.entry(app).or_insert(runtime);
        } else if anonymous.contains(&image) {
            apps.insert(image, app);
        }
    }
    let mut totals = ColumnCounts::default();
    let mut unnamed = IndexMap::<_, (_, ColumnCounts)>::default();
    for sample in &selection.samples {
        totals.add(sample.column, sample.count);
        if let Some(&runtime) = apps
            .get(&sample.leaf.image)
            .and_then(|app| runtimes.get(app))
        {
            let entry = unnamed.entry(runtime.name);
            let (_, counts) = entry.or_insert((runtime, ColumnCounts::default()));
            counts.add(sample.column, sample.count);
        }
    }
    let hot = unnamed.into_values();
    let hot = hot.filter(|(_, counts)| counts.reaches(HOT_PERCENT, &totals));
    let notices = hot.map(|(RuntimeKind { name, advice, .. }, _)| {
        Notice::advice(format!("The anon rows hold code that {name} has compiled."))
            .with_cure(*advice)
    });
    notices.collect()
}
