//! A schema as a tree, for a terminal.

use std::io::{self, Write};

use picodelta::{DataType, Field, Printable, Schema};
use unicode_width::UnicodeWidthStr;

/// A longer name pushes its own type to the right, and no other.
const WIDEST_NAME: usize = 40;

/// Takes the branches that lead to a field, and the field.
type Visit<'v> = &'v mut dyn FnMut(&str, &Field) -> io::Result<()>;

/// Writes a line for each field at any depth. Nothing is cut.
pub fn write_tree(schema: &Schema, out: &mut dyn Write) -> io::Result<()> {
    let label = |branches: &str, field: &Field| format!("{branches}{}", Printable(field.name()));
    let mut width = 0;
    walk(schema.fields(), None, &mut |branches, field| {
        width = width.max(label(branches, field).width().min(WIDEST_NAME));
        Ok(())
    })?;
    walk(schema.fields(), None, &mut |branches, field| {
        let label = label(branches, field);
        let padding = width.saturating_sub(label.width());
        let definition = format!("{}{}", type_name(field.data_type()), field.ddl_clauses());
        writeln!(out, "  {label}{:padding$}  {}", "", Printable(&definition))
    })
}

/// `trunk` is what is drawn to the left of these fields. Columns have none.
fn walk(fields: &[Field], trunk: Option<&str>, visit: Visit) -> io::Result<()> {
    for (index, field) in fields.iter().enumerate() {
        let (branch, below) = match trunk {
            None => ("", ""),
            Some(_) if index + 1 < fields.len() => ("├─ ", "│  "),
            Some(_) => ("└─ ", "   "),
        };
        let trunk = trunk.unwrap_or_default();
        visit(&format!("{trunk}{branch}"), field)?;
        walk(children(field.data_type()).fields(), Some(&format!("{trunk}{below}")), visit)?;
    }
    Ok(())
}

/// The fields to draw below a type. Only a type with a struct in it has any.
fn children(data_type: &DataType) -> Schema {
    match data_type {
        DataType::Struct(fields) => fields.clone(),
        DataType::Array { element, .. } => children(element),
        DataType::Map { key, value, .. } if has_struct(key) => {
            Schema::new([Field::new("key", (**key).clone()), Field::new("value", (**value).clone())])
        }
        DataType::Map { value, .. } => children(value),
        _ => Schema::default(),
    }
}

fn has_struct(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(_) => true,
        DataType::Array { element, .. } => has_struct(element),
        DataType::Map { key, value, .. } => has_struct(key) || has_struct(value),
        _ => false,
    }
}

/// A type without the parts that `children` shows.
fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::Struct(_) => "struct".to_owned(),
        DataType::Array { element, .. } => format!("array<{}>", type_name(element)),
        DataType::Map { key, .. } if has_struct(key) => "map".to_owned(),
        DataType::Map { key, value, .. } => format!("map<{key}, {}>", type_name(value)),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_nested_field_has_a_line() {
        let schema =
            "id long not null, a array<struct<s: struct<x: int comment 'c'>, m: map<string, struct<y: date>>>>";
        let mut text = Vec::new();
        write_tree(&schema.parse().unwrap(), &mut text).unwrap();
        let expected = [
            "  id       long not null",
            "  a        array<struct>",
            "  ├─ s     struct",
            "  │  └─ x  integer comment 'c'",
            "  └─ m     map<string, struct>",
            "     └─ y  date",
        ];
        assert_eq!(String::from_utf8(text).unwrap().lines().collect::<Vec<_>>(), expected);
    }
}
