//! Floats as Java spells them, which Spark's casts and partition values follow.

use crate::value::owned::Value;

/// Spells a float or a double: always with a fraction, and as `1.0E7` outside 10^-3 to 10^7.
pub(crate) fn java_float(value: &Value) -> String {
    let text = value.to_string();
    if value.as_f64().is_none_or(|n| n == 0.0 || !n.is_finite() || (1e-3..1e7).contains(&n.abs())) {
        return text;
    }
    // Java picks the nearest number of two digits, which for the smallest values is not the shortest with a zero.
    let text = match *value {
        Value::Float(number) if number.abs() < 1e-43 => format!("{number:.1e}"),
        Value::Double(number) if number.abs() < 1e-322 => format!("{number:.1e}"),
        _ => text,
    };
    let (sign, unsigned) = text.split_at(text.starts_with('-').into());
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let digits = mantissa.replace('.', "");
    let leading_zeros = digits.len() - digits.trim_start_matches('0').len();
    let point = mantissa.find('.').unwrap_or(mantissa.len());
    let exponent = exponent.parse().unwrap_or(0) + point as i64 - leading_zeros as i64 - 1;
    let (first, rest) = digits.trim_matches('0').split_at(1);
    format!("{sign}{first}.{rest:0<1}E{exponent}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_each_notation_are_spelled_as_in_java() {
        for (number, text) in [
            (-0.0, "-0.0"),
            (0.001, "0.001"),
            (0.000_999, "9.99E-4"),
            (9_999_999.0, "9999999.0"),
            (-1e7, "-1.0E7"),
            (f64::MAX, "1.7976931348623157E308"),
            (f64::from_bits(1), "4.9E-324"),
        ] {
            assert_eq!(java_float(&Value::Double(number)), text);
        }
        assert_eq!(java_float(&Value::Float(f32::from_bits(1))), "1.4E-45");
    }
}
