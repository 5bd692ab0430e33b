//! Walks JSON of any depth in one pass, and writes values as the log spells them.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use serde_core::Deserialize;
use serde_json::value::RawValue;

use crate::error::{Error, Result, error, excerpt};
use crate::value::owned::Value;
use crate::value::text::{plain, scalar};

/// Follows the objects and arrays that the caller asks for. serde_json skips the others, and undoes escapes.
///
/// serde_json's own descent stops at 127 levels, passes numbers through `f64`, and halts at every escape of a string
/// that it skips, which was a quarter of the time to replay a commit.
pub(crate) struct Walker<'a> {
    rest: &'a str,
}

impl<'a> Walker<'a> {
    pub fn new(text: &'a str) -> Self {
        Walker { rest: text }
    }

    /// The first byte of the next value.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        self.rest.bytes().next().filter(|byte| *byte > b' ').or_else(|| self.skip_spaces())
    }

    fn skip_spaces(&mut self) -> Option<u8> {
        loop {
            match self.rest.bytes().next() {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.rest = &self.rest[1..],
                next => return next,
            }
        }
    }

    /// Takes the next value if it is null.
    #[inline]
    pub fn null(&mut self) -> bool {
        self.peek() == Some(b'n') && self.rest.strip_prefix("null").inspect(|rest| self.rest = rest).is_some()
    }

    /// The text of the next value.
    pub fn raw(&mut self) -> Result<&'a str> {
        let len = match self.peek() {
            Some(b'"') => string_len(self.rest.as_bytes()).map(|(len, _)| len),
            _ => integer_len(self.rest.as_bytes()).or_else(|| {
                let raw = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(self.rest));
                raw.ok().map(|raw| raw.get().len())
            }),
        };
        let split = len.and_then(|len| self.rest.split_at_checked(len));
        let (raw, rest) = split.ok_or_else(|| self.expected("a whole value"))?;
        self.rest = rest;
        Ok(raw)
    }

    /// An integer or a boolean, which `what` describes.
    pub fn scalar<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let before = Walker { rest: self.rest };
        self.raw()?.parse().map_err(|_| before.expected(what))
    }

    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let found = if self.peek() == Some(b'"') { string_len(self.rest.as_bytes()) } else { None };
        let (len, may_have_escapes) = found.ok_or_else(|| self.expected("a whole string"))?;
        let (raw, rest) = self.rest.split_at(len);
        let text = if may_have_escapes { unquote(raw) } else { Some(Cow::Borrowed(&raw[1..len - 1])) };
        let text = text.ok_or_else(|| self.expected("a string with valid escapes"))?;
        self.rest = rest;
        Ok(text)
    }

    /// Calls `member` with each key of an object. It must take the value.
    pub fn object(&mut self, member: &mut dyn FnMut(&str, &mut Self) -> Result<()>) -> Result<()> {
        self.members(&mut |key, walker| member(&key, walker))
    }

    /// Like `object`, for a caller that keeps the keys.
    #[inline]
    pub fn members(&mut self, member: &mut impl FnMut(Cow<'a, str>, &mut Self) -> Result<()>) -> Result<()> {
        let mut has_more = self.open(*b"{}")?;
        while has_more {
            let key = self.string()?;
            self.expect(b':')?;
            member(key, self)?;
            has_more = self.comma_or(b'}')?;
        }
        Ok(())
    }

    /// Calls `element` before each element of an array. It must take the element.
    pub fn array(&mut self, element: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let mut has_more = self.open(*b"[]")?;
        while has_more {
            element(self)?;
            has_more = self.comma_or(b']')?;
        }
        Ok(())
    }

    pub fn end(mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.expected("the end")))
    }

    /// Returns whether anything lies between the brackets.
    fn open(&mut self, [open, close]: [u8; 2]) -> Result<bool> {
        self.expect(open).map(|()| !self.eat(close))
    }

    #[inline]
    fn comma_or(&mut self, close: u8) -> Result<bool> {
        if self.eat(b',') { Ok(true) } else { self.expect(close).map(|()| false) }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.peek() == Some(byte);
        if is_next {
            self.rest = &self.rest[1..];
        }
        is_next
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.expected(format_args!("`{}`", char::from(byte)))) }
    }

    #[cold]
    fn expected(&self, what: impl Display) -> Error {
        match self.rest.trim_start() {
            "" => error!(Corrupt, "the JSON is cut short"),
            rest => error!(Corrupt, "expected {what} in JSON at `{}`", excerpt(rest)),
        }
    }
}

/// The length of a leading run of digits, if that is a whole number and a delimiter follows.
#[inline]
fn integer_len(text: &[u8]) -> Option<usize> {
    let len = text.iter().position(|byte| !byte.is_ascii_digit())?;
    (matches!(text[len], b',' | b'}') && (len == 1 || (len > 1 && text[0] != b'0'))).then_some(len)
}

/// The length of the string that `text` starts with, quotes included, and whether it may have escapes.
///
/// A control character ends the search: a block of zeros from a failed disk could otherwise join two lines into one.
#[inline]
fn string_len(text: &[u8]) -> Option<(usize, bool)> {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    // Each mask has the top bit of every byte that it picks.
    let zeros = |word: u64| !(((word & LOW_BITS) + LOW_BITS) | word | LOW_BITS);
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let mut start = 1;
    let mut earlier = 0;
    let mut any_backslash = 0;
    loop {
        let word = u64::from_le_bytes(text[start..].first_chunk().copied().unwrap_or_else(|| {
            // The padding reads as control characters, which ends the loop.
            std::array::from_fn(|index| text.get(start + index).copied().unwrap_or(0))
        }));
        let backslashes = zeros(word ^ each(b'\\'));
        let after_exactly_one = (backslashes << 8 | earlier >> 56) & !(backslashes << 16 | earlier >> 48);
        let mut stops = zeros(word ^ each(b'"')) & !after_exactly_one | zeros(word & each(0xe0));
        any_backslash |= backslashes;
        while stops != 0 {
            let at = start + stops.trailing_zeros() as usize / 8;
            text.get(at).filter(|byte| **byte == b'"')?;
            if any_backslash == 0 || text[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0 {
                return Some((at + 1, any_backslash != 0));
            }
            stops &= stops - 1;
        }
        start = start + 8;
        earlier = backslashes;
    }
}

/// The text of one member of an object, without building a tree of the rest.
pub(crate) fn member<'a>(object: &'a str, wanted: &str) -> Option<&'a str> {
    let mut walker = Walker::new(object);
    let mut found = None;
    let mut visit = |key: &str, walker: &mut Walker<'a>| {
        walker.raw().map(|raw| found = if key == wanted { Some(raw) } else { found })
    };
    walker.object(&mut visit).and_then(|()| walker.end()).ok().and(found)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_value_ends_where_serde_json_ends_it(
            text in r#""(\\\\|\\"|\\n|[aé¢ ]{1,5}){0,12}["\x00\x1f]?[a",]{0,9}|[-0-9]{1,3}[.e,}][0-9,]?"#,
        ) {
            let json = || serde_json::Deserializer::from_str(&text);
            prop_assert_eq!(Walker::new(&text).raw().ok(), <&RawValue>::deserialize(&mut json()).ok().map(RawValue::get));
            prop_assert_eq!(Walker::new(&text).string().ok().map(String::from), String::deserialize(&mut json()).ok());
        }
    }
}
