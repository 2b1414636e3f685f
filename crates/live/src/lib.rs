//! The live view of optop, without its terminal and its recorder.
//!
//! A [`Window`] holds the last seconds of a profile. Keys change a [`ScreenState`], whose [`View`] folds
//! the window into rows, and [`draw`] shows them.
//!
//! ```
//! use crossterm::event::KeyCode;
//! use oprofile_live::{KeyCommand, ScreenState};
//!
//! let mut state = ScreenState::default();
//! state.press(KeyCode::Char('t').into());
//! assert_eq!(state.view.group_by.map(|by| by.name()), Some("thread"));
//! assert!(matches!(state.press(KeyCode::Char('q').into()), Some(KeyCommand::Quit)));
//! ```

#![forbid(unsafe_code)]

mod error;
mod locator;
mod rows;
mod screen;
mod state;
mod table;
mod tabs;
mod window;

pub use error::{Error, Result};
pub use rows::{Row, Subject, Table, View};
pub use screen::draw;
pub use state::{KeyCommand, ScreenState};
pub use table::table;
pub use window::Window;
