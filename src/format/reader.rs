//! Reads chosen rows of one column chunk as slots.

use std::ops::Range;
use std::sync::Arc;

use super::data_page::{BLOCK, DataPage};
use super::encoding::{Encoding, ValueDecoder};
use super::footer::Footer;
use super::index::{PageLocation, read_locations, usable};
use super::page::{PageHeader, PageKind, PageReader};
use super::schema::LeafColumn;
use super::slots::{Slots, count_level};
use crate::base::budget::{Budget, Buffer};
use crate::base::source::ReadAt;
use crate::base::values::Values;
use crate::error::{Error, Result, bail, error};

/// Dictionary entries up to this long are all counted as the longest of them.
const SHORT_ENTRY: usize = 128;

pub(crate) struct ChunkReader {
    leaf: LeafColumn,
    budget: Budget,
    pages: PageReader,
    page: DataPage,
    /// Slots in the pages after the current one.
    slots_ahead: u64,
    rows: u64,
    /// The next row to start.
    position: u64,
    /// Repetition levels are decoded ahead, since only the next one tells that a row has ended.
    rep: Buffer<u8>,
    rep_used: usize,
    /// Known only for a column in a list, where nothing else tells how many rows a page has.
    locations: Buffer<PageLocation>,
    /// The first page that was skipped by the page index alone, since the last page that was decoded.
    passed: Option<Passed>,
    /// Read when a page first needs it.
    dictionary_page: Option<PageHeader>,
    dictionary: Option<Values>,
    entries: EntrySizes,
    pending: Slots,
    pending_rows: usize,
    /// Reading stops at the first row boundary past this many bytes.
    byte_target: usize,
}

/// Where to start again if the page index turns out to be wrong.
struct Passed {
    offset: u64,
    position: u64,
    slots_ahead: u64,
}

/// What is kept of a dictionary once it has been handed on.
struct EntrySizes {
    count: usize,
    longest: usize,
    /// Only where some entry is long.
    lengths: Buffer<u32>,
}

impl EntrySizes {
    /// About the bytes of the entries that the keys stand for.
    fn bytes_of(&self, keys: &[u32]) -> usize {
        if self.lengths.is_empty() {
            return keys.len() * self.longest;
        }
        keys.iter()
            .filter_map(|&key| self.lengths.get(key as usize))
            .fold(0, |sum, &len| sum.saturating_add(len as usize))
    }
}

impl ChunkReader {
    /// `will_skip` says that the page index is worth reading.
    pub fn new(
        source: &Arc<dyn ReadAt>,
        footer: &Footer,
        (row_group, leaf): (usize, usize),
        will_skip: bool,
        byte_target: usize,
        budget: &Budget,
    ) -> Result<Self> {
        let chunk = footer.chunk(row_group, leaf)?;
        let rows = footer.row_groups[row_group].rows;
        let leaf = footer.leaves[leaf];
        if chunk.slots < rows || (leaf.max_rep == 0 && chunk.slots > rows) {
            bail!(Corrupt, "the column has {} values for {rows} rows", chunk.slots);
        }
        let mut locations = None;
        if will_skip && leaf.max_rep > 0 {
            locations = usable(read_locations(&**source, &chunk, rows, budget))?;
        }
        Ok(ChunkReader {
            leaf,
            budget: budget.clone(),
            pages: PageReader::of_chunk(source, footer, &chunk, budget),
            page: DataPage::empty(leaf, budget),
            slots_ahead: chunk.slots,
            rows,
            position: 0,
            rep: Buffer::new(budget),
            rep_used: 0,
            locations: locations.unwrap_or_else(|| Buffer::new(budget)),
            passed: None,
            dictionary_page: None,
            dictionary: None,
            entries: EntrySizes { count: 0, longest: 0, lengths: Buffer::new(budget) },
            pending: Slots::new(leaf, budget),
            pending_rows: 0,
            byte_target,
        })
    }

    /// Decodes further rows of `ranges`, which ascend, until `wanted` are pending or they exceed the byte target.
    /// Returns how many are pending.
    pub fn fill(&mut self, ranges: &[Range<u64>], wanted: usize) -> Result<usize> {
        let first = ranges.partition_point(|range| range.end <= self.position);
        for range in &ranges[first..] {
            if self.pending_rows >= wanted || self.is_full() {
                break;
            }
            self.advance(range.start.saturating_sub(self.position), false)?;
            let before = self.position;
            self.advance((range.end - before).min((wanted - self.pending_rows) as u64), true)?;
            self.pending_rows += (self.position - before) as usize;
        }
        Ok(self.pending_rows)
    }

    /// Removes the first `rows` pending rows.
    pub fn take(&mut self, rows: usize) -> Result<Slots> {
        self.pending_rows -= rows;
        if self.pending_rows == 0 {
            return Ok(std::mem::replace(&mut self.pending, Slots::new(self.leaf, &self.budget)));
        }
        self.pending.take_front(rows, self.leaf.max_def, |keys| self.entries.bytes_of(keys))
    }

    /// Hands over the dictionary, only once. It is ready before the first slots that have keys.
    pub fn take_dictionary(&mut self) -> Option<Values> {
        self.dictionary.take()
    }

    fn is_full(&self) -> bool {
        self.pending.heap_bytes() > self.byte_target
    }

    /// Keeps or skips up to `rows` rows; fewer only if those kept exceed the byte target.
    fn advance(&mut self, rows: u64, keep: bool) -> Result<()> {
        let end = self.position + rows;
        if rows == 0 {
            return Ok(());
        }
        if self.leaf.max_rep == 0 { self.advance_flat(end, keep) } else { self.advance_repeated(end, keep) }
    }

    fn advance_flat(&mut self, end: u64, keep: bool) -> Result<()> {
        while self.position < end {
            if self.page.left == 0 {
                self.next_page(if keep { self.position } else { end })?;
                continue;
            }
            let count = (end - self.position).min(self.page.left.min(self.step(keep)) as u64);
            self.consume(count as usize, keep)?;
            self.position += count;
            if keep && self.is_full() {
                break;
            }
        }
        Ok(())
    }

    fn advance_repeated(&mut self, mut end: u64, keep: bool) -> Result<()> {
        let start = self.position;
        loop {
            if self.page.left == 0 {
                if self.slots_ahead == 0 && self.position == end {
                    break;
                }
                self.next_page(if keep { self.position } else { end })?;
                continue;
            }
            if self.rep_used == self.rep.len() {
                self.refill_rep()?;
            }
            let ahead = &self.rep[self.rep_used..];
            let (count, started) = take_rows(&ahead[..ahead.len().min(self.step(keep))], end - self.position);
            if count == 0 {
                break;
            }
            if self.position == start && ahead[0] != 0 {
                bail!(Corrupt, "a page starts inside a row that has not begun");
            }
            if keep {
                self.pending.rep.extend_from_slice(&ahead[..count])?;
            }
            self.rep_used += count;
            self.consume(count, keep)?;
            self.position += started;
            if keep && self.is_full() {
                end = self.position;
            }
        }
        if self.position == self.rows && (self.page.left > 0 || self.slots_ahead > 0) {
            bail!(Corrupt, "the column has more than the row group's {} rows", self.rows);
        }
        Ok(())
    }

    fn refill_rep(&mut self) -> Result<()> {
        self.rep.clear();
        self.rep_used = 0;
        self.page.read_rep(self.rep.extend_zeroed(self.page.left.min(BLOCK))?)
    }

    /// How many slots can be taken before their size is looked at again.
    fn step(&self, keep: bool) -> usize {
        if keep && self.page.has_keys() {
            (self.byte_target / self.entries.longest.max(1)).clamp(1, BLOCK)
        } else if keep && self.page.repeats_prefixes() {
            32
        } else {
            BLOCK
        }
    }

    fn consume(&mut self, count: usize, keep: bool) -> Result<()> {
        if !keep {
            // Skipped slots count as decoded, since a few bytes can hold two billion levels.
            self.budget.count_decoded(count)?;
            return self.page.skip(count);
        }
        let keys = self.page.read(count, &mut self.pending)?;
        // Looks for a key past the dictionary. The sign bits are flipped, since only signed comparisons vectorise everywhere.
        let limit = (self.entries.count as i32) ^ i32::MIN;
        if keys.iter().fold(0, |found, &key| found | -i32::from((key as i32) ^ i32::MIN >= limit)) != 0 {
            bail!(Corrupt, "a key points past the dictionary's {} entries", self.entries.count);
        }
        let bytes = self.entries.bytes_of(keys);
        self.pending.keyed_bytes = self.pending.keyed_bytes.saturating_add(bytes);
        Ok(())
    }

    /// Moves on by one page. A data page that ends at or before the row `skip_to` is passed without being read.
    fn next_page(&mut self, skip_to: u64) -> Result<()> {
        if self.slots_ahead == 0 {
            bail!(Corrupt, "the column ends after {} of {} rows", self.position, self.rows);
        }
        self.budget.check_cancelled()?;
        let header = self.pages.next_header()?;
        match header.kind {
            PageKind::Dictionary if self.dictionary_page.is_some() || self.entries.count > 0 => {
                let damage = error!(Corrupt, "the column has a second dictionary at byte {}", header.offset);
                return Err(damage.with_page_offset(header.offset));
            }
            PageKind::Dictionary => self.dictionary_page = Some(header),
            _ if header.slots == 0 => {}
            _ => {
                self.slots_ahead =
                    self.slots_ahead.checked_sub(header.slots).ok_or_else(|| too_many_values(&header))?;
                if self.leaf.max_rep == 0 && self.position + header.slots <= skip_to {
                    self.position += header.slots;
                } else if self.locations.is_empty() {
                    self.load(&header)?;
                } else {
                    self.enter_indexed(&header, skip_to)?;
                }
            }
        }
        Ok(())
    }

    /// Passes or loads a page of a column in a list. The index is given up as soon as a page contradicts it.
    fn enter_indexed(&mut self, header: &PageHeader, skip_to: u64) -> Result<()> {
        let found = self.locations.binary_search_by_key(&header.offset, |page| page.offset);
        let listed = found.ok().map(|at| self.locations[at].rows.clone());
        let rows = listed.filter(|rows| rows.start == self.position).map_or(0, |rows| rows.end - rows.start);
        // The last page is never passed, since nothing would follow to confirm the index.
        if (1..=header.slots).contains(&rows) && self.position + rows <= skip_to && self.slots_ahead > 0 {
            let slots_ahead = self.slots_ahead + header.slots;
            self.passed.get_or_insert(Passed { offset: header.offset, position: self.position, slots_ahead });
            self.position += rows;
            return Ok(());
        }
        self.load(header)?;
        let passed = self.passed.take();
        if self.page.whole_rows()? == Some(rows) {
            return Ok(());
        }
        self.locations.clear();
        if let Some(passed) = passed {
            self.pages.rewind(passed.offset);
            self.page.left = 0;
            self.position = passed.position;
            self.slots_ahead = passed.slots_ahead;
        }
        Ok(())
    }

    fn load(&mut self, header: &PageHeader) -> Result<()> {
        if matches!(header.encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)
            && let Some(dictionary) = self.dictionary_page.take()
        {
            self.load_dictionary(&dictionary)?;
        }
        self.page.load(&mut self.pages, header)
    }

    fn load_dictionary(&mut self, header: &PageHeader) -> Result<()> {
        if !matches!(header.encoding, Encoding::PLAIN | Encoding::PLAIN_DICTIONARY) {
            bail!(Unsupported, "a dictionary with the encoding {} is not supported", header.encoding);
        }
        let physical = self.leaf.physical;
        let count = header.slots as usize;
        let mut bytes = Buffer::new(&self.budget);
        let mut values = physical.empty_values(&self.budget);
        let len = self.pages.read_body(header, &mut bytes)?;
        if count > 0 {
            let mut decoder = ValueDecoder::new(&bytes, 0..len, Encoding::PLAIN, physical, &self.budget)?;
            decoder.read(&bytes, physical, count, &mut values)?;
        }
        self.entries.count = count;
        if let Some(entries) = values.byte_view() {
            self.entries.longest = entries.iter().map(<[u8]>::len).max().unwrap_or(0);
            if self.entries.longest > SHORT_ENTRY {
                self.entries.lengths.extend(entries.iter().map(|entry| entry.len() as u32))?;
            }
        }
        self.dictionary = Some(values);
        Ok(())
    }
}

#[cold]
fn too_many_values(header: &PageHeader) -> Error {
    error!(Corrupt, "the page at byte {} has more values than its column", header.offset)
        .with_page_offset(header.offset)
}

/// How many of the levels finish the current row and make up to `rows` more, and how many rows they start.
fn take_rows(rep: &[u8], rows: u64) -> (usize, u64) {
    let mut taken = 0;
    let mut started = 0;
    for block in rep.chunks(64) {
        let starts = count_level(block, 0) as u64;
        if started + starts > rows {
            let mut starts = block.iter().enumerate().filter(|(_, level)| **level == 0);
            return (taken + starts.nth((rows - started) as usize).map_or(0, |(at, _)| at), rows);
        }
        taken += block.len();
        started += starts;
    }
    (taken, started)
}
