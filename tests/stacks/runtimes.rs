//! Java, node and Go, started with their usual flags.

use test_support::{Scratch, need_perf_events, need_programs};

use crate::{CUT, Stacks};

/// The frame before the first that holds `text`.
fn caller_of<'a>(stack: &'a str, text: &str) -> &'a str {
    let before = stack.split(';').take_while(|frame| !frame.contains(text));
    before.last().unwrap_or_default()
}

/// A scratch directory with the program `p`, which `go build` makes with `flags` from these files.
fn with_go_program(flags: &str, files: &[(&str, &str)]) -> Option<Scratch> {
    (need_perf_events() && need_programs(&["go"])).then(|| {
        let scratch = Scratch::default();
        scratch.write("go.mod", "module p\n");
        for (name, source) in files {
            scratch.write(name, source);
        }
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go");
        scratch.sh(&format!("GOCACHE={cache} go build {flags} -o p"));
        scratch
    })
}

#[test]
fn javas_stacks_are_whole_without_frame_pointers() {
    if !need_perf_events() || !need_programs(&["java", "javac"]) {
        return;
    }
    let scratch = Scratch::default();
    scratch.sh("javac -d . \"$WORKLOADS/Layers.java\"");
    // A compiled method calls an interpreted one, which calls a compiled one.
    scratch.write(
        "run",
        "exec java -XX:CompileCommand=quiet '-XX:CompileCommand=dontinline,Layers::*' \
         -XX:CompileCommand=exclude,Layers::middle -XX:CompileThresholdScaling=0.1 $1 Layers 1500",
    );
    for flag in ["-XX:-PreserveFramePointer", "-XX:+PreserveFramePointer"] {
        let stacks = Stacks::record(&scratch, "dwarf", &format!("sh run {flag}"));
        stacks.assert_most("java;", |stack| !stack.contains(CUT));
        stacks.assert_most("Layers.inner(", |stack| {
            stack.contains(";JavaMain;")
                && stack.contains("Layers.middle(int, long, long);int Layers.inner(")
        });
        stacks.assert_most("Layers.outer(", |stack| {
            let after = stack.split_once("Layers.outer(").unwrap().1;
            after
                .split(';')
                .nth(1)
                .is_none_or(|callee| callee.contains("Layers.middle("))
        });
    }
}

#[test]
fn nodes_stacks_are_whole() {
    if !need_perf_events() || !need_programs(&["node"]) {
        return;
    }
    let scratch = Scratch::default();
    let stacks = Stacks::record(&scratch, "dwarf", "node \"$WORKLOADS/layers.js\" 1000");
    stacks.assert_most("", |stack| !stack.contains(CUT));
    stacks.assert_most("v8::internal::Runtime_", |stack| {
        stack.contains(";node::Start(")
    });
}

#[test]
fn stripped_go_has_whole_stacks_also_in_c_and_on_the_threads_own_stack() {
    let go = "package main
// __attribute__((noinline)) void in_c(void) { for (volatile long i = 0; i < 3e8; i++); }
import \"C\"
import \"runtime\"
var kept [1 << 18]*int
//go:noinline
func leaf(n int) (s int) { for i := 0; i < n; i++ { s += i ^ s }; return }
//go:noinline
func allocate() { for i := range kept { kept[i] = new(int); if i%4096 == 0 { runtime.GC() } } }
//go:noinline
func outer() { leaf(3e8); C.in_c(); allocate() }
func main() { outer() }\n";
    let Some(scratch) = with_go_program("-ldflags='-s -w'", &[("main.go", go)]) else {
        return;
    };
    let stacks = Stacks::record(&scratch, "dwarf", "./p");
    // `runtime.GC` yields while it waits, and `mcall` keeps no way back to it.
    stacks.assert_most("", |stack| {
        !stack.contains(CUT) || stack.contains(";runtime.mcall;")
    });
    stacks.assert_whole("runtime.main;main.main;main.outer;main.leaf");
    stacks.assert_most(";runtime.asmcgocall", |stack| {
        stack.contains(";main.main;main.outer;main._Cfunc_in_c")
            && caller_of(stack, "runtime.asmcgocall") == "runtime.cgocall"
    });
    stacks.assert_most(";runtime.gcDrain;", |stack| {
        caller_of(stack, "runtime.systemstack") == "runtime.gcBgMarkWorker"
    });
}

#[test]
fn go_is_cut_short_where_it_has_left_a_goroutine_but_not_in_its_scheduler() {
    let go = "package main
import (\"os\"; \"os/signal\"; \"runtime\"; \"syscall\")
//go:noinline
func deep(n int) int { var pad [200]int; pad[n] = n; if n == 0 { return 0 }; return deep(n-1) + pad[n+7] }
func main() {
    results := make(chan int)
    for i := 0; i < 15000; i++ { go func() { results <- deep(40) }(); <-results }
    for i := 0; i < 3000000; i++ { runtime.Gosched() }
    signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
    for i, pid := 0, os.Getpid(); i < 600000; i++ { syscall.Tgkill(pid, syscall.Gettid(), syscall.SIGUSR1) }
}\n";
    let Some(scratch) = with_go_program("", &[("main.go", go)]) else {
        return;
    };
    for method in ["dwarf", "fp"] {
        let stacks = Stacks::record(&scratch, method, "env GOMAXPROCS=1 ./p");
        let is_scheduling = |stack: &str| stack.contains(";runtime.schedule");
        for left in ["copystack", "mcall", "sigtramp"] {
            stacks.assert_most(&format!(";runtime.{left}"), |stack| {
                stack.contains(CUT) || is_scheduling(stack)
            });
        }
        if method == "dwarf" {
            stacks.assert_most(";runtime.schedule", |stack| !stack.contains(CUT));
        }
    }
}

#[test]
fn go_that_c_calls_has_its_callers_or_is_cut_short() {
    let go = "package main
// void in_two_threads(void);
import \"C\"
//go:noinline
func leaf(n int) (s int) { for i := 0; i < n; i++ { s += i ^ s }; return }
//export back
func back() { leaf(1e8) }
func main() { C.in_two_threads() }\n";
    let c = "#include <pthread.h>
         void back(void);
         __attribute__((noinline)) void *in_c(void *result) { back(); return result; }
         void in_two_threads(void) {
             pthread_t other;
             pthread_create(&other, 0, in_c, 0);
             in_c(0);
             pthread_join(other, 0);
         }";
    let Some(scratch) = with_go_program("", &[("main.go", go), ("calls.c", c)]) else {
        return;
    };
    for method in ["dwarf", "fp"] {
        Stacks::record(&scratch, method, "./p").assert_most(";main.leaf;", |stack| {
            stack.contains(CUT) || stack.contains(";in_c;back;crosscall2;")
        });
    }
}
