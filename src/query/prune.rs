//! Finds the rows of a row group that its statistics do not rule out.

use std::ops::Range;

use crate::base::budget::{Budget, Buffer};
use crate::dremel::file::FileReader;
use crate::dremel::shape::Shape;
use crate::error::Result;
use crate::expr::{Predicate, Verdict};
use crate::value::batch::Batch;

/// Below this many rows, reading the page index costs about as much as reading the pages.
const FEWEST_ROWS_FOR_INDEX: u64 = 64;

/// A bound filter, as the reader of a file uses it.
pub(crate) trait RowTest: Send + Sync {
    /// Judges a row group by its footer's statistics. It is ruled out only if the page index agrees with them.
    fn row_group_verdict(&self, file: &FileReader, shape: &Shape, group: usize) -> Verdict;

    /// The parts of `rows` where the page index allows a match, ascending.
    fn candidate_rows(
        &self,
        file: &FileReader,
        shape: &Shape,
        group: usize,
        rows: Range<u64>,
    ) -> Result<Buffer<Range<u64>>>;

    /// The rows of a batch for which the filter is true, ascending.
    fn passing_rows(&self, batch: &Batch, budget: &Budget) -> Result<Buffer<u32>>;
}

impl RowTest for Predicate {
    fn row_group_verdict(&self, file: &FileReader, shape: &Shape, group: usize) -> Verdict {
        match self.verdict(&mut |path| file.row_group_bounds(shape, path, group)) {
            Verdict::NoRows => self.verdict(&mut |path| file.confirmed_bounds(shape, path, group)),
            verdict => verdict,
        }
    }

    fn candidate_rows(
        &self,
        file: &FileReader,
        shape: &Shape,
        group: usize,
        rows: Range<u64>,
    ) -> Result<Buffer<Range<u64>>> {
        let mut candidates = Buffer::new(file.budget());
        if rows.end - rows.start < FEWEST_ROWS_FOR_INDEX || !self.can_prune_with_statistics() {
            candidates.push(rows)?;
            return Ok(candidates);
        }
        let paths = self.paths();
        let pages = paths.iter().map(|path| file.page_bounds(shape, path, group)).collect::<Result<Vec<_>>>()?;
        // Columns end their pages at different rows, so each stretch between any two ends is judged on its own.
        let mut start = rows.start;
        while start < rows.end {
            file.budget().check_cancelled()?;
            let page = |column: usize| pages[column].get(pages[column].partition_point(|(rows, _)| rows.end <= start));
            let end = (0..paths.len()).filter_map(page).map(|(rows, _)| rows.end).fold(rows.end, u64::min);
            let verdict = self.verdict(&mut |path| match paths.iter().position(|known| known == path).and_then(page) {
                Some((_, bounds)) => bounds.clone(),
                None => file.row_group_bounds(shape, path, group),
            });
            if verdict != Verdict::NoRows {
                push_merging(&mut candidates, start..end, 0)?;
            }
            start = end;
        }
        Ok(candidates)
    }

    fn passing_rows(&self, batch: &Batch, budget: &Budget) -> Result<Buffer<u32>> {
        self.true_rows(batch, budget)
    }
}

/// Appends a range, or extends the last one if at most `gap` rows lie between them.
#[inline]
pub(crate) fn push_merging(ranges: &mut Buffer<Range<u64>>, next: Range<u64>, gap: u64) -> Result<()> {
    match ranges.last_mut() {
        Some(last) if next.start - last.end <= gap => last.end = next.end,
        _ => ranges.push(next)?,
    }
    Ok(())
}
