//! Bytes to UTF-8.
//!
//! A known encoding is converted as a stream, before anything looks for a delimiter or a quote, since the second byte
//! of a character in Shift_JIS or GBK can be `|` or `\`. An unknown one is guessed by the chunk, because Windows-1252
//! may first show itself late in a file.

use encoding_rs::{Decoder, DecoderResult, WINDOWS_1252};

use super::charset::TextEncoding;
use super::stream::{BLOCK, Lookahead, Stream};
use crate::base::budget::{Budget, Buffer};
use crate::error::{Error, Remedy, Result, bail, error};

/// Stands in converted text for malformed bytes. No UTF-8 holds it, so [`to_utf8`] refuses it where the line is known.
const MALFORMED: u8 = 0xff;

/// The bytes to which Windows-1252 gives no character.
const UNASSIGNED: [u8; 5] = [0x81, 0x8d, 0x8f, 0x90, 0x9d];

/// The text of a stream, without its byte-order mark.
pub(crate) struct Decoded {
    pub text: Lookahead,
    /// Unknown while the text may be either UTF-8 or Windows-1252.
    pub encoding: Option<TextEncoding>,
    pub has_mark: bool,
}

impl Decoded {
    pub fn new(mut bytes: Lookahead, given: Option<TextEncoding>) -> Result<Self> {
        let (encoding, mark) = match *bytes.fill(4)? {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => bail!(Unsupported, "it is UTF-32; convert it to UTF-8"),
            // Some programs put this mark before Windows-1252 text.
            [0xef, 0xbb, 0xbf, ..] if given == Some(TextEncoding::Windows1252) => (given, 3),
            [0xef, 0xbb, 0xbf, ..] => (Some(TextEncoding::Utf8), 3),
            [0xff, 0xfe, ..] => (Some(TextEncoding::Utf16Le), 2),
            [0xfe, 0xff, ..] => (Some(TextEncoding::Utf16Be), 2),
            [0x84, 0x31, 0x95, 0x33, ..] if matches!(given, Some(TextEncoding::Gb18030 | TextEncoding::Gbk)) => {
                (given, 4)
            }
            _ if given.is_some() => (given, 0),
            [1..128, 0, 1..=255, 0, ..] => (Some(TextEncoding::Utf16Le), 0),
            [0, 1..128, 0, 1..=255, ..] => (Some(TextEncoding::Utf16Be), 0),
            _ => (None, 0),
        };
        bytes.consume(mark);
        let text = match encoding {
            None | Some(TextEncoding::Utf8) => bytes,
            Some(other) => Converter::stream(bytes, other),
        };
        Ok(Decoded { text, encoding, has_mark: mark > 0 })
    }
}

struct Converter {
    bytes: Lookahead,
    decoder: Decoder,
    has_ended: bool,
    /// A block of UTF-8, of which the first `sent` bytes have been read.
    text: Vec<u8>,
    sent: usize,
}

impl Converter {
    fn stream(bytes: Lookahead, encoding: TextEncoding) -> Lookahead {
        let budget = bytes.budget().clone();
        let decoder = encoding.codec().new_decoder_without_bom_handling();
        Lookahead::new(Converter { bytes, decoder, has_ended: false, text: Vec::new(), sent: 0 }, &budget)
    }

    /// Replaces `text` with the conversion of the next bytes. It may be empty, if they end inside a character.
    fn convert_block(&mut self) -> Result<()> {
        let mut bytes = self.bytes.fill(1)?;
        let is_last = bytes.is_empty();
        let available = bytes.len();
        let mut len = 0;
        self.text.resize(BLOCK + 1, 0);
        while len < BLOCK / 2 {
            let room = &mut self.text[len..BLOCK];
            let (result, read, written) = self.decoder.decode_to_utf8_without_replacement(bytes, room, is_last);
            bytes = &bytes[read..];
            len += written;
            match result {
                DecoderResult::Malformed(..) => {
                    self.text[len] = MALFORMED;
                    len += 1;
                }
                DecoderResult::InputEmpty => {
                    self.has_ended = is_last;
                    break;
                }
                DecoderResult::OutputFull => break,
            }
        }
        let read = available - bytes.len();
        self.bytes.consume(read);
        self.text.truncate(len);
        self.sent = 0;
        Ok(())
    }
}

impl Stream for Converter {
    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        while self.sent == self.text.len() && !self.has_ended {
            self.convert_block()?;
        }
        let len = out.len().min(self.text.len() - self.sent);
        out[..len].copy_from_slice(&self.text[self.sent..][..len]);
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
    error!(InvalidInput, "the text is neither UTF-8 nor clearly Windows-1252")
        .suggest("convert it or name it with", Remedy::Encoding)
}

/// Checks a piece of [`Decoded`] text, and converts it if its encoding is unknown and it looks like Windows-1252.
///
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
    let Err(invalid) = str::from_utf8(text) else { return Ok(Repertoire::Utf8) };
    *fault = invalid.valid_up_to();
    if let Some(encoding) = encoding {
        let name = encoding.codec().name();
        let invalid = error!(InvalidInput, "the text is not valid {name}");
        return Err(invalid.suggest("name its encoding with", Remedy::Encoding));
    }
    if !looks_western(text) {
        return Err(not_one_encoding());
    }
    // A byte becomes at most three.
    let _working = budget.charge(text.len().saturating_mul(3))?;
    let mut converted = Buffer::new(budget);
    converted.extend_from_slice(WINDOWS_1252.decode_without_bom_handling(text).0.as_bytes())?;
    Ok(Repertoire::Windows1252(converted))
}

/// Whether the bytes above 127 come in short runs, none of which is UTF-8. Damaged UTF-8 still has valid sequences, and
/// other scripts' code pages give whole words of such bytes.
fn looks_western(text: &[u8]) -> bool {
    let has_utf8 = text.utf8_chunks().any(|part| !part.valid().is_ascii());
    let is_accent = |run: &[u8]| run.len() < 4 && !run.iter().any(|byte| UNASSIGNED.contains(byte));
    !has_utf8 && text.split(u8::is_ascii).all(is_accent)
}
