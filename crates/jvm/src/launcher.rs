//! Tells Java's own launcher from other programs, whatever their names.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use memchr::memmem;

/// `java`, `javac` and the JDK's other commands are small programs that call this function.
const ENTRY: &[u8] = b"JLI_Launch\0";
/// The names that a launcher imports lie well within this much of its start.
const HEAD_SIZE: u64 = 64 << 10;

/// Whether `program` is `java` or another of the JDK's commands, under any name.
pub fn is_launcher(program: &Path) -> bool {
    memmem::find(&head(program), ENTRY).is_some()
}

/// Whether `program` takes a JVM's options: a launcher named `java`, or a script in its place.
pub(crate) fn is_java_command(program: &Path) -> bool {
    program.ends_with("java") && (is_launcher(program) || !head(program).starts_with(b"\x7fELF"))
}

/// Whether the launcher `program` belongs to OpenJ9, which has a directory that HotSpot lacks.
pub(crate) fn is_openj9(program: &Path) -> bool {
    let launcher = program.canonicalize().unwrap_or_default();
    let home = launcher.ancestors().nth(2).into_iter();
    let libraries = home.flat_map(|home| ["lib", "jre/lib"].map(|name| home.join(name)));
    // Java 8 has one more level, which is named after the architecture.
    let with_level = libraries.flat_map(|directory| {
        let below = fs::read_dir(&directory).into_iter().flatten().flatten();
        below.map(|entry| entry.path()).chain([directory])
    });
    with_level
        .into_iter()
        .any(|place| place.join("j9vm").is_dir())
}

/// The first bytes of `program`, or none if it cannot be read.
fn head(program: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(program).and_then(|file| file.take(HEAD_SIZE).read_to_end(&mut head));
    head
}
