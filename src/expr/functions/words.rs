//! Functions that search, cut and edit strings. Positions count characters, from 1.

use std::collections::HashMap;

use super::Parameter::{Text, TextOrBytes, Whole};
use super::Returns::{By, First};
use super::text::{length, position, slice};
use super::{Call, Function, INTEGER, TEXT, function};
use crate::error::{Result, bail};
use crate::expr::kernel::bytes_of;
use crate::value::owned::Value;

pub(super) static FUNCTIONS: &[Function] = &[
    function("initcap", &[Text], TEXT, initcap),
    function("ascii", &[Text], INTEGER, |call| Ok(call.text(0).chars().next().map_or(0, u32::from).into())),
    function("space", &[Whole], TEXT, |call| {
        let count = usize::try_from(call.whole(0)).unwrap_or(0);
        call.make_room(count)?;
        Ok(" ".repeat(count).into())
    }),
    function("locate", &[Text, Text, Whole], INTEGER, |call| Ok(locate(call).into())).last_optional().taking_nulls(),
    function("find_in_set", &[Text, Text], INTEGER, |call| {
        Ok(call.text(1).split(',').position(|item| item == call.text(0)).map_or(0, |at| at as i64 + 1).into())
    }),
    function("substring_index", &[Text, Text, Whole], TEXT, |call| Ok(substring_index(call).into())),
    function("split_part", &[Text, Text, Whole], TEXT, split_part),
    function("translate", &[Text, Text, Text], TEXT, translate),
    function("overlay", &[TextOrBytes, TextOrBytes, Whole, Whole], First, overlay).last_optional(),
    function("elt", &[Whole, TextOrBytes, TextOrBytes], By(|args| Ok(args[1].data_type.clone())), elt)
        .last_repeated()
        .taking_nulls(),
    function("levenshtein", &[Text, Text], INTEGER, levenshtein),
];

/// Only a space separates words.
fn initcap(call: &Call<'_>) -> Result<Value> {
    call.make_room(8 * call.text(0).len())?;
    let mut titled = String::new();
    for word in call.text(0).split_inclusive(' ') {
        let lower = word.to_lowercase();
        let mut letters = lower.chars();
        // The title case of a ligature such as ß has one capital.
        let mut capitals = letters.next().into_iter().flat_map(char::to_uppercase);
        titled.extend(capitals.next());
        titled.extend(capitals.flat_map(char::to_lowercase).chain(letters));
    }
    Ok(titled.into())
}

/// `locate(part, text, start)`. A start that is null or below 1 finds nothing.
fn locate(call: &Call<'_>) -> Option<i64> {
    let start = if call.args.len() == 3 { call.value(2).as_i64() } else { Some(1) };
    let Some(start) = start else { return Some(0) };
    let part = call.value(0).as_str()?;
    let text = call.value(1).as_str()?;
    if start < 1 || part.is_empty() {
        return Some((start >= 1).into());
    }
    let rest = text.char_indices().nth((start - 1) as usize).map_or("", |(at, _)| &text[at..]);
    Some(match position(rest, part) {
        0 => 0,
        found => found + start - 1,
    })
}

/// The text before the nth delimiter, or after the nth from the end. Delimiters may overlap.
fn substring_index<'a>(call: &'a Call<'_>) -> &'a str {
    let text = call.text(0);
    let delimiter = call.text(1);
    let (Some(first), Some(last)) = (delimiter.chars().next(), delimiter.chars().next_back()) else { return "" };
    let count = call.whole(2);
    let mut unsearched = 0..text.len();
    let mut kept = "";
    for _ in 0..count.unsigned_abs() {
        let rest = &text[unsearched.clone()];
        let Some(found) = (if count > 0 { rest.find(delimiter) } else { rest.rfind(delimiter) }) else { return text };
        let start = unsearched.start + found;
        if count > 0 {
            kept = &text[..start];
            unsearched.start = start + first.len_utf8();
        } else {
            kept = &text[start + delimiter.len()..];
            unsearched.end = start + delimiter.len() - last.len_utf8();
        }
    }
    kept
}

fn split_part(call: &Call<'_>) -> Result<Value> {
    let text = call.text(0);
    let delimiter = call.text(1);
    let count = if delimiter.is_empty() { 1 } else { text.split(delimiter).count() as i64 };
    let index = match call.whole(2) {
        0 => bail!(InvalidInput, "the first part has the number 1, not 0"),
        from_end @ ..0 => count + from_end,
        number => number - 1,
    };
    Ok(match index {
        _ if !(0..count).contains(&index) => "",
        _ if delimiter.is_empty() => text,
        _ => text.split(delimiter).nth(index as usize).unwrap_or_default(),
    }
    .into())
}

/// A character that has no counterpart is removed.
fn translate(call: &Call<'_>) -> Result<Value> {
    call.make_room(32 * call.text(1).len() + 8 * call.text(0).len())?;
    let mut counterparts = call.text(2).chars();
    let mut table = HashMap::new();
    for from in call.text(1).chars() {
        table.entry(from).or_insert(counterparts.next().filter(|to| *to != '\0'));
    }
    Ok(call.text(0).chars().filter_map(|c| table.get(&c).copied().unwrap_or(Some(c))).collect::<String>().into())
}

fn overlay(call: &Call<'_>) -> Result<Value> {
    let start = call.whole(2);
    if start < 1 {
        bail!(InvalidInput, "the first character has the position 1, not {start}");
    }
    let replaced = call.value(3).as_i64().filter(|count| *count >= 0).unwrap_or_else(|| length(call.value(1)));
    let before = slice(call.value(0), 0..start - 1);
    let after = slice(call.value(0), (start - 1).saturating_add(replaced)..i64::MAX);
    let parts = [&before, call.value(1), &after];
    Ok(match before {
        Value::Binary(_) => parts.map(|part| bytes_of(part).unwrap_or_default()).concat().into(),
        _ => parts.map(|part| part.as_str().unwrap_or_default()).concat().into(),
    })
}

fn elt(call: &Call<'_>) -> Result<Value> {
    let Some(number) = call.value(0).as_i64() else { return Ok(Value::Null) };
    if !(1..call.args.len() as i64).contains(&number) {
        bail!(InvalidInput, "there is no choice {number} among {}", call.args.len() - 1);
    }
    Ok(call.value(number as usize).clone())
}

fn levenshtein(call: &Call<'_>) -> Result<Value> {
    call.make_room(16 * call.text(1).len() + 8)?;
    call.count_work(call.text(0).len().saturating_mul(call.text(1).len()))?;
    let to: Vec<char> = call.text(1).chars().collect();
    Ok((crate::value::types::edit_distance(call.text(0).chars(), &to) as i64).into())
}
