//! Estimates the number of distinct values in little memory, by HyperLogLog with Ertl's estimator.

use std::hash::{BuildHasher, Hasher};

use foldhash::quality::FixedState;

use super::fold::Fold;
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::query::group::pack_group_key;
use crate::query::scalars::{integer_at, ranks};
use crate::value::builder::ColumnBuilder;
use crate::value::column::Column;
use crate::value::types::DataType;

/// The same in every run, and so are the estimates. No table is keyed by it, so collisions cost no time.
const HASHER: FixedState = FixedState::with_seed(0);

/// The bits of a register's number that give at most this relative standard error, as far as 0.2%.
pub(super) fn precision_for(error: f64) -> u32 {
    let registers = (1.04 / error).powi(2).min((1 << 18) as f64) as u32;
    registers.next_power_of_two().ilog2().max(14)
}

#[inline]
pub(in crate::query) fn hash_rank(rank: i64) -> u64 {
    HASHER.hash_one(rank)
}

#[inline]
pub(in crate::query) fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = HASHER.build_hasher();
    hasher.write(bytes);
    hasher.finish()
}

/// A hash for each row of a column without nulls.
pub(super) fn hashes(column: &Column, data_type: &DataType, budget: &Budget) -> Result<Buffer<i64>> {
    if let Some(mut ranks) = ranks(column, budget)? {
        ranks.iter_mut().for_each(|rank| *rank = hash_rank(*rank) as i64);
        return Ok(ranks);
    }
    if let Some(texts) = column.values().and_then(Values::byte_view) {
        let hash = |row| hash_bytes(texts.get(column.keys.get(row) as usize)) as i64;
        return Buffer::collect(budget, (0..column.len()).map(hash));
    }
    let mut hashes = Buffer::with_capacity(budget, column.len())?;
    let mut key = Buffer::new(budget);
    for row in 0..column.len() {
        key.clear();
        pack_group_key(&mut key, column.get(row, data_type))?;
        hashes.push(hash_bytes(&key) as i64)?;
    }
    Ok(hashes)
}

/// Notes a hash in registers, whose number is a power of two. Each holds the longest run of zeros among its hashes.
#[inline]
pub(in crate::query) fn note_hash(registers: &mut [u8], hash: u64) {
    let precision = registers.len().trailing_zeros();
    let register = &mut registers[(hash >> (64 - precision)) as usize];
    let zeros = (hash | 1 << (64 - precision)).trailing_zeros();
    *register = (*register).max(zeros as u8 + 1);
}

/// About how many different hashes the registers have seen.
pub(in crate::query) fn estimate(registers: &[u8]) -> u64 {
    let size = registers.len() as f64;
    let mut counts = [0u32; 66];
    registers.iter().for_each(|&register| counts[usize::from(register)] += 1);
    let weight = counts[1..].iter().rev().fold(0.0, |weight, &count| (weight + f64::from(count)) / 2.0);
    // Weighs the empty registers by the series x + x^2 + 2x^4 + 4x^8 ... of their share x.
    let mut power = f64::from(counts[0]) / size;
    let mut series = power;
    let mut factor = 1.0;
    for _ in 0..64 {
        power *= power;
        series += factor * power;
        factor *= 2.0;
    }
    (size * size / (2.0 * std::f64::consts::LN_2) / (weight + size * series)).round() as u64
}

pub(super) struct CountDistinct {
    pub precision: u32,
}

pub(super) enum Sketch {
    /// The hashes in order, while they take less room than registers.
    Few(Vec<u64>),
    Registers(Box<[u8]>),
}

impl Default for Sketch {
    fn default() -> Self {
        Sketch::Few(Vec::new())
    }
}

impl Fold for CountDistinct {
    type State = Sketch;

    #[inline]
    fn add(&mut self, sketch: &mut Sketch, columns: &[Column], row: usize) -> Result<()> {
        let hash = integer_at(&columns[0], row) as u64;
        match sketch {
            Sketch::Registers(registers) => note_hash(registers, hash),
            Sketch::Few(hashes) => {
                let Err(place) = hashes.binary_search(&hash) else { return Ok(()) };
                hashes.insert(place, hash);
                if 8 * hashes.len() >= 1 << self.precision {
                    let mut registers = vec![0; 1 << self.precision];
                    hashes.iter().for_each(|&hash| note_hash(&mut registers, hash));
                    *sketch = Sketch::Registers(registers.into());
                }
            }
        }
        Ok(())
    }

    fn finish(&mut self, sketch: Sketch, out: &mut ColumnBuilder) -> Result<()> {
        match sketch {
            Sketch::Few(hashes) => out.push_i64(hashes.len() as i64),
            Sketch::Registers(registers) => out.push_i64(estimate(&registers) as i64),
        }
    }

    fn heap_bytes(sketch: &Sketch) -> usize {
        match sketch {
            Sketch::Few(hashes) => 8 * hashes.capacity(),
            Sketch::Registers(registers) => registers.len(),
        }
    }
}
