//! Finds the common type of two operands, and adapts a literal to the type that it meets.

use super::cast::{CastMode, cast_value};
use super::compare::to_double;
use crate::error::{Result, bail};
use crate::value::decimal::Decimal;
use crate::value::owned::Value;
use crate::value::text::parse::Moment;
use crate::value::types::{DataType, Field, MAX_PRECISION, Schema, same_name};

pub(super) fn is_integer(data_type: &DataType) -> bool {
    data_type.integer_range().is_some()
}

pub(super) fn is_floating(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Float | DataType::Double)
}

pub(super) fn is_number(data_type: &DataType) -> bool {
    decimal_digits(data_type).is_some() || is_floating(data_type)
}

/// Dates and timestamps, from the narrowest to the widest.
const INSTANTS: [DataType; 5] = [
    DataType::Date,
    DataType::TimestampNtz,
    DataType::Timestamp,
    DataType::TimestampNtzNanos,
    DataType::TimestampNanos,
];

fn instant_rank(data_type: &DataType) -> Option<usize> {
    INSTANTS.iter().position(|instant| instant == data_type)
}

pub(super) fn is_instant(data_type: &DataType) -> bool {
    instant_rank(data_type).is_some()
}

/// The precision and scale that hold every value of an integer or decimal type.
pub(super) fn decimal_digits(data_type: &DataType) -> Option<(u8, u8)> {
    match *data_type {
        DataType::Byte => Some((3, 0)),
        DataType::Short => Some((5, 0)),
        DataType::Integer => Some((10, 0)),
        DataType::Long => Some((20, 0)),
        DataType::Decimal { precision, scale } if scale <= precision && precision <= MAX_PRECISION => {
            Some((precision, scale))
        }
        _ => None,
    }
}

/// The type of a scalar that stands alone.
pub(super) fn literal_type(value: &Value) -> Result<DataType> {
    Ok(match value {
        Value::Boolean(_) => DataType::Boolean,
        Value::Integer(number) if i32::try_from(*number).is_ok() => DataType::Integer,
        Value::Integer(_) => DataType::Long,
        Value::Float(_) => DataType::Float,
        Value::Double(_) => DataType::Double,
        Value::Decimal(number) if number.precision() > MAX_PRECISION => {
            bail!(InvalidInput, "the decimal {number} has more than {MAX_PRECISION} digits")
        }
        Value::Decimal(number) => DataType::Decimal { precision: number.precision(), scale: number.scale() },
        Value::String(_) => DataType::String,
        Value::Binary(_) => DataType::Binary,
        Value::Date(_) => DataType::Date,
        Value::Timestamp(_) => DataType::Timestamp,
        Value::TimestampNtz(_) => DataType::TimestampNtz,
        Value::TimestampNanos(_) => DataType::TimestampNanos,
        Value::TimestampNtzNanos(_) => DataType::TimestampNtzNanos,
        Value::Time(_) => DataType::Time,
        _ => DataType::Void,
    })
}

/// The narrowest type for values of either type, by Spark's ANSI rules.
pub(super) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Void, other) | (other, Void) => other.clone(),
        (String, other) | (other, String) => match other {
            _ if is_integer(other) => Long,
            _ if is_number(other) => Double,
            _ if other.is_nested() => return None,
            _ => other.clone(),
        },
        (Array { element: a, .. }, Array { element: b, .. }) => DataType::array(common_type(a, b)?),
        (Map { key: k1, value: v1, .. }, Map { key: k2, value: v2, .. }) => {
            DataType::map(common_type(k1, k2)?, common_type(v1, v2)?)
        }
        (Struct(a), Struct(b)) if a.fields().len() == b.fields().len() => {
            let fields = a.fields().iter().zip(b.fields()).map(|(a, b)| {
                if !same_name(&a.name, &b.name) {
                    return None;
                }
                let data_type = common_type(&a.data_type, &b.data_type)?;
                Some(Field::new(&a.name, data_type))
            });
            Struct(Schema::new(fields.collect::<Option<Vec<_>>>()?))
        }
        _ if is_instant(a) => INSTANTS[instant_rank(a)?.max(instant_rank(b)?)].clone(),
        _ if is_floating(a) && is_number(b) || is_number(a) && is_floating(b) => Double,
        _ => {
            let (p1, s1) = decimal_digits(a)?;
            let (p2, s2) = decimal_digits(b)?;
            if is_integer(a) && is_integer(b) {
                return Some(if p1 > p2 { a } else { b }.clone());
            }
            let whole = (p1 - s1).max(p2 - s2);
            let scale = s1.max(s2).min(MAX_PRECISION - whole);
            Decimal { precision: whole + scale, scale }
        }
    })
}

/// Whether `compare` orders values of these types as they are.
pub(super) fn are_comparable(a: &DataType, b: &DataType) -> bool {
    use DataType::*;
    match (a, b) {
        (Void, _) | (_, Void) => true,
        (Map { .. } | Variant, _) => false,
        (Array { element: a, .. }, Array { element: b, .. }) => are_comparable(a, b),
        (Struct(a), Struct(b)) => {
            a.fields().len() == b.fields().len()
                && a.fields().iter().zip(b.fields()).all(|(a, b)| are_comparable(&a.data_type, &b.data_type))
        }
        _ => a == b || is_number(a) && is_number(b) || is_instant(a) && is_instant(b),
    }
}

/// The form in which a literal meets a value of type `to`: that type if it loses nothing, else one that keeps it whole.
/// `None` leaves the literal as it is.
pub(super) fn adapt_literal(value: &Value, from: &DataType, to: &DataType) -> Result<Option<Value>> {
    let is_text = *from == DataType::String;
    if from == to || value.is_null() || to.is_nested() || *to == DataType::Void || !is_text && !are_comparable(from, to)
    {
        return Ok(None);
    }
    let lossless = |to: &DataType| cast_value(value.clone(), from, to, CastMode::Lossless);
    if let Ok(adapted) = lossless(to) {
        return Ok(Some(adapted));
    }
    let Value::String(text) = value else {
        return Ok(match value {
            _ if is_floating(to) => to_double(value).map(Value::Double),
            Value::Float(_) | Value::Double(_) => Decimal::parse(value.to_string().as_bytes()).map(Value::Decimal),
            _ => None,
        });
    };
    let text = text.trim_ascii().as_bytes();
    let whole = match to {
        _ if decimal_digits(to).is_some() => Decimal::parse(text).map(Value::Decimal),
        _ if is_instant(to) => Moment::parse(text).and_then(|moment| {
            let nanos = || i64::try_from(moment.total_nanos()).ok().map(Value::TimestampNanos);
            moment.micros().map(Value::Timestamp).or_else(nanos)
        }),
        _ => None,
    };
    whole.map_or_else(|| cast_value(value.clone(), from, to, CastMode::Sql), Ok).map(Some)
}
