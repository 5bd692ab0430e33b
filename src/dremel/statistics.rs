//! From Parquet's statistics to bounds in the wanted type.

use super::bounds::Bounds;
use super::convert::{Calendar, Conversion};
use super::value::Value;
use super::view::scalar;
use crate::format::budget::Budget;
use crate::format::encoding::{Encoding, ValueDecoder};
use crate::format::footer::{Footer, Statistics};
use crate::format::schema::{Annotation, Physical};
use crate::format::values::Values;

/// The bounds of `rows` rows of a leaf that is in no list. What cannot be trusted or read is left unknown.
pub(crate) fn bounds(
    statistics: Statistics,
    rows: u64,
    conversion: &Conversion,
    footer: &Footer,
    budget: &Budget,
) -> Bounds {
    let is_trusted = has_trusted_order(conversion, statistics.in_type_order, &footer.created_by);
    let [min, max] =
        [statistics.min, statistics.max].map(|bytes| bound(bytes.filter(|_| is_trusted)?, conversion, budget));
    // A writer that let NaN into one bound compared wrongly for the other too.
    let saw_nan = [&min, &max].iter().any(|bound| bound.as_ref().and_then(Value::as_f64).is_some_and(f64::is_nan));
    Bounds {
        min: min.filter(|_| !saw_nan),
        max: max.filter(|_| !saw_nan),
        has_no_nulls: statistics.nulls == Some(0),
        has_only_nulls: statistics.nulls == Some(rows),
        has_no_nans: statistics.nans == Some(0),
        ..Bounds::default()
    }
}

fn has_trusted_order(conversion: &Conversion, in_type_order: bool, created_by: &str) -> bool {
    match (conversion.physical, conversion.annotation) {
        (Physical::Int96, _) | (_, Annotation::Other) => false,
        // Several writers have compared such decimals as unsigned bytes.
        (Physical::ByteArray | Physical::Fixed(_), Annotation::Decimal { .. }) => {
            in_type_order && ["parquet-mr", "picodelta"].iter().any(|writer| created_by.starts_with(writer))
        }
        (Physical::ByteArray | Physical::Fixed(_), _) | (_, Annotation::Integer { is_signed: false, .. }) => {
            in_type_order
        }
        _ => true,
    }
}

/// The value of a plain-encoded bound, if it has one.
pub(crate) fn bound(bytes: &[u8], conversion: &Conversion, budget: &Budget) -> Option<Value> {
    let physical = conversion.physical;
    let mut values = physical.empty_values(budget);
    match &mut values {
        _ if physical.width().is_some_and(|width| width != bytes.len()) => return None,
        Values::Bytes(arrays) => arrays.push(bytes).ok()?,
        values => ValueDecoder::new(bytes, 0..bytes.len(), Encoding::PLAIN, physical, budget)
            .ok()?
            .read(bytes, physical, 1, values)
            .ok()?,
    }
    // Rebasing a time does not quite keep order, so such a bound is left to be refused.
    let mut conversion = conversion.clone();
    if let Calendar::Hybrid { is_utc } = &mut conversion.calendar {
        *is_utc = false;
    }
    Some(scalar(&conversion.apply(values, budget).ok()?, 0, &conversion.wanted).to_value())
}
