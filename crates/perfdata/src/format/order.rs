//! Puts the kernel's records in order of time.
//!
//! perf copies one CPU's ring after another into a file, and marks the end of each such round. A
//! record is never older than the newest one of the round before last. With `--threads`, each ring
//! has a file of its own instead, which is in order. The marks cannot be placed among compressed
//! records, which leave the decoder late, so those wait until memory runs short.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use decode::{ByteOrder, Decoder, Record};

use super::compression::Unpacker;
use super::framing::{self, RecordReader, StoredRecord};
use crate::error::{Error, Result};

/// The most memory for records that wait for older ones, and what each takes besides its bytes.
const MOST_WAITING: usize = 256 << 20;
const BOOKKEEPING: usize = 96;

/// How the records that were read fall short of those that perf received.
#[derive(Clone, Copy, Default)]
pub struct Flaws {
    /// A compressed stream stops in the middle of a record.
    pub is_cut_short: bool,
    /// Some records came too late to be put in order.
    pub is_out_of_order: bool,
}

/// How the records of a file are arranged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arrangement {
    /// One ring after another, round after round.
    Rounds,
    /// The records of one ring, which are in order.
    OneRing,
}

/// The records of one file.
pub struct Stream<'a> {
    reader: RecordReader<'a>,
    arrangement: Arrangement,
    /// How many times their size the compressed records may unpack to.
    largest_ratio: u64,
    unpacker: Option<Box<Unpacker>>,
    /// The newest time so far, and what that was when the last round ended.
    newest: u64,
    newest_of_last_round: u64,
    /// No record that is still to come is older than this.
    horizon: u64,
}

impl<'a> Stream<'a> {
    pub fn new(reader: RecordReader<'a>, arrangement: Arrangement, largest_ratio: u64) -> Self {
        Self {
            reader,
            arrangement,
            largest_ratio,
            unpacker: None,
            newest: 0,
            newest_of_last_round: 0,
            horizon: 0,
        }
    }

    /// The next of the kernel's records, with its time.
    fn next(&mut self, decoder: &Decoder, order: ByteOrder) -> Result<Option<(u64, StoredRecord)>> {
        while let Some(record) = self.next_of_any_kind()? {
            let mut body = order.fields(&record.body);
            match record.kind {
                ..framing::FIRST_OF_PERF => {
                    let time = decoder.time_of(record.raw());
                    self.newest = self.newest.max(time);
                    if self.arrangement == Arrangement::OneRing {
                        self.horizon = self.newest;
                    }
                    return Ok(Some((time, record)));
                }
                framing::FINISHED_ROUND if self.unpacker.is_none() => {
                    self.horizon = std::mem::replace(&mut self.newest_of_last_round, self.newest);
                }
                framing::COMPRESSED => self.unpacker(order).add(body.bytes),
                framing::COMPRESSED2 => {
                    let piece = body.u64().and_then(|size| body.take(size));
                    (self.unpacker(order)).add(piece.ok_or(Error::Damaged)?);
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

    fn unpacker(&mut self, order: ByteOrder) -> &mut Unpacker {
        let new = || Box::new(Unpacker::new(order, self.largest_ratio));
        self.unpacker.get_or_insert_with(new)
    }
}

/// Gives `take` each record of all `streams` with its time, the oldest first.
pub fn merge(
    mut streams: Vec<Stream>,
    mut decoder: Decoder,
    order: ByteOrder,
    mut take: impl FnMut(u64, Record),
) -> Result<Flaws> {
    let mut flaws = Flaws::default();
    let mut unfinished: BinaryHeap<_> = (0..streams.len()).map(|i| Reverse((0, i))).collect();
    // Records of the same time keep the order in which they were read.
    let (mut waiting, mut waiting_size, mut serial) = (BinaryHeap::new(), 0, 0_u64);
    // The time of the last record that had to leave early.
    let mut forced = 0;
    while let Some(Reverse((_, furthest_behind))) = unfinished.pop() {
        let stream = &mut streams[furthest_behind];
        if let Some((time, record)) = stream.next(&decoder, order)? {
            flaws.is_out_of_order |= (1..forced).contains(&time);
            waiting_size += record.size() + BOOKKEEPING;
            serial += 1;
            waiting.push(Reverse((time, serial, record)));
            unfinished.push(Reverse((stream.horizon, furthest_behind)));
        } else if let Some(unpacker) = stream.unpacker.take() {
            flaws.is_cut_short |= unpacker.is_cut_short();
        }

        let horizon = unfinished
            .peek()
            .map_or(u64::MAX, |&Reverse((horizon, _))| horizon);
        while let Some(&Reverse((time, ..))) = waiting.peek()
            && (time <= horizon || waiting_size > MOST_WAITING)
            && let Some(Reverse((.., record))) = waiting.pop()
        {
            if time > horizon {
                forced = time;
            }
            waiting_size -= record.size() + BOOKKEEPING;
            match decoder.decode(record.raw(), 0) {
                Record::Malformed => return Err(Error::Damaged),
                record => take(time, record),
            }
        }
    }
    Ok(flaws)
}
