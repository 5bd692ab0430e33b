//! JSON to variants.

use std::collections::HashMap;
use std::hash::BuildHasher;

use super::VariantRef;
use super::layout::{MAX_NESTING, id};
use super::writer::{Names, ValueWriter, width, write_number};
use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::values::ByteArrays;
use crate::error::{Result, bail};
use crate::json::scanner::{Scanner, Word, shown};
use crate::value::decimal::Decimal;
use crate::value::text::scalar;

/// Keeps its buffers from one value to the next.
pub(crate) struct VariantEncoder {
    value: ValueWriter,
    metadata: Buffer<u8>,
    names: ByteArrays,
    /// By the hash of the name. A collision only enters a name twice, which the format allows.
    ids: HashMap<u64, usize>,
    ids_charge: Charge,
    scratch: Vec<u8>,
}

impl Names for ByteArrays {
    fn get(&self, id: usize) -> &[u8] {
        self.view().get(id)
    }
}

impl VariantEncoder {
    pub fn new(budget: &Budget) -> Self {
        VariantEncoder {
            value: ValueWriter::new(budget),
            metadata: Buffer::new(budget),
            names: ByteArrays::new(budget),
            ids: HashMap::new(),
            ids_charge: Charge::new(budget),
            scratch: Vec::new(),
        }
    }

    /// Encodes the next value.
    pub fn encode(&mut self, json: &mut Scanner) -> Result<VariantRef<'_>> {
        self.value.clear();
        self.names.clear();
        self.ids.clear();
        // Keeps the map small, since clearing takes time in proportion to the capacity.
        self.ids.shrink_to(256);
        self.write_value(json, 0)?;
        self.write_metadata()?;
        // What is written must be readable, and reading limits how often long names repeat.
        super::decode::validate(&self.metadata, &self.value.bytes)?;
        Ok(VariantRef::from_valid(&self.metadata, &self.value.bytes))
    }

    fn write_value(&mut self, json: &mut Scanner, depth: usize) -> Result<()> {
        match json.peek() {
            b'{' | b'[' if depth >= MAX_NESTING => bail!(InvalidInput, "a variant is nested over {MAX_NESTING} deep"),
            b'{' => self.write_object(json, depth + 1),
            b'[' => self.write_array(json, depth + 1),
            b'"' => self.value.primitive(id::STRING, json.string(&mut self.scratch)?),
            _ => match json.word()? {
                Word::Null => self.value.primitive(id::NULL, &[]),
                Word::Boolean(value) => self.value.boolean(value),
                Word::Number(text) => self.write_number(text),
            },
        }
    }

    fn write_object(&mut self, json: &mut Scanner, depth: usize) -> Result<()> {
        let opened = self.value.open();
        let mut more = json.open(b'}');
        while more {
            let id = self.read_name(json)?;
            self.value.item(id)?;
            self.write_value(json, depth)?;
            more = json.more(b'}')?;
        }
        match self.value.close_object(opened, &self.names)? {
            Some(name) => bail!(InvalidInput, "an object has the key {:?} twice", shown(name)),
            None => Ok(()),
        }
    }

    fn write_array(&mut self, json: &mut Scanner, depth: usize) -> Result<()> {
        let opened = self.value.open();
        let mut more = json.open(b']');
        while more {
            self.value.item(0)?;
            self.write_value(json, depth)?;
            more = json.more(b']')?;
        }
        self.value.close_array(opened)
    }

    fn read_name(&mut self, json: &mut Scanner) -> Result<usize> {
        let name = json.key(&mut self.scratch)?;
        let hash = self.ids.hasher().hash_one(name);
        let new_id = self.names.view().len();
        if let Some(&id) = self.ids.get(&hash).filter(|&&id| self.names.get(id) == name) {
            return Ok(id);
        }
        if self.ids.len() == self.ids.capacity() {
            self.ids_charge.set(self.ids.len() * 48)?;
        }
        self.ids.insert(hash, new_id);
        self.names.push(name)?;
        Ok(new_id)
    }

    fn write_number(&mut self, text: &[u8]) -> Result<()> {
        let exact = Decimal::parse(text).filter(|exact| exact.unscaled() != 0 || !text.starts_with(b"-"));
        if exact.is_none() || text.iter().any(|byte| byte | 0x20 == b'e') {
            let double = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN);
            if double.is_infinite() && !text.ends_with(b"Infinity") {
                bail!(InvalidInput, "the number {} is too large", shown(text));
            }
            self.scratch.clear();
            scalar::write_float(&mut self.scratch, double);
            // A number with an exponent stays a double, unless that would change its digits.
            if exact.is_none() || Decimal::parse(&self.scratch) == exact {
                return self.value.primitive(id::DOUBLE, &double.to_le_bytes());
            }
        }
        let exact = exact.unwrap_or(Decimal::new(0, 0));
        let (id, len) = match exact.unscaled() {
            _ if exact.scale() > 0 => return self.value.decimal(exact, exact.precision()),
            n if i8::try_from(n).is_ok() => (id::INT8, 1),
            n if i16::try_from(n).is_ok() => (id::INT16, 2),
            n if i32::try_from(n).is_ok() => (id::INT32, 4),
            n if i64::try_from(n).is_ok() => (id::INT64, 8),
            _ => return self.value.decimal(exact, exact.precision()),
        };
        self.value.primitive(id, &exact.unscaled().to_le_bytes()[..len])
    }

    fn write_metadata(&mut self) -> Result<()> {
        let names = self.names.view();
        let out = &mut self.metadata;
        let width = width(names.len().max(names.data.len()))?;
        out.clear();
        out.push((width - 1) << 6 | 1)?;
        write_number(out, names.len(), width)?;
        write_number(out, 0, width)?;
        names.offsets.iter().skip(1).try_for_each(|&end| write_number(out, end as usize, width))?;
        out.extend_from_slice(names.data)
    }
}
