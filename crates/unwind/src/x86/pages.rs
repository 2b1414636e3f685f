//! Code that is read a page at a time, as it is needed.

use foldhash::HashMap;

pub(crate) const PAGE: u64 = 4096;

/// Fills a page from its position, and returns how many bytes there were.
type ReadPage<'a> = dyn FnMut(u64, &mut [u8]) -> usize + 'a;

pub(crate) struct Pages<'a> {
    read: Box<ReadPage<'a>>,
    pages: HashMap<u64, Vec<u8>>,
}

impl<'a> Pages<'a> {
    pub fn new(read: impl FnMut(u64, &mut [u8]) -> usize + 'a) -> Self {
        Self {
            read: Box::new(read),
            pages: HashMap::default(),
        }
    }

    /// The bytes from `position` to the end of its page, or as many as could be read.
    pub fn rest_of_page(&mut self, position: u64) -> &[u8] {
        let start = position - position % PAGE;
        let page = self.pages.entry(start).or_insert_with(|| {
            let mut page = vec![0; PAGE as usize];
            let len = (self.read)(start, &mut page);
            page.truncate(len);
            page
        });
        page.get((position - start) as usize..).unwrap_or_default()
    }

    /// `None` if the first byte cannot be read. Later bytes that cannot be read become breakpoints.
    pub fn bytes<const N: usize>(&mut self, position: u64) -> Option<[u8; N]> {
        let (mut bytes, mut filled) = ([0xcc; N], 0);
        while filled < N {
            let part = self.rest_of_page(position.wrapping_add(filled as u64));
            let len = part.len().min(N - filled);
            if len == 0 {
                break;
            }
            bytes[filled..][..len].copy_from_slice(&part[..len]);
            filled += len;
        }
        (filled > 0).then_some(bytes)
    }
}
