//! Tells a program's own functions from the plumbing through which every program waits and wakes.

use crate::{Image, ImageKind, Language};

/// The starts of the file names of the languages' libraries.
const LIBRARIES: [&str; 16] = [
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
    "libjli.",
    "libjava.",
    "libnio.",
    "libnet.so",
    "libgomp",
];
/// The starts of the names of such functions, where a program has them linked in. Rust's, C++'s
/// and Java's are as in their mangled forms.
const FUNCTIONS: [&str; 29] = [
    "__",
    "pthread_",
    "futex_",
    "syscall",
    "_ZNSt",
    "_ZNKSt",
    "_ZN9__gnu_cxx",
    "_ZSt",
    "_ZL19__gthread",
    "_ZL20__gthread",
    "_ZL22__gthread",
    "_ZN3std",
    "_ZN4core",
    "_ZN5alloc",
    "_ZN11parking_lot",
    "_ZN16parking_lot_core",
    "std::",
    "core::",
    "runtime.",
    "sync.",
    "internal/",
    "Ljava/",
    "Ljdk/",
    "Lsun/",
    "StubRoutines",
    "I2C/C2I",
    "SafepointBlob",
    "_new_",
    "_complete_monitor_",
];

/// The whole names of entry points and of HotSpot's own code.
const STUBS: [&str; 3] = ["_start", "Interpreter", "call_stub"];
const RUSTS_CRATES: [&str; 8] = [
    "std..",
    "core..",
    "alloc..",
    "3std",
    "4core",
    "5alloc",
    "11parking_lot",
    "16parking_lot_core",
];

/// Whether `function`, which is a name as a profile stores it, is the program's own work.
pub fn is_own_code(image: &Image, function: &str) -> bool {
    let function = crate::without_dot(function);
    let file = image.path.file_name().unwrap_or_default().to_string_lossy();
    let starts = |text: &str, all: &[&str]| all.iter().any(|start| text.starts_with(start));
    match image.kind {
        ImageKind::Source(Language::Python) => {
            !is_in_pythons_library(&image.path.to_string_lossy())
        }
        ImageKind::File | ImageKind::Jit { .. } | ImageKind::Source(_) => {
            !(starts(&file, &LIBRARIES)
                || starts(function, &FUNCTIONS)
                || STUBS.contains(&function)
                || from_rusts_crate(function).is_some_and(|rest| starts(rest, &RUSTS_CRATES)))
        }
        _ => false,
    }
}

fn is_in_pythons_library(path: &str) -> bool {
    let is_installed = path.contains("/lib/python") || path.contains("/lib64/python");
    path.starts_with("<frozen ") || is_installed && !path.contains("-packages/")
}

/// The rest of a mangled name from its first crate on, if that is of a trait's method or in Rust's
/// newer mangling.
fn from_rusts_crate(function: &str) -> Option<&str> {
    if let Some(older) = function.strip_prefix("_ZN") {
        return older
            .trim_start_matches(char::is_numeric)
            .strip_prefix("_$LT$");
    }
    let (_, hash_and_rest) = function.strip_prefix("_R")?.split_once("Cs")?;
    Some(hash_and_rest.split_once('_')?.1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Identity;

    #[test]
    fn each_languages_library_is_plumbing() {
        let (python, java) = (Language::Python, Language::Java);
        let [python, java] = [python, java].map(ImageKind::Source);
        let file = ImageKind::File;
        for (kind, path, function, is_own) in [
            (&file, "/bin/app", "lookup", true),
            (&file, "/bin/app", "._start", false),
            (&file, "/lib/libc.so.6", "read", false),
            (&file, "/bin/app", "_RNvCs1a2B_3app6lookup", true),
            (&file, "/bin/app", "_RNvNtCs1a2B_3std6thread5sleep", false),
            (&file, "/bin/app", "_ZN9_$LT$core..Range$GT$4next", false),
            (&python, "/srv/app.py", "__init__", true),
            (&python, "/usr/lib/python3.11/queue.py", "get", false),
            (&python, "/v/lib/python3.9/site-packages/a.py", "f", true),
            (&java, "Cache.java", "LCache;lookup()V", true),
            (&java, "Object.java", "Ljava/lang/Object;wait()V", false),
        ] {
            let image = Image::new(path, kind.clone(), Identity::Unrecorded);
            assert_eq!(is_own_code(&image, function), is_own, "{function}");
        }
    }
}
