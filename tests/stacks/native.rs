//! Compiled programs whose call-frame information is missing, elsewhere, or out of reach.

use test_support::{Scratch, need_perf_events};

use crate::{CUT, Stacks, with_shapes};

#[test]
fn assembly_without_call_frames_has_its_true_caller_or_a_mark() {
    if !need_perf_events() {
        return;
    }
    let scratch = Scratch::default();
    scratch.write(
        "a.s",
        ".globl bare, roomy, aligned
        bare: dec %rdi; jnz bare; ret
        roomy: push %rbp; sub $40, %rsp; mov %rdi, %rbp; call bare
            1: dec %rbp; jnz 1b; add $40, %rsp; pop %rbp; ret
        aligned: mov %rsp, %rax; and $-64, %rsp; 1: dec %rdi; jnz 1b; mov %rax, %rsp; ret
        .section .note.GNU-stack, \"\", @progbits\n",
    );
    scratch.write(
        "p.c",
        "void bare(long), roomy(long), aligned(long);
        void (*volatile all[])(long) = {roomy, aligned};
        __attribute__((noipa)) void caller(void) { for (int i = 0; i < 2; i++) all[i](3e8); }
        int main(void) { caller(); return 0; }",
    );
    for flags in ["-fomit-frame-pointer", "-fno-omit-frame-pointer"] {
        scratch.sh(&format!("cc -O1 {flags} -o p p.c a.s"));
        let stacks = Stacks::record(&scratch, "dwarf", "./p");
        stacks.assert_whole("main;caller;roomy");
        stacks.assert_whole("main;caller;roomy;bare");
        stacks.assert_most(";aligned;", |stack| stack == format!("p{CUT}aligned;"));
    }
}

#[test]
fn call_frames_are_found_in_the_debug_file() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_shapes("-g -fomit-frame-pointer -fno-asynchronous-unwind-tables");
    scratch.sh("objcopy --only-keep-debug shapes shapes.debug
         objcopy --strip-debug --add-gnu-debuglink=shapes.debug shapes");
    Stacks::record(&scratch, "dwarf", "./shapes last").assert_whole("main;last;hot");
}

#[test]
fn frame_pointers_go_on_where_the_copy_ends_and_stop_at_a_gap() {
    if !need_perf_events() {
        return;
    }
    let scratch = with_shapes("-fno-omit-frame-pointer");
    let inner = format!("deep;{}hot", "descend;".repeat(51));
    Stacks::record(&scratch, "dwarf", "./shapes deep").assert_whole(&format!("main;{inner}"));
    Stacks::record(&scratch, "dwarf", "./shapes deep-gap").assert_most(";hot;", |stack| {
        stack == format!("shapes{CUT}unlinked;{inner};")
    });
}
