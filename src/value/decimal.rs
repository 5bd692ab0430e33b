//! Exact decimal numbers of up to 38 digits.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::str::FromStr;

use super::text::scalar;
use super::types::MAX_PRECISION;
use crate::error::{Error, error, excerpt};

/// An exact number: `unscaled` divided by ten to the power `scale`. Comparison is by value, so 1.50 equals 1.5.
///
/// ```
/// let price: picodelta::Decimal = "12.50".parse()?;
/// assert_eq!((price.unscaled(), price.scale()), (1250, 2));
/// # Ok::<(), picodelta::Error>(())
/// ```
#[derive(Clone, Copy)]
// The natural alignment of i128 would make every `Value` half as large again.
#[repr(Rust, packed(8))]
pub struct Decimal {
    unscaled: i128,
    scale: u8,
}

/// Ten to the power `exponent`, if that fits.
#[inline]
pub(crate) fn power_of_ten(exponent: u8) -> Option<i128> {
    const POWERS: [i128; 39] = {
        let mut powers = [1; 39];
        let mut index = 1;
        while index < powers.len() {
            powers[index] = powers[index - 1] * 10;
            index += 1;
        }
        powers
    };
    POWERS.get(usize::from(exponent)).copied()
}

impl Decimal {
    /// The number `unscaled / 10^scale`.
    #[inline]
    pub const fn new(unscaled: i128, scale: u8) -> Self {
        Decimal { unscaled, scale }
    }

    /// The digits, without the point.
    #[inline]
    pub const fn unscaled(self) -> i128 {
        self.unscaled
    }

    /// How many digits follow the point.
    #[inline]
    pub const fn scale(self) -> u8 {
        self.scale
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        // Goes through text, since dividing two doubles would round twice.
        self.to_string().parse().unwrap_or(f64::NAN)
    }

    /// The same number with another scale, unless digits would be lost.
    #[inline]
    pub(crate) fn rescale(self, scale: u8) -> Option<Decimal> {
        let unscaled = match scale.cmp(&self.scale) {
            Ordering::Equal => self.unscaled,
            _ if self.unscaled == 0 => 0,
            Ordering::Greater => self.unscaled.checked_mul(power_of_ten(scale - self.scale)?)?,
            Ordering::Less => {
                let divisor = power_of_ten(self.scale - scale)?;
                if self.unscaled % divisor != 0 {
                    return None;
                }
                self.unscaled / divisor
            }
        };
        Some(Decimal::new(unscaled, scale))
    }

    /// The same number as a `decimal(precision, scale)`, unless it does not fit exactly.
    #[inline]
    pub(crate) fn fit(self, precision: u8, scale: u8) -> Option<Decimal> {
        let bound = power_of_ten(precision)?.unsigned_abs();
        self.rescale(scale).filter(|fitted| fitted.unscaled.unsigned_abs() < bound)
    }

    /// The fewest digits of a decimal type that holds this number at its scale.
    pub(crate) fn precision(self) -> u8 {
        (self.unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1).max(self.scale)
    }

    /// Reads `[+-]digits[.digits][e[+-]digits]` exactly. Zeros at the end are dropped only where they would not fit.
    pub(crate) fn parse(text: &[u8]) -> Option<Decimal> {
        let (negative, text) = match text {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] => (false, rest),
            _ => (false, text),
        };
        let (mantissa, exponent) = match text.iter().position(|byte| byte | 0x20 == b'e') {
            Some(at) => (&text[..at], i64::from(str::from_utf8(&text[at + 1..]).ok()?.parse::<i32>().ok()?)),
            None => (text, 0),
        };
        let (whole, fraction) = match mantissa.iter().position(|&byte| byte == b'.') {
            Some(at) => (&mantissa[..at], &mantissa[at + 1..]),
            None => (mantissa, &[][..]),
        };
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let mut digits = 0i128;
        let mut trailing_zeros = 0i64;
        for byte in whole.iter().chain(fraction) {
            match byte {
                b'0' => trailing_zeros += i64::from(digits != 0),
                b'1'..=b'9' => {
                    let shift = power_of_ten(u8::try_from(trailing_zeros + 1).ok()?)?;
                    digits = digits.checked_mul(shift)?.checked_add(i128::from(byte - b'0'))?;
                    trailing_zeros = 0;
                }
                _ => return None,
            }
        }
        let written_scale = fraction.len() as i64 - exponent;
        let needed_scale = if digits == 0 { 0 } else { written_scale - trailing_zeros };
        let shift = power_of_ten(u8::try_from((-needed_scale).max(0)).ok()?)?;
        let digits = (if negative { -digits } else { digits }).checked_mul(shift)?;
        let shortest = Decimal::new(digits, u8::try_from(needed_scale.max(0)).ok()?);
        let as_written = shortest.fit(MAX_PRECISION, written_scale.clamp(0, MAX_PRECISION.into()) as u8);
        if as_written.is_none() && shortest.precision() <= MAX_PRECISION {
            return Some(shortest);
        }
        as_written
    }
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Decimal::parse(text.as_bytes())
            .ok_or_else(|| error!(InvalidInput, "{:?} is not a decimal of at most 38 digits", excerpt(text)))
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let scale = self.scale.max(other.scale);
        match (self.rescale(scale), other.rescale(scale)) {
            (Some(a), Some(b)) => a.unscaled().cmp(&b.unscaled()),
            // The side that overflows is the larger in magnitude.
            (None, _) => self.unscaled().cmp(&0),
            (_, None) => 0.cmp(&other.unscaled()),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Decimal {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Decimal {}

impl Display for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&scalar::to_text(|text| scalar::write_decimal(text, self.unscaled, self.scale)))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_exactly() {
        let read = |text: &str| Decimal::parse(text.as_bytes()).map(|decimal| decimal.to_string());
        for (text, exact) in [("1.50", "1.50"), ("-.5", "-0.5"), ("1E3", "1000"), ("12e-4", "0.0012"), ("0.00", "0.00")]
        {
            assert_eq!(read(text).as_deref(), Some(exact));
        }
        assert_eq!(read(&format!("{}.000", "9".repeat(38))), Some("9".repeat(38)));
        for bad in ["", ".", "1e", "1.2.3", "1e39", "1e-39", "1e2147483647", &"9".repeat(39)] {
            assert_eq!(read(bad), None, "{bad}");
        }
    }

    #[test]
    fn comparison_survives_scales_that_cannot_be_aligned() {
        assert!(Decimal::new(10i128.pow(37), 0) > Decimal::new(1, 38));
        assert!(Decimal::new(1, 38) > Decimal::new(-(10i128.pow(37)), 0));
        assert_eq!(Decimal::new(150, 2), Decimal::new(15, 1));
    }
}
