//! Writes the value part of a variant.

use super::layout::{ARRAY, Dictionary, OBJECT, PRIMITIVE, SHORT_STRING, id};
use crate::base::budget::{Budget, Buffer};
use crate::error::{Result, error};
use crate::value::decimal::Decimal;

/// Items are written first, and their header is put in front of them once their sizes are known.
pub(crate) struct ValueWriter {
    pub bytes: Buffer<u8>,
    /// The field id and the position of each item of the objects and arrays that are open.
    items: Buffer<(usize, usize)>,
}

/// Where an open object or array starts.
#[derive(Clone, Copy)]
pub(crate) struct Opened {
    byte: usize,
    item: usize,
}

/// The bytes needed for numbers up to `largest`.
pub(crate) fn width(largest: usize) -> Result<u8> {
    let largest = u32::try_from(largest).map_err(|_| error!(LimitExceeded, "a variant is larger than 4 GiB"))?;
    Ok((largest | 1).ilog2() as u8 / 8 + 1)
}

pub(crate) fn write_number(out: &mut Buffer<u8>, number: usize, width: u8) -> Result<()> {
    out.extend_from_slice(&number.to_le_bytes()[..width.into()])
}

/// The names of a dictionary, whether it is encoded or still growing.
pub(crate) trait Names {
    fn get(&self, id: usize) -> &[u8];
}

impl Names for Dictionary<'_> {
    fn get(&self, id: usize) -> &[u8] {
        self.name(id).unwrap_or_default()
    }
}

impl ValueWriter {
    pub fn new(budget: &Budget) -> Self {
        ValueWriter { bytes: Buffer::new(budget), items: Buffer::new(budget) }
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.items.clear();
    }

    pub fn primitive(&mut self, id: u8, payload: &[u8]) -> Result<()> {
        if id == id::STRING && payload.len() < 64 {
            self.bytes.push((payload.len() as u8) << 2 | SHORT_STRING)?;
        } else {
            self.bytes.push(id << 2 | PRIMITIVE)?;
            if id == id::STRING || id == id::BINARY {
                width(payload.len())?;
                write_number(&mut self.bytes, payload.len(), 4)?;
            }
        }
        self.bytes.extend_from_slice(payload)
    }

    pub fn boolean(&mut self, value: bool) -> Result<()> {
        self.primitive(if value { id::TRUE } else { id::FALSE }, &[])
    }

    pub fn decimal(&mut self, value: Decimal, precision: u8) -> Result<()> {
        let (id, len) = match precision {
            ..=9 => (id::DECIMAL4, 4),
            10..=18 => (id::DECIMAL8, 8),
            _ => (id::DECIMAL16, 16),
        };
        self.primitive(id, &[value.scale()])?;
        self.bytes.extend_from_slice(&value.unscaled().to_le_bytes()[..len])
    }

    pub fn open(&self) -> Opened {
        Opened { byte: self.bytes.len(), item: self.items.len() }
    }

    /// Announces the next value as an item. The id is ignored in an array.
    pub fn item(&mut self, id: usize) -> Result<()> {
        self.items.push((id, self.bytes.len()))
    }

    pub fn close_array(&mut self, opened: Opened) -> Result<()> {
        self.close(opened, 0)
    }

    /// Returns a name that the object has twice, if there is one.
    pub fn close_object<'n>(&mut self, opened: Opened, names: &'n dyn Names) -> Result<Option<&'n [u8]>> {
        let fields = &mut self.items[opened.item..];
        fields.sort_by_key(|&(id, _)| names.get(id));
        let repeated = fields.windows(2).find(|pair| names.get(pair[0].0) == names.get(pair[1].0));
        let repeated = repeated.map(|pair| names.get(pair[0].0));
        let id_width = width(fields.iter().map(|&(id, _)| id).max().unwrap_or(0))?;
        self.close(opened, id_width)?;
        Ok(repeated)
    }

    fn close(&mut self, opened: Opened, id_width: u8) -> Result<()> {
        let items = &self.items[opened.item..];
        let out = &mut self.bytes;
        let size = out.len() - opened.byte;
        let is_large = u8::from(items.len() > 255);
        let offset_width = width(size)?;
        let flags = if id_width == 0 { is_large << 4 | ARRAY } else { is_large << 6 | (id_width - 1) << 4 | OBJECT };
        out.push(flags | (offset_width - 1) << 2)?;
        write_number(out, items.len(), 1 + 3 * is_large)?;
        items.iter().try_for_each(|&(id, _)| write_number(out, id, id_width))?;
        items.iter().try_for_each(|&(_, start)| write_number(out, start - opened.byte, offset_width))?;
        write_number(out, size, offset_width)?;
        out[opened.byte..].rotate_left(size);
        self.items.truncate(opened.item);
        Ok(())
    }
}
