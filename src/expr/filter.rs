//! Conditions, and the rows of a batch for which they are true.

use super::ast::Expr;
use super::bound::{Bound, OwnedInputs, parse_charged};
use super::columns::{Frame, Node};
use super::eval::Scope;
use super::prune::{self, Verdict};
use super::room::{Reserve, side_budget};
use super::spark::{Dialect, bind_stored};
use crate::base::budget::{Budget, Buffer, Charge};
use crate::error::Result;
use crate::value::batch::Batch;
use crate::value::bounds::Bounds;
use crate::value::column::Keys;
use crate::value::owned::Row;
use crate::value::types::Schema;

const VERDICT_BYTES: usize = 1 << 20;

/// A condition bound to a schema.
///
/// Rows and batches given to it must have the fields of its schema at the same positions. Only the columns at `paths`
/// are read, so the others may be placeholders.
#[derive(Clone, Debug)]
pub(crate) struct Predicate {
    bound: Bound,
    /// What `verdict` may take. Where that is not enough, the rows decide.
    verdict_budget: Budget,
}

impl Predicate {
    pub fn new(expr: &Expr, schema: &Schema) -> Result<Predicate> {
        Predicate::in_dialect(expr, schema, Dialect::Typed)
    }

    fn in_dialect(expr: &Expr, schema: &Schema, dialect: Dialect) -> Result<Predicate> {
        let bound = Bound::finished_by(expr, schema, dialect, &|binder, root| binder.condition(root))?;
        Ok(Predicate { bound, verdict_budget: side_budget(VERDICT_BYTES) })
    }

    /// Like [`Bound::stored`], and gives the condition too.
    pub fn stored(text: &str, schema: &Schema, charge: &mut Charge) -> Result<(Predicate, Expr)> {
        let condition = parse_charged(text, charge)?;
        let predicate = bind_stored(text, &condition, |dialect| Predicate::in_dialect(&condition, schema, dialect))?;
        predicate.bound.charge_constants(charge)?;
        Ok((predicate, condition))
    }

    /// The distinct paths of field positions, through structs, that the condition reads.
    pub fn paths(&self) -> &[Vec<usize>] {
        &self.bound.paths
    }

    pub fn is_true(&self, row: &Row, budget: &Budget) -> Result<bool> {
        self.bound.root.is(true, Scope::new(&OwnedInputs { paths: self.paths(), row }, Reserve::new(budget).room()))
    }

    /// The rows for which the condition is true, ascending.
    pub fn true_rows(&self, batch: &Batch, budget: &Budget) -> Result<Buffer<u32>> {
        let expr = &self.bound.root;
        let by_columns = |frame: Frame<'_>, node: Node<'_>, rows: &Keys| frame.passing(node, true, rows);
        let by_rows = |frame: Frame<'_>| {
            let mut passed = Buffer::new(budget);
            let reserve = Reserve::new(budget);
            for row in 0..batch.len() {
                budget.check_cancelled()?;
                if expr.is(true, Scope::new(&frame.row(row), reserve.room()))? {
                    passed.push(row as u32)?;
                }
            }
            Ok(passed)
        };
        self.bound.run(batch, budget, &by_columns, &by_rows, |a, b| **a == **b)
    }

    /// What the bounds of the columns at `paths` prove about the rows that they describe.
    pub fn verdict(&self, bounds: &mut dyn FnMut(&[usize]) -> Bounds) -> Verdict {
        let inputs: Vec<Bounds> = self.paths().iter().map(|path| bounds(path)).collect();
        prune::verdict(&self.bound.root, &inputs, Reserve::new(&self.verdict_budget).room())
    }

    /// Whether minimums, maximums and null counts could ever show that no row matches.
    pub fn can_prune_with_statistics(&self) -> bool {
        prune::can_rule_out(&self.bound.root, true, false)
    }
}
