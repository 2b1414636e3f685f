//! The elements that hold the counts: groups, binaries, processes, modules and symbols.

use std::collections::BTreeMap;
use std::io::{self, Write};

use analysis::view::{CallGraph, Neighbours, SymbolList};
use analysis::{Column, ColumnCounts, Dimension, Group, GroupKey, NamedImage, seconds};

use super::item::XmlItem;
use super::setup::{XmlOptions, write_head};
use super::tables::Tables;
use super::writer::{Tag, XmlWriter};
use crate::IndexMap;

/// Writes flat profiles. The rows are by_image by image, and keep their order within each.
///
/// A group with a key gets a `group` element, and then the columns must not differ in ids.
pub fn symbols(
    out: &mut dyn Write,
    lists: &[SymbolList],
    columns: &[Column],
    options: &XmlOptions,
) -> io::Result<()> {
    let groups = lists
        .iter()
        .map(|list| (list.group, XmlItem::of_list(list)));
    write(out, &Vec::from_iter(groups), columns, options)
}

/// Writes call graphs, as [`symbols`] does flat profiles.
pub fn call_graphs(
    out: &mut dyn Write,
    graphs: &[CallGraph],
    columns: &[Column],
    options: &XmlOptions,
) -> io::Result<()> {
    let groups = graphs
        .iter()
        .map(|graph| (graph.group, XmlItem::of_graph(graph)));
    write(out, &Vec::from_iter(groups), columns, options)
}

fn write(
    out: &mut dyn Write,
    groups: &[(&Group, Vec<XmlItem>)],
    columns: &[Column],
    options: &XmlOptions,
) -> io::Result<()> {
    let mut xml = XmlWriter::new(out)?;
    let classes = write_head(&mut xml, columns, options)?;
    let mut body = Body {
        xml,
        columns,
        classes,
        thread: None,
        tables: Tables::new(options),
    };
    for (group, items) in groups {
        match &group.key {
            Some(_) if items.is_empty() => {}
            Some(key) => body.group(key, group.name.as_deref(), items)?,
            None if columns[0].id(Dimension::Process).is_some() => body.processes(items)?,
            None => body.binaries(items)?,
        }
    }

    let items = Vec::from_iter(groups.iter().flat_map(|(_, items)| items).copied());
    body.tables
        .write(&mut body.xml, &items, body.classes.as_deref())?;
    body.xml.close()
}

/// A process and a thread, which is `None` where they were merged.
type Thread = (Option<u64>, Option<u64>);

struct Body<'a, 'o> {
    xml: XmlWriter<'o>,
    columns: &'a [Column],
    classes: Option<Vec<String>>,
    /// The thread whose element is open: only its columns are written.
    thread: Option<Thread>,
    tables: Tables<'a>,
}

impl<'a> Body<'a, '_> {
    fn group(
        &mut self,
        key: &GroupKey,
        name: Option<&str>,
        items: &[XmlItem<'a>],
    ) -> io::Result<()> {
        let tag = Tag::new("group")
            .with("value", &key.value)
            .with_some("to", key.elapsed().map(|time| seconds(time.end)))
            .with_some("pid", key.process)
            .with_some("name", name);
        self.xml.open(tag)?;
        self.total(items)?;
        self.binaries(items)?;
        self.xml.close()
    }

    fn binaries(&mut self, items: &[XmlItem<'a>]) -> io::Result<()> {
        for (app, items) in by_image(items, |item| item.row.app) {
            self.xml
                .open(Tag::new("binary").with_path("name", &app.recorded))?;
            let is_own = |item: &XmlItem| item.row.function.image_name.id == app.id;
            let (own, others): (Vec<_>, Vec<_>) = items.into_iter().partition(is_own);
            self.symbols(&own, false)?;
            self.modules(&others)?;
            self.xml.close()?;
        }
        Ok(())
    }

    fn processes(&mut self, items: &[XmlItem<'a>]) -> io::Result<()> {
        // A process that calls exec is listed once for each of its programs.
        let mut processes = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for &item in items {
            let mut threads: Vec<_> = item
                .columns()
                .map(|column| self.thread_of(column))
                .collect();
            threads.sort_unstable();
            threads.dedup();
            for (tgid, tid) in threads {
                let process = processes.entry((tgid, &item.row.app.recorded)).or_default();
                process.entry(tid).or_default().push(item);
            }
        }
        let number = |id: Option<u64>| id.map_or("all".to_owned(), |id| id.to_string());
        for ((tgid, name), threads) in processes {
            self.xml.open(
                Tag::new("process")
                    .with("pid", number(tgid))
                    .with_path("name", name),
            )?;
            for (&tid, items) in &threads {
                self.thread = Some((tgid, tid));
                self.total(items)?;
            }
            for (tid, items) in threads {
                self.thread = Some((tgid, tid));
                self.xml.open(Tag::new("thread").with("tid", number(tid)))?;
                self.total(&items)?;
                self.modules(&items)?;
                self.xml.close()?;
            }
            self.xml.close()?;
        }
        Ok(())
    }

    fn modules(&mut self, items: &[XmlItem<'a>]) -> io::Result<()> {
        for (image, items) in by_image(items, |item| item.row.function.image_name) {
            self.xml.open(module(image))?;
            self.symbols(&items, true)?;
            self.xml.close()?;
        }
        Ok(())
    }

    fn symbols(&mut self, items: &[XmlItem<'a>], in_module: bool) -> io::Result<()> {
        self.total(items)?;
        for &XmlItem { row, entry } in items {
            let id = self.tables.id(row.function);
            let mut tag = Tag::new("symbol").with("idref", id);
            let details = row
                .details
                .iter()
                .map(|detail| (detail, self.shown(&detail.counts)));
            if let Some(ids) = self.tables.add_details(id, details.collect()) {
                tag = tag
                    .with("detaillo", ids.start())
                    .with("detailhi", ids.end());
            }
            self.xml.open(tag)?;
            if let Some(entry) = entry {
                self.neighbours("callers", &entry.callers, in_module)?;
                self.neighbours("callees", &entry.callees, in_module)?;
            }
            self.counts(&row.counts)?;
            self.xml.close()?;
        }
        Ok(())
    }

    fn neighbours(
        &mut self,
        element: &'static str,
        neighbours: &Neighbours<'a>,
        in_module: bool,
    ) -> io::Result<()> {
        self.xml.open(Tag::new(element))?;
        for line in &neighbours.lines {
            if !line.is_self && self.shown(&line.counts).is_zero() {
                continue;
            }
            if in_module {
                self.xml.open(module(line.function.image_name))?;
            }
            let tag = Tag::new("symbol").with("idref", self.tables.id(line.function));
            self.xml
                .open(tag.with_some("self", line.is_self.then_some(true)))?;
            self.counts(&line.counts)?;
            self.xml.close()?;
            if in_module {
                self.xml.close()?;
            }
        }
        self.xml.close()
    }

    fn total(&mut self, items: &[XmlItem]) -> io::Result<()> {
        let mut total = ColumnCounts::default();
        items
            .iter()
            .for_each(|item| total.add_all(&self.shown(&item.row.counts)));
        self.counts(&total)
    }

    fn counts(&mut self, counts: &ColumnCounts) -> io::Result<()> {
        for (column, count) in self.shown(counts).iter() {
            let class = self.classes.as_ref().map(|classes| &*classes[column]);
            self.xml.count(class, count)?;
        }
        Ok(())
    }

    /// The part of `counts` that belongs in the open element.
    fn shown(&self, counts: &ColumnCounts) -> ColumnCounts {
        let mut shown = ColumnCounts::default();
        for (column, count) in counts.iter() {
            if self
                .thread
                .is_none_or(|thread| thread == self.thread_of(column))
            {
                shown.add(column, count);
            }
        }
        shown
    }

    fn thread_of(&self, column: usize) -> Thread {
        let column = &self.columns[column];
        (
            column.id(Dimension::Process),
            column.id(Dimension::ThreadId),
        )
    }
}

fn module(image: &NamedImage) -> Tag {
    Tag::new("module").with_path("name", &image.recorded)
}

/// The items of each image, in the order of the first ones.
fn by_image<'a>(
    items: &[XmlItem<'a>],
    image: impl Fn(&XmlItem<'a>) -> &'a NamedImage,
) -> Vec<(&'a NamedImage, Vec<XmlItem<'a>>)> {
    let mut groups = IndexMap::default();
    for item in items {
        let name = image(item);
        groups
            .entry(name.id)
            .or_insert((name, Vec::new()))
            .1
            .push(*item);
    }
    groups.into_values().collect()
}
