//! Every page can be reached from the README, and every link leads somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use test_support::repo_path;

/// The Markdown files in `directory` and below it.
fn pages_in(directory: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_in(&path));
        } else if path.extension().is_some_and(|end| end == "md") {
            pages.push(path);
        }
    }
    pages
}

/// A page's text without its fenced blocks, whose `#` starts a comment and no heading.
fn prose(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").step_by(2).collect()
}

/// The targets of the links in `text` that stay within the repository.
fn links(text: &str) -> impl Iterator<Item = &str> {
    let targets = text.split("](").skip(1);
    targets
        .map(|rest| rest.split_once(')').unwrap().0)
        .filter(|target| !target.contains("://"))
}

/// Whether Markdown viewers give one of the page's headings this anchor.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = prose(page).to_lowercase();
    let mut headings = text.lines().filter(|line| line.starts_with('#'));
    headings.any(|heading| {
        let words = heading.trim_start_matches('#').trim().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "") == anchor
    })
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut pages = pages_in(&repo_path("docs"));
    pages.push(repo_path("README.md"));
    let mut broken = Vec::new();
    for page in pages {
        for link in links(&prose(&page)) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            if !(target.exists() && (anchor.is_empty() || has_anchor(&target, anchor))) {
                broken.push(format!("{link} in {}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// The packages hold only the pages that those tables list.
#[test]
fn the_readmes_tables_list_every_page() {
    let readme = prose(&repo_path("README.md"));
    let (_, tables) = readme.split_once("\n## The manual\n").unwrap();
    let listed = Vec::from_iter(links(tables).map(repo_path));
    for page in pages_in(&repo_path("docs")) {
        assert!(listed.contains(&page), "{}", page.display());
    }
}
