//! Applies what the join found: each pair or lone row becomes an update, an insert, a delete or nothing.

use super::sparse::Sparse;
use super::{Matched, Merge, with_nulls};
use crate::base::budget::{Budget, Buffer};
use crate::base::row_set::RowSet;
use crate::delta::ops::rewrite::{Output, Targets};
use crate::delta::partition::{Origin, Spelling};
use crate::error::{Remedy, Result, bail, excerpt};
use crate::query::join::{Joined, TargetRow};
use crate::value::batch::Batch;
use crate::value::packed::Unpacker;
use crate::value::types::Schema;
use crate::value::view::ValueRef;

/// Turns joined records back into rows, and sends each kind where it belongs.
pub(super) struct Changes<'a, 't> {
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
    pub(super) fn new(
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

    pub(super) fn apply(&mut self, joined: Joined, how: &Merge) -> Result<()> {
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

    pub(super) fn finish(mut self, how: &Merge) -> Result<(Output<'a>, Vec<RowSet>)> {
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
                "inserted {} {rows} whose key the table lacked; to delete only, add {}",
                self.inserted,
                Remedy::SkipUnmatched
            ));
        }
        Ok((self.output, self.marks))
    }
}
