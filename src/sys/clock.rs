//! The time of day, and pauses.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) fn now() -> SystemTime {
    SystemTime::now()
}

/// The time as the log counts it.
pub(crate) fn now_millis() -> i64 {
    millis_since_1970(now())
}

pub(crate) fn millis_since_1970(time: SystemTime) -> i64 {
    let millis = |span: Duration| i64::try_from(span.as_millis()).unwrap_or(i64::MAX);
    match time.duration_since(UNIX_EPOCH) {
        Ok(since) => millis(since),
        Err(before) => -millis(before.duration()),
    }
}

pub(crate) fn sleep(duration: Duration) {
    std::thread::sleep(duration);
}
