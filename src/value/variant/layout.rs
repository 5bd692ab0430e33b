//! Where the parts of an encoded variant lie. Every access is checked, and costs the same however large the value.

use crate::error::{Error, Result, bail, error};

/// The deepest nesting of objects and arrays, which bounds recursion.
pub(crate) const MAX_NESTING: usize = 256;

pub(crate) const PRIMITIVE: u8 = 0;
pub(crate) const SHORT_STRING: u8 = 1;
pub(crate) const OBJECT: u8 = 2;
pub(crate) const ARRAY: u8 = 3;

/// The ids of the primitive types.
pub(crate) mod id {
    pub const NULL: u8 = 0;
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const INT8: u8 = 3;
    pub const INT16: u8 = 4;
    pub const INT32: u8 = 5;
    pub const INT64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const DECIMAL4: u8 = 8;
    pub const DECIMAL8: u8 = 9;
    pub const DECIMAL16: u8 = 10;
    pub const DATE: u8 = 11;
    pub const TIMESTAMP: u8 = 12;
    pub const TIMESTAMP_NTZ: u8 = 13;
    pub const FLOAT: u8 = 14;
    pub const BINARY: u8 = 15;
    pub const STRING: u8 = 16;
    pub const TIME: u8 = 17;
    pub const TIMESTAMP_NANOS: u8 = 18;
    pub const TIMESTAMP_NTZ_NANOS: u8 = 19;
    pub const UUID: u8 = 20;
}

#[cold]
pub(crate) fn malformed(fault: &str) -> Error {
    error!(Corrupt, "a variant is malformed: {fault}")
}

fn take<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes.split_off(..len).ok_or_else(|| malformed("it is cut short"))
}

fn unsigned(bytes: &[u8]) -> usize {
    bytes.iter().rev().fold(0, |n, &byte| n << 8 | usize::from(byte))
}

/// Little-endian numbers of one width.
#[derive(Clone, Copy)]
struct Numbers<'a> {
    bytes: &'a [u8],
    width: usize,
}

impl<'a> Numbers<'a> {
    fn take(bytes: &mut &'a [u8], count: usize, width: u8) -> Result<Self> {
        Ok(Numbers { bytes: take(bytes, count.saturating_mul(width.into()))?, width: width.into() })
    }

    /// The index must be below the count.
    fn get(self, index: usize) -> usize {
        unsigned(&self.bytes[index * self.width..][..self.width])
    }
}

/// The field names of one variant.
#[derive(Clone, Copy)]
pub(crate) struct Dictionary<'a> {
    pub len: usize,
    offsets: Numbers<'a>,
    names: &'a [u8],
}

impl<'a> Dictionary<'a> {
    pub fn parse(mut metadata: &'a [u8]) -> Result<Self> {
        let header = take(&mut metadata, 1)?[0];
        if header & 15 != 1 {
            bail!(Unsupported, "a variant has version {}, and only version 1 is supported", header & 15);
        }
        let width = (header >> 6) + 1;
        let len = unsigned(take(&mut metadata, width.into())?);
        // The specification's own examples leave out the one offset of an empty dictionary.
        let offsets = Numbers::take(&mut metadata, len.saturating_add(usize::from(len > 0)), width)?;
        let names = take(&mut metadata, if len > 0 { offsets.get(len) } else { 0 })?;
        Ok(Dictionary { len, offsets, names })
    }

    pub fn name(&self, id: usize) -> Result<&'a [u8]> {
        if id >= self.len {
            return Err(malformed("a field id is not in its dictionary"));
        }
        let name = self.names.get(self.offsets.get(id)..self.offsets.get(id + 1));
        name.ok_or_else(|| malformed("the offsets of its dictionary are out of order"))
    }
}

pub(crate) enum Encoded<'a> {
    /// A type id and its payload, without any length prefix.
    Primitive(u8, &'a [u8]),
    Object(Items<'a>),
    Array(Items<'a>),
}

pub(crate) struct Items<'a> {
    pub len: usize,
    ids: Numbers<'a>,
    offsets: Numbers<'a>,
    pub data: &'a [u8],
}

impl<'a> Items<'a> {
    fn take(bytes: &mut &'a [u8], is_large: bool, id_width: u8, offset_width: u8) -> Result<Self> {
        let len = unsigned(take(bytes, if is_large { 4 } else { 1 })?);
        let ids = Numbers::take(bytes, len, id_width)?;
        let offsets = Numbers::take(bytes, len.saturating_add(1), offset_width)?;
        Ok(Items { len, ids, offsets, data: take(bytes, offsets.get(len))? })
    }

    pub fn id(&self, index: usize) -> usize {
        self.ids.get(index)
    }

    /// The bytes that start with an item.
    pub fn item(&self, index: usize) -> &'a [u8] {
        self.data.get(self.offsets.get(index)..).unwrap_or_default()
    }
}

impl<'a> Encoded<'a> {
    /// The value that starts `value`, and its size.
    pub fn parse(value: &'a [u8]) -> Result<(Self, usize)> {
        let rest = &mut { value };
        let first = take(rest, 1)?[0];
        let header = first >> 2;
        let node = match first & 3 {
            SHORT_STRING => Encoded::Primitive(id::STRING, take(rest, header.into())?),
            OBJECT => Encoded::Object(Items::take(rest, header & 16 != 0, (header >> 2 & 3) + 1, (header & 3) + 1)?),
            ARRAY => Encoded::Array(Items::take(rest, header & 4 != 0, 0, (header & 3) + 1)?),
            _ => {
                let len = match header {
                    id::NULL | id::TRUE | id::FALSE => 0,
                    id::INT8 => 1,
                    id::INT16 => 2,
                    id::INT32 | id::DATE | id::FLOAT => 4,
                    id::DECIMAL4 => 5,
                    id::DECIMAL8 => 9,
                    id::UUID => 16,
                    id::DECIMAL16 => 17,
                    id::BINARY | id::STRING => unsigned(take(rest, 4)?),
                    ..id::UUID => 8,
                    _ => bail!(Corrupt, "a variant is malformed: it has the unknown primitive type {header}"),
                };
                Encoded::Primitive(header, take(rest, len)?)
            }
        };
        Ok((node, value.len() - rest.len()))
    }
}
