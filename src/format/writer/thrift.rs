//! A terse front for the `thrift` crate's compact writer that keeps its begin and end calls paired.

use thrift::protocol::{
    TCompactOutputProtocol, TFieldIdentifier, TListIdentifier, TOutputProtocol, TStructIdentifier, TType,
};

use crate::error::{Result, error};

pub(super) struct Writer<'a>(TCompactOutputProtocol<&'a mut Vec<u8>>);

/// Appends the struct whose fields `fields` writes.
pub(super) fn write_struct(out: &mut Vec<u8>, fields: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
    Writer(TCompactOutputProtocol::new(out)).struct_item(fields)
}

impl Writer<'_> {
    fn begin(&mut self, id: i16, field_type: TType) -> Result<&mut Self> {
        self.0.write_field_begin(&TFieldIdentifier { name: None, field_type, id: Some(id) })?;
        Ok(self)
    }

    pub fn bool(&mut self, id: i16, value: bool) -> Result<()> {
        self.begin(id, TType::Bool)?.bool_item(value)
    }

    pub fn i8(&mut self, id: i16, value: i8) -> Result<()> {
        Ok(self.begin(id, TType::I08)?.0.write_i8(value)?)
    }

    pub fn i32(&mut self, id: i16, value: i64) -> Result<()> {
        self.begin(id, TType::I32)?.i32_item(value)
    }

    pub fn i64(&mut self, id: i16, value: u64) -> Result<()> {
        self.begin(id, TType::I64)?.i64_item(value)
    }

    pub fn binary(&mut self, id: i16, value: &[u8]) -> Result<()> {
        self.begin(id, TType::String)?.binary_item(value)
    }

    pub fn structure(&mut self, id: i16, fields: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.begin(id, TType::Struct)?.struct_item(fields)
    }

    /// The member of a union that has no fields.
    pub fn tag(&mut self, id: i16) -> Result<()> {
        self.structure(id, |_| Ok(()))
    }

    /// Starts a list. Exactly `len` items of that type must follow.
    pub fn begin_list(&mut self, id: i16, element_type: TType, len: usize) -> Result<()> {
        let size = narrow(len as i64)?;
        Ok(self.begin(id, TType::List)?.0.write_list_begin(&TListIdentifier { element_type, size })?)
    }

    pub fn list<T>(
        &mut self,
        id: i16,
        element_type: TType,
        mut items: impl ExactSizeIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.begin_list(id, element_type, items.len())?;
        items.try_for_each(|item| write(self, item))
    }

    /// A list of structs, the fields of each written by `fields`.
    pub fn structs<T>(
        &mut self,
        id: i16,
        items: impl ExactSizeIterator<Item = T>,
        mut fields: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.list(id, TType::Struct, items, |out, item| out.struct_item(|out| fields(out, item)))
    }

    pub fn bool_item(&mut self, value: bool) -> Result<()> {
        Ok(self.0.write_bool(value)?)
    }

    pub fn i32_item(&mut self, value: i64) -> Result<()> {
        Ok(self.0.write_i32(narrow(value)?)?)
    }

    pub fn i64_item(&mut self, value: u64) -> Result<()> {
        Ok(self.0.write_i64(value as i64)?)
    }

    pub fn binary_item(&mut self, value: &[u8]) -> Result<()> {
        Ok(self.0.write_bytes(value)?)
    }

    pub fn struct_item(&mut self, fields: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.0.write_struct_begin(&TStructIdentifier { name: String::new() })?;
        fields(self)?;
        self.0.write_field_stop()?;
        Ok(self.0.write_struct_end()?)
    }
}

fn narrow(value: i64) -> Result<i32> {
    i32::try_from(value).map_err(|_| error!(LimitExceeded, "the size {value} is more than Parquet can record"))
}
