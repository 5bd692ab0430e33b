//! A compressed set of row positions.

use std::collections::BTreeMap;
use std::ops::Range;

use super::budget::{Budget, Charge};
use crate::error::Result;

pub(crate) const WORDS: usize = 1024;
const BLOCK_ROWS: u32 = 1 << 16;
/// Beyond this many runs, a bitmap is smaller.
const MOST_RUNS: usize = 2048;
/// A block's share of the tree that holds it.
const BLOCK_OVERHEAD: usize = 96;

/// Positions of rows in one file, counted from 0.
#[derive(Debug)]
pub(crate) struct RowSet {
    /// Keyed by the position's high 48 bits. No block is empty.
    pub(crate) blocks: BTreeMap<u64, Block>,
    len: u64,
    charge: Charge,
}

/// The low 16 bits of the positions that share their high bits.
#[derive(Clone, Debug)]
pub(crate) enum Block {
    /// The first and last position of each run, ascending and not overlapping.
    Runs(Vec<(u16, u16)>),
    Bits(Box<[u64; WORDS]>),
}

impl RowSet {
    pub fn new(budget: &Budget) -> Self {
        RowSet { blocks: BTreeMap::new(), len: 0, charge: Charge::new(budget) }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn contains(&self, row: u64) -> bool {
        self.blocks.get(&(row >> 16)).is_some_and(|block| block.contains(row as u16))
    }

    /// The highest position, to compare with the rows that the file has.
    pub fn last(&self) -> Option<u64> {
        let (high, block) = self.blocks.last_key_value()?;
        Some((high << 16) + u64::from(block.runs_from(0).last()?.end - 1))
    }

    /// The positions from `start` on, ascending.
    pub fn iter_from(&self, start: u64) -> impl Iterator<Item = u64> + '_ {
        self.blocks.range(start >> 16..).flat_map(move |(&high, block)| {
            let from = if high == start >> 16 { u32::from(start as u16) } else { 0 };
            block.runs_from(from).flatten().map(move |low| high << 16 | u64::from(low))
        })
    }

    /// Adds a position, and returns whether it is new.
    pub fn insert(&mut self, row: u64) -> Result<bool> {
        let Some(block) = self.blocks.get_mut(&(row >> 16)) else {
            self.add_block(row >> 16, Block::Runs(vec![(row as u16, row as u16)]))?;
            return Ok(true);
        };
        if block.contains(row as u16) {
            return Ok(false);
        }
        let before = block.heap_bytes();
        block.insert_absent(row as u16);
        self.len += 1;
        if block.heap_bytes() > before {
            self.charge.grow(block.heap_bytes() - before)?;
        }
        Ok(true)
    }

    pub fn union_with(&mut self, other: &RowSet) -> Result<()> {
        other.iter_from(0).try_for_each(|row| self.insert(row).map(drop))
    }

    /// Adds a block. The set must have none at `high` yet.
    pub(crate) fn add_block(&mut self, high: u64, block: Block) -> Result<()> {
        self.charge.grow(BLOCK_OVERHEAD + block.heap_bytes())?;
        self.len += u64::from(block.len());
        self.blocks.insert(high, block);
        Ok(())
    }
}

impl Block {
    pub fn len(&self) -> u32 {
        match self {
            Block::Runs(runs) => runs.iter().map(|&(first, last)| u32::from(last - first) + 1).sum(),
            Block::Bits(words) => words.iter().map(|word| word.count_ones()).sum(),
        }
    }

    fn heap_bytes(&self) -> usize {
        match self {
            Block::Runs(runs) => runs.capacity() * size_of::<(u16, u16)>(),
            Block::Bits(_) => WORDS * size_of::<u64>(),
        }
    }

    fn contains(&self, low: u16) -> bool {
        match self {
            Block::Runs(runs) => runs.get(runs.partition_point(|run| run.1 < low)).is_some_and(|run| run.0 <= low),
            Block::Bits(words) => words[usize::from(low / 64)] >> (low % 64) & 1 == 1,
        }
    }

    /// The stretches of consecutive members from `from` on.
    pub fn runs_from(&self, mut from: u32) -> impl Iterator<Item = Range<u32>> + '_ {
        let mut index = match self {
            Block::Runs(runs) => runs.partition_point(|run| u32::from(run.1) < from),
            Block::Bits(_) => 0,
        };
        std::iter::from_fn(move || {
            let run = match self {
                Block::Runs(runs) => runs.get(index).map(|run| from.max(run.0.into())..u32::from(run.1) + 1)?,
                Block::Bits(words) => {
                    let start = next_bit(words, from, 0)?;
                    start..next_bit(words, start, u64::MAX).unwrap_or(BLOCK_ROWS)
                }
            };
            index += 1;
            from = run.end;
            Some(run)
        })
    }

    pub fn to_bits(&self) -> Box<[u64; WORDS]> {
        let mut words = Box::new([0; WORDS]);
        self.runs_from(0).flatten().for_each(|low| words[low as usize / 64] |= 1 << (low % 64));
        words
    }

    fn insert_absent(&mut self, low: u16) {
        match self {
            Block::Bits(words) => words[usize::from(low / 64)] |= 1 << (low % 64),
            Block::Runs(runs) => {
                let place = runs.partition_point(|run| run.1 < low);
                match runs[..place].last_mut() {
                    Some(before) if before.1 + 1 == low => before.1 = low,
                    _ => runs.insert(place, (low, low)),
                }
                if runs.len() >= MOST_RUNS {
                    *self = Block::Bits(self.to_bits());
                }
            }
        }
    }
}

/// The first bit from `from` on that differs from those of `blank`.
fn next_bit(words: &[u64; WORDS], from: u32, blank: u64) -> Option<u32> {
    let mut index = from / 64;
    let mut word = (words.get(index as usize)? ^ blank) & (u64::MAX << (from % 64));
    while word == 0 {
        index += 1;
        word = words.get(index as usize)? ^ blank;
    }
    Some(index * 64 + word.trailing_zeros())
}
