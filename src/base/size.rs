//! Sizes as people write them.

use crate::error::{Result, error, excerpt};

/// Reads a size such as `4096`, `256M`, `128mb` or `1.5GiB` as bytes, for [`Limits`](crate::Limits) or a file size.
///
/// The units K, M, G and T are powers of 1024 in every spelling, as they are to Spark.
///
/// ```
/// assert_eq!(picodelta::parse_size("256M")?, 256 << 20);
/// # Ok::<(), picodelta::Error>(())
/// ```
pub fn parse_size(text: &str) -> Result<u64> {
    bytes_of(text.trim())
        .ok_or_else(|| error!(InvalidInput, "expected a number such as 4096, 256M or 2G, not {:?}", excerpt(text)))
}

fn bytes_of(text: &str) -> Option<u64> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    let unit = unit.trim().to_ascii_lowercase();
    let prefix = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(&unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
    let factor = 1u64 << (10 * power);
    if let Ok(whole) = number.parse::<u64>() {
        return whole.checked_mul(factor);
    }
    if factor == 1 {
        return None;
    }
    let fractional: f64 = number.parse().ok()?;
    Some((fractional * factor as f64) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units() {
        let sizes = ["7", "2K", "256MiB", "1.5g", " 128mb "].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [7, 2048, 256 << 20, 3 << 29, 128 << 20]);
        assert!(["", "-1", "1.5", "3x", "99999999999T"].iter().all(|text| parse_size(text).is_err()));
    }
}
