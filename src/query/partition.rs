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
use crate::sys::spill::Spill;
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
    Range { cuts: Vec<Box<[u8]>> },
}

impl Routing {
    /// Routes by ranges that end at the given keys, which may come in any order and repeat.
    pub fn range(mut cuts: Vec<Box<[u8]>>) -> Routing {
        cuts.sort_unstable();
        cuts.dedup();
        Routing::Range { cuts }
    }

    fn count(&self) -> usize {
        match self {
            Routing::Hash { count, .. } => *count,
            Routing::Range { cuts } => 2 * cuts.len() + 1,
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
            Routing::Range { cuts } => match cuts.binary_search_by(|cut| (**cut).cmp(key)) {
                Ok(cut) => 2 * cut + 1,
                Err(next_cut) => 2 * next_cut,
            },
        }
    }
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
            let key = unpack_bytes(records)?;
            let value = unpack_bytes(records)?;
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
    /// What a record costs here beside its bytes.
    pub const OVERHEAD: u64 = size_of::<Span>() as u64;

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

    /// Sorts by key. Records with equal keys keep the order of their arrival.
    pub fn sort(&mut self) {
        self.spans.sort_unstable_by_key(|span| (&self.bytes[span.key.clone()], span.end));
    }
}
