//! Borrowed values as text. A small value can repeat a long name or dictionary entry, so the writing can stop early.

use std::fmt;

use super::text::{plain, scalar};
use super::view::ValueRef;

impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A character has up to four bytes, and no scalar of fixed size may be cut.
        let most = out.precision().map_or(usize::MAX, |characters| 4 * characters + 32);
        out.pad(&scalar::to_text(|text| write(text, *self, true, most)))
    }
}

/// Writes JSON, or a scalar without quotes if `is_bare`. What follows the first `most` bytes of `out` is not to be used.
fn write(out: &mut Vec<u8>, value: ValueRef<'_>, is_bare: bool, most: usize) {
    let cut = |bytes: &[u8]| bytes.len().min(most);
    let write_scalar = if is_bare { plain::write_bare } else { plain::write_json };
    // Starts an item of a sequence, if there is room for one.
    let starts = |out: &mut Vec<u8>, index: usize| {
        out.extend((index > 0).then_some(b','));
        out.len() <= most
    };
    match value {
        ValueRef::String(text) if is_bare => out.extend_from_slice(&text.as_bytes()[..cut(text.as_bytes())]),
        ValueRef::String(text) => scalar::write_json_string(out, &text.as_bytes()[..cut(text.as_bytes())]),
        ValueRef::Binary(bytes) => write_scalar(out, &bytes[..cut(bytes)].into(), None),
        ValueRef::Variant(variant) => variant.write_json_start(out, most),
        ValueRef::Struct(row) => {
            out.push(b'{');
            for (index, field) in row.schema().fields().iter().enumerate() {
                if !starts(out, index) {
                    return;
                }
                write(out, ValueRef::String(field.name()), false, most);
                out.push(b':');
                write(out, row.at(index), false, most);
            }
            out.push(b'}');
        }
        ValueRef::Array(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if !starts(out, index) {
                    return;
                }
                write(out, item, false, most);
            }
            out.push(b']');
        }
        ValueRef::Map(entries) => {
            let [open, before, between, after, close] = match entries.has_string_keys() {
                true => ["{", "", ":", "", "}"],
                false => ["[", "{\"key\":", ",\"value\":", "}", "]"],
            };
            out.extend_from_slice(open.as_bytes());
            for (index, (key, value)) in entries.iter().enumerate() {
                if !starts(out, index) {
                    return;
                }
                for (punctuation, part) in [(before, key), (between, value)] {
                    out.extend_from_slice(punctuation.as_bytes());
                    write(out, part, false, most);
                }
                out.extend_from_slice(after.as_bytes());
            }
            out.extend_from_slice(close.as_bytes());
        }
        _ => write_scalar(out, &value.to_value(), None),
    }
}
