//! The file behind each mapping. A file is used only if it is the one that perf saw.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use decode::{FileId, Mapped, MappedKind};
use perf_event_open_sys::bindings::PERF_SAMPLE_STACK_USER;
use profile::{Identity, Image, ImageKind};
use rustix::io::Errno;
use symbols::naming::{missing_code, vdso_code};
use symbols::{ImageSymbols, Locator, Rules};
use unwind::Code;

use crate::cache;
use crate::clock::RecordingClock;
use crate::closed_file::ClosedFile;
use crate::format::Header;
use crate::kernel::RecordedKernel;
use crate::overwrites::{Overwrites, Verdict};

/// Each of these follows a path in a warning.
const NOT_HERE: &str =
    "is not here as it was recorded; reports find it with --root or --image-path";
const CALLERS_LOST: &str = "is not here as it was recorded, so stacks are cut short in it, and no \
     report can bring back their callers; import again with --root or --image-path";
const OVERWRITTEN: &str = "is not here as it was recorded: it may have changed after it was \
     mapped, so it has no names. With perf record --buildid-mmap that can be told for sure";
const NO_DESCRIPTOR: &str = "has no names: no descriptor was left to read it; raise ulimit -n";
const NO_VDSO: &str =
    "has no names: it is neither the running kernel's nor in perf's cache (see perf archive)";

/// What tells which file was mapped at a path.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Evidence {
    BuildId(Vec<u8>),
    Verdict(Verdict),
}

pub struct Binaries<'a> {
    header: &'a Header,
    clock: &'a RecordingClock,
    kernel: &'a RecordedKernel<'a>,
    overwrites: Overwrites,
    locator: Option<Locator>,
    /// By the name in the mapping.
    files: HashMap<(Vec<u8>, Evidence), Arc<Code>>,
    /// By the build-id, and by whether it is a 64-bit process's.
    vdsos: HashMap<(Option<&'a [u8]>, bool), Arc<Code>>,
}

impl<'a> Binaries<'a> {
    pub fn new(
        header: &'a Header,
        clock: &'a RecordingClock,
        kernel: &'a RecordedKernel<'a>,
        overwrites: Overwrites,
        locator: Option<Locator>,
    ) -> Self {
        Self {
            header,
            clock,
            kernel,
            overwrites,
            locator,
            files: HashMap::new(),
            vdsos: HashMap::new(),
        }
    }

    /// The code that was mapped at `time`.
    pub fn code(&mut self, mapped: &Mapped, time: u64) -> Arc<Code> {
        let path = match mapped.kind() {
            MappedKind::File(path) => path,
            MappedKind::Memory(path) if self.header.build_id_of(mapped).is_some() => path,
            MappedKind::Vdso => return self.vdso(mapped),
            MappedKind::Memory(_) | MappedKind::Anonymous => return mapped.anonymous(),
        };
        let key = (mapped.name.to_vec(), self.evidence(mapped, path, time));
        if let Some(code) = self.files.get(&key) {
            return code.clone();
        }
        let code = self.find(path, &key.1, mapped.pid);
        self.files.entry(key).or_insert(code).clone()
    }

    fn evidence(&self, mapped: &Mapped, path: &Path, time: u64) -> Evidence {
        // `perf inject --jit` makes these files long after their code ran.
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_injected = name.starts_with(b"jitted-");
        let (overwrites, clock) = (&self.overwrites, self.clock);
        match self.header.build_id_of(mapped) {
            Some(id)
                if is_injected
                    || matches!(mapped.id, FileId::BuildId(_))
                    || !overwrites.has_stale_build_id(mapped, time, clock) =>
            {
                Evidence::BuildId(id.to_vec())
            }
            Some(_) => Evidence::Verdict(Verdict::Overwritten),
            None if is_injected && path.is_file() => Evidence::Verdict(Verdict::Same),
            None => Evidence::Verdict(overwrites.judge_by_inode(mapped, time, clock)),
        }
    }

    fn vdso(&mut self, mapped: &Mapped) -> Arc<Code> {
        // perf notes only the vDSO of 64-bit processes under this name.
        let is_64_bit = mapped.end.0 > 1 << 32;
        let id = self.header.build_ids.get(mapped.name).map(Vec::as_slice);
        let id = id.filter(|_| is_64_bit);
        let code = self.vdsos.entry((id, is_64_bit)).or_insert_with(|| {
            let identity = id.map_or(Identity::Unavailable, |id| Identity::BuildId(id.into()));
            let has_identity = |bytes: &Vec<u8>| symbols::identify_bytes(bytes) == identity;
            let bytes = match id {
                Some(id) => (cache::find(id, "vdso").and_then(|path| std::fs::read(path).ok()))
                    .filter(has_identity)
                    .or_else(|| perf::own_vdso().filter(has_identity)),
                // It is part of the kernel's build.
                None => perf::own_vdso().filter(|_| is_64_bit && self.kernel.is_running_build()),
            };
            match bytes {
                Some(bytes) => vdso_code(bytes, mapped.pid),
                None => {
                    let image = Image::new(Image::VDSO, ImageKind::Vdso, identity);
                    missing_code(image, mapped.pid, NO_VDSO)
                }
            }
        });
        code.clone()
    }

    fn find(&self, path: &Path, evidence: &Evidence, pid: u32) -> Arc<Code> {
        let mut events = self.header.events.iter();
        let not_here = match events.any(|event| event.layout.has(PERF_SAMPLE_STACK_USER)) {
            true => CALLERS_LOST,
            false => NOT_HERE,
        };
        // A report takes any file for an image whose identity is `Unrecorded`, and warns of that.
        let (locations, identity, mut reason) = match evidence {
            Evidence::BuildId(id) => {
                let locations = [Some(path.to_owned()), cache::find(id, "elf")];
                (locations, Identity::BuildId(id.clone()), not_here)
            }
            Evidence::Verdict(Verdict::Same) => (
                [Some(path.to_owned()), None],
                Identity::Unrecorded,
                not_here,
            ),
            Evidence::Verdict(Verdict::Unknown) => ([None, None], Identity::Unrecorded, not_here),
            Evidence::Verdict(Verdict::Overwritten) => {
                ([None, None], Identity::Unavailable, OVERWRITTEN)
            }
        };
        let image = Image::new(path, ImageKind::File, identity);
        let elsewhere = std::iter::once_with(|| self.elsewhere(&image));
        for location in locations.into_iter().chain(elsewhere).flatten() {
            let is_any = image.identity == Identity::Unrecorded;
            match ClosedFile::identify(&location, path) {
                Ok(file) if is_any || image.identity == file.image.identity => {
                    return file.into_code(pid);
                }
                Err(error) if lacks_descriptor(&error) => reason = NO_DESCRIPTOR,
                _ => {}
            }
        }
        missing_code(image, pid, reason)
    }

    /// The file that the user's directories have for `image`. The file at its own path has been
    /// judged already.
    fn elsewhere(&self, image: &Image) -> Option<PathBuf> {
        let symbols = ImageSymbols::open(image, self.locator.as_ref()?, Rules::Full);
        let found = symbols.binary()?.path.canonicalize().ok()?;
        (image.path.canonicalize().ok().as_ref() != Some(&found)).then_some(found)
    }
}

fn lacks_descriptor(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE)
    )
}
