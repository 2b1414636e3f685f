//! The modules that are loaded, from `/proc/modules` and `/sys/module`.

use std::path::{Path, PathBuf};

use profile::{Function, Identity, Image, ImageKind, LinkAddr, NamedFrame, Offset};

use super::kallsyms::{Kallsyms, ListedFunction};
use crate::build_id;
use crate::descriptors::is_shortage;

/// No kernel has smaller pages.
const SMALLEST_PAGE: u64 = 4 << 10;

/// One line, as in `xfs 1949696 1 - Live 0xffffffffc0a00000 (E)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    pub name: String,
    pub start: u64,
    pub size: u64,
}

/// The modules in the text of `/proc/modules`, except those whose address is hidden.
pub fn parse(list: &[u8]) -> Vec<Module> {
    let list = String::from_utf8_lossy(list);
    let modules = list.lines().filter_map(|line| {
        let mut fields = line.split_ascii_whitespace();
        let name = fields.next().filter(|name| !name.contains(['/', '.']))?;
        Some(Module {
            name: name.to_owned(),
            size: fields.next()?.parse().ok()?,
            start: parse_pointer(fields.nth(3)?)?,
        })
    });
    modules.collect()
}

fn parse_pointer(text: &str) -> Option<u64> {
    let address = u64::from_str_radix(text.trim().strip_prefix("0x")?, 16);
    address.ok().filter(|&address| address != 0)
}

impl Module {
    fn end(&self) -> u64 {
        self.start.saturating_add(self.size)
    }
}

struct LoadedModule {
    module: Module,
    /// The details are read when the module is first sampled, or at once if it was loaded during the run.
    details: Option<ModuleDetails>,
    /// How many refreshes ago the module was unloaded. Its last samples may arrive after that.
    unloaded: Option<u8>,
}

struct ModuleDetails {
    /// Where `.text` is. On s390x and others, that is not the start of the module.
    text: Option<u64>,
    identity: Identity,
}

#[derive(Default)]
pub(super) struct Modules {
    root: PathBuf,
    /// The modules, in ascending order of their starts.
    all: Vec<LoadedModule>,
}

impl Modules {
    pub fn new(root: &Path) -> Self {
        let all = read(root).into_iter().flatten().map(|module| LoadedModule {
            module,
            details: None,
            unloaded: None,
        });
        Self {
            root: root.to_owned(),
            all: all.collect(),
        }
    }

    /// Reads the list again, and returns whether it has a new module.
    pub fn update(&mut self) -> bool {
        let Some(mut current) = read(&self.root) else {
            return false;
        };
        for known in self.all.iter_mut().filter(|known| known.unloaded.is_none()) {
            // The size shrinks when a module's start-up code is freed.
            let is_it = |m: &Module| (&m.name, m.start) == (&known.module.name, known.module.start);
            match current.iter().position(is_it) {
                Some(index) => known.module = current.swap_remove(index),
                None => known.unloaded = Some(0),
            }
        }
        let has_new = !current.is_empty();
        for module in current {
            let overlaps = |old: &Module| old.start < module.end() && module.start < old.end();
            self.all
                .retain(|old| old.unloaded.is_none() || !overlaps(&old.module));
            self.all.push(LoadedModule {
                details: Some(ModuleDetails::read(&self.root, &module.name)),
                module,
                unloaded: None,
            });
        }
        self.all.sort_by_key(|loaded| loaded.module.start);
        has_new
    }

    /// Forgets the modules that were unloaded more than a checkpoint ago.
    pub fn age(&mut self) {
        self.all.retain_mut(|loaded| {
            loaded.unloaded = loaded.unloaded.map(|age| age + 1);
            loaded.unloaded < Some(2)
        });
    }

    fn index_at(&self, address: u64) -> Option<usize> {
        let count = self.all.partition_point(|m| m.module.start <= address);
        let index = count.checked_sub(1)?;
        (address < self.all[index].module.end()).then_some(index)
    }

    /// Places `address` in a module. `listed` is the last function before it in kallsyms, which may
    /// be another module's.
    pub fn place(
        &mut self,
        address: u64,
        listed: Option<ListedFunction>,
        kallsyms: &Kallsyms,
    ) -> Option<NamedFrame> {
        let index = self.index_at(address)?;
        let LoadedModule {
            module, details, ..
        } = &mut self.all[index];
        let details = details.get_or_insert_with(|| ModuleDetails::read(&self.root, &module.name));
        // Only root may read a module's section addresses.
        let first_function = || kallsyms.first_function(&module.name, module.start);
        let text = *details
            .text
            .get_or_insert_with(|| first_function().unwrap_or(module.start));
        let own =
            listed.filter(|listed| listed.owner == module.name && listed.start >= module.start);
        if own.as_ref().is_some_and(|own| address >= sure_end(own)) {
            return None;
        }
        let function = own.map(|listed| Function {
            start: Offset(listed.start.wrapping_sub(text)),
            size: sure_end(&listed).min(module.end()) - listed.start,
            address: LinkAddr(listed.start.wrapping_sub(text)),
            name: listed.name,
        });
        let path = format!("/{}", module.name);
        let image = Image::new(path, ImageKind::Module, details.identity.clone());
        Some((image, Offset(address.wrapping_sub(text)), function))
    }
}

/// The address up to which no code but `function`'s can lie.
///
/// Nothing tells where a module's last function ends, and code that is in no list, such as a seccomp
/// filter, may come before the next symbol. But the page in which the function starts is the
/// module's, and the next is either the module's too or the guard page that ends its memory.
fn sure_end(function: &ListedFunction) -> u64 {
    if function.is_followed {
        return function.end;
    }
    let page = function.start - function.start % SMALLEST_PAGE;
    function.end.min(page.saturating_add(2 * SMALLEST_PAGE))
}

/// A line that differs whenever the symbols of the loaded modules do. There is none while a module
/// starts or ends, or if one has no build-id.
pub(super) fn describe_all(root: &Path) -> Option<String> {
    let list = read_list(root)?;
    let list = String::from_utf8_lossy(&list);
    if !list.lines().all(|line| line.contains(" Live ")) {
        return None;
    }
    let describe = |Module { name, start, .. }| {
        let id = build_id_of(&root.join("sys/module").join(&name))?;
        Some(format!("{name}@{start:x}={} ", build_id::hex(&id)))
    };
    parse(list.as_bytes()).into_iter().map(describe).collect()
}

fn build_id_of(directory: &Path) -> Option<Vec<u8>> {
    build_id::in_notes_file(&directory.join("notes/.note.gnu.build-id"))
}

/// A kernel without modules has no list, which reads as empty. `None` if descriptors ran out.
fn read_list(root: &Path) -> Option<Vec<u8>> {
    let list = std::fs::read(root.join("proc/modules"));
    (!list.as_ref().is_err_and(is_shortage)).then(|| list.unwrap_or_default())
}

fn read(root: &Path) -> Option<Vec<Module>> {
    let mut modules = parse(&read_list(root)?);
    modules.sort_by_key(|module| module.start);
    Some(modules)
}

impl ModuleDetails {
    fn read(root: &Path, name: &str) -> Self {
        let directory = root.join("sys/module").join(name);
        let text = std::fs::read_to_string(directory.join("sections/.text"));
        Self {
            text: text.ok().as_deref().and_then(parse_pointer),
            identity: match build_id_of(&directory) {
                Some(id) => Identity::BuildId(id),
                None if directory.exists() => Identity::Unrecorded,
                None => Identity::Unavailable,
            },
        }
    }
}
