//! Decides from one add whether its file can hold a row that matches a filter.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::plan::ScanFile;
use crate::base::budget::{Budget, Charge};
use crate::delta::action::{Add, TextMap};
use crate::delta::define::collations::require_bytewise;
use crate::delta::log::checkpoint::Detail;
use crate::delta::snapshot::Snapshot;
use crate::delta::stats::{StatsColumns, count_records};
use crate::error::{Context, Result, excerpt};
use crate::expr::{Expr, Predicate, Verdict};
use crate::query::project::project_positions;
use crate::value::bounds::Bounds;
use crate::value::owned::Row;

pub(crate) enum Choice {
    SkippedByPartition,
    SkippedByStats,
    Selected(ScanFile),
}

pub(crate) struct Planner<'a> {
    snapshot: &'a Snapshot,
    with_row_counts: bool,
    pub pushed: Option<Expr>,
    pub residual: Option<Expr>,
    /// The conditions on partition columns alone, bound to those columns. They are evaluated exactly.
    on_partition: Option<Predicate>,
    /// The residual, if bounds can say anything about it.
    on_bounds: Option<Predicate>,
    sources: HashMap<Vec<usize>, Source>,
    columns: StatsColumns,
    partitions: Mutex<Charge>,
}

/// Where the bounds of a column come from.
enum Source {
    Partition(usize),
    Stats(usize),
}

/// The partitions that one thread has met, by their text: their values, unless the filter rules them out.
#[derive(Default)]
pub(crate) struct PartitionCache {
    known: HashMap<Box<[u8]>, Option<Arc<Row>>>,
    key: Vec<u8>,
}

impl<'a> Planner<'a> {
    pub fn new(snapshot: &'a Snapshot, filter: Option<&Expr>, with_row_counts: bool, budget: &Budget) -> Result<Self> {
        let schema = snapshot.schema();
        let partitioning = snapshot.partitioning();
        let uses_statistics = !snapshot.options().ignore_statistics;
        if let Some(filter) = filter
            && schema.check_supported().is_err()
        {
            project_positions(schema, Predicate::new(filter, schema)?.paths())?.check_supported()?;
        }
        let places: HashMap<usize, usize> = partitioning.positions.iter().copied().zip(0..).collect();
        let partition_place = |path: &[usize]| places.get(path.first()?).copied();
        let mut exact = Vec::new();
        let mut pushed = Vec::new();
        let mut residual = Vec::new();
        let mut can_prune = false;
        for condition in filter.map(Expr::conjuncts).unwrap_or_default() {
            let bound = Predicate::new(&condition, schema)?;
            require_bytewise(&condition, schema)?;
            let is_exact = bound.paths().iter().all(|path| partition_place(path).is_some());
            if is_exact || (uses_statistics && bound.can_prune_with_statistics()) {
                can_prune |= !is_exact;
                pushed.push(condition.clone());
            }
            if is_exact { exact.push(condition) } else { residual.push(condition) }
        }
        let pushed = Expr::all(pushed);
        let residual = Expr::all(residual);
        let on_partition = Expr::all(exact).map(|exact| Predicate::new(&exact, &partitioning.schema)).transpose()?;
        let on_bounds = match &residual {
            Some(residual) if can_prune => Some(Predicate::new(residual, schema)?),
            _ => None,
        };
        let mut sources = HashMap::new();
        let mut columns = StatsColumns::default();
        for path in on_bounds.iter().flat_map(Predicate::paths) {
            if let Some(place) = partition_place(path) {
                sources.insert(path.clone(), Source::Partition(place));
            } else if let Some(slot) = columns.want(schema, path) {
                sources.insert(path.clone(), Source::Stats(slot));
            }
        }
        let partitions = Mutex::new(Charge::new(budget));
        Ok(Planner {
            snapshot,
            with_row_counts: with_row_counts && uses_statistics,
            pushed,
            residual,
            on_partition,
            on_bounds,
            sources,
            columns,
            partitions,
        })
    }

    /// The least that `choose` needs of an add.
    pub fn detail(&self) -> Detail<'_> {
        if self.with_row_counts || !self.columns.is_empty() {
            Detail::Stats(&self.columns.names)
        } else {
            Detail::Files
        }
    }

    pub fn choose(&self, cache: &mut PartitionCache, add: &Add<'_>) -> Result<Choice> {
        let partition = self.partition(cache, &add.partition_values).at(|| format!("file `{}`", excerpt(&add.path)))?;
        let Some(partition) = partition else { return Ok(Choice::SkippedByPartition) };
        let all_rows_match = match self.on_bounds.as_ref().map(|predicate| self.verdict(predicate, &partition, add)) {
            Some(Verdict::NoRows) => return Ok(Choice::SkippedByStats),
            Some(verdict) => matches!(verdict, Verdict::AllRows),
            None => self.residual.is_none(),
        };
        let mut file = ScanFile::new(self.snapshot.root(), add, partition)?;
        file.all_rows_match = all_rows_match;
        if self.with_row_counts {
            // A count of 0 is left for the footer to confirm: it is more often a placeholder than an empty file.
            file.records = add.stats.as_ref().and_then(count_records).filter(|records| *records > 0);
        }
        Ok(Choice::Selected(file))
    }

    /// The charge for the partition values that the chosen files share.
    pub fn into_charge(self) -> Charge {
        self.partitions.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn verdict(&self, predicate: &Predicate, partition: &Row, add: &Add<'_>) -> Verdict {
        let json = if self.columns.is_empty() { None } else { add.stats.as_ref().map(|stats| stats.json()) };
        let stats = json.as_deref().and_then(|json| self.columns.read(json));
        predicate.verdict(&mut |path| match (self.sources.get(path), &stats) {
            (Some(Source::Partition(place)), _) => Bounds::constant(partition[*place].clone()),
            (Some(Source::Stats(slot)), Some(stats)) => stats.trusted_bounds(*slot),
            _ => Bounds::default(),
        })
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
        let values = self.snapshot.partitioning().parse(texts)?;
        let heap_bytes = 160 + 2 * cache.key.len() + size_of_val(values.values());
        self.partitions.lock().unwrap_or_else(PoisonError::into_inner).grow(heap_bytes)?;
        let matches = match &self.on_partition {
            Some(predicate) => predicate.is_true(&values)?,
            None => true,
        };
        let partition = if matches { Some(Arc::new(values)) } else { None };
        cache.known.insert(cache.key.as_slice().into(), partition.clone());
        Ok(partition)
    }
}
