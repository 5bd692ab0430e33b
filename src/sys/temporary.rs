//! Temporary files.

use std::fs::{self, File};

use super::random::new_uuid;
use crate::error::{Context, ErrorKind, Result};

/// A private file in the system's temporary directory that has no name, and so cannot be left behind.
pub(crate) fn temporary_file() -> Result<File> {
    let path = std::env::temp_dir().join(format!("picodelta-{}.tmp", new_uuid()?));
    let mut options = File::options();
    options.read(true).write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let opened = options.open(&path).and_then(|file| fs::remove_file(&path).map(|()| file));
    opened
        .at(|| format!("creating the temporary file `{}`", path.display()))
        .map_err(|error| error.with_kind(ErrorKind::Io))
}
