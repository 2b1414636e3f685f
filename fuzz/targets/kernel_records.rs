//! Whatever a ring holds, and whatever its events' layouts are, the books balance.
//!
//! The input is a byte of flags, four bytes with the further fields of one event, and the ring.

#![no_main]

use decode::{
    Aggregator, ByteOrder, Change, Config, Decoder, Dialect, Layout, Mapped, MappedKind, Nameless,
    OpenEvent, Record, Role, ThreadId,
};
use profile::{Event, EventId, Identity, Image, ImageKind, Profile};
use unwind::{Backing, Code, ImageBytes};

fn map(aggregator: &mut Aggregator, time: u64, mapped: &Mapped) {
    let code = match mapped.kind() {
        MappedKind::File(path) => {
            let image = Image::new(path, ImageKind::File, Identity::Unavailable);
            Code::new(
                Backing::Image(image, ImageBytes::Unavailable),
                mapped.pid,
                None,
            )
        }
        _ => mapped.anonymous(),
    };
    let process = ThreadId::main(mapped.pid);
    aggregator.change(time, process, Change::Map(mapped.with_code(code)));
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&[flags, fields @ ..], ring)) = data.split_first_chunk::<5>() else {
        return;
    };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let dialect = Dialect {
        order: [ByteOrder::Little, ByteOrder::Big][usize::from(flag(0))],
        marks_execs: flag(1),
        ..Dialect::default()
    };
    let event = |source, fields| OpenEvent {
        role: Role::default(),
        layout: Layout {
            user_registers: unwind::register_mask().unwrap_or(0),
            ..Layout::usual(fields)
        },
        sources: vec![source],
    };
    let mut events = vec![event(1, u32::from_le_bytes(fields))];
    events.extend(flag(2).then(|| event(0, 0)));
    let Ok(mut decoder) = Decoder::new(dialect, events) else {
        return;
    };
    let mut aggregator = Aggregator::new(Config {
        events: vec![Event::default()],
        separate_thread: flag(3),
        sources_overlap: flag(4),
        ..Config::default()
    });
    aggregator.change(0, ThreadId::main(1), Change::Exec { name: None });
    decode::parse_maps(1, ring).for_each(|mapped| map(&mut aggregator, 0, &mapped));
    aggregator.has_all_changes(if flag(5) { 1 << 20 } else { 0 });
    aggregator.samples_in(ring, 1, &mut decoder);
    for raw in decode::raw_records(ring) {
        match decoder.decode(raw, 0) {
            Record::Sample(sample) => aggregator.sample(&sample),
            Record::Mapped { time, mapped } => map(&mut aggregator, time, &mapped),
            Record::Change {
                time,
                thread,
                change,
            } => aggregator.change(time, thread, change),
            Record::Throttled { role, .. } => aggregator.throttled(role),
            Record::StraySample | Record::Malformed => aggregator.malformed(),
            _ => {}
        }
    }
    aggregator.settle(u64::MAX);
    let mut profile = Profile::default();
    let batch = aggregator.take_batch();
    batch.add_to(&mut profile, EventId(0), &mut Nameless);
    assert_eq!(
        profile.books.received,
        profile.total() + profile.books.unplaced_total()
    );
});
