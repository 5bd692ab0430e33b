//! Aggregates that keep the value of one row: the least, the greatest, the first or the last.

use std::cmp::Ordering;

use super::GroupedRows;
use super::fold::Fold;
use crate::base::budget::Buffer;
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::compare;
use crate::query::scalars::{ranks, rows_where};
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, NULL};
use crate::value::owned::Value;
use crate::value::types::DataType;

/// Which row is kept.
#[derive(Clone, Copy, Debug)]
pub(super) enum Choice {
    Least,
    Greatest,
    /// Of several rows with the least or the greatest second argument, Spark keeps the last.
    LastLeast,
    LastGreatest,
    First {
        skips_nulls: bool,
    },
    Last {
        skips_nulls: bool,
    },
}

impl Choice {
    /// Whether a row replaces an earlier one, given how it compares with it.
    #[inline(always)]
    fn replaces(self, order: impl FnOnce() -> Ordering) -> bool {
        match self {
            Choice::Least => order().is_lt(),
            Choice::Greatest => order().is_gt(),
            Choice::LastLeast => order().is_le(),
            Choice::LastGreatest => order().is_ge(),
            Choice::First { .. } => false,
            Choice::Last { .. } => true,
        }
    }
}

/// The row to keep of each group, in the order of the rows.
pub(super) fn reduce(
    rows: &GroupedRows,
    group_count: usize,
    choice: Choice,
    types: &[DataType],
) -> Result<GroupedRows> {
    let column = &rows.columns[types.len() - 1];
    let key = |row| column.keys.get(row) as usize;
    let mut kept = Buffer::new(rows.budget());
    kept.extend_filled(NULL, group_count)?;
    if let Some(ranks) = ranks(column, rows.budget())? {
        choose(&mut kept, &rows.groups, choice, |a, b| ranks[a].cmp(&ranks[b]));
    } else if let Some(texts) = column.values().and_then(Values::byte_view) {
        choose(&mut kept, &rows.groups, choice, |a, b| texts.get(key(a)).cmp(texts.get(key(b))));
    } else if let Some(Values::Int128(digits)) = column.values() {
        choose(&mut kept, &rows.groups, choice, |a, b| digits[key(a)].cmp(&digits[key(b)]));
    } else if let Choice::First { .. } | Choice::Last { .. } = choice {
        choose(&mut kept, &rows.groups, choice, |_, _| Ordering::Equal);
    } else {
        // Nested values are compared as they are added.
        return Ok(GroupedRows { groups: rows.groups.clone(), columns: rows.columns.clone() });
    }
    rows.select(rows_where(rows.groups.len(), rows.budget(), |row| kept[rows.groups[row] as usize] == row as u32)?)
}

fn choose(kept: &mut [u32], groups: &[u32], choice: Choice, order: impl Fn(usize, usize) -> Ordering) {
    for (row, &group) in groups.iter().enumerate() {
        let best = &mut kept[group as usize];
        if *best == NULL || choice.replaces(|| order(row, *best as usize)) {
            *best = row as u32;
        }
    }
}

pub(super) struct Kept {
    pub choice: Choice,
    pub types: Vec<DataType>,
}

#[derive(Default)]
pub(super) struct KeptRow {
    /// The last argument, once there is a row.
    rank: Option<Value>,
    /// The first argument, if there are two.
    value: Value,
    heap_bytes: usize,
}

impl Fold for Kept {
    type State = KeptRow;

    fn add(&mut self, kept: &mut KeptRow, columns: &[Column], row: usize) -> Result<()> {
        let argument = |index: usize| columns[index].get(row, &self.types[index]).to_value();
        let rank = argument(columns.len() - 1);
        let is_better = |best| self.choice.replaces(|| compare(&rank, best).unwrap_or(Ordering::Equal));
        if kept.rank.as_ref().is_none_or(is_better) {
            let value = if columns.len() == 2 { argument(0) } else { Value::Null };
            *kept = KeptRow { heap_bytes: rank.content_bytes() + value.content_bytes(), rank: Some(rank), value };
        }
        Ok(())
    }

    fn finish(&mut self, kept: KeptRow, out: &mut ColumnBuilder) -> Result<()> {
        out.push_value(&if self.types.len() == 2 { kept.value } else { kept.rank.unwrap_or_default() })
    }

    fn heap_bytes(kept: &KeptRow) -> usize {
        kept.heap_bytes
    }
}
