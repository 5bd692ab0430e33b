//! Puts the steps of a query together, in the order in which SQL applies its clauses.

use std::collections::HashSet;
use std::sync::Arc;

use super::compute::Compute;
use super::explode::{Explode, Generator, is_generator};
use super::grouping::{Grouping, Measure, is_aggregate, refuse_aggregates};
use super::names::Columns;
use super::outputs::Outputs;
use super::relation::Relation;
use super::scope::{Lookup, Scope, now};
use super::sorting::Sort;
use super::subset::{Filter, OneRow, Sampling, Slice};
use super::typing::{field_for, require_comparable_bytes, row_count};
use crate::base::budget::Budget;
use crate::error::{Result, bail, error};
use crate::expr::select::{From, Order, Sample, Select, Source};
use crate::expr::{Expr, Predicate, lit};
use crate::query::group::is_ordered;
use crate::value::owned::Value;
use crate::value::types::{DataType, Schema};

/// Each generator is one more step that calls the next, and all must fit on a small stack.
const MOST_GENERATORS: usize = 8;

const NOT_GROUPED: &str = "is neither in GROUP BY nor inside an aggregate; add it there, or use GROUP BY ALL";
const NOT_SELECTED: &str = "is not selected, so SELECT DISTINCT cannot be ordered by it";

type Step = Arc<dyn Relation>;

/// Plans a query. `source` is what [`Select::table`] names, if it names anything.
pub(crate) fn plan(select: &Select, source: Option<Step>, budget: &Budget) -> Result<Step> {
    let source = source.unwrap_or_else(|| Arc::new(OneRow(Schema::default())));
    Ok(Planner { source, now: now(), budget }.select(select)?.0)
}

struct Planner<'a> {
    source: Step,
    now: i64,
    budget: &'a Budget,
}

impl Planner<'_> {
    /// Gives the last step, and the names that several of its columns had.
    fn select(&self, select: &Select) -> Result<(Step, HashSet<String>)> {
        let (mut step, mut scope) = self.from(select.from.as_ref())?;
        let schema = scope.schema.clone();
        let type_of = |expr: &Expr, generators: &[Generator]| self.type_of(expr, &schema, generators);
        let Outputs { columns: mut outputs, mut generators } = Outputs::new(&select.items, &mut scope, &type_of)?;
        if let Some(filter) = &select.filter {
            let condition = scope.resolve(filter, Lookup::Source)?;
            refuse_aggregates(&condition, "in WHERE; use HAVING")?;
            step = filtered(step, condition)?;
        }
        let keys = group_keys(&select.group_by, &outputs, &mut scope)?;
        let mut order = sort_keys(&select.order_by, &outputs, &mut scope)?;

        let arguments = generators.iter_mut().map(|generator| &mut generator.argument);
        let mut exprs: Vec<&mut Expr> = outputs.iter_mut().map(|(_, expr)| expr).chain(arguments).collect();
        let has_aggregates = exprs.iter().any(|expr| expr.find(&is_aggregate).is_some());
        if has_aggregates || !select.group_by.is_empty() || select.having.is_some() {
            exprs.extend(order.iter_mut().map(|(expr, _)| expr));
            step = self.group(step, keys, select.having.as_ref(), exprs, &mut scope)?;
        }
        for generator in generators {
            refuse_generators(&generator.argument)?;
            step = Arc::new(Explode::new(step, generator));
        }
        for expr in outputs.iter().map(|(_, expr)| expr).chain(order.iter().map(|(expr, _)| expr)) {
            refuse_generators(expr)?;
            refuse_aggregates(expr, "in the ORDER BY of a query that does not group")?;
        }
        if select.is_distinct {
            step = self.distinct(step, &mut outputs, &mut order)?;
        }
        step = ordered(step, outputs, &order)?;
        let count =
            |expr: &Option<Expr>, what| expr.as_ref().map(|expr| row_count(expr, what, self.budget)).transpose();
        let limit = count(&select.limit, "LIMIT")?;
        let offset = count(&select.offset, "OFFSET")?.unwrap_or(0);
        if limit.is_some() || offset > 0 {
            step = Arc::new(Slice { input: step, offset, limit });
        }
        Ok((step, scope.into_ambiguous()))
    }

    fn from(&self, from: Option<&From>) -> Result<(Step, Scope)> {
        let mut qualifier = from.and_then(|from| from.alias.clone());
        let (mut step, ambiguous) = match from.map(|from| &from.source) {
            Some(Source::Query(inner)) => self.select(inner)?,
            Some(Source::Table(table)) => {
                if !table.is_path {
                    qualifier.get_or_insert_with(|| table.name.clone());
                }
                (self.source.clone(), HashSet::new())
            }
            None => (self.source.clone(), HashSet::new()),
        };
        match from.and_then(|from| from.sample.as_ref()) {
            Some(&Sample::Fraction { chance, seed }) => step = Arc::new(Sampling { input: step, chance, seed }),
            Some(Sample::Rows(rows)) => {
                let limit = Some(row_count(rows, "the size of a sample", self.budget)?);
                step = Arc::new(Slice { input: step, offset: 0, limit });
            }
            None => {}
        }
        let scope = Scope::new(step.schema().clone(), qualifier, ambiguous, self.now);
        Ok((step, scope))
    }

    /// The type of a generator's argument, which is needed before the steps below it exist.
    fn type_of(&self, expr: &Expr, source: &Schema, generators: &[Generator]) -> Result<DataType> {
        if generators.len() == MOST_GENERATORS {
            bail!(LimitExceeded, "one SELECT explodes more than the limit of {MOST_GENERATORS} values");
        }
        refuse_generators(expr)?;
        let typed = expr.rewritten(&mut |part| {
            let measure = Measure::new(part, source, self.budget)?;
            Ok(measure.map(|measure| lit(Value::Null).cast(measure.field.data_type)))
        })?;
        let generated = generators.iter().flat_map(|generator| &generator.fields);
        Ok(field_for("", &typed, &Schema::new(source.fields().iter().chain(generated).cloned()))?.data_type)
    }

    /// Groups, applies HAVING, and writes `exprs` in terms of the groups.
    fn group(
        &self,
        input: Step,
        keys: Columns,
        having: Option<&Expr>,
        exprs: Vec<&mut Expr>,
        scope: &mut Scope,
    ) -> Result<Step> {
        // A column that is a key comes before a selected value of the same name, as in Spark.
        let lookup = |in_source: Option<&Expr>| match in_source {
            Some(column) if keys.find(column).is_some() => Lookup::SourceThenSelected,
            _ => Lookup::SelectedThenSource,
        };
        let having = having.map(|having| scope.resolve_where(having, &lookup)).transpose()?;
        let mut grouping = Grouping::new(input, keys, self.budget)?;
        for expr in exprs {
            *expr = grouping.rewrite(expr, NOT_GROUPED)?;
        }
        let having = having.map(|having| grouping.rewrite(&having, NOT_GROUPED)).transpose()?;
        having.into_iter().try_fold(Arc::new(grouping.finish()?) as Step, filtered)
    }

    /// Groups by all outputs, and writes them and the sort keys in terms of the groups.
    fn distinct(&self, input: Step, outputs: &mut [(String, Expr)], order: &mut [(Expr, Order)]) -> Result<Step> {
        let mut keys = Columns::default();
        for (_, expr) in outputs.iter() {
            keys.place_of(expr);
        }
        let mut grouping = Grouping::new(input, keys, self.budget)?;
        for expr in outputs.iter_mut().map(|(_, expr)| expr).chain(order.iter_mut().map(|(expr, _)| expr)) {
            *expr = grouping.rewrite(expr, NOT_SELECTED)?;
        }
        Ok(Arc::new(grouping.finish()?))
    }
}

fn filtered(input: Step, condition: Expr) -> Result<Step> {
    refuse_generators(&condition)?;
    field_for("", &condition, input.schema())?;
    Predicate::new(&condition, input.schema())?;
    Ok(Arc::new(Filter { input, condition }))
}

fn refuse_generators(expr: &Expr) -> Result<()> {
    let Some(call) = expr.find(&is_generator) else { return Ok(()) };
    Err(call.locate(error!(InvalidInput, "explode can only be a whole item of SELECT; use it in a subquery in FROM")))
}

/// The output that a number in GROUP BY or ORDER BY stands for.
fn by_ordinal(expr: &Expr, outputs: &[(String, Expr)], scope: &mut Scope) -> Result<Option<Expr>> {
    let Some(ordinal) = expr.as_ordinal() else { return Ok(None) };
    let index = usize::try_from(ordinal).ok().and_then(|ordinal| ordinal.checked_sub(1));
    match index.and_then(|index| outputs.get(index)) {
        Some((_, output)) => scope.copies.of(output).map(Some),
        None => {
            let count = outputs.len();
            Err(expr.locate(error!(InvalidInput, "there is no position {ordinal}; the query selects 1 to {count}")))
        }
    }
}

/// Whether a list is the one word ALL, and no column has that name.
fn is_all(first: &Expr, len: usize, scope: &mut Scope) -> bool {
    len == 1 && first.is_word("all") && scope.resolve(first, Lookup::SourceThenSelected).is_err()
}

fn group_keys(written: &[Expr], outputs: &[(String, Expr)], scope: &mut Scope) -> Result<Columns> {
    let mut keys = Columns::default();
    if written.first().is_some_and(|first| is_all(first, written.len(), scope)) {
        for (_, expr) in outputs.iter().filter(|(_, expr)| expr.find(&is_aggregate).is_none()) {
            add_group_key(&mut keys, expr, scope)?;
        }
        return Ok(keys);
    }
    for expr in written {
        let key = match by_ordinal(expr, outputs, scope)? {
            Some(output) => output,
            None => scope.resolve(expr, Lookup::SourceThenSelected)?,
        };
        add_group_key(&mut keys, &key, scope)?;
    }
    Ok(keys)
}

fn add_group_key(keys: &mut Columns, key: &Expr, scope: &Scope) -> Result<()> {
    refuse_aggregates(key, "in GROUP BY")?;
    refuse_generators(key)?;
    if key.columns().iter().any(|path| scope.schema.index_of(&path[0]).is_none()) {
        let error = error!(InvalidInput, "to group by what explode gives, explode it in a subquery in FROM");
        return Err(key.locate(error));
    }
    keys.place_of(key);
    Ok(())
}

fn sort_keys(written: &[(Expr, Order)], outputs: &[(String, Expr)], scope: &mut Scope) -> Result<Vec<(Expr, Order)>> {
    if let [(first, order), ..] = written
        && is_all(first, written.len(), scope)
    {
        return Ok(outputs.iter().map(|(_, expr)| (expr.clone(), *order)).collect());
    }
    let resolve = |(expr, order): &(Expr, Order)| match by_ordinal(expr, outputs, scope)? {
        Some(output) => Ok((output, *order)),
        None => Ok((scope.resolve(expr, Lookup::SelectedThenSource)?, *order)),
    };
    written.iter().map(resolve).collect()
}

/// Computes the outputs, sorted by keys that need not be among them.
fn ordered(input: Step, outputs: Vec<(String, Expr)>, order: &[(Expr, Order)]) -> Result<Step> {
    if order.is_empty() {
        return Ok(Arc::new(Compute::new(input, outputs)?));
    }
    let mut columns = Columns::default();
    let mut shown = Vec::new();
    for (name, expr) in outputs {
        let place = columns.push(&name, expr);
        shown.push((name, columns.column(place)));
    }
    let mut keys = Vec::new();
    for (expr, order) in order {
        require_comparable_bytes(expr, input.schema())?;
        let data_type = field_for("", expr, input.schema())?.data_type;
        if !is_ordered(&data_type) {
            return Err(expr.locate(error!(InvalidInput, "the type {data_type} has no order to sort by")));
        }
        let place = columns.place_of(expr);
        keys.push((columns.list[place].0.clone(), *order));
    }
    let input = Arc::new(Compute::new(input, columns.list)?);
    Ok(Arc::new(Compute::new(Arc::new(Sort { input, keys }), shown)?))
}
