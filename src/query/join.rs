//! The two sides of a merge as packed records, in buckets small enough to be joined in memory.

use std::collections::HashMap;

use std::ops::Range;

use crate::base::budget::{Budget, Buffer};
use crate::base::hash::KeyedHash;
use crate::error::Result;
use crate::sys::spill::Spill;
use crate::value::packed::{pack, pack_bytes, pack_integer, pack_key, unpack_bytes, unpack_integer};
use crate::value::view::RowRef;

/// What an entry of the in-memory index costs beside its record.
const INDEX_BYTES_PER_ROW: u64 = 96;

/// Packs the columns of a row that make its key. A key with a null equals no other, and is left empty.
#[inline]
pub(crate) fn key_of(row: RowRef, columns: impl IntoIterator<Item = usize>, key: &mut Buffer<u8>) -> Result<()> {
    key.clear();
    for value in columns.into_iter().map(|column| row.at(column)) {
        if value.is_null() {
            key.clear();
            break;
        }
        pack_key(key, value)?;
    }
    Ok(())
}

/// Appends the chosen columns of a row as one length-prefixed part of a record.
fn pack_part(record: &mut Buffer<u8>, row: RowRef, columns: &[usize], scratch: &mut Buffer<u8>) -> Result<()> {
    scratch.clear();
    columns.iter().try_for_each(|&column| pack(scratch, row.at(column)))?;
    pack_bytes(record, scratch)
}

/// The input's rows, as they arrive.
pub(crate) struct Incoming {
    rows: Spill,
    count: u64,
    scratch: Buffer<u8>,
}

/// Both sides, in matching buckets.
pub(crate) struct Join {
    source: Spill,
    target: Spill,
    buckets: usize,
    hash: KeyedHash,
    /// A Bloom filter of the input's keys, with all bits of a key in one word.
    filter: Buffer<u64>,
    scratch: Buffer<u8>,
}

/// A row of the table whose key may be in the input.
pub(crate) struct TargetRow<'a> {
    pub file: usize,
    pub position: u64,
    /// The columns that the input has, and the others.
    pub given: &'a [u8],
    pub rest: &'a [u8],
}

/// A row of the input.
pub(crate) struct SourceRow<'a> {
    pub given: &'a [u8],
    /// Which keys it omitted, if it was JSON.
    pub omitted: &'a [u8],
}

impl<'a> SourceRow<'a> {
    fn unpack(mut bytes: &'a [u8]) -> Result<Self> {
        let omitted = unpack_bytes(&mut bytes)?;
        Ok(SourceRow { given: bytes, omitted })
    }
}

pub(crate) enum Joined<'a> {
    Matched(TargetRow<'a>, SourceRow<'a>),
    OnlyInTarget(TargetRow<'a>),
    OnlyInSource(SourceRow<'a>),
    /// The second input row with some key.
    Duplicate(SourceRow<'a>),
}

fn share(budget: &Budget) -> usize {
    (budget.limits().memory / 10).min(48 << 20) as usize
}

impl Incoming {
    pub fn new(budget: &Budget) -> Self {
        Incoming { rows: Spill::new(share(budget), budget), count: 0, scratch: Buffer::new(budget) }
    }

    pub fn push(&mut self, key: &[u8], row: RowRef, given: &[usize], omitted: &[u8]) -> Result<()> {
        self.count += 1;
        self.scratch.clear();
        pack_bytes(&mut self.scratch, omitted)?;
        given.iter().try_for_each(|&column| pack(&mut self.scratch, row.at(column)))?;
        self.rows.push(0, |record| pack_bytes(record, key).and_then(|()| pack_bytes(record, &self.scratch)))
    }

    /// An input that fits in memory stays in one bucket, and so in its order.
    pub fn finish(self) -> Result<Join> {
        let budget = self.scratch.budget().clone();
        let share = share(&budget);
        let buckets =
            (self.rows.bucket_len(0) + self.count * INDEX_BYTES_PER_ROW).div_ceil(share.max(1) as u64).max(1) as usize;
        let words = (self.count / 2).clamp(1, (share as u64 / 16).max(1)) as usize;
        let mut join = Join {
            source: Spill::new(share, &budget),
            target: Spill::new(share, &budget),
            buckets,
            hash: KeyedHash::new(),
            filter: Buffer::collect(&budget, std::iter::repeat_n(0, words))?,
            scratch: self.scratch,
        };
        let mut keyless = 0;
        self.rows.read(0, &mut |records| {
            let key = unpack_bytes(records)?;
            let row = unpack_bytes(records)?;
            let (word, bits) = join.filter_bits(key);
            join.filter[word] |= bits;
            keyless += usize::from(key.is_empty());
            let bucket = if key.is_empty() { keyless % buckets } else { join.bucket_of(key) };
            join.source.push(bucket, |record| pack_bytes(record, key).and_then(|()| pack_bytes(record, row)))
        })?;
        Ok(join)
    }
}

impl Join {
    #[inline]
    fn filter_bits(&self, key: &[u8]) -> (usize, u64) {
        let hash = self.hash.of_bytes(key);
        let word = ((hash >> 32) * self.filter.len() as u64) >> 32;
        (word as usize, 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63) | 1 << (hash >> 18 & 63))
    }

    fn bucket_of(&self, key: &[u8]) -> usize {
        (self.hash.of_bytes(key) % self.buckets as u64) as usize
    }

    /// False only if the input has no such key.
    #[inline]
    pub fn may_have(&self, key: &[u8]) -> bool {
        let (word, bits) = self.filter_bits(key);
        !key.is_empty() && self.filter[word] & bits == bits
    }

    pub fn push_target(
        &mut self,
        key: &[u8],
        (file, position): (usize, u64),
        row: RowRef,
        parts: [&[usize]; 2],
    ) -> Result<()> {
        let bucket = self.bucket_of(key);
        self.target.push(bucket, |record| {
            pack_bytes(record, key)?;
            pack_integer(record, file as i64)?;
            pack_integer(record, position as i64)?;
            parts.into_iter().try_for_each(|columns| pack_part(record, row, columns, &mut self.scratch))
        })
    }

    /// Pairs the rows up, bucket by bucket.
    pub fn run(&self, visit: &mut dyn FnMut(Joined) -> Result<()>) -> Result<()> {
        (0..self.buckets).try_for_each(|bucket| self.run_bucket(bucket, visit))
    }

    fn run_bucket(&self, bucket: usize, visit: &mut dyn FnMut(Joined) -> Result<()>) -> Result<()> {
        let budget = self.scratch.budget();
        let mut bytes = Buffer::with_capacity(budget, self.source.bucket_len(bucket) as usize)?;
        // Where each row's key and columns are in `bytes`, and whether the table has its key.
        let mut rows: Buffer<([Range<usize>; 2], bool)> = Buffer::new(budget);
        self.source.read(bucket, &mut |records| {
            let mut keep = || {
                let start = bytes.len();
                bytes.extend_from_slice(unpack_bytes(records)?).map(|()| start..bytes.len())
            };
            rows.push(([keep()?, keep()?], false))
        })?;
        let _index = budget.charge(rows.len() * 56)?;
        let mut index = HashMap::with_capacity(rows.len());
        for (number, ([key, row], _)) in rows.iter().enumerate() {
            if !key.is_empty() && index.insert(&bytes[key.clone()], number).is_some() {
                visit(Joined::Duplicate(SourceRow::unpack(&bytes[row.clone()])?))?;
            }
        }
        self.target.read(bucket, &mut |records| {
            let key = unpack_bytes(records)?;
            let file = unpack_integer(records)? as usize;
            let position = unpack_integer(records)? as u64;
            let target = TargetRow { file, position, given: unpack_bytes(records)?, rest: unpack_bytes(records)? };
            let Some(&number) = index.get(key) else { return visit(Joined::OnlyInTarget(target)) };
            rows[number].1 = true;
            visit(Joined::Matched(target, SourceRow::unpack(&bytes[rows[number].0[1].clone()])?))
        })?;
        rows.iter()
            .filter(|(_, is_matched)| !is_matched)
            .try_for_each(|([_, row], _)| visit(Joined::OnlyInSource(SourceRow::unpack(&bytes[row.clone()])?)))
    }
}
