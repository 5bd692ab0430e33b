//! Casts a column from one type to another, entry by entry.

use std::sync::Arc;

use super::cast::{CastMode, field_sources};
use super::cast_size::cast_within;
use super::columns::cast;
use super::room::Reserve;
use crate::base::budget::{Budget, Buffer};
use crate::error::{Context, Result};
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, Entries, Keys, NULL, item_range};
use crate::value::types::DataType;

/// Casts each entry once. Entries that no row uses are not looked at, so they cannot cause an error.
pub(crate) fn cast_column(
    column: &Column,
    from: &DataType,
    to: &DataType,
    mode: CastMode,
    budget: &Budget,
) -> Result<Column> {
    if from == to {
        return Ok(column.clone());
    }
    let cast_used =
        |part: &Column, used: &Keys, from, to| cast_column(&part.select(used, budget)?, from, to, mode, budget);
    let entries = match (&*column.entries, from, to) {
        (Entries::Absent, ..) | (_, DataType::Void, _) => return Ok(Column::nulls(column.len())),
        (Entries::Struct(fields), DataType::Struct(from), DataType::Struct(to)) => {
            let used = used_entries(&column.keys, budget)?;
            let fields = field_sources(from, to, mode)?.into_iter().zip(to.fields()).map(|(source, field)| {
                let Some(source) = source else { return Ok(Column::nulls(used.len())) };
                cast_used(&fields[source], &used, &from.fields()[source].data_type, &field.data_type)
                    .at(|| format!("field `{}`", field.name))
            });
            Entries::Struct(fields.collect::<Result<_>>()?)
        }
        (
            Entries::List { offsets, items },
            DataType::Array { element: from, .. },
            DataType::Array { element: to, .. },
        ) => {
            let (offsets, used) = used_items(&column.keys, offsets, budget)?;
            Entries::List { offsets, items: cast_used(items, &used, from, to)? }
        }
        (
            Entries::Map { offsets, keys, values },
            DataType::Map { key: k1, value: v1, .. },
            DataType::Map { key: k2, value: v2, .. },
        ) => {
            let (offsets, used) = used_items(&column.keys, offsets, budget)?;
            Entries::Map { offsets, keys: cast_used(keys, &used, k1, k2)?, values: cast_used(values, &used, v1, v2)? }
        }
        _ => return cast_scalars(column, from, to, mode, budget),
    };
    Ok(Column { keys: column.keys.clone(), entries: Arc::new(entries) })
}

/// For each entry up to the last one used: its own number if a row has it, else `NULL`.
fn used_entries(keys: &Keys, budget: &Budget) -> Result<Keys> {
    if let Keys::Identity(_) = keys {
        return Ok(keys.clone());
    }
    let mut used = Buffer::new(budget);
    for key in (0..keys.len()).map(|row| keys.get(row)).filter(|&key| key != NULL) {
        used.extend_filled(NULL, (key as usize + 1).saturating_sub(used.len()))?;
        used[key as usize] = key;
    }
    Ok(Keys::listed(used))
}

/// The offsets up to the last entry used, and the same as `used_entries` for the items that they cover.
fn used_items(keys: &Keys, offsets: &[u32], budget: &Budget) -> Result<(Buffer<u32>, Keys)> {
    let entries = used_entries(keys, budget)?;
    let kept = Buffer::collect(budget, offsets.iter().take(entries.len() + 1).copied())?;
    let item_count = kept.last().map_or(0, |&end| end as usize);
    if matches!(entries, Keys::Identity(_)) && kept.first() == Some(&0) {
        return Ok((kept, Keys::Identity(item_count)));
    }
    let mut used = Buffer::new(budget);
    used.extend_filled(NULL, item_count)?;
    for entry in (0..entries.len()).filter(|&entry| entries.get(entry) != NULL) {
        item_range(offsets, entry).for_each(|item| used[item] = item as u32);
    }
    Ok((kept, Keys::listed(used)))
}

fn cast_scalars(column: &Column, from: &DataType, to: &DataType, mode: CastMode, budget: &Budget) -> Result<Column> {
    let cast_rows = |source: &Column| {
        let mut builder = ColumnBuilder::new(to, budget);
        let reserve = Reserve::new(budget);
        for row in 0..source.len() {
            budget.check_cancelled()?;
            let value = reserve.room().copy(source.get(row, from))?;
            builder.push_value(&cast_within(value, from, to, mode, false, reserve.room())?)?;
        }
        builder.finish()
    };
    let by_kernel =
        |source: &Column| cast::column(source, from, to, mode, budget)?.map_or_else(|| cast_rows(source), Ok);
    if matches!((from, to), (DataType::Byte, DataType::Short) | (DataType::Byte | DataType::Short, DataType::Integer)) {
        return Ok(column.clone());
    }
    let Some(values) = column.values().filter(|values| values.len() <= column.len()) else { return by_kernel(column) };
    let entries = |keys| Column { keys, entries: column.entries.clone() };
    let cast = match cast::column(&entries(Keys::Identity(values.len())), from, to, mode, budget)? {
        Some(cast) => cast,
        None => cast_rows(&entries(used_entries(&column.keys, budget)?))?,
    };
    cast.select(&column.keys, budget)
}
