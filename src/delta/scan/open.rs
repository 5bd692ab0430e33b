//! The one place where a location becomes a source of rows.

use std::path::Path;

use super::builder::Scan;
use crate::base::options::Options;
use crate::delta::table::{At, Table};
use crate::error::{ErrorKind, Result, error};
use crate::query::parquet_file::ParquetFile;

impl Scan {
    /// All rows of what is at a path or URL: a table, or else a Parquet file, which is known by its content.
    ///
    /// Only a table has another version than [`At::Latest`].
    ///
    /// ```
    /// use picodelta::{At, Options, Scan};
    ///
    /// assert_eq!(Scan::open("fixtures/parquet/split.parquet", At::Latest, Options::new())?.count()?, 60);
    /// # Ok::<(), picodelta::Error>(())
    /// ```
    pub fn open(location: impl AsRef<Path>, at: At, options: Options) -> Result<Scan> {
        open(location.as_ref(), at, options)
    }
}

fn open(location: &Path, at: At, options: Options) -> Result<Scan> {
    let no_table = match Table::open_with(location, options.clone()) {
        Err(error) if error.kind() == ErrorKind::NotFound => error,
        opened => return Ok(opened?.snapshot_at(at)?.scan()),
    };
    match ParquetFile::open_with(location, options) {
        Err(error) if error.kind() == ErrorKind::NotFound => Err(no_table),
        Ok(_) if at != At::Latest => {
            let name = location.display();
            Err(error!(InvalidInput, "`{name}` is a Parquet file, which has no versions").with_file(name))
        }
        opened => Ok(opened?.scan()),
    }
}
