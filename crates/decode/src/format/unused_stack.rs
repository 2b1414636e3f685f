//! A sample has room for the largest copy of a stack, and most of that is often unused.

use perf_event_open_sys::bindings::{
    PERF_RECORD_SAMPLE, PERF_SAMPLE_CGROUP, PERF_SAMPLE_STACK_USER, perf_event_attr,
};
use unwind::UserState;

use super::start_up_block;

const WORD: usize = 8;

/// The room for a copy of the stack at the end of an event's samples.
#[derive(Clone, Copy, Debug)]
pub struct StackRoom {
    size: usize,
    /// The bytes that follow the room: the size of its used part, and perhaps the cgroup's id.
    after: usize,
    /// How much of the used part is kept at most.
    kept: usize,
    /// How many bytes before the room's size the stack pointer is.
    stack_pointer: Option<usize>,
}

impl StackRoom {
    /// `None` if the samples of an event with the attributes `attr` hold no copy of the stack.
    pub fn of(attr: &perf_event_attr) -> Option<Self> {
        let has = |field: u32| attr.sample_type & u64::from(field) != 0;
        let registers = attr.sample_regs_user.count_ones() as usize;
        let stack_pointer = UserState::position_of_stack_pointer()
            .and_then(|position| Some(WORD * registers.checked_sub(position)?));
        has(PERF_SAMPLE_STACK_USER).then(|| Self {
            size: attr.sample_stack_user as usize,
            kept: usize::MAX,
            stack_pointer,
            after: WORD + WORD * usize::from(has(PERF_SAMPLE_CGROUP)),
        })
    }

    /// The same room, of which only the first word is kept.
    pub fn emptied(self) -> Self {
        Self { kept: WORD, ..self }
    }

    /// About how many samples there are in so many `bytes` of a ring.
    pub fn samples_in(self, bytes: usize) -> usize {
        bytes / self.size.max(1)
    }

    /// Appends the records in `parts` to `out`, each sample with no more room than its frames use.
    /// The parts are those that a ring's wrap-around cuts its bytes into, always between two words.
    pub fn copy_without_unused(self, parts: [&[u8]; 2], out: &mut Vec<u8>) {
        Records(parts).copy_without_unused(self, out);
    }
}

struct Records<'a>([&'a [u8]; 2]);

impl Records<'_> {
    fn copy_without_unused(&self, shape: StackRoom, out: &mut Vec<u8>) {
        let (room, after_room) = (shape.size, shape.after);
        let (mut start, len) = (0, self.0[0].len() + self.0[1].len());
        while let Some([a, b, c, d, _, _, e, f]) = self.word(start) {
            let size = usize::from(u16::from_ne_bytes([e, f]));
            let end = start + size;
            if size < WORD || end > len {
                break;
            }
            let is_sample = u32::from_ne_bytes([a, b, c, d]) == PERF_RECORD_SAMPLE;
            let number = |at| usize::try_from(u64::from_ne_bytes(self.word(at)?)).ok();
            if is_sample
                && let Some(head) = size
                    .checked_sub(WORD + room + after_room)
                    .filter(|&head| head >= WORD)
                && number(start + head) == Some(room)
                && let Some(used) = number(end - after_room).map(|used| used.min(shape.kept))
                && used < room
            {
                let stack_pointer = shape.stack_pointer.filter(|&back| back <= head);
                let frames = stack_pointer.and_then(|back| {
                    let stack = self.up_to_seam(start + head + WORD)?;
                    let address = u64::from_ne_bytes(self.word(start + head - back)?);
                    start_up_block::bytes_below(&stack[..used.min(stack.len())], address)
                });
                let used = frames.unwrap_or(used);
                // No size would follow an empty copy.
                let (at, kept) = (out.len(), used.max(1).next_multiple_of(WORD));
                self.copy(start, start + head + WORD + kept, out);
                self.copy(end - after_room, end, out);
                let size = (out.len() - at) as u16;
                out[at + 6..][..2].copy_from_slice(&size.to_ne_bytes());
                out[at + head..][..WORD].copy_from_slice(&(kept as u64).to_ne_bytes());
            } else {
                self.copy(start, end, out);
            }
            start = end;
        }
        self.copy(start, len, out);
    }

    /// The bytes from `at` to the end of the part that they are in.
    fn up_to_seam(&self, at: usize) -> Option<&[u8]> {
        let [first, second] = self.0;
        match at.checked_sub(first.len()) {
            Some(at) => second.get(at..),
            None => Some(&first[at..]),
        }
    }

    fn word(&self, at: usize) -> Option<[u8; WORD]> {
        self.up_to_seam(at)?.first_chunk().copied()
    }

    fn copy(&self, start: usize, end: usize, out: &mut Vec<u8>) {
        let [first, second] = self.0;
        let seam = first.len();
        out.extend_from_slice(&first[start.min(seam)..end.min(seam)]);
        out.extend_from_slice(&second[start.saturating_sub(seam)..end.saturating_sub(seam)]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: u32, words: &[u64]) -> Vec<u8> {
        let size = (WORD + WORD * words.len()) as u16;
        let header = [&kind.to_ne_bytes()[..], &[0; 2], &size.to_ne_bytes()].concat();
        let words = words.iter().flat_map(|word| word.to_ne_bytes());
        header.into_iter().chain(words).collect()
    }

    fn room(further_fields: u32) -> StackRoom {
        let attr = perf_event_attr {
            sample_type: (PERF_SAMPLE_STACK_USER | further_fields).into(),
            sample_stack_user: 32,
            ..perf_event_attr::default()
        };
        StackRoom::of(&attr).unwrap()
    }

    #[test]
    fn only_the_unused_room_goes_wherever_the_ring_wraps() {
        let sample = |words| record(PERF_RECORD_SAMPLE, words);
        let others = [
            sample(&[7, 32, 1, 2, 3, 4, 32]),
            sample(&[7, 0]),
            record(1, &[7, 32, 1, 2, 3, 4, 8]),
        ];
        let [full, trimmed] = [
            [
                sample(&[7, 32, 1, 2, 3, 4, 9]),
                sample(&[7, 32, 1, 2, 3, 4, 0]),
            ],
            [sample(&[7, 16, 1, 2, 9]), sample(&[7, 8, 1, 0])],
        ]
        .map(|samples| [others.concat(), samples.concat(), others.concat()].concat());
        for seam in (0..=full.len()).step_by(WORD) {
            let mut out = Vec::new();
            room(0).copy_without_unused(full.split_at(seam).into(), &mut out);
            assert_eq!(out, trimmed, "{seam}");
        }

        let (with_cgroup, mut out) = (sample(&[7, 32, 1, 2, 3, 4, 9, 5]), Vec::new());
        room(PERF_SAMPLE_CGROUP).copy_without_unused([&with_cgroup, &[]], &mut out);
        assert_eq!(out, sample(&[7, 16, 1, 2, 9, 5]));

        out.clear();
        (room(0).emptied()).copy_without_unused([&sample(&[7, 32, 1, 2, 3, 4, 32]), &[]], &mut out);
        assert_eq!(out, sample(&[7, 8, 1, 32]));
    }

    #[test]
    fn a_first_thread_loses_what_lies_above_its_auxiliary_vector() {
        let (mask, position) = (
            unwind::register_mask(),
            UserState::position_of_stack_pointer(),
        );
        let (mask, position) = mask.zip(position).unwrap();
        let attr = perf_event_attr {
            sample_type: PERF_SAMPLE_STACK_USER.into(),
            sample_regs_user: mask,
            sample_stack_user: 128,
            ..perf_event_attr::default()
        };
        let sample = |stack_pointer, words: usize| {
            let mut head = vec![0; mask.count_ones() as usize];
            head[position] = stack_pointer;
            let stack = [0xa, 11, 0, 12, 0, 13, 0, 14, 0, 23, 0, 25, 0x1070, 7, 7, 7];
            let fields = [&head[..], &[8 * words as u64], &stack[..words], &[120]];
            record(PERF_RECORD_SAMPLE, &fields.concat())
        };
        for (stack_pointer, words) in [(0x1000, 11), (0x2000, 15)] {
            let (room, mut out) = (StackRoom::of(&attr).unwrap(), Vec::new());
            room.copy_without_unused([&sample(stack_pointer, 16), &[]], &mut out);
            assert_eq!(out, sample(stack_pointer, words));
        }
    }
}
