//! `opreport --by`, as text and as XML.

use test_support::{Scratch, need_programs};

use crate::fixture::{Recording, assert_holds, refusal, rows};
use crate::service::{many_threads, odd_labels, service, waiting};
use crate::xml::query;

/// The lines that opreport prints on a terminal.
#[track_caller]
fn on_terminal(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let command = format!("script -qec 'opreport {arguments} 2>/dev/null' /dev/null");
    let shown = scratch.sh(&command).stdout;
    shown.lines().map(str::to_owned).collect()
}

#[test]
fn each_value_has_a_row_with_its_share_of_the_whole() {
    let scratch = service().saved();
    let expected = "\
samples  %        thread
6000     60.0000  worker-1
3000     30.0000  worker-2
960       9.6000  db
40        0.4000  janitor
";
    assert!(
        scratch
            .sh("opreport --by=thread")
            .stdout
            .ends_with(expected)
    );
    let lines = |flags| rows(&scratch, &format!("opreport -n --by=cgroup {flags}"));
    assert_eq!(
        lines("-t 10 -r"),
        ["3000 30.0000 /webmail", "6000 60.0000 /web/a"]
    );
    assert_eq!(lines("-i sweep,query"), ["960 96.0000 /", "40 4.0000 /web"]);
    assert_eq!(lines("-a '*/web' -x")[1], "40 6040 0.6623 100.000 /web");
}

#[test]
fn functions_are_listed_for_each_value() {
    let scratch = service().saved();
    let expected = "\
samples  %        thread    image name               symbol name
3000     33.1858  worker-1  web                      parse
3000     33.1858  worker-1  web                      serve
3000     33.1858  worker-2  libz.so                  pack
40        0.4425  janitor   web                      sweep
";
    let report = scratch.sh("opreport -l --by=thread image:/apps/web").stdout;
    assert!(report.ends_with(expected), "{report}");
    assert_eq!(
        rows(
            &scratch,
            "opreport -n --inclusive --by=thread -i serve 'thread:w*'"
        ),
        [
            "3000 33.3333 6000 66.6667 worker-1 serve",
            "0 0 3000 33.3333 worker-2 serve"
        ]
    );
    assert_eq!(
        rows(&scratch, "opreport -nd --by=cgroup thread:janitor"),
        ["00400400 40 100.000 /web sweep", "00400404 40 100.000"]
    );
}

#[test]
fn each_value_has_the_call_graph_that_selecting_it_gives() {
    let scratch = service().saved();
    let divided = rows(&scratch, "opreport -nc --by=thread image:/apps/web");
    for thread in ["worker-1", "worker-2", "janitor"] {
        let count_and_name = |line: &String| {
            let words = Vec::from_iter(line.split(' ').filter(|&word| word != "[self]"));
            (words[0].to_owned(), words[words.len() - 1].to_owned())
        };
        let alone = rows(&scratch, &format!("opreport -nc thread:{thread}"));
        let own = divided.iter().filter(|line| line.contains(thread));
        assert!(alone.len() > 5);
        assert_eq!(
            Vec::from_iter(own.map(count_and_name)),
            Vec::from_iter(alone.iter().map(count_and_name))
        );
    }
}

#[test]
fn two_hundred_threads_of_two_processes_are_as_many_rows_with_names() {
    let scratch = many_threads().saved();
    let lines = rows(&scratch, "opreport --by=tid");
    assert_eq!(lines.len(), 3 + 200);
    assert_eq!(lines[2], "samples % tid tgid thread");
    assert_eq!(lines[3], "201 0.9901 1199 1100 pool-199");
    assert_eq!(lines[201], "3 0.0148 1001 1000 pool-1");
    let lines = |flags| rows(&scratch, &format!("opreport -n {flags}"));
    assert_eq!(
        lines("--by=tgid"),
        ["15150 74.6305 1100 second", "5150 25.3695 1000 first"]
    );
    assert_eq!(lines("--by=cpu"), ["10100 49.7537 0", "10200 50.2463 1"]);
    assert_eq!(
        lines("--by=thread tid:1005"),
        ["6 85.7143 pool-5", "1 14.2857 starter"]
    );
}

#[test]
fn ids_without_labels_go_by_their_programs() {
    let mut recording = Recording::new();
    recording.task = Some((5, 6));
    let scratch = recording.add("old", "main", 3).saved();
    assert_eq!(
        rows(&scratch, "opreport -n --by=tid"),
        ["3 100.000 6 5 old"]
    );
    assert_holds(&refusal(&scratch, "opreport --by=cpu"), &["--separate-cpu"]);
    assert_holds(
        &refusal(&scratch, "opreport --by=host"),
        &["thread, cgroup, state"],
    );
}

#[test]
fn states_have_their_seconds() {
    assert_eq!(
        rows(&waiting().saved(), "opreport --by=state thread:worker")[4..],
        [
            "samples % seconds state",
            "1200 60.0000 1.200 blocked",
            "600 30.0000 0.600 running",
            "200 10.0000 0.200 ready",
        ]
    );
}

#[test]
fn a_histogram_leads_to_a_short_burst_that_is_never_the_hottest() {
    if !need_programs(&["script"]) {
        return;
    }
    let scratch = service().saved();
    let lines = on_terminal(&scratch, "--by=time image:/apps/web");
    assert_eq!(
        lines[2],
        "Intervals of 0.400 s; time:FROM..TO zooms in, down to 0.020 s"
    );
    assert_eq!(lines.len(), 4 + 50);
    assert_eq!(
        lines[4],
        "180       1.9912  0.000..0.400    ##################    parse (67%)"
    );
    let marked = Vec::from_iter(lines.iter().filter(|line| line.contains("sweep")));
    assert_eq!(marked.len(), 2, "{lines:#?}");
    assert_holds(
        marked[0],
        &["12.000..12.400", "serve (60%), unusual: sweep (10%)"],
    );
    assert_holds(marked[1], &["12.400..12.800"]);

    let lines = on_terminal(&scratch, "-n --by=time -i sweep time:12..12.8");
    let marked = Vec::from_iter(lines.iter().filter(|line| line.contains("sweep")));
    assert_eq!((lines.len(), marked.len()), (40, 8));
    assert_holds(marked[0], &["12.320..12.340"]);
    assert_holds(marked[7], &["12.460..12.480"]);
}

#[test]
fn a_script_gets_every_slice_and_the_gaps_of_a_run_but_not_those_between_runs() {
    let scratch = Scratch::default();
    for (build, delay, function) in [(1, 0, "early"), (2, 3_600_000, "late")] {
        let mut recording = Recording::lasting(delay, 50);
        recording.build = build;
        recording.at(0, "t", "/").add("app", function, 3);
        recording.at(40, "t", "/").add("app", function, 2);
        recording.save(&scratch);
    }
    assert_eq!(
        rows(&scratch, "opreport -n --by=time session:current,previous"),
        [
            "3 30.0000 0.000..0.020 early (100%)",
            "0 0 0.020..0.040",
            "2 20.0000 0.040..0.060 early (100%)",
            "3 30.0000 3600.000..3600.020 late (100%)",
            "0 0 3600.020..3600.040",
            "2 20.0000 3600.040..3600.050 late (100%)",
        ]
    );
}

#[test]
fn intervals_hold_equally_many_slices_of_mixed_widths() {
    let mut recording = Recording::lasting(0, 30_000);
    for time in (0..30_000).step_by(20) {
        recording.at(time, "t", "/").add("app", "steady", 1);
    }
    recording.profile.bound_timeline();
    let lines = rows(&recording.saved(), "opreport -n --by=time");
    assert!(lines.len() == 750 && lines.iter().all(|line| line.starts_with("2 ")));
}

#[test]
fn values_are_compared_between_two_sides() {
    let scratch = service().saved();
    let both = "{ time:..1 } { time:12..13 }";
    assert_eq!(
        rows(&scratch, &format!("opreport -n --by=thread {both}")),
        [
            "300 61.2245 +187.7551 worker-1",
            "150 30.6122 +187.7551 worker-2",
            "40 8.1633 +++ janitor",
            "960 --- --- db",
        ]
    );
    assert_eq!(
        rows(
            &scratch,
            &format!("opreport -ln --by=thread -x image:/apps/web {both}")
        ),
        [
            "300 --- --- worker-1 parse",
            "300 88.2353 +++ worker-1 serve",
            "40 11.7647 +++ janitor sweep"
        ]
    );
}

#[test]
fn xml_has_an_element_for_each_value() {
    if !need_programs(&["xmllint"]) {
        return;
    }
    let scratch = service().saved();
    for (flags, xpath, expected) in [
        ("--by=thread", "count(//group)", "4"),
        ("--by=thread", "//options/@by", "thread"),
        (
            "-d --by=thread",
            "//group[@value=\"janitor\"]/binary/count",
            "40",
        ),
        ("-c --by=cgroup", "sum(//group/count)", "10000"),
        ("--by=time time:1..2", "//group[last()]/@to", "2.000"),
        ("time:1.005..2", "//options/@time", "1.000..2.000"),
    ] {
        assert_eq!(query(&scratch, flags, xpath), expected, "{flags}");
    }
    let xpath = "//group[@value=1150][@pid=1100]/@name";
    assert_eq!(
        query(&many_threads().saved(), "--by=tid", xpath),
        "pool-150"
    );
}

#[test]
fn names_stay_text() {
    let scratch = odd_labels().saved();
    let spelled = r#"<a&"\u{1b}[2J;\n 12"#;
    for flags in ["--by=thread", "-l --by=cgroup", "-c --by=tid"] {
        assert_holds(&scratch.sh(&format!("opreport {flags}")).stdout, &[spelled]);
    }
    assert_holds(&refusal(&scratch, "opreport thread:x"), &[spelled]);
    let header = scratch.sh("opreport thread:$'<a&\"\\e*'").stdout;
    assert_holds(&header, &[r#"thread:<a&"\u{1b}*"#]);
    if need_programs(&["xmllint"]) {
        assert_eq!(query(&scratch, "--by=thread", "//group/@value"), spelled);
    }
}
