//! Where the dynamic loader finds libraries. It is imitated, because asking it would run the
//! program's own choice of a loader.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use guard::RootedPath;
use object::elf as abi;

use crate::image::{OpenImage, OpenImages};

const CACHE: &str = "/etc/ld.so.cache";
const CACHE_LIMIT: u64 = 16 << 20;
const DEFAULT_DIRECTORIES: [&str; 5] =
    ["/lib64", "/usr/lib64", "/lib", "/usr/lib", "/usr/local/lib"];

/// The loader of one process.
pub(crate) struct Loader {
    pub root: PathBuf,
    /// The directory that relative paths start from.
    pub directory: PathBuf,
    /// The value of `LD_LIBRARY_PATH`.
    pub library_path: OsString,
}

impl Loader {
    pub fn path(&self, path: impl AsRef<Path>) -> RootedPath {
        RootedPath::new(&self.root, self.directory.join(path))
    }

    /// The `program`, and then the libraries that it needs in the order in which they are loaded.
    pub fn load(&self, program: Rc<OpenImage>, images: &mut OpenImages) -> Vec<Rc<OpenImage>> {
        let preloaded = std::env::var_os("LD_PRELOAD").unwrap_or_default();
        let preloaded = preloaded.as_bytes().split(|byte| b": ".contains(byte));
        let mut names = Vec::from_iter(preloaded.map(|name| OsStr::from_bytes(name).to_owned()));
        let (mut loaded, mut seen) = (vec![program], HashSet::from([OsString::new()]));
        let (cached, mut next) = (self.cached(), 0);
        while let Some(user) = loaded.get(next).cloned() {
            names.extend(dynamic_strings(&user, abi::DT_NEEDED));
            let directories = self.directories(&[&user, &loaded[0]]);
            for name in names.drain(..).filter(|name| seen.insert(name.clone())) {
                let in_directory = |directory: &Path| vec![self.path(directory.join(&name))];
                // The cache can have a library in several builds, for newer processors.
                let in_cache = cached.iter().filter(|path| path.file_name() == Some(&name));
                let named = name
                    .as_bytes()
                    .contains(&b'/')
                    .then(|| vec![self.path(&name)]);
                let places = (named.into_iter())
                    .chain(directories.iter().map(|directory| in_directory(directory)))
                    .chain([in_cache.map(|path| self.path(path)).collect()])
                    .chain(DEFAULT_DIRECTORIES.map(|directory| in_directory(directory.as_ref())));
                loaded.extend(first_found(places, images));
            }
            next += 1;
        }
        loaded
    }

    /// The files with a `wanted` path that `program` could load or start later: those in the first
    /// place that has any.
    pub fn loadable(
        &self,
        program: Option<&OpenImage>,
        wanted: impl Fn(&Path) -> bool,
        images: &mut OpenImages,
    ) -> Vec<Rc<OpenImage>> {
        let mut near = self.directories(program.as_slice());
        near.extend(program.map(|program| program.path.beside("").inside));
        near.push(self.directory.clone());
        let commands = std::env::var_os("PATH").unwrap_or_default();
        let far = (DEFAULT_DIRECTORIES.map(PathBuf::from).into_iter())
            .chain(std::env::split_paths(&commands));
        let cached = self.cached().into_iter().filter(|path| wanted(path));
        let list = |directory: PathBuf| self.files_in(&directory, &wanted);
        let places = (near.into_iter().map(list))
            .chain([cached.map(|path| self.path(path)).collect()])
            .chain(far.map(list));
        first_found(places, images)
    }

    pub fn files_in(&self, directory: &Path, wanted: impl Fn(&Path) -> bool) -> Vec<RootedPath> {
        let found = self.path(directory).follow();
        let entries = found.and_then(|found| found.place.path().read_dir());
        let paths = (entries.into_iter().flatten().flatten())
            .map(|entry| directory.join(entry.file_name()));
        let wanted = paths.filter(|path| wanted(path));
        wanted.map(|path| self.path(path)).collect()
    }

    /// The directories that come before the cache, for a library that `users` need.
    fn directories(&self, users: &[&OpenImage]) -> Vec<PathBuf> {
        let listed = |tag| {
            users.iter().flat_map(move |user| {
                let origin = user.path.inside.parent().unwrap_or(Path::new("/"));
                let lists = dynamic_strings(user, tag);
                let paths = lists.iter().flat_map(std::env::split_paths);
                Vec::from_iter(paths.map(|path| {
                    let mut within = ["$ORIGIN", "${ORIGIN}"].into_iter();
                    let rest = within.find_map(|word| path.strip_prefix(word).ok());
                    rest.map_or(path.clone(), |rest| origin.join(rest))
                }))
            })
        };
        let is_set = !self.library_path.is_empty();
        let given = std::env::split_paths(&self.library_path).filter(|_| is_set);
        let all = listed(abi::DT_RPATH).chain(given);
        all.chain(listed(abi::DT_RUNPATH)).collect()
    }

    /// Each version of the cache ends in a table of strings, among which are the libraries' paths.
    fn cached(&self) -> Vec<PathBuf> {
        let mut bytes = Vec::new();
        if let Ok(file) = self.path(CACHE).follow().and_then(|cache| cache.open()) {
            _ = file.take(CACHE_LIMIT).read_to_end(&mut bytes);
        }
        let strings = bytes.split(|&byte| byte == 0);
        let paths = strings.filter(|string| string.starts_with(b"/"));
        paths.map(|path| OsStr::from_bytes(path).into()).collect()
    }
}

fn first_found(
    places: impl Iterator<Item = Vec<RootedPath>>,
    images: &mut OpenImages,
) -> Vec<Rc<OpenImage>> {
    let open_all = |paths: Vec<RootedPath>| {
        Vec::from_iter(
            paths
                .into_iter()
                .filter_map(|path| images.open(&path.into())),
        )
    };
    let mut found = places.map(open_all);
    found.find(|found| !found.is_empty()).unwrap_or_default()
}

/// The strings of the entries with `tag` in the dynamic section.
fn dynamic_strings(image: &OpenImage, tag: abi::DynamicTag) -> Vec<OsString> {
    let Some(elf) = image.elf() else {
        return Vec::new();
    };
    let [entries, strings] =
        [".dynamic", ".dynstr"].map(|name| elf.contents_of(name).unwrap_or_default());
    let string = |entry: &[u8]| {
        (elf.number(entry, 0, 8)? == tag.0.cast_unsigned()).then_some(())?;
        let offset = elf.number(entry, 8, 8)?.try_into().ok()?;
        Some(OsStr::from_bytes(elf::string_at(&strings, offset)).to_owned())
    };
    entries.chunks_exact(16).filter_map(string).collect()
}
