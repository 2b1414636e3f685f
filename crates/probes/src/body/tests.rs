//! Each function is the output of GNU as for the line above it.

use super::*;
use InstructionSet::{Aarch64, Ppc64le, S390x, X86_64};

const START: u64 = 0x1000;
const C: bool = false;
const GO: bool = true;

/// `expected` has the offsets from the function's start.
#[track_caller]
fn check(set: InstructionSet, is_go: bool, hex: &str, expected: &str) {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let code = Vec::from_iter((0..hex.len()).step_by(2).map(byte));
    let body = Body::read(set, &code, START, is_go);
    let list = |offsets: &[u64]| {
        let distances = offsets
            .iter()
            .map(|offset| offset.wrapping_sub(START).cast_signed());
        format!("{:?}", Vec::from_iter(distances))
    };
    let returns = body.returns.map_or("none".into(), |returns| list(&returns));
    let mut found = format!("entry {} returns {returns}", list(body.entry.as_slice()));
    if !body.continues_at.is_empty() {
        found += &format!(" jumps {}", list(&body.continues_at));
    }
    if body.loops_to_entry {
        found += " loops";
    }
    assert_eq!(found, expected);
}

#[test]
fn returns_and_tail_calls_are_found() {
    // j .+2; br %r14
    check(S390x, C, "a7f4000107fe", "entry [0] returns [4]");
    // mov $0xc3, %al; je 1f; rep ret; 1: jne .-256; ret
    check(
        X86_64,
        C,
        "b0c37402f3c30f85fafeffffc3",
        "entry [0] returns [4, 12] jumps [-250]",
    );
    // bti c; cbz x0, 1f; ret; 1: tbnz x1, 3, .+64; b.eq .-64; bl .; b .+4096
    check(
        Aarch64,
        C,
        "5f2403d5400000b4c0035fd60102183700feff540000009400040014",
        "entry [4] returns [8] jumps [76, -48, 4120]",
    );
    // addis 2,12,1; addi 2,2,8; beq 1f; blr; 1: bctrl; bne .-64; b .+4096; .long 0; blr
    check(
        Ppc64le,
        C,
        "01004c3c08004238080082412000804e2104804ec0ff824000100048000000002000804e",
        "entry [8] returns [12] jumps [-44, 4120]",
    );
    // cgije %r2,0,1f; br %r14; 1: lmg %r14,%r15,272(%r15); br %r4; jne .-64; jg .+4096
    check(
        S390x,
        C,
        "ec280004007c07feebeff110000407f4a774ffe0c0f4000008000707",
        "entry [0] returns [6, 14] jumps [-48, 4116]",
    );
}

#[test]
fn doubtful_code_gets_no_probe_at_its_returns() {
    // nop; .byte 0x06; ret
    check(X86_64, C, "9006c3", "entry [0] returns none");
    // nop; je .+3; mov $0xc3, %al; ret
    check(X86_64, C, "907401b0c3c3", "entry [0] returns none");
    // paciasp; retaa
    check(Aarch64, C, "3f2303d5ff0b5fd6", "entry [0] returns none");
    // cmpdi 3,0; beqlr; blr
    check(
        Ppc64le,
        C,
        "0000232c2000824d2000804e",
        "entry [0] returns none",
    );
    // ltr %r2,%r2; ber %r14; br %r14; nopr
    check(S390x, C, "1222078e07fe0700", "entry [0] returns none");
}

#[test]
fn the_entry_is_an_instruction_that_the_kernel_can_probe() {
    // vzeroupper; lock incl (%rdi); ret
    check(X86_64, C, "c5f877f0ff07c3", "entry [6] returns [6]");
    // nop; je 1f; lock; 1: incl (%rdi); ret
    check(X86_64, C, "907401f0ff07c3", "entry [0] returns [6]");
    // pli 3,1; blr
    check(
        Ppc64le,
        C,
        "00000006010060382000804e",
        "entry [8] returns [8]",
    );
}

#[test]
fn a_loop_through_the_entry_is_noticed() {
    // 1: dec %edi; jne 1b; ret
    check(X86_64, C, "ffcf75fcc3", "entry [0] returns [4] loops");
    // endbr64; 1: dec %edi; jne 1b; ret
    check(X86_64, C, "f30f1efaffcf75fcc3", "entry [0] returns [8]");
    // 1: ahi %r2,1; brct %r3,1b; br %r14; nopr
    check(
        S390x,
        C,
        "a72a0001a736fffe07fe0700",
        "entry [0] returns [8] loops",
    );
}

#[test]
fn a_go_function_is_entered_after_its_stack_check() {
    // 0: cmp 16(%r14),%rsp; jbe 1f; push %rbp; pop %rbp; ret; 1: call .+99; jmp 0b
    check(
        X86_64,
        GO,
        "493b66107603555dc3e85e000000ebf0",
        "entry [6] returns [8]",
    );
    // 0: jb 1f; cmp 16(%r14),%r12; jbe 1f; ret; 1: call .+99; jmp 0b
    check(
        X86_64,
        GO,
        "72074d3b66107601c3e85e000000ebf0",
        "entry [8] returns [8]",
    );
    // 0: cmpld 22,1; blt 1f; bl .+64; b 0b; 1: mflr 31; blr
    check(
        Ppc64le,
        GO,
        "4008367c0c00804141000048f4ffff4ba602e87f2000804e",
        "entry [16] returns [20]",
    );
    // call .+99; jmp .-64
    check(
        X86_64,
        GO,
        "e85e000000ebbe",
        "entry [0] returns [] jumps [-59]",
    );
}
