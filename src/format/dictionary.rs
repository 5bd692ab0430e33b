//! The dictionary of one column chunk, held only while its pages are being read.
//!
//! A small one is shared: it is decoded and handed on, and slots carry keys into it. A large one stays here as the bytes
//! of its page, and slots get copies of its entries. No batch then keeps it alive, so it can be freed at any time.

use super::encoding::rle::RleDecoder;
use super::encoding::{Encoding, ValueDecoder, plain};
use super::page::{PageHeader, PageReader, Pass};
use super::schema::Physical;
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::{Error, Result, bail, error};

/// Entries up to this long are all counted as the longest of them.
const SHORT_ENTRY: usize = 128;

pub(super) struct Dictionary {
    physical: Physical,
    /// The page is read when a data page first needs it.
    header: Option<PageHeader>,
    is_shared: bool,
    is_loaded: bool,
    times_read: usize,
    count: usize,
    longest: usize,
    /// The shared entries, until they are handed on.
    decoded: Option<Values>,
    /// The length of each shared entry, if some entry is long.
    lengths: Buffer<u32>,
    /// The page of a dictionary that is not shared, and where each byte array starts in it and the last ends.
    bytes: Buffer<u8>,
    starts: Buffer<u32>,
}

impl Dictionary {
    pub fn absent(physical: Physical, budget: &Budget) -> Self {
        Dictionary {
            physical,
            header: None,
            is_shared: true,
            is_loaded: false,
            times_read: 0,
            count: 0,
            longest: 0,
            decoded: None,
            lengths: Buffer::new(budget),
            bytes: Buffer::new(budget),
            starts: Buffer::new(budget),
        }
    }

    /// Notes where the page is. It will be shared if it has at most `most_shared` bytes.
    pub fn announce(&mut self, header: PageHeader, most_shared: usize) -> Result<()> {
        if self.header.is_some() {
            let damage = error!(Corrupt, "the column has a second dictionary at byte {}", header.offset);
            return Err(damage.with_page_offset(header.offset));
        }
        self.is_shared = header.len() <= most_shared || self.physical == Physical::Boolean;
        self.header = Some(header);
        Ok(())
    }

    pub fn is_shared(&self) -> bool {
        self.is_shared
    }

    pub fn is_loaded(&self) -> bool {
        self.is_loaded
    }

    /// About the bytes that it takes, here or in batches.
    pub fn heap_bytes(&self) -> usize {
        match &self.header {
            Some(header) if self.is_loaded => header.len() + 4 * (self.starts.len() + self.lengths.len()),
            _ => 0,
        }
    }

    /// The most bytes that one key adds to slots.
    pub fn widest_slot(&self) -> usize {
        if self.is_shared { 4 + self.longest } else { self.physical.width().unwrap_or(4 + self.longest) }
    }

    pub fn take_shared(&mut self) -> Option<Values> {
        self.decoded.take()
    }

    /// Does nothing if it is loaded, or if the chunk has none.
    pub fn load(&mut self, pages: &mut PageReader) -> Result<()> {
        let Some(header) = &self.header else { return Ok(()) };
        if self.is_loaded {
            return Ok(());
        }
        if !matches!(header.encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY) {
            bail!(Unsupported, "a dictionary with the encoding {} is not supported", header.encoding);
        }
        let pass = if self.times_read == 0 { Pass::First } else { Pass::Again };
        let len = pages.read_body(header, pass, &mut self.bytes)?;
        self.count = header.slots as usize;
        self.times_read += 1;
        self.is_loaded = true;
        if self.is_shared { self.decode(len) } else { self.index(len) }
    }

    fn decode(&mut self, len: usize) -> Result<()> {
        let bytes = self.bytes.take();
        let mut values = self.physical.empty_values(bytes.budget());
        if self.count > 0 {
            let mut decoder = ValueDecoder::new(&bytes, 0..len, Encoding::PLAIN, self.physical, bytes.budget())?;
            decoder.read(&bytes, self.physical, self.count, &mut values)?;
        }
        if let Some(entries) = values.byte_view() {
            self.longest = entries.iter().map(<[u8]>::len).max().unwrap_or(0);
            self.lengths.clear();
            if self.longest > SHORT_ENTRY {
                self.lengths.extend(entries.iter().map(|entry| entry.len() as u32))?;
            }
        }
        self.decoded = Some(values);
        Ok(())
    }

    /// Checks that the page has all its entries, and finds those of varying length.
    fn index(&mut self, len: usize) -> Result<()> {
        plain::skip(&self.bytes, &mut (0..len), self.physical, self.count)?;
        if self.physical.width().is_some() {
            return Ok(());
        }
        let starts = self.starts.room(self.count + 1)?;
        let mut rest = 0..len;
        starts.push(0);
        for _ in 0..self.count {
            let start = rest.start;
            plain::skip(&self.bytes, &mut rest, self.physical, 1)?;
            starts.push(rest.start as u32);
            self.longest = self.longest.max(rest.start - start - 4);
        }
        Ok(())
    }

    /// Frees a dictionary that is not shared.
    pub fn release(&mut self) {
        if !self.is_shared {
            self.is_loaded = false;
            self.bytes.take();
            self.starts.take();
        }
    }

    /// Called at a page without keys. Writers do not return to a dictionary, so a shared one that proved otherwise is kept.
    pub fn leave(&mut self) {
        self.release();
        if self.times_read == 1 {
            self.is_loaded = false;
        }
    }

    pub fn check_keys(&self, keys: &[u32]) -> Result<()> {
        // The sign bits are flipped, since only signed comparisons vectorise everywhere.
        let limit = (self.count as i32) ^ i32::MIN;
        if keys.iter().fold(0, |found, &key| found | -i32::from((key as i32) ^ i32::MIN >= limit)) != 0 {
            return Err(self.key_past_the_end());
        }
        Ok(())
    }

    #[cold]
    fn key_past_the_end(&self) -> Error {
        error!(Corrupt, "a key points past the dictionary's {} entries", self.count)
    }

    /// About the bytes of the shared entries that the keys stand for.
    pub fn bytes_of(&self, keys: &[u32]) -> usize {
        if self.lengths.is_empty() {
            return keys.len() * self.longest;
        }
        keys.iter()
            .filter_map(|&key| self.lengths.get(key as usize))
            .fold(0, |sum, &len| sum.saturating_add(len as usize))
    }

    /// Appends the entries of the next `count` keys, from a dictionary that is not shared.
    pub fn copy_entries(&self, runs: &mut RleDecoder, page: &[u8], count: usize, out: &mut Values) -> Result<()> {
        let mut block = [0u32; 256];
        let mut gathered = [0; 8 * 256];
        for done in (0..count).step_by(block.len()) {
            let keys = &mut block[..(count - done).min(256)];
            runs.read(page, keys)?;
            self.check_keys(keys)?;
            if let Values::Bytes(arrays) = out {
                keys.iter().try_for_each(|&key| arrays.push(self.entry(key as usize)))?;
                continue;
            }
            let len = match self.physical.width() {
                Some(4) => gather::<4>(&self.bytes, keys, &mut gathered),
                _ => gather::<8>(&self.bytes, keys, &mut gathered),
            };
            plain::read(&gathered, &mut (0..len), self.physical, keys.len(), out)?;
        }
        Ok(())
    }

    fn entry(&self, key: usize) -> &[u8] {
        match self.physical.width() {
            Some(width) => &self.bytes[key * width..][..width],
            None => &self.bytes[self.starts[key] as usize + 4..self.starts[key + 1] as usize],
        }
    }
}

/// Copies the numbers of the keys to the start of `out`, and returns their bytes in all.
fn gather<const WIDTH: usize>(entries: &[u8], keys: &[u32], out: &mut [u8]) -> usize {
    let entries = entries.as_chunks::<WIDTH>().0;
    for (place, &key) in out.as_chunks_mut().0.iter_mut().zip(keys) {
        *place = entries[key as usize];
    }
    keys.len() * WIDTH
}
