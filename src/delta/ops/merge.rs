//! Merging: an upsert by key, and its variations.

use std::cmp::Ordering;

use super::rewrite::{Output, Piece, Side, Target, Targets};
use super::sparse::Sparse;
use crate::base::budget::{Budget, Buffer};
use crate::base::row_set::RowSet;
use crate::delta::define::collations::require_uncollated;
use crate::delta::partition::{Origin, Spelling};
use crate::delta::txn::{Operation, Transaction};
use crate::delta::write::source::{Demand, Source};
use crate::error::{Result, bail, excerpt};
use crate::expr::{Expr, compare, lit};
use crate::query::join::{Incoming, Join, Joined, TargetRow, key_of};
use crate::value::batch::Batch;
use crate::value::column::Column;
use crate::value::owned::Value;
use crate::value::packed::{Unpacker, pack_integer};
use crate::value::types::Schema;
use crate::value::view::ValueRef;

/// A key column with at most this many values is pruned by the values themselves, and otherwise by their range.
const MOST_LISTED_VALUES: usize = 64;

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

/// The values that the input has in one key column.
#[derive(Default)]
struct KeyValues {
    listed: Vec<Value>,
    range: Option<(Value, Value)>,
}

impl KeyValues {
    fn add(&mut self, value: Value) {
        let (min, max) = self.range.get_or_insert_with(|| (value.clone(), value.clone()));
        if compare(&value, min) == Some(Ordering::Less) {
            min.clone_from(&value);
        } else if compare(&value, max) == Some(Ordering::Greater) {
            max.clone_from(&value);
        }
        if self.listed.len() <= MOST_LISTED_VALUES && !self.listed.contains(&value) {
            self.listed.push(value);
        }
    }

    fn filter(self, column: Expr) -> Expr {
        match self.range {
            None => lit(false),
            Some(_) if self.listed.len() <= MOST_LISTED_VALUES => column.is_in(self.listed),
            Some((min, max)) => column.clone().ge(min).and(column.le(max)),
        }
    }
}

/// The input, read to its end.
struct Input {
    join: Join,
    /// The positions in the table of the columns that it has.
    given: Vec<usize>,
    /// True for every row of the table that can have a partner.
    filter: Option<Expr>,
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
                (0..targets.schema.fields().len()).filter(|column| !given.contains(column)).collect();
            let missing = gather_candidates(&mut targets, &mut join, (&keys, [&given, &rest]), how, &mut output)?;
            let sparse = Sparse::new(output.txn.schema(), &given, &output.rules, &targets.budget)?;
            let mut changes = Changes::new(&targets, output, missing, [given, rest], keys, sparse);
            join.run(&mut |joined| changes.apply(joined, how))?;
            let (mut output, marks) = changes.finish(how)?;
            targets.set_marks(marks);
            output.remove_marked(&targets)?;
            output.finish()
        })
    }

    fn read_input(&mut self, source: Source, keys: &[usize]) -> Result<Input> {
        let schema = self.schema().clone();
        let budget = self.budget.clone();
        let root = self.root().clone();
        let mut incoming = Incoming::new(&budget)?;
        let mut key = Buffer::new(&budget);
        let mut values: Vec<KeyValues> = keys.iter().map(|_| KeyValues::default()).collect();
        let mut omitted = Buffer::new(&budget);
        let mut given: Option<Vec<usize>> = None;
        let demand = Demand { table: &schema, may_lack: &|_| true, defaults: &[], needs_absence: true };
        let mut source_rows = 0;
        let notes = source.read(&demand, &root.options, root.workers(&budget), &mut |columns, len, omissions| {
            let present: Vec<usize> = (0..columns.len()).filter(|&column| columns[column].is_some()).collect();
            if let Some(&lacking) = keys.iter().find(|key| !present.contains(key)) {
                bail!(InvalidInput, "the input lacks the key column `{}`", schema.fields()[lacking].name);
            } else if *given.get_or_insert_with(|| present.clone()) != present {
                bail!(InvalidInput, "the inputs of a merge must all have the same columns");
            }
            let batch = with_nulls(&schema, columns, len);
            let mut omissions = omissions.iter().peekable();
            for (row, number) in batch.rows().zip(0..) {
                omitted.clear();
                while let Some(omission) = omissions.next_if(|omission| omission.row == number) {
                    pack_integer(&mut omitted, omission.node.into())?;
                }
                key_of(row, keys.iter().copied(), &mut key)?;
                if !key.is_empty() {
                    for (values, &column) in values.iter_mut().zip(keys) {
                        values.add(row.at(column).to_value());
                    }
                }
                source_rows += 1;
                incoming.push(&key, row, &present, &omitted)?;
            }
            Ok(())
        })?;
        self.tally.source_rows += source_rows;
        for note in notes {
            self.report.note(note);
        }
        let column = |&position: &usize| Expr::column(vec![schema.fields()[position].name.clone()]);
        let filter = Expr::all(values.into_iter().zip(keys).map(|(values, position)| values.filter(column(position))));
        Ok(Input { join: incoming.finish()?, given: given.unwrap_or_default(), filter })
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
fn gather_candidates(
    targets: &mut Targets,
    join: &mut Join,
    (keys, parts): (&[usize], [&[usize]; 2]),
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
    targets.read((&every_file, Side::Unmarked), &reading, &sift, &mut |(file, maybe_matched, unmatched)| {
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
        targets.read_rows((&targets.indexes(Target::has_marks), Side::Marked), &mut |piece| {
            output.record(&piece.batch, targets.origin(piece.file), "delete")
        })?;
    }
    targets.set_marks(candidates);
    let mut key = Buffer::new(&budget);
    let marked_files = targets.indexes(Target::has_marks);
    targets.read_rows((&marked_files, Side::Marked), &mut |Piece { file, batch, positions }| {
        for (row, &position) in batch.rows().zip(positions.iter()) {
            key_of(row, keys.iter().copied(), &mut key)?;
            join.push_target(&key, (file, position), row, parts)?;
        }
        Ok(())
    })?;
    Ok(missing)
}

/// Turns joined records back into rows, and sends each kind where it belongs.
struct Changes<'a, 't> {
    targets: &'t Targets,
    output: Output<'a>,
    marks: Vec<RowSet>,
    /// The table's columns and the tracking ones.
    schema: Schema,
    /// The columns that the input has, and the others.
    parts: [Vec<usize>; 2],
    keys: Vec<usize>,
    /// The rows that do not fill a batch yet, for each `RowChange`.
    pending: [Unpacker; 4],
    /// For each pending row that was in the table, the spellings of its file.
    origins: [Vec<&'t [Spelling]>; 4],
    record: Buffer<u8>,
    sparse: Sparse,
    inserted: u64,
    budget: Budget,
}

#[derive(Clone, Copy)]
enum RowChange {
    Inserted,
    Deleted,
    BeforeUpdate,
    AfterUpdate,
}

impl<'a, 't> Changes<'a, 't> {
    fn new(
        targets: &'t Targets,
        output: Output<'a>,
        marks: Vec<RowSet>,
        parts: [Vec<usize>; 2],
        keys: Vec<usize>,
        sparse: Sparse,
    ) -> Self {
        let schema = targets.schema.clone();
        let budget = targets.budget.clone();
        let unpacker = |columns: &[usize]| {
            Unpacker::new(&Schema::new(columns.iter().map(|&column| schema.fields()[column].clone())), &budget)
        };
        let both = parts.concat();
        let pending = [unpacker(&parts[0]), unpacker(&both), unpacker(&both), unpacker(&both)];
        Changes {
            targets,
            origins: Default::default(),
            output,
            marks,
            schema,
            parts,
            keys,
            pending,
            record: Buffer::new(&budget),
            sparse,
            inserted: 0,
            budget,
        }
    }

    fn apply(&mut self, joined: Joined, how: &Merge) -> Result<()> {
        match joined {
            Joined::Duplicate(row) => self.refuse_duplicate(row.given),
            Joined::OnlyInSource(row) if how.inserts => {
                self.inserted += 1;
                let completed = self.sparse.with_defaults(row.given, row.omitted)?;
                self.push(RowChange::Inserted, [completed.as_deref().unwrap_or(row.given), &[]])
            }
            Joined::OnlyInTarget(target) if how.deletes_missing => self.remove(&target, RowChange::Deleted),
            Joined::Matched(target, _) if how.matched == Matched::Delete => {
                self.output.txn.tally.matched_deleted += 1;
                self.remove(&target, RowChange::Deleted)
            }
            Joined::Matched(target, row) if how.matched == Matched::Update && row.given != target.given => {
                self.sparse.watch_update(target.given, row.omitted)?;
                self.output.txn.tally.matched_updated += 1;
                self.remove(&target, RowChange::BeforeUpdate)?;
                self.push_changed(RowChange::AfterUpdate, row.given, &target)
            }
            _ => Ok(()),
        }
    }

    fn remove(&mut self, target: &TargetRow, kind: RowChange) -> Result<()> {
        self.marks[target.file].insert(target.position)?;
        if self.output.records_changes() {
            self.push_changed(kind, target.given, target)?;
        }
        Ok(())
    }

    fn push_changed(&mut self, kind: RowChange, given: &[u8], target: &TargetRow) -> Result<()> {
        self.origins[kind as usize].push(&self.targets.files[target.file].spellings);
        self.push(kind, [given, target.rest])
    }

    fn push(&mut self, kind: RowChange, parts: [&[u8]; 2]) -> Result<()> {
        self.record.clear();
        for part in parts {
            self.record.extend_from_slice(part)?;
        }
        if let Some(full) = self.pending[kind as usize].push(&mut &self.record[..])? {
            self.send(kind, full)?;
        }
        Ok(())
    }

    fn send(&mut self, kind: RowChange, packed: Batch) -> Result<()> {
        let len = packed.len;
        let mut columns = vec![None; self.schema.fields().len()];
        for (&position, column) in self.parts.iter().flatten().zip(packed.columns) {
            columns[position] = Some(column);
        }
        if let RowChange::AfterUpdate = kind {
            // The generated columns that the input lacks are computed again.
            for &position in &self.parts[1] {
                if self.output.rules.is_generated(position) {
                    columns[position] = None;
                }
            }
        }
        let whole = |columns| with_nulls(&self.schema, columns, len);
        let origins: Vec<_> = std::mem::take(&mut self.origins[kind as usize]);
        let origin = Origin::EachRow(&origins);
        match kind {
            RowChange::Inserted => {
                self.output.insert(columns[..self.output.txn.schema().fields().len()].to_vec(), len).map(drop)
            }
            RowChange::Deleted => self.output.record(&whole(columns), origin, "delete"),
            RowChange::BeforeUpdate => self.output.record(&whole(columns), origin, "update_preimage"),
            RowChange::AfterUpdate => self.output.update(whole(columns), origin),
        }
    }

    fn refuse_duplicate(&mut self, mut row: &[u8]) -> Result<()> {
        let fields = self.schema.fields();
        let mut alone =
            Unpacker::new(&Schema::new(self.parts[0].iter().map(|&column| fields[column].clone())), &self.budget);
        let Some(batch) = alone.push(&mut row)?.or(alone.flush()?) else { return Ok(()) };
        let key = self.keys.iter().map(|&key| {
            let value = batch.row(0).get(fields[key].name()).unwrap_or(ValueRef::Null);
            format!("{} = {}", fields[key].name, excerpt(&format!("{value:.100}")))
        });
        bail!(
            InvalidInput,
            "the input has a duplicate key: more than one row has {}",
            key.collect::<Vec<_>>().join(", ")
        )
    }

    fn finish(mut self, how: &Merge) -> Result<(Output<'a>, Vec<RowSet>)> {
        for kind in [RowChange::Deleted, RowChange::BeforeUpdate, RowChange::AfterUpdate, RowChange::Inserted] {
            if let Some(rest) = self.pending[kind as usize].flush()? {
                self.send(kind, rest)?;
            }
        }
        let report = &mut self.output.txn.report;
        if let Some(note) = self.sparse.note() {
            report.note(note);
        }
        if how.matched == Matched::Delete && self.inserted > 0 {
            let rows = if self.inserted == 1 { "row" } else { "rows" };
            report.note(format!(
                "inserted {} {rows} whose key the table lacked; to delete only, add --unmatched skip",
                self.inserted
            ));
        }
        Ok((self.output, self.marks))
    }
}
