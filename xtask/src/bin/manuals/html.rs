//! The Markdown pages as two HTML files: the user's manual, and the pages for contributors.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const INTERNALS: [&str; 2] = ["architecture", "contributing"];

pub fn write(root: &Path, out: &Path) -> Result<()> {
    fs::create_dir_all(out)?;
    let readme = read(&root.join("README.md"))?;
    let mut pages = Vec::new();
    for entry in fs::read_dir(root.join("docs"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|end| end == "md") && !is_internal(&path) {
            pages.push(path);
        }
    }
    // In the order of the README's table of pages, which is its last mention of each.
    pages.sort_by_key(|path| {
        (
            readme.rfind(&format!("docs/{}.md", stem(path))),
            path.clone(),
        )
    });
    pages.insert(0, root.join("README.md"));
    let internals = INTERNALS.map(|name| root.join(format!("docs/{name}.md")));

    let site = Site { root, out };
    fs::write(
        out.join("oprofile.html"),
        site.document("oprofile-rs manual", &pages)?,
    )?;
    fs::write(
        out.join("internals.html"),
        site.document("oprofile-rs internals", &internals)?,
    )?;
    Ok(())
}

struct Site<'a> {
    root: &'a Path,
    out: &'a Path,
}

impl Site<'_> {
    fn document(&self, title: &str, pages: &[PathBuf]) -> Result<String> {
        let style = include_str!("manual.css");
        let mut html = format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <title>{title}</title>\n<style>\n{style}</style>\n"
        );
        for page in pages {
            html += &format!("<section id=\"{}\">\n", stem(page));
            pulldown_cmark::html::push_html(
                &mut html,
                self.events(page, &read(page)?)?.into_iter(),
            );
            html += "</section>\n";
        }
        Ok(html)
    }

    /// A page's content, with ids on its headings, and links that work in the package.
    fn events<'a>(&self, page: &Path, markdown: &'a str) -> Result<Vec<Event<'a>>> {
        let source: Vec<Event> = Parser::new_ext(markdown, Options::ENABLE_TABLES).collect();
        let mut events = Vec::new();
        let mut is_in_dropped_link = false;
        for (index, mut event) in source.iter().cloned().enumerate() {
            match &mut event {
                Event::Start(Tag::Heading { id, .. }) => {
                    *id = Some(format!("{}-{}", stem(page), slug(&source[index..])).into());
                }
                Event::Start(Tag::Image { dest_url, .. }) => {
                    let image = page.with_file_name(&**dest_url);
                    let name = image.file_name().unwrap_or_default();
                    fs::copy(&image, self.out.join(name)).context(dest_url.to_string())?;
                    *dest_url = name.display().to_string().into();
                }
                Event::Start(Tag::Link { dest_url, .. }) => match self.target(page, dest_url)? {
                    Some(target) => *dest_url = target.into(),
                    None => {
                        is_in_dropped_link = true;
                        continue;
                    }
                },
                Event::End(TagEnd::Link) if std::mem::take(&mut is_in_dropped_link) => continue,
                _ => {}
            }
            events.push(event);
        }
        Ok(events)
    }

    /// Where `link` leads in the package, or `None` if it is to a file that the package lacks.
    fn target(&self, page: &Path, link: &str) -> Result<Option<String>> {
        if link.contains("://") {
            return Ok(Some(link.to_owned()));
        }
        let (file, heading) = link.split_once('#').unwrap_or((link, ""));
        let path = if file.is_empty() {
            page.to_owned()
        } else {
            page.with_file_name(file)
        };
        let path = path
            .canonicalize()
            .with_context(|| format!("{link} in {}", page.display()))?;
        let relative = path.strip_prefix(self.root.canonicalize()?)?;
        let is_page = relative.extension().is_some_and(|end| end == "md")
            && (relative.starts_with("docs") || relative == Path::new("README.md"));
        let name = stem(&path);
        let document = if is_internal(&path) {
            "internals"
        } else {
            "oprofile"
        };
        let separator = if heading.is_empty() { "" } else { "-" };
        Ok(is_page.then(|| format!("{document}.html#{name}{separator}{heading}")))
    }
}

/// The anchor that Markdown viewers give the heading that `events` start with.
fn slug(events: &[Event]) -> String {
    let heading = events
        .iter()
        .take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
    let texts = heading.filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.to_lowercase().replace(' ', "-")),
        _ => None,
    });
    let text: String = texts.collect();
    text.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}

fn is_internal(page: &Path) -> bool {
    INTERNALS.contains(&stem(page).as_str())
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
