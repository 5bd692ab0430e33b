//! Tests a file against a filter by its partition values and its statistics.

use std::collections::HashMap;
use std::sync::Arc;

use super::filter::ScanFilter;
use crate::base::budget::Budget;
use crate::delta::action::Add;
use crate::delta::snapshot::Snapshot;
use crate::delta::stats::StatsColumns;
use crate::error::Result;
use crate::expr::collation::require_bytewise;
use crate::expr::{Expr, Predicate, Verdict};
use crate::query::project::project_positions;
use crate::value::bounds::Bounds;
use crate::value::owned::Row;

/// A filter, divided into what the log can decide and what is left for the rows. The default passes everything.
#[derive(Default)]
pub(crate) struct SplitFilter {
    /// The conditions that can rule files out.
    pub pushed: Option<Expr>,
    /// All conditions but those on partition columns alone.
    pub residual: Option<Arc<dyn ScanFilter>>,
    /// The columns whose statistics `test` needs.
    pub columns: Arc<StatsColumns>,
    pub test: Option<Box<dyn FileTest>>,
}

pub(crate) trait FileTest: Send + Sync {
    /// Whether the conditions on partition columns alone hold for these values.
    fn admits(&self, partition: &Row, budget: &Budget) -> Result<bool>;

    /// For which of a file's rows the other conditions hold.
    fn verdict(&self, partition: &Row, add: &Add<'_>) -> Verdict;
}

struct Conditions {
    /// The conditions on partition columns alone, bound to those columns. They are evaluated exactly.
    on_partition: Option<Predicate>,
    /// The residual, if bounds can say anything about it.
    on_bounds: Option<Predicate>,
    has_residual: bool,
    sources: HashMap<Vec<usize>, Source>,
    columns: Arc<StatsColumns>,
}

/// Where the bounds of a column come from.
enum Source {
    Partition(usize),
    Stats(usize),
}

pub(super) fn split(filter: &Expr, snapshot: &Snapshot) -> Result<SplitFilter> {
    let schema = snapshot.schema();
    let partitioning = snapshot.partitioning();
    let uses_statistics = !snapshot.options().ignore_statistics;
    if schema.check_supported().is_err() {
        project_positions(schema, Predicate::new(filter, schema)?.paths())?.check_supported()?;
    }
    let places: HashMap<usize, usize> = partitioning.positions.iter().copied().zip(0..).collect();
    let partition_place = |path: &[usize]| places.get(path.first()?).copied();
    let mut exact = Vec::new();
    let mut pushed = Vec::new();
    let mut residual = Vec::new();
    let mut can_prune = false;
    for condition in filter.conjuncts() {
        let bound = Predicate::new(&condition, schema)?;
        require_bytewise(&condition, schema)?;
        let is_exact = bound.paths().iter().all(|path| partition_place(path).is_some());
        if is_exact || (uses_statistics && bound.can_prune_with_statistics()) {
            can_prune |= !is_exact;
            pushed.push(condition.clone());
        }
        if is_exact { exact.push(condition) } else { residual.push(condition) }
    }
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
    let columns = Arc::new(columns);
    let has_residual = residual.is_some();
    let test = Conditions { on_partition, on_bounds, has_residual, sources, columns: columns.clone() };
    Ok(SplitFilter {
        pushed: Expr::all(pushed),
        residual: residual.map(|residual| Arc::new(residual) as _),
        columns,
        test: Some(Box::new(test)),
    })
}

impl FileTest for Conditions {
    fn admits(&self, partition: &Row, budget: &Budget) -> Result<bool> {
        self.on_partition.as_ref().map_or(Ok(true), |predicate| predicate.is_true(partition, budget))
    }

    fn verdict(&self, partition: &Row, add: &Add<'_>) -> Verdict {
        let Some(predicate) = &self.on_bounds else {
            return if self.has_residual { Verdict::Unknown } else { Verdict::AllRows };
        };
        let json = if self.columns.is_empty() { None } else { add.stats.as_ref().map(|stats| stats.json()) };
        let stats = json.as_deref().and_then(|json| self.columns.read(json));
        predicate.verdict(&mut |path| match (self.sources.get(path), &stats) {
            (Some(Source::Partition(place)), _) => Bounds::constant(partition[*place].clone()),
            (Some(Source::Stats(slot)), Some(stats)) => stats.trusted_bounds(*slot),
            _ => Bounds::default(),
        })
    }
}
