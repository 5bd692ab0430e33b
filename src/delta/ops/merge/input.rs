//! Reads a merge's input into the join, and derives the filter that its keys allow.

use std::cmp::Ordering;

use super::with_nulls;
use crate::base::budget::Buffer;
use crate::delta::txn::Transaction;
use crate::delta::write::source::{Demand, Source};
use crate::error::{Result, bail};
use crate::expr::{Expr, compare, lit};
use crate::query::join::{Incoming, Join, key_of};
use crate::value::owned::Value;
use crate::value::packed::pack_integer;
use crate::value::view::ValueRef;

/// A key column with at most this many values is pruned by the values themselves, and otherwise by their range.
const MOST_LISTED_VALUES: usize = 64;
const MOST_VALUE_BYTES: usize = 2048;

/// The values that the input has in one key column.
#[derive(Default)]
struct KeyValues {
    listed: Vec<Value>,
    range: Option<(Value, Value)>,
    /// A value was too long to keep, so the column rules out no row.
    has_long_value: bool,
}

impl KeyValues {
    fn add(&mut self, value: ValueRef<'_>) {
        if value.owned_bytes() > MOST_VALUE_BYTES {
            self.has_long_value = true;
            return;
        }
        let value = value.to_value();
        let (min, max) = self.range.get_or_insert_with(|| (value.clone(), value.clone()));
        if compare(&value, min) == Some(Ordering::Less) {
            min.clone_from(&value);
        } else if compare(&value, max) == Some(Ordering::Greater) {
            max.clone_from(&value);
        }
        if self.listed.len() <= MOST_LISTED_VALUES && !self.listed.contains(&value) {
            self.listed.push(value);
        }
    }

    fn filter(self, column: Expr) -> Expr {
        match self.range {
            _ if self.has_long_value => lit(true),
            None => lit(false),
            Some(_) if self.listed.len() <= MOST_LISTED_VALUES => column.is_in(self.listed),
            Some((min, max)) => column.clone().ge(min).and(column.le(max)),
        }
    }
}

/// The input, read to its end.
pub(super) struct Input {
    pub join: Join,
    /// The positions in the table of the columns that it has.
    pub given: Vec<usize>,
    /// True for every row of the table that can have a partner.
    pub filter: Option<Expr>,
}

impl Transaction {
    pub(super) fn read_input(&mut self, source: Source, keys: &[usize]) -> Result<Input> {
        let schema = self.schema().clone();
        let budget = self.budget.clone();
        let root = self.root().clone();
        let mut incoming = Incoming::new(&budget)?;
        let mut key = Buffer::new(&budget);
        let mut values: Vec<KeyValues> = keys.iter().map(|_| KeyValues::default()).collect();
        let mut omitted = Buffer::new(&budget);
        let mut given: Option<Vec<usize>> = None;
        let demand = Demand { table: &schema, may_lack: &|_| true, defaults: &[], needs_absence: true };
        let mut source_rows = 0;
        let notes = source.read(&demand, &root.options, root.workers(&budget), &mut |columns, len, omissions| {
            let present: Vec<usize> = (0..columns.len()).filter(|&column| columns[column].is_some()).collect();
            if let Some(&lacking) = keys.iter().find(|key| !present.contains(key)) {
                bail!(InvalidInput, "the input lacks the key column `{}`", schema.fields()[lacking].name);
            } else if *given.get_or_insert_with(|| present.clone()) != present {
                bail!(InvalidInput, "the inputs of a merge must all have the same columns");
            }
            let batch = with_nulls(&schema, columns, len);
            let mut omissions = omissions.iter().peekable();
            for (row, number) in batch.rows().zip(0..) {
                omitted.clear();
                while let Some(omission) = omissions.next_if(|omission| omission.row == number) {
                    pack_integer(&mut omitted, omission.node.into())?;
                }
                key_of(row, keys.iter().copied(), &mut key)?;
                if !key.is_empty() {
                    for (values, &column) in values.iter_mut().zip(keys) {
                        values.add(row.at(column));
                    }
                }
                source_rows += 1;
                incoming.push(&key, row, &present, &omitted)?;
            }
            Ok(())
        })?;
        self.tally.source_rows += source_rows;
        for note in notes {
            self.report.note(note);
        }
        let column = |&position: &usize| Expr::column(vec![schema.fields()[position].name.clone()]);
        let filter = Expr::all(values.into_iter().zip(keys).map(|(values, position)| values.filter(column(position))));
        Ok(Input { join: incoming.finish()?, given: given.unwrap_or_default(), filter })
    }
}
