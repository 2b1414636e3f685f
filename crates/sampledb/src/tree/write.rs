//! The tree's files, as derived from a profile.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashMap;
use profile::{Context, Frame, FrameView, Image, ImageId, ImageKind, Profile};

use super::name::{self, SampleFileName, SamplePath, TreeImage};
use super::sample_file::{ArcKey, SampleFile, SampleFileHeader};

/// The files of a tree, by their paths in the session.
pub struct DerivedTree {
    pub sample_files: BTreeMap<PathBuf, SampleFile>,
    /// Where each JIT image's `PID.jo` belongs.
    pub jit_objects: BTreeMap<PathBuf, ImageId>,
}

/// What one sample file covers of an image. An arc's key has 32 bits for each offset, so JIT code
/// and the vDSO are divided into windows of 4 GiB. Any other image is one window.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ImageWindow {
    image: ImageId,
    start: u64,
}

/// Whose samples one file holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileContents {
    context: Context,
    /// Where the samples fell; for arcs, the caller.
    window: ImageWindow,
    callee: Option<ImageWindow>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KeyCount {
    key: u64,
    count: u64,
}

/// A sample file whose counts have not been sorted and summed yet.
struct Unsorted {
    header: SampleFileHeader,
    counts: Vec<KeyCount>,
}

const ANON: &str = "anon";

pub fn derive(profile: &Profile) -> DerivedTree {
    let native = profile.in_view(FrameView::Native);
    let profile = native.as_ref().unwrap_or(profile);
    // OProfile refuses to merge files whose times differ, so a path has one time: its latest.
    let mut mtimes = HashMap::default();
    for (_, image) in profile.images() {
        let mtime = mtimes.entry(&image.path).or_insert(0);
        *mtime = image.mtime.max(*mtime);
    }
    let types = profile.events().map(|(_, e)| events::classic_type(e));
    let types: Vec<_> = types.collect();

    let labels = labels(profile);

    let mut files: BTreeMap<PathBuf, Unsorted> = BTreeMap::new();
    let mut jit_objects = BTreeMap::new();
    for (contents, counts) in count(profile) {
        let name = name_of(profile, &labels, contents);
        let FileContents {
            context,
            window,
            callee,
        } = contents;
        let (event, image) = (profile.event(context.event), profile.image(window.image));
        if let ImageKind::Jit { tgid } = image.kind {
            let label = &labels[window.image.0 as usize];
            jit_objects.insert(name::jit_object(&name.app, label, tgid), window.image);
        }
        let (cpu_type, code) = types[context.event.0 as usize];
        let header = SampleFileHeader {
            cpu_type,
            code,
            unit_mask: event.unit_mask,
            count: event.count.try_into().unwrap_or(u32::MAX),
            is_kernel: image.is_kernel(),
            mhz: event.cpu.mhz,
            mtime: match name.image {
                TreeImage::Anon { .. } => 0,
                _ => mtimes[&image.path],
            },
            callee_is_kernel: callee.is_some_and(|window| profile.image(window.image).is_kernel()),
            anon_start: anon_start(&name.image),
            callee_anon_start: name.callee.as_ref().map_or(0, anon_start),
        };
        let file = files.entry(name.to_path());
        file.or_insert(Unsorted {
            header,
            counts: Vec::new(),
        })
        .counts
        .extend(counts);
    }
    let sample_files = files.into_iter();
    let sample_files = sample_files.map(|(path, file)| (path, table(file)));
    DerivedTree {
        sample_files: sample_files.collect(),
        jit_objects,
    }
}

fn count(profile: &Profile) -> HashMap<FileContents, Vec<KeyCount>> {
    let mut counts: HashMap<_, Vec<_>> = HashMap::default();
    for sample in profile.samples() {
        let (window, key) = locate(profile, sample.leaf);
        let file = counts.entry(FileContents {
            context: sample.context,
            window,
            callee: None,
        });
        file.or_default().push(KeyCount {
            key,
            count: sample.count,
        });
    }
    for (arc, count) in profile.arcs() {
        let [(caller, from), (callee, to)] = [arc.caller, arc.callee].map(|f| locate(profile, f));
        // In a file of over 4 GiB an arc is better left out than cut to another function's.
        if let (Ok(caller_offset), Ok(callee_offset)) = (from.try_into(), to.try_into()) {
            let key = ArcKey {
                caller_offset,
                callee_offset,
            }
            .into();
            let file = counts.entry(FileContents {
                context: arc.context,
                window: caller,
                callee: Some(callee),
            });
            file.or_default().push(KeyCount { key, count });
        }
    }
    counts
}

fn table(Unsorted { header, mut counts }: Unsorted) -> SampleFile {
    counts.sort_unstable();
    let nodes = Vec::new();
    let mut file = SampleFile { header, nodes };
    for same_key in counts.chunk_by(|a, b| a.key == b.key) {
        let sum = same_key
            .iter()
            .fold(0, |sum, node| node.count.saturating_add(sum));
        file.push(same_key[0].key, sum);
    }
    file
}

/// The window that `frame` lies in, and its key there.
fn locate(profile: &Profile, Frame { image, offset }: Frame) -> (ImageWindow, u64) {
    let start = match profile.image(image).kind {
        ImageKind::Jit { .. } | ImageKind::Vdso => offset.0 >> 32 << 32,
        _ => 0,
    };
    (ImageWindow { image, start }, offset.0 - start)
}

/// The label in `{anon:LABEL}` for each image that has no file. Readers look up all ranges of one
/// label and process in one `PID.jo`, so each JIT image of a process id needs its own label.
fn labels(profile: &Profile) -> Vec<String> {
    let mut objects = HashMap::default();
    let mut labels = vec![String::new(); profile.images().len()];
    for ((_, image), label) in profile.images().zip(&mut labels) {
        if let ImageKind::Jit { tgid } = image.kind {
            *label = match objects.entry(tgid).and_modify(|n| *n += 1).or_insert(1) {
                1 => ANON.into(),
                nth => format!("{ANON} ({nth})"),
            };
        }
    }
    for ((_, image), ours) in profile.images().zip(&mut labels) {
        match &image.kind {
            ImageKind::Vdso => *ours = Image::VDSO.into(),
            ImageKind::Anonymous { label, tgid, .. }
                if label == ANON && objects.contains_key(tgid) =>
            {
                *ours = format!("{ANON} (unnamed)");
            }
            ImageKind::Anonymous { label, .. } => ours.clone_from(label),
            _ => {}
        }
    }
    labels
}

fn name_of(
    profile: &Profile,
    labels: &[String],
    FileContents {
        context,
        window,
        callee,
    }: FileContents,
) -> SamplePath {
    let of_window = |ImageWindow { image, start }| {
        image_name(profile.image(image), &labels[image.0 as usize], start)
    };
    let (app, event) = (profile.image(context.app), profile.event(context.event));
    SamplePath {
        app: match image_name(app, "", 0) {
            // The grammar has no anonymous applications.
            TreeImage::Anon { .. } => TreeImage::Root(app.path.clone()),
            name => name,
        },
        image: of_window(window),
        callee: callee.map(of_window),
        leaf: SampleFileName {
            event: event.name.clone(),
            count: event.count,
            unit_mask: event.unit_mask,
            tgid: context.tgid,
            tid: context.tid,
            cpu: context.cpu,
        },
    }
}

fn image_name(image: &Image, label: &str, window_start: u64) -> TreeImage {
    let anon = |tgid, start, last| TreeImage::Anon {
        label: label.to_owned(),
        tgid,
        start,
        last,
    };
    let window_last = window_start | u64::from(u32::MAX);
    match &image.kind {
        ImageKind::File | ImageKind::Vmlinux | ImageKind::Kallsyms | ImageKind::Source(_) => {
            TreeImage::Root(image.path.clone())
        }
        ImageKind::Module | ImageKind::NoVmlinux => TreeImage::Kern(image.path.clone()),
        ImageKind::Vdso => anon(0, window_start, window_last),
        ImageKind::Jit { tgid } => anon(*tgid, window_start, window_last),
        ImageKind::Anonymous {
            tgid, start, last, ..
        } => anon(*tgid, start.0, last.0),
    }
}

fn anon_start(name: &TreeImage) -> u64 {
    match name {
        TreeImage::Anon { start, .. } => *start,
        _ => 0,
    }
}
