//! The tokens of JSON, from text that is known to be UTF-8. Strings are searched eight bytes at a time.

use crate::error::{Error, Result, error, excerpt};

pub(crate) const ONES: u64 = u64::from_le_bytes([1; 8]);

/// Marks the bytes of `word` that are below `bound`. Only the lowest mark is reliable.
#[inline(always)]
fn below(word: u64, bound: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(bound)) & !word & (ONES << 7)
}

/// Marks the bytes of `word` that equal `byte`. Only the lowest mark is reliable.
#[inline(always)]
pub(crate) fn equal(word: u64, byte: u8) -> u64 {
    below(word ^ (ONES * u64::from(byte)), 1)
}

/// Like `equal`, with every mark reliable.
#[inline(always)]
pub(crate) fn every(word: u64, byte: u8) -> u64 {
    let differences = word ^ (ONES * u64::from(byte));
    let low_bits = ONES * 0x7f;
    !(((differences & low_bits) + low_bits) | differences | low_bits)
}

/// Finds the first position from `at` that `marks` marks, or the end. On short runs this beats a call to `memchr`.
#[inline(always)]
pub(crate) fn find(text: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> usize {
    while let Some(&[a, b, c, d, e, f, g, h]) = text.get(at..at + 8) {
        match marks(u64::from_le_bytes([a, b, c, d, e, f, g, h])) {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    (at..text.len()).find(|&at| marks(ONES * u64::from(text[at])) != 0).unwrap_or(text.len())
}

#[derive(Clone)]
pub(crate) struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

/// A value without quotes or brackets.
#[derive(Clone, Copy)]
pub(crate) enum Word<'a> {
    Null,
    Boolean(bool),
    /// Also `NaN`, `Infinity` and `-Infinity`, which Python writes.
    Number(&'a [u8]),
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Scanner { text, at: 0 }
    }

    /// Returns the next byte after white space, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.text.get(self.at) {
                Some(&byte) if byte > b' ' => return byte,
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                _ => return 0,
            }
        }
    }

    pub fn is_done(&mut self) -> bool {
        self.peek();
        self.at >= self.text.len()
    }

    pub fn end(&mut self) -> Result<()> {
        if !self.is_done() {
            return Err(self.expected("the end of the value"));
        }
        Ok(())
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    /// Steps over the opening bracket that was peeked, and says whether an item follows.
    #[inline(always)]
    pub fn open(&mut self, close: u8) -> bool {
        self.at += 1;
        !self.eat(close)
    }

    /// After an item, says whether another follows.
    #[inline(always)]
    pub fn more(&mut self, close: u8) -> Result<bool> {
        match self.peek() {
            byte if byte == b',' || byte == close => {
                self.at += 1;
                Ok(byte == b',')
            }
            _ => Err(self.expected(if close == b'}' { "`,` or `}`" } else { "`,` or `]`" })),
        }
    }

    /// Takes a key and its colon.
    #[inline]
    pub fn key<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        if self.peek() != b'"' {
            return Err(self.expected("a key in double quotes"));
        }
        let key = self.string(scratch)?;
        if !self.eat(b':') {
            return Err(self.expected("`:`"));
        }
        Ok(key)
    }

    /// Takes the string whose quote was peeked. It is copied to `scratch` only if it has escapes.
    #[inline(always)]
    pub fn string<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        let (run, is_whole) = self.string_start();
        if is_whole {
            return Ok(run);
        }
        scratch.clear();
        self.finish_string(run, scratch)?;
        Ok(scratch)
    }

    /// Takes the string whose quote was peeked as far as its first escape, and says whether that was all of it.
    #[inline(always)]
    pub(super) fn string_start(&mut self) -> (&'a [u8], bool) {
        self.at += 1;
        let run = self.plain_run();
        if self.text.get(self.at) != Some(&b'"') {
            return (run, false);
        }
        self.at += 1;
        (run, true)
    }

    #[inline(always)]
    fn plain_run(&mut self) -> &'a [u8] {
        let start = self.at;
        self.at = find(self.text, start, |word| equal(word, b'"') | equal(word, b'\\') | below(word, b' '));
        &self.text[start..self.at]
    }

    /// Takes the rest of a string after `string_start`, and appends all of it to `out` with its escapes undone.
    pub(super) fn finish_string(&mut self, start: &[u8], out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(start);
        loop {
            match self.text.get(self.at) {
                Some(b'"') => {
                    self.at += 1;
                    return Ok(());
                }
                Some(b'\\') => {
                    let (c, len) = unescape(&self.text[self.at..]).ok_or_else(|| self.expected("a valid escape"))?;
                    if c.is_ascii() {
                        out.push(c as u8);
                    } else {
                        out.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
                    }
                    self.at += len;
                }
                _ => return Err(self.expected("the quote that closes the string")),
            }
            out.extend_from_slice(self.plain_run());
        }
    }

    /// Measures the string whose quote was peeked, quotes included. Its escapes are not checked.
    ///
    /// It does not halt at a quote after a single backslash, since a file's statistics are a string full of those. A
    /// control character ends the search: a block of zeros from a failed disk could otherwise join two lines into one.
    #[inline]
    pub(super) fn string_len(&self) -> Option<usize> {
        let text = &self.text[self.at..];
        let mut start = 1;
        let mut earlier = 0;
        loop {
            let word = u64::from_le_bytes(text[start..].first_chunk().copied().unwrap_or_else(|| {
                // The padding reads as control characters, which ends the loop.
                std::array::from_fn(|index| text.get(start + index).copied().unwrap_or(0))
            }));
            let backslashes = every(word, b'\\');
            let after_exactly_one = (backslashes << 8 | earlier >> 56) & !(backslashes << 16 | earlier >> 48);
            let controls = every(word & (ONES * 0xe0), 0);
            let mut stops = (every(word, b'"') & !after_exactly_one) | controls;
            while stops != 0 {
                let at = start + stops.trailing_zeros() as usize / 8;
                if text.get(at) != Some(&b'"') {
                    return None;
                }
                let backslashes_before = text[..at].iter().rev().take_while(|byte| **byte == b'\\').count();
                if backslashes_before % 2 == 0 {
                    return Some(at + 1);
                }
                stops &= stops - 1;
            }
            start += 8;
            earlier = backslashes;
        }
    }

    /// Measures the value that was peeked, if it is an unsigned integer that ends a member.
    #[inline]
    pub(super) fn integer_len(&self) -> Option<usize> {
        let text = &self.text[self.at..];
        let len = text.iter().position(|byte| !byte.is_ascii_digit())?;
        let is_integer = len == 1 || (len > 1 && text[0] != b'0');
        if is_integer && matches!(text[len], b',' | b'}') { Some(len) } else { None }
    }

    /// Takes the value that was peeked, if it starts with neither a quote nor a bracket.
    #[inline(always)]
    pub fn word(&mut self) -> Result<Word<'a>> {
        let rest = &self.text[self.at..];
        let (word, len) = match rest {
            [b'n', b'u', b'l', b'l', ..] => (Word::Null, 4),
            [b't', b'r', b'u', b'e', ..] => (Word::Boolean(true), 4),
            [b'f', b'a', b'l', b's', b'e', ..] => (Word::Boolean(false), 5),
            _ => {
                let len = number_len(rest).ok_or_else(|| self.expected("a value"))?;
                (Word::Number(&rest[..len]), len)
            }
        };
        self.at += len;
        Ok(word)
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Error {
        let rest = self.text.get(self.at..).unwrap_or_default();
        let line = rest[..rest.len().min(24)].split(|&byte| byte == b'\n' || byte == b'\r').next().unwrap_or_default();
        match line {
            [] if rest.is_empty() => error!(InvalidInput, "invalid JSON: expected {what}, but the text ends"),
            [] => error!(InvalidInput, "invalid JSON: expected {what}, but the line ends"),
            _ => error!(InvalidInput, "invalid JSON: expected {what} at `{}`", shown(line)),
        }
    }
}

/// The start of a value, for a message.
pub(crate) fn shown(text: &[u8]) -> String {
    excerpt(&String::from_utf8_lossy(&text[..text.len().min(400)]))
}

#[inline(always)]
fn number_len(text: &[u8]) -> Option<usize> {
    let digits_from = |start: usize| {
        let len = text.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        if len > 0 { Some(start + len) } else { None }
    };
    let start = usize::from(text.first() == Some(&b'-'));
    let mut end = match text.get(start)? {
        b'0' => start + 1,
        b'I' if text[start..].starts_with(b"Infinity") => return Some(start + 8),
        b'N' if text.starts_with(b"NaN") => return Some(3),
        _ => digits_from(start)?,
    };
    if text.get(end) == Some(&b'.') {
        end = digits_from(end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        let has_sign = matches!(text.get(end + 1), Some(b'+' | b'-'));
        end = digits_from(end + 1 + usize::from(has_sign))?;
    }
    Some(end)
}

/// The character of the escape that starts `text`, and the escape's length.
#[inline]
fn unescape(text: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    };
    let simple = match *text.get(1)? {
        byte @ (b'"' | b'\\' | b'/') => byte,
        b'b' => 8,
        b'f' => 12,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        _ => {
            let c = char::decode_utf16([unit(0)?].into_iter().chain(unit(6))).next()?.ok()?;
            return Some((c, 6 * c.len_utf16()));
        }
    };
    Some((simple.into(), 2))
}
