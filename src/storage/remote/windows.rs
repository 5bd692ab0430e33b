//! Reads announced ranges of a file in few requests, side by side, within the operation's memory.
//!
//! Each range, or run of ranges that lie close together, has one window of fetched bytes. Where memory allows, the
//! window is all of it. Otherwise it moves along as the range is read.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::tail::{split_at_tail, tail_start};
use crate::base::budget::{Budget, Buffer};
use crate::base::source::{Prefetch, ReadAt};
use crate::error::Result;
use crate::sys::parallel::side_by_side;

/// A gap up to this long is fetched too, since that costs less than another request.
const SHORT_GAP: u64 = 128 << 10;
/// A longer window is fetched in pieces, since one connection is slower than several.
const LONGEST_REQUEST: usize = 8 << 20;
/// For all windows of one reader.
const MOST_BYTES: u64 = 64 << 20;
const MOST_REQUESTS_AT_ONCE: usize = 8;

pub(super) struct Windows {
    source: Arc<dyn ReadAt>,
    concurrency: usize,
    budget: Budget,
    /// Ascending and apart.
    windows: Mutex<Vec<Window>>,
}

struct Window {
    range: Range<u64>,
    longest: u64,
    /// Where `bytes` lie in the file. They are empty until first needed.
    start: u64,
    bytes: Buffer<u8>,
}

impl Windows {
    pub fn new(source: Arc<dyn ReadAt>, concurrency: usize, wanted: &Prefetch<'_>) -> Self {
        let budget = wanted.budget;
        // Takes a small share of the free memory, since other readers start at the same moment and decoding needs most.
        let free = budget.limits().memory.saturating_sub(budget.held());
        let allowance = (free / concurrency.clamp(2, 64) as u64 / 2).min(MOST_BYTES);
        let mut windows = Vec::new();
        for (range, longest) in plan(wanted.ranges.clone(), tail_start(&*source), wanted.most_each, allowance) {
            windows.push(Window { start: range.start, range, longest, bytes: Buffer::new(budget) });
        }
        Windows { source, concurrency, budget: budget.clone(), windows: Mutex::new(windows) }
    }

    /// Fetches the window at `index` and all that are still empty, since their turn is about to come.
    fn load(&self, windows: &mut [Window], index: usize) -> Result<()> {
        let mut pieces = Vec::new();
        for (at, window) in windows.iter_mut().enumerate() {
            if at != index && !window.bytes.is_empty() {
                continue;
            }
            let len = window.longest.min(window.range.end - window.start) as usize;
            window.bytes.clear();
            let starts = (window.start..).step_by(LONGEST_REQUEST);
            let buffers = window.bytes.extend_zeroed(len)?.chunks_mut(LONGEST_REQUEST);
            pieces.extend(starts.zip(buffers.map(Mutex::new)));
        }
        side_by_side(pieces.len(), self.concurrency.min(MOST_REQUESTS_AT_ONCE), &|at| {
            self.budget.check_cancelled()?;
            let (start, buffer) = &pieces[at];
            self.source.read_at(*start, &mut buffer.lock().unwrap_or_else(PoisonError::into_inner))
        })
    }
}

impl Window {
    fn bytes_from(&self, offset: u64) -> &[u8] {
        let skipped = offset.checked_sub(self.start).and_then(|skipped| usize::try_from(skipped).ok());
        skipped.and_then(|skipped| self.bytes.get(skipped..)).unwrap_or_default()
    }

    /// Moves so as to hold the start of `wanted`, which is no longer than the window, and what is likely to come next.
    fn move_to(&mut self, wanted: Range<u64>) {
        // The log is read from its end, so a window can also move backwards.
        let is_going_back = wanted.start < self.start || (self.bytes.is_empty() && wanted.end == self.range.end);
        self.start = if self.longest == self.range.end - self.range.start {
            self.range.start
        } else if is_going_back {
            wanted.end.saturating_sub(self.longest).max(self.range.start)
        } else {
            wanted.start
        };
    }
}

impl ReadAt for Windows {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn read_at(&self, mut offset: u64, buffer: &mut [u8]) -> Result<()> {
        let (mut buffer, in_tail) = split_at_tail(&*self.source, offset, buffer)?;
        if !in_tail.is_empty() {
            self.source.read_at(offset + buffer.len() as u64, in_tail)?;
        }
        let mut windows = self.windows.lock().unwrap_or_else(PoisonError::into_inner);
        while !buffer.is_empty() {
            let index = windows.partition_point(|window| window.range.end <= offset);
            let Some(window) = windows.get_mut(index).filter(|window| window.range.start <= offset) else {
                return self.source.read_at(offset, buffer);
            };
            if window.bytes_from(offset).is_empty() {
                let end = (offset + buffer.len() as u64).min(window.range.end);
                if end - offset > window.longest {
                    return self.source.read_at(offset, buffer);
                }
                window.move_to(offset..end);
                // After a failure the windows hold zeros, so none may be used again.
                self.load(&mut windows, index).inspect_err(|_| windows.clear())?;
            }
            let held = windows[index].bytes_from(offset);
            let (filled, rest) = buffer.split_at_mut(held.len().min(buffer.len()));
            filled.copy_from_slice(&held[..filled.len()]);
            offset += filled.len() as u64;
            buffer = rest;
        }
        Ok(())
    }
}

/// The ranges to fetch before `end`, each with the length of its window. The lengths add up to at most `allowance`.
fn plan(mut ranges: Vec<Range<u64>>, end: u64, most_each: u64, allowance: u64) -> Vec<(Range<u64>, u64)> {
    ranges.sort_unstable_by_key(|range| range.start);
    // Trims ranges that overlap, as only those of a damaged footer do.
    let mut taken = 0;
    ranges.retain_mut(|range| {
        *range = range.start.max(taken)..range.end.min(end);
        if range.is_empty() {
            return false;
        }
        taken = range.end;
        true
    });
    let len = |range: &Range<u64>| range.end - range.start;
    let total = ranges.iter().map(|range| len(range).min(most_each)).sum::<u64>();
    let mut spare = allowance.saturating_sub(total);
    let mut planned: Vec<(Range<u64>, u64)> = Vec::new();
    for range in ranges {
        // Columns are read in step, so shares by size make all windows last equally long.
        let share =
            u128::from(len(&range).min(most_each)) * u128::from(allowance) / u128::from(total.max(allowance).max(1));
        let share = share as u64;
        match planned.last_mut() {
            // A window that moves can follow only one reader, so only whole ranges are merged.
            Some((last, longest))
                if share == len(&range) && *longest == len(last) && range.start - last.end <= SHORT_GAP.min(spare) =>
            {
                spare -= range.start - last.end;
                last.end = range.end;
                *longest = len(last);
            }
            _ if share > 0 => planned.push((range, share)),
            _ => {}
        }
    }
    planned
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const M: u64 = 1 << 20;

    #[test]
    fn near_ranges_merge_and_the_tail_is_not_fetched_again() {
        let ranges = vec![5 * M..9 * M, 0..100, 200..M];
        assert_eq!(plan(ranges, 8 * M, u64::MAX, 64 * M), [(0..M, M), (5 * M..8 * M, 3 * M)]);
    }

    #[test]
    fn ranges_that_do_not_fit_share_the_memory_by_size() {
        let ranges = vec![0..30 * M, 30 * M..40 * M];
        assert_eq!(plan(ranges, 99 * M, u64::MAX, 4 * M), [(0..30 * M, 3 * M), (30 * M..40 * M, M)]);
    }

    proptest! {
        #[test]
        fn any_ranges_give_windows_apart_and_within_the_allowance(
            ends in prop::collection::vec((0..M, 0..M), 0..9), end in 0..M, most_each in 0..M, allowance in 0..M,
        ) {
            let planned = plan(ends.into_iter().map(|(start, end)| start..end).collect(), end, most_each, allowance);
            prop_assert!(planned.iter().map(|(_, longest)| longest).sum::<u64>() <= allowance);
            prop_assert!(planned.iter().all(|(range, longest)| range.end <= end && (1..=range.end - range.start).contains(longest)));
            prop_assert!(planned.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start));
        }
    }
}
