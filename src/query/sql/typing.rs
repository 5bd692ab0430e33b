//! The types and collations of a query's expressions, and the values of its constant ones.

use crate::base::budget::Budget;
use crate::error::{Error, Result, error, excerpt};
use crate::expr::collation::{COLLATIONS, passed_collation, require_bytewise};
use crate::expr::{Bound, Expr, scalar_function_names};
use crate::query::aggregate::Function;
use crate::value::batch::Batch;
use crate::value::owned::Value;
use crate::value::types::{DataType, Field, Schema, nearest};

/// The field that holds an expression's values.
pub(super) fn field_for(name: &str, expr: &Expr, schema: &Schema) -> Result<Field> {
    require_bytewise(expr, schema)?;
    let bound = Bound::new(expr, schema).map_err(|error| mistyped_function(expr).unwrap_or(error))?;
    Ok(derived_field(name, bound.data_type().clone(), expr, schema))
}

/// A field whose strings come from those of an expression, and so keep their collation.
pub(super) fn derived_field(name: &str, data_type: DataType, origin: &Expr, schema: &Schema) -> Field {
    let mut field = Field::new(name, data_type);
    let Some(place) = place_of_strings(&field.data_type) else { return field };
    if let Some(collation) = passed_collation(origin, schema) {
        let collations = serde_json::json!({ format!("{name}{place}"): collation });
        field.metadata.insert(COLLATIONS.to_owned(), collations.to_string());
    }
    field
}

/// What follows a field's name in the key of its collation, if its values can have strings.
fn place_of_strings(data_type: &DataType) -> Option<String> {
    let within = |step: &str, part: &DataType| Some(format!(".{step}{}", place_of_strings(part)?));
    match data_type {
        DataType::String => Some(String::new()),
        DataType::Array { element, .. } => within("element", element),
        DataType::Map { key, value, .. } => within("value", value).or_else(|| within("key", key)),
        DataType::Struct(schema) => {
            schema.fields().iter().find_map(|field| place_of_strings(&field.data_type)).map(|_| String::new())
        }
        _ => None,
    }
}

/// Fails if grouping or ordering by the expression depends on how a collated string compares.
pub(super) fn require_comparable_bytes(expr: &Expr, schema: &Schema) -> Result<()> {
    require_bytewise(&expr.clone().eq(Value::Null), schema).map_err(|error| expr.locate(error))
}

/// The error for a call whose name is most like that of an aggregate or a generator, which binding does not know.
fn mistyped_function(expr: &Expr) -> Option<Error> {
    let own = || Function::names().chain(super::explode::NAMES);
    let suggestion = |part: &Expr| {
        let near = nearest(part.as_call()?.name, own().chain(scalar_function_names()))?;
        own().find(|name| *name == near)
    };
    let call = expr.find(&|part| suggestion(part).is_some())?;
    let name = excerpt(call.as_call()?.name);
    let near = suggestion(call)?;
    Some(call.locate(error!(InvalidInput, "the function `{name}` is not known to picodelta; did you mean `{near}`?")))
}

/// The value of an expression that must not name a column. `what` says whose value it is.
pub(crate) fn constant(expr: &Expr, what: &str, budget: &Budget) -> Result<Value> {
    if !expr.is_constant() {
        return Err(expr.locate(error!(InvalidInput, "{what} must be a constant")));
    }
    let bound = Bound::new(expr, &Schema::default())?;
    let column = bound.evaluate(&Batch::new(Schema::default(), Vec::new(), 1), budget)?;
    Ok(column.get(0, bound.data_type()).to_value())
}

/// The value of a constant that is a number of rows.
pub(super) fn row_count(expr: &Expr, what: &str, budget: &Budget) -> Result<u64> {
    let count = constant(expr, what, budget)?.as_i64().and_then(|count| u64::try_from(count).ok());
    count.ok_or_else(|| expr.locate(error!(InvalidInput, "{what} must be a whole number that is not negative")))
}
