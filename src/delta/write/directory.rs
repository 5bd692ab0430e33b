//! The names of partition directories.

use crate::storage::percent;

/// Directory names are only a convenience, so they are cut to what every file system takes.
const LONGEST_DIRECTORY: usize = 200;

/// `name=value/`, with everything escaped that could mean something to a file system.
pub(crate) fn directory_name(name: &str, value: Option<&str>) -> String {
    let mut directory = String::new();
    for (part, end) in [(name, '='), (value.unwrap_or("__HIVE_DEFAULT_PARTITION__"), '/')] {
        let stop = directory.len() + LONGEST_DIRECTORY / 2;
        for (index, byte) in part.bytes().enumerate() {
            let is_inner_dot = byte == b'.' && index > 0 && index + 1 < part.len();
            if directory.len() >= stop {
                break;
            }
            let plain: &[u8] = if is_inner_dot { b"." } else { b"-_" };
            percent::push_byte(&mut directory, byte, plain);
        }
        directory.push(end);
    }
    directory
}
