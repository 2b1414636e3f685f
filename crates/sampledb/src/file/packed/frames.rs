//! Each stack's innermost frame, told by what its caller has called before.
//!
//! A call instruction nearly always enters the same function. So a frame is mostly one of the last few
//! that came under its caller's frame, or else lies in the region of the very last.

use foldhash::HashMap;
use profile::{Frame, Offset};

use super::columns::{Column, ColumnReaders, ColumnWriters, DISTANCES, OFFSETS, REGIONS};
use super::columns::{unzigzag, zigzag};
use crate::file::defect::Defect;
use crate::file::wire::OUT_OF_RANGE;

/// The ways to tell a frame. A known frame has come before, under any caller.
const KNOWN_ELSEWHERE: u64 = 0;
const NEW_ELSEWHERE: u64 = 1;
const KNOWN_IN_REGION: u64 = 2;
const NEW_IN_REGION: u64 = 3;
const NEW_NEARBY: u64 = 4;
/// The frame's rank among its caller's recent callees is added to this.
const RECENT: u64 = 5;

const MOST_RECENT: usize = 16;

/// A frame by the order in which the frames first came.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct FrameNumber(u32);

impl FrameNumber {
    /// The caller of an outermost frame. It also fills the unused places among recent callees.
    pub const NONE: Self = Self(0);
}

struct KnownFrame {
    offset: Offset,
    region: u32,
    /// The frames that have come under this one, the latest first.
    callees: [FrameNumber; MOST_RECENT],
}

/// What the writer and the reader both know of the frames so far.
struct History {
    /// By their numbers.
    frames: Vec<KnownFrame>,
}

impl History {
    fn new() -> Self {
        let mut history = Self { frames: Vec::new() };
        history.add(0, Offset(0));
        history
    }

    fn add(&mut self, region: usize, offset: Offset) -> FrameNumber {
        self.frames.push(KnownFrame {
            offset,
            region: region as u32,
            callees: Default::default(),
        });
        FrameNumber(self.frames.len() as u32 - 1)
    }

    fn get(&self, number: FrameNumber) -> &KnownFrame {
        &self.frames[number.0 as usize]
    }

    fn last_callee(&self, caller: FrameNumber) -> Option<&KnownFrame> {
        let last = self.get(caller).callees[0];
        (last != FrameNumber::NONE).then(|| self.get(last))
    }

    /// Makes `callee` the latest of `caller`. `rank` is the place that it had, if any.
    #[inline]
    fn note_call(&mut self, caller: FrameNumber, callee: FrameNumber, rank: Option<usize>) {
        let callees = &mut self.frames[caller.0 as usize].callees;
        if rank != Some(0) {
            callees.copy_within(..rank.unwrap_or(MOST_RECENT - 1), 1);
            callees[0] = callee;
        }
    }
}

pub struct FrameWriter<'a> {
    regions: &'a [Frame],
    history: History,
    /// Each known frame's number, and its place among the known frames of its region.
    known: HashMap<Frame, (FrameNumber, u32)>,
    known_in_region: Vec<u32>,
}

impl<'a> FrameWriter<'a> {
    pub fn new(regions: &'a [Frame]) -> Self {
        Self {
            regions,
            history: History::new(),
            known: HashMap::default(),
            known_in_region: vec![0; regions.len()],
        }
    }

    pub fn write(
        &mut self,
        out: &mut ColumnWriters,
        caller: FrameNumber,
        frame: Frame,
    ) -> FrameNumber {
        let last = self.history.last_callee(caller);
        let mut rank = None;
        let (choice, number) = if let Some(&(number, place)) = self.known.get(&frame) {
            rank = (self.history.get(caller).callees.iter()).position(|&callee| callee == number);
            let region = self.history.get(number).region;
            let choice = match rank {
                Some(rank) => RECENT + rank as u64,
                None if last.is_some_and(|last| last.region == region) => KNOWN_IN_REGION,
                None => {
                    out.split(REGIONS, region.into());
                    KNOWN_ELSEWHERE
                }
            };
            if rank.is_none() {
                out[Column::Places].number(place);
            }
            (choice, number)
        } else {
            let region = self.regions.partition_point(|&first| first <= frame) - 1;
            let inside = frame.offset.0 - self.regions[region].offset.0;
            let choice = match last.filter(|last| last.region as usize == region) {
                Some(last) if last.offset.0.abs_diff(frame.offset.0) < inside / 4 => NEW_NEARBY,
                Some(_) => NEW_IN_REGION,
                None => NEW_ELSEWHERE,
            };
            if choice == NEW_ELSEWHERE {
                out.split(REGIONS, region as u64);
            }
            match last.filter(|_| choice == NEW_NEARBY) {
                Some(last) => out.split(
                    DISTANCES,
                    zigzag(frame.offset.0.wrapping_sub(last.offset.0)),
                ),
                None => out.split(OFFSETS, inside),
            }
            let number = self.history.add(region, frame.offset);
            self.known
                .insert(frame, (number, self.known_in_region[region]));
            self.known_in_region[region] += 1;
            (choice, number)
        };
        out[Column::Choices].number(choice);
        self.history.note_call(caller, number, rank);
        number
    }
}

pub struct FrameReader {
    regions: Vec<Frame>,
    history: History,
    known_in_region: Vec<Vec<FrameNumber>>,
}

impl FrameReader {
    pub fn new(regions: Vec<Frame>) -> Self {
        Self {
            known_in_region: vec![Vec::new(); regions.len()],
            history: History::new(),
            regions,
        }
    }

    #[inline]
    pub fn read(
        &mut self,
        input: &mut ColumnReaders,
        caller: FrameNumber,
    ) -> Result<(FrameNumber, Frame), Defect> {
        let choice = input[Column::Choices].number()?;
        let rank = choice
            .checked_sub(RECENT)
            .map(|rank| rank.min(MOST_RECENT as u64) as usize);
        let number = match rank {
            Some(rank) => self.history.get(caller).callees.get(rank).copied(),
            None => self.read_unexpected(input, caller, choice)?,
        };
        let Some(number) = number.filter(|&number| number != FrameNumber::NONE) else {
            return Err(OUT_OF_RANGE);
        };
        self.history.note_call(caller, number, rank);
        let &KnownFrame { offset, region, .. } = self.history.get(number);
        let image = self.regions[region as usize].image;
        Ok((number, Frame { image, offset }))
    }

    /// Reads a frame that is not among the recent callees. `None` if an index is out of range.
    fn read_unexpected(
        &mut self,
        input: &mut ColumnReaders,
        caller: FrameNumber,
        choice: u64,
    ) -> Result<Option<FrameNumber>, Defect> {
        let (region, last_offset) = match (choice, self.history.last_callee(caller)) {
            (KNOWN_ELSEWHERE | NEW_ELSEWHERE, _) => (input.split(REGIONS)?, 0),
            (_, Some(last)) => (last.region.into(), last.offset.0),
            (_, None) => return Ok(None),
        };
        let region = usize::try_from(region).unwrap_or(usize::MAX);
        let Some(known) = self.known_in_region.get_mut(region) else {
            return Ok(None);
        };
        let offset = match choice {
            KNOWN_ELSEWHERE | KNOWN_IN_REGION => {
                return Ok(known.get(input[Column::Places].narrow::<usize>()?).copied());
            }
            NEW_NEARBY => last_offset.wrapping_add(unzigzag(input.split(DISTANCES)?)),
            _ => (self.regions[region].offset.0).wrapping_add(input.split(OFFSETS)?),
        };
        let number = self.history.add(region, Offset(offset));
        known.push(number);
        Ok(Some(number))
    }
}
