//! Percent-encoding, for paths in the log, partition directories and requests.

use std::fmt::Write;

use crate::error::{Result, error, excerpt};

/// Escapes every byte but letters, digits and the ASCII marks in `plain`.
pub(crate) fn encode(text: &str, plain: &[u8]) -> String {
    let mut encoded = String::with_capacity(text.len());
    for byte in text.bytes() {
        push_byte(&mut encoded, byte, plain);
    }
    encoded
}

/// Appends one byte as `encode` does.
pub(crate) fn push_byte(out: &mut String, byte: u8, plain: &[u8]) {
    if byte.is_ascii_alphanumeric() || plain.contains(&byte) {
        out.push(char::from(byte));
    } else {
        let _ = write!(out, "%{byte:02X}");
    }
}

/// Undoes percent-encoding once. A `%` that starts no escape stands for itself, and `+` is not a space.
pub(crate) fn decode(text: &str) -> Result<String> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let [first, ..] = rest {
        let (byte, len) = match leading_escape(rest) {
            Some(byte) => (byte, 3),
            None => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[len..];
    }
    match String::from_utf8(bytes) {
        Ok(decoded) if !decoded.contains('\0') => Ok(decoded),
        _ => Err(error!(Corrupt, "the path `{}` does not decode to a file name", excerpt(text))),
    }
}

/// The byte that `%XX` at the start stands for.
fn leading_escape(bytes: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = bytes else { return None };
    let high = char::from(*high).to_digit(16)?;
    let low = char::from(*low).to_digit(16)?;
    Some((high * 16 + low) as u8)
}
