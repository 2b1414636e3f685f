//! Places addresses in the kernel that perf recorded, which need not be the running one.

use std::io::Cursor;
use std::ops::Range;
use std::path::Path;

use profile::{Function, Identity, Image, ImageKind, Offset, RuntimeAddr};
use record::Mapped;
use symbols::kernel::kallsyms::{Kallsyms, Line};
use symbols::{Rules, RunningKernel};

use crate::binaries::{self, Binaries};

/// The name of the core's mapping. A symbol's name follows, and its address is the offset.
const CORE: &[u8] = b"[kernel.kallsyms]";

/// What the file says of the kernel.
#[derive(Default)]
pub struct Recorded {
    build_id: Option<Vec<u8>>,
    /// A symbol of the core, and where it was.
    anchor: Option<(Vec<u8>, u64)>,
    modules: Vec<(Range<u64>, Image)>,
}

impl Recorded {
    pub fn add(&mut self, mapped: &Mapped, binaries: &Binaries) {
        if let Some(symbol) = mapped.name.strip_prefix(CORE) {
            self.build_id = binaries.build_id(&Mapped {
                name: CORE,
                ..*mapped
            });
            self.anchor = Some((symbol.to_vec(), mapped.offset.0));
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
        let identity = binaries
            .build_id(mapped)
            .map_or(Identity::Unavailable, Identity::BuildId);
        let image = Image::new(format!("/{name}"), ImageKind::Module, identity);
        self.modules.push((mapped.start.0..mapped.end.0, image));
    }
}

pub struct Kernel {
    core: Core,
    modules: Vec<(Range<u64>, Image)>,
}

enum Core {
    /// It has not been rebooted since, so its modules and BPF programs have names too.
    Running(Box<RunningKernel>),
    /// A list of the same build, and where its text was during the recording.
    Listed {
        image: Image,
        list: Box<Kallsyms>,
        text: Range<u64>,
    },
    Unknown,
}

impl Kernel {
    pub fn new(recorded: Recorded) -> Self {
        Self {
            core: Core::of(&recorded).unwrap_or(Core::Unknown),
            modules: recorded.modules,
        }
    }

    pub fn has_names(&self) -> bool {
        !matches!(self.core, Core::Unknown)
    }

    pub fn image(&self) -> Image {
        match &self.core {
            Core::Running(kernel) => kernel.image(),
            Core::Listed { image, .. } => image.clone(),
            Core::Unknown => Image::no_vmlinux(),
        }
    }

    pub fn place(&mut self, address: RuntimeAddr) -> (Image, Offset, Option<Function>) {
        let module = self
            .modules
            .iter()
            .find(|(range, _)| range.contains(&address.0));
        match (&mut self.core, module) {
            (Core::Listed { image, list, text }, _) if text.contains(&address.0) => {
                let offset = Offset(address.0 - text.start);
                (image.clone(), offset, list.function_at(offset))
            }
            (Core::Running(kernel), None) => kernel.place(address),
            (core, Some((range, module))) => {
                // Another module may have been loaded there since.
                if let Core::Running(kernel) = core
                    && let placed = kernel.place(address)
                    && placed.0.path == module.path
                {
                    return placed;
                }
                (module.clone(), Offset(address.0 - range.start), None)
            }
            (_, None) => (Image::no_vmlinux(), Offset(0), None),
        }
    }
}

impl Core {
    fn of(recorded: &Recorded) -> Option<Self> {
        let (symbol, anchor) = recorded
            .anchor
            .as_ref()
            .filter(|(_, address)| *address != 0)?;
        let id = recorded.build_id.as_ref()?;
        let identity = Identity::BuildId(id.clone());
        let running = RunningKernel::new(None).ok();
        let running = running.filter(|kernel| kernel.image().identity == identity);
        let live = running
            .as_ref()
            .map(|_| Path::new(Image::KALLSYMS).to_owned());
        let list = std::fs::read(live.or_else(|| binaries::cached(id, "kallsyms"))?).ok()?;
        let address_of = |name: &[u8]| {
            let mut lines = list.split(|&byte| byte == b'\n').filter_map(Line::parse);
            let line = lines.find(|line| line.name == name && line.address != 0)?;
            Some(line.address)
        };
        // Each boot puts the kernel somewhere else.
        let moved = anchor.wrapping_sub(address_of(symbol)?);
        if let (Some(kernel), 0) = (running, moved) {
            return Some(Self::Running(Box::new(kernel)));
        }
        let start = address_of(b"_stext").or_else(|| address_of(b"_text"))?;
        let text = start.wrapping_add(moved)..address_of(b"_etext")?.wrapping_add(moved);
        Some(Self::Listed {
            image: Image::new(Image::KALLSYMS, ImageKind::Kallsyms, identity),
            list: Box::new(Kallsyms::read_whole(Cursor::new(list), Rules::Full)),
            text,
        })
    }
}
