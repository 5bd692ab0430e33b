//! Encodes the hybrid of run-length encoding and bit packing.

use crate::base::varint;

/// The longest packed run whose header is one byte, which is all that some readers expect.
const LONGEST_PACKED: usize = 63 * 8;

/// The most bytes that `write_runs` appends.
pub(super) fn max_len(count: usize, width: u32) -> usize {
    count.div_ceil(8) * (width as usize + 2) + 16
}

/// Every value must fit `width` bits, from 1 to 32.
pub(super) fn write_runs<T: Copy + PartialEq + Into<u32>>(out: &mut Vec<u8>, mut values: &[T], width: u32) {
    let is_uniform = |group: &[T; 8]| group.iter().fold(true, |same, value| same & (*value == group[0]));
    while let Some(&first) = values.first() {
        let groups = values.as_chunks::<8>().0;
        let len = if groups.first().is_some_and(is_uniform) {
            let whole = 8 * groups.iter().take_while(|group| **group == [first; 8]).count();
            let len = whole + values[whole..].iter().take_while(|value| **value == first).count();
            varint::write(out, (len as u64) << 1);
            out.extend_from_slice(&first.into().to_le_bytes()[..width.div_ceil(8) as usize]);
            len
        } else {
            let until_run = groups.iter().take(LONGEST_PACKED / 8).position(is_uniform);
            let len = until_run.map_or(values.len().min(LONGEST_PACKED), |groups| 8 * groups);
            out.push((len.div_ceil(8) as u8) << 1 | 1);
            write_packed(out, &values[..len], width);
            len
        };
        values = &values[len..];
    }
}

/// Packs low bit first, and pads to a multiple of eight values.
pub(super) fn write_packed<T: Copy + Into<u32>>(out: &mut Vec<u8>, values: &[T], width: u32) {
    let start = out.len();
    let len = values.len().div_ceil(8) * width as usize;
    out.resize(start + len + 8, 0);
    match width {
        ..=7 => pack::<8, T>(&mut out[start..], values, width),
        8..=14 => pack::<4, T>(&mut out[start..], values, width),
        15..=28 => pack::<2, T>(&mut out[start..], values, width),
        _ => pack::<1, T>(&mut out[start..], values, width),
    }
    out.truncate(start + len);
}

/// Packs `N` values a step, which must fill at most 56 bits.
/// Each step stores the whole word and moves on by its full bytes, without a branch.
fn pack<const N: usize, T: Copy + Into<u32>>(out: &mut [u8], values: &[T], width: u32) {
    let join = |group: &[T]| group.iter().rfold(0, |bits, &value| bits << width | u64::from(value.into()));
    let (groups, rest) = values.as_chunks::<N>();
    let mut word = 0u64;
    let mut filled = 0;
    let mut at = 0;
    for group in groups {
        word |= join(group) << filled;
        filled += N as u32 * width;
        out[at..at + 8].copy_from_slice(&word.to_le_bytes());
        word >>= filled & !7;
        at += filled as usize / 8;
        filled &= 7;
    }
    out[at..at + 8].copy_from_slice(&(word | join(rest) << filled).to_le_bytes());
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::encoding::rle::RleDecoder;

    #[test]
    fn packing_matches_the_example_of_the_specification() {
        let mut out = Vec::new();
        write_runs(&mut out, &[0u8, 1, 2, 3, 4, 5, 6, 7], 3);
        assert_eq!(out, [0x03, 0b1000_1000, 0b1100_0110, 0b1111_1010]);
    }

    proptest! {
        #[test]
        fn runs_read_back(runs in prop::collection::vec((any::<u32>(), prop_oneof![1..3usize, 1..40usize]), 0..300), width in 1..=32u32) {
            let values: Vec<u32> = runs.iter().flat_map(|&(value, len)| vec![value >> (32 - width); len]).collect();
            let mut bytes = Vec::new();
            let mut read = vec![0; values.len()];
            write_runs(&mut bytes, &values, width);
            prop_assert!(bytes.len() <= max_len(values.len(), width));
            RleDecoder::new(0..bytes.len(), width).read(&bytes, &mut read).unwrap();
            prop_assert_eq!(read, values);
        }
    }
}
