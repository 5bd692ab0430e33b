//! The scalars of a column as plain slices of numbers, for operators that work a column at a time.

use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::float_rank;
use crate::value::column::{Column, Entries, Keys, NULL};

pub(super) fn has_nulls(column: &Column) -> bool {
    match &column.keys {
        Keys::Identity(_) => false,
        Keys::Repeated { key, .. } => *key == NULL,
        Keys::Listed(keys) => keys.contains(&NULL),
    }
}

/// The rows below `len` that pass a test.
#[inline]
pub(super) fn rows_where(len: usize, budget: &Budget, passes: impl Fn(usize) -> bool) -> Result<Buffer<u32>> {
    let mut rows = Buffer::new(budget);
    let slots = rows.extend_zeroed(len + 1)?;
    let mut count = 0;
    // Writes every row and counts only those that pass, which needs no branch.
    for row in 0..len {
        slots[count] = row as u32;
        count += usize::from(passes(row));
    }
    rows.truncate(count);
    Ok(rows)
}

/// Converts each row's entry. A null gives the default.
#[inline]
fn gather<T: Copy>(keys: &Keys, entries: &[T], budget: &Budget, convert: impl Fn(T) -> i64) -> Result<Buffer<i64>> {
    let entry = |key: u32| entries.get(key as usize).map_or(0, |&entry| convert(entry));
    match keys {
        Keys::Identity(len) => Buffer::collect(budget, entries[..*len].iter().map(|&entry| convert(entry))),
        Keys::Repeated { key, len } => Buffer::collect(budget, std::iter::repeat_n(entry(*key), *len)),
        Keys::Listed(keys) => Buffer::collect(budget, keys.iter().map(|&key| entry(key))),
    }
}

/// For each row, an integer that compares as its value does in SQL, or 0 for a null. Only scalars of up to 64 bits
/// have them. An integer, a time and a decimal's digits stand for themselves.
pub(super) fn ranks(column: &Column, budget: &Budget) -> Result<Option<Buffer<i64>>> {
    let keys = &column.keys;
    let ranks = match column.values() {
        Some(Values::Boolean(entries)) => gather(keys, entries, budget, i64::from)?,
        Some(Values::Int32(entries)) => gather(keys, entries, budget, i64::from)?,
        Some(Values::Int64(entries)) => gather(keys, entries, budget, |number| number)?,
        Some(Values::Float(entries)) => gather(keys, entries, budget, |number| float_rank(number.into()))?,
        Some(Values::Double(entries)) => gather(keys, entries, budget, float_rank)?,
        _ => return Ok(None),
    };
    Ok(Some(ranks))
}

/// The number that `float_rank` gave this rank.
pub(super) fn ranked_float(rank: i64) -> f64 {
    let magnitude = f64::from_bits(rank.unsigned_abs());
    match rank {
        i64::MAX => f64::NAN,
        ..0 => -magnitude,
        _ => magnitude,
    }
}

/// A row's integer or a decimal's digits, or 0 for a null.
#[inline(always)]
pub(super) fn integer_at(column: &Column, row: usize) -> i128 {
    let key = column.keys.get(row) as usize;
    match column.values() {
        Some(Values::Int64(entries)) => entries.get(key).map_or(0, |&number| number.into()),
        Some(Values::Int128(entries)) => entries.get(key).copied().unwrap_or(0),
        _ => 0,
    }
}

/// A row's double, or 0 for a null.
#[inline(always)]
pub(super) fn double_at(column: &Column, row: usize) -> f64 {
    match column.values() {
        Some(Values::Double(entries)) => entries.get(column.keys.get(row) as usize).copied().unwrap_or(0.0),
        _ => 0.0,
    }
}

/// A column with one row for each of the values.
pub(super) fn column_of(values: Values) -> Column {
    Column { keys: Keys::Identity(values.len()), entries: Entries::leaf(values, false) }
}
