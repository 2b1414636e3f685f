//! `opreport --callgraph`.

use crate::fixture::{Program, Recording, rows};
use test_support::Scratch;

#[test]
fn entries_have_their_callers_above_and_callees_below() {
    let ran = Recording::office().saved().sh("opreport -cn /apps/editor");
    let rule = "-".repeat(79);
    let expected = format!(
        "{rule}
  600      100.000  editor                   main
400      57.1429  editor                   draw
  400      66.6667  editor                   draw [self]
  200      33.3333  libz.so                  pack
{rule}
  200      100.000  editor                   draw
200      28.5714  libz.so                  pack
  200      100.000  libz.so                  pack [self]
{rule}
100      14.2857  editor                   main
  600      85.7143  editor                   draw
  100      14.2857  editor                   main [self]
{rule}
"
    );
    assert_eq!(ran.stdout, expected);
}

#[test]
fn recursion_counts_once_for_each_pair_of_frames() {
    let scratch = Recording::new().add("app", "main fib fib fib", 10).saved();
    assert_eq!(
        rows(&scratch, "opreport -cn -i fib"),
        [
            "10 33.3333 main",
            "20 66.6667 fib",
            "10 100.000 fib",
            "20 66.6667 fib",
            "10 33.3333 fib [self]"
        ]
    );
}

#[test]
fn unnamed_code_keeps_its_arcs() {
    let scratch = Recording::new()
        .add("app", "main bare.so:? back", 4)
        .saved();
    let lines = rows(&scratch, "opreport -cn -i back");
    assert_eq!(lines[0], "4 100.000 /apps/bare.so");
}

#[test]
fn an_arc_is_selected_by_its_caller_wherever_the_sample_fell() {
    let scratch = Recording::office().saved();
    let draw = [
        "600 100.000 main",
        "400 100.000 draw",
        "400 100.000 draw [self]",
    ];
    assert_eq!(rows(&scratch, "opreport -cnx -i draw /apps/editor"), draw);
    let lines = rows(&scratch, "opreport -cn -i draw lib-image:/apps/editor");
    assert_eq!(lines[3], "200 33.3333 pack");
}

#[test]
fn merged_libraries_have_the_callers_from_all_applications() {
    assert_eq!(
        rows(&Recording::office().saved(), "opreport -cn -m lib -i pack"),
        [
            "200 44.4444 editor draw",
            "250 55.5556 mailer send",
            "450 100.000 libz.so pack",
            "450 100.000 libz.so pack [self]"
        ]
    );
}

#[test]
fn the_sample_tree_alone_gives_the_same_graph() {
    let scratch = Scratch::default();
    Program::layers(&scratch).recording().save(&scratch);
    let from_stacks = rows(&scratch, "opreport -cng");
    assert!(
        from_stacks.contains(&"700 70.0000 layers.c:8 leaf".to_owned()),
        "{from_stacks:?}"
    );
    scratch.sh("rm oprofile_data/samples/current/profile");
    assert_eq!(rows(&scratch, "opreport -cng"), from_stacks);
}
