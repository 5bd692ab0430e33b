//! Records sorted into numbered buckets, which move to a temporary file when they outgrow their share of memory.
//!
//! A bucket goes to the file in extents of whole records. Each extent is followed by the place of the bucket's
//! previous one, so that memory does not grow with the number of extents.

use std::ops::Range;

use byteorder::{ByteOrder, LittleEndian};

use super::temporary::TemporaryFile;
use crate::base::budget::{Budget, Buffer};
use crate::base::source::ReadAt;
use crate::error::Result;

/// A bucket is written out at this size even if there is room, so that reading it back takes little memory.
const LARGEST_EXTENT: usize = 4 << 20;

pub(crate) struct Spill {
    buckets: Buffer<Bucket>,
    held: usize,
    memory: usize,
    file: Option<TemporaryFile>,
}

struct Bucket {
    /// Where the latest extent is in the file. It is empty if there is none.
    last_extent: Range<u64>,
    bytes_on_disk: u64,
    /// The records that are newer than every extent.
    recent: Buffer<u8>,
}

/// Some whole records of a bucket. It is good until the next `push`.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    bucket: usize,
    /// Where it is in the file, unless it is in memory.
    start: Option<u64>,
    pub len: usize,
}

impl Spill {
    /// Holds about `memory` bytes.
    pub fn new(memory: usize, budget: &Budget) -> Self {
        // Halves the share, since buffers take up to twice what they hold.
        Spill { buckets: Buffer::new(budget), held: 0, memory: memory / 2, file: None }
    }

    /// Lets `write` append one or more whole records to a bucket.
    #[inline]
    pub fn push(&mut self, bucket: usize, write: impl FnOnce(&mut Buffer<u8>) -> Result<()>) -> Result<()> {
        while self.buckets.len() <= bucket {
            let budget = self.buckets.budget();
            self.buckets.push(Bucket { last_extent: 0..0, bytes_on_disk: 0, recent: Buffer::new(budget) })?;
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
        let Bucket { last_extent, bytes_on_disk, recent } = &mut self.buckets[bucket];
        if recent.is_empty() {
            return Ok(());
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(TemporaryFile::new(recent.budget())?),
        };
        let mut bytes = recent.take();
        let len = bytes.len();
        bytes.extend_from_slice(&last_extent.start.to_le_bytes())?;
        bytes.extend_from_slice(&last_extent.end.to_le_bytes())?;
        let start = file.size();
        file.append(&bytes)?;
        self.held -= len;
        *last_extent = start..start + len as u64;
        *bytes_on_disk += len as u64;
        Ok(())
    }

    /// One more than the highest bucket used.
    pub fn bucket_count(&self) -> usize {
        self.buckets.len()
    }

    /// The bytes in a bucket.
    pub fn bucket_len(&self, bucket: usize) -> u64 {
        self.buckets.get(bucket).map_or(0, |bucket| bucket.bytes_on_disk + bucket.recent.len() as u64)
    }

    /// Calls `take_record` until it has taken all of a bucket's records, oldest first, each from the front of its slice.
    pub fn read(&self, bucket: usize, take_record: &mut dyn FnMut(&mut &[u8]) -> Result<()>) -> Result<()> {
        let mut buffer = Buffer::new(self.buckets.budget());
        for &extent in self.extents(bucket)?.iter() {
            let mut records = match extent.start {
                Some(_) => {
                    let records = buffer.scratch(extent.len)?;
                    self.read_extent(extent, records)?;
                    &*records
                }
                None => &self.buckets[bucket].recent[..],
            };
            while !records.is_empty() {
                take_record(&mut records)?;
            }
            self.buckets.budget().check_cancelled()?;
        }
        Ok(())
    }

    /// The parts of a bucket, oldest first, which can be read in any order and on any thread.
    pub fn extents(&self, bucket: usize) -> Result<Buffer<Extent>> {
        let mut extents = Buffer::new(self.buckets.budget());
        let Some(Bucket { last_extent, recent, .. }) = self.buckets.get(bucket) else { return Ok(extents) };
        if let Some(file) = &self.file {
            let on_disk = extents_back_from(file, last_extent.clone(), recent.budget())?;
            let extent = |at: &Range<u64>| Extent { bucket, start: Some(at.start), len: (at.end - at.start) as usize };
            extents.extend(on_disk.iter().rev().map(extent))?;
        }
        if !recent.is_empty() {
            extents.push(Extent { bucket, start: None, len: recent.len() })?;
        }
        Ok(extents)
    }

    /// Fills `records`, which has the extent's length.
    pub fn read_extent(&self, extent: Extent, records: &mut [u8]) -> Result<()> {
        match (extent.start, &self.file) {
            (Some(start), Some(file)) => file.read_at(start, records)?,
            _ => records.copy_from_slice(&self.buckets[extent.bucket].recent),
        }
        Ok(())
    }
}

/// Lists the extents of a bucket, from its last to its first.
fn extents_back_from(file: &TemporaryFile, mut extent: Range<u64>, budget: &Budget) -> Result<Buffer<Range<u64>>> {
    let mut extents = Buffer::new(budget);
    while !extent.is_empty() {
        let mut link = [0; 16];
        file.read_at(extent.end, &mut link)?;
        extents.push(extent)?;
        extent = LittleEndian::read_u64(&link)..LittleEndian::read_u64(&link[8..]);
    }
    Ok(extents)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cancel, Limit, Limits, Remedy};

    #[test]
    fn what_is_written_out_counts_against_the_limit_for_spilling() {
        let budget = Budget::new(Limits { spill_bytes: 50_000, ..Limits::default() }, Cancel::new());
        let mut spill = Spill::new(10_000, &budget);
        let error = (0..100).try_for_each(|_| spill.push(0, |out| out.extend_from_slice(&[7; 1000]))).unwrap_err();
        assert_eq!(error.remedies(), [Remedy::RaiseLimit(Limit::SpillBytes)]);
    }

    #[test]
    fn buckets_keep_their_order_in_less_memory_than_they_hold() {
        let budget = Budget::new(Limits { memory: 100_000, ..Limits::default() }, Cancel::new());
        let mut spill = Spill::new(40_000, &budget);
        for n in 0..200_000usize {
            spill.push(n % 7, |out| out.extend_from_slice(&(n as u32).to_le_bytes())).unwrap();
        }
        let mut found = Vec::new();
        let mut take = |records: &mut &[u8]| {
            let (record, rest) = records.split_first_chunk().unwrap();
            found.push(u32::from_le_bytes(*record));
            *records = rest;
            Ok(())
        };
        spill.read(3, &mut take).unwrap();
        assert_eq!(found, (3..200_000).step_by(7).collect::<Vec<_>>());
    }
}
