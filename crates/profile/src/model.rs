//! The profile itself: how often each stack was sampled, and in what context.

use crate::image::ImageKey;
use crate::{Books, Event, EventId, Frame, Function, Image, ImageId, IndexMap, StackId, StackTree};

/// What a sample is filed under. A field is `None` unless the user separated by it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Context {
    pub event: EventId,
    /// The process's executable; for kernel threads and the idle task, the kernel.
    pub app: ImageId,
    pub tgid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u32>,
}

impl std::hash::Hash for Context {
    /// Two words where the derived hash writes eight; each sample pays for them.
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        state.write_u64(pair(self.event.0, self.app.0));
        // A thread belongs to one process at a time.
        state.write_u64(pair(
            self.tid.or(self.tgid).unwrap_or(0),
            self.cpu.unwrap_or(0),
        ));
    }
}

impl Context {
    pub fn new(event: EventId, app: ImageId) -> Self {
        Self {
            event,
            app,
            tgid: None,
            tid: None,
            cpu: None,
        }
    }
}

/// All samples of one stack in one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub context: Context,
    pub stack: StackId,
    /// The innermost frame of `stack`.
    pub leaf: Frame,
    pub count: u64,
}

/// Two adjacent frames of sampled stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Arc {
    pub context: Context,
    pub caller: Frame,
    pub callee: Frame,
}

/// One recording. A profile has several after `--append` or a merge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// Nanoseconds since 1970. With `host`, it identifies the run.
    pub started: u64,
    /// The time up to which samples are included.
    pub ended: u64,
    /// False while it records, and for good if it was cut short.
    pub finished: bool,
    pub host: String,
    /// Such as `kernel`, `command` and `stacks`, for people to read.
    pub settings: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    events: Vec<Event>,
    images: IndexMap<ImageKey, Image>,
    samples: IndexMap<(Context, StackId), u64>,
    loose_arcs: IndexMap<Arc, u64>,
    pub stacks: StackTree,
    pub runs: Vec<Run>,
    pub books: Books,
}

impl Profile {
    /// The id of the event that measures the same as `event`, which is added if there is none.
    pub fn add_event(&mut self, event: Event) -> EventId {
        let known = self
            .events
            .iter()
            .position(|known| known.measures_same_as(&event));
        EventId(known.unwrap_or_else(|| {
            self.events.push(event);
            self.events.len() - 1
        }) as u32)
    }

    /// The id of `image`. If it is known already, only its functions are added.
    pub fn add_image(&mut self, image: Image) -> ImageId {
        let entry = self.images.entry(image.key());
        let id = ImageId(entry.index() as u32);
        match entry {
            indexmap::map::Entry::Occupied(mut known) => {
                // The first sighting may have come too late to read the file.
                if known.get().mtime == 0 {
                    known.get_mut().mtime = image.mtime;
                }
                for function in image.functions.iter() {
                    known.get_mut().functions.insert(function.clone());
                }
            }
            indexmap::map::Entry::Vacant(slot) => {
                slot.insert(image);
            }
        }
        id
    }

    pub fn add_function(&mut self, image: ImageId, function: Function) {
        self.images[image.0 as usize].functions.insert(function);
    }

    /// Counts samples of `stack`, which must not be empty.
    #[inline]
    pub fn add_samples(&mut self, context: Context, stack: StackId, count: u64) {
        let sum = self.samples.entry((context, stack)).or_default();
        *sum = sum.saturating_add(count);
    }

    /// Counts an arc whose stacks are not known, as in OProfile's sample tree.
    pub fn add_loose_arc(&mut self, arc: Arc, count: u64) {
        let sum = self.loose_arcs.entry(arc).or_default();
        *sum = sum.saturating_add(count);
    }

    pub fn event(&self, id: EventId) -> &Event {
        &self.events[id.0 as usize]
    }

    pub fn events(&self) -> impl ExactSizeIterator<Item = (EventId, &Event)> {
        self.events
            .iter()
            .enumerate()
            .map(|(i, event)| (EventId(i as u32), event))
    }

    pub fn image(&self, id: ImageId) -> &Image {
        &self.images[id.0 as usize]
    }

    pub fn images(&self) -> impl ExactSizeIterator<Item = (ImageId, &Image)> {
        self.images
            .values()
            .enumerate()
            .map(|(i, image)| (ImageId(i as u32), image))
    }

    /// Sets where each image's files are to be looked for.
    pub fn set_whereabouts(&mut self, mut of: impl FnMut(&Image) -> crate::Whereabouts) {
        for index in 0..self.images.len() {
            self.images[index].whereabouts = of(&self.images[index]);
            // Two images that become the same keep their old keys, and so their ids.
            let _ = self.images.replace_index(index, self.images[index].key());
        }
    }

    pub fn samples(&self) -> impl Iterator<Item = Sample> {
        self.samples
            .iter()
            .filter_map(|(&(context, stack), &count)| {
                let (_, leaf) = self.stacks.split(stack)?;
                Some(Sample {
                    context,
                    stack,
                    leaf,
                    count,
                })
            })
    }

    pub fn total(&self) -> u64 {
        self.samples
            .values()
            .fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// The arcs that came without stacks.
    pub fn loose_arcs(&self) -> impl ExactSizeIterator<Item = (Arc, u64)> {
        self.loose_arcs.iter().map(|(&arc, &count)| (arc, count))
    }

    /// Every arc once, with the number of times that its pair of frames was seen.
    pub fn arcs(&self) -> impl Iterator<Item = (Arc, u64)> + use<> {
        let mut arcs = self.loose_arcs.clone();
        // Deepest first, handing each count to the callers: shared frames are walked only once.
        let mut pending: std::collections::BTreeMap<_, _> = self
            .samples
            .iter()
            .map(|(&(context, stack), &n)| ((stack, context), n))
            .collect();
        while let Some(((stack, context), count)) = pending.pop_last() {
            let Some((callers, callee)) = self.stacks.split(stack) else {
                continue;
            };
            let Some((_, caller)) = self.stacks.split(callers) else {
                continue;
            };
            for sum in [
                arcs.entry(Arc {
                    context,
                    caller,
                    callee,
                })
                .or_default(),
                pending.entry((callers, context)).or_default(),
            ] {
                *sum = sum.saturating_add(count);
            }
        }
        arcs.into_iter()
    }
}
