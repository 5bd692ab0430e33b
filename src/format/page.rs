//! Walks the pages of one column chunk, reading only those that are asked for.

use std::ops::Range;
use std::sync::Arc;

use super::codec::Codec;
use super::encoding::Encoding;
use super::footer::{Chunk, Footer};
use super::thrift::{Reader, required};
use crate::base::budget::{Budget, Buffer};
use crate::base::limits::Limit;
use crate::base::source::ReadAt;
use crate::error::{Result, bail};

/// Enough for most headers, so that one read brings a page and the next header.
const HEADER_BYTES: u64 = 512;
/// Small pages are read several at a time.
const SMALLEST_READ: u64 = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum PageKind {
    Dictionary,
    /// The levels are compressed with the values.
    DataV1 {
        def_encoding: Encoding,
        rep_encoding: Encoding,
    },
    /// The levels lie uncompressed before the values.
    DataV2 {
        rep_len: u64,
        def_len: u64,
        is_compressed: bool,
    },
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct PageHeader {
    pub kind: PageKind,
    /// Values and nulls.
    pub slots: u64,
    pub encoding: Encoding,
    /// Where the header starts in the file.
    pub offset: u64,
    body: Range<u64>,
    uncompressed_len: u64,
    pub crc: Option<u32>,
}

pub(crate) struct PageReader {
    source: Arc<dyn ReadAt>,
    codec: Codec,
    next_header: u64,
    /// Pages start before the chunk's end, and the last may run on to the end of the file's data.
    chunk_end: u64,
    data_end: u64,
    /// The bytes last read, and where in the file they are. The buffer keeps its greatest length.
    window: Buffer<u8>,
    windowed: Range<u64>,
}

impl PageReader {
    pub fn of_chunk(source: &Arc<dyn ReadAt>, footer: &Footer, chunk: &Chunk, budget: &Budget) -> Self {
        PageReader {
            source: source.clone(),
            codec: chunk.codec,
            next_header: chunk.bytes.start,
            chunk_end: chunk.bytes.end.saturating_add(footer.chunk_slack()).min(footer.data_end),
            data_end: footer.data_end,
            window: Buffer::new(budget),
            windowed: 0..0,
        }
    }

    /// Goes back to a header that was read before.
    pub fn rewind(&mut self, offset: u64) {
        self.next_header = offset;
    }

    /// The bytes from `wanted.start` on: all of `wanted`, and any more that are at hand.
    fn fetch(&mut self, wanted: Range<u64>, read_ahead_to: u64) -> Result<&[u8]> {
        if wanted.start < self.windowed.start || wanted.end > self.windowed.end {
            let end = read_ahead_to.min(self.chunk_end).max(wanted.end);
            self.windowed = 0..0;
            self.source.read_at(wanted.start, self.window.scratch((end - wanted.start) as usize)?)?;
            self.windowed = wanted.start..end;
        }
        let start = self.windowed.start;
        Ok(&self.window[(wanted.start - start) as usize..(self.windowed.end - start) as usize])
    }

    pub fn next_header(&mut self) -> Result<PageHeader> {
        let offset = self.next_header;
        let data_end = self.data_end;
        if !(4..self.chunk_end).contains(&offset) {
            bail!(Corrupt, "a page is expected at byte {offset}, outside its column chunk");
        }
        let mut needed = 1;
        let header = loop {
            self.window.budget().check(Limit::PageBytes, needed)?;
            let bytes = self.fetch(offset..(offset + needed).min(data_end), offset + needed.max(HEADER_BYTES))?;
            let mut reader = Reader::new(bytes);
            match parse_header(&mut reader, offset) {
                Err(_) if reader.ran_out() && offset + (bytes.len() as u64) < data_end => {
                    needed = 4 * bytes.len() as u64
                }
                outcome => break outcome.map_err(|error| error.at(format_args!("page header at byte {offset}")))?,
            }
        };
        if header.body.end > data_end {
            bail!(Corrupt, "the page at byte {offset} runs past the end of the file's data");
        }
        self.next_header = header.body.end;
        Ok(header)
    }

    /// Checks the page and decompresses it into the start of `out`. Returns its length.
    pub fn read_body(&mut self, header: &PageHeader, out: &mut Buffer<u8>) -> Result<usize> {
        let budget = self.window.budget().clone();
        let stored_len = header.body.end - header.body.start;
        budget.check(Limit::PageBytes, stored_len.max(header.uncompressed_len))?;
        budget.count_stored(stored_len as usize);
        budget.count_decoded(header.uncompressed_len as usize)?;
        let (levels_len, codec) = match header.kind {
            PageKind::DataV2 { rep_len, def_len, is_compressed } => {
                (rep_len + def_len, if is_compressed { self.codec } else { Codec::UNCOMPRESSED })
            }
            _ => (0, self.codec),
        };
        let read_ahead_to = (header.body.end + HEADER_BYTES).max(header.body.start + SMALLEST_READ);
        let stored = &self.fetch(header.body.clone(), read_ahead_to)?[..stored_len as usize];
        if header.crc.is_some_and(|crc| crc != crc32fast::hash(stored)) {
            bail!(Corrupt, "the page at byte {} fails its checksum", header.offset);
        }
        if levels_len > stored_len.min(header.uncompressed_len) {
            bail!(Corrupt, "the page at byte {} is shorter than its levels", header.offset);
        }
        let (levels, values) = out.scratch(header.uncompressed_len as usize)?.split_at_mut(levels_len as usize);
        levels.copy_from_slice(&stored[..levels.len()]);
        let decompressed = codec.decompress(&stored[levels.len()..], values, &budget);
        decompressed.map_err(|error| error.at(format_args!("page at byte {}", header.offset)))?;
        Ok(header.uncompressed_len as usize)
    }
}

fn parse_header(reader: &mut Reader, offset: u64) -> Result<PageHeader> {
    let mut page_type = None;
    let mut uncompressed_len = None;
    let mut stored_len = None;
    let mut crc = None;
    // The numbers in the header of each type of page, by field id.
    let mut details = [[None; 7]; 4];
    let mut is_compressed = true;
    reader.fields(|reader, field| {
        match field {
            1 => page_type = Some(reader.integer()?),
            2 => uncompressed_len = Some(page_size(reader)?),
            3 => stored_len = Some(page_size(reader)?),
            4 => crc = reader.optional(Reader::integer)?.map(|crc| crc as u32),
            5 | 7 | 8 => reader.fields(|reader, detail| {
                match (field, detail) {
                    (5, 1..=4) | (7, 1..=2) | (8, 1 | 4..=6) => {
                        details[field as usize - 5][detail as usize] = Some(page_size(reader)?)
                    }
                    (8, 7) => is_compressed = reader.optional(Reader::bool)?.unwrap_or(true),
                    _ => {}
                }
                Ok(())
            })?,
            _ => {}
        }
        Ok(())
    })?;
    let page_type = required(page_type, "type")?;
    let detail = |id: usize, name: &str| required(details[page_type as usize][id], name);
    let encoding = |id: usize| detail(id, "encoding").map(|code| Encoding(code as i64));
    let (kind, encoding) = match page_type {
        0 => (PageKind::DataV1 { def_encoding: encoding(3)?, rep_encoding: encoding(4)? }, encoding(2)?),
        2 => (PageKind::Dictionary, encoding(2)?),
        3 => {
            let def_len = detail(5, "definition_levels_byte_length")?;
            let rep_len = detail(6, "repetition_levels_byte_length")?;
            (PageKind::DataV2 { rep_len, def_len, is_compressed }, encoding(4)?)
        }
        _ => (PageKind::Other, Encoding::PLAIN),
    };
    let slots = if matches!(kind, PageKind::Other) { 0 } else { detail(1, "num_values")? };
    let start = offset + reader.position() as u64;
    let body = start..start + required(stored_len, "compressed_page_size")?;
    Ok(PageHeader {
        kind,
        slots,
        encoding,
        offset,
        body,
        uncompressed_len: required(uncompressed_len, "uncompressed_page_size")?,
        crc,
    })
}

fn page_size(reader: &mut Reader) -> Result<u64> {
    match reader.size()? {
        size @ ..=0x7fff_ffff => Ok(size),
        size => bail!(Corrupt, "the size {size} is too large for a page"),
    }
}
