//! Other encodings to UTF-8. UTF-16 is converted as a stream; Windows-1252, which may show itself late, by the chunk.

use super::hints::TextEncoding;
use super::stream::{BLOCK, Lookahead, Stream};
use crate::base::budget::{Budget, Buffer};
use crate::error::{Error, Result, bail, error};

/// The characters of the bytes 0x80 to 0x9f. The others are those of Latin-1.
const WINDOWS_1252: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8d}', 'Ž', '\u{8f}', '\u{90}', '‘', '’',
    '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9d}', 'ž', 'Ÿ',
];

/// The text of a stream, without its byte-order mark.
pub(crate) struct Decoded {
    pub text: Lookahead,
    /// Unknown while the text may be either UTF-8 or Windows-1252.
    pub encoding: Option<TextEncoding>,
    pub has_mark: bool,
}

impl Decoded {
    pub fn new(mut bytes: Lookahead, given: Option<TextEncoding>) -> Result<Self> {
        let (found, mark) = match *bytes.fill(4)? {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => bail!(Unsupported, "it is UTF-32; convert it to UTF-8"),
            [0xef, 0xbb, 0xbf, ..] => (given.or(Some(TextEncoding::Utf8)), 3),
            [0xff, 0xfe, ..] => (Some(TextEncoding::Utf16Le), 2),
            [0xfe, 0xff, ..] => (Some(TextEncoding::Utf16Be), 2),
            _ if given.is_some() => (given, 0),
            [1..128, 0, 1..=255, 0, ..] => (Some(TextEncoding::Utf16Le), 0),
            [0, 1..128, 0, 1..=255, ..] => (Some(TextEncoding::Utf16Be), 0),
            _ => (None, 0),
        };
        bytes.consume(mark);
        let budget = bytes.budget().clone();
        let unit: fn([u8; 2]) -> u16 = match found {
            Some(TextEncoding::Utf16Le) => u16::from_le_bytes,
            Some(TextEncoding::Utf16Be) => u16::from_be_bytes,
            _ => return Ok(Decoded { text: bytes, encoding: found, has_mark: mark > 0 }),
        };
        let text = Lookahead::new(Utf16 { bytes, unit, text: String::new(), sent: 0 }, &budget);
        Ok(Decoded { text, encoding: found, has_mark: mark > 0 })
    }
}

struct Utf16 {
    bytes: Lookahead,
    unit: fn([u8; 2]) -> u16,
    text: String,
    sent: usize,
}

impl Stream for Utf16 {
    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        if self.sent == self.text.len() {
            self.text.clear();
            self.sent = 0;
            let bytes = self.bytes.fill(4)?;
            let units = bytes[..bytes.len().min(BLOCK)].as_chunks().0.iter().map(|pair| (self.unit)(*pair));
            // A pair that the block cuts in two stops this, and starts the next block.
            self.text.extend(char::decode_utf16(units).map_while(Result::ok));
            if self.text.is_empty() && !bytes.is_empty() {
                bail!(InvalidInput, "the text is not valid UTF-16; name its encoding with --encoding");
            }
            self.bytes.consume(2 * self.text.encode_utf16().count());
        }
        let len = out.len().min(self.text.len() - self.sent);
        out[..len].copy_from_slice(&self.text.as_bytes()[self.sent..][..len]);
        self.sent += len;
        Ok(len)
    }
}

/// What the bytes above 127 in a piece of text turned out to be.
pub(crate) enum Repertoire {
    Ascii,
    Utf8,
    /// With the text as UTF-8.
    Windows1252(Buffer<u8>),
}

pub(crate) fn not_one_encoding() -> Error {
    error!(InvalidInput, "the text is neither UTF-8 nor clearly Windows-1252; convert it or name it with --encoding")
}

/// On failure `fault` is where the text stops being UTF-8.
pub(crate) fn to_utf8(
    text: &[u8],
    encoding: Option<TextEncoding>,
    budget: &Budget,
    fault: &mut usize,
) -> Result<Repertoire> {
    if text.is_ascii() {
        return Ok(Repertoire::Ascii);
    }
    if encoding != Some(TextEncoding::Windows1252) {
        let Err(invalid) = str::from_utf8(text) else { return Ok(Repertoire::Utf8) };
        *fault = invalid.valid_up_to();
        if encoding.is_some() {
            bail!(InvalidInput, "the text is not valid UTF-8; name its encoding with --encoding");
        } else if !looks_western(text) {
            return Err(not_one_encoding());
        }
    }
    let mut converted = Buffer::with_capacity(budget, text.len() + text.len() / 8)?;
    for run in text.split_inclusive(|byte| !byte.is_ascii()) {
        let Some((&last, ascii)) = run.split_last() else { continue };
        converted.extend_from_slice(ascii)?;
        converted.extend_from_slice(windows_1252(last).encode_utf8(&mut [0; 4]).as_bytes())?;
    }
    Ok(Repertoire::Windows1252(converted))
}

fn windows_1252(byte: u8) -> char {
    if (0x80..0xa0).contains(&byte) { WINDOWS_1252[usize::from(byte - 0x80)] } else { byte.into() }
}

/// Damaged UTF-8 still has valid sequences, and other scripts' code pages give whole words of high bytes.
fn looks_western(text: &[u8]) -> bool {
    text.utf8_chunks().all(|part| part.valid().is_ascii())
        && text.split(u8::is_ascii).all(|run| run.len() < 4 && run.iter().all(|&byte| !windows_1252(byte).is_control()))
}
