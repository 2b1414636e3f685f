//! The kernel's tracepoints as events, named `GROUP:NAME`.

use std::io::ErrorKind;

use crate::suggest::suggestion;
use crate::table::EventDefinition;
use crate::{Error, Host};

/// Whether two fields look like a tracepoint: a group in lower case, and a name that is no number.
/// Only the form can tell, because most users may not read the kernel's list.
pub(crate) fn has_form(group: &str, name: &str) -> bool {
    let is_group = !group.contains(|c: char| c.is_ascii_uppercase() || c == '/' || c == '.');
    is_group && (name.starts_with(char::is_alphabetic) || name.contains(['_', '*']))
}

/// Whether an event's name is a tracepoint's. No other has a colon.
pub(crate) fn is_name(name: &str) -> bool {
    name.contains(':')
}

/// The tracepoint as an entry of a table, whose code is its id.
pub(crate) fn find(group: &str, name: &str, host: &Host) -> Result<EventDefinition, Error> {
    let full_name = format!("{group}:{name}");
    if full_name.contains(['*', '?', '[']) {
        let words = full_name.replace(['*', '?', '[', ']', ':', '\''], " ");
        return Err(
            Error::bad(format!("Cannot find event {full_name}")).and(format!(
                "Name each tracepoint: patterns are not taken. ophelp --search '{}' lists them.",
                words.trim()
            )),
        );
    }
    let unavailable =
        |cause| Error::unavailable(format!("Cannot use the tracepoint {full_name}: {cause}."));
    let tracefs = host.tracefs().map_err(unavailable)?;
    match tracefs.tracepoint(group, name) {
        Ok(found) => Ok(EventDefinition::plain(&full_name, found.id, 1)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            let all = tracefs.tracepoints().unwrap_or_default();
            Err(Error::bad(format!("Cannot find event {full_name}"))
                .and("This kernel has no such tracepoint. One of a module appears once that is loaded.")
                .and(suggestion(&full_name, all.iter().map(String::as_str)))
                .and("Run ophelp --tracepoints for a list, or ophelp --search WORD."))
        }
        Err(error) => Err(unavailable(host::Tracefs::explain_failure(&error))),
    }
}

/// All tracepoints, without their ids, which would take reading thousands of files.
pub(crate) fn all(host: &Host) -> Result<Vec<EventDefinition>, Error> {
    let names = host.tracefs().and_then(|tracefs| {
        (tracefs.tracepoints()).map_err(|error| host::Tracefs::explain_failure(&error))
    });
    let names =
        names.map_err(|cause| Error::unavailable(format!("Cannot list tracepoints: {cause}.")))?;
    let listed = names.iter().map(|name| EventDefinition::plain(name, 0, 1));
    Ok(listed.collect())
}
