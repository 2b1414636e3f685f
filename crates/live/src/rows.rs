//! The rows that the screen lists, from the first event of a window.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use analysis::view::{GroupSummary, Summary};
use analysis::{Breakdown, By, NamedCode, Naming, Reach, ResolvedFunction};
use profile::{Context, Frame, LabelKey, Labels, Profile, Rewrite, StackId};

use crate::Result;
use crate::window::select;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum List {
    #[default]
    Functions,
    Threads,
    Cgroups,
    Applications,
}

/// What a row is about. It stays the same from one refresh to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub name: String,
    /// The image of a function.
    pub image: String,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub subject: Subject,
    /// The hottest function of a thread or a cgroup, or the hottest image of an application.
    pub hottest: String,
    pub count: u64,
}

/// Which rows are asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct View {
    pub list: List,
    /// The one thread, cgroup or application whose samples count.
    pub within: Option<(List, String)>,
    /// A sampled function and its callers, whose next callers are listed.
    pub callees: Vec<Subject>,
}

#[derive(Default)]
pub struct Table {
    pub event: String,
    /// The hottest first.
    pub rows: Vec<Row>,
}

impl View {
    /// The part of `profile` that the view is within.
    pub fn part_of(&self, profile: &Profile) -> Profile {
        struct Application<'a>(Option<&'a str>);
        impl Rewrite for Application<'_> {
            fn context(&self, all: &Profile, context: Context, _: Frame) -> Option<Context> {
                let path = all.image(context.app).path.to_string_lossy();
                (self.0.is_none_or(|wanted| path == wanted)).then_some(context)
            }
        }
        let of = |list| {
            Some(
                self.within
                    .as_ref()
                    .filter(|(of, _)| *of == list)?
                    .1
                    .as_str(),
            )
        };
        // The copy also leaves out the stacks of samples from before the window.
        let part = profile.rewritten(&Application(of(List::Applications)));
        let is_within = |labels: &Labels| {
            let is = |list, label: Option<&str>| of(list).is_none_or(|name| label == Some(name));
            is(List::Threads, labels.get(LabelKey::Thread))
                && is(List::Cgroups, labels.get(LabelKey::Cgroup))
        };
        part.narrowed(|_| true, is_within)
    }

    pub fn table(&self, profile: &Profile) -> Result<Table> {
        let (mut selection, locator) = select(self.part_of(profile))?;
        selection.samples.retain(|sample| sample.column == 0);
        selection.merge_jit();
        let Some(column) = selection.columns.first() else {
            return Ok(Table::default());
        };
        let naming = Naming {
            reach: [Reach::Stacks, Reach::Leaves][usize::from(self.callees.is_empty())],
            ..Naming::default()
        };
        let code = || NamedCode::new(&selection, &locator, &naming);
        let mut rows = match self.list {
            List::Functions => functions(&code(), &self.callees),
            List::Threads => groups(&code(), By::Thread),
            List::Cgroups => groups(&code(), By::Cgroup),
            List::Applications => applications(&Summary::new(&selection, 0.0, false)),
        };
        rows.sort_by_key(|row| Reverse(row.count));
        let event = format!("{}:{}", column.event.name, column.event.count);
        Ok(Table { event, rows })
    }
}

impl Row {
    fn of_group(name: String, hottest: Option<String>, count: u64) -> Self {
        let (image, hottest) = (String::new(), hottest.unwrap_or_default());
        Self {
            subject: Subject { name, image },
            hottest,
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
    for sample in &code.selection.samples {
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

fn groups(code: &NamedCode, by: By) -> Vec<Row> {
    if by.is_lacking_in(&code.selection.profile) {
        return Vec::new();
    }
    let breakdowns = Breakdown::of_sides(&[code.selection], by, None);
    let rows = GroupSummary::new(code, &breakdowns[0]).rows;
    let rows = rows.iter().map(|row| {
        let hottest = (row.notable.first()).map(|(function, _)| function.name().to_owned());
        Row::of_group(row.group.value.clone(), hottest, row.counts.get(0))
    });
    rows.collect()
}

fn applications(summary: &Summary) -> Vec<Row> {
    let rows = summary.applications.iter().map(|app| {
        let hottest = (app.images.first()).map(|(image, _)| file_name(&image.recorded));
        let path = app.name.recorded.to_string_lossy().into_owned();
        Row::of_group(path, hottest, app.counts.get(0))
    });
    rows.collect()
}
