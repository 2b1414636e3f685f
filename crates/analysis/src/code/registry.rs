//! Decides which symbols are one function, across inlined copies and the builds of a path.

use std::sync::{Arc, OnceLock};

use profile::{ImageId, LinkAddr, Offset};
use symbols::Symbol;

use super::function::{FunctionId, ResolvedFunction};
use super::lookup::ImageLookup;
use super::naming::Naming;
use crate::{HashMap, SampleSelection};

pub(super) struct FunctionRegistry<'a, 'n> {
    selection: &'a SampleSelection,
    naming: &'n Naming,
    /// For each image that is one of several builds of a path: the first of those builds, and the
    /// image's own number among them.
    builds: HashMap<ImageId, (ImageId, usize)>,
    /// Functions by image, name and address. Each is also entered without an address, so that its
    /// inlined calls find it.
    ids: HashMap<(ImageId, Arc<str>, Option<LinkAddr>), FunctionId>,
    pub functions: Vec<ResolvedFunction<'a>>,
}

impl<'a, 'n> FunctionRegistry<'a, 'n> {
    pub fn new(
        selection: &'a SampleSelection,
        naming: &'n Naming,
        lookups: &[ImageLookup],
    ) -> Self {
        let name = |lookup: &ImageLookup| selection.name_of(lookup.image).id;
        let mut builds = HashMap::default();
        for same in lookups
            .chunk_by(|a, b| name(a) == name(b))
            .filter(|same| same.len() > 1)
        {
            builds.extend((same.iter().zip(1..)).map(|(l, n)| (l.image, (same[0].image, n))));
        }
        Self {
            selection,
            naming,
            builds,
            ids: HashMap::default(),
            functions: Vec::with_capacity(lookups.iter().map(|l| l.found.len()).sum()),
        }
    }

    /// Forgets the functions so far, if those of another image cannot be the same. A small table
    /// stays in the cache.
    pub fn start_image(&mut self) {
        if self.builds.is_empty() && !self.naming.inline {
            self.ids.clear();
        }
    }

    /// The image that stands for all builds of `image`'s path, if they are taken together.
    fn merged_into(&self, image: ImageId) -> Option<ImageId> {
        let builds = self.builds.get(&image).filter(|_| !self.naming.by_build);
        builds.map(|&(first, _)| first)
    }

    /// For a function that is named by its address, how many other builds of its path come before
    /// its own, if any do. At that address they have other code.
    fn build_of_unnamed(&self, lookup: &ImageLookup, symbol: &Symbol) -> Option<usize> {
        let identity = |&image: &ImageId| &self.selection.profile.image(image).identity;
        let builds = &self.selection.name_of(lookup.image).builds;
        let build = (builds.iter()).position(|other| identity(other) == identity(&lookup.image));
        build.filter(|&build| {
            build > 0 && !symbol.is_placeholder && lookup.symbols.is_unnamed(symbol)
        })
    }

    pub fn add(&mut self, lookup: &ImageLookup, symbol: &Symbol) -> FunctionId {
        let is_method =
            self.selection.query.merges_jit && self.selection.name_of(lookup.image).is_jit;
        let name = match self.build_of_unnamed(lookup, symbol) {
            Some(build) => format!("{}~{build}", symbol.name).into(),
            None if is_method => symbols::method_name(&symbol.name).into(),
            None => symbol.name.clone(),
        };
        let symbol = &Symbol {
            name: Arc::clone(&name),
            ..*symbol
        };
        let whole_method = (is_method && !self.naming.by_build).then_some(lookup.image);
        let id = match self.merged_into(lookup.image).or(whole_method) {
            Some(first) => self.intern((first, name, None), lookup, symbol),
            None => self.intern((lookup.image, name, Some(symbol.address)), lookup, symbol),
        };
        if self.naming.inline {
            let by_name = (lookup.image, symbol.name.clone(), None);
            self.ids.entry(by_name).or_insert(id);
        }
        id
    }

    pub fn add_inlined(&mut self, lookup: &ImageLookup, name: &Arc<str>, at: Offset) -> FunctionId {
        let symbol = Symbol {
            name: name.clone(),
            start: at,
            end: at,
            address: lookup.symbols.address_of(at),
            is_placeholder: false,
        };
        let image = self.merged_into(lookup.image).unwrap_or(lookup.image);
        self.intern((image, name.clone(), None), lookup, &symbol)
    }

    fn intern(
        &mut self,
        key: (ImageId, Arc<str>, Option<LinkAddr>),
        lookup: &ImageLookup,
        symbol: &Symbol,
    ) -> FunctionId {
        *self.ids.entry(key).or_insert_with(|| {
            let id = FunctionId(self.functions.len() as u32);
            let build = self.builds.get(&lookup.image).map(|&(_, rank)| rank);
            self.functions.push(ResolvedFunction {
                id,
                image: lookup.image,
                image_name: self.selection.name_of(lookup.image),
                symbol: symbol.clone(),
                is_selected: true,
                build: build.filter(|_| self.naming.by_build),
                symbols: lookup.symbols.clone(),
                demangling: self.naming.demangling,
                has_line: !symbol.is_placeholder && symbol.start != symbol.end,
                name: OnceLock::new(),
                line: OnceLock::new(),
            });
            id
        })
    }
}
