//! Functions of strings. Positions and lengths count characters, from 1.

use std::collections::HashSet;
use std::ops::Range;

use super::Parameter::{Bytes, Text, TextOrBytes, TextOrTexts, Whole};
use super::Returns::First;
use super::{BOOLEAN, Call, Function, INTEGER, TEXT, function};
use crate::error::{Result, error};
use crate::expr::kernel::bytes_of;
use crate::expr::like::Pattern;
use crate::value::owned::Value;

pub(super) static FUNCTIONS: &[Function] = &[
    function("lower", &[Text], TEXT, |call| Ok(call.text(0).to_lowercase().into())),
    function("upper", &[Text], TEXT, |call| {
        // Outside ASCII, one letter can become three.
        call.make_room(call.text(0).len() * if call.text(0).is_ascii() { 1 } else { 4 })?;
        Ok(call.text(0).to_uppercase().into())
    }),
    function("length", &[TextOrBytes], INTEGER, |call| Ok(length(call.value(0)).into())),
    function("octet_length", &[TextOrBytes], INTEGER, |call| Ok((bytes(call.value(0)).len() as i64).into())),
    function("bit_length", &[TextOrBytes], INTEGER, |call| {
        let bits = i32::try_from(8 * bytes(call.value(0)).len() as u64);
        bits.map(Value::from).map_err(|_| error!(InvalidInput, "the result overflows the type integer"))
    }),
    function("trim", &[Text, Text], TEXT, |call| trim(call, true, true)).last_optional(),
    function("ltrim", &[Text, Text], TEXT, |call| trim(call, true, false)).last_optional(),
    function("rtrim", &[Text, Text], TEXT, |call| trim(call, false, true)).last_optional(),
    function("substring", &[TextOrBytes, Whole, Whole], First, substring).last_optional(),
    function("left", &[TextOrBytes, Whole], First, |call| Ok(slice(call.value(0), 0..call.whole(1)))),
    function("right", &[TextOrBytes, Whole], First, |call| {
        Ok(slice(call.value(0), length(call.value(0)).saturating_sub(call.whole(1))..i64::MAX))
    }),
    function("concat", &[TextOrBytes], First, concat).last_repeated(),
    function("concat_ws", &[Text, TextOrTexts], TEXT, concat_ws).last_repeated().taking_nulls(),
    function("replace", &[Text, Text, Text], TEXT, replace).last_optional(),
    function("repeat", &[Text, Whole], TEXT, |call| {
        let times = usize::try_from(call.whole(1)).unwrap_or(0);
        call.make_room(call.text(0).len().saturating_mul(times))?;
        Ok(call.text(0).repeat(times).into())
    }),
    function("reverse", &[Text], TEXT, |call| Ok(call.text(0).chars().rev().collect::<String>().into())),
    function("lpad", &[Text, Whole, Text], TEXT, |call| pad(call, true)).last_optional(),
    function("rpad", &[Text, Whole, Text], TEXT, |call| pad(call, false)).last_optional(),
    function("startswith", &[Text, Text], BOOLEAN, |call| Ok(call.text(0).starts_with(call.text(1)).into())),
    function("endswith", &[Text, Text], BOOLEAN, |call| Ok(call.text(0).ends_with(call.text(1)).into())),
    function("contains", &[Text, Text], BOOLEAN, |call| Ok((position(call.text(0), call.text(1)) > 0).into())),
    function("instr", &[Text, Text], INTEGER, |call| Ok(position(call.text(0), call.text(1)).into())),
    function("like", &[Text, Text, Text], BOOLEAN, |call| {
        call.make_room(Pattern::bytes_for(call.text(1)))?;
        let pattern = Pattern::parse(call.text(1), call.text(2).chars().next().unwrap_or('\\'))?;
        pattern.test(call.text(0), call.room.budget()).map(Value::from)
    })
    .last_optional(),
];

/// `lpad` and `rpad` of a binary.
pub static LEFT_PAD_BYTES: Function =
    function("lpad", &[Bytes, Whole, Bytes], First, |call| pad_bytes(call, true)).last_optional();
pub static RIGHT_PAD_BYTES: Function =
    function("rpad", &[Bytes, Whole, Bytes], First, |call| pad_bytes(call, false)).last_optional();

fn pad_bytes(call: &Call<'_>, at_start: bool) -> Result<Value> {
    let len = usize::try_from(call.whole(1)).unwrap_or(0);
    call.make_room(len.saturating_mul(2))?;
    let kept = &call.bytes(0)[..len.min(call.bytes(0).len())];
    let filler = call.value(2).as_bytes().unwrap_or(&[0]);
    let padding: Vec<u8> = filler.iter().copied().cycle().take(len - kept.len()).collect();
    Ok(if at_start { [&padding, kept] } else { [kept, &padding] }.concat().into())
}

fn bytes(value: &Value) -> &[u8] {
    bytes_of(value).unwrap_or_default()
}

pub(super) fn length(value: &Value) -> i64 {
    value.as_str().map_or(bytes(value).len(), |text| text.chars().count()) as i64
}

/// The characters or bytes, counted from 0, that the value has in the range.
pub(super) fn slice(value: &Value, range: Range<i64>) -> Value {
    let count = |n: i64| usize::try_from(n.max(0)).unwrap_or(usize::MAX);
    let skipped = count(range.start);
    let taken = count(range.end).saturating_sub(count(range.start));
    match value.as_str() {
        Some(text) => text.chars().skip(skipped).take(taken).collect::<String>().into(),
        None => bytes(value).iter().copied().skip(skipped).take(taken).collect::<Vec<u8>>().into(),
    }
}

fn substring(call: &Call<'_>) -> Result<Value> {
    let start = match call.whole(1) {
        from_end @ ..0 => length(call.value(0)) + from_end,
        position => (position - 1).max(0),
    };
    Ok(slice(call.value(0), start..call.value(2).as_i64().map_or(i64::MAX, |len| start.saturating_add(len))))
}

/// With two arguments, the first is the characters to remove.
fn trim(call: &Call<'_>, at_start: bool, at_end: bool) -> Result<Value> {
    if call.args.len() == 2 {
        call.make_room(8 * call.text(0).len() + call.text(1).len())?;
    }
    let unwanted: Option<HashSet<char>> = (call.args.len() == 2).then(|| call.text(0).chars().collect());
    let is_unwanted = |c: char| unwanted.as_ref().map_or(c == ' ', |unwanted| unwanted.contains(&c));
    let text = call.text(call.args.len() - 1);
    let text = if at_start { text.trim_start_matches(is_unwanted) } else { text };
    Ok(if at_end { text.trim_end_matches(is_unwanted) } else { text }.into())
}

fn concat(call: &Call<'_>) -> Result<Value> {
    Ok(match call.value(0) {
        Value::Binary(_) => call.values().flat_map(bytes).copied().collect::<Vec<u8>>().into(),
        _ => call.values().filter_map(Value::as_str).collect::<String>().into(),
    })
}

fn concat_ws(call: &Call<'_>) -> Result<Value> {
    let Some(separator) = call.value(0).as_str() else { return Ok(Value::Null) };
    let values = call.values().skip(1).flat_map(|value| value.as_array().unwrap_or(std::slice::from_ref(value)));
    let parts: Vec<&str> = values.filter_map(Value::as_str).collect();
    let part_bytes = size_of::<&str>() + separator.len();
    call.make_room(parts.iter().fold(0, |total, part| total.saturating_add(part.len() + part_bytes)))?;
    Ok(parts.join(separator).into())
}

fn replace(call: &Call<'_>) -> Result<Value> {
    let text = call.text(0);
    let from = call.text(1);
    let to = call.text(2);
    if from.is_empty() {
        return Ok(text.into());
    }
    if to.len() > from.len() {
        let bytes = text.matches(from).count().saturating_mul(to.len() - from.len()).saturating_add(text.len());
        // The result doubles its buffer as it grows.
        call.make_room(bytes.saturating_mul(2))?;
    }
    Ok(text.replace(from, to).into())
}

fn pad(call: &Call<'_>, at_start: bool) -> Result<Value> {
    let text = call.text(0);
    let filler = call.value(2).as_str().unwrap_or(" ");
    let missing = usize::try_from(call.whole(1).saturating_sub(length(call.value(0)))).unwrap_or(0);
    if missing == 0 || filler.is_empty() {
        return Ok(slice(call.value(0), 0..call.whole(1)));
    }
    let bytes = missing.div_ceil(filler.chars().count()).saturating_mul(filler.len()).saturating_add(text.len());
    call.make_room(bytes)?;
    let mut padded = String::with_capacity(bytes);
    padded.push_str(if at_start { "" } else { text });
    padded.extend(filler.chars().cycle().take(missing));
    padded.push_str(if at_start { text } else { "" });
    Ok(padded.into())
}

/// Where the part first starts, counted from 1, or 0 if the text lacks it.
pub(super) fn position(text: &str, part: &str) -> i64 {
    text.find(part).map_or(0, |at| text[..at].chars().count() as i64 + 1)
}
