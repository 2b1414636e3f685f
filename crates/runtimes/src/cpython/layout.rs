//! Where each version of CPython keeps what is read, on a 64-bit machine.

use std::fmt;

/// The major and the minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8, pub u8);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Offsets in bytes. `tests/python/layout.c` has the C name of each, and the versions that use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub version: Version,
    /// In the runtime's state, or before 3.7 in a thread's.
    pub(super) interpreters: u64,

    // In an interpreter's state.
    pub(super) next_interpreter: u64,
    pub(super) threads: u64,

    // In a thread's state.
    pub(super) next_thread: u64,
    pub(super) thread_id: u64,
    /// The innermost frame, or in 3.11 and 3.12 the evaluator's record that points to that frame.
    pub(super) current: u64,
    /// In the evaluator's record. The next word points to the record of the evaluator before.
    pub(super) evaluator_frame: u64,

    // In a frame.
    pub(super) caller: u64,
    pub(super) code: u64,
    pub(super) position: u64,
    pub(super) is_entry: u64,
    pub(super) owner: u64,

    // In a code object.
    pub(super) file: u64,
    pub(super) name: u64,
    pub(super) first_line: u64,
    pub(super) lines: u64,
    pub(super) frame_size: u64,
    pub(super) locals: u64,
    pub(super) bytecode: u64,

    // Where the contents of each kind of string begin.
    pub(super) bytes: u64,
    pub(super) ascii: u64,
    pub(super) unicode: u64,
}

const V2_7: Layout = Layout {
    version: Version(2, 7),
    interpreters: 8,
    next_interpreter: 0,
    threads: 8,
    next_thread: 0,
    thread_id: 144,
    current: 16,
    evaluator_frame: 0,
    caller: 24,
    code: 32,
    position: 120,
    is_entry: 0,
    owner: 0,
    file: 80,
    name: 88,
    first_line: 96,
    lines: 104,
    frame_size: 0,
    locals: 0,
    bytecode: 0,
    bytes: 36,
    ascii: 0,
    unicode: 0,
};
const V3_6: Layout = Layout {
    version: Version(3, 6),
    interpreters: 16,
    next_thread: 8,
    thread_id: 152,
    current: 24,
    file: 96,
    name: 104,
    first_line: 36,
    lines: 112,
    bytes: 32,
    ascii: 48,
    unicode: 72,
    ..V2_7
};
const V3_7: Layout = Layout {
    version: Version(3, 7),
    interpreters: 24,
    thread_id: 176,
    position: 104,
    ..V3_6
};
const V3_8: Layout = Layout {
    version: Version(3, 8),
    interpreters: 32,
    file: 104,
    name: 112,
    first_line: 40,
    lines: 120,
    ..V3_7
};
const V3_9: Layout = Layout {
    version: Version(3, 9),
    ..V3_8
};
const V3_10: Layout = Layout {
    version: Version(3, 10),
    position: 96,
    ..V3_9
};
const V3_11: Layout = Layout {
    version: Version(3, 11),
    interpreters: 40,
    threads: 16,
    thread_id: 152,
    current: 56,
    evaluator_frame: 8,
    caller: 48,
    position: 56,
    is_entry: 68,
    owner: 69,
    file: 112,
    name: 128,
    first_line: 72,
    lines: 136,
    frame_size: 68,
    locals: 76,
    bytecode: 184,
    ..V3_10
};
const V3_12: Layout = Layout {
    version: Version(3, 12),
    threads: 72,
    thread_id: 136,
    evaluator_frame: 0,
    caller: 8,
    code: 0,
    owner: 70,
    first_line: 68,
    frame_size: 76,
    bytecode: 192,
    ascii: 40,
    unicode: 56,
    ..V3_11
};
// From here on, the offsets in the runtime's and the interpreter's states differ between
// architectures and releases. Each build has its own in `_Py_DebugOffsets`.
const V3_13: Layout = Layout {
    version: Version(3, 13),
    thread_id: 152,
    current: 72,
    bytecode: 200,
    ..V3_12
};
const V3_14: Layout = Layout {
    version: Version(3, 14),
    owner: 74,
    bytecode: 208,
    ..V3_13
};

impl Layout {
    pub const ALL: [Self; 10] = [
        V2_7, V3_6, V3_7, V3_8, V3_9, V3_10, V3_11, V3_12, V3_13, V3_14,
    ];

    pub(super) fn of(version: Version) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.version == version)
    }

    /// Takes what the `words` of a build's `_Py_DebugOffsets` say.
    pub(super) fn with_debug_offsets(self, words: &[u64; DEBUG_WORDS]) -> Self {
        // Each part begins with the size of the structure that it describes.
        let (thread, frame, code) = match self.version {
            Version(3, 13) => (19, 28, 34),
            _ => (22, 31, 39),
        };
        Self {
            interpreters: words[5],
            next_interpreter: words[8],
            threads: words[9],
            next_thread: words[thread + 2],
            current: words[thread + 4],
            thread_id: words[thread + 5],
            caller: words[frame + 1],
            code: words[frame + 2],
            position: words[frame + 3],
            owner: words[frame + 5],
            file: words[code + 1],
            name: words[code + 3],
            lines: words[code + 4],
            first_line: words[code + 5],
            bytecode: words[code + 9],
            ..self
        }
    }
}

/// How many words of `_Py_DebugOffsets` are used.
pub(super) const DEBUG_WORDS: usize = 49;
