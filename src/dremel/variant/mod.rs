//! The variant binary encoding.

mod decode;

use std::fmt::{self, Display};

use super::text::scalar;
use crate::error::Result;

/// A semi-structured value in the Parquet variant encoding. It displays as JSON.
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

    pub(crate) fn write_json(&self, out: &mut Vec<u8>) {
        VariantRef::from_valid(self.metadata(), self.value()).write_json(out);
    }
}

impl<'a> VariantRef<'a> {
    /// Every variant in a column was validated on its way in.
    pub(crate) fn from_valid(metadata: &'a [u8], value: &'a [u8]) -> Self {
        VariantRef { metadata, value }
    }

    /// An owned copy.
    pub fn to_variant(self) -> Variant {
        Variant { bytes: [self.metadata, self.value].concat().into(), metadata_len: self.metadata.len() as u32 }
    }

    pub(crate) fn write_json(self, out: &mut Vec<u8>) {
        decode::write_json(self.metadata, self.value, out);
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
