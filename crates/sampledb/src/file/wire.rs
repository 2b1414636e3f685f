//! The few types that a block is made of: numbers (LEB128), byte strings and lists.

use profile::{MAX_NAME_LEN, Unit};

use super::defect::{Defect, within};

/// The sections of a block, in their order. A reader skips an unknown section if its tag is
/// even, and refuses the file if it is odd.
pub mod tag {
    pub const EVENTS: u64 = 1;
    pub const IMAGES: u64 = 3;
    pub const STACKS: u64 = 5;
    pub const SAMPLES: u64 = 7;
    pub const ARCS: u64 = 9;
    pub const RUNS: u64 = 11;
    pub const BOOKS: u64 = 13;
    pub const TIMELINE: u64 = 14;
    pub const CONDITIONS: u64 = 16;
    pub const PACKED: u64 = 17;
}

/// A unit is stored as its position here.
pub const UNITS: [Unit; 5] = [
    Unit::Events,
    Unit::CpuTime,
    Unit::WallTime,
    Unit::Calls,
    Unit::CallTime,
];

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    pub fn number(&mut self, value: impl Into<u64>) {
        let mut value = value.into();
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    pub fn optional(&mut self, value: Option<u32>) {
        self.number(value.map_or(0, |value| u64::from(value) + 1));
    }

    /// Writes a name or a path, cut to the length that is read back.
    pub fn bytes(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(MAX_NAME_LEN)];
        self.number(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    pub fn text(&mut self, text: &str) {
        self.bytes(&text.as_bytes()[..text.floor_char_boundary(MAX_NAME_LEN)]);
    }

    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        let items = items.into_iter();
        self.number(items.len() as u64);
        items.for_each(|item| write(self, item));
    }

    pub fn section(&mut self, tag: u64, write: impl FnOnce(&mut Self)) {
        let mut section = Self::default();
        write(&mut section);
        self.number(tag);
        self.number(section.0.len() as u64);
        self.0.extend(section.0);
    }
}

pub struct Reader<'a>(pub &'a [u8]);

pub const OVERRUN: Defect = Defect::Malformed("a value runs past the end of its section");
pub const OUT_OF_RANGE: Defect = Defect::Malformed("a number is out of range");

impl<'a> Reader<'a> {
    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8, Defect> {
        match self.0.split_off_first() {
            Some(&byte) => Ok(byte),
            None => Err(OVERRUN),
        }
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64, Defect> {
        // Nearly all numbers have up to three bytes.
        let low = |byte: u8| u64::from(byte & 0x7f);
        let value;
        (value, self.0) = match *self.0 {
            [a @ ..0x80, ref rest @ ..] => (low(a), rest),
            [a, b @ ..0x80, ref rest @ ..] => (low(a) | low(b) << 7, rest),
            [a, b, c @ ..0x80, ref rest @ ..] => (low(a) | low(b) << 7 | low(c) << 14, rest),
            _ => return self.long_number(),
        };
        Ok(value)
    }

    fn long_number(&mut self) -> Result<u64, Defect> {
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.byte()?;
            let bits = u64::from(byte & 0x7f);
            if (bits << shift) >> shift != bits {
                break;
            }
            value |= bits << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(OUT_OF_RANGE)
    }

    #[inline(always)]
    pub fn narrow<T: TryFrom<u64>>(&mut self) -> Result<T, Defect> {
        self.number()?.try_into().map_err(|_| OUT_OF_RANGE)
    }

    pub fn optional(&mut self) -> Result<Option<u32>, Defect> {
        let value = self.number()?.checked_sub(1).map(u32::try_from);
        value.transpose().map_err(|_| OUT_OF_RANGE)
    }

    /// The entry of `table` whose index comes next.
    #[inline(always)]
    pub fn entry<T: Copy>(&mut self, table: &[T]) -> Result<T, Defect> {
        entry(table, self.number()?)
    }

    pub fn bytes(&mut self) -> Result<&'a [u8], Defect> {
        let length = self.narrow()?;
        within("bytes in a name", length, MAX_NAME_LEN)?;
        self.0.split_off(..length).ok_or(OVERRUN)
    }

    pub fn text(&mut self) -> Result<String, Defect> {
        self.bytes().map(text_of)
    }

    /// Calls `read` for each item of a list. Its length may be forged, so no memory is reserved.
    pub fn list(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Defect>,
    ) -> Result<(), Defect> {
        (0..self.number()?).try_for_each(|_| read(self))
    }

    /// The tag and the contents of the next section.
    pub fn section(&mut self) -> Result<(u64, Self), Defect> {
        let (tag, length) = (self.number()?, self.narrow::<usize>()?);
        Ok((tag, Self(self.0.split_off(..length).ok_or(OVERRUN)?)))
    }
}

#[inline(always)]
pub fn entry<T: Copy>(table: &[T], index: u64) -> Result<T, Defect> {
    match usize::try_from(index)
        .ok()
        .and_then(|index| table.get(index))
    {
        Some(&entry) => Ok(entry),
        None => Err(OUT_OF_RANGE),
    }
}

pub fn text_of(bytes: &[u8]) -> String {
    // The check alone is several times as fast as the conversion.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), str::to_owned)
}
