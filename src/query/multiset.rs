//! Counts byte strings up and down, on disk when the distinct ones outgrow their share of memory.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use crate::base::budget::Budget;
use crate::base::meter::Meter;
use crate::base::sort::sort_by_key;
use crate::error::Result;
use crate::sys::spill::Spill;
use crate::value::packed::{pack_bytes, pack_integer, unpack_bytes, unpack_integer};

const BUCKETS: u64 = 64;
/// A bucket that is still too large after so many splits was made to collide, and meets the memory limit.
const MOST_SPLITS: u8 = 6;
/// What an entry costs beyond its bytes, with the table's slack, its growth, and the sorted list at the end.
const ENTRY_OVERHEAD: usize = 128;
/// A larger table is slower than splitting, as it falls out of every cache.
const LARGEST_TABLE: u64 = 32 << 20;

/// A byte string, with the order in which it was first met and its count.
type Entry = (Box<[u8]>, (usize, i64));

pub(crate) struct Multiset {
    counts: HashMap<Box<[u8]>, (usize, i64)>,
    held: usize,
    meter: Meter,
    /// Once there is one, everything goes there.
    spill: Option<Spill>,
    splits: u8,
    budget: Budget,
}

impl Multiset {
    pub fn new(budget: &Budget) -> Self {
        let counts = HashMap::new();
        let meter = Meter::new(budget);
        Multiset { counts, held: 0, meter, spill: None, splits: 0, budget: budget.clone() }
    }

    pub fn add(&mut self, item: &[u8], count: i64) -> Result<()> {
        if let Some(spill) = &mut self.spill {
            // The keys are fixed so that the order of the result is. They differ at each split, to part a bucket's items.
            let mut hasher = DefaultHasher::new();
            hasher.write_u8(self.splits);
            hasher.write(item);
            let bucket = (hasher.finish() % BUCKETS) as usize;
            return spill.push(bucket, |out| pack_integer(out, count).and_then(|()| pack_bytes(out, item)));
        }
        if let Some((_, total)) = self.counts.get_mut(item) {
            *total = total.saturating_add(count);
            return Ok(());
        }
        self.meter.add(item.len() + ENTRY_OVERHEAD)?;
        self.held += item.len() + ENTRY_OVERHEAD;
        self.counts.insert(item.into(), (self.counts.len(), count));
        let memory = self.budget.limits().memory;
        if self.held as u64 > (memory / 4).min(LARGEST_TABLE) && self.counts.len() > 1 && self.splits < MOST_SPLITS {
            self.spill = Some(Spill::new((memory / 16).min(LARGEST_TABLE) as usize, &self.budget));
            self.take_entries().try_for_each(|(item, (_, count))| self.add(&item, count))?;
            self.meter = Meter::new(&self.budget);
        }
        Ok(())
    }

    fn take_entries(&mut self) -> std::vec::IntoIter<Entry> {
        let mut entries: Vec<Entry> =
            std::mem::take(&mut self.counts).into_iter().filter(|(_, (_, count))| *count != 0).collect();
        sort_by_key(&mut entries, |(_, (order, _))| *order);
        entries.into_iter()
    }

    pub fn finish(self) -> Remainder {
        let entries = Vec::new().into_iter();
        let meter = Meter::new(&self.budget);
        let mut remainder = Remainder { entries, meter, spills: Vec::new(), budget: self.budget.clone() };
        remainder.take_over(self);
        remainder
    }
}

/// The items whose counts did not come to zero, in an order that depends only on the input and the memory limit.
pub(crate) struct Remainder {
    entries: std::vec::IntoIter<Entry>,
    meter: Meter,
    /// Each holds one bucket of the one before it, and has the number of its own next bucket.
    spills: Vec<(Spill, usize)>,
    budget: Budget,
}

impl Remainder {
    fn take_over(&mut self, mut set: Multiset) {
        self.entries = set.take_entries();
        self.meter = set.meter;
        self.spills.extend(set.spill.map(|spill| (spill, 0)));
    }

    pub fn next_item(&mut self) -> Result<Option<(Box<[u8]>, i64)>> {
        loop {
            if let Some((item, (_, count))) = self.entries.next() {
                return Ok(Some((item, count)));
            }
            (self.entries, self.meter) = (Vec::new().into_iter(), Meter::new(&self.budget));
            let mut set = Multiset { splits: self.spills.len() as u8, ..Multiset::new(&self.budget) };
            let Some((spill, bucket)) = self.spills.last_mut() else { return Ok(None) };
            if *bucket == spill.bucket_count() {
                self.spills.pop();
                continue;
            }
            spill.read(*bucket, &mut |records| {
                let count = unpack_integer(records)?;
                set.add(unpack_bytes(records)?, count)
            })?;
            *bucket += 1;
            self.take_over(set);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cancel, Limits};

    #[test]
    fn counts_cancel_through_two_rounds_of_splitting() {
        // The table holds about 500 items, so 64 buckets are too few for 100,000.
        let budget = Budget::new(Limits { memory: 300_000, ..Limits::default() }, Cancel::new());
        let mut set = Multiset::new(&budget);
        (0..100_000u32).for_each(|n| set.add(&n.to_be_bytes(), -1).unwrap());
        (2..100_001u32).chain([100_000, 7]).for_each(|n| set.add(&n.to_be_bytes(), 1).unwrap());
        let mut remainder = set.finish();
        let mut found = Vec::new();
        let mut deepest = 0;
        while let Some((item, count)) = remainder.next_item().unwrap() {
            found.push((u32::from_be_bytes(item[..].try_into().unwrap()), count));
            deepest = deepest.max(remainder.spills.len());
        }
        found.sort_unstable();
        assert_eq!((found, deepest), (vec![(0, -1), (1, -1), (7, 1), (100_000, 2)], 2));
    }
}
