//! Drives the scanner through stored JSON, such as the log's, calling back for each member and element.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use serde_core::Deserialize;
use serde_json::value::RawValue;

use super::scanner::Scanner;
use crate::error::{Error, Result, error, excerpt};

/// Follows the objects and arrays that the caller asks for, and leaves it to serde_json to skip the others.
///
/// It lends out `str`s where the scanner has bytes, and takes bad JSON for damage rather than for bad input.
/// serde_json's own descent stops at 127 levels, passes numbers through `f64`, and halts at every escape of a string
/// that it skips, which was a quarter of the time to replay a commit.
pub(crate) struct Walker<'a> {
    /// The scanner's text. Slicing it needs no second check of the UTF-8.
    text: &'a str,
    scanner: Scanner<'a>,
}

impl<'a> Walker<'a> {
    pub fn new(text: &'a str) -> Self {
        Walker { text, scanner: Scanner::new(text.as_bytes()) }
    }

    /// Returns the first byte of the next value.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        match self.scanner.peek() {
            0 => None,
            byte => Some(byte),
        }
    }

    /// Takes the next value if it is null.
    #[inline]
    pub fn null(&mut self) -> bool {
        let is_null = self.scanner.peek() == b'n' && self.rest().starts_with("null");
        if is_null {
            self.scanner.at += "null".len();
        }
        is_null
    }

    /// Takes the next value, and returns its text.
    pub fn raw(&mut self) -> Result<&'a str> {
        let len = match self.scanner.peek() {
            b'"' => self.scanner.string_len(),
            _ => self.scanner.integer_len().or_else(|| value_len(self.rest())),
        };
        let start = self.scanner.at;
        let Some(raw) = len.and_then(|len| self.text.get(start..start + len)) else {
            return Err(self.expected("a whole value"));
        };
        self.scanner.at += raw.len();
        Ok(raw)
    }

    /// Takes an integer or a boolean, which `what` describes.
    pub fn scalar<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let start = self.scanner.at;
        self.raw()?.parse().map_err(|_| expected(what, &self.text[start..]))
    }

    /// Takes a string. It is copied only if it has escapes.
    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        if self.scanner.peek() != b'"' {
            return Err(self.expected("a whole string"));
        }
        let quote = self.scanner.at;
        let (run, is_whole) = self.scanner.string_start();
        if is_whole {
            return Ok(Cow::Borrowed(&self.text[quote + 1..][..run.len()]));
        }
        self.scanner.at = quote;
        self.escaped_string().map(Cow::Owned)
    }

    fn escaped_string(&mut self) -> Result<String> {
        let len = self.scanner.string_len().ok_or_else(|| self.expected("a whole string"))?;
        let mut text = unescaped(&self.rest()[..len]).ok_or_else(|| self.expected("a string with valid escapes"))?;
        // An escape is up to six times as long as its letter, and what is kept is charged by its length.
        text.shrink_to_fit();
        self.scanner.at += len;
        Ok(text)
    }

    /// Calls `member` with each key of an object. It must take the value.
    pub fn object(&mut self, member: &mut dyn FnMut(&str, &mut Self) -> Result<()>) -> Result<()> {
        self.members(&mut |key, walker| member(&key, walker))
    }

    /// Like `object`, for a caller that keeps the keys.
    #[inline]
    pub fn members(&mut self, member: &mut impl FnMut(Cow<'a, str>, &mut Self) -> Result<()>) -> Result<()> {
        self.expect(b'{')?;
        let mut has_more = !self.scanner.eat(b'}');
        while has_more {
            let key = self.string()?;
            self.expect(b':')?;
            member(key, self)?;
            has_more = self.more(b'}')?;
        }
        Ok(())
    }

    /// Calls `element` before each element of an array. It must take the element.
    pub fn array(&mut self, element: &mut dyn FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.expect(b'[')?;
        let mut has_more = !self.scanner.eat(b']');
        while has_more {
            element(self)?;
            has_more = self.more(b']')?;
        }
        Ok(())
    }

    /// Fails unless only white space is left.
    pub fn end(mut self) -> Result<()> {
        if !self.scanner.is_done() {
            return Err(self.expected("the end"));
        }
        Ok(())
    }

    /// After an item, says whether another follows.
    #[inline]
    fn more(&mut self, close: u8) -> Result<bool> {
        if self.scanner.eat(b',') {
            return Ok(true);
        }
        self.expect(close)?;
        Ok(false)
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if !self.scanner.eat(byte) {
            return Err(self.expected(format_args!("`{}`", char::from(byte))));
        }
        Ok(())
    }

    #[inline]
    fn rest(&self) -> &'a str {
        &self.text[self.scanner.at..]
    }

    #[cold]
    fn expected(&self, what: impl Display) -> Error {
        expected(what, self.rest())
    }
}

#[cold]
fn expected(what: impl Display, rest: &str) -> Error {
    match rest.trim_start() {
        "" => error!(Corrupt, "the JSON is cut short"),
        rest => error!(Corrupt, "expected {what} in JSON at `{}`", excerpt(rest)),
    }
}

/// Measures the value that `text` starts with. serde_json skips one of any depth without recursion.
fn value_len(text: &str) -> Option<usize> {
    let raw = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?;
    Some(raw.get().len())
}

/// The most that a line takes when it is parsed into owned lists and maps of strings.
///
/// Each string may become an allocation and an entry, however short it is. So they are counted, by their quotes.
pub(crate) fn parsed_bytes(line: &[u8]) -> usize {
    const PER_QUOTE: usize = 48;
    let pairs = line.iter().zip(line.iter().skip(1));
    let quotes = pairs.filter(|&(&before, &byte)| (byte == b'"') & (before != b'\\')).count();
    line.len().saturating_mul(2).saturating_add(quotes.saturating_mul(PER_QUOTE))
}

/// Returns the text of one member of an object, without building a tree of the rest.
pub(crate) fn member<'a>(object: &'a str, wanted: &str) -> Option<&'a str> {
    let mut walker = Walker::new(object);
    let mut found = None;
    let mut visit = |key: &str, walker: &mut Walker<'a>| {
        let raw = walker.raw()?;
        if key == wanted {
            found = Some(raw);
        }
        Ok(())
    };
    walker.object(&mut visit).ok()?;
    walker.end().ok()?;
    found
}

/// Returns the content of a raw JSON value, if it is a string.
pub(crate) fn unquote(raw: &str) -> Option<Cow<'_, str>> {
    let inner = raw.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(Cow::Borrowed(inner));
    }
    unescaped(raw).map(Cow::Owned)
}

/// Undoes the escapes of `raw`, which starts with a quote and must be one whole string.
fn unescaped(raw: &str) -> Option<String> {
    let mut scanner = Scanner::new(raw.as_bytes());
    let mut text = Vec::with_capacity(raw.len());
    let (run, is_whole) = scanner.string_start();
    if is_whole {
        text.extend_from_slice(run);
    } else {
        scanner.finish_string(run, &mut text).ok()?;
    }
    if !scanner.is_done() {
        return None;
    }
    String::from_utf8(text).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_unescaped_text_keeps_no_room_for_its_escapes() {
        let raw = format!("\"{}\"", r"\u0001".repeat(1000));
        assert_eq!(Walker::new(&raw).string().unwrap().into_owned().capacity(), 1000);
    }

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

        #[test]
        fn escapes_are_undone_as_serde_json_undoes_them(
            text in r#""(\\[bfnrtq/"\\]|\\u(00e9|D83D|de00|0000|12|\+123)|[aé"]){0,5}\\t""#,
        ) {
            prop_assert_eq!(unquote(&text).map(String::from), serde_json::from_str::<String>(&text).ok());
        }
    }
}
