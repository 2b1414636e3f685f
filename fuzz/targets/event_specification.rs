//! Any event specification is refused, or gives an event that a sample file can be named after.

#![no_main]

use std::io;
use std::sync::LazyLock;

use events::{CpuType, Encoding, Host, Opener, Purpose};

struct Willing;

impl Opener for Willing {
    fn try_open(&self, _: &Encoding, _: Option<u64>) -> io::Result<()> {
        Ok(())
    }
}

static HOSTS: LazyLock<[Host; 4]> = LazyLock::new(|| {
    ["i386/skylake", "ppc64/power9", "s390/z13", "timer"]
        .map(|id| Host::of_type(CpuType::find(id).unwrap()))
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, text)) = data.split_first() else {
        return;
    };
    let specs: Vec<_> = String::from_utf8_lossy(text)
        .split(',')
        .map(str::to_owned)
        .collect();
    let purpose = match choice / 4 % 3 {
        0 => Purpose::Count,
        kind => Purpose::Sample {
            callgraph: kind == 2,
        },
    };
    match events::choose(&specs, purpose, &HOSTS[usize::from(choice % 4)], &Willing) {
        Ok(choices) => {
            for event in choices.events.iter().map(|choice| &choice.event) {
                assert!(
                    !event.name.is_empty() && !event.name.contains(['.', '/']),
                    "{event:?}"
                );
                assert!(
                    event.count > 0 || matches!(purpose, Purpose::Count),
                    "{event:?}"
                );
            }
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
