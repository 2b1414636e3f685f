//! Tells a program's own functions from the plumbing through which every program waits and wakes.

use crate::{Image, ImageKind};

/// The starts of the file names of the languages' libraries.
const LIBRARIES: [&str; 12] = [
    "libc.so",
    "libc-2.",
    "libpthread",
    "librt.",
    "librt-",
    "ld-",
    "ld64.",
    "libstdc++",
    "libc++",
    "libgcc_s",
    "libjvm.",
    "libgomp",
];
/// The starts of the names of such functions, where a program has them linked in. Rust's and C++'s
/// are as in their mangled forms.
const FUNCTIONS: [&str; 20] = [
    "__",
    "pthread_",
    "futex_",
    "syscall",
    "_ZNSt",
    "_ZSt",
    "_ZL19__gthread",
    "_ZL20__gthread",
    "_ZL22__gthread",
    "_ZN3std",
    "_ZN4core",
    "_ZN11parking_lot",
    "_ZN16parking_lot_core",
    "std::",
    "core::",
    "runtime.",
    "sync.",
    "internal/",
    "java.util.concurrent.",
    "jdk.internal.",
];

/// Whether `function`, which is a name as a profile stores it, is the program's own work.
pub fn is_own_code(image: &Image, function: &str) -> bool {
    let file = image.path.file_name().unwrap_or_default().to_string_lossy();
    matches!(
        image.kind,
        ImageKind::File | ImageKind::Jit { .. } | ImageKind::Source(_)
    ) && !LIBRARIES.iter().any(|start| file.starts_with(start))
        && !FUNCTIONS.iter().any(|start| function.starts_with(start))
}
