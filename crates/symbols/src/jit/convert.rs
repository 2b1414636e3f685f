//! Makes a `PID.jo` for samples that carry no times, by OProfile's rules: each address keeps one
//! name for the whole run, that of the code that had it longest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::{Range, RangeInclusive};

use super::clock::{Time, from_seconds};
use super::jit_file::JitFile;
use super::object_code::{CodeLine, CompiledCode, ObjectCode};
use super::object_file;
use super::timeline::Piece;

/// The result of converting a JIT file.
pub struct Conversion {
    /// `None` if no code lived during the run.
    pub object: Option<Vec<u8>>,
    /// Why the file could not be read to its end. The code before that point is converted.
    pub damage: Option<io::Error>,
}

/// The part of a piece that longer-lived code has left to it.
struct KeptPart<'a> {
    piece: &'a Piece,
    end: u64,
    /// The name's suffix: `#0` for each cut that left the part below other code, `#1` for above.
    cuts: &'static str,
    /// If the piece displaced others: the time from the first load to the last unload of them all.
    contest: Option<Range<Time>>,
}

/// Converts a dump of any kind or a perf map, for a run that lasted over these seconds since 1970.
pub fn convert(file: File, run: RangeInclusive<u64>) -> Conversion {
    let mut jit_file = JitFile::new(file, 0);
    let damage = jit_file.read_on().err();
    let epoch = jit_file.epoch;
    let [start, end] = [run.start(), run.end()].map(|&seconds| from_seconds(seconds, epoch));
    let life = |piece: &Piece| piece.loaded..piece.unloaded.min(end).max(piece.loaded);
    let after_end = from_seconds(run.end().saturating_add(1), epoch);
    let lived = |piece: &&Piece| piece.unloaded >= start && piece.loaded < after_end;
    // Of two pieces that lived equally long, the later one has replaced the other.
    let mut pieces: Vec<_> = jit_file.pieces().iter().rev().filter(lived).collect();
    if !jit_file.is_timed() {
        pieces = uncontested(&jit_file, pieces);
    }
    pieces.sort_by_key(|piece| Reverse(length(&life(piece))));

    let mut object_code = ObjectCode::default();
    let mut fetched: Option<(&Piece, CompiledCode)> = None;
    for (start, share) in share_out(&pieces, life) {
        if !fetched
            .as_ref()
            .is_some_and(|(piece, _)| std::ptr::eq(*piece, share.piece))
        {
            fetched = jit_file.code(share.piece).map(|code| (share.piece, code));
        }
        let Some((_, code)) = &fetched else { continue };
        let mut part = cut(code, start..share.end);
        part.name += share.cuts;
        if let Some(contest) = &share.contest {
            let percent = (100 * length(&life(share.piece))).checked_div(length(contest));
            part.name += &format!("%{}", percent.unwrap_or(100));
        }
        object_code.add(part);
    }
    Conversion {
        object: object_file::write(&object_code, jit_file.machine(), None),
        damage,
    }
}

/// The `pieces` that share no address with other code. Without times, nothing tells which of
/// two rivals a sample was in.
fn uncontested<'a>(jit_file: &JitFile, mut pieces: Vec<&'a Piece>) -> Vec<&'a Piece> {
    pieces.sort_by_key(|piece| (piece.start, piece.size));
    pieces.dedup_by(|a, b| jit_file.is_repeat(a, b));
    let (mut kept, mut covered_to) = (Vec::new(), 0);
    for (index, &piece) in pieces.iter().enumerate() {
        let end = piece.start + u64::from(piece.size);
        let next = pieces.get(index + 1);
        if covered_to <= piece.start && next.is_none_or(|next| end <= next.start) {
            kept.push(piece);
        }
        covered_to = covered_to.max(end);
    }
    kept
}

fn length(period: &Range<Time>) -> u128 {
    period.end.abs_diff(period.start).into()
}

/// Gives each piece, in order, the addresses that are still free; the result is by address.
fn share_out<'a>(
    pieces: &[&'a Piece],
    life: impl Fn(&Piece) -> Range<Time>,
) -> BTreeMap<u64, KeptPart<'a>> {
    let mut shares: BTreeMap<u64, KeptPart<'a>> = BTreeMap::new();
    for &piece in pieces {
        let end = piece.start + u64::from(piece.size);
        let mut left = Vec::new();
        // Walk down from the piece's end, through the code that is in the way.
        let mut free_end = end;
        for (&start, winner) in shares.range_mut(..end).rev() {
            if winner.end <= piece.start {
                break;
            }
            let contest = winner.contest.take().unwrap_or(life(winner.piece));
            let lost = life(piece);
            winner.contest = Some(contest.start.min(lost.start)..contest.end.max(lost.end));
            left.push((
                winner.end..free_end,
                if free_end == end { "#1" } else { "#0#1" },
            ));
            free_end = start;
        }
        left.push((
            piece.start..free_end,
            if free_end == end { "" } else { "#0" },
        ));
        for (range, cuts) in left.into_iter().filter(|(range, _)| !range.is_empty()) {
            let share = KeptPart {
                piece,
                end: range.end,
                cuts,
                contest: None,
            };
            shares.insert(range.start, share);
        }
    }
    shares
}

/// The part of `code` at these addresses.
fn cut(code: &CompiledCode, addresses: Range<u64>) -> CompiledCode {
    let [from, to] = [addresses.start, addresses.end].map(|at| (at - code.start) as u32);
    let first = code.lines.partition_point(|line| line.offset <= from);
    let lines = code.lines[first.saturating_sub(1)..].iter();
    let lines = lines
        .take_while(|line| line.offset < to)
        .map(|line| CodeLine {
            offset: line.offset.saturating_sub(from),
            ..*line
        });
    let bytes = code.bytes.as_ref();
    CompiledCode {
        start: addresses.start,
        size: to - from,
        name: code.name.clone(),
        bytes: bytes.map(|bytes| bytes[from as usize..to as usize].to_vec()),
        lines: lines.collect(),
        files: code.files.clone(),
        inlined: code.inlined.clone(),
        has_coarse_lines: code.has_coarse_lines,
    }
}
