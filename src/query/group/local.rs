//! Groups the rows of one batch, a column at a time.

use std::collections::HashMap;
use std::sync::Arc;

use super::keys::{KeyHasher, KeyTable, home, pack_group_key};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::query::scalars::{column_of, has_nulls, ranks};
use crate::value::column::{Column, Entries, Keys, NULL};
use crate::value::types::DataType;

/// The groups of one batch, numbered in the order of their first rows.
///
/// The rows of a group have equal keys. Two groups may have too, since a dictionary may hold a value twice.
pub(in crate::query) struct LocalGroups {
    /// The group of each row.
    pub of_rows: Arc<Buffer<u32>>,
    /// The first row of each group.
    pub first_rows: Buffer<u32>,
}

impl LocalGroups {
    /// All rows in one group.
    pub fn one(rows: usize, budget: &Budget) -> Result<Self> {
        let of_rows = Buffer::collect(budget, std::iter::repeat_n(0, rows))?;
        Ok(LocalGroups { of_rows: Arc::new(of_rows), first_rows: Buffer::collect(budget, 0..rows.min(1) as u32)? })
    }

    /// Each row in a group of its own.
    pub fn each_row(rows: usize, budget: &Budget) -> Result<Self> {
        let of_rows = Buffer::collect(budget, 0..rows as u32)?;
        Ok(LocalGroups { of_rows: Arc::new(of_rows), first_rows: Buffer::collect(budget, 0..rows as u32)? })
    }

    /// Splits the groups of some rows, which are numbered below `count`, by the values of a column.
    pub fn split(groups: &Buffer<u32>, count: usize, column: &Column, data_type: &DataType) -> Result<Self> {
        let budget = groups.budget();
        let rows = groups.len();
        if let (Keys::Listed(keys), Entries::Leaf(leaf)) = (&column.keys, &*column.entries)
            && (leaf.is_dictionary || 2 * leaf.values.len() <= rows)
        {
            let codes = leaf.values.len() + 1;
            if count.saturating_mul(codes) <= 8 * rows {
                return by_codes(groups, count, keys, codes);
            }
            return by_words(groups, count, &Buffer::collect(budget, keys.iter().map(|&key| key.into()))?);
        }
        if let Keys::Repeated { .. } = column.keys {
            return by_codes(groups, count, &Buffer::collect(budget, std::iter::repeat_n(0, rows))?, 1);
        }
        let Some(ranks) = ranks(column, budget)? else {
            return by_words(groups, count, &number_values(column, data_type, budget)?);
        };
        if !has_nulls(column) {
            return by_words(groups, count, &ranks);
        }
        let apart = (0..rows).map(|row| 2 * groups[row] + u32::from(column.keys.get(row) == NULL));
        by_words(&Buffer::collect(budget, apart)?, 2 * count, &ranks)
    }

    pub fn len(&self) -> usize {
        self.first_rows.len()
    }
}

/// How many rows each of `count` groups has.
pub(in crate::query) fn group_sizes(groups: &Buffer<u32>, count: usize) -> Result<Buffer<i64>> {
    let mut sizes = Buffer::new(groups.budget());
    match sizes.extend_zeroed(count)? {
        [only] => *only = groups.len() as i64,
        sizes => groups.iter().for_each(|&group| sizes[group as usize] += 1),
    }
    Ok(sizes)
}

/// What counts and sums need to know of a batch's groups. It is worked out once for all of them.
pub(in crate::query) struct Members {
    pub sizes: Buffer<i64>,
    /// The rows of each group in turn, if the groups are large. A sum then stays in a register.
    pub by_group: Option<Buffer<u32>>,
    /// The sums so far, by the position of their column, since a mean often comes with one.
    pub sums: HashMap<usize, [Column; 2]>,
}

impl Members {
    pub fn of(groups: &Buffer<u32>, count: usize) -> Result<Members> {
        const LARGE_GROUP: usize = 32;
        let sizes = group_sizes(groups, count)?;
        if count == 1 || count * LARGE_GROUP > groups.len() {
            return Ok(Members { sizes, by_group: None, sums: HashMap::new() });
        }
        let mut end = 0;
        let start = |size: &i64| {
            end += *size as u32;
            end - *size as u32
        };
        let mut next = Buffer::collect(groups.budget(), sizes.iter().map(start))?;
        let mut by_group = Buffer::new(groups.budget());
        let rows = by_group.extend_zeroed(groups.len())?;
        for (row, &group) in groups.iter().enumerate() {
            rows[next[group as usize] as usize] = row as u32;
            next[group as usize] += 1;
        }
        Ok(Members { sizes, by_group: Some(by_group), sums: HashMap::new() })
    }

    pub fn size_column(&self) -> Result<Column> {
        Ok(column_of(Values::Int64(Buffer::collect(self.sizes.budget(), self.sizes.iter().copied())?)))
    }

    /// The rows of each group, if they are listed.
    pub fn rows(&self) -> Option<impl Iterator<Item = &[u32]>> {
        let mut rest = self.by_group.as_deref()?;
        Some(self.sizes.iter().map(move |&size| rest.split_off(..size as usize).unwrap_or_default()))
    }
}

/// Splits groups through a table with a place for each pair of a group and a code. The last code stands for null.
fn by_codes(groups: &Buffer<u32>, count: usize, keys: &[u32], codes: usize) -> Result<LocalGroups> {
    let budget = groups.budget();
    let mut places = Buffer::new(budget);
    let places = places.extend_filled(NULL, count * codes)?;
    let mut first_rows = Buffer::new(budget);
    let firsts = first_rows.room(groups.len().min(places.len()))?;
    let mut of_rows = Buffer::new(budget);
    let numbers = of_rows.extend_zeroed(groups.len())?;
    for (row, ((number, &group), &key)) in numbers.iter_mut().zip(groups.iter()).zip(keys).enumerate() {
        let place = &mut places[group as usize * codes + (key as usize).min(codes - 1)];
        if *place == NULL {
            *place = firsts.len() as u32;
            firsts.push(row as u32);
        }
        *number = *place;
    }
    Ok(LocalGroups { of_rows: Arc::new(of_rows), first_rows })
}

/// Groups words that are in order, as those of a key that the rows were written by often are.
fn by_runs(words: &Buffer<i64>) -> Result<LocalGroups> {
    let mut first_rows = Buffer::new(words.budget());
    let firsts = first_rows.extend_zeroed(words.len() + 1)?;
    let mut of_rows = Buffer::new(words.budget());
    let numbers = of_rows.extend_zeroed(words.len())?;
    let mut group = 0;
    // Writes every row as the first of the next group, which needs no branch.
    for (row, pair) in words.windows(2).enumerate() {
        firsts[group + 1] = row as u32 + 1;
        group += usize::from(pair[0] != pair[1]);
        numbers[row + 1] = group as u32;
    }
    first_rows.truncate(words.len().min(group + 1));
    Ok(LocalGroups { of_rows: Arc::new(of_rows), first_rows })
}

/// Splits groups through a hash table of the pairs of a group and a word that occur.
fn by_words(groups: &Buffer<u32>, count: usize, words: &Buffer<i64>) -> Result<LocalGroups> {
    if count == 1 && words.is_sorted() {
        return by_runs(words);
    }
    let words = &words[..];
    let budget = groups.budget();
    let hasher = KeyHasher::default();
    let mut slots = Buffer::new(budget);
    let slots = slots.extend_filled(NULL, (4 * words.len()).next_power_of_two())?;
    let mut first_rows = Buffer::new(budget);
    let firsts = first_rows.room(words.len())?;
    let mut of_rows = Buffer::new(budget);
    let numbers = of_rows.extend_zeroed(words.len())?;
    for (row, (&group, &word)) in groups.iter().zip(words).enumerate() {
        let mut place = home(hasher.of_pair(group, word), slots.len());
        // A slot holds the first row of a pair.
        numbers[row] = loop {
            if slots[place] == NULL {
                slots[place] = row as u32;
                firsts.push(row as u32);
                break firsts.len() as u32 - 1;
            }
            let first = slots[place] as usize;
            if words[first] == word && groups[first] == group {
                break numbers[first];
            }
            place = (place + 1) & (slots.len() - 1);
        };
    }
    Ok(LocalGroups { of_rows: Arc::new(of_rows), first_rows })
}

/// For each row, a number that only equal values have.
fn number_values(column: &Column, data_type: &DataType, budget: &Budget) -> Result<Buffer<i64>> {
    let hasher = KeyHasher::default();
    let mut table = KeyTable::new(budget);
    let mut key = Buffer::new(budget);
    let mut numbers = Buffer::with_capacity(budget, column.len())?;
    for row in 0..column.len() {
        key.clear();
        pack_group_key(&mut key, column.get(row, data_type))?;
        numbers.push(table.number(&key, hasher.of_bytes(&key), true)?.unwrap_or(NULL).into())?;
    }
    Ok(numbers)
}
