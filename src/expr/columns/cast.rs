//! Casts between numbers, and between dates and timestamps, on stored values.

use std::slice;

use super::compare::steps_per_unit;
use super::lanes::{
    map, or_decline, reals, result, rounded_quotient, scaled, whole_result, wholes, wide_result, wides,
};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::cast::CastMode;
use crate::expr::coerce::{decimal_digits, is_floating, is_instant, is_integer, is_number};
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, NULL};
use crate::value::text::scalar;
use crate::value::types::DataType;

/// Declines unless every row can be cast.
pub(in crate::expr) fn column(
    column: &Column,
    from: &DataType,
    to: &DataType,
    mode: CastMode,
    budget: &Budget,
) -> Result<Option<Column>> {
    let args = slice::from_ref(column);
    let may_lose = mode != CastMode::Lossless;
    let are_exact = decimal_digits(from).is_some() && decimal_digits(to).is_some();
    if are_exact || is_instant(from) && is_instant(to) {
        rescaled(column, from, to, may_lose, budget)
    } else if *to == DataType::Double && (*from == DataType::Float || may_lose && is_number(from)) {
        let numbers = or_decline!(reals(column, from, budget)?);
        result(Values::Double(Buffer::collect(budget, numbers.iter().copied())?), args, budget)
    } else if is_floating(from) && is_integer(to) && may_lose {
        let numbers = or_decline!(reals(column, from, budget)?);
        let wholes = map(&numbers, budget, |number| (number.abs() < 9e18).then_some(number as i64))?;
        whole_result(or_decline!(wholes), to, args, budget)
    } else if *to == DataType::String && (is_integer(from) || *from == DataType::Date) {
        as_text(column, if is_integer(from) { scalar::write_integer } else { scalar::write_date }, budget)
    } else if *from == DataType::String && is_integer(to) {
        whole_result(or_decline!(parsed(column, budget)?), to, args, budget)
    } else {
        Ok(None)
    }
}

/// Casts between two types whose stored integers differ by a factor.
fn rescaled(
    column: &Column,
    from: &DataType,
    to: &DataType,
    may_lose: bool,
    budget: &Budget,
) -> Result<Option<Column>> {
    let args = slice::from_ref(column);
    let factor = steps_per_unit(to) / steps_per_unit(from);
    let divisor = steps_per_unit(from) / steps_per_unit(to);
    if factor > 0
        && let Some(numbers) = scaled(column, factor, budget)?
    {
        return whole_result(Buffer::collect(budget, numbers.iter().copied())?, to, args, budget);
    } else if factor == 0 && !may_lose {
        return Ok(None);
    } else if factor == 0 && is_instant(to) {
        let ticks = or_decline!(wholes(column, 0, budget)?);
        let floored = Buffer::collect(budget, ticks.iter().map(|ticks| ticks.div_euclid(divisor as i64)))?;
        return whole_result(floored, to, args, budget);
    }
    let is_cut_off = is_integer(to);
    let numbers = map(&or_decline!(wides(column, 0, budget)?), budget, |number| match factor {
        0 if is_cut_off => number.checked_div(divisor),
        0 => rounded_quotient(number, divisor),
        _ => number.checked_mul(factor),
    })?;
    wide_result(or_decline!(numbers), to, args, budget)
}

fn as_text(column: &Column, write: fn(&mut Vec<u8>, i64), budget: &Budget) -> Result<Option<Column>> {
    let mut texts = ColumnBuilder::new(&DataType::String, budget);
    let mut text = Vec::new();
    for (row, &number) in or_decline!(wholes(column, 0, budget)?).iter().enumerate() {
        if column.keys.get(row) == NULL {
            texts.push_null()?;
        } else {
            text.clear();
            write(&mut text, number);
            texts.push_bytes(&text)?;
        }
    }
    texts.finish().map(Some)
}

/// Reads integers that are plain digits.
fn parsed(column: &Column, budget: &Budget) -> Result<Option<Buffer<i64>>> {
    let Some(Values::Text(texts)) = column.values() else { return Ok(None) };
    let mut numbers = Buffer::new(budget);
    for (row, number) in numbers.extend_zeroed(column.len())?.iter_mut().enumerate() {
        let key = column.keys.get(row);
        if key != NULL {
            *number = or_decline!(texts.get(key as usize).parse().ok());
        }
    }
    Ok(Some(numbers))
}
