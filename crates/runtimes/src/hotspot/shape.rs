//! How far generated code has made its frame, on the architectures that have a link register.
//!
//! A frame has one size, which the JVM tells. One instruction near the code's start makes the
//! frame, and another removes it shortly before each return.

use std::ops::Range;

use super::{CodeKind, GeneratedCode, Machine};

/// The bytes from the start of the code within which the frame is made.
const LONGEST_PROLOGUE: usize = 512;
/// The bytes from the removal of the frame to the return.
const LONGEST_EPILOGUE: usize = 32;

// On aarch64: stp x29, x30, [sp, #-16]!, and the ldp that undoes it.
const PUSH_RECORD: u32 = 0xa9bf_7bfd;
const POP_RECORD: u32 = 0xa8c1_7bfd;
const RECORD_SIZE: u32 = 16;

/// Where the caller of some code is found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FrameShape {
    /// The link register has the return address, and the caller's frame is so many bytes up.
    InRegister(u32),
    /// The frame is gone, and the return address is still in the caller's.
    Removed,
    /// The frame is whole, and has so many bytes. With 0, only the chain of frames tells its end.
    Whole(u32),
    /// The stub at these addresses was interrupted, and may or may not have made a frame.
    Uncertain(Range<u64>),
    /// The stub by which C calls Java.
    EntryFromC,
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Pushes,
    Pops,
    Returns,
}

impl GeneratedCode {
    /// The frame at `pc`, which is a return address if the code `is_calling`.
    pub fn frame_at(&self, machine: Machine, pc: u64, is_calling: bool) -> FrameShape {
        let (code, size) = (self.bytes.as_deref().unwrap_or_default(), self.frame_size);
        let at = usize::try_from(pc.wrapping_sub(self.start)).unwrap_or(usize::MAX);
        let at = at.min(code.len());
        if is_calling {
            // Up to Java 17, C2 pushes its own address for a call to C: add sp, sp, #16 follows.
            let has_pushed = machine == Machine::Aarch64 && word(code, at) == Some(0x9100_43ff);
            let pushed = if has_pushed && size > 0 { 16 } else { 0 };
            return FrameShape::Whole(size.saturating_add(pushed));
        }
        let is_adapter = self.name.ends_with("adapters") && self.kind == CodeKind::Stub;
        // An adapter makes no frame, and extends its caller's.
        match (is_adapter, machine) {
            (true, Machine::Aarch64) => return FrameShape::Unknown,
            (true, _) => return FrameShape::InRegister(0),
            _ if self.name == "vtable chunks" => return FrameShape::InRegister(0),
            _ => {}
        }
        let find = |wanted, range: Range<usize>| {
            let alignment = if machine == Machine::S390x { 2 } else { 4 };
            let starts = range.filter(move |start| start % alignment == 0);
            starts.filter(move |&start| effect(machine, code, start) == Some(wanted))
        };
        let push = find(Effect::Pushes, 0..LONGEST_PROLOGUE).next();
        let Some(push) = push.filter(|_| size > 0) else {
            return FrameShape::Uncertain(self.start..self.start + u64::from(self.size));
        };
        let end = find(Effect::Returns, at..at + LONGEST_EPILOGUE).next();
        let pop = end.and_then(|end| {
            find(Effect::Pops, end.saturating_sub(LONGEST_EPILOGUE)..end).next_back()
        });
        let is_aarch64 = machine == Machine::Aarch64;
        let is = |at, instruction| is_aarch64 && word(code, at) == Some(instruction);
        // The return address is saved by the next instruction, or on POWER by the one after that.
        let saving = push + if is_aarch64 { 4 } else { 8 };
        match pop {
            _ if at <= push => FrameShape::InRegister(0),
            Some(pop) if pop < at && is_aarch64 => FrameShape::InRegister(0),
            Some(pop) if pop < at => FrameShape::Removed,
            _ if is(at, POP_RECORD) => FrameShape::Whole(RECORD_SIZE),
            // A large frame is made in two steps.
            _ if is(push, PUSH_RECORD) => match find(Effect::Pushes, push + 4..push + 16).next() {
                Some(rest) if at <= rest => FrameShape::Whole(RECORD_SIZE),
                _ => FrameShape::Whole(size),
            },
            _ if at <= saving => FrameShape::InRegister(size),
            _ => FrameShape::Whole(size),
        }
    }
}

fn word(code: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_ne_bytes(*code.get(at..)?.first_chunk()?))
}

fn effect(machine: Machine, code: &[u8], at: usize) -> Option<Effect> {
    Some(match machine {
        Machine::Aarch64 => match word(code, at)? {
            // The second is sub sp, sp, x8.
            PUSH_RECORD | 0xcb28_63ff => Effect::Pushes,
            POP_RECORD => Effect::Pops,
            // sub sp, sp, #N; add sp, sp, #N; ret
            other if other & 0xff80_03ff == 0xd100_03ff => Effect::Pushes,
            other if other & 0xff80_03ff == 0x9100_03ff => Effect::Pops,
            0xd65f_03c0 => Effect::Returns,
            _ => return None,
        },
        Machine::Power => match word(code, at)? {
            // stdu r1,-N(r1); stdux r1,r1,rN
            other if other & 0xffff_8003 == 0xf821_8001 => Effect::Pushes,
            other if other & 0xffff_07ff == 0x7c21_016a => Effect::Pushes,
            // addi r1,r1,N; ld r1,0(r1); blr
            0x3821_0000..0x3821_8000 | 0xe821_0000 => Effect::Pops,
            0x4e80_0020 => Effect::Returns,
            _ => return None,
        },
        Machine::S390x => match code.get(at..)? {
            // aghi %r15,N; lay %r15,N(%r15); la %r15,N(%r15); br %r14
            [0xa7, 0xfb, high, ..] | [0xe3, 0xf0 | 0xff, _, _, high, 0x71, ..] => match high {
                0x80.. => Effect::Pushes,
                _ => Effect::Pops,
            },
            [0x41, 0xf0, 0xf0..=0xff, ..] | [0x41, 0xff, 0..=0x0f, ..] => Effect::Pops,
            [0x07, 0xfe, ..] => Effect::Returns,
            _ => return None,
        },
        Machine::X86_64 => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::FrameShape::{InRegister, Removed, Whole};
    use super::*;

    /// Asserts the shape before each instruction of a method whose frame has 48 bytes.
    #[track_caller]
    fn assert_shapes(machine: Machine, method: &[(&[u8], FrameShape)]) {
        let bytes = Vec::from_iter(method.iter().flat_map(|(bytes, _)| *bytes).copied());
        let code = GeneratedCode {
            kind: CodeKind::Method,
            name: String::new(),
            start: 0x1000,
            size: bytes.len() as u32,
            frame_size: 48,
            bytes: Some(bytes),
            method: None,
            positions: Vec::new(),
            scopes: Vec::new(),
        };
        let mut pc = code.start;
        for (bytes, shape) in method {
            assert_eq!(code.frame_at(machine, pc, false), *shape, "at {pc:#x}");
            pc += bytes.len() as u64;
        }
    }

    const fn op(word: u32) -> [u8; 4] {
        word.to_ne_bytes()
    }

    #[test]
    fn frames_on_aarch64() {
        // nop; sub sp; stp; nop; ldp; add sp; nop; ret; nop
        let small: &[(&[u8], _)] = &[
            (&op(0xd503_201f), InRegister(0)),
            (&op(0xd100_c3ff), InRegister(0)),
            (&op(0xa902_7bfd), InRegister(48)),
            (&op(0xd503_201f), Whole(48)),
            (&op(0xa942_7bfd), Whole(48)),
            (&op(0x9100_c3ff), Whole(48)),
            (&op(0xd503_201f), InRegister(0)),
            (&op(0xd65f_03c0), InRegister(0)),
            (&op(0xd503_201f), Whole(48)),
        ];
        assert_shapes(Machine::Aarch64, small);
        // stp; mov x29, sp; sub sp; add sp; ldp; ret
        let in_two_steps: &[(&[u8], _)] = &[
            (&op(PUSH_RECORD), InRegister(0)),
            (&op(0x9100_03fd), Whole(16)),
            (&op(0xd100_83ff), Whole(16)),
            (&op(0x9100_83ff), Whole(48)),
            (&op(POP_RECORD), Whole(16)),
            (&op(0xd65f_03c0), InRegister(0)),
        ];
        assert_shapes(Machine::Aarch64, in_two_steps);
    }

    #[test]
    fn frames_on_power() {
        // mflr; stdu; std; nop; addi; ld; mtlr; blr; nop
        let method: &[(&[u8], _)] = &[
            (&op(0x7e88_02a6), InRegister(0)),
            (&op(0xf821_ffd1), InRegister(0)),
            (&op(0xfa81_0040), InRegister(48)),
            (&op(0x6000_0000), InRegister(48)),
            (&op(0x3821_0030), Whole(48)),
            (&op(0xebe1_0010), Removed),
            (&op(0x7fe8_03a6), Removed),
            (&op(0x4e80_0020), Removed),
            (&op(0x6000_0000), Whole(48)),
        ];
        assert_shapes(Machine::Power, method);
    }

    #[test]
    fn frames_on_s390x() {
        // stg %r14; lay %r15; stg %r0; lg %r14; la %r15; br %r14; nopr
        let method: &[(&[u8], _)] = &[
            (&[0xe3, 0xe0, 0xf0, 0x08, 0x00, 0x24], InRegister(0)),
            (&[0xe3, 0xf0, 0xff, 0xd0, 0xff, 0x71], InRegister(0)),
            (&[0xe3, 0x00, 0xf0, 0x00, 0x00, 0x24], InRegister(48)),
            (&[0xe3, 0xe0, 0xf0, 0x38, 0x00, 0x04], Whole(48)),
            (&[0x41, 0xf0, 0xf0, 0x30], Whole(48)),
            (&[0x07, 0xfe], Removed),
            (&[0x07, 0x00], Whole(48)),
        ];
        assert_shapes(Machine::S390x, method);
    }
}
