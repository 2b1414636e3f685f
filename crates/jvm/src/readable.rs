//! Whether the recorder can read a JVM's memory, which makes an agent needless.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use guard::RootedPath;
use runtimes::hotspot::{self, Library, Unsupported, is_jvm_library};

use crate::JvmProcess;

/// The dynamic linker fills in HotSpot's tables only after it has mapped the library.
const LINKING_TIME: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(20);

impl JvmProcess {
    /// Gives a JVM that has only just begun the time to load, for as long as it `is_wanted`.
    pub(crate) fn check_readable(&self, is_wanted: impl Fn() -> bool) -> Result<(), Unsupported> {
        let deadline = Instant::now() + LINKING_TIME;
        loop {
            let open = |library| hotspot::Jvm::of_process(&self.directory, &library, || 0);
            match self.library().and_then(open) {
                Err(Unsupported::Unreadable | Unsupported::Missing(_))
                    if Instant::now() < deadline && is_wanted() && !self.process.has_ended() =>
                {
                    std::thread::sleep(RETRY);
                }
                outcome => return outcome.map(drop),
            }
        }
    }

    fn library(&self) -> Result<Library, Unsupported> {
        let maps = fs::read(self.directory.join("maps")).unwrap_or_default();
        let mut lines = maps.split(|&byte| byte == b'\n');
        let code = lines
            .find_map(LibraryCode::parse)
            .ok_or(Unsupported::Unreadable)?;
        // Only root may open the first, which also has a file that an upgrade has replaced.
        let mapped = format!("map_files/{:x}-{:x}", code.start, code.end);
        let file = File::open(self.directory.join(mapped)).or_else(|_| {
            let path = code.path.ok_or(Unsupported::NoLibrary)?;
            let file = RootedPath::new(self.root(), path).follow();
            (file.and_then(|file| file.open())).or(Err(Unsupported::NoLibrary))
        })?;
        Library::mapped(&file, code.start, code.offset)
    }
}

/// The executable mapping of `libjvm.so`.
struct LibraryCode<'a> {
    start: u64,
    end: u64,
    offset: u64,
    /// `None` if the file was deleted.
    path: Option<&'a Path>,
}

impl<'a> LibraryCode<'a> {
    fn parse(line: &'a [u8]) -> Option<Self> {
        let (head, name) = line.split_at(memchr::memchr(b'/', line)?);
        let deleted = name.strip_suffix(b" (deleted)");
        let path = Path::new(OsStr::from_bytes(deleted.unwrap_or(name)));
        let mut words = str::from_utf8(head).ok()?.split(' ');
        let ((start, end), modes) = (words.next()?.split_once('-')?, words.next()?);
        let [start, end, offset] =
            [start, end, words.next()?].map(|hex| u64::from_str_radix(hex, 16).ok());
        (modes.contains('x') && is_jvm_library(path)).then_some(Self {
            start: start?,
            end: end?,
            offset: offset?,
            path: deleted.is_none().then_some(path),
        })
    }
}
