//! Why a specification is wrong, or selects nothing.

#[derive(Debug, thiserror::Error)]
pub enum SpecificationError {
    #[error(
        "invalid profile specification {0}\nA comparison is [common] {{ first }} {{ second }}."
    )]
    Braces(String),
    #[error("tag specified more than once: {0}")]
    Repeated(String),
    #[error("{tag}: takes numbers or all, not \"{value}\"")]
    NotANumber { tag: String, value: String },
    #[error("No session given\nincluded session was:\n{included}excluded session was:\n{excluded}")]
    NoSession { included: String, excluded: String },
    #[error("{0}: needs a value. To select everything, leave the word out.")]
    NoValue(String),
    #[error("{tag}: takes {known}, not \"{value}\"")]
    NotAValue {
        tag: String,
        known: String,
        value: String,
    },
    #[error(
        "time:{range} is not a range of time: {cause}.\n\
         Write FROM..TO, as in time:2..3.5, time:-5m.., time:03:00..03:10 or \
         time:2026-01-31T03:00.."
    )]
    BadRange { range: String, cause: String },
    #[error(
        "{tag}:{range} is not a range of durations: {cause}.\n\
         Write FROM..TO, as in {tag}:5ms.., {tag}:..10us or {tag}:100us..1ms."
    )]
    BadDurations {
        tag: String,
        range: String,
        cause: String,
    },
    #[error("time:{range} selects no samples: {cause}.")]
    EmptyRange { range: String, cause: String },
    #[error("{tag}:{typed} matches no {tag} that has samples.{}\nThese have: {known}", format!(" {advice}").trim_end())]
    NoSuchName {
        tag: &'static str,
        typed: String,
        advice: &'static str,
        known: String,
    },
    #[error("no sample matches {0}. opreport --by lists the values that have samples.")]
    NothingLeft(String),
}
