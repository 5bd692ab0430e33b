//! Exact percentiles. They are selected, not sorted, and on disk for a group that outgrows memory.

use super::fold::Fold;
use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::expr::float_rank;
use crate::query::partition::{Partitions, Routing};
use crate::query::scalars::{double_at, ranked_float};
use crate::value::builder::ColumnBuilder;
use crate::value::column::Column;
use crate::value::types::DataType;

/// Numbers go to disk in records of this many.
const BLOCK: usize = 256;
/// Flipping this bit makes a rank's bytes sort as the rank does.
const SIGN: u64 = 1 << 63;

pub(super) struct Percentiles {
    fractions: Vec<f64>,
    /// The bytes that one group may hold.
    group_share: usize,
    budget: Budget,
}

/// The ranks of a group's numbers.
#[derive(Default)]
pub(super) struct Numbers {
    recent: Vec<i64>,
    /// Whole blocks of earlier ones, in one partition.
    spilled: Option<Box<Partitions>>,
}

impl Percentiles {
    pub fn new(fractions: &[f64], share: usize, budget: &Budget) -> Self {
        Percentiles { fractions: fractions.to_vec(), group_share: share / 8, budget: budget.clone() }
    }

    #[cold]
    fn spill(&self, numbers: &mut Numbers) -> Result<()> {
        let spilled = match &mut numbers.spilled {
            Some(spilled) => spilled,
            None => {
                let routing = Routing::Hash { count: 1, splits: 0 };
                numbers.spilled.insert(Box::new(Partitions::new(routing, self.group_share / 4, &self.budget)?))
            }
        };
        for block in numbers.recent.chunks(BLOCK) {
            let bytes: Vec<u8> = block.iter().flat_map(|rank| rank.to_le_bytes()).collect();
            spilled.push(&[], &bytes)?;
        }
        numbers.recent.clear();
        Ok(())
    }
}

impl Fold for Percentiles {
    type State = Numbers;

    #[inline]
    fn add(&mut self, numbers: &mut Numbers, columns: &[Column], row: usize) -> Result<()> {
        numbers.recent.push(float_rank(double_at(&columns[0], row)));
        let len = numbers.recent.len();
        if len.is_multiple_of(BLOCK) && 8 * len >= self.group_share { self.spill(numbers) } else { Ok(()) }
    }

    fn finish(&mut self, mut numbers: Numbers, out: &mut ColumnBuilder) -> Result<()> {
        let count = numbers.len();
        if count == 0 || self.fractions.is_empty() {
            return out.push_null();
        }
        let positions = || self.fractions.iter().map(|fraction| fraction * (count - 1) as f64);
        let mut wanted: Vec<u64> = positions().flat_map(|at| [at.floor() as u64, at.ceil() as u64]).collect();
        wanted.sort_unstable();
        wanted.dedup();
        let ranks = match &numbers.spilled {
            Some(spilled) => select_by_bytes(spilled, &numbers.recent, &wanted)?,
            None => select(&mut numbers.recent, &wanted),
        };
        let number_at = |at: f64| ranked_float(ranks[wanted.partition_point(|&other| other < at as u64)]);
        let is_array = *out.data_type() != DataType::Double;
        let numbers = if is_array { &mut out.children()[0] } else { &mut *out };
        for at in positions() {
            let lower = number_at(at.floor());
            let upper = number_at(at.ceil());
            let is_between = lower.to_bits() != upper.to_bits();
            numbers.push_f64(if is_between { (at.ceil() - at) * lower + (at - at.floor()) * upper } else { lower })?;
        }
        if is_array { out.end_nested() } else { Ok(()) }
    }

    fn heap_bytes(numbers: &Numbers) -> usize {
        8 * numbers.recent.capacity()
    }
}

impl Numbers {
    fn len(&self) -> u64 {
        self.recent.len() as u64 + self.spilled.as_ref().map_or(0, |spilled| spilled.record_count(0) * BLOCK as u64)
    }
}

/// The ranks that would be at these ascending positions if all were sorted.
fn select(ranks: &mut [i64], positions: &[u64]) -> Vec<i64> {
    if positions.len() > 16 {
        ranks.sort_unstable();
        return positions.iter().map(|&at| ranks[at as usize]).collect();
    }
    let mut start = 0;
    let next = |&at: &u64| {
        let found = *ranks[start..].select_nth_unstable(at as usize - start).1;
        start = at as usize + 1;
        found
    };
    positions.iter().map(next).collect()
}

/// Like `select`, in one pass over the ranks for each of their bytes. A pass counts the values of the next byte among
/// the ranks that start as a wanted one is known to.
fn select_by_bytes(spilled: &Partitions, recent: &[i64], positions: &[u64]) -> Result<Vec<i64>> {
    // What each wanted rank starts with, and its position among those that start so.
    let mut prefixes = vec![0u64; positions.len()];
    let mut positions = positions.to_vec();
    for shift in (0..64).step_by(8).rev() {
        let mut counts = Buffer::collect(spilled.budget(), std::iter::repeat_n([0u64; 256], prefixes.len()))?;
        let mut count = |rank: i64| {
            let leading = (rank as u64 ^ SIGN) >> shift;
            let first = prefixes.partition_point(|&prefix| prefix < leading >> 8);
            if prefixes.get(first) == Some(&(leading >> 8)) {
                counts[first][usize::from(leading as u8)] += 1;
            }
        };
        recent.iter().for_each(|&rank| count(rank));
        spilled.read(0, |_, block| {
            block.as_chunks().0.iter().for_each(|bytes| count(i64::from_le_bytes(*bytes)));
            Ok(())
        })?;
        let lengthen = |(&prefix, position): (&u64, &mut u64)| {
            let counts = &counts[prefixes.partition_point(|&other| other < prefix)];
            let mut byte = 0;
            while byte < 255 && counts[byte] <= *position {
                *position -= counts[byte];
                byte += 1;
            }
            prefix << 8 | byte as u64
        };
        prefixes = prefixes.iter().zip(&mut positions).map(lengthen).collect();
    }
    Ok(prefixes.into_iter().map(|rank| (rank ^ SIGN) as i64).collect())
}
