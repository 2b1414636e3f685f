use gimli::{CfaRule, UnwindContext};
use object::{Object, ObjectSymbol};
use profile::Offset;
use test_support::{Scratch, need_programs};

use super::decode::decode;
use super::*;
use crate::{CallFrameTable, ImageBytes};

#[test]
fn instructions_have_the_lengths_that_objdump_finds_in_the_c_library() {
    if !need_programs(&["objdump"]) {
        return;
    }
    let listing = Scratch::default()
        .sh("objdump -d --insn-width=16 -j .text $(cc -print-file-name=libc.so.6) | cut -sf2,3")
        .stdout;
    let rows = listing.lines().filter_map(|row| row.split_once('\t'));
    let mut count = 0;
    // objdump joins `fwait` to the next instruction.
    for (hex, text) in rows.filter(|(hex, text)| !hex.starts_with("9b") && !text.contains("bad")) {
        let digits = hex.split_whitespace();
        let mut bytes = Vec::from_iter(digits.map(|byte| u8::from_str_radix(byte, 16).unwrap()));
        let len = bytes.len() as u64;
        bytes.resize(16, 0);
        assert_eq!(
            decode(&bytes).map(|found| found.len),
            Some(len),
            "{hex}{text}"
        );
        count += 1;
    }
    assert!(count > 100_000);
}

/// The compiler's call-frame information is the truth, and is not shown to the reader of code.
#[test]
fn frames_are_those_that_the_compiler_describes_in_the_c_library() {
    if !need_programs(&["objdump"]) {
        return;
    }
    let scratch = Scratch::default();
    let listing = scratch.sh("cp $(cc -print-file-name=libc.so.6) libc
         objdump -d --no-show-raw-insn -j .text libc | grep -v 'nop\\|xchg' | cut -sf1 | tr -d ' :'");
    let bytes = std::fs::read(scratch.path("libc")).unwrap();
    let table = CallFrameTable::load(&ImageBytes::Bytes(bytes.clone()));
    let mut pages = pages_of(&bytes);
    let (mut context, mut right, mut unknown, mut wrong) = (UnwindContext::new(), 0, 0, Vec::new());
    // In the C library, the code's addresses are its offsets.
    for pc in listing.stdout.lines().step_by(31) {
        let pc = u64::from_str_radix(pc, 16).unwrap();
        let Some(Step::Rule(rule)) = table.step_at(Offset(pc), &mut context, || None) else {
            continue;
        };
        match (
            step_in_file(&mut pages, Link::interrupted(pc), None),
            &rule.cfa,
        ) {
            (None, _) => unknown += 1,
            (Some(step), _) if step.keeps_chain() && rule.keeps_chain => right += 1,
            (Some(Step::Fixed(frame)), &CfaRule::RegisterAndOffset { register, offset })
                if (register.0, offset) == (7, i64::from(frame.return_at) + 8) =>
            {
                right += 1;
            }
            _ => wrong.push(pc),
        }
    }
    assert!(right > 5000 && unknown * 20 < right, "{right} {unknown}");
    assert!(wrong.len() * 100 < right, "{wrong:x?}");
}

fn pages_of(code: &[u8]) -> Pages<'_> {
    Pages::new(|start, page: &mut [u8]| {
        let mut rest = code.get(start as usize..).unwrap_or_default();
        std::io::Read::read(&mut rest, page).unwrap()
    })
}

/// The step at the label `here`, in short.
fn step(assembly: &str, read: impl Fn(&mut Pages<'_>, u64) -> Option<Step>) -> String {
    let scratch = Scratch::default();
    scratch.write("a.s", format!(".intel_syntax noprefix; {assembly}\n"));
    scratch.sh("cc -c a.s && objcopy -O binary -j .text a.o a.bin");
    let [object, code] = ["a.o", "a.bin"].map(|name| std::fs::read(scratch.path(name)).unwrap());
    let object = object::File::parse(&*object).unwrap();
    let mut pages = pages_of(&code);
    match read(&mut pages, object.symbol_by_name("here").unwrap().address()) {
        Some(Step::Fixed(frame)) => {
            let java = if frame.is_java { "java " } else { "" };
            format!("{java}{} {:?}", frame.return_at, frame.pointer_at)
        }
        other => format!("{other:?}"),
    }
}

#[test]
fn the_way_out_of_a_function_shows_its_frame() {
    for (assembly, expected) in [
        ("here: dec rdi; jnz here; ret", "0 None"),
        ("here: add rsp, 200; pop rbp; pop r13; ret", "216 Some(200)"),
        (
            "here: push rbp; sub rsp, 8; add rsp, 8; pop rbp; ret",
            "0 None",
        ),
        ("push rbp; here: mov rbp, rsp; call .; leave; ret", "8 None"),
        ("here: call .; lea rsp, [rbp - 8]", "Some(FollowChain)"),
        (
            "here: jz 1f; call .; ret; 1: lea rsp, [rsp + 24]; ret",
            "24 None",
        ),
        ("here: pop rbx; jmp rax", "8 None"),
        ("here: jmp [rax + 8 * rcx]; ret", "None"),
        ("here: mov rsp, [rsp + 8]; ret", "None"),
        ("here: call .; ud2; ret", "None"),
        ("here: mov rsp, [rsp]; leave; ret", "Some(FollowChain)"),
        ("here: pop rax; call .; nop; push rbx; pop rbx; ret", "None"),
        (
            "here: mov rbp, [rbp]; add rsp, 48; jmp rcx",
            "Some(FollowChain)",
        ),
        (
            "here: mov rbp, [rsp]; add rsp, 8; pop rdx; jmp r8",
            "8 Some(0)",
        ),
        ("here: jmp here", "None"),
        (
            "here: kmovd eax, k0; vpsllq zmm29, zmm29, 2; pop rbx; ret",
            "8 None",
        ),
        (
            "here: cmp rsp, [r15 + 8]; pushfq; popfq; pop rbx; ret",
            "8 None",
        ),
        ("here: cmova rsp, rax; ret", "None"),
        ("here: and rsp, -32; ret", "None"),
    ] {
        let found = step(assembly, |code, pc| {
            step_in_file(code, Link::interrupted(pc), None)
        });
        assert_eq!(found, expected, "{assembly}");
    }
}

#[test]
fn a_java_method_has_the_frame_that_its_prologue_makes() {
    const BANG: &str = "mov [rsp - 0x14000], eax";
    let earlier = format!("{BANG}; push rbp; sub rsp, 96; ret");
    for (assembly, expected) in [
        (
            "BANG; push rbp; sub rsp, 48; .skip 9000, 0x90; here: call .",
            "java 56 Some(48)",
        ),
        (
            "BANG; push rbp; here: sub rsp, 48; call .",
            "java 8 Some(0)",
        ),
        ("BANG; here: push rbp; sub rsp, 48; call .", "java 0 None"),
        ("here: nop; BANG; push rbp; sub rsp, 48; call .", "0 None"),
        (
            "BANG; push rbp; sub rsp, 48; add rsp, 48; here: pop rbp; ret",
            "java 8 Some(0)",
        ),
        (
            ".byte 0xe9, 1, 2, 3, 4, 0xfe, 0xff; push rbp; sub rsp, 400; here: call .",
            "java 408 Some(400)",
        ),
        (
            ".byte 0x48, 0x81, 0xec, 24, 0, 0, 0; mov [rsp + 16], rbp; nop; here: jmp here",
            "java 24 Some(16)",
        ),
        (
            "BANG; push rbp; mov rbp, rsp; sub rsp, 48; here: call .",
            "Some(Interpreted)",
        ),
        (
            "BANG; push rbp; sub rsp, 48; push rax; here: pop rax; call .",
            "java 64 Some(56)",
        ),
        ("here: pop rax; jmp [r10 + 8 * rbx]", "Some(Interpreted)"),
        // An adapter from interpreted to compiled code, in HotSpot's encoding.
        (
            "mov rax, [rsp]; here: {load} mov r11, rsp; and rsp, -16; push rax; jmp r11",
            "0 None",
        ),
        (
            "mov rax, [rsp]; here: {load} mov r11, rsp; sub rsp, 16; and rsp, -16; push rax; jmp r11",
            "0 None",
        ),
    ] {
        let assembly = format!("{earlier}; {}", assembly.replace("BANG", BANG));
        let found = step(&assembly, |code, pc| {
            Some(step_in_generated_code(code, Link::interrupted(pc), 0))
        });
        assert_eq!(found, expected, "{assembly}");
    }
}

#[test]
fn a_return_address_follows_a_call() {
    for (before, expected) in [
        (
            [0x90, 0x90, 0xe8, 0xf0, 0xff, 0xff, 0xff],
            CallSite::Direct(-16),
        ),
        (
            [0x90, 0x90, 0x90, 0x90, 0x41, 0xff, 0xd2],
            CallSite::Indirect,
        ),
        ([0x90, 0x90, 0x90, 0x90, 0x90, 0xff, 0x1a], CallSite::NoCall),
        ([0x90, 0xff, 0x15, 1, 2, 3, 4], CallSite::Indirect),
        ([0x90, 0x90, 0x90, 0x90, 0xff, 0xd2, 0x90], CallSite::NoCall),
        ([0x90, 0x90, 0x90, 0x90, 0x90, 0xff, 0xe0], CallSite::NoCall),
    ] {
        assert_eq!(call_site(before), expected, "{before:x?}");
    }
}
