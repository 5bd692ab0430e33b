use std::ops::Range;
use std::sync::Arc;

use super::budget::{Budget, Buffer};
use crate::error::{Result, bail};

/// A file that can be read at any offset, from several threads at once.
///
/// Methods that later releases add will have defaults.
pub trait ReadAt: Send + Sync {
    /// The length of the file in bytes.
    fn size(&self) -> u64;

    /// Fills all of `buffer` with the bytes from `offset` on, or fails.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// Not part of the API.
    #[cfg(feature = "s3")]
    #[doc(hidden)]
    fn remote(&self, _: Sealed) -> Option<Remote<'_>> {
        None
    }
}

/// Cannot be named outside the crate, so a method that takes it can be neither called nor overridden there.
pub struct Sealed;

/// Cannot be named outside the crate, which keeps [`RemoteFile`] free to change.
#[cfg(feature = "s3")]
pub struct Remote<'a>(pub(crate) &'a dyn RemoteFile);

/// A file for which each read is a slow request.
pub(crate) trait RemoteFile {
    /// The memory that it holds while it is open.
    fn held_bytes(&self) -> usize;

    /// The same file, prepared for reading through `ranges` in step, at most `most_each` bytes ahead in each.
    fn will_read(&self, ranges: Vec<Range<u64>>, most_each: u64, budget: &Budget) -> Arc<dyn ReadAt>;
}

#[cfg(feature = "s3")]
pub(crate) fn remote(source: &dyn ReadAt) -> Option<&dyn RemoteFile> {
    source.remote(Sealed).map(|remote| remote.0)
}

#[cfg(not(feature = "s3"))]
pub(crate) fn remote(_: &dyn ReadAt) -> Option<&dyn RemoteFile> {
    None
}

impl<T: AsRef<[u8]> + Send + Sync> ReadAt for T {
    fn size(&self) -> u64 {
        self.as_ref().len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        check_range(self, offset, buffer.len() as u64)?;
        buffer.copy_from_slice(&self.as_ref()[offset as usize..][..buffer.len()]);
        Ok(())
    }
}

/// Reads a range that the file itself declared, so it is held against the file's size before anything is allocated.
pub(crate) fn read_range(source: &dyn ReadAt, offset: u64, len: u64, budget: &Budget) -> Result<Buffer<u8>> {
    check_range(source, offset, len)?;
    let mut bytes = Buffer::new(budget);
    source.read_at(offset, bytes.extend_zeroed(usize::try_from(len).unwrap_or(usize::MAX))?)?;
    Ok(bytes)
}

pub(crate) fn check_range(source: &dyn ReadAt, offset: u64, len: u64) -> Result<()> {
    if offset.checked_add(len).is_none_or(|end| end > source.size()) {
        bail!(Corrupt, "{len} bytes at offset {offset} lie past the end of the file ({} bytes)", source.size());
    }
    Ok(())
}
