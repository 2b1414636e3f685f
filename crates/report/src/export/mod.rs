//! Output formats for other programs and for browsers.
//!
//! Each format holds exactly the samples of the rows that the flat profile lists. All but pprof
//! print one [`Forest`], which both profiles of a comparison share.

mod flame_graph;
mod folded;
mod forest;
mod frames;
mod json;
mod page;
mod pprof;
mod preorder;

use profile::Event;

use crate::view::{Change, Row, SymbolList};
use crate::{Code, Counts, FunctionId, HashSet, NameId, Selected, Selection, SourceSearch, Stacks};
use frames::Frames;

pub use flame_graph::flame_graph;
pub use folded::folded;
pub use json::{Fields, json};
pub use page::Page;
pub use pprof::pprof;

/// One profile, or one side of a comparison.
pub struct Input<'a> {
    /// It must reach the stacks.
    pub code: &'a Code<'a>,
    pub sources: SourceSearch,
    /// What the reader should know before believing the figures.
    pub warnings: Vec<String>,
}

/// What every format is written from.
pub struct Export<'a> {
    /// One, or the earlier and the later of a comparison.
    sides: Vec<Side<'a>>,
    frames: Frames<'a>,
    /// The frames of the function and the application of each row that a threshold left.
    listed: Option<HashSet<(usize, Option<usize>)>>,
}

struct Side<'a> {
    code: &'a Code<'a>,
    sources: SourceSearch,
    warnings: Vec<String>,
    /// What percentages are of: it includes the samples that a threshold removed.
    totals: Counts,
    samples: Vec<&'a Selected>,
    /// The distinct events, each with the columns that count it.
    events: Vec<(&'a Event, Vec<usize>)>,
}

impl<'a> Export<'a> {
    /// Takes the samples of the rows in `listed`, or all. It is the flat profile of the one input,
    /// or the comparison of the two.
    pub fn new(inputs: Vec<Input<'a>>, listed: Option<&SymbolList>, long_names: bool) -> Self {
        let frames = Frames::new(inputs.iter().map(|input| input.code), long_names);
        let row_key = |row: &Row| {
            let is_earlier = row.change == Some(Change::Removed);
            let side = if is_earlier { 0 } else { inputs.len() - 1 };
            frames.of_row(side, row.function.id, row.app.id)
        };
        let mut export = Self {
            listed: listed.map(|list| list.rows.iter().map(row_key).collect()),
            sides: Vec::new(),
            frames,
        };
        for (side, input) in inputs.into_iter().enumerate() {
            let (mut totals, mut samples) = (Counts::default(), Vec::new());
            for (sample, function) in input.code.samples() {
                totals.add(sample.column, sample.count);
                if export.lists(side, function.id, sample.app) {
                    samples.push(sample);
                }
            }
            export.sides.push(Side {
                code: input.code,
                sources: input.sources,
                warnings: input.warnings,
                totals,
                samples,
                events: columns_by_event(input.code.selection),
            });
        }
        export
    }

    fn lists(&self, side: usize, function: FunctionId, app: NameId) -> bool {
        let listed = self.listed.as_ref();
        listed.is_none_or(|rows| rows.contains(&self.frames.of_row(side, function, app)))
    }

    /// Whether no sample is left to show; of a comparison, none of the later profile.
    pub fn is_empty(&self) -> bool {
        self.latest().samples.is_empty()
    }

    /// Why some samples have no callers, if they were not recorded with their stacks.
    pub fn lack_of_stacks(&self) -> Option<&'static str> {
        let mut stacks = self.sides.iter().map(|side| side.code.selection.stacks());
        stacks.find_map(|stacks| match stacks {
            Stacks::Recorded => None,
            Stacks::ArcsOnly => Some(
                "this session has only call arcs, not whole stacks, so its functions are shown \
                 without callers",
            ),
            Stacks::Absent => {
                Some("this session has no stacks, so its functions are shown without callers")
            }
        })
    }

    fn latest(&self) -> &Side<'a> {
        &self.sides[self.sides.len() - 1]
    }
}

impl Side<'_> {
    fn total(&self) -> u64 {
        (self.totals.iter()).fold(0, |sum, (_, count)| sum.saturating_add(count))
    }

    /// For each column, its index into `events`.
    fn events_of_columns(&self) -> Vec<usize> {
        let mut of_column = vec![0; self.code.selection.columns.len()];
        for (event, (_, columns)) in self.events.iter().enumerate() {
            columns.iter().for_each(|&column| of_column[column] = event);
        }
        of_column
    }
}

/// The distinct events, in the order of their names so that the sides of a comparison line up.
pub fn events(selection: &Selection) -> Vec<&Event> {
    let events = columns_by_event(selection).into_iter();
    events.map(|(event, _)| event).collect()
}

fn columns_by_event(selection: &Selection) -> Vec<(&Event, Vec<usize>)> {
    let mut events = std::collections::BTreeMap::new();
    for (index, column) in selection.columns.iter().enumerate() {
        let event = &column.event;
        let key = (&event.name, event.unit_mask, event.count);
        let (_, columns) = events.entry(key).or_insert((event, Vec::new()));
        columns.push(index);
    }
    events.into_values().collect()
}

/// The event as operf takes it: `NAME:COUNT`, and any unit mask.
pub fn event_title(event: &Event) -> String {
    match event.unit_mask {
        0 => format!("{}:{}", event.name, event.count),
        mask => format!("{}:{}:{mask:#x}", event.name, event.count),
    }
}

/// Whether the event's count is in nanoseconds of CPU time.
fn counts_time(event: &Event) -> bool {
    event.name == "TIMER" && event.count > 0
}

fn build_id(image: &profile::Image) -> Option<String> {
    match &image.identity {
        profile::Identity::BuildId(id) => Some(id.iter().map(|b| format!("{b:02x}")).collect()),
        _ => None,
    }
}
