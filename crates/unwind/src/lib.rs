//! Unwinds a copy of the user's stack, and judges the kernel's chain of frame pointers.
//!
//! The step from a frame to its caller's comes from call-frame information, from Go's table, or else
//! from the machine code. Where the copy ends, the kernel's chain goes on if it passed through the
//! same frame. The caller supplies the files, as the [`Code`] in an [`AddressSpace`].
//!
//! Nothing describes the program in this example, so its frame pointers are followed:
//!
//! ```
//! # #[cfg(target_arch = "x86_64")] {
//! use oprofile_unwind::*;
//! use profile::{Identity, Image, ImageKind, Offset, RuntimeAddr};
//!
//! let image = Image::new("/bin/app", ImageKind::File, Identity::Unrecorded);
//! let code = Code::new(Backing::Image(image, ImageBytes::Unavailable), 7, None);
//! let (start, end) = (RuntimeAddr(0x1000), RuntimeAddr(0x2000));
//! let mut space = AddressSpace::default();
//! space.insert(Mapping { start, end, offset: Offset(0), code });
//!
//! // rbp, rsp and rip. The stack has two records, each a frame pointer and a return address.
//! let mut registers = [0; 17];
//! registers[6..9].copy_from_slice(&[0x7000, 0x7000, 0x1010]);
//! let stack = [0x7010_u64, 0x1101, 0, 0x1201].map(u64::to_ne_bytes);
//! let state = UserState { is_32_bit: false, registers: &registers, stack: stack.as_flattened() };
//!
//! let (task, mut offsets) = (Task { pid: 7, time: 0, space: &space }, Vec::new());
//! let is_whole = Unwinder::default().unwind(&task, &state, &[], None, |mapping, address| {
//!     offsets.push(mapping.offset_of(address).0);
//!     true
//! });
//! assert!(is_whole);
//! assert_eq!(offsets, [0x10, 0x100, 0x200]);
//! # }
//! ```

#![forbid(unsafe_code)]

mod arch;
mod code;
mod elf;
mod follow;
mod frame;
mod generated;
mod go;
mod image_bytes;
mod java;
mod jvm_reader;
mod known;
mod power;
mod rule;
mod space;
mod start_up;
mod table;
mod task;
#[cfg(all(test, target_endian = "little"))]
mod tests;
mod undescribed;
mod unwinder;
mod walk;
mod x86;

pub use arch::register_mask;
pub use code::{Backing, Code, ImageReader, Region};
pub use follow::ChainVerdict;
pub use image_bytes::ImageBytes;
pub use jvm_reader::JvmReader;
pub use power::PowerCallers;
pub use space::{AddressSpace, Mapping};
pub use table::CallFrameTable;
pub use task::{Link, Task, UserState};
pub use unwinder::Unwinder;
