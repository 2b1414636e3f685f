//! Gives the row `[not sampled]` to the programs and threads that it belongs to.
//!
//! A task starts each period anew, so whatever it has of an unfinished one when it ends is counted
//! and never sampled. Only the sum of that is known. Each task is given an equal part.
//! Nothing tells whose samples a full ring has lost, so no task is given those.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use indexmap::IndexMap;
use profile::{Context, EventId, Identity, Image, ImageKind, LabelKey, Labels, StackId, Stamp};
use unwind::{Backing, Code, ImageBytes};

use super::attribution::{Attributor, app_id};
use crate::HashMap;
use crate::batch::Batch;
use crate::change::ThreadId;
use crate::frames::{KERNEL, NOT_SAMPLED};
use crate::labels::Circumstances;
use crate::origin::Origin;
use crate::sample::Sample;
use crate::tasks::App;

/// Tasks that end within so many nanoseconds, and are otherwise alike, make one group.
const FINEST: u64 = 20_000_000;
/// Beyond so many groups, their times become coarser.
const MOST_GROUPS: usize = 1 << 14;

/// The counts of an event that a session has no samples for.
#[derive(Clone, Copy, Debug)]
pub struct Missed {
    pub event: EventId,
    /// What the tasks had of unfinished periods.
    pub unfinished: u64,
    pub lost: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct GroupKey {
    /// The key of the application's code.
    app: Option<usize>,
    /// The context of the tasks, with a placeholder for their application.
    context: Context,
    labels: Labels,
    interval: u64,
}

#[derive(Clone, Debug)]
struct Group {
    app: App,
    time: u64,
    tasks: u64,
}

/// The tasks that have ended in this session.
#[derive(Debug, Default)]
pub(super) struct EndedTasks {
    groups: IndexMap<GroupKey, Group, foldhash::fast::RandomState>,
    /// How many times the groups' intervals have been doubled.
    doublings: u32,
    /// A stand-in for each program, by its code's key. The code itself would keep its file open.
    programs: HashMap<usize, (Weak<Code>, Arc<Code>)>,
}

impl EndedTasks {
    pub fn add(&mut self, time: u64, thread: ThreadId, attributor: &mut Attributor) {
        let Some(labels) = attributor.labeler.labels(Circumstances::of_thread(thread)) else {
            return;
        };
        let process = attributor.tasks.process(thread.pid);
        let app = match process.map_or(&App::Kernel, |process| &process.app) {
            App::Program(code) if let Some(image) = code.image() => {
                let new = || (Arc::downgrade(code), without_file(image.clone(), code.pid));
                let (_, stand_in) = self.programs.entry(code.key()).or_insert_with(new);
                App::Program(stand_in.clone())
            }
            other => other.clone(),
        };
        let key = GroupKey {
            app: match &app {
                App::Program(code) => Some(code.key()),
                App::Kernel | App::Loading => None,
            },
            context: attributor.context(KERNEL, thread, 0),
            labels,
            interval: (time / FINEST) >> self.doublings,
        };
        let group = || Group {
            app,
            time,
            tasks: 0,
        };
        self.groups.entry(key).or_insert_with(group).tasks += 1;
        if self.groups.len() >= MOST_GROUPS << (self.doublings / 2) {
            self.coarsen();
        }
    }

    fn coarsen(&mut self) {
        self.doublings += 1;
        for (mut key, group) in std::mem::take(&mut self.groups) {
            key.interval /= 2;
            let empty = || Group {
                tasks: 0,
                ..group.clone()
            };
            self.groups.entry(key).or_insert_with(empty).tasks += group.tasks;
        }
    }

    /// What lost samples are filed under: no thread, and a program only if all tasks ran that one.
    pub fn owner_of_losses(&self) -> Escaped {
        let mut owner = Escaped::unknown();
        if let Some((first, group)) = self.groups.first()
            && let App::Program(program) = &group.app
            && self.groups.keys().all(|key| key.app == first.app)
        {
            owner.program = program.clone();
        }
        owner
    }

    /// Divides `counts` of `event` among the tasks.
    pub fn divide(&self, event: EventId, counts: u64, origin: Option<Origin>, batch: &mut Batch) {
        let all: u64 = self.groups.values().map(|group| group.tasks).sum();
        let (mut tasks, mut given) = (0, 0);
        for (key, group) in &self.groups {
            tasks += group.tasks;
            let due = (u128::from(counts) * u128::from(tasks) / u128::from(all)) as u64;
            let context = Context {
                app: app_id(&group.app, batch),
                ..key.context
            };
            let row = Row {
                event,
                context,
                labels: &key.labels,
                time: group.time,
            };
            row.add(due - std::mem::replace(&mut given, due), origin, batch);
        }
    }
}

/// A process that the kernel no longer lets us sample, since it began another program.
#[derive(Clone, Debug)]
pub struct Escaped {
    pub pid: u32,
    pub name: Arc<str>,
    pub program: Arc<Code>,
}

impl Escaped {
    /// Without a `path`, the program is called by the process's `name`.
    pub fn new(pid: u32, name: &str, path: Option<PathBuf>) -> Self {
        let path = path.unwrap_or_else(|| format!("/{name}").into());
        let image = Image::new(path, ImageKind::File, Identity::Unavailable);
        Self {
            pid,
            name: name.into(),
            program: without_file(image, pid),
        }
    }

    pub fn unknown() -> Self {
        Self::new(Sample::NO_ID, Labels::UNKNOWN, None)
    }

    pub(super) fn count(
        &self,
        event: EventId,
        counts: u64,
        origin: Option<Origin>,
        time: u64,
        attributor: &mut Attributor,
        batch: &mut Batch,
    ) {
        let thread = ThreadId::main(self.pid);
        if let Some(labels) = attributor.labeler.labels(Circumstances::of_thread(thread)) {
            let context = attributor.context(batch.kinds.image(&self.program), thread, 0);
            let labels = &labels.with(LabelKey::Thread, self.name.clone());
            Row {
                event,
                context,
                labels,
                time,
            }
            .add(counts, origin, batch);
        }
    }
}

fn without_file(image: Image, pid: u32) -> Arc<Code> {
    Code::new(Backing::Image(image, ImageBytes::Unavailable), pid, None)
}

/// All that a count of `[not sampled]` is filed under.
struct Row<'a> {
    event: EventId,
    context: Context,
    labels: &'a Labels,
    time: u64,
}

impl Row<'_> {
    fn add(&self, counts: u64, origin: Option<Origin>, batch: &mut Batch) {
        if counts > 0 {
            let of_event = batch.counts(self.event);
            let stack = of_event.stack(StackId::ROOT, &[NOT_SAMPLED]);
            let slice = of_event.slice(origin, self.time).id;
            let labels = of_event.profile.add_labels(self.labels);
            of_event.add(self.context, stack, Stamp { slice, labels }, counts);
        }
    }
}
