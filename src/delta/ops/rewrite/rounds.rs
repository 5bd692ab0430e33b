//! Finds the files that an operation may touch, and gives them in rounds that fit in memory.

use std::collections::HashMap;

use super::Targets;
use crate::base::budget::Buffer;
use crate::base::meter::Meter;
use crate::base::share;
use crate::delta::action::{Add, Packed, Part};
use crate::delta::file_set::{FileList, Order};
use crate::delta::key_set::Key;
use crate::delta::log::checkpoint::Detail;
use crate::delta::properties::DELETION_VECTORS;
use crate::delta::scan::planner::{Choice, PartitionCache, Planner};
use crate::delta::snapshot::{AddMapper, Snapshot};
use crate::delta::txn::Transaction;
use crate::error::Result;
use crate::expr::Expr;
use crate::query::record_list::Cursor;
use crate::query::sort::Sorter;

/// What a group costs in a hash map, with the table's slack and its growth.
const GROUP_OVERHEAD: usize = 96;

pub(crate) struct Rounds {
    /// The files of the current round.
    pub targets: Targets,
    /// All files, oldest first, so that a rewrite keeps rows in the order of their arrival.
    files: FileList,
    cursor: Cursor,
    /// Whether partition values prove the filter for every row of every file.
    pub all_rows_match: bool,
    /// How much memory the files of a round take before it ends.
    round_bytes: usize,
}

/// What an operation does with the files that its filter leaves.
#[derive(Clone, Copy)]
enum Purpose<'a> {
    /// It may add them again.
    Restate,
    /// It takes rows out of them.
    Mark,
    /// It replaces those that pass a test, and depends on no others.
    Rearrange(&'a (dyn Fn(&Add) -> bool + Sync)),
}

impl Rounds {
    /// The files of an operation that takes out the rows that pass the filter.
    pub fn read_by(txn: &mut Transaction, snapshot: Snapshot, filter: Option<&Expr>) -> Result<Rounds> {
        Rounds::find(txn, snapshot, filter, Purpose::Mark)
    }

    pub(super) fn read_with_statistics(
        txn: &mut Transaction,
        snapshot: Snapshot,
        filter: Option<&Expr>,
    ) -> Result<Rounds> {
        Rounds::find(txn, snapshot, filter, Purpose::Restate)
    }

    /// The files that the filter does not rule out and that `keep` accepts, for an operation that changes no row.
    pub fn to_rearrange(
        txn: &mut Transaction,
        snapshot: Snapshot,
        filter: Option<&Expr>,
        keep: &(dyn Fn(&Add) -> bool + Sync),
    ) -> Result<Rounds> {
        Rounds::find(txn, snapshot, filter, Purpose::Rearrange(keep))
    }

    fn find(txn: &mut Transaction, snapshot: Snapshot, filter: Option<&Expr>, purpose: Purpose<'_>) -> Result<Rounds> {
        let budget = txn.budget.clone();
        let planner = Planner::new(&snapshot, filter, false, &budget)?;
        let all_rows_match = planner.filter.residual.is_none();
        let keeps_statistics = match purpose {
            Purpose::Restate => true,
            // A file that gets a deletion vector is added again.
            Purpose::Mark => !all_rows_match && txn.definition.is_active("deletionVectors", &DELETION_VECTORS)?,
            Purpose::Rearrange(_) => false,
        };
        let choose: AddMapper<PartitionCache, Add<'static>> = &|cache, mut add| {
            if matches!(purpose, Purpose::Rearrange(keep) if !keep(&add)) {
                return Ok(None);
            }
            let Choice::Selected(_) = planner.choose(cache, &add)? else { return Ok(None) };
            if !keeps_statistics && add.deletion_vector.is_none() {
                add.keep_only_count();
            }
            let heap_bytes = add.heap_bytes();
            Ok(Some((add.into_owned(), heap_bytes)))
        };
        let is_read = !matches!(purpose, Purpose::Rearrange(_));
        if is_read {
            txn.reads.filters.push(filter.cloned());
        }
        let mut sorter = Sorter::new(Vec::new(), &budget)?;
        let mut record = Buffer::new(&budget);
        let mut arrivals = 0;
        snapshot.visit_adds(Detail::Full, &budget, choose, &mut |add, _| {
            if is_read {
                txn.reads.add_file(snapshot.root().locate("", &add.path)?.as_str())?;
            }
            arrivals += 1;
            record.clear();
            add.pack(&mut record)?;
            sorter.push(&Order::OldestFirst.key(&add, arrivals), &record)
        })?;
        drop(planner);
        let mut files = FileList::new(&budget);
        sorter.finish(&mut |mut record| files.push(&Add::unpack(&mut record)?))?;
        Ok(Rounds {
            targets: Targets::new(txn, snapshot)?,
            files,
            cursor: Cursor::new(&budget),
            all_rows_match,
            round_bytes: budget.share(share::FILE_ROUND),
        })
    }

    /// Ends a round only at the number of files that is asked for, however much memory they take.
    pub fn keep_together(&mut self) {
        self.round_bytes = usize::MAX;
    }

    /// Moves on to the next files. Returns false if none are left.
    pub fn advance(&mut self) -> Result<bool> {
        Ok(self.advance_by(u64::MAX)? > 0)
    }

    /// Moves on to at most `most` files, and returns their number.
    pub fn advance_by(&mut self, most: u64) -> Result<u64> {
        self.targets.clear()?;
        let mut count = 0;
        while count < most
            && self.targets.heap_bytes() <= self.round_bytes
            && let Some(add) = self.files.next(&mut self.cursor)?
        {
            self.targets.push(add, self.all_rows_match)?;
            count += 1;
        }
        Ok(count)
    }

    pub(super) fn into_targets(mut self) -> Result<Targets> {
        self.keep_together();
        self.advance()?;
        Ok(self.targets)
    }

    /// Before the first round, brings the files of one name together. Returns the size of each group, in their order.
    pub fn group_by(&mut self, name_of: &dyn Fn(&Add) -> Result<String>) -> Result<Buffer<u64>> {
        let budget = &self.targets.budget;
        let mut numbers = HashMap::new();
        let mut meter = Meter::new(budget);
        let mut sizes = Buffer::new(budget);
        let mut sorter = Sorter::new(Vec::new(), budget)?;
        let mut record = Buffer::new(budget);
        self.files.visit(&mut |add| {
            let group = *numbers.entry(Key::of(&name_of(&add)?)).or_insert(sizes.len());
            if group == sizes.len() {
                meter.add(GROUP_OVERHEAD)?;
                sizes.push(0)?;
            }
            sizes[group] += 1;
            record.clear();
            add.pack(&mut record)?;
            sorter.push(&(group as u64).to_be_bytes(), &record)
        })?;
        self.files = FileList::new(budget);
        sorter.finish(&mut |mut record| self.files.push(&Add::unpack(&mut record)?))?;
        Ok(sizes)
    }
}
