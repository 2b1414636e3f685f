//! The continuous recorder as it is deployed: its systemd unit, and the manual's loop for a fleet.

mod fleet;
mod unit;
