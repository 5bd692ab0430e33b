//! Functions of Java's regular expressions.

mod java;
mod matcher;

use self::matcher::{Groups, Matcher};
use super::Parameter::{Text, Whole};
use super::maps::distinct_keys;
use super::{Call, Function, Returns, function};
use crate::error::{Result, bail, error, excerpt};
use crate::expr::eval::TypedExpr;
use crate::value::owned::{Value, allocated};
use crate::value::types::DataType;

const BOOLEAN: Returns = Returns::By(|args| checked(args, DataType::Boolean));
const INTEGER: Returns = Returns::By(|args| checked(args, DataType::Integer));
const TEXT: Returns = Returns::By(|args| checked(args, DataType::String));
const TEXTS: Returns = Returns::By(|args| checked(args, DataType::array(DataType::String)));
const TEXT_MAP: Returns = Returns::By(|args| checked(args, DataType::map(DataType::String, DataType::String)));

pub(super) static FUNCTIONS: &[Function] = &[
    function("rlike", &[Text, Text], BOOLEAN, |call| {
        Matcher::of(call.text(1))?.is_match(call.text(0), call).map(Value::from)
    }),
    function("regexp_extract", &[Text, Text, Whole], TEXT, |call| {
        Ok(extract(call, call.value(2).as_i64().unwrap_or(1), 1)?.pop().unwrap_or_else(|| "".into()))
    })
    .last_optional(),
    function("regexp_extract_all", &[Text, Text, Whole], TEXTS, |call| {
        extract(call, call.value(2).as_i64().unwrap_or(1), usize::MAX).map(Value::Array)
    })
    .last_optional(),
    function("regexp_substr", &[Text, Text], TEXT, |call| {
        Ok(extract(call, 0, 1)?.pop().filter(|found| found.as_str() != Some("")).into())
    }),
    function("regexp_count", &[Text, Text], INTEGER, |call| Ok((extract(call, 0, usize::MAX)?.len() as i64).into())),
    function("regexp_instr", &[Text, Text], INTEGER, |call| {
        let mut position = 0;
        Matcher::of(call.text(1))?.for_each(call.text(0), call, &mut |whole, _| {
            position = call.text(0)[..whole.start].encode_utf16().count() as i64 + 1;
            Ok(false)
        })?;
        Ok(position.into())
    }),
    function("regexp_replace", &[Text, Text, Text, Whole], TEXT, replace).last_optional(),
    function("split", &[Text, Text, Whole], TEXTS, |call| {
        let most = usize::try_from(call.whole(2)).ok().filter(|most| *most > 0);
        split(call, call.text(0), call.text(1), most.unwrap_or(usize::MAX)).map(Value::Array)
    })
    .last_optional(),
    function("str_to_map", &[Text, Text, Text], TEXT_MAP, text_to_map).last_optional().last_optional(),
];

/// Refuses a constant pattern that is not valid, before any row is read.
fn checked(args: &[TypedExpr], result: DataType) -> Result<DataType> {
    args.get(1).and_then(TypedExpr::literal).and_then(Value::as_str).map(Matcher::of).transpose()?;
    Ok(result)
}

/// Strings for an array, with room made for each.
struct Parts<'a> {
    call: &'a Call<'a>,
    values: Vec<Value>,
    bytes: usize,
}

impl<'a> Parts<'a> {
    fn new(call: &'a Call<'a>) -> Self {
        Parts { call, values: Vec::new(), bytes: 0 }
    }

    fn push(&mut self, text: &str) -> Result<()> {
        self.bytes += 3 * size_of::<Value>() + allocated(text.len());
        self.call.make_room(self.bytes)?;
        self.values.push(text.into());
        Ok(())
    }
}

fn group<'t>(text: &'t str, groups: &Groups, number: i64) -> Result<&'t str> {
    match usize::try_from(number).ok().and_then(|number| groups.get(number)) {
        Some(range) => Ok(range.clone().map_or("", |range| &text[range])),
        None => bail!(InvalidInput, "there is no group {number}, since the pattern has {}", groups.len() - 1),
    }
}

/// One group of each of the first `most` matches.
fn extract(call: &Call<'_>, number: i64, most: usize) -> Result<Vec<Value>> {
    let mut found = Parts::new(call);
    Matcher::of(call.text(1))?.for_each(call.text(0), call, &mut |_, groups| {
        found.push(group(call.text(0), groups, number)?)?;
        Ok(found.values.len() < most)
    })?;
    Ok(found.values)
}

fn split(call: &Call<'_>, text: &str, pattern: &str, most: usize) -> Result<Vec<Value>> {
    let mut parts = Parts::new(call);
    let mut start = 0;
    Matcher::of(pattern)?.for_each(text, call, &mut |whole, _| {
        // An empty match at the start makes no part. Nor does the empty pattern at the end.
        if whole.end == 0 {
            return Ok(true);
        } else if parts.values.len() + 1 == most || (pattern.is_empty() && whole.end == text.len()) {
            return Ok(false);
        }
        parts.push(&text[start..whole.start])?;
        start = whole.end;
        Ok(true)
    })?;
    parts.push(&text[start..])?;
    Ok(parts.values)
}

fn text_to_map(call: &Call<'_>) -> Result<Value> {
    let pairs = split(call, call.text(0), call.value(1).as_str().unwrap_or(","), usize::MAX)?;
    call.make_room(4 * call.text(0).len() + 10 * size_of::<Value>() * pairs.len())?;
    let entry = |pair: &Value| {
        let mut parts =
            split(call, pair.as_str().unwrap_or_default(), call.value(2).as_str().unwrap_or(":"), 2)?.into_iter();
        Ok((parts.next().unwrap_or_default(), parts.next().unwrap_or_default()))
    };
    distinct_keys(pairs.iter().map(entry).collect::<Result<_>>()?)
}

/// The fourth argument is the position at which the search starts.
fn replace(call: &Call<'_>) -> Result<Value> {
    let Ok(skipped) = usize::try_from(call.value(3).as_i64().unwrap_or(1).saturating_sub(1)) else {
        bail!(InvalidInput, "the first character has the position 1, not {}", call.whole(3));
    };
    let start = if skipped == 0 { Some(0) } else { call.text(0).char_indices().nth(skipped).map(|(at, _)| at) };
    let Some((before, text)) = start.map(|at| call.text(0).split_at(at)) else { return Ok(call.value(0).clone()) };
    let matcher = Matcher::of(call.text(1))?;
    let mut out = before.to_owned();
    let mut copied = 0;
    matcher.for_each(text, call, &mut |whole, groups| {
        out += &text[copied..whole.start];
        copied = whole.end;
        call.count_work(call.text(2).len())?;
        let mut replacement = call.text(2);
        while !replacement.is_empty() {
            let piece = next_piece(&mut replacement, text, groups, &matcher)?;
            call.make_room(2 * (out.len() + piece.len() + text.len()))?;
            out += piece;
        }
        Ok(true)
    })?;
    Ok((out + &text[copied..]).into())
}

/// Takes plain text, `\c`, `$1` or `${name}` from a replacement, and returns what it stands for.
fn next_piece<'a>(replacement: &mut &'a str, text: &'a str, groups: &Groups, matcher: &Matcher) -> Result<&'a str> {
    let all = *replacement;
    let invalid = || error!(InvalidInput, "the replacement {:?} has a stray `$` or `\\`", excerpt(all));
    let (piece, rest) = if let Some(escaped) = all.strip_prefix('\\') {
        escaped.split_at(escaped.chars().next().ok_or_else(invalid)?.len_utf8())
    } else if let Some(named) = all.strip_prefix("${") {
        let (name, rest) = named.split_once('}').ok_or_else(invalid)?;
        (group(text, groups, matcher.group_named(name).ok_or_else(invalid)? as i64)?, rest)
    } else if let Some(numbered) = all.strip_prefix('$') {
        // The first digit always counts, and each further one while the number is that of a group.
        let mut digits = numbered.chars().map_while(|digit| digit.to_digit(10)).map(|digit| digit as usize);
        let mut number = digits.next().ok_or_else(invalid)?;
        let mut len = 1;
        while let Some(longer) = digits.next().map(|digit| number * 10 + digit).filter(|longer| *longer < groups.len())
        {
            number = longer;
            len += 1;
        }
        (group(text, groups, number as i64)?, &numbered[len..])
    } else {
        all.split_at(all.find(['\\', '$']).unwrap_or(all.len()))
    };
    *replacement = rest;
    Ok(piece)
}
