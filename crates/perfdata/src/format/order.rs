//! Puts the kernel's records in order of time.
//!
//! perf copies one CPU's ring after another into a file, and marks the end of each such round. A
//! record is never older than the newest one of the round before last. With `--threads`, each ring
//! has a file of its own instead, which is in order. The marks cannot be placed among compressed
//! records, which leave the decoder late, so those wait until memory runs short.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use perf_event_open_sys::bindings::PERF_RECORD_SAMPLE;

use super::attributes::{Attributes, EventList};
use super::compression::Unpacker;
use super::fields::ByteOrder;
use super::framing::{self, RecordReader, StoredRecord};
use crate::error::{Error, Result};

/// The most memory for records that wait for older ones, and what each takes besides its bytes.
const MOST_WAITING: usize = 256 << 20;
const BOOKKEEPING: usize = 96;

/// Real samples shrink to a fifth or so. Copies of a stack that hardly changes shrink far more.
const LARGEST_RATIO: u64 = 1_000;
const LARGEST_RATIO_WITH_STACKS: u64 = 10_000;

/// In what the records that were read fall short of those that perf received.
#[derive(Clone, Copy, Default)]
pub struct Flaws {
    /// A compressed stream stops in the middle of a record.
    pub is_cut_short: bool,
    /// Some records came too late to be put in order.
    pub is_out_of_order: bool,
}

/// The records of one file.
pub struct Stream<'a> {
    reader: RecordReader<'a>,
    is_one_ring: bool,
    unpacker: Option<Box<Unpacker>>,
    /// The newest time so far, and what that was when the last round ended.
    newest: u64,
    newest_of_last_round: u64,
    /// No record that is still to come is older than this.
    horizon: u64,
}

impl<'a> Stream<'a> {
    pub fn new(reader: RecordReader<'a>, is_one_ring: bool) -> Self {
        Self {
            reader,
            is_one_ring,
            unpacker: None,
            newest: 0,
            newest_of_last_round: 0,
            horizon: 0,
        }
    }

    /// The next of the kernel's records, with its time.
    fn next(
        &mut self,
        events: &EventList,
        order: ByteOrder,
    ) -> Result<Option<(u64, StoredRecord)>> {
        while let Some(record) = self.next_of_any_kind()? {
            let mut body = order.fields(&record.body);
            match record.kind {
                ..framing::FIRST_OF_PERF => {
                    let time = events.time_of(body, record.kind == PERF_RECORD_SAMPLE);
                    self.newest = self.newest.max(time);
                    if self.is_one_ring {
                        self.horizon = self.newest;
                    }
                    return Ok(Some((time, record)));
                }
                framing::FINISHED_ROUND if self.unpacker.is_none() => {
                    self.horizon = std::mem::replace(&mut self.newest_of_last_round, self.newest);
                }
                framing::COMPRESSED => self.unpacker(events, order).add(body.bytes),
                framing::COMPRESSED2 => {
                    let piece = body.u64().and_then(|size| body.take(size));
                    (self.unpacker(events, order)).add(piece.ok_or(Error::Damaged)?);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn next_of_any_kind(&mut self) -> Result<Option<StoredRecord>> {
        let Some(unpacker) = &mut self.unpacker else {
            return self.reader.next_record();
        };
        let mut unpacked = unpacker.next_record()?;
        if unpacked.is_none() {
            if let Some(record) = self.reader.next_record()? {
                return Ok(Some(record));
            }
            unpacker.end_input();
            unpacked = unpacker.next_record()?;
        }
        match unpacked.as_ref().map(|record| record.kind) {
            // Compression within compression would get round the limit.
            Some(framing::COMPRESSED | framing::COMPRESSED2) => Err(Error::Damaged),
            _ => Ok(unpacked),
        }
    }

    fn unpacker(&mut self, events: &EventList, order: ByteOrder) -> &mut Unpacker {
        self.unpacker.get_or_insert_with(|| {
            let ratio = match events.all.iter().any(Attributes::copies_stacks) {
                true => LARGEST_RATIO_WITH_STACKS,
                false => LARGEST_RATIO,
            };
            Box::new(Unpacker::new(order, ratio))
        })
    }
}

/// Gives `take` each record of all `streams` with its time, the oldest first.
pub fn merge(
    mut streams: Vec<Stream>,
    events: &EventList,
    order: ByteOrder,
    mut take: impl FnMut(u64, &StoredRecord) -> Result<()>,
) -> Result<Flaws> {
    let mut flaws = Flaws::default();
    let mut unfinished: BinaryHeap<_> = (0..streams.len()).map(|i| Reverse((0, i))).collect();
    // Records of the same time keep the order in which they were read.
    let (mut waiting, mut waiting_size, mut serial) = (BinaryHeap::new(), 0, 0_u64);
    // The time of the last record that had to leave early.
    let mut forced = 0;
    while let Some(Reverse((_, furthest_behind))) = unfinished.pop() {
        let stream = &mut streams[furthest_behind];
        if let Some((time, record)) = stream.next(events, order)? {
            flaws.is_out_of_order |= (1..forced).contains(&time);
            waiting_size += record.size() + BOOKKEEPING;
            serial += 1;
            waiting.push(Reverse((time, serial, record)));
            unfinished.push(Reverse((stream.horizon, furthest_behind)));
        } else if let Some(unpacker) = stream.unpacker.take() {
            flaws.is_cut_short |= unpacker.is_cut_short();
        }

        let horizon = unfinished.peek().map_or(u64::MAX, |next| next.0.0);
        while let Some(&Reverse((time, ..))) = waiting.peek()
            && (time <= horizon || waiting_size > MOST_WAITING)
            && let Some(Reverse((.., record))) = waiting.pop()
        {
            if time > horizon {
                forced = time;
            }
            waiting_size -= record.size() + BOOKKEEPING;
            take(time, &record)?;
        }
    }
    Ok(flaws)
}
