//! The rows that an operation is given, brought to the table's columns and types.

use std::collections::HashMap;
use std::fmt;
use std::iter::Peekable;

use crate::delta::define::evolve::merge_schemas;
use crate::delta::expr::{CastMode, cast_column};
use crate::delta::parallel::Workers;
use crate::delta::scan::builder::Scan;
use crate::dremel::batch::Batch;
use crate::dremel::column::Column;
use crate::dremel::types::Schema;
use crate::dremel::value::Row;
use crate::error::{Context, Result, bail};
use crate::format::budget::Budget;

/// Rows to be written. It is made with `into()` from an iterator of [`Row`]s, an `Input` or a [`Scan`].
///
/// Several sources make one through [`Source::chain`], and their columns are then inferred together.
#[derive(Default)]
pub struct Source<'a>(Vec<Part<'a>>);

enum Part<'a> {
    Rows(Peekable<Box<dyn Iterator<Item = Row> + 'a>>),
    Scan(Scan),
}

impl<'a> Source<'a> {
    /// These rows, and then those of `next`.
    pub fn chain(mut self, next: impl Into<Source<'a>>) -> Self {
        self.0.append(&mut next.into().0);
        self
    }
}

impl<'a, I: IntoIterator<Item = Row, IntoIter: 'a>> From<I> for Source<'a> {
    fn from(rows: I) -> Self {
        let rows: Box<dyn Iterator<Item = Row>> = Box::new(rows.into_iter());
        Source(vec![Part::Rows(rows.peekable())])
    }
}

impl From<Scan> for Source<'_> {
    fn from(scan: Scan) -> Self {
        Source(vec![Part::Scan(scan)])
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Source").finish_non_exhaustive()
    }
}

/// Takes a column, or none, for each of the table's, and the number of rows.
pub(crate) type Consume<'c> = &'c mut dyn FnMut(Vec<Option<Column>>, usize) -> Result<()>;

impl Source<'_> {
    /// `known` with the columns and fields that the rows add to it.
    pub(crate) fn infer(&mut self, known: Schema, _workers: Workers) -> Result<Schema> {
        self.0.iter_mut().try_fold(known, |known, part| {
            let own = match part {
                Part::Rows(rows) => rows.peek().map(|first| first.schema.clone()).unwrap_or_default(),
                Part::Scan(scan) => scan.schema()?,
            };
            Ok(merge_schemas(&known, &own))
        })
    }

    /// Returns what was guessed about the inputs.
    pub(crate) fn read(self, table: &Schema, workers: Workers, consume: Consume) -> Result<Vec<String>> {
        for part in self.0 {
            match part {
                Part::Rows(rows) => read_rows(rows, table, workers.budget, consume)?,
                Part::Scan(scan) => read_scan(&scan, table, workers.budget, consume)?,
            }
        }
        Ok(Vec::new())
    }
}

fn read_rows(
    mut rows: Peekable<impl Iterator<Item = Row>>,
    table: &Schema,
    budget: &Budget,
    consume: Consume,
) -> Result<()> {
    let mut number = 1;
    while let Some(schema) = rows.peek().map(|first| first.schema.clone()) {
        let (mut run, mut bytes) = (Vec::new(), 0);
        while let Some(row) = rows.next_if(|row| run.len() < 4096 && bytes < 4 << 20 && row.schema == schema) {
            bytes += row.values.iter().map(|value| value.weight()).sum::<usize>();
            run.push(row);
        }
        budget.count_rows(run.len())?;
        let place = || format!("among rows {number} to {}", number + run.len() - 1);
        let batch = Batch::from_rows(&schema, &run, budget).at(place)?;
        consume(conform(&batch, &places(&schema, table)?, table, budget).at(place)?, batch.len)?;
        number += run.len();
    }
    Ok(())
}

fn read_scan(scan: &Scan, table: &Schema, budget: &Budget, consume: Consume) -> Result<()> {
    let (schema, name) = (scan.schema()?, scan.name());
    let places = places(&schema, table).at(|| name)?;
    let transform = |batch: &Batch| {
        Ok(((conform(batch, &places, table, budget).at(|| name)?, batch.len, batch.expansion.clone()), batch.weight()))
    };
    scan.source(schema, budget)?.for_each(transform, |(columns, len, _expansion)| consume(columns, len)).map(drop)
}

/// The table's position for each column of the input.
fn places(input: &Schema, table: &Schema) -> Result<Vec<usize>> {
    let mut free: HashMap<String, usize> =
        table.fields().iter().map(|field| field.name.to_lowercase()).zip(0..).collect();
    let place = |name: &str| match free.remove(&name.to_lowercase()) {
        Some(place) => Ok(place),
        None => match table.require(name) {
            Ok(_) => bail!(InvalidInput, "the input has two columns named `{name}`"),
            Err(unknown) => Err(unknown.note("to add it to the table, use --merge-schema")),
        },
    };
    input.fields().iter().map(|field| field.name()).map(place).collect()
}

fn conform(batch: &Batch, places: &[usize], table: &Schema, budget: &Budget) -> Result<Vec<Option<Column>>> {
    let mut columns = vec![None; table.fields().len()];
    for ((column, from), &place) in batch.columns.iter().zip(batch.schema.fields()).zip(places) {
        let cast = cast_column(column, &from.data_type, &table.fields()[place].data_type, CastMode::Lossless, budget);
        columns[place] = Some(cast.at(|| format!("column `{}`", from.name))?);
    }
    Ok(columns)
}
