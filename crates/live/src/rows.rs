//! The rows that the screen lists, from the first event of a window.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use analysis::view::GroupSummary;
use analysis::{
    Condition, Dimension, Filter, Group, NamedCode, Naming, Query, Reach, ResolvedFunction,
    SampleSelection, Scope, SelectionInput, Specification,
};
use profile::{FrameView, LabelKey, Profile, StackId};

use crate::Result;
use crate::window::{cut, plain_query};

/// What a row is about. It stays the same from one refresh to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub name: String,
    /// The image of a function, or the program of a process.
    pub image: String,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub subject: Subject,
    /// The hottest function of a label's value, or the hottest image of an application.
    pub hottest: String,
    pub count: u64,
}

/// Which rows are asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub frames: FrameView,
    /// The dimension whose values are listed, or `None` for functions.
    pub group_by: Option<Dimension>,
    /// The one value of a dimension whose samples count.
    pub within: Option<(Dimension, String)>,
    /// A sampled function and its callers, whose next callers are listed.
    pub callees: Vec<Subject>,
}

#[derive(Default)]
pub struct Table {
    pub event: String,
    /// The labels that the samples have.
    pub labels: Vec<LabelKey>,
    /// The hottest first, but latencies in ascending order.
    pub rows: Vec<Row>,
}

impl View {
    /// The part of `profile` that the view is within.
    pub fn part_of(&self, profile: &Profile) -> Result<Profile> {
        let spec = match &self.within {
            Some((dimension, value)) => Specification::default()
                .with(Condition::is(*dimension, dimension.value_of_text(value))),
            None => Specification::default(),
        };
        // The copy also leaves out the stacks of samples from before the window.
        let copy = Filter::new(&spec, false, profile, &crate::locator::stored_names()?).extract();
        Ok(cut(copy, &spec).0)
    }

    pub fn table(&self, profile: &Profile) -> Result<Table> {
        let has = |&key: &LabelKey| profile.all_labels().any(|labels| labels.get(key).is_some());
        let mut table = Table {
            labels: LabelKey::ALL.into_iter().filter(has).collect(),
            ..Table::default()
        };
        let query = &Query {
            group_by: self.group_by,
            merges_jit: true,
            ..plain_query(self.frames)
        };
        let (profile, scope, locator) = (
            self.part_of(profile)?,
            Scope::default(),
            &crate::locator::stored_names()?,
        );
        let selection = SampleSelection::new(SelectionInput {
            profile,
            scope,
            query,
            locator,
        });
        let Some(column) = selection.columns.first() else {
            return Ok(table);
        };
        let reach = if self.callees.is_empty() {
            Reach::Leaves
        } else {
            Reach::Stacks
        };
        let code = || {
            NamedCode::new(
                &selection,
                locator,
                &Naming {
                    reach,
                    ..Naming::default()
                },
            )
        };
        table.event = column.title(Dimension::Event);
        table.rows = match self.group_by {
            None => functions(&code(), &self.callees),
            Some(Dimension::Application) => applications(&selection),
            // The shares of a part of the samples would pass for shares of all.
            Some(by) if by.is_lacking_in(&selection.profile) => Vec::new(),
            Some(_) => groups(&code()),
        };
        table.rows.retain(|row| row.count > 0);
        if !self.group_by.is_some_and(Dimension::has_own_order) {
            table.rows.sort_by_key(|row| Reverse(row.count));
        }
        Ok(table)
    }
}

impl Row {
    fn of_group(group: &Group, hottest: Option<String>, count: u64) -> Self {
        let name = group.key.as_ref().map(|key| key.value.to_string());
        Self {
            subject: Subject {
                name: name.unwrap_or_default(),
                image: group.name.clone().unwrap_or_default(),
            },
            hottest: hottest.unwrap_or_default(),
            count,
        }
    }
}

fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into_owned()
}

fn subject_of(function: &ResolvedFunction) -> Subject {
    Subject {
        name: function.name().to_owned(),
        image: file_name(&function.image_name.recorded),
    }
}

/// The functions that come next on the stacks whose innermost functions are `callees`.
fn functions(code: &NamedCode, callees: &[Subject]) -> Vec<Row> {
    let subjects = Vec::from_iter(code.functions.iter().map(subject_of));
    let [cut, outermost] = ["[cut short]", "[no caller]"].map(|name| Subject {
        name: name.into(),
        ..Subject::default()
    });
    let innermost = |stack| match code.functions_on(stack).last() {
        Some(function) => &subjects[function.0 as usize],
        None if stack == StackId::ROOT => &outermost,
        None => &cut,
    };
    let stacks = &code.selection.profile.stacks;
    let mut counts = BTreeMap::<_, u64>::new();
    for sample in code
        .selection
        .samples
        .iter()
        .filter(|sample| sample.column == 0)
    {
        let callers = callees.iter().try_fold(sample.stack, |stack, callee| {
            Some(
                stacks
                    .split(stack)
                    .filter(|_| innermost(stack) == callee)?
                    .0,
            )
        });
        if let Some(callers) = callers {
            let sum = counts.entry(innermost(callers)).or_default();
            *sum = sum.saturating_add(sample.count);
        }
    }
    let rows = counts.into_iter().map(|(subject, count)| Row {
        subject: subject.clone(),
        hottest: String::new(),
        count,
    });
    rows.collect()
}

fn groups(code: &NamedCode) -> Vec<Row> {
    let rows = GroupSummary::new(code).rows.into_iter().map(|row| {
        let hottest = (row.notable.first()).map(|(function, _)| function.name().to_owned());
        Row::of_group(row.group, hottest, row.counts.get(0))
    });
    rows.collect()
}

fn applications(selection: &SampleSelection) -> Vec<Row> {
    let rows = selection.groups.iter().map(|group| {
        let mut by_image = BTreeMap::<_, u64>::new();
        for sample in selection
            .samples_of(group)
            .iter()
            .filter(|sample| sample.column == 0)
        {
            let sum = by_image
                .entry(selection.name_of(sample.leaf.image).id)
                .or_default();
            *sum = sum.saturating_add(sample.count);
        }
        let hottest = by_image.iter().min_by_key(|&(_, count)| Reverse(count));
        let hottest = hottest.map(|(&image, _)| file_name(&selection.name(image).recorded));
        Row::of_group(
            group,
            hottest,
            by_image.into_values().fold(0, u64::saturating_add),
        )
    });
    rows.collect()
}
