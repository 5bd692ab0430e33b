//! Commits and checkpoints as streams of pieces, with no more columns decoded than are asked for.

use std::ops::Range;
use std::sync::Arc;

use super::lines::{JsonFile, LONG_LINE, Lines, PIECE_BYTES};
use super::{SIDECAR_DIRECTORY, commit_path};
use crate::base::BoxedIter;
use crate::base::budget::{Budget, Charge};
use crate::base::source::ReadAt;
use crate::delta::action::{Action, Sink, StatsText};
use crate::delta::partition::serialize_value;
use crate::delta::stats::{NameTree, SECTIONS};
use crate::dremel::file::FileReader;
use crate::error::{Context, ErrorKind, Result, bail};
use crate::storage::table_store::TableStore;
use crate::value::batch::Batch;
use crate::value::column::{Column, Entries, Keys, NULL};
use crate::value::text::plain::write_sparse;
use crate::value::text::scalar::to_text;
use crate::value::types::{DataType, Field, Schema};
use crate::value::view::RowRef;

const TYPED_STATS: &str = "stats_parsed";
const TYPED_PARTITION: &str = "partitionValues_parsed";

/// How much of each add a caller needs. What it does not ask for may be absent.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Detail<'a> {
    /// The path, partition values, size, time and deletion vector.
    Files,
    /// Those, the number of records and the statistics of these columns.
    Stats(&'a NameTree),
    Full,
}

/// The actions to read, by key, and how much of each add.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub keys: &'a [&'a str],
    pub detail: Detail<'a>,
}

/// A share of the log that a thread can turn into actions.
pub(crate) enum Piece {
    /// Newest first.
    Lines(Vec<Lines>),
    /// With the file's name, for messages, and the budget that its actions count against.
    Rows(Batch, Arc<str>, Budget),
}

pub(crate) type Pieces<'a> = BoxedIter<'a, Result<Piece>>;

/// The commits, newest first. Small ones share a piece, as handing one between threads costs as much as parsing it.
pub(crate) fn open_commits<'a>(
    root: &'a TableStore,
    mut versions: Range<u64>,
    budget: &'a Budget,
) -> BoxedIter<'a, Result<Pieces<'a>>> {
    let per_stream = ((versions.end - versions.start) / 16).clamp(1, 32);
    Box::new(std::iter::from_fn(move || {
        let newest = versions.end.saturating_sub(per_stream).max(versions.start)..versions.end;
        versions.end = newest.start;
        if newest.is_empty() {
            return None;
        }
        let paths = newest.rev().map(commit_path);
        Some(Ok(gather(paths.flat_map(|path| read_backwards(root, &path, budget)))))
    }))
}

fn read_backwards(root: &TableStore, path: &str, budget: &Budget) -> BoxedIter<'static, Result<Lines>> {
    match JsonFile::open(root, path, budget) {
        Ok(file) => Box::new(file.pieces_backwards()),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

/// Groups lines into pieces. An error comes after the lines before it, which may be all that the reader needs.
fn gather<'a>(mut all: impl Iterator<Item = Result<Lines>> + Send + 'a) -> Pieces<'a> {
    let mut failure = None;
    Box::new(std::iter::from_fn(move || {
        let mut piece = Vec::new();
        let mut bytes = 0;
        while failure.is_none() && bytes < PIECE_BYTES / 2 {
            match all.next() {
                Some(Ok(lines)) => {
                    bytes += lines.bytes().len() as u64;
                    piece.push(lines);
                }
                Some(Err(error)) => failure = Some(error),
                None => break,
            }
        }
        if piece.is_empty() { failure.take().map(Err) } else { Some(Ok(Piece::Lines(piece))) }
    }))
}

pub(crate) fn open_part(root: &TableStore, path: &str, wanted: Wanted<'_>, budget: &Budget) -> Result<Pieces<'static>> {
    if path.ends_with(".json") {
        return Ok(gather(read_backwards(root, path, budget)));
    }
    open_parquet(root.open_immutable(path)?, root.describe(path).into(), wanted, budget)
}

pub(crate) fn open_sidecar(
    root: &TableStore,
    uri: &str,
    wanted: Wanted<'_>,
    budget: &Budget,
) -> Result<Pieces<'static>> {
    let source = root.open_uri(SIDECAR_DIRECTORY, uri).map_err(|error| match error.kind() {
        ErrorKind::NotFound => error.with_kind(ErrorKind::Corrupt).note("the checkpoint needs this sidecar"),
        _ => error,
    })?;
    open_parquet(source, format!("sidecar {uri}").into(), wanted, budget)
}

fn open_parquet(
    source: Arc<dyn ReadAt>,
    name: Arc<str>,
    wanted: Wanted<'_>,
    budget: &Budget,
) -> Result<Pieces<'static>> {
    let file = FileReader::open(source, budget).in_file(|| &name)?;
    let batches = file.batches(&wanted.columns_of(&file)).in_file(|| &name)?;
    let budget = budget.clone();
    Ok(Box::new(batches.map(move |batch| Ok(Piece::Rows(batch.in_file(|| &name)?, name.clone(), budget.clone())))))
}

impl Wanted<'_> {
    fn columns_of(self, file: &FileReader) -> Schema {
        let columns = Action::schema(self.keys);
        Schema::new(columns.fields().iter().map(|column| match &column.data_type {
            DataType::Struct(all) if column.name == "add" => column.with_type(DataType::Struct(self.add(all, file))),
            _ => column.clone(),
        }))
    }

    /// The fields of `add` to read. Typed fields keep the file's own types, since the table's may have changed since.
    fn add(self, all: &Schema, file: &FileReader) -> Schema {
        let is_wanted = |field: &&Field| match field.name() {
            "path" | "partitionValues" | "size" | "modificationTime" | "deletionVector" => true,
            "stats" => !matches!(self.detail, Detail::Files),
            _ => matches!(self.detail, Detail::Full),
        };
        let own = file.schema().ok().and_then(|own| inner(&own, "add").cloned()).unwrap_or_default();
        let mut fields: Vec<Field> = all.fields().iter().filter(is_wanted).cloned().collect();
        if let Some(stats) = inner(&own, TYPED_STATS).and_then(|stats| self.stats(stats)) {
            fields.push(Field::new(TYPED_STATS, DataType::Struct(stats)));
        }
        if let Some(values) = inner(&own, TYPED_PARTITION)
            && own.index_of("partitionValues").is_none()
        {
            fields.push(Field::new(TYPED_PARTITION, DataType::Struct(values.clone())));
        }
        Schema::new(fields)
    }

    fn stats(self, own: &Schema) -> Option<Schema> {
        let names = match self.detail {
            Detail::Files => return None,
            Detail::Stats(names) => Some(names),
            Detail::Full => None,
        };
        keep(own, &|field| if SECTIONS.contains(&field.name()) { narrow(field, names) } else { narrow(field, None) })
    }
}

fn inner<'a>(schema: &'a Schema, name: &str) -> Option<&'a Schema> {
    if let DataType::Struct(inner) = &schema.fields()[schema.index_of(name)?].data_type { Some(inner) } else { None }
}

fn keep(schema: &Schema, pick: &dyn Fn(&Field) -> Option<Field>) -> Option<Schema> {
    let kept = Schema::new(schema.fields().iter().filter_map(pick));
    if kept.fields().is_empty() { None } else { Some(kept) }
}

/// The part of a field that `names` picks, or all of it, less the types whose bounds have no agreed JSON.
fn narrow(field: &Field, names: Option<&NameTree>) -> Option<Field> {
    let data_type = match &field.data_type {
        DataType::Struct(schema) => DataType::Struct(keep(schema, &|child| match names {
            Some(names) => narrow(child, Some(names.children.get(child.name())?)),
            None => narrow(child, None),
        })?),
        DataType::Binary => return None,
        other if other.is_nested() => return None,
        DataType::TimestampNanos => DataType::Timestamp,
        other => other.clone(),
    };
    Some(Field::new(field.name(), data_type))
}

impl Piece {
    /// Visits every action. A JSON file gives them last to first, and gives those that were not asked for too.
    pub fn visit<'a>(&'a self, sink: Sink<'_, 'a>) -> Result<()> {
        match self {
            Piece::Lines(all) => {
                for lines in all {
                    lines.visit_backwards(&|_| true, sink)?;
                }
                Ok(())
            }
            Piece::Rows(batch, name, budget) => visit_rows(batch, budget, sink).in_file(|| name),
        }
    }
}

fn visit_rows<'a>(batch: &'a Batch, budget: &Budget, sink: Sink<'_, 'a>) -> Result<()> {
    for (field, column) in batch.schema.fields().iter().zip(&batch.columns) {
        let DataType::Struct(fields) = &field.data_type else { continue };
        if matches!(column.keys, Keys::Repeated { key: NULL, .. }) {
            continue;
        }
        let _parsed = charge_longest(column)?;
        let typed = [TYPED_STATS, TYPED_PARTITION].map(|name| fields.index_of(name));
        // The many actions on files borrow their texts, so they can be measured once built, which is faster.
        let is_file = matches!(field.name(), "add" | "remove");
        for row in (0..batch.len()).filter(|&row| column.keys.get(row) != NULL) {
            let value = column.get(row, &field.data_type);
            let _texts = if is_file { None } else { charge_if_long(value.owned_bytes(), budget)? };
            let Some(mut action) = Action::from_value(field.name(), value) else { continue };
            if typed != [None; 2]
                && let Some(record) = value.as_struct()
            {
                fill_from_typed(&mut action, record, typed)?;
            }
            action.check()?;
            let _copy = if is_file { charge_if_long(action.heap_bytes(), budget)? } else { None };
            sink(action)?;
        }
    }
    Ok(())
}

/// Charges for an owned copy of a long action. One text of a dictionary can be in each entry of its lists and maps.
fn charge_if_long(bytes: usize, budget: &Budget) -> Result<Option<Charge>> {
    if bytes > LONG_LINE { budget.charge(bytes).map(Some) } else { Ok(None) }
}

/// Charges the longest of each of a column's lists and maps as entries of an action, which take far more than slots.
fn charge_longest(column: &Column) -> Result<Vec<Charge>> {
    const ENTRY_BYTES: usize = 112;
    match &*column.entries {
        Entries::List { offsets, .. } | Entries::Map { offsets, .. } => {
            let longest = offsets.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0);
            Ok(vec![offsets.budget().charge((longest as usize).saturating_mul(ENTRY_BYTES))?])
        }
        Entries::Struct(fields) => {
            let mut charges = Vec::new();
            for field in fields {
                charges.extend(charge_longest(field)?);
            }
            Ok(charges)
        }
        _ => Ok(Vec::new()),
    }
}

/// Turns typed statistics and partition values into the text of a commit, so that one set of rules reads both.
fn fill_from_typed(action: &mut Action<'_>, record: RowRef<'_>, [stats, partition]: [Option<usize>; 2]) -> Result<()> {
    let Action::Add(add) = action else { return Ok(()) };
    if add.stats.is_none()
        && let Some(typed) = stats.map(|at| record.at(at))
        && !typed.is_null()
    {
        add.stats = Some(StatsText::new(to_text(|out| write_sparse(out, &typed.to_value()))));
    }
    if let Some(typed) = partition.and_then(|at| record.at(at).as_struct()) {
        for (field, value) in typed.schema().fields().iter().zip(typed.values()) {
            if field.data_type.is_nested() && !value.is_null() {
                bail!(Corrupt, "the partition value of `{}` is nested", field.name);
            }
            let text = serialize_value(&value.to_value())?;
            add.partition_values.0.push((field.name.clone().into(), text.map(Into::into)));
        }
    }
    Ok(())
}
