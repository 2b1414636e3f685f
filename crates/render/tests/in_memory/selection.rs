//! Which samples a specification selects.

use analysis::{CallerInfo, Dependents, Filter, Query, SampleSelection};

use crate::fixture::{OFFICE, locator, profile, query, request, select, whole};

fn total(selection: &SampleSelection) -> u64 {
    selection.samples.iter().map(|sample| sample.count).sum()
}

#[test]
fn patterns_select_by_application_or_by_image() {
    for (words, expected) in [
        ("", 1000),
        ("*/editor", 700),
        ("*/libz", 450),
        ("*/libz */mailer", 500),
        ("editor", 0),
        ("image:*/libz", 0),
        ("lib-image:*/editor", 500),
        ("image:*/mailer lib-image:*/lib?", 250),
        ("image-exclude:*/libz", 550),
        ("image-exclude:*/[e]ditor", 300),
    ] {
        let selection = select(profile(OFFICE), &query(words));
        assert_eq!(total(&selection), expected, "{words}");
        assert_eq!(selection.is_empty(), expected == 0, "{words}");
    }
}

#[test]
fn tags_select_events_and_tasks() {
    let text = "a f tgid=5 tid=5 cpu=0 1; a f tgid=5 tid=6 cpu=1 2; a f 4;
                a f event=MISSES count=7 mask=16 8";
    for (words, expected) in [
        ("tgid:5", 3),
        ("tid:6,9", 2),
        ("cpu:0", 1),
        ("cpu:0,all", 15),
        ("tgid:5 cpu:1", 2),
        ("event:TIMER", 7),
        ("count:7", 8),
        ("unit-mask:0x10", 8),
        ("event:TIMER count:7", 0),
    ] {
        let selection = select(profile(text), &query(words));
        assert_eq!(total(&selection), expected, "{words}");
    }
}

#[test]
fn excluding_dependents_leaves_each_application_its_own_image() {
    let total = |words, dependents| {
        total(&select(
            profile(OFFICE),
            &Query {
                dependents,
                ..query(words)
            },
        ))
    };
    assert_eq!(total("", Dependents::Excluded), 550);
    assert_eq!(total("*/libz", Dependents::Excluded), 0);
    assert_eq!(total("", Dependents::AsLastResort), 550);
    assert_eq!(total("*/libz", Dependents::AsLastResort), 450);
}

#[test]
fn an_extract_has_whole_stacks_and_only_their_images() {
    let spec = request("image:*/mailer lib-image:*/libz").unwrap().first;
    let part = Filter::new(&spec, false, &profile(OFFICE), &locator()).extract();
    let samples = part.samples();
    let samples = samples.map(|sample| (part.stacks.frames(sample.stack).count(), sample.count));
    assert_eq!(Vec::from_iter(samples), [(3, 250)]);
    let paths = part.images().map(|(_, image)| image.path.to_str().unwrap());
    assert_eq!(Vec::from_iter(paths), ["/apps/mailer", "/apps/libz"]);
}

#[test]
fn a_selection_knows_how_whole_its_stacks_are() {
    assert_eq!(whole("a f 1; a g 1").stacks(), CallerInfo::Absent);
    let selection = whole("a main f 5; a cut g f 2; a f 1");
    assert_eq!(selection.stacks(), CallerInfo::Recorded);
    assert_eq!(selection.share_of_cut_stacks(), 0.375);
}
