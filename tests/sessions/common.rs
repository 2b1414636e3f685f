//! A program to profile, and sessions of it.

use std::collections::BTreeMap;

use profile::{
    Cell, Context, Event, Frame, Identity, Image, ImageKind, LabelKey, Offset, Profile, Run,
    StackId,
};
use sampledb::{Claim, SessionStore};
use test_support::{Scratch, SymbolReport};

pub const SHARES: [(&str, f64); 3] = [("half", 50.0), ("third", 30.0), ("fifth", 20.0)];

/// A directory with the program `spin`, built in `obj/` from the sources in `src/`.
pub fn with_spin() -> Scratch {
    let scratch = Scratch::default();
    scratch.sh(
        "mkdir src obj; cp $WORKLOADS/spin.c $WORKLOADS/burn.h src; cd obj
         cc -O1 -g -fno-omit-frame-pointer -Wl,--build-id -pthread ../src/spin.c -o ../spin",
    );
    scratch
}

/// The same, with a session of its call stacks.
pub fn recorded() -> Scratch {
    let scratch = with_spin();
    scratch.sh("operf --unwind=fp -e TIMER:500000 ./spin 200");
    scratch
}

pub fn symbols(scratch: &Scratch, words: &str) -> SymbolReport {
    SymbolReport::parse(&scratch.sh(&format!("opreport -l {words}")).stdout)
}

pub fn read(scratch: &Scratch, name: &str) -> sampledb::Session {
    let location = SessionStore::directory(scratch.path("oprofile_data"));
    location.open(name.as_ref()).unwrap()
}

/// The sum of the cells for each `key`.
pub fn sums_by<K: Ord>(profile: &Profile, key: impl Fn(Cell) -> K) -> BTreeMap<K, u64> {
    let mut sums = BTreeMap::new();
    for cell in profile.cells() {
        *sums.entry(key(cell)).or_default() += cell.sample.count;
    }
    sums
}

pub fn by_thread_name(profile: &Profile) -> BTreeMap<String, u64> {
    sums_by(profile, |cell| {
        let name = profile.labels(cell.stamp.labels).get(LabelKey::Thread);
        name.unwrap().to_owned()
    })
}

/// A finished run of the application `/gone/app`, with samples at the start of each image.
pub fn invented(samples: &[(Image, u64)]) -> Profile {
    let mut profile = Profile::default();
    let event = profile.add_event(Event {
        name: "TIMER".into(),
        unit: profile::Unit::CpuTime,
        count: 100_000,
        ..Event::default()
    });
    let app = profile.add_image(gone("/gone/app"));
    for (image, count) in samples {
        let (image, offset) = (profile.add_image(image.clone()), Offset(0));
        let stack = profile.stacks.push(StackId::ROOT, Frame { image, offset });
        profile.add_samples(Context::new(event, app), stack, *count);
        profile.books.received += count;
    }
    profile.runs.push(Run {
        finished: true,
        ..Run::default()
    });
    profile
}

pub fn gone(path: &str) -> Image {
    Image::new(path, ImageKind::File, Identity::Unavailable)
}

/// Makes `profile` the current session, with `object` as the code of any JIT image.
pub fn store(scratch: &Scratch, profile: &Profile, object: &[u8]) {
    let claim = Claim::new(Some(&scratch.path("oprofile_data"))).unwrap();
    let mut writer = claim
        .begin(sampledb::SessionOptions::default(), profile)
        .unwrap();
    for (_, image) in profile.images() {
        if matches!(image.kind, ImageKind::Jit { .. }) {
            writer.add_jit_object(image, object).unwrap();
        }
    }
    writer.complete("operf.log").unwrap();
}

/// Runs a script that must fail with status 1, and not by a panic. Returns its stderr.
#[track_caller]
pub fn refusal(scratch: &Scratch, script: &str) -> String {
    let ran = scratch.try_sh(script);
    assert_eq!(ran.status, Some(1), "{script}: {ran:?}");
    ran.stderr
}

/// Opens the directory to other users, and copies `tools` to `bin/` for them.
pub fn lend(scratch: &Scratch, tools: &str) {
    scratch.sh(&format!(
        "mkdir bin; cp $(type -p {tools}) bin; chmod 755 . bin bin/*"
    ));
}

/// The words that run a command as `user`.
pub fn as_user(user: u32) -> String {
    format!("setpriv --reuid={user} --regid={user} --clear-groups")
}
