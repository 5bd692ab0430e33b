//! The step that repeats each row for the items of an array or the entries of a map.

use std::sync::Arc;

use super::names::Names;
use super::relation::{Path, Relation, Request};
use super::typing::derived_field;
use crate::base::budget::{Budget, Buffer};
use crate::base::share;
use crate::base::values::Values;
use crate::error::{Result, error};
use crate::expr::{Bound, Expr};
use crate::query::output::RowSource;
use crate::query::reading::flatten;
use crate::value::batch::Batch;
use crate::value::column::{Column, Entries, Keys, NULL, item_range};
use crate::value::types::{DataType, Field, Schema};

pub(super) const NAMES: [&str; 4] = ["explode", "explode_outer", "posexplode", "posexplode_outer"];

const MOST_BATCH_ROWS: usize = 8192;

pub(super) fn is_generator(expr: &Expr) -> bool {
    expr.as_call().is_some_and(|call| NAMES.contains(&call.name))
}

/// A call of one of the `NAMES`.
#[derive(Clone)]
pub(super) struct Generator {
    pub argument: Expr,
    /// An empty or null collection gives one row of nulls, in place of none.
    is_outer: bool,
    has_position: bool,
    /// Under names that no other column has.
    pub fields: Vec<Field>,
    /// What Spark calls each of the fields.
    labels: Vec<&'static str>,
}

/// The names and types of the columns that a collection gives.
fn parts_of(collection: &DataType, has_position: bool) -> Option<Vec<(&'static str, DataType)>> {
    let mut parts = if has_position { vec![("pos", DataType::Integer)] } else { Vec::new() };
    match collection {
        DataType::Array { element, .. } => parts.push(("col", (**element).clone())),
        DataType::Map { key, value, .. } => parts.extend([("key", (**key).clone()), ("value", (**value).clone())]),
        _ => return None,
    }
    Some(parts)
}

impl Generator {
    /// The generator that an expression is, if it is one.
    pub fn new(expr: &Expr, names: &mut Names, type_of: &dyn Fn(&Expr) -> Result<DataType>) -> Result<Option<Self>> {
        let Some(call) = expr.as_call().filter(|_| is_generator(expr)) else { return Ok(None) };
        let name = call.name;
        let [argument] = call.args[..] else {
            return Err(expr.locate(error!(InvalidInput, "{name} takes one argument, not {}", call.args.len())));
        };
        let has_position = name.starts_with("pos");
        let data_type = type_of(argument)?;
        let Some(parts) = parts_of(&data_type, has_position) else {
            return Err(expr.locate(error!(InvalidInput, "{name} takes an array or a map, not the type {data_type}")));
        };
        let labels = parts.iter().map(|(label, _)| *label).collect();
        let fields = parts.into_iter().map(|(label, data_type)| Field::new(names.unique(label), data_type)).collect();
        Ok(Some(Generator {
            argument: argument.clone(),
            is_outer: name.ends_with("outer"),
            has_position,
            fields,
            labels,
        }))
    }

    /// The values that it selects, under their default names.
    pub fn columns(&self) -> impl Iterator<Item = (String, Expr)> {
        let column = |field: &Field| Expr::column(vec![field.name.clone()]);
        self.labels.iter().zip(&self.fields).map(move |(label, field)| ((*label).to_owned(), column(field)))
    }
}

/// Has the columns of its input, and then those of the generator.
pub(super) struct Explode {
    input: Arc<dyn Relation>,
    generator: Generator,
    schema: Schema,
}

impl Explode {
    pub fn new(input: Arc<dyn Relation>, mut generator: Generator) -> Explode {
        for field in &mut generator.fields {
            *field = derived_field(&field.name, field.data_type.clone(), &generator.argument, input.schema());
        }
        let schema = Schema::new(input.schema().fields().iter().chain(&generator.fields).cloned());
        Explode { input, generator, schema }
    }

    fn is_generated(&self, path: &[String]) -> bool {
        self.schema.index_of(&path[0]).is_some_and(|index| index >= self.input.schema().fields().len())
    }

    /// The columns of the input for those of a request. Of an array of structs, only the wanted fields are read.
    fn needs(&self, columns: Vec<Path>) -> Vec<Path> {
        let Generator { argument, fields, labels, .. } = &self.generator;
        let (generated, mut needed): (Vec<Path>, Vec<Path>) =
            columns.into_iter().partition(|path| self.is_generated(path));
        let item = fields.last().filter(|_| labels.last() == Some(&"col"));
        let items: Vec<&Path> = generated.iter().filter(|path| item.is_some_and(|item| item.name == path[0])).collect();
        match argument.as_column() {
            Some(array) if !items.is_empty() => needed.extend(items.iter().map(|path| [array, &path[1..]].concat())),
            _ => needed.extend(argument.columns()),
        }
        needed
    }

    fn read_unfiltered(&self, request: Request) -> Result<RowSource> {
        let Generator { is_outer, has_position, .. } = self.generator;
        let budget = request.budget.clone();
        let rows = self.input.read(Request { columns: self.needs(request.columns), limit: None, ..request })?;
        let collection = Arc::new(Bound::new(&self.generator.argument, &rows.schema)?);
        let parts = parts_of(collection.data_type(), has_position).unwrap_or_default();
        let generated = self.generator.fields.iter().zip(parts).map(|(field, (_, read))| field.with_type(read));
        let schema = Schema::new(rows.schema.fields().iter().cloned().chain(generated));
        let output = schema.clone();
        let exploded = rows.with_streams(Box::new(move |stream| {
            let collection = collection.clone();
            let schema = output.clone();
            let budget = budget.clone();
            let start = move |batch: Result<Batch>| {
                let batch = batch?;
                let collections = collection.evaluate(&batch, &budget)?;
                let schema = schema.clone();
                let budget = budget.clone();
                let mut items = Items { batch, collections, schema, is_outer, has_position, row: 0, item: 0, budget };
                Ok(std::iter::from_fn(move || items.next_batch().transpose()))
            };
            Box::new(flatten(stream.map(start)).map(|batch| batch?))
        }));
        Ok(RowSource { schema, ..exploded })
    }
}

impl Relation for Explode {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self, request: Request) -> Result<RowSource> {
        let translate = |term: &Expr| {
            if term.columns().iter().any(|path| self.is_generated(path)) { None } else { Some(term.clone()) }
        };
        request.split_filter(&translate, &|request| self.read_unfiltered(request))
    }
}

/// Counts off the items of one batch's collections.
struct Items {
    batch: Batch,
    collections: Column,
    schema: Schema,
    is_outer: bool,
    has_position: bool,
    /// The next row, and the next of its items.
    row: usize,
    item: usize,
    budget: Budget,
}

impl Items {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.row == self.batch.len {
            return Ok(None);
        }
        let (offsets, parts): (&[u32], _) = match &*self.collections.entries {
            Entries::List { offsets, items } => (offsets, vec![items]),
            Entries::Map { offsets, keys, values } => (offsets, vec![keys, values]),
            _ => (&[], Vec::new()),
        };
        // A repeated row takes no memory here, but does wherever it is printed or copied.
        let row_bytes = self.batch.heap_bytes() / self.batch.len + 1;
        let most_rows = (self.budget.share(share::DECODED_BATCH) / row_bytes).clamp(1, MOST_BATCH_ROWS);
        let mut rows = Buffer::new(&self.budget);
        let mut items = Buffer::new(&self.budget);
        let mut positions = Buffer::new(&self.budget);
        while self.row < self.batch.len && rows.len() < most_rows {
            let key = self.collections.keys.get(self.row);
            let all = if key == NULL { 0..0 } else { item_range(offsets, key as usize) };
            if all.is_empty() && self.is_outer {
                rows.push(self.row as u32)?;
                items.push(NULL)?;
                positions.push(0)?;
            }
            let taken = self.item..all.len().min(self.item + most_rows - rows.len());
            rows.extend_filled(self.row as u32, taken.len())?;
            items.extend(taken.clone().map(|item| (all.start + item) as u32))?;
            positions.extend(taken.clone().map(|item| item as i32))?;
            self.item = taken.end;
            if self.item == all.len() {
                self.row += 1;
                self.item = 0;
            }
        }
        self.budget.count_rows(rows.len())?;
        let mut batch = self.batch.select(rows)?;
        if self.has_position {
            let keys = items.iter().enumerate().map(|(row, item)| if *item == NULL { NULL } else { row as u32 });
            let keys = Keys::listed(Buffer::collect(&self.budget, keys)?);
            batch.columns.push(Column { keys, entries: Entries::leaf(Values::Int32(positions), false) });
        }
        let items = Keys::listed(items);
        for part in parts {
            batch.columns.push(part.select(&items, &self.budget)?);
        }
        // A column of nulls has no parts.
        batch.columns.resize(self.schema.fields().len(), Column::nulls(batch.len));
        batch.schema = self.schema.clone();
        Ok(Some(batch))
    }
}
