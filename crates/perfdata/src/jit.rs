//! Names compiled code from the `/tmp/perf-PID.map` files that JIT compilers leave for perf.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use decode::AnonymousFrame;
use profile::{Function, Identity, Image, ImageKind, NamedFrame, Notice, Offset, Whereabouts};
use symbols::naming::JitNames;
use symbols::{ImageSymbols, Locator, Rules, Search};

pub struct PerfMaps<'a> {
    /// Where the `PID.jo` files are made.
    directory: &'a Path,
    /// When the recording began, in seconds since 1970.
    began: u64,
    by_process: HashMap<u32, Option<(Image, ImageSymbols)>>,
    /// A warning for each map that was not used.
    pub notices: Vec<Notice>,
}

impl<'a> PerfMaps<'a> {
    pub fn new(directory: &'a Path, began: u64) -> Self {
        Self {
            directory,
            began,
            by_process: HashMap::new(),
            notices: Vec::new(),
        }
    }
}

impl JitNames for PerfMaps<'_> {
    fn name(&mut self, frame: &AnonymousFrame<'_>) -> Option<NamedFrame> {
        let pid = frame.pid;
        let map = self.by_process.entry(pid).or_insert_with(|| {
            convert(pid, self.began, self.directory).unwrap_or_else(|error| {
                let notice = Notice::warning(format!("/tmp/perf-{pid}.map is not used: {error}."));
                self.notices.push(notice);
                None
            })
        });
        let ((image, symbols), offset) = (map.as_ref()?, Offset(frame.address.0));
        let symbol = symbols.symbol_at(offset).filter(|s| !s.is_placeholder)?;
        let function = Function {
            start: symbol.start,
            size: symbol.end.0 - symbol.start.0,
            address: symbol.address,
            name: symbol.name.to_string(),
        };
        Some((image.clone(), offset, Some(function)))
    }
}

/// Makes an ELF file of a process's map, if it has one.
#[allow(
    clippy::disallowed_methods,
    reason = "it writes in a new private directory"
)]
fn convert(tgid: u32, began: u64, directory: &Path) -> io::Result<Option<(Image, ImageSymbols)>> {
    let map = symbols::jit::open_perf_map(tgid, began)?;
    let Some(object) = map.and_then(|map| symbols::jit::convert(map, 0..=u64::MAX).object) else {
        return Ok(None);
    };
    let name = format!("{tgid}.jo");
    std::fs::write(directory.join(&name), object)?;
    let image = Image {
        whereabouts: Whereabouts::InSession(directory.join(&name)),
        ..Image::new(name, ImageKind::Jit { tgid }, Identity::Unrecorded)
    };
    let locator = Locator::new(Search::default(), &[]).map_err(io::Error::other)?;
    let symbols = ImageSymbols::open(&image, &locator, Rules::Full);
    Ok(Some((image, symbols)))
}
