//! Java's `StrictMath`, from which Spark takes its powers and logarithms: the results of fdlibm, to the last bit.
//!
//! `libm` has those for `exp` and `pow`. Its logarithms add their terms in another order, so they are computed here.

use std::f64::consts::LOG10_E;

/// The logarithms of 2, each in two parts. The first is short enough to be multiplied by an exponent exactly.
const LN_2: (f64, f64) = (f64::from_bits(0x3FE6_2E42_FEE0_0000), f64::from_bits(0x3DEA_39EF_3579_3C76));
const LOG10_2: (f64, f64) = (f64::from_bits(0x3FD3_4413_509F_6000), f64::from_bits(0x3D59_FEF3_11F1_2B36));

/// The coefficients of s^2 to s^14 in the polynomial that is near `ln((1 + s) / (1 - s)) / s - 2`.
const SERIES: [u64; 7] = [
    0x3FE5_5555_5555_5593,
    0x3FD9_9999_9997_FA04,
    0x3FD2_4924_9422_9359,
    0x3FCC_71C5_1D8E_78AF,
    0x3FC7_4664_96CB_03DE,
    0x3FC3_9A09_D078_C69F,
    0x3FC2_F112_DF3E_5244,
];

/// Unlike C, Java has no result for 1 to a power that is not finite.
pub(super) fn pow(base: f64, exponent: f64) -> f64 {
    if base.abs() == 1.0 && !exponent.is_finite() { f64::NAN } else { libm::pow(base, exponent) }
}

/// The natural logarithm. As for the other logarithms, the number must be above zero or NaN.
pub(super) fn ln(number: f64) -> f64 {
    if !number.is_finite() {
        return number;
    }
    let (mut mantissa, mut exponent) = split(number);
    // The first 20 bits of the fraction choose among the formulas.
    let top = (mantissa.to_bits() >> 32) & 0xF_FFFF;
    if top >= 0x6_A09C {
        // The mantissa is above the root of 2, so its half is nearer to 1.
        mantissa /= 2.0;
        exponent += 1.0;
    }
    let f = mantissa - 1.0;
    let high = exponent * LN_2.0;
    let low = exponent * LN_2.1;
    if top == 0 || top >= 0xF_FFFE {
        let rest = f * f * (0.5 - f * (1.0 / 3.0));
        return high - ((rest - low) - f);
    }
    let s = f / (2.0 + f);
    let square = s * s;
    let fourth = square * square;
    let c = SERIES.map(f64::from_bits);
    let even = fourth * (c[1] + fourth * (c[3] + fourth * c[5]));
    let odd = square * (c[0] + fourth * (c[2] + fourth * (c[4] + fourth * c[6])));
    let rest = odd + even;
    if (0x6_147A..=0x6_B851).contains(&top) {
        let half_square = 0.5 * f * f;
        high - ((half_square - (s * (half_square + rest) + low)) - f)
    } else {
        high - ((s * (f - rest) - low) - f)
    }
}

pub(super) fn log10(number: f64) -> f64 {
    if !number.is_finite() {
        return number;
    }
    let (mut mantissa, mut exponent) = split(number);
    if exponent < 0.0 {
        mantissa /= 2.0;
        exponent += 1.0;
    }
    (exponent * LOG10_2.1 + LOG10_E * ln(mantissa)) + exponent * LOG10_2.0
}

pub(super) fn log2(number: f64) -> f64 {
    ln(number) / ln(2.0)
}

/// A mantissa from 1 up to 2, and the power of 2 that goes with it.
fn split(number: f64) -> (f64, f64) {
    let (half, exponent) = libm::frexp(number);
    (half * 2.0, f64::from(exponent - 1))
}
