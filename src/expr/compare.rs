//! The order of values.

use std::cmp::Ordering;

use crate::value::calendar::MICROS_PER_DAY;
use crate::value::decimal::Decimal;
use crate::value::owned::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    #[inline]
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Comparison::Equal => order.is_eq(),
            Comparison::NotEqual => order.is_ne(),
            Comparison::Less => order.is_lt(),
            Comparison::LessOrEqual => order.is_le(),
            Comparison::Greater => order.is_gt(),
            Comparison::GreaterOrEqual => order.is_ge(),
        }
    }

    /// The comparison that says the same with the sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessOrEqual => Comparison::GreaterOrEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterOrEqual => Comparison::LessOrEqual,
            Comparison::Equal | Comparison::NotEqual => self,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Comparison::Equal => "=",
            Comparison::NotEqual => "<>",
            Comparison::Less => "<",
            Comparison::LessOrEqual => "<=",
            Comparison::Greater => ">",
            Comparison::GreaterOrEqual => ">=",
        }
    }
}

/// Spark's order: NaN is highest and equals itself, and the two zeros are equal. Numbers compare with numbers and dates
/// with times of any type. There is no order for a null, a map, a variant, or values of unrelated types.
pub(crate) fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    Some(match (a, b) {
        (Value::Integer(a), Value::Integer(b)) | (Value::Time(a), Value::Time(b)) => a.cmp(b),
        (Value::String(a), Value::String(b)) => a.cmp(b),
        (Value::Binary(a), Value::Binary(b)) => a.cmp(b),
        (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
        (Value::Array(a), Value::Array(b)) => compare_parts(a, b)?,
        (Value::Struct(a), Value::Struct(b)) => compare_parts(&a.values, &b.values)?,
        (Value::Float(_) | Value::Double(_), _) | (_, Value::Float(_) | Value::Double(_)) => {
            float_rank(to_double(a)?).cmp(&float_rank(to_double(b)?))
        }
        (Value::Integer(_) | Value::Decimal(_), _) => to_decimal(a)?.cmp(&to_decimal(b)?),
        _ => to_nanos(a)?.cmp(&to_nanos(b)?),
    })
}

/// Inside an array or a struct, null is lowest and equals itself.
fn compare_parts(a: &[Value], b: &[Value]) -> Option<Ordering> {
    for (a, b) in a.iter().zip(b) {
        let order = if a.is_null() || b.is_null() { b.is_null().cmp(&a.is_null()) } else { compare(a, b)? };
        if order.is_ne() {
            return Some(order);
        }
    }
    Some(a.len().cmp(&b.len()))
}

/// An integer that sorts as the number does.
#[inline]
pub(crate) fn float_rank(number: f64) -> i64 {
    let magnitude = number.abs().to_bits() as i64;
    match number {
        _ if number.is_nan() => i64::MAX,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}

pub(crate) fn to_double(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(*number as f64),
        // Both operands are exact as doubles, so the one division rounds correctly.
        Value::Decimal(number) if number.unscaled().unsigned_abs() < 1 << 53 && number.scale() <= 18 => {
            Some(number.unscaled() as i64 as f64 / 10i64.pow(number.scale().into()) as f64)
        }
        Value::Decimal(number) => Some(number.to_f64()),
        _ => value.as_f64(),
    }
}

pub(super) fn to_decimal(value: &Value) -> Option<Decimal> {
    value.as_i64().map(|number| Decimal::new(number.into(), 0)).or(value.as_decimal())
}

/// Nanoseconds since 1970 of a date or a timestamp.
pub(super) fn to_nanos(value: &Value) -> Option<i128> {
    match *value {
        Value::Date(days) => Some(i128::from(days) * i128::from(MICROS_PER_DAY) * 1000),
        Value::Timestamp(micros) | Value::TimestampNtz(micros) => Some(i128::from(micros) * 1000),
        Value::TimestampNanos(nanos) | Value::TimestampNtzNanos(nanos) => Some(nanos.into()),
        _ => None,
    }
}

/// Sorts by `compare`, which must order every pair of the values.
pub(super) fn sort(values: &mut [Value]) {
    values.sort_by(|a, b| compare(a, b).unwrap_or(Ordering::Equal));
}
