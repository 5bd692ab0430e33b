//! Time zones by offset or by name, and the functions that move a time between them.

use super::Parameter::{Instant, Text};
use super::time::timestamp;
use super::{Function, Returns, TIMESTAMP, function};
use crate::error::{Result, error, excerpt};
use crate::expr::instant_text::offset;
use crate::value::calendar::MICROS_PER_SECOND;
use crate::value::owned::Value;
use crate::value::types::DataType;

/// Java's old names that are in common use.
const SHORT_NAMES: [(&str, &str); 8] = [
    ("EST", "-05:00"),
    ("MST", "-07:00"),
    ("HST", "-10:00"),
    ("CST", "America/Chicago"),
    ("PST", "America/Los_Angeles"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("ECT", "Europe/Paris"),
];

pub(super) static FUNCTIONS: &[Function] = &[
    function("from_utc_timestamp", &[Instant, Text], TIMESTAMP, |call| {
        timestamp(Zone::named(call.text(1))?.clock_at(call.whole(0)))
    }),
    function("to_utc_timestamp", &[Instant, Text], TIMESTAMP, |call| {
        timestamp(Zone::named(call.text(1))?.instant_of(call.whole(0)))
    }),
    function("convert_timezone", &[Text, Text, Instant], Returns::Always(DataType::TimestampNtz), |call| {
        let (from, to) = (Zone::named(call.text(0))?, Zone::named(call.text(1))?);
        let clock = timestamp(from.instant_of(call.whole(2)).and_then(|instant| to.clock_at(instant)))?;
        Ok(clock.as_timestamp().map(Value::TimestampNtz).into())
    }),
];

pub enum Zone {
    /// Seconds ahead of UTC.
    Fixed(i64),
    #[cfg(feature = "time-zones")]
    Named(jiff::tz::TimeZone),
}

impl Zone {
    pub fn named(name: &str) -> Result<Zone> {
        let name = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
        match offset(name).filter(|_| !name.is_empty()) {
            Some(seconds) => Ok(Zone::Fixed(seconds)),
            None => Zone::in_database(name),
        }
    }

    #[cfg(feature = "time-zones")]
    fn in_database(name: &str) -> Result<Zone> {
        // Unlike the library, Java minds letter case.
        let zone = jiff::tz::TimeZone::get(name).ok().filter(|zone| zone.iana_name() == Some(name));
        zone.map(Zone::Named).ok_or_else(|| error!(InvalidInput, "this system knows no time zone `{}`", excerpt(name)))
    }

    #[cfg(not(feature = "time-zones"))]
    fn in_database(name: &str) -> Result<Zone> {
        Err(error!(Unsupported, "the zone `{}` needs picodelta built with the feature `time-zones`", excerpt(name)))
    }

    /// What the zone's clocks show at an instant, both in microseconds.
    fn clock_at(&self, instant: i64) -> Option<i64> {
        instant.checked_add(self.offset(instant.div_euclid(MICROS_PER_SECOND), false)? * MICROS_PER_SECOND)
    }

    /// The instant at which the zone's clocks show a time.
    pub fn instant_of(&self, clock: i64) -> Option<i64> {
        clock.checked_sub(self.offset(clock.div_euclid(MICROS_PER_SECOND), true)? * MICROS_PER_SECOND)
    }

    /// The seconds ahead of UTC, at an instant or at a time on the zone's clocks.
    ///
    /// A time that the clocks skip or show twice has the offset from before the change, as in Java.
    #[cfg_attr(not(feature = "time-zones"), expect(unused_variables, reason = "a fixed offset needs no time"))]
    pub fn offset(&self, seconds: i64, is_clock: bool) -> Option<i64> {
        match self {
            Zone::Fixed(offset) => Some(*offset),
            #[cfg(feature = "time-zones")]
            Zone::Named(zone) => {
                use jiff::tz::{AmbiguousOffset, Offset};
                // The library's years end before 9999 does. The calendar and its rules repeat every 400 years.
                const CYCLE: i64 = 146_097 * 86_400;
                let seconds = if seconds > 2 * CYCLE { CYCLE + seconds % CYCLE } else { seconds.max(-2 * CYCLE) };
                let instant = jiff::Timestamp::from_second(seconds).ok()?;
                let offset = match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(instant)).offset() {
                    _ if !is_clock => zone.to_offset(instant),
                    AmbiguousOffset::Unambiguous { offset } => offset,
                    AmbiguousOffset::Gap { before, .. } | AmbiguousOffset::Fold { before, .. } => before,
                };
                Some(offset.seconds().into())
            }
        }
    }
}
