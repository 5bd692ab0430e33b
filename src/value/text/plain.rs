//! Owned values as text: the plain route, which the column-wise renderer must equal.

use super::scalar;
use crate::value::owned::{Row, Value};
use crate::value::types::DataType;

/// Writes JSON. The type is needed only to tell what an empty map looks like.
pub(crate) fn write_json(out: &mut Vec<u8>, value: &Value, data_type: Option<&DataType>) {
    match value {
        Value::String(text) => scalar::write_json_string(out, text.as_bytes()),
        Value::Variant(variant) => variant.write_json(out),
        _ if is_json_string(value) => scalar::quoted(out, |out| write_bare(out, value, data_type)),
        _ => write_bare(out, value, data_type),
    }
}

fn is_json_string(value: &Value) -> bool {
    use Value::*;
    let is_temporal =
        matches!(value, Date(_) | Timestamp(_) | TimestampNtz(_) | TimestampNanos(_) | TimestampNtzNanos(_) | Time(_));
    is_temporal || matches!(value, Binary(_)) || value.as_f64().is_some_and(|number| !number.is_finite())
}

/// Writes a scalar without quotes or escapes, and anything else as JSON.
pub(crate) fn write_bare(out: &mut Vec<u8>, value: &Value, data_type: Option<&DataType>) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Boolean(value) => scalar::write_boolean(out, *value),
        Value::Integer(value) => scalar::write_integer(out, *value),
        Value::Float(value) => scalar::write_float(out, *value),
        Value::Double(value) => scalar::write_float(out, *value),
        Value::Decimal(value) => scalar::write_decimal(out, value.unscaled(), value.scale()),
        Value::String(text) => out.extend_from_slice(text.as_bytes()),
        Value::Binary(bytes) => scalar::write_base64(out, bytes),
        Value::Date(days) => scalar::write_date(out, i64::from(*days)),
        Value::Timestamp(micros) => scalar::write_timestamp::<1_000_000>(out, *micros, true),
        Value::TimestampNtz(micros) => scalar::write_timestamp::<1_000_000>(out, *micros, false),
        Value::TimestampNanos(nanos) => scalar::write_timestamp::<1_000_000_000>(out, *nanos, true),
        Value::TimestampNtzNanos(nanos) => scalar::write_timestamp::<1_000_000_000>(out, *nanos, false),
        Value::Time(nanos) => scalar::write_time(out, *nanos),
        Value::Variant(variant) => variant.write_json(out),
        Value::Struct(row) => write_object(out, row),
        Value::Array(items) => {
            let element = if let Some(DataType::Array { element, .. }) = data_type { Some(&**element) } else { None };
            write_sequence(out, *b"[]", items, |out, item| write_json(out, item, element));
        }
        Value::Map(entries) => write_map(out, entries, data_type),
    }
}

pub(crate) fn write_object(out: &mut Vec<u8>, row: &Row) {
    write_sequence(out, *b"{}", row.schema.fields().iter().zip(&row.values), |out, (field, value)| {
        scalar::write_json_string(out, field.name.as_bytes());
        out.push(b':');
        write_json(out, value, Some(&field.data_type));
    });
}

fn write_map(out: &mut Vec<u8>, entries: &[(Value, Value)], data_type: Option<&DataType>) {
    let (key_type, value_type) = match data_type {
        Some(DataType::Map { key, value, .. }) => (Some(&**key), Some(&**value)),
        _ => (None, None),
    };
    let is_object = key_type.is_none_or(|key| *key == DataType::String)
        && entries.iter().all(|(key, _)| matches!(key, Value::String(_)));
    let (brackets, [before, between, after]) = map_punctuation(is_object);
    write_sequence(out, brackets, entries, |out, (key, value)| {
        out.extend_from_slice(before);
        write_json(out, key, key_type);
        out.extend_from_slice(between);
        write_json(out, value, value_type);
        out.extend_from_slice(after);
    });
}

/// A map's brackets, and what goes before, between and after each key and value.
pub(crate) fn map_punctuation(is_object: bool) -> ([u8; 2], [&'static [u8]; 3]) {
    if is_object { (*b"{}", [b"", b":", b""]) } else { (*b"[]", [b"{\"key\":", b",\"value\":", b"}"]) }
}

fn write_sequence<T>(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Vec<u8>, T),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(close);
}
