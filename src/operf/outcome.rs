//! What the user must know about a finished run before believing its profile.

use std::path::Path;

use recorder::Finished;

use crate::cli::tell;

pub fn tell_warnings(finished: &Finished, session_dir: &Path) {
    let books = &finished.this_run.books;
    finished.warnings.iter().for_each(tell);
    if books.lost_by_kernel > 0 {
        tell(format_args!(
            "\n * * * ATTENTION: The kernel lost {} samples. * * *\n\
             Sample less often, by giving --events a larger count.",
            books.lost_by_kernel
        ));
    } else if !books.throttled.is_empty() {
        tell("\n* * * * WARNING: Profiling rate was throttled back by the kernel * * * *");
    }
    analysis::notices::shortcomings(&finished.this_run, Some(session_dir))
        .iter()
        .for_each(tell);
}
