//! Places rows on a Z-order curve, and copies them in its order.
//!
//! Each value is replaced by its rank in a sample of its column, so every column weighs the same whatever its type and
//! spread. The sample also cuts the curve into ranges for the sort.

use std::cmp::Ordering;

use super::rewrite::{Side, Targets};
use crate::base::budget::Buffer;
use crate::error::Result;
use crate::expr::compare;
use crate::query::project::project_positions;
use crate::query::sort::Sorter;
use crate::value::batch::Batch;
use crate::value::owned::Value;
use crate::value::packed::{Unpacker, pack_row};
use crate::value::types::Schema;
use crate::value::view::{RowRef, ValueRef};

const RANK_BITS: u32 = 16;
pub(super) const MOST_COLUMNS: usize = (u128::BITS / RANK_BITS) as usize;
const MOST_SAMPLES: usize = 1 << 14;
const RANGES: usize = 1024;
/// Strings are ranked by this many bytes, which keeps the sample small.
const RANKED_BYTES: usize = 64;

pub(super) fn copy_sorted(
    targets: &Targets,
    files: &[usize],
    paths: &[Vec<usize>],
    write: &mut dyn FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let budget = &targets.budget;
    let _sample = budget.charge(2 * MOST_SAMPLES * paths.len() * (size_of::<Value>() + RANKED_BYTES))?;
    let sample = sample(targets, files, paths)?;
    let curve = Curve::new(&sample, paths.len());
    let mut sorter = Sorter::new(curve.cuts(sample), budget)?;
    let mut packed = Buffer::new(budget);
    targets.read_rows(files, Side::Unmarked, &mut |piece| {
        for row in piece.batch.rows() {
            let place = curve.place(paths.iter().map(|path| ranked_value(row, path)));
            packed.clear();
            pack_row(&mut packed, row)?;
            sorter.push(&place.to_be_bytes(), &packed)?;
        }
        Ok(())
    })?;
    let mut rows = Unpacker::new(&targets.schema, budget);
    sorter.finish(&mut |mut row| rows.push(&mut row)?.map_or(Ok(()), &mut *write))?;
    rows.flush()?.map_or(Ok(()), write)
}

/// Rows spread evenly over the files, each as its values at the paths.
fn sample(targets: &Targets, files: &[usize], paths: &[Vec<usize>]) -> Result<Vec<Vec<Value>>> {
    // Each column is projected alone, so that its value is found by following first fields.
    let columns = paths
        .iter()
        .map(|path| project_positions(&targets.schema, std::slice::from_ref(path)))
        .collect::<Result<Vec<_>>>()?;
    let reading = targets.reading(Schema::new(columns.iter().flat_map(Schema::fields).cloned()), None)?;
    let paths: Vec<Vec<usize>> =
        paths.iter().enumerate().map(|(at, path)| [vec![at], vec![0; path.len() - 1]].concat()).collect();
    let mut sample = Vec::new();
    let mut stride = 1u64;
    let mut seen = 0u64;
    // Scrambling the row number keeps the sample from falling in step with a pattern in the data.
    let is_drawn = |number: u64, stride: u64| (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24).is_multiple_of(stride);
    let whole = |piece: super::rewrite::Piece| Ok((piece.batch.clone(), piece.batch.heap_bytes()));
    targets.read(files, Side::Unmarked, &reading, &whole, &mut |batch| {
        for row in batch.rows() {
            seen += 1;
            if is_drawn(seen, stride) {
                sample.push((seen, paths.iter().map(|path| ranked_value(row, path)).collect()));
            }
            if sample.len() > MOST_SAMPLES {
                stride *= 2;
                sample.retain(|(number, _)| is_drawn(*number, stride));
            }
        }
        Ok(())
    })?;
    Ok(sample.into_iter().map(|(_, values)| values).collect())
}

fn ranked_value(row: RowRef, path: &[usize]) -> Value {
    let value = path
        .iter()
        .fold(ValueRef::Struct(row), |value, &at| value.as_struct().map_or(ValueRef::Null, |row| row.at(at)));
    match value.as_str().map(str::as_bytes).or(value.as_bytes()) {
        Some(bytes) => Value::Binary(bytes[..bytes.len().min(RANKED_BYTES)].to_vec()),
        None => value.to_value(),
    }
}

fn nulls_first(a: &Value, b: &Value) -> Ordering {
    compare(a, b).unwrap_or_else(|| b.is_null().cmp(&a.is_null()))
}

struct Curve {
    /// Each column's sample, sorted.
    columns: Vec<Vec<Value>>,
}

impl Curve {
    fn new(sample: &[Vec<Value>], width: usize) -> Curve {
        let sorted_column = |at: usize| {
            let mut column: Vec<Value> = sample.iter().map(|row| row[at].clone()).collect();
            column.sort_unstable_by(nulls_first);
            column
        };
        Curve { columns: (0..width).map(sorted_column).collect() }
    }

    /// Sort keys that divide the sample evenly.
    fn cuts(&self, sample: Vec<Vec<Value>>) -> Vec<Box<[u8]>> {
        let mut places: Vec<u128> = sample.into_iter().map(|row| self.place(row.into_iter())).collect();
        places.sort_unstable();
        places.into_iter().step_by(MOST_SAMPLES / RANGES).map(|place| place.to_be_bytes().into()).collect()
    }

    /// Interleaves the bits of the values' ranks.
    fn place(&self, values: impl Iterator<Item = Value>) -> u128 {
        let width = self.columns.len() as u32;
        self.columns.iter().zip(values).fold(0, |place, (sorted, value)| {
            let rank =
                (sorted.partition_point(|other| nulls_first(other, &value).is_lt()) << RANK_BITS) / (sorted.len() + 1);
            (0..RANK_BITS).fold(place << 1, |place, bit| place | (rank as u128 >> bit & 1) << (bit * width))
        })
    }
}
