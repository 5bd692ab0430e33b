//! The step that computes each of its columns from the columns of its input.

use std::sync::Arc;

use super::relation::{Located, Path, Relation, Request, with_addresses};
use super::typing::field_for;
use crate::base::budget::Budget;
use crate::error::{Context, Result, bail};
use crate::expr::collation::require_bytewise;
use crate::expr::{Bound, Expr};
use crate::query::output::RowSource;
use crate::value::batch::Batch;
use crate::value::types::{Field, Schema};

pub(super) struct Compute {
    input: Arc<dyn Relation>,
    schema: Schema,
    /// One for each field.
    exprs: Vec<Expr>,
}

/// The columns of a request, and the columns of the input that they take.
struct Needs<'a> {
    outputs: Vec<(&'a Field, &'a Expr)>,
    inputs: Vec<Path>,
}

impl Compute {
    /// The names must differ.
    pub fn new(input: Arc<dyn Relation>, columns: Vec<(String, Expr)>) -> Result<Compute> {
        let fields = columns.iter().map(|(name, expr)| field_for(name, expr, input.schema()));
        let schema = Schema::new(fields.collect::<Result<Vec<_>>>()?);
        Ok(Compute { input, schema, exprs: columns.into_iter().map(|(_, expr)| expr).collect() })
    }

    fn needs(&self, columns: &[Path]) -> Result<Needs<'_>> {
        let mut is_wanted = vec![false; self.exprs.len()];
        let mut inputs = Vec::new();
        for (name, fields) in columns.iter().filter_map(|path| path.split_first()) {
            let index = self.schema.require(name)?;
            match self.exprs[index].as_column() {
                Some(path) => inputs.push([path, fields].concat()),
                None if is_wanted[index] => {}
                None => inputs.extend(self.exprs[index].columns()),
            }
            is_wanted[index] = true;
        }
        let wanted = (0..self.exprs.len()).filter(|index| is_wanted[*index]);
        Ok(Needs { outputs: wanted.map(|index| (&self.schema.fields()[index], &self.exprs[index])).collect(), inputs })
    }

    /// Puts a filter in the input's terms, unless that would make it too large or too deep, or it has a mistake.
    fn translate(&self, filter: &Expr) -> Option<Expr> {
        require_bytewise(filter, &self.schema).ok()?;
        // Each subquery could otherwise double the filter.
        const MOST_GROWTH: usize = 32 << 10;
        let mut growth = 0;
        let mut replace = |part: &Expr| {
            let Some([name, fields @ ..]) = part.as_column() else { return Ok(None) };
            let computed = &self.exprs[self.schema.require(name)?];
            growth += computed.heap_bytes().saturating_sub(part.heap_bytes());
            if growth > MOST_GROWTH {
                bail!(LimitExceeded, "the filter grows too much");
            }
            Ok(Some(computed.clone().with_fields(fields)))
        };
        let translated = filter.rewritten(&mut replace).ok()?;
        Bound::new(&translated, self.input.schema()).ok()?;
        Some(translated)
    }

    /// The filter for the input, if all of it can be passed on.
    fn passed_on(&self, filter: &Option<Expr>) -> Option<Option<Expr>> {
        match filter {
            Some(filter) => self.translate(filter).map(Some),
            None => Some(None),
        }
    }
}

impl Relation for Compute {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        let read = |request: Request| {
            let Needs { outputs, inputs } = self.needs(&request.columns)?;
            compute(self.input.read(Request { columns: inputs, ..request })?, &outputs, false)
        };
        match self.passed_on(&request.filter) {
            Some(filter) => read(Request { filter, ..request }),
            None => request.split_filter(&|_| None, &read),
        }
    }

    fn locate<'a>(&'a self, request: Request<'a>) -> Result<Option<Located<'a>>> {
        let Some(filter) = self.passed_on(&request.filter) else { return Ok(None) };
        let Needs { outputs, inputs } = self.needs(&request.columns)?;
        let Some(Located { rows, fetch }) = self.input.locate(Request { columns: inputs, filter, ..request })? else {
            return Ok(None);
        };
        let fetch = move |columns: Vec<Path>, addresses: &[i128]| {
            let Needs { outputs, inputs } = self.needs(&columns)?;
            compute(fetch(inputs, addresses)?, &outputs, false)
        };
        Ok(Some(Located { rows: compute(rows, &outputs, true)?, fetch: Box::new(fetch) }))
    }

    fn count(&self, filter: Option<Expr>, budget: &Budget) -> Result<u64> {
        match self.passed_on(&filter) {
            Some(filter) => self.input.count(filter, budget),
            None => self.read(Request { columns: Vec::new(), filter, limit: None, budget })?.count(),
        }
    }
}

/// Gives each field the value of its expression. A struct comes out with only the fields that it has in `rows`.
pub(super) fn compute(rows: RowSource, columns: &[(&Field, &Expr)], keeps_addresses: bool) -> Result<RowSource> {
    let bounds = columns.iter().map(|(_, expr)| Bound::new(expr, &rows.schema)).collect::<Result<Vec<_>>>()?;
    let fields = columns.iter().zip(&bounds).map(|((field, _), bound)| field.with_type(bound.data_type().clone()));
    let mut schema = Schema::new(fields);
    if keeps_addresses {
        schema = with_addresses(&schema);
    }
    let budget = rows.budget.clone();
    let output = schema.clone();
    let evaluate = move |mut batch: Batch| {
        let column = |(bound, field): (&Bound, &Field)| bound.evaluate(&batch, &budget).in_column(|| field.name());
        let mut columns = bounds.iter().zip(output.fields()).map(column).collect::<Result<Vec<_>>>()?;
        if keeps_addresses {
            columns.extend(batch.columns.pop());
        }
        Ok(Batch { expansion: batch.expansion, ..Batch::new(output.clone(), columns, batch.len) })
    };
    Ok(rows.mapped(schema, Arc::new(evaluate)))
}
