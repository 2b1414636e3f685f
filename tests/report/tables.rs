//! The layout and the arithmetic of the summary and the symbol list.

use test_support::SymbolReport;

use crate::fixture::{Recording, assert_holds, layers, rows};

const HEADER: &str = "CPU: Test CPU, speed 2000 MHz (estimated)
Counted TIMER events (CPU time) with a unit mask of 0x00 (No unit mask) count 100000
";

#[test]
fn the_summary_nests_libraries_under_applications() {
    let ran = Recording::office()
        .saved()
        .sh("opreport --session-dir=oprofile_data");
    let expected = "     TIMER:100000|
  samples|      %|
------------------
      700 70.0000 editor
\t     TIMER:100000|
\t  samples|      %|
\t------------------
\t      500 71.4286 editor
\t      200 28.5714 libz.so
      300 30.0000 mailer
\t     TIMER:100000|
\t  samples|      %|
\t------------------
\t      250 83.3333 libz.so
\t       50 16.6667 mailer
";
    assert_eq!(ran.stdout, format!("{HEADER}{expected}"));
    assert_eq!(ran.stderr, "");
}

#[test]
fn summary_flags() {
    let scratch = Recording::office().saved();
    assert_eq!(
        rows(&scratch, "opreport -n -m lib -f"),
        [
            "500 50.0000 /apps/editor",
            "450 45.0000 /apps/libz.so",
            "50 5.0000 /apps/mailer"
        ]
    );
    assert_eq!(
        rows(&scratch, "opreport -nxr"),
        ["50 9.0909 mailer", "500 90.9091 editor"]
    );
    assert_eq!(
        rows(&scratch, "opreport -n -% -t 31%"),
        [
            "700 70.0000 editor",
            "500 50.0000 editor",
            "200 20.0000 libz.so"
        ]
    );
}

#[test]
fn the_symbol_list_needs_no_binary() {
    let ran = Recording::office()
        .saved()
        .sh("opreport -law --session-dir=oprofile_data");
    let expected = "\
vma      samples  cum. samples  %        cum. %     image name               app name                 symbol name
00400200 400      400           40.0000  40.0000    editor                   editor                   draw
00400100 250      650           25.0000  65.0000    libz.so                  mailer                   pack
00400100 200      850           20.0000  85.0000    libz.so                  editor                   pack
00400100 100      950           10.0000  95.0000    editor                   editor                   main
00400200 50       1000           5.0000  100.000    mailer                   mailer                   send
";
    assert_eq!(ran.stdout, format!("{HEADER}{expected}"));
    assert_eq!(ran.stderr, "");
}

#[test]
fn symbol_filters_rescale_and_a_threshold_does_not() {
    let scratch = Recording::office().saved();
    assert_eq!(
        rows(
            &scratch,
            "opreport -ln -i draw,main,send -e send /apps/editor"
        ),
        ["400 80.0000 draw", "100 20.0000 main"]
    );
    assert_eq!(
        rows(&scratch, "opreport -ln -t 1 -t 30"),
        ["400 40.0000 editor draw"]
    );
}

#[test]
fn rows_sort_by_any_key() {
    let scratch = Recording::office().saved();
    for (flags, expected) in [
        ("-s symbol", "400 100 250 200 50"),
        ("-s symbol -r", "50 200 250 100 400"),
        ("-s image,symbol", "400 100 250 200 50"),
        ("-s app-name", "400 200 100 250 50"),
        ("-s vma", "250 200 100 400 50"),
    ] {
        let counts = rows(&scratch, &format!("opreport -ln {flags} | cut -d' ' -f1"));
        assert_eq!(counts.join(" "), expected, "{flags}");
    }
}

#[test]
fn names_are_demangled_after_they_are_filtered() {
    let name = "_Z3sumRKSt6vectorIiSaIiEE";
    let scratch = Recording::new()
        .add("app", name, 3)
        .add("app", "main", 1)
        .saved();
    for (mode, expected) in [
        ("none", name),
        (
            "normal",
            "sum(std::vector<int, std::allocator<int> > const&)",
        ),
        ("smart", "sum(vector<int> const&)"),
    ] {
        let listed = rows(&scratch, &format!("opreport -ln -D {mode} -i {name}"));
        assert_eq!(listed, [format!("3 100.000 {expected}")]);
    }
    assert_eq!(rows(&scratch, &format!("opreport -cn -i {name}")).len(), 2);
}

#[test]
fn details_have_each_address_with_its_line() {
    let listed = rows(&layers(), "opreport -dgn | cut -c11-");
    let expected = [
        "00 70.0000 layers.c:8 leaf",
        "600 85.7143 layers.c:10",
        "100 14.2857 layers.c:5",
        "00 30.0000 layers.c:14 middle",
        "300 100.000 layers.c:15",
    ];
    assert_eq!(listed, expected);
}

#[test]
fn every_view_has_the_same_total() {
    let big = u64::from(u32::MAX);
    let scratch = Recording::office()
        .add("editor", "main ?", big)
        .add("editor", "main gone.so:?", big)
        .saved();
    let total = 2 * big + 1000;
    for flags in ["-l", "--inclusive", "-l -m all"] {
        let report = SymbolReport::parse(&scratch.sh(&format!("opreport -n {flags}")).stdout);
        assert_eq!(report.total(), total, "{flags}");
    }
    let sum = |script: &str| {
        rows(&scratch, script)
            .iter()
            .map(|n| n.parse::<u64>().unwrap())
            .sum::<u64>()
    };
    assert_eq!(sum("opreport -n | awk '!/^\\t/ { print $1 }'"), total);
    assert_eq!(sum("opreport -nd | awk '/^ / { print $2 }'"), total);
    assert_eq!(sum("opreport -nc | awk '/self/ { print $1 }'"), total);
    assert_eq!(
        sum("opreport -X | grep -A2 '<symbol ' | sed -n 's|</count>||p'"),
        total
    );
}

#[test]
fn the_event_line_tells_of_a_stand_in() {
    let mut recording = Recording::new();
    recording.event.stands_in_for = Some("CPU_CLK_UNHALTED".into());
    let scratch = recording.add("app", "main", 1).saved();
    for name in ["TIMER", "CPU_CLK_UNHALTED"] {
        assert_holds(
            &scratch.sh(&format!("opreport event:{name}")).stdout,
            &["Counted TIMER events (CPU time; sampled in place of CPU_CLK_UNHALTED) with"],
        );
    }
    let from_tree = scratch
        .sh("rm oprofile_data/samples/current/profile; opreport")
        .stdout;
    assert_holds(&from_tree, &["\nProfiling through timer interrupt\n"]);
}
