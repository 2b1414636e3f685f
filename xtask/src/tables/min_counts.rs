//! The smallest counts that a generated table allows. The kernel's event data has none.

/// The minimum count of an event that can happen in every cycle.
pub const FREQUENT_MIN_COUNT: u64 = 6000;
/// The minimum count of any other event.
pub const MIN_COUNT: u64 = 500;
/// OProfile's figure for the shortest interval of the s390 sampling facility.
pub const S390_MIN_COUNT: u64 = 19264;
