//! Casts to and from strings.

use super::arithmetic::fit_integer;
use super::cast::{CastMode, from_nanos, to_number};
use super::coerce::{is_instant, is_integer};
use super::instant_text;
use super::room::Room;
use crate::error::Result;
use crate::json::scanner::Scanner;
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::owned::Value;
use crate::value::text::java::java_float;
use crate::value::text::parse::{Moment, parse_time};
use crate::value::types::DataType;
use crate::value::variant::encode::VariantEncoder;
use crate::value::view::ValueRef;

/// Casts from a string. An exact cast takes no surrounding space, no abbreviation and no digit that the type would drop.
pub(super) fn from_text(text: &str, to: &DataType, mode: CastMode) -> Option<Value> {
    let is_exact = mode == CastMode::Lossless;
    // DEL is not trimmed from a fractional number, since Java's parsers do not skip it.
    let skips_delete = !matches!(to, DataType::Float | DataType::Double | DataType::Decimal { .. });
    let trimmed = if is_exact { text } else { text.trim_matches(|c: char| c <= ' ' || skips_delete && c == '\x7f') };
    match *to {
        DataType::String => Some(text.into()),
        DataType::Binary => Some(text.as_bytes().into()),
        DataType::Boolean => {
            let is_among = |words: &[&str]| {
                words.iter().take(if is_exact { 1 } else { words.len() }).any(|word| word.eq_ignore_ascii_case(trimmed))
            };
            let is_true = is_among(&["true", "t", "yes", "y", "1"]);
            (is_true || is_among(&["false", "f", "no", "n", "0"])).then_some(Value::Boolean(is_true))
        }
        DataType::Float if is_exact => trimmed.parse().ok().map(Value::Float).filter(|n| is_in_range(trimmed, n)),
        DataType::Double if is_exact => trimmed.parse().ok().map(Value::Double).filter(|n| is_in_range(trimmed, n)),
        DataType::Float => java_digits(trimmed)?.parse().ok().map(Value::Float),
        DataType::Double => java_digits(trimmed)?.parse().ok().map(Value::Double),
        DataType::Variant if is_exact => text.parse().ok().map(Value::Variant),
        DataType::Variant => serde_json::to_string(text).ok()?.parse().ok().map(Value::Variant),
        DataType::Time => parse_time(trimmed.as_bytes()).map(Value::Time),
        _ if is_instant(to) => match mode {
            CastMode::Lossless => instant_from_text(trimmed, to, true),
            CastMode::Spark => instant_text::parse(trimmed, to),
            _ => instant_from_text(trimmed, to, false).or_else(|| instant_text::parse(trimmed, to)),
        },
        _ if is_exact => to_number(&Value::Decimal(Decimal::parse(trimmed.as_bytes())?), to, true),
        DataType::Decimal { precision, scale } => round_text(trimmed, scale)?.fit(precision, scale).map(Value::Decimal),
        _ if is_integer(to) => fit_integer(trimmed.parse().ok()?, to),
        _ => None,
    }
}

/// A float without the `d` or `f` that Java allows after it. A sign goes only with `NaN` in just that spelling.
fn java_digits(text: &str) -> Option<&str> {
    if text.strip_prefix(['+', '-']).is_some_and(|rest| rest.eq_ignore_ascii_case("nan") && rest != "NaN") {
        return None;
    }
    let ends_number = |rest: &&str| rest.ends_with(|c: char| c.is_ascii_digit() || c == '.');
    Some(text.strip_suffix(['d', 'D', 'f', 'F']).filter(ends_number).unwrap_or(text))
}

/// The variant that holds a JSON document.
pub(super) fn parse_json(text: &str, room: Room<'_>) -> Result<Value> {
    // The encoder charges its buffers, except the one in which it undoes escapes.
    room.make(2 * text.len())?;
    let mut json = Scanner::new(text.as_bytes());
    let mut encoder = VariantEncoder::new(room.budget());
    let variant = encoder.encode(&mut json)?;
    json.end()?;
    room.after(2 * text.len()).copy(ValueRef::Variant(variant))
}

/// Whether reading the digits neither overflowed to infinity nor underflowed to zero.
fn is_in_range(text: &str, number: &Value) -> bool {
    let has_magnitude = text.bytes().take_while(|byte| byte | 0x20 != b'e').any(|byte| matches!(byte, b'1'..=b'9'));
    !has_magnitude || number.as_f64().is_some_and(|number| number.is_finite() && number != 0.0)
}

fn instant_from_text(text: &str, to: &DataType, is_exact: bool) -> Option<Value> {
    let parse = |text: &str| Moment::parse(text.as_bytes());
    // Spark completes a year, a month or an hour that stands alone.
    let completed = || ["-01", "-01-01", ":00"].iter().find_map(|rest| parse(&format!("{text}{rest}")));
    let moment = parse(text).or_else(|| if is_exact { None } else { completed() })?;
    let mut nanos = moment.total_nanos();
    if moment.has_zone && !matches!(to, DataType::Timestamp | DataType::TimestampNanos) {
        // A type without a zone keeps the clock time as it was written.
        let clock = text.find(':')?;
        let zone = clock + text[clock..].find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.')?;
        nanos = Some(parse(&text[..zone])?.total_nanos()).filter(|local| !is_exact || *local == nanos)?;
    }
    from_nanos(nanos, to, is_exact)
}

/// Reads a number of any length to `scale` places, halves going away from zero.
pub(super) fn round_text(text: &str, scale: u8) -> Option<Decimal> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['+', '-']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut kept = whole.len() as i64 + i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale);
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let mut unscaled = 0i128;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = i128::from(digit.to_digit(10)?);
        unscaled = match kept {
            1.. => unscaled.checked_mul(10)?.checked_add(digit)?,
            0 => unscaled.checked_add((digit >= 5).into())?,
            _ => unscaled,
        };
        kept -= 1;
    }
    if kept > 0 && unscaled != 0 {
        unscaled = unscaled.checked_mul(power_of_ten(u8::try_from(kept).ok()?)?)?;
    }
    Some(Decimal::new(if mantissa.starts_with('-') { -unscaled } else { unscaled }, scale))
}

/// Casts to a string. An exact cast gives the spelling that `read` prints; any other gives Spark's.
pub(super) fn to_text(value: &Value, is_exact: bool) -> Option<String> {
    Some(match value {
        Value::Binary(bytes) => str::from_utf8(bytes).ok()?.to_owned(),
        Value::Array(_) | Value::Struct(_) | Value::Map(_) if is_exact => return None,
        _ if is_exact => value.to_string(),
        Value::Float(_) | Value::Double(_) => java_float(value),
        Value::Timestamp(_) | Value::TimestampNtz(_) | Value::TimestampNanos(_) | Value::TimestampNtzNanos(_) => {
            let text = value.to_string().replace('T', " ").replace('Z', "");
            if text.contains('.') { text.trim_end_matches('0').to_owned() } else { text }
        }
        Value::Array(_) | Value::Struct(_) | Value::Map(_) => {
            let mut text = String::new();
            write_nested(&mut text, value)?;
            text
        }
        _ => value.to_string(),
    })
}

fn write_nested(out: &mut String, value: &Value) -> Option<()> {
    let (brackets, count) = match value {
        Value::Array(items) => (['[', ']'], items.len()),
        Value::Struct(row) => (['{', '}'], row.values.len()),
        Value::Map(entries) => (['{', '}'], entries.len()),
        _ => return to_text(value, false).map(|text| out.push_str(&text)),
    };
    out.push(brackets[0]);
    for index in 0..count {
        out.push_str(if index == 0 { "" } else { ", " });
        match value {
            Value::Map(entries) => {
                write_nested(out, &entries[index].0)?;
                out.push_str(" -> ");
                write_nested(out, &entries[index].1)?;
            }
            Value::Struct(row) => write_nested(out, &row[index])?,
            _ => write_nested(out, value.as_array()?.get(index)?)?,
        }
    }
    out.push(brackets[1]);
    Some(())
}

/// Whether a cast goes through digits of a float that Java 17 writes otherwise than Java 21, which writes the fewest.
pub(super) fn depends_on_java_version(value: &Value, to: &DataType) -> bool {
    let any_part = |parts: &[Value]| parts.iter().any(|part| depends_on_java_version(part, to));
    match (value, to) {
        (Value::Float(number), DataType::String) => has_other_digits((*number).into(), &format!("{number:e}"), 24),
        (Value::Float(_) | Value::Double(_), DataType::String | DataType::Decimal { .. }) => {
            value.as_f64().is_some_and(|number| has_other_digits(number, &format!("{number:e}"), 53))
        }
        (Value::Array(items), DataType::String) => any_part(items),
        (Value::Struct(row), DataType::String) => any_part(&row.values),
        (Value::Map(entries), DataType::String) => {
            entries.iter().any(|(key, value)| depends_on_java_version(key, to) || depends_on_java_version(value, to))
        }
        _ => false,
    }
}

/// Java 17 writes a whole number below 2^63 nearly in full, and never a number halfway between two floats.
fn has_other_digits(number: f64, shortest: &str, mantissa_bits: u32) -> bool {
    let exact = number.abs() as u128;
    let Some(shortest) = round_text(shortest, 0).map(|whole| whole.unscaled().unsigned_abs()) else { return false };
    if exact >> mantissa_bits == 0 {
        return false;
    } else if exact >> 63 != 0 {
        return (shortest >> shortest.trailing_zeros()).ilog2() == mantissa_bits;
    }
    let spare_bits = exact.ilog2().saturating_sub(mantissa_bits + 1);
    let unit = 10u128.pow((1u128 << spare_bits).ilog10());
    (exact + unit / 2) / unit * unit != shortest
}
