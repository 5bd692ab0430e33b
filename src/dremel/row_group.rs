//! Reads chosen rows of one row group as batches.

use std::ops::Range;
use std::sync::Arc;

use super::assemble::{LeafSlots, assemble};
use super::convert::Conversion;
use super::file::FileReader;
use super::shape::Shape;
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::base::source::{ReadAt, read_ahead};
use crate::error::{Context, Result, bail};
use crate::format::reader::ChunkReader;
use crate::format::slots::{IN_PLACE, Slots};
use crate::value::batch::Batch;
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, Entries, Keys};
use crate::value::view::scalar;

/// A batch has about this many values, so that it and its text stay in the processor's cache.
const VALUES_PER_BATCH: usize = 48 << 10;
/// A batch of long values is cut at about this many bytes.
const BYTES_PER_BATCH: usize = 8 << 20;
/// Only a caller that wants few rows gets shorter batches, and a dictionary and one page are likely to be enough for it.
const FEWEST_BATCH_ROWS: usize = 256;
const FIRST_PAGES_BYTES: u64 = 2 << 20;

/// The batches of one row group. Nothing is read until the first batch is asked for.
pub(crate) struct RowGroupReader {
    file: FileReader,
    shape: Arc<Shape>,
    index: usize,
    leaves: Vec<LeafReader>,
    /// The rows to read, and how many of them are left.
    ranges: Buffer<Range<u64>>,
    left: u64,
    batch_rows: usize,
    /// Lower than `batch_rows` after a batch that was cut by its bytes.
    next_rows: usize,
}

pub(super) struct LeafReader {
    pub chunk: ChunkReader,
    dictionary: Option<Arc<Entries>>,
}

impl RowGroupReader {
    /// Selects no rows yet.
    pub fn new(file: &FileReader, shape: &Arc<Shape>, index: usize) -> Self {
        let batch_rows = (VALUES_PER_BATCH / shape.leaves.len().max(1)).clamp(FEWEST_BATCH_ROWS, 8192);
        let batch_rows = batch_rows.min(BYTES_PER_BATCH / shape.constant_bytes().max(1)).max(1);
        RowGroupReader {
            file: file.clone(),
            shape: shape.clone(),
            index,
            leaves: Vec::new(),
            ranges: Buffer::new(file.budget()),
            left: 0,
            batch_rows,
            next_rows: batch_rows,
        }
    }

    /// Makes batches no longer than this, for a caller that wants few rows.
    pub fn limit_batches(&mut self, rows: u64) {
        self.batch_rows = (self.batch_rows as u64).min(rows.max(1)) as usize;
        self.next_rows = self.batch_rows;
    }

    /// Sets the rows to read next, once those before are read. The ranges ascend, are not empty, and lie in the group.
    pub fn select(&mut self, ranges: &[Range<u64>]) -> Result<()> {
        self.left = ranges.iter().map(|range| range.end - range.start).sum();
        self.ranges.clear();
        self.ranges.extend(ranges.iter().cloned())
    }

    /// The next of the selected rows: at least one, unless none are left.
    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.left == 0 {
            return Ok(None);
        }
        let batch = self.read_batch().map_err(|error| error.in_row_group(self.index));
        self.left = batch.as_ref().map_or(0, |batch| self.left - batch.len as u64);
        batch.map(Some)
    }

    /// Lets a remote file fetch the column chunks together.
    fn announce_chunks(&self) -> Arc<dyn ReadAt> {
        // Opening a damaged chunk will report it.
        let chunks = self.shape.leaves.iter().filter_map(|leaf| self.file.footer().chunk(self.index, leaf.index).ok());
        let most_each = if self.batch_rows < FEWEST_BATCH_ROWS { FIRST_PAGES_BYTES } else { u64::MAX };
        read_ahead(self.file.source(), chunks.map(|chunk| chunk.bytes), most_each, self.file.budget())
    }

    fn open_leaves(&mut self) -> Result<()> {
        let footer = self.file.footer();
        let budget = self.file.budget();
        let will_skip = self.file.seeks_by_index() && self.left < footer.row_groups[self.index].rows;
        let batch_bytes = budget.share(share::DECODED_BATCH);
        let byte_target = (batch_bytes / self.shape.leaves.len().max(1)).max(self.batch_rows * 32);
        let source = self.announce_chunks();
        for leaf in &self.shape.leaves {
            let chunk = ChunkReader::new(&source, footer, (self.index, leaf.index), will_skip, byte_target, budget);
            self.leaves.push(LeafReader::new(chunk.in_column(|| self.file.footer().leaf_name(leaf.index))?));
        }
        Ok(())
    }

    fn read_batch(&mut self) -> Result<Batch> {
        if self.leaves.is_empty() {
            self.open_leaves()?;
        }
        let budget = self.file.budget();
        let mut rows = self.left.min(self.next_rows as u64) as usize;
        for (leaf, bound) in self.leaves.iter_mut().zip(&self.shape.leaves) {
            rows =
                rows.min(leaf.chunk.fill(&self.ranges, rows).in_column(|| self.file.footer().leaf_name(bound.index))?);
        }
        self.next_rows = if rows as u64 == self.left { self.batch_rows } else { (2 * rows).min(self.batch_rows) };
        budget.count_rows(rows)?;
        budget.count_decoded(rows.saturating_mul(self.shape.constant_bytes()))?;

        let mut leaves = Vec::with_capacity(self.leaves.len());
        let mut expansion = budget.charge(0)?;
        for (leaf, bound) in self.leaves.iter_mut().zip(&self.shape.leaves) {
            let taken = leaf.chunk.take(rows).and_then(|slots| {
                expansion.grow(slots.keyed_bytes)?;
                budget.count_decoded(slots.heap_bytes())?;
                leaf.convert(slots, bound.conversion.as_ref(), budget)
            });
            leaves.push(taken.in_column(|| self.file.footer().leaf_name(bound.index))?);
        }
        let columns = self.shape.columns.iter().zip(self.shape.schema.fields());
        let columns = columns.map(|(part, field)| assemble(part, rows, &leaves, budget).in_column(|| &field.name));
        let batch = Batch::new(self.shape.schema.clone(), columns.collect::<Result<_>>()?, rows);
        Ok(Batch { expansion: Some(Arc::new(expansion)), ..batch })
    }
}

impl Iterator for RowGroupReader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        self.next_batch().transpose()
    }
}

impl LeafReader {
    pub fn new(chunk: ChunkReader) -> Self {
        LeafReader { chunk, dictionary: None }
    }

    pub fn convert(&mut self, slots: Slots, conversion: Option<&Conversion>, budget: &Budget) -> Result<LeafSlots> {
        let Slots { len, def, rep, values, keys, .. } = slots;
        if len >= u32::MAX as usize {
            bail!(LimitExceeded, "one row has more than four billion values");
        }
        let Some(conversion) = conversion else { return Ok(LeafSlots { len, def, rep, values: Column::nulls(0) }) };
        if let Some(dictionary) = self.chunk.take_dictionary() {
            self.dictionary = Some(Entries::leaf(conversion.apply(dictionary, budget)?, true));
        }
        let in_place = |values| {
            let values = conversion.apply(values, budget)?;
            Ok::<_, crate::Error>(Column { keys: Keys::Identity(values.len()), entries: Entries::leaf(values, false) })
        };
        let values = match &self.dictionary {
            Some(dictionary) if !keys.is_empty() && values.len() == 0 => {
                Column { keys: Keys::listed(keys), entries: dictionary.clone() }
            }
            Some(dictionary) if !keys.is_empty() => {
                interleave(&keys, [dictionary, &in_place(values)?.entries], conversion)?
            }
            _ => in_place(values)?,
        };
        Ok(LeafSlots { len, def, rep, values })
    }
}

/// Copies out the one batch in which a chunk turns from its dictionary to values in place.
fn interleave(keys: &Buffer<u32>, [dictionary, in_place]: [&Entries; 2], conversion: &Conversion) -> Result<Column> {
    let mut builder = ColumnBuilder::new(&conversion.wanted, keys.budget());
    let mut next_in_place = 0..;
    for &key in keys.iter() {
        let (entries, key) =
            if key == IN_PLACE { (in_place, next_in_place.next().unwrap_or(0)) } else { (dictionary, key) };
        if let Entries::Leaf(leaf) = entries {
            builder.push_value(&scalar(&leaf.values, key as usize, &conversion.wanted).to_value())?;
        }
    }
    builder.finish()
}
