//! Stretches of a run's time.

/// A stretch of one run, in nanoseconds. Its width is [`NARROWEST`](Self::NARROWEST) times a power
/// of two, and its start is a multiple of its width. So two slices of a run are apart, or one lies
/// inside the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slice {
    /// The [`started`](crate::Run::started) of its run.
    pub origin: u64,
    /// The time from `origin` to the slice.
    pub start: u64,
    pub width: u64,
}

impl Slice {
    pub const NARROWEST: u64 = 20_000_000;

    /// The narrowest slice around the moment that is `elapsed` after `origin`.
    pub fn around(origin: u64, elapsed: u64) -> Self {
        Self {
            origin,
            start: elapsed - elapsed % Self::NARROWEST,
            width: Self::NARROWEST,
        }
    }

    /// The widest slice that starts with this one, and ends by `end` unless it is this one.
    pub fn widened_until(self, end: u64) -> Self {
        let fits = |wider: &Self| wider.start == self.start && wider.end() <= end;
        let widening = std::iter::successors(Some(self), |slice| slice.doubled().filter(fits));
        widening.last().unwrap_or(self)
    }

    /// The time from `origin` to the slice's end.
    pub fn end(self) -> u64 {
        self.start.saturating_add(self.width)
    }

    /// The slice that this one and its neighbour merge into.
    pub(crate) fn doubled(self) -> Option<Self> {
        let width = self.width.checked_mul(2).filter(|&width| width > 0)?;
        Some(Self {
            start: self.start - self.start % width,
            width,
            ..self
        })
    }
}
