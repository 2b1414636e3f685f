//! Whatever a ring holds, the books balance.

#![no_main]

use decode::{
    Change, CountingOptions, Decoder, Mapped, MappedKind, Nameless, Record, Recorder, SampleLayout,
};
use profile::{Event, Identity, Image, ImageKind, Profile};
use unwind::{Backing, Code, ImageBytes};

fn map(recorder: &mut Recorder, time: u64, mapped: &Mapped) {
    let code = match mapped.kind() {
        MappedKind::File(path) => {
            let image = Image::new(path, ImageKind::File, Identity::Unavailable);
            Code::new(Backing::Image(image, ImageBytes::Unavailable), mapped.pid)
        }
        _ => mapped.anonymous(),
    };
    let (pid, mapping) = (mapped.pid, mapped.of(code));
    recorder.change(time, Change::Map { pid, mapping });
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&flags, ring)) = data.split_first() else {
        return;
    };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let registers = unwind::register_mask().filter(|_| flag(0)).unwrap_or(0);
    let mut decoder = Decoder::new(SampleLayout {
        registers: registers.count_ones() as usize,
        chain: flag(1),
        marks_exec: flag(2),
    });
    let options = CountingOptions {
        separate_thread: flag(3),
        sources_overlap: flag(4),
        ..CountingOptions::default()
    };
    let mut recorder = Recorder::new(vec![Event::default()], [(0, 0), (1, 0)], options);
    recorder.change(0, Change::Exec { pid: 1 });
    decode::parse_maps(1, ring).for_each(|mapped| map(&mut recorder, 0, &mapped));
    recorder.has_all_changes(if flag(5) { 1 << 20 } else { 0 });
    recorder.samples_in(ring, 1, &mut decoder);
    for raw in decode::raw_records(ring) {
        match decoder.decode(raw, 0) {
            Record::Sample(sample) => recorder.sample(&sample),
            Record::Mapped { time, mapped } => map(&mut recorder, time, &mapped),
            Record::Change { time, change } => recorder.change(time, change),
            Record::Throttled { source } => recorder.throttled(source),
            Record::Malformed => recorder.malformed(),
            Record::Lost(_) | Record::KernelSymbol(_) | Record::Other => {}
        }
    }
    recorder.settle(u64::MAX);
    let mut profile = Profile::default();
    recorder.take_batch().add_to(&mut profile, 0, &mut Nameless);
    assert_eq!(
        profile.books.received,
        profile.total() + profile.books.unplaced_total()
    );
});
