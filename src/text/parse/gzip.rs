//! Streaming gzip, of one or more members.

use std::io::{self, BufRead, Read};

use flate2::bufread::GzDecoder;

use super::stream::{Lookahead, Stream};
use crate::error::{Error, Result, bail, error};

/// The length of a member's header without its optional parts.
const HEADER_BYTES: usize = 10;

pub(super) struct Gunzip {
    /// Absent after the last member.
    member: Option<GzDecoder<Compressed>>,
}

impl Gunzip {
    pub fn new(input: Lookahead) -> Self {
        Gunzip { member: Some(GzDecoder::new(Compressed(input))) }
    }
}

impl Stream for Gunzip {
    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        while let Some(member) = &mut self.member {
            let len = member.read(out).map_err(explain)?;
            if len > 0 {
                return Ok(len);
            }
            if let Some(ended) = self.member.take() {
                self.member = next_member(ended.into_inner().0)?;
            }
        }
        Ok(0)
    }
}

/// Starts the member that follows another. Zeros before it are skipped, since tape and block tools pad with them.
fn next_member(mut input: Lookahead) -> Result<Option<GzDecoder<Compressed>>> {
    while input.fill(1)?.first() == Some(&0) {
        input.consume(1);
    }
    let header = input.fill(HEADER_BYTES)?;
    if header.is_empty() {
        return Ok(None);
    }
    if header.len() >= HEADER_BYTES && !header.starts_with(&[0x1f, 0x8b, 8]) {
        bail!(Corrupt, "the gzip data is followed by something else");
    }
    Ok(Some(GzDecoder::new(Compressed(input))))
}

/// Tells a failure of the input, which is passed on as it was, from damage that the decoder found.
fn explain(error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(of_input) => of_input,
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => error!(Corrupt, "the gzip data is cut short"),
        Err(error) => error!(Corrupt, "the gzip data is damaged: {error}"),
    }
}

/// The input as `flate2` takes it.
struct Compressed(Lookahead);

impl Read for Compressed {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}

impl BufRead for Compressed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill(1).map_err(io::Error::other)
    }

    fn consume(&mut self, len: usize) {
        self.0.consume(len);
    }
}
