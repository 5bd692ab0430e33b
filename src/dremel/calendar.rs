//! Recognises the files that Spark wrote in its legacy calendar, and moves their dates and times to the proleptic one.

use crate::base::values::Values;
use crate::error::{Result, bail};
use crate::format::footer::Footer;
use crate::format::schema::Physical;
use crate::value::calendar::{MICROS_PER_DAY, days_from_civil, rebase_julian_days};

/// How a column counts the days before October 1582.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Calendar {
    Proleptic,
    /// Julian until then, as in Spark 2. Times before 1900 also carry the writer's local mean time, unless it used UTC.
    Hybrid {
        is_utc: bool,
    },
}

impl Calendar {
    /// Spark marks such files, and wrote nothing else before 3.0 (before 3.1 for INT96).
    pub fn of(footer: &Footer, physical: Physical) -> Calendar {
        let spark = |key: &str| footer.property(&format!("org.apache.spark.{key}"));
        let (mark, first_proleptic) =
            if physical == Physical::Int96 { ("legacyINT96", [3, 1]) } else { ("legacyDateTime", [3, 0]) };
        let is_old = spark("version").is_some_and(|version| {
            let numbers =
                version.split(|byte| *byte == b'.').map_while(|part| str::from_utf8(part).ok()?.parse::<u32>().ok());
            numbers.take(2).lt(first_proleptic)
        });
        if !is_old && spark(mark).is_none() {
            return Calendar::Proleptic;
        }
        let is_utc = matches!(spark("timeZone"), Some(b"UTC" | b"Etc/UTC" | b"GMT" | b"Etc/GMT" | b"Z" | b"+00:00"));
        Calendar::Hybrid { is_utc }
    }
}

/// Moves dates or timestamps from the hybrid calendar to the proleptic one.
pub(super) fn rebase(values: &mut Values, is_utc: bool) -> Result<()> {
    match values {
        Values::Int32(dates) => dates.iter_mut().for_each(|days| *days = rebase_julian_days((*days).into()) as i32),
        Values::Int64(times) => {
            for micros in times.iter_mut().filter(|micros| **micros < days_from_civil(1900, 1, 1) * MICROS_PER_DAY) {
                if !is_utc {
                    bail!(
                        Unsupported,
                        "a timestamp before 1900 is in Spark's legacy calendar and a time zone other than UTC"
                    );
                }
                let days = micros.div_euclid(MICROS_PER_DAY);
                *micros = micros.saturating_add((rebase_julian_days(days) - days) * MICROS_PER_DAY);
            }
        }
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::budget::{Budget, Buffer};

    #[test]
    fn a_legacy_timestamp_is_rebased_in_utc_and_refused_elsewhere() {
        let budget = Budget::default();
        let julian_new_year =
            || Values::Int64(Buffer::collect(&budget, [-719_164 * MICROS_PER_DAY + 5].into_iter()).unwrap());
        let mut values = julian_new_year();
        rebase(&mut values, true).unwrap();
        assert!(matches!(values, Values::Int64(micros) if micros[0] == -719_162 * MICROS_PER_DAY + 5));
        assert_eq!(rebase(&mut julian_new_year(), false).unwrap_err().kind(), crate::ErrorKind::Unsupported);
    }
}
