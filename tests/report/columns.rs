//! Reports with a column for each event, process, thread or CPU.

use crate::fixture::{Recording, assert_holds, refusal, rows};

/// Threads 10 and 11 of process 10 and thread 20 of process 20, on two CPUs.
pub fn threads() -> Recording {
    let mut recording = Recording::new();
    for (task, cpu, function, count) in [
        ((10, 10), 0, "main", 1),
        ((10, 11), 0, "work", 20),
        ((10, 11), 1, "work", 30),
        ((20, 20), 1, "work", 400),
    ] {
        (recording.task, recording.cpu) = (Some(task), Some(cpu));
        recording.add("pool", function, count);
    }
    recording
}

/// One application has all the time, and another all the page faults.
pub fn two_events() -> Recording {
    let mut recording = Recording::new();
    recording.add("adder", "main add", 90);
    (recording.event.name, recording.event.count) = ("VERY_MANY_PAGE_FAULTS".into(), 1);
    recording.add("toucher", "main touch", 7);
    recording
}

#[test]
fn merging_leaves_one_axis() {
    let scratch = threads().saved();
    for (words, header, row) in [
        ("-m tgid", "Samples on CPU 1", "20 100.000 430 100.000 work"),
        (
            "-m tid,cpu",
            "Processes with a thread group ID of 20",
            "50 100.000 400 100.000 work",
        ),
        (
            "-m cpu tid:10,11",
            "Processes with a thread ID of 11",
            "0 0 50 100.000 work",
        ),
        (
            "-m cpu tid:10,20",
            "Processes with a thread ID of 20",
            "0 0 400 100.000 work",
        ),
        ("-m all cpu:1", "count 100000", "430 100.000 work"),
    ] {
        let lines = rows(&scratch, &format!("opreport -l -i work {words}"));
        let [.., last_header, _titles, only_row] = &lines[..] else {
            panic!("{lines:?}")
        };
        assert!(last_header.ends_with(header), "{words}: {lines:?}");
        assert_eq!(only_row, row, "{words}");
    }
}

#[test]
fn two_axes_are_refused_with_a_way_out() {
    assert_holds(
        &refusal(&threads().saved(), "opreport -m tid"),
        &[
            "parameter tgid with values:\ntgid:10,tgid:20,\nwhich conflicts with parameter cpu.\n\
           Suggestion: specify tgid: or --merge tgid",
        ],
    );
}

#[test]
fn unit_masks_merge_and_counts_do_not() {
    let mut recording = Recording::new();
    for (mask, count) in [(1, 5000), (2, 5000), (2, 20_000)] {
        (recording.event.unit_mask, recording.event.count) = (mask, count);
        recording.add("app", "main", count / 1000);
    }
    let scratch = recording.saved();
    let lines = rows(&scratch, "opreport -l -m unitmask");
    assert_holds(&lines[1], &["0x02 (No unit mask) count 20000"]);
    assert_holds(&lines[2], &["0x03 (multiple flags) count 5000"]);
    assert_eq!(lines[4], "20 100.000 10 100.000 main");
    assert_eq!(
        rows(&scratch, "opreport -ln unit-mask:0x2 count:5000"),
        ["5 100.000 main"]
    );
}

#[test]
fn a_threshold_spares_what_is_hot_in_any_column() {
    let scratch = two_events().saved();
    let summary = rows(&scratch, "opreport -t 50");
    assert_eq!(summary[3], "TIMER:100000|VERY_MANY_PAGE...|");
    assert_eq!(
        summary[5..],
        ["90 100.000 0 0 adder", "0 0 7 100.000 toucher"]
    );
    for flags in ["-l", "-c"] {
        let lines = rows(&scratch, &format!("opreport -n {flags} -t 50"));
        assert!(
            lines.contains(&"0 0 7 100.000 toucher touch".to_owned()),
            "{lines:?}"
        );
    }
}

#[test]
fn thousands_of_threads_get_rows_and_no_columns_of_text() {
    let mut recording = Recording::new();
    for tid in 1..=1001 {
        recording.task = Some((1, tid));
        recording.add("app", "main work", 1);
    }
    let scratch = recording.saved();
    for command in ["opreport", "opreport -c", "opannotate -a"] {
        assert_holds(
            &refusal(&scratch, command),
            &["each of 1001 threads", "--merge=tgid", "--by=tid"],
        );
    }
    assert_eq!(
        rows(&scratch, "opreport -ln --merge=tgid"),
        ["1001 100.000 work"]
    );
    assert_eq!(rows(&scratch, "opreport -n --by=tid").len(), 1001);
    let json = scratch.sh("opreport --format=json").stdout;
    assert_holds(&json, &[&format!(r#""samples":[{}1]"#, "1,".repeat(1000))]);
}
