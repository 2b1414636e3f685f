//! What the levels of a stack are called. A function that was rebuilt between the two profiles of
//! a comparison, or differs between hosts, is still one frame.

use std::borrow::Cow;
use std::path::Path;

use profile::{Image, ImageKind};
use serde::Serialize;

use crate::names::shown;
use crate::view::Label;
use crate::{Code, Function, FunctionId, HashMap, ImageName, IndexMap, NameId};

/// Stands for the missing outer frames of a stack.
pub const CUT_SHORT: &str = "[cut short]";
const ALL_JIT_CODE: &str = "[jit]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Root,
    Cut,
    Application,
    Function,
    /// All the code of one image that has no name.
    Unnamed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    User,
    Kernel,
    Jit,
}

pub struct Frame<'a> {
    pub kind: Kind,
    pub name: Cow<'a, str>,
    /// An index into [`Frames::images`].
    pub image: Option<usize>,
}

/// An image's path, with all its builds.
pub struct Place<'a> {
    pub path: &'a Path,
    pub name: Cow<'a, str>,
    pub origin: Origin,
}

/// The image, the symbol, and how many of that name come before it in its image.
type Key<'a> = (Kind, usize, &'a str, usize);

pub struct Frames<'a> {
    pub list: IndexMap<Key<'a>, Frame<'a>>,
    /// By recorded path.
    pub images: IndexMap<&'a Path, Place<'a>>,
    /// For each side, the frame of each function and of each application.
    sides: Vec<(Vec<usize>, HashMap<NameId, usize>)>,
    long_names: bool,
    is_comparison: bool,
}

impl<'a> Frames<'a> {
    pub const ROOT: usize = 0;
    const CUT: usize = 1;

    pub fn new(codes: impl ExactSizeIterator<Item = &'a Code<'a>>, long_names: bool) -> Self {
        let fixed = [(Kind::Root, "all"), (Kind::Cut, CUT_SHORT)].map(|(kind, name)| {
            let (name, image) = (name.into(), None);
            ((kind, 0, "", 0), Frame { kind, name, image })
        });
        let mut frames = Self {
            list: fixed.into_iter().collect(),
            images: IndexMap::default(),
            sides: Vec::new(),
            long_names,
            is_comparison: codes.len() > 1,
        };
        for code in codes {
            let mut namesakes = HashMap::default();
            let functions = code.functions.iter().map(|function| {
                let seen = namesakes.entry((function.image, &function.symbol.name));
                let rank = *seen.and_modify(|rank| *rank += 1).or_insert(0);
                frames.add_function(code, function, rank)
            });
            let functions = functions.collect();
            let mut apps = HashMap::default();
            for sample in &code.selection.samples {
                let add = || frames.add_app(code, code.selection.name(sample.app));
                apps.entry(sample.app).or_insert_with(add);
            }
            frames.sides.push((functions, apps));
        }
        frames
    }

    pub fn of_function(&self, side: usize, function: FunctionId) -> usize {
        self.sides[side].0[function.0 as usize]
    }

    /// `None` for an image that only called others, and is an application by `--merge=lib`.
    pub fn of_app(&self, side: usize, app: NameId) -> Option<usize> {
        self.sides[side].1.get(&app).copied()
    }

    pub fn of_row(&self, side: usize, function: FunctionId, app: NameId) -> (usize, Option<usize>) {
        (self.of_function(side, function), self.of_app(side, app))
    }

    pub fn of_label(&self, side: usize, label: Label) -> usize {
        match label {
            Label::Root => Self::ROOT,
            Label::Cut => Self::CUT,
            Label::Application(app) => self.sides[side].1[&app],
            Label::Function(function) => self.of_function(side, function),
        }
    }

    fn add_function(&mut self, code: &Code, function: &'a Function, rank: usize) -> usize {
        let image = self.add_image(code, function.image_name);
        let (kind, symbol, name) = match function.symbol.is_placeholder {
            true => (Kind::Unnamed, "", bracketed(&self.images[image].name)),
            false => (
                Kind::Function,
                &*function.symbol.name,
                function.name().into(),
            ),
        };
        // A JIT compiles a method several times.
        let rank = if function.image_name.is_jit { 0 } else { rank };
        self.add((kind, image, symbol, rank), name)
    }

    fn add_app(&mut self, code: &Code, app: &'a ImageName) -> usize {
        let image = self.add_image(code, app);
        let name = self.images[image].name.clone();
        self.add((Kind::Application, image, "", 0), name)
    }

    fn add(&mut self, key: Key<'a>, name: Cow<'a, str>) -> usize {
        let (kind, image) = (key.0, Some(key.1));
        self.list.insert_full(key, Frame { kind, name, image }).0
    }

    fn add_image(&mut self, code: &Code, name: &'a ImageName) -> usize {
        // The path of compiled code is new in every run.
        let (recorded, path) = match name.is_jit && self.is_comparison {
            true => (Path::new(ALL_JIT_CODE), Path::new(ALL_JIT_CODE)),
            false => (&*name.recorded, &*name.resolved),
        };
        let entry = self.images.entry(recorded);
        let index = entry.index();
        entry.or_insert_with(|| Place {
            path,
            name: shown(path, self.long_names).to_string_lossy(),
            origin: Origin::of(code.selection.profile.image(name.builds[0])),
        });
        index
    }
}

impl Origin {
    fn of(image: &Image) -> Self {
        match image.kind {
            ImageKind::Jit { .. } | ImageKind::Anonymous { .. } => Self::Jit,
            _ if image.is_kernel() => Self::Kernel,
            _ => Self::User,
        }
    }
}

fn bracketed(name: &str) -> Cow<'static, str> {
    match name.starts_with('[') && name.ends_with(']') {
        true => name.to_owned().into(),
        false => format!("[{name}]").into(),
    }
}
