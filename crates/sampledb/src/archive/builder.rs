//! What goes into a new archive, and where.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use guard::RootedPath;
use profile::{Image, ImageId, Notice, Profile, Whereabouts};

use super::member::{Member, MemberData};
use super::paths::{ARCHIVED_SESSION_DIR, SOURCES_MARKER, confine};
use crate::file::Encoding;
use crate::fold::{Limits, StackFolder};
use crate::jit::jit_object;
use crate::tree::abi::{self, ABI};
use crate::tree::stats::{self, STATS};
use crate::tree::{self, TOPS, TreeFile};
use crate::{Error, PROFILE_FILE, Result, SAMPLES, Session};

const LOGS: [&str; 2] = ["oprofiled.log", "operf.log"];

/// The files of an archive that is yet to be written.
#[derive(Debug, Default)]
pub struct ArchiveBuilder {
    pub(super) members: Vec<Member>,
    /// Each member's index, by its name.
    names: BTreeMap<PathBuf, usize>,
    pub(super) sessions: Vec<ArchivedSession>,
    warnings: Vec<Notice>,
    /// Why the archive cannot be written, if it cannot.
    obstacle: Option<String>,
    pub(crate) limits: Limits,
}

#[derive(Debug)]
pub(super) struct ArchivedSession {
    /// The directory that the session is read from.
    pub origin: PathBuf,
    /// The session's directory, relative to the archive's root.
    pub inside: PathBuf,
}

impl ArchiveBuilder {
    /// Adds the file `origin` under the absolute path `name`. If another file has that name
    /// already, the first one stays, with a warning.
    pub fn add_file(&mut self, origin: &Path, name: &Path) {
        // Sources are named like `/build/obj/../src/a.c`, which leads nowhere without `obj`.
        let on_the_way = name.ancestors().filter(|path| path.ends_with(".."));
        for directory in on_the_way.filter_map(|path| outside_sessions(path.parent()?)) {
            self.add(directory, None, MemberData::Directory);
        }
        let Some(name) = outside_sessions(name) else {
            return;
        };
        let index = self.add(name, Some(origin.to_owned()), MemberData::File);
        if let Some(first) = self.members[index]
            .origin
            .as_deref()
            .filter(|&first| first != origin)
        {
            self.warnings.push(Notice::warning(format!(
                "{} is left out, because {} has its place in the archive",
                origin.display(),
                first.display()
            )));
        }
    }

    /// Makes the files so far that lie below `root` open as if that were `/`. A container can put a
    /// link in the place of its file between its being found and its being copied.
    pub fn confine_to(&mut self, root: &Path) {
        for Member { origin, data, .. } in &mut self.members {
            let inside = origin
                .as_ref()
                .and_then(|path| path.strip_prefix(root).ok());
            if let (Some(inside), MemberData::File) = (inside, &*data) {
                *data = MemberData::FileBelow(RootedPath::new(root, inside));
            }
        }
    }

    /// The warnings about what has been added since the last call.
    pub fn take_warnings(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.warnings)
    }

    /// Adds `bytes`, which were made from the file `origin`, under the absolute path `name`.
    pub fn add_rewritten(&mut self, origin: &Path, name: &Path, bytes: Vec<u8>) {
        if let Some(name) = outside_sessions(name) {
            self.add(name, Some(origin.to_owned()), MemberData::Bytes(bytes));
        }
    }

    /// Says that the source files were added.
    pub fn mark_sources(&mut self) {
        let name = Path::new(ARCHIVED_SESSION_DIR).join(SOURCES_MARKER);
        self.add(name, None, MemberData::Bytes(Vec::new()));
    }

    /// Adds the sample files of `session` that are `selected`, as they are.
    pub fn add_tree(
        &mut self,
        name: &OsStr,
        session: &Session,
        selected: impl Fn(&TreeFile) -> bool,
    ) {
        let inside = self.add_session_directory(name, &[session]);
        self.add_stats(&inside, session, &session.profile);
        for file in session.tree_files.iter().filter(|file| selected(file)) {
            let images = [Some(file.image), file.callee].into_iter().flatten();
            let objects = images.filter_map(|id| object_of(session.profile.image(id)));
            let objects = objects.filter_map(|object| object.strip_prefix(&session.path).ok());
            for path in objects.chain([file.path.as_path()]) {
                self.add(
                    inside.join(path),
                    Some(session.path.join(path)),
                    MemberData::SessionFile,
                );
            }
        }
    }

    /// Adds a session that holds `profile`, which was selected from `sessions`. The new session has
    /// a tree if one of those has. A profile that is too large to be read is folded, with a warning.
    pub fn add_profile(&mut self, name: &OsStr, sessions: &[&Session], profile: &Profile) {
        let inside = self.add_session_directory(name, sessions);
        let Some(first) = sessions.first() else {
            return;
        };
        let mut profile = Cow::Borrowed(profile);
        let mut folder = StackFolder::new(self.limits, &profile);
        match folder.encode(&mut profile, Encoding::Plain) {
            Ok((bytes, _)) => {
                self.add_stats(&inside, first, &profile);
                self.add_derived(&inside, first, PROFILE_FILE.as_ref(), bytes);
            }
            Err(defect) => {
                let name = name.display();
                self.obstacle = Some(format!("the session {name} {defect}; select fewer samples"));
                return;
            }
        }
        self.warnings.extend(folder.take_warning());
        let images = profile.images();
        let mut objects: Vec<_> = images
            .filter_map(|(id, i)| Some((jit_object(i)?, id)))
            .collect();
        let has_tree = |session: &&Session| TOPS.iter().any(|top| session.path.join(top).exists());
        if sessions.iter().any(has_tree) {
            objects.extend(self.add_derived_tree(&inside, first, &profile));
        }
        for (path, image) in objects {
            if let Some(object) = object_of(profile.image(image)).filter(|file| file.exists()) {
                self.add(
                    inside.join(path),
                    Some(object.to_owned()),
                    MemberData::SessionFile,
                );
            }
        }
    }

    /// Adds the sample files of `profile`, and returns where the tree's JIT objects belong.
    fn add_derived_tree(
        &mut self,
        inside: &Path,
        session: &Session,
        profile: &Profile,
    ) -> BTreeMap<PathBuf, ImageId> {
        let tree = tree::derive(profile);
        let files = tree.sample_files.into_iter().map(|(path, file)| {
            let bytes = file.to_bytes_within(self.limits.file_size);
            let bytes = bytes.map_err(|error| Error::invalid(&inside.join(&path), error))?;
            Ok((path, bytes))
        });
        match files.collect::<Result<Vec<_>>>() {
            Ok(files) => {
                for (path, bytes) in files {
                    self.add_derived(inside, session, &path, bytes);
                }
                tree.jit_objects
            }
            Err(error) => {
                self.warnings.push(tree::warning_of_no_tree(&error));
                BTreeMap::new()
            }
        }
    }

    /// Adds what the sessions of `session_dir` share: `abi` and the logs.
    pub fn add_shared_files(&mut self, session_dir: &Path) {
        let (from, to) = (session_dir, Path::new(ARCHIVED_SESSION_DIR));
        // A tree that was derived just now is in this machine's layout.
        let mut sessions = self.sessions.iter();
        if sessions.any(|session| self.has(&session.inside.join(PROFILE_FILE))) {
            let origin = Some(from.join(ABI)).filter(|file| file.exists());
            self.add(
                to.join(ABI),
                origin,
                MemberData::Bytes(abi::native_text().into()),
            );
        }
        let logs = LOGS.map(|log| Path::new(SAMPLES).join(log));
        for path in std::iter::once(PathBuf::from(ABI)).chain(logs) {
            if from.join(&path).exists() {
                self.add(
                    to.join(&path),
                    Some(from.join(&path)),
                    MemberData::SessionFile,
                );
            }
        }
    }

    /// The files that the archive is made from, each once, in order.
    pub fn origins(&self) -> impl Iterator<Item = &Path> {
        let mut seen = foldhash::HashSet::default();
        let origins = self
            .members
            .iter()
            .filter_map(|member| member.origin.as_deref());
        origins.filter(move |&origin| seen.insert(origin))
    }

    /// Fails if a session could not be added. Messages call the archive `shown`.
    pub(super) fn check(&self, shown: &Path) -> Result<()> {
        let obstacle = self.obstacle.as_ref();
        obstacle.map_or(Ok(()), |obstacle| Err(Error::invalid(shown, obstacle)))
    }

    pub(super) fn has(&self, name: &Path) -> bool {
        self.names.contains_key(name)
    }

    fn add_session_directory(&mut self, name: &OsStr, sessions: &[&Session]) -> PathBuf {
        let inside = Path::new(ARCHIVED_SESSION_DIR).join(SAMPLES).join(name);
        let all = sessions.iter().map(|session| ArchivedSession {
            origin: session.path.clone(),
            inside: inside.clone(),
        });
        self.sessions.extend(all);
        self.add(inside.clone(), None, MemberData::SessionDirectory);
        inside
    }

    fn add_stats(&mut self, inside: &Path, session: &Session, profile: &Profile) {
        for (path, text) in stats::derive(&profile.books) {
            self.add_derived(inside, session, &path, text.into());
        }
    }

    fn add_derived(&mut self, inside: &Path, session: &Session, path: &Path, bytes: Vec<u8>) {
        let origin = Some(session.path.join(path)).filter(|file| file.exists());
        self.add(inside.join(path), origin, MemberData::Bytes(bytes));
    }

    fn add(&mut self, name: PathBuf, origin: Option<PathBuf>, data: MemberData) -> usize {
        *self.names.entry(name.clone()).or_insert_with(|| {
            self.members.push(Member { name, origin, data });
            self.members.len() - 1
        })
    }

    /// The files that an earlier archive in the same directory may have left, and that readers
    /// would take for part of this one.
    pub(super) fn superseded(&self) -> impl Iterator<Item = PathBuf> {
        let all = self.sessions.iter().map(|session| &session.inside);
        let files = all.flat_map(|inside| [inside.join(STATS), inside.join(PROFILE_FILE)]);
        files.filter(|name| !self.has(name))
    }
}

/// `name` below the archive's root. A forged profile must not plant files in the sessions there.
fn outside_sessions(name: &Path) -> Option<PathBuf> {
    let sessions = Path::new(ARCHIVED_SESSION_DIR).join(SAMPLES);
    confine(name).filter(|name| !name.starts_with(&sessions) && !sessions.starts_with(name))
}

fn object_of(image: &Image) -> Option<&Path> {
    match &image.whereabouts {
        Whereabouts::InSession(object) => Some(object),
        _ => None,
    }
}
