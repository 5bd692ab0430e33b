//! Grows a schema to hold the columns of an input.

use std::collections::HashMap;

use crate::value::types::{DataType, Field, Schema};

/// `table` with the columns and nested fields of `input` that it lacks added at the end. Only a void changes its type.
pub(crate) fn merge_schemas(table: &Schema, input: &Schema) -> Schema {
    let mut fields = table.fields().to_vec();
    let known: HashMap<String, usize> =
        fields.iter().enumerate().map(|(at, field)| (field.name.to_lowercase(), at)).collect();
    for field in input.fields() {
        match known.get(&field.name.to_lowercase()) {
            Some(&at) => merge_types(&mut fields[at].data_type, &field.data_type),
            None => fields.push(new_column(field)),
        }
    }
    Schema::new(fields)
}

fn merge_types(table: &mut DataType, input: &DataType) {
    match (table, input) {
        (_, DataType::Void) => {}
        (table @ DataType::Void, input) => *table = storable(input),
        (DataType::Struct(table), DataType::Struct(input)) => *table = merge_schemas(table, input),
        (DataType::Array { element, .. }, DataType::Array { element: other, .. }) => merge_types(element, other),
        (DataType::Map { value, .. }, DataType::Map { value: other, .. }) => merge_types(value, other),
        _ => {}
    }
}

/// A column to add for a field of the input. It is nullable, since older rows lack it, and keeps only its comment.
fn new_column(input: &Field) -> Field {
    let mut field = Field::new(&input.name, storable(&input.data_type));
    if let Some(comment) = input.metadata.get("comment") {
        field.metadata.insert("comment".to_owned(), comment.clone());
    }
    field
}

/// The nearest type that a table can have. A value that it cannot hold exactly is refused when it is written.
fn storable(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Void | DataType::Time => DataType::String,
        DataType::TimestampNanos => DataType::Timestamp,
        DataType::TimestampNtzNanos => DataType::TimestampNtz,
        DataType::Struct(schema) => DataType::Struct(Schema::new(schema.fields().iter().map(new_column))),
        DataType::Array { element, .. } => DataType::array(storable(element)),
        DataType::Map { key, value, .. } => DataType::map(storable(key), storable(value)),
        other => other.clone(),
    }
}
