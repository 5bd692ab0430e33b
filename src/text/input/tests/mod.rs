mod delimited;
mod encodings;
mod inference;
mod json;
mod streams;
mod values;

use crate::text::parse::observe::Observations;
use std::io::Cursor;

use super::{Input, Opened, Parsed, TextInput};
use crate::base::budget::Budget;
use crate::sys::parallel::Workers;
use crate::text::parse::plan::Plan;
use crate::{Cancel, DataType, ErrorKind, Field, Limits, Result, Schema};

fn input(bytes: impl AsRef<[u8]>) -> Input {
    Input::reader("in", Cursor::new(bytes.as_ref().to_vec()))
}

/// Chunks are 32 KiB within this much memory, so that a test of several is quick.
fn small() -> Limits {
    Limits { memory: 4 << 20, ..Limits::default() }
}

fn open(input: Input, budget: &Budget) -> Result<Box<TextInput>> {
    let Opened::Text(text) = input.open(budget)? else { panic!("not text") };
    Ok(text)
}

#[derive(Debug)]
struct Loaded {
    schema: String,
    /// Each as a JSON array of its values.
    rows: Vec<String>,
    notes: String,
}

/// The schema with `string` wherever it has `void`.
fn without_voids(schema: &Schema) -> Schema {
    fn replace(data_type: &DataType) -> DataType {
        match data_type {
            DataType::Void => DataType::String,
            DataType::Struct(fields) => DataType::Struct(without_voids(fields)),
            DataType::Array { element, .. } => DataType::array(replace(element)),
            other => other.clone(),
        }
    }
    Schema::new(schema.fields().iter().map(|field| Field::new(field.name(), replace(field.data_type()))))
}

/// Reads as the schema `ddl`. One that is empty or starts with `+` is extended by inference.
fn load_within(limits: Limits, input: Input, ddl: &str) -> Result<Loaded> {
    let budget = Budget::new(limits, Cancel::new());
    let mut text = open(input, &budget)?;
    let workers = Workers::new(3, &budget);
    let mut rows = Vec::new();
    let schema: Schema = match ddl.strip_prefix('+') {
        Some(known) => text.infer(Some(&known.parse()?), &mut Observations::new(workers.budget), workers)?,
        None if ddl.is_empty() => text.infer(None, &mut Observations::new(workers.budget), workers)?,
        None => ddl.parse()?,
    };
    // As in a table, what has only nulls becomes a string.
    let schema = if ddl.is_empty() { without_voids(&schema) } else { schema };
    let print = |parsed: Parsed| {
        let rows = parsed.batch.rows().map(|row| crate::Value::Array(row.to_row().into_values()).to_string());
        Ok((rows.collect::<Vec<_>>(), 0))
    };
    text.read(Plan::new(&schema), workers, print, |more| {
        rows.extend(more);
        Ok(true)
    })?;
    Ok(Loaded { schema: schema.to_string(), rows, notes: text.notes().join("\n") })
}

fn load(input: Input, ddl: &str) -> Loaded {
    load_within(small(), input, ddl).unwrap()
}

fn rows(text: impl AsRef<[u8]>, ddl: &str) -> String {
    load(input(text), ddl).rows.join(" ")
}

#[track_caller]
fn assert_fails(input: Input, ddl: &str, kind: ErrorKind, part: &str) {
    let error = load_within(small(), input, ddl).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(part), "{:?}: {error}", error.kind());
    // A setting that the message names, such as `Limits::memory`, must be among the remedies too.
    if part.contains("::") {
        assert!(error.remedies().iter().any(|remedy| part.contains(&remedy.to_string())), "{error:?}");
    }
}

#[track_caller]
fn assert_refused(text: impl AsRef<[u8]>, ddl: &str, part: &str) {
    assert_fails(input(text), ddl, ErrorKind::InvalidInput, part);
}
