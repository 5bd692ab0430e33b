//! Narrows a schema to chosen columns and nested fields.

use std::collections::HashMap;

use crate::error::{Result, bail};
use crate::expr::parse_path;
use crate::value::types::{DataType, Schema};

/// The names that a column's text stands for. Text that is no path to a field may still be a column's whole name.
pub(crate) fn resolve(schema: &Schema, text: &str) -> Vec<String> {
    match parse_path(text) {
        Ok(path) if schema.index_of(text).is_none() || project(schema, &[&path]).is_ok() => path,
        _ => vec![text.to_owned()],
    }
}

/// Keeps the fields at these paths, in the order of their first mention.
///
/// A path goes through arrays and map values to the structs in them.
pub(crate) fn project(schema: &Schema, paths: &[&[String]]) -> Result<Schema> {
    let mut tails: HashMap<usize, Vec<&[String]>> = HashMap::new();
    let mut order = Vec::new();
    for (name, tail) in paths.iter().filter_map(|path| path.split_first()) {
        let index = schema.require(name)?;
        let known = tails.entry(index).or_default();
        if known.is_empty() {
            order.push(index);
        }
        known.push(tail);
    }
    let narrow_field = |index: usize| {
        let field = &schema.fields()[index];
        let narrowed =
            narrow(&field.data_type, &tails[&index]).map_err(|error| error.at(format_args!("in `{}`", field.name)))?;
        Ok(field.with_type(narrowed))
    };
    order.into_iter().map(narrow_field).collect::<Result<Vec<_>>>().map(Schema::new)
}

fn narrow(data_type: &DataType, paths: &[&[String]]) -> Result<DataType> {
    let Some(name) = paths.iter().find_map(|path| path.first()) else { return Ok(data_type.clone()) };
    let mut narrowed = data_type.clone();
    match &mut narrowed {
        DataType::Struct(fields) => *fields = project(fields, paths)?,
        DataType::Array { element: inner, .. } | DataType::Map { value: inner, .. } => **inner = narrow(inner, paths)?,
        _ => bail!(InvalidInput, "a {data_type} has no field `{name}`"),
    }
    Ok(if paths.iter().any(|path| path.is_empty()) { data_type.clone() } else { narrowed })
}

/// The part of `schema` that holds the values at these paths of field positions.
pub(crate) fn project_positions(schema: &Schema, paths: &[Vec<usize>]) -> Result<Schema> {
    let names = |path: &Vec<usize>| {
        let mut fields = schema.fields();
        let step = |&index: &usize| {
            let field = fields.get(index)?;
            fields = if let DataType::Struct(inner) = &field.data_type { inner.fields() } else { &[] };
            Some(field.name.clone())
        };
        path.iter().map_while(step).collect::<Vec<_>>()
    };
    let paths: Vec<_> = paths.iter().map(names).collect();
    project(schema, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
}
