//! DELTA_BINARY_PACKED, and the two byte-array encodings whose lengths are stored with it.

use std::ops::Range;

use super::{bits, cut_short};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::ByteArrays;
use crate::base::varint;
use crate::error::{Result, bail, error};

#[derive(Clone, Debug)]
pub(crate) struct DeltaIntegers {
    /// The bytes after the current miniblock.
    rest: Range<usize>,
    miniblock_len: u64,
    miniblocks_per_block: usize,
    /// Values not yet returned, and whether the one in the header is among them.
    left: u64,
    at_first: bool,
    previous: i64,
    min_delta: i64,
    /// Where the widths of this block's remaining miniblocks are.
    widths: Range<usize>,
    width: u32,
    bit: u64,
    left_in_miniblock: u64,
}

impl DeltaIntegers {
    pub fn new(page: &[u8], mut rest: Range<usize>) -> Result<Self> {
        let mut number = || varint::read(&page[..rest.end], &mut rest.start).ok_or_else(cut_short);
        let block_len = number()?;
        let miniblocks = number()?;
        let left = number()?;
        let first = number()?;
        let miniblock_len = block_len.checked_div(miniblocks).unwrap_or(0);
        if miniblock_len == 0 || miniblock_len % 8 != 0 || block_len % miniblocks != 0 || block_len > u32::MAX.into() {
            bail!(Corrupt, "a delta block of {block_len} values cannot have {miniblocks} miniblocks");
        }
        Ok(DeltaIntegers {
            rest,
            miniblock_len,
            miniblocks_per_block: miniblocks as usize,
            left,
            at_first: true,
            previous: varint::unzigzag(first),
            min_delta: 0,
            widths: 0..0,
            width: 0,
            bit: 0,
            left_in_miniblock: 0,
        })
    }

    fn next_miniblock(&mut self, page: &[u8]) -> Result<()> {
        if self.widths.is_empty() {
            let min_delta = varint::read(&page[..self.rest.end], &mut self.rest.start).ok_or_else(cut_short)?;
            self.min_delta = varint::unzigzag(min_delta);
            if self.miniblocks_per_block > self.rest.len() {
                return Err(cut_short());
            }
            self.widths = self.rest.start..self.rest.start + self.miniblocks_per_block;
            self.rest.start = self.widths.end;
        }
        self.width = page[self.widths.start].into();
        self.widths.start += 1;
        if self.width > 64 {
            bail!(Corrupt, "a delta miniblock is {} bits wide", self.width);
        }
        self.left_in_miniblock = self.miniblock_len.min(self.left);
        let available = self.rest.len() as u64;
        if (self.left_in_miniblock * u64::from(self.width)).div_ceil(8) > available {
            return Err(cut_short());
        }
        self.bit = self.rest.start as u64 * 8;
        self.rest.start += (self.miniblock_len / 8 * u64::from(self.width)).min(available) as usize;
        Ok(())
    }

    /// The next integer. Sums wrap, so the low half is right for 32-bit columns too.
    #[inline]
    pub fn next(&mut self, page: &[u8]) -> Result<i64> {
        if self.left == 0 {
            return Err(cut_short());
        }
        if !std::mem::take(&mut self.at_first) {
            if self.left_in_miniblock == 0 {
                self.next_miniblock(page)?;
            }
            let delta = bits::get(page, self.bit, self.width) as i64;
            self.bit += u64::from(self.width);
            self.left_in_miniblock -= 1;
            self.previous = self.previous.wrapping_add(self.min_delta).wrapping_add(delta);
        }
        self.left -= 1;
        Ok(self.previous)
    }

    fn next_length(&mut self, page: &[u8]) -> Result<usize> {
        usize::try_from(self.next(page)? as i32).map_err(|_| error!(Corrupt, "a value has a negative length"))
    }

    /// The bytes that follow all the integers. Every miniblock costs a byte, so this takes linear time.
    fn following(mut self, page: &[u8]) -> Result<Range<usize>> {
        self.left = self.left.saturating_sub(1);
        while self.left > 0 {
            self.next_miniblock(page)?;
            self.left -= self.left_in_miniblock;
        }
        Ok(self.rest)
    }
}

/// DELTA_LENGTH_BYTE_ARRAY, or DELTA_BYTE_ARRAY, where each value also repeats a prefix of the one before.
#[derive(Debug)]
pub(crate) struct DeltaByteArrays {
    prefixes: Option<DeltaIntegers>,
    lengths: DeltaIntegers,
    data: Range<usize>,
    previous: Buffer<u8>,
}

impl DeltaByteArrays {
    pub fn new(page: &[u8], mut bytes: Range<usize>, has_prefixes: bool, budget: &Budget) -> Result<Self> {
        let mut integers = || {
            let integers = DeltaIntegers::new(page, bytes.clone())?;
            bytes = integers.clone().following(page)?;
            Ok::<_, crate::Error>(integers)
        };
        let prefixes = if has_prefixes { Some(integers()?) } else { None };
        let lengths = integers()?;
        Ok(DeltaByteArrays { prefixes, lengths, data: bytes, previous: Buffer::new(budget) })
    }

    /// About how many more values fit in `room` bytes.
    pub fn values_within(&self, room: usize) -> usize {
        let average = (self.data.len() as u64 / self.lengths.left.max(1)) as usize;
        let fitting = room / (4 + average + self.previous.len());
        // With prefixes, a few bytes of the page can decode to many.
        if self.prefixes.is_some() { fitting.min(32) } else { fitting }
    }

    pub fn next<'a>(&'a mut self, page: &'a [u8]) -> Result<&'a [u8]> {
        let suffix = page[self.data.clone()].get(..self.lengths.next_length(page)?).ok_or_else(cut_short)?;
        self.data.start += suffix.len();
        let Some(prefixes) = &mut self.prefixes else { return Ok(suffix) };
        let prefix = prefixes.next_length(page)?;
        if prefix > self.previous.len() {
            bail!(Corrupt, "a value shares {prefix} bytes with one of {}", self.previous.len());
        }
        self.previous.truncate(prefix);
        self.previous.extend_from_slice(suffix)?;
        Ok(&self.previous)
    }

    pub fn read(&mut self, page: &[u8], width: Option<usize>, count: usize, out: &mut ByteArrays) -> Result<()> {
        for _ in 0..count {
            let value = self.next(page)?;
            if width.is_some_and(|width| width != value.len()) {
                bail!(Corrupt, "a fixed-length value has the wrong length {}", value.len());
            }
            out.push(value)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_example_of_the_specification_decodes() {
        // One block of eight: first value 7, least delta -2, and the deltas 0 0 0 3 3 3 3 in two bits.
        let page = [8, 1, 8, 14, 3, 2, 0b1100_0000, 0b0011_1111];
        let mut integers = DeltaIntegers::new(&page, 0..page.len()).unwrap();
        assert_eq!([(); 8].map(|()| integers.next(&page).unwrap()), [7, 5, 3, 1, 2, 3, 4, 5]);
        assert!(integers.next(&page).is_err());
    }

    #[test]
    fn impossible_blocks_are_errors() {
        for header in [[0, 0, 1, 0], [8, 0, 1, 0], [8, 3, 1, 0], [4, 1, 1, 0]] {
            assert!(DeltaIntegers::new(&header, 0..4).is_err());
        }
    }
}
