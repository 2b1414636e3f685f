//! Gives each sampled place its image and function, so that a report needs no binary.

use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::sync::{Arc, Weak};

use profile::{Frame, Function, Image, ImageId, Offset, Profile};
use record::{Backing, Batch, Code, Contents, KernelSymbol, Namer, Place};
use symbols::{FunctionTable, RunningKernel};

use super::jit::{Jit, Sighting};

/// What has been learnt about code that has no file, since the last checkpoint.
#[derive(Default)]
pub(super) struct News {
    pub kernel_symbols: Vec<KernelSymbol>,
    pub jit: Vec<Sighting>,
}

struct Table {
    code: Weak<Code>,
    functions: Option<FunctionTable>,
    /// The image's id in the profile being filled.
    id: Option<ImageId>,
}

pub(super) struct Names {
    pub kernel: RunningKernel,
    pub jit: Jit,
    tables: HashMap<usize, Table>,
    /// They name the samples of the checkpoint in which they went, and no later ones.
    removed_symbols: Vec<KernelSymbol>,
}

impl Names {
    pub fn new(kernel: RunningKernel, jit: Jit) -> Self {
        Self {
            kernel,
            jit,
            tables: HashMap::new(),
            removed_symbols: Vec::new(),
        }
    }

    /// Gets ready for the next batch.
    pub fn update(&mut self, news: News) {
        self.tables.retain(|_, table| table.code.strong_count() > 0);
        self.kernel.refresh();
        for symbol in self.removed_symbols.drain(..) {
            self.kernel.remove_symbol(symbol.start);
        }
        for symbol in news.kernel_symbols {
            if symbol.removed {
                self.removed_symbols.push(symbol);
            } else {
                self.removed_symbols
                    .retain(|removed| removed.start != symbol.start);
                self.kernel
                    .add_symbol(symbol.start, symbol.size, &symbol.name);
            }
        }
        self.jit.update(news.jit);
    }

    /// The samples of `events` in `batch`.
    pub fn profile(&mut self, batch: &Batch, events: &[usize]) -> Profile {
        self.tables.values_mut().for_each(|table| table.id = None);
        let mut profile = Profile::default();
        events
            .iter()
            .for_each(|&event| batch.add_to(&mut profile, event, self));
        profile
    }
}

impl Namer for Names {
    fn frame(&mut self, profile: &mut Profile, place: Place<'_>) -> Frame {
        match place {
            Place::Kernel(address) => frame_in(profile, self.kernel.place(address)),
            Place::Anonymous(moment) => frame_in(profile, self.jit.place(&moment)),
            Place::Image {
                code,
                image,
                offset,
            } => {
                let table = self.tables.entry(code.key()).or_insert_with(|| Table {
                    code: Arc::downgrade(code),
                    functions: functions_of(code),
                    id: None,
                });
                let image = *table
                    .id
                    .get_or_insert_with(|| profile.add_image(image.clone()));
                if profile.image(image).functions.at(offset).is_none()
                    && let Some(function) = table.functions.as_ref().and_then(|t| t.at(offset))
                {
                    profile.add_function(image, function);
                }
                Frame { image, offset }
            }
        }
    }

    fn kernel(&mut self, profile: &mut Profile) -> ImageId {
        profile.add_image(self.kernel.image())
    }
}

/// An image without its functions, a place in it, and the function there.
pub(super) type Named = (Image, Offset, Option<Function>);

pub(super) fn frame_in(profile: &mut Profile, (image, offset, function): Named) -> Frame {
    let image = profile.add_image(image);
    if let Some(function) = function {
        profile.add_function(image, function);
    }
    Frame { image, offset }
}

fn functions_of(code: &Code) -> Option<FunctionTable> {
    match &code.backing {
        Backing::Image(image, Contents::Open(file)) => {
            let root = match code.container.get() {
                Some(container) => format!("/proc/self/fd/{}", container.root.as_raw_fd()),
                None => "/".to_owned(),
            };
            Some(FunctionTable::of_file(file, image, root.as_ref()))
        }
        Backing::Image(_, Contents::Bytes(bytes)) => Some(FunctionTable::of_bytes(bytes)),
        _ => None,
    }
}
