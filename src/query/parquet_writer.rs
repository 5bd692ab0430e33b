//! Writes batches as one Parquet file, encoding its columns in parallel.

use std::sync::Arc;

use crate::base::budget::Budget;
use crate::dremel::calendar::Calendar;
use crate::dremel::convert::Conversion;
use crate::dremel::layout::{Layout, LeafPath};
use crate::dremel::shred::LeafWriter;
use crate::dremel::statistics;
use crate::error::Result;
use crate::format::writer::extremes::Extremes;
use crate::format::writer::file::{FileLayout, Sink};
use crate::sys::parallel::Workers;
use crate::value::batch::Batch;
use crate::value::owned::Value;
use crate::value::types::DataType;

const ROW_GROUP_ROWS: u64 = 1 << 20;
const ROW_GROUP_BYTES: usize = 64 << 20;
/// Batches wait until there is this much, which makes starting threads worth while.
const WAITING_BYTES: usize = 8 << 20;
/// Less than this is encoded on the caller's thread.
const PARALLEL_BYTES: usize = 256 << 10;

/// Writes one file. Each call that may produce bytes is given the sink for them, which must be the same every time.
pub(crate) struct ParquetWriter {
    layout: Arc<Layout>,
    file: FileLayout,
    budget: Budget,
    threads: usize,
    memory: usize,
    waiting: Vec<Batch>,
    waiting_bytes: usize,
    /// The open row group: empty, or a writer for each leaf.
    leaves: Vec<LeafWriter>,
    group_rows: u64,
    group_bytes: usize,
    rows: u64,
}

pub(crate) struct WrittenFile {
    pub size: u64,
    pub rows: u64,
    /// A summary of each scalar that is reached through structs alone, in schema order.
    pub columns: Vec<ColumnSummary>,
}

pub(crate) struct ColumnSummary {
    /// Field positions from the top.
    pub path: Vec<usize>,
    /// A bound of the values, never NaN. Bounds of long strings are cut, the maximum upwards.
    pub min: Option<Value>,
    pub max: Option<Value>,
    /// Rows where the column, or a struct above it, is null.
    pub nulls: u64,
    pub has_nan: bool,
}

impl ParquetWriter {
    /// `memory` is about how much the writer may hold; less makes smaller row groups and dictionaries.
    pub fn new(layout: &Arc<Layout>, memory: usize, workers: Workers) -> Self {
        ParquetWriter {
            layout: layout.clone(),
            file: FileLayout::new(layout.root.clone(), workers.budget),
            budget: workers.budget.clone(),
            threads: workers.threads,
            memory,
            waiting: Vec::new(),
            waiting_bytes: 0,
            leaves: Vec::new(),
            group_rows: 0,
            group_bytes: 0,
            rows: 0,
        }
    }

    /// About the size that the file would have if it ended here.
    pub fn size(&self) -> u64 {
        self.file.len() + self.group_bytes as u64
    }

    /// Adds rows. The batch's columns must have the layout's types, in its order. A null where none may be is an error.
    pub fn write(&mut self, batch: Batch, sink: Sink) -> Result<()> {
        self.group_rows += batch.len as u64;
        self.waiting_bytes += batch.heap_bytes();
        self.waiting.push(batch);
        if self.waiting_bytes >= WAITING_BYTES.min(self.memory / 8) || self.group_rows >= ROW_GROUP_ROWS {
            self.encode_waiting()?;
        }
        if self.group_rows >= ROW_GROUP_ROWS || self.group_bytes >= ROW_GROUP_BYTES.min(self.memory / 2) {
            self.end_row_group(sink)?;
        }
        Ok(())
    }

    fn encode_waiting(&mut self) -> Result<()> {
        let paths = &self.layout.leaves;
        if self.leaves.is_empty() {
            let share = self.memory / paths.len() * 2;
            self.leaves = paths.iter().map(|path| LeafWriter::new(path, share, &self.budget)).collect::<Result<_>>()?;
        }
        let threads = if std::mem::take(&mut self.waiting_bytes) < PARALLEL_BYTES { 1 } else { self.threads };
        let batches = std::mem::take(&mut self.waiting);
        // The largest column goes first, so that no thread is left to finish it alone.
        let mut work: Vec<_> = self.leaves.iter_mut().zip(paths).collect();
        work.sort_by_key(|(leaf, _)| std::cmp::Reverse(leaf.encoded_len()));
        let encode =
            |(leaf, path): (&mut LeafWriter, &LeafPath)| batches.iter().try_for_each(|batch| leaf.write(path, batch));
        Workers::new(threads, &self.budget).for_each(work.into_iter(), encode)?;
        self.group_bytes = self.leaves.iter().map(LeafWriter::encoded_len).sum();
        self.budget.check_cancelled()
    }

    /// Writes out what is held.
    pub fn end_row_group(&mut self, sink: Sink) -> Result<()> {
        if self.group_rows == 0 {
            return Ok(());
        }
        self.encode_waiting()?;
        let chunks = self.leaves.drain(..).map(LeafWriter::finish).collect::<Result<_>>()?;
        self.file.write_row_group(self.group_rows, chunks, sink)?;
        self.rows += std::mem::take(&mut self.group_rows);
        self.group_bytes = 0;
        Ok(())
    }

    pub fn finish(mut self, sink: Sink) -> Result<WrittenFile> {
        self.end_row_group(sink)?;
        let (size, extremes) = self.file.finish(sink)?;
        let columns =
            self.layout.leaves.iter().zip(extremes).filter_map(|(path, found)| summarize(path, found, &self.budget));
        Ok(WrittenFile { size, rows: self.rows, columns: columns.collect() })
    }
}

fn summarize(leaf: &LeafPath, extremes: Extremes, budget: &Budget) -> Option<ColumnSummary> {
    if leaf.column.max_rep > 0 || leaf.is_in_variant || leaf.data_type == DataType::Void {
        return None;
    }
    let conversion =
        Conversion::new(leaf.column.physical, leaf.annotation, &leaf.data_type, Calendar::Proleptic).ok()?;
    let min = extremes.min.and_then(|bytes| statistics::bound(&bytes, &conversion, budget));
    let max = extremes.max.and_then(|bytes| statistics::bound(&bytes, &conversion, budget));
    let path = leaf.steps.iter().map(|step| step.child).collect();
    Some(ColumnSummary { path, min, max, nulls: extremes.nulls, has_nan: extremes.nans > 0 })
}
