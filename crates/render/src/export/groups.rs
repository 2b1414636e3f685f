//! The groups of `--by` in an export: as labels beside its stacks, or as their outermost frames.

use analysis::view::Part;
use analysis::{Breakdown, ColumnCounts, Group, SelectedSample};

use super::sides::Export;

/// How a format shows which group a stack is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupsAs {
    /// Frames and stacks stay as they are without groups. This is for JSON and pprof.
    Labels,
    /// Each stack starts with a frame such as `tid:7`.
    Frames,
    /// Each stack starts with a frame such as `tid:7 (worker)`, for people to read.
    NamedFrames,
}

/// The samples to export of one group.
pub(super) struct ExportGroup<'a> {
    pub group: &'a Group,
    /// The outermost frame of its stacks, if it is one.
    pub frame: Option<usize>,
    /// Its totals, which include the samples that a threshold removed.
    pub totals: ColumnCounts,
    pub samples: Vec<&'a SelectedSample>,
}

impl<'a> Export<'a> {
    /// Divides each side as its breakdown says. Groups without samples are left out.
    pub fn divide(&mut self, breakdowns: &'a [Breakdown], shown: GroupsAs) {
        for (side, breakdown) in breakdowns.iter().enumerate() {
            let mut groups = Vec::new();
            for group in &breakdown.groups {
                let part = Part::of_group(self.sides[side].code, group);
                let (totals, samples) = self.listed_samples(side, part);
                if totals.is_zero() {
                    continue;
                }
                let name = match (shown, &group.name) {
                    (GroupsAs::Labels, _) => None,
                    (GroupsAs::NamedFrames, Some(name)) => {
                        Some(format!("{} ({name})", group.frame_name()))
                    }
                    _ => Some(group.frame_name()),
                };
                groups.push(ExportGroup {
                    group,
                    frame: name.map(|name| self.frames.add_group(group, name)),
                    totals,
                    samples,
                });
            }
            self.sides[side].groups = groups;
            self.division = Some((breakdown.by, shown));
        }
    }

    pub(super) fn has_group_frames(&self) -> bool {
        (self.division).is_some_and(|(_, shown)| shown != GroupsAs::Labels)
    }
}
