//! The step from each address, which is worked out once.

use std::sync::{Arc, Weak};

use foldhash::HashMap;
use gimli::UnwindContext;
use indexmap::IndexSet;
use profile::{Offset, RuntimeAddr};

use crate::arch::Arch;
use crate::code::{Backing, Code};
use crate::generated::GeneratedCode;
use crate::image_bytes::ImageBytes;
use crate::rule::Step;
use crate::space::Mapping;
use crate::table::CallFrameTable;
use crate::task::{Link, Task};
use crate::x86::{self, CallSite, Pages};
use crate::{start_up, undescribed};

/// The cache of steps is emptied at this size, when most steps belong to programs that have ended.
const MOST_STEPS: usize = 1 << 16;

#[derive(Debug, Default)]
pub(super) struct KnownSteps {
    /// By [`Code::key`].
    images: HashMap<usize, KnownImage>,
    pub generated: GeneratedCode,
    /// Thousands of addresses share a few hundred steps, which are few enough to stay in the CPU's cache.
    steps: IndexSet<Step, foldhash::fast::RandomState>,
    context: UnwindContext<usize>,
}

#[derive(Debug)]
struct KnownImage {
    code: Weak<Code>,
    table: Arc<CallFrameTable>,
    /// Indexes into [`KnownSteps::steps`], for the frames that were interrupted at an offset.
    interrupted_steps: HashMap<Offset, u32>,
    /// The indexes for callers, by the offset before their return address.
    caller_steps: HashMap<Offset, u32>,
    /// The instruction before each return address.
    call_sites: HashMap<Offset, Option<CallSite>>,
    is_start_up: HashMap<Offset, bool>,
    pointer_distances: HashMap<Offset, Option<u64>>,
    around_closures: HashMap<Offset, Option<i64>>,
}

impl KnownSteps {
    pub fn forget_unmapped_code(&mut self) {
        self.generated.forget_idle_processes();
        let Self { images, steps, .. } = self;
        images.retain(|_, image| image.code.strong_count() > 0);
        if steps.len() > MOST_STEPS {
            steps.clear();
            for image in images.values_mut() {
                image.interrupted_steps.clear();
                image.caller_steps.clear();
            }
        }
    }

    /// The step from `link`, which lies in `mapping`, and the table that it came from.
    #[inline]
    pub fn at(
        &mut self,
        task: &Task<'_>,
        mapping: &Mapping,
        link: Link,
    ) -> (&Step, Option<&CallFrameTable>) {
        let Backing::Image(_, contents) = &mapping.code.backing else {
            let step = (self.generated).step_at(task, mapping, link);
            return (step, None);
        };
        let image = image(&mut self.images, mapping, contents);
        let (table, steps) = match link.is_caller {
            true => (&image.table, &mut image.caller_steps),
            false => (&image.table, &mut image.interrupted_steps),
        };
        let offset = mapping.offset_of(link.address());
        let index = *steps.entry(offset).or_insert_with(|| {
            let frame = FrameInImage {
                code: &mapping.code,
                table,
                offset,
                is_caller: link.is_caller,
            };
            let step = table.arch().map(|arch| frame.step(arch, &mut self.context));
            self.steps.insert_full(step.unwrap_or(Step::FollowChain)).0 as u32
        });
        (&self.steps[index as usize], Some(table))
    }

    /// What lies before `return_address` in `mapping`, if it is x86's code in a file.
    pub fn call_site(&mut self, mapping: &Mapping, return_address: u64) -> Option<CallSite> {
        let Backing::Image(_, contents) = &mapping.code.backing else {
            return None;
        };
        let image = image(&mut self.images, mapping, contents);
        let offset = mapping.offset_of(RuntimeAddr(return_address));
        let read = || call_site(&mapping.code, image.table.arch()?, offset);
        *image.call_sites.entry(offset).or_insert_with(read)
    }

    /// How far the frame pointer lies above the stack pointer at `link`, if x86-64's code shows it.
    pub fn pointer_distance(&mut self, mapping: &Mapping, link: Link) -> Option<u64> {
        let image = self.images.get_mut(&mapping.code.key())?;
        let arch = image.table.arch()?;
        let pc = mapping.offset_of(RuntimeAddr(link.pc));
        let find = || {
            let function = image
                .table
                .offsets_of_function(mapping.offset_of(link.address()))?;
            let read = |start, page: &mut [u8]| mapping.code.read(Offset(start), page);
            arch.is_x86_64()
                .then(|| x86::pointer_distance(&mut Pages::new(read), function, pc.0))?
        };
        *image.pointer_distances.entry(pc).or_insert_with(find)
    }

    /// The start of the function in which the Go closure at `address` is written.
    pub fn around_closure(
        &mut self,
        mapping: &Mapping,
        address: RuntimeAddr,
    ) -> Option<RuntimeAddr> {
        let image = self.images.get_mut(&mapping.code.key())?;
        let offset = mapping.offset_of(address);
        let find = || image.table.around_go_closure(offset);
        let distance = (*image.around_closures.entry(offset).or_insert_with(find))?;
        Some(RuntimeAddr(address.0.wrapping_add_signed(distance)))
    }

    /// Whether `link` is in the function of the C library that calls `main` or a thread's function.
    pub fn is_start_up(&mut self, mapping: &Mapping, link: Link) -> bool {
        let Backing::Image(_, contents) = &mapping.code.backing else {
            return false;
        };
        let image = image(&mut self.images, mapping, contents);
        let offset = mapping.offset_of(link.address());
        let find = || start_up::is_at(&mapping.code, &image.table, offset);
        link.is_caller && *image.is_start_up.entry(offset).or_insert_with(find)
    }
}

#[inline]
fn image<'a>(
    images: &'a mut HashMap<usize, KnownImage>,
    mapping: &Mapping,
    contents: &ImageBytes,
) -> &'a mut KnownImage {
    let known = images.entry(mapping.code.key());
    known.or_insert_with(|| KnownImage {
        code: Arc::downgrade(&mapping.code),
        table: match mapping.code.reader() {
            Some(reader) => reader.call_frames(),
            None => Arc::new(CallFrameTable::load(contents)),
        },
        interrupted_steps: HashMap::default(),
        caller_steps: HashMap::default(),
        call_sites: HashMap::default(),
        is_start_up: HashMap::default(),
        pointer_distances: HashMap::default(),
        around_closures: HashMap::default(),
    })
}

fn call_site(code: &Code, arch: &Arch, return_address: Offset) -> Option<CallSite> {
    let mut before = [0; 7];
    let start = Offset(return_address.0.checked_sub(7)?);
    (arch.is_x86() && code.read(start, &mut before) == 7).then(|| x86::call_site(before))
}

/// A frame in an image. In a caller, `offset` is the one before the return address.
struct FrameInImage<'a> {
    code: &'a Code,
    table: &'a CallFrameTable,
    offset: Offset,
    is_caller: bool,
}

impl FrameInImage<'_> {
    fn step(&self, arch: &Arch, context: &mut UnwindContext<usize>) -> Step {
        let Self { code, table, .. } = *self;
        if let Backing::Image(_, ImageBytes::Bytes(vdso)) = &code.backing
            && let Some(rule) = undescribed::at_signal_return(arch, vdso, self.offset)
        {
            return Step::Rule(rule);
        }
        let next = Offset(self.offset.0.wrapping_add(self.is_caller.into()));
        let follows_call = || call_site(code, arch, next).map(|site| site != CallSite::NoCall);
        let described = table.step_at(self.offset, context, || code.reader()?.debug_call_frames());
        if self.is_caller && table.starts_function(next) {
            // A call that never returns can be the last instruction before another function.
            if !follows_call().unwrap_or(described.is_some()) {
                return Step::Planted;
            }
        }
        if let Some(step) = described {
            return step;
        }

        let is_chained = !table.covers_most_code();
        let mut pages = Pages::new(|start, page: &mut [u8]| code.read(Offset(start), page));
        if !arch.is_x86_64() || pages.rest_of_page(next.0).is_empty() {
            return if is_chained {
                Step::FollowChain
            } else {
                Step::Unknown
            };
        }
        if x86::is_signal_return(&mut pages, next.0) {
            return Step::Unknown;
        }
        let link = Link {
            pc: next.0,
            is_caller: self.is_caller,
        };
        let lowest = is_chained.then(|| table.end_of_last_function(self.offset).0);
        match x86::step_in_file(&mut pages, link, lowest) {
            Some(step) => step,
            None if self.is_caller && follows_call() == Some(false) => Step::Planted,
            None => Step::Unknown,
        }
    }
}
