//! Columns: samples that differ in event, process, thread or CPU are counted apart.

use std::collections::BTreeMap;

use profile::{Context, Event, Profile};

use crate::{HashMap, IndexSet};

/// The distinctions that a report does not make. Events and counts never merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Merge {
    pub cpu: bool,
    /// Makes each image its own application.
    pub lib: bool,
    pub tid: bool,
    pub tgid: bool,
    pub unit_mask: bool,
}

impl Merge {
    pub const ALL: Self = Self {
        cpu: true,
        lib: true,
        tid: true,
        tgid: true,
        unit_mask: true,
    };
}

/// The samples of one event in one process, thread or CPU.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// The event that was sampled. If unit masks were merged, it has the bits and the modes of
    /// them all.
    pub event: Event,
    /// The unit mask, the ids and the CPU are each `None` if they were merged or never separated.
    pub unit_mask: Option<u32>,
    pub tgid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u32>,
}

/// What tells a table's columns apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Event,
    Tgid,
    Tid,
    Cpu,
}

/// The columns differ in two ways, and a table can show only one.
#[derive(Debug, thiserror::Error)]
#[error(
    "Already displaying results for parameter {} with values:\n{titles}\n\
     which conflicts with parameter {}.\nSuggestion: {}",
    shown.name(), other.name(), shown.hint()
)]
pub struct AxisConflict {
    shown: Axis,
    other: Axis,
    titles: String,
}

/// A report's columns, ordered by CPU, process, thread, unit mask, event and count. For XML the CPU
/// comes last instead of first.
#[derive(Clone, Debug)]
pub struct Columns {
    list: Vec<Column>,
    of_context: HashMap<Context, usize>,
}

impl std::ops::Deref for Columns {
    type Target = [Column];

    fn deref(&self) -> &[Column] {
        &self.list
    }
}

/// Sorts numbers before `all`.
fn all_last(field: Option<u32>) -> u64 {
    field.map_or(u64::MAX, u64::from)
}

impl Columns {
    pub(crate) fn new(
        profile: &Profile,
        contexts: impl Iterator<Item = Context>,
        merge: Merge,
        cpu_last: bool,
    ) -> Self {
        let mut groups = BTreeMap::new();
        for context in contexts {
            let event = profile.event(context.event);
            let tgid = context.tgid.filter(|_| !merge.tgid);
            let tid = context.tid.filter(|_| !merge.tid && !merge.tgid);
            let cpu = context.cpu.filter(|_| !merge.cpu);
            let mask = Some(event.unit_mask).filter(|_| !merge.unit_mask);
            // OProfile compares counts as text.
            let numbers = [cpu.filter(|_| !cpu_last), tgid, tid, mask].map(all_last);
            let key = (numbers, &event.name, event.count.to_string(), all_last(cpu));
            let (column, members) = groups.entry(key).or_insert_with(|| {
                let event = event.clone();
                let column = Column {
                    event,
                    unit_mask: mask,
                    tgid,
                    tid,
                    cpu,
                };
                (column, Vec::new())
            });
            if column.event.unit_mask != event.unit_mask {
                column.event.unit_mask |= event.unit_mask;
                column.event.mask_description = "multiple flags".to_owned();
            }
            column.event.excludes_kernel &= event.excludes_kernel;
            column.event.excludes_user &= event.excludes_user;
            members.push(context);
        }
        let (mut list, mut of_context) = (Vec::new(), HashMap::default());
        for (column, members) in groups.into_values() {
            of_context.extend(members.into_iter().map(|context| (context, list.len())));
            list.push(column);
        }
        Self { list, of_context }
    }

    pub(crate) fn of(&self, context: Context) -> usize {
        self.of_context[&context]
    }

    /// The one way in which the columns differ.
    pub fn axis(&self) -> Result<Axis, AxisConflict> {
        let varies = |axis: &Axis| self.iter().any(|c| axis.separates(c, &self[0]));
        let all = [Axis::Event, Axis::Tgid, Axis::Tid, Axis::Cpu];
        let mut varying: Vec<_> = all.into_iter().filter(varies).collect();
        if self.iter().all(|column| column.tid == column.tgid) {
            varying.retain(|&axis| axis != Axis::Tgid);
        }
        match varying[..] {
            [] => Ok(Axis::Event),
            [axis] => Ok(axis),
            [shown, other, ..] => Err(AxisConflict {
                shown,
                other,
                titles: self.first_titles(shown),
            }),
        }
    }

    fn first_titles(&self, axis: Axis) -> String {
        const SHOWN: usize = 5;
        let titles: IndexSet<_> = self.iter().map(|column| axis.title(column)).collect();
        let mut text: String = titles.iter().take(SHOWN).map(|t| format!("{t},")).collect();
        if titles.len() > SHOWN {
            text += &format!(" and {} more,", titles.len() - SHOWN);
        }
        text
    }

    /// Whether shares of these columns can be compared with those of `other`, one by one.
    /// Sampling counts may differ, since a share does not depend on them.
    pub fn are_comparable_with(&self, other: &Columns) -> bool {
        let by_task = |axis| matches!(axis, Axis::Tgid | Axis::Tid);
        let same_axis = match (self.axis(), other.axis()) {
            (Ok(ours), Ok(theirs)) => ours == theirs || by_task(ours) && by_task(theirs),
            _ => false,
        };
        let same_event = |(ours, theirs): (&Column, &Column)| ours.event.name == theirs.event.name;
        same_axis && self.len() == other.len() && self.iter().zip(other.iter()).all(same_event)
    }
}

impl Axis {
    fn separates(self, a: &Column, b: &Column) -> bool {
        match self {
            Self::Event => !a.event.measures_same_as(&b.event),
            _ => self.field(a) != self.field(b),
        }
    }

    fn field(self, column: &Column) -> Option<u32> {
        match self {
            Self::Event => None,
            Self::Tgid => column.tgid,
            Self::Tid => column.tid,
            Self::Cpu => column.cpu,
        }
    }

    /// The process, thread or CPU of `column`.
    pub fn value(self, column: &Column) -> String {
        (self.field(column)).map_or("all".to_owned(), |number| number.to_string())
    }

    pub fn title(self, column: &Column) -> String {
        match self {
            Self::Event => format!("{}:{}", column.event.name, column.event.count),
            _ => format!("{}:{}", self.name(), self.value(column)),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Tgid => "tgid",
            Self::Tid => "tid",
            Self::Cpu => "cpu",
        }
    }

    fn hint(self) -> String {
        match self {
            Self::Event => {
                "specify event:, count: or unit-mask: (see also --merge=unitmask)".to_owned()
            }
            _ => format!("specify {0}: or --merge {0}", self.name()),
        }
    }
}

/// Whether `event` is OProfile's timer interrupt, of which a sample tree records no details.
pub fn is_timer_interrupt(event: &Event) -> bool {
    event.cpu.id == "timer"
}

/// Whether `event` counts each thread's nanoseconds, running or not.
pub fn is_wall_clock(event: &Event) -> bool {
    event.unit == profile::Unit::WallTime
}
