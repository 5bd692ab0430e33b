//! All that a profile learns of one leaf column, and the row that says it.

use super::leaves::LeafColumn;
use super::sample::{Sample, position};
use super::tally::{Tally, text_of};
use crate::base::budget::{Budget, Charge};
use crate::base::values::Values;
use crate::error::Result;
use crate::query::aggregate::{Accumulator, Aggregate, Function};
use crate::query::group::{LocalGroups, Room, group_sizes, is_ordered};
use crate::query::scalars::{has_nulls, rows_where};
use crate::value::batch::Batch;
use crate::value::column::{Column, Keys, NULL};
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Field, Schema};
use crate::value::view::ValueRef;

/// About what a summary takes before it has seen a value.
pub(super) const EMPTY_BYTES: usize = 4096;

pub(super) struct Summary {
    /// The leaf as the only column.
    schema: Schema,
    rows: u64,
    nulls: u64,
    min: Option<Running>,
    max: Option<Running>,
    mean: Option<Running>,
    tally: Tally,
    sample: Sample,
    /// The most bytes of any value, which bounds those of the least and the greatest.
    longest: usize,
    charge: Charge,
}

/// An aggregate over one group.
struct Running {
    aggregate: Aggregate,
    accumulator: Box<dyn Accumulator>,
}

impl Running {
    fn new(aggregate: Aggregate, budget: &Budget) -> Result<Self> {
        let accumulator = aggregate.accumulator(Room { groups: usize::MAX, spill: 0, threads: 1 }, budget)?;
        Ok(Running { aggregate, accumulator })
    }

    fn add(&mut self, batch: &Batch, group: &LocalGroups) -> Result<()> {
        self.accumulator.add(&self.aggregate.reduce(batch, group, &mut None, group.of_rows.budget())?, 1)
    }

    /// A column of one row.
    fn result(running: Option<Running>) -> Result<Column> {
        let Some(Running { mut accumulator, .. }) = running else { return Ok(Column::nulls(1)) };
        accumulator.close(1)?;
        accumulator.take_results(0..1)
    }
}

impl Summary {
    pub fn new(data_type: &DataType, budget: &Budget) -> Result<Self> {
        let charge = budget.charge(EMPTY_BYTES)?;
        let schema = Schema::new([Field::new("", data_type.clone())]);
        let extreme = |function| Running::new(Aggregate::new(function, &schema, &[0], &[])?, budget);
        let is_number = data_type.integer_range().is_some()
            || matches!(data_type, DataType::Float | DataType::Double | DataType::Decimal { .. });
        let mean = || Running::new(Aggregate::mean_as_double(&schema, 0)?, budget);
        Ok(Summary {
            rows: 0,
            nulls: 0,
            min: is_ordered(data_type).then(|| extreme(Function::Min)).transpose()?,
            max: is_ordered(data_type).then(|| extreme(Function::Max)).transpose()?,
            mean: is_number.then(mean).transpose()?,
            tally: Tally::new(budget),
            sample: Sample::new(budget),
            longest: 0,
            charge,
            schema,
        })
    }

    pub fn add(&mut self, mut column: Column) -> Result<()> {
        let budget = self.charge.budget();
        let data_type = &self.schema.fields()[0].data_type;
        let rows = column.len();
        if has_nulls(&column) {
            let present = rows_where(rows, budget, |row| column.keys.get(row) != NULL)?;
            column = column.select(&Keys::listed(present), budget)?;
        }
        self.rows += rows as u64;
        self.nulls += (rows - column.len()) as u64;
        if column.len() == 0 {
            return Ok(());
        }
        if position(column.get(0, data_type)).is_some() {
            self.sample.add(&column, data_type)?;
        }
        let mut batch = Batch::new(self.schema.clone(), vec![column.clone()], column.len());
        let mut group = LocalGroups::one(batch.len, budget)?;
        if let Some(mean) = &mut self.mean {
            mean.add(&batch, &group)?;
        }
        // The rest needs each entry of a dictionary only once.
        if column.values().is_some_and(|entries| entries.len() < batch.len) {
            let entries = LocalGroups::split(&group.of_rows, 1, &column, data_type)?;
            let weights = group_sizes(&entries.of_rows, entries.len())?;
            batch = batch.select(entries.first_rows)?;
            group = LocalGroups::one(batch.len, budget)?;
            self.tally.add(&batch.columns[0], data_type, &weights)?;
        } else {
            self.tally.add(&column, data_type, &[])?;
        }
        [&mut self.min, &mut self.max].into_iter().flatten().try_for_each(|extreme| extreme.add(&batch, &group))?;
        if let Some(texts) = column.values().and_then(Values::byte_view) {
            let lengths = (0..batch.len).map(|row| texts.get(batch.columns[0].keys.get(row) as usize).len());
            self.longest = lengths.fold(self.longest, usize::max);
        }
        self.charge.set(EMPTY_BYTES + self.tally.text_bytes())
    }

    pub fn heap_bytes(&self) -> usize {
        self.charge.bytes() + self.tally.heap_bytes() + self.sample.heap_bytes() + 2 * self.longest
    }

    /// The leaf's row, with the fields of `profile_schema`.
    pub fn finish(self, leaf: &LeafColumn, schema: &Schema, top: &Schema) -> Result<Row> {
        let min = Running::result(self.min)?;
        let max = Running::result(self.max)?;
        let min = min.get(0, &leaf.data_type);
        let max = max.get(0, &leaf.data_type);
        let text = |value: ValueRef| if value.is_null() { Value::Null } else { text_of(value).into() };
        let count = |count: u64| Value::Integer(count as i64);
        let common =
            self.tally.top().map(|(text, times)| Row::new(top, [text.into(), count(times)]).map(Value::Struct));
        let histogram = self.sample.histogram(min, max);
        let values = [
            leaf.name.as_str().into(),
            leaf.data_type.to_string().into(),
            count(self.rows),
            count(self.nulls),
            text(min),
            text(max),
            count(self.tally.distinct().min(self.rows - self.nulls)),
            Running::result(self.mean)?.get(0, &DataType::Double).to_value(),
            Value::Array(common.collect::<Result<_>>()?),
            Value::Array(histogram.into_iter().map(count).collect()),
        ];
        Row::new(schema, values)
    }
}
