//! Functions that look into variants, and the casts between variants and typed values.

use super::Parameter::{Text, Variant as AnyVariant};
use super::json::{make_room_for, write_items, write_key, write_string, write_value};
use super::json_path::{Step, parse_path};
use super::{BOOLEAN, Call, Function, Returns, function, pattern};
use crate::error::{ErrorKind, Result, bail, excerpt};
use crate::expr::cast::CastMode;
use crate::expr::cast_size::cast_within;
use crate::expr::cast_text::parse_json;
use crate::expr::room::{Room, side_budget};
use crate::value::decimal::Decimal;
use crate::value::owned::{Row, Value};
use crate::value::types::DataType;
use crate::value::variant::decode::signed;
use crate::value::variant::layout::{Dictionary, Encoded, Items, id};
use crate::value::variant::writer::ValueWriter;
use crate::value::variant::{Variant, VariantRef};

const VARIANT: Returns = Returns::Always(DataType::Variant);
/// The metadata of a variant that has no object in it.
const NO_NAMES: [u8; 3] = [1, 0, 0];

pub(super) static FUNCTIONS: &[Function] = &[
    function("try_parse_json", &[Text], VARIANT, |call| match parse_json(call.text(0), call.room) {
        Err(error) if !matches!(error.kind(), ErrorKind::LimitExceeded | ErrorKind::Cancelled) => Ok(Value::Null),
        parsed => parsed.and_then(|variant| call.make_room(variant.content_bytes()).map(|()| variant)),
    }),
    function("is_variant_null", &[AnyVariant], BOOLEAN, |call| {
        Ok(call.value(0).as_variant().is_some_and(|variant| variant.value() == [0]).into())
    })
    .taking_nulls(),
];

/// The part of a variant at a path, or null.
pub static AT_PATH: Function = function("variant_get", &[AnyVariant, Text], VARIANT, |call| {
    call.make_room(16 * call.text(1).len())?;
    let Some(variant) = call.value(0).as_variant() else { return Ok(Value::Null) };
    let Some(path) = parse_path(call.text(1)).filter(|path| !path.contains(&Step::Every)) else {
        bail!(InvalidInput, "{:?} is no path, such as `$.items[0].price`", excerpt(call.text(1)));
    };
    let names = Dictionary::parse(variant.metadata())?;
    let mut value = variant.value();
    for step in path {
        let part = match (Encoded::parse(value)?.0, step) {
            (Encoded::Object(fields), Step::Key(key)) => field(&fields, &names, key),
            (Encoded::Array(items), Step::Index(index)) => (index < items.len).then(|| items.item(index)),
            _ => None,
        };
        let Some(part) = part else { return Ok(Value::Null) };
        value = part;
    }
    part_of(variant, value)
});

fn field<'a>(fields: &Items<'a>, names: &Dictionary, key: &str) -> Option<&'a [u8]> {
    let has_key = |index: &usize| names.name(fields.id(*index)).is_ok_and(|name| name == key.as_bytes());
    (0..fields.len).find(has_key).map(|index| fields.item(index))
}

/// The value that starts `bytes`, which lie in `whole`, as a variant of its own.
fn part_of(whole: &Variant, bytes: &[u8]) -> Result<Value> {
    let (encoded, len) = Encoded::parse(bytes)?;
    let metadata = if matches!(encoded, Encoded::Primitive(..)) { &NO_NAMES } else { whole.metadata() };
    Ok(Value::Variant(VariantRef::from_valid(metadata, &bytes[..len]).to_variant()))
}

/// The typed value of a variant that is no object, no array and no UUID.
pub fn scalar_of(bytes: &[u8]) -> Option<Value> {
    let Encoded::Primitive(id, payload) = Encoded::parse(bytes).ok()?.0 else { return None };
    let number = || signed(payload) as i64;
    Some(match id {
        id::NULL => Value::Null,
        id::TRUE | id::FALSE => Value::Boolean(id == id::TRUE),
        id::INT8..=id::INT64 => Value::Integer(number()),
        id::DECIMAL4..=id::DECIMAL16 => {
            let mut number = Decimal::new(signed(&payload[1..]), payload[0]);
            while number.scale() > 0 && number.unscaled() % 10 == 0 {
                number = Decimal::new(number.unscaled() / 10, number.scale() - 1);
            }
            number.into()
        }
        id::FLOAT => Value::Float(f32::from_bits(number() as u32)),
        id::DOUBLE => Value::Double(f64::from_bits(number() as u64)),
        id::DATE => Value::Date(number() as i32),
        id::TIMESTAMP => Value::Timestamp(number()),
        id::TIMESTAMP_NTZ => Value::TimestampNtz(number()),
        id::STRING => str::from_utf8(payload).ok()?.into(),
        id::BINARY => payload.into(),
        _ => return None,
    })
}

/// The variant of a boolean, a number, a date, a timestamp or a binary.
pub fn from_scalar(value: &Value) -> Option<Value> {
    let mut out = ValueWriter::new(&side_budget(4 * value.heap_bytes() + 1024));
    let written = match *value {
        Value::Boolean(flag) => out.boolean(flag),
        Value::Integer(number) => {
            let sizes = [(id::INT8, 1), (id::INT16, 2), (id::INT32, 4), (id::INT64, 8)];
            let bytes = number.to_le_bytes();
            let (id, len) = sizes.into_iter().find(|(_, len)| signed(&bytes[..*len]) == number.into())?;
            out.primitive(id, &bytes[..len])
        }
        Value::Decimal(number) => out.decimal(number, number.precision()),
        Value::Float(number) => out.primitive(id::FLOAT, &number.to_le_bytes()),
        Value::Double(number) => out.primitive(id::DOUBLE, &number.to_le_bytes()),
        Value::Date(days) => out.primitive(id::DATE, &days.to_le_bytes()),
        Value::Timestamp(micros) => out.primitive(id::TIMESTAMP, &micros.to_le_bytes()),
        Value::TimestampNtz(micros) => out.primitive(id::TIMESTAMP_NTZ, &micros.to_le_bytes()),
        Value::Binary(ref bytes) => out.primitive(id::BINARY, bytes),
        _ => return None,
    };
    written.ok()?;
    Variant::new(&NO_NAMES, &out.bytes).ok().map(Value::Variant)
}

/// Casts a variant to an array, a map or a struct, part by part.
pub fn cast_parts(variant: &Variant, to: &DataType, mode: CastMode, or_null: bool, room: Room<'_>) -> Result<Value> {
    let names = Dictionary::parse(variant.metadata())?;
    let mut held = 0;
    let mut cast = |bytes: Option<&[u8]>, to: &DataType| {
        held += 4 * size_of::<Value>();
        room.make(held + variant.metadata().len() + variant.value().len())?;
        let Some(bytes) = bytes else { return Ok(Value::Null) };
        let part = cast_within(part_of(variant, bytes)?, &DataType::Variant, to, mode, or_null, room.after(held))?;
        held += part.content_bytes();
        Ok(part)
    };
    match (Encoded::parse(variant.value())?.0, to) {
        (Encoded::Primitive(id::NULL, _), _) => Ok(Value::Null),
        (Encoded::Array(items), DataType::Array { element, .. }) => {
            (0..items.len).map(|index| cast(Some(items.item(index)), element)).collect::<Result<_>>().map(Value::Array)
        }
        (Encoded::Object(fields), DataType::Map { key, value, .. }) if **key == DataType::String => {
            let name = |index| names.name(fields.id(index)).map(|name| String::from_utf8_lossy(name).as_ref().into());
            room.make(2 * variant.metadata().len())?;
            let entry = |index| Ok((name(index)?, cast(Some(fields.item(index)), value)?));
            (0..fields.len).map(entry).collect::<Result<_>>().map(Value::Map)
        }
        (Encoded::Object(fields), DataType::Struct(schema)) => {
            let values =
                schema.fields().iter().map(|wanted| cast(field(&fields, &names, &wanted.name), &wanted.data_type));
            Ok(Value::Struct(Row { schema: schema.clone(), values: values.collect::<Result<_>>()? }))
        }
        _ if or_null => Ok(Value::Null),
        _ => bail!(InvalidInput, "this variant cannot be cast to {to}"),
    }
}

/// Writes a variant as Spark's `to_json` does.
pub(super) fn write_json(out: &mut String, metadata: &[u8], value: &[u8], call: &Call<'_>) -> Result<()> {
    let (items, brackets) = match Encoded::parse(value)?.0 {
        Encoded::Object(fields) => (fields, ['{', '}']),
        Encoded::Array(items) => (items, ['[', ']']),
        Encoded::Primitive(..) => return write_primitive(out, value, call),
    };
    let names = Dictionary::parse(metadata)?;
    write_items(out, brackets, items.len, &mut |out, index| {
        if brackets[0] == '{' {
            write_key(out, &String::from_utf8_lossy(names.name(items.id(index))?), call)?;
        }
        write_json(out, metadata, items.item(index), call).map(|()| true)
    })
}

fn write_primitive(out: &mut String, value: &[u8], call: &Call<'_>) -> Result<()> {
    make_room_for(out, 0, call)?;
    let clock = |micros| {
        pattern::format(micros, "yyyy-MM-dd HH:mm:ss.SSSSSS")
            .map(|text| text.trim_end_matches('0').trim_end_matches('.').to_owned())
    };
    match scalar_of(value) {
        Some(Value::Decimal(number)) => *out += &number.to_string(),
        Some(Value::Timestamp(micros)) => write_string(out, &(clock(micros)? + "+00:00")),
        Some(Value::TimestampNtz(micros)) => write_string(out, &clock(micros)?),
        Some(scalar) => write_value(out, &scalar, call)?,
        None => bail!(InvalidInput, "the variant has a type that cannot be written as Spark does"),
    }
    Ok(())
}
