//! The lengths that Spark declares for strings.
//!
//! A `varchar(3)` is a string in the schema. The column's metadata has its whole type again, with the lengths, as in
//! `struct<id:int,codes:array<varchar(3)>>`. Spark prefers that text to the schema, so it must follow every change.

use std::borrow::Cow;
use std::collections::HashMap;

use super::columns::{metadata_text, parts_of};
use crate::json::document::json_string;
use crate::value::fields::short_path;
use crate::value::types::{DataType, Field, QuotedName, Schema};

const DECLARED_TYPE: &str = "__CHAR_VARCHAR_TYPE_STRING";

/// A string, at any depth, that has a declared length.
pub(crate) struct BoundedText {
    /// The column's position, and then a position among the [`parts_of`] each nested type.
    pub path: Vec<usize>,
    pub name: String,
    /// Such as `varchar(3)`.
    pub declared: String,
    pub most_characters: usize,
}

pub(crate) fn bounded_texts(schema: &Schema) -> Vec<BoundedText> {
    let mut found = Vec::new();
    collect(&DataType::Struct(schema.clone()), "", &mut Vec::new(), &mut found);
    found
}

fn collect<'a>(
    data_type: &'a DataType,
    declared: &str,
    above: &mut Vec<(usize, &'a str)>,
    found: &mut Vec<BoundedText>,
) {
    if let Some(most_characters) = length_of(data_type, declared) {
        let path = above.iter().map(|(position, _)| *position).collect();
        let name = short_path(&above.iter().map(|(_, name)| *name).collect::<Vec<_>>());
        found.push(BoundedText { path, name, declared: declared.to_owned(), most_characters });
    }
    let declared_parts = declared_parts(data_type, declared);
    for (position, (name, part)) in parts_of(data_type).into_iter().enumerate() {
        above.push((position, name));
        collect(part, &declared_parts[position], above, found);
        above.pop();
    }
}

/// Takes the lengths off a field and all inside it, once [`restate`] has run.
pub(crate) fn lift(field: &mut Field) {
    let mut undeclare = |mut field: Field| {
        field.metadata.insert(DECLARED_TYPE.to_owned(), json_string(""));
        field
    };
    let data_type = field.data_type.map_fields(&mut undeclare);
    *field = undeclare(field.with_type(data_type));
}

/// Makes the declared type of each changed column agree with its type. Strings that stay keep their lengths.
pub(crate) fn restate(schema: &Schema, before: &Schema) -> Schema {
    let old: HashMap<&str, &Field> = before.fields().iter().map(|field| (field.name(), field)).collect();
    let restate_if_changed = |field: &Field| {
        let is_unchanged = old.get(field.name()) == Some(&field);
        if is_unchanged { field.clone() } else { restated(field) }
    };
    Schema::new(schema.fields().iter().map(restate_if_changed))
}

fn restated(column: &Field) -> Field {
    let mut has_lengths = false;
    let declared = metadata_text(column, DECLARED_TYPE).unwrap_or_default();
    let declared = spell(&column.data_type, &declared, &mut has_lengths);
    let mut undeclare = |mut field: Field| {
        // Removing would copy metadata that is shared, even if it lacks the key.
        if field.metadata.contains_key(DECLARED_TYPE) {
            field.metadata.remove(DECLARED_TYPE);
        }
        field
    };
    let data_type = column.data_type.map_fields(&mut undeclare);
    let mut column = undeclare(column.with_type(data_type));
    if has_lengths {
        column.metadata.insert(DECLARED_TYPE.to_owned(), json_string(&declared));
    }
    column
}

/// A type in the words of Spark's catalog, with those lengths of `declared` that still apply.
fn spell(data_type: &DataType, declared: &str, has_lengths: &mut bool) -> String {
    if length_of(data_type, declared).is_some() {
        *has_lengths = true;
        return declared.to_owned();
    }
    let mut parts = Vec::new();
    for ((name, part), declared) in parts_of(data_type).into_iter().zip(declared_parts(data_type, declared)) {
        let part = spell(part, &declared, has_lengths);
        let is_named = matches!(data_type, DataType::Struct(_));
        parts.push(if is_named { format!("{}:{part}", QuotedName(name)) } else { part });
    }
    match data_type {
        DataType::Struct(_) => format!("struct<{}>", parts.join(",")),
        DataType::Array { .. } => format!("array<{}>", parts.join(",")),
        DataType::Map { .. } => format!("map<{}>", parts.join(",")),
        DataType::Byte => "tinyint".to_owned(),
        DataType::Short => "smallint".to_owned(),
        DataType::Integer => "int".to_owned(),
        DataType::Long => "bigint".to_owned(),
        other => other.to_string(),
    }
}

fn length_of(data_type: &DataType, declared: &str) -> Option<usize> {
    if *data_type != DataType::String {
        return None;
    }
    let (kind, rest) = declared.split_once('(')?;
    if !["char", "varchar"].iter().any(|known| known.eq_ignore_ascii_case(kind.trim())) {
        return None;
    }
    rest.split_once(')')?.0.trim().parse().ok()
}

/// The declared type of each of the [`parts_of`] a type. It is empty where nothing is declared.
fn declared_parts<'a>(data_type: &DataType, declared: &'a str) -> Vec<Cow<'a, str>> {
    let (kind, count) = match data_type {
        DataType::Struct(schema) => return declared_fields(schema, declared),
        DataType::Array { .. } => ("array", 1),
        DataType::Map { .. } => ("map", 2),
        _ => return Vec::new(),
    };
    arguments(declared, kind).chain(std::iter::repeat("")).take(count).map(Cow::Borrowed).collect()
}

/// The declared type of each field: from its own metadata, else by its name, else (after a rename) by its position.
fn declared_fields<'a>(schema: &Schema, declared: &'a str) -> Vec<Cow<'a, str>> {
    let items = || arguments(declared, "struct").map(name_and_type);
    let mut parts = vec![Cow::Borrowed(""); schema.fields().len()];
    if items().count() == parts.len() {
        for (part, (_, declared)) in parts.iter_mut().zip(items()) {
            *part = declared.into();
        }
    }
    for (name, declared) in items() {
        if let Some(position) = schema.index_of(&name) {
            parts[position] = declared.into();
        }
    }
    for (part, field) in parts.iter_mut().zip(schema.fields()) {
        if let Some(own) = metadata_text(field, DECLARED_TYPE) {
            *part = own.into();
        }
    }
    parts
}

/// Reads `name:type`.
fn name_and_type(item: &str) -> (String, &str) {
    let name = split_outside_brackets(item, ':').next().unwrap_or_default();
    let declared = item.get(name.len() + 1..).unwrap_or_default().trim();
    (name.trim().trim_matches('`').replace("``", "`"), declared)
}

/// The items of `kind<a,b>`, or none if the text is something else.
fn arguments<'a>(declared: &'a str, kind: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let items = match declared.split_once('<') {
        Some((own_kind, rest)) if own_kind.trim().eq_ignore_ascii_case(kind) => rest.rsplit_once('>'),
        _ => None,
    };
    items.into_iter().flat_map(|(items, _)| split_outside_brackets(items, ',')).map(str::trim)
}

fn split_outside_brackets(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0isize;
    let mut is_quoted = false;
    let is_separator = move |c: char| {
        match c {
            '`' => is_quoted = !is_quoted,
            '<' | '(' if !is_quoted => depth += 1,
            '>' | ')' if !is_quoted => depth -= 1,
            _ => {}
        }
        c == separator && depth == 0 && !is_quoted
    };
    text.split(is_separator)
}
