//! What was counted, and on which CPU.

/// An index into [`Profile::events`](crate::Profile::events).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub u32);

/// The processor that a profile was recorded on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cpu {
    /// The type's id, such as `i386/skylake` or `timer`.
    pub id: String,
    /// The type's printed name.
    pub name: String,
    /// The clock speed, or 0 if it is unknown.
    pub mhz: f64,
}

/// What an event's count measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Events,
    /// Nanoseconds for which a thread ran.
    CpuTime,
    /// Nanoseconds of a thread's life, running or waiting.
    WallTime,
    /// Calls of traced functions and system calls: the event `CALLS`.
    Calls,
    /// Nanoseconds from the entries of traced calls to their returns: the event `CALL_TIME`.
    CallTime,
}

impl Unit {
    pub fn is_nanoseconds(self) -> bool {
        !matches!(self, Self::Events | Self::Calls)
    }
}

/// A sampled event, described fully enough that a report needs no event table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Event {
    /// The name in column titles and sample file names; it holds no `.` or `/`.
    pub name: String,
    /// Events per sample. Old timer sessions have 0.
    pub count: u64,
    pub unit: Unit,
    pub unit_mask: u32,
    /// The code in the table of `cpu`, if the event is from that table.
    pub code: Option<u32>,
    /// Empty if nothing is known about the event.
    pub description: String,
    pub mask_description: String,
    /// The event that the user asked for, if this one was sampled in its place.
    pub stands_in_for: Option<String>,
    pub excludes_kernel: bool,
    pub excludes_user: bool,
    pub cpu: Cpu,
}

impl Event {
    /// Whether samples of the two events can be added up.
    pub fn measures_same_as(&self, other: &Event) -> bool {
        (&self.name, self.count, self.unit_mask) == (&other.name, other.count, other.unit_mask)
    }
}
