//! Whatever file a process maps, the recorder can name and unwind its samples, and keeps them all.

#![no_main]

use decode::{Aggregator, Change, Config, Nameless, Sample, ThreadId};
use profile::{Event, EventId, Identity, Image, ImageKind, Offset, Profile, RuntimeAddr};
use symbols::FunctionTable;
use unwind::{Backing, Code, ImageBytes, Mapping, UserState};

const BASE: u64 = 0x1000_0000;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let offsets = (0..data.len() as u64).step_by(37);
    let functions = FunctionTable::of_bytes(data);
    for offset in offsets.clone() {
        if let Some(function) = functions.at(Offset(offset)) {
            assert!(offset - function.start.0 < function.size);
        }
    }

    let image = Image::new("/a", ImageKind::File, Identity::Unrecorded);
    let mapping = Mapping {
        start: RuntimeAddr(BASE),
        end: RuntimeAddr(BASE + data.len() as u64),
        offset: Offset(0),
        code: Code::new(
            Backing::Image(image, ImageBytes::Bytes(data.into())),
            1,
            None,
        ),
    };
    let mut aggregator = Aggregator::new(Config {
        events: vec![Event::default()],
        ..Config::default()
    });
    aggregator.change(0, ThreadId::main(1), Change::Exec { name: None });
    aggregator.change(0, ThreadId::main(1), Change::Map(mapping));
    // Every register and every word of the stack points into the file.
    let words = offsets.clone().map(|offset| BASE + offset);
    let stack: Vec<_> = words.clone().flat_map(u64::to_ne_bytes).collect();
    for address in words {
        let user = UserState {
            is_32_bit: address % 8 == 0,
            registers: &[address; 64],
            stack: &stack[..stack.len().min(256)],
        };
        aggregator.sample(&Sample {
            pid: 1,
            ip: RuntimeAddr(address),
            user: Some(user),
            ..Sample::default()
        });
    }
    aggregator.settle(u64::MAX);
    let mut profile = Profile::default();
    aggregator
        .take_batch()
        .add_to(&mut profile, EventId(0), &mut Nameless);
    assert_eq!(profile.total(), offsets.count() as u64);
});
