//! Draws the state. Names come from the profiled programs, so their control characters are spelled
//! out.

use std::collections::VecDeque;

use analysis::Dimension;
use profile::{Notice, printable};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Row, Table};

use crate::state::ScreenState;
use crate::tabs::tabs;
use crate::window::Window;

const KEYS: &str = "Enter look into  Esc back  / filter  p pause  s save  q quit";

pub fn draw(frame: &mut Frame, subject: &str, window: &Window, state: &ScreenState) {
    let line = Constraint::Length(1);
    let [title, lists, total_area, table, notice, keys] =
        Layout::vertical([line, line, line, Constraint::Fill(1), line, line]).areas(frame.area());
    let total = (state.table.rows.iter()).fold(0, |sum, row| row.count.saturating_add(sum));
    frame.render_widget(title_line(subject, window, state), title);
    frame.render_widget(lists_line(state, lists.width), lists);
    frame.render_widget(plain(&total_line(state, total)), total_area);
    draw_rows(frame, table, state, total);
    let warning = window
        .notices
        .first()
        .map(Notice::to_string)
        .unwrap_or_default();
    let message = state
        .message
        .as_deref()
        .or(warning.lines().next())
        .unwrap_or_default();
    frame.render_widget(plain(message).bold(), notice);
    let last = match (state.is_typing, state.filter.is_empty()) {
        (true, _) => format!("Filter: {}_   Enter keep  Esc clear", state.filter),
        (false, false) => format!("Filter: {}   {KEYS}", state.filter),
        (false, true) => KEYS.to_owned(),
    };
    frame.render_widget(plain(&last).reversed(), keys);
}

fn plain(text: &str) -> Line<'static> {
    Line::raw(printable(text).into_owned())
}

fn title_line(subject: &str, window: &Window, state: &ScreenState) -> Line<'static> {
    let status = match (state.has_ended, state.is_paused) {
        (true, _) => " ENDED ",
        (_, true) => " PAUSED ",
        _ => "",
    };
    let time = window.scope.window.as_ref().map(|time| {
        let seconds = (time.covered.end - time.covered.start) as f64 / 1e9;
        format!("the last {seconds:.1} s of {} in ", state.table.event)
    });
    let text = format!(" {}{}", time.unwrap_or_default(), printable(subject));
    Line::from(vec!["optop".bold(), status.reversed(), text.into()])
}

/// The tabs. If they do not fit in `width`, the first are left out until the open one does.
fn lists_line(state: &ScreenState, width: u16) -> Line<'static> {
    let mut spans = VecDeque::new();
    for tab in tabs(&state.table.labels) {
        let span = Span::raw(format!(" {} {} ", tab.key, tab.title));
        if tab.group_by != state.view.group_by {
            spans.push_back(span);
            continue;
        }
        spans.push_back(span.reversed());
        while spans.len() > 1 && spans.iter().map(Span::width).sum::<usize>() > width.into() {
            spans.pop_front();
        }
    }
    Line::from_iter(spans)
}

/// Says what the rows' shares are of.
fn total_line(state: &ScreenState, total: u64) -> String {
    let mut line = format!("{total} samples");
    if let Some((_, name)) = &state.view.within {
        line += &format!(" of {name}");
    }
    for (depth, callee) in state.view.callees.iter().enumerate() {
        let link = if depth == 0 { "in" } else { "<-" };
        line += &format!(" {link} {}", callee.name);
    }
    line
}

fn draw_rows(frame: &mut Frame, area: Rect, state: &ScreenState, total: u64) {
    let rows = state.rows();
    let selected = state.position(&rows);
    let height = usize::from(area.height.saturating_sub(1)).max(1);
    let shown = rows.iter().enumerate().skip(selected / height * height);
    let titles = match state.view.group_by {
        None if state.view.callees.is_empty() => ["image", "function"],
        None => ["image", "caller"],
        Some(by @ Dimension::Application) => [by.name(), "hottest image"],
        Some(by) => [by.name(), "hottest function"],
    };
    let cells = |share: &str, count: &str, [first, second]: [&str; 2]| {
        let numbers = [share, count].map(|number| plain(number).right_aligned());
        Row::new(numbers.into_iter().chain([plain(first), plain(second)]))
    };
    let mut width = titles[0].len();
    let lines = Vec::from_iter(shown.take(height).map(|(position, row)| {
        let value = format!("{} {}", row.subject.name, row.subject.image);
        let names = match state.view.group_by {
            None => [&*row.subject.image, &row.subject.name],
            _ => [value.trim_end(), &row.hottest],
        };
        width = width.max(plain(names[0]).width());
        let share = format!("{:.1}%", 100.0 * analysis::share(row.count, total));
        let line = cells(&share, &row.count.to_string(), names);
        if position == selected {
            line.reversed()
        } else {
            line
        }
    }));
    // The names of functions need more room than those of their images.
    let most = match state.view.group_by {
        None => area.width / 4,
        Some(_) => area.width / 2,
    };
    let widths = [6, 8, width.min(most.into()) as u16].map(Constraint::Length);
    let table = Table::new(lines, widths.into_iter().chain([Constraint::Fill(1)]));
    let header = cells("share", "samples", titles).style(Style::new().bold());
    frame.render_widget(table.header(header).column_spacing(2), area);
}
