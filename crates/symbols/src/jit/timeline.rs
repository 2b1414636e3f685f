//! Which code had an address at a given time.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::clock::{SECOND, Time};

/// A JVM announces code from a thread of its own, after the code has started to run. A sample in
/// no known code belongs to the next code there, if that is announced within this time.
const ANNOUNCEMENT_DELAY: Time = 2 * SECOND;

/// Where a record is in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RecordRange {
    pub position: u64,
    pub len: u32,
}

/// A piece of code at one address, from its load to its unload. Its name, bytes and lines are left
/// in the file until it is sampled, which most code never is.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub start: u64,
    pub size: u32,
    pub loaded: Time,
    /// `Time::MAX` until the piece is unloaded.
    pub unloaded: Time,
    pub record: RecordRange,
    pub lines: Option<RecordRange>,
}

impl Piece {
    pub fn covers(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < self.size.into()
    }
}

/// Pieces are numbered in the order of their loads, whose times never decrease.
pub type PieceId = u32;

/// The pieces that start in one aligned block of addresses.
/// Most blocks have one piece, and a list for each would double the memory of a large map.
#[derive(Clone, Copy)]
enum Block {
    One(PieceId),
    /// An index into [`Timeline::lists`].
    Several(u32),
}

#[derive(Default)]
pub struct Timeline {
    /// How much later than its stated time something may have happened.
    uncertainty: Time,
    pieces: Vec<Piece>,
    /// For each `n`, the pieces of up to 2^n bytes, under the block of that size where they start.
    blocks: BTreeMap<u32, HashMap<u64, Block>>,
    lists: Vec<Vec<PieceId>>,
    by_start: HashMap<u64, PieceId>,
    /// The addresses whose latest load had no size. An unload there must not end other code.
    empty: HashSet<u64>,
}

impl Timeline {
    pub fn new(uncertainty: Time) -> Self {
        Self {
            uncertainty,
            ..Self::default()
        }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub fn piece(&self, id: PieceId) -> &Piece {
        &self.pieces[id as usize]
    }

    /// Adds a piece, unless it is empty or runs past the last address.
    pub fn load(&mut self, mut piece: Piece) -> Option<PieceId> {
        if piece.size == 0 {
            self.empty.insert(piece.start);
            return None;
        }
        piece.start.checked_add(piece.size.into())?;
        let id = self.pieces.len() as PieceId;
        if let Some(previous) = self.pieces.last() {
            piece.loaded = piece.loaded.max(previous.loaded);
        }
        let order = u64::from(piece.size).next_power_of_two().ilog2();
        let blocks = self.blocks.entry(order).or_default();
        match blocks.entry(piece.start >> order) {
            Entry::Vacant(block) => _ = block.insert(Block::One(id)),
            Entry::Occupied(mut block) => match *block.get() {
                Block::Several(list) => self.lists[list as usize].push(id),
                Block::One(first) => {
                    block.insert(Block::Several(self.lists.len() as u32));
                    self.lists.push(vec![first, id]);
                }
            },
        }
        self.empty.remove(&piece.start);
        self.by_start.insert(piece.start, id);
        self.pieces.push(piece);
        Some(id)
    }

    /// Notes that the code at `start` was unloaded, and returns the piece as it was before.
    pub fn unload(&mut self, start: u64, time: Time) -> Option<Piece> {
        if self.empty.remove(&start) {
            return None;
        }
        let piece = &mut self.pieces[self.by_start.remove(&start)? as usize];
        let before = *piece;
        piece.unloaded = time;
        Some(before)
    }

    pub fn set_lines(&mut self, id: PieceId, lines: RecordRange) {
        self.pieces[id as usize].lines = Some(lines);
    }

    /// The code that ran at `address` at `time`; `None` also if the times are too coarse to tell.
    pub fn at(&self, address: u64, time: Time) -> Option<PieceId> {
        let has_stayed =
            |&id: &PieceId| time < self.piece(id).unloaded.saturating_add(self.uncertainty);
        let later = self.pieces.partition_point(|piece| piece.loaded <= time) as PieceId;
        let Some(id) = self.last_before(later, address).filter(has_stayed) else {
            let deadline = time.saturating_add(ANNOUNCEMENT_DELAY);
            let next = self.first_from(later, address)?;
            return (self.piece(next).loaded <= deadline).then_some(next);
        };
        let may_be_later = time < self.piece(id).loaded.saturating_add(self.uncertainty);
        let is_in_doubt = may_be_later
            && self
                .last_before(id, address)
                .is_some_and(|id| has_stayed(&id));
        (!is_in_doubt).then_some(id)
    }

    /// The pieces that have had `address`, from `first` on.
    pub fn all_from(&self, first: PieceId, address: u64) -> impl Iterator<Item = PieceId> {
        let next = move |&id: &PieceId| self.first_from(id + 1, address);
        std::iter::successors(self.first_from(first, address), next)
    }

    pub fn last_before(&self, limit: PieceId, address: u64) -> Option<PieceId> {
        let covers = |&id: &PieceId| self.piece(id).covers(address);
        self.near(address, limit)
            .filter_map(|(before, _)| before.iter().copied().rfind(covers))
            .max()
    }

    fn first_from(&self, limit: PieceId, address: u64) -> Option<PieceId> {
        let covers = |&id: &PieceId| self.piece(id).covers(address);
        self.near(address, limit)
            .filter_map(|(_, from)| from.iter().copied().find(covers))
            .min()
    }

    /// The lists of the pieces that may cover `address`, each split at `limit`.
    fn near(&self, address: u64, limit: PieceId) -> impl Iterator<Item = (&[PieceId], &[PieceId])> {
        let blocks = self.blocks.iter().flat_map(move |(order, blocks)| {
            let own = address >> order;
            [own.wrapping_sub(1), own].map(|block| blocks.get(&block))
        });
        blocks.flatten().map(move |block| {
            let ids = match block {
                Block::One(id) => std::slice::from_ref(id),
                Block::Several(list) => &self.lists[*list as usize],
            };
            ids.split_at(ids.partition_point(|&id| id < limit))
        })
    }
}
