//! Any profile specification is refused, or selects a part of a profile. Any text can be the name of
//! a function, and a name in a filter.

#![no_main]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;

use analysis::{
    Filter, NamedCode, Naming, Query, Request, SampleSelection, Scope, SelectionInput, SymbolFilter,
};
use profile::*;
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
            .with(LabelKey::Waker, format!("t{second} (pid {second}) in f"))
            .with(LabelKey::Latency, Latency::of(second * 1000).to_string())
            .with(LabelKey::State, state.name());
        let stamp = Stamp {
            slice: profile.add_slice(Some(Slice::around(origin, second * 1_000_000_000))),
            labels: profile.add_labels(&labels),
        };
        profile.add_cell(sample.context, sample.stack, stamp, 1);
    }
    profile
});

/// Filters a profile whose one function is called `name`.
fn filter_functions(name: &str, list: &str, locator: &Locator) {
    let mut profile = Profile::default();
    let event = profile.add_event(Event::default());
    let image = Image::new("/absent", ImageKind::File, Identity::BuildId(vec![1; 20]));
    let function = Function {
        start: Offset(16),
        size: 16,
        address: LinkAddr(16),
        name: name.to_owned(),
    };
    let frame = profile.add_frame((image, Offset(16), Some(function)));
    let stack = profile.stacks.push(StackId::ROOT, frame);
    profile.add_samples(Context::new(event, frame.image), stack, 1);
    let (scope, query) = (Scope::default(), &Query::new(Default::default()));
    let selection = SampleSelection::new(SelectionInput {
        profile,
        scope,
        query,
        locator,
    });
    let filter = SymbolFilter::new(list.split(',').map(str::to_owned).collect(), Vec::new());
    let code = NamedCode::new(
        &selection,
        locator,
        &Naming {
            filter,
            ..Naming::default()
        },
    );
    assert!(code.functions.iter().any(|f| f.is_selected) || !code.unmatched.included.is_empty());
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let locator = Locator::new(Search::default(), &[]).unwrap();
    if let Some((name, list)) = String::from_utf8_lossy(data).split_once('\0') {
        filter_functions(name, list, &locator);
    }
    let words = data.split(|&byte| byte == b' ' || byte == 0);
    let words: Vec<_> = words
        .map(|word| OsString::from_vec(word.to_vec()))
        .collect();
    let Ok(request) = Request::parse(&words, |_| None) else {
        return;
    };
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
