//! The formats beyond OProfile's text and XML.

use anyhow::{Result, bail};

use super::plan::Plan;
use crate::reporting::{Output, Subject};

/// Writes `subjects`, which are one profile or the two sides of a comparison.
pub fn write(plan: &Plan, _subjects: &[Subject], _output: &mut Output) -> Result<()> {
    bail!("the format {:?} is not implemented", plan.format)
}
