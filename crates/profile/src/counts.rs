//! How often each stack was sampled in each context.
//!
//! Every sample of a recording passes here. Most stacks are seen in one context only, so that
//! count is found by the stack's id, and only the others by hashing.

use crate::{EventId, Frame, HashMap, ImageId, IndexSet, StackId};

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
    /// Writes two words, where the derived hash would write eight.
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

/// Two adjacent frames of sampled stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallArc {
    pub context: Context,
    pub caller: Frame,
    pub callee: Frame,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// An index into [`Counts::contexts`].
    context: u32,
    stack: StackId,
    count: u64,
}

const NO_ENTRY: u32 = u32::MAX;

#[derive(Clone, Debug, Default)]
pub(crate) struct Counts {
    contexts: IndexSet<Context>,
    last_context: usize,
    /// The counts, in the order in which they were first added to.
    entries: Vec<Entry>,
    /// The position of each stack's first entry, by the stack's id.
    first: Vec<u32>,
    further: HashMap<(u32, StackId), u32>,
}

impl Counts {
    /// Returns the position of the count, which never changes.
    #[inline(always)]
    pub fn add(&mut self, context: Context, stack: StackId, count: u64) -> u32 {
        if self.contexts.get_index(self.last_context) != Some(&context) {
            (self.last_context, _) = self.contexts.insert_full(context);
        }
        let context = self.last_context as u32;
        if self.first.len() <= stack.index() {
            self.first.resize(stack.index() + 1, NO_ENTRY);
        }
        let next = u32::try_from(self.entries.len()).expect("memory ends before 2^32 counts");
        let index = match &mut self.first[stack.index()] {
            first @ &mut NO_ENTRY => {
                *first = next;
                next
            }
            &mut first if self.entries[first as usize].context == context => first,
            _ => *self.further.entry((context, stack)).or_insert(next),
        };
        match self.entries.get_mut(index as usize) {
            Some(entry) => entry.count = entry.count.saturating_add(count),
            None => self.entries.push(Entry {
                context,
                stack,
                count,
            }),
        }
        index
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// What the count at the position `entry` counts.
    pub fn key(&self, entry: u32) -> (Context, StackId) {
        let entry = self.entries[entry as usize];
        (self.contexts[entry.context as usize], entry.stack)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Context, StackId, u64)> {
        let entries = self.entries.iter();
        entries.map(|entry| {
            let context = self.contexts[entry.context as usize];
            (context, entry.stack, entry.count)
        })
    }

    pub fn by_context(&self) -> Vec<(Context, Vec<(StackId, u64)>)> {
        let mut groups: Vec<_> = self.contexts.iter().map(|&c| (c, Vec::new())).collect();
        for entry in &self.entries {
            let (_, counts) = &mut groups[entry.context as usize];
            counts.push((entry.stack, entry.count));
        }
        groups.sort_unstable_by_key(|&(context, _)| context);
        for (_, counts) in &mut groups {
            // They are mostly in order already, which this sort makes use of.
            counts.sort_by_key(|&(stack, _)| stack);
        }
        groups
    }
}
