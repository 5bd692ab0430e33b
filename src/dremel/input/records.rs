//! The fields of delimited text (RFC 4180). A quote inside an unquoted field is an ordinary character.

use memchr::memchr;

use super::scanner::{equal, find, shown};
use crate::error::{Result, bail};

/// The delimiter of a file of one column. It never splits, since it ends the record.
pub(super) const NO_DELIMITER: u8 = b'\n';

#[derive(Clone, Copy, Debug)]
pub(crate) struct Punctuation {
    pub delimiter: u8,
    /// Whether spaces after a delimiter belong to it.
    pub is_spaced: bool,
}

pub(super) struct Records<'a> {
    pub text: &'a [u8],
    pub at: usize,
    punctuation: Punctuation,
}

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub text: &'a [u8],
    pub is_quoted: bool,
    pub is_last: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], punctuation: Punctuation) -> Self {
        Records { text, at: 0, punctuation }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The next field. It is copied to `scratch` only if it has doubled quotes.
    #[inline(always)]
    pub fn cell<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<Cell<'s>>
    where
        'a: 's,
    {
        let is_quoted = self.text.get(self.at) == Some(&b'"');
        let text = if is_quoted { self.quoted(scratch)? } else { self.bare() };
        Ok(Cell { text, is_quoted, is_last: self.end_cell() })
    }

    #[inline(always)]
    fn bare(&mut self) -> &'a [u8] {
        let delimiter = self.punctuation.delimiter;
        let end = find(self.text, self.at, |word| equal(word, delimiter) | equal(word, b'\n') | equal(word, b'\r'));
        &self.text[std::mem::replace(&mut self.at, end)..end]
    }

    fn quoted<'s>(&mut self, scratch: &'s mut Vec<u8>) -> Result<&'s [u8]>
    where
        'a: 's,
    {
        let start = self.at + 1;
        let Some((end, has_quotes)) = closing_quote(self.text, start) else {
            bail!(InvalidInput, "the quote that opens here never closes")
        };
        self.at = end + 1;
        let after = self.bare();
        if after.iter().any(|&byte| byte != b' ') {
            bail!(InvalidInput, "`{}` follows a closing quote; a quote inside quotes is written twice", shown(after));
        }
        if !has_quotes {
            return Ok(&self.text[start..end]);
        }
        scratch.clear();
        self.text[start..end].split_inclusive(|&byte| byte == b'"').fold(false, |is_double, part| {
            if !is_double {
                scratch.extend_from_slice(part);
            }
            !is_double
        });
        Ok(scratch)
    }

    /// Steps over a delimiter or a line end, and says whether it was the latter.
    #[inline(always)]
    fn end_cell(&mut self) -> bool {
        let Some(&byte) = self.text.get(self.at) else { return true };
        self.at += 1;
        if byte == b'\n' || byte == b'\r' {
            self.at += usize::from(byte == b'\r' && self.text.get(self.at) == Some(&b'\n'));
            return true;
        }
        while self.punctuation.is_spaced && self.text.get(self.at) == Some(&b' ') {
            self.at += 1;
        }
        false
    }

    /// Steps over a record of only spaces and delimiters, unless `keep` accepts its text.
    #[inline]
    pub fn skip_empty(&mut self, keep: impl FnOnce(&[u8]) -> bool) -> bool {
        let (rest, delimiter) = (&self.text[self.at..], self.punctuation.delimiter);
        let len = rest.iter().take_while(|&&byte| byte == b' ' || (byte == delimiter && byte != b'\n')).count();
        let is_skipped = matches!(rest.get(len), None | Some(b'\n' | b'\r')) && !keep(&rest[..len]);
        if is_skipped {
            self.at += len;
            self.end_cell();
        }
        is_skipped
    }
}

/// Where the field whose text starts at `at` closes, and whether it has doubled quotes.
#[inline]
fn closing_quote(text: &[u8], mut at: usize) -> Option<(usize, bool)> {
    let mut has_quotes = false;
    loop {
        at = find(text, at, |word| equal(word, b'"'));
        text.get(at)?;
        if text.get(at + 1) != Some(&b'"') {
            return Some((at, has_quotes));
        }
        (at, has_quotes) = (at + 2, true);
    }
}

/// The length of the whole records that start `text`. It looks only at quotes and at the last line.
pub(super) fn whole_records(text: &[u8], punctuation: Punctuation) -> usize {
    // A line feed may follow.
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let (mut at, mut whole) = (0, 0);
    loop {
        let is_adjacent = text.get(at + 1) == Some(&b'"') && text[at] != b'"';
        let quote = if is_adjacent { at + 1 } else { memchr(b'"', &text[at..]).map_or(text.len(), |len| at + len) };
        whole = text[at..quote].iter().rposition(is_line_end).map_or(whole, |end| at + end + 1);
        if quote == text.len() {
            return whole;
        }
        let mut before = text[..quote].iter().rev();
        let opens = before.clone().next().is_none_or(|byte| is_line_end(byte) || *byte == punctuation.delimiter)
            || (punctuation.is_spaced && before.find(|&&byte| byte != b' ') == Some(&punctuation.delimiter));
        at = match opens.then(|| closing_quote(text, quote + 1)) {
            None => quote + 1,
            Some(Some((end, _))) => end + 1,
            Some(None) => return whole,
        };
    }
}
