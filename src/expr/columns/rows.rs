//! Computes a column with the row form of a node.

use std::borrow::Cow;

use super::frame::Frame;
use crate::error::Result;
use crate::expr::eval::{Inputs, Scope, TypedExpr};
use crate::expr::room::{Reserve, Room};
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, Keys, NULL};
use crate::value::owned::Value;
use crate::value::view::ValueRef;

/// A string up to this long is copied into the buffer of the row before.
const REUSED_BYTES: usize = 256;

/// A node's value for the values of its arguments.
type RowForm<'a> = &'a dyn Fn(&[Cow<'_, Value>], Room<'_>) -> Result<Value>;

impl Frame<'_> {
    /// Runs one node for each of the `len` rows of its arguments.
    pub(super) fn by_rows(
        mut self,
        node: &TypedExpr,
        args: &[Column],
        len: usize,
        takes_nulls: bool,
        form: RowForm<'_>,
    ) -> Result<Column> {
        let reserve = Reserve::new(self.budget);
        let mut builder = ColumnBuilder::new(&node.data_type, self.budget);
        let mut values: Vec<_> =
            node.args.iter().map(|arg| arg.literal().map_or(Cow::default(), Cow::Borrowed)).collect();
        for row in 0..len {
            self.budget.check_cancelled()?;
            if !takes_nulls && args.iter().any(|arg| arg.keys.get(row) == NULL) {
                builder.push_null()?;
                continue;
            }
            let mut room = reserve.room();
            for ((value, column), arg) in values.iter_mut().zip(args).zip(&node.args) {
                if let Cow::Owned(value) = value {
                    load(value, column.get(row, &arg.data_type), room)?;
                    room = room.after(value.content_bytes());
                }
            }
            let result = form(&values, room)?;
            self.spend(result.content_bytes())?;
            builder.push_value(&result)?;
        }
        builder.finish()
    }

    /// Runs a node with all that is below it for each row.
    pub(super) fn subtree_by_rows(mut self, node: &TypedExpr, rows: &Keys) -> Result<Column> {
        let reserve = Reserve::new(self.budget);
        let mut builder = ColumnBuilder::new(&node.data_type, self.budget);
        let subject = if node.needs_subject() { self.subject } else { None };
        for row in (0..rows.len()).map(|index| rows.get(index) as usize) {
            self.budget.check_cancelled()?;
            let subject = reserve
                .room()
                .copy(subject.map_or(ValueRef::Null, |(column, data_type)| column.get(row, data_type)))?;
            let inputs = FrameRow { frame: self, row };
            let scope = Scope::new(&inputs, reserve.room().after(subject.content_bytes())).with_subject(&subject);
            let result = node.eval(scope)?;
            self.spend(result.content_bytes())?;
            builder.push_value(&result)?;
        }
        builder.finish()
    }

    /// The inputs of the row route for one row.
    pub fn row(&self, row: usize) -> impl Inputs {
        FrameRow { frame: *self, row }
    }
}

/// Replaces `value` with a copy of `next`.
#[inline]
fn load(value: &mut Value, next: ValueRef<'_>, room: Room<'_>) -> Result<()> {
    match (&mut *value, next) {
        (Value::String(buffer), ValueRef::String(text)) if text.len().max(buffer.len()) <= REUSED_BYTES => {
            buffer.clear();
            buffer.push_str(text);
        }
        _ => {
            *value = Value::Null;
            *value = room.copy(next)?;
        }
    }
    Ok(())
}

struct FrameRow<'a> {
    frame: Frame<'a>,
    row: usize,
}

impl Inputs for FrameRow<'_> {
    fn get(&self, input: usize, room: Room<'_>) -> Result<Cow<'_, Value>> {
        room.copy(self.frame.input(input).get(self.row, &self.frame.types[input])).map(Cow::Owned)
    }
}
