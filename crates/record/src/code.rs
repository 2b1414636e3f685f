//! The code behind a mapping, shared by all processes that map it.

use std::fs::File;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use profile::{Image, ImageKind, RuntimeAddr};

/// Where an image's bytes can be read while recording.
#[derive(Debug)]
pub enum Contents {
    /// Held open, because the path may soon lead to another file or to none.
    Open(File),
    Bytes(Vec<u8>),
    Unavailable,
}

/// Executable memory that no file backs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub label: String,
    pub start: RuntimeAddr,
    pub last: RuntimeAddr,
}

#[derive(Debug)]
pub enum Backing {
    Image(Image, Contents),
    Anonymous(Region),
}

/// A container's file system, which stays mounted for as long as its namespace is held open.
#[derive(Debug)]
pub struct Container {
    pub root: File,
    pub namespace: File,
}

#[derive(Debug)]
pub struct Code {
    pub backing: Backing,
    /// The first process that mapped it.
    pub pid: u32,
    /// Where its debug files are, if not in our own file system.
    pub container: OnceLock<Container>,
    /// A batch's serial number and the code's position in that batch, which saves each frame a
    /// hash look-up.
    pub(crate) slot: AtomicU64,
}

impl Code {
    pub fn new(backing: Backing, pid: u32) -> Arc<Self> {
        Arc::new(Self {
            backing,
            pid,
            container: OnceLock::new(),
            slot: AtomicU64::new(0),
        })
    }

    pub fn image(&self) -> Option<&Image> {
        match &self.backing {
            Backing::Image(image, _) => Some(image),
            Backing::Anonymous(_) => None,
        }
    }

    pub(crate) fn is(&self, kind: &ImageKind) -> bool {
        self.image().is_some_and(|image| image.kind == *kind)
    }

    /// Tells this value from all others, for as long as an `Arc` or a `Weak` points to it.
    pub fn key(self: &Arc<Self>) -> usize {
        Arc::as_ptr(self).addr()
    }
}
