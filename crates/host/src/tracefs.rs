//! The kernel's descriptions of its tracepoints.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// Before Linux 4.1 the directory is a part of debugfs.
const USUAL_PLACES: [&str; 2] = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];
/// Each file system that has the directory, and the directory's path within it.
const FILE_SYSTEMS: [(&CStr, &str); 2] = [(c"tracefs", ""), (c"debugfs", "tracing")];
/// Any directory that is sure to exist will do, since no other thread sees the mount.
const MOUNT_POINT: &CStr = c"/proc";

/// The top directory of tracefs.
#[derive(Debug)]
pub struct Tracefs(File);

impl Tracefs {
    /// If tracefs is not mounted, root still reaches it, and the host's mounts stay as they are.
    pub fn open() -> io::Result<Self> {
        let mounted = USUAL_PLACES.map(|place| Self::at(Path::new(place)));
        if let Some(found) = mounted.into_iter().flatten().next() {
            return Ok(found);
        }
        let mounting = std::thread::Builder::new().spawn(Self::mount_for_this_thread)?;
        (mounting.join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn at(top: &Path) -> io::Result<Self> {
        // Where nothing is mounted, the directory is there and empty.
        top.join("events").metadata()?;
        File::open(top).map(Self)
    }

    /// The mount ends with the calling thread, and the open directory outlives it.
    fn mount_for_this_thread() -> io::Result<Self> {
        // SAFETY: the call takes no pointer, and concerns only this thread's view of the mounts.
        if unsafe { libc::unshare(libc::CLONE_NEWNS) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // Otherwise a new mount would spread to the namespace that this one was copied from.
        mount(c"none", c"/", libc::MS_REC | libc::MS_PRIVATE)?;
        let top = Path::new(MOUNT_POINT.to_str().map_err(io::Error::other)?);
        let open =
            |(kind, path)| mount(kind, MOUNT_POINT, 0).and_then(|()| Self::at(&top.join(path)));
        let [tracefs, debugfs] = FILE_SYSTEMS;
        open(tracefs).or_else(|_| open(debugfs))
    }

    /// Why [`open`](Self::open) failed with `error`, and what to do about it.
    pub fn explain_failure(error: &io::Error) -> String {
        match error.kind() {
            io::ErrorKind::PermissionDenied => {
                "this user may not read tracefs.
\
                Run as root. In a container, add CAP_SYS_ADMIN or mount /sys/kernel/tracing into it"
                    .to_owned()
            }
            _ => format!(
                "this kernel has no tracefs: {error}.
Use a kernel with CONFIG_EVENT_TRACING"
            ),
        }
    }

    pub fn tracepoint(&self, group: &str, name: &str) -> io::Result<Tracepoint> {
        let is_plain = |part: &str| !part.contains(['/', '.']);
        if !is_plain(group) || !is_plain(name) {
            return Err(io::ErrorKind::NotFound.into());
        }
        let file = self.file(&format!("events/{group}/{name}/format"), OFlags::RDONLY)?;
        Tracepoint::parse(&io::read_to_string(file)?).ok_or(io::ErrorKind::InvalidData.into())
    }

    /// The names of all tracepoints, as `GROUP:NAME`, in order.
    pub fn tracepoints(&self) -> io::Result<Vec<String>> {
        let list = io::read_to_string(self.file("available_events", OFlags::RDONLY)?)?;
        let mut names = Vec::from_iter(list.lines().map(str::to_owned));
        names.sort();
        Ok(names)
    }

    /// The list of probes in programs. A line that is written adds or removes one.
    pub fn uprobe_events(&self) -> io::Result<File> {
        self.file("uprobe_events", OFlags::RDWR | OFlags::APPEND)
    }

    fn file(&self, path: &str, flags: OFlags) -> io::Result<File> {
        let flags = flags | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.0, path, flags, Mode::empty())?.into())
    }
}

fn mount(kind: &CStr, target: &CStr, flags: libc::c_ulong) -> io::Result<()> {
    let (kind, target) = (kind.as_ptr(), target.as_ptr());
    // SAFETY: both strings end in a zero and outlive the call, and there are no options.
    match unsafe { libc::mount(kind, target, kind, flags, std::ptr::null()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracepoint {
    /// The number by which it is opened as an event.
    pub id: u64,
    fields: Vec<(String, Range<usize>)>,
}

impl Tracepoint {
    /// Reads the text of a file `format`.
    pub fn parse(format: &str) -> Option<Self> {
        let id = format.lines().find_map(|line| line.strip_prefix("ID:"))?;
        Some(Self {
            id: id.trim().parse().ok()?,
            fields: format.lines().filter_map(parse_field).collect(),
        })
    }

    /// Where the field `name` lies in a sample's raw data.
    pub fn field(&self, name: &str) -> Option<Range<usize>> {
        let (_, bytes) = self.fields.iter().find(|(known, _)| known == name)?;
        Some(bytes.clone())
    }
}

fn parse_field(line: &str) -> Option<(String, Range<usize>)> {
    let value = |key| (line.split(';')).find_map(|part| part.trim().strip_prefix(key));
    let name = value("field:")?.rsplit(' ').next()?.split('[').next()?;
    let offset: usize = value("offset:")?.parse().ok()?;
    let end = offset.checked_add(value("size:")?.parse().ok()?)?;
    Some((name.to_owned(), offset..end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_gives_the_id_and_the_places_of_the_fields() {
        let format = "name: sched_wakeup\nID: 316\nformat:\n\
            \tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n\
            \tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n\
            \tfield:pid_t pid;\toffset:24;\tsize:4;\tsigned:1;\n";
        let found = Tracepoint::parse(format).unwrap();
        assert_eq!(found.id, 316);
        let places = ["comm", "pid", "prio"].map(|name| found.field(name));
        assert_eq!(places, [Some(8..24), Some(24..28), None]);
        assert_eq!(Tracepoint::parse("ID: none"), None);
    }

    #[test]
    fn reaching_tracefs_changes_no_mount_of_the_process() {
        let tracing_mounts = || {
            let mounts = std::fs::read_to_string("/proc/self/mounts").unwrap();
            mounts.matches("tracefs").count()
        };
        let before = tracing_mounts();
        let opened = Tracefs::open();
        assert_eq!(tracing_mounts(), before);
        if test_support::need("the right to use tracefs", opened.is_ok()) {
            let wake_up = opened.unwrap().tracepoint("sched", "sched_wakeup").unwrap();
            assert_eq!(wake_up.field("pid").map(|bytes| bytes.len()), Some(4));
        }
    }
}
