//! Sorts records by the bytes of their keys, on disk where they outgrow memory.

use super::partition::{MOST_SPLITS, Partitions, Records, Routing, most_partitions};
use crate::base::budget::Budget;
use crate::base::share;
use crate::error::Result;

/// A stable sort: records are partitioned by ranges of keys, and each partition is sorted in memory.
pub(crate) struct Sorter {
    partitions: Partitions,
    share: usize,
}

impl Sorter {
    /// `cuts` are keys that divide the records about evenly, such as a sample. Poor ones only make the sort slower.
    pub fn new(cuts: Vec<Box<[u8]>>, budget: &Budget) -> Result<Self> {
        let share = budget.share(share::SORT);
        Ok(Sorter { partitions: Partitions::new(Routing::range(cuts), share, budget)?, share })
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.partitions.push(key, value)
    }

    /// Visits the values in the order of their keys.
    pub fn finish(self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.visit_sorted(&self.partitions, 0, visit)
    }

    fn visit_sorted(&self, parts: &Partitions, splits: u8, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let room = (self.share as u64 / 2).max(1);
        for partition in 0..parts.count() {
            let needed = parts.memory_needed(partition, Records::OVERHEAD);
            if parts.has_one_key(partition) || parts.record_count(partition) < 2 {
                parts.read(partition, |_, value| visit(value))?;
            } else if needed > room && splits < MOST_SPLITS {
                // Ranges cut at random are uneven, so there are several for each that would do.
                let cuts = (8 * needed.div_ceil(room)).min(most_partitions(self.share) as u64);
                let routing = Routing::range(sample_keys(parts, partition, cuts)?);
                self.visit_sorted(&parts.split(partition, routing)?, splits + 1, visit)?;
            } else {
                let mut records = parts.load(partition)?;
                records.sort();
                (0..records.len()).try_for_each(|record| visit(records.value(record)))?;
            }
        }
        Ok(())
    }
}

/// Takes at most `count` keys, evenly spaced among the records of a partition.
fn sample_keys(parts: &Partitions, partition: usize, count: u64) -> Result<Vec<Box<[u8]>>> {
    let stride = parts.record_count(partition).div_ceil(count);
    let mut keys = Vec::new();
    let mut seen = 0;
    parts.read(partition, |key, _| {
        if seen % stride == stride / 2 {
            keys.push(key.into());
        }
        seen += 1;
        Ok(())
    })?;
    Ok(keys)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cancel, Limits};

    #[test]
    fn a_sort_is_stable_and_within_its_memory_however_poor_the_cuts() {
        let budget = Budget::new(Limits { memory: 400_000, ..Limits::default() }, Cancel::new());
        // Half of the records have one key, and those alone are more than the limit.
        let key_of = |number: u32| if number.is_multiple_of(2) { 5000 } else { number * 7919 % 10_007 };
        let mut expected: Vec<u32> = (0..60_000).collect();
        let mut sorter = Sorter::new(vec![3u32.to_be_bytes().into()], &budget).unwrap();
        for &number in &expected {
            sorter.push(&key_of(number).to_be_bytes(), &number.to_be_bytes()).unwrap();
        }
        let mut found = Vec::new();
        let mut collect = |value: &[u8]| {
            found.push(u32::from_be_bytes(value.try_into().unwrap()));
            Ok(())
        };
        sorter.finish(&mut collect).unwrap();
        expected.sort_by_key(|&number| key_of(number));
        assert_eq!(found, expected);
    }
}
