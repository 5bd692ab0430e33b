//! Records sorted into numbered buckets, which move to a temporary file when they outgrow their share of memory.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::temporary::temporary_file;
use crate::base::budget::{Budget, Buffer};
use crate::error::{Context, Result};

/// A bucket is written out at this size even if there is room, so that reading it back takes little memory.
const LARGEST_EXTENT: usize = 4 << 20;

pub(crate) struct Spill {
    buckets: Buffer<Bucket>,
    held: usize,
    memory: usize,
    file: Option<Mutex<File>>,
    file_len: u64,
}

struct Bucket {
    /// The ranges of the file that hold the bucket's older records. None ends within a record.
    extents: Buffer<Range<u64>>,
    recent: Buffer<u8>,
}

impl Spill {
    /// Holds about `memory` bytes.
    pub fn new(memory: usize, budget: &Budget) -> Self {
        // Halves the share, since buffers take up to twice what they hold.
        Spill { buckets: Buffer::new(budget), held: 0, memory: memory / 2, file: None, file_len: 0 }
    }

    /// Lets `write` append one or more whole records to a bucket.
    #[inline]
    pub fn push(&mut self, bucket: usize, write: impl FnOnce(&mut Buffer<u8>) -> Result<()>) -> Result<()> {
        while self.buckets.len() <= bucket {
            let budget = self.buckets.budget();
            self.buckets.push(Bucket { extents: Buffer::new(budget), recent: Buffer::new(budget) })?;
        }
        let recent = &mut self.buckets[bucket].recent;
        let before = recent.len();
        write(recent)?;
        self.held += recent.len() - before;
        if recent.len() > LARGEST_EXTENT {
            self.write_out(bucket)?;
        }
        if self.held > self.memory {
            (0..self.buckets.len()).try_for_each(|bucket| self.write_out(bucket))?;
        }
        Ok(())
    }

    fn write_out(&mut self, bucket: usize) -> Result<()> {
        let Bucket { extents, recent } = &mut self.buckets[bucket];
        if recent.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(Mutex::new(temporary_file()?)),
        };
        let file = file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let records = recent.take();
        let start = self.file_len;
        file.seek(SeekFrom::Start(start)).and_then(|_| file.write_all(&records)).at(|| "writing a temporary file")?;
        self.held -= records.len();
        self.file_len += records.len() as u64;
        extents.push(start..self.file_len)
    }

    /// One more than the highest bucket used.
    pub fn bucket_count(&self) -> usize {
        self.buckets.len()
    }

    /// The bytes in a bucket.
    pub fn bucket_len(&self, bucket: usize) -> u64 {
        let Some(Bucket { extents, recent }) = self.buckets.get(bucket) else { return 0 };
        let on_disk: u64 = extents.iter().map(|extent| extent.end - extent.start).sum();
        on_disk + recent.len() as u64
    }

    /// Calls `take_record` until it has taken all of a bucket's records, oldest first, each from the front of its slice.
    pub fn read(&self, bucket: usize, take_record: &mut dyn FnMut(&mut &[u8]) -> Result<()>) -> Result<()> {
        let Some(Bucket { extents, recent }) = self.buckets.get(bucket) else { return Ok(()) };
        let mut take_all = |mut records: &[u8]| {
            while !records.is_empty() {
                take_record(&mut records)?;
            }
            recent.budget().check_cancelled()
        };
        let mut buffer = Buffer::new(recent.budget());
        let Some(file) = &self.file else { return take_all(recent) };
        for extent in extents.iter() {
            let records = buffer.scratch((extent.end - extent.start) as usize)?;
            let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(extent.start))
                .and_then(|_| file.read_exact(records))
                .at(|| "reading a temporary file")?;
            drop(file);
            take_all(records)?;
        }
        take_all(recent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::packed::{pack_integer, unpack_integer};
    use crate::{Cancel, Limits};

    #[test]
    fn buckets_keep_their_order_in_less_memory_than_they_hold() {
        let budget = Budget::new(Limits { memory: 100_000, ..Limits::default() }, Cancel::new());
        let mut spill = Spill::new(40_000, &budget);
        (0..200_000).for_each(|n| spill.push(n % 7, |out| pack_integer(out, n as i64)).unwrap());
        let mut found = Vec::new();
        spill.read(3, &mut |records| unpack_integer(records).map(|n| found.push(n))).unwrap();
        assert_eq!(found, (3..200_000).step_by(7).collect::<Vec<_>>());
    }
}
