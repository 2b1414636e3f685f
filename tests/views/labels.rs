//! Every key of a label is a word of specifications and a value of `--by`, in every format. The tests
//! go through all keys, so they also hold for one that is added.

use profile::{LabelKey, Labels, Slice};
use test_support::{Scratch, need_programs};

use crate::fixture::{Recording, assert_holds, rows};
use crate::sessions::*;

fn two_values(key: LabelKey) -> [&'static str; 2] {
    match key.fixed_values() {
        [first, second, ..] => [first, second],
        _ if key == LabelKey::Latency => ["1ms..1.2ms", "5ms..6ms"],
        _ => ["first", "second"],
    }
}

/// Three samples in `f` with the first value of each key, and one in `g` with the second.
fn labelled() -> Scratch {
    let mut recording = Recording::lasting(0, 20);
    for (value, function, count) in [(0, "main f", 3), (1, "main g", 1)] {
        let labels = Labels::from_iter(LabelKey::ALL.map(|key| (key, two_values(key)[value])));
        recording.stamp = Some((Slice::around(recording.run.unwrap().0, 0), labels));
        recording.add("app", function, count);
    }
    recording.saved()
}

#[test]
fn each_key_selects_and_groups_in_each_format() {
    let scratch = labelled();
    for key in LabelKey::ALL {
        let (name, [first, second]) = (key.name(), two_values(key));
        assert_eq!(
            folded(&scratch, &format!("{name}:{second}")),
            ["app;main;g 1"]
        );
        let by = format!("--by={name}");
        let expected = [
            format!("3 75.0000 {first} f"),
            format!("1 25.0000 {second} g"),
        ];
        assert_eq!(rows(&scratch, &format!("opreport -l -n {by}")), expected);
        let xml = scratch.sh(&format!("opreport --xml {by}")).stdout;
        assert_holds(&xml, &[&format!("value=\"{second}\"")]);
        assert_eq!(
            folded(&scratch, &by)[0],
            format!("{name}:{first};app;main;f 3")
        );
        assert!(
            flame_titles(&scratch, &by).contains(&format!("{name}:{first} (3 samples, 75.00%)"))
        );
        assert_eq!(
            json(&scratch, &by)["profiles"][0]["by"]["groups"][1]["value"],
            second
        );
        if need_programs(&["go"]) {
            assert_holds(
                &go_pprof(&scratch, &by, "-raw"),
                &[&format!("{name}:[{second}]")],
            );
        }
    }
}

#[test]
fn the_page_takes_its_labels_from_its_data() {
    let data = page_data(&labelled(), "");
    for (index, key) in LabelKey::ALL.into_iter().enumerate() {
        assert_eq!(data["labels"][index]["key"], key.name());
        let series = data["cells"][0]["series"].as_array().unwrap().iter();
        let values = Vec::from_iter(series.map(|series| &series["labels"][key.name()]));
        assert_eq!(values, two_values(key));
    }
}
