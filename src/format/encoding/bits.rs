//! Integers packed low bit first.

/// The bits that hold any number up to `max`.
pub(crate) fn width_of(max: u32) -> u32 {
    u32::BITS - max.leading_zeros()
}

/// The number of `width` bits, at most 64, that starts at `bit`. Bits past the end of `bytes` are zero.
#[inline]
pub(crate) fn get(bytes: &[u8], bit: u64, width: u32) -> u64 {
    let rest = bytes.get((bit / 8) as usize..).unwrap_or_default();
    let word = rest.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    (u128::from_le_bytes(word) >> (bit % 8) & ((1 << width) - 1)) as u64
}

/// A number that runs are unpacked into.
pub(crate) trait Unpacked: Copy + Default {
    fn from_bits(bits: u64) -> Self;

    /// Fills as many leading groups as can be done with wide loads, and returns how many.
    fn unpack_groups(bytes: &[u8], width: u32, groups: &mut [[Self; 8]]) -> usize;
}

impl Unpacked for u8 {
    #[inline]
    fn from_bits(bits: u64) -> Self {
        bits as u8
    }

    #[inline]
    fn unpack_groups(bytes: &[u8], width: u32, groups: &mut [[u8; 8]]) -> usize {
        // Three halvings move eight fields of `width` bits into a byte each.
        let low = |bits: u32, lanes: u64| ((1u64 << bits) - 1) * lanes;
        let masks = [low(4 * width, 1), low(2 * width, 0x1_0000_0001), low(width, 0x1_0001_0001_0001)];
        for (index, group) in groups.iter_mut().enumerate() {
            let Some(word) = bytes.get(index * width as usize..).and_then(<[u8]>::first_chunk) else { return index };
            let word = u64::from_le_bytes(*word);
            let word = (word & masks[0]) | (word >> (4 * width) & masks[0]) << 32;
            let word = (word & masks[1]) | (word >> (2 * width) & masks[1]) << 16;
            *group = ((word & masks[2]) | (word >> width & masks[2]) << 8).to_le_bytes();
        }
        groups.len()
    }
}

impl Unpacked for u32 {
    #[inline]
    fn from_bits(bits: u64) -> Self {
        bits as u32
    }

    fn unpack_groups(bytes: &[u8], width: u32, groups: &mut [[u32; 8]]) -> usize {
        macro_rules! by_width {
            ($($width:literal)*) => {
                match width {
                    $($width => unpack_fixed::<$width>(bytes, groups),)*
                    _ => 0,
                }
            };
        }
        // Wider keys would need a dictionary of more than sixteen million entries.
        by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24)
    }
}

fn unpack_fixed<const WIDTH: usize>(bytes: &[u8], groups: &mut [[u32; 8]]) -> usize {
    for (index, group) in groups.iter_mut().enumerate() {
        let Some(packed) = bytes.get(index * WIDTH..).and_then(<[u8]>::first_chunk::<28>) else { return index };
        *group = std::array::from_fn(|lane| {
            let at = lane * WIDTH / 8;
            let shift = lane * WIDTH % 8;
            u32::from_le_bytes([packed[at], packed[at + 1], packed[at + 2], packed[at + 3]]) >> shift
                & ((1 << WIDTH) - 1)
        });
    }
    groups.len()
}

/// Fills `out` with the numbers from the `first` on, in a run that starts at `bytes[0]`.
#[inline]
pub(crate) fn unpack<T: Unpacked>(bytes: &[u8], width: u32, first: u64, out: &mut [T]) {
    let one_by_one = |from: u64, out: &mut [T]| {
        out.iter_mut()
            .zip(from..)
            .for_each(|(slot, at)| *slot = T::from_bits(get(bytes, at * u64::from(width), width)));
    };
    let (head, rest) = out.split_at_mut(((first.wrapping_neg() % 8) as usize).min(out.len()));
    one_by_one(first, head);
    let aligned = first + head.len() as u64;
    let packed = bytes.get((aligned / 8 * u64::from(width)) as usize..).unwrap_or_default();
    let done = 8 * T::unpack_groups(packed, width, rest.as_chunks_mut().0);
    one_by_one(aligned + done as u64, &mut rest[done..]);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn wide_loads_equal_reading_bit_by_bit(bytes in prop::collection::vec(any::<u8>(), 0..200), width in 0..=32u32, first in 0..20u64) {
            let bit = |at: u64| bytes.get(at as usize / 8).map_or(0, |byte| u32::from(byte >> (at % 8) & 1));
            let expected: Vec<u32> = (first..first + 50).map(|n| (0..width).map(|b| bit(n * u64::from(width) + u64::from(b)) << b).sum()).collect();
            let mut keys = [0u32; 50];
            let mut levels = [0u8; 50];
            unpack(&bytes, width, first, &mut keys);
            prop_assert_eq!(&keys[..], &expected);
            if width <= 8 {
                unpack(&bytes, width, first, &mut levels);
                prop_assert_eq!(&levels.map(u32::from)[..], &expected);
            }
        }
    }
}
