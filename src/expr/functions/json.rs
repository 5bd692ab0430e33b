//! Functions that write JSON text and pick from it, in the spelling of Spark's JSON library.

use std::fmt::Write as _;

use super::Parameter::{Any, Text};
use super::json_path::{Step, parse_path};
use super::{Call, Function, Returns, TEXT, function, pattern, variant};
use crate::error::{ErrorKind, Result, bail, error};
use crate::expr::bind::wrong_type;
use crate::json::scanner::{Scanner, Word};
use crate::value::decimal::Decimal;
use crate::value::owned::Value;
use crate::value::text::java::java_float;
use crate::value::types::DataType;
use crate::value::variant::layout::MAX_NESTING;

pub(super) static FUNCTIONS: &[Function] = &[
    function("get_json_object", &[Text, Text], TEXT, pick),
    function(
        "to_json",
        &[Any],
        Returns::By(|args| match &args[0] {
            arg if arg.data_type.is_nested() => Ok(DataType::String),
            arg => Err(wrong_type("a struct, an array, a map or a variant", arg)),
        }),
        |call| {
            let mut out = String::new();
            write_value(&mut out, call.value(0), call)?;
            Ok(out.into())
        },
    ),
];

/// Unlike ours, this spelling has capitals in its `\u` escapes, and `\b` and `\f`.
pub(super) fn write_string(out: &mut String, text: &str) {
    out.push('"');
    for c in text.chars() {
        match "\"\\\n\r\t\x08\x0c".find(c) {
            Some(known) => out.extend(['\\', b"\"\\nrtbf"[known].into()]),
            None if c < ' ' => drop(write!(out, "\\u{:04X}", u32::from(c))),
            None => out.push(c),
        }
    }
    out.push('"');
}

/// Writes `count` items between brackets. `write` returns false for one that it leaves out.
pub(super) fn write_items(
    out: &mut String,
    [open, close]: [char; 2],
    count: usize,
    write: &mut dyn FnMut(&mut String, usize) -> Result<bool>,
) -> Result<()> {
    out.push(open);
    for index in 0..count {
        if write(out, index)? {
            out.push(',');
        }
    }
    out.truncate(out.strip_suffix(',').map_or(out.len(), str::len));
    out.push(close);
    Ok(())
}

/// Makes room for a text and for the most that `added` bytes take in it.
pub(super) fn make_room_for(out: &str, added: usize, call: &Call<'_>) -> Result<()> {
    call.make_room(2 * (out.len() + 6 * added + 64))
}

pub(super) fn write_key(out: &mut String, key: &str, call: &Call<'_>) -> Result<()> {
    make_room_for(out, key.len(), call)?;
    write_string(out, key);
    out.push(':');
    Ok(())
}

/// A struct's null fields are left out.
pub(super) fn write_value(out: &mut String, value: &Value, call: &Call<'_>) -> Result<()> {
    match value {
        Value::Array(items) => {
            write_items(out, ['[', ']'], items.len(), &mut |out, at| write_value(out, &items[at], call).map(|()| true))
        }
        Value::Struct(row) => write_items(out, ['{', '}'], row.values().len(), &mut |out, at| {
            if !row[at].is_null() {
                write_key(out, row.schema().fields()[at].name(), call)?;
                write_value(out, &row[at], call)?;
            }
            Ok(!row[at].is_null())
        }),
        Value::Map(entries) => write_items(out, ['{', '}'], entries.len(), &mut |out, at| {
            let (key @ (Value::String(_) | Value::Integer(_) | Value::Boolean(_)), value) = &entries[at] else {
                bail!(InvalidInput, "a key must be a string, an integer or a boolean");
            };
            write_key(out, &key.to_string(), call)?;
            write_value(out, value, call).map(|()| true)
        }),
        Value::Variant(variant) => variant::write_json(out, variant.metadata(), variant.value(), call),
        scalar => make_room_for(out, scalar.content_bytes(), call).and_then(|()| write_scalar(out, scalar)),
    }
}

fn write_scalar(out: &mut String, value: &Value) -> Result<()> {
    match *value {
        Value::Null | Value::Boolean(_) | Value::Integer(_) => *out += &value.to_string(),
        Value::Decimal(number) => *out += &java_decimal(number),
        Value::Float(_) | Value::Double(_) if value.as_f64().is_some_and(f64::is_finite) => *out += &java_float(value),
        Value::Timestamp(micros) => write_string(out, &pattern::format(micros, "yyyy-MM-dd'T'HH:mm:ss.SSSXXX")?),
        Value::TimestampNtz(micros) => write_string(out, &pattern::format(micros, "yyyy-MM-dd'T'HH:mm:ss.SSS")?),
        Value::String(ref text) => write_string(out, text),
        _ => write_string(out, &value.to_string()),
    }
    Ok(())
}

/// Java gives a decimal an exponent when it is below one millionth.
fn java_decimal(number: Decimal) -> String {
    let digits = number.unscaled().unsigned_abs().to_string();
    let exponent = digits.len() as i32 - 1 - i32::from(number.scale());
    if exponent >= -6 {
        return number.to_string();
    }
    let sign = if number.unscaled() < 0 { "-" } else { "" };
    let point = if digits.len() > 1 { "." } else { "" };
    format!("{sign}{}{point}{}E{exponent}", &digits[..1], &digits[1..])
}

/// Gives null for a text that is no JSON, a path that is no path, and a value that is not there.
fn pick(call: &Call<'_>) -> Result<Value> {
    call.make_room(16 * (call.text(0).len() + call.text(1).len()))?;
    let Some(path) = parse_path(call.text(1)) else { return Ok(Value::Null) };
    let wildcards = path.iter().filter(|step| **step == Step::Every).count();
    if wildcards > 1 || path.contains(&Step::Key("*")) {
        bail!(InvalidInput, "a path can have one `[*]`, and no other wildcard");
    }
    let mut picker =
        Picker { json: Scanner::new(call.text(0).as_bytes()), scratch: Vec::new(), found: Vec::new(), count: 0 };
    match picker.search(&path, 0) {
        // Spark reads single quotes and bare control characters, so null would be wrong.
        Err(error)
            if matches!(picker.json.peek(), b'\'' | 1..32) || call.text(0).contains(|c| c < ' ' && c != '\n') =>
        {
            return Err(error.with_kind(ErrorKind::InvalidInput));
        }
        Err(error) if error.kind() == ErrorKind::LimitExceeded => return Err(error),
        Err(_) => return Ok(Value::Null),
        Ok(()) => {}
    }
    let found = String::from_utf8_lossy(&picker.found);
    let follows_index = path.windows(2).any(|pair| matches!(pair, [Step::Index(_), Step::Every]));
    Ok(match picker.count {
        0 => Value::Null,
        1 if wildcards == 0 && found.starts_with('"') => serde_json::from_str::<String>(&found).ok().into(),
        1 if !follows_index => found.as_ref().into(),
        _ => format!("[{found}]").into(),
    })
}

struct Picker<'a> {
    json: Scanner<'a>,
    scratch: Vec<u8>,
    /// The values at the path, with commas between them.
    found: Vec<u8>,
    count: usize,
}

impl Picker<'_> {
    fn search(&mut self, path: &[Step], depth: usize) -> Result<()> {
        let mut text = String::new();
        let (step, rest, close) = match (path, self.json.peek()) {
            ([], _) => {
                self.copy(&mut text, depth)?;
                self.found.extend_from_slice(if self.count > 0 { b"," } else { b"" });
                self.found.extend_from_slice(text.as_bytes());
                self.count += 1;
                return Ok(());
            }
            ([step @ Step::Key(_), rest @ ..], b'{') if depth < MAX_NESTING => (step, rest, b'}'),
            ([step @ (Step::Index(_) | Step::Every), rest @ ..], b'[') if depth < MAX_NESTING => (step, rest, b']'),
            _ => return self.copy(&mut text, depth),
        };
        let count_before = self.count;
        let mut index = 0;
        let mut more = self.json.open(close);
        while more {
            let is_wanted = match *step {
                // Of two equal keys the first counts, and a null is as if the key were absent.
                Step::Key(name) => {
                    self.json.key(&mut self.scratch)? == name.as_bytes()
                        && self.count == count_before
                        && self.json.peek() != b'n'
                }
                Step::Index(wanted) => wanted == index,
                Step::Every => true,
            };
            text.clear();
            if is_wanted { self.search(rest, depth + 1) } else { self.copy(&mut text, depth + 1) }?;
            index += 1;
            more = self.json.more(close)?;
        }
        Ok(())
    }

    /// Writes the next value without its spaces.
    fn copy(&mut self, out: &mut String, depth: usize) -> Result<()> {
        let (open, close) = match self.json.peek() {
            b'{' | b'[' if depth >= MAX_NESTING => bail!(LimitExceeded, "the JSON is nested over {MAX_NESTING} deep"),
            b'{' => ('{', b'}'),
            b'[' => ('[', b']'),
            b'"' => {
                write_string(out, &String::from_utf8_lossy(self.json.string(&mut self.scratch)?));
                return Ok(());
            }
            _ => return copy_word(out, self.json.word()?),
        };
        out.push(open);
        let mut more = self.json.open(close);
        while more {
            if open == '{' {
                write_string(out, &String::from_utf8_lossy(self.json.key(&mut self.scratch)?));
                out.push(':');
            }
            self.copy(out, depth + 1)?;
            more = self.json.more(close)?;
            out.extend(more.then_some(','));
        }
        out.push(close.into());
        Ok(())
    }
}

/// An integer keeps its digits, and any other number goes through a double.
fn copy_word(out: &mut String, word: Word) -> Result<()> {
    let digits = match word {
        Word::Null => return write_scalar(out, &Value::Null),
        Word::Boolean(flag) => return write_scalar(out, &flag.into()),
        Word::Number(digits) => String::from_utf8_lossy(digits),
    };
    if digits.ends_with(['N', 'y']) {
        return Err(error!(InvalidInput, "{digits} is not JSON"));
    } else if digits.contains(['.', 'e', 'E']) {
        return write_scalar(out, &digits.parse().map_or(Value::Null, Value::Double));
    }
    *out += if digits == "-0" { "0" } else { &digits };
    Ok(())
}
