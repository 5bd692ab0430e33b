//! Decodes the levels and values of one data page into slots.

use std::ops::Range;

use super::dictionary::Dictionary;
use super::encoding::rle::RleDecoder;
use super::encoding::{Encoding, ValueDecoder, bits, cut_short, plain};
use super::page::{PageHeader, PageKind, PageReader, Pass};
use super::schema::LeafColumn;
use super::slots::{IN_PLACE, Slots, count_level};
use crate::base::budget::{Budget, Buffer};
use crate::error::{Result, bail};

/// The most slots that are decoded in one go.
pub(crate) const BLOCK: usize = 4096;
/// Byte arrays of this average length are taken to be all alike.
const SHORT_VALUE: usize = 64;

pub(crate) struct DataPage {
    leaf: LeafColumn,
    /// The decompressed page. The buffer is reused, so bytes of an earlier page may follow.
    bytes: Buffer<u8>,
    header: Option<PageHeader>,
    /// The bytes have been freed. The decoders hold only positions, so they go on once the page is read again.
    is_released: bool,
    /// Slots whose definition level has not been read.
    pub left: usize,
    def: RleDecoder,
    rep: RleDecoder,
    values: ValueDecoder,
    skipped_levels: Buffer<u8>,
}

impl DataPage {
    pub fn empty(leaf: LeafColumn, budget: &Budget) -> Self {
        let def = RleDecoder::default();
        let rep = RleDecoder::default();
        let values = ValueDecoder::Plain(0..0);
        DataPage {
            leaf,
            bytes: Buffer::new(budget),
            header: None,
            is_released: false,
            left: 0,
            def,
            rep,
            values,
            skipped_levels: Buffer::new(budget),
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.bytes.len()
    }

    pub fn release(&mut self) {
        self.bytes.take();
        self.is_released = true;
    }

    pub fn is_released(&self) -> bool {
        self.is_released
    }

    /// The page, if it was released before its last slot.
    pub fn unfinished(&self) -> Option<PageHeader> {
        if self.is_released && self.left > 0 { self.header.clone() } else { None }
    }

    pub fn load(&mut self, pages: &mut PageReader, header: &PageHeader, pass: Pass) -> Result<()> {
        let Pass::Again = pass else { return self.start(pages, header, pass) };
        let left = self.left;
        let def = self.def.clone();
        let rep = self.rep.clone();
        let values = std::mem::replace(&mut self.values, ValueDecoder::Plain(0..0));
        self.start(pages, header, pass)?;
        self.left = left;
        self.def = def;
        self.rep = rep;
        self.values = values;
        Ok(())
    }

    fn start(&mut self, pages: &mut PageReader, header: &PageHeader, pass: Pass) -> Result<()> {
        let mut rest = 0..pages.read_body(header, pass, &mut self.bytes)?;
        self.left = header.slots as usize;
        self.header = Some(header.clone());
        self.is_released = false;
        let LeafColumn { max_def, max_rep, physical } = self.leaf;
        match header.kind {
            PageKind::DataV1 { def_encoding, rep_encoding } => {
                self.rep = self.levels_v1(&mut rest, rep_encoding, max_rep)?;
                self.def = self.levels_v1(&mut rest, def_encoding, max_def)?;
            }
            PageKind::DataV2 { rep_len, def_len, .. } => {
                rest.start = (rep_len + def_len) as usize;
                self.rep = RleDecoder::new(0..rep_len as usize, bits::width_of(max_rep.into()));
                self.def = RleDecoder::new(rep_len as usize..rest.start, bits::width_of(max_def.into()));
            }
            PageKind::Dictionary | PageKind::Other => {}
        }
        self.values = ValueDecoder::new(&self.bytes, rest, header.encoding, physical, self.bytes.budget())?;
        Ok(())
    }

    fn levels_v1(&mut self, rest: &mut Range<usize>, encoding: Encoding, max: u8) -> Result<RleDecoder> {
        let width = bits::width_of(max.into());
        match encoding {
            _ if max == 0 => Ok(RleDecoder::default()),
            Encoding::RLE => RleDecoder::length_prefixed(&self.bytes, rest, width),
            Encoding::BIT_PACKED => {
                let start = rest.start;
                let len = (self.left as u64 * u64::from(width)).div_ceil(8) as usize;
                repack_low_bit_first(self.bytes[rest.clone()].get_mut(..len).ok_or_else(cut_short)?, width);
                rest.start += len;
                Ok(RleDecoder::packed(start, self.left as u64, width))
            }
            other => bail!(Corrupt, "levels cannot have the encoding {other}"),
        }
    }

    /// About how many of the next `wanted` slots fit in `room` bytes; at least one.
    pub fn slots_within(&self, wanted: usize, room: usize, dictionary: &Dictionary) -> usize {
        let fitting = match (&self.values, self.leaf.physical.width()) {
            (ValueDecoder::Keys(_), _) => room / dictionary.widest_slot().max(1),
            (ValueDecoder::DeltaByteArrays(arrays), _) => arrays.values_within(room),
            // Short values are not worth a walk over their lengths.
            (ValueDecoder::Plain(rest), None) if rest.len() > room && rest.len() / SHORT_VALUE > self.left => {
                plain::arrays_within(&self.bytes[rest.clone()], wanted, room)
            }
            (ValueDecoder::Plain(rest), None) => room / (rest.len() / self.left.max(1)).max(1),
            (_, width) => room / width.unwrap_or(1).max(1),
        };
        fitting.min(wanted).max(1)
    }

    /// The rows in a page that was just loaded, unless it starts inside one.
    pub fn whole_rows(&self) -> Result<Option<u64>> {
        let mut decoder = self.rep.clone();
        let mut block = [0; BLOCK];
        let mut rows = 0;
        for start in (0..self.left).step_by(BLOCK) {
            let levels = &mut block[..BLOCK.min(self.left - start)];
            self.bytes.budget().count_decoded(levels.len())?;
            decoder.read(&self.bytes, levels)?;
            if start == 0 && levels[0] != 0 {
                return Ok(None);
            }
            rows += count_level(levels, 0) as u64;
        }
        Ok(Some(rows))
    }

    pub fn read_rep(&mut self, out: &mut [u8]) -> Result<()> {
        self.rep.read(&self.bytes, out)?;
        check_levels(out, self.leaf.max_rep)
    }

    /// Appends all of `count` slots but their repetition levels.
    pub fn read(&mut self, count: usize, dictionary: &Dictionary, out: &mut Slots) -> Result<()> {
        let max_def = self.leaf.max_def;
        let present = if self.skip_if_all_present(count)? {
            if !out.def.is_empty() {
                out.def.extend_filled(max_def, count)?;
            }
            count
        } else {
            out.def.extend_filled(max_def, out.len - out.def.len())?;
            let levels = out.def.extend_zeroed(count)?;
            self.def.read(&self.bytes, levels)?;
            check_levels(levels, max_def)?;
            count_level(levels, max_def)
        };
        out.len += count;
        match &mut self.values {
            _ if present == 0 => {}
            ValueDecoder::Keys(runs) if !dictionary.is_shared() => {
                return dictionary.copy_entries(runs, &self.bytes, present, &mut out.values);
            }
            ValueDecoder::Keys(runs) => {
                if out.keys.is_empty() {
                    out.keys.extend_filled(IN_PLACE, out.values.len())?;
                }
                let keys = out.keys.extend_zeroed(present)?;
                runs.read(&self.bytes, keys)?;
                dictionary.check_keys(keys)?;
                out.keyed_bytes = out.keyed_bytes.saturating_add(dictionary.bytes_of(keys));
                return Ok(());
            }
            values => {
                values.read(&self.bytes, self.leaf.physical, present, &mut out.values)?;
                if !out.keys.is_empty() {
                    out.keys.extend_filled(IN_PLACE, present)?;
                }
            }
        }
        // Refuses bytes left over, since a checksum does not cover the header, where one flipped bit turns keys into plain
        // values. Pages without a checksum are spared: some of their writers pad them.
        let has_leftovers = self.left == 0 && matches!(&self.values, ValueDecoder::Plain(rest) if !rest.is_empty());
        if has_leftovers && self.header.as_ref().is_some_and(|header| header.crc.is_some()) {
            bail!(Corrupt, "a page has more bytes than its header accounts for");
        }
        Ok(())
    }

    pub fn skip(&mut self, count: usize) -> Result<()> {
        let present = if self.skip_if_all_present(count)? {
            count
        } else {
            let levels = self.skipped_levels.scratch(count)?;
            self.def.read(&self.bytes, levels)?;
            count_level(levels, self.leaf.max_def)
        };
        self.values.skip(&self.bytes, self.leaf.physical, present)
    }

    #[inline]
    fn skip_if_all_present(&mut self, count: usize) -> Result<bool> {
        self.left -= count;
        Ok(self.leaf.max_def == 0 || self.def.skip_run_of(&self.bytes, self.leaf.max_def, count)?)
    }
}

#[inline]
fn check_levels(levels: &[u8], max: u8) -> Result<()> {
    match levels.iter().copied().fold(0, u8::max) {
        highest if highest > max => bail!(Corrupt, "a level is {highest} where the schema allows {max}"),
        _ => Ok(()),
    }
}

/// The old BIT_PACKED encoding fills bytes from the high bit. Eight levels take `width` bytes in either order.
fn repack_low_bit_first(bytes: &mut [u8], width: u32) {
    for group in bytes.chunks_mut(width as usize) {
        let mut word = [0; 8];
        word[..group.len()].copy_from_slice(group);
        let level = |index: u32| u64::from_be_bytes(word) << (index * width) >> (64 - width);
        let repacked = (0..8).fold(0, |repacked, index| repacked | level(index) << (index * width));
        group.copy_from_slice(&repacked.to_le_bytes()[..group.len()]);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_two_packings_of_the_specification_agree() {
        let mut bytes = [0b0000_0101, 0b0011_1001, 0b0111_0111];
        super::repack_low_bit_first(&mut bytes, 3);
        assert_eq!(bytes, [0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }
}
