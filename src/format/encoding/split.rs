//! BYTE_STREAM_SPLIT: the first bytes of all values, then all their second bytes, and so on.

use std::ops::Range;

use super::{cut_short, plain};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::{Result, bail};
use crate::format::schema::Physical;

#[derive(Debug)]
pub(crate) struct SplitDecoder {
    start: usize,
    width: usize,
    /// The values not yet read. The end is also the length of each stream.
    unread: Range<usize>,
    joined: Buffer<u8>,
}

impl SplitDecoder {
    pub fn new(bytes: Range<usize>, width: usize, budget: &Budget) -> Result<Self> {
        if width == 0 || !bytes.len().is_multiple_of(width) {
            bail!(Corrupt, "{} bytes do not split into values of {width}", bytes.len());
        }
        Ok(SplitDecoder { start: bytes.start, width, unread: 0..bytes.len() / width, joined: Buffer::new(budget) })
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        if count > self.unread.len() {
            return Err(cut_short());
        }
        self.unread.start += count;
        Ok(())
    }

    pub fn read(&mut self, page: &[u8], physical: Physical, count: usize, out: &mut Values) -> Result<()> {
        let first = self.start + self.unread.start;
        self.skip(count)?;
        self.joined.clear();
        let joined = self.joined.extend_zeroed(count * self.width)?;
        for byte in 0..self.width {
            let stream = &page[first + byte * self.unread.end..][..count];
            joined.chunks_exact_mut(self.width).zip(stream).for_each(|(value, &part)| value[byte] = part);
        }
        plain::read(joined, &mut (0..joined.len()), physical, count, out)
    }
}
