//! Reads announced ranges of an object in few requests, side by side, within the operation's memory.
//!
//! Each range, or run of ranges that lie close together, has one window of fetched bytes. Where memory allows, the
//! window is all of it. Otherwise it moves along as the range is read.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::object::Object;
use crate::base::budget::{Budget, Buffer};
use crate::base::source::ReadAt;
use crate::error::Result;
use crate::sys::parallel::Workers;

/// Fetching a gap this short costs less than another request.
const SHORT_GAP: u64 = 128 << 10;
/// One connection is slower than several, so a longer window is fetched in pieces.
const LONGEST_REQUEST: usize = 8 << 20;
/// For all windows of one reader.
const MOST_BYTES: u64 = 64 << 20;
const MOST_REQUESTS_AT_ONCE: usize = 8;

pub(super) struct Windows {
    object: Object,
    budget: Budget,
    /// Ascending and apart.
    windows: Mutex<Vec<Window>>,
}

struct Window {
    range: Range<u64>,
    longest: u64,
    /// Where `bytes` lie in the object. They are empty until first needed.
    start: u64,
    bytes: Buffer<u8>,
}

impl Windows {
    pub fn new(object: Object, ranges: Vec<Range<u64>>, most_each: u64, budget: &Budget) -> Self {
        // Other readers start at the same moment, and decoding needs most of the memory.
        let free = budget.limits().memory.saturating_sub(budget.held());
        let allowance = (free / object.client.concurrency.clamp(2, 64) as u64 / 2).min(MOST_BYTES);
        let window = |(range, longest): (Range<u64>, u64)| Window {
            start: range.start,
            range,
            longest,
            bytes: Buffer::new(budget),
        };
        let windows = plan(ranges, object.tail_start(), most_each, allowance).into_iter().map(window).collect();
        Windows { object, budget: budget.clone(), windows: Mutex::new(windows) }
    }

    /// Fetches the window at `index` and all that are still empty, since their turn is about to come.
    fn load(&self, windows: &mut [Window], index: usize) -> Result<()> {
        let mut pieces = Vec::new();
        for (_, window) in windows.iter_mut().enumerate().filter(|(at, window)| *at == index || window.bytes.is_empty())
        {
            let len = window.longest.min(window.range.end - window.start) as usize;
            window.bytes.clear();
            let starts = (window.start..).step_by(LONGEST_REQUEST);
            pieces.extend(window.bytes.extend_zeroed(len)?.chunks_mut(LONGEST_REQUEST).zip(starts));
        }
        let threads = pieces.len().min(self.object.client.concurrency).min(MOST_REQUESTS_AT_ONCE);
        // The memory is charged already, so a tight budget is no reason to take turns.
        Workers::new(threads, &Budget::default()).for_each(pieces.into_iter(), |(piece, start)| {
            self.budget.check_cancelled()?;
            self.object.fetch(start, piece)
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
        // The log is read from its end.
        let is_going_back = wanted.start < self.start || (self.bytes.is_empty() && wanted.end == self.range.end);
        let ending_there = wanted.end.saturating_sub(self.longest).max(self.range.start);
        self.start = match self.longest == self.range.end - self.range.start {
            true => self.range.start,
            false if is_going_back => ending_there,
            false => wanted.start,
        };
    }
}

impl ReadAt for Windows {
    fn size(&self) -> u64 {
        self.object.size()
    }

    fn read_at(&self, mut offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut buffer = self.object.read_tail(offset, buffer)?;
        let mut windows = self.windows.lock().unwrap_or_else(PoisonError::into_inner);
        while !buffer.is_empty() {
            let index = windows.partition_point(|window| window.range.end <= offset);
            let Some(window) = windows.get_mut(index).filter(|window| window.range.start <= offset) else {
                return self.object.fetch(offset, buffer);
            };
            if window.bytes_from(offset).is_empty() {
                let end = (offset + buffer.len() as u64).min(window.range.end);
                if end - offset > window.longest {
                    return self.object.fetch(offset, buffer);
                }
                window.move_to(offset..end);
                // After a failure the windows hold zeros, so none may be used again.
                self.load(&mut windows, index).inspect_err(|_| windows.clear())?;
            }
            let held = windows[index].bytes_from(offset);
            let (filled, rest) = buffer.split_at_mut(held.len().min(buffer.len()));
            filled.copy_from_slice(&held[..filled.len()]);
            offset = offset + filled.len() as u64;
            buffer = rest;
        }
        Ok(())
    }
}

/// The ranges to fetch before `end`, each with the length of its window. The lengths add up to at most `allowance`.
fn plan(mut ranges: Vec<Range<u64>>, end: u64, most_each: u64, allowance: u64) -> Vec<(Range<u64>, u64)> {
    ranges.sort_unstable_by_key(|range| range.start);
    // Only a damaged footer has ranges that overlap.
    let mut taken = 0;
    ranges.retain_mut(|range| {
        *range = range.start.max(taken)..range.end.min(end);
        taken = if range.is_empty() { taken } else { range.end };
        !range.is_empty()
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
