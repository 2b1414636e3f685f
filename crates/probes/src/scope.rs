//! The programs and libraries of one process of the target, or of a command that has yet to start.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use guard::RootedPath;

use crate::Target;
use crate::image::{Location, OpenImage, OpenImages};
use crate::loader::Loader;
use crate::request::ImagePattern;

pub(crate) struct Scope {
    pub program: Option<Location>,
    /// The libraries that are loaded, or will be at the start.
    pub libraries: Vec<Location>,
    loader: Loader,
}

impl Scope {
    /// There is at least one, so that a file can be named for a target that has no process yet.
    pub fn all(target: Target, images: &mut OpenImages) -> Vec<Self> {
        let pids = match target {
            Target::Command(program) => return vec![Self::of_command(Some(program), images)],
            Target::Processes(pids) => pids.to_vec(),
            Target::System => host::all_processes(),
        };
        let mut scopes = Vec::from_iter(pids.into_iter().filter_map(Self::of_process));
        if scopes.is_empty() {
            scopes.push(Self::of_command(None, images));
        }
        scopes
    }

    fn of_command(program: Option<&Path>, images: &mut OpenImages) -> Self {
        let loader = Loader {
            root: "/".into(),
            directory: std::env::current_dir().unwrap_or_default(),
            library_path: std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default(),
        };
        let program = program.and_then(|program| images.open(&loader.path(program).into()));
        let loaded = program.map(|program| loader.load(program, images));
        let mut loaded = loaded
            .iter()
            .flatten()
            .map(|image| image.path.clone().into());
        Self {
            program: loaded.next(),
            libraries: loaded.collect(),
            loader,
        }
    }

    /// `None` for a kernel thread, and for a process that has ended.
    fn of_process(pid: u32) -> Option<Self> {
        let proc = host::proc_dir(pid)?;
        let location = |path: &[u8], link: PathBuf| {
            let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
            Location {
                path: RootedPath::new(proc.join("root"), OsStr::from_bytes(path)),
                mapped: Some(link),
            }
        };
        let program = proc.join("exe").read_link().ok()?;
        let maps = std::fs::read(proc.join("maps")).ok()?;
        let files =
            decode::parse_maps(pid, &maps).filter(|m| m.is_executable && m.name.starts_with(b"/"));
        let libraries = files.map(|mapped| {
            let link = format!("map_files/{:x}-{:x}", mapped.start.0, mapped.end.0);
            location(mapped.name, proc.join(link))
        });
        let environment = std::fs::read(proc.join("environ")).unwrap_or_default();
        let mut variables = environment.split(|&byte| byte == 0);
        let library_path = variables.find_map(|text| text.strip_prefix(b"LD_LIBRARY_PATH="));
        Some(Self {
            program: Some(location(program.as_os_str().as_bytes(), proc.join("exe"))),
            libraries: libraries.collect(),
            loader: Loader {
                root: proc.join("root"),
                directory: proc.join("cwd").read_link().unwrap_or_default(),
                library_path: OsStr::from_bytes(library_path.unwrap_or_default()).into(),
            },
        })
    }

    pub fn loaded(&self) -> impl Iterator<Item = &Location> {
        self.program.iter().chain(&self.libraries)
    }

    /// The loaded files that `pattern` names.
    pub fn loaded_as(&self, pattern: &ImagePattern, images: &mut OpenImages) -> Vec<Rc<OpenImage>> {
        let named = self.loaded().filter(|at| pattern.matches(&at.path.inside));
        named.filter_map(|at| images.open(at)).collect()
    }

    /// The files that `pattern` names among those that the process could load or start later.
    pub fn loadable_as(
        &self,
        pattern: &ImagePattern,
        images: &mut OpenImages,
    ) -> Vec<Rc<OpenImage>> {
        let (typed, wanted) = (pattern.0.typed(), |path: &Path| pattern.matches(path));
        let Some(directory) = typed.parent().filter(|parent| *parent != Path::new("")) else {
            let program = self.program.as_ref().and_then(|at| images.open(at));
            return self.loader.loadable(program.as_deref(), wanted, images);
        };
        // An absolute path is the process's own, and else the user's, as a relative one is.
        let inside = typed
            .is_absolute()
            .then(|| self.loader.files_in(directory, wanted));
        let locations = match inside {
            Some(paths) if !paths.is_empty() => paths.into_iter().map(Location::from).collect(),
            _ => vec![Location {
                path: RootedPath::on_host(typed),
                mapped: Some(typed.into()),
            }],
        };
        locations.iter().filter_map(|at| images.open(at)).collect()
    }
}
