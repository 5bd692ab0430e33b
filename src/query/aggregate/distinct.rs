//! Aggregates of distinct values. The pairs of a group and a value are grouped, and then aggregated as usual.

use std::ops::Range;
use std::sync::Arc;

use super::{Accumulator, Aggregate, GroupedRows};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::query::group::{GroupPlan, Grouper, LocalGroups, Room};
use crate::query::scalars::{column_of, integer_at};
use crate::value::batch::Batch;
use crate::value::column::Column;
use crate::value::types::{DataType, Field, Schema};

/// Leaves out the rows that repeat an earlier row of their group.
pub(super) fn reduce(rows: &GroupedRows, group_count: usize, types: &[DataType]) -> Result<GroupedRows> {
    let mut groups = rows.groups.clone();
    let mut count = group_count;
    let mut first_rows = Buffer::new(rows.budget());
    for (column, data_type) in rows.columns.iter().zip(types) {
        LocalGroups { of_rows: groups, first_rows } = LocalGroups::split(&groups, count, column, data_type)?;
        count = first_rows.len();
    }
    rows.select(first_rows)
}

pub(super) struct Distinct {
    /// The same aggregate without DISTINCT.
    plain: Aggregate,
    accumulator: Box<dyn Accumulator>,
    plan: Arc<GroupPlan>,
    /// Absent once the input has ended.
    pairs: Option<Grouper>,
}

impl Distinct {
    pub fn new(aggregate: &Aggregate, room: Room, budget: &Budget) -> Result<Self> {
        let plain = Aggregate { is_distinct: false, ..aggregate.clone() };
        let room = if plain.grows() { room.divided(2) } else { room };
        let types = std::iter::once(&DataType::Long).chain(&plain.types);
        let schema = Schema::new(types.map(|data_type| Field::new("", data_type.clone())));
        let plan = Arc::new(GroupPlan::new(schema.clone(), schema.fields().len(), Vec::new(), schema, budget));
        let pairs = Some(Grouper::new(&plan, room)?);
        Ok(Distinct { accumulator: plain.accumulator(room, budget)?, plain, plan, pairs })
    }

    /// Adds a batch of distinct pairs to the plain aggregate.
    fn add_pairs(&mut self, mut pairs: Batch, group_count: usize) -> Result<()> {
        let budget = &self.plan.budget;
        let groups = pairs.columns.remove(0);
        let one = LocalGroups::one(pairs.len, budget)?;
        let local = LocalGroups::split(&one.of_rows, one.len(), &groups, &DataType::Long)?;
        let numbers = local.first_rows.iter().map(|&row| integer_at(&groups, row as usize) as u32);
        let numbers = Buffer::collect(budget, numbers)?;
        let rows = GroupedRows { groups: local.of_rows, columns: pairs.columns };
        self.accumulator
            .add(&self.plain.reduce_rows(rows, numbers.len(), &mut None)?.renumbered(&numbers)?, group_count)
    }
}

impl Accumulator for Distinct {
    fn state_bytes(&self) -> usize {
        self.accumulator.state_bytes()
    }

    fn add(&mut self, rows: &GroupedRows, _: usize) -> Result<()> {
        let Some(pairs) = &mut self.pairs else { return Ok(()) };
        let groups = Buffer::collect(rows.budget(), rows.groups.iter().map(|&group| i64::from(group)))?;
        let columns = std::iter::once(column_of(Values::Int64(groups))).chain(rows.columns.iter().cloned());
        let batch = Batch::new(self.plan.input.clone(), columns.collect(), rows.groups.len());
        pairs.merge(self.plan.reduce_groups(&batch, LocalGroups::each_row(batch.len, rows.budget())?)?)
    }

    fn close(&mut self, group_count: usize) -> Result<()> {
        let Some(pairs) = self.pairs.take() else { return Ok(()) };
        for batch in pairs.finish()? {
            self.plan.runs(batch?).try_for_each(|run| self.add_pairs(run?, group_count))?;
        }
        self.accumulator.close(group_count)
    }

    fn ready_until(&mut self, groups: Range<usize>) -> Result<usize> {
        self.accumulator.ready_until(groups)
    }

    fn take_results(&mut self, groups: Range<usize>) -> Result<Column> {
        self.accumulator.take_results(groups)
    }
}
