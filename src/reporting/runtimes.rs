//! What to tell of programs that run in a virtual machine.

use analysis::view::{python_functions, unnamed_runtimes};
use analysis::{NamedCode, SampleSelection};
use load::HOT_PERCENT;

use crate::cli;

const MOST_PYTHON_FUNCTIONS: usize = 5;

/// For each runtime that has much code without names, how to get them.
pub fn runtime_hints(selection: &SampleSelection) -> impl Iterator<Item = String> {
    let runtimes = unnamed_runtimes(selection, HOT_PERCENT).into_iter();
    runtimes.map(|runtime| {
        let (name, advice) = (runtime.name, runtime.advice);
        format!("The anon rows hold code that {name} has compiled. {advice}")
    })
}

/// Lists the Python functions that were running. A table gives them no samples of their own, and
/// their inclusive counts are lower than those of all their callers.
pub fn tell_python(code: &NamedCode) {
    let functions = python_functions(code);
    if !functions.is_empty() {
        cli::tell(
            "The hottest Python functions, with the C code but not the Python that they call:",
        );
    }
    for (function, share) in functions.into_iter().take(MOST_PYTHON_FUNCTIONS) {
        let name = profile::printable(function.name());
        cli::tell(format_args!("{:6.1}%  {name}", 100.0 * share));
    }
}
