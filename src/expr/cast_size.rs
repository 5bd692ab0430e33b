//! Makes room for what a cast makes, before it runs.

use super::cast::{CastMode, cast_value, field_sources, misfit_text, try_cast_value};
use super::cast_text::parse_json;
use super::functions::variant::cast_parts;
use super::room::Room;
use crate::error::{ErrorKind, Result};
use crate::value::owned::Value;
use crate::value::types::DataType;
use crate::value::variant::decode::json_bytes;

/// The most that a number, a date or a time takes as a string, with what the allocator adds.
const SCALAR_TEXT_BYTES: usize = 80;

/// Casts a value whose size an input decides. With `or_null` it is `TRY_CAST`.
pub(super) fn cast_within(
    value: Value,
    from: &DataType,
    to: &DataType,
    mode: CastMode,
    or_null: bool,
    room: Room<'_>,
) -> Result<Value> {
    let room = room.after(value.content_bytes());
    if let (Value::String(json), DataType::Variant, CastMode::Lossless) = (&value, to, mode) {
        return parse_json(json, room).map_err(|error| match error.kind() {
            ErrorKind::LimitExceeded | ErrorKind::Cancelled => error,
            _ => misfit_text(&value, to, ""),
        });
    }
    if let (Value::Variant(variant), DataType::Array { .. } | DataType::Map { .. } | DataType::Struct(_)) = (&value, to)
    {
        return cast_parts(variant, to, mode, or_null, room);
    }
    room.make(cast_bytes(&value, from, to, mode))?;
    if or_null { try_cast_value(value, from, to, mode) } else { cast_value(value, from, to, mode) }
}

/// The most that a cast holds beside the value that it is given.
fn cast_bytes(value: &Value, from: &DataType, to: &DataType, mode: CastMode) -> usize {
    let part = |value, from, to| size_of::<Value>() + cast_bytes(value, from, to, mode);
    match (value, from, to) {
        (Value::Null, ..) => 0,
        (Value::Array(items), DataType::Array { element: from, .. }, DataType::Array { element: to, .. }) => {
            items.iter().map(|item| part(item, from, to)).sum()
        }
        (Value::Map(entries), DataType::Map { key: k1, value: v1, .. }, DataType::Map { key: k2, value: v2, .. }) => {
            entries.iter().map(|(key, value)| part(key, k1, k2) + part(value, v1, v2)).sum()
        }
        (Value::Struct(row), DataType::Struct(from), DataType::Struct(to)) => {
            let sources = field_sources(from, to, mode).unwrap_or_default();
            let field_bytes = |(source, place): (Option<usize>, usize)| match source {
                Some(source) => part(&row[source], &from.fields()[source].data_type, &to.fields()[place].data_type),
                None => size_of::<Value>(),
            };
            sources.into_iter().zip(0..).map(field_bytes).sum()
        }
        // Text doubles its buffer as it grows, and that of a variant is copied once more.
        (Value::Array(_) | Value::Map(_) | Value::Struct(_) | Value::Variant(_), ..) => 4 * text_bytes(value),
        (Value::String(_), _, DataType::Variant) => 16 * text_bytes(value),
        (Value::String(_) | Value::Binary(_), ..) => 2 * text_bytes(value),
        _ => SCALAR_TEXT_BYTES,
    }
}

/// The most that a value takes when it is cast to a string.
fn text_bytes(value: &Value) -> usize {
    let with_separator = |part| text_bytes(part) + 4;
    match value {
        Value::Null | Value::Boolean(_) => 5,
        Value::Integer(number) => number.unsigned_abs().checked_ilog10().unwrap_or(0) as usize + 2,
        Value::String(_) | Value::Binary(_) => value.content_bytes(),
        Value::Variant(variant) => json_bytes(variant.metadata(), variant.value()),
        Value::Struct(row) => row.values.iter().map(with_separator).sum(),
        Value::Array(items) => items.iter().map(with_separator).sum(),
        Value::Map(entries) => entries.iter().map(|(key, value)| with_separator(key) + with_separator(value)).sum(),
        _ => SCALAR_TEXT_BYTES / 2,
    }
}
