//! Decides which symbols are one function, across inlined copies and the builds of a path.

use std::sync::{Arc, OnceLock};

use profile::{ImageId, LinkAddr, Offset};
use symbols::Symbol;

use super::{Function, FunctionId, Lookup, Naming};
use crate::{HashMap, Selection};

pub(super) struct Registry<'a, 'n> {
    selection: &'a Selection,
    naming: &'n Naming,
    /// For each image that shares its path with other opened ones: the first, and its own rank.
    builds: HashMap<ImageId, (ImageId, usize)>,
    /// A function is entered with its address and, for inlined calls to find it, without.
    ids: HashMap<(ImageId, Arc<str>, Option<LinkAddr>), FunctionId>,
    pub functions: Vec<Function<'a>>,
}

impl<'a, 'n> Registry<'a, 'n> {
    pub fn new(selection: &'a Selection, naming: &'n Naming, lookups: &[Lookup]) -> Self {
        let name = |lookup: &Lookup| selection.name_of(lookup.image).id;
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
            functions: Vec::new(),
        }
    }

    /// The image that stands for all builds of `image`'s path, if they are taken together.
    fn merged_into(&self, image: ImageId) -> Option<ImageId> {
        let builds = self.builds.get(&image).filter(|_| !self.naming.by_build);
        builds.map(|&(first, _)| first)
    }

    pub fn add(&mut self, lookup: &Lookup, symbol: &Symbol) -> FunctionId {
        let name = symbol.name.clone();
        let id = match self.merged_into(lookup.image) {
            Some(first) => self.intern((first, name, None), lookup, symbol),
            None => self.intern((lookup.image, name, Some(symbol.address)), lookup, symbol),
        };
        if self.naming.inline {
            let by_name = (lookup.image, symbol.name.clone(), None);
            self.ids.entry(by_name).or_insert(id);
        }
        id
    }

    pub fn add_inlined(&mut self, lookup: &Lookup, name: &Arc<str>, at: Offset) -> FunctionId {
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
        lookup: &Lookup,
        symbol: &Symbol,
    ) -> FunctionId {
        *self.ids.entry(key).or_insert_with(|| {
            let id = FunctionId(self.functions.len() as u32);
            let build = self.builds.get(&lookup.image).map(|&(_, rank)| rank);
            self.functions.push(Function {
                id,
                image: lookup.image,
                image_name: self.selection.name_of(lookup.image),
                symbol: symbol.clone(),
                is_selected: self.naming.filter.admits(&symbol.name),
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
