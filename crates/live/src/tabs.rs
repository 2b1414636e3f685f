//! The lists between which the screen switches: functions, each label, and applications.

use analysis::Dimension;
use profile::LabelKey;

/// The keys that do something else than choose a tab.
const TAKEN_KEYS: &str = "fajkpqs";

pub(crate) struct Tab {
    pub key: char,
    pub title: &'static str,
    /// `None` for the list of functions.
    pub group_by: Option<Dimension>,
}

/// The tabs for samples that have the labels `recorded`. Every recording notes threads and cgroups, so
/// their tabs are there before the first sample.
pub(crate) fn tabs(recorded: &[LabelKey]) -> Vec<Tab> {
    let mut taken = TAKEN_KEYS.to_owned();
    let labels = LabelKey::ALL.into_iter().filter_map(|label| {
        // A label has the first free letter of its name, or else its capital, whichever tabs are shown.
        let capitals = label
            .name()
            .chars()
            .map(|letter| letter.to_ascii_uppercase());
        let key = (label.name().chars().chain(capitals)).find(|&letter| !taken.contains(letter))?;
        taken.push(key);
        let is_shown =
            matches!(label, LabelKey::Thread | LabelKey::Cgroup) || recorded.contains(&label);
        is_shown.then_some(Tab {
            key,
            title: label.plural(),
            group_by: Some(Dimension::Label(label)),
        })
    });
    let functions = Tab {
        key: 'f',
        title: "functions",
        group_by: None,
    };
    let applications = Tab {
        key: 'a',
        title: "applications",
        group_by: Some(Dimension::Application),
    };
    [functions]
        .into_iter()
        .chain(labels)
        .chain([applications])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_recorded_label_has_a_tab_with_a_key_of_its_own() {
        let keys = |recorded| String::from_iter(tabs(recorded).iter().map(|tab| tab.key));
        assert_eq!(keys(&[]), "ftca");
        let all = keys(&LabelKey::ALL);
        assert_eq!(
            std::collections::BTreeSet::from_iter(all.chars()).len(),
            LabelKey::ALL.len() + 2
        );
    }
}
