//! An expression that is ready to run on rows of one schema.

use std::borrow::Cow;

use super::ast::{Expr, Op};
use super::bind::Binder;
use super::cast::CastMode;
use super::coerce::{is_floating, is_number};
use super::columns::{Frame, Node, Step};
use super::eval::{Inputs, Scope, TypedExpr};
use super::fold::Constants;
use super::room::{Reserve, Room};
use super::spark::{Dialect, bind_stored};
use crate::base::budget::{Budget, Charge};
use crate::error::{Context, ErrorKind, Result, excerpt};
use crate::value::batch::Batch;
use crate::value::builder::ColumnBuilder;
use crate::value::column::{Column, Keys};
use crate::value::owned::{Row, Value};
use crate::value::types::{DataType, Schema};

/// An expression bound to a schema.
///
/// Rows and batches given to it must have the fields of its schema at the same positions.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub(super) root: TypedExpr,
    step: Step,
    /// The field positions and the type of each input.
    pub(super) paths: Vec<Vec<usize>>,
    pub(super) types: Vec<DataType>,
    constants: Constants,
}

/// The most that a byte of text becomes, in the trees that are kept of it.
const BYTES_PER_CHARACTER: usize = 256;

impl Bound {
    /// Binds an expression of a table's own. A table can have any number of them, so each is charged.
    pub fn stored(text: &str, schema: &Schema, data_type: &DataType, charge: &mut Charge) -> Result<Bound> {
        let expr = parse_charged(text, charge)?;
        let bound = bind_stored(text, &expr, |dialect| Bound::assigned(&expr, schema, data_type, dialect))?;
        bound.charge_constants(charge)?;
        Ok(bound)
    }

    /// Charges what folding added as if it had been written out, and sets room aside for the larger constants.
    pub(super) fn charge_constants(&self, charge: &mut Charge) -> Result<()> {
        charge.grow(BYTES_PER_CHARACTER * self.constants.growth + 3 * self.constants.deferred)
    }

    pub fn new(expr: &Expr, schema: &Schema) -> Result<Bound> {
        Bound::finished_by(expr, schema, Dialect::Typed, &|_, root| Ok(root))
    }

    /// The expression as the value of a column of that type. A computed value is rounded as by `CAST`, but a number
    /// that was written out must fit as it is.
    pub fn with_type(expr: &Expr, schema: &Schema, data_type: &DataType) -> Result<Bound> {
        Bound::assigned(expr, schema, data_type, Dialect::Typed)
    }

    fn assigned(expr: &Expr, schema: &Schema, data_type: &DataType, dialect: Dialect) -> Result<Bound> {
        Bound::finished_by(expr, schema, dialect, &|binder, root| {
            let is_written = matches!(expr.op, Op::Literal(_));
            let must_fit = is_written && is_number(data_type) && !is_floating(data_type);
            binder.cast_as(root, data_type, if must_fit { CastMode::Lossless } else { CastMode::Assignment }, false)
        })
    }

    pub(super) fn finished_by(
        expr: &Expr,
        schema: &Schema,
        dialect: Dialect,
        finish: &dyn Fn(&mut Binder<'_>, TypedExpr) -> Result<TypedExpr>,
    ) -> Result<Bound> {
        let mut binder = Binder::new(schema, dialect);
        let root = binder.bind_whole(expr).and_then(|root| finish(&mut binder, root));
        let root = root
            .map_err(|error| expr.suggest_quotes(error))
            .at(|| format!("expression `{}`", excerpt(&expr.to_string())))?;
        let types = binder.paths.iter().map(|path| type_at(schema, path)).collect();
        Ok(Bound { step: Step::new(&root), root, constants: binder.constants, paths: binder.paths, types })
    }

    pub fn data_type(&self) -> &DataType {
        &self.root.data_type
    }

    /// The simple evaluation that tests compare `evaluate` with.
    #[cfg(test)]
    pub fn eval_row(&self, row: &Row) -> Result<Value> {
        let reserve = Reserve::new(&super::room::side_budget(32 << 20));
        self.root.eval(Scope::new(&OwnedInputs { paths: &self.paths, row }, reserve.room())).map(Cow::into_owned)
    }

    /// The value for each row. It may share entries with the batch, and rows may share entries with each other.
    pub fn evaluate(&self, batch: &Batch, budget: &Budget) -> Result<Column> {
        let data_type = self.data_type();
        let by_rows = |frame: Frame<'_>| {
            let mut builder = ColumnBuilder::new(data_type, budget);
            let reserve = Reserve::new(budget);
            for row in 0..batch.len() {
                budget.check_cancelled()?;
                builder.push_value(&*self.root.eval(Scope::new(&frame.row(row), reserve.room()))?)?;
            }
            builder.finish()
        };
        let are_same = |a: &Column, b: &Column| {
            let text = |column: &Column, row| format!("{:?}", column.get(row, data_type));
            a.len() == b.len() && (0..a.len()).all(|row| text(a, row) == text(b, row))
        };
        self.run(batch, budget, &|frame, node, rows| frame.column(node, rows), &by_rows, are_same)
    }

    /// Takes the column route, and the row route if that fails. When fuzzing, it takes both and compares them.
    pub(super) fn run<T>(
        &self,
        batch: &Batch,
        budget: &Budget,
        by_columns: &dyn Fn(Frame<'_>, Node<'_>, &Keys) -> Result<T>,
        by_rows: &dyn Fn(Frame<'_>) -> Result<T>,
        are_same: impl Fn(&T, &T) -> bool,
    ) -> Result<T> {
        let columns = self.input_columns(batch, budget)?;
        let frame = Frame::new(&columns, &self.types, batch.len(), budget);
        if batch.is_empty() {
            return by_rows(frame);
        }
        let Ok(result) = by_columns(frame, self.node(), &Keys::Identity(batch.len())) else { return by_rows(frame) };
        if cfg!(fuzzing) {
            match by_rows(frame) {
                Ok(expected) => assert!(are_same(&result, &expected), "the routes differ for {:?}", self.root),
                Err(error) => {
                    assert!(matches!(error.kind(), ErrorKind::LimitExceeded | ErrorKind::Cancelled), "{error}")
                }
            }
        }
        Ok(result)
    }

    pub(super) fn node(&self) -> Node<'_> {
        Node { expr: &self.root, step: &self.step }
    }

    pub(super) fn input_columns(&self, batch: &Batch, budget: &Budget) -> Result<Vec<Column>> {
        self.paths.iter().map(|path| batch.column_at(path, budget)).collect()
    }
}

pub(super) fn parse_charged(text: &str, charge: &mut Charge) -> Result<Expr> {
    charge.grow(text.len().saturating_mul(BYTES_PER_CHARACTER))?;
    text.parse()
}

fn type_at(schema: &Schema, path: &[usize]) -> DataType {
    match (&schema.fields()[path[0]].data_type, &path[1..]) {
        (DataType::Struct(inner), rest @ [_, ..]) => type_at(inner, rest),
        (data_type, _) => data_type.clone(),
    }
}

pub(super) struct OwnedInputs<'a> {
    pub paths: &'a [Vec<usize>],
    pub row: &'a Row,
}

impl Inputs for OwnedInputs<'_> {
    fn get(&self, input: usize, _: Room<'_>) -> Result<Cow<'_, Value>> {
        let path = &self.paths[input];
        let value = path[1..].iter().try_fold(&self.row[path[0]], |value, &field| Some(&value.as_struct()?[field]));
        Ok(value.map_or(Cow::Owned(Value::Null), Cow::Borrowed))
    }
}
