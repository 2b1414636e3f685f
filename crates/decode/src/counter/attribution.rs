//! Finds all that a sample is counted under, but for its stack and its time. Most samples are of
//! the same thread as the sample before, and reuse its attribution.

use std::num::NonZeroU64;
use std::sync::Arc;

use profile::{Context, EventId, ImageId, Labels, LabelsId, Unplaced};
use unwind::AddressSpace;

use crate::HashMap;
use crate::batch::Batch;
use crate::change::{Change, ThreadId};
use crate::config::Config;
use crate::event_counts::EventCounts;
use crate::frames::{FrameKind, KERNEL};
use crate::labels::{Circumstances, Labeler};
use crate::sample::{Mode, Role, Sample};
use crate::tasks::{App, Tasks};
use crate::weight::{Remainders, Weight};

/// The fields of a sample that decide its attribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct AttributionKey {
    circumstances: Circumstances,
    source: u64,
    pub role: Role,
    cpu: u32,
    pub period: Option<NonZeroU64>,
}

impl AttributionKey {
    #[inline]
    pub fn of(sample: &Sample<'_>) -> Self {
        Self {
            circumstances: Circumstances::of_sample(sample),
            source: sample.source,
            role: sample.role,
            cpu: sample.cpu,
            period: sample.period,
        }
    }

    #[inline]
    pub fn thread(&self) -> ThreadId {
        self.circumstances.thread
    }
}

/// What a sample is counted under. Its ids hold in the counting thread's present batch.
#[derive(Debug)]
pub(super) struct Attribution {
    pub key: AttributionKey,
    pub event: EventId,
    pub context: Context,
    /// Whether the process is in an exec, so that the application in `context` is yet to be known.
    pub is_loading: bool,
    pub is_of_whole_cpu: bool,
    pub labels: LabelsId,
    pub weight: Option<Weight>,
    /// `None` if the process is unknown.
    pub space: Option<AddressSpace>,
    portable: Option<Arc<PortableAttribution>>,
}

/// An [`Attribution`] that holds in any batch, for the threads that help to unwind.
#[derive(Debug)]
pub(super) struct PortableAttribution {
    pub event: EventId,
    /// The context, in which the id of `app` must replace the application.
    pub context: Context,
    pub app: FrameKind,
    pub space: AddressSpace,
    pub labels: Labels,
}

impl Attribution {
    /// Why a sample in `mode` can have no frame, whatever its address is.
    #[inline]
    pub fn reason_for_no_frame(&self, mode: Mode) -> Option<Unplaced> {
        match (mode, &self.space) {
            (Mode::Guest, _) => Some(Unplaced::GuestMode),
            (Mode::Unknown, _) => Some(Unplaced::Other),
            (Mode::User, None) => Some(Unplaced::TaskUnknown),
            (Mode::User | Mode::Kernel, _) => None,
        }
    }

    /// `None` if the process or its application is unknown.
    pub fn portable(&mut self, batch: &mut Batch) -> Option<&Arc<PortableAttribution>> {
        let space = self.space.as_ref().filter(|_| !self.is_loading)?;
        Some(self.portable.get_or_insert_with(|| {
            Arc::new(PortableAttribution {
                event: self.event,
                context: self.context,
                app: batch.kinds.get(self.context.app).clone(),
                space: space.clone(),
                labels: batch.counts(self.event).profile.labels(self.labels).clone(),
            })
        }))
    }
}

/// Follows the processes and their threads, in order to attribute their samples.
#[derive(Debug)]
pub(crate) struct Attributor {
    pub tasks: Tasks,
    pub labeler: Labeler,
    separate_thread: bool,
    separate_cpu: bool,
    pub sources_overlap: bool,
    /// For each thread, the source that counts for each stream and CPU: the first one seen.
    first_sources: HashMap<u32, HashMap<StreamOnCpu, u64>>,
    /// The sources that sample whole CPUs in place of the events that tasks inherit.
    pub sources_with_strangers: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct StreamOnCpu {
    role: Role,
    /// The tracepoints of traced calls share their roles.
    tracepoint: Option<[u8; 2]>,
    period: Option<NonZeroU64>,
    cpu: u32,
}

impl Attributor {
    pub(super) fn new(config: &Config, labeler: Labeler) -> Self {
        Self {
            tasks: Tasks::default(),
            labeler,
            separate_thread: config.separate_thread,
            separate_cpu: config.separate_cpu,
            sources_overlap: config.sources_overlap,
            first_sources: HashMap::default(),
            sources_with_strangers: Vec::new(),
        }
    }

    pub(super) fn apply(&mut self, time: u64, thread: ThreadId, change: Change) {
        if matches!(change, Change::Fork { .. } | Change::Exit) {
            self.first_sources.remove(&thread.tid);
        }
        self.labeler.apply(thread, &change);
        self.tasks.apply(time, thread, change);
    }

    pub(super) fn sees_strangers(&self, source: u64) -> bool {
        self.sources_with_strangers.binary_search(&source).is_ok()
    }

    fn first_source(&mut self, tid: u32, stream: StreamOnCpu, source: u64) -> u64 {
        let of_thread = self.first_sources.entry(tid).or_default();
        *of_thread.entry(stream).or_insert(source)
    }

    /// Whether another source of the same tracepoint counts for the thread of `sample`.
    #[inline]
    pub(super) fn is_repeat(&mut self, sample: &Sample<'_>) -> bool {
        let stream = StreamOnCpu {
            role: sample.role,
            tracepoint: sample.raw_data.first_chunk().copied(),
            period: sample.period,
            cpu: sample.cpu,
        };
        self.sources_overlap
            && self.first_source(sample.tid, stream, sample.source) != sample.source
    }

    /// `None` if the sample is left out: it is a stranger's, another source repeats it, or its
    /// cgroup is not wanted.
    pub(super) fn attribute(
        &mut self,
        key: AttributionKey,
        event: EventId,
        remainders: &mut Remainders,
        batch: &mut Batch,
    ) -> Option<Attribution> {
        let thread = key.thread();
        let is_of_whole_cpu = self.sees_strangers(key.source);
        if is_of_whole_cpu {
            // A process that has started a set-user-id program seems to have exited, and its
            // mappings are not known any more.
            if !self.tasks.is_living(thread.pid) {
                return None;
            }
        } else if self.sources_overlap {
            let stream = StreamOnCpu {
                role: key.role,
                tracepoint: None,
                period: key.period,
                cpu: key.cpu,
            };
            if self.first_source(thread.tid, stream, key.source) != key.source {
                return None;
            }
        }
        let profile = &mut batch.counts(event).profile;
        let labels = self.labeler.add_to(profile, event, key.circumstances)?;
        let process = self.tasks.process(thread.pid);
        let app = process.map_or(&App::Kernel, |process| &process.app);
        Some(Attribution {
            key,
            event,
            context: self.context(app_id(app, batch), thread, key.cpu),
            is_loading: matches!(app, App::Loading),
            is_of_whole_cpu,
            labels,
            weight: remainders.weight(event, thread.tid, key.period),
            space: process.map(|process| process.space.clone()),
            portable: None,
        })
    }

    #[inline]
    pub(super) fn context(&self, app: ImageId, thread: ThreadId, cpu: u32) -> Context {
        let id = |id| (self.separate_thread).then_some(if id == Sample::NO_ID { 0 } else { id });
        Context {
            tgid: id(thread.pid),
            tid: id(thread.tid),
            cpu: self.separate_cpu.then_some(cpu),
            ..Context::new(EventCounts::ONLY_EVENT, app)
        }
    }
}

/// The id in `batch` of `app`. The kernel stands in for a program that is still being loaded.
#[inline]
pub(super) fn app_id(app: &App, batch: &mut Batch) -> ImageId {
    match app {
        App::Program(code) => batch.kinds.image(code),
        App::Kernel | App::Loading => KERNEL,
    }
}
