//! The functions that one pattern names, and why there may be none.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use profile::{Function, Notice};
use symbols::{CodeKind, Demangling, demangle};

use super::some_of;
use crate::Error;
use crate::image::{FileId, OpenImage, OpenImages};
use crate::request::Request;
use crate::scope::Scope;

pub(super) struct Match {
    pub image: Rc<OpenImage>,
    pub function: Function,
    /// The demangled name. Of several aliases it is one that the pattern matches.
    pub name: String,
    /// The position of a scope that has the image.
    pub scope: usize,
}

#[derive(Default)]
pub(super) struct Matches {
    pub functions: Vec<Match>,
    /// The matching names that stand only for a choice among other functions.
    choosers: BTreeSet<String>,
    /// Each image that has been searched, and whether it has a matching name.
    searched: BTreeMap<FileId, (Rc<OpenImage>, bool)>,
    /// The images whose inlined functions the user may mean, besides those with a match.
    likely: BTreeSet<FileId>,
}

impl Matches {
    /// Without an image, a process's libraries are searched only if its program has no match.
    pub fn of(request: &Request, scopes: &[Scope], images: &mut OpenImages) -> Result<Self, Error> {
        let mut matches = Self::default();
        for (position, scope) in scopes.iter().enumerate() {
            let first = match &request.image {
                Some(pattern) => scope.loaded_as(pattern, images),
                None => Vec::from_iter(scope.program.iter().filter_map(|at| images.open(at))),
            };
            matches.likely.extend(first.iter().map(|image| image.id));
            let is_settled = request.image.is_some() && !first.is_empty();
            if matches.search(request, first, position) || is_settled {
                continue;
            }
            let further = match &request.image {
                Some(pattern) => {
                    let loadable = scope.loadable_as(pattern, images);
                    matches.likely.extend(loadable.iter().map(|image| image.id));
                    loadable
                }
                None => Vec::from_iter(scope.libraries.iter().filter_map(|at| images.open(at))),
            };
            matches.search(request, further, position);
        }
        match matches.functions.is_empty() {
            true => Err(request.refusal(matches.why_none(request))),
            false => Ok(matches),
        }
    }

    /// Returns whether one of the `images` has a matching name.
    fn search(&mut self, request: &Request, images: Vec<Rc<OpenImage>>, scope: usize) -> bool {
        let mut has_any = false;
        for image in images {
            if !self.searched.contains_key(&image.id) {
                let has_match = self.search_image(request, &image, scope);
                self.searched.insert(image.id, (image.clone(), has_match));
            }
            has_any |= self.searched[&image.id].1;
        }
        has_any
    }

    fn search_image(&mut self, request: &Request, image: &Rc<OpenImage>, scope: usize) -> bool {
        let (table, mut has_match, mut last) = (image.functions(), false, None);
        for (name, start, kind) in table.names() {
            if kind == CodeKind::Other || last == Some(start) || !request.matches(&name) {
                continue;
            }
            (has_match, last) = (true, Some(start));
            if kind == CodeKind::Chooser {
                self.choosers.insert(printed(&name));
            } else if let Some(function) = table.at(start) {
                // Calls of functions that share their code cannot be told apart.
                let is_folded = symbols::is_folded(&function.name);
                self.functions.push(Match {
                    image: image.clone(),
                    name: printed(if is_folded { &function.name } else { &name }),
                    function,
                    scope,
                });
            }
        }
        has_match
    }

    /// The matching functions of which the images have inlined copies.
    fn inlined(&self, request: &Request) -> Option<String> {
        let is_meant =
            |id, has_match| has_match || self.functions.is_empty() && self.likely.contains(id);
        let images = self
            .searched
            .iter()
            .filter(|&(id, &(_, has_match))| is_meant(id, has_match));
        let names = images.flat_map(|(_, (image, _))| image.inlined_functions());
        let names = names.filter(|name| request.matches(name));
        let names = BTreeSet::from_iter(names.map(|name| printed(&name)));
        (!names.is_empty()).then(|| some_of(names.iter().map(String::as_str)))
    }

    fn choosers(&self) -> Option<String> {
        let example = profile::without_dot(self.choosers.first()?).trim_start_matches('_');
        let names = some_of(self.choosers.iter().map(String::as_str));
        Some(format!(
            "for {names}, the loader chooses among several implementations.\nTrace those, by a pattern such as '__{example}_*', with \
             the library's debug file installed"
        ))
    }

    fn why_none(&self, request: &Request) -> String {
        if let Some(cause) = self.choosers() {
            return cause;
        }
        if let Some(names) = self.inlined(request) {
            return format!(
                "there are only inlined copies of {names}.\nTrace a caller, or build without \
                 inlining that function"
            );
        }
        let likely = self
            .likely
            .iter()
            .map(|id| &self.searched[id].0.path.inside);
        let paths = Vec::from_iter(likely.map(|path| path.to_string_lossy()));
        let paths = some_of(paths.iter().map(|path| &**path));
        let unnamed = "A stripped file needs its debug file, and an inlined function has no entry";
        match (&request.image, self.likely.is_empty()) {
            (Some(image), true) => format!(
                "found no program or library {} with 64-bit code for this machine.\nGive its path",
                image.0.typed().display()
            ),
            (Some(_), false) => format!("no function in {paths} matches.\n{unnamed}"),
            (None, true) => {
                "the target has no program with 64-bit code for this machine, as with a \
                script.\nName the file that has the function, as IMAGE:PATTERN"
                    .to_owned()
            }
            (None, false) => format!(
                "no function in {paths} or its libraries matches.\n{unnamed}.\nName a file that is \
                 loaded or started later, as IMAGE:PATTERN"
            ),
        }
    }

    /// Says which calls that the user may expect are not seen.
    pub fn notices(&self, request: &Request) -> impl Iterator<Item = Notice> {
        let inlined = self.inlined(request).map(|names| {
            format!("Calls of {names} are not counted where the compiler has inlined them.")
        });
        let choosers = self
            .choosers()
            .map(|cause| format!("Not all calls are counted: {cause}."));
        inlined.into_iter().chain(choosers).map(Notice::advice)
    }
}

fn printed(name: &str) -> String {
    demangle(name, Demangling::Normal).into_owned()
}
