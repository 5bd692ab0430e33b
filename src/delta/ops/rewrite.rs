//! The one rewriter behind every operation that changes existing rows.
//!
//! An operation marks the rows that go and inserts the rows that come. Files with no marked row are left alone, files
//! with only marked rows are dropped, and the rest are copied without them or given a deletion vector.

use std::sync::Arc;

use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::row_set::RowSet;
use crate::base::sequence::Sequence;
use crate::delta::action::{Add, Part, StatsText};
use crate::delta::define::caveats::NullStructs;
use crate::delta::define::settings::{ROW_ID_COLUMN, ROW_TRACKING, ROW_VERSION_COLUMN};
use crate::delta::log::checkpoint::Detail;
use crate::delta::partition::{Origin, Spelling};
use crate::delta::properties::DELETION_VECTORS;
use crate::delta::scan::planner::{Choice, PartitionCache, Planner};
use crate::delta::snapshot::{AddMapper, Snapshot};
use crate::delta::stats::count_records;
use crate::delta::txn::{CHANGE_TYPE, Transaction};
use crate::delta::write::files::FileWriter;
use crate::delta::write::rules::Rules;
use crate::delta::write::statistics::loosened;
use crate::delta::write::vectors::VectorWriter;
use crate::error::{Context, Result, bail};
use crate::expr::Expr;
use crate::query::reading::{Reading, Visible, flatten};
use crate::value::batch::Batch;
use crate::value::builder::ColumnBuilder;
use crate::value::column::Column;
use crate::value::types::{DataType, Field, Schema};

/// The files that an operation may touch.
pub(super) struct Targets {
    snapshot: Snapshot,
    pub files: Vec<Target>,
    /// The table's columns, then those that keep row ids and versions, if the table tracks rows.
    pub schema: Schema,
    /// The number of the table's columns, which a merge may have added to.
    width: usize,
    pub budget: Budget,
    _charge: Charge,
}

pub(super) struct Target {
    pub add: Add<'static>,
    /// Whether its partition values prove the filter for every row. Statistics do not count, since they may be wrong.
    pub all_rows_match: bool,
    pub marks: Marks,
    pub spellings: Vec<Spelling>,
}

pub(super) enum Marks {
    None,
    Some(Arc<RowSet>),
    All,
}

/// Which rows of a target to read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Marked,
    Unmarked,
}

/// Some rows of one target.
pub(super) struct Piece {
    pub file: usize,
    pub batch: Batch,
    pub positions: Buffer<u64>,
}

impl Target {
    pub fn has_marks(&self) -> bool {
        !matches!(self.marks, Marks::None)
    }
}

impl Targets {
    /// The files that the filter does not rule out, and that `keep` accepts.
    pub fn find(
        txn: &mut Transaction,
        snapshot: Snapshot,
        filter: Option<&Expr>,
        keep: &(dyn Fn(&Add) -> bool + Sync),
    ) -> Result<Targets> {
        let budget = txn.budget.clone();
        let planner = Planner::new(&snapshot, filter, false, &budget)?;
        let mut files = Vec::new();
        let mut charge = budget.charge(0)?;
        let choose: AddMapper<PartitionCache, Target> = &|cache, add| {
            if !keep(&add) {
                return Ok(None);
            }
            let Choice::Selected(_) = planner.choose(cache, &add)? else { return Ok(None) };
            let heap_bytes = add.heap_bytes();
            let spellings = snapshot.partitioning().spellings(&add.partition_values);
            let all_rows_match = planner.residual.is_none();
            let target = Target { add: add.into_owned(), all_rows_match, marks: Marks::None, spellings };
            Ok(Some((target, heap_bytes)))
        };
        snapshot.visit_adds(Detail::Full, &budget, choose, &mut |target, _| {
            let spelled: usize =
                target.spellings.iter().map(|own| 4 * size_of::<Spelling>() + 2 * own.text.len()).sum();
            charge.grow(2 * size_of::<Target>() + target.add.heap_bytes() + spelled)?;
            files.push(target);
            Ok(())
        })?;
        // Oldest first, so that a rewrite keeps rows in the order of their arrival.
        files.reverse();
        files.sort_by_key(|file| file.add.modification_time);
        let mut fields = txn.schema().fields().to_vec();
        let width = fields.len();
        if txn.definition.is_active("rowTracking", &ROW_TRACKING)? {
            for key in [ROW_ID_COLUMN, ROW_VERSION_COLUMN] {
                let Some(name) = txn.definition.properties.0.get(key) else {
                    bail!(Corrupt, "row tracking is on, but `{key}` is not set")
                };
                fields.push(Field::new(name, DataType::Long));
            }
        }
        Ok(Targets { snapshot, files, schema: Schema::new(fields), width, budget, _charge: charge })
    }

    /// Like `find`, for an operation whose outcome depends on every row that passes the filter.
    pub fn read_by(txn: &mut Transaction, snapshot: Snapshot, filter: Option<&Expr>) -> Result<Targets> {
        let targets = Targets::find(txn, snapshot, filter, &|_| true)?;
        txn.reads.filters.push(filter.cloned());
        let root = txn.root().clone();
        for file in &targets.files {
            txn.reads.add_file(root.locate("", &file.add.path)?.as_str())?;
        }
        Ok(targets)
    }

    pub fn origin(&self, file: usize) -> Origin<'_> {
        Origin::File(&self.files[file].spellings)
    }

    /// The columns past the table's own.
    pub fn tracking_fields(&self) -> &[Field] {
        &self.schema.fields()[self.width..]
    }

    /// Prepares to read some columns from the rows that pass a filter.
    pub fn reading(&self, wanted: Schema, filter: Option<&Expr>) -> Result<Reading> {
        Reading::new(self.snapshot.schema(), wanted, filter, self.snapshot.matching())
    }

    /// Reads one side of the given files in parallel, transforms the pieces, and consumes the results in order.
    pub fn read<R: Send>(
        &self,
        (files, side): (&[usize], Side),
        reading: &Reading,
        transform: &(dyn Fn(Piece) -> Result<(R, usize)> + Sync),
        consume: &mut dyn FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let workers = self.snapshot.root().workers(&self.budget);
        workers.map_streams(self.pieces(files, side, reading), transform, |result| {
            consume(result)?;
            Ok(true)
        })
    }

    fn pieces<'a>(
        &'a self,
        files: &'a [usize],
        side: Side,
        reading: &'a Reading,
    ) -> Sequence<'a, Result<Sequence<'a, Result<Piece>>>> {
        let open_at = |at: usize| self.snapshot.open_added(&self.files[files[at]].add, &self.budget);
        let open_at = self.snapshot.root().open_ahead(files.len(), Box::new(open_at), &self.budget);
        let open = move |(at, &file): (usize, &usize)| {
            let mut data = open_at(at)?;
            match (&self.files[file].marks, side, &data.visible) {
                (Marks::Some(marked), Side::Marked, _) => data.visible = Visible::Only(marked.clone()),
                (Marks::Some(marked), Side::Unmarked, visible) => {
                    data.visible = Visible::Except(Arc::new(self.hidden(visible, marked)?))
                }
                _ => {}
            }
            let pieces = move |(batch, positions)| Piece { file, batch, positions };
            Ok(reading
                .file_streams(data)?
                .map(move |stream| Sequence::new(stream.with_positions().map(move |rows| rows.map(pieces)))))
        };
        Sequence::new(flatten(files.iter().enumerate().map(open)))
    }

    /// Reads whole rows, with the ids and versions that they must keep.
    pub fn read_rows(&self, chosen: (&[usize], Side), consume: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        if chosen.0.is_empty() {
            return Ok(());
        }
        let complete = |mut piece: Piece| {
            if let ([.., ids, versions], [_, _]) = (&mut piece.batch.columns[..], self.tracking_fields()) {
                let Add { base_row_id, default_row_commit_version, .. } = self.files[piece.file].add;
                *ids = or_else(ids, &self.budget, |row| base_row_id?.checked_add_unsigned(piece.positions[row]))?;
                *versions = or_else(versions, &self.budget, |_| default_row_commit_version)?;
            }
            let bytes = piece.batch.heap_bytes();
            Ok((piece, bytes))
        };
        self.read(chosen, &self.reading(self.schema.clone(), None)?, &complete, consume)
    }

    /// The rows that are deleted already, and the marked ones.
    fn hidden(&self, visible: &Visible, marked: &RowSet) -> Result<RowSet> {
        let mut hidden = RowSet::new(&self.budget);
        hidden.union_with(marked)?;
        if let Visible::Except(deleted) = visible {
            hidden.union_with(deleted)?;
        }
        Ok(hidden)
    }

    pub fn indexes(&self, test: impl Fn(&Target) -> bool) -> Vec<usize> {
        (0..self.files.len()).filter(|&file| test(&self.files[file])).collect()
    }

    /// Marks the rows that pass the filter which the targets were found with.
    pub fn mark_matching(&mut self, filter: Option<&Expr>) -> Result<()> {
        let mut marks = self.no_marks();
        let undecided = self.indexes(|file| !file.all_rows_match);
        let positions = |piece: Piece| Ok(((piece.file, piece.positions), 32 << 10));
        let reading = self.reading(Schema::default(), filter)?;
        self.read((&undecided, Side::Unmarked), &reading, &positions, &mut |(file, rows)| {
            for &row in rows.iter() {
                marks[file].insert(row)?;
            }
            Ok(())
        })?;
        self.set_marks(marks);
        for file in &mut self.files {
            if file.all_rows_match {
                file.marks = Marks::All;
            }
        }
        Ok(())
    }

    /// An empty set for each file.
    pub fn no_marks(&self) -> Vec<RowSet> {
        self.files.iter().map(|_| RowSet::new(&self.budget)).collect()
    }

    pub fn set_marks(&mut self, marks: Vec<RowSet>) {
        for (file, rows) in self.files.iter_mut().zip(marks) {
            file.marks = if rows.is_empty() { Marks::None } else { Marks::Some(Arc::new(rows)) };
        }
    }
}

/// A column of longs with each null replaced by its row's default.
fn or_else(stored: &Column, budget: &Budget, default: impl Fn(usize) -> Option<i64>) -> Result<Column> {
    let mut values = ColumnBuilder::new(&DataType::Long, budget);
    for row in 0..stored.len() {
        let value = stored.get(row, &DataType::Long).as_i64().or_else(|| default(row));
        values.push_value(&value.into())?;
    }
    values.finish()
}

/// Where the rows of one operation go.
pub(super) struct Output<'a> {
    pub txn: &'a mut Transaction,
    pub rules: Rules,
    /// The table's columns, then the tracking ones.
    schema: Schema,
    data: Option<FileWriter>,
    /// Present if the change feed cannot be derived from the files added and removed.
    changes: Option<FileWriter>,
    pub target_size: u64,
    rows_written: u64,
    null_structs: NullStructs,
}

impl<'a> Output<'a> {
    /// `tracking` is empty unless rows are copied in a table that tracks them.
    pub fn new(txn: &'a mut Transaction, tracking: &[Field]) -> Result<Self> {
        let schema = Schema::new(txn.schema().fields().iter().chain(tracking).cloned());
        let changes = if txn.staged.changes.is_empty() { None } else { Some(txn.change_writer()?) };
        Ok(Output {
            rules: txn.rules()?,
            schema,
            data: None,
            changes,
            target_size: txn.target_file_size(),
            rows_written: 0,
            null_structs: NullStructs::new(txn.schema()),
            txn,
        })
    }

    /// Every change from here on goes into the feed, if the table has one.
    pub fn record_changes(&mut self) -> Result<()> {
        if self.changes.is_none() && self.txn.has_change_feed()? {
            self.changes = Some(self.txn.change_writer()?);
        }
        Ok(())
    }

    pub fn records_changes(&self) -> bool {
        self.changes.is_some()
    }

    fn width(&self) -> usize {
        self.txn.schema().fields().len()
    }

    /// Writes rows to the change data feed, if changes are being recorded.
    pub fn record(&mut self, rows: &Batch, origin: Origin, change_type: &str) -> Result<()> {
        let width = self.width();
        let budget = &self.txn.budget;
        let Some(changes) = &mut self.changes else { return Ok(()) };
        let fields = self.schema.fields()[..width].iter().cloned().chain([Field::new(CHANGE_TYPE, DataType::String)]);
        let kind = Column::constant(&change_type.into(), &DataType::String, rows.len, budget)?;
        let columns = rows.columns[..width].iter().cloned().chain([kind]).collect();
        changes.write(&Batch::new(Schema::new(fields), columns, rows.len), origin)
    }

    /// Writes rows as they are.
    pub fn copy(&mut self, rows: &Batch, origin: Origin) -> Result<()> {
        let data = match &mut self.data {
            Some(data) => data,
            None => {
                let tracking = self.schema.fields()[self.txn.schema().fields().len()..].to_vec();
                self.data.insert(self.txn.data_writer(tracking, self.target_size)?)
            }
        };
        data.write(rows, origin)?;
        self.rows_written += rows.len as u64;
        if let Some(report) = &mut self.txn.progress {
            report(self.rows_written);
        }
        Ok(())
    }

    /// Writes new rows from a column, or none, for each of the table's. Returns them completed.
    pub fn insert(&mut self, given: Vec<Option<Column>>, len: usize) -> Result<Batch> {
        let rows = self.rules.insert(given, len, &self.txn.budget)?;
        self.null_structs.watch(&rows, &self.txn.budget)?;
        let mut columns = rows.columns.clone();
        columns.resize(self.schema.fields().len(), Column::nulls(len));
        self.copy(&Batch::new(self.schema.clone(), columns, len), Origin::New)?;
        self.record(&rows, Origin::New, "insert")?;
        self.txn.report.rows_added += len as u64;
        Ok(rows)
    }

    /// Writes the new state of marked rows. They keep their ids, and get this commit's version.
    pub fn update(&mut self, mut rows: Batch, origin: Origin) -> Result<()> {
        let tracks_rows = self.schema.fields().len() > self.width();
        if tracks_rows && let [_, version] = &mut rows.columns[self.width()..] {
            *version = Column::nulls(rows.len);
        }
        let rows = self.rules.update(rows, &self.txn.budget)?;
        self.txn.report.rows_added += rows.len as u64;
        self.null_structs.watch(&rows, &self.txn.budget)?;
        self.copy(&rows, origin)?;
        self.record(&rows, origin, "update_postimage")
    }

    /// Takes the marked rows out of the table.
    pub fn remove_marked(&mut self, targets: &Targets) -> Result<()> {
        let has_vectors = self.txn.definition.is_active("deletionVectors", &DELETION_VECTORS)?;
        let mut vectors = VectorWriter::default();
        let mut to_copy = Vec::new();
        for (index, Target { add, marks, .. }) in targets.files.iter().enumerate().filter(|(_, file)| file.has_marks())
        {
            self.txn.stage_remove(add, true)?;
            let Marks::Some(marked) = marks else {
                self.txn.report.rows_removed += live_rows(&targets.snapshot, add, &targets.budget)?;
                continue;
            };
            self.txn.report.rows_removed += marked.len();
            let file = targets.snapshot.open_added(add, &targets.budget)?;
            if marked.len() < file.rows() && has_vectors {
                let hidden = targets.hidden(&file.visible, marked)?;
                let vector = vectors.write(&hidden, &self.txn.staging, &targets.budget).at(|| &add.path)?;
                let old_stats = add.stats.as_ref().map(StatsText::json);
                let stats = Some(StatsText::new(loosened(old_stats.as_deref(), file.reader.rows())));
                self.txn.stage_add(Add { deletion_vector: Some(vector), stats, data_change: true, ..add.clone() })?;
            } else if marked.len() < file.rows() {
                to_copy.push(index);
            }
        }
        vectors.finish()?;
        targets.read_rows((&to_copy, Side::Unmarked), &mut |piece| self.copy(&piece.batch, targets.origin(piece.file)))
    }

    /// Ends the open data files and stages them, after `adjust`.
    pub fn end_files(&mut self, adjust: &dyn Fn(&mut Add<'static>)) -> Result<()> {
        let Some(data) = self.data.take() else { return Ok(()) };
        for mut add in data.finish()? {
            adjust(&mut add);
            self.txn.stage_add(add)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_files(&|_| {})?;
        self.txn.absorb(&self.rules);
        if let Some(note) = self.null_structs.note() {
            self.txn.report.note(note);
        }
        if let Some(changes) = self.changes {
            self.txn.stage_changes(changes)?;
        }
        Ok(())
    }
}

/// The rows of a file less those deleted; from the log if it says.
pub(super) fn live_rows(snapshot: &Snapshot, add: &Add, budget: &Budget) -> Result<u64> {
    let deleted = add.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality.unsigned_abs());
    if !snapshot.options().ignore_statistics
        && let Some(records) = add.stats.as_ref().and_then(count_records)
    {
        return Ok(records.saturating_sub(deleted));
    }
    Ok(snapshot.open_added(add, budget)?.rows())
}
