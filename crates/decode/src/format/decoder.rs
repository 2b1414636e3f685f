//! Finds the event that wrote a record, and decodes the record by that event's layout.

use perf_event_open_sys::bindings as sys;

use super::fields::{ByteOrder, Fields};
use super::layout::{Dialect, Layout, Position};
use super::raw::RawRecord;
use super::record::Record;
use super::side_band::{self, Writer};
use super::{flat, samples};
use crate::HashMap;
use crate::change::ThreadId;
use crate::sample::{Role, Sample};

/// An event as it was opened.
#[derive(Clone, Debug)]
pub struct OpenEvent {
    pub role: Role,
    pub layout: Layout,
    /// The ids that its records carry, one for each CPU and thread that it was opened on.
    pub sources: Vec<u64>,
}

/// Why the records of some events cannot be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayoutError {
    NoEvents,
    /// Samples hold the values of counters (`PERF_SAMPLE_READ`).
    CounterValues,
    /// Nothing tells which event wrote a record: their ids are missing, or lie at different places.
    IndistinctEvents,
}

#[derive(Debug)]
struct KnownEvent {
    role: Role,
    layout: Layout,
    thread: Position,
    time: Position,
}

/// The events of a recording, of which there is at least one.
#[derive(Debug)]
struct Events {
    all: Vec<KnownEvent>,
    /// The index in `all` for each source's id.
    by_source: HashMap<u64, usize>,
    id: Position,
}

impl Events {
    /// A sole event wrote all records, whatever their ids are.
    #[inline]
    fn with_source(&self, source: u64) -> Option<&KnownEvent> {
        match &self.all[..] {
            [only] => Some(only),
            all => all.get(*self.by_source.get(&source)?),
        }
    }

    /// The id in a record that is no sample. perf's own records have none.
    #[inline]
    fn source_in_trailer(&self, body: Fields<'_>) -> u64 {
        word(self.id.in_trailer(body))
    }
}

/// Decodes the records of a set of events, each by its own [`Layout`].
#[derive(Debug)]
pub struct Decoder {
    dialect: Dialect,
    events: Events,
    /// Whether all samples begin with [`Layout::USUAL_HEAD`], in this machine's byte order.
    has_usual_heads: bool,
    /// The current sample's chain and registers, aligned and in this machine's byte order.
    words: Vec<u64>,
}

impl Decoder {
    pub fn new(dialect: Dialect, events: Vec<OpenEvent>) -> Result<Self, LayoutError> {
        let layouts = || events.iter().map(|event| &event.layout);
        if layouts().any(|layout| layout.has(sys::PERF_SAMPLE_READ)) {
            return Err(LayoutError::CounterValues);
        }
        // A record's id must be found before it is known which event wrote it.
        let id = layouts().next().ok_or(LayoutError::NoEvents)?.id_position();
        let have_ids = id.in_sample.is_some() && layouts().all(|other| other.id_position() == id);
        let mut by_source = HashMap::default();
        for (index, event) in events.iter().enumerate() {
            by_source.extend(event.sources.iter().map(|&source| (source, index)));
        }
        if events.len() > 1 && !have_ids {
            return Err(LayoutError::IndistinctEvents);
        }
        let all = events.iter().map(|event| KnownEvent {
            role: event.role,
            layout: event.layout,
            thread: event.layout.position_of(sys::PERF_SAMPLE_TID),
            time: event.layout.position_of(sys::PERF_SAMPLE_TIME),
        });
        Ok(Self {
            dialect,
            has_usual_heads: dialect.order == ByteOrder::NATIVE
                && layouts().all(Layout::has_usual_head),
            events: Events {
                all: all.collect(),
                by_source,
                id,
            },
            words: Vec::new(),
        })
    }

    /// Takes the id of a source that was opened later, for the first event with `role` and `period`.
    pub fn add_source(&mut self, id: u64, role: Role, period: Option<u64>) {
        let has_period =
            |event: &KnownEvent| period.is_none() || event.layout.period.map(u64::from) == period;
        let index = self
            .events
            .all
            .iter()
            .position(|event| event.role == role && has_period(event));
        self.events.by_source.extend(index.map(|index| (id, index)));
    }

    pub fn remove_source(&mut self, id: u64) {
        self.events.by_source.remove(&id);
    }

    /// The time of a record, which is found without decoding it. The time is 0 if there is none,
    /// as in perf's own descriptions of what was running already.
    #[inline]
    pub fn time_of(&self, raw: RawRecord<'_>) -> u64 {
        match self.has_usual_heads && raw.is_sample() {
            true => flat::time_in_usual_head(raw).unwrap_or(0),
            false => self.time_by_layout(raw),
        }
    }

    fn time_by_layout(&self, raw: RawRecord<'_>) -> u64 {
        let body = self.dialect.order.fields(raw.body);
        let read = |position: &Position| match raw.is_sample() {
            true => word(position.in_sample(body)),
            false => word(position.in_trailer(body)),
        };
        let event = self.events.with_source(read(&self.events.id));
        read(&event.unwrap_or(&self.events.all[0]).time)
    }

    /// `cpu` is the CPU of the ring that `raw` comes from, for a record that names no CPU.
    pub fn decode<'a>(&'a mut self, raw: RawRecord<'a>, cpu: u32) -> Record<'a> {
        if !raw.is_sample() {
            let writer = self.writer_of(raw, cpu);
            return side_band::decode(raw, &writer, &self.dialect).unwrap_or(Record::Malformed);
        }
        let mut sample = Sample::default();
        match self.read_sample(raw, cpu, &mut sample) {
            Ok(()) => Record::Sample(sample),
            Err(BadSample::Stray) => Record::StraySample,
            Err(BadSample::Malformed) => Record::Malformed,
        }
    }

    /// Whether a [`FlatPattern`](super::FlatPattern) can be made of a sample.
    pub(crate) fn has_usual_heads(&self) -> bool {
        self.has_usual_heads
    }

    /// Fills in a default `sample`, which is too large to be returned cheaply.
    #[inline]
    pub(crate) fn read_sample<'a>(
        &'a mut self,
        raw: RawRecord<'a>,
        cpu: u32,
        sample: &mut Sample<'a>,
    ) -> Result<(), BadSample> {
        match self.has_usual_heads {
            true => self.read_sample_with::<true>(raw, cpu, sample),
            false => self.read_sample_with::<false>(raw, cpu, sample),
        }
    }

    /// With `USUAL_HEAD`, the compiler knows the byte order and the first fields, and leaves out
    /// the tests for both.
    #[inline(always)]
    fn read_sample_with<'a, const USUAL_HEAD: bool>(
        &'a mut self,
        raw: RawRecord<'a>,
        cpu: u32,
        sample: &mut Sample<'a>,
    ) -> Result<(), BadSample> {
        let (body, source);
        if USUAL_HEAD {
            body = ByteOrder::NATIVE.fields(raw.body);
            source = flat::source_in_usual_head(raw).unwrap_or(0);
        } else {
            body = self.dialect.order.fields(raw.body);
            source = word(self.events.id.in_sample(body));
        }
        let event = self.events.with_source(source).ok_or(BadSample::Stray)?;
        let head = match USUAL_HEAD {
            true => Layout::USUAL_HEAD,
            false => event.layout.fields,
        };
        sample.source = source;
        sample.role = event.role;
        sample.period = event.layout.period;
        sample.cpu = cpu;
        sample.mode = side_band::mode(raw.misc);
        let (layout, registers) = (&event.layout, self.dialect.unwinding_registers);
        samples::read_head(sample, head, body)
            .and_then(|rest| samples::read_rest(sample, layout, registers, rest, &mut self.words))
            .ok_or(BadSample::Malformed)
    }

    /// The events that only track tasks are not among ours in a ring, and have the same trailers.
    #[inline]
    fn writer_of(&self, raw: RawRecord<'_>, cpu: u32) -> Writer {
        let body = self.dialect.order.fields(raw.body);
        let event = (self.events).with_source(self.events.source_in_trailer(body));
        let role = event.map_or(Role::Track, |event| event.role);
        let event = event.unwrap_or(&self.events.all[0]);
        let thread = event.thread.in_trailer(body);
        Writer {
            time: word(event.time.in_trailer(body)),
            thread: thread.and_then(|mut ids| Some(ThreadId::new(ids.u32()?, ids.u32()?))),
            role,
            cpu,
        }
    }
}

pub(crate) enum BadSample {
    Stray,
    Malformed,
}

/// The number that `field` begins with, or 0 if the record lacks the field.
#[inline]
fn word(field: Option<Fields<'_>>) -> u64 {
    field.and_then(|mut field| field.u64()).unwrap_or(0)
}
