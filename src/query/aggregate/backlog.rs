//! Rows that an aggregate has no room for yet. They are added at the end, to a few groups at a time.

use std::ops::Range;
use std::sync::Arc;

use super::GroupedRows;
use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::query::partition::{Partitions, Routing};
use crate::value::batch::Batch;
use crate::value::packed::{Unpacker, pack};
use crate::value::types::{DataType, Field, Schema};

/// About what a row adds to a state beside twice its packed bytes.
const ROW_OVERHEAD: u64 = 16;

pub(super) struct Backlog {
    schema: Schema,
    share: usize,
    /// Records of a group's number and a packed row. They are in one partition until `close`.
    rows: Option<Partitions>,
    /// The most that its rows can add to each group's state.
    weights: Buffer<u64>,
    /// The last group of each run of groups whose rows fit in the share.
    last_groups: Buffer<u32>,
    /// How many runs have been replayed.
    replayed: usize,
}

impl Backlog {
    pub fn new(types: &[DataType], share: usize, budget: &Budget) -> Self {
        let schema = Schema::new(types.iter().map(|data_type| Field::new("", data_type.clone())));
        Backlog {
            schema,
            share,
            rows: None,
            weights: Buffer::new(budget),
            last_groups: Buffer::new(budget),
            replayed: 0,
        }
    }

    pub fn push(&mut self, rows: &GroupedRows, range: Range<usize>) -> Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        let budget = rows.budget();
        let records = match &mut self.rows {
            Some(records) => records,
            None => self.rows.insert(Partitions::new(Routing::Hash { count: 1, splits: 0 }, self.share, budget)?),
        };
        let mut packed = Buffer::new(budget);
        for row in range {
            packed.clear();
            for (column, field) in rows.columns.iter().zip(self.schema.fields()) {
                pack(&mut packed, column.get(row, &field.data_type))?;
            }
            let group = rows.groups[row];
            records.push(&group.to_be_bytes(), &packed)?;
            self.weights.extend_zeroed((group as usize + 1).saturating_sub(self.weights.len()))?;
            self.weights[group as usize] += ROW_OVERHEAD + 2 * packed.len() as u64;
        }
        Ok(())
    }

    /// Sorts the rows into runs of groups.
    pub fn close(&mut self) -> Result<()> {
        let Some(records) = &self.rows else { return Ok(()) };
        let weights = self.weights.take();
        let mut weight = 0;
        for (group, &own) in weights.iter().enumerate() {
            weight += own;
            if weights.get(group + 1).is_none_or(|next| weight + next > self.share as u64) {
                self.last_groups.push(group as u32)?;
                weight = 0;
            }
        }
        let cuts = self.last_groups.iter().map(|group| group.to_be_bytes().into()).collect();
        self.rows = Some(records.split(0, Routing::range(cuts))?);
        Ok(())
    }

    /// Gives `add` the rows of the run that `group` is in, unless it had them. Returns where the run ends.
    pub fn replay(&mut self, group: usize, add: &mut dyn FnMut(&GroupedRows) -> Result<()>) -> Result<usize> {
        if let Some(&last) = self.last_groups[..self.replayed].last()
            && group <= last as usize
        {
            return Ok(last as usize + 1);
        }
        let (Some(records), Some(&last)) = (&self.rows, self.last_groups.get(self.replayed)) else {
            return Ok(usize::MAX);
        };
        let mut unpacker = Unpacker::new(&self.schema, records.budget());
        let mut groups = Buffer::new(records.budget());
        let mut add_batch = |batch: Option<Batch>, groups: &mut Buffer<u32>| match batch {
            Some(batch) => add(&GroupedRows { groups: Arc::new(groups.take()), columns: batch.columns }),
            None => Ok(()),
        };
        // The run's last group has a partition of its own, after that of the others.
        for partition in [2 * self.replayed, 2 * self.replayed + 1] {
            records.read(partition, |group, mut row| {
                groups.push(group.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)))?;
                add_batch(unpacker.push(&mut row)?, &mut groups)
            })?;
        }
        add_batch(unpacker.flush()?, &mut groups)?;
        self.replayed += 1;
        Ok(last as usize + 1)
    }
}
