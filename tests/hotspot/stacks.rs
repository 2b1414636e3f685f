//! Callers.

use test_support::need;

use crate::{Folded, compiled, javas};

const CUT: &str = "[cut short]";

/// The methods of the class `Layers` in `stack`, outermost first and without repeats.
fn layers(stack: &str) -> Vec<&str> {
    let methods = stack
        .split(';')
        .filter_map(|frame| frame.split_once(" Layers."));
    let mut names = Vec::from_iter(methods.map(|(_, rest)| rest.split(['(', '$']).next().unwrap()));
    names.dedup();
    names
}

#[test]
fn stacks_are_whole_and_possible_in_any_mix_of_interpreted_and_compiled_methods() {
    let Some(scratch) = compiled("Layers") else {
        return;
    };
    let mixed = "-XX:CompileCommand=quiet -XX:CompileCommand=exclude,Layers::middle";
    let runs = javas().into_iter().map(|java| format!("{java} {mixed}"));
    for run in runs.chain(["java -Xint".to_owned()]) {
        scratch.sh(&format!("operf -g -e TIMER:500000 {run} Layers 700"));
        let stacks = Folded::of(&scratch, "--inline");
        stacks.assert_of(" Layers.", 98, |stack| stack.contains(";JavaMain;"));
        stacks.assert_of(" Layers.", 98, |stack| {
            !stack.contains("anon (") && !stack.contains(";Interpreter;")
        });
        stacks.assert_of(" Layers.", 100, |stack| {
            let all = ["main", "outer", "middle", "inner", "lambda"];
            stack.contains(CUT) || all.starts_with(&layers(stack))
        });
    }
}

#[test]
fn a_virtual_thread_has_its_callers_or_is_cut_short() {
    let Some(scratch) = compiled("Yields") else {
        return;
    };
    let has_them = |java: &String| scratch.try_sh(&format!("{java} Yields 0")).status == Some(0);
    let Some(java) = javas().into_iter().find(has_them) else {
        let _ = need("Java 21 or later", false);
        return;
    };
    let apart = "-Xcomp -XX:CompileCommand=quiet '-XX:CompileCommand=compileonly,Yields::*' \
                 '-XX:CompileCommand=dontinline,Yields::*'";
    for (flags, rounds) in [(apart, 1000), ("-Xint", 100)] {
        scratch.sh(&format!("operf -g {java} {flags} Yields {rounds}"));
        Folded::of(&scratch, "").assert_of("Yields.leaf(", 100, |stack| {
            let callers = ["Yields.request(", "Yields.service(", "Yields.loop("];
            stack.contains(CUT) || callers.iter().all(|caller| stack.contains(caller))
        });
    }
}
