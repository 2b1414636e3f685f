//! The path of a sample file, which says whose samples it holds:
//! `APP/{dep}/IMAGE[/{cg}/CALLEE]/EVENT.COUNT.MASK.TGID.TID.CPU`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const ROOT: &str = "{root}";
const KERN: &str = "{kern}";
const DEP: &str = "{dep}";
const CALLEE: &str = "{cg}";
const ANON: &str = "{anon:";

/// The two directories that hold all sample files.
pub(crate) const TOPS: [&str; 2] = [KERN, ROOT];

/// OProfile takes these for its own wherever they stand in a path, so their brace is escaped.
const MARKERS: [&str; 5] = [ROOT, KERN, DEP, CALLEE, ANON];
const ESCAPED_BRACE: &str = "%7B";

/// A sample file's path holds three images' paths, and OProfile opens it within `PATH_MAX`.
const MAX_IMAGE_PATH: usize = 1000;
const MAX_IMAGE_DEPTH: usize = 64;
const MAX_COMPONENT: usize = 255;
/// The longest event name or label, which leaves room for the numbers after it in a file name.
const MAX_LABEL: usize = 180;

/// An image, as a sample file's path names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TreeImage {
    /// A file, by its absolute path.
    Root(PathBuf),
    /// A module or `no-vmlinux`, as the path `/NAME`.
    Kern(PathBuf),
    /// A range of memory that has no file.
    Anon {
        label: String,
        tgid: u32,
        start: u64,
        last: u64,
    },
}

/// The last component of a sample file's path. An id is `None` where the name says `all`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SampleFileName {
    pub event: String,
    pub count: u64,
    pub unit_mask: u32,
    pub tgid: Option<u32>,
    pub tid: Option<u32>,
    pub cpu: Option<u32>,
}

/// The parts of a sample file's path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SamplePath {
    pub app: TreeImage,
    /// Where the samples fell; for arcs, the caller.
    pub image: TreeImage,
    pub callee: Option<TreeImage>,
    pub leaf: SampleFileName,
}

impl SamplePath {
    /// Parses a path relative to its session.
    pub fn parse(path: &Path) -> Option<Self> {
        let components: Vec<_> = path.iter().collect();
        let (leaf, components) = components.split_last()?;
        let (app, images) = split_at_marker(components, DEP)?;
        let (image, callee) = match split_at_marker(images, CALLEE) {
            Some((caller, callee)) => (caller, Some(TreeImage::parse(callee)?)),
            None => (images, None),
        };
        Some(Self {
            app: TreeImage::parse(app).filter(|app| !matches!(app, TreeImage::Anon { .. }))?,
            image: TreeImage::parse(image)?,
            callee,
            leaf: SampleFileName::parse(leaf.to_str()?)?,
        })
    }

    pub fn to_path(&self) -> PathBuf {
        let mut path = self.app.to_path().join(DEP).join(self.image.to_path());
        if let Some(callee) = &self.callee {
            path.push(CALLEE);
            path.push(callee.to_path());
        }
        path.join(self.leaf.to_name())
    }
}

/// Where the compiled code of `tgid` lies: beside the directories of its anonymous ranges.
pub(super) fn jit_object(app: &TreeImage, label: &str, tgid: u32) -> PathBuf {
    let ranges = app.to_path().join(DEP).join(anon_directory(label));
    ranges.join(format!("{tgid}.jo"))
}

/// Splits at the first `marker` that an image follows. OProfile does not escape paths, so others
/// may be part of one.
fn split_at_marker<'a>(
    components: &'a [&'a OsStr],
    marker: &str,
) -> Option<(&'a [&'a OsStr], &'a [&'a OsStr])> {
    let begins_image =
        |c: &OsStr| c == ROOT || c == KERN || c.as_bytes().starts_with(ANON.as_ref());
    let mut pairs = components.windows(2);
    let at = pairs.position(|pair| pair[0] == marker && begins_image(pair[1]))?;
    Some((&components[..at], &components[at + 1..]))
}

impl TreeImage {
    fn parse(components: &[&OsStr]) -> Option<Self> {
        let absolute = |names: &[&OsStr]| {
            let names = names.iter().map(|name| unescape(name));
            std::iter::once("/".into()).chain(names).collect()
        };
        match components {
            [] | [_] => None,
            [top, path @ ..] if *top == ROOT => Some(Self::Root(absolute(path))),
            [top, name] if *top == KERN => Some(Self::Kern(absolute(&[name]))),
            [top, range] => {
                let label = top.to_str()?.strip_prefix(ANON)?.strip_suffix('}')?;
                let (tgid, range) = range.to_str()?.split_once(".0x")?;
                let (start, last) = range.split_once(".0x")?;
                Some(Self::Anon {
                    label: label.to_owned(),
                    tgid: tgid.parse().ok()?,
                    start: u64::from_str_radix(start, 16).ok()?,
                    last: u64::from_str_radix(last, 16).ok()?,
                })
            }
            _ => None,
        }
    }

    pub(super) fn to_path(&self) -> PathBuf {
        match self {
            Self::Root(path) => Path::new(ROOT).join(safe_path(path)),
            Self::Kern(path) => {
                Path::new(KERN).join(safe_path(path).iter().next_back().unwrap_or_default())
            }
            Self::Anon {
                label,
                tgid,
                start,
                last,
            } => anon_directory(label).join(format!("{}.{start:#x}.{last:#x}", signed(*tgid))),
        }
    }
}

impl SampleFileName {
    fn parse(name: &str) -> Option<Self> {
        let fields: Vec<_> = name.split('.').collect();
        let [event, count, unit_mask, tgid, tid, cpu] = fields[..] else {
            return None;
        };
        let optional = |field: &str| match field {
            "all" => Some(None),
            // OProfile files the samples of an exiting task under -1.
            "-1" => Some(Some(u32::MAX)),
            number => number.parse().ok().map(Some),
        };
        Some(Self {
            event: Some(event).filter(|name| !name.is_empty())?.to_owned(),
            count: count.parse().ok()?,
            unit_mask: match unit_mask.strip_prefix("0x") {
                Some(hex) => u32::from_str_radix(hex, 16).ok()?,
                None => unit_mask.parse().ok()?,
            },
            tgid: optional(tgid)?,
            tid: optional(tid)?,
            cpu: optional(cpu)?,
        })
    }

    fn to_name(&self) -> String {
        let [tgid, tid, cpu] = [self.tgid, self.tid, self.cpu]
            .map(|field| field.map_or("all".into(), |number| signed(number).to_string()));
        let count = signed(self.count.try_into().unwrap_or(u32::MAX));
        let (event, mask) = (safe_label(&self.event), self.unit_mask);
        format!("{event}.{count}.{mask}.{tgid}.{tid}.{cpu}")
    }
}

/// Caps a number: OProfile gives up on a session with one that its `int` cannot hold.
fn signed(number: u32) -> i32 {
    number.try_into().unwrap_or(i32::MAX)
}

fn anon_directory(label: &str) -> PathBuf {
    format!("{ANON}{}}}", safe_label(label)).into()
}

/// An event's name or a region's label, as part of a file name.
pub(super) fn safe_label(label: &str) -> String {
    let short = &label[..label.floor_char_boundary(MAX_LABEL)];
    let safe = short.replace(['.', '/', '{', '}', '\0'], "_");
    if safe.is_empty() { "_".into() } else { safe }
}

/// `path` as a relative path that stays below its directory and holds no marker. One that is too
/// long becomes a checksum of itself and its last component.
fn safe_path(path: &Path) -> PathBuf {
    let bytes = path.as_os_str().as_bytes();
    let names = bytes.split(|&byte| byte == b'/');
    let names: Vec<_> = names.filter(|name| !name.is_empty()).map(escape).collect();
    let length: usize = names.iter().map(|name| name.len() + 1).sum();
    if (1..=MAX_IMAGE_DEPTH).contains(&names.len())
        && length <= MAX_IMAGE_PATH
        && names.iter().all(|name| name.len() <= MAX_COMPONENT)
    {
        return names.iter().collect();
    }
    let last = names.last().map_or(&b"_"[..], |name| name.as_bytes());
    let last = OsStr::from_bytes(&last[..last.len().min(MAX_COMPONENT)]);
    Path::new(&format!("{:08x}", crc32fast::hash(bytes))).join(last)
}

fn escape(name: &[u8]) -> OsString {
    if name == b"." || name == b".." {
        return "%2E".repeat(name.len()).into();
    }
    let mut escaped = Vec::with_capacity(name.len());
    for (at, &byte) in name.iter().enumerate() {
        match byte {
            b'{' if continues_marker(&name[at + 1..]) => escaped.extend(ESCAPED_BRACE.bytes()),
            0 => escaped.push(b'_'),
            _ => escaped.push(byte),
        }
    }
    OsString::from_vec(escaped)
}

fn unescape(name: &OsStr) -> OsString {
    let (mut rest, mut plain) = (name.as_bytes(), Vec::new());
    while let Some((&byte, after)) = rest.split_first() {
        let marker = rest.strip_prefix(ESCAPED_BRACE.as_bytes());
        let marker = marker.filter(|after| continues_marker(after));
        plain.push(if marker.is_some() { b'{' } else { byte });
        rest = marker.unwrap_or(after);
    }
    OsString::from_vec(plain)
}

fn continues_marker(after_brace: &[u8]) -> bool {
    let mut markers = MARKERS.iter();
    markers.any(|marker| after_brace.starts_with(&marker.as_bytes()[1..]))
}
