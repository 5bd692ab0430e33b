//! The hybrid of run-length encoding and bit packing, for levels, dictionary keys and booleans.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use super::bits::{self, Unpacked};
use super::cut_short;
use crate::base::varint;
use crate::error::{Result, bail};

/// A position in a page's runs. The page is passed to each call, so that a reader can own both.
#[derive(Clone, Debug, Default)]
pub(crate) struct RleDecoder {
    /// The bytes of the runs after the current one.
    rest: Range<usize>,
    width: u32,
    run: Run,
    /// Values left in the current run.
    left: u64,
}

#[derive(Clone, Copy, Debug)]
enum Run {
    Repeated(u32),
    Packed { start: usize, next: u64 },
}

impl Default for Run {
    fn default() -> Self {
        Run::Repeated(0)
    }
}

impl RleDecoder {
    /// `bytes` must lie in the page, and `width` must fit the type that is read.
    pub fn new(bytes: Range<usize>, width: u32) -> Self {
        RleDecoder { rest: bytes, width, ..Self::default() }
    }

    /// One packed run of `count` values at `start`, with no header.
    pub fn packed(start: usize, count: u64, width: u32) -> Self {
        RleDecoder { rest: 0..0, width, run: Run::Packed { start, next: 0 }, left: count }
    }

    /// Runs led by their length in four bytes, at the start of `bytes`, which moves past them.
    pub fn length_prefixed(page: &[u8], bytes: &mut Range<usize>, width: u32) -> Result<Self> {
        let len = page[bytes.clone()].get(..4).map(LittleEndian::read_u32).ok_or_else(cut_short)? as usize;
        if len > bytes.len() - 4 {
            return Err(cut_short());
        }
        bytes.start += 4 + len;
        Ok(RleDecoder::new(bytes.start - len..bytes.start, width))
    }

    #[inline]
    fn next_run(&mut self, page: &[u8]) -> Result<()> {
        let header = varint::read(&page[..self.rest.end], &mut self.rest.start).ok_or_else(cut_short)?;
        let count = header >> 1;
        let width = u64::from(self.width);
        let start = self.rest.start;
        if count == 0 || count > u64::from(u32::MAX) {
            bail!(Corrupt, "a run has the invalid length {count}");
        }
        let available = self.rest.len() as u64;
        let len = if header & 1 == 1 {
            // Some writers leave out the padding of the last group.
            let len = (count * width).min(available);
            self.left = (len * 8).checked_div(width).unwrap_or(count * 8);
            self.run = Run::Packed { start, next: 0 };
            len
        } else {
            let len = width.div_ceil(8);
            let value = page[self.rest.clone()].get(..len as usize).ok_or_else(cut_short)?;
            let value = value.iter().rev().fold(0, |value, &byte| value << 8 | u32::from(byte));
            if u64::from(value) >> width != 0 {
                bail!(Corrupt, "a run has the value {value}, which is wider than its {width} bits");
            }
            self.left = count;
            self.run = Run::Repeated(value);
            len
        };
        self.rest.start += len as usize;
        Ok(())
    }

    /// Moves past up to `count` values of one run, and returns that run as it was and how many.
    #[inline]
    fn advance(&mut self, page: &[u8], count: usize) -> Result<(Run, usize)> {
        while self.left == 0 {
            self.next_run(page)?;
        }
        let run = self.run;
        let taken = self.left.min(count as u64);
        self.left -= taken;
        if let Run::Packed { next, .. } = &mut self.run {
            *next += taken;
        }
        Ok((run, taken as usize))
    }

    pub fn read<T: Unpacked>(&mut self, page: &[u8], mut out: &mut [T]) -> Result<()> {
        while !out.is_empty() {
            let (run, taken) = self.advance(page, out.len())?;
            let (now, later) = out.split_at_mut(taken);
            match run {
                Run::Repeated(value) => now.fill(T::from_bits(value.into())),
                Run::Packed { start, next } => bits::unpack(&page[start..], self.width, next, now),
            }
            out = later;
        }
        Ok(())
    }

    pub fn skip(&mut self, page: &[u8], mut count: usize) -> Result<()> {
        while count > 0 {
            count -= self.advance(page, count)?.1;
        }
        Ok(())
    }

    /// Moves past the next `count` values if they are all `value` in one run, which is how most columns say "no nulls".
    #[inline]
    pub fn skip_run_of(&mut self, page: &[u8], value: u8, count: usize) -> Result<bool> {
        if self.left == 0 {
            self.next_run(page)?;
        }
        let is_run = matches!(self.run, Run::Repeated(found) if found == u32::from(value)) && self.left >= count as u64;
        if is_run {
            self.left -= count as u64;
        }
        Ok(is_run)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(page: &[u8], width: u32, count: usize) -> Result<Vec<u32>> {
        let mut out = vec![0; count];
        RleDecoder::new(0..page.len(), width).read(page, &mut out).map(|()| out)
    }

    #[test]
    fn the_example_of_the_specification_decodes() {
        let page = [0x03, 0b1000_1000, 0b1100_0110, 0b1111_1010, 0x04, 0x05];
        assert_eq!(read(&page, 3, 10).unwrap(), [0, 1, 2, 3, 4, 5, 6, 7, 5, 5]);
        assert!(read(&page, 3, 11).is_err());
    }

    #[test]
    fn empty_and_overwide_runs_are_errors() {
        assert!(read(&[0x00, 0x00, 0x00], 1, 1).is_err());
        assert!(read(&[0x02, 0x02], 1, 1).is_err());
        assert!(read(&[0x03], 1, 1).is_err());
    }
}
