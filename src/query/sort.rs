//! Sorts records by the bytes of their keys, on disk where they outgrow memory.

use std::ops::Range;
use std::sync::Arc;

use super::partition::{MOST_SPLITS, Packed, Partitions, Routed, Routing, key_start, most_partitions, take_record};
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::error::{Result, bail};
use crate::sys::parallel::Workers;
use crate::sys::spill::Extent;

/// Runs are sorted side by side only if each thread gets this much memory.
const LEAST_ROOM_PER_THREAD: usize = 2 << 20;
/// Small partitions and extents are taken together up to this size.
const SHORTEST_RUN: usize = 256 << 10;
/// The bytes of a key that the first rounds of a sort go by.
const SHORT_CUT: usize = 1024;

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

    /// For records whose keys are spread like those of `sample`, which is not added.
    pub(super) fn for_sample(sample: &Packed) -> Result<Self> {
        let share = sample.budget().share(share::SORT);
        let mut cuts = Cuts::new(sample.len() as u64, sample.bytes().len() as u64, u64::MAX, share, SHORT_CUT);
        sample.keys().try_for_each(|key| key.map(|key| cuts.offer(key)))?;
        Sorter::new(cuts.keys, sample.budget())
    }

    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.partitions.push(key, value)
    }

    pub(super) fn routing(&self) -> &Routing {
        self.partitions.routing()
    }

    pub(super) fn append(&mut self, records: &Routed) -> Result<()> {
        self.partitions.append(records)
    }

    /// Visits the values in the order of their keys.
    pub fn finish(self, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for run in self.into_runs(1) {
            let mut sorted = run?.sorted()?;
            while let Some((_, value)) = sorted.next_record()? {
                visit(value)?;
            }
        }
        Ok(())
    }

    /// The runs, which up to `threads` threads can sort side by side.
    pub(super) fn into_runs(self, threads: usize) -> Runs {
        let threads = (self.share / 2 / LEAST_ROOM_PER_THREAD).clamp(1, threads.max(1));
        let room = (self.share / 2 / threads).max(1);
        Runs { levels: vec![(Arc::new(self.partitions), 0)], one_key: Vec::new(), share: self.share, room, threads }
    }
}

/// Takes keys that are evenly spaced among those offered.
struct Cuts {
    keys: Vec<Box<[u8]>>,
    /// Keys are cut to this many bytes.
    longest: usize,
    stride: u64,
    seen: u64,
}

impl Cuts {
    /// Takes at most `wanted` from `count` records of `bytes` in all, and fewer if they would crowd the share.
    fn new(count: u64, bytes: u64, wanted: u64, share: usize, longest: usize) -> Cuts {
        let that_fit = share as u64 / 8 / ((bytes / count.max(1)).min(longest as u64) + 1);
        let wanted = wanted.min(most_partitions(share) as u64 / 2).min(that_fit).max(1);
        Cuts { keys: Vec::new(), longest, stride: count.div_ceil(wanted).max(1), seen: 0 }
    }

    fn offer(&mut self, key: &[u8]) {
        if self.seen % self.stride == self.stride / 2 {
            self.keys.push(key[..key.len().min(self.longest)].into());
        }
        self.seen += 1;
    }
}

/// The records of a sort as runs that each fit in memory. No key of a run is above one of the next.
pub(super) struct Runs {
    /// The partitions, then the split of one of them, and so on, each with the next partition to take.
    levels: Vec<(Arc<Partitions>, usize)>,
    /// What is left of a partition that has one key, last first.
    one_key: Vec<Run>,
    share: usize,
    /// The memory for one run.
    room: usize,
    threads: usize,
}

impl Runs {
    /// How many runs may be in memory at once.
    pub fn threads(&self) -> usize {
        self.threads
    }

    fn next_run(&mut self) -> Result<Option<Run>> {
        loop {
            if let Some(run) = self.one_key.pop() {
                return Ok(Some(run));
            }
            let may_split = self.levels.len() <= MOST_SPLITS.into();
            let Some((parts, next)) = self.levels.last_mut() else { return Ok(None) };
            let parts = parts.clone();
            let first = *next;
            if first == parts.count() {
                self.levels.pop();
                continue;
            }
            let needs = |partition| parts.memory_needed(partition, Sorted::OVERHEAD as u64);
            let mut needed = needs(first);
            *next += 1;
            if needed > self.room as u64 && parts.has_one_key(first) {
                let extents = parts.extents(first)?;
                let runs = self.stretches(&extents).map(|extents| Run::InOrder(parts.clone(), extents.to_vec()));
                self.one_key = runs.collect();
                self.one_key.reverse();
            } else if needed > self.room as u64 && parts.record_count(first) > 1 && may_split {
                self.levels.push((Arc::new(self.split(&parts, first, needed)?), 0));
            } else {
                while *next < parts.count() && needed + needs(*next) <= SHORTEST_RUN.min(self.room) as u64 {
                    needed += needs(*next);
                    *next += 1;
                }
                return Ok(Some(Run::Stored(parts, first..*next)));
            }
        }
    }

    /// Takes small extents together.
    fn stretches<'a>(&self, mut extents: &'a [Extent]) -> impl Iterator<Item = &'a [Extent]> + Send + use<'a> {
        let most_bytes = SHORTEST_RUN.min(self.room / 4);
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let fits = |extent: &&Extent| {
                bytes += extent.len;
                bytes <= most_bytes
            };
            extents.split_off(..extents.iter().take_while(fits).count().max(1))
        })
    }

    fn split(&self, parts: &Partitions, partition: usize, needed: u64) -> Result<Partitions> {
        // Ranges cut at random are uneven, so there are several for each that would do.
        let wanted = 8 * needed.div_ceil(self.room.min(8 << 20) as u64);
        // Few long keys fit in memory, so their starts are tried first. Only whole keys tell apart those that start alike.
        let longest = if self.levels.len() <= 2 { SHORT_CUT } else { usize::MAX };
        let mut cuts = Cuts::new(parts.record_count(partition), needed, wanted, self.share, longest);
        parts.read(partition, |key, _| {
            cuts.offer(key);
            Ok(())
        })?;
        let routing = Routing::range(cuts.keys);
        if self.threads == 1 {
            return parts.split(partition, routing);
        }
        let mut split = Partitions::new(routing.clone(), self.share >> self.levels.len(), parts.budget())?;
        let route = |extents: &[Extent]| {
            let records = parts.fetch(extents, 0)?;
            Ok((routing.route(&records)?, records.bytes().len()))
        };
        let extents = parts.extents(partition)?;
        let append = |records| split.append(&records).map(|()| true);
        Workers::new(self.threads, parts.budget()).map(self.stretches(&extents).map(Ok), route, append)?;
        Ok(split)
    }
}

impl Iterator for Runs {
    type Item = Result<Run>;

    fn next(&mut self) -> Option<Result<Run>> {
        self.next_run().transpose()
    }
}

/// Records that any thread can sort.
pub(super) enum Run {
    Loaded(Packed),
    /// Whole partitions.
    Stored(Arc<Partitions>, Range<usize>),
    /// Extents that need no sorting.
    InOrder(Arc<Partitions>, Vec<Extent>),
}

impl Run {
    pub fn sorted(self) -> Result<Sorted> {
        let records = match self {
            Run::Loaded(records) => records,
            Run::Stored(parts, partitions) => {
                let mut extents = Buffer::new(parts.budget());
                let mut count = 0;
                for partition in partitions {
                    extents.extend_from_slice(&parts.extents(partition)?)?;
                    count += parts.record_count(partition) as usize;
                }
                parts.fetch(&extents, count)?
            }
            Run::InOrder(parts, extents) => {
                return Ok(Sorted { records: parts.fetch(&extents, 0)?, order: None, next: 0 });
            }
        };
        Ok(Sorted { order: Some(sort(&records)?), records, next: 0 })
    }
}

/// A run in the order of its keys.
pub(super) struct Sorted {
    records: Packed,
    /// The [`entry`] of each record, unless they lie in order.
    order: Option<Buffer<u128>>,
    /// An index into `order`, or else a place in `records`.
    next: usize,
}

impl Sorted {
    /// What a record costs here beside its bytes.
    pub const OVERHEAD: usize = size_of::<u128>();

    #[inline]
    pub fn next_record(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        let bytes = self.records.bytes();
        let place = match &self.order {
            Some(order) => order.get(self.next).map_or(bytes.len(), |entry| place_of(*entry)),
            None => self.next,
        };
        let mut rest = &bytes[place..];
        if rest.is_empty() {
            return Ok(None);
        }
        let record = take_record(&mut rest)?;
        self.next = if self.order.is_some() { self.next + 1 } else { bytes.len() - rest.len() };
        Ok(Some(record))
    }
}

/// The bytes of a key that one entry holds.
const DIGITS: usize = 11;

/// A number that sorts a record by the next bytes of its key: those, then how many there are, then the record's place.
#[inline]
fn entry(rest_of_key: &[u8], place: usize) -> u128 {
    let len = rest_of_key.len().min(DIGITS + 1);
    key_start(rest_of_key) >> 40 << 40 | (len as u128) << 32 | place as u128
}

#[inline]
fn place_of(entry: u128) -> usize {
    entry as u32 as usize
}

/// Sorts numbers in place of keys, which is several times faster. Where they tie, the next bytes of the keys follow.
fn sort(records: &Packed) -> Result<Buffer<u128>> {
    let bytes = records.bytes();
    let budget = records.budget();
    if u32::try_from(bytes.len()).is_err() {
        bail!(LimitExceeded, "more than 4 GiB of rows to sort cannot be cut into ranges");
    }
    let mut entries = Buffer::with_capacity(budget, records.len())?;
    let mut rest = bytes;
    while !rest.is_empty() {
        let place = bytes.len() - rest.len();
        entries.push(entry(take_record(&mut rest)?.0, place))?;
    }
    let mut ties = vec![Tie { entries: 0..entries.len(), depth: 0 }];
    entries.sort_unstable();
    // Each element is a sorted stretch that is still to be searched for ties, so there is one for each depth.
    while let Some(Tie { entries: unsearched, depth }) = ties.pop() {
        let mut start = unsearched.start;
        while start < unsearched.end {
            let digits = entries[start] >> 32;
            let len = entries[start..unsearched.end].iter().take_while(|entry| **entry >> 32 == digits).count();
            let tie = start..start + len;
            start += len;
            if len > 1 && usize::from(digits as u8) > DIGITS {
                for tied in &mut entries[tie.clone()] {
                    let (key, _) = take_record(&mut &bytes[place_of(*tied)..])?;
                    *tied = entry(&key[depth + DIGITS..], place_of(*tied));
                }
                entries[tie.clone()].sort_unstable();
                if start < unsearched.end {
                    ties.push(Tie { entries: start..unsearched.end, depth });
                }
                ties.push(Tie { entries: tie, depth: depth + DIGITS });
                break;
            }
        }
    }
    Ok(entries)
}

/// Entries whose keys are equal in the first `depth` bytes.
struct Tie {
    entries: Range<usize>,
    depth: usize,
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
