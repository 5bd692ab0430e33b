//! Arithmetic on columns. Decimals are integers here: their scales are settled once, before the loop.

use super::lanes::{
    or_decline, reals, result, rounded_quotient, scale_of, scaled, whole_result, wholes, wide_result, wides, zip,
};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::expr::arithmetic::Operator;
use crate::expr::coerce::{is_floating, is_integer};
use crate::expr::eval::TypedExpr;
use crate::value::column::Column;
use crate::value::decimal::power_of_ten;
use crate::value::types::{DataType, MAX_PRECISION};

pub(super) fn column(operator: Operator, node: &TypedExpr, args: &[Column], budget: &Budget) -> Result<Option<Column>> {
    if is_floating(&node.data_type) {
        return on_reals(operator, node, args, budget);
    }
    match in_64_bits(operator, node, args, budget)? {
        Some(column) => Ok(Some(column)),
        None => in_128_bits(operator, node, args, budget),
    }
}

fn on_reals(operator: Operator, node: &TypedExpr, args: &[Column], budget: &Budget) -> Result<Option<Column>> {
    let left = or_decline!(reals(&args[0], &node.data_type, budget)?);
    let right = or_decline!(reals(&args[1], &node.data_type, budget)?);
    let numbers = or_decline!(match operator {
        Operator::Add => zip(&left, &right, budget, |a, b| Some(a + b))?,
        Operator::Subtract => zip(&left, &right, budget, |a, b| Some(a - b))?,
        Operator::Multiply => zip(&left, &right, budget, |a, b| Some(a * b))?,
        Operator::Divide => zip(&left, &right, budget, |a, b| (b != 0.0).then_some(a / b))?,
        Operator::Remainder => zip(&left, &right, budget, |a, b| (b != 0.0).then_some(a % b))?,
        Operator::Quotient | Operator::PositiveRemainder => None,
    });
    if node.data_type == DataType::Float {
        return result(Values::Float(Buffer::collect(budget, numbers.iter().map(|&n| n as f32))?), args, budget);
    }
    result(Values::Double(numbers), args, budget)
}

/// The usual case: operands of 64 bits, and a result that needs no rounding.
fn in_64_bits(operator: Operator, node: &TypedExpr, args: &[Column], budget: &Budget) -> Result<Option<Column>> {
    let scale = scale_of(&node.data_type);
    let scales = [0, 1].map(|side| scale_of(&node.args[side].data_type));
    let operand = |side: usize| match operator {
        Operator::Add | Operator::Subtract => {
            scaled(&args[side], or_decline!(scale.checked_sub(scales[side]).and_then(power_of_ten)), budget)
        }
        Operator::Multiply if scales[0] + scales[1] == scale => wholes(&args[side], 0, budget),
        _ if node.args.iter().all(|arg| is_integer(&arg.data_type)) => wholes(&args[side], 1, budget),
        _ => Ok(None),
    };
    let left = or_decline!(operand(0)?);
    let right = or_decline!(operand(1)?);
    if let DataType::Decimal { precision: 19.., .. } = node.data_type {
        let pairs = left.iter().zip(right.iter()).map(|(&a, &b)| (i128::from(a), i128::from(b)));
        let numbers = match operator {
            Operator::Add => Buffer::collect(budget, pairs.map(|(a, b)| a + b))?,
            Operator::Subtract => Buffer::collect(budget, pairs.map(|(a, b)| a - b))?,
            _ => Buffer::collect(budget, pairs.map(|(a, b)| a * b))?,
        };
        // No sum or product of two longs has more than 38 digits.
        if let DataType::Decimal { precision: MAX_PRECISION, .. } = node.data_type {
            return result(Values::Int128(numbers), args, budget);
        }
        return wide_result(numbers, &node.data_type, args, budget);
    }
    let numbers = match operator {
        Operator::Add => zip(&left, &right, budget, i64::checked_add)?,
        Operator::Subtract => zip(&left, &right, budget, i64::checked_sub)?,
        Operator::Multiply => zip(&left, &right, budget, i64::checked_mul)?,
        Operator::Divide | Operator::Quotient => zip(&left, &right, budget, i64::checked_div)?,
        Operator::Remainder => zip(&left, &right, budget, i64::checked_rem)?,
        Operator::PositiveRemainder => zip(&left, &right, budget, |a, b| (b > 0).then(|| a.rem_euclid(b)))?,
    };
    whole_result(or_decline!(numbers), &node.data_type, args, budget)
}

/// Decimals that are large or have to be rounded.
fn in_128_bits(operator: Operator, node: &TypedExpr, args: &[Column], budget: &Budget) -> Result<Option<Column>> {
    let DataType::Decimal { scale, .. } = node.data_type else { return Ok(None) };
    let [s1, s2] = [0, 1].map(|side| scale_of(&node.args[side].data_type));
    // By how many places each operand is shifted, and the scale of what the operator then gives.
    let (shifts, exact_scale) = match operator {
        Operator::Multiply => ([0, 0], s1 + s2),
        Operator::Divide => ([or_decline!((scale + s2).checked_sub(s1)), 0], scale),
        _ => ([s1.max(s2) - s1, s1.max(s2) - s2], s1.max(s2)),
    };
    let left_factor = or_decline!(power_of_ten(shifts[0]));
    let right_factor = or_decline!(power_of_ten(shifts[1]));
    let excess = or_decline!(exact_scale.checked_sub(scale).and_then(power_of_ten));
    let left = or_decline!(wides(&args[0], 0, budget)?);
    let right = or_decline!(wides(&args[1], 1, budget)?);
    let numbers = zip(&left, &right, budget, |a, b| {
        let a = a.checked_mul(left_factor)?;
        let b = b.checked_mul(right_factor)?;
        let exact = match operator {
            Operator::Add => a.checked_add(b)?,
            Operator::Subtract => a.checked_sub(b)?,
            Operator::Multiply => a.checked_mul(b)?,
            Operator::Divide => rounded_quotient(a, b)?,
            Operator::Remainder => a.checked_rem(b)?,
            Operator::Quotient | Operator::PositiveRemainder => return None,
        };
        if excess == 1 { Some(exact) } else { rounded_quotient(exact, excess) }
    })?;
    wide_result(or_decline!(numbers), &node.data_type, args, budget)
}
