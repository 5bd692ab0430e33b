//! The rows that an operation is given, brought to the table's columns and types.

use std::collections::HashMap;
use std::fmt;
use std::iter::Peekable;

use crate::delta::define::evolve::merge_schemas;
use crate::delta::expr::{CastMode, cast_column};
use crate::delta::input::{Input, Opened, TextInput};
use crate::delta::options::Options;
use crate::delta::parallel::Workers;
use crate::delta::parquet_file::ParquetFile;
use crate::delta::scan::builder::Scan;
use crate::delta::storage::LocalStorage;
use crate::delta::table::Table;
use crate::dremel::batch::Batch;
use crate::dremel::column::Column;
use crate::dremel::input::observe::Observations;
use crate::dremel::types::{Field, Schema};
use crate::dremel::value::Row;
use crate::error::{Context, Result, bail};
use crate::format::budget::Budget;

/// Rows to be written. It is made with `into()` from an iterator of [`Row`]s, an [`Input`] or a [`Scan`].
///
/// Several sources make one through [`Source::chain`], and their columns are then inferred together.
#[derive(Default)]
pub struct Source<'a>(Vec<Part<'a>>);

type Producer<'a> = Peekable<Box<dyn Iterator<Item = Result<Row>> + 'a>>;

enum Part<'a> {
    Rows(Producer<'a>),
    Scan(Box<Scan>),
    /// Until it is first used, when it becomes a scan or a text.
    Unopened(Option<Box<Input>>),
    Text(Box<TextInput>),
}

impl<'a> Source<'a> {
    /// Rows from a producer that can fail. Its first error ends the operation with that kind, and nothing is written.
    pub fn try_rows(rows: impl IntoIterator<Item = Result<Row>, IntoIter: 'a>) -> Self {
        let rows: Box<dyn Iterator<Item = Result<Row>>> = Box::new(rows.into_iter());
        Source(vec![Part::Rows(rows.peekable())])
    }

    /// These rows, and then those of `next`.
    pub fn chain(mut self, next: impl Into<Source<'a>>) -> Self {
        self.0.append(&mut next.into().0);
        self
    }
}

impl<'a, I: IntoIterator<Item = Row, IntoIter: 'a>> From<I> for Source<'a> {
    fn from(rows: I) -> Self {
        Source::try_rows(rows.into_iter().map(Ok))
    }
}

impl From<Scan> for Source<'_> {
    fn from(scan: Scan) -> Self {
        Source(vec![Part::Scan(Box::new(scan))])
    }
}

impl From<Input> for Source<'_> {
    fn from(input: Input) -> Self {
        Source(vec![Part::Unopened(Some(Box::new(input)))])
    }
}

impl fmt::Debug for Source<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Source").finish_non_exhaustive()
    }
}

/// Takes a column, or none, for each of the table's, and the number of rows.
pub(crate) type Consume<'c> = &'c mut dyn FnMut(Vec<Option<Column>>, usize) -> Result<()>;

/// What is asked of the rows.
pub(crate) struct Demand<'a> {
    pub table: &'a Schema,
    /// Whether the column at a position gets its value elsewhere when the rows have none for it.
    pub may_lack: &'a dyn Fn(usize) -> bool,
    /// An absent column means something else than null. JSON has to be read twice to tell.
    pub needs_absence: bool,
}

impl Part<'_> {
    /// One input is opened at a time, so that there can be more of them than a process may have open.
    fn open(&mut self, options: &Options, budget: &Budget) -> Result<&mut Self> {
        if let Some(input) = if let Part::Unopened(input) = self { input.take() } else { None } {
            let name = input.name().to_owned();
            *self = match input.open(budget)? {
                Opened::Text(text) => Part::Text(text),
                Opened::Parquet(file) => {
                    Part::Scan(ParquetFile::named(&name, LocalStorage::adopt(file)?, options.clone())?.scan().into())
                }
                Opened::Delta(location) => Part::Scan(Box::new(match Table::open_with(&location, options.clone()) {
                    // A URL may name either.
                    Err(error) if name.contains("://") => {
                        ParquetFile::open_with(&location, options.clone()).map_err(|_| error)?.scan()
                    }
                    table => table?.snapshot()?.scan(),
                })),
            };
        }
        Ok(self)
    }
}

impl Source<'_> {
    /// `known` with the columns and fields that the rows add to it.
    pub(crate) fn infer(&mut self, known: Schema, options: &Options, workers: Workers) -> Result<Schema> {
        // Declared types come before guessed ones.
        let known = self.0.iter_mut().try_fold(known, |known, part| -> Result<Schema> {
            let own = match part.open(options, workers.budget)? {
                Part::Rows(rows) => next_schema(rows)?.unwrap_or_default(),
                Part::Scan(scan) => scan.schema()?,
                Part::Text(_) | Part::Unopened(_) => Schema::default(),
            };
            Ok(merge_schemas(&known, &own))
        })?;
        let (mut seen, mut guessed, is_alone) = (Observations::new(workers.budget), known.clone(), self.0.len() == 1);
        for part in &mut self.0 {
            if let Part::Text(text) = part
                && (is_alone || !text.is_blank()?)
            {
                guessed = text.infer(Some(&known), &mut seen, workers)?;
            }
        }
        Ok(merge_schemas(&known, &guessed))
    }

    /// A failed export leaves an empty file, which must not wipe out the table.
    pub(crate) fn refuse_blank(&mut self, options: &Options, budget: &Budget) -> Result<()> {
        for part in &mut self.0 {
            let Part::Text(text) = part.open(options, budget)? else { return Ok(()) };
            if !text.is_blank()? {
                return Ok(());
            }
        }
        if !self.0.is_empty() {
            bail!(InvalidInput, "the input is empty, and would remove every row; if that is meant, use `delete --all`");
        }
        Ok(())
    }

    /// Returns what was guessed about the inputs.
    pub(crate) fn read(
        self,
        demand: &Demand,
        options: &Options,
        workers: Workers,
        consume: Consume,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for mut part in self.0 {
            match part.open(options, workers.budget)? {
                Part::Rows(rows) => read_rows(rows, demand.table, workers.budget, consume)?,
                Part::Scan(scan) => read_scan(&scan.for_table(demand.table), demand.table, workers.budget, consume)?,
                Part::Text(text) => notes.extend(read_text(text, demand, workers, consume)?),
                Part::Unopened(_) => {}
            }
        }
        Ok(notes)
    }
}

fn read_text(text: &mut TextInput, demand: &Demand, workers: Workers, consume: Consume) -> Result<Vec<String>> {
    let fields = demand.table.fields().iter().enumerate();
    let relaxed = Schema::new(
        fields.map(|(at, field)| Field { nullable: field.nullable || (demand.may_lack)(at), ..field.clone() }),
    );
    let present =
        if demand.needs_absence { text.has_columns(&relaxed, workers)? } else { vec![true; relaxed.fields().len()] };
    let weigh = |batch: Batch| Ok((batch.weight(), batch)).map(|(bytes, batch)| (batch, bytes));
    text.read(&relaxed, workers, weigh, |batch: Batch| {
        let columns = batch.columns.into_iter().zip(&present).map(|(column, is_present)| is_present.then_some(column));
        consume(columns.collect(), batch.len).map(|()| true)
    })?;
    Ok(text.notes())
}

/// The schema of the row that comes next, or the error that comes in its place.
fn next_schema(rows: &mut Producer) -> Result<Option<Schema>> {
    match rows.peek() {
        Some(Ok(row)) => Ok(Some(row.schema.clone())),
        Some(Err(_)) => rows.next().transpose().map(|_| None),
        None => Ok(None),
    }
}

fn read_rows(rows: &mut Producer, table: &Schema, budget: &Budget, consume: Consume) -> Result<()> {
    let (mut number, most_bytes) = (1, (budget.limits().memory / 32).clamp(1, 4 << 20) as usize);
    while let Some(schema) = next_schema(rows)? {
        let (mut run, mut bytes) = (Vec::new(), 0);
        let belongs = |row: &Result<Row>| row.as_ref().is_ok_and(|row| row.schema == schema);
        while let Some(Ok(row)) = rows.next_if(|row| run.len() < 4096 && bytes < most_bytes && belongs(row)) {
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
