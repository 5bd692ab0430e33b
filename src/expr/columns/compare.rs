//! Compares two columns row by row, without copying a value.

use std::cmp::Ordering;

use super::lanes::{Lane, copy_nulls, or_decline, reals, scale_of, scaled, wholes};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::coerce::is_floating;
use crate::expr::compare::{Comparison, compare, float_rank};
use crate::expr::eval::{Operation, TypedExpr};
use crate::expr::kernel::truth_column;
use crate::value::calendar::MICROS_PER_DAY;
use crate::value::column::{Column, NULL};
use crate::value::decimal::power_of_ten;
use crate::value::types::DataType;
use crate::value::view::ValueRef;

/// A comparison, or `<=>`.
pub(super) fn column(node: &TypedExpr, args: &[Column], budget: &Budget) -> Result<Column> {
    let comparison = if let Operation::Compare(comparison) = node.kind { comparison } else { Comparison::Equal };
    let outcomes = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| comparison.accepts(order).into());
    let mut truths = match ranks(node, args, budget)? {
        Some([left, right]) => {
            let outcome = |(a, b): (&i64, &i64)| outcomes[usize::from(a >= b) + usize::from(a > b)];
            Buffer::collect(budget, left.iter().zip(right.iter()).map(outcome))?
        }
        None => by_value(node, args, outcomes, budget)?,
    };
    if let Operation::Compare(_) = node.kind {
        args.iter().for_each(|arg| copy_nulls(&mut truths, &arg.keys));
    } else {
        for (row, truth) in truths.iter_mut().enumerate() {
            let [a, b] = [0, 1].map(|side| args[side].keys.get(row) == NULL);
            *truth = u32::from(if a || b { a && b } else { *truth == 1 });
        }
    }
    truth_column(truths)
}

/// For both sides, integers that compare as the values do.
fn ranks<'a>(node: &TypedExpr, args: &'a [Column], budget: &Budget) -> Result<Option<[Lane<'a, i64>; 2]>> {
    let types = [0, 1].map(|side| &node.args[side].data_type);
    let side = |side: usize| {
        if !types.into_iter().any(is_floating) {
            let [own, other] = [side, 1 - side].map(|side| steps_per_unit(types[side]));
            return scaled(&args[side], (other / own).max(1), budget);
        }
        let numbers = or_decline!(reals(&args[side], types[side], budget)?);
        Ok(Some(Lane::Made(Buffer::collect(budget, numbers.iter().map(|&number| float_rank(number)))?)))
    };
    Ok(Some([or_decline!(side(0)?), or_decline!(side(1)?)]))
}

/// How many steps of the stored integer make the number one, or one day.
pub(super) fn steps_per_unit(data_type: &DataType) -> i128 {
    match data_type {
        DataType::Timestamp | DataType::TimestampNtz => MICROS_PER_DAY.into(),
        DataType::TimestampNanos | DataType::TimestampNtzNanos => i128::from(MICROS_PER_DAY) * 1000,
        _ => power_of_ten(scale_of(data_type)).unwrap_or(1),
    }
}

fn by_value(node: &TypedExpr, args: &[Column], outcomes: [u32; 3], budget: &Budget) -> Result<Buffer<u32>> {
    let views = args[0].values().and_then(Values::byte_view).zip(args[1].values().and_then(Values::byte_view));
    let mut truths = Buffer::new(budget);
    for (row, truth) in truths.extend_filled(NULL, args[0].len())?.iter_mut().enumerate() {
        budget.check_cancelled()?;
        let keys = [0, 1].map(|side| args[side].keys.get(row));
        let order = match views {
            _ if keys.contains(&NULL) => None,
            Some((left, right)) => Some(left.get(keys[0] as usize).cmp(right.get(keys[1] as usize))),
            None => {
                compare_borrowed(args[0].get(row, &node.args[0].data_type), args[1].get(row, &node.args[1].data_type))
            }
        };
        if let Some(order) = order {
            *truth = outcomes[(order as i8 + 1) as usize];
        }
    }
    Ok(truths)
}

/// `compare` for values that stay where they are stored.
pub(super) fn compare_borrowed(a: ValueRef<'_>, b: ValueRef<'_>) -> Option<Ordering> {
    match (a, b) {
        (ValueRef::String(a), ValueRef::String(b)) => Some(a.cmp(b)),
        (ValueRef::Binary(a), ValueRef::Binary(b)) => Some(a.cmp(b)),
        (ValueRef::Array(a), ValueRef::Array(b)) => compare_parts(&mut a.iter(), &mut b.iter()),
        (ValueRef::Struct(a), ValueRef::Struct(b)) => compare_parts(&mut a.values(), &mut b.values()),
        (ValueRef::Null | ValueRef::Map(_) | ValueRef::Variant(_), _) | (_, ValueRef::Null) => None,
        _ => compare(&a.to_value(), &b.to_value()),
    }
}

fn compare_parts<'a, 'b>(
    left: &mut dyn Iterator<Item = ValueRef<'a>>,
    right: &mut dyn Iterator<Item = ValueRef<'b>>,
) -> Option<Ordering> {
    loop {
        let order = match (left.next(), right.next()) {
            (Some(a), Some(b)) if a.is_null() || b.is_null() => b.is_null().cmp(&a.is_null()),
            (Some(a), Some(b)) => compare_borrowed(a, b)?,
            (a, b) => return Some(a.is_some().cmp(&b.is_some())),
        };
        if order.is_ne() {
            return Some(order);
        }
    }
}

/// `NOT`
pub(super) fn negation(operand: &Column, budget: &Budget) -> Result<Column> {
    let Some(flags) = wholes(operand, 0, budget)? else { return Ok(Column::nulls(operand.len())) };
    let mut truths = Buffer::collect(budget, flags.iter().map(|&flag| u32::from(flag == 0)))?;
    copy_nulls(&mut truths, &operand.keys);
    truth_column(truths)
}
