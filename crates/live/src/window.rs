//! The samples of the last seconds.

use std::time::Duration;

use analysis::{
    Merge, Narrowed, NarrowingError, Request, SampleSelection, SelectionOptions, shortcomings,
};
use profile::Profile;
use symbols::Locator;

use crate::{Error, Result};

#[derive(Default)]
pub struct Window {
    pub profile: Profile,
    pub narrowed: Narrowed,
    /// The ways in which the recording has fallen short.
    pub warnings: Vec<String>,
}

impl Window {
    pub fn of(mut profile: Profile, length: Duration) -> Result<Self> {
        if profile.lacks_times() {
            return Err(Error::NoTimes);
        }
        let warnings = shortcomings(&profile, None);
        let word = format!("time:-{}..", length.as_secs_f64());
        let narrowing = Request::parse(&[word.into()])?.first.narrowing()?;
        let narrowed = match narrowing.apply(&mut [&mut profile], 0) {
            Err(NarrowingError::EmptyRange { .. } | NarrowingError::NothingLeft(_)) => {
                profile = Profile::default();
                Narrowed::default()
            }
            other => other?,
        };
        Ok(Self {
            profile,
            narrowed,
            warnings,
        })
    }
}

/// All samples of `profile`, with a column for each event.
pub fn select(profile: Profile) -> Result<(SampleSelection, Locator)> {
    let options = SelectionOptions {
        merge: Merge {
            lib: false,
            unit_mask: false,
            ..Merge::ALL
        },
        ..SelectionOptions::default()
    };
    let (all, locator) = (Request::parse(&[])?.first, Locator::for_live_view()?);
    Ok((
        SampleSelection::new(profile, &all, options, &locator),
        locator,
    ))
}
