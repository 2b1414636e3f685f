//! Where the code of the loaded BPF programs lies. Nothing here loads or runs one.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

const PROG_GET_NEXT_ID: libc::c_int = 11;
const PROG_GET_FD_BY_ID: libc::c_int = 13;
const OBJ_GET_INFO_BY_FD: libc::c_int = 15;
/// The kernel's limit on the functions of one program.
const MOST_FUNCTIONS: usize = 256;

/// The machine code of one function of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BpfFunction {
    pub addresses: Range<u64>,
    /// The hash of the function's instructions.
    pub tag: [u8; 8],
}

/// The part of `bpf_attr` for the commands that take an id.
#[repr(C)]
struct IdRequest {
    id: u32,
    next_id: u32,
}

/// The part of `bpf_attr` for `OBJ_GET_INFO_BY_FD`.
#[repr(C)]
struct InfoRequest {
    descriptor: u32,
    size: u32,
    info: u64,
}

/// `bpf_prog_info` as of Linux 5.0. Each count gives the room in its array, and returns the number
/// of functions.
#[repr(C)]
#[derive(Default)]
struct ProgramInfo {
    _unused: [u64; 13],
    start_count: u32,
    size_count: u32,
    starts: u64,
    sizes: u64,
    _line_info: [u32; 13],
    tag_count: u32,
    tags: u64,
}

/// The functions of all programs. There are none before Linux 5.0, or without `CAP_SYS_ADMIN`.
pub fn functions() -> Vec<BpfFunction> {
    let ids = std::iter::successors(id_after(0), |&id| id_after(id));
    ids.filter_map(|id| functions_of(id).ok())
        .flatten()
        .collect()
}

fn id_after(id: u32) -> Option<u32> {
    let mut request = IdRequest { id, next_id: 0 };
    // SAFETY: the request has this command's layout, and holds no pointer.
    unsafe { bpf(PROG_GET_NEXT_ID, &mut request) }.ok()?;
    Some(request.next_id)
}

fn functions_of(id: u32) -> io::Result<Vec<BpfFunction>> {
    let mut request = IdRequest { id, next_id: 0 };
    // SAFETY: the request has this command's layout, and the result is a new descriptor.
    let program = unsafe { OwnedFd::from_raw_fd(bpf(PROG_GET_FD_BY_ID, &mut request)?) };
    let mut starts = [0_u64; MOST_FUNCTIONS];
    let mut sizes = [0_u32; MOST_FUNCTIONS];
    let mut tags = [[0_u8; 8]; MOST_FUNCTIONS];
    let mut info = ProgramInfo {
        start_count: MOST_FUNCTIONS as u32,
        size_count: MOST_FUNCTIONS as u32,
        tag_count: MOST_FUNCTIONS as u32,
        starts: starts.as_mut_ptr() as u64,
        sizes: sizes.as_mut_ptr() as u64,
        tags: tags.as_mut_ptr() as u64,
        ..ProgramInfo::default()
    };
    let mut request = InfoRequest {
        descriptor: program.as_raw_fd().cast_unsigned(),
        size: size_of::<ProgramInfo>() as u32,
        info: &raw mut info as u64,
    };
    // SAFETY: `info` and its three arrays outlive the call, and have the room that they claim.
    unsafe { bpf(OBJ_GET_INFO_BY_FD, &mut request) }?;
    // The kernel leaves the starts at 0 if it hides its addresses.
    let functions = starts.into_iter().zip(sizes).zip(tags);
    let functions = functions.take_while(|&((start, _), _)| start != 0);
    let functions = functions.map(|((start, size), tag)| BpfFunction {
        addresses: start..start.saturating_add(size.into()),
        tag,
    });
    Ok(functions.collect())
}

/// # Safety
///
/// `request` must have the layout that `command` takes, and its pointers must be valid.
unsafe fn bpf<T>(command: libc::c_int, request: &mut T) -> io::Result<libc::c_int> {
    let (request, size) = (std::ptr::from_mut(request), size_of::<T>());
    // SAFETY: the caller vouches for the request.
    match unsafe { libc::syscall(libc::SYS_bpf, command, request, size) } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result as libc::c_int),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The part of `bpf_attr` for loading a program.
    #[repr(C)]
    struct LoadRequest {
        kind: u32,
        instruction_count: u32,
        instructions: u64,
        licence: u64,
    }

    #[test]
    fn a_loaded_program_is_where_kallsyms_has_it() {
        const PROG_LOAD: libc::c_int = 5;
        const SOCKET_FILTER: u32 = 1;
        // It returns our process id, and is attached to nothing.
        let [a, b, c, d] = std::process::id().to_ne_bytes();
        let instructions = [[0xb7, 0, 0, 0, a, b, c, d], [0x95, 0, 0, 0, 0, 0, 0, 0_u8]];
        let mut request = LoadRequest {
            kind: SOCKET_FILTER,
            instruction_count: 2,
            instructions: instructions.as_ptr() as u64,
            licence: c"MIT".as_ptr() as u64,
        };
        // SAFETY: the request has this command's layout, and the result is a new descriptor.
        let program = unsafe { bpf(PROG_LOAD, &mut request).map(|fd| OwnedFd::from_raw_fd(fd)) };
        let details = (program.as_ref()).map_or(String::new(), |program| {
            std::fs::read_to_string(format!("/proc/self/fdinfo/{}", program.as_raw_fd())).unwrap()
        });
        let tag = details.lines().find_map(|l| l.strip_prefix("prog_tag:\t"));
        let kallsyms = std::fs::read_to_string("/proc/kallsyms").unwrap_or_default();
        let line = tag.and_then(|tag| kallsyms.lines().find(|line| line.contains(tag)));
        let Some((tag, line)) = tag.zip(line).filter(|_| id_after(0).is_some()) else {
            return eprintln!("skipped: kallsyms shows no BPF program of ours");
        };
        let tag = u64::from_str_radix(tag, 16).unwrap().to_be_bytes();
        let ours = functions().into_iter().find(|found| found.tag == tag);
        let Range { start, end } = ours.unwrap().addresses;
        assert!(line.starts_with(&format!("{start:016x} ")), "{line}");
        assert!((4..256).contains(&(end - start)));
    }
}
