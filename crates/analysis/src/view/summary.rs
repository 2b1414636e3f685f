//! The image summary: each application, and the images that it spent its time in.

use std::cmp::Ordering;

use profile::ImageKind;

use crate::{ColumnCounts, HashMap, NameId, NamedImage, SampleSelection};

pub struct Summary<'a> {
    pub totals: ColumnCounts,
    pub applications: Vec<Application<'a>>,
}

pub struct Application<'a> {
    pub name: &'a NamedImage,
    pub counts: ColumnCounts,
    /// Each image in which the application has samples, including its own executable.
    pub images: Vec<(&'a NamedImage, ColumnCounts)>,
}

impl Application<'_> {
    pub fn has_dependents(&self) -> bool {
        self.images
            .iter()
            .any(|(image, _)| image.id != self.name.id)
    }
}

impl<'a> Summary<'a> {
    /// The applications that reach `threshold` percent, the hottest first unless `reverse`.
    pub fn new(selection: &'a SampleSelection, threshold: f64, reverse: bool) -> Self {
        let mut cells = HashMap::<(NameId, NameId), ColumnCounts>::default();
        for sample in &selection.samples {
            let image = selection.name_of(sample.leaf.image).id;
            let counts = cells.entry((sample.app, image)).or_default();
            counts.add(sample.column, sample.count);
        }
        let mut cells: Vec<_> = cells.into_iter().collect();
        // Ties stay in the order in which OProfile meets the images' sample files.
        cells.sort_by_cached_key(|&((app, image), ref counts)| {
            let first_column = counts.iter().next().map(|(column, _)| column);
            let file = sample_file_name(selection, selection.name(image));
            (app, image != app, first_column, file)
        });
        let by_heat = |a: &ColumnCounts, b: &ColumnCounts| -> Ordering {
            let ascending = a.get(0).cmp(&b.get(0));
            if reverse {
                ascending
            } else {
                ascending.reverse()
            }
        };

        let mut applications = Vec::new();
        for cells in cells.chunk_by(|(a, _), (b, _)| a.0 == b.0) {
            let named =
                |((_, image), counts): &(_, ColumnCounts)| (selection.name(*image), counts.clone());
            let mut images: Vec<_> = cells.iter().map(named).collect();
            images.sort_by(|(_, a), (_, b)| by_heat(a, b));
            applications.push(Application {
                name: selection.name(cells[0].0.0),
                counts: images.iter().map(|(_, counts)| counts).sum(),
                images,
            });
        }
        let totals = applications.iter().map(|app| &app.counts).sum();
        applications.retain(|app| app.counts.reaches(threshold, &totals));
        applications.sort_by(|a, b| by_heat(&a.counts, &b.counts));
        Self {
            totals,
            applications,
        }
    }
}

/// Sorts as the image's part of a sample file's path does: anonymous, kernel, then other images.
fn sample_file_name(selection: &SampleSelection, name: &NamedImage) -> (u8, String) {
    let path = name.recorded.display();
    match &selection.profile.image(name.builds[0]).kind {
        ImageKind::Jit { tgid } => (0, format!("anon (tgid:{tgid} ")),
        ImageKind::Anonymous { .. } | ImageKind::Vdso => (0, path.to_string()),
        ImageKind::Module | ImageKind::NoVmlinux => (1, format!("{path}/")),
        _ => (2, format!("{path}/")),
    }
}
