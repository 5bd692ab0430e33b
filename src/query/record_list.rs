//! Records in the order of their arrival, on disk where they outgrow their share of memory.

use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::sys::spill::Spill;
use crate::value::packed::{pack_bytes, unpack_bytes};

const LARGEST_PAGE: usize = 256 << 10;

/// Each bucket of the spill is one page, which a reader takes into memory at once.
pub(crate) struct RecordList {
    spill: Spill,
    last_page: usize,
    page_bytes: u64,
    len: u64,
}

/// A reader's place in a list.
pub(crate) struct Cursor {
    page: Buffer<u8>,
    offset: usize,
    next_page: usize,
}

impl RecordList {
    /// Holds about `share` bytes in memory.
    pub fn new(share: usize, budget: &Budget) -> Self {
        let page_bytes = (share / 4).min(LARGEST_PAGE) as u64;
        RecordList { spill: Spill::new(share, budget), last_page: 0, page_bytes, len: 0 }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        if self.spill.bucket_len(self.last_page) > self.page_bytes {
            self.last_page += 1;
        }
        self.len += 1;
        self.spill.push(self.last_page, |out| pack_bytes(out, record))
    }
}

impl Cursor {
    pub fn new(budget: &Budget) -> Self {
        Cursor { page: Buffer::new(budget), offset: 0, next_page: 0 }
    }

    /// The next record of `list`, which must be the same at every call.
    pub fn next(&mut self, list: &RecordList) -> Result<Option<&[u8]>> {
        self.page.budget().check_cancelled()?;
        if self.offset == self.page.len() {
            self.page.clear();
            self.offset = 0;
            list.spill.read(self.next_page, &mut |records| self.page.extend_from_slice(std::mem::take(records)))?;
            self.next_page += 1;
        }
        let mut rest = &self.page[self.offset..];
        if rest.is_empty() {
            return Ok(None);
        }
        let record = unpack_bytes(&mut rest)?;
        self.offset = self.page.len() - rest.len();
        Ok(Some(record))
    }
}
