//! Checksums, and Spark's hashes of typed values.

use super::Parameter::{Any, Bytes};
use super::{Call, Function, LONG, Returns, function};
use crate::error::{Result, bail};
use crate::expr::coerce::are_comparable;
use crate::expr::eval::TypedExpr;
use crate::value::owned::Value;
use crate::value::types::DataType;

const SEED: u64 = 42;

/// Hashes bytes, with the hash so far as the seed.
pub(super) type Mix = fn(u64, &[u8]) -> u64;

pub(super) static FUNCTIONS: &[Function] = &[
    function("crc32", &[Bytes], LONG, |call| Ok(crc32fast::hash(call.bytes(0)).into())),
    function("hash", &[Any, Any], Returns::By(|args| hashable(args, DataType::Integer)), |call| {
        Ok((hash_arguments(call, murmur3)? as i32).into())
    })
    .last_repeated()
    .taking_nulls(),
];

/// Spark hashes neither a map nor a variant.
pub(super) fn hashable(args: &[TypedExpr], result: DataType) -> Result<DataType> {
    match args.iter().map(|arg| &arg.data_type).find(|data_type| !are_comparable(data_type, data_type)) {
        Some(data_type) => bail!(InvalidInput, "the type {data_type} has no hash"),
        None => Ok(result),
    }
}

pub(super) fn hash_arguments(call: &Call<'_>, mix: Mix) -> Result<u64> {
    (0..call.args.len()).try_fold(SEED, |hash, index| hash_value(hash, call.value(index), call.type_of(index), mix))
}

/// Hashes the bytes that Spark keeps the value in. A null leaves the hash as it is.
fn hash_value(hash: u64, value: &Value, data_type: &DataType, mix: Mix) -> Result<u64> {
    Ok(match (value, data_type) {
        (Value::Null, _) => hash,
        (Value::Boolean(flag), _) => mix(hash, &i32::from(*flag).to_le_bytes()),
        (Value::Integer(number), DataType::Long) => mix(hash, &number.to_le_bytes()),
        (Value::Integer(number), _) => mix(hash, &(*number as i32).to_le_bytes()),
        (Value::Date(days), _) => mix(hash, &days.to_le_bytes()),
        (Value::Timestamp(micros) | Value::TimestampNtz(micros), _) => mix(hash, &micros.to_le_bytes()),
        // There is one zero and one NaN.
        (Value::Float(number), _) => mix(hash, &if number.is_nan() { f32::NAN } else { number + 0.0 }.to_le_bytes()),
        (Value::Double(number), _) => mix(hash, &if number.is_nan() { f64::NAN } else { number + 0.0 }.to_le_bytes()),
        (Value::Decimal(number), DataType::Decimal { precision: ..=18, .. }) => {
            mix(hash, &(number.unscaled() as i64).to_le_bytes())
        }
        (Value::Decimal(number), _) => {
            let unscaled = number.unscaled();
            let sign_bits = if unscaled < 0 { unscaled.leading_ones() } else { unscaled.leading_zeros() };
            mix(hash, &unscaled.to_be_bytes()[(sign_bits as usize - 1) / 8..])
        }
        (Value::String(text), _) => mix(hash, text.as_bytes()),
        (Value::Binary(bytes), _) => mix(hash, bytes),
        (Value::Array(items), DataType::Array { element, .. }) => {
            items.iter().try_fold(hash, |hash, item| hash_value(hash, item, element, mix))?
        }
        (Value::Struct(row), DataType::Struct(schema)) => {
            let mut parts = row.values().iter().zip(schema.fields());
            parts.try_fold(hash, |hash, (part, field)| hash_value(hash, part, &field.data_type, mix))?
        }
        _ => bail!(InvalidInput, "the type {data_type} has no hash"),
    })
}

/// MurmurHash3 of 32 bits, except that Spark mixes each byte after the last word as a signed word of its own.
fn murmur3(seed: u64, bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks::<4>();
    let words = words.iter().map(|word| u32::from_le_bytes(*word)).chain(rest.iter().map(|byte| *byte as i8 as u32));
    let mut hash = seed as u32;
    for word in words {
        hash ^= word.wrapping_mul(0xcc9e_2d51).rotate_left(15).wrapping_mul(0x1b87_3593);
        hash = hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xe654_6b64);
    }
    hash ^= bytes.len() as u32;
    hash = (hash ^ hash >> 16).wrapping_mul(0x85eb_ca6b);
    hash = (hash ^ hash >> 13).wrapping_mul(0xc2b2_ae35);
    (hash ^ hash >> 16).into()
}
