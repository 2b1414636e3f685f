//! Tells Java's own launcher from other programs, whatever their names.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use memchr::memmem;

/// `java`, `javac` and the JDK's other commands are small programs that call this function.
const ENTRY: &[u8] = b"JLI_Launch\0";
/// The names that a launcher imports lie well within this much of its start.
const HEAD_SIZE: u64 = 1 << 20;

pub(crate) fn is_launcher(program: &Path) -> bool {
    memmem::find(&head(program), ENTRY).is_some()
}

/// Whether `program` takes a JVM's options: a launcher named `java`, or a script in its place.
pub(crate) fn is_java_command(program: &Path) -> bool {
    program.ends_with("java") && (is_launcher(program) || !head(program).starts_with(b"\x7fELF"))
}

/// The first bytes of `program`, or none if it cannot be read.
fn head(program: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(program).and_then(|file| file.take(HEAD_SIZE).read_to_end(&mut head));
    head
}
