//! Finds where the frames of a process's first thread end.
//!
//! Above them the kernel has put the auxiliary vector, a gap of random size, the arguments and the
//! environment. That is mostly more than all frames together, and no unwinding reads it.

const WORD: usize = 8;
const AT_RANDOM: u64 = 25;
/// The keys that the kernel writes just before `AT_RANDOM`: four ids, and `AT_SECURE`.
const KEYS_BEFORE: [u64; 5] = [11, 12, 13, 14, 23];
/// The value of `AT_RANDOM` points just past the vector's end, and so at most this far ahead.
const REST_OF_VECTOR: u64 = 512;

/// How many bytes of `stack`, which was copied from the address `start`, lie below the middle of the
/// auxiliary vector. A program's own copy of the vector does not point to itself, and is passed over.
pub(super) fn bytes_below(stack: &[u8], start: u64) -> Option<usize> {
    let (words, _) = stack.as_chunks::<WORD>();
    let word = |index: usize| words.get(index).copied().map(u64::from_ne_bytes);
    let is_in_vector = |index: usize| {
        let address = start.wrapping_add((index * WORD) as u64);
        let keys = (1..=KEYS_BEFORE.len()).rev();
        word(index + 1).is_some_and(|random| random.wrapping_sub(address) <= REST_OF_VECTOR)
            && (keys.map(|back| word(index.checked_sub(2 * back)?))).eq(KEYS_BEFORE.map(Some))
    };
    let mut all = words.iter().enumerate();
    let found = all.find(|&(index, &key)| key == AT_RANDOM.to_ne_bytes() && is_in_vector(index));
    found.map(|(index, _)| index * WORD)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An emulator of another architecture makes up the files in `/proc`.
    #[cfg(target_arch = "x86_64")]
    #[test]
    fn this_process_has_its_vector_found_and_no_copy_of_it() {
        use std::os::unix::fs::FileExt;

        let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
        let mut fields = stat.rsplit(") ").next().unwrap().split(' ');
        let first_sp: u64 = fields.nth(25).unwrap().parse().unwrap();
        let arguments: u64 = fields.nth(19).unwrap().parse().unwrap();
        let mut stack = vec![0; (arguments - first_sp) as usize];
        let memory = std::fs::File::open("/proc/self/mem").unwrap();
        memory.read_exact_at(&mut stack, first_sp).unwrap();

        let vector = std::fs::read("/proc/self/auxv").unwrap();
        let below = bytes_below(&stack, first_sp).unwrap();
        let start = stack.windows(vector.len()).position(|part| part == vector);
        assert!((1..vector.len()).contains(&(below - start.unwrap())));

        let frame = [&vector[..], &[0; 256]].concat();
        let found = bytes_below(
            &[&frame[..], &stack].concat(),
            first_sp - frame.len() as u64,
        );
        assert_eq!(found, Some(frame.len() + below));
    }

    #[test]
    fn a_frame_with_a_length_and_a_buffer_is_no_vector() {
        let frame = [0, 0, 0, 0, 0, 0, 0, 0, 23, 0, AT_RANDOM, 0x1060, 0].map(u64::to_ne_bytes);
        assert_eq!(bytes_below(frame.as_flattened(), 0x1000), None);
    }
}
