//! The variant binary encoding.

pub(crate) mod decode;
pub(crate) mod encode;
pub(crate) mod layout;
#[cfg(test)]
mod tests;
pub(crate) mod writer;

use std::fmt::{self, Display};
use std::str::FromStr;

use super::text::scalar;
use crate::base::options::Options;
use crate::error::{Error, Result};
use crate::json::scanner::Scanner;

/// A semi-structured value in the Parquet variant encoding. It parses from JSON and displays as JSON.
///
/// ```
/// let variant: picodelta::Variant = r#"{"price": 12.50, "id": 7}"#.parse()?;
/// assert_eq!(variant.to_string(), r#"{"id":7,"price":12.50}"#);
/// # Ok::<(), picodelta::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Variant {
    /// The metadata, then the value.
    bytes: Box<[u8]>,
    metadata_len: u32,
}

/// A [`Variant`] borrowed from a [`Batch`](crate::Batch).
#[derive(Clone, Copy)]
pub struct VariantRef<'a> {
    metadata: &'a [u8],
    value: &'a [u8],
}

impl Variant {
    /// Checks and copies an encoded variant.
    pub fn new(metadata: &[u8], value: &[u8]) -> Result<Variant> {
        decode::validate(metadata, value)?;
        Ok(VariantRef::from_valid(metadata, value).to_variant())
    }

    /// The encoded dictionary of field names.
    pub fn metadata(&self) -> &[u8] {
        &self.bytes[..self.metadata_len as usize]
    }

    /// The encoded value.
    pub fn value(&self) -> &[u8] {
        &self.bytes[self.metadata_len as usize..]
    }
}

/// Numbers keep their exact digits where a decimal can hold them.
impl FromStr for Variant {
    type Err = Error;

    fn from_str(json: &str) -> Result<Variant> {
        let mut json = Scanner::new(json.as_bytes());
        let variant = encode::VariantEncoder::new(&Options::new().budget()).encode(&mut json)?.to_variant();
        json.end().map(|()| variant)
    }
}

impl<'a> VariantRef<'a> {
    /// Every variant in a column was validated on its way in.
    pub(crate) fn from_valid(metadata: &'a [u8], value: &'a [u8]) -> Self {
        VariantRef { metadata, value }
    }

    /// The encoded dictionary of field names.
    pub fn metadata(self) -> &'a [u8] {
        self.metadata
    }

    /// The encoded value.
    pub fn value(self) -> &'a [u8] {
        self.value
    }

    /// The metadata and the value.
    pub(crate) fn parts(self) -> [&'a [u8]; 2] {
        [self.metadata, self.value]
    }

    /// An owned copy.
    pub fn to_variant(self) -> Variant {
        Variant { bytes: [self.metadata, self.value].concat().into(), metadata_len: self.metadata.len() as u32 }
    }

    pub(crate) fn write_json(self, out: &mut Vec<u8>) {
        self.write_json_start(out, usize::MAX);
    }

    /// Stops soon after `out` has `most` bytes, which must be 32 or more. Only those bytes are right.
    pub(crate) fn write_json_start(self, out: &mut Vec<u8>, most: usize) {
        decode::write_json(self.metadata, self.value, out, most);
    }
}

impl Display for VariantRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&scalar::to_text(|text| self.write_json(text)))
    }
}

impl Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&VariantRef::from_valid(self.metadata(), self.value()), out)
    }
}

impl fmt::Debug for VariantRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, out)
    }
}

impl fmt::Debug for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, out)
    }
}
