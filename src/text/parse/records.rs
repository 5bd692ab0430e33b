//! The fields of delimited text (RFC 4180). A quote inside an unquoted field is an ordinary character.

use memchr::memchr;

use crate::error::{Result, bail};
use crate::json::scanner::{equal, find, shown};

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

    /// Reads the unquoted fields that start a record. Returns how many, and whether the record ended with them.
    /// It stops early at a quote, near the end of the text, and when `cells` is full.
    #[inline(always)]
    pub fn plain_cells(&mut self, cells: &mut [Cell]) -> (usize, bool) {
        let Records { text, at: mut start, punctuation: Punctuation { delimiter, is_spaced } } = *self;
        if is_spaced {
            return (0, false);
        }
        let mut at = start;
        let mut count = 0;
        'blocks: while let Some(block) = text.get(at..).and_then(<[u8]>::first_chunk) {
            let mut marks = marks_of(block, delimiter);
            while marks != 0 {
                let offset = marks.trailing_zeros() as usize % block.len();
                let byte = block[offset];
                let Some(cell) = cells.get_mut(count) else { break 'blocks };
                *cell = Cell { start, end: at + offset };
                if byte == b'"' {
                    break 'blocks;
                } else if byte == b'\n' || byte == b'\r' {
                    self.at = cell.end;
                    return (count + 1, self.end_cell());
                }
                start = cell.end + 1;
                count += 1;
                marks &= marks - 1;
            }
            at += block.len();
        }
        self.at = start;
        (count, false)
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
        let rest = &self.text[self.at..];
        let delimiter = self.punctuation.delimiter;
        let len = rest.iter().take_while(|&&byte| byte == b' ' || (byte == delimiter && byte != b'\n')).count();
        let is_skipped = matches!(rest.get(len), None | Some(b'\n' | b'\r')) && !keep(&rest[..len]);
        if is_skipped {
            self.at += len;
            self.end_cell();
        }
        is_skipped
    }
}

/// A bit for each byte that is a delimiter, a line end or a quote.
#[inline(always)]
fn marks_of(block: &[u8; 64], delimiter: u8) -> u64 {
    let mut flags = [0; 64];
    for (flag, &byte) in flags.iter_mut().zip(block) {
        *flag = u8::from((byte == delimiter) | (byte == b'\n') | (byte == b'\r') | (byte == b'"'));
    }
    // The multiplication gathers the low bits of eight bytes in the highest one.
    let words = flags.as_chunks().0;
    let bits = |at: usize| (u64::from_le_bytes(words[at]).wrapping_mul(0x0102_0408_1020_4080) >> 56) << (8 * at);
    bits(0) | bits(1) | bits(2) | bits(3) | bits(4) | bits(5) | bits(6) | bits(7)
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
    let mut at = 0;
    let mut whole = 0;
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
        at = quote + 1;
        if opens {
            let Some(end) = closing_quote(text, at) else { return whole };
            at = end + 1;
        }
    }
}
