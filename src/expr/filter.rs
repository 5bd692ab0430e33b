//! Conditions, and the rows of a batch for which they are true.

use super::ast::Expr;
use super::bound::{Bound, ColumnInputs, OwnedInputs, parse_charged};
use super::eval::{Operation, Scope, TypedExpr};
use super::kernel::{Candidates, Test};
use super::prune::{self, Verdict};
use super::room::{Reserve, side_budget};
use super::spark::{Dialect, bind_stored};
use crate::base::budget::{Budget, Buffer, Charge};
use crate::error::Result;
use crate::value::batch::Batch;
use crate::value::bounds::Bounds;
use crate::value::column::Column;
use crate::value::owned::Row;
use crate::value::types::{DataType, Schema};

const VERDICT_BYTES: usize = 1 << 20;

/// A condition bound to a schema.
///
/// Rows and batches given to it must have the fields of its schema at the same positions. Only the columns at `paths`
/// are read, so the others may be placeholders.
#[derive(Clone, Debug)]
pub(crate) struct Predicate {
    bound: Bound,
    plan: Plan,
    /// What `verdict` may take. Where that is not enough, the rows decide.
    verdict_budget: Budget,
}

/// A condition with its negations pushed down, so that each step only asks which rows pass.
#[derive(Clone, Debug)]
enum Plan {
    All(Vec<Plan>),
    Any(Vec<Plan>),
    Kernel { input: usize, test: Test },
    RowByRow { node: TypedExpr, wanted: bool, only_input: Option<usize> },
}

impl Predicate {
    pub fn new(expr: &Expr, schema: &Schema) -> Result<Predicate> {
        Predicate::in_dialect(expr, schema, Dialect::Typed)
    }

    fn in_dialect(expr: &Expr, schema: &Schema, dialect: Dialect) -> Result<Predicate> {
        let bound = Bound::finished_by(expr, schema, dialect, &|binder, root| binder.condition(root))?;
        Ok(Predicate { plan: Plan::new(&bound.root, true), bound, verdict_budget: side_budget(VERDICT_BYTES) })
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
        let columns = self.bound.input_columns(batch, budget)?;
        Filter { columns: &columns, types: &self.bound.types, budget }.run(&self.plan, Candidates::First(batch.len()))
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

impl Plan {
    /// The plan that passes the rows for which `node` is `wanted`.
    fn new(node: &TypedExpr, wanted: bool) -> Plan {
        let terms = || node.args.iter().map(|term| Plan::new(term, wanted)).collect();
        match (&node.kind, wanted) {
            (Operation::Not, _) => Plan::new(&node.args[0], !wanted),
            (Operation::And, true) | (Operation::Or, false) => Plan::All(terms()),
            (Operation::And, false) | (Operation::Or, true) => Plan::Any(terms()),
            (Operation::Literal(value), _) if value.as_bool() == Some(wanted) => Plan::All(Vec::new()),
            (Operation::Literal(_), _) => Plan::Any(Vec::new()),
            _ => match Test::new(node, wanted) {
                Some((input, test)) => Plan::Kernel { input, test },
                None => {
                    let mut first = None;
                    let reads_one = node.reads_only(&mut |input| *first.get_or_insert(input) == input);
                    Plan::RowByRow { node: node.clone(), wanted, only_input: if reads_one { first } else { None } }
                }
            },
        }
    }
}

struct Filter<'a> {
    columns: &'a [Column],
    types: &'a [DataType],
    budget: &'a Budget,
}

impl Filter<'_> {
    fn run(&self, plan: &Plan, rows: Candidates<'_>) -> Result<Buffer<u32>> {
        self.budget.check_cancelled()?;
        match plan {
            _ if rows.len() == 0 => Ok(Buffer::new(self.budget)),
            Plan::All(terms) => {
                let Some((first, rest)) = terms.split_first() else { return rows.to_buffer(self.budget) };
                rest.iter().try_fold(self.run(first, rows)?, |rows, term| self.run(term, Candidates::Listed(&rows)))
            }
            Plan::Any(terms) => self.any(terms, rows),
            Plan::Kernel { input, test } => test.run(&self.columns[*input], rows, self.budget),
            Plan::RowByRow { node, wanted, only_input } => self.row_by_row(node, *wanted, *only_input, rows),
        }
    }

    /// A term sees only the rows that no earlier one passed, as it would row by row. There is at least one row.
    fn any(&self, terms: &[Plan], rows: Candidates<'_>) -> Result<Buffer<u32>> {
        let mut has_passed = Buffer::new(self.budget);
        let has_passed = has_passed.extend_zeroed(rows.get(rows.len() - 1) + 1)?;
        let mut undecided: Option<Buffer<u32>> = None;
        for (index, term) in terms.iter().enumerate() {
            let candidates = undecided.as_deref().map_or(rows, Candidates::Listed);
            let passed = self.run(term, candidates)?;
            passed.iter().for_each(|&row| has_passed[row as usize] = true);
            if !passed.is_empty() && index + 1 < terms.len() {
                undecided = Some(candidates.marked(has_passed, false, self.budget)?);
            }
        }
        rows.marked(has_passed, true, self.budget)
    }

    /// A condition on one column with few entries is evaluated once for each entry that a row has.
    fn row_by_row(
        &self,
        node: &TypedExpr,
        wanted: bool,
        only_input: Option<usize>,
        rows: Candidates<'_>,
    ) -> Result<Buffer<u32>> {
        let column = only_input.map(|input| &self.columns[input]);
        let entries = column.and_then(Column::values).map(|values| values.len()).filter(|&count| count < rows.len());
        let mut known = Buffer::new(self.budget);
        known.extend_filled(None, entries.map_or(0, |count| count + 1))?;
        let mut passed = Buffer::new(self.budget);
        let reserve = Reserve::new(self.budget);
        for row in (0..rows.len()).map(|index| rows.get(index)) {
            // Null's key is the highest, and gets the last place.
            let place = column.zip(entries).map(|(column, count)| (column.keys.get(row) as usize).min(count));
            let passes = match place.and_then(|place| known[place]) {
                Some(passes) => passes,
                None => {
                    self.budget.check_cancelled()?;
                    let Filter { columns, types, .. } = *self;
                    node.is(wanted, Scope::new(&ColumnInputs { columns, types, row }, reserve.room()))?
                }
            };
            if let Some(place) = place {
                known[place] = Some(passes);
            }
            if passes {
                passed.push(row as u32)?;
            }
        }
        Ok(passed)
    }
}
