//! Places the addresses of the running kernel in its core, its modules and its BPF programs.
//!
//! Each result is an offset into one of these images, so a profile never tells where the kernel is.

mod core_symbols;
pub mod kallsyms;
mod line;
mod mapped;
pub mod modules;
mod programs;
mod saved_list;
#[cfg(test)]
mod tests;
mod vmlinux;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use profile::{Function, Identity, Image, ImageKind, LinkAddr, NamedFrame, Offset, RuntimeAddr};

use crate::{Error, build_id};
use kallsyms::Kallsyms;
use modules::Modules;
use programs::LoadedPrograms;
use saved_list::SavedList;
use vmlinux::Vmlinux;

/// kallsyms gives no sizes. The stubs of ftrace and kprobes have a page of at least this size.
const PAGE_OF_STUBS: u64 = 4 << 10;

/// The kernel announces only the BPF programs that a profiled task loads. The names of others are
/// found by reading kallsyms again, which is too slow to do at every refresh.
const REFRESHES_BETWEEN_READS: u32 = 40;

pub struct RunningKernel {
    /// The directory that holds `proc` and `sys`.
    root: PathBuf,
    image: Image,
    /// `None` if addresses are hidden or names are not wanted.
    kallsyms: Option<Kallsyms>,
    /// The copy in `/run`, which is asked before `kallsyms`.
    saved: Option<SavedList>,
    /// An address from `kallsyms` that the copy in `/run` must agree with. It is `None` once the copy
    /// has been looked for, which happens when the first name is needed.
    landmark: Option<u64>,
    hides_addresses: bool,
    list_error: Option<io::Error>,
    vmlinux: Option<Vmlinux>,
    modules: Modules,
    /// BPF programs and trampolines that the kernel announced, by their start.
    programs: BTreeMap<u64, BpfProgram>,
    /// The extents of the programs in kallsyms.
    loaded: LoadedPrograms,
    /// Whether kallsyms may be read again before the next refresh, for code that it lacked.
    may_reread: bool,
    refreshes_since_read: u32,
}

struct BpfProgram {
    size: u64,
    name: String,
    /// How many refreshes ago the program was unloaded. Its last samples may arrive after that.
    unloaded: Option<u8>,
}

impl RunningKernel {
    /// Opens the kernel's list of symbols. A `vmlinux` is refused unless it is the running kernel's.
    pub fn new(vmlinux: Option<&Path>) -> Result<Self, Error> {
        Self::below(Path::new("/"), vmlinux)
    }

    /// A kernel whose samples all go to the image `no-vmlinux`.
    pub fn without_names() -> Self {
        Self {
            root: PathBuf::new(),
            image: Image::no_vmlinux(),
            kallsyms: None,
            saved: None,
            landmark: None,
            hides_addresses: false,
            list_error: None,
            vmlinux: None,
            modules: Modules::default(),
            programs: BTreeMap::new(),
            loaded: LoadedPrograms::default(),
            may_reread: false,
            refreshes_since_read: 0,
        }
    }

    fn below(root: &Path, vmlinux: Option<&Path>) -> Result<Self, Error> {
        let id = build_id::in_notes_file(&root.join("sys/kernel/notes"));
        let (mut kallsyms, list_error) = match Kallsyms::open(root) {
            Ok(kallsyms) => (kallsyms, None),
            Err(error) => (None, Some(error)),
        };
        let landmark = kallsyms.as_ref().map(|list| list.core().last_address());
        let vmlinux = vmlinux.map(|path| Vmlinux::open(path, id.as_deref(), kallsyms.as_mut()));
        let vmlinux = vmlinux.transpose()?;
        if kallsyms.is_none() {
            return Ok(Self {
                hides_addresses: list_error.is_none(),
                list_error,
                ..Self::without_names()
            });
        }
        let identity = id.map_or(Identity::Unrecorded, Identity::BuildId);
        Ok(Self {
            root: root.to_owned(),
            image: match &vmlinux {
                Some(vmlinux) => vmlinux.image.clone(),
                None => Image::new(Image::KALLSYMS, ImageKind::Kallsyms, identity),
            },
            kallsyms,
            landmark,
            vmlinux,
            modules: Modules::new(root),
            ..Self::without_names()
        })
    }

    /// Whether `kptr_restrict` or `perf_event_paranoid` keeps this user from naming anything.
    pub fn hides_addresses(&self) -> bool {
        self.hides_addresses
    }

    /// Why `/proc/kallsyms` could not be read at all, as when `/proc` is not mounted. Nothing is
    /// named then either, but no setting of the kernel would help.
    pub fn list_error(&self) -> Option<&io::Error> {
        self.list_error.as_ref()
    }

    /// The kernel's core, which is also the application of kernel threads.
    pub fn image(&self) -> Image {
        self.image.clone()
    }

    /// The image, offset and function of an address. An unknown address is offset 0 of
    /// `no-vmlinux`. kallsyms is read only as far as is needed.
    pub fn place(&mut self, RuntimeAddr(address): RuntimeAddr) -> NamedFrame {
        let placed = self.kallsyms.is_some().then(|| {
            self.announced(address)
                .or_else(|| self.in_core(address))
                .or_else(|| self.beyond_core(address))
        });
        placed
            .flatten()
            .unwrap_or_else(|| (Image::no_vmlinux(), Offset(0), None))
    }

    /// Reads kallsyms until `stop` is set, so that [`place`](Self::place) need not.
    pub fn read_ahead(&mut self, stop: &AtomicBool) {
        if self.saved().is_none()
            && let Some(kallsyms) = &mut self.kallsyms
        {
            kallsyms.read_until(|_| stop.load(Ordering::Relaxed));
        }
    }

    /// Takes note of a `PERF_RECORD_KSYMBOL`.
    pub fn add_symbol(&mut self, RuntimeAddr(start): RuntimeAddr, size: u64, name: &str) {
        let end = start.saturating_add(size);
        while let Some((&other, program)) = self.programs.range(..end).next_back()
            && other.saturating_add(program.size) > start
        {
            self.programs.remove(&other);
        }
        let program = BpfProgram {
            size,
            name: name.to_owned(),
            unloaded: None,
        };
        self.programs.insert(start, program);
    }

    pub fn remove_symbol(&mut self, RuntimeAddr(start): RuntimeAddr) {
        if let Some(program) = self.programs.get_mut(&start) {
            program.unloaded = Some(0);
        }
    }

    /// Notices the modules that have come and gone. To be called once a checkpoint.
    pub fn refresh(&mut self) {
        if self.kallsyms.is_some() {
            self.programs.retain(|_, program| {
                program.unloaded = program.unloaded.map(|age| age + 1);
                program.unloaded < Some(2)
            });
            self.modules.age();
            self.loaded.age();
            self.refreshes_since_read = self.refreshes_since_read.saturating_add(1);
            self.may_reread |= self.modules.update();
        }
    }

    fn saved(&mut self) -> Option<&mut SavedList> {
        if let Some(landmark) = self.landmark.take() {
            self.saved = SavedList::open(&self.root, landmark);
        }
        self.saved.as_mut()
    }

    fn reopen(&mut self) {
        if let Ok(Some(kallsyms)) = Kallsyms::open(&self.root) {
            self.kallsyms = Some(kallsyms);
        }
        self.refreshes_since_read = 0;
    }

    fn announced(&self, address: u64) -> Option<NamedFrame> {
        let (start, program) = self.programs.range(..=address).next_back()?;
        let offset = address - start;
        (offset < program.size).then(|| in_program(&program.name, offset, program.size))
    }

    fn in_core(&mut self, address: u64) -> Option<NamedFrame> {
        let (offset, function) = match &self.vmlinux {
            Some(vmlinux) => vmlinux.place(address)?,
            None => match self.saved() {
                Some(saved) => saved.core.place(address)?,
                None => self.kallsyms.as_mut()?.place(address)?,
            },
        };
        Some((self.image(), offset, function))
    }

    fn beyond_core(&mut self, address: u64) -> Option<NamedFrame> {
        if std::mem::take(&mut self.may_reread) {
            self.reopen();
            (self.saved, self.landmark) = (None, None);
        }
        self.saved();
        if let Some(SavedList { modules: list, .. }) = &mut self.saved {
            list.read_until(|_| false);
            // Anywhere but between two functions of a module, a program may have come since.
            if let Some(listed) = list.beyond_core(address).filter(|l| l.is_followed) {
                return self.modules.place(address, Some(listed), list);
            }
        }
        let kallsyms = self.kallsyms.as_mut()?;
        kallsyms.read_until(|_| false);
        let listed = kallsyms.beyond_core(address);
        let is_in_module = listed
            .as_ref()
            .is_some_and(|l| l.is_followed && !l.is_program());
        if !is_in_module && self.refreshes_since_read >= REFRESHES_BETWEEN_READS {
            self.reopen();
            return self.beyond_core(address);
        }
        // A module's size in /proc/modules includes data that lies elsewhere, so a BPF program can
        // seem to be inside the module.
        if !is_in_module && let Some(code) = self.loaded.at(address) {
            let name = code.name_given(listed.as_ref());
            let (start, end) = (code.addresses.start, code.addresses.end);
            return Some(in_program(name, address - start, end - start));
        }
        if let Some(symbol) = &listed
            && symbol.is_page_of_stubs()
            && let size = (symbol.end - symbol.start).min(PAGE_OF_STUBS)
            && address - symbol.start < size
        {
            return Some(in_program(&symbol.name, address - symbol.start, size));
        }
        self.modules.place(address, listed, kallsyms)
    }
}

/// The frame at `offset` of a BPF program. A program is an image of its own, whose name holds a hash
/// of its code.
pub fn in_program(name: &str, offset: u64, size: u64) -> NamedFrame {
    let path = format!("/{}", name.replace('/', "_"));
    let function = Function {
        start: Offset(0),
        size,
        address: LinkAddr(0),
        name: name.to_owned(),
    };
    let image = Image::new(path, ImageKind::Module, Identity::Unavailable);
    (image, Offset(offset), Some(function))
}
