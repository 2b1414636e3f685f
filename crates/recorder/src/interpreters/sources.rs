//! Gives functions the identities of their source files, as their process sees those.
//!
//! A report can then find a container's file, and tell when a file has been edited since.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use guard::RootedPath;
use profile::{Identity, SourceFunction};
use runtimes::Call;

/// When so many functions are known, they are forgotten.
const MOST_FUNCTIONS: usize = 1 << 16;

/// Each function as a reader made it, and then with its identity, by the address of the former.
#[derive(Default)]
pub(super) struct Sources(HashMap<usize, [Arc<SourceFunction>; 2]>);

impl Sources {
    pub fn identify(&mut self, pid: u32, calls: &mut [Call]) {
        if self.0.len() > MOST_FUNCTIONS {
            self.0.clear();
        }
        for function in calls.iter_mut().map(|call| &mut call.frame.function) {
            let identify = || {
                let identity = identity(pid, &function.file).unwrap_or(Identity::Unavailable);
                let identified = SourceFunction {
                    identity,
                    ..(**function).clone()
                };
                [function.clone(), Arc::new(identified)]
            };
            let [_, identified] = self
                .0
                .entry(Arc::as_ptr(function).addr())
                .or_insert_with(identify);
            *function = identified.clone();
        }
    }
}

/// Other names, such as `<string>`, are no paths, or are relative to a directory that is not known.
fn identity(pid: u32, path: &Path) -> Option<Identity> {
    let root = path
        .is_absolute()
        .then(|| host::proc_dir(pid))??
        .join("root");
    let file = RootedPath::new(root, path).follow().ok()?.open().ok()?;
    Some(Identity::of_metadata(&file.metadata().ok()?))
}
