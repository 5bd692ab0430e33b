//! The levels and values of a leaf column, as the reader hands them on.

use super::schema::LeafColumn;
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;

/// One leaf column for a run of whole rows. A slot is a value, a null, or an empty list, at some level.
#[derive(Debug)]
pub(crate) struct Slots {
    pub len: usize,
    /// Empty when every slot holds a value.
    pub def: Buffer<u8>,
    /// Empty when the column is in no list.
    pub rep: Buffer<u8>,
    /// The values that are stored in place.
    pub values: Values,
    /// Empty when all values are stored in place. Otherwise one for each value: a key into the dictionary, or `IN_PLACE`.
    pub keys: Buffer<u32>,
    /// The bytes that the keys stand for.
    pub keyed_bytes: usize,
}

/// Stands for the next of the values in place, where a chunk has given up its dictionary midway.
pub(crate) const IN_PLACE: u32 = u32::MAX;

/// How much of some slots has been copied out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Taken {
    pub slots: usize,
    pub bytes: usize,
    present: usize,
    in_place: usize,
}

impl Slots {
    pub fn new(leaf: LeafColumn, budget: &Budget) -> Self {
        let def = Buffer::new(budget);
        let rep = Buffer::new(budget);
        let keys = Buffer::new(budget);
        Slots { len: 0, def, rep, values: leaf.physical.empty_values(budget), keys, keyed_bytes: 0 }
    }

    /// The bytes that the rows would take with every value copied out.
    pub fn heap_bytes(&self) -> usize {
        (self.def.len() + self.rep.len() + 4 * self.keys.len() + self.values.heap_bytes())
            .saturating_add(self.keyed_bytes)
    }

    /// Copies the `rows` rows after those taken. `weigh` gives the bytes that keys stand for.
    pub fn copy_rows(
        &self,
        taken: &mut Taken,
        rows: usize,
        max_def: u8,
        weigh: impl Fn(&[u32]) -> usize,
    ) -> Result<Slots> {
        let mut len = rows;
        if !self.rep.is_empty() {
            let mut row_starts = self.rep[taken.slots..].iter().enumerate().filter(|(_, rep)| **rep == 0);
            len = row_starts.nth(rows).map_or(self.len - taken.slots, |(slot, _)| slot);
        }
        let def = self.def.copy_of(taken.slots..taken.slots + len)?;
        let rep = self.rep.copy_of(taken.slots..taken.slots + len)?;
        let present = if def.is_empty() { len } else { count_level(&def, max_def) };
        let mut keys = self.keys.copy_of(taken.present..taken.present + present)?;
        let in_place = if keys.is_empty() { present } else { keys.iter().filter(|key| **key == IN_PLACE).count() };
        if in_place == present {
            keys.take();
        }
        let values = self.values.copy_of(taken.in_place..taken.in_place + in_place)?;
        let copy = Slots { len, def, rep, values, keyed_bytes: weigh(&keys), keys };
        taken.slots += len;
        taken.bytes = taken.bytes.saturating_add(copy.heap_bytes());
        taken.present += present;
        taken.in_place += in_place;
        Ok(copy)
    }
}

pub(crate) fn count_level(levels: &[u8], level: u8) -> usize {
    count_pairs(levels, levels, |found, _| found == level)
}

/// Counts the pairs of levels, one from each side, that pass a test without branches.
///
/// A block's count fits a byte, which keeps sixteen lanes busy. That measured ten times as fast as `filter().count()`.
#[inline]
pub(crate) fn count_pairs(left: &[u8], right: &[u8], counts: impl Fn(u8, u8) -> bool) -> usize {
    let len = left.len().min(right.len());
    let (left, left_rest) = left[..len].as_chunks::<64>();
    let (right, right_rest) = right[..len].as_chunks::<64>();
    let mut total = 0;
    for (left, right) in left.iter().zip(right) {
        total += usize::from((0..64).fold(0u8, |sum, at| sum + u8::from(counts(left[at], right[at]))));
    }
    total + left_rest.iter().zip(right_rest).filter(|(left, right)| counts(**left, **right)).count()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    proptest::proptest! {
        #[test]
        fn counting_by_blocks_equals_a_plain_loop(left in vec(0..4u8, 0..300), right in vec(0..4u8, 0..300)) {
            let expected = left.iter().zip(&right).filter(|(a, b)| a <= b).count();
            proptest::prop_assert_eq!(super::count_pairs(&left, &right, |a, b| a <= b), expected);
        }
    }
}
