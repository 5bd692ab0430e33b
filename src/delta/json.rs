//! Walks JSON of any depth in one pass, and writes values as the log spells them.

use std::borrow::Cow;

use serde_core::Deserialize;
use serde_json::value::RawValue;

use crate::dremel::text::{plain, scalar};
use crate::dremel::value::Value;
use crate::error::{Error, Result, error, excerpt};

/// Follows the objects and arrays that the caller asks for, and leaves every other value to serde_json as raw text.
///
/// serde_json's own descent stops at 127 levels, and its numbers pass through `f64`.
pub(crate) struct Walker<'a> {
    rest: &'a str,
}

impl<'a> Walker<'a> {
    pub fn new(text: &'a str) -> Self {
        Walker { rest: text }
    }

    /// The first byte of the next value.
    pub fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_ascii_start();
        self.rest.bytes().next()
    }

    /// The text of the next value.
    pub fn raw(&mut self) -> Result<&'a str> {
        self.peek();
        let raw = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(self.rest));
        let split = raw.ok().and_then(|raw| self.rest.split_at_checked(raw.get().len()));
        let (raw, rest) = split.ok_or_else(|| self.expected("a value"))?;
        self.rest = rest;
        Ok(raw)
    }

    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let before = Walker { rest: self.rest };
        unquote(self.raw()?).ok_or_else(|| before.expected("a string"))
    }

    /// Calls `member` with each key of an object. It must take the value.
    pub fn object(&mut self, member: &mut dyn FnMut(&str, &mut Self) -> Result<()>) -> Result<()> {
        self.sequence(*b"{}", &mut |walker| {
            let key = walker.string()?;
            walker.expect(b':')?;
            member(&key, walker)
        })
    }

    /// Calls `element` before each element of an array. It must take the element.
    pub fn array(&mut self, element: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.sequence(*b"[]", element)
    }

    pub fn end(mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end")))
    }

    fn sequence(&mut self, [open, close]: [u8; 2], item: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(open)?;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                return self.expect(close);
            }
        }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        self.rest = &self.rest[usize::from(is_next)..];
        is_next
    }

    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(&format!("`{}`", char::from(byte)))) }
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        error!(Corrupt, "expected {what} in JSON at `{}`", excerpt(self.rest))
    }
}

/// The content of a raw JSON value, if it is a string.
pub(crate) fn unquote(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str(raw).ok().map(Cow::Owned) } else { Some(Cow::Borrowed(inner)) }
}

/// Writes JSON in which a struct leaves out its null fields. A map keeps its null values.
pub(crate) fn write_sparse(out: &mut Vec<u8>, value: &Value) {
    let Value::Struct(row) = value else { return plain::write_json(out, value, None) };
    out.push(b'{');
    let present = row.schema().fields().iter().zip(row.values()).filter(|(_, value)| !value.is_null());
    for (index, (field, value)) in present.enumerate() {
        out.extend((index > 0).then_some(b','));
        scalar::write_json_string(out, field.name().as_bytes());
        out.push(b':');
        write_sparse(out, value);
    }
    out.push(b'}');
}
