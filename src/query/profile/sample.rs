//! A sample of a column of numbers or times, and the histogram that it gives.

use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::query::aggregate::sketch::hash_rank;
use crate::value::column::Column;
use crate::value::types::DataType;
use crate::value::view::ValueRef;

const MOST_POINTS: usize = 8192;
const MOST_BINS: usize = 12;

/// One value from each run of `stride` values. Its place in the run looks random, so a periodic column is seen whole.
pub(super) struct Sample {
    points: Buffer<f64>,
    stride: u64,
    seen: u64,
}

impl Sample {
    pub fn new(budget: &Budget) -> Self {
        Sample { points: Buffer::new(budget), stride: 1, seen: 0 }
    }

    /// Adds a column without nulls.
    pub fn add(&mut self, column: &Column, data_type: &DataType) -> Result<()> {
        let start = self.seen;
        self.seen += column.len() as u64;
        loop {
            let run = self.points.len() as u64 * self.stride;
            let next = run + hash_rank(run as i64) % self.stride;
            if next >= self.seen {
                return Ok(());
            }
            self.points.push(position(column.get((next - start) as usize, data_type)).unwrap_or(f64::NAN))?;
            if self.points.len() == MOST_POINTS {
                self.halve();
            }
        }
    }

    fn halve(&mut self) {
        for run in 0..MOST_POINTS / 2 {
            let half = hash_rank(!(run as u64 * self.stride) as i64) as usize % 2;
            self.points[run] = self.points[2 * run + half];
        }
        self.points.truncate(MOST_POINTS / 2);
        self.stride *= 2;
    }

    /// About how many finite values are in each of some equal ranges from `min` to `max`.
    pub fn histogram(&self, min: ValueRef, max: ValueRef) -> Vec<u64> {
        let points = || self.points.iter().copied().filter(|point| point.is_finite());
        let ends = || [min, max].into_iter().filter_map(position).filter(|end| end.is_finite());
        let low = points().chain(ends()).fold(f64::INFINITY, f64::min);
        let high = points().chain(ends()).fold(f64::NEG_INFINITY, f64::max);
        if low > high {
            return Vec::new();
        }
        // Gives each bin as many whole numbers as the next, or the chart of an even spread would have teeth.
        let is_whole = min.as_f64().is_none() || points().all(|point| point.fract() == 0.0);
        let width = if is_whole || low == high {
            ((high - low + 1.0).min(f64::MAX) / MOST_BINS as f64).ceil()
        } else {
            high / MOST_BINS as f64 - low / MOST_BINS as f64
        };
        let bin = |point: f64| (((point - low) / width) as usize).min(MOST_BINS - 1);
        let mut counts = vec![0; bin(high) + 1];
        points().for_each(|point| counts[bin(point)] += self.stride);
        // The sample may miss the ends, which are known to occur.
        ends().for_each(|end| counts[bin(end)] = counts[bin(end)].max(1));
        counts
    }

    pub fn heap_bytes(&self) -> usize {
        16 * self.points.len()
    }
}

/// Where a value lies on its type's line, if that has one. All but floating-point numbers lie on whole numbers.
pub(super) fn position(value: ValueRef) -> Option<f64> {
    use ValueRef::*;
    match value {
        Integer(n) | Timestamp(n) | TimestampNtz(n) | TimestampNanos(n) | TimestampNtzNanos(n) | Time(n) => {
            Some(n as f64)
        }
        Date(days) => Some(days.into()),
        Decimal(number) => Some(number.unscaled() as f64),
        _ => value.as_f64(),
    }
}
