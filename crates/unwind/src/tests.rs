//! Steps on the other architectures, in code that their cross compilers assemble.

use object::{Object, ObjectSection, ObjectSymbol};
use test_support::{Scratch, need_programs};

use gimli::UnwindContext;
use profile::Offset;

use crate::arch::{AARCH64, Arch, POWERPC64, S390X};
use crate::frame::Frame;
use crate::rule::Step;
use crate::{CallFrameTable, ImageBytes, UserState};

const SP: u64 = 0x1000;

/// A library, and the offsets of its symbols and sections.
struct Library {
    bytes: Vec<u8>,
    table: CallFrameTable,
}

impl Library {
    fn of(compiler: &str, assembly: &str) -> Option<Self> {
        let compiler = format!("{compiler}-linux-gnu-gcc");
        need_programs(&[&compiler]).then_some(())?;
        let scratch = Scratch::default();
        scratch.write("a.s", assembly.to_owned() + "\n");
        scratch.sh(&format!("{compiler} -shared -nostdlib -o a.so a.s"));
        let bytes = std::fs::read(scratch.path("a.so")).unwrap();
        let table = CallFrameTable::load(&ImageBytes::Bytes(bytes.clone()));
        Some(Self { bytes, table })
    }

    /// The first segment lies at address 0, so its addresses are offsets.
    fn offset(&self, name: &str) -> u64 {
        let elf = object::File::parse(&*self.bytes).unwrap();
        let symbol = elf.symbol_by_name(name).map(|symbol| symbol.address());
        symbol.unwrap_or_else(|| elf.section_by_name(name).unwrap().address())
    }

    /// Steps from `offset`, and returns the caller's address and stack pointer.
    fn step(&self, frame: &mut Frame, offset: u64) -> Option<(u64, u64)> {
        let mut context = UnwindContext::new();
        let Some(Step::Rule(rule)) = self.table.step_at(Offset(offset), &mut context, || None)
        else {
            return None;
        };
        frame.step_by_rule(&rule, &self.table, &mut Vec::new())?;
        frame.pc().zip(frame.sp())
    }
}

/// `registers` go by their positions in the sample.
fn frame<'a>(arch: &'a Arch, registers: &[(usize, u64)], stack: &'a [[u8; 8]]) -> Frame<'a> {
    let mut values = vec![0; arch.sampled.len()];
    registers.iter().for_each(|&(i, value)| values[i] = value);
    let state = UserState {
        is_32_bit: false,
        registers: values.leak(),
        stack: stack.as_flattened(),
    };
    Frame::innermost(arch, &state).unwrap()
}

#[test]
fn on_arm_stubs_and_undescribed_code_lead_to_their_callers() {
    let assembly = "caller: .cfi_startproc; stp x29, x30, [sp, -32]!
        .cfi_def_cfa_offset 32; .cfi_offset 29, -32; .cfi_offset 30, -24
        call: bl puts; .cfi_endproc";
    let Some(library) = Library::of("aarch64", assembly) else {
        return;
    };
    let mut in_stub = frame(&AARCH64, &[(30, 0xa), (31, SP)], &[]);
    let stub = library.offset(".plt") + 32;
    assert_eq!(library.step(&mut in_stub, stub), Some((0xa, SP)));

    // Each frame has its record at the bottom, and 16 bytes of variables above that.
    let stack = [SP + 32, 0xa, 7, 7, SP + 64, 0xb, 7, 7].map(u64::to_ne_bytes);
    let mut compiled = frame(&AARCH64, &[(29, SP), (31, SP)], &stack);
    compiled.step_by_chain().unwrap();
    let caller = library.step(&mut compiled, library.offset("call"));
    assert_eq!(caller, Some((0xb, SP + 64)));
}

#[test]
fn on_power_a_leaf_may_save_anything_below_its_stack() {
    let assembly = "leaf: .cfi_startproc; nop; .cfi_offset 108, 0; .cfi_offset 31, -8
        in_leaf: nop; .cfi_endproc
        caller: .cfi_startproc; nop; .cfi_def_cfa 31, 32; .cfi_offset 65, 16
        call: nop; .cfi_endproc";
    let Some(library) = Library::of("powerpc64le", assembly) else {
        return;
    };
    let stack = [SP + 32, 7, 7, 7, 0, 7, 0xb].map(u64::to_ne_bytes);
    let mut frame = frame(&POWERPC64, &[(1, SP), (31, 0xbad), (33, 0xa)], &stack);
    let steps = ["in_leaf", "call"].map(|at| library.step(&mut frame, library.offset(at)));
    assert_eq!(steps, [Some((0xa, SP)), Some((0xb, SP + 32))]);
    assert!(frame.is_at_end_of_chain());
}

#[test]
fn on_s390x_a_zero_ends_only_a_chain_that_was_followed() {
    let mut stack = [0_u64; 40];
    assert!(!frame(&S390X, &[(15, SP)], &stack.map(u64::to_ne_bytes)).is_at_end_of_chain());
    (stack[0], stack[20 + 14]) = (SP + 160, 0xa);
    let stack = stack.map(u64::to_ne_bytes);
    let mut frame = frame(&S390X, &[(15, SP)], &stack);
    frame.step_by_chain().unwrap();
    assert!(frame.pc() == Some(0xa) && frame.is_at_end_of_chain());
}

/// The table is read in this machine's byte order, and ELFv1 exists in both.
#[test]
fn with_elfv1_a_stack_ends_at_the_code_of_the_entry_point() {
    let assembly = r#".abiversion 1
        .section .opd, "aw"; .globl _start; _start: .quad start_code, .TOC.@tocbase, 0
        .text
        start_code: bl caller; in_start: nop
        caller: .cfi_startproc; mflr 0; std 0, 16(1); stdu 1, -112(1)
        .cfi_def_cfa_offset 112; .cfi_offset 65, 16
        bl leaf; in_caller: nop; .skip 64; .cfi_endproc
        leaf: .cfi_startproc; blr; .cfi_endproc"#;
    let Some(library) = Library::of("powerpc64le", assembly) else {
        return;
    };
    let [leaf, in_caller, in_start] =
        ["leaf", "in_caller", "in_start"].map(|at| library.offset(at));
    let mut stack = [7; 17];
    (stack[0], stack[14], stack[16]) = (SP + 112, 0, in_start);
    let stack = stack.map(u64::to_ne_bytes);
    let mut frame = frame(&POWERPC64, &[(1, SP), (33, in_caller)], &stack);
    let steps = [leaf, in_caller].map(|at| library.step(&mut frame, at));
    assert_eq!(steps, [Some((in_caller, SP)), Some((in_start, SP + 112))]);
    let mut context = UnwindContext::new();
    let last = library
        .table
        .step_at(Offset(in_start), &mut context, || None);
    assert!(last == Some(Step::Outermost));
}
