//! Counts the distinct values of a column, and finds the most common, in memory that does not depend on their length.

use std::cmp::Reverse;

use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::query::aggregate::sketch::{estimate, hash_bytes, hash_rank, note_hash};
use crate::query::group::{KeyHasher, KeyTable, pack_group_key};
use crate::query::scalars::ranks;
use crate::value::column::Column;
use crate::value::types::DataType;
use crate::value::view::ValueRef;

/// The first this many distinct values are counted exactly.
const MOST_COUNTED: usize = 10_000;
const MOST_COMMON: usize = 10;
/// This many give a standard error of 0.4%.
const REGISTERS: usize = 1 << 16;
const BUCKETS: usize = 1 << 13;
/// A value's text is cut after this many characters.
const LONGEST_TEXT: usize = 1000;

pub(super) struct Tally {
    /// A short scalar's key is its rank. Any other value's is a hash, and the table's own hash adds 32 random bits.
    table: KeyTable,
    hasher: KeyHasher,
    counts: Buffer<u64>,
    /// The most common of the counted values, best first.
    leaders: Vec<Leader>,
    /// A sketch of the values that are not counted. It is empty until there is one.
    registers: Buffer<u8>,
    /// How often those occur, summed by hash. None of them is more common than the fullest bucket.
    buckets: Buffer<u64>,
}

struct Leader {
    number: usize,
    text: String,
}

impl Tally {
    pub fn new(budget: &Budget) -> Self {
        Tally {
            table: KeyTable::new(budget),
            hasher: KeyHasher::default(),
            counts: Buffer::new(budget),
            leaders: Vec::new(),
            registers: Buffer::new(budget),
            buckets: Buffer::new(budget),
        }
    }

    /// Adds a column without nulls. Each row occurs as often as `weights` says, or once if that is empty.
    pub fn add(&mut self, column: &Column, data_type: &DataType, weights: &[i64]) -> Result<()> {
        let budget = self.counts.budget().clone();
        let ranks = ranks(column, &budget)?;
        let texts = column.values().and_then(Values::byte_view);
        let mut packed = Buffer::new(&budget);
        for row in 0..column.len() {
            let (key, place, hash) = match (&ranks, texts) {
                (Some(ranks), _) => (ranks[row] as u64, self.hasher.of_pair(0, ranks[row]), hash_rank(ranks[row])),
                (_, Some(texts)) => self.fingerprint(texts.get(column.keys.get(row) as usize)),
                _ => {
                    packed.clear();
                    pack_group_key(&mut packed, column.get(row, data_type))?;
                    self.fingerprint(&packed)
                }
            };
            let weight = weights.get(row).map_or(1, |&weight| weight as u64);
            let Some(number) = self.table.number(&key.to_le_bytes(), place, self.counts.len() < MOST_COUNTED)? else {
                self.add_uncounted(hash, weight)?;
                continue;
            };
            let number = number as usize;
            if number == self.counts.len() {
                self.counts.push(0)?;
            }
            self.counts[number] += weight;
            if self.leaders.get(MOST_COMMON - 1).is_none_or(|last| self.standing(number) <= self.standing(last.number))
            {
                self.promote(number, column.get(row, data_type));
            }
        }
        Ok(())
    }

    /// The key, the table's hash and the sketch's hash of a long value.
    #[inline]
    fn fingerprint(&self, bytes: &[u8]) -> (u64, u32, u64) {
        let hash = hash_bytes(bytes);
        (hash, self.hasher.of_bytes(bytes), hash)
    }

    #[inline]
    fn add_uncounted(&mut self, hash: u64, weight: u64) -> Result<()> {
        if self.registers.is_empty() {
            self.registers.extend_zeroed(REGISTERS)?;
            self.buckets.extend_zeroed(BUCKETS)?;
        }
        note_hash(&mut self.registers, hash);
        self.buckets[hash as usize % BUCKETS] += weight;
        Ok(())
    }

    /// Orders values from the most common, and equally common ones as they first occurred.
    #[inline]
    fn standing(&self, number: usize) -> (Reverse<u64>, usize) {
        (Reverse(self.counts[number]), number)
    }

    /// Moves a value whose count has risen to its place among the leaders.
    fn promote(&mut self, number: usize, value: ValueRef) {
        let mut place = self.leaders.iter().position(|leader| leader.number == number).unwrap_or_else(|| {
            self.leaders.truncate(MOST_COMMON - 1);
            self.leaders.push(Leader { number, text: text_of(value) });
            self.leaders.len() - 1
        });
        while place > 0 && self.standing(number) < self.standing(self.leaders[place - 1].number) {
            self.leaders.swap(place, place - 1);
            place -= 1;
        }
    }

    pub fn distinct(&self) -> u64 {
        let uncounted = if self.registers.is_empty() { 0 } else { estimate(&self.registers).max(1) };
        self.counts.len() as u64 + uncounted
    }

    /// The most common values with their exact counts. It leaves out those that an uncounted value could outnumber.
    pub fn top(&self) -> impl Iterator<Item = (&str, u64)> {
        let uncertain = self.buckets.iter().copied().max().unwrap_or(0);
        let counted = self.leaders.iter().map(|leader| (leader.text.as_str(), self.counts[leader.number]));
        counted.filter(move |(_, count)| *count > uncertain)
    }

    /// The bytes of the leaders' texts, which are in no buffer.
    pub fn text_bytes(&self) -> usize {
        self.leaders.iter().map(|leader| 2 * size_of::<Leader>() + leader.text.capacity()).sum()
    }

    pub fn heap_bytes(&self) -> usize {
        (KeyTable::OVERHEAD + 24) * self.counts.len() + self.registers.len() + 8 * self.buckets.len()
    }
}

/// The start of a value's text. Both zeros are `0.0`, since they are counted as one.
pub(super) fn text_of(value: ValueRef) -> String {
    let value = if value.as_f64() == Some(0.0) { ValueRef::Double(0.0) } else { value };
    let text = format!("{value:.0$}", LONGEST_TEXT + 1);
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
