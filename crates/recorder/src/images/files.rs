//! Reads the functions and the call frames of images, each at most once.
//!
//! Most mapped files are never sampled, so a file is held open and read at first use. It is read
//! at once if there is no descriptor to spare, and soon if it is likely to be overwritten.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, OnceLock, Weak};

use perf::Stacks;
use profile::{Function, Image, Offset};
use symbols::FunctionTable;
use unwind::{Backing, CallFrameTable, Code, ImageBytes, ImageReader};

use super::containers::Container;
use super::version::FileVersion;
use crate::error::spawn;

/// Descriptors that are left for sessions, debug files, JIT files and `/proc`.
const SPARE_DESCRIPTORS: usize = 48;
const OVERWRITTEN: &str = "it was overwritten before it could be read";

/// Holds the files of images open, as far as there are descriptors.
pub(crate) struct OpenFiles {
    stacks: Stacks,
    most_open: usize,
    /// Each open file holds a clone, so the number of clones is that of the open files.
    open: Arc<()>,
    /// The queue of a thread that reads files early. It is started at first use.
    early_reader: OnceLock<Sender<Weak<ImageFile>>>,
}

impl OpenFiles {
    /// Call frames are read only for samples with `stacks`. The descriptors that are open by now
    /// are taken to stay open.
    pub fn new(stacks: Stacks) -> Self {
        let free = host::free_descriptors().saturating_sub(SPARE_DESCRIPTORS);
        Self {
            stacks,
            most_open: free - free / 4,
            open: Arc::new(()),
            early_reader: OnceLock::new(),
        }
    }

    pub(super) fn hold(
        &self,
        image: &Image,
        file: File,
        version: FileVersion,
        container: Option<Arc<Container>>,
    ) -> Arc<ImageFile> {
        let mut held = ImageFile {
            image: image.clone(),
            bytes: ImageBytes::Open(file),
            version,
            container,
            functions: OnceLock::new(),
            debug_file_problem: OnceLock::new(),
            call_frames: OnceLock::new(),
            counted_as_open: Some(self.open.clone()),
        };
        if Arc::strong_count(&self.open) - 1 > self.most_open {
            held.read(self.stacks);
            held.bytes = ImageBytes::Unavailable;
            (held.container, held.counted_as_open) = (None, None);
        }
        Arc::new(held)
    }

    /// Has `file` read on another thread. If there is none, it is still read at first use.
    pub(super) fn read_early(&self, file: &Arc<ImageFile>) {
        let queue = self.early_reader.get_or_init(|| {
            let (queue, files) = mpsc::channel::<Weak<ImageFile>>();
            let stacks = self.stacks;
            let _ = spawn("symbols", move || {
                for file in files.iter().filter_map(|file| file.upgrade()) {
                    file.read(stacks);
                }
            });
            queue
        });
        let _ = queue.send(Arc::downgrade(file));
    }
}

pub(super) struct ImageFile {
    image: Image,
    /// The open file, unless it had to be read at once and closed.
    bytes: ImageBytes,
    pub version: FileVersion,
    /// Where the debug files are, if not in our own file system.
    container: Option<Arc<Container>>,
    /// `None` if the file was overwritten.
    functions: OnceLock<Option<FunctionTable>>,
    debug_file_problem: OnceLock<String>,
    call_frames: OnceLock<Arc<CallFrameTable>>,
    counted_as_open: Option<Arc<()>>,
}

impl ImageFile {
    /// The file's code, which the profile knows as `image`.
    pub fn code(self: Arc<Self>, image: Image, pid: u32) -> Arc<Code> {
        let backing = Backing::Image(image, ImageBytes::Unavailable);
        Code::new(backing, pid, Some(self))
    }

    /// Whether the file is open, and has the contents that it was found with.
    pub fn is_intact(&self) -> bool {
        matches!(&self.bytes, ImageBytes::Open(file) if self.version.is_still_in(file))
    }

    /// Whether the file is open, and has no name any more.
    pub fn is_deleted(&self) -> bool {
        matches!(&self.bytes, ImageBytes::Open(file) if file.metadata().is_ok_and(|m| m.nlink() == 0))
    }

    /// Whether an attempt to read the file has failed.
    pub fn has_failed(&self) -> bool {
        matches!(self.functions.get(), Some(None))
    }

    fn read(&self, stacks: Stacks) {
        self.functions();
        if stacks.has_callers() {
            self.call_frames();
        }
    }

    /// The root directory below which the debug files are sought first.
    fn root(&self) -> PathBuf {
        match &self.container {
            Some(container) => format!("/proc/self/fd/{}", container.root.as_raw_fd()).into(),
            None => "/".into(),
        }
    }

    fn functions(&self) -> Option<&FunctionTable> {
        let read = || {
            let ImageBytes::Open(file) = &self.bytes else {
                return None;
            };
            // A file that was only touched has another time, and so another identity.
            let identity = match self.version.checksum {
                Some(_) => symbols::identify(file).ok()?.0,
                None => self.version.identity.clone(),
            };
            let image = Image {
                identity,
                ..self.image.clone()
            };
            let functions = FunctionTable::of_file(file, &image, &self.root());
            if let Some(problem) = functions.problem() {
                self.debug_file_problem
                    .get_or_init(|| problem.notice().text());
            }
            self.is_intact().then_some(functions)
        };
        self.functions.get_or_init(read).as_ref()
    }
}

impl std::fmt::Debug for ImageFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.image.path.fmt(f)
    }
}

impl ImageReader for ImageFile {
    fn call_frames(&self) -> Arc<CallFrameTable> {
        let read = || Some(CallFrameTable::load(&self.bytes)).filter(|_| self.is_intact());
        (self
            .call_frames
            .get_or_init(|| Arc::new(read().unwrap_or_default())))
        .clone()
    }

    fn function_at(&self, offset: Offset) -> Option<Function> {
        self.functions()?.at(offset)
    }

    fn failure(&self) -> Option<&str> {
        match self.functions() {
            Some(_) => self.debug_file_problem.get().map(String::as_str),
            None => Some(OVERWRITTEN),
        }
    }

    fn debug_call_frames(&self) -> Option<CallFrameTable> {
        let ImageBytes::Open(file) = &self.bytes else {
            return None;
        };
        let read = CallFrameTable::of_debug_file;
        symbols::read_debug_file(file, &self.image, &self.root(), read).filter(|_| self.is_intact())
    }

    fn file(&self) -> Option<&File> {
        match &self.bytes {
            ImageBytes::Open(file) if self.is_intact() => Some(file),
            _ => None,
        }
    }
}
