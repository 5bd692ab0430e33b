//! Describes each leaf column of some rows: its nulls, its extremes, its distinct values and their spread.
//!
//! Threads decode batches ahead, and then take one leaf each through a few batches. A leaf thus sees its values in
//! their order, and no result depends on the threads. Leaves whose summaries outgrow the share of memory are given up,
//! and read in a further pass.

mod leaves;
mod sample;
mod summary;
mod tally;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use self::leaves::{LeafColumn, leaf_columns};
use self::summary::{EMPTY_BYTES, Summary};
use super::output::RowSource;
use crate::base::budget::{Budget, Charge};
use crate::base::share;
use crate::error::{Context, Result};
use crate::sys::parallel::Workers;
use crate::value::batch::Batch;
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Field, Schema};

/// The columns of a profile. The last, `histogram`, is for charts.
pub(crate) fn profile_schema() -> Schema {
    let list = |element| DataType::Array { element: Box::new(element), contains_null: false };
    Schema::new([
        Field::new("column", DataType::String).not_null(),
        Field::new("type", DataType::String).not_null(),
        Field::new("rows", DataType::Long).not_null(),
        Field::new("nulls", DataType::Long).not_null(),
        Field::new("min", DataType::String),
        Field::new("max", DataType::String),
        Field::new("distinct", DataType::Long).not_null(),
        Field::new("mean", DataType::Double),
        Field::new("top", list(DataType::Struct(top_schema()))).not_null(),
        Field::new("histogram", list(DataType::Long)).not_null(),
    ])
}

fn top_schema() -> Schema {
    Schema::new([Field::new("value", DataType::String).not_null(), Field::new("count", DataType::Long).not_null()])
}

/// One row for each leaf of `schema`. `open` reads some of its columns.
pub(crate) fn profile(schema: &Schema, open: &dyn Fn(Schema) -> Result<RowSource>, budget: &Budget) -> Result<Batch> {
    let mut charge = Charge::new(budget);
    let leaves = leaf_columns(schema, &mut charge)?;
    let output = profile_schema();
    let top = top_schema();
    charge.grow(leaves.len() * (size_of::<Row>() + 2 * size_of::<usize>()))?;
    let mut rows: Vec<Option<Row>> = vec![None; leaves.len()];
    let mut width = (budget.share(share::SUMMARIES) / (2 * EMPTY_BYTES)).max(1);
    loop {
        let wanted: Vec<usize> = (0..leaves.len()).filter(|&leaf| rows[leaf].is_none()).take(width).collect();
        if wanted.is_empty() {
            break;
        }
        let mut pass = Pass::new(schema, &leaves, &wanted, budget)?;
        pass.read(open(Schema::new(pass.fields.clone()))?)?;
        // Tries twice as many next time, so that few columns are decoded in vain.
        width = 0;
        for (leaf, Slot { summary, .. }) in wanted.into_iter().zip(pass.slots) {
            let Some(summary) = summary else { continue };
            let row = summary.finish(&leaves[leaf], &output, &top)?;
            charge.grow(row.values().iter().map(Value::heap_bytes).sum())?;
            rows[leaf] = Some(row);
            width += 2;
        }
    }
    Batch::from_rows(&output, &rows.into_iter().flatten().collect::<Vec<_>>(), budget)
}

/// One reading of some leaves.
struct Pass<'a> {
    /// The columns that hold them.
    fields: Vec<Field>,
    slots: Vec<Slot<'a>>,
    /// The sum of the summaries' bytes.
    held: AtomicUsize,
}

struct Slot<'a> {
    leaf: &'a LeafColumn,
    /// The position of the leaf's column in the pass.
    column: usize,
    /// Absent once it has been given up.
    summary: Option<Box<Summary>>,
    held: usize,
}

impl<'a> Pass<'a> {
    fn new(schema: &Schema, leaves: &'a [LeafColumn], wanted: &[usize], budget: &Budget) -> Result<Self> {
        let mut fields = Vec::new();
        let mut slots: Vec<Slot> = Vec::new();
        for leaf in wanted.iter().map(|&leaf| &leaves[leaf]) {
            if slots.last().is_none_or(|last| last.leaf.column != leaf.column) {
                fields.push(schema.fields()[leaf.column].clone());
            }
            let summary = Some(Box::new(Summary::new(&leaf.data_type, budget)?));
            slots.push(Slot { leaf, column: fields.len() - 1, summary, held: 0 });
        }
        Ok(Pass { fields, slots, held: AtomicUsize::new(0) })
    }

    fn read(&mut self, source: RowSource) -> Result<()> {
        let budget = source.budget.clone();
        let workers = Workers::new(source.threads, &budget);
        let mut waiting = Vec::new();
        let mut waiting_bytes = 0;
        let hand_on = |batch: &Batch| Ok((batch.clone(), batch.heap_bytes()));
        source.for_each(hand_on, |batch| {
            // A dictionary's keys take four bytes a row, however short its values.
            waiting_bytes += batch.heap_bytes() + 4 * batch.len * batch.columns.len();
            waiting.push(batch);
            if waiting_bytes >= budget.share(share::UNSUMMARIZED_ROWS) {
                self.add(&std::mem::take(&mut waiting), workers)?;
                waiting_bytes = 0;
            }
            Ok(())
        })?;
        self.add(&waiting, workers)
    }

    fn add(&mut self, batches: &[Batch], workers: Workers) -> Result<()> {
        let budget = workers.budget;
        let share = budget.share(share::SUMMARIES);
        let workers = Workers { threads: workers.threads.min(self.slots.len()), ..workers };
        workers.for_each(self.slots.iter_mut().enumerate(), |(number, slot)| {
            for batch in batches {
                let Some(summary) = &mut slot.summary else { break };
                budget.check_cancelled()?;
                let values =
                    slot.leaf.values(&batch.columns[slot.column], &self.fields[slot.column].data_type, budget)?;
                summary.add(values).in_column(|| &slot.leaf.name)?;
                let growth = summary.heap_bytes().saturating_sub(slot.held);
                slot.held += growth;
                // The first leaf is never given up, so that every pass finishes one.
                if self.held.fetch_add(growth, Relaxed) + growth > share && number > 0 {
                    self.held.fetch_sub(slot.held, Relaxed);
                    slot.summary = None;
                }
            }
            Ok(())
        })
    }
}
