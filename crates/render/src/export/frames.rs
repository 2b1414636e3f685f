//! What the levels of a stack are called. A function that was rebuilt between the two profiles of
//! a comparison, or differs between hosts, is still one frame.

use std::borrow::Cow;
use std::path::Path;

use analysis::{CUT_SHORT, FunctionId, GroupKey, NameId, NamedCode, NamedImage, Pairing, shown};
use profile::{Image, ImageKind};
use serde::Serialize;

use crate::{HashMap, IndexMap};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FrameKind {
    Root,
    Cut,
    /// A value of the dimension that the samples are grouped by.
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

/// What makes two frames the same. An image is an index into [`FrameTable::images`].
#[derive(PartialEq, Eq, Hash)]
pub enum FrameKey<'a> {
    Root,
    Cut,
    /// The [identity](GroupKey::identity) of a group.
    Group((String, Option<u32>)),
    Application {
        image: usize,
    },
    Unnamed {
        image: usize,
    },
    Function {
        image: usize,
        symbol: &'a str,
        /// How many functions with that symbol come before this one in its image.
        namesakes_before: usize,
    },
    /// A function of a comparison, by its index in the [`Pairing`].
    Paired(usize),
}

/// The frames of a row of the flat profile.
#[derive(PartialEq, Eq, Hash)]
pub struct RowFrames {
    function: usize,
    app: Option<usize>,
}

/// The frames of one side.
#[derive(Default)]
struct SideFrames {
    of_function: Vec<usize>,
    of_app: HashMap<NameId, usize>,
    /// The index in [`FrameTable::images`] of each image that has frames.
    images: HashMap<NameId, usize>,
}

/// The frames and images of all sides. Exports refer to them by index.
pub struct FrameTable<'a> {
    pub list: IndexMap<FrameKey<'a>, ExportFrame<'a>>,
    /// The images, by the paths under which all sides know them.
    pub images: IndexMap<&'a Path, ExportImage<'a>>,
    sides: Vec<SideFrames>,
    long_names: bool,
}

impl<'a> FrameTable<'a> {
    pub const ROOT: usize = 0;
    pub const CUT: usize = 1;

    /// Two `codes` come with their `pairing`, and share a frame wherever that pairs their functions.
    pub fn new(
        codes: &[&'a NamedCode<'a>],
        pairing: Option<&Pairing<'a>>,
        long_names: bool,
    ) -> Self {
        let mut table = Self {
            list: IndexMap::default(),
            images: IndexMap::default(),
            sides: Vec::new(),
            long_names,
        };
        table.add(FrameKey::Root, FrameKind::Root, "all".into(), None);
        table.add(FrameKey::Cut, FrameKind::Cut, CUT_SHORT.into(), None);
        for code in codes {
            table.add_side(code, pairing);
        }
        table
    }

    fn add_side(&mut self, code: &'a NamedCode<'a>, pairing: Option<&Pairing<'a>>) {
        let (index, mut side) = (self.sides.len(), SideFrames::default());
        let mut add_image = |table: &mut Self, image: &'a NamedImage| {
            let path = pairing.map_or(&*image.recorded, |pairing| pairing.path(image));
            *(side.images.entry(image.id)).or_insert_with(|| table.add_image(code, image, path))
        };
        let mut namesakes = HashMap::default();
        for function in &code.functions {
            let (image, symbol) = (add_image(self, function.image_name), &*function.symbol.name);
            let pair = pairing.map(|pairing| (pairing, pairing.index(index, function.id)));
            let (kind, name) = match (function.symbol.is_placeholder, pair) {
                (true, _) => (FrameKind::Unnamed, bracketed(&self.images[image].name)),
                (false, Some((pairing, pair))) => (
                    FrameKind::Function,
                    pairing.functions[pair].name().into_owned().into(),
                ),
                (false, None) => (FrameKind::Function, function.name().into()),
            };
            let key = match pair {
                Some((_, pair)) => FrameKey::Paired(pair),
                None if function.symbol.is_placeholder => FrameKey::Unnamed { image },
                None => {
                    let seen = namesakes.entry((function.image, symbol));
                    let seen = *seen.and_modify(|count| *count += 1).or_insert(0);
                    // A JIT compiles a method several times, and its versions are one frame.
                    let namesakes_before = if function.image_name.is_jit { 0 } else { seen };
                    FrameKey::Function {
                        image,
                        symbol,
                        namesakes_before,
                    }
                }
            };
            side.of_function
                .push(self.add(key, kind, name, Some(image)));
        }
        for &app in &code.selection.applications {
            let image = add_image(self, code.selection.name(app));
            let (key, name) = (
                FrameKey::Application { image },
                self.images[image].name.clone(),
            );
            side.of_app.insert(
                app,
                self.add(key, FrameKind::Application, name, Some(image)),
            );
        }
        self.sides.push(side);
    }

    pub fn of_function(&self, side: usize, function: FunctionId) -> usize {
        self.sides[side].of_function[function.0 as usize]
    }

    /// The frame of the function with this index in the [`Pairing`].
    pub fn of_pair(&self, pair: usize) -> Option<usize> {
        self.list.get_index_of(&FrameKey::Paired(pair))
    }

    /// The frame of an application. There is none for an image without samples that is an
    /// application only because of `--merge=lib`.
    pub fn of_app(&self, side: usize, app: NameId) -> Option<usize> {
        self.sides[side].of_app.get(&app).copied()
    }

    pub fn of_row(&self, side: usize, function: FunctionId, app: NameId) -> RowFrames {
        RowFrames {
            function: self.of_function(side, function),
            app: self.of_app(side, app),
        }
    }

    /// The index in [`images`](Self::images) of an image of one side, if it has frames.
    pub fn image_index(&self, side: usize, image: NameId) -> Option<usize> {
        self.sides[side].images.get(&image).copied()
    }

    /// The frame of a group, such as `tid:7` or with a `name` `tid:7 (worker)`. Both sides share it.
    pub fn add_group(&mut self, key: &GroupKey, name: Option<&str>) -> usize {
        let name = name.map_or(String::new(), |name| format!(" ({name})"));
        let name = format!("{}:{}{name}", key.dimension.name(), key.value);
        self.add(
            FrameKey::Group(key.identity()),
            FrameKind::Group,
            name.into(),
            None,
        )
    }

    /// A frame that is there already gets the new name, which is that of the later side.
    fn add(
        &mut self,
        key: FrameKey<'a>,
        kind: FrameKind,
        name: Cow<'a, str>,
        image: Option<usize>,
    ) -> usize {
        self.list
            .insert_full(key, ExportFrame { kind, name, image })
            .0
    }

    /// Adds `image`, which all sides know by `shared_path`.
    fn add_image(
        &mut self,
        code: &NamedCode,
        image: &'a NamedImage,
        shared_path: &'a Path,
    ) -> usize {
        let path = if shared_path == image.recorded {
            &image.resolved
        } else {
            shared_path
        };
        let entry = self.images.entry(shared_path);
        let index = entry.index();
        entry.or_insert_with(|| ExportImage {
            path,
            name: shown(path, self.long_names).to_string_lossy(),
            origin: CodeOrigin::of(code.selection.profile.image(image.builds[0])),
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
