//! Counts, and exact sums and means of integers and decimals.

use super::GroupedRows;
use super::fold::Fold;
use crate::base::budget::Buffer;
use crate::base::values::Values;
use crate::error::{Result, error};
use crate::query::group::Members;
use crate::query::scalars::{column_of, integer_at};
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, Keys};
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::types::DataType;

pub(super) struct Count;

impl Fold for Count {
    type State = i64;

    fn add(&mut self, count: &mut i64, columns: &[Column], row: usize) -> Result<()> {
        *count += integer_at(&columns[0], row) as i64;
        Ok(())
    }

    fn finish(&mut self, count: i64, out: &mut ColumnBuilder) -> Result<()> {
        out.push_i64(count)
    }
}

/// Two columns with a row for each group: its sum, and how often that wrapped around.
pub(super) fn reduce(rows: &GroupedRows, members: &Members) -> Result<[Column; 2]> {
    let group_count = members.sizes.len();
    let column = &rows.columns[0];
    let mut sums = Buffer::new(rows.budget());
    let mut wraps = Buffer::new(rows.budget());
    sums.extend_zeroed(group_count)?;
    match column.values() {
        Some(Values::Int32(entries)) => add_narrow(&mut sums, rows, members, entries),
        Some(Values::Int64(entries)) => add_narrow(&mut sums, rows, members, entries),
        Some(Values::Int128(entries)) if members.by_group.is_some() => {
            let totals = sums.iter_mut().zip(wraps.extend_zeroed(group_count)?);
            for ((sum, wraps), rows) in totals.zip(members.rows().into_iter().flatten()) {
                let mut total = (0, 0);
                rows.iter().for_each(|&row| {
                    add_wide(&mut total.0, &mut total.1, entries[column.keys.get(row as usize) as usize])
                });
                (*sum, *wraps) = total;
            }
        }
        Some(Values::Int128(entries)) => {
            let wraps = wraps.extend_zeroed(group_count)?;
            for (row, &group) in rows.groups.iter().enumerate() {
                let group = group as usize;
                add_wide(&mut sums[group], &mut wraps[group], entries[column.keys.get(row) as usize]);
            }
        }
        _ => {}
    }
    let wraps = if wraps.is_empty() { Column::nulls(group_count) } else { column_of(Values::Int64(wraps)) };
    Ok([column_of(Values::Int128(sums)), wraps])
}

/// Adds numbers that are too narrow to overflow a sum.
fn add_narrow<T: Copy + Into<i128>>(sums: &mut [i128], rows: &GroupedRows, members: &Members, entries: &[T]) {
    let groups = &rows.groups[..];
    let keys = &rows.columns[0].keys;
    if let Some(by_group) = members.rows() {
        for (sum, rows) in sums.iter_mut().zip(by_group) {
            *sum = match keys {
                Keys::Listed(keys) => {
                    let keys = &keys[..];
                    rows.iter().map(|&row| entries[keys[row as usize] as usize].into()).sum()
                }
                _ => rows.iter().map(|&row| entries[keys.get(row as usize) as usize].into()).sum(),
            };
        }
        return;
    }
    match (sums, keys) {
        ([only], Keys::Identity(len)) => *only = entries[..*len].iter().map(|&number| number.into()).sum(),
        ([only], Keys::Listed(keys)) => *only = keys.iter().map(|&key| entries[key as usize].into()).sum(),
        (sums, Keys::Listed(keys)) => {
            for (&group, &key) in groups.iter().zip(keys.iter()) {
                sums[group as usize] += entries[key as usize].into();
            }
        }
        (sums, keys) => {
            for (row, &group) in groups.iter().enumerate() {
                sums[group as usize] += entries[keys.get(row) as usize].into();
            }
        }
    }
}

/// Counts the wraps, so that only the whole sum can overflow, whatever the order of its terms.
#[inline]
fn add_wide(sum: &mut i128, wraps: &mut i64, number: i128) {
    let (wrapped, has_wrapped) = sum.overflowing_add(number);
    *sum = wrapped;
    if has_wrapped {
        *wraps += number.signum() as i64;
    }
}

pub(super) struct Total {
    scale: u8,
    is_mean: bool,
}

#[derive(Default)]
pub(super) struct Sum {
    sum: i128,
    wraps: i64,
    count: i64,
}

impl Total {
    pub fn new(input: &DataType, is_mean: bool) -> Self {
        let scale = if let DataType::Decimal { scale, .. } = input { *scale } else { 0 };
        Total { scale, is_mean }
    }
}

impl Fold for Total {
    type State = Sum;

    #[inline]
    fn add(&mut self, state: &mut Sum, columns: &[Column], row: usize) -> Result<()> {
        state.count += integer_at(&columns[0], row) as i64;
        add_wide(&mut state.sum, &mut state.wraps, integer_at(&columns[1], row));
        state.wraps += integer_at(&columns[2], row) as i64;
        Ok(())
    }

    #[inline]
    fn finish(&mut self, Sum { sum, wraps, count }: Sum, out: &mut ColumnBuilder) -> Result<()> {
        if count == 0 {
            return out.push_null();
        }
        let digits = match *out.data_type() {
            DataType::Double => {
                let whole = sum as f64 + wraps as f64 * u128::MAX as f64;
                return out.push_f64(whole / (count as f64 * power_of_ten(self.scale).unwrap_or(1) as f64));
            }
            _ if wraps != 0 => None,
            DataType::Decimal { precision, scale } => {
                let digits = if self.is_mean { rounded_mean(sum, count.into(), scale - self.scale) } else { Some(sum) };
                digits.filter(|&digits| Decimal::new(digits, scale).fit(precision, scale).is_some())
            }
            _ => i64::try_from(sum).ok().map(i128::from),
        };
        let overflow =
            || error!(InvalidInput, "a sum overflows the type {}; cast its values to double", out.data_type());
        out.push_i128(digits.ok_or_else(overflow)?)
    }
}

/// The digits of a quotient with `places` more of them after the point, halves going away from zero.
fn rounded_mean(sum: i128, count: i128, places: u8) -> Option<i128> {
    let shift = power_of_ten(places)?;
    let rest = (2 * (sum % count).abs() * shift + count) / (2 * count);
    (sum / count).checked_mul(shift)?.checked_add(rest * sum.signum())
}
