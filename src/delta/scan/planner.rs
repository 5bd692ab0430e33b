//! Decides from one add whether its file can hold a row that matches a filter.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::file_test::SplitFilter;
use super::filter::ScanFilter;
use super::plan::ScanFile;
use crate::base::budget::{Budget, Charge};
use crate::delta::action::{Add, TextMap};
use crate::delta::log::checkpoint::Detail;
use crate::delta::snapshot::Snapshot;
use crate::delta::stats::count_records;
use crate::error::{Context, Result, excerpt};
use crate::expr::{Expr, Verdict};
use crate::value::owned::Row;

pub(crate) enum Choice {
    SkippedByPartition,
    SkippedByStats,
    Selected(ScanFile),
}

pub(crate) struct Planner<'a> {
    snapshot: &'a Snapshot,
    with_row_counts: bool,
    pub filter: SplitFilter,
    partitions: Mutex<Partitions>,
    budget: Budget,
}

/// Partitions by their text: their values, unless the filter rules them out.
type Known = HashMap<Box<[u8]>, Option<Arc<Row>>>;

/// What one thread may keep of the partitions that it has met, so as to find them without a lock.
const RECENT_BYTES: usize = 64 << 10;

/// All the partitions that have been met.
struct Partitions {
    known: Known,
    charge: Charge,
}

/// The partitions that one thread has met lately.
#[derive(Default)]
pub(crate) struct PartitionCache {
    known: Known,
    bytes: usize,
    key: Vec<u8>,
}

impl<'a> Planner<'a> {
    pub fn new(snapshot: &'a Snapshot, filter: Option<&Expr>, with_row_counts: bool, budget: &Budget) -> Result<Self> {
        Planner::of_scan(snapshot, filter.map(|filter| filter as _), with_row_counts, budget)
    }

    pub fn of_scan(
        snapshot: &'a Snapshot,
        filter: Option<&dyn ScanFilter>,
        with_row_counts: bool,
        budget: &Budget,
    ) -> Result<Self> {
        let filter = match filter {
            Some(filter) => filter.for_files(snapshot)?,
            None => SplitFilter::default(),
        };
        let with_row_counts = with_row_counts && !snapshot.options().ignore_statistics;
        Ok(Planner {
            snapshot,
            with_row_counts,
            filter,
            partitions: Mutex::new(Partitions { known: Known::default(), charge: Charge::new(budget) }),
            budget: budget.clone(),
        })
    }

    /// The least that `choose` needs of an add.
    pub fn detail(&self) -> Detail<'_> {
        if self.with_row_counts || !self.filter.columns.is_empty() {
            Detail::Stats(&self.filter.columns.names)
        } else {
            Detail::Files
        }
    }

    pub fn choose(&self, cache: &mut PartitionCache, add: &Add<'_>) -> Result<Choice> {
        let partition = self.partition(cache, &add.partition_values).at(|| format!("file `{}`", excerpt(&add.path)))?;
        let Some(partition) = partition else { return Ok(Choice::SkippedByPartition) };
        let verdict = self.filter.test.as_ref().map_or(Verdict::AllRows, |test| test.verdict(&partition, add));
        if verdict == Verdict::NoRows {
            return Ok(Choice::SkippedByStats);
        }
        let mut file = ScanFile::new(self.snapshot.root(), add, partition)?;
        file.all_rows_match = verdict == Verdict::AllRows;
        if self.with_row_counts {
            // A count of 0 is left for the footer to confirm: it is more often a placeholder than an empty file.
            file.records = add.stats.as_ref().and_then(count_records).filter(|records| *records > 0);
        }
        Ok(Choice::Selected(file))
    }

    /// The filter, and the charge for the partition values that the chosen files share.
    pub fn finish(self) -> (SplitFilter, Charge) {
        (self.filter, self.partitions.into_inner().unwrap_or_else(PoisonError::into_inner).charge)
    }

    fn partition(&self, cache: &mut PartitionCache, texts: &TextMap<'_>) -> Result<Option<Arc<Row>>> {
        cache.key.clear();
        for text in texts.iter().flat_map(|(key, value)| [key, value.unwrap_or_default()]) {
            cache.key.extend_from_slice(text.as_bytes());
            // No UTF-8 holds this byte.
            cache.key.push(0xff);
        }
        if let Some(known) = cache.known.get(&*cache.key) {
            return Ok(known.clone());
        }
        let partition = self.shared_partition(&cache.key, texts)?;
        cache.bytes += 64 + cache.key.len();
        if cache.bytes > RECENT_BYTES {
            cache.known.clear();
            cache.bytes = 0;
        } else {
            cache.known.insert(cache.key.as_slice().into(), partition.clone());
        }
        Ok(partition)
    }

    fn shared_partition(&self, key: &[u8], texts: &TextMap<'_>) -> Result<Option<Arc<Row>>> {
        let partitions = || self.partitions.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = partitions().known.get(key) {
            return Ok(known.clone());
        }
        let values = self.snapshot.partitioning().parse(texts)?;
        let charge = self.budget.charge(160 + 2 * key.len() + size_of_val(values.values()))?;
        let matches = match &self.filter.test {
            Some(test) => test.admits(&values, &self.budget)?,
            None => true,
        };
        let partition = if matches { Some(Arc::new(values)) } else { None };
        let mut partitions = partitions();
        // Another thread may have met the same partition meanwhile.
        if let Some(known) = partitions.known.get(key) {
            return Ok(known.clone());
        }
        partitions.known.insert(key.into(), partition.clone());
        partitions.charge.absorb(charge);
        Ok(partition)
    }
}
