//! Page decompression. Every codec decodes into a buffer of the declared size, so none can be made to expand further.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::base::budget::Budget;
use crate::error::{Result, bail};

/// A codec, by its number in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Codec(pub i64);

impl Codec {
    pub const UNCOMPRESSED: Self = Codec(0);
    pub const SNAPPY: Self = Codec(1);
    const GZIP: Self = Codec(2);
    const BROTLI: Self = Codec(4);
    const LZ4: Self = Codec(5);
    const ZSTD: Self = Codec(6);
    const LZ4_RAW: Self = Codec(7);

    /// Fills exactly all of `out`.
    pub fn decompress(self, input: &[u8], out: &mut [u8], budget: &Budget) -> Result<()> {
        if input.is_empty() && out.is_empty() {
            return Ok(());
        }
        // The most that a decoder keeps beside the output: its window and its tables.
        let working_bytes = match self {
            Codec::ZSTD => zstd_window(input).saturating_mul(2).saturating_add(4 << 20),
            Codec::BROTLI => 20 << 20,
            _ => 0,
        };
        let _working = budget.charge(working_bytes)?;
        let decode: fn(&[u8], &mut [u8]) -> Option<usize> = match self {
            Codec::UNCOMPRESSED => copy,
            Codec::SNAPPY => |input, out| snap::raw::Decoder::new().decompress(input, out).ok(),
            #[cfg(feature = "gzip")]
            Codec::GZIP => gzip,
            #[cfg(feature = "brotli")]
            Codec::BROTLI => brotli,
            #[cfg(feature = "lz4")]
            Codec::LZ4 => |input, out| hadoop_lz4(input, out).or_else(|| lz4(input, out)),
            #[cfg(feature = "lz4")]
            Codec::LZ4_RAW => lz4,
            #[cfg(feature = "zstd")]
            Codec::ZSTD => zstd,
            _ => match self.feature() {
                Some(feature) => {
                    bail!(Unsupported, "the codec {self} needs picodelta built with the feature `{feature}`")
                }
                None => bail!(Unsupported, "the codec {self} is not supported"),
            },
        };
        // The codecs are other people's code, and some of it asserts.
        if catch_unwind(AssertUnwindSafe(|| decode(input, out))).ok().flatten() != Some(out.len()) {
            bail!(Corrupt, "the {self} data is damaged, or does not hold the {} bytes declared", out.len());
        }
        Ok(())
    }

    fn feature(self) -> Option<&'static str> {
        match self {
            Codec::GZIP => Some("gzip"),
            Codec::BROTLI => Some("brotli"),
            Codec::LZ4 | Codec::LZ4_RAW => Some("lz4"),
            Codec::ZSTD => Some("zstd"),
            _ => None,
        }
    }
}

impl Display for Codec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["UNCOMPRESSED", "SNAPPY", "GZIP", "LZO", "BROTLI", "LZ4", "ZSTD", "LZ4_RAW"];
        match usize::try_from(self.0).ok().and_then(|number| names.get(number)) {
            Some(name) => out.write_str(name),
            None => write!(out, "number {}", self.0),
        }
    }
}

/// The history that the decoder will reserve for the first frame. A frame in one segment has its content's size.
fn zstd_window(input: &[u8]) -> usize {
    let [_, _, _, _, descriptor, rest @ ..] = input else { return 0 };
    let declared = match (descriptor & 0x20 != 0, rest) {
        (false, [window, ..]) => (8 + u64::from(window & 7)) << (7 + (window >> 3)),
        _ => {
            let size = rest.iter().skip([0, 1, 2, 4][usize::from(descriptor & 3)]).take(1 << (descriptor >> 6));
            size.rev().fold(0u64, |size, &byte| size << 8 | u64::from(byte)).saturating_add(256)
        }
    };
    usize::try_from(declared).unwrap_or(usize::MAX).max(1 << 20)
}

fn copy(input: &[u8], out: &mut [u8]) -> Option<usize> {
    out.get_mut(..input.len())?.copy_from_slice(input);
    Some(input.len())
}

#[cfg(feature = "zstd-c")]
fn zstd(input: &[u8], out: &mut [u8]) -> Option<usize> {
    zstd_safe::decompress(out, input).ok()
}

#[cfg(all(feature = "zstd", not(feature = "zstd-c")))]
fn zstd(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut decoder = ruzstd::decoding::FrameDecoder::new();
    decoder.set_max_window_size(zstd_window(input) as u64);
    decoder.decode_all(input, out).ok()
}

#[cfg(feature = "lz4")]
fn lz4(input: &[u8], out: &mut [u8]) -> Option<usize> {
    lz4_flex::block::decompress_into(input, out).ok()
}

/// Blocks, each led by its raw size and made of parts that are led by their compressed sizes.
#[cfg(feature = "lz4")]
fn hadoop_lz4(mut input: &[u8], out: &mut [u8]) -> Option<usize> {
    let size = |input: &mut &[u8]| Some(u32::from_be_bytes(input.split_off(..4)?.try_into().ok()?) as usize);
    let mut done = 0usize;
    while !input.is_empty() {
        let end = done.checked_add(size(&mut input)?)?;
        while done < end {
            let len = size(&mut input)?;
            done += lz4(input.split_off(..len)?, out.get_mut(done..end)?)?;
        }
    }
    (done == out.len()).then_some(done)
}

#[cfg(feature = "brotli")]
fn brotli(input: &[u8], out: &mut [u8]) -> Option<usize> {
    use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
    let mut state =
        BrotliState::new_strict(StandardAlloc::default(), StandardAlloc::default(), StandardAlloc::default());
    let mut unread = input.len();
    let mut room = out.len();
    let mut written = 0;
    let result = BrotliDecompressStream(&mut unread, &mut 0, input, &mut room, &mut written, out, &mut 0, &mut state);
    matches!(result, BrotliResult::ResultSuccess).then_some(written)
}

/// One or more members.
#[cfg(feature = "gzip")]
fn gzip(input: &[u8], out: &mut [u8]) -> Option<usize> {
    use std::io::Read;
    let mut decoder = flate2::bufread::MultiGzDecoder::new(input);
    decoder.read_exact(out).ok()?;
    // Reading on checks the last checksum, and shows whether there is more than the page holds.
    let excess = decoder.read(&mut [0]).ok()?;
    Some(out.len() + excess)
}

#[cfg(all(test, feature = "zstd"))]
mod tests {
    use super::*;

    #[test]
    fn zstd_frames_must_fill_the_page_exactly() {
        // A frame of five bytes, in one block that repeats a letter.
        let frame = |letter| [0x28, 0xb5, 0x2f, 0xfd, 0x20, 5, 5 << 3 | 3, 0, 0, letter];
        let decoded = |input: &[u8], len| {
            let mut out = vec![0; len];
            Codec::ZSTD.decompress(input, &mut out, &Budget::default()).ok().map(|()| out)
        };
        let both = [frame(b'a'), frame(b'b')].concat();
        assert_eq!(decoded(&both, 10).unwrap(), b"aaaaabbbbb");
        assert_eq!([decoded(&both, 9), decoded(&both, 11), decoded(&both[..19], 10)], [None, None, None]);
    }
}
