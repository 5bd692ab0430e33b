//! From the values of a physical type to those of the type that is wanted.

use byteorder::{ByteOrder, LittleEndian};

use super::calendar::{Calendar, rebase};
use crate::base::budget::{Budget, Buffer};
use crate::base::values::{ByteArrays, Values};
use crate::error::{Error, Result, bail, error};
use crate::format::schema::{Annotation, Physical, TimeUnit};
use crate::value::calendar::MICROS_PER_DAY;
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::text::scalar::uuid_text;
use crate::value::types::{DataType, MAX_PRECISION};

const JULIAN_DAY_OF_1970: i64 = 2_440_588;

/// The type of a leaf that no table describes. An annotation that does not suit the physical type is ignored.
pub(crate) fn natural_type(physical: Physical, annotation: Annotation) -> DataType {
    use Physical::*;
    match (physical, annotation) {
        (_, Annotation::Unreadable) => DataType::Unsupported("unknown".into()),
        (_, Annotation::AlwaysNull) => DataType::Void,
        (Int32 | Int64 | ByteArray | Fixed(_), Annotation::Decimal { precision, scale }) => {
            if !(1..=MAX_PRECISION.into()).contains(&precision) || !(0..=precision).contains(&scale) {
                return DataType::Unsupported(format!("decimal({precision},{scale})").into());
            }
            DataType::Decimal { precision: precision as u8, scale: scale as u8 }
        }
        (Int32, Annotation::Date) => DataType::Date,
        (Int32, Annotation::Integer { bits, is_signed }) => match bits + i64::from(!is_signed) {
            ..=8 => DataType::Byte,
            9..=16 => DataType::Short,
            17..=32 => DataType::Integer,
            _ => DataType::Long,
        },
        (Int64, Annotation::Integer { is_signed: false, .. }) => DataType::Decimal { precision: 20, scale: 0 },
        (Int32 | Int64, Annotation::Time(_)) => DataType::Time,
        (Int64, Annotation::Timestamp { unit, is_utc }) => match (unit, is_utc) {
            (TimeUnit::Nanos, true) => DataType::TimestampNanos,
            (TimeUnit::Nanos, false) => DataType::TimestampNtzNanos,
            (_, true) => DataType::Timestamp,
            (_, false) => DataType::TimestampNtz,
        },
        (ByteArray | Fixed(_), Annotation::String) | (Fixed(16), Annotation::Uuid) => DataType::String,
        (Fixed(2), Annotation::Float16) | (Float, _) => DataType::Float,
        (Boolean, _) => DataType::Boolean,
        (Int32, _) => DataType::Integer,
        (Int64, _) => DataType::Long,
        (Int96, _) => DataType::Timestamp,
        (Double, _) => DataType::Double,
        (ByteArray | Fixed(_), _) => DataType::Binary,
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Conversion {
    pub physical: Physical,
    pub annotation: Annotation,
    pub calendar: Calendar,
    pub natural: DataType,
    pub wanted: DataType,
}

impl Conversion {
    /// Allows what type widening allows, and the loose annotations that real writers have used.
    pub fn new(physical: Physical, annotation: Annotation, wanted: &DataType, calendar: Calendar) -> Result<Self> {
        use DataType::*;
        let natural = natural_type(physical, annotation);
        natural.check_supported()?;
        let is_readable = match (&natural, wanted) {
            (Byte | Short | Integer | Long, Byte | Short | Integer | Long | Decimal { .. })
            | (Decimal { .. }, Decimal { .. })
            | (Byte | Short | Integer | Float, Double)
            | (Integer, Date)
            | (Date, TimestampNtz)
            | (String | Binary, String | Binary)
            | (Timestamp | TimestampNtz | TimestampNanos | TimestampNtzNanos, Timestamp | TimestampNtz) => true,
            (Decimal { .. }, Long) => matches!(annotation, Annotation::Integer { .. }),
            _ => natural == *wanted,
        };
        if !is_readable {
            bail!(Corrupt, "the file has {natural} values where the table has {wanted}");
        }
        let has_calendar = matches!(wanted, Date | Timestamp) || natural == Date;
        let calendar = if has_calendar { calendar } else { Calendar::Proleptic };
        Ok(Conversion { physical, annotation, calendar, natural, wanted: wanted.clone() })
    }

    /// To the type that the file alone implies.
    pub fn natural(physical: Physical, annotation: Annotation, calendar: Calendar) -> Result<Self> {
        Conversion::new(physical, annotation, &natural_type(physical, annotation), calendar)
    }

    pub fn apply(&self, values: Values, budget: &Budget) -> Result<Values> {
        let mut values = self.decode(values, budget)?;
        if let Calendar::Hybrid { is_utc } = self.calendar {
            rebase(&mut values, is_utc)?;
        }
        self.widen(values)
    }

    /// Undoes the representations that are peculiar to Parquet.
    fn decode(&self, values: Values, budget: &Budget) -> Result<Values> {
        let scale = |ticks: i64, by: i64| ticks.checked_mul(by).ok_or_else(|| self.out_of_range());
        let nanos_in = |unit| match unit {
            TimeUnit::Millis => 1_000_000,
            TimeUnit::Micros => 1000,
            TimeUnit::Nanos => 1,
        };
        Ok(match (values, self.annotation) {
            (Values::Int32(values), Annotation::Integer { bits: 32.., is_signed: false }) => {
                Values::Int64(map(&values, |n| i64::from(n as u32))?)
            }
            (Values::Int64(values), Annotation::Integer { is_signed: false, .. }) => {
                Values::Int128(map(&values, |n| i128::from(n as u64))?)
            }
            (Values::Int32(values), Annotation::Time(unit)) => {
                Values::Int64(map(&values, |n| i64::from(n) * nanos_in(unit))?)
            }
            (Values::Int64(values), Annotation::Time(unit)) => {
                Values::Int64(try_map(&values, |n| scale(n, nanos_in(unit)))?)
            }
            (Values::Int64(values), Annotation::Timestamp { unit: TimeUnit::Millis, .. }) => {
                Values::Int64(try_map(&values, |n| scale(n, 1000))?)
            }
            (Values::Int64(values), Annotation::Timestamp { unit: TimeUnit::Nanos, .. })
                if self.wanted != self.natural =>
            {
                Values::Int64(map(&values, |n| n.div_euclid(1000))?)
            }
            (Values::Bytes(arrays), _) => self.decode_bytes(arrays, budget)?,
            (values, _) => values,
        })
    }

    fn decode_bytes(&self, arrays: ByteArrays, budget: &Budget) -> Result<Values> {
        let each = arrays.view().iter();
        Ok(match (self.physical, self.annotation) {
            (Physical::Int96, _) => Values::Int64(Buffer::collect(budget, each.map(int96_micros))?),
            (Physical::Fixed(2), Annotation::Float16) => {
                Values::Float(Buffer::collect(budget, each.map(|bytes| half_to_float(LittleEndian::read_u16(bytes))))?)
            }
            (Physical::Fixed(16), Annotation::Uuid) if self.wanted == DataType::String => {
                let mut texts = ByteArrays::new(budget);
                arrays.view().data.as_chunks().0.iter().try_for_each(|bytes| texts.push(&uuid_text(*bytes)))?;
                Values::Bytes(texts)
            }
            (_, Annotation::Decimal { .. }) => {
                let mut numbers = Buffer::with_capacity(budget, each.len())?;
                for bytes in each {
                    numbers.push(big_endian_integer(bytes).ok_or_else(|| self.out_of_range())?)?;
                }
                Values::Int128(numbers)
            }
            _ => {
                drop(each);
                Values::Bytes(arrays)
            }
        })
    }

    fn widen(&self, values: Values) -> Result<Values> {
        let narrow = self.wanted.integer_range().filter(|_| self.wanted != DataType::Long);
        Ok(match (values, &self.wanted, narrow) {
            (Values::Bytes(arrays), DataType::String, _) => Values::Text(arrays.into_strings()?),
            (values, DataType::Decimal { precision, scale }, _) => self.widen_decimal(values, *precision, *scale)?,
            (Values::Int32(values), DataType::Byte | DataType::Short, Some((min, max))) => {
                self.require(values.iter().fold(true, |fits, &n| fits & (min as i32..=max as i32).contains(&n)))?;
                Values::Int32(values)
            }
            (Values::Int64(values), _, Some((min, max))) => {
                self.require(values.iter().all(|n| (min..=max).contains(n)))?;
                Values::Int32(map(&values, |n| n as i32)?)
            }
            (Values::Int32(values), DataType::Long, _) => Values::Int64(map(&values, i64::from)?),
            (Values::Int128(unsigned), DataType::Long, _) => {
                Values::Int64(try_map(&unsigned, |n| i64::try_from(n).map_err(|_| self.out_of_range()))?)
            }
            (Values::Int32(values), DataType::Double, _) => Values::Double(map(&values, f64::from)?),
            (Values::Float(values), DataType::Double, _) => Values::Double(map(&values, f64::from)?),
            (Values::Int32(days), DataType::TimestampNtz, _) => {
                let midnight = |days| i64::from(days).checked_mul(MICROS_PER_DAY).ok_or_else(|| self.out_of_range());
                Values::Int64(try_map(&days, midnight)?)
            }
            (values, ..) => values,
        })
    }

    fn widen_decimal(&self, values: Values, precision: u8, scale: u8) -> Result<Values> {
        let stored_scale = if let DataType::Decimal { scale, .. } = self.natural { scale } else { 0 };
        let fit = |unscaled: i128| {
            Decimal::new(unscaled, stored_scale)
                .fit(precision, scale)
                .map(Decimal::unscaled)
                .ok_or_else(|| self.out_of_range())
        };
        let fits_long = precision <= 18;
        Ok(match (values, fits_long) {
            (Values::Int32(values), _) => {
                self.widen_decimal(Values::Int64(map(&values, i64::from)?), precision, scale)?
            }
            (Values::Int64(values), true) if scale == stored_scale => {
                let most = power_of_ten(precision).unwrap_or(0) as i64 - 1;
                // A sign bit is set for any value out of range; unlike a 64-bit comparison, this vectorises.
                self.require(
                    values.iter().fold(0, |signs, &n| signs | most.wrapping_sub(n) | most.wrapping_add(n)) >= 0,
                )?;
                Values::Int64(values)
            }
            (Values::Int64(values), true) => Values::Int64(try_map(&values, |n| Ok(fit(n.into())? as i64))?),
            (Values::Int64(values), false) => Values::Int128(try_map(&values, |n| fit(n.into()))?),
            (Values::Int128(values), true) => Values::Int64(try_map(&values, |n| Ok(fit(n)? as i64))?),
            (Values::Int128(values), false) => Values::Int128(try_map(&values, fit)?),
            _ => return Err(self.out_of_range()),
        })
    }

    fn require(&self, fits: bool) -> Result<()> {
        if fits { Ok(()) } else { Err(self.out_of_range()) }
    }

    #[cold]
    fn out_of_range(&self) -> Error {
        error!(Corrupt, "a value does not fit the type {}", self.wanted)
    }
}

fn map<T: Copy, U>(values: &Buffer<T>, convert: impl Fn(T) -> U) -> Result<Buffer<U>> {
    Buffer::collect(values.budget(), values.iter().map(|&value| convert(value)))
}

fn try_map<T: Copy, U>(values: &Buffer<T>, convert: impl Fn(T) -> Result<U>) -> Result<Buffer<U>> {
    let mut converted = Buffer::with_capacity(values.budget(), values.len())?;
    values.iter().try_for_each(|&value| converted.push(convert(value)?))?;
    Ok(converted)
}

/// Spark lets both parts overflow for far dates, and the same wrapping undoes that.
fn int96_micros(bytes: &[u8]) -> i64 {
    let days = i64::from(LittleEndian::read_i32(&bytes[8..])) - JULIAN_DAY_OF_1970;
    days.wrapping_mul(MICROS_PER_DAY).wrapping_add(LittleEndian::read_i64(bytes) / 1000)
}

/// Two's complement of any length.
fn big_endian_integer(bytes: &[u8]) -> Option<i128> {
    let sign = -i128::from(bytes.first().is_some_and(|first| *first >= 0x80));
    let (extension, digits) = bytes.split_at(bytes.len().saturating_sub(16));
    let value = digits.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte));
    (extension.iter().all(|&byte| byte == sign as u8) && value >> 127 == sign).then_some(value)
}

fn half_to_float(bits: u16) -> f32 {
    let exponent = i32::from(bits >> 10 & 31);
    let fraction = f32::from(bits & 1023);
    let power_of_two = |exponent: i32| f32::from_bits(((exponent + 127) as u32) << 23);
    let magnitude = match exponent {
        0 => fraction * power_of_two(-24),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        _ => (1024.0 + fraction) * power_of_two(exponent - 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_have_their_ieee_values() {
        assert_eq!([0x3c00, 0xc000, 0x7bff, 0x0001].map(half_to_float), [1.0, -2.0, 65504.0, 5.960_464_5e-8]);
    }

    #[test]
    fn byte_decimals_extend_their_sign_and_refuse_overflow() {
        assert_eq!(big_endian_integer(&[0xff, 0x7f]), Some(-129));
        assert_eq!(big_endian_integer(&[0xff; 20]), Some(-1));
        assert_eq!(big_endian_integer(&[[0].as_slice(), &[0xff; 16]].concat()), None);
    }

    #[test]
    fn unsigned_longs_read_as_longs_while_they_fit() {
        let budget = Budget::default();
        let unsigned = Annotation::Integer { bits: 64, is_signed: false };
        let conversion = Conversion::new(Physical::Int64, unsigned, &DataType::Long, Calendar::Proleptic).unwrap();
        let read = |bits| conversion.apply(Values::Int64(Buffer::collect(&budget, [bits].into_iter())?), &budget);
        assert!(matches!(read(i64::MAX), Ok(Values::Int64(values)) if values[0] == i64::MAX));
        assert_eq!(read(i64::MIN).unwrap_err().kind(), crate::ErrorKind::Corrupt);
    }
}
