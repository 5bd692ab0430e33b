//! Merging: an upsert by key, and its variations.

mod changes;
mod input;
mod sparse;

use self::changes::Changes;
use self::input::Input;
use self::sparse::Sparse;
use crate::base::budget::Buffer;
use crate::base::row_set::RowSet;
use crate::delta::ops::rewrite::{Output, Piece, Side, Targets};
use crate::delta::txn::{Operation, Transaction};
use crate::delta::write::source::Source;
use crate::error::{Result, bail};
use crate::expr::collation::require_uncollated;
use crate::query::join::{Join, key_of};
use crate::value::batch::Batch;
use crate::value::column::Column;
use crate::value::types::Schema;

/// How [`Transaction::merge`] pairs rows up, and what it does with each kind. By default it is an upsert.
///
/// ```
/// let mirror = picodelta::Merge::on(["id"]).delete_missing();
/// ```
#[derive(Clone, Debug)]
pub struct Merge {
    keys: Vec<String>,
    matched: Matched,
    inserts: bool,
    deletes_missing: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Matched {
    Update,
    Delete,
    Keep,
}

impl Merge {
    /// Pairs rows whose values in these columns are equal. A null equals nothing.
    pub fn on(columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Merge {
            keys: columns.into_iter().map(Into::into).collect(),
            matched: Matched::Update,
            inserts: true,
            deletes_missing: false,
        }
    }

    /// Deletes the table's rows that have a partner in the input, instead of updating them.
    pub fn delete_matched(self) -> Self {
        Merge { matched: Matched::Delete, ..self }
    }

    /// Leaves the table's rows that have a partner in the input as they are.
    pub fn keep_matched(self) -> Self {
        Merge { matched: Matched::Keep, ..self }
    }

    /// Ignores the input's rows that have no partner in the table, instead of inserting them.
    pub fn skip_unmatched(self) -> Self {
        Merge { inserts: false, ..self }
    }

    /// Deletes the table's rows that have no partner in the input.
    pub fn delete_missing(self) -> Self {
        Merge { deletes_missing: true, ..self }
    }

    fn describe(&self) -> Operation {
        let parameters = vec![
            ("on", self.keys.join(",")),
            ("matched", format!("{:?}", self.matched).to_lowercase()),
            ("unmatched", if self.inserts { "insert" } else { "skip" }.to_owned()),
            ("missing", if self.deletes_missing { "delete" } else { "keep" }.to_owned()),
        ];
        Operation { name: "MERGE", parameters }
    }
}

impl Transaction {
    /// Updates, inserts and deletes by comparing the table with an input, key by key.
    ///
    /// An update sets the columns that the input has, and is skipped if it would change nothing. Two input rows with
    /// one key are an error. An input larger than memory is spilled to a temporary file.
    pub fn merge<'a>(&mut self, rows: impl Into<Source<'a>>, how: Merge) -> Result<()> {
        self.merge_source(rows.into(), &how)
    }

    fn merge_source(&mut self, mut source: Source, how: &Merge) -> Result<()> {
        self.run(how.describe(), |txn| {
            let Some(snapshot) = txn.rows_to_change()? else {
                bail!(InvalidInput, "a merge needs a table that exists")
            };
            if how.deletes_missing {
                source.refuse_blank(&txn.root().options, &txn.budget)?;
            }
            let keys = key_positions(&how.keys, txn.schema())?;
            txn.evolve_for(&mut source, false)?;
            let Input { mut join, given, filter } = txn.read_input(source, &keys)?;
            // To delete the rows without a partner, every file must be read.
            let filter = if how.deletes_missing { None } else { filter };
            let mut targets = Targets::read_by(txn, snapshot, filter.as_ref())?;
            let mut output = Output::new(txn, targets.tracking_fields())?;
            output.record_changes()?;
            let is_set = |column: &&usize| how.matched == Matched::Update && !keys.contains(column);
            if let Some(&column) = given.iter().filter(is_set).find(|&&column| output.rules.is_identity(column)) {
                let name = &targets.schema.fields()[column].name;
                bail!(
                    InvalidInput,
                    "`{name}` is an identity column, which cannot be updated; merge on it, or leave it out of the input"
                );
            }

            let rest: Vec<usize> =
                (0..targets.schema.fields().len()).filter(|column| given.binary_search(column).is_err()).collect();
            let missing = gather_candidates(&mut targets, &mut join, &keys, [&given, &rest], how, &mut output)?;
            let sparse = Sparse::new(output.txn.schema(), &given, &output.rules, &targets.budget)?;
            let mut changes = Changes::new(&targets, output, missing, [given, rest], keys, sparse);
            join.run(&mut |joined| changes.apply(joined, how))?;
            let (mut output, marks) = changes.finish(how)?;
            targets.set_marks(marks);
            output.remove_marked(&targets)?;
            output.finish()
        })
    }
}

/// A batch in which each absent column is null.
fn with_nulls(schema: &Schema, columns: Vec<Option<Column>>, len: usize) -> Batch {
    let columns = columns.into_iter().map(|column| column.unwrap_or_else(|| Column::nulls(len)));
    Batch::new(schema.clone(), columns.collect(), len)
}

fn key_positions(names: &[String], schema: &Schema) -> Result<Vec<usize>> {
    if names.is_empty() {
        bail!(InvalidInput, "a merge needs at least one key column");
    }
    let mut positions = Vec::new();
    for name in names {
        let position = schema.require(name.trim_matches('`'))?;
        let field = &schema.fields()[position];
        if field.data_type.is_nested() {
            bail!(InvalidInput, "the key column `{name}` must not be nested");
        }
        require_uncollated(field)?;
        positions.push(position);
    }
    Ok(positions)
}

/// Gives the join the table's rows that may have a partner. Returns those that have none and are to be deleted.
///
/// `parts` lists the columns that the input has, and then the others.
fn gather_candidates(
    targets: &mut Targets,
    join: &mut Join,
    keys: &[usize],
    parts: [&[usize]; 2],
    how: &Merge,
    output: &mut Output,
) -> Result<Vec<RowSet>> {
    let budget = targets.budget.clone();
    let every_file = targets.indexes(|_| true);
    let reading = targets.reading(Schema::new(keys.iter().map(|&key| targets.schema.fields()[key].clone())), None)?;
    let mut candidates = targets.no_marks();
    let mut missing = targets.no_marks();
    let shared = &*join;
    let sift = |Piece { file, batch, positions }| {
        let mut key = Buffer::new(&budget);
        let mut maybe_matched = Buffer::new(&budget);
        let mut unmatched = Buffer::new(&budget);
        for (row, &position) in batch.rows().zip(positions.iter()) {
            key_of(row, 0..keys.len(), &mut key)?;
            if shared.may_have(&key) {
                maybe_matched.push(position)?;
            } else if how.deletes_missing {
                unmatched.push(position)?;
            }
        }
        let bytes = 8 * (maybe_matched.len() + unmatched.len());
        Ok(((file, maybe_matched, unmatched), bytes))
    };
    targets.read(&every_file, Side::Unmarked, &reading, &sift, &mut |(file, maybe_matched, unmatched)| {
        for &position in maybe_matched.iter() {
            candidates[file].insert(position)?;
        }
        for &position in unmatched.iter() {
            missing[file].insert(position)?;
        }
        Ok(())
    })?;

    if output.records_changes() {
        let mut copies = targets.no_marks();
        for (copy, rows) in copies.iter_mut().zip(&missing) {
            copy.union_with(rows)?;
        }
        targets.set_marks(copies);
        output.record_deleted(targets)?;
    }
    targets.set_marks(candidates);
    let mut key = Buffer::new(&budget);
    targets.read_marked(&mut |Piece { file, batch, positions }| {
        for (row, &position) in batch.rows().zip(positions.iter()) {
            key_of(row, keys.iter().copied(), &mut key)?;
            join.push_target(&key, (file, position), row, parts)?;
        }
        Ok(())
    })?;
    Ok(missing)
}
