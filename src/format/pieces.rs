//! Reads a large page a piece at a time, so that it is never held both compressed and decompressed.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use crate::base::budget::Buffer;
use crate::base::source::ReadAt;
use crate::error::{Error, Result};

pub(super) struct Pieces<'a> {
    source: &'a dyn ReadAt,
    unread: Range<u64>,
    piece: Buffer<u8>,
    /// The part of `piece` that has not been consumed.
    at_hand: Range<usize>,
    checksum: crc32fast::Hasher,
    /// Kept apart, since a decompressor would report a failing store as damage.
    failure: Option<Error>,
}

impl<'a> Pieces<'a> {
    /// Each piece is as long as `piece`, which must not be empty.
    pub fn new(source: &'a dyn ReadAt, range: Range<u64>, piece: Buffer<u8>) -> Self {
        Pieces { source, unread: range, piece, at_hand: 0..0, checksum: crc32fast::Hasher::new(), failure: None }
    }

    fn read_piece(&mut self) -> Result<()> {
        self.piece.budget().check_cancelled()?;
        let len = (self.unread.end - self.unread.start).min(self.piece.len() as u64) as usize;
        self.source.read_at(self.unread.start, &mut self.piece[..len])?;
        self.checksum.update(&self.piece[..len]);
        self.unread.start += len as u64;
        self.at_hand = 0..len;
        Ok(())
    }

    /// Reads what is left, and returns the checksum of the whole range.
    pub fn finish(mut self) -> Result<u32> {
        if let Some(failure) = self.failure {
            return Err(failure);
        }
        while !self.unread.is_empty() {
            self.read_piece()?;
        }
        Ok(self.checksum.finalize())
    }
}

impl BufRead for Pieces<'_> {
    /// The input ends early at a failure, which `finish` reports.
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at_hand.is_empty() && !self.unread.is_empty() && self.failure.is_none() {
            self.failure = self.read_piece().err();
        }
        Ok(&self.piece[self.at_hand.clone()])
    }

    fn consume(&mut self, len: usize) {
        self.at_hand.start += len;
    }
}

impl Read for Pieces<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}
