//! Names addresses in the kernel that perf recorded, which need not be the running one.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;

use decode::Mapped;
use profile::{Identity, Image, ImageKind, NamedFrame, Offset, RuntimeAddr};
use symbols::kernel::kallsyms::{Kallsyms, KallsymsLine};
use symbols::naming::KernelNames;
use symbols::{Rules, RunningKernel};

use crate::cache;
use crate::clock::RecordingClock;
use crate::format::Header;
use crate::programs::RecordedPrograms;

/// The name of the core's mapping. A symbol's name follows, and its address is the offset.
const CORE: &[u8] = b"[kernel.kallsyms]";

/// What perf's mappings say of the kernel.
#[derive(Default)]
pub struct KernelMappings {
    build_id: Option<Vec<u8>>,
    /// A symbol of the core and its address, unless that was hidden from perf.
    anchor: Option<(Vec<u8>, u64)>,
    modules: Vec<(Range<u64>, Image)>,
    pub programs: RecordedPrograms,
}

impl KernelMappings {
    pub fn add(&mut self, mapped: &Mapped, header: &Header) {
        if let Some(symbol) = mapped.name.strip_prefix(CORE) {
            let core = Mapped {
                name: CORE,
                ..*mapped
            };
            self.build_id = header.build_id_of(&core).map(Vec::from);
            self.anchor = (mapped.offset.0 != 0).then(|| (symbol.to_vec(), mapped.offset.0));
            return;
        }
        // Either `[NAME]` or the path of its file.
        let path = String::from_utf8_lossy(mapped.name);
        let file = path
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        let name = file
            .split_once(".ko")
            .map_or(file, |(name, _)| name)
            .replace('-', "_");
        let identity = (header.build_id_of(mapped))
            .map_or(Identity::Unavailable, |id| Identity::BuildId(id.into()));
        let image = Image::new(format!("/{name}"), ImageKind::Module, identity);
        self.modules.push((mapped.start.0..mapped.end.0, image));
    }
}

/// How the running kernel is related to the recorded one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    SameBoot,
    SameBuild,
    Unknown,
}

pub struct RecordedKernel<'a> {
    mappings: KernelMappings,
    header: &'a Header,
    clock: &'a RecordingClock,
    relation: OnceCell<Relation>,
}

impl<'a> RecordedKernel<'a> {
    pub fn new(mappings: KernelMappings, header: &'a Header, clock: &'a RecordingClock) -> Self {
        Self {
            mappings,
            header,
            clock,
            relation: OnceCell::new(),
        }
    }

    pub fn is_running_build(&self) -> bool {
        self.relation() != Relation::Unknown
    }

    fn relation(&self) -> Relation {
        *self.relation.get_or_init(|| {
            // Most kernels lie somewhere else after each boot. The times must tell of the others.
            let is_same_boot = || self.clock.fits_this_boot() && !self.has_moved();
            match self.has_running_build_id() {
                Some(true) if is_same_boot() => Relation::SameBoot,
                Some(true) => Relation::SameBuild,
                None if self.has_our_names() && is_same_boot() => Relation::SameBoot,
                _ => Relation::Unknown,
            }
        })
    }

    /// `None` if either kernel's build-id is unknown.
    fn has_running_build_id(&self) -> Option<bool> {
        let recorded = self.mappings.build_id.as_ref()?;
        match RunningKernel::new(None).ok()?.image().identity {
            Identity::BuildId(running) => Some(running == *recorded),
            _ => None,
        }
    }

    /// Whether the recording has the name of this host and of its kernel's release.
    fn has_our_names(&self) -> bool {
        let release = self.header.kernel_release.as_deref();
        self.clock.is_this_host && release == rustix::system::uname().release().to_str().ok()
    }

    /// Whether the running kernel is seen to lie elsewhere.
    fn has_moved(&self) -> bool {
        let (Some((symbol, address)), Ok(list)) =
            (&self.mappings.anchor, File::open(Image::KALLSYMS))
        else {
            return false;
        };
        address_in(BufReader::new(list), symbol).is_none_or(|now| now != 0 && now != *address)
    }

    fn core_symbols(&self) -> Option<CoreSymbols> {
        let (symbol, anchor) = self.mappings.anchor.as_ref()?;
        let running = (self.relation() == Relation::SameBoot).then(|| RunningKernel::new(None));
        if let Some(Ok(kernel)) = running
            && !kernel.hides_addresses()
        {
            return Some(CoreSymbols::Running(Box::new(kernel)));
        }
        let id = self.mappings.build_id.as_ref()?;
        let path = match self.relation() {
            Relation::SameBuild => Image::KALLSYMS.into(),
            _ => cache::find(id, "kallsyms")?,
        };
        let list = std::fs::read(path).ok()?;
        let address_of = |name| address_in(&list[..], name).filter(|&address| address != 0);
        let moved = anchor.wrapping_sub(address_of(symbol)?);
        let start = address_of(b"_stext").or_else(|| address_of(b"_text"))?;
        let text = start.wrapping_add(moved)..address_of(b"_etext")?.wrapping_add(moved);
        let identity = Identity::BuildId(id.clone());
        Some(CoreSymbols::Listed {
            image: Image::new(Image::KALLSYMS, ImageKind::Kallsyms, identity),
            list: Box::new(Kallsyms::read_whole(Cursor::new(list), Rules::Full)),
            text,
        })
    }
}

/// The address of `symbol` in a list like `/proc/kallsyms`. It is 0 if it is hidden.
fn address_in(list: impl BufRead, symbol: &[u8]) -> Option<u64> {
    list.split(b'\n').map_while(Result::ok).find_map(|line| {
        let line = KallsymsLine::parse(&line).filter(|line| line.name == symbol)?;
        Some(line.address)
    })
}

enum CoreSymbols {
    /// The recorded kernel is still running, so its modules and BPF programs have names too.
    Running(Box<RunningKernel>),
    /// A list of the same build, and where its text was during the recording.
    Listed {
        image: Image,
        list: Box<Kallsyms>,
        text: Range<u64>,
    },
    Missing,
}

pub struct KernelNamer<'a> {
    recorded: &'a RecordedKernel<'a>,
    /// The symbols are looked for only if the kernel was sampled.
    core: Option<CoreSymbols>,
}

impl<'a> KernelNamer<'a> {
    pub fn new(recorded: &'a RecordedKernel<'a>) -> Self {
        Self {
            recorded,
            core: None,
        }
    }

    /// Whether the kernel was sampled, and its symbols were not found.
    pub fn lacked_symbols(&self) -> bool {
        matches!(self.core, Some(CoreSymbols::Missing))
    }

    fn core(&mut self) -> &mut CoreSymbols {
        let find = || self.recorded.core_symbols().unwrap_or(CoreSymbols::Missing);
        self.core.get_or_insert_with(find)
    }
}

impl KernelNames for KernelNamer<'_> {
    fn name(&mut self, address: RuntimeAddr) -> NamedFrame {
        if let Some(named) = self.recorded.mappings.programs.place(address.0) {
            return named;
        }
        let mut modules = self.recorded.mappings.modules.iter();
        let module = modules.find(|(range, _)| range.contains(&address.0));
        match (self.core(), module) {
            (CoreSymbols::Listed { image, list, text }, _) if text.contains(&address.0) => {
                let offset = Offset(address.0 - text.start);
                (image.clone(), offset, list.function_at(offset))
            }
            (CoreSymbols::Running(kernel), None) => match kernel.place(address) {
                // The program that is there now may have taken the place of the sampled one.
                (image, ..) if image.path.as_os_str().as_bytes().starts_with(b"/bpf_prog_") => {
                    (Image::no_vmlinux(), Offset(0), None)
                }
                named => named,
            },
            (core, Some((range, module))) => {
                // Another module may have been loaded there since.
                if let CoreSymbols::Running(kernel) = core
                    && let named = kernel.place(address)
                    && named.0.path == module.path
                {
                    return named;
                }
                (module.clone(), Offset(address.0 - range.start), None)
            }
            (_, None) => (Image::no_vmlinux(), Offset(0), None),
        }
    }

    fn image(&mut self) -> Image {
        match self.core() {
            CoreSymbols::Running(kernel) => RunningKernel::image(kernel),
            CoreSymbols::Listed { image, .. } => image.clone(),
            CoreSymbols::Missing => Image::no_vmlinux(),
        }
    }
}
