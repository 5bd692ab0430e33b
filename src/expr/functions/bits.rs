//! Functions of the bits and digits of integers, in two's complement.

use super::Parameter::{Integer, Long, Text, Whole};
use super::{Call, Function, INTEGER, Returns, TEXT, function};
use crate::error::{Result, bail};
use crate::value::owned::Value;
use crate::value::types::DataType;

const WIDEST: Returns = Returns::By(|args| {
    let types = args.iter().map(|arg| &arg.data_type);
    Ok(types.max_by_key(|data_type| width(data_type)).cloned().unwrap_or(DataType::Integer))
});
const INT_OR_LONG: Returns =
    Returns::By(|args| Ok(if args[0].data_type == DataType::Long { DataType::Long } else { DataType::Integer }));

pub(super) static FUNCTIONS: &[Function] = &[
    function("&", &[Integer, Integer], WIDEST, |call| Ok((call.whole(0) & call.whole(1)).into())),
    function("|", &[Integer, Integer], WIDEST, |call| Ok((call.whole(0) | call.whole(1)).into())),
    function("^", &[Integer, Integer], WIDEST, |call| Ok((call.whole(0) ^ call.whole(1)).into())),
    function("~", &[Integer], Returns::First, |call| Ok((!call.whole(0)).into())),
    function("shiftleft", &[Integer, Whole], INT_OR_LONG, |call| Ok(shift(call, |top, by| top << by))),
    function("shiftright", &[Integer, Whole], INT_OR_LONG, |call| Ok(shift(call, |top, by| top >> by))),
    function("shiftrightunsigned", &[Integer, Whole], INT_OR_LONG, |call| {
        Ok(shift(call, |top, by| (top as u64 >> by) as i64))
    }),
    function("bit_count", &[Integer], INTEGER, |call| Ok(call.whole(0).count_ones().into())),
    function("bit_get", &[Integer, Whole], Returns::Always(DataType::Byte), |call| {
        let bits = width(call.type_of(0));
        if !(0..bits.into()).contains(&call.whole(1)) {
            bail!(InvalidInput, "there is no bit {} among {bits}", call.whole(1));
        }
        Ok((call.whole(0) >> call.whole(1) & 1).into())
    }),
    function("bin", &[Long], TEXT, |call| Ok(format!("{:b}", call.whole(0)).into())),
    function("conv", &[Text, Whole, Whole], TEXT, convert_base),
];

fn width(data_type: &DataType) -> u32 {
    match data_type {
        DataType::Byte => 8,
        DataType::Short => 16,
        DataType::Integer => 32,
        _ => 64,
    }
}

/// Shifts as Java does: only the low bits of the distance count. An int is moved to the top of a long for it.
fn shift(call: &Call<'_>, apply: fn(i64, u32) -> i64) -> Value {
    let bits = width(call.result);
    let spare = 64 - bits;
    let distance = call.whole(1) as u32 % bits;
    (apply(call.whole(0) << spare, distance) >> spare).into()
}

/// Reads digits up to the first that the base lacks. The result is unsigned, unless the new base is negative.
fn convert_base(call: &Call<'_>) -> Result<Value> {
    let text = call.text(0).trim_matches(' ');
    let is_base = |base: &u64| (2..=36).contains(base);
    let from = u64::try_from(call.whole(1)).ok().filter(is_base);
    let (Some(from), Some(to)) = (from, Some(call.whole(2).unsigned_abs()).filter(is_base)) else {
        return Ok(Value::Null);
    };
    if text.is_empty() {
        return Ok(Value::Null);
    }
    let mut digits = text.strip_prefix('-').unwrap_or(text).chars().map_while(|digit| digit.to_digit(from as u32));
    let Some(mut number) = digits.try_fold(0u64, |number, digit| number.checked_mul(from)?.checked_add(digit.into()))
    else {
        bail!(InvalidInput, "the number does not fit 64 bits");
    };
    let is_signed = call.whole(2) < 0;
    let has_top_bit = number >> 63 == 1;
    let is_negative = text.starts_with('-');
    if is_negative && !is_signed {
        number = if has_top_bit { u64::MAX } else { number.wrapping_neg() };
    } else if is_signed && has_top_bit {
        number = number.wrapping_neg();
    }
    let rests = std::iter::successors(Some(number), |rest| Some(rest / to).filter(|rest| *rest > 0));
    let mut written: Vec<char> = rests.filter_map(|rest| char::from_digit((rest % to) as u32, 36)).collect();
    if is_signed && (is_negative || has_top_bit) {
        written.push('-');
    }
    Ok(written.iter().rev().map(char::to_ascii_uppercase).collect::<String>().into())
}
