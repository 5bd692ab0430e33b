//! Helpers that the tests of expressions share.

mod casts;
mod columns;
mod functions;
mod limits;
mod memory;
mod properties;
mod pruning;
mod semantics;
mod stored;
mod syntax;

use super::{Bound, Expr};
use crate::base::budget::Budget;
use crate::error::Result;
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Schema};

fn budget() -> Budget {
    super::room::side_budget(1 << 30)
}

fn parsed(text: &str) -> Expr {
    text.parse().unwrap_or_else(|error| panic!("{error}"))
}

fn schema(ddl: &str) -> Schema {
    ddl.parse().unwrap()
}

/// The value of a constant expression as that type.
fn value(text: &str, data_type: &DataType) -> Value {
    let empty = Row::new(&Schema::default(), []).unwrap();
    Bound::with_type(&parsed(text), empty.schema(), data_type).and_then(|bound| bound.eval_row(&empty)).unwrap()
}

/// A row of constant expressions.
fn row(schema: &Schema, texts: &[&str]) -> Row {
    Row::new(schema, schema.fields().iter().zip(texts).map(|(field, text)| value(text, field.data_type()))).unwrap()
}

fn evaluate(text: &str, row: &Row) -> Result<(Value, DataType)> {
    let bound = Bound::new(&text.parse()?, row.schema())?;
    Ok((bound.eval_row(row)?, bound.data_type().clone()))
}

/// The two sides of each line's ` => `.
fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    table.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| line.rsplit_once(" => ").unwrap())
}
