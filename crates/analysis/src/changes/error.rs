//! Why two profiles get no verdict.

const SIDES: [&str; 2] = ["first", "second"];

/// A side is 0 or 1.
#[derive(Debug, thiserror::Error)]
pub enum ChangesError {
    #[error("--changes compares one event, and the {} profile has {titles}. Choose one with event:.", SIDES[*side])]
    SeveralEvents { side: usize, titles: String },
    #[error("cannot compare {0} with {1}. Record both sides with the same event.")]
    DifferentEvents(String, String),
    #[error(
        "run {run} of the {} profile did not do all of its work: {cause}. Record that side again.",
        SIDES[*side]
    )]
    FailedRun {
        side: usize,
        run: usize,
        cause: String,
    },
    #[error("the filters leave no samples in the {} profile.", SIDES[*.0])]
    NoSamples(usize),
    #[error("--changes with --by needs the times of samples, and the {} profile lacks them.", SIDES[*.0])]
    NoTimeline(usize),
}
