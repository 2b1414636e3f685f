//! Something that the user should know, though the tool can go on.
//!
//! Crates return notices as values. Only the tools print them.

use std::fmt;

/// How much a notice matters. It decides the first word, which scripts match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// The kernel held samples back. OProfile's tools begin these with `WARNING!`.
    Alarm,
    /// The profile's numbers are off. OProfile's tools begin these with `WARNING:`.
    Inexact,
    Warning,
    Note,
    /// Advice or news, with no first word.
    Advice,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Notice {
    pub level: Level,
    /// What was found, and what follows from it.
    pub evidence: String,
    /// What the user can do about it.
    pub cure: Option<String>,
}

impl Notice {
    pub fn new(level: Level, evidence: impl Into<String>) -> Self {
        Self {
            level,
            evidence: evidence.into(),
            cure: None,
        }
    }

    pub fn warning(evidence: impl Into<String>) -> Self {
        Self::new(Level::Warning, evidence)
    }

    pub fn note(evidence: impl Into<String>) -> Self {
        Self::new(Level::Note, evidence)
    }

    pub fn advice(evidence: impl Into<String>) -> Self {
        Self::new(Level::Advice, evidence)
    }

    /// The cure is printed after a semicolon, unless the evidence ends a sentence or a line.
    pub fn with_cure(self, cure: impl Into<String>) -> Self {
        let cure = Some(cure.into());
        Self { cure, ..self }
    }

    /// The evidence and the cure, without the level's word.
    pub fn text(&self) -> String {
        let Some(cure) = &self.cure else {
            return self.evidence.clone();
        };
        let joint = match self.evidence.chars().last() {
            Some('\n') => "",
            Some('.') => " ",
            _ => "; ",
        };
        format!("{}{joint}{cure}", self.evidence)
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.level {
            Level::Alarm => "WARNING! ",
            Level::Inexact => "WARNING: ",
            Level::Warning => "warning: ",
            Level::Note => "Note: ",
            Level::Advice => "",
        };
        write!(f, "{word}{}", self.text())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cure_goes_on_from_where_the_evidence_ends() {
        let printed = |evidence| Notice::warning(evidence).with_cure("do so").to_string();
        assert_eq!(printed("lost"), "warning: lost; do so");
        assert_eq!(printed("Lost."), "warning: Lost. do so");
        assert_eq!(printed("Lost.\n"), "warning: Lost.\ndo so");
    }
}
