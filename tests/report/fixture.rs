//! Sessions with chosen samples, in invented images or in a compiled program.

use std::path::PathBuf;

use object::{Object, ObjectSection, ObjectSymbol};
use profile::*;
use test_support::Scratch;

const FUNCTION_SIZE: u64 = 0x100;

/// A profile in the making. Its fields say what the next samples are filed under.
pub struct Recording {
    pub profile: Profile,
    pub event: Event,
    /// The build-id of invented images.
    pub build: u8,
    pub task: Option<(u32, u32)>,
    pub cpu: Option<u32>,
    /// What stacks rest on.
    pub base: StackId,
    /// The start and the end of the run, in nanoseconds since 1970.
    pub run: Option<(u64, u64)>,
    /// The slice and the labels, unless the session is to have none.
    pub stamp: Option<(Slice, Labels)>,
}

impl Recording {
    pub fn new() -> Self {
        let event = Event {
            name: "TIMER".into(),
            unit: profile::Unit::CpuTime,
            count: 100_000,
            description: "CPU time".into(),
            mask_description: "No unit mask".into(),
            cpu: Cpu {
                id: "x86-64/test".into(),
                name: "Test CPU".into(),
                mhz: 2000.0,
            },
            ..Event::default()
        };
        Self {
            profile: Profile::default(),
            event,
            build: 1,
            task: None,
            cpu: None,
            base: StackId::ROOT,
            run: None,
            stamp: None,
        }
    }

    /// Two applications that share a library, with 1,000 samples.
    pub fn office() -> Self {
        let mut recording = Self::new();
        recording
            .add("editor", "main draw", 400)
            .add("editor", "main draw libz.so:pack", 200)
            .add("editor", "main", 100)
            .add("mailer", "main send libz.so:pack", 250)
            .add("mailer", "main send", 50);
        recording
    }

    /// The invented image `/apps/NAME`, of which there is no file.
    pub fn image(&mut self, name: impl AsRef<std::path::Path>) -> ImageId {
        let identity = Identity::BuildId(vec![self.build; 20]);
        let path = PathBuf::from("/apps").join(name);
        self.profile
            .add_image(Image::new(path, ImageKind::File, identity))
    }

    /// A frame in the function `name`, which follows the image's others if it is new. No
    /// function has the name `?`.
    pub fn frame(&mut self, image: ImageId, name: &str) -> Frame {
        let functions = &self.profile.image(image).functions;
        let known = functions.iter().find(|f| f.name == name).map(|f| f.start);
        let next = (functions.iter().len() as u64 + 1) * FUNCTION_SIZE;
        let start = known.unwrap_or(Offset(if name == "?" { 0 } else { next }));
        if name != "?" {
            let function = Function {
                start,
                size: FUNCTION_SIZE,
                address: LinkAddr(0x40_0000 + start.0),
                name: name.into(),
            };
            self.profile.add_function(image, function);
        }
        let offset = Offset(start.0 + 4);
        Frame { image, offset }
    }

    /// Adds samples of a stack of functions, outermost first, each `NAME` or `LIBRARY:NAME`.
    pub fn add(&mut self, app: &str, stack: &str, count: u64) -> &mut Self {
        let mut frames = Vec::new();
        for function in stack.split(' ') {
            let (image, name) = function.split_once(':').unwrap_or((app, function));
            let image = self.image(image);
            frames.push(self.frame(image, name));
        }
        let app = self.image(app);
        self.add_frames(app, &frames, count)
    }

    pub fn add_frames(&mut self, app: ImageId, frames: &[Frame], count: u64) -> &mut Self {
        let context = Context {
            tgid: self.task.map(|(tgid, _)| tgid),
            tid: self.task.map(|(_, tid)| tid),
            cpu: self.cpu,
            ..Context::new(self.profile.add_event(self.event.clone()), app)
        };
        let stacks = &mut self.profile.stacks;
        let stack = frames
            .iter()
            .fold(self.base, |callers, &frame| stacks.push(callers, frame));
        match &self.stamp {
            Some((slice, labels)) => {
                let stamp = Stamp {
                    slice: self.profile.add_slice(Some(*slice)),
                    labels: self.profile.add_labels(labels),
                };
                self.profile.add_cell(context, stack, stamp, count);
            }
            None => self.profile.add_samples(context, stack, count),
        }
        self
    }

    /// Stores it as the current session of `dir`, as a recorder would.
    pub fn save_in(&self, scratch: &Scratch, dir: &str) {
        let mut profile = self.profile.clone();
        let mut first = Profile::default();
        let (started, ended) = self.run.unwrap_or((self.build.into(), 0));
        first.runs.push(Run {
            started,
            host: dir.into(),
            ..Run::default()
        });
        profile.add_event(self.event.clone());
        profile.runs.push(Run {
            finished: true,
            ended,
            ..first.runs[0].clone()
        });
        std::fs::create_dir_all(scratch.path(dir)).unwrap();
        let claim = sampledb::Claim::new(Some(&scratch.path(dir))).unwrap();
        let mut writer = claim
            .begin(sampledb::SessionOptions::default(), &first)
            .unwrap();
        writer.checkpoint(&profile).unwrap();
        writer.complete("operf.log").unwrap();
    }

    pub fn save(&self, scratch: &Scratch) {
        self.save_in(scratch, "oprofile_data");
    }

    /// A directory that holds it as the default session.
    pub fn saved(&self) -> Scratch {
        let scratch = Scratch::default();
        self.save(&scratch);
        scratch
    }
}

/// A compiled binary, in which binutils finds the places to put samples.
pub struct Program<'a> {
    scratch: &'a Scratch,
    name: &'a str,
}

impl<'a> Program<'a> {
    pub fn at(scratch: &'a Scratch, name: &'a str) -> Self {
        Self { scratch, name }
    }

    /// Compiles `src/layers.c`, a copy of the workload unless the test has written its own.
    pub fn layers(scratch: &'a Scratch) -> Self {
        scratch.sh(
            "mkdir -p src; [ -e src/layers.c ] || cp $WORKLOADS/layers.c src
                    cc -g -O0 -o layers $PWD/src/layers.c",
        );
        Self::at(scratch, "layers")
    }

    pub fn image(&self, recording: &mut Recording) -> ImageId {
        let path = self.scratch.path(self.name);
        let (identity, mtime) = symbols::identify(&std::fs::File::open(&path).unwrap()).unwrap();
        recording.profile.add_image(Image {
            mtime,
            ..Image::new(path, ImageKind::File, identity)
        })
    }

    /// The first byte of a function.
    pub fn start_of(&self, image: ImageId, function: &str) -> Frame {
        let bytes = std::fs::read(self.scratch.path(self.name)).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        self.frame(image, file.symbol_by_name(function).unwrap().address())
    }

    /// The first instruction of the line of `layers.c` that has `word` as its comment.
    pub fn line(&self, image: ImageId, word: &str) -> Frame {
        let script = format!(
            "n=$(grep -an '/\\* {word} \\*/' src/layers.c | cut -d: -f1)
             objdump --dwarf=decodedline layers | awk -v n=$n '$2 == n && !seen++ {{ print $3 }}'"
        );
        let address = self.scratch.sh(&script).stdout;
        self.frame(
            image,
            u64::from_str_radix(&address.trim()[2..], 16).unwrap(),
        )
    }

    fn frame(&self, image: ImageId, address: u64) -> Frame {
        let bytes = std::fs::read(self.scratch.path(self.name)).unwrap();
        let file = object::File::parse(&*bytes).unwrap();
        let text = file.section_by_name(".text").unwrap();
        let offset = Offset(address - text.address() + text.file_range().unwrap().0);
        Frame { image, offset }
    }

    /// 600 samples on the hot line, 100 on the inlined one and 300 on the warm one, with stacks.
    pub fn recording(&self) -> Recording {
        let mut recording = Recording::new();
        let image = self.image(&mut recording);
        let words = ["calls middle", "calls leaf", "hot", "inlined", "warm"];
        let [main, middle, hot, inlined, warm] = words.map(|word| self.line(image, word));
        recording
            .add_frames(image, &[main, middle, hot], 600)
            .add_frames(image, &[main, middle, inlined], 100)
            .add_frames(image, &[main, warm], 300);
        recording
    }
}

/// A directory with `layers`, its source and its session.
pub fn layers() -> Scratch {
    let scratch = Scratch::default();
    Program::layers(&scratch).recording().save(&scratch);
    scratch
}

/// The lines that `command` prints, less rules, with one space between their words.
#[track_caller]
pub fn rows(scratch: &Scratch, command: &str) -> Vec<String> {
    let stdout = scratch.sh(command).stdout;
    let lines = stdout
        .lines()
        .filter(|line| !line.trim().starts_with("-----"));
    lines
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

/// What `command` says as it fails with status 1.
#[track_caller]
pub fn refusal(scratch: &Scratch, command: &str) -> String {
    let ran = scratch.try_sh(command);
    assert_eq!(ran.status, Some(1), "{command}: {ran:?}");
    ran.stderr
}

#[track_caller]
pub fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
