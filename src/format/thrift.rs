//! Thrift's compact protocol over a slice.
//!
//! The crate's stock reader allocates whatever length the input declares. This one checks every length against the
//! bytes left, borrows strings, and skips without building values.

use byteorder::{ByteOrder, LittleEndian};
use thrift::protocol::{
    TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TMessageIdentifier, TSetIdentifier,
    TStructIdentifier, TType,
};
use thrift::{ProtocolErrorKind, new_protocol_error};

use crate::base::varint;
use crate::error::{Error, ErrorKind, Result, bail, error};

const MAX_NESTING: usize = 32;

impl From<thrift::Error> for Error {
    fn from(error: thrift::Error) -> Self {
        match error {
            thrift::Error::Protocol(error) => error!(Corrupt, "{}", error.message),
            other => error!(Corrupt, "{other}"),
        }
    }
}

#[cold]
fn invalid<T>(what: &str) -> thrift::Result<T> {
    Err(new_protocol_error(ProtocolErrorKind::InvalidData, format!("the metadata has {what}")))
}

pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
    /// Field ids are written as differences, so each open struct remembers its last.
    last_ids: [i16; MAX_NESTING],
    depth: usize,
    /// A bool field keeps its value in its header.
    pending_bool: Option<bool>,
    /// The wire type of the value that comes next.
    next_type: TType,
    ran_out: bool,
}

impl<'a> Reader<'a> {
    /// Starts at a struct.
    pub fn new(bytes: &'a [u8]) -> Self {
        let last_ids = [0; MAX_NESTING];
        let next_type = TType::Struct;
        Reader { bytes, position: 0, last_ids, depth: 0, pending_bool: None, next_type, ran_out: false }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// Whether an error came from reaching the end, so that more bytes might cure it.
    pub fn ran_out(&self) -> bool {
        self.ran_out
    }

    /// Reads a struct, calling `field` with each id. A field that `field` leaves unread is skipped.
    #[inline]
    pub fn fields(&mut self, mut field: impl FnMut(&mut Self, i16) -> Result<()>) -> Result<()> {
        self.expect(TType::Struct)?;
        self.read_struct_begin()?;
        while let TFieldIdentifier { id: Some(id), field_type, .. } = self.read_field_begin()? {
            self.next_type = field_type;
            field(self, id)?;
            self.skip_unread()?;
        }
        Ok(self.read_struct_end()?)
    }

    /// Reads a list, calling `item` for each element. An element that `item` leaves unread is skipped.
    #[inline]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(TType::List)?;
        let list = self.read_list_begin()?;
        for _ in 0..list.size {
            self.next_type = list.element_type;
            item(self)?;
            self.skip_unread()?;
        }
        Ok(())
    }

    /// Reads a value that the file can do without. One of another type or shape is left unread, as if it were absent.
    #[inline]
    pub fn optional<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        let start = (self.position, self.depth, self.pending_bool, self.next_type);
        match read(self) {
            Err(error) if error.kind() == ErrorKind::Corrupt && !self.ran_out => {
                (self.position, self.depth, self.pending_bool, self.next_type) = start;
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// The id of the field that a union has.
    pub fn tag(&mut self) -> Result<i16> {
        let mut tag = 0;
        self.fields(|_, id| {
            tag = id;
            Ok(())
        })?;
        Ok(tag)
    }

    pub fn bool(&mut self) -> Result<bool> {
        self.expect(TType::Bool)?;
        Ok(self.read_bool()?)
    }

    /// An integer of any width.
    #[inline]
    pub fn integer(&mut self) -> Result<i64> {
        Ok(match std::mem::replace(&mut self.next_type, TType::Stop) {
            TType::I08 => self.read_i8()?.into(),
            TType::I16 => self.read_i16()?.into(),
            TType::I32 => self.read_i32()?.into(),
            TType::I64 => self.read_i64()?,
            _ => invalid("a field of the wrong type")?,
        })
    }

    /// A count, size or offset.
    #[inline]
    pub fn size(&mut self) -> Result<u64> {
        let value = self.integer()?;
        u64::try_from(value).map_err(|_| error!(Corrupt, "the metadata has the negative size {value}"))
    }

    /// An optional count or offset, which some writers set to a negative number when they do not know it.
    pub fn known_size(&mut self) -> Result<Option<u64>> {
        Ok(self.optional(Reader::integer)?.and_then(|value| u64::try_from(value).ok()))
    }

    pub fn binary(&mut self) -> Result<&'a [u8]> {
        self.expect(TType::String)?;
        Ok(self.borrow_bytes()?)
    }

    #[inline]
    fn expect(&mut self, wanted: TType) -> Result<()> {
        if std::mem::replace(&mut self.next_type, TType::Stop) != wanted {
            bail!(Corrupt, "the metadata has a field of the wrong type");
        }
        Ok(())
    }

    #[inline]
    fn skip_unread(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.next_type, TType::Stop) {
            TType::Stop => Ok(()),
            unread => Ok(self.skip(unread)?),
        }
    }

    #[cold]
    fn cut_short<T>(&mut self) -> thrift::Result<T> {
        self.ran_out = true;
        invalid("a length that runs past its end")
    }

    #[inline]
    fn take(&mut self, len: u64) -> thrift::Result<&'a [u8]> {
        let Some(taken) = usize::try_from(len).ok().and_then(|len| self.bytes[self.position..].get(..len)) else {
            return self.cut_short();
        };
        self.position += taken.len();
        Ok(taken)
    }

    #[inline]
    fn varint(&mut self) -> thrift::Result<u64> {
        match varint::read(self.bytes, &mut self.position) {
            Some(value) => Ok(value),
            None if self.position >= self.bytes.len() => self.cut_short(),
            None => invalid("an overlong number"),
        }
    }

    #[inline]
    fn signed<T: TryFrom<i64>>(&mut self) -> thrift::Result<T> {
        T::try_from(varint::unzigzag(self.varint()?)).or_else(|_| invalid("a number too wide for its type"))
    }

    fn borrow_bytes(&mut self) -> thrift::Result<&'a [u8]> {
        let len = self.varint()?;
        self.take(len)
    }

    /// Refuses a count above the bytes left, since every element takes at least one.
    fn element_count(&mut self, count: u64) -> thrift::Result<i32> {
        match i32::try_from(count) {
            Ok(count) if count as usize <= self.bytes.len() - self.position => Ok(count),
            _ => self.cut_short(),
        }
    }
}

#[inline]
fn wire_type(code: u8) -> thrift::Result<TType> {
    use TType::*;
    let types = [Stop, Bool, Bool, I08, I16, I32, I64, Double, String, List, Set, Map, Struct, Uuid];
    match types.get(usize::from(code)) {
        Some(found) => Ok(*found),
        None => invalid("an unknown wire type"),
    }
}

impl TInputProtocol for Reader<'_> {
    fn read_message_begin(&mut self) -> thrift::Result<TMessageIdentifier> {
        invalid("a message, which Parquet does not use")
    }

    fn read_message_end(&mut self) -> thrift::Result<()> {
        Ok(())
    }

    #[inline]
    fn read_struct_begin(&mut self) -> thrift::Result<Option<TStructIdentifier>> {
        if self.depth + 1 >= MAX_NESTING {
            return invalid("structs nested too deeply");
        }
        self.depth += 1;
        self.last_ids[self.depth] = 0;
        Ok(None)
    }

    #[inline]
    fn read_struct_end(&mut self) -> thrift::Result<()> {
        self.depth = self.depth.saturating_sub(1);
        Ok(())
    }

    #[inline]
    fn read_field_begin(&mut self) -> thrift::Result<TFieldIdentifier> {
        let header = self.read_byte()?;
        let field_type = wire_type(header & 15)?;
        if field_type == TType::Stop {
            return Ok(TFieldIdentifier { name: None, field_type, id: None });
        }
        let id = match header >> 4 {
            0 => self.read_i16()?,
            step => self.last_ids[self.depth].wrapping_add(step.into()),
        };
        self.last_ids[self.depth] = id;
        self.pending_bool = (field_type == TType::Bool).then_some(header & 15 == 1);
        Ok(TFieldIdentifier { name: None, field_type, id: Some(id) })
    }

    fn read_field_end(&mut self) -> thrift::Result<()> {
        Ok(())
    }

    fn read_bool(&mut self) -> thrift::Result<bool> {
        match self.pending_bool.take() {
            Some(value) => Ok(value),
            None => Ok(self.read_byte()? == 1),
        }
    }

    fn read_bytes(&mut self) -> thrift::Result<Vec<u8>> {
        self.borrow_bytes().map(<[u8]>::to_vec)
    }

    fn read_i8(&mut self) -> thrift::Result<i8> {
        Ok(self.read_byte()? as i8)
    }

    fn read_i16(&mut self) -> thrift::Result<i16> {
        self.signed()
    }

    fn read_i32(&mut self) -> thrift::Result<i32> {
        self.signed()
    }

    fn read_i64(&mut self) -> thrift::Result<i64> {
        self.signed()
    }

    fn read_double(&mut self) -> thrift::Result<f64> {
        self.take(8).map(LittleEndian::read_f64)
    }

    fn read_uuid(&mut self) -> thrift::Result<uuid::Uuid> {
        self.take(16).map(|bytes| uuid::Uuid::from_u128(byteorder::BigEndian::read_u128(bytes)))
    }

    fn read_string(&mut self) -> thrift::Result<String> {
        String::from_utf8(self.read_bytes()?).or_else(|_| invalid("a string that is not UTF-8"))
    }

    fn read_list_begin(&mut self) -> thrift::Result<TListIdentifier> {
        let header = self.read_byte()?;
        let count = if header >> 4 == 15 { self.varint()? } else { u64::from(header >> 4) };
        match wire_type(header & 15)? {
            TType::Stop if count > 0 => invalid("a list of no type"),
            element_type => Ok(TListIdentifier::new(element_type, self.element_count(count)?)),
        }
    }

    fn read_list_end(&mut self) -> thrift::Result<()> {
        Ok(())
    }

    fn read_set_begin(&mut self) -> thrift::Result<TSetIdentifier> {
        self.read_list_begin().map(|list| TSetIdentifier::new(list.element_type, list.size))
    }

    fn read_set_end(&mut self) -> thrift::Result<()> {
        Ok(())
    }

    fn read_map_begin(&mut self) -> thrift::Result<TMapIdentifier> {
        let count = self.varint()?;
        let types = if count == 0 { 0 } else { self.read_byte()? };
        Ok(TMapIdentifier::new(wire_type(types >> 4)?, wire_type(types & 15)?, self.element_count(count)?))
    }

    fn read_map_end(&mut self) -> thrift::Result<()> {
        Ok(())
    }

    #[inline]
    fn read_byte(&mut self) -> thrift::Result<u8> {
        self.take(1).map(|bytes| bytes[0])
    }

    fn skip_till_depth(&mut self, field_type: TType, depth: i8) -> thrift::Result<()> {
        match field_type {
            _ if depth == 0 => invalid("values nested too deeply"),
            TType::Bool => self.read_bool().map(drop),
            TType::I08 => self.take(1).map(drop),
            TType::I16 | TType::I32 | TType::I64 => self.varint().map(drop),
            TType::Double => self.take(8).map(drop),
            TType::Uuid => self.take(16).map(drop),
            TType::String => self.borrow_bytes().map(drop),
            TType::List | TType::Set => {
                let list = self.read_list_begin()?;
                for _ in 0..list.size {
                    self.skip_till_depth(list.element_type, depth - 1)?;
                }
                Ok(())
            }
            TType::Map => {
                let map = self.read_map_begin()?;
                for _ in 0..map.size {
                    self.skip_till_depth(map.key_type.unwrap_or(TType::Stop), depth - 1)?;
                    self.skip_till_depth(map.value_type.unwrap_or(TType::Stop), depth - 1)?;
                }
                Ok(())
            }
            TType::Struct => {
                self.read_struct_begin()?;
                while let TFieldIdentifier { id: Some(_), field_type, .. } = self.read_field_begin()? {
                    self.skip_till_depth(field_type, depth - 1)?;
                }
                self.read_struct_end()
            }
            _ => invalid("a value of no type"),
        }
    }
}

/// The value of a field that the format requires.
pub(crate) fn required<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| error!(Corrupt, "the metadata lacks the required field `{name}`"))
}
