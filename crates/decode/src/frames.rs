//! The frames of a batch, which have no names yet.
//!
//! A batch keeps its stacks in a [`Profile`](profile::Profile), as the finished profile does. There
//! a frame's `image` is a position in the batch's [`FrameKinds`], which says what its offset means.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use profile::{Frame, ImageId, Offset, RuntimeAddr, SourceFrame, SourceFunction};
use unwind::{Backing, Code, Mapping};

use crate::HashMap;

#[derive(Clone, Debug)]
pub(crate) enum FrameKind {
    /// The offset is an address in the kernel. As an application, it stands for kernel threads.
    Kernel,
    /// The offset is one in the code's image.
    Image(Arc<Code>),
    /// The offset is an address in anonymous memory. JIT compilers reuse addresses, so its meaning
    /// depends on the process and the time.
    Anonymous {
        code: Arc<Code>,
        pid: u32,
        time: u64,
    },
    /// A function of an interpreted language. The offset is a line.
    Source(Arc<SourceFunction>),
    /// A mark between a frame and a doubtful caller. The caller is real only if it lies in another
    /// function, which is known once both have names.
    Doubt,
    /// The only frame of a wait that no sample gave a stack.
    UnsampledWait,
    /// The only frame of running time that no sample gave a stack.
    UnsampledRun,
    /// The only frame of a traced call that no sample gave a stack.
    UnsampledCall,
    /// The only frame of what an event counted and could not sample.
    NotSampled,
}

/// Every batch begins with these kinds, so their ids are constants.
const FIXED: [FrameKind; 6] = [
    FrameKind::Doubt,
    FrameKind::UnsampledWait,
    FrameKind::UnsampledRun,
    FrameKind::NotSampled,
    FrameKind::UnsampledCall,
    FrameKind::Kernel,
];
pub(crate) const DOUBT: Frame = without_offset(ImageId(0));
pub(crate) const UNSAMPLED_WAIT: Frame = without_offset(ImageId(1));
pub(crate) const UNSAMPLED_RUN: Frame = without_offset(ImageId(2));
pub(crate) const NOT_SAMPLED: Frame = without_offset(ImageId(3));
pub(crate) const UNSAMPLED_CALL: Frame = without_offset(ImageId(4));
pub(crate) const KERNEL: ImageId = ImageId(5);

const fn without_offset(image: ImageId) -> Frame {
    let offset = Offset(0);
    Frame { image, offset }
}

#[inline]
pub(crate) fn in_kernel(address: RuntimeAddr) -> Frame {
    Frame {
        image: KERNEL,
        offset: Offset(address.0),
    }
}

/// Sorts frames by their kinds and then by their offsets. The fixed kinds come last, so that the
/// first image of a profile is a program.
pub(crate) fn naming_order(image: ImageId, offset: Offset) -> u128 {
    u128::from(image.0.wrapping_sub(FIXED.len() as u32)) << 64 | u128::from(offset.0)
}

/// How a table finds the id that it has given to an image's code.
#[derive(Debug)]
enum ImageIds {
    /// The code itself remembers it, which saves each frame a hash look-up. The code has room for
    /// one table's id, so only the counting thread may do this.
    InCode,
    /// By the code's key.
    Hashed(HashMap<usize, ImageId>),
}

/// What [`Code::slot`] remembers, in one atomic word.
#[derive(Clone, Copy)]
struct RememberedId {
    table: u32,
    id: ImageId,
}

impl RememberedId {
    #[inline]
    fn load(code: &Code) -> Self {
        let word = code.slot.load(Ordering::Relaxed);
        Self {
            table: (word >> 32) as u32,
            id: ImageId(word as u32),
        }
    }

    fn store(self, code: &Code) {
        let word = u64::from(self.table) << 32 | u64::from(self.id.0);
        code.slot.store(word, Ordering::Relaxed);
    }
}

/// The kinds of one batch's frames.
#[derive(Debug)]
pub(crate) struct FrameKinds {
    /// Tells this table from all others. It is never 0, which is what new code remembers.
    pub serial: u32,
    kinds: Vec<FrameKind>,
    image_ids: ImageIds,
    /// By the address of the function, which `kinds` keeps alive.
    source_ids: HashMap<usize, ImageId>,
}

impl FrameKinds {
    pub fn of_counting_thread() -> Self {
        Self::new(ImageIds::InCode)
    }

    pub fn of_another_thread() -> Self {
        Self::new(ImageIds::Hashed(HashMap::default()))
    }

    /// An empty table for the same thread's next batch.
    pub fn successor(&self) -> Self {
        match self.image_ids {
            ImageIds::InCode => Self::of_counting_thread(),
            ImageIds::Hashed(_) => Self::of_another_thread(),
        }
    }

    fn new(image_ids: ImageIds) -> Self {
        static NEXT_SERIAL: AtomicU32 = AtomicU32::new(1);
        Self {
            serial: NEXT_SERIAL.fetch_add(1, Ordering::Relaxed),
            kinds: FIXED.into(),
            image_ids,
            source_ids: HashMap::default(),
        }
    }

    #[inline]
    pub fn get(&self, id: ImageId) -> &FrameKind {
        &self.kinds[id.0 as usize]
    }

    /// The id of a kind that was taken from another batch.
    pub fn add(&mut self, kind: &FrameKind) -> ImageId {
        match *kind {
            FrameKind::Kernel => KERNEL,
            FrameKind::Image(ref code) => self.image(code),
            FrameKind::Anonymous {
                ref code,
                pid,
                time,
            } => self.anonymous(code, pid, time),
            FrameKind::Source(ref function) => self.source_function(function),
            FrameKind::Doubt => DOUBT.image,
            FrameKind::UnsampledWait => UNSAMPLED_WAIT.image,
            FrameKind::UnsampledRun => UNSAMPLED_RUN.image,
            FrameKind::UnsampledCall => UNSAMPLED_CALL.image,
            FrameKind::NotSampled => NOT_SAMPLED.image,
        }
    }

    /// The frame at `address` in a `mapping` of the process `pid`.
    #[inline]
    pub fn frame(&mut self, mapping: &Mapping, address: RuntimeAddr, pid: u32, time: u64) -> Frame {
        match mapping.code.backing {
            Backing::Image(..) => Frame {
                image: self.image(&mapping.code),
                offset: mapping.offset_of(address),
            },
            Backing::Anonymous(_) => {
                // By the time that the frame is named, a JVM may have ended or freed the code.
                if let Some(jvm) = mapping.code.jvm_in(pid) {
                    jvm.visit(address, time);
                }
                Frame {
                    image: self.anonymous(&mapping.code, pid, time),
                    offset: Offset(address.0),
                }
            }
        }
    }

    #[inline]
    pub fn image(&mut self, code: &Arc<Code>) -> ImageId {
        let mut add = || push(&mut self.kinds, FrameKind::Image(code.clone()));
        if let ImageIds::Hashed(ids) = &mut self.image_ids {
            return *ids.entry(code.key()).or_insert_with(add);
        }
        let remembered = RememberedId::load(code);
        if remembered.table == self.serial {
            return remembered.id;
        }
        let (table, id) = (self.serial, add());
        RememberedId { table, id }.store(code);
        id
    }

    pub fn source(&mut self, frame: &SourceFrame) -> Frame {
        Frame {
            image: self.source_function(&frame.function),
            offset: Offset(frame.line.into()),
        }
    }

    fn source_function(&mut self, function: &Arc<SourceFunction>) -> ImageId {
        let id = self.source_ids.entry(Arc::as_ptr(function).addr());
        *id.or_insert_with(|| push(&mut self.kinds, FrameKind::Source(function.clone())))
    }

    fn anonymous(&mut self, code: &Arc<Code>, pid: u32, time: u64) -> ImageId {
        // A sample's frames mostly lie in one region.
        let is_same = matches!(self.kinds.last(), Some(FrameKind::Anonymous { code: c, pid: p, time: t })
            if Arc::ptr_eq(c, code) && (*p, *t) == (pid, time));
        if is_same {
            return ImageId(self.kinds.len() as u32 - 1);
        }
        let code = code.clone();
        push(&mut self.kinds, FrameKind::Anonymous { code, pid, time })
    }
}

fn push(kinds: &mut Vec<FrameKind>, kind: FrameKind) -> ImageId {
    kinds.push(kind);
    ImageId(kinds.len() as u32 - 1)
}
