//! The encodings of levels and values within a page.

pub(crate) mod bits;
mod delta;
pub(crate) mod plain;
pub(crate) mod rle;
mod split;

use std::fmt::{self, Display};
use std::ops::Range;

use self::delta::{DeltaByteArrays, DeltaIntegers};
use self::rle::RleDecoder;
use self::split::SplitDecoder;
use super::schema::Physical;
use crate::base::budget::Budget;
use crate::base::values::Values;
use crate::error::{Error, Result, bail, error};

/// An encoding, by its number in the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding(pub i64);

impl Encoding {
    pub const PLAIN: Self = Encoding(0);
    pub const PLAIN_DICTIONARY: Self = Encoding(2);
    pub const RLE: Self = Encoding(3);
    pub const BIT_PACKED: Self = Encoding(4);
    pub const DELTA_BINARY_PACKED: Self = Encoding(5);
    pub const DELTA_LENGTH_BYTE_ARRAY: Self = Encoding(6);
    pub const DELTA_BYTE_ARRAY: Self = Encoding(7);
    pub const RLE_DICTIONARY: Self = Encoding(8);
    pub const BYTE_STREAM_SPLIT: Self = Encoding(9);
    const ALP: Self = Encoding(10);
}

impl Display for Encoding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match *self {
            Encoding::PLAIN => "PLAIN",
            Encoding::PLAIN_DICTIONARY => "PLAIN_DICTIONARY",
            Encoding::RLE => "RLE",
            Encoding::BIT_PACKED => "BIT_PACKED",
            Encoding::DELTA_BINARY_PACKED => "DELTA_BINARY_PACKED",
            Encoding::DELTA_LENGTH_BYTE_ARRAY => "DELTA_LENGTH_BYTE_ARRAY",
            Encoding::DELTA_BYTE_ARRAY => "DELTA_BYTE_ARRAY",
            Encoding::RLE_DICTIONARY => "RLE_DICTIONARY",
            Encoding::BYTE_STREAM_SPLIT => "BYTE_STREAM_SPLIT",
            Encoding::ALP => "ALP",
            Encoding(other) => return write!(out, "number {other}"),
        })
    }
}

#[cold]
pub(crate) fn cut_short() -> Error {
    error!(Corrupt, "the page ends before its values do")
}

/// A position in the values of one page.
#[derive(Debug)]
pub(crate) enum ValueDecoder {
    Plain(Range<usize>),
    Booleans(RleDecoder),
    /// Keys into the dictionary, which the column reader takes as they are.
    Keys(RleDecoder),
    DeltaIntegers(DeltaIntegers),
    DeltaByteArrays(Box<DeltaByteArrays>),
    Split(SplitDecoder),
}

impl ValueDecoder {
    pub fn new(
        page: &[u8],
        mut bytes: Range<usize>,
        encoding: Encoding,
        physical: Physical,
        budget: &Budget,
    ) -> Result<Self> {
        use Physical::*;
        Ok(match (encoding, physical) {
            // A page of nulls may lack even the encoding's header.
            _ if bytes.is_empty() => ValueDecoder::Plain(bytes),
            (Encoding::PLAIN, Boolean) => {
                ValueDecoder::Booleans(RleDecoder::packed(bytes.start, bytes.len() as u64 * 8, 1))
            }
            (Encoding::PLAIN, _) => ValueDecoder::Plain(bytes),
            (Encoding::RLE, Boolean) => ValueDecoder::Booleans(RleDecoder::length_prefixed(page, &mut bytes, 1)?),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, _) => match page[bytes.start] {
                width @ ..=32 => ValueDecoder::Keys(RleDecoder::new(bytes.start + 1..bytes.end, width.into())),
                width => bail!(Corrupt, "dictionary keys are {width} bits wide"),
            },
            (Encoding::DELTA_BINARY_PACKED, Int32 | Int64) => {
                ValueDecoder::DeltaIntegers(DeltaIntegers::new(page, bytes)?)
            }
            (Encoding::DELTA_LENGTH_BYTE_ARRAY, ByteArray) | (Encoding::DELTA_BYTE_ARRAY, ByteArray | Fixed(_)) => {
                let has_prefixes = encoding == Encoding::DELTA_BYTE_ARRAY;
                ValueDecoder::DeltaByteArrays(Box::new(DeltaByteArrays::new(page, bytes, has_prefixes, budget)?))
            }
            (Encoding::BYTE_STREAM_SPLIT, Int32 | Int64 | Float | Double | Fixed(_)) => {
                ValueDecoder::Split(SplitDecoder::new(bytes, physical.width().unwrap_or(0), budget)?)
            }
            _ if encoding.0 <= Encoding::BYTE_STREAM_SPLIT.0 => {
                bail!(Corrupt, "{physical} values cannot have the encoding {encoding}")
            }
            _ => bail!(Unsupported, "the encoding {encoding} is not supported"),
        })
    }

    /// Appends `count` values to `out`, which is of the kind that `physical` decodes to.
    pub fn read(&mut self, page: &[u8], physical: Physical, count: usize, out: &mut Values) -> Result<()> {
        match (self, out) {
            (ValueDecoder::Plain(rest), out) => plain::read(page, rest, physical, count, out),
            (ValueDecoder::Booleans(runs), Values::Boolean(out)) => {
                let mut bits = [0u8; 512];
                (0..count).step_by(bits.len()).try_for_each(|done| {
                    let bits = &mut bits[..(count - done).min(512)];
                    runs.read(page, bits)?;
                    out.extend(bits.iter().map(|&bit| bit != 0))
                })
            }
            (ValueDecoder::DeltaIntegers(integers), Values::Int32(out)) => {
                (0..count).try_for_each(|_| out.push(integers.next(page)? as i32))
            }
            (ValueDecoder::DeltaIntegers(integers), Values::Int64(out)) => {
                (0..count).try_for_each(|_| out.push(integers.next(page)?))
            }
            (ValueDecoder::DeltaByteArrays(arrays), Values::Bytes(out)) => {
                arrays.read(page, physical.width(), count, out)
            }
            (ValueDecoder::Split(streams), out) => streams.read(page, physical, count, out),
            _ => bail!(Corrupt, "the page's encoding does not suit {physical} values"),
        }
    }

    pub fn skip(&mut self, page: &[u8], physical: Physical, count: usize) -> Result<()> {
        match self {
            ValueDecoder::Plain(rest) => plain::skip(page, rest, physical, count),
            ValueDecoder::Booleans(runs) | ValueDecoder::Keys(runs) => runs.skip(page, count),
            ValueDecoder::DeltaIntegers(integers) => (0..count).try_for_each(|_| integers.next(page).map(drop)),
            ValueDecoder::DeltaByteArrays(arrays) => (0..count).try_for_each(|_| arrays.next(page).map(drop)),
            ValueDecoder::Split(streams) => streams.skip(count),
        }
    }
}
