//! Selection, views and printers, on profiles that are built in memory and whose counts are known.

mod changes;
mod changes_by_chance;
mod columns;
mod dimensions;
mod exports;
mod fixture;
mod gmon;
mod selection;
mod specifications;
mod text;
mod views;
mod xml;
