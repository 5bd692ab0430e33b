//! Casts one value from one type to another.

use std::collections::HashMap;

use super::arithmetic::{fit_integer, round_decimal};
use super::cast_text::{depends_on_java_version, from_text, round_text, to_text};
use super::coerce::{is_floating, is_instant, is_integer, is_number};
use super::compare::{to_decimal, to_double, to_nanos};
use super::functions::variant;
use super::instant_text;
use crate::error::{Context, Error, Result, bail, error, excerpt, excerpt_of};
use crate::value::calendar::MICROS_PER_DAY;
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Schema};
use crate::value::variant::Variant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CastMode {
    /// `CAST`: it rounds and truncates, but refuses what is out of range. Struct fields go by position.
    Sql,
    /// Like `Sql`, but it reads only the spellings of dates and timestamps that Spark reads.
    Spark,
    /// Like `Sql`, but struct fields go by name.
    Assignment,
    /// Refuses whatever would change the value. Struct fields go by name, and one that the source lacks is null.
    ///
    /// A binary fraction counts as the number that it prints as, so 0.1 goes between float, double and decimal.
    Lossless,
}

/// Refuses two types between which no value can be cast. Nullability is not looked at.
pub(super) fn check_cast(from: &DataType, to: &DataType, mode: CastMode) -> Result<()> {
    use DataType::*;
    let is_lossy = mode != CastMode::Lossless;
    let is_possible = match (from, to) {
        _ if from == to => true,
        (Void, _) => true,
        (Array { element: from, .. }, Array { element: to, .. }) => return check_cast(from, to, mode),
        (Map { key: from_key, value: from_value, .. }, Map { key: to_key, value: to_value, .. }) => {
            check_cast(from_key, to_key, mode)?;
            return check_cast(from_value, to_value, mode);
        }
        (Struct(from), Struct(to)) => {
            return field_sources(from, to, mode)?.into_iter().zip(to.fields()).try_for_each(|(source, field)| {
                let from = source.map_or(&Void, |source| &from.fields()[source].data_type);
                check_cast(from, &field.data_type, mode).at(|| format!("field `{}`", field.name))
            });
        }
        (_, String) => is_lossy || !from.is_nested() || *from == Variant,
        (Variant, _) if is_lossy => true,
        (String | Variant, _) => !to.is_nested() || *to == Variant,
        (_, Variant) => {
            is_lossy && (is_number(from) || matches!(from, Boolean | Binary | Date | Timestamp | TimestampNtz))
        }
        (Boolean | Timestamp, other) | (other, Boolean | Timestamp) if is_number(other) => is_lossy,
        _ => is_number(from) && is_number(to) || is_instant(from) && is_instant(to),
    };
    if is_possible { Ok(()) } else { Err(error!(InvalidInput, "the type {from} cannot be cast to {to}")) }
}

/// For each field of `to`, the position of the field of `from` that fills it.
pub(super) fn field_sources(from: &Schema, to: &Schema, mode: CastMode) -> Result<Vec<Option<usize>>> {
    let from = from.fields();
    let to = to.fields();
    let is_by_position = matches!(mode, CastMode::Sql | CastMode::Spark);
    if from.len() == to.len() && (is_by_position || from.iter().zip(to).all(|(a, b)| a.name == b.name)) {
        return Ok((0..to.len()).map(Some).collect());
    }
    if is_by_position {
        bail!(InvalidInput, "a struct of {} fields cannot be cast to one of {}", from.len(), to.len());
    }
    let targets: HashMap<String, usize> = to.iter().map(|field| field.name.to_lowercase()).zip(0..).collect();
    let mut sources = vec![None; to.len()];
    for (source, field) in from.iter().enumerate() {
        let target = targets.get(&field.name.to_lowercase());
        if target.is_none_or(|&target| sources[target].replace(source).is_some()) {
            bail!(InvalidInput, "the struct has no place for the field `{}`", excerpt(&field.name));
        }
    }
    Ok(sources)
}

/// Casts a value. Null stays null, whatever the types. A value of a row goes through `cast_within`.
pub(crate) fn cast_value(value: Value, from: &DataType, to: &DataType, mode: CastMode) -> Result<Value> {
    match (value, from, to) {
        (value, ..) if value.is_null() || from == to => Ok(value),
        (Value::Array(items), DataType::Array { element: from, .. }, DataType::Array { element: to, .. }) => {
            items.into_iter().map(|item| cast_value(item, from, to, mode)).collect::<Result<_>>().map(Value::Array)
        }
        (Value::Map(entries), DataType::Map { key: k1, value: v1, .. }, DataType::Map { key: k2, value: v2, .. }) => {
            let cast = |(key, value)| Ok((cast_value(key, k1, k2, mode)?, cast_value(value, v1, v2, mode)?));
            entries.into_iter().map(cast).collect::<Result<_>>().map(Value::Map)
        }
        (Value::Struct(row), DataType::Struct(from), DataType::Struct(to)) => cast_row(row, from, to, mode),
        (value, ..) if mode == CastMode::Spark && depends_on_java_version(&value, to) => {
            Err(misfit(&value, to, mode).note("Spark's result depends on the version of Java"))
        }
        (value, ..) => cast_scalar(&value, to, mode).ok_or_else(|| misfit(&value, to, mode)),
    }
}

/// `TRY_CAST`: the smallest part that cannot be cast becomes null.
pub(super) fn try_cast_value(value: Value, from: &DataType, to: &DataType, mode: CastMode) -> Result<Value> {
    match (value, from, to) {
        (Value::Array(items), DataType::Array { element: from, .. }, DataType::Array { element: to, .. }) => {
            items.into_iter().map(|item| try_cast_value(item, from, to, mode)).collect::<Result<_>>().map(Value::Array)
        }
        (Value::Map(entries), DataType::Map { key: k1, value: v1, .. }, DataType::Map { key: k2, value: v2, .. }) => {
            let mut cast = Vec::with_capacity(entries.len());
            for (key, value) in entries {
                let Ok(key) = cast_value(key, k1, k2, mode) else { return Ok(Value::Null) };
                cast.push((key, try_cast_value(value, v1, v2, mode)?));
            }
            Ok(Value::Map(cast))
        }
        (Value::Struct(row), DataType::Struct(from), DataType::Struct(to)) => {
            let parts = row.values.into_iter().zip(from.fields()).zip(to.fields());
            let values = parts.map(|((value, from), to)| try_cast_value(value, &from.data_type, &to.data_type, mode));
            Ok(Value::Struct(Row { schema: to.clone(), values: values.collect::<Result<_>>()? }))
        }
        (value, ..) => {
            let null_may_be_wrong = mode == CastMode::Spark && spark_may_cast(&value, to);
            let cast = cast_value(value, from, to, mode);
            if null_may_be_wrong { cast } else { Ok(cast.unwrap_or_default()) }
        }
    }
}

/// Whether Spark may have a result where the cast fails here.
fn spark_may_cast(value: &Value, to: &DataType) -> bool {
    match value {
        Value::Variant(variant) => match variant::scalar_of(variant.value()) {
            Some(Value::Binary(_)) => true,
            Some(scalar) => spark_may_cast(&scalar, to) || (is_instant(to) && scalar.as_str().is_none()),
            None => *to == DataType::String,
        },
        Value::Binary(_) => true,
        Value::String(text) if is_instant(to) => instant_text::needs_clock_or_zones(text),
        // Java reads the digits of every script, and hexadecimal fractions.
        Value::String(text) if is_number(to) => {
            let is_hexadecimal = text.contains(['x', 'X']) && text.contains(['p', 'P']) && text.contains('0');
            is_hexadecimal || text.chars().any(|c| !c.is_ascii() && c.is_numeric())
        }
        _ => depends_on_java_version(value, to),
    }
}

fn cast_row(mut row: Row, from: &Schema, to: &Schema, mode: CastMode) -> Result<Value> {
    let values = field_sources(from, to, mode)?.into_iter().zip(to.fields()).map(|(source, field)| {
        let Some(source) = source else { return Ok(Value::Null) };
        let value = row.values.get_mut(source).map(std::mem::take).unwrap_or_default();
        cast_value(value, &from.fields()[source].data_type, &field.data_type, mode)
            .at(|| format!("field `{}`", field.name))
    });
    Ok(Value::Struct(Row { schema: to.clone(), values: values.collect::<Result<_>>()? }))
}

#[cold]
fn misfit(value: &Value, to: &DataType, mode: CastMode) -> Error {
    let loss = if mode == CastMode::Lossless && cast_scalar(value, to, CastMode::Sql).is_some() {
        " without loss"
    } else {
        ""
    };
    misfit_text(value, to, loss)
}

pub(super) fn misfit_text(value: &Value, to: &DataType, loss: &str) -> Error {
    error!(InvalidInput, "{:?} cannot be cast to {to}{loss}", excerpt_of(value))
}

fn cast_scalar(value: &Value, to: &DataType, mode: CastMode) -> Option<Value> {
    let is_exact = mode == CastMode::Lossless;
    match (value, to) {
        (Value::Variant(variant), _) if !is_exact && casts_by_type(variant, to, mode) => {
            variant::scalar_of(variant.value()).and_then(|scalar| cast_scalar(&scalar, to, mode))
        }
        (Value::Variant(variant), _) => {
            let json = variant.to_string();
            let is_string = json.starts_with('"');
            // Spark writes a variant's fractions in its own way, and takes its numbers for seconds.
            let differs = is_instant(to) || *to == DataType::Binary || *to == DataType::String && has_fraction(&json);
            let text = if is_string { serde_json::from_str(&json).ok()? } else { json };
            let is_null = variant.value() == [0];
            if is_null {
                Some(Value::Null)
            } else if mode == CastMode::Spark && !is_string && differs {
                None
            } else {
                from_text(&text, to, mode)
            }
        }
        (Value::String(text), _) => from_text(text, to, mode),
        (_, DataType::Variant) if !is_exact => variant::from_scalar(value),
        (Value::Float(_) | Value::Double(_), DataType::Decimal { .. })
            if mode == CastMode::Spark && !value.as_f64()?.is_finite() =>
        {
            Some(Value::Null)
        }
        (_, DataType::String) => to_text(value, is_exact).map(Value::String),
        (Value::Boolean(flag), _) if !is_exact => to_number(&Value::Integer((*flag).into()), to, false),
        (_, DataType::Boolean) if !is_exact => Some(Value::Boolean(to_double(value)? != 0.0)),
        (Value::Timestamp(micros), _) if !is_exact && is_number(to) => {
            if is_integer(to) {
                fit_integer(micros.div_euclid(1_000_000), to)
            } else if is_floating(to) {
                to_number(&Value::Double(*micros as f64 / 1e6), to, false)
            } else {
                to_number(&Value::Decimal(Decimal::new((*micros).into(), 6)), to, false)
            }
        }
        _ if is_number(to) => to_number(value, to, is_exact),
        _ => match to_nanos(value) {
            Some(nanos) => from_nanos(nanos, to, is_exact),
            None if !is_exact && *to == DataType::Timestamp => seconds_to_micros(value, mode).map(Value::Timestamp),
            None => None,
        },
    }
}

/// Whether a variant is cast as the number or the boolean that it holds, and not by way of its JSON.
fn casts_by_type(variant: &Variant, to: &DataType, mode: CastMode) -> bool {
    let is_spark = mode == CastMode::Spark;
    match variant::scalar_of(variant.value()) {
        Some(Value::Boolean(_)) => is_number(to),
        Some(Value::Integer(_) | Value::Decimal(_) | Value::Float(_) | Value::Double(_)) => {
            is_integer(to)
                || matches!(to, DataType::Boolean | DataType::String)
                || (is_spark && *to == DataType::Timestamp)
        }
        Some(Value::Timestamp(_) | Value::TimestampNtz(_)) => is_spark && *to == DataType::String,
        _ => false,
    }
}

/// Whether a JSON text may have a number with a fraction or an exponent.
fn has_fraction(json: &str) -> bool {
    json.as_bytes().windows(2).any(|pair| pair[0].is_ascii_digit() && matches!(pair[1], b'.' | b'e' | b'E'))
}

/// Converts a number of seconds. What is finer than a microsecond is cut off.
fn seconds_to_micros(seconds: &Value, mode: CastMode) -> Option<i64> {
    match seconds {
        Value::Integer(seconds) if mode == CastMode::Spark => Some(seconds.saturating_mul(1_000_000)),
        Value::Integer(seconds) => seconds.checked_mul(1_000_000),
        Value::Decimal(seconds) => {
            let micros = match seconds.scale().checked_sub(6) {
                Some(excess) => seconds.unscaled() / power_of_ten(excess)?,
                None => seconds.rescale(6)?.unscaled(),
            };
            i64::try_from(micros).ok()
        }
        _ => to_number(&Value::Double(seconds.as_f64()? * 1e6), &DataType::Long, false)?.as_i64(),
    }
}

/// A date or a timestamp, rounded down unless it must be exact.
pub(super) fn from_nanos(nanos: i128, to: &DataType, is_exact: bool) -> Option<Value> {
    let ticks = |per_tick: i128| {
        let ticks = nanos.div_euclid(per_tick);
        if is_exact && ticks * per_tick != nanos {
            return None;
        }
        i64::try_from(ticks).ok()
    };
    match to {
        DataType::Date => i32::try_from(ticks(i128::from(MICROS_PER_DAY) * 1000)?).ok().map(Value::Date),
        DataType::Timestamp => ticks(1000).map(Value::Timestamp),
        DataType::TimestampNtz => ticks(1000).map(Value::TimestampNtz),
        DataType::TimestampNanos => ticks(1).map(Value::TimestampNanos),
        DataType::TimestampNtzNanos => ticks(1).map(Value::TimestampNtzNanos),
        _ => None,
    }
}

pub(super) fn to_number(value: &Value, to: &DataType, is_exact: bool) -> Option<Value> {
    match *to {
        DataType::Float | DataType::Double => {
            let cast = match (value, to) {
                (_, DataType::Double) => Value::Double(to_double(value)?),
                (Value::Integer(number), _) => Value::Float(*number as f32),
                (Value::Decimal(number), _) => Value::Float(number.to_string().parse().ok()?),
                _ => Value::Float(value.as_f64()? as f32),
            };
            (!is_exact || is_same_number(value, &cast)).then_some(cast)
        }
        DataType::Decimal { precision, scale } => {
            let number = match to_decimal(value) {
                Some(number) if is_exact => number,
                Some(number) => round_decimal(number, scale)?,
                None if is_exact => printed_number(value)?,
                None => round_text(&Value::Double(value.as_f64()?).to_string(), scale)?,
            };
            number.fit(precision, scale).map(Value::Decimal)
        }
        _ => {
            let (whole, has_fraction) = match value {
                Value::Integer(number) => return fit_integer(*number, to),
                Value::Decimal(number) => {
                    let unit = power_of_ten(number.scale())?;
                    (number.unscaled() / unit, number.unscaled() % unit != 0)
                }
                // Spark compares with the largest long as a double, which is one above it.
                _ if !is_exact && value.as_f64() == Some(i64::MAX as f64) => (i64::MAX.into(), false),
                _ => value.as_f64().filter(|number| number.is_finite()).map(|n| (n as i128, n.fract() != 0.0))?,
            };
            if is_exact && has_fraction {
                return None;
            }
            fit_integer(i64::try_from(whole).ok()?, to)
        }
    }
}

fn printed_number(value: &Value) -> Option<Decimal> {
    value.as_f64().and_then(|_| Decimal::parse(value.to_string().as_bytes()))
}

/// Whether a floating-point number is, or prints as, the number that it was made from.
fn is_same_number(original: &Value, cast: &Value) -> bool {
    let Some(number) = cast.as_f64() else { return false };
    match original {
        Value::Integer(original) => number as i128 == i128::from(*original),
        Value::Decimal(original) => {
            let is_whole = number.fract() == 0.0 && Decimal::new(number as i128, 0) == *original;
            is_whole || printed_number(cast) == Some(*original)
        }
        _ => number.is_nan() || original.as_f64() == Some(number) || original.as_f64() == cast.to_string().parse().ok(),
    }
}
