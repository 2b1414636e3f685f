//! Any profile specification is refused, or selects a part of a profile.

#![no_main]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;

use analysis::{Filter, Request, Scope};
use profile::{LabelKey, Labels, Profile, Slice, Stamp, State};
use symbols::{Locator, Search};

static PROFILE: LazyLock<Profile> = LazyLock::new(|| {
    let file = include_bytes!("../../crates/sampledb/tests/files/version-1.profile");
    let mut profile = sampledb::file::read(&file[..]).unwrap().profile;
    let origin = profile.runs.first().map_or(0, |run| run.started);
    for (second, sample) in (0..).zip(Vec::from_iter(profile.samples())) {
        let state = State::ALL[second as usize % State::ALL.len()];
        let (thread, cgroup) = (format!("t{second}"), format!("/a/{second}"));
        let labels = Labels::default()
            .with(LabelKey::Thread, thread)
            .with(LabelKey::Cgroup, cgroup)
            .with(LabelKey::State, state.name());
        let stamp = Stamp {
            slice: profile.add_slice(Some(Slice::around(origin, second * 1_000_000_000))),
            labels: profile.add_labels(&labels),
        };
        profile.add_cell(sample.context, sample.stack, stamp, 1);
    }
    profile
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let words = data.split(|&byte| byte == b' ' || byte == 0);
    let words: Vec<_> = words
        .map(|word| OsString::from_vec(word.to_vec()))
        .collect();
    let Ok(request) = Request::parse(&words, |_| None) else {
        return;
    };
    let locator = Locator::new(Search::default(), &[]).unwrap();
    for spec in request.second.iter().chain([&request.first]) {
        let mut profile = PROFILE.clone();
        let cut = Scope::cut(spec, &mut [&mut profile], 0);
        if let Some(window) = cut.ok().and_then(|(scope, _)| scope.window) {
            assert!(!window.covered.is_empty() && window.recorded.start <= window.covered.start);
        }
        let part = Filter::new(spec, false, &profile, &locator).extract();
        assert!(part.total() <= PROFILE.total());
    }
});
