//! The one way to work on more records than fit in memory.
//!
//! A record is a key and a value, both bytes. [`Partitions`] routes records by their keys, so that equal keys meet in
//! one partition, and moves them to a temporary file when they outgrow its share of memory. An operator then takes
//! the partitions one by one, and splits again any that is still too large. Reading needs only a shared reference, so
//! threads can take partitions side by side.

use std::hash::{DefaultHasher, Hasher};
use std::ops::Range;

use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::sys::spill::{Extent, Spill};
use crate::value::packed::{pack_bytes, unpack_bytes};

/// How often a partition may be split again. One that is still too large was made to be, and meets the memory limit.
pub(super) const MOST_SPLITS: u8 = 6;

/// The most partitions worth filling at once from a share of memory. More would make each write to disk tiny.
pub(super) fn most_partitions(share: usize) -> usize {
    (share / (8 << 10)).clamp(8, 1024)
}

/// Decides which partition a key belongs to.
#[derive(Clone)]
pub(super) enum Routing {
    /// By a hash that is the same in every run, and so is the order of results. It differs with the number of
    /// `splits` before, in order to part the keys that those left together.
    Hash { count: usize, splits: u8 },
    /// In the order of the keys. Each cut has a partition for its own key, between those for the keys around it.
    Range { cuts: Vec<Box<[u8]>>, starts: Vec<u128> },
}

impl Routing {
    /// Routes by ranges that end at the given keys, which may come in any order and repeat.
    pub fn range(mut cuts: Vec<Box<[u8]>>) -> Routing {
        cuts.sort_unstable();
        cuts.dedup();
        let starts = cuts.iter().map(|cut| key_start(cut)).collect();
        Routing::Range { cuts, starts }
    }

    fn count(&self) -> usize {
        match self {
            Routing::Hash { count, .. } => *count,
            Routing::Range { cuts, .. } => 2 * cuts.len() + 1,
        }
    }

    #[inline]
    fn partition_of(&self, key: &[u8]) -> usize {
        match self {
            Routing::Hash { count: 1, .. } => 0,
            Routing::Hash { count, splits } => {
                let mut hasher = DefaultHasher::new();
                hasher.write_u8(*splits);
                hasher.write(key);
                (hasher.finish() % *count as u64) as usize
            }
            Routing::Range { cuts, starts } => {
                // The starts of the keys, as numbers, settle most of the search.
                let start = key_start(key);
                let first = starts.partition_point(|other| *other < start);
                if starts.get(first) != Some(&start) {
                    return 2 * first;
                }
                match cuts[first..].binary_search_by(|cut| (**cut).cmp(key)) {
                    Ok(cut) => 2 * (first + cut) + 1,
                    Err(next_cut) => 2 * (first + next_cut),
                }
            }
        }
    }

    /// Does the work of routing, on any thread, so that [`Partitions::append`] has only to copy.
    pub fn route(&self, records: &Packed) -> Result<Routed> {
        let budget = records.budget();
        let mut runs = Buffer::collect(budget, std::iter::repeat_n((0, 0), self.count()))?;
        let mut places = Buffer::with_capacity(budget, records.len)?;
        let mut rest = records.bytes();
        while !rest.is_empty() {
            let before = rest.len();
            let partition = self.partition_of(take_record(&mut rest)?.0);
            places.push((partition, before - rest.len()))?;
            runs[partition].0 += before - rest.len();
            runs[partition].1 += 1;
        }
        // Each length becomes a start, which then moves up to the end as the run is filled.
        let mut total = 0;
        for (place, _) in runs.iter_mut() {
            total += std::mem::replace(place, total);
        }
        let mut bytes = Buffer::new(budget);
        let routed = bytes.extend_zeroed(total)?;
        let mut rest = records.bytes();
        for &(partition, len) in places.iter() {
            let (record, after) = rest.split_at(len);
            routed[runs[partition].0..][..len].copy_from_slice(record);
            runs[partition].0 += len;
            rest = after;
        }
        Ok(Routed { bytes, runs })
    }
}

/// The first 16 bytes of a key, as a number that sorts as they do.
#[inline]
pub(super) fn key_start(key: &[u8]) -> u128 {
    if let Some(start) = key.first_chunk() {
        return u128::from_be_bytes(*start);
    }
    let mut start = [0; 16];
    start[..key.len()].copy_from_slice(key);
    u128::from_be_bytes(start)
}

/// Takes a key and its value from the front of `bytes`.
#[inline]
pub(super) fn take_record<'a>(bytes: &mut &'a [u8]) -> Result<(&'a [u8], &'a [u8])> {
    Ok((unpack_bytes(bytes)?, unpack_bytes(bytes)?))
}

/// Records in memory, laid end to end as partitions keep them.
pub(super) struct Packed {
    bytes: Buffer<u8>,
    /// How many there are. After [`Partitions::fetch`] that is only a guess, to size buffers by.
    len: usize,
}

impl Packed {
    pub fn new(budget: &Budget) -> Self {
        Packed { bytes: Buffer::new(budget), len: 0 }
    }

    pub fn budget(&self) -> &Budget {
        self.bytes.budget()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.len += 1;
        pack_bytes(&mut self.bytes, key)?;
        pack_bytes(&mut self.bytes, value)
    }

    pub fn append(&mut self, other: &Packed) -> Result<()> {
        self.len += other.len;
        self.bytes.extend_from_slice(&other.bytes)
    }

    pub fn keys(&self) -> impl Iterator<Item = Result<&[u8]>> {
        let mut rest = self.bytes();
        std::iter::from_fn(
            move || if rest.is_empty() { None } else { Some(take_record(&mut rest).map(|(key, _)| key)) },
        )
    }
}

/// Records in the order of their partitions.
pub(super) struct Routed {
    bytes: Buffer<u8>,
    /// For each partition, where its records end and how many they are.
    runs: Buffer<(usize, u64)>,
}

/// Records in numbered partitions. Each partition keeps its records in the order of their arrival.
pub(super) struct Partitions {
    routing: Routing,
    spill: Spill,
    record_counts: Buffer<u64>,
    share: usize,
}

impl Partitions {
    /// Holds about `share` bytes in memory.
    pub fn new(routing: Routing, share: usize, budget: &Budget) -> Result<Self> {
        let record_counts = Buffer::collect(budget, std::iter::repeat_n(0, routing.count()))?;
        Ok(Partitions { routing, spill: Spill::new(share, budget), record_counts, share })
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let partition = self.routing.partition_of(key);
        self.record_counts[partition] += 1;
        self.spill.push(partition, |out| {
            pack_bytes(out, key)?;
            pack_bytes(out, value)
        })
    }

    /// Adds records that this routing has routed.
    pub fn append(&mut self, records: &Routed) -> Result<()> {
        let mut start = 0;
        for (partition, &(end, count)) in records.runs.iter().enumerate().filter(|(_, (_, count))| *count > 0) {
            self.record_counts[partition] += count;
            self.spill.push(partition, |out| out.extend_from_slice(&records.bytes[start..end]))?;
            start = end;
        }
        Ok(())
    }

    pub fn routing(&self) -> &Routing {
        &self.routing
    }

    /// The parts of a partition, oldest first.
    pub fn extents(&self, partition: usize) -> Result<Buffer<Extent>> {
        self.spill.extents(partition)
    }

    /// Brings extents into memory. They hold about `records` records.
    pub fn fetch(&self, extents: &[Extent], records: usize) -> Result<Packed> {
        self.budget().check_cancelled()?;
        let mut bytes = Buffer::with_capacity(self.budget(), extents.iter().map(|extent| extent.len).sum())?;
        for &extent in extents {
            self.spill.read_extent(extent, bytes.extend_zeroed(extent.len)?)?;
        }
        Ok(Packed { bytes, len: records })
    }

    pub fn budget(&self) -> &Budget {
        self.record_counts.budget()
    }

    pub fn count(&self) -> usize {
        self.record_counts.len()
    }

    pub fn record_count(&self, partition: usize) -> u64 {
        self.record_counts[partition]
    }

    /// The memory that a partition needs when each of its records costs `overhead` beside its bytes.
    pub fn memory_needed(&self, partition: usize, overhead: u64) -> u64 {
        self.spill.bucket_len(partition) + self.record_count(partition) * overhead
    }

    /// Whether the routing lets only one key into a partition.
    pub fn has_one_key(&self, partition: usize) -> bool {
        matches!(self.routing, Routing::Range { .. }) && partition % 2 == 1
    }

    /// Visits the key and value of each record of a partition, with little of it in memory at a time.
    pub fn read(&self, partition: usize, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        self.spill.read(partition, &mut |records| {
            let (key, value) = take_record(records)?;
            visit(key, value)
        })
    }

    /// Brings a whole partition into memory.
    pub fn load(&self, partition: usize) -> Result<Records> {
        let mut bytes = Buffer::with_capacity(self.budget(), self.spill.bucket_len(partition) as usize)?;
        let mut spans = Buffer::with_capacity(self.budget(), self.record_count(partition) as usize)?;
        self.read(partition, |key, value| {
            let start = bytes.len();
            bytes.extend_from_slice(key)?;
            bytes.extend_from_slice(value)?;
            spans.push(Span { key: start..start + key.len(), end: bytes.len() })
        })?;
        Ok(Records { bytes, spans })
    }

    /// Routes one partition's records anew. The result gets half the share, so all splits together stay within twice it.
    pub fn split(&self, partition: usize, routing: Routing) -> Result<Partitions> {
        let mut parts = Partitions::new(routing, self.share / 2, self.budget())?;
        self.read(partition, |key, value| parts.push(key, value))?;
        Ok(parts)
    }
}

/// One partition in memory.
pub(super) struct Records {
    bytes: Buffer<u8>,
    spans: Buffer<Span>,
}

/// Where a record is. Its value follows its key.
struct Span {
    key: Range<usize>,
    end: usize,
}

impl Records {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn key(&self, record: usize) -> &[u8] {
        &self.bytes[self.spans[record].key.clone()]
    }

    pub fn value(&self, record: usize) -> &[u8] {
        let span = &self.spans[record];
        &self.bytes[span.key.end..span.end]
    }
}
