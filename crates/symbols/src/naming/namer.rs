//! Names the frames of a batch, each from its own source of names.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use decode::{AnonymousFrame, Batch, Namer, UnnamedFrame};
use foldhash::HashMap;
use profile::{
    EventId, Frame, Identity, Image, ImageId, ImageKind, NamedFrame, Offset, Profile, RuntimeAddr,
};
use unwind::Code;

use crate::kernel::RunningKernel;
use crate::{Demangling, demangle};

/// Names the addresses of the kernel that was sampled.
pub trait KernelNames {
    fn name(&mut self, address: RuntimeAddr) -> NamedFrame;

    /// The kernel's core, which is also the application of kernel threads.
    fn image(&mut self) -> Image;
}

impl KernelNames for RunningKernel {
    fn name(&mut self, address: RuntimeAddr) -> NamedFrame {
        self.place(address)
    }

    fn image(&mut self) -> Image {
        RunningKernel::image(self)
    }
}

/// Names the code that was compiled at run time.
pub trait JitNames {
    /// `None` leaves the frame in its anonymous region.
    fn name(&mut self, frame: &AnonymousFrame<'_>) -> Option<NamedFrame>;
}

/// The function of the frame that was named last.
struct LastFunction {
    /// The key of the function's code, or `None` in the kernel.
    code: Option<usize>,
    /// The function's offsets, or in the kernel its addresses.
    extent: Range<u64>,
    start: Frame,
}

/// Names batches. The functions of files and of the vDSO come from each code's
/// [`ImageReader`](unwind::ImageReader).
pub struct SymbolNamer<K, J> {
    pub kernel: K,
    pub jit: J,
    /// Each image's id in the profile that is being filled, by the key of the image's code.
    ids: HashMap<usize, ImageId>,
    /// Frames come in order, so most are in the function of the one before.
    last: Option<LastFunction>,
    /// The files that were sampled and could not be read, each with the reason.
    unread: BTreeMap<PathBuf, String>,
}

impl<K: KernelNames, J: JitNames> SymbolNamer<K, J> {
    pub fn new(kernel: K, jit: J) -> Self {
        Self {
            kernel,
            jit,
            ids: HashMap::default(),
            last: None,
            unread: BTreeMap::new(),
        }
    }

    /// The samples of `events` in `batch`.
    pub fn profile(&mut self, batch: &Batch, events: &[EventId]) -> Profile {
        let (mut profile, mut namer) = (Profile::default(), self.start_profile());
        for &event in events {
            batch.add_to(&mut profile, event, &mut namer);
        }
        profile
    }

    /// The ticks of earlier batches whose wakers `batch` tells.
    pub fn late_wakers(&mut self, batch: &Batch) -> Profile {
        let mut profile = Profile::default();
        batch.add_late_wakers_to(&mut profile, &mut self.start_profile());
        profile
    }

    fn start_profile(&mut self) -> Filling<'_, K, J> {
        self.ids.clear();
        self.last = None;
        Filling(self)
    }

    /// The files that were sampled and could not be read since the last call, each with the reason.
    pub fn take_unread_files(&mut self) -> BTreeMap<PathBuf, String> {
        std::mem::take(&mut self.unread)
    }

    fn in_kernel(&mut self, profile: &mut Profile, address: RuntimeAddr) -> Frame {
        if let Some(frame) = self.in_last_function(None, address.0) {
            return frame;
        }
        let (image, offset, function) = self.kernel.name(address);
        // Where a module's last function ends is a guess, and a BPF program may lie before that.
        let in_core = matches!(image.kind, ImageKind::Kallsyms | ImageKind::Vmlinux);
        let extent = function.as_ref().map(|f| (f.start, f.size));
        let frame = match self.last {
            // Finding the core's id again would cost more than naming the address did.
            Some(LastFunction { start, .. })
                if in_core && profile.image(start.image).kind == image.kind =>
            {
                (function.into_iter()).for_each(|f| profile.add_function(start.image, f));
                Frame { offset, ..start }
            }
            _ => profile.add_frame((image, offset, function)),
        };
        self.last = extent.filter(|_| in_core).map(|(start, size)| {
            let first = address.0.wrapping_sub(frame.offset.0.wrapping_sub(start.0));
            LastFunction {
                code: None,
                extent: first..first.saturating_add(size),
                start: Frame {
                    offset: start,
                    ..frame
                },
            }
        });
        frame
    }

    fn in_file(
        &mut self,
        profile: &mut Profile,
        code: &Arc<Code>,
        image: &Image,
        offset: Offset,
    ) -> Frame {
        if let Some(frame) = self.in_last_function(Some(code.key()), offset.0) {
            return frame;
        }
        let function = code.reader().and_then(|reader| reader.function_at(offset));
        let image = *self.ids.entry(code.key()).or_insert_with(|| {
            let Some(reason) = code.reader().and_then(|reader| reader.failure()) else {
                return profile.copy_image(image);
            };
            self.unread.insert(image.path.clone(), reason.to_owned());
            let mut image = image.clone();
            // What overwrote it may have its size and time, and a report would believe that.
            if matches!(image.identity, Identity::SizeAndTime { .. }) {
                image.identity = Identity::Unavailable;
            }
            profile.add_image(image)
        });
        if let Some(function) = function {
            self.last = Some(LastFunction {
                code: Some(code.key()),
                extent: function.start.0..function.start.0.saturating_add(function.size),
                start: Frame {
                    image,
                    offset: function.start,
                },
            });
            profile.add_function(image, function);
        }
        Frame { image, offset }
    }

    fn in_anonymous(&mut self, profile: &mut Profile, frame: &AnonymousFrame<'_>) -> Option<Frame> {
        let in_region = || {
            let region = Some(frame.region).filter(|_| !frame.is_bytecode())?;
            let image = Image::anonymous(&region.label, frame.pid, region.start, region.last);
            Some((image, Offset(frame.address.0 - region.start.0), None))
        };
        Some(profile.add_frame(self.jit.name(frame).or_else(in_region)?))
    }

    fn in_last_function(&self, code: Option<usize>, position: u64) -> Option<Frame> {
        let last = self.last.as_ref()?;
        (last.code == code && last.extent.contains(&position)).then(|| Frame {
            offset: Offset(
                last.start
                    .offset
                    .0
                    .wrapping_add(position - last.extent.start),
            ),
            ..last.start
        })
    }
}

/// A namer while it fills one profile, whose ids it remembers.
struct Filling<'a, K, J>(&'a mut SymbolNamer<K, J>);

impl<K: KernelNames, J: JitNames> Namer for Filling<'_, K, J> {
    fn frame(&mut self, profile: &mut Profile, frame: UnnamedFrame<'_>) -> Option<Frame> {
        match frame {
            UnnamedFrame::Kernel(address) => Some(self.0.in_kernel(profile, address)),
            UnnamedFrame::Anonymous(frame) => self.0.in_anonymous(profile, &frame),
            UnnamedFrame::Image {
                code,
                image,
                offset,
            } => Some(self.0.in_file(profile, code, image, offset)),
        }
    }

    fn as_printed(&self, name: &str) -> String {
        demangle(name, Demangling::Normal).into_owned()
    }

    fn kernel(&mut self, profile: &mut Profile) -> ImageId {
        profile.add_image(self.0.kernel.image())
    }
}
