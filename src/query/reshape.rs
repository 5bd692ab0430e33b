//! Brings a batch to another schema, by the names of its fields.

use std::collections::HashMap;
use std::sync::Arc;

use crate::base::budget::{Budget, Buffer, Charge};
use crate::error::Result;
use crate::expr::{CastMode, cast_column};
use crate::value::batch::Batch;
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, Entries, NULL};
use crate::value::text::plain::AnyValue;
use crate::value::text::scalar::to_text;
use crate::value::types::{DataType, Field, Schema};
use crate::value::view::ValueRef;

/// The rows under another schema. Fields go by name: one that the batch lacks is null.
pub(crate) fn reshape(batch: &Batch, to: &Schema, budget: &Budget) -> Result<Batch> {
    let columns = reshape_fields(&batch.columns, batch.len, &batch.schema, to, budget)?;
    Ok(Batch { expansion: batch.expansion.clone(), ..Batch::new(to.clone(), columns, batch.len) })
}

fn reshape_fields(columns: &[Column], len: usize, from: &Schema, to: &Schema, budget: &Budget) -> Result<Vec<Column>> {
    let mut places: HashMap<&str, usize> = from.fields().iter().map(Field::name).zip(0..).collect();
    let reshape = |field: &Field| match places.remove(field.name()) {
        Some(at) => reshape_column(&columns[at], &from.fields()[at].data_type, &field.data_type, budget),
        None => Ok(Column::nulls(len)),
    };
    to.fields().iter().map(reshape).collect()
}

fn reshape_column(column: &Column, from: &DataType, to: &DataType, budget: &Budget) -> Result<Column> {
    use DataType::*;
    let copy = |offsets: &[u32]| Buffer::collect(budget, offsets.iter().copied());
    let entries = match (&*column.entries, from, to) {
        _ if from == to => return Ok(column.clone()),
        (Entries::Absent, ..) | (_, Void, _) => return Ok(Column::nulls(column.len())),
        (Entries::Struct(fields), Struct(from), Struct(to)) => {
            let keys = (0..column.len()).map(|row| column.keys.get(row)).filter(|key| *key != NULL);
            let len = fields.first().map_or_else(|| keys.max().map_or(0, |last| last as usize + 1), Column::len);
            Entries::Struct(reshape_fields(fields, len, from, to, budget)?)
        }
        (Entries::List { offsets, items }, Array { element: from, .. }, Array { element: to, .. }) => {
            Entries::List { offsets: copy(offsets)?, items: reshape_column(items, from, to, budget)? }
        }
        (Entries::Map { offsets, keys, values }, Map { key, value, .. }, Map { key: to_key, value: to_value, .. }) => {
            let keys = reshape_column(keys, key, to_key, budget)?;
            let values = reshape_column(values, value, to_value, budget)?;
            Entries::Map { offsets: copy(offsets)?, keys, values }
        }
        (_, _, String) => return as_text(column, from, budget),
        _ => return cast_column(column, from, to, CastMode::Sql, budget),
    };
    Ok(Column { keys: column.keys.clone(), entries: Arc::new(entries) })
}

fn as_text(column: &Column, data_type: &DataType, budget: &Budget) -> Result<Column> {
    let mut texts = ColumnBuilder::new(&DataType::String, budget);
    for value in (0..column.len()).map(|row| column.get(row, data_type)) {
        if value.is_null() {
            texts.push_null()?;
        } else {
            texts.push_bytes(charged_text(value, &mut budget.charge(0)?)?.as_bytes())?;
        }
    }
    texts.finish()
}

/// The text of a value. It can be far larger than the value, so ever longer starts of it are tried.
fn charged_text(value: ValueRef<'_>, charge: &mut Charge) -> Result<String> {
    let mut most = 1024;
    loop {
        // The writer stops only between parts, and may escape each byte of a name and a value to six.
        charge.set(16 * most)?;
        let text = to_text(|out| AnyValue::Borrowed(value).write_bare(out, most));
        if text.len() < most {
            return Ok(text);
        }
        most *= 2;
    }
}
