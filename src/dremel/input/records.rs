//! The fields of delimited text (RFC 4180). A quote inside an unquoted field is an ordinary character.

use memchr::memchr;

use super::scanner::{equal, every, find, shown};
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

/// Where a field lies, with its quotes if it has any.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub start: usize,
    pub end: usize,
}

impl Cell {
    /// The field without its quotes. It is copied to `scratch` only if it has doubled ones.
    #[inline(always)]
    pub fn text<'s>(self, text: &'s [u8], scratch: &'s mut Vec<u8>) -> &'s [u8] {
        match &text[self.start..self.end] {
            [b'"', inner @ .., _] => undoubled(inner, scratch),
            bare => bare,
        }
    }
}

fn undoubled<'s>(text: &'s [u8], scratch: &'s mut Vec<u8>) -> &'s [u8] {
    if find(text, 0, |word| equal(word, b'"')) == text.len() {
        return text;
    }
    scratch.clear();
    text.split_inclusive(|&byte| byte == b'"').fold(false, |is_double, part| {
        if !is_double {
            scratch.extend_from_slice(part);
        }
        !is_double
    });
    scratch
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], punctuation: Punctuation) -> Self {
        Records { text, at: 0, punctuation }
    }

    #[inline]
    pub fn is_done(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The next field, and whether it ends its record.
    #[inline(always)]
    pub fn cell(&mut self) -> Result<(Cell, bool)> {
        let Records { text, at: start, punctuation: Punctuation { delimiter, .. } } = *self;
        let is_quoted = text.get(start) == Some(&b'"');
        let (end, next) = if is_quoted {
            quoted(text, start, delimiter)?
        } else {
            let end = field_end(text, start, delimiter);
            (end, end)
        };
        self.at = next;
        Ok((Cell { start, end }, self.end_cell()))
    }

    /// Fills `cells` from a record that has that many fields, none of them quoted. Any other is left unread.
    pub fn plain_record(&mut self, cells: &mut [Cell]) -> bool {
        let Records { text, at: mut start, punctuation: Punctuation { delimiter, is_spaced } } = *self;
        let (mut at, mut count) = (start, 0);
        while let (Some(&[a, b, c, d, e, f, g, h]), false) = (text.get(at..at + 8), is_spaced) {
            let word = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
            let stops = equal(word, b'\n') | equal(word, b'\r') | equal(word, b'"');
            let mut delimiters = every(word, delimiter) & stops.wrapping_sub(1) & !stops;
            while delimiters != 0 {
                let Some(cell) = cells.get_mut(count) else { return false };
                *cell = Cell { start, end: at + delimiters.trailing_zeros() as usize / 8 };
                (start, count, delimiters) = (cell.end + 1, count + 1, delimiters & (delimiters - 1));
            }
            if stops != 0 {
                let end = at + stops.trailing_zeros() as usize / 8;
                let Some([last]) = cells.get_mut(count..).filter(|_| text[end] != b'"') else { return false };
                (*last, self.at) = (Cell { start, end }, end);
                return self.end_cell();
            }
            at += 8;
        }
        false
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

#[inline(always)]
fn field_end(text: &[u8], at: usize, delimiter: u8) -> usize {
    find(text, at, |word| equal(word, delimiter) | equal(word, b'\n') | equal(word, b'\r'))
}

/// The end of the quoted field at `start`, and that of any spaces after it.
fn quoted(text: &[u8], start: usize, delimiter: u8) -> Result<(usize, usize)> {
    let Some(quote) = closing_quote(text, start + 1) else {
        bail!(InvalidInput, "the quote that opens here never closes")
    };
    let after = &text[quote + 1..field_end(text, quote + 1, delimiter)];
    if after.iter().any(|&byte| byte != b' ') {
        bail!(InvalidInput, "`{}` follows a closing quote; a quote inside quotes is written twice", shown(after));
    }
    Ok((quote + 1, quote + 1 + after.len()))
}

/// Where the field whose text starts at `at` closes.
#[inline]
fn closing_quote(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at = find(text, at, |word| equal(word, b'"'));
        text.get(at)?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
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
            Some(Some(end)) => end + 1,
            Some(None) => return whole,
        };
    }
}
