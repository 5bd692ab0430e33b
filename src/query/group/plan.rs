//! What to group by and to compute, and the part of that work which needs only one batch.

use super::keys::{KeyHasher, pack_group_key};
use super::local::LocalGroups;
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::error::{Context, Result};
use crate::query::aggregate::{Aggregate, GroupedRows};
use crate::value::batch::Batch;
use crate::value::types::{Field, Schema};

/// About what reducing takes for a row, for each key and each aggregate.
const WORKING_BYTES: usize = 48;

pub(in crate::query) struct GroupPlan {
    pub input: Schema,
    /// This many columns at the front of the input and of the output are keys.
    pub keys: usize,
    pub aggregates: Vec<Aggregate>,
    pub output: Schema,
    pub budget: Budget,
    pub hasher: KeyHasher,
}

/// A batch that is ready to be merged.
pub(in crate::query) struct Reduced {
    /// The rows, in case some of their groups find no room.
    pub batch: Batch,
    pub groups: LocalGroups,
    /// The packed key of each group, end to end.
    pub keys: Buffer<u8>,
    pub key_ends: Buffer<usize>,
    pub hashes: Buffer<u32>,
    /// One for each aggregate.
    pub contributions: Vec<GroupedRows>,
}

impl GroupPlan {
    pub fn new(input: Schema, keys: usize, aggregates: Vec<Aggregate>, output: Schema, budget: &Budget) -> Self {
        GroupPlan { input, keys, aggregates, output, budget: budget.clone(), hasher: KeyHasher::default() }
    }

    pub fn key_fields(&self) -> &[Field] {
        &self.input.fields()[..self.keys]
    }

    /// How many rows take little of the memory limit to reduce.
    pub fn run_rows(&self) -> usize {
        let row_bytes = WORKING_BYTES * (1 + self.keys + self.aggregates.len());
        (self.budget.share(share::REDUCED_BATCH) / row_bytes).max(16)
    }

    pub fn runs(&self, batch: Batch) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        batch.split(self.run_rows(), self.budget.clone())
    }

    pub fn reduce(&self, batch: &Batch) -> Result<Reduced> {
        let mut groups = LocalGroups::one(batch.len, &self.budget)?;
        for (column, field) in batch.columns.iter().zip(self.key_fields()) {
            if groups.len() < batch.len {
                groups = LocalGroups::split(&groups.of_rows, groups.len(), column, &field.data_type)?;
            }
        }
        self.reduce_groups(batch, groups)
    }

    /// Like `reduce`, for a batch whose groups are known.
    pub fn reduce_groups(&self, batch: &Batch, groups: LocalGroups) -> Result<Reduced> {
        self.budget.check_cancelled()?;
        let mut keys = Buffer::new(&self.budget);
        let mut key_ends = Buffer::with_capacity(&self.budget, groups.len())?;
        let mut hashes = Buffer::with_capacity(&self.budget, groups.len())?;
        for &row in groups.first_rows.iter() {
            for (column, field) in batch.columns.iter().zip(self.key_fields()) {
                pack_group_key(&mut keys, column.get(row as usize, &field.data_type))?;
            }
            key_ends.push(keys.len())?;
        }
        // Hashes in a loop of its own, since reading bytes that were only just written stalls the processor.
        hashes.extend((0..groups.len()).map(|group| self.hasher.of_bytes(key_at(&keys, &key_ends, group))))?;
        let mut members = None;
        let reduce = |(aggregate, field): (&Aggregate, &Field)| {
            aggregate.reduce(batch, &groups, &mut members, &self.budget).in_column(|| &field.name)
        };
        let named = self.aggregates.iter().zip(&self.output.fields()[self.keys..]);
        let contributions = named.map(reduce).collect::<Result<_>>()?;
        Ok(Reduced { batch: batch.clone(), groups, keys, key_ends, hashes, contributions })
    }
}

#[inline]
fn key_at<'a>(keys: &'a [u8], ends: &[usize], group: usize) -> &'a [u8] {
    let start = if group == 0 { 0 } else { ends[group - 1] };
    &keys[start..ends[group]]
}

impl Reduced {
    #[inline]
    pub fn key(&self, group: usize) -> &[u8] {
        key_at(&self.keys, &self.key_ends, group)
    }

    pub fn heap_bytes(&self) -> usize {
        let per_group = 16 + 32 * self.contributions.len();
        self.batch.heap_bytes() + 4 * self.batch.len + self.keys.len() + per_group * self.groups.len()
    }
}
