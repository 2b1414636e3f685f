//! The profile itself: how often each stack was sampled, and in what context.

use std::borrow::Cow;

use crate::counts::Counts;
use crate::image::ImageKey;
use crate::timeline::Cells;
use crate::{
    Books, CallArc, Context, Event, EventId, Frame, Function, Image, ImageId, IndexMap, NamedFrame,
    Runs, StackId, StackTree,
};

/// All samples of one stack in one context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackCount {
    pub context: Context,
    pub stack: StackId,
    /// The innermost frame of `stack`.
    pub leaf: Frame,
    pub count: u64,
}

/// The counts of stacks, with the events and the images that they refer to.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    events: Vec<Event>,
    images: IndexMap<ImageKey, Image>,
    pub(crate) counts: Counts,
    pub(crate) cells: Cells,
    pub(crate) loose_arcs: IndexMap<CallArc, u64>,
    pub stacks: StackTree,
    pub runs: Runs,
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
        self.add_or_learn_from(Cow::Owned(image))
    }

    /// Like [`add_image`](Self::add_image), but copies only what is new.
    pub fn copy_image(&mut self, image: &Image) -> ImageId {
        self.add_or_learn_from(Cow::Borrowed(image))
    }

    fn add_or_learn_from(&mut self, image: Cow<'_, Image>) -> ImageId {
        let entry = self.images.entry(image.key());
        let id = ImageId(entry.index() as u32);
        entry
            .and_modify(|known| known.learn_from(&image))
            .or_insert_with(|| image.into_owned());
        id
    }

    pub fn add_function(&mut self, image: ImageId, function: Function) {
        self.images[image.0 as usize].functions.insert(function);
    }

    pub fn add_functions(&mut self, image: ImageId, functions: Vec<Function>) {
        self.images[image.0 as usize].functions.add_all(functions);
    }

    /// Adds the image and the function of a frame.
    pub fn add_frame(&mut self, (image, offset, function): NamedFrame) -> Frame {
        let image = self.add_image(image);
        if let Some(function) = function {
            self.add_function(image, function);
        }
        Frame { image, offset }
    }

    /// Counts samples of `stack`, which must not be empty.
    #[inline]
    pub fn add_samples(&mut self, context: Context, stack: StackId, count: u64) {
        self.counts.add(context, stack, count);
    }

    /// Counts an arc whose stacks are not known, as in OProfile's sample tree.
    pub fn add_loose_arc(&mut self, arc: CallArc, count: u64) {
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

    /// A copy of all but the stacks and their counts.
    pub(crate) fn without_stacks(&self) -> Self {
        Self {
            events: self.events.clone(),
            images: self.images.clone(),
            loose_arcs: self.loose_arcs.clone(),
            runs: self.runs.clone(),
            books: self.books.clone(),
            ..Self::default()
        }
    }

    pub fn samples(&self) -> impl Iterator<Item = StackCount> {
        let counts = self.counts.iter();
        counts.filter_map(|(context, stack, count)| self.sample(context, stack, count))
    }

    #[inline]
    pub(crate) fn sample(
        &self,
        context: Context,
        stack: StackId,
        count: u64,
    ) -> Option<StackCount> {
        let (_, leaf) = self.stacks.split(stack)?;
        Some(StackCount {
            context,
            stack,
            leaf,
            count,
        })
    }

    /// The contexts in ascending order, each with the counts of its stacks in ascending order.
    pub fn samples_by_context(&self) -> Vec<(Context, Vec<(StackId, u64)>)> {
        self.counts.by_context()
    }

    pub fn total(&self) -> u64 {
        let counts = self.counts.iter();
        counts.fold(0, |sum, (.., count)| sum.saturating_add(count))
    }

    /// The arcs that came without stacks.
    pub fn loose_arcs(&self) -> impl ExactSizeIterator<Item = (CallArc, u64)> {
        self.loose_arcs.iter().map(|(&arc, &count)| (arc, count))
    }
}
