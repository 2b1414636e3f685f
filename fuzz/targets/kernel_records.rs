//! Whatever a ring holds, the books balance.

#![no_main]

use profile::{Event, Frame, Identity, Image, ImageId, ImageKind, Offset, Profile};
use record::{
    Backing, Change, Code, Contents, Decoder, Layout, Mapped, MappedKind, Namer, Options, Place,
    Record, Recorder,
};

struct Nameless;

impl Namer for Nameless {
    fn frame(&mut self, profile: &mut Profile, _: Place<'_>) -> Frame {
        let (image, offset) = (self.kernel(profile), Offset(0));
        Frame { image, offset }
    }

    fn kernel(&mut self, profile: &mut Profile) -> ImageId {
        profile.add_image(Image::no_vmlinux())
    }
}

fn map(recorder: &mut Recorder, time: u64, mapped: &Mapped) {
    let code = match mapped.kind() {
        MappedKind::File(path) => {
            let image = Image::new(path, ImageKind::File, Identity::Unavailable);
            Code::new(Backing::Image(image, Contents::Unavailable), mapped.pid)
        }
        _ => mapped.anonymous(),
    };
    let (pid, mapping) = (mapped.pid, mapped.of(code));
    recorder.change(time, Change::Map { pid, mapping });
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&flags, mut ring)) = data.split_first() else {
        return;
    };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let registers = record::register_mask().filter(|_| flag(0)).unwrap_or(0);
    let mut decoder = Decoder::new(Layout {
        registers: registers.count_ones() as usize,
        chain: flag(1),
        marks_exec: flag(2),
    });
    let options = Options {
        separate_thread: flag(3),
        sources_overlap: flag(4),
        ..Options::default()
    };
    let mut recorder = Recorder::new(vec![Event::default()], [(0, 0), (1, 0)], options);
    recorder.change(0, Change::Exec { pid: 1 });
    record::parse_maps(1, ring).for_each(|mapped| map(&mut recorder, 0, &mapped));
    while let Some(record) = decoder.next(&mut ring, 0) {
        match record {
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
