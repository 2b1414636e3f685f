//! Any profile specification is refused, or selects a part of a profile.

#![no_main]

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::sync::LazyLock;

use profile::Profile;
use report::{Filter, Request};
use symbols::{Locator, Search};

static PROFILE: LazyLock<Profile> = LazyLock::new(|| {
    let file = include_bytes!("../../crates/sampledb/tests/files/version-1.profile");
    sampledb::file::read(&file[..]).unwrap().profile
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let words = data.split(|&byte| byte == b' ' || byte == 0);
    let words: Vec<_> = words
        .map(|word| OsString::from_vec(word.to_vec()))
        .collect();
    let Ok(request) = Request::parse(&words) else {
        return;
    };
    let locator = Locator::new(Search::default(), &[]).unwrap();
    for spec in request.second.iter().chain([&request.first]) {
        let part = Filter::new(spec, false, &PROFILE, &locator).extract();
        assert!(part.total() <= PROFILE.total());
    }
});
