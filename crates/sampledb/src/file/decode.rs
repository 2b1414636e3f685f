//! The body of one block as a profile. A forged file has right checksums too, so every index is
//! checked here, and no id in the result can be out of range.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use profile::{
    CallArc, Context, Coverage, Cpu, Event, EventId, Frame, Function, Identity, Image, ImageId,
    ImageKind, Language, LinkAddr, MAX_STACK_DEPTH, Offset, Profile, Run, RuntimeAddr, StackId,
    Unit, Unplaced,
};

use super::defect::{Defect, within};
use super::limits::{MAX_EVENTS, MAX_RUNS, MAX_SETTINGS};
use super::timeline::TimelineReader;
use super::version_1::implied_unit;
use super::wire::{OUT_OF_RANGE, Reader, UNITS, tag};
use super::{conditions, packed};

type Result<T = ()> = std::result::Result<T, Defect>;

/// The profile so far, and what the block's indexes stand for in it.
pub struct Block {
    version: u32,
    pub profile: Profile,
    events: Vec<EventId>,
    pub images: Vec<ImageId>,
    /// The number of frames of each stack, whose index is the same as in the profile.
    depths: Vec<u32>,
}

/// Which sections are to be read, and which were not understood.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sections {
    /// Whether to leave out slices and labels.
    pub skips_timeline: bool,
    /// Whether to leave out all but the runs.
    pub only_runs: bool,
    /// Whether any counts were left out for `only_runs`.
    pub has_skipped_counts: bool,
    /// The tag of a section from a later release that was skipped, in whole or in part.
    pub unknown: Option<u64>,
}

pub fn block(body: &[u8], version: u32, options: &mut Sections) -> Result<Profile> {
    let mut block = Block {
        version,
        profile: Profile::default(),
        events: Vec::new(),
        images: Vec::new(),
        depths: vec![0, 0],
    };
    let mut sections = Reader(body);
    while !sections.0.is_empty() {
        let (tag, mut input) = sections.section()?;
        match tag {
            tag::PACKED if options.only_runs => {
                options.has_skipped_counts |= packed::has_counts(input)?
            }
            tag::SAMPLES | tag::ARCS if options.only_runs => {
                options.has_skipped_counts |= input.number()? > 0
            }
            _ if options.only_runs && tag != tag::RUNS => {}
            tag::PACKED => packed::read(input, &mut block, options)?,
            _ => block.plain_section(tag, input, options)?,
        }
    }
    if !block.profile.cells_fit() {
        return Err(Defect::Malformed("slices hold more samples than there are"));
    }
    Ok(block.profile)
}

impl Block {
    pub fn plain_section(&mut self, tag: u64, mut input: Reader, options: &mut Sections) -> Result {
        match tag {
            tag::EVENTS => input.list(|input| self.event(input))?,
            tag::IMAGES => input.list(|input| self.image(input))?,
            tag::STACKS => input.list(|input| self.stack(input))?,
            tag::SAMPLES => input.list(|input| self.samples(input))?,
            tag::ARCS => input.list(|input| self.arc(input))?,
            tag::RUNS => input.list(|input| self.run(input))?,
            tag::BOOKS => self.books(&mut input)?,
            tag::TIMELINE if options.skips_timeline => return Ok(()),
            tag::TIMELINE => self.timeline(&mut input, options)?,
            tag::CONDITIONS => self.conditions(&mut input)?,
            optional if optional % 2 == 0 => {
                options.unknown = Some(optional);
                return Ok(());
            }
            required => return Err(Defect::NewerSection(required)),
        }
        match input.0.is_empty() {
            true => Ok(()),
            false => Err(Defect::Malformed("a section is longer than its contents")),
        }
    }

    fn event(&mut self, input: &mut Reader) -> Result {
        let mut event = Event {
            name: input.text()?,
            count: input.number()?,
            unit: Unit::Events,
            unit_mask: input.narrow()?,
            code: input.optional()?,
            description: input.text()?,
            mask_description: input.text()?,
            stands_in_for: Some(input.text()?).filter(|name| !name.is_empty()),
            excludes_kernel: input.number()? != 0,
            excludes_user: input.number()? != 0,
            cpu: Cpu {
                id: input.text()?,
                name: input.text()?,
                mhz: f64::from_bits(input.number()?),
            },
        };
        event.unit = match self.version {
            1 => implied_unit(&event.name, event.count),
            _ => input.entry(&UNITS)?,
        };
        self.events.push(self.profile.add_event(event));
        within("events", self.events.len(), MAX_EVENTS)
    }

    fn image(&mut self, input: &mut Reader) -> Result {
        let path = OsStr::from_bytes(input.bytes()?);
        let mut image = Image::new(path, kind(input)?, identity(input)?);
        image.mtime = input.number()?;
        let (mut start, mut functions) = (0u64, Vec::new());
        input.list(|input| {
            start = start.checked_add(input.number()?).ok_or(OUT_OF_RANGE)?;
            functions.push(Function {
                start: Offset(start),
                size: input.number()?.min(u64::MAX - start),
                address: LinkAddr(input.number()?),
                name: input.text()?,
            });
            Ok(())
        })?;
        image.functions.add_all(functions);
        self.images.push(self.profile.add_image(image));
        Ok(())
    }

    fn stack(&mut self, input: &mut Reader) -> Result {
        let index = match input.narrow::<usize>()? {
            empty @ 0..2 => Some(empty),
            distance => self.depths.len().checked_sub(distance - 1),
        };
        let Some(callers) = index.and_then(|index| self.profile.stacks.id_at(index)) else {
            return Err(OUT_OF_RANGE);
        };
        let frame = self.frame(input)?;
        self.add_stack(callers, frame).map(drop)
    }

    #[inline(always)]
    pub fn add_stack(&mut self, callers: StackId, frame: Frame) -> Result<StackId> {
        let depth = self.depths[callers.index()] + 1;
        within("frames in a stack", depth as usize, MAX_STACK_DEPTH)?;
        self.depths.push(depth);
        Ok(self.profile.stacks.push_new(callers, frame))
    }

    fn samples(&mut self, input: &mut Reader) -> Result {
        let context = self.context(input)?;
        let mut index = 0;
        input.list(|input| {
            let stack = self.next_stack(input, &mut index)?;
            self.profile.add_samples(context, stack, input.number()?);
            Ok(())
        })
    }

    /// Reads the slices and the sets of labels.
    pub fn stamps(&mut self, input: &mut Reader, options: &mut Sections) -> Result<TimelineReader> {
        let timeline = TimelineReader::new(input, self.version, &mut self.profile)?;
        if timeline.has_unknown_keys {
            options.unknown = Some(tag::TIMELINE);
        }
        Ok(timeline)
    }

    fn timeline(&mut self, input: &mut Reader, options: &mut Sections) -> Result {
        let mut timeline = self.stamps(input, options)?;
        input.list(|input| {
            let (context, labels) = (self.context(input)?, timeline.labels(input.number()?)?);
            let mut index = 0;
            input.list(|input| {
                let stack = self.next_stack(input, &mut index)?;
                let cells = timeline.cells(input, labels)?;
                self.profile.divide_count(context, stack, cells);
                Ok(())
            })
        })
    }

    /// The sampled stack whose distance from `index` comes next.
    #[inline]
    fn next_stack(&self, input: &mut Reader, index: &mut usize) -> Result<StackId> {
        *index = index.saturating_add(input.narrow()?);
        match self.profile.stacks.id_at(*index) {
            Some(stack) if !stack.is_empty() => Ok(stack),
            _ => Err(OUT_OF_RANGE),
        }
    }

    fn arc(&mut self, input: &mut Reader) -> Result {
        let arc = CallArc {
            context: self.context(input)?,
            caller: self.frame(input)?,
            callee: self.frame(input)?,
        };
        self.profile.add_loose_arc(arc, input.number()?);
        Ok(())
    }

    fn run(&mut self, input: &mut Reader) -> Result {
        let mut run = Run {
            started: input.number()?,
            ended: input.number()?,
            finished: input.number()? != 0,
            host: input.text()?,
            ..Run::default()
        };
        let mut settings = 0;
        input.list(|input| {
            run.set(input.text()?, input.text()?);
            settings += 1;
            within("settings of a run", settings, MAX_SETTINGS)
        })?;
        self.profile.runs.push(run);
        within("runs", self.profile.runs.len(), MAX_RUNS)
    }

    fn conditions(&mut self, input: &mut Reader) -> Result {
        let mut runs = self.profile.runs.iter_mut();
        input.list(|input| {
            runs.next().ok_or(OUT_OF_RANGE)?.conditions = conditions::read(input)?;
            Ok(())
        })
    }

    fn books(&mut self, input: &mut Reader) -> Result {
        let books = &mut self.profile.books;
        books.received = input.number()?;
        books.lost_by_kernel = input.number()?;
        books.driver_overflows = input.number()?;
        input.list(|input| {
            let reason = match input.number()? {
                1 => Unplaced::NoMapping,
                2 => Unplaced::TaskUnknown,
                3 => Unplaced::GuestMode,
                // Also the reasons that later releases add.
                _ => Unplaced::Other,
            };
            let sum = books.unplaced.entry(reason).or_default();
            *sum = sum.saturating_add(input.number()?);
            Ok(())
        })?;
        input.list(|input| {
            books.throttled.insert(input.text()?);
            within("events", books.throttled.len(), MAX_EVENTS)
        })?;
        input.list(|input| {
            let event = input.entry(&self.events)?;
            let (counted, sampled) = (input.number()?, input.number()?);
            books.coverage.insert(event, Coverage { counted, sampled });
            Ok(())
        })
    }

    fn frame(&self, input: &mut Reader) -> Result<Frame> {
        Ok(Frame {
            image: input.entry(&self.images)?,
            offset: Offset(input.number()?),
        })
    }

    pub fn context(&self, input: &mut Reader) -> Result<Context> {
        Ok(Context {
            event: input.entry(&self.events)?,
            app: input.entry(&self.images)?,
            tgid: input.optional()?,
            tid: input.optional()?,
            cpu: input.optional()?,
        })
    }
}

fn kind(input: &mut Reader) -> Result<ImageKind> {
    Ok(match input.number()? {
        0 => ImageKind::File,
        1 => ImageKind::Vmlinux,
        2 => ImageKind::Kallsyms,
        3 => ImageKind::Module,
        4 => ImageKind::NoVmlinux,
        5 => ImageKind::Vdso,
        6 => ImageKind::Anonymous {
            label: input.text()?,
            tgid: input.narrow()?,
            start: RuntimeAddr(input.number()?),
            last: RuntimeAddr(input.number()?),
        },
        7 => ImageKind::Jit {
            tgid: input.narrow()?,
        },
        8 => ImageKind::Source(Language::Python),
        9 => ImageKind::Source(Language::Java),
        _ => return Err(Defect::Malformed("an image is of no known kind")),
    })
}

fn identity(input: &mut Reader) -> Result<Identity> {
    Ok(match input.number()? {
        0 => Identity::BuildId(input.bytes()?.to_vec()),
        1 => Identity::SizeAndTime {
            size: input.number()?,
            mtime: input.number()?,
        },
        2 => Identity::Unrecorded,
        3 => Identity::Unavailable,
        _ => return Err(Defect::Malformed("an identity is of no known kind")),
    })
}
