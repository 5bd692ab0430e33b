//! Values as text by a format, as Java's `Formatter` and `DecimalFormat` write them.

use super::Parameter::{Any, Number, Text, Whole};
use super::{Call, Function, TEXT, function};
use crate::error::{Result, bail, error, excerpt};
use crate::expr::cast_text::{round_text, to_text};
use crate::expr::compare::to_decimal;
use crate::value::owned::Value;
use crate::value::types::DataType;

pub(super) static FUNCTIONS: &[Function] = &[
    function("format_string", &[Text, Any], TEXT, format_string).last_repeated().taking_nulls(),
    function("format_number", &[Number, Whole], TEXT, format_number),
];

/// What follows a `%`: `[argument$][flags][width][.precision]conversion`.
struct Specifier<'a> {
    argument: Option<usize>,
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

impl<'a> Specifier<'a> {
    /// Also returns the text after it.
    fn parse(text: &'a str) -> Option<(Self, &'a str)> {
        let split = |text: &'a str, set: &str| text.split_at(text.find(|c| !set.contains(c)).unwrap_or(text.len()));
        let digits = |text: &'a str| split(text, "0123456789");
        let (argument, text) = match digits(text) {
            (number, rest) if rest.starts_with('$') => (Some(number.parse().ok()?), &rest[1..]),
            _ => (None, text),
        };
        let (flags, text) = split(text, "-+ 0,");
        let (width, text) = digits(text);
        let (precision, text) = match text.strip_prefix('.').map(digits) {
            Some((number, rest)) => (Some(number.parse().ok()?), rest),
            None => (None, text),
        };
        let width = if width.is_empty() { 0 } else { width.parse().ok()? };
        let conversion = text.chars().next().filter(char::is_ascii)?;
        Some((Specifier { argument, flags, width, precision, conversion }, &text[1..]))
    }

    /// Whether Java takes these flags and this precision with the conversion.
    fn is_valid(&self) -> bool {
        let (flags, takes_precision) = match self.conversion {
            's' | 'S' | 'b' | 'B' => ("-", true),
            'd' => ("-+ 0,", false),
            'x' | 'X' | 'o' => ("-0", false),
            'f' => ("-+ 0,", true),
            _ => return false,
        };
        let has = |flag: char| self.flags.contains(flag);
        let clashes = (has('-') && has('0')) || (has('+') && has(' ')) || (self.width == 0 && (has('-') || has('0')));
        !clashes && self.flags.chars().all(|flag| flags.contains(flag)) && (takes_precision || self.precision.is_none())
    }

    fn write(&self, value: &Value, data_type: &DataType) -> Option<String> {
        let cut = |text: String| text.chars().take(self.precision.unwrap_or(usize::MAX)).collect();
        let text = match (self.conversion.to_ascii_lowercase(), value) {
            ('b', _) => cut(value.as_bool().unwrap_or(!value.is_null()).to_string()),
            (_, Value::Null) => cut("null".to_owned()),
            ('s', Value::String(_) | Value::Boolean(_) | Value::Integer(_)) => cut(to_text(value, false)?),
            ('s', Value::Float(_) | Value::Double(_) | Value::Decimal(_)) => cut(to_text(value, false)?),
            ('d', Value::Integer(number)) => self.signed(*number < 0, &number.unsigned_abs().to_string()),
            ('x', Value::Integer(number)) => self.signed(false, &format!("{:x}", unsigned(*number, data_type)?)),
            ('o', Value::Integer(number)) => self.signed(false, &format!("{:o}", unsigned(*number, data_type)?)),
            ('f', _) if value.as_f64().is_some_and(|number| !number.is_finite()) => to_text(value, false)?,
            ('f', Value::Float(_) | Value::Double(_)) => {
                // Java rounds the digits that the number prints with, and halves go up.
                let number = value.as_f64()?;
                let places = u8::try_from(self.precision.unwrap_or(6)).ok().filter(|places| *places <= 38)?;
                let rounded = round_text(&format!("{:e}", number.abs()), places)?;
                self.signed(number.is_sign_negative(), &rounded.to_string())
            }
            _ => return None,
        };
        let text = if self.conversion.is_ascii_uppercase() { text.to_uppercase() } else { text };
        let padding = " ".repeat(self.width.saturating_sub(text.encode_utf16().count()));
        Some(if self.flags.contains('-') { text + &padding } else { padding + &text })
    }

    fn signed(&self, is_negative: bool, digits: &str) -> String {
        let has = |flag: &str| self.flags.contains(flag);
        let sign = if is_negative { "-" } else { ["+", " "].into_iter().find(|flag| has(flag)).unwrap_or("") };
        let digits = if has(",") { with_thousands(digits) } else { digits.to_owned() };
        let zeros = if has("0") { self.width.saturating_sub(sign.len() + digits.len()) } else { 0 };
        format!("{sign}{}{digits}", "0".repeat(zeros))
    }
}

/// The bits that an integer has in its type.
fn unsigned(number: i64, data_type: &DataType) -> Option<u64> {
    let (_, most) = data_type.integer_range()?;
    Some(number as u64 & ((most as u64) << 1 | 1))
}

fn with_thousands(digits: &str) -> String {
    let whole = digits.find('.').unwrap_or(digits.len());
    let mut grouped = String::new();
    for (at, digit) in digits.char_indices() {
        if at > 0 && at < whole && (whole - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

fn format_string(call: &Call<'_>) -> Result<Value> {
    let Some(mut rest) = call.value(0).as_str() else { return Ok(Value::Null) };
    let mut out = String::new();
    let mut taken = 0;
    while let Some((plain, after)) = rest.split_once('%') {
        out += plain;
        if after.starts_with(['%', 'n']) {
            out.push(if after.starts_with('n') { '\n' } else { '%' });
            rest = &after[1..];
            continue;
        }
        let unsupported = || error!(InvalidInput, "the format `%{}` is not supported", excerpt(after));
        let (specifier, after) = Specifier::parse(after).filter(|(own, _)| own.is_valid()).ok_or_else(unsupported)?;
        taken += usize::from(specifier.argument.is_none());
        let index = specifier.argument.unwrap_or(taken);
        if !(1..call.args.len()).contains(&index) {
            bail!(InvalidInput, "the format needs argument {index}, which is not given");
        }
        let (value, data_type) = (call.value(index), call.type_of(index));
        call.make_room(
            (out.len() + rest.len() + value.content_bytes()).saturating_add(specifier.width).saturating_mul(4),
        )?;
        let misfit = || error!(InvalidInput, "`%{}` cannot write this {data_type}", specifier.conversion);
        out += &specifier.write(value, data_type).ok_or_else(misfit)?;
        rest = after;
    }
    Ok((out + rest).into())
}

/// Writes thousands separators, and rounds halves to the even digit.
fn format_number(call: &Call<'_>) -> Result<Value> {
    let Ok(places) = usize::try_from(call.whole(1)) else { return Ok(Value::Null) };
    if places > 38 {
        bail!(InvalidInput, "there can be at most 38 places, not {places}");
    }
    let (is_negative, digits) = match to_decimal(call.value(0)) {
        Some(number) => {
            let rounded = super::math::half_even(number, places.min(number.scale().into()) as i32).unwrap_or(number);
            let point = if rounded.scale() == 0 && places > 0 { "." } else { "" };
            let zeros = "0".repeat(places - usize::from(rounded.scale()));
            (number.unscaled() < 0, format!("{}{point}{zeros}", rounded.to_string().trim_start_matches('-')))
        }
        None if !call.real(0).is_finite() => bail!(InvalidInput, "{} has no digits", call.value(0)),
        None => {
            // Java writes the fewest digits, and then zeros. Only where it must round does it look at the exact value.
            let shortest = call.real(0).abs().to_string();
            let (whole, fraction) = shortest.split_once('.').unwrap_or((&shortest, ""));
            let rounds = fraction.len() > places || places == 0;
            let digits = if rounds {
                format!("{:.places$}", call.real(0).abs())
            } else {
                format!("{whole}.{fraction:0<places$}")
            };
            (call.real(0).is_sign_negative(), digits)
        }
    };
    Ok(format!("{}{}", if is_negative { "-" } else { "" }, with_thousands(&digits)).into())
}
