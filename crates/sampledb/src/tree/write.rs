//! The tree's files, as derived from a profile.

use std::collections::BTreeMap;
use std::path::PathBuf;

use foldhash::HashMap;
use profile::{Context, Frame, Image, ImageId, ImageKind, Profile};

use super::name::{self, ImageName, Leaf, Name};
use super::sample_file::{Header, SampleFile};

/// Files by their paths in the session.
pub struct Derived {
    pub sample_files: BTreeMap<PathBuf, SampleFile>,
    /// Where each JIT image's `PID.jo` belongs.
    pub jit_objects: BTreeMap<PathBuf, ImageId>,
}

/// An image, or for one without a file the 4 GiB of it that an arc's 32-bit half can address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Part {
    image: ImageId,
    start: u64,
}

type Counts = HashMap<(Context, Part, Option<Part>), Vec<(u64, u64)>>;

const ANON: &str = "anon";

pub fn derive(profile: &Profile) -> Derived {
    // OProfile refuses to merge files whose times differ, so a path has one time: its latest.
    let mut mtimes = HashMap::default();
    for (_, image) in profile.images() {
        let mtime = mtimes.entry(&image.path).or_insert(0);
        *mtime = image.mtime.max(*mtime);
    }
    let types = profile.events().map(|(_, e)| events::classic_type(e));
    let types: Vec<_> = types.collect();

    let labels = labels(profile);

    let mut files: BTreeMap<PathBuf, (Header, Vec<(u64, u64)>)> = BTreeMap::new();
    let mut jit_objects = BTreeMap::new();
    for ((context, part, callee), counts) in count(profile) {
        let name = name_of(profile, &labels, context, part, callee);
        let (event, image) = (profile.event(context.event), profile.image(part.image));
        if let ImageKind::Jit { tgid } = image.kind {
            let label = &labels[part.image.0 as usize];
            jit_objects.insert(name::jit_object(&name.app, label, tgid), part.image);
        }
        let (cpu_type, code) = types[context.event.0 as usize];
        let header = Header {
            cpu_type,
            code,
            unit_mask: event.unit_mask,
            count: event.count.try_into().unwrap_or(u32::MAX),
            is_kernel: image.is_kernel(),
            mhz: event.cpu.mhz,
            mtime: match name.image {
                ImageName::Anon { .. } => 0,
                _ => mtimes[&image.path],
            },
            callee_is_kernel: callee.is_some_and(|part| profile.image(part.image).is_kernel()),
            anon_start: anon_start(&name.image),
            callee_anon_start: name.callee.as_ref().map_or(0, anon_start),
        };
        let file = files.entry(name.to_path());
        file.or_insert((header, Vec::new())).1.extend(counts);
    }
    let sample_files = files.into_iter();
    let sample_files = sample_files.map(|(path, (header, counts))| (path, table(header, counts)));
    Derived {
        sample_files: sample_files.collect(),
        jit_objects,
    }
}

fn count(profile: &Profile) -> Counts {
    let mut counts = Counts::default();
    for sample in profile.samples() {
        let (part, key) = locate(profile, sample.leaf);
        let file = counts.entry((sample.context, part, None));
        file.or_default().push((key, sample.count));
    }
    for (arc, count) in profile.arcs() {
        let [(caller, from), (callee, to)] = [arc.caller, arc.callee].map(|f| locate(profile, f));
        // In a file of over 4 GiB an arc is better left out than cut to another function's.
        if (from | to) >> 32 == 0 {
            let file = counts.entry((arc.context, caller, Some(callee)));
            file.or_default().push((from << 32 | to, count));
        }
    }
    counts
}

fn table(header: Header, mut counts: Vec<(u64, u64)>) -> SampleFile {
    counts.sort_unstable();
    let nodes = Vec::new();
    let mut file = SampleFile { header, nodes };
    for same_key in counts.chunk_by(|a, b| a.0 == b.0) {
        let sum = same_key
            .iter()
            .fold(0, |sum, node| node.1.saturating_add(sum));
        file.push(same_key[0].0, sum);
    }
    file
}

/// The part that `frame` lies in, and its key there.
fn locate(profile: &Profile, Frame { image, offset }: Frame) -> (Part, u64) {
    let start = match profile.image(image).kind {
        ImageKind::Jit { .. } | ImageKind::Vdso => offset.0 >> 32 << 32,
        _ => 0,
    };
    (Part { image, start }, offset.0 - start)
}

/// Each image's label, if it has no file. All ranges of one label and process are looked up in
/// one `PID.jo`, so other code of that process id gets another label.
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
    context: Context,
    part: Part,
    callee: Option<Part>,
) -> Name {
    let of_part =
        |Part { image, start }| image_name(profile.image(image), &labels[image.0 as usize], start);
    let (app, event) = (profile.image(context.app), profile.event(context.event));
    Name {
        app: match image_name(app, "", 0) {
            // The grammar has no anonymous applications.
            ImageName::Anon { .. } => ImageName::Root(app.path.clone()),
            name => name,
        },
        image: of_part(part),
        callee: callee.map(of_part),
        leaf: Leaf {
            event: event.name.clone(),
            count: event.count,
            unit_mask: event.unit_mask,
            tgid: context.tgid,
            tid: context.tid,
            cpu: context.cpu,
        },
    }
}

fn image_name(image: &Image, label: &str, part_start: u64) -> ImageName {
    let anon = |tgid, start, last| ImageName::Anon {
        label: label.to_owned(),
        tgid,
        start,
        last,
    };
    let part_last = part_start | u64::from(u32::MAX);
    match &image.kind {
        ImageKind::File | ImageKind::Vmlinux | ImageKind::Kallsyms => {
            ImageName::Root(image.path.clone())
        }
        ImageKind::Module | ImageKind::NoVmlinux => ImageName::Kern(image.path.clone()),
        ImageKind::Vdso => anon(0, part_start, part_last),
        ImageKind::Jit { tgid } => anon(*tgid, part_start, part_last),
        ImageKind::Anonymous {
            tgid, start, last, ..
        } => anon(*tgid, start.0, last.0),
    }
}

fn anon_start(name: &ImageName) -> u64 {
    match name {
        ImageName::Anon { start, .. } => *start,
        _ => 0,
    }
}
