//! Counts byte strings up and down, on disk when the distinct ones outgrow their share of memory.

use foldhash::HashMap;

use super::partition::{MOST_SPLITS, Partitions, Routing};
use crate::base::budget::{Budget, Buffer};
use crate::base::meter::Meter;
use crate::base::share;
use crate::error::Result;
use crate::value::packed::{pack_integer, unpack_integer};

const PARTITIONS: usize = 64;
/// What an entry costs beyond its bytes, with the table's slack, its growth, and the sorted list at the end.
const ENTRY_OVERHEAD: usize = 128;

struct Tally {
    /// How many other items were met before this one.
    arrival: usize,
    count: i64,
}

type Entries = std::vec::IntoIter<(Box<[u8]>, Tally)>;

pub(crate) struct Multiset {
    tallies: HashMap<Box<[u8]>, Tally>,
    meter: Meter,
    /// Takes every item, once the table has outgrown its share.
    overflow: Option<Partitions>,
    /// How often these items have been partitioned already.
    splits: u8,
    packed_count: Buffer<u8>,
    budget: Budget,
}

impl Multiset {
    pub fn new(budget: &Budget) -> Self {
        Multiset {
            tallies: HashMap::default(),
            meter: Meter::new(budget),
            overflow: None,
            splits: 0,
            packed_count: Buffer::new(budget),
            budget: budget.clone(),
        }
    }

    pub fn add(&mut self, item: &[u8], count: i64) -> Result<()> {
        if let Some(overflow) = &mut self.overflow {
            self.packed_count.clear();
            pack_integer(&mut self.packed_count, count)?;
            return overflow.push(item, &self.packed_count);
        }
        if let Some(tally) = self.tallies.get_mut(item) {
            tally.count = tally.count.saturating_add(count);
            return Ok(());
        }
        self.meter.add(item.len() + ENTRY_OVERHEAD)?;
        self.tallies.insert(item.into(), Tally { arrival: self.tallies.len(), count });
        let is_full = self.meter.used() > self.budget.share(share::TALLIES);
        if is_full && self.tallies.len() > 1 && self.splits < MOST_SPLITS {
            self.start_overflow()?;
        }
        Ok(())
    }

    /// Moves the table's items into partitions.
    fn start_overflow(&mut self) -> Result<()> {
        let routing = Routing::Hash { count: PARTITIONS, splits: self.splits };
        let share = self.budget.share(share::UNTALLIED_ROWS);
        self.overflow = Some(Partitions::new(routing, share, &self.budget)?);
        for (item, tally) in self.take_entries() {
            self.add(&item, tally.count)?;
        }
        self.meter.clear();
        Ok(())
    }

    /// Empties the table, and returns the items whose counts are not zero in the order of their arrival.
    fn take_entries(&mut self) -> Entries {
        let tallies = std::mem::take(&mut self.tallies);
        let mut entries: Vec<_> = tallies.into_iter().filter(|(_, tally)| tally.count != 0).collect();
        entries.sort_unstable_by_key(|(_, tally)| tally.arrival);
        entries.into_iter()
    }

    pub fn finish(self) -> Remainder {
        let meter = Meter::new(&self.budget);
        let mut remainder = Remainder { entries: Entries::default(), meter, levels: Vec::new() };
        remainder.take_over(self);
        remainder
    }
}

/// The items whose counts did not come to zero, in an order that depends only on the input and the memory limit.
pub(crate) struct Remainder {
    entries: Entries,
    meter: Meter,
    /// Each level holds one partition of the level before it, and has the number of its own next partition.
    levels: Vec<(Partitions, usize)>,
}

impl Remainder {
    fn take_over(&mut self, mut set: Multiset) {
        self.entries = set.take_entries();
        self.meter = set.meter;
        if let Some(overflow) = set.overflow {
            self.levels.push((overflow, 0));
        }
    }

    pub fn next_item(&mut self) -> Result<Option<(Box<[u8]>, i64)>> {
        loop {
            if let Some((item, tally)) = self.entries.next() {
                return Ok(Some((item, tally.count)));
            }
            self.entries = Entries::default();
            self.meter.clear();
            let splits = self.levels.len() as u8;
            let Some((partitions, next)) = self.levels.last_mut() else { return Ok(None) };
            if *next == partitions.count() {
                self.levels.pop();
                continue;
            }
            let mut set = Multiset { splits, ..Multiset::new(partitions.budget()) };
            partitions.read(*next, |item, mut count| set.add(item, unpack_integer(&mut count)?))?;
            *next += 1;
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
        // The table holds about 500 items, so 64 partitions are too few for 100,000.
        let budget = Budget::new(Limits { memory: 300_000, ..Limits::default() }, Cancel::new());
        let mut set = Multiset::new(&budget);
        (0..100_000u32).for_each(|n| set.add(&n.to_be_bytes(), -1).unwrap());
        (2..100_001u32).chain([100_000, 7]).for_each(|n| set.add(&n.to_be_bytes(), 1).unwrap());
        let mut remainder = set.finish();
        let mut found = Vec::new();
        let mut deepest = 0;
        while let Some((item, count)) = remainder.next_item().unwrap() {
            found.push((u32::from_be_bytes(item[..].try_into().unwrap()), count));
            deepest = deepest.max(remainder.levels.len());
        }
        found.sort_unstable();
        assert_eq!((found, deepest), (vec![(0, -1), (1, -1), (7, 1), (100_000, 2)], 2));
    }
}
