//! What the levels of a stack are called. A function that was rebuilt between the two profiles of
//! a comparison, or differs between hosts, is still one frame.

use std::borrow::Cow;
use std::path::Path;

use analysis::view::NodeLabel;
use analysis::{
    ALL_JIT_CODE, FunctionId, Group, NameId, NamedCode, NamedImage, Pairing, ResolvedFunction,
    shared_paths, shown,
};
use profile::{Image, ImageKind};
use serde::Serialize;
use symbols::Demangling;

use crate::{HashMap, IndexMap};

/// Stands for the missing outer frames of a stack.
pub const CUT_SHORT: &str = "[cut short]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    Root,
    Cut,
    /// A value of what the samples are divided by.
    Group,
    Application,
    Function,
    /// All the code of one image that has no name.
    Unnamed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CodeOrigin {
    User,
    Kernel,
    Jit,
}

/// One level of an exported stack.
pub struct ExportFrame<'a> {
    pub kind: FrameKind,
    pub name: Cow<'a, str>,
    /// An index into [`FrameTable::images`].
    pub image: Option<usize>,
}

/// An image's path, with all its builds.
pub struct ExportImage<'a> {
    pub path: &'a Path,
    pub name: Cow<'a, str>,
    pub origin: CodeOrigin,
}

/// What makes two frames the same: the kind, the image, the symbol, and how many symbols of that
/// name come before it in the image.
type Key<'a> = (FrameKind, usize, &'a str, usize);

/// The frames and images of all sides. Exports refer to them by index.
pub struct FrameTable<'a> {
    pub list: IndexMap<Key<'a>, ExportFrame<'a>>,
    /// The images, by their recorded paths.
    pub images: IndexMap<&'a Path, ExportImage<'a>>,
    /// For each side, the frame of each function and of each application.
    sides: Vec<(Vec<usize>, HashMap<NameId, usize>)>,
    long_names: bool,
    is_comparison: bool,
    /// If the sides are paired as for `--changes`: the path by which both know each image, and the
    /// frame of each pair of functions.
    shared_paths: HashMap<&'a Path, &'a Path>,
    pairs: HashMap<usize, usize>,
}

impl<'a> FrameTable<'a> {
    pub const ROOT: usize = 0;
    const CUT: usize = 1;

    /// With `paired_by`, two sides share a frame wherever `--changes` pairs their functions.
    pub fn new(
        codes: &[&'a NamedCode<'a>],
        long_names: bool,
        paired_by: Option<Demangling>,
    ) -> Self {
        let both = <[_; 2]>::try_from(codes).ok().zip(paired_by);
        let pairing = both.map(|(codes, demangling)| Pairing::new(codes, demangling));
        let fixed = [(FrameKind::Root, "all"), (FrameKind::Cut, CUT_SHORT)].map(|(kind, name)| {
            let (name, image) = (name.into(), None);
            ((kind, 0, "", 0), ExportFrame { kind, name, image })
        });
        let mut frames = Self {
            list: fixed.into_iter().collect(),
            images: IndexMap::default(),
            sides: Vec::new(),
            long_names,
            is_comparison: codes.len() > 1,
            shared_paths: both
                .map(|(codes, _)| shared_paths(codes))
                .unwrap_or_default(),
            pairs: HashMap::default(),
        };
        for (side, &code) in codes.iter().enumerate() {
            let mut namesakes = HashMap::default();
            let functions = code.functions.iter().map(|function| {
                if let Some(pairing) = &pairing {
                    let pair = pairing.index(side, function.id);
                    return frames.add_pair(code, function, (pair, &pairing.functions[pair].name));
                }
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

    pub fn of_pair(&self, pair: usize) -> usize {
        self.pairs[&pair]
    }

    /// The frame of an application. There is none for an image without samples that is an
    /// application only because of `--merge=lib`.
    pub fn of_app(&self, side: usize, app: NameId) -> Option<usize> {
        self.sides[side].1.get(&app).copied()
    }

    pub fn of_row(&self, side: usize, function: FunctionId, app: NameId) -> (usize, Option<usize>) {
        (self.of_function(side, function), self.of_app(side, app))
    }

    pub fn of_label(&self, side: usize, label: NodeLabel) -> usize {
        match label {
            NodeLabel::Root => Self::ROOT,
            NodeLabel::Cut => Self::CUT,
            NodeLabel::Application(app) => self.sides[side].1[&app],
            NodeLabel::Function(function) => self.of_function(side, function),
        }
    }

    /// The frame of `group`, which the groups of that value share.
    pub fn add_group(&mut self, group: &'a Group, name: String) -> usize {
        let (kind, name, image) = (FrameKind::Group, name.into(), None);
        let key = (kind, 0, &*group.value, group.tgid.unwrap_or(0) as usize);
        self.list
            .insert_full(key, ExportFrame { kind, name, image })
            .0
    }

    fn add_function(
        &mut self,
        code: &NamedCode,
        function: &'a ResolvedFunction,
        rank: usize,
    ) -> usize {
        let image = self.add_image(code, function.image_name);
        let (kind, symbol, name) = match function.symbol.is_placeholder {
            true => (FrameKind::Unnamed, "", bracketed(&self.images[image].name)),
            false => (
                FrameKind::Function,
                &*function.symbol.name,
                function.name().into(),
            ),
        };
        // A JIT compiles a method several times.
        let rank = if function.image_name.is_jit { 0 } else { rank };
        self.add((kind, image, symbol, rank), name)
    }

    fn add_pair(
        &mut self,
        code: &NamedCode,
        function: &'a ResolvedFunction,
        (pair, name): (usize, &str),
    ) -> usize {
        let kind =
            [FrameKind::Function, FrameKind::Unnamed][usize::from(function.symbol.is_placeholder)];
        let key = (kind, self.add_image(code, function.image_name), "", pair);
        let frame = self.add(key, name.to_owned().into());
        self.pairs.insert(pair, frame);
        frame
    }

    fn add_app(&mut self, code: &NamedCode, app: &'a NamedImage) -> usize {
        let image = self.add_image(code, app);
        let name = self.images[image].name.clone();
        self.add((FrameKind::Application, image, "", 0), name)
    }

    fn add(&mut self, key: Key<'a>, name: Cow<'a, str>) -> usize {
        let (kind, image) = (key.0, Some(key.1));
        self.list
            .insert_full(key, ExportFrame { kind, name, image })
            .0
    }

    fn add_image(&mut self, code: &NamedCode, name: &'a NamedImage) -> usize {
        // The path of compiled code is new in every run.
        let (recorded, path) = match name.is_jit && self.is_comparison {
            true => (Path::new(ALL_JIT_CODE), Path::new(ALL_JIT_CODE)),
            false => (&*name.recorded, &*name.resolved),
        };
        let (recorded, path) = match self.shared_paths.get(&*name.recorded) {
            Some(&shared) if shared != recorded => (shared, shared),
            _ => (recorded, path),
        };
        let entry = self.images.entry(recorded);
        let index = entry.index();
        entry.or_insert_with(|| ExportImage {
            path,
            name: shown(path, self.long_names).to_string_lossy(),
            origin: CodeOrigin::of(code.selection.profile.image(name.builds[0])),
        });
        index
    }
}

impl CodeOrigin {
    fn of(image: &Image) -> Self {
        match image.kind {
            // No process has this id. The image stands for wall-clock time without a stack.
            ImageKind::Anonymous { tgid: 0, .. } => Self::User,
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

/// The image's build-id in hexadecimal, if it has one.
pub fn build_id(image: &Image) -> Option<String> {
    match &image.identity {
        profile::Identity::BuildId(id) => Some(id.iter().map(|b| format!("{b:02x}")).collect()),
        _ => None,
    }
}
