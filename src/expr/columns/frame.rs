//! Finds the way to compute each node's column.

use std::borrow::Cow;
use std::sync::Arc;

use super::step::{Node, Reads, takes_columns};
use super::{arithmetic, calendar, cast, compare, lanes, nested, text};
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::error::{Result, bail};
use crate::expr::cast_column::cast_column;
use crate::expr::eval::{Operation, TypedExpr};
use crate::expr::room::Room;
use crate::value::column::{Column, Keys, NULL};
use crate::value::types::DataType;

/// The columns that an expression is evaluated on.
///
/// Its methods take the `rows` in question, which ascend and are never empty. `Keys::Identity` is all of them.
#[derive(Clone, Copy)]
pub(in crate::expr) struct Frame<'a> {
    inputs: &'a [Column],
    pub(super) types: &'a [DataType],
    /// The entries that stand for the one input that is read.
    entries: Option<&'a Column>,
    pub(super) subject: Option<(&'a Column, &'a DataType)>,
    pub(super) len: usize,
    /// The bytes that computed columns may still take. One row's values need far less, so the row route goes on.
    pub(super) spare: usize,
    tries_entries: bool,
    pub(super) budget: &'a Budget,
}

impl<'a> Frame<'a> {
    pub fn new(inputs: &'a [Column], types: &'a [DataType], len: usize, budget: &'a Budget) -> Self {
        let spare = budget.share(share::COMPUTED_COLUMNS);
        Frame { inputs, types, entries: None, subject: None, len, spare, tries_entries: true, budget }
    }

    pub(super) fn input(&self, input: usize) -> &'a Column {
        self.entries.unwrap_or(&self.inputs[input])
    }

    /// The column of a node that computes nothing, for all the rows.
    pub(super) fn stored(&self, node: &TypedExpr) -> Option<&'a Column> {
        match node.kind {
            Operation::Input(input) => Some(self.input(input)),
            Operation::Subject => self.subject.map(|(column, _)| column),
            _ => None,
        }
    }

    /// Takes bytes from the spare ones, or gives up.
    pub(super) fn spend(&mut self, bytes: usize) -> Result<()> {
        let Some(spare) = self.spare.checked_sub(bytes) else {
            bail!(LimitExceeded, "the columns of an expression are too large");
        };
        self.spare = spare;
        Ok(())
    }

    /// Counts a column that is kept while others are computed. Entries that it shares with an input cost nothing.
    pub(super) fn keep(&mut self, column: &Column) -> Result<()> {
        let is_computed = Arc::strong_count(&column.entries) == 1;
        self.spend(size_of::<u32>() * column.len() + if is_computed { column.heap_bytes() } else { 0 })
    }

    /// The node's value for each of `rows`.
    pub fn column(&self, node: Node<'_>, rows: &Keys) -> Result<Column> {
        self.budget.check_cancelled()?;
        if let Some(value) = node.expr.literal() {
            return Column::constant(value, &node.expr.data_type, rows.len(), self.budget);
        } else if let Some(column) = self.stored(node.expr) {
            return column.select(rows, self.budget);
        }
        let source = match node.step.reads {
            Reads::Input(input) => Some(self.input(input as usize)),
            Reads::Subject => self.subject.map(|(column, _)| column),
            Reads::Nothing | Reads::Several => None,
        };
        let is_constant = source.is_some_and(|source| matches!(source.keys, Keys::Repeated { .. }));
        if rows.len() > 1 && (is_constant || node.step.reads == Reads::Nothing) {
            let first = Keys::listed(Buffer::collect(self.budget, [rows.get(0)].into_iter())?);
            return Ok(self.compute(node, &first)?.repeat_first(rows.len()));
        }
        match source.zip(source.and_then(Column::values)) {
            Some((source, values)) if self.tries_entries && values.len() + 1 < rows.len() => {
                let frame = Frame { tries_entries: false, ..*self };
                // The entry that fails may be one that none of the rows has.
                frame.on_entries(node, source, values.len(), rows).or_else(|_| frame.compute(node, rows))
            }
            _ => self.compute(node, rows),
        }
    }

    /// Computes a node for each of the `count` entries of the one column that it reads, and for null.
    fn on_entries(&self, node: Node<'_>, source: &Column, count: usize, rows: &Keys) -> Result<Column> {
        let mut keys = source.select(rows, self.budget)?.keys;
        let mut entries = Column { keys: Keys::Identity(count), entries: source.entries.clone() };
        if lanes::has_nulls(&keys) {
            let with_null = (0..count as u32 + 1).map(|entry| if entry == count as u32 { NULL } else { entry });
            entries.keys = Keys::listed(Buffer::collect(self.budget, with_null)?);
            // Null's key is the highest, and gets the last place.
            let places = (0..keys.len()).map(|row| keys.get(row).min(count as u32));
            keys = Keys::listed(Buffer::collect(self.budget, places)?);
        }
        let mut frame = Frame { len: entries.len(), ..*self };
        match node.step.reads {
            Reads::Subject => frame.subject = self.subject.map(|(_, data_type)| (&entries, data_type)),
            _ => frame.entries = Some(&entries),
        }
        frame.compute(node, &Keys::Identity(entries.len()))?.select(&keys, self.budget)
    }

    fn compute(&self, node: Node<'_>, rows: &Keys) -> Result<Column> {
        if let Some(test) = &node.step.test {
            return test.column(&self.column(node.arg(0), rows)?, self.budget);
        }
        match node.expr.kind {
            Operation::With => {
                let mut frame = *self;
                let subject = frame.subject_of(node, rows)?;
                Frame { subject: Some((&subject, &node.expr.args[0].data_type)), ..frame }.column(node.arg(1), rows)
            }
            Operation::And => self.connective(node, false, rows),
            Operation::Or => self.connective(node, true, rows),
            Operation::Case => self.case(node, rows),
            Operation::Coalesce => self.coalesce(node, rows),
            _ if takes_columns(node.expr) => self.apply(node, rows),
            _ => self.subtree_by_rows(node.expr, rows),
        }
    }

    /// The subject of a `With`, with a row for every row of the frame: null where it is not among `rows`.
    pub(super) fn subject_of(&mut self, node: Node<'_>, rows: &Keys) -> Result<Column> {
        let subject = self.column(node.arg(0), rows)?;
        self.keep(&subject)?;
        let Keys::Listed(rows) = rows else { return Ok(subject) };
        let mut places = Buffer::new(self.budget);
        places.extend_filled(NULL, self.len)?;
        for (place, &row) in rows.iter().enumerate() {
            places[row as usize] = place as u32;
        }
        subject.select(&Keys::listed(places), self.budget)
    }

    /// Computes a node from the columns of all its arguments.
    fn apply(&self, node: Node<'_>, rows: &Keys) -> Result<Column> {
        let mut frame = *self;
        let mut args = Vec::with_capacity(node.expr.args.len());
        for arg in node.args() {
            let column = frame.column(arg, rows)?;
            frame.keep(&column)?;
            args.push(column);
        }
        let expr = node.expr;
        if let Some(column) = frame.kernel(expr, &args)? {
            return Ok(column);
        }
        match &expr.kind {
            Operation::Call(function) => {
                let call = |values: &[Cow<'_, _>], room: Room<'_>| function.call(values, expr, room);
                frame.by_rows(expr, &args, rows.len(), function.takes_nulls, &call)
            }
            Operation::Arithmetic(operator) => frame.by_rows(expr, &args, rows.len(), false, &|values, _| {
                operator.apply(&values[0], &values[1], &expr.data_type)
            }),
            _ => frame
                .by_rows(expr, &args, rows.len(), false, &|values, room| expr.apply(Cow::Borrowed(&values[0]), room)),
        }
    }

    fn kernel(&self, node: &TypedExpr, args: &[Column]) -> Result<Option<Column>> {
        let budget = self.budget;
        match &node.kind {
            Operation::Compare(_) | Operation::NullSafeEqual => compare::column(node, args, budget).map(Some),
            Operation::Arithmetic(operator) => arithmetic::column(*operator, node, args, budget),
            Operation::Not => compare::negation(&args[0], budget).map(Some),
            Operation::Cast { mode, or_null: false } if has_parts(&node.data_type) => {
                cast_column(&args[0], &node.args[0].data_type, &node.data_type, *mode, budget).map(Some)
            }
            Operation::Cast { mode, .. } => {
                cast::column(&args[0], &node.args[0].data_type, &node.data_type, *mode, budget)
            }
            Operation::Call(function) if !args.is_empty() => {
                if let Some(column) = nested::column(function, node, args, budget)? {
                    return Ok(Some(column));
                } else if let Some(column) = text::column(function.name, args, self.spare, budget)? {
                    return Ok(Some(column));
                }
                calendar::column(function.name, node, args, budget)
            }
            _ => Ok(None),
        }
    }
}

fn has_parts(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Struct(_) | DataType::Array { .. } | DataType::Map { .. })
}
