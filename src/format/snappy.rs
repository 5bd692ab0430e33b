//! Decodes SNAPPY from input that comes in pieces, which the `snap` crate cannot do for the raw format.

use std::io::{BufRead, BufReader, Read};

/// Fills `out`, and returns how many bytes that took. `None` means damage.
pub(super) fn decompress(input: &mut dyn BufRead, out: &mut [u8]) -> Option<usize> {
    let mut input = BufReader::new(input);
    if declared_len(&mut input)? != out.len() as u64 {
        return None;
    }
    let mut done = 0;
    while let Some(tag) = number(&mut input, 1) {
        let high = tag >> 2;
        if tag & 3 == 0 {
            let len = if high < 60 { high } else { number(&mut input, high - 59)? };
            let literal = out[done..].get_mut(..=len)?;
            input.read_exact(literal).ok()?;
            done += literal.len();
            continue;
        }
        let (len, distance) = match tag & 3 {
            1 => (4 + (high & 7), (high >> 3) << 8 | number(&mut input, 1)?),
            2 => (high + 1, number(&mut input, 2)?),
            _ => (high + 1, number(&mut input, 4)?),
        };
        if distance == 0 || distance > done || len > out.len() - done {
            return None;
        }
        // A copy may run into its own output, so each step takes only what is already there.
        let start = done - distance;
        let end = done + len;
        while done < end {
            let step = (done - start).min(end - done);
            out.copy_within(start..start + step, done);
            done += step;
        }
    }
    Some(done)
}

/// A little-endian number of up to four bytes.
#[inline]
fn number(input: &mut impl Read, width: usize) -> Option<usize> {
    let mut bytes = [0; 4];
    input.read_exact(&mut bytes[..width]).ok()?;
    Some(u32::from_le_bytes(bytes) as usize)
}

fn declared_len(input: &mut impl Read) -> Option<u64> {
    let mut len = 0;
    for shift in (0..35).step_by(7) {
        let byte = number(input, 1)? as u64;
        len |= (byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(len);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn sound_and_damaged_input_decodes_as_in_the_snap_crate(
            runs in vec((vec(any::<u8>(), 1..300), 1..6usize), 0..8),
            flips in vec(any::<(prop::sample::Index, u8)>(), 0..2),
        ) {
            let plain: Vec<u8> = runs.iter().flat_map(|(bytes, times)| bytes.repeat(*times)).collect();
            let mut packed = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
            for (place, bits) in flips {
                *place.get_mut(&mut packed) ^= bits;
            }
            let mut theirs = vec![0; plain.len()];
            let mut ours = vec![0; plain.len()];
            let is_sound = snap::raw::Decoder::new().decompress(&packed, &mut theirs).ok() == Some(plain.len());
            prop_assert_eq!(super::decompress(&mut &packed[..], &mut ours) == Some(plain.len()), is_sound);
            prop_assert!(!is_sound || ours == theirs);
        }
    }
}
