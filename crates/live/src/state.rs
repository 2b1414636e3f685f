//! What the user has chosen, and what each key does to that.

use analysis::Dimension;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::rows::{Row, Subject, Table, View};
use crate::tabs::tabs;

const PAGE: isize = 10;

/// What a key asks for beyond a change of the state.
pub enum KeyCommand {
    Save,
    Quit,
}

#[derive(Default)]
pub struct ScreenState {
    pub view: View,
    /// The rows of `view`, before the filter.
    pub table: Table,
    /// The selected row follows its subject. Without one, it is the hottest.
    selected: Option<Subject>,
    /// The views that Enter has left, each with its selection.
    earlier: Vec<(View, Option<Subject>)>,
    pub filter: String,
    pub is_typing: bool,
    pub is_paused: bool,
    pub has_ended: bool,
    /// The answer to the last key.
    pub message: Option<String>,
}

impl ScreenState {
    /// The rows that pass the filter.
    pub fn rows(&self) -> Vec<&Row> {
        let wanted = self.filter.trim().to_lowercase();
        let matches = |row: &&Row| {
            let Subject { name, image } = &row.subject;
            wanted.is_empty()
                || [name, image]
                    .iter()
                    .any(|s| s.to_lowercase().contains(&wanted))
        };
        self.table.rows.iter().filter(matches).collect()
    }

    /// The position of the selected row in `rows`.
    pub fn position(&self, rows: &[&Row]) -> usize {
        let is_selected = |row: &&Row| Some(&row.subject) == self.selected.as_ref();
        rows.iter().position(is_selected).unwrap_or(0)
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<KeyCommand> {
        self.message = None;
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(KeyCommand::Quit);
        }
        match key.code {
            KeyCode::Char(letter) if self.is_typing => self.filter.push(letter),
            KeyCode::Backspace if self.is_typing => _ = self.filter.pop(),
            KeyCode::Enter if self.is_typing => self.is_typing = false,
            KeyCode::Esc if self.is_typing || !self.filter.is_empty() => self.clear_filter(),
            KeyCode::Char('/') => self.is_typing = true,
            KeyCode::Char('q') => return Some(KeyCommand::Quit),
            KeyCode::Char('s') => return Some(KeyCommand::Save),
            KeyCode::Char('p' | ' ') => self.is_paused ^= true,
            KeyCode::Up | KeyCode::Char('k') => self.move_by(-1),
            KeyCode::Down | KeyCode::Char('j') => self.move_by(1),
            KeyCode::PageUp => self.move_by(-PAGE),
            KeyCode::PageDown => self.move_by(PAGE),
            KeyCode::Home => self.selected = None,
            KeyCode::End => self.move_by(isize::MAX),
            KeyCode::Enter | KeyCode::Right => self.enter(),
            KeyCode::Esc | KeyCode::Left | KeyCode::Backspace => self.go_back(),
            KeyCode::Tab => {
                let tabs = tabs(&self.table.labels);
                let open = tabs
                    .iter()
                    .position(|tab| tab.group_by == self.view.group_by);
                self.switch_to(tabs[open.map_or(0, |open| (open + 1) % tabs.len())].group_by);
            }
            KeyCode::Char(letter) => {
                let tabs = tabs(&self.table.labels);
                self.switch_to(tabs.iter().find(|tab| tab.key == letter)?.group_by);
            }
            _ => {}
        }
        None
    }

    fn clear_filter(&mut self) {
        (self.filter, self.is_typing) = (String::new(), false);
    }

    fn move_by(&mut self, distance: isize) {
        let rows = self.rows();
        let position = self.position(&rows).saturating_add_signed(distance);
        let row = rows.get(position).or(rows.last());
        self.selected = row.map(|row| row.subject.clone());
    }

    fn switch_to(&mut self, group_by: Option<Dimension>) {
        self.view = View {
            frames: self.view.frames,
            group_by,
            ..View::default()
        };
        (self.selected, self.earlier) = (None, Vec::new());
        self.clear_filter();
    }

    /// Goes to the callers of the selected function, or to the functions of the selected group.
    fn enter(&mut self) {
        let rows = self.rows();
        let Some(subject) = rows.get(self.position(&rows)).map(|r| r.subject.clone()) else {
            return;
        };
        let mut view = self.view.clone();
        match view.group_by.take() {
            // This row says that the stacks have no more callers, and is no function.
            None if subject.image.is_empty() => return,
            None => view.callees.push(subject.clone()),
            Some(dimension) => view.within = Some((dimension, subject.name.clone())),
        }
        (self.earlier).push((std::mem::replace(&mut self.view, view), Some(subject)));
        self.selected = None;
        self.clear_filter();
    }

    fn go_back(&mut self) {
        if let Some(earlier) = self.earlier.pop() {
            (self.view, self.selected) = earlier;
        }
    }
}
