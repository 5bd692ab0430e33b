//! Functions of maps.

use super::Parameter::{Array, Map};
use super::Returns::{By, First};
use super::arrays::element_of;
use super::{Call, Function, function};
use crate::error::{Result, bail, excerpt_of};
use crate::expr::bind::wrong_type;
use crate::expr::coerce::are_comparable;
use crate::expr::compare::sort;
use crate::expr::eval::{TypedExpr, are_equal};
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Field, Schema};

pub(super) static FUNCTIONS: &[Function] = &[
    function("map_keys", &[Map], By(|args| Ok(DataType::array(key_and_value(&args[0])?.0))), |call| {
        Ok(Value::Array(entries(call.value(0)).iter().map(|(key, _)| key.clone()).collect()))
    }),
    function("map_values", &[Map], By(|args| Ok(DataType::array(key_and_value(&args[0])?.1))), |call| {
        Ok(Value::Array(entries(call.value(0)).iter().map(|(_, value)| value.clone()).collect()))
    }),
    function("map_entries", &[Map], By(entries_type), as_structs),
    function(
        "map_from_arrays",
        &[Array, Array],
        By(|args| map_type(element_of(&args[0])?, element_of(&args[1])?)),
        |call| {
            if call.items(0).len() != call.items(1).len() {
                bail!(InvalidInput, "there are {} keys and {} values", call.items(0).len(), call.items(1).len());
            }
            distinct_keys(call.items(0).iter().cloned().zip(call.items(1).iter().cloned()).collect())
        },
    )
    .with_own_elements(),
    function("map_from_entries", &[Array], By(type_of_entries), |call| {
        let entry = |item: &Value| item.as_struct().map(|row| (row[0].clone(), row[1].clone()));
        call.items(0).iter().map(entry).collect::<Option<_>>().map_or(Ok(Value::Null), distinct_keys)
    }),
    function("map_concat", &[Map, Map], First, |call| {
        distinct_keys(call.values().flat_map(entries).cloned().collect())
    })
    .last_repeated(),
];

fn entries(map: &Value) -> &[(Value, Value)] {
    map.as_map().unwrap_or_default()
}

pub fn key_and_value(map: &TypedExpr) -> Result<(DataType, DataType)> {
    match &map.data_type {
        DataType::Map { key, value, .. } => Ok(((**key).clone(), (**value).clone())),
        _ => Err(wrong_type("a map", map)),
    }
}

pub fn map_type(key: DataType, value: DataType) -> Result<DataType> {
    if !are_comparable(&key, &key) {
        bail!(InvalidInput, "the type {key} cannot be a key");
    }
    Ok(DataType::map(key, value))
}

fn entries_type(args: &[TypedExpr]) -> Result<DataType> {
    let (key, value) = key_and_value(&args[0])?;
    Ok(DataType::array(DataType::Struct(Schema::new([Field::new("key", key), Field::new("value", value)]))))
}

fn type_of_entries(args: &[TypedExpr]) -> Result<DataType> {
    if let DataType::Struct(entry) = element_of(&args[0])?
        && let [key, value] = entry.fields()
    {
        return map_type(key.data_type.clone(), value.data_type.clone());
    }
    Err(wrong_type("an array of structs with two fields", &args[0]))
}

fn as_structs(call: &Call<'_>) -> Result<Value> {
    let DataType::Array { element, .. } = call.result else { return Ok(Value::Null) };
    let DataType::Struct(schema) = &**element else { return Ok(Value::Null) };
    let as_struct = |(key, value): &(Value, Value)| {
        Value::Struct(Row { schema: schema.clone(), values: [key.clone(), value.clone()].into() })
    };
    Ok(Value::Array(entries(call.value(0)).iter().map(as_struct).collect()))
}

/// A map of these entries, whose keys must differ and not be null.
pub fn distinct_keys(mut entries: Vec<(Value, Value)>) -> Result<Value> {
    for (key, _) in &mut entries {
        // Adding zero turns -0.0 into 0.0, which Spark does to a key.
        match key {
            Value::Null => bail!(InvalidInput, "a key is null"),
            Value::Float(number) => *number += 0.0,
            Value::Double(number) => *number += 0.0,
            _ => {}
        }
    }
    let mut keys: Vec<Value> = entries.iter().map(|(key, _)| key.clone()).collect();
    sort(&mut keys);
    match keys.windows(2).find(|pair| are_equal(&pair[0], &pair[1])) {
        Some(pair) => bail!(InvalidInput, "the key {:?} is given twice", excerpt_of(&pair[0])),
        None => Ok(Value::Map(entries)),
    }
}
