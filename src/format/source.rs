use super::budget::{Budget, Buffer};
use crate::error::{Result, bail};

/// A file that can be read at any offset, from several threads at once.
pub trait ReadAt: Send + Sync {
    /// The length of the file in bytes.
    fn size(&self) -> u64;

    /// Fills all of `buffer` with the bytes from `offset` on, or fails.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;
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
    source.read_at(offset, bytes.extend_filled(0, usize::try_from(len).unwrap_or(usize::MAX))?)?;
    Ok(bytes)
}

pub(crate) fn check_range(source: &dyn ReadAt, offset: u64, len: u64) -> Result<()> {
    if offset.checked_add(len).is_none_or(|end| end > source.size()) {
        bail!(Corrupt, "{len} bytes at offset {offset} lie past the end of the file ({} bytes)", source.size());
    }
    Ok(())
}
