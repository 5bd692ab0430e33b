//! A line on a terminal's standard error that shows how far long work has come.

use std::io::{IsTerminal, Write};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// What the line shows. It is shared, since inputs report from any thread and there is one terminal.
static LINE: Mutex<Line> =
    Mutex::new(Line { bytes_read: 0, rows_read: 0, rows_written: 0, due: None, is_shown: false });

struct Line {
    bytes_read: u64,
    rows_read: u64,
    rows_written: u64,
    due: Option<Instant>,
    is_shown: bool,
}

pub fn read(bytes: u64, _size: Option<u64>) {
    update(|line| line.bytes_read = bytes);
}

pub fn scanned(rows: u64) {
    update(|line| line.rows_read = rows);
}

pub fn wrote(rows: u64) {
    update(|line| line.rows_written = rows);
}

fn update(change: impl FnOnce(&mut Line)) {
    let mut line = LINE.lock().unwrap_or_else(PoisonError::into_inner);
    let now = Instant::now();
    change(&mut line);
    // Waits half a second before the first line, so that short work shows nothing.
    if now < *line.due.get_or_insert(now + Duration::from_millis(500)) {
        return;
    }
    line.due = Some(now + Duration::from_millis(200));
    // Once rows are printed, the line would land among them, or in a pager.
    if std::io::stderr().is_terminal() && !super::output::has_begun() {
        line.is_shown = true;
        let read = if line.bytes_read > 0 { format!("{} MB read, ", line.bytes_read >> 20) } else { String::new() };
        let (rows, done) =
            if line.rows_written > 0 { (line.rows_written, "written") } else { (line.rows_read, "read") };
        let _ = write!(std::io::stderr(), "\r\x1b[K{read}{rows} rows {done}");
    }
}

/// Clears the line, to make room for a report or a message.
pub fn erase() {
    if std::mem::take(&mut LINE.lock().unwrap_or_else(PoisonError::into_inner).is_shown) {
        let _ = write!(std::io::stderr(), "\r\x1b[K");
    }
}
