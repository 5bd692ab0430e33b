//! Arithmetic as Spark does it in ANSI mode: overflow and division by zero are errors.

use super::compare::to_decimal;
use super::wide::Wide;
use crate::error::{Result, bail, error};
use crate::value::decimal::Decimal;
use crate::value::owned::Value;
use crate::value::types::{DataType, MAX_PRECISION};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `DIV`
    Quotient,
    Remainder,
    /// `pmod`
    PositiveRemainder,
}

impl Operator {
    pub fn symbol(self) -> &'static str {
        match self {
            Operator::Add => "+",
            Operator::Subtract => "-",
            Operator::Multiply => "*",
            Operator::Divide => "/",
            Operator::Quotient => "DIV",
            Operator::Remainder => "%",
            Operator::PositiveRemainder => "pmod",
        }
    }

    /// The type of the result for two decimals, each given by its precision and scale.
    pub fn decimal_type(self, (p1, s1): (u8, u8), (p2, s2): (u8, u8)) -> DataType {
        let (whole, scale) = match self {
            Operator::Quotient => return DataType::Long,
            Operator::Add | Operator::Subtract => ((p1 - s1).max(p2 - s2) + 1, s1.max(s2)),
            Operator::Multiply => (p1 - s1 + p2 - s2 + 1, s1 + s2),
            Operator::Divide => (p1 - s1 + s2, (s1 + p2 + 1).max(6)),
            Operator::Remainder => ((p1 - s1).min(p2 - s2), s1.max(s2)),
            Operator::PositiveRemainder => (p2 - s2, s1.max(s2)),
        };
        // A result of more than 38 digits loses places after the point, but keeps up to six.
        let scale = scale.min(MAX_PRECISION.saturating_sub(whole).max(6));
        DataType::Decimal { precision: (whole + scale).clamp(1, MAX_PRECISION), scale }
    }

    /// Computes the result. Neither operand may be null, and both are floating-point numbers, or neither is.
    pub fn apply(self, a: &Value, b: &Value, result: &DataType) -> Result<Value> {
        let is_zero = b.as_f64() == Some(0.0) || to_decimal(b).is_some_and(|divisor| divisor.unscaled() == 0);
        if is_zero && !matches!(self, Operator::Add | Operator::Subtract | Operator::Multiply) {
            bail!(InvalidInput, "division by zero in {a} {} {b}", self.symbol());
        }
        let value = match (a, b) {
            // Spark adds the divisor to a negative remainder, and lets the sum wrap.
            (Value::Integer(a), Value::Integer(b @ ..-1)) if self == Operator::PositiveRemainder && a % b < 0 => {
                let sum = (a % b).wrapping_add(*b);
                Some(Value::Integer(if *result == DataType::Long { sum } else { (sum as i32).into() } % b))
            }
            (Value::Integer(a), Value::Integer(b)) => self.on_integers(*a, *b).and_then(|n| fit_integer(n, result)),
            (Value::Double(a), Value::Double(b)) => Some(Value::Double(self.on_doubles(*a, *b))),
            (Value::Float(a), Value::Float(b)) if self == Operator::PositiveRemainder && a % b < 0.0 => {
                Some(Value::Float((a % b + b) % b))
            }
            (Value::Float(a), Value::Float(b)) => Some(Value::Float(self.on_doubles((*a).into(), (*b).into()) as f32)),
            _ => to_decimal(a).zip(to_decimal(b)).and_then(|(a, b)| self.on_decimals(a, b, result)),
        };
        value.ok_or_else(|| error!(InvalidInput, "{a} {} {b} overflows the type {result}", self.symbol()))
    }

    fn on_integers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Operator::Add => a.checked_add(b),
            Operator::Subtract => a.checked_sub(b),
            Operator::Multiply => a.checked_mul(b),
            Operator::Divide | Operator::Quotient => a.checked_div(b),
            Operator::PositiveRemainder if b > 0 => Some(a.rem_euclid(b)),
            Operator::Remainder | Operator::PositiveRemainder => Some(a.wrapping_rem(b)),
        }
    }

    fn on_doubles(self, a: f64, b: f64) -> f64 {
        match self {
            Operator::Add => a + b,
            Operator::Subtract => a - b,
            Operator::Multiply => a * b,
            Operator::Divide | Operator::Quotient => a / b,
            Operator::PositiveRemainder if a % b < 0.0 => (a % b + b) % b,
            Operator::Remainder | Operator::PositiveRemainder => a % b,
        }
    }

    /// The usual case, which needs no wide integers.
    fn without_rounding(self, a: Decimal, b: Decimal, result: &DataType) -> Option<Decimal> {
        let DataType::Decimal { precision, scale } = *result else { return None };
        let aligned = |number: Decimal| number.rescale(scale).map(Decimal::unscaled);
        let exact = match self {
            Operator::Add => Decimal::new(aligned(a)?.checked_add(aligned(b)?)?, scale),
            Operator::Subtract => Decimal::new(aligned(a)?.checked_sub(aligned(b)?)?, scale),
            Operator::Multiply => {
                Decimal::new(a.unscaled().checked_mul(b.unscaled())?, a.scale().checked_add(b.scale())?)
            }
            _ => return None,
        };
        exact.fit(precision, scale)
    }

    fn on_decimals(self, a: Decimal, b: Decimal, result: &DataType) -> Option<Value> {
        if let Some(exact) = self.without_rounding(a, b, result) {
            return Some(Value::Decimal(exact));
        }
        let s1 = i32::from(a.scale());
        let s2 = i32::from(b.scale());
        let common = s1.max(s2);
        let x = Wide::new(a.unscaled()).shifted(common - s1)?;
        let y = Wide::new(b.unscaled()).shifted(common - s2)?;
        let DataType::Decimal { precision, scale } = *result else {
            return i64::try_from(x.divided(y)?.0.narrow()?).ok().map(Value::Integer);
        };
        let wanted = i32::from(scale);
        let (exact, exact_scale) = match self {
            Operator::Add => (x.plus(y)?, common),
            Operator::Subtract => (x.plus(y.negated())?, common),
            Operator::Multiply => (Wide::new(a.unscaled()).times(b.unscaled())?, s1 + s2),
            Operator::Divide | Operator::Quotient => {
                let shift = wanted + s2 - s1;
                let divisor = Wide::new(b.unscaled()).shifted((-shift).max(0))?;
                (Wide::new(a.unscaled()).shifted(shift.max(0))?.rounded_quotient(divisor)?, wanted)
            }
            Operator::Remainder | Operator::PositiveRemainder => {
                let remainder = x.divided(y)?.1;
                let wraps = self == Operator::PositiveRemainder && remainder.is_negative() && !y.is_negative();
                (if wraps { remainder.plus(y)? } else { remainder }, common)
            }
        };
        let unscaled = exact.shifted(wanted - exact_scale)?.narrow()?;
        Decimal::new(unscaled, scale).fit(precision, scale).map(Value::Decimal)
    }
}

pub(super) fn fit_integer(number: i64, data_type: &DataType) -> Option<Value> {
    let (min, max) = data_type.integer_range()?;
    (min..=max).contains(&number).then_some(Value::Integer(number))
}

/// The nearest number of that scale, halves going away from zero.
pub(super) fn round_decimal(number: Decimal, scale: u8) -> Option<Decimal> {
    let unscaled = Wide::new(number.unscaled()).shifted(i32::from(scale) - i32::from(number.scale()))?.narrow()?;
    Some(Decimal::new(unscaled, scale))
}
