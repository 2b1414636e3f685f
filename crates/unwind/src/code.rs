//! The code behind a mapping, shared by all processes that map it.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use profile::{Function, Image, ImageKind, Offset, RuntimeAddr};

use crate::image_bytes::ImageBytes;
use crate::jvm_reader::JvmReader;
use crate::table::CallFrameTable;

/// What an image's file can tell. The caller implements this trait, and so
/// decides when the file is read.
pub trait ImageReader: std::fmt::Debug + Send + Sync {
    /// The call-frame information, which is empty if the file cannot be read.
    fn call_frames(&self) -> Arc<CallFrameTable>;

    fn function_at(&self, offset: Offset) -> Option<Function>;

    /// Why functions may be missing, if the image's file or debug file could not be read.
    fn failure(&self) -> Option<&str>;

    /// The call-frame information in the debug file. The unwinder asks at most once, and only if
    /// the image's own information is not enough.
    fn debug_call_frames(&self) -> Option<CallFrameTable> {
        None
    }

    /// The image's file, if that is open and as it was mapped.
    fn file(&self) -> Option<&File> {
        None
    }

    /// Fills `bytes` from `offset` of the file, and returns how many there were.
    fn read_code(&self, offset: Offset, bytes: &mut [u8]) -> usize {
        let read = |file: &File| file.read_at(bytes, offset.0).ok();
        self.file().and_then(read).unwrap_or(0)
    }
}

/// Fills the bytes from an address of a process, and returns how many could be read.
pub(crate) type MemoryReader = fn(u32, RuntimeAddr, &mut [u8]) -> usize;

/// Executable memory that no file backs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub label: String,
    pub start: RuntimeAddr,
    pub last: RuntimeAddr,
}

/// What is behind a mapping.
#[derive(Debug)]
pub enum Backing {
    Image(Image, ImageBytes),
    Anonymous(Region),
}

/// An image or an anonymous region, as processes have mapped it.
#[derive(Debug)]
pub struct Code {
    pub backing: Backing,
    /// The first process that mapped the code.
    pub pid: u32,
    reader: Option<Arc<dyn ImageReader>>,
    memory_reader: OnceLock<MemoryReader>,
    jvm: OnceLock<Arc<dyn JvmReader>>,
    /// A batch's serial number and the code's position in that batch, which saves each frame a
    /// hash look-up.
    pub slot: AtomicU64,
}

impl Code {
    /// Without a `reader`, an image is read from the bytes in its `backing`.
    pub fn new(backing: Backing, pid: u32, reader: Option<Arc<dyn ImageReader>>) -> Arc<Self> {
        Arc::new(Self {
            backing,
            reader,
            memory_reader: OnceLock::new(),
            jvm: OnceLock::new(),
            pid,
            slot: AtomicU64::new(0),
        })
    }

    #[inline]
    pub fn image(&self) -> Option<&Image> {
        match &self.backing {
            Backing::Image(image, _) => Some(image),
            Backing::Anonymous(_) => None,
        }
    }

    pub fn reader(&self) -> Option<&dyn ImageReader> {
        self.reader.as_deref()
    }

    /// Lets the unwinder read this code, which has no file, from the processes that run it.
    pub fn set_memory_reader(&self, read: fn(u32, RuntimeAddr, &mut [u8]) -> usize) {
        self.memory_reader.get_or_init(|| read);
    }

    pub(crate) fn memory_reader(&self) -> Option<MemoryReader> {
        self.memory_reader.get().copied()
    }

    /// Says that this code, which has no file, may be a JVM's.
    pub fn set_jvm(&self, jvm: Arc<dyn JvmReader>) {
        self.jvm.get_or_init(|| jvm);
    }

    /// The JVM that may have generated this code, unless `pid` only inherited the code.
    #[inline]
    pub fn jvm_in(&self, pid: u32) -> Option<&dyn JvmReader> {
        self.jvm.get().filter(|_| pid == self.pid).map(|jvm| &**jvm)
    }

    /// Fills `bytes` from `offset` of its image, and returns how many there were.
    pub(crate) fn read(&self, offset: Offset, bytes: &mut [u8]) -> usize {
        match (&self.backing, self.reader()) {
            (Backing::Image(_, ImageBytes::Bytes(all)), _) => {
                let rest = usize::try_from(offset.0).ok().and_then(|at| all.get(at..));
                std::io::Read::read(&mut rest.unwrap_or_default(), bytes).unwrap_or(0)
            }
            (Backing::Image(_, ImageBytes::Open(file)), _) => {
                file.read_at(bytes, offset.0).unwrap_or(0)
            }
            (_, reader) => reader.map_or(0, |reader| reader.read_code(offset, bytes)),
        }
    }

    pub fn is(&self, kind: &ImageKind) -> bool {
        self.image().is_some_and(|image| image.kind == *kind)
    }

    /// Tells this value from all others, for as long as an `Arc` or a `Weak` points to it.
    pub fn key(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self).addr()
    }
}
