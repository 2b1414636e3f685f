//! The Markdown pages as two HTML files: the user's manual, and the pages for contributors.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

pub fn write(root: &Path, out: &Path) -> Result<()> {
    fs::create_dir_all(out)?;
    let root = root.canonicalize()?;
    let readme_path = root.join("README.md");
    let readme = read(&readme_path)?;
    let user_pages = listed_pages(&root, &readme, "The manual")?;
    let documents = [
        Document {
            file: "oprofile.html",
            title: "oprofile-rs manual",
            pages: [vec![readme_path], user_pages].concat(),
        },
        Document {
            file: "internals.html",
            title: "oprofile-rs internals",
            pages: listed_pages(&root, &readme, "For contributors")?,
        },
    ];
    let site = Site { documents, out };
    for document in &site.documents {
        fs::write(out.join(document.file), site.html(document)?)?;
    }
    Ok(())
}

/// The pages that the README lists under `heading`, in the README's order.
fn listed_pages(root: &Path, readme: &str, heading: &str) -> Result<Vec<PathBuf>> {
    let section = (readme.split("\n## "))
        .find(|section| section.starts_with(heading))
        .with_context(|| format!("the README has no section \"{heading}\""))?;
    let pages = Parser::new(section).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. }) if dest_url.ends_with(".md") => {
            Some(root.join(&*dest_url))
        }
        _ => None,
    });
    Ok(pages.collect())
}

/// One HTML file, which holds several Markdown pages.
struct Document {
    file: &'static str,
    title: &'static str,
    pages: Vec<PathBuf>,
}

struct Site<'a> {
    documents: [Document; 2],
    out: &'a Path,
}

impl Site<'_> {
    fn html(&self, Document { title, pages, .. }: &Document) -> Result<String> {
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
        let document = self.documents.iter().find(|one| one.pages.contains(&path));
        let name = stem(&path);
        let separator = if heading.is_empty() { "" } else { "-" };
        Ok(document.map(|Document { file, .. }| format!("{file}#{name}{separator}{heading}")))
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

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
