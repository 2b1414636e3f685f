//! Names each sampled place now, as operf does, so that the session needs no binaries later.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use profile::{Frame, Function, Identity, Image, ImageId, ImageKind, Offset, Profile, Whereabouts};
use record::{Backing, Code, Contents, Moment, Namer, Place};
use symbols::{FunctionTable, ImageSymbols, Locator, Rules, Search};

use crate::kernel::{Kernel, Recorded};

pub struct Names<'a> {
    recorded_kernel: Recorded,
    /// Its symbols are read only if it was sampled.
    kernel: Option<Kernel>,
    tables: HashMap<usize, FunctionTable>,
    jit: HashMap<u32, Option<(Image, ImageSymbols)>>,
    jit_objects: &'a Path,
    missing: BTreeSet<String>,
}

impl<'a> Names<'a> {
    /// `PID.jo` files are made in the directory `jit_objects`.
    pub fn new(recorded_kernel: Recorded, jit_objects: &'a Path) -> Self {
        Self {
            recorded_kernel,
            kernel: None,
            tables: HashMap::new(),
            jit: HashMap::new(),
            jit_objects,
            missing: BTreeSet::new(),
        }
    }

    pub fn notices(&self) -> Vec<String> {
        let mut notices = Vec::new();
        if self
            .kernel
            .as_ref()
            .is_some_and(|kernel| !kernel.has_names())
        {
            notices.push(
                "warning: the recorded kernel's symbols are neither in /proc/kallsyms nor in \
                 perf's cache (see perf archive), so its samples are under no-vmlinux."
                    .to_owned(),
            );
        }
        notices.extend(self.missing.iter().map(|path| {
            format!("warning: {path} is not here as it was recorded; reports find it with --root or --image-path.")
        }));
        notices
    }

    fn the_kernel(&mut self) -> &mut Kernel {
        let recorded = &mut self.recorded_kernel;
        self.kernel
            .get_or_insert_with(|| Kernel::new(std::mem::take(recorded)))
    }

    fn functions_of(&mut self, code: &std::sync::Arc<Code>) -> &FunctionTable {
        self.tables
            .entry(code.key())
            .or_insert_with(|| match &code.backing {
                Backing::Image(image, Contents::Open(file)) => {
                    FunctionTable::of_file(file, image, Path::new("/"))
                }
                Backing::Image(_, Contents::Bytes(bytes)) => FunctionTable::of_bytes(bytes),
                _ => {
                    let file = code.image().filter(|image| image.kind == ImageKind::File);
                    self.missing
                        .extend(file.map(|image| image.path.display().to_string()));
                    FunctionTable::default()
                }
            })
    }

    fn compiled(&mut self, at: &Moment) -> (Image, Offset, Option<Function>) {
        let map = self.jit.entry(at.pid);
        let offset = Offset(at.address.0);
        if let Some((image, symbols)) = map.or_insert_with(|| perf_map(at.pid, self.jit_objects))
            && let Some(symbol) = symbols.symbol_at(offset).filter(|s| !s.is_placeholder)
        {
            let function = Function {
                start: symbol.start,
                size: symbol.end.0 - symbol.start.0,
                address: symbol.address,
                name: symbol.name.to_string(),
            };
            return (image.clone(), offset, Some(function));
        }
        let region = at.region;
        let image = Image::anonymous(&region.label, at.pid, region.start, region.last);
        (image, Offset(at.address.0 - region.start.0), None)
    }
}

impl Namer for Names<'_> {
    fn frame(&mut self, profile: &mut Profile, place: Place<'_>) -> Frame {
        let (image, offset, function) = match place {
            Place::Kernel(address) => self.the_kernel().place(address),
            Place::Anonymous(moment) => self.compiled(&moment),
            Place::Image {
                code,
                image,
                offset,
            } => (image.clone(), offset, self.functions_of(code).at(offset)),
        };
        let image = profile.add_image(image);
        if let Some(function) = function {
            profile.add_function(image, function);
        }
        Frame { image, offset }
    }

    fn kernel(&mut self, profile: &mut Profile) -> ImageId {
        profile.add_image(self.the_kernel().image())
    }
}

/// The code that `tgid` listed for perf, if the list is this user's or root's.
fn perf_map(tgid: u32, jit_objects: &Path) -> Option<(Image, ImageSymbols)> {
    let path = format!("/tmp/perf-{tgid}.map");
    let owners = [0, rustix::process::geteuid().as_raw()];
    let found = std::fs::symlink_metadata(&path).ok()?;
    if !found.is_file() || !owners.contains(&found.uid()) {
        return None;
    }
    let object = symbols::jit::convert(File::open(path).ok()?, 0..=u64::MAX).object?;
    let name = format!("{tgid}.jo");
    std::fs::write(jit_objects.join(&name), object).ok()?;
    let image = Image {
        whereabouts: Whereabouts::InSession(jit_objects.join(&name)),
        ..Image::new(name, ImageKind::Jit { tgid }, Identity::Unrecorded)
    };
    let locator = Locator::new(Search::default(), &[]).ok()?;
    let symbols = ImageSymbols::open(&image, &locator, Rules::Full);
    Some((image, symbols))
}
