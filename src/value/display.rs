//! How values and rows display.

use std::fmt;

use super::owned::{Row, Value};
use super::text::plain::{self, AnyValue, WHOLE};
use super::text::scalar::to_text;
use super::view::ValueRef;

/// The bytes of text that the precision asks for. A character has up to four, and no scalar of fixed size may be cut.
fn most_bytes(out: &fmt::Formatter<'_>) -> usize {
    out.precision().map_or(WHOLE, |characters| 4 * characters + 32)
}

impl fmt::Display for ValueRef<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&to_text(|text| AnyValue::Borrowed(*self).write_bare(text, most_bytes(out))))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&to_text(|text| AnyValue::from(self).write_bare(text, most_bytes(out))))
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&to_text(|text| plain::write_row(text, self, most_bytes(out))))
    }
}
