//! Call stacks, stored as a tree so that they share their outer frames.
//!
//! A stack's id is always greater than that of its callers' stack, so one pass in either
//! direction folds the whole tree in linear time.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::{ImageId, Offset};

/// A place in the code. In a caller it lies inside the call instruction, not after it, so
/// every frame is looked up the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub image: ImageId,
    pub offset: Offset,
}

/// A frame with all its callers, or one of the two empty stacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(u32);

impl StackId {
    /// What an outermost frame is pushed on. A sample without callers is one such frame.
    pub const ROOT: Self = Self(0);
    /// Takes the place of [`ROOT`](Self::ROOT) in a stack known to lack its outer frames.
    pub const CUT: Self = Self(1);
    const EMPTY_STACKS: usize = 2;

    pub fn is_empty(self) -> bool {
        self.index() < Self::EMPTY_STACKS
    }

    /// The position in a table of [`StackTree::id_count`] entries.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A stack's callers and its innermost frame. A nested `Frame` would add eight bytes of padding.
type Node = (StackId, ImageId, Offset);

#[derive(Clone, Debug, Default)]
pub struct StackTree {
    nodes: Vec<Node>,
    /// The positions of the first `indexed` nodes, except those that come right after their
    /// callers, as most of a deep stack do. A tree that is only read never needs the index.
    index: HashTable<u32>,
    indexed: usize,
    hasher: foldhash::fast::RandomState,
}

impl StackTree {
    /// The stack in which `callers` called `frame`.
    #[inline(always)]
    pub fn push(&mut self, callers: StackId, frame: Frame) -> StackId {
        let node = (callers, frame.image, frame.offset);
        if let Some(after) = position_after(callers) {
            match self.nodes.get(after) {
                None => return self.push_new(callers, frame),
                Some(&next) if next == node => return id_of(after),
                Some(_) => {}
            }
        }
        if self.indexed < self.nodes.len() || self.index.len() == self.index.capacity() {
            self.reserve(1);
        }
        let hash = self.hasher.hash_one(node);
        if let Some(&known) = self.index.find(hash, |&i| self.nodes[i as usize] == node) {
            return id_of(known as usize);
        }
        let stack = self.push_new(callers, frame);
        self.index_next(hash);
        stack
    }

    /// Like [`push`](Self::push), for a stack that is known not to be here. If it is, it gets a
    /// second id, and counts as the same in every sum.
    #[inline]
    pub fn push_new(&mut self, callers: StackId, frame: Frame) -> StackId {
        self.nodes.push((callers, frame.image, frame.offset));
        id_of(self.nodes.len() - 1)
    }

    /// Gets ready for `more` calls of [`push`](Self::push).
    pub fn reserve(&mut self, more: usize) {
        let needed = self.index.len() + (self.nodes.len() - self.indexed) + more;
        if self.index.capacity() < needed {
            // Filling a new table reads the nodes in order; growing the old one would not.
            self.index = HashTable::with_capacity(needed);
            self.indexed = 0;
        }
        while let Some(node) = self.nodes.get(self.indexed) {
            if position_after(node.0) == Some(self.indexed) {
                self.indexed += 1;
            } else {
                self.index_next(self.hasher.hash_one(node));
            }
        }
    }

    #[inline]
    fn index_next(&mut self, hash: u64) {
        let rehash = |&i: &u32| self.hasher.hash_one(self.nodes[i as usize]);
        self.index.insert_unique(hash, self.indexed as u32, rehash);
        self.indexed += 1;
    }

    /// The callers and the innermost frame of `stack`, unless it is empty.
    pub fn split(&self, stack: StackId) -> Option<(StackId, Frame)> {
        let index = stack.index().checked_sub(StackId::EMPTY_STACKS)?;
        let &(callers, image, offset) = self.nodes.get(index)?;
        Some((callers, Frame { image, offset }))
    }

    /// The frames of `stack`, innermost first.
    pub fn frames(&self, mut stack: StackId) -> impl Iterator<Item = Frame> {
        std::iter::from_fn(move || {
            let (callers, frame) = self.split(stack)?;
            stack = callers;
            Some(frame)
        })
    }

    /// Each stack that is not empty, as (id, callers, innermost frame), callers first.
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = (StackId, StackId, Frame)> + ExactSizeIterator {
        let nodes = self.nodes.iter().enumerate();
        nodes.map(|(i, &(callers, image, offset))| (id_of(i), callers, Frame { image, offset }))
    }

    /// The id whose [`index`](StackId::index) this is, if it is in use.
    #[inline]
    pub fn id_at(&self, index: usize) -> Option<StackId> {
        (index < self.id_count()).then_some(StackId(index as u32))
    }

    /// The number of ids in use, those of the empty stacks included.
    pub fn id_count(&self) -> usize {
        self.nodes.len() + StackId::EMPTY_STACKS
    }
}

#[inline]
fn position_after(stack: StackId) -> Option<usize> {
    (stack.index() + 1).checked_sub(StackId::EMPTY_STACKS)
}

#[inline]
fn id_of(node: usize) -> StackId {
    StackId(u32::try_from(node + StackId::EMPTY_STACKS).expect("memory ends before 2^32 stacks"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stack_has_one_id_however_it_came() {
        let (mut tree, mut ids) = (StackTree::default(), std::collections::HashMap::new());
        // The bits of each number, in a scrambled order of numbers, are the frames of a stack.
        for number in (0..3000_u64).map(|i| i * 7919 % 1000) {
            let mut stack = [StackId::ROOT, StackId::CUT][number as usize % 2];
            for depth in 1..3 + number % 9 {
                let (image, offset) = (ImageId(0), Offset(number >> depth & 1));
                let (key, next) = ((stack, offset), id_of(ids.len()));
                stack = match ids.get(&key) {
                    None if number % 5 == 0 => tree.push_new(stack, Frame { image, offset }),
                    _ => tree.push(stack, Frame { image, offset }),
                };
                assert_eq!(stack, *ids.entry(key).or_insert(next));
            }
        }
        assert!(ids.len() > 500);
    }
}
