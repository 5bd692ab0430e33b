//! The statistics of written values.

use std::cmp::Ordering;

use byteorder::{ByteOrder, LittleEndian};

use crate::format::schema::Physical;

/// Longer bounds of byte arrays are cut.
const LONGEST_BOUND: usize = 64;

/// The statistics of a page, a chunk or a file. Fixed-length values are decimals, and so signed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extremes {
    /// Plain-encoded without a length, and never NaN. `None` if there is no such value.
    pub min: Option<Vec<u8>>,
    /// Also `None` if nothing short is above the greatest value.
    pub max: Option<Vec<u8>>,
    /// Whether a bound was cut, and so need not be a value.
    pub is_cut: bool,
    pub nulls: u64,
    pub nans: u64,
}

impl Extremes {
    /// The bounds and the NaN count of plain-encoded values, with booleans a byte each.
    pub(super) fn of(plain: &[u8], physical: Physical, is_text: bool) -> Extremes {
        match physical {
            Physical::Boolean => of_numbers(plain.iter().copied(), u8::to_le_bytes),
            Physical::Int32 => {
                of_numbers(plain.as_chunks().0.iter().map(|bytes| i32::from_le_bytes(*bytes)), i32::to_le_bytes)
            }
            Physical::Int64 => {
                of_numbers(plain.as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes)), i64::to_le_bytes)
            }
            Physical::Float => {
                let values = plain.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes).into());
                of_floats(values, |value| (value as f32).to_le_bytes())
            }
            Physical::Double => {
                of_floats(plain.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)), f64::to_le_bytes)
            }
            Physical::Fixed(width) => {
                let values = || plain.chunks_exact(width as usize);
                let min = values().min_by(|a, b| compare(a, b, physical));
                let max = values().max_by(|a, b| compare(a, b, physical));
                Extremes { min: min.map(<[u8]>::to_vec), max: max.map(<[u8]>::to_vec), ..Extremes::default() }
            }
            Physical::ByteArray => of_byte_arrays(plain, is_text),
            Physical::Int96 => Extremes::default(),
        }
    }

    /// The bytes of the bounds, with the allocator's overhead.
    pub(super) fn heap_bytes(&self) -> usize {
        self.min.iter().chain(&self.max).map(|bound| bound.capacity() + 24).sum()
    }

    pub(super) fn merge(&mut self, other: &Extremes, physical: Physical) {
        self.nulls += other.nulls;
        self.nans += other.nans;
        self.is_cut |= other.is_cut;
        let Some(other_min) = &other.min else { return };
        let Some(min) = &mut self.min else {
            self.min = other.min.clone();
            self.max = other.max.clone();
            return;
        };
        if compare(other_min, min, physical).is_lt() {
            min.clone_from(other_min);
        }
        // A missing maximum is above every other.
        if let Some(max) = &self.max
            && other.max.as_ref().is_none_or(|other_max| compare(other_max, max, physical).is_gt())
        {
            self.max.clone_from(&other.max);
        }
    }
}

fn compare(a: &[u8], b: &[u8], physical: Physical) -> Ordering {
    match physical {
        Physical::Int32 => LittleEndian::read_i32(a).cmp(&LittleEndian::read_i32(b)),
        Physical::Int64 => LittleEndian::read_i64(a).cmp(&LittleEndian::read_i64(b)),
        Physical::Float => LittleEndian::read_f32(a).total_cmp(&LittleEndian::read_f32(b)),
        Physical::Double => LittleEndian::read_f64(a).total_cmp(&LittleEndian::read_f64(b)),
        Physical::Fixed(_) => (a[0] as i8).cmp(&(b[0] as i8)).then_with(|| a.cmp(b)),
        _ => a.cmp(b),
    }
}

fn of_numbers<T: Ord + Copy, const N: usize>(mut values: impl Iterator<Item = T>, bytes: fn(T) -> [u8; N]) -> Extremes {
    let Some(first) = values.next() else { return Extremes::default() };
    let (min, max) = values.fold((first, first), |(min, max), value| (min.min(value), max.max(value)));
    Extremes { min: Some(bytes(min).to_vec()), max: Some(bytes(max).to_vec()), ..Extremes::default() }
}

fn of_floats<const N: usize>(values: impl Iterator<Item = f64>, bytes: fn(f64) -> [u8; N]) -> Extremes {
    let mut min = f64::INFINITY;
    let mut max = f64::NEG_INFINITY;
    let mut nans = 0;
    for value in values {
        min = if value < min { value } else { min };
        max = if value > max { value } else { max };
        nans += u64::from(value.is_nan());
    }
    // A bound of zero must cover both signs.
    let bound = |value: f64, zero: f64| (min <= max).then(|| bytes(if value == 0.0 { zero } else { value }).to_vec());
    Extremes { min: bound(min, -0.0), max: bound(max, 0.0), nans, ..Extremes::default() }
}

fn of_byte_arrays(mut plain: &[u8], is_text: bool) -> Extremes {
    let mut values = std::iter::from_fn(|| {
        let len = LittleEndian::read_u32(plain.split_off(..4)?);
        plain.split_off(..len as usize)
    });
    let Some(first) = values.next() else { return Extremes::default() };
    let mut min = first;
    let mut max = first;
    for value in values {
        // The first byte settles most comparisons without a call.
        if value.first() <= min.first() && value < min {
            min = value;
        } else if value.first() >= max.first() && value > max {
            max = value;
        }
    }
    Extremes {
        min: Some(prefix(min, is_text).to_vec()),
        max: if max.len() <= LONGEST_BOUND { Some(max.to_vec()) } else { successor(prefix(max, is_text), is_text) },
        is_cut: min.len().max(max.len()) > LONGEST_BOUND,
        ..Extremes::default()
    }
}

/// The first `LONGEST_BOUND` bytes at most. Text is cut between characters.
fn prefix(value: &[u8], is_text: bool) -> &[u8] {
    let is_boundary = |end: &usize| !is_text || value.get(*end).is_none_or(|byte| byte & 0xc0 != 0x80);
    &value[..(0..=value.len().min(LONGEST_BOUND)).rfind(is_boundary).unwrap_or(0)]
}

/// A short value above everything that starts with `prefix`.
fn successor(prefix: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if !is_text {
        let last = prefix.iter().rposition(|byte| *byte < u8::MAX)?;
        return Some([&prefix[..last], &[prefix[last] + 1]].concat());
    }
    let mut text = str::from_utf8(prefix).ok()?.to_owned();
    let raised = std::iter::from_fn(|| text.pop()).find_map(|last| (last..=char::MAX).nth(1))?;
    text.push(raised);
    Some(text.into_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_text(text: &str) -> Extremes {
        Extremes::of(&[&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat(), Physical::ByteArray, true)
    }

    #[test]
    fn long_text_is_cut_at_a_character_and_still_bounds_the_value() {
        for text in ["€".repeat(30), format!("a{}", "\u{10ffff}".repeat(30)), "\u{d7ff}".repeat(30)] {
            let Extremes { min, max, .. } = of_text(&text);
            let [min, max] = [min, max].map(|bound| String::from_utf8(bound.unwrap()).unwrap());
            assert!(min <= text && text < max && max.len() <= 68);
        }
    }

    #[test]
    fn a_value_with_no_short_upper_bound_leaves_the_whole_column_without_one() {
        let mut merged = of_text("a");
        merged.merge(&of_text(&"\u{10ffff}".repeat(30)), Physical::ByteArray);
        merged.merge(&of_text("b"), Physical::ByteArray);
        assert_eq!((merged.min, merged.max), (Some(b"a".to_vec()), None));
    }

    #[test]
    fn float_bounds_leave_out_nan_and_cover_both_zeros() {
        let found = Extremes::of(&[f64::NAN, 0.0].map(f64::to_le_bytes).concat(), Physical::Double, false);
        assert_eq!(found.min.unwrap(), (-0.0f64).to_le_bytes());
        assert_eq!((found.max.unwrap(), found.nans), (0.0f64.to_le_bytes().to_vec(), 1));
    }
}
