//! Reading a log that is being cleaned at the same time.

use crate::error::{Error, ErrorKind, Result};

/// How often the log is read before a failure is final. Every repeat takes another clean-up.
const MOST_READINGS: usize = 100;

/// Runs `read`, which lists the log and then opens files of it, again for as long as it fails in a new way.
///
/// A file that clean-up deletes between the two steps looks missing, or like a gap. The next listing no longer leads to
/// it, whereas real damage gives the same error twice.
pub(crate) fn until_settled<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    let mut last_failure = String::new();
    for _ in 1..MOST_READINGS {
        match read() {
            Err(error) if may_have_vanished(&error) && error.to_string() != last_failure => {
                last_failure = error.to_string();
            }
            outcome => return outcome,
        }
    }
    read()
}

/// Whether a file that was deleted under the reader can give this error.
pub(crate) fn may_have_vanished(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Corrupt)
}
