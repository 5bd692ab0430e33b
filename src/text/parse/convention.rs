//! What the values of a column show about how it is written, and what follows from that.

use super::hints::Hints;
use crate::error::Remedy;

/// A set of the constants below.
pub(crate) type Marks = u16;

/// A number that can only have a decimal point, such as `1.5` or `1,234,567`.
pub(crate) const POINT: Marks = 1;
pub(crate) const COMMA: Marks = 1 << 1;
/// A number like `1.234`.
pub(crate) const DOUBTFUL_POINT: Marks = 1 << 2;
/// A number like `1,234`.
pub(crate) const DOUBTFUL_COMMA: Marks = 1 << 3;
/// A doubtful number in an integer column, where only its reading as thousands fits.
pub(crate) const WHOLE: Marks = 1 << 4;
pub(crate) const DAY_FIRST: Marks = 1 << 5;
pub(crate) const MONTH_FIRST: Marks = 1 << 6;
/// A date like `03/04/2024`.
pub(crate) const DOUBTFUL_DATE: Marks = 1 << 7;
pub(crate) const THOUSANDS: Marks = 1 << 8;
/// A date that is not ISO 8601, though its order is plain.
pub(crate) const OTHER_DATE: Marks = 1 << 9;
pub(crate) const BOOLEAN_WORD: Marks = 1 << 10;
pub(crate) const NULL_WORD: Marks = 1 << 11;
/// An apostrophe that keeps a spreadsheet from running the text.
pub(crate) const GUARD: Marks = 1 << 12;

/// What is said about the columns that have a mark, and the setting that decides otherwise.
pub(crate) const NOTES: [(Marks, &str, Option<Remedy>); 8] = [
    (COMMA, "read decimal commas", Some(Remedy::DecimalSeparator)),
    (THOUSANDS, "read thousands separators", Some(Remedy::DecimalSeparator)),
    (DAY_FIRST, "read dates with the day first", Some(Remedy::DateOrder)),
    (MONTH_FIRST, "read dates with the month first", Some(Remedy::DateOrder)),
    (OTHER_DATE, "read dates that are not ISO 8601", None),
    (BOOLEAN_WORD, "read words such as yes and no as booleans", None),
    (NULL_WORD, "read words such as NULL and N/A as null", None),
    (GUARD, "removed the apostrophe before text that looks like a formula", None),
];

/// The marks that the caller's hints make no news.
pub(crate) fn given(hints: &Hints) -> Marks {
    let numbers = if hints.decimal_separator.is_some() { COMMA | THOUSANDS } else { 0 };
    numbers | if hints.date_order.is_some() { DAY_FIRST | MONTH_FIRST | OTHER_DATE } else { 0 }
}

/// How the doubtful values of a column are read: at most one decimal separator and at most one date order.
///
/// `file` is the marks of all columns. `point_is_usual` holds unless the delimiter suggests decimal commas.
pub(crate) fn settle(column: Marks, file: Marks, point_is_usual: bool) -> Marks {
    let sole = |marks: Marks| if marks.is_power_of_two() { marks } else { 0 };
    let shown = [column, file].into_iter().map(|marks| marks & (POINT | COMMA)).find(|&marks| marks != 0);
    let separator = match (shown, column & (DOUBTFUL_POINT | DOUBTFUL_COMMA)) {
        (Some(separators), _) => sole(separators),
        (None, DOUBTFUL_COMMA) if column & WHOLE != 0 => POINT,
        (None, DOUBTFUL_POINT | 0) if point_is_usual => POINT,
        (None, DOUBTFUL_POINT) if column & WHOLE != 0 => COMMA,
        _ => 0,
    };
    separator | sole(column & (DAY_FIRST | MONTH_FIRST))
}

/// The one or two things that a text can mean.
pub(super) enum Readings<T> {
    One(T),
    /// With a decimal point and with a comma, or with the day first and with the month first.
    Two([T; 2]),
}

impl<T> Readings<T> {
    /// Adds to `marks` the first or second of `shown` if only that reading is valid.
    pub fn of(first: Option<T>, second: Option<T>, shown: [Marks; 2], marks: &mut Marks) -> Option<Self>
    where
        T: PartialEq,
    {
        let (sole, mark) = match (first, second) {
            (Some(first), Some(second)) if first != second => return Some(Readings::Two([first, second])),
            (Some(same), Some(_)) => (same, 0),
            (Some(first), None) => (first, shown[0]),
            (None, second) => (second?, shown[1]),
        };
        *marks |= mark;
        Some(Readings::One(sole))
    }
}

/// Whether this is a common way to write a missing number or date.
pub(super) fn is_null_word(text: &[u8]) -> bool {
    ["null", "na", "n/a", "#n/a", "\\n", "none"].iter().any(|word| word.as_bytes().eq_ignore_ascii_case(text))
}

/// The text after the apostrophe that `excel-csv` puts before a formula, if it has one.
pub(super) fn unguarded(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"'").filter(|rest| crate::text::render::needs_guard(rest))
}
