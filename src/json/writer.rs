//! Appends compact JSON to a buffer: strings, and the punctuation of objects and arrays.

/// An object or array that is being written. It puts the commas between the items.
pub(crate) struct Items<'o> {
    out: &'o mut Vec<u8>,
    is_empty: bool,
}

impl Items<'_> {
    /// Starts an item, and returns the buffer to write it to.
    #[inline(always)]
    pub fn item(&mut self) -> &mut Vec<u8> {
        if !self.is_empty {
            self.out.push(b',');
        }
        self.is_empty = false;
        self.out
    }

    /// Starts a member of an object, and returns the buffer to write its value to.
    #[inline]
    pub fn member(&mut self, key: impl AsRef<[u8]>) -> &mut Vec<u8> {
        let out = self.item();
        write_string(out, key.as_ref());
        out.push(b':');
        out
    }

    /// Adds a member whose value is JSON already.
    pub fn raw_member(&mut self, key: &str, json: &str) {
        self.member(key).extend_from_slice(json.as_bytes());
    }

    /// Whether the whole buffer has more than `bytes`.
    pub fn is_past(&self, bytes: usize) -> bool {
        self.out.len() > bytes
    }
}

#[inline(always)]
pub(crate) fn write_object<T>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Items) -> T) -> T {
    write_between(out, *b"{}", fill)
}

#[inline(always)]
pub(crate) fn write_array<T>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Items) -> T) -> T {
    write_between(out, *b"[]", fill)
}

/// Writes an object or an array, as the brackets say, and returns what `fill` does.
#[inline(always)]
pub(crate) fn write_between<T>(out: &mut Vec<u8>, [open, close]: [u8; 2], fill: impl FnOnce(&mut Items) -> T) -> T {
    out.push(open);
    let filled = fill(&mut Items { out, is_empty: true });
    out.push(close);
    filled
}

/// Puts quotes around text that needs no escapes.
#[inline(always)]
pub(crate) fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(b'"');
    write(out);
    out.push(b'"');
}

#[inline(always)]
pub(crate) fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

pub(crate) fn write_string(out: &mut Vec<u8>, mut text: &[u8]) {
    out.push(b'"');
    while let Some(at) = text.iter().position(|&byte| needs_escape(byte)) {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            byte => {
                let low = b"0123456789abcdef"[usize::from(byte & 15)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', b'0' + (byte >> 4), low]);
            }
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn strings_read_back_through_serde_json(text in "[\\x00-\\x7fé€]*") {
            let mut json = Vec::new();
            write_string(&mut json, text.as_bytes());
            prop_assert_eq!(serde_json::from_slice::<String>(&json).unwrap(), text);
        }
    }

    #[test]
    fn commas_go_only_between_items() {
        let mut json = Vec::new();
        write_object(&mut json, |object| {
            write_array(object.member("a\""), |array| {
                write_object(array.item(), |_| {});
                write_array(array.item(), |_| {});
            });
            object.raw_member("b", "1.50");
        });
        assert_eq!(json, br#"{"a\"":[{},[]],"b":1.50}"#);
    }
}
