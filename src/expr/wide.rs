//! Signed integers of 256 bits, for the steps between two decimals of 38 digits and their result.

use crate::value::decimal::power_of_ten;

#[derive(Clone, Copy, Debug)]
pub(super) struct Wide {
    is_negative: bool,
    magnitude: Magnitude,
}

/// An unsigned number. It is always below 2^255, so that doubling cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Magnitude {
    high: u128,
    low: u128,
}

impl Magnitude {
    fn plus(self, other: Self) -> Self {
        let (low, carry) = self.low.overflowing_add(other.low);
        Magnitude { high: self.high + other.high + u128::from(carry), low }
    }

    fn minus(self, smaller: Self) -> Self {
        let (low, borrow) = self.low.overflowing_sub(smaller.low);
        Magnitude { high: self.high - smaller.high - u128::from(borrow), low }
    }

    fn times(self, factor: u128) -> Option<Self> {
        let halves = |n: u128| (n >> 64, n & u128::from(u64::MAX));
        let (a1, a0) = halves(self.low);
        let (b1, b0) = halves(factor);
        let shifted = |n: u128| Magnitude { high: n >> 64, low: n << 64 };
        let product = Magnitude { high: a1 * b1, low: a0 * b0 }.plus(shifted(a1 * b0)).plus(shifted(a0 * b1));
        let high = self.high.checked_mul(factor)?.checked_add(product.high).filter(|high| high >> 127 == 0)?;
        Some(Magnitude { high, low: product.low })
    }

    fn divided(self, divisor: Self) -> Option<(Self, Self)> {
        if self.high == 0 && divisor.high == 0 || divisor == Magnitude::default() {
            let small = |low| Magnitude { high: 0, low };
            return Some((small(self.low.checked_div(divisor.low)?), small(self.low % divisor.low)));
        }
        let mut quotient = Magnitude::default();
        let mut remainder = Magnitude::default();
        for bit in (0..255).rev() {
            quotient = quotient.plus(quotient);
            remainder = remainder.plus(remainder);
            remainder.low |= (if bit >= 128 { self.high >> (bit - 128) } else { self.low >> bit }) & 1;
            if remainder >= divisor {
                remainder = remainder.minus(divisor);
                quotient.low |= 1;
            }
        }
        Some((quotient, remainder))
    }
}

impl Wide {
    pub fn new(value: i128) -> Self {
        Wide { is_negative: value < 0, magnitude: Magnitude { high: 0, low: value.unsigned_abs() } }
    }

    pub fn narrow(self) -> Option<i128> {
        if self.magnitude.high != 0 {
            return None;
        }
        let magnitude = i128::try_from(self.magnitude.low).ok()?;
        Some(if self.is_negative { -magnitude } else { magnitude })
    }

    pub fn is_negative(self) -> bool {
        self.is_negative && self.magnitude != Magnitude::default()
    }

    pub fn negated(self) -> Self {
        Wide { is_negative: !self.is_negative, ..self }
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let (larger, smaller) = if self.magnitude >= other.magnitude { (self, other) } else { (other, self) };
        let combine = if self.is_negative == other.is_negative { Magnitude::plus } else { Magnitude::minus };
        let magnitude = combine(larger.magnitude, smaller.magnitude);
        (magnitude.high >> 127 == 0).then_some(Wide { magnitude, ..larger })
    }

    pub fn times(self, factor: i128) -> Option<Self> {
        let magnitude = self.magnitude.times(factor.unsigned_abs())?;
        Some(Wide { is_negative: self.is_negative != (factor < 0), magnitude })
    }

    /// Times ten to the power `digits`. A negative power rounds halves away from zero.
    pub fn shifted(self, digits: i32) -> Option<Self> {
        match digits {
            0 => Some(self),
            1..=38 => self.times(power_of_ten(digits as u8)?),
            39.. => self.shifted(38)?.shifted(digits - 38),
            _ => self.rounded_quotient(Wide::new(1).shifted(-digits)?),
        }
    }

    /// The quotient towards zero, and a remainder with the sign of `self`.
    pub fn divided(self, divisor: Self) -> Option<(Self, Self)> {
        let (quotient, remainder) = self.magnitude.divided(divisor.magnitude)?;
        let quotient = Wide { is_negative: self.is_negative != divisor.is_negative, magnitude: quotient };
        Some((quotient, Wide { magnitude: remainder, ..self }))
    }

    /// The quotient, with halves rounded away from zero.
    pub fn rounded_quotient(self, divisor: Self) -> Option<Self> {
        let (quotient, Wide { magnitude: remainder, .. }) = self.divided(divisor)?;
        let carry = Magnitude { high: 0, low: (remainder.plus(remainder) >= divisor.magnitude).into() };
        quotient.plus(Wide { magnitude: carry, ..quotient })
    }
}
