//! What a batch needs in order to become a profile. Naming reads files, so another crate does it.

use std::sync::Arc;

use profile::{Frame, Image, ImageId, Offset, Profile, RuntimeAddr};
use unwind::{Code, Region};

/// A frame before its function has been looked up.
#[derive(Clone, Copy, Debug)]
pub enum UnnamedFrame<'a> {
    Kernel(RuntimeAddr),
    Image {
        code: &'a Arc<Code>,
        image: &'a Image,
        offset: Offset,
    },
    Anonymous(AnonymousFrame<'a>),
}

/// A frame in anonymous memory. It has a time, because JIT compilers reuse addresses.
#[derive(Clone, Copy, Debug)]
pub struct AnonymousFrame<'a> {
    pub region: &'a Region,
    /// The process that mapped the region, which may be an ancestor of `pid`.
    pub mapped_by: u32,
    pub pid: u32,
    pub address: RuntimeAddr,
    pub time: u64,
}

impl AnonymousFrame<'_> {
    /// Whether the address is that of a bytecode, which a JVM's interpreter in the region ran.
    pub fn is_bytecode(&self) -> bool {
        !(self.region.start..=self.region.last).contains(&self.address)
    }
}

/// Turns unnamed frames into frames of a profile, and adds the images and functions that they need.
/// It is given an image's frames one after the other, in ascending order.
pub trait Namer {
    /// `None` leaves the frame out of its stack.
    fn frame(&mut self, profile: &mut Profile, frame: UnnamedFrame<'_>) -> Option<Frame>;

    /// A function's stored name as reports print it.
    fn as_printed(&self, name: &str) -> String {
        name.to_owned()
    }

    /// The application of kernel threads.
    fn kernel(&mut self, profile: &mut Profile) -> ImageId;
}
