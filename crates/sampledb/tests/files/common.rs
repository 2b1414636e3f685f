//! Profiles to store, and a way to compare what comes back.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

pub use oprofile_sampledb::SessionOptions;
use oprofile_sampledb::{Claim, Session, SessionStore};
use profile::*;
use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A profile with an event and a run, but no samples.
pub fn begun(started: u64, finished: bool) -> Profile {
    let mut profile = Profile::default();
    profile.add_event(Event {
        name: "TIMER".into(),
        unit: Unit::CpuTime,
        count: 100_000,
        description: "CPU time".into(),
        cpu: Cpu {
            id: "timer".into(),
            name: "CPU with timer interrupt".into(),
            mhz: 2500.5,
        },
        ..Event::default()
    });
    profile.runs.push(Run {
        started,
        ended: started + 1,
        finished,
        host: "target".into(),
        command: Some("app --fast".into()),
        ..Run::default()
    });
    profile
}

pub fn file(path: impl AsRef<Path>) -> Image {
    let mut image = Image::new(path, ImageKind::File, Identity::BuildId(vec![1, 2, 3]));
    image.mtime = 1_700_000_000;
    image
}

/// Adds samples of a stack, given outermost first, whose first image is the application.
pub fn add(profile: &mut Profile, stack: &[(&Image, u64)], count: u64) {
    let context = Context::new(EventId(0), profile.add_image(stack[0].0.clone()));
    let stack = stack
        .iter()
        .fold(StackId::ROOT, |callers, &(image, offset)| {
            let (image, offset) = (profile.add_image(image.clone()), Offset(offset));
            profile.stacks.push(callers, Frame { image, offset })
        });
    profile.add_samples(context, stack, count);
    profile.books.received += count;
}

/// A run with `count` samples at one place.
pub fn flat(started: u64, count: u64, finished: bool) -> Profile {
    let mut profile = begun(started, finished);
    add(&mut profile, &[(&file("/bin/app"), 0x1000)], count);
    profile
}

pub fn jit_image() -> Image {
    Image::new(
        "77.jo",
        ImageKind::Jit { tgid: 77 },
        Identity::BuildId(vec![7]),
    )
}

/// A profile with something of everything. tests/files/version-1.profile holds it.
pub fn varied() -> Profile {
    let mut profile = begun(1_700_000_000_000_000_000, true);
    let mut app = file("/bin/app");
    for (start, name) in [(0x1000, "main"), (0x1100, "_Z4workv")] {
        app.functions.insert(Function {
            start: Offset(start),
            size: 0x100,
            address: LinkAddr(0x40_0000 + start),
            name: name.into(),
        });
    }
    let by_time = Identity::SizeAndTime { size: 9, mtime: 8 };
    let others = [
        (Image::new("/lib/libm.so", ImageKind::File, by_time), 0x20),
        (
            Image::new("/tmp/gone", ImageKind::File, Identity::Unavailable),
            1,
        ),
        (
            Image::new("/boot/vmlinux", ImageKind::Vmlinux, Identity::Unrecorded),
            2,
        ),
        (
            Image::new(Image::KALLSYMS, ImageKind::Kallsyms, Identity::Unrecorded),
            3,
        ),
        (
            Image::new("/ext4", ImageKind::Module, Identity::Unrecorded),
            4,
        ),
        (Image::no_vmlinux(), 0),
        (
            Image::new(Image::VDSO, ImageKind::Vdso, Identity::Unrecorded),
            0x900,
        ),
        (
            Image::anonymous("[heap]", 5, RuntimeAddr(0x7000), RuntimeAddr(0x7fff)),
            6,
        ),
        (jit_image(), 0x7f12_3456_789a),
        (jit_image(), 0x1_0000),
    ];
    add(
        &mut profile,
        &[(&app, 0x1010), (&app, 0x1110)],
        5_000_000_000,
    );
    for (count, (image, offset)) in (1..).zip(&others) {
        add(
            &mut profile,
            &[(&app, 0x1010), (image, *offset), (&app, 0x1120)],
            count,
        );
        add(
            &mut profile,
            &[(&app, 0x1010), (image, *offset)],
            count * 10,
        );
    }

    let event = profile.add_event(Event {
        name: "PAGE_FAULTS".into(),
        count: 1,
        unit_mask: 3,
        code: Some(0),
        mask_description: "both".into(),
        stands_in_for: Some("FAULTS".into()),
        excludes_kernel: true,
        ..Event::default()
    });
    let image = profile.add_image(app);
    let context = Context {
        event,
        app: image,
        tgid: Some(10),
        tid: Some(11),
        cpu: Some(0),
    };
    let [caller, callee] = [0x1020, 0x1130]
        .map(Offset)
        .map(|offset| Frame { image, offset });
    let cut = profile.stacks.push(StackId::CUT, callee);
    profile.add_samples(context, cut, 7);
    profile.add_loose_arc(
        CallArc {
            context,
            caller,
            callee,
        },
        7,
    );

    let books = &mut profile.books;
    books.unplaced = [
        (Unplaced::NoMapping, 1),
        (Unplaced::TaskUnknown, 2),
        (Unplaced::GuestMode, 3),
        (Unplaced::Other, 4),
    ]
    .into();
    books.received += 17;
    books.lost_by_kernel = 5;
    books.driver_overflows = 6;
    books.throttled.insert("TIMER".into());
    books.coverage.insert(
        event,
        Coverage {
            counted: 9,
            sampled: 7,
        },
    );
    profile
}

/// Everything that a profile says, in a form that does not depend on its ids.
pub fn facts(profile: &Profile) -> Vec<String> {
    let mut facts = vec![format!("{:?} {:?}", profile.runs, profile.books)];
    facts.extend(profile.events().map(|(_, event)| format!("{event:?}")));
    facts.extend(profile.images().map(|(_, image)| {
        let whereabouts = Whereabouts::Host;
        format!(
            "{:?}",
            Image {
                whereabouts,
                ..image.clone()
            }
        )
    }));
    facts.extend(profile.samples().map(|sample| {
        let frames = profile.stacks.frames(sample.stack);
        let frames: Vec<_> = frames.map(|frame| place(profile, frame)).collect();
        let callers = |&stack: &StackId| Some(profile.stacks.split(stack)?.0);
        let base = std::iter::successors(Some(sample.stack), callers).last();
        format!(
            "{} {frames:?} {base:?} {}",
            filed(profile, sample.context),
            sample.count
        )
    }));
    facts.extend(counts(profile).iter().map(|count| format!("{count:?}")));
    facts.sort();
    facts
}

/// What a tree can hold of a profile: the count of each place, and of each arc.
pub fn counts(profile: &Profile) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for sample in profile.samples() {
        let key = [filed(profile, sample.context), place(profile, sample.leaf)];
        *counts.entry(key.join(" ")).or_default() += sample.count;
    }
    for (arc, count) in profile.arcs() {
        let key = [
            filed(profile, arc.context),
            place(profile, arc.caller),
            place(profile, arc.callee),
        ];
        *counts.entry(key.join(" ")).or_default() += count;
    }
    counts
}

fn filed(profile: &Profile, context: Context) -> String {
    let (event, app) = (
        profile.event(context.event),
        &profile.image(context.app).path,
    );
    let task = (context.tgid, context.tid, context.cpu);
    format!(
        "{}:{}:{} {app:?} {task:?}",
        event.name, event.count, event.unit_mask
    )
}

fn place(profile: &Profile, frame: Frame) -> String {
    let image = profile.image(frame.image);
    let path = match image.kind {
        ImageKind::Jit { .. } => image.path.file_name().unwrap(),
        _ => image.path.as_os_str(),
    };
    format!("{path:?} {:?} +{:#x}", image.kind, frame.offset.0)
}

/// A temporary session directory.
pub struct Store(TempDir);

impl Store {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A directory whose current session is `profile`.
    pub fn with(profile: &Profile) -> Self {
        let store = Self::new();
        store.record(false, profile);
        store
    }

    pub fn dir(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, in_samples: &str) -> PathBuf {
        self.dir().join("samples").join(in_samples)
    }

    pub fn claim(&self) -> Claim {
        Claim::new(Some(self.dir())).unwrap()
    }

    pub fn record(&self, append: bool, profile: &Profile) {
        let mut writer = self
            .claim()
            .begin(
                SessionOptions {
                    append,
                    ..SessionOptions::default()
                },
                profile,
            )
            .unwrap();
        for (_, image) in profile.images() {
            if let ImageKind::Jit { .. } = image.kind {
                writer.add_jit_object(image, b"code").unwrap();
            }
        }
        writer.complete("operf.log").unwrap();
    }

    /// Leaves the current session as OProfile would have written it.
    pub fn keep_only_tree(&self) {
        std::fs::remove_file(self.path("current/profile")).unwrap();
        let _ = std::fs::remove_dir_all(self.path("current/jit"));
    }

    pub fn try_open(&self, name: &str) -> oprofile_sampledb::Result<Session> {
        SessionStore::directory(self.dir()).open(OsStr::new(name))
    }

    pub fn open(&self, name: &str) -> Session {
        self.try_open(name).unwrap()
    }

    /// The samples in a session that draws no warning.
    #[track_caller]
    pub fn total(&self, name: &str) -> u64 {
        let session = self.open(name);
        assert_eq!(session.warnings, []);
        session.profile.total()
    }
}

pub fn files_below(dir: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(dir)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    entries
        .filter(|entry| !entry.file_type().is_dir())
        .map(|entry| entry.into_path())
        .collect()
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, contents).unwrap();
}

pub fn message<T>(result: oprofile_sampledb::Result<T>) -> String {
    result.err().expect("it was not refused").to_string()
}
