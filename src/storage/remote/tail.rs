//! The end of a file, fetched once and kept: a Parquet footer, or all of a small file.

use std::sync::Arc;

use crate::base::share;
use crate::base::source::{Prefetch, ReadAt, check_range};
use crate::error::Result;

/// How much of a data file is fetched on opening it, under a memory limit.
pub(crate) fn usual_tail_len(memory: u64) -> u64 {
    share::FILE_TAIL.of(memory).max(4096) as u64
}

/// A file whose last bytes are in memory.
pub(crate) struct Tailed {
    /// Absent if the tail is the whole file, so that a kept file holds no descriptor or connection.
    source: Option<Arc<dyn ReadAt>>,
    size: u64,
    tail: Vec<u8>,
    tag: Option<String>,
    concurrency: Option<usize>,
}

impl Tailed {
    /// For a store whose request for the size of a file also brings its `tail`.
    pub fn new(source: Arc<dyn ReadAt>, tail: Vec<u8>) -> Self {
        let size = source.size();
        let tag = source.content_tag().map(str::to_owned);
        let concurrency = source.concurrency();
        let source = if size > tail.len() as u64 { Some(source) } else { None };
        Tailed { source, size, tail, tag, concurrency }
    }

    /// Reads the last `len` bytes, unless the file holds a tail already.
    pub(super) fn fetch(source: Arc<dyn ReadAt>, len: u64) -> Result<Arc<dyn ReadAt>> {
        if source.tail_len() > 0 {
            return Ok(source);
        }
        let len = len.min(source.size());
        let mut tail = vec![0; len as usize];
        if len > 0 {
            source.read_at(source.size() - len, &mut tail)?;
        }
        Ok(Arc::new(Tailed::new(source, tail)))
    }
}

pub(super) fn tail_start(file: &dyn ReadAt) -> u64 {
    file.size().saturating_sub(file.tail_len())
}

/// Splits the buffer of a read at `offset` into the part before the file's tail and the part inside it.
pub(super) fn split_at_tail<'a>(
    file: &dyn ReadAt,
    offset: u64,
    buffer: &'a mut [u8],
) -> Result<(&'a mut [u8], &'a mut [u8])> {
    let len = buffer.len() as u64;
    check_range(file, offset, len)?;
    let before = tail_start(file).saturating_sub(offset).min(len);
    Ok(buffer.split_at_mut(before as usize))
}

impl ReadAt for Tailed {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let (before, inside) = split_at_tail(self, offset, buffer)?;
        let skipped = offset.saturating_sub(tail_start(self)) as usize;
        inside.copy_from_slice(&self.tail[skipped..][..inside.len()]);
        match &self.source {
            Some(source) if !before.is_empty() => source.read_at(offset, before),
            _ => Ok(()),
        }
    }

    fn concurrency(&self) -> Option<usize> {
        self.concurrency
    }

    fn tail_len(&self) -> u64 {
        self.tail.len() as u64
    }

    fn content_tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    fn prefetch(&self, wanted: &Prefetch<'_>) -> Option<Arc<dyn ReadAt>> {
        self.source.as_ref()?.prefetch(wanted)
    }
}
