//! The reader of one JVM, which the threads that count samples and the one that names them share.

use std::sync::{Arc, Mutex, OnceLock};

use profile::RuntimeAddr;
use runtimes::hotspot::{
    CodeKind, FrameShape, InterpretedCall, InterpreterFrame, Jvm, Library, Unsupported,
};
use unwind::{JvmReader, Link};

use crate::clock;

/// Any process with generated code has one, since its mappings arrive in any order. It is a JVM
/// once it has a library.
pub(crate) struct SharedJvm {
    pid: u32,
    has_monotonic_times: bool,
    library: OnceLock<Result<Library, Unsupported>>,
    /// The JVM is opened at its first sample in generated code.
    opened: OnceLock<Result<Mutex<Jvm>, Unsupported>>,
}

impl SharedJvm {
    pub fn new(pid: u32, has_monotonic_times: bool) -> Arc<Self> {
        Arc::new(Self {
            pid,
            has_monotonic_times,
            library: OnceLock::new(),
            opened: OnceLock::new(),
        })
    }

    pub fn set_library(&self, library: &Result<Library, Unsupported>) {
        self.library.get_or_init(|| library.clone());
    }

    pub fn with<T>(&self, read: impl FnOnce(&mut Jvm) -> Option<T>) -> Option<T> {
        let library = self.library.get()?;
        let opened = self
            .opened
            .get_or_init(|| self.open(&library.clone()?).map(Mutex::new));
        read(&mut *opened.as_ref().ok()?.lock().ok()?)
    }

    /// Why a JVM that had samples in generated code could not be read.
    pub fn failure(&self) -> Option<&Unsupported> {
        self.opened.get()?.as_ref().err()
    }

    fn open(&self, library: &Library) -> Result<Jvm, Unsupported> {
        let directory = host::proc_dir(self.pid).ok_or(Unsupported::Unreadable)?;
        Jvm::of_process(&directory, library, clock::monotonic)
    }

    fn when(&self, time: u64) -> Option<u64> {
        self.has_monotonic_times.then_some(time)
    }
}

impl JvmReader for SharedJvm {
    fn visit(&self, address: RuntimeAddr, time: u64) -> Option<CodeKind> {
        self.with(|jvm| jvm.visit(address.0, self.when(time)))
    }

    fn frame_at(&self, link: Link) -> Option<FrameShape> {
        self.with(|jvm| jvm.frame_at(link.pc, link.is_caller))
    }

    fn visit_frame(&self, frame: &InterpreterFrame<'_>, time: u64) -> Option<InterpretedCall> {
        self.with(|jvm| jvm.visit_frame(frame, self.when(time)))
    }

    fn keeps_frame_pointers(&self) -> bool {
        self.with(|jvm| Some(jvm.keeps_frame_pointers())) == Some(true)
    }
}

impl std::fmt::Debug for SharedJvm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "SharedJvm({})", self.pid)
    }
}
