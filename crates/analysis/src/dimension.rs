//! What a report can filter by, group by or make columns of.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use profile::{Cell, Context, LabelKey, Labels, LabelsId, Latency, Profile, Slice, SliceId};

use crate::time::middle;
use crate::{event_title, seconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Dimension {
    Event,
    Application,
    Process,
    ThreadId,
    Cpu,
    Run,
    Time,
    Label(LabelKey),
}

/// Where a count lies in one dimension. A text can hold any character.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// An id; or nanoseconds since 1970, for the start of a run or the middle of a slice.
    Number(u64),
    Text(Arc<str>),
    Latency(Latency),
    /// An interval of a report by time, in nanoseconds since the earliest run began.
    Interval {
        start: u64,
        end: u64,
    },
}

/// The model's keys for a count, from which each dimension reads its value. A total has no slice and
/// no labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Coordinates {
    pub context: Context,
    pub slice: Option<SliceId>,
    pub labels: Option<LabelsId>,
}

impl From<Context> for Coordinates {
    fn from(context: Context) -> Self {
        Self {
            context,
            slice: None,
            labels: None,
        }
    }
}

impl From<&Cell> for Coordinates {
    fn from(cell: &Cell) -> Self {
        Self {
            context: cell.sample.context,
            slice: Some(cell.stamp.slice),
            labels: Some(cell.stamp.labels),
        }
    }
}

impl Dimension {
    /// The dimensions that a recording has only if it was told to separate them.
    pub const IDS: [Self; 3] = [Self::Process, Self::ThreadId, Self::Cpu];

    pub fn labels() -> impl Iterator<Item = Self> {
        LabelKey::ALL.into_iter().map(Self::Label)
    }

    /// The dimensions whose names are tags of a specification and values of `--by`.
    pub fn with_tags() -> impl Iterator<Item = Self> {
        Self::labels().chain([Self::Time]).chain(Self::IDS)
    }

    pub fn of_tag(tag: &str) -> Option<Self> {
        Self::with_tags().find(|dimension| dimension.name() == tag)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Application => "application",
            Self::Process => "tgid",
            Self::ThreadId => "tid",
            Self::Cpu => "cpu",
            Self::Run => "run",
            Self::Time => "time",
            Self::Label(key) => key.name(),
        }
    }

    /// Whether only the timeline's cells have a value for the dimension.
    pub fn is_in_timeline(self) -> bool {
        matches!(self, Self::Run | Self::Time | Self::Label(_))
    }

    /// Whether the values are listed in their own order, and not by their samples.
    pub fn has_own_order(self) -> bool {
        matches!(
            self,
            Self::Run | Self::Time | Self::Cpu | Self::Label(LabelKey::Latency)
        )
    }

    /// Whether only some counts of a recording have a value, as only some calls have a file.
    pub fn is_partial(self) -> bool {
        matches!(self, Self::Label(key) if !key.applies_to_all_counts())
    }

    /// Whether any count of `profile` has no value or, in a partial dimension, none has one.
    pub fn is_lacking_in(self, profile: &Profile) -> bool {
        match self {
            Self::Event | Self::Application => false,
            Self::Process | Self::ThreadId | Self::Cpu => (profile.samples())
                .any(|sample| sample.count > 0 && self.id_in(sample.context).is_none()),
            Self::Run | Self::Time => profile.lacks_times(),
            Self::Label(key) => profile.lacks_label(key),
        }
    }

    /// The value of a count of `profile`, unless the recording did not note one.
    pub fn value_at(self, profile: &Profile, at: Coordinates) -> Option<Value> {
        match self {
            Self::Event => Some(event_title(profile.event(at.context.event)).as_str().into()),
            Self::Application => {
                Some((*profile.image(at.context.app).path.to_string_lossy()).into())
            }
            Self::Process | Self::ThreadId | Self::Cpu => {
                Some(Value::Number(self.id_in(at.context)?.into()))
            }
            Self::Run | Self::Time => self.value_of_slice(profile, profile.slice(at.slice?)?),
            Self::Label(_) => self.value_of_labels(profile.labels(at.labels?)),
        }
    }

    /// The value of one of the [`IDS`](Self::IDS).
    pub fn id_in(self, context: Context) -> Option<u32> {
        match self {
            Self::Process => context.tgid,
            Self::ThreadId => context.tid,
            Self::Cpu => context.cpu,
            _ => None,
        }
    }

    pub(crate) fn value_of_slice(self, profile: &Profile, slice: Slice) -> Option<Value> {
        match self {
            Self::Run => Some(Value::Number(slice.origin)),
            Self::Time => Some(Value::Number(middle(&profile.span_of(slice)))),
            _ => None,
        }
    }

    pub(crate) fn value_of_labels(self, labels: &Labels) -> Option<Value> {
        match self {
            Self::Label(key) => Some(self.value_of_text(labels.get(key)?)),
            _ => None,
        }
    }

    /// The value of an application or a label that is displayed as `text`.
    pub fn value_of_text(self, text: &str) -> Value {
        let is_latency = self == Self::Label(LabelKey::Latency);
        let latency = is_latency.then(|| Latency::parse(text)).flatten();
        latency.map_or_else(|| text.into(), Value::Latency)
    }
}

impl Value {
    pub fn as_number(&self) -> Option<u64> {
        match *self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Range<u64>> for Value {
    fn from(Range { start, end }: Range<u64>) -> Self {
        Self::Interval { start, end }
    }
}

impl fmt::Display for Value {
    /// An interval is written as the second at which it starts.
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Text(text) => text.fmt(out),
            Self::Latency(bucket) => bucket.fmt(out),
            Self::Interval { start, .. } => seconds(*start).fmt(out),
        }
    }
}
