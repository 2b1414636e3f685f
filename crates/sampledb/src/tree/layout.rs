//! Where a sample file's fields lie. OProfile wrote its C structures as they were in memory, so
//! that depends on the format version, the byte order and the alignment of 8-byte values.

/// The format version of OProfile 1.0 and later, which is the one written.
pub const CURRENT_VERSION: u32 = 0x13;
const OLDEST_VERSION: u32 = 0x11;

/// The descriptor between the header and the nodes: the capacity, the nodes in use, padding.
pub const DESCRIPTOR_SIZE: usize = 32;
pub const NODE_SIZE: usize = 16;
pub const BUCKET_SIZE: usize = 4;

// The offsets of the header's fields that are the same in every layout.
pub const VERSION: usize = 4;
pub const CPU_TYPE: usize = 8;
pub const CODE: usize = 12;
pub const UNIT_MASK: usize = 16;
pub const COUNT: usize = 20;
pub const IS_KERNEL: usize = 24;

/// The variant of the format that a sample file is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampleFileLayout {
    pub version: u32,
    pub big_endian: bool,
    /// Whether 8-byte values are aligned to 4 only, as on i386.
    pub packed: bool,
}

impl SampleFileLayout {
    pub const NATIVE: Self = Self {
        version: CURRENT_VERSION,
        big_endian: cfg!(target_endian = "big"),
        packed: align_of::<u64>() == 4,
    };

    /// The layout of a file of `size` bytes that begins with `start`, or what is wrong with it.
    pub(super) fn of_file(start: &[u8], size: u64) -> Result<Self, String> {
        let Some([b'D', b'A', b'E', b'\n', version @ ..]) = start.first_chunk::<8>() else {
            return Err("not a sample file (bad magic number)".into());
        };
        let big_endian = version[0] == 0;
        let mut layout = Self {
            big_endian,
            ..Self::NATIVE
        };
        layout.version = layout.word(start, VERSION);
        if !(OLDEST_VERSION..=CURRENT_VERSION).contains(&layout.version) {
            return Err(format!(
                "sample format {:#x} is not supported, only those of OProfile 0.9.7 to 1.5",
                layout.version
            ));
        }
        // Only the right header size makes the capacity agree with the size of the file.
        let candidates = [false, true].map(|packed| Self { packed, ..layout });
        let fitting = candidates.into_iter().find(|layout| {
            let header = layout.header_size();
            let (capacity, used) = (layout.word(start, header), layout.word(start, header + 4));
            let table = size.saturating_sub((header + DESCRIPTOR_SIZE) as u64);
            table / (NODE_SIZE + BUCKET_SIZE) as u64 == u64::from(capacity)
                && (1..=capacity).contains(&used)
        });
        fitting.ok_or_else(|| "damaged: its size does not fit its table".into())
    }

    pub fn header_size(self) -> usize {
        match (self.version, self.packed) {
            (CURRENT_VERSION, false) => 72,
            (CURRENT_VERSION, true) => 64,
            (_, false) => 88,
            (OLDEST_VERSION, true) => 76,
            (_, true) => 80,
        }
    }

    pub(super) fn cpu_speed(self) -> usize {
        if self.packed { 28 } else { 32 }
    }

    pub(super) fn mtime(self) -> usize {
        self.cpu_speed() + 8
    }

    pub(super) fn callee_is_kernel(self) -> usize {
        self.mtime() + 8
    }

    /// The offset of the field for the anonymous range's start. The field for the callee's range
    /// follows it. Headers before version 0x13 end in a reserved word.
    pub(super) fn anon_start(self) -> usize {
        let reserved = match (self.version, self.packed) {
            (CURRENT_VERSION, _) => 0,
            (_, true) => 4,
            (_, false) => 8,
        };
        self.header_size() - reserved - 16
    }

    /// The image's modification time. In the oldest version it is a `time_t` of 4 or 8 bytes, and
    /// the header's size does not tell which. But one half of a wide time is zero, and a narrow time
    /// is followed by a flag that is 0 or 1.
    pub(super) fn read_mtime(self, header: &[u8]) -> u64 {
        if self.version > OLDEST_VERSION {
            return self.long(header, self.mtime());
        }
        let [first, second] = [0, 4].map(|at| self.word(header, self.mtime() + at));
        u64::from(if second > 1 { second } else { first })
    }

    /// The flag that follows the time. After a narrow time it comes one word earlier, and a zero
    /// stands in its usual position.
    pub(super) fn read_callee_is_kernel(self, header: &[u8]) -> bool {
        let after_narrow_time = self.word(header, self.mtime() + 4);
        self.word(header, self.callee_is_kernel()) != 0
            || self.version == OLDEST_VERSION && after_narrow_time == 1
    }

    /// The 32 bits at `offset`, or 0 beyond the end.
    pub(super) fn word(self, bytes: &[u8], offset: usize) -> u32 {
        match bytes.get(offset..).and_then(<[u8]>::first_chunk) {
            Some(&word) if self.big_endian => u32::from_be_bytes(word),
            Some(&word) => u32::from_le_bytes(word),
            None => 0,
        }
    }

    pub(super) fn long(self, bytes: &[u8], offset: usize) -> u64 {
        let [first, second] = [0, 4].map(|at| u64::from(self.word(bytes, offset + at)));
        if self.big_endian {
            first << 32 | second
        } else {
            second << 32 | first
        }
    }
}
