//! Where the live view finds names.

use symbols::{Locator, Search};

/// A locator that takes the names which the recorder stored, so that a refresh reads no binary.
pub(crate) fn stored_names() -> Result<Locator, symbols::Error> {
    let search = Search {
        trusts_stored_names: true,
        ..Search::default()
    };
    Locator::new(search, &[])
}
