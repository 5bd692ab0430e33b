//! The rows that one version has and another has not.

use std::collections::{HashMap, HashSet};
use std::iter::once;
use std::sync::Arc;

use super::align::Alignment;
use super::columns::{Identity, nullable};
use super::files::FileChanges;
use crate::base::budget::{Budget, Buffer};
use crate::base::options::Options;
use crate::delta::define::settings::MAX_COLUMN_ID;
use crate::delta::file_set::Side;
use crate::delta::scan::builder::{Derived, Scan};
use crate::delta::snapshot::Snapshot;
use crate::delta::txn::CHANGE_TYPE;
use crate::error::Result;
use crate::expr::{Expr, Predicate};
use crate::query::multiset::{Multiset, Remainder};
use crate::query::output::{RowSource, Stream, Streams};
use crate::query::reading::Reading;
use crate::query::reshape::reshape;
use crate::value::batch::Batch;
use crate::value::column::Column;
use crate::value::fields::for_each_field;
use crate::value::footprint::Footprint;
use crate::value::packed::{Unpacker, pack, pack_row};
use crate::value::types::{DataType, Field, Schema};
use crate::value::view::ValueRef;

impl Snapshot {
    /// The rows to delete from this version and to insert to get another of the same table. It needs no change feed.
    ///
    /// Each row has the columns of `to` and then `_change_type`, which is `delete` or `insert`. A row that one version
    /// has three times and the other once comes twice. Only the files that differ are read, and what does not fit in
    /// memory goes to a temporary file.
    ///
    /// A column that only `to` has is null in this version's rows. One whose type differs takes the wider type, or
    /// string if neither holds the other.
    ///
    /// ```
    /// use picodelta::{At, Table, col};
    ///
    /// let table = Table::open("fixtures/sales")?;
    /// let rows = table.snapshot_at(At::Version(0))?.diff_rows(&table.snapshot_at(At::Version(1))?)?;
    /// assert_eq!(rows.filter(col("_change_type").eq("delete")).count()?, 0);
    /// # Ok::<(), picodelta::Error>(())
    /// ```
    pub fn diff_rows(&self, to: &Snapshot) -> Result<Scan> {
        let budget = to.budget()?;
        self.hold(&budget)?.keep();
        NetRows::scan(Some(self), to, budget)
    }

    /// Like [`Snapshot::diff_rows`] from the version before this one. All rows of version 0 are inserts.
    pub fn commit_diff_rows(&self) -> Result<Scan> {
        let budget = self.budget()?;
        NetRows::scan(self.previous(&budget)?.as_ref(), self, budget)
    }
}

struct NetRows {
    before: Version,
    after: Version,
    files: Arc<FileChanges>,
    /// The columns that rows are compared by.
    common: Schema,
    /// Those and the type of change.
    schema: Schema,
}

/// One of the two, and how to read its files.
#[derive(Clone)]
struct Version {
    side: Side,
    snapshot: Snapshot,
    /// With the common names.
    schema: Schema,
    /// The common name of each column, by its own.
    names: Arc<HashMap<String, String>>,
}

impl NetRows {
    fn scan(from: Option<&Snapshot>, to: &Snapshot, budget: Budget) -> Result<Scan> {
        let _allowance = budget.charge(Footprint::of(to.schema()).working_bytes())?;
        let files = Arc::new(match from {
            Some(from) if revives_a_column(from, to)? => FileChanges::apart(from, to, &budget)?,
            _ => FileChanges::between(from, to, &budget)?,
        });
        let version = |side, snapshot: &Snapshot| {
            let identity = Identity::between(snapshot.schema(), to.schema());
            let names =
                identity.pairs(snapshot.schema(), to.schema()).map(|(own, new)| (own.name.clone(), new.name.clone()));
            let Alignment { old, common } = Alignment::of(snapshot.schema(), to.schema(), identity);
            (Version { side, snapshot: snapshot.clone(), schema: old, names: Arc::new(names.collect()) }, common)
        };
        let (before, common) = version(Side::Before, from.unwrap_or(to));
        let (after, _) = version(Side::After, to);
        // A table that stores a feed has a column of that name itself.
        let common = nullable(&common);
        let mut name = CHANGE_TYPE.to_owned();
        while common.index_of(&name).is_some() {
            name.insert(0, '_');
        }
        let schema = Schema::new(common.fields().iter().cloned().chain([Field::new(name, DataType::String)]));
        Ok(Scan::derived(NetRows { before, after, files, common, schema }))
    }

    /// The rows that only this version's files have, less some that cannot pass the filter.
    fn read(&self, version: &Version, filter: Option<&Expr>, budget: &Budget) -> Result<Streams> {
        // A condition is applied early if its columns need no conversion, since equal rows pass or fail together.
        let reads_alike = |path: &Vec<String>| {
            let type_in =
                |schema: &Schema| Some(schema.fields()[schema.index_of(path.first()?)?].data_type.to_string());
            type_in(&version.schema).is_some_and(|own| Some(own) == type_in(&self.common))
        };
        let conditions = filter.into_iter().flat_map(Expr::conjuncts);
        let early = Expr::all(conditions.filter(|condition| condition.columns().iter().all(reads_alike)));
        let reading =
            Reading::new(&version.schema, version.schema.clone(), early.as_ref(), version.snapshot.matching())?;
        let Version { side, snapshot, names, .. } = version.clone();
        let files = self.files.clone().open(side, snapshot, version.snapshot.version(), budget.clone());
        let opened = files.map(move |file| {
            file.map(|mut file| {
                let renamed =
                    file.constants.drain().filter_map(|(name, value)| Some((names.get(&name)?.clone(), value)));
                file.constants = renamed.collect();
                file
            })
        });
        Ok(reading.streams(Box::new(opened)))
    }

    /// The rows of the one version that has any of its own. They stream through, since nothing can cancel them.
    fn one_side(&self, version: &Version, filter: Option<&Expr>, budget: &Budget) -> Result<Streams> {
        let change_type = Column::constant(&version.side.change_type().into(), &DataType::String, 1, budget)?;
        let streams = self.read(version, filter, budget)?;
        let common = self.common.clone();
        let schema = self.schema.clone();
        let budget = budget.clone();
        let label = move |batch: Batch| {
            let mut batch = reshape(&batch, &common, &budget)?;
            batch.columns.push(change_type.repeat_first(batch.len));
            Ok(Batch { schema: schema.clone(), ..batch })
        };
        Ok(map_batches(streams, Arc::new(label)))
    }

    fn both_sides(&self, filter: Option<&Expr>, budget: &Budget) -> Result<Streams> {
        let mut set = Multiset::new(budget);
        let pack_rows = |batch: &Batch| {
            let mut bytes = Buffer::new(budget);
            let mut ends = Buffer::with_capacity(budget, batch.len)?;
            for row in reshape(batch, &self.common, budget)?.rows() {
                pack_row(&mut bytes, row)?;
                ends.push(bytes.len())?;
            }
            let heap_bytes = 2 * bytes.len() + 8 * ends.len();
            Ok(((bytes, ends), heap_bytes))
        };
        for (version, count) in [(&self.before, -1), (&self.after, 1)] {
            let streams = self.read(version, filter, budget)?;
            let threads = self.options().thread_count();
            let source = RowSource {
                schema: version.schema.clone(),
                streams,
                limit: None,
                threads,
                waits_on_requests: self.options().waits_on_requests,
                budget: budget.clone(),
            };
            source.for_each(pack_rows, |(bytes, ends)| {
                let mut start = 0;
                for &end in ends.iter() {
                    set.add(&bytes[start..end], count)?;
                    start = end;
                }
                Ok(())
            })?;
        }
        let unpacker = Unpacker::new(&self.schema, budget);
        let mut left = Leftovers { remainder: set.finish(), unpacker, row: Buffer::new(budget), repeats: 0 };
        let stream: Stream = Box::new(std::iter::from_fn(move || left.next_batch().transpose()));
        Ok(Box::new(once(Ok(stream))))
    }
}

impl Derived for NetRows {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn budget(&self) -> Result<Budget> {
        let budget = self.after.snapshot.budget()?;
        self.before.snapshot.hold(&budget)?.keep();
        budget.charge(Footprint::of(&self.schema).working_bytes())?.keep();
        Ok(budget)
    }

    fn options(&self) -> &Options {
        self.after.snapshot.options()
    }

    fn streams(&self, wanted: &Schema, filter: Option<&Expr>, budget: &Budget) -> Result<Streams> {
        let predicate = filter.map(|filter| Predicate::new(filter, &self.schema)).transpose()?;
        let streams = match (self.files.has_rows(Side::Before), self.files.has_rows(Side::After)) {
            (true, true) => self.both_sides(filter, budget),
            (true, false) => self.one_side(&self.before, filter, budget),
            (false, _) => self.one_side(&self.after, filter, budget),
        };
        let wanted = wanted.clone();
        let budget = budget.clone();
        let narrow = move |batch: Batch| match &predicate {
            Some(predicate) => reshape(&batch.select(predicate.true_rows(&batch, &budget)?)?, &wanted, &budget),
            None => reshape(&batch, &wanted, &budget),
        };
        Ok(map_batches(streams?, Arc::new(narrow)))
    }
}

/// Whether `to` shows a column that `from` had dropped. A file that they share may then give them different rows.
fn revives_a_column(from: &Snapshot, to: &Snapshot) -> Result<bool> {
    let ids = |snapshot: &Snapshot| {
        let mut ids = HashSet::new();
        for_each_field(snapshot.schema(), &mut |_, field| {
            ids.extend(field.stored_id.map(i32::unsigned_abs));
            Ok(())
        })?;
        Ok::<_, crate::Error>(ids)
    };
    let last_id = from.typed_properties().get(&MAX_COLUMN_ID)?;
    Ok(ids(to)?.difference(&ids(from)?).any(|id| u64::from(*id) <= last_id))
}

/// Leaves out batches that become empty.
fn map_batches(streams: Streams, change: Arc<dyn Fn(Batch) -> Result<Batch> + Send + Sync>) -> Streams {
    Box::new(streams.map(move |stream| {
        let change = change.clone();
        let changed = stream?.map(move |batch| change(batch?));
        Ok(Box::new(changed.filter(|batch| !batch.as_ref().is_ok_and(Batch::is_empty))) as Stream)
    }))
}

/// Turns the rows that did not cancel into batches.
struct Leftovers {
    remainder: Remainder,
    unpacker: Unpacker,
    /// The current row, packed with its type of change, and how many more times it comes.
    row: Buffer<u8>,
    repeats: u64,
}

impl Leftovers {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        loop {
            if self.repeats == 0 {
                let Some((row, count)) = self.remainder.next_item()? else { return self.unpacker.flush() };
                let side = if count < 0 { Side::Before } else { Side::After };
                self.row.clear();
                self.row.extend_from_slice(&row)?;
                pack(&mut self.row, ValueRef::String(side.change_type()))?;
                self.repeats = count.unsigned_abs();
            }
            self.repeats -= 1;
            if let Some(batch) = self.unpacker.push(&mut &self.row[..])? {
                return Ok(Some(batch));
            }
        }
    }
}
