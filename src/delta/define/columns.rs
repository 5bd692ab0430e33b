//! Finding, changing and reading the metadata of the fields of a schema.

use crate::error::{Result, bail};
use crate::expr::parse_path;
use crate::json::walker::unquote;
use crate::value::fields::for_each_field;
use crate::value::types::{DataType, Field, Schema};

/// The metadata under a key, without its quotes if it is a string.
pub(crate) fn metadata_text(field: &Field, key: &str) -> Option<String> {
    field.metadata.get(key).map(|json| unquote(json).map_or_else(|| json.clone(), Into::into))
}

/// Whether a type, or one that its arrays and maps hold, passes the test. Struct fields are not entered.
pub(crate) fn unwraps_to(data_type: &DataType, test: &dyn Fn(&DataType) -> bool) -> bool {
    match data_type {
        DataType::Array { element, .. } => unwraps_to(element, test),
        DataType::Map { key, value, .. } => unwraps_to(key, test) || unwraps_to(value, test),
        other => test(other),
    }
}

/// The fields of a struct, the element of an array, or the key and the value of a map, each with its name.
pub(crate) fn parts_of(data_type: &DataType) -> Vec<(&str, &DataType)> {
    match data_type {
        DataType::Struct(schema) => schema.fields().iter().map(|field| (field.name(), &field.data_type)).collect(),
        DataType::Array { element, .. } => vec![("element", element)],
        DataType::Map { key, value, .. } => vec![("key", key), ("value", value)],
        _ => Vec::new(),
    }
}

pub(crate) fn any_field(schema: &Schema, test: impl Fn(&Field) -> bool) -> bool {
    let mut found = false;
    let _ = for_each_field(schema, &mut |_, field| {
        found |= test(field);
        Ok(())
    });
    found
}

/// The names along a path of positions through structs.
pub(crate) fn names_at<'a>(schema: &'a Schema, path: &[usize]) -> Vec<&'a str> {
    let mut fields = schema.fields();
    let mut names = Vec::new();
    for &position in path {
        let field = &fields[position];
        names.push(field.name());
        fields = if let DataType::Struct(inner) = &field.data_type { inner.fields() } else { &[] };
    }
    names
}

/// The paths in a comma-separated list of columns.
pub(crate) fn named_columns(list: &str) -> impl Iterator<Item = Vec<String>> {
    split_list(list).filter_map(|name| parse_path(name).ok())
}

/// The items of a comma-separated list of columns.
pub(crate) fn split_list(list: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let names = list.split(move |c| {
        is_quoted ^= c == '`';
        c == ',' && !is_quoted
    });
    names.map(str::trim).filter(|name| !name.is_empty())
}

type Edit<'e> = &'e mut dyn FnMut(&mut Vec<Field>) -> Result<()>;

/// Lets `edit` change the fields of the struct at a path; the empty path is the table itself.
///
/// The path may name an array's `element` and a map's `key` or `value`, or pass over an element or value unnamed.
pub(crate) fn edit_struct(schema: &Schema, path: &[String], edit: Edit) -> Result<Schema> {
    let mut fields = schema.fields().to_vec();
    match path.split_first() {
        None => edit(&mut fields)?,
        Some((name, rest)) => {
            let field = &mut fields[schema.require(name)?];
            edit_type(&mut field.data_type, rest, edit)
                .map_err(|error| error.at(format_args!("in `{}`", field.name)))?;
        }
    }
    Ok(Schema::new(fields))
}

fn edit_type(data_type: &mut DataType, path: &[String], edit: Edit) -> Result<()> {
    let after =
        |word: &str| path.split_first().filter(|(first, _)| first.eq_ignore_ascii_case(word)).map(|(_, rest)| rest);
    match data_type {
        DataType::Struct(schema) => *schema = edit_struct(schema, path, edit)?,
        DataType::Array { element, .. } => edit_type(element, after("element").unwrap_or(path), edit)?,
        DataType::Map { key, value, .. } => match after("key") {
            Some(rest) => edit_type(key, rest, edit)?,
            None => edit_type(value, after("value").unwrap_or(path), edit)?,
        },
        scalar => bail!(InvalidInput, "a {scalar} has no fields"),
    }
    Ok(())
}
