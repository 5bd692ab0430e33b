//! Functions that make, search and take apart arrays, maps and structs.
//!
//! Those outside the table are typed by the binder, which ignores their parameters and their `Returns`.

use std::cmp::Ordering;

use super::Parameter::{Bytes, Collection, Text};
use super::arrays::extreme;
use super::maps::distinct_keys;
use super::{Call, Function, INTEGER, Returns, function};
use crate::error::{ErrorKind, Result, bail, error};
use crate::expr::cast_text::parse_json;

use crate::expr::eval::are_equal;
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Schema};
use crate::value::variant::Variant;

pub(super) static FUNCTIONS: &[Function] = &[
    function("size", &[Collection], INTEGER, |call| {
        Ok((call.value(0).as_map().map_or(items(call).len(), <[_]>::len) as i64).into())
    }),
    function("parse_json", &[Text], Returns::Always(DataType::Variant), |call| {
        let variant = parse_json(call.text(0), call.room)?;
        call.make_room(variant.content_bytes())?;
        Ok(variant)
    }),
    function("variant_from_bytes", &[Bytes, Bytes], Returns::Always(DataType::Variant), |call| {
        let part = |index: usize| call.value(index).as_bytes().unwrap_or_default();
        Variant::new(part(0), part(1)).map(Value::Variant).map_err(|error| error.with_kind(ErrorKind::InvalidInput))
    }),
];

const fn special(name: &'static str, run: fn(&Call<'_>) -> Result<Value>) -> Function {
    function(name, &[], Returns::First, run)
}

pub static ARRAY: Function = special("array", |call| Ok(Value::Array(call.values().cloned().collect()))).taking_nulls();

pub static MAP: Function = special("map", map).taking_nulls();

pub static STRUCT: Function = special("named_struct", |call| {
    let schema = if let DataType::Struct(schema) = call.result { schema.clone() } else { Schema::default() };
    Row::new(&schema, call.values().cloned()).map(Value::Struct)
})
.taking_nulls();

pub static FIELD: Function =
    special("field", |call| Ok(call.value(0).as_struct().map(|row| row[call.whole(1) as usize].clone()).into()));

/// One field of each struct in an array.
pub static FIELDS: Function = special("fields", |call| {
    let field = |item: &Value| item.as_struct().map(|row| row[call.whole(1) as usize].clone()).into();
    Ok(Value::Array(items(call).iter().map(field).collect()))
});

/// `array[index]`, counted from 0.
pub static ITEM: Function = special("index", |call| in_bounds(call, item(call, call.whole(1))));

pub static ELEMENT_AT: Function = special("element_at", |call| in_bounds(call, element_at(call)?));

pub static TRY_ELEMENT_AT: Function = special("try_element_at", |call| Ok(element_at(call)?.into()));

pub static LOOKUP: Function = special("lookup", |call| {
    let entries = call.value(0).as_map().unwrap_or_default();
    Ok(entries.iter().rfind(|(key, _)| are_equal(key, call.value(1))).map(|(_, value)| value.clone()).into())
});

pub static ARRAY_CONTAINS: Function = special("array_contains", |call| {
    let is_found = items(call).iter().any(|item| are_equal(item, call.value(1)));
    Ok((is_found || !items(call).iter().any(Value::is_null)).then_some(is_found).into())
});

pub static HAS_KEY: Function = special("map_contains_key", |call| {
    Ok(call.value(0).as_map().unwrap_or_default().iter().any(|(key, _)| are_equal(key, call.value(1))).into())
});

pub static GREATEST: Function =
    special("greatest", |call| Ok(extreme(call.values(), Ordering::Greater))).taking_nulls();

pub static LEAST: Function = special("least", |call| Ok(extreme(call.values(), Ordering::Less))).taking_nulls();

fn items<'a>(call: &'a Call<'_>) -> &'a [Value] {
    call.value(0).as_array().unwrap_or_default()
}

fn item(call: &Call<'_>, index: i64) -> Option<Value> {
    items(call).get(usize::try_from(index).ok()?).cloned()
}

/// Looks up a key or a position. Positions count from 1, or from -1 at the end.
fn element_at(call: &Call<'_>) -> Result<Option<Value>> {
    match call.whole(1) {
        0 => bail!(InvalidInput, "the first element has the index 1, not 0"),
        from_end @ ..0 => Ok(item(call, items(call).len() as i64 + from_end)),
        position => Ok(item(call, position - 1)),
    }
}

fn in_bounds(call: &Call<'_>, item: Option<Value>) -> Result<Value> {
    item.ok_or_else(|| {
        error!(InvalidInput, "{} is outside an array of {} elements", call.whole(1), items(call).len())
            .note("try_element_at gives null instead")
    })
}

/// Builds a map. The arguments are all the keys, then all the values.
fn map(call: &Call<'_>) -> Result<Value> {
    let count = call.args.len() / 2;
    distinct_keys(call.values().take(count).cloned().zip(call.values().skip(count).cloned()).collect())
}
