//! Streaming gzip (RFC 1952).

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

use super::stream::{Lookahead, Stream};
use crate::error::{Error, Result, bail, error};

pub(super) struct Gunzip {
    input: Lookahead,
    state: Box<InflateState>,
    /// The checksum and length so far, while inside a member.
    member: Option<(crc32fast::Hasher, u32)>,
}

fn cut_short() -> Error {
    error!(Corrupt, "the gzip data is cut short")
}

impl Gunzip {
    pub fn new(input: Lookahead) -> Self {
        Gunzip { input, state: InflateState::new_boxed(DataFormat::Raw), member: None }
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = *self.input.fill(N)?.first_chunk().ok_or_else(cut_short)?;
        self.input.consume(N);
        Ok(bytes)
    }

    /// Reads the header of the next member, if there is one.
    fn start_member(&mut self) -> Result<bool> {
        const HAS_CRC: u8 = 2;
        const HAS_EXTRA: u8 = 4;
        const HAS_NAME: u8 = 8;
        const HAS_COMMENT: u8 = 16;
        // Tape and block tools pad with zeros.
        while self.input.fill(1)?.first() == Some(&0) {
            self.input.consume(1);
        }
        if self.input.ahead().is_empty() {
            return Ok(false);
        }
        let [0x1f, 0x8b, 8, flags, ..] = self.take::<10>()? else {
            bail!(Corrupt, "the gzip data is followed by something else")
        };
        if flags & HAS_EXTRA != 0 {
            let len = u16::from_le_bytes(self.take()?);
            self.input.skip(len.into())?;
        }
        for _ in 0..(flags & (HAS_NAME | HAS_COMMENT)).count_ones() {
            while self.take()? != [0] {}
        }
        self.input.skip(if flags & HAS_CRC != 0 { 2 } else { 0 })?;
        self.state.reset(DataFormat::Raw);
        Ok(true)
    }
}

impl Stream for Gunzip {
    fn read(&mut self, out: &mut [u8]) -> Result<usize> {
        loop {
            if self.member.is_none() && !self.start_member()? {
                return Ok(0);
            }
            let input = self.input.fill(1)?;
            let has_input = !input.is_empty();
            let step = inflate(&mut self.state, input, out, MZFlush::None);
            self.input.consume(step.bytes_consumed);
            let (mut crc, len) = self.member.take().unwrap_or_default();
            crc.update(&out[..step.bytes_written]);
            let len = len.wrapping_add(step.bytes_written as u32);
            match step.status {
                Ok(MZStatus::StreamEnd) => {
                    if [self.take()?, self.take()?] != [crc.finalize().to_le_bytes(), len.to_le_bytes()] {
                        bail!(Corrupt, "the gzip data does not match its checksum");
                    }
                }
                Ok(_) if step.bytes_consumed + step.bytes_written > 0 => self.member = Some((crc, len)),
                _ if has_input => bail!(Corrupt, "the gzip data is damaged"),
                _ => return Err(cut_short()),
            }
            if step.bytes_written > 0 {
                return Ok(step.bytes_written);
            }
        }
    }
}
