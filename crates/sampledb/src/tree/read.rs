//! A profile from a sample tree. A file that cannot be used costs only itself.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use foldhash::{HashMap, HashSet};
use profile::{
    CallArc, Context, Cpu, Event, EventId, Frame, Identity, Image, ImageId, ImageKind, Notice,
    Offset, Profile, RuntimeAddr, StackId, Whereabouts,
};

use super::name::{self, SamplePath, TOPS, TreeImage};
use super::sample_file::{ArcKey, Node, SampleFile};
use crate::dir::{Dir, MAX_DIRECTORY_DEPTH};
use crate::file::MAX_EVENTS;
use crate::{Error, Result};

/// A sample file that was read, and whose samples it holds.
#[derive(Clone, Debug)]
pub struct TreeFile {
    /// The path, relative to the session.
    pub path: PathBuf,
    pub context: Context,
    /// Where the samples fell; for arcs, the caller.
    pub image: ImageId,
    pub callee: Option<ImageId>,
}

struct FoundFile {
    path: PathBuf,
    name: SamplePath,
    file: SampleFile,
    version: u32,
}

#[derive(Default)]
struct TreeWalk {
    files: Vec<FoundFile>,
    jit_objects: HashSet<PathBuf>,
    warnings: Vec<Notice>,
}

/// What was read of a tree.
#[derive(Default)]
pub struct SampleTree {
    pub profile: Profile,
    pub files: Vec<TreeFile>,
    pub warnings: Vec<Notice>,
}

/// Reads the tree in `dir`, whose absolute path is `session`. `recorded_session` is that path less
/// the root of any archive.
pub fn read(dir: &Dir, session: &Path, recorded_session: &Path) -> Result<SampleTree> {
    let mut walk = TreeWalk::default();
    let dir = dir.dir(".")?.confined();
    for top in TOPS.iter().filter(|top| dir.has(top)) {
        walk.visit(&dir, Path::new(top), 0);
    }
    let mut tree = SampleTree::default();
    tree.warnings.append(&mut walk.warnings);
    let images = TreeImages::of(&walk, session, recorded_session, &mut tree.warnings);
    let mut events = HashMap::default();
    for found in &walk.files {
        let (profile, leaf) = (&mut tree.profile, &found.name.leaf);
        let event = events.entry((&leaf.event, leaf.count, leaf.unit_mask));
        let event = *event.or_insert_with(|| profile.add_event(event_of(found)));
        if events.len() > MAX_EVENTS {
            let problem = format!("exceeds the limit of {MAX_EVENTS} events");
            return Err(Error::invalid(session, problem));
        }
        tree.files.push(add(profile, &images, event, found));
    }
    Ok(tree)
}

impl TreeWalk {
    /// Reads what is at `path` in the session, whose last component is in `parent`.
    fn visit(&mut self, parent: &Dir, path: &Path, depth: usize) {
        if let Err(error) = self.try_visit(parent, path, depth) {
            self.warnings
                .push(Notice::warning(format!("{error}; ignored")));
        }
    }

    fn try_visit(&mut self, parent: &Dir, path: &Path, depth: usize) -> Result<()> {
        let entry = path.file_name().unwrap_or_default();
        let invalid = |problem: &str| Error::invalid(&parent.path().join(entry), problem);
        if let Some(dir) = parent.dir_if_any(entry)? {
            if depth == MAX_DIRECTORY_DEPTH {
                return Err(invalid(&format!("over {depth} directories deep")));
            }
            for entry in dir.entries()? {
                self.visit(&dir, &path.join(entry), depth + 1);
            }
        } else if path.extension() == Some(OsStr::new("jo")) {
            // The object need not be readable: the samples are the process's JIT code all the same.
            if let Err(not_a_file @ Error::Invalid { .. }) = parent.file(entry) {
                return Err(not_a_file);
            }
            self.jit_objects.insert(path.to_owned());
        } else {
            let name =
                SamplePath::parse(path).ok_or_else(|| invalid("not named like a sample file"))?;
            let (file, size) = parent.file(entry)?;
            let (file, layout) =
                SampleFile::read(file, size).map_err(|e| invalid(&e.to_string()))?;
            self.files.push(FoundFile {
                path: path.to_owned(),
                name,
                file,
                version: layout.version,
            });
        }
        Ok(())
    }
}

/// What the tree as a whole says about its images; no single file says all of it.
struct TreeImages<'a> {
    session: &'a Path,
    recorded_session: &'a Path,
    jit_objects: &'a HashSet<PathBuf>,
    kernels: HashSet<&'a TreeImage>,
    mtimes: HashMap<&'a TreeImage, u64>,
    /// The label of each anonymous region, by process and start address. It is taken from the flat
    /// files, because in arcs OProfile labels every callee's region `anon`.
    labels: HashMap<(u32, u64), &'a str>,
}

impl<'a> TreeImages<'a> {
    fn of(
        walk: &'a TreeWalk,
        session: &'a Path,
        recorded_session: &'a Path,
        warnings: &mut Vec<Notice>,
    ) -> Self {
        let mut images = Self {
            session,
            recorded_session,
            jit_objects: &walk.jit_objects,
            kernels: HashSet::default(),
            mtimes: HashMap::default(),
            labels: HashMap::default(),
        };
        let mut mixed = BTreeSet::new();
        for FoundFile { name, file, .. } in &walk.files {
            let header = &file.header;
            let callee = name.callee.as_ref().filter(|_| header.callee_is_kernel);
            let image = header.is_kernel.then_some(&name.image);
            images.kernels.extend(image.into_iter().chain(callee));
            if header.mtime != 0
                && *images.mtimes.entry(&name.image).or_insert(header.mtime) != header.mtime
                && let TreeImage::Root(path) = &name.image
            {
                mixed.insert(path);
            }
            if let TreeImage::Anon {
                label, tgid, start, ..
            } = &name.image
                && name.callee.is_none()
            {
                images.labels.insert((*tgid, *start), label);
            }
        }
        warnings.extend(mixed.iter().map(|path| {
            let path = path.display();
            Notice::warning(format!(
                "the samples of {path} come from more than one version of that file"
            ))
        }));
        images
    }

    /// The image called `name` in the sample file `file`, and what to add to its keys to get offsets.
    fn image(&self, file: &SamplePath, name: &TreeImage) -> (Image, u64) {
        let (path, kind) = match name {
            TreeImage::Root(path) if !self.kernels.contains(name) => (path, ImageKind::File),
            TreeImage::Root(path) if path == Image::KALLSYMS => (path, ImageKind::Kallsyms),
            TreeImage::Root(path) => (path, ImageKind::Vmlinux),
            TreeImage::Kern(path) if path == Image::NO_VMLINUX => (path, ImageKind::NoVmlinux),
            TreeImage::Kern(path) => (path, ImageKind::Module),
            &TreeImage::Anon {
                ref label,
                tgid,
                start,
                last,
            } => {
                let known = self
                    .labels
                    .get(&(tgid, start))
                    .filter(|_| file.callee.is_some());
                let label = known.copied().unwrap_or(label);
                return self.anonymous(&file.app, label, tgid, start, last);
            }
        };
        let mut image = Image::new(path, kind, Identity::Unrecorded);
        image.mtime = self.mtimes.get(name).copied().unwrap_or(0);
        (image, 0)
    }

    fn anonymous(
        &self,
        app: &TreeImage,
        label: &str,
        tgid: u32,
        start: u64,
        last: u64,
    ) -> (Image, u64) {
        let object = name::jit_object(app, label, tgid);
        if self.jit_objects.contains(&object) {
            let path = self.recorded_session.join(&object);
            let mut image = Image::new(path, ImageKind::Jit { tgid }, Identity::Unrecorded);
            image.whereabouts = Whereabouts::InSession(self.session.join(object));
            (image, start)
        } else if (label, tgid) == (Image::VDSO, 0) {
            let image = Image::new(Image::VDSO, ImageKind::Vdso, Identity::Unrecorded);
            (image, start)
        } else {
            let (start, last) = (RuntimeAddr(start), RuntimeAddr(last));
            (Image::anonymous(label, tgid, start, last), 0)
        }
    }
}

/// An image, as the keys of one sample file refer to it.
#[derive(Clone, Copy)]
struct KeyedImage {
    id: ImageId,
    /// What is added to a key to get an offset in the image.
    base: u64,
}

fn add(profile: &mut Profile, images: &TreeImages, event: EventId, found: &FoundFile) -> TreeFile {
    let name = &found.name;
    let mut intern = |image| {
        let (image, base) = images.image(name, image);
        KeyedImage {
            id: profile.add_image(image),
            base,
        }
    };
    let (app, image) = (intern(&name.app).id, intern(&name.image));
    let callee = name.callee.as_ref().map(intern);
    let context = Context {
        event,
        app,
        tgid: name.leaf.tgid,
        tid: name.leaf.tid,
        cpu: name.leaf.cpu,
    };
    let frame = |image: KeyedImage, key: u64| Frame {
        image: image.id,
        offset: Offset(image.base.wrapping_add(key)),
    };
    for &Node { key, count } in &found.file.nodes {
        if let Some(callee) = callee {
            let key = ArcKey::from(key);
            let arc = CallArc {
                context,
                caller: frame(image, key.caller_offset.into()),
                callee: frame(callee, key.callee_offset.into()),
            };
            profile.add_loose_arc(arc, count.into());
        } else {
            let stack = profile.stacks.push(StackId::ROOT, frame(image, key));
            profile.add_samples(context, stack, count.into());
        }
    }
    TreeFile {
        path: found.path.clone(),
        context,
        image: image.id,
        callee: callee.map(|image| image.id),
    }
}

fn event_of(found: &FoundFile) -> Event {
    let (leaf, header) = (&found.name.leaf, &found.file.header);
    let cpu = events::cpu_of_number(header.cpu_type, found.version, &leaf.event);
    let mut cpu = cpu.unwrap_or_else(|| Cpu {
        id: "unknown".into(),
        name: format!("unknown CPU type {}", header.cpu_type),
        mhz: 0.0,
    });
    cpu.mhz = header.mhz;
    let described = events::describe(&cpu.id, header.code, header.unit_mask);
    let (description, mask_description) = described
        .map(|event| (event.description, event.mask_description))
        .unwrap_or_default();
    Event {
        name: leaf.event.clone(),
        count: leaf.count,
        unit: crate::file::implied_unit(&leaf.event, leaf.count),
        unit_mask: leaf.unit_mask,
        code: Some(header.code),
        description,
        mask_description,
        cpu,
        ..Event::default()
    }
}
