//! Walks the pages of one column chunk, reading only those that are asked for.

use std::io::BufRead;
use std::ops::Range;
use std::sync::Arc;

use super::codec::Codec;
use super::encoding::Encoding;
use super::footer::{Chunk, Footer};
use super::pieces::Pieces;
use super::thrift::{Reader, required};
use super::wire::{data_page_header, data_page_header_v2, dictionary_page_header, page_header, page_type};
use crate::base::budget::{Budget, Buffer};
use crate::base::limits::Limit;
use crate::base::share;
use crate::base::source::ReadAt;
use crate::error::{Result, bail, error};

/// Enough for most headers, so that one read brings a page and the next header.
const HEADER_BYTES: u64 = 512;
/// Small pages are read several at a time.
const SMALLEST_READ: u64 = 16 << 10;
/// A page of up to this many stored bytes is read whole under any limit.
const ALWAYS_WHOLE: usize = 1 << 20;

/// Whether a page was read before, and dropped to save memory.
#[derive(Clone, Copy)]
pub(crate) enum Pass {
    First,
    Again,
}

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
    /// The number of slots, which counts nulls and empty lists as well as values.
    pub slots: u64,
    pub encoding: Encoding,
    /// Where the header starts in the file.
    pub offset: u64,
    body: Range<u64>,
    uncompressed_len: u64,
    pub crc: Option<u32>,
}

impl PageHeader {
    /// The bytes of the body once it is decompressed.
    pub fn len(&self) -> usize {
        self.uncompressed_len as usize
    }

    pub fn has_keys(&self) -> bool {
        matches!(self.encoding, Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY)
    }

    fn check_crc(&self, found: impl FnOnce() -> u32) -> Result<()> {
        if self.crc.is_some_and(|crc| crc != found()) {
            let damage = error!(Corrupt, "the page at byte {} fails its checksum", self.offset);
            return Err(damage.with_page_offset(self.offset));
        }
        Ok(())
    }
}

pub(crate) struct PageReader {
    source: Arc<dyn ReadAt>,
    codec: Codec,
    next_header: u64,
    /// Pages start before the chunk's end, and the last may run on to the end of the file's data.
    chunk_end: u64,
    data_end: u64,
    /// The bytes last read, and where in the file they are.
    window: Buffer<u8>,
    windowed: Range<u64>,
    /// The most bytes that a buffer keeps only for the sake of later pages.
    pub most_spare: usize,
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
            most_spare: 0,
        }
    }

    pub fn heap_bytes(&self) -> usize {
        self.window.len()
    }

    pub fn release(&mut self) {
        self.window.take();
        self.windowed = 0..0;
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
            self.source.read_at(wanted.start, sized(&mut self.window, (end - wanted.start) as usize, usize::MAX)?)?;
            self.windowed = wanted.start..end;
        }
        let start = self.windowed.start;
        Ok(&self.window[(wanted.start - start) as usize..(self.windowed.end - start) as usize])
    }

    pub fn next_header(&mut self) -> Result<PageHeader> {
        let offset = self.next_header;
        let data_end = self.data_end;
        if !(4..self.chunk_end).contains(&offset) {
            let damage = error!(Corrupt, "a page is expected at byte {offset}, outside its column chunk");
            return Err(damage.with_page_offset(offset));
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
                outcome => break outcome.map_err(|error| error.in_page("page header", offset))?,
            }
        };
        if header.body.end > data_end {
            let damage = error!(Corrupt, "the page at byte {offset} runs past the end of the file's data");
            return Err(damage.with_page_offset(offset));
        }
        self.next_header = header.body.end;
        Ok(header)
    }

    /// Checks the page and decompresses it into the start of `out`. Returns its length.
    pub fn read_body(&mut self, header: &PageHeader, pass: Pass, out: &mut Buffer<u8>) -> Result<usize> {
        let budget = self.window.budget().clone();
        let stored_len = (header.body.end - header.body.start) as usize;
        budget.check(Limit::PageBytes, stored_len.max(header.len()) as u64)?;
        match pass {
            Pass::First => {
                budget.count_stored(stored_len);
                budget.count_decoded(header.len())?;
            }
            // Counts in part: enough to end a file that would take for ever, and too little to refuse an honest one.
            Pass::Again => budget.count_decoded(header.len() / 4)?,
        }
        let (levels_len, codec) = match header.kind {
            PageKind::DataV2 { rep_len, def_len, is_compressed } => {
                ((rep_len + def_len) as usize, if is_compressed { self.codec } else { Codec::UNCOMPRESSED })
            }
            _ => (0, self.codec),
        };
        if levels_len > stored_len.min(header.len()) {
            let damage = error!(Corrupt, "the page at byte {} is shorter than its levels", header.offset);
            return Err(damage.with_page_offset(header.offset));
        }
        let most_spare = self.most_spare;
        let mut decompress = |stored: &mut dyn BufRead| {
            let (levels, values) = sized(out, header.len(), most_spare)?.split_at_mut(levels_len);
            // The levels are at hand, unless the store has failed, which the caller reports.
            let _ = stored.read_exact(levels);
            let decompressed = codec.decompress(stored, stored_len - levels_len, values, &budget);
            decompressed.map_err(|error| error.in_page("page", header.offset))
        };
        let longest_whole = (budget.share(share::PAGES) / 8).max(ALWAYS_WHOLE);
        if stored_len > longest_whole && codec.takes_pieces() {
            // The first piece has the levels and the codec's header.
            let mut piece = Buffer::new(&budget);
            piece.scratch(levels_len + longest_whole / 4)?;
            let mut pieces = Pieces::new(&*self.source, header.body.clone(), piece);
            let outcome = decompress(&mut pieces);
            // A failing store or a wrong checksum is the cause of whatever the codec has found.
            let crc = pieces.finish()?;
            header.check_crc(|| crc)?;
            return outcome.map(|()| header.len());
        }
        let shortest_read = SMALLEST_READ.min(most_spare as u64 / 2);
        let read_ahead_to = (header.body.end + HEADER_BYTES).max(header.body.start + shortest_read);
        let mut stored = &self.fetch(header.body.clone(), read_ahead_to)?[..stored_len];
        header.check_crc(|| crc32fast::hash(stored))?;
        decompress(&mut stored)?;
        if self.window.len() > most_spare {
            self.release();
        }
        Ok(header.len())
    }
}

/// The first `len` bytes of a buffer that is reused, to be overwritten.
///
/// One that is too short, or longer by more than `most_spare`, is freed before another is made, and never doubled.
fn sized(buffer: &mut Buffer<u8>, len: usize, most_spare: usize) -> Result<&mut [u8]> {
    // Later pages tend to be about as long, so a little more saves making a buffer for each.
    let slack = (len / 16).min(64 << 10);
    if buffer.len() < len || buffer.len() - len > most_spare.max(2 * slack) {
        buffer.take();
        buffer.scratch(len + slack)?;
    }
    Ok(&mut buffer[..len])
}

/// The fields that we use of the header of a data page, in either version, or of a dictionary page.
#[derive(Default)]
struct TypedHeader {
    slots: Option<u64>,
    encoding: Option<u64>,
    def_encoding: Option<u64>,
    rep_encoding: Option<u64>,
    def_len: Option<u64>,
    rep_len: Option<u64>,
    is_compressed: Option<bool>,
}

impl TypedHeader {
    fn read_v1(&mut self, reader: &mut Reader) -> Result<()> {
        reader.fields(|reader, field| {
            match field {
                data_page_header::NUM_VALUES => self.slots = Some(page_size(reader)?),
                data_page_header::ENCODING => self.encoding = Some(page_size(reader)?),
                data_page_header::DEFINITION_LEVEL_ENCODING => self.def_encoding = Some(page_size(reader)?),
                data_page_header::REPETITION_LEVEL_ENCODING => self.rep_encoding = Some(page_size(reader)?),
                _ => {}
            }
            Ok(())
        })
    }

    fn read_v2(&mut self, reader: &mut Reader) -> Result<()> {
        reader.fields(|reader, field| {
            match field {
                data_page_header_v2::NUM_VALUES => self.slots = Some(page_size(reader)?),
                data_page_header_v2::ENCODING => self.encoding = Some(page_size(reader)?),
                data_page_header_v2::DEFINITION_LEVELS_BYTE_LENGTH => self.def_len = Some(page_size(reader)?),
                data_page_header_v2::REPETITION_LEVELS_BYTE_LENGTH => self.rep_len = Some(page_size(reader)?),
                data_page_header_v2::IS_COMPRESSED => self.is_compressed = reader.optional(Reader::bool)?,
                _ => {}
            }
            Ok(())
        })
    }

    fn read_dictionary(&mut self, reader: &mut Reader) -> Result<()> {
        reader.fields(|reader, field| {
            match field {
                dictionary_page_header::NUM_VALUES => self.slots = Some(page_size(reader)?),
                dictionary_page_header::ENCODING => self.encoding = Some(page_size(reader)?),
                _ => {}
            }
            Ok(())
        })
    }
}

fn required_encoding(code: Option<u64>) -> Result<Encoding> {
    Ok(Encoding(required(code, "encoding")? as i64))
}

fn parse_header(reader: &mut Reader, offset: u64) -> Result<PageHeader> {
    let mut type_code = None;
    let mut uncompressed_len = None;
    let mut stored_len = None;
    let mut crc = None;
    let mut v1 = TypedHeader::default();
    let mut v2 = TypedHeader::default();
    let mut dictionary = TypedHeader::default();
    reader.fields(|reader, field| {
        match field {
            page_header::TYPE => type_code = Some(reader.integer()?),
            page_header::UNCOMPRESSED_PAGE_SIZE => uncompressed_len = Some(page_size(reader)?),
            page_header::COMPRESSED_PAGE_SIZE => stored_len = Some(page_size(reader)?),
            page_header::CRC => crc = reader.optional(Reader::integer)?.map(|crc| crc as u32),
            page_header::DATA_PAGE_HEADER => v1.read_v1(reader)?,
            page_header::DICTIONARY_PAGE_HEADER => dictionary.read_dictionary(reader)?,
            page_header::DATA_PAGE_HEADER_V2 => v2.read_v2(reader)?,
            _ => {}
        }
        Ok(())
    })?;
    let (kind, encoding, slots) = match required(type_code, "type")? {
        page_type::DATA_PAGE => {
            let def_encoding = required_encoding(v1.def_encoding)?;
            let rep_encoding = required_encoding(v1.rep_encoding)?;
            (PageKind::DataV1 { def_encoding, rep_encoding }, required_encoding(v1.encoding)?, v1.slots)
        }
        page_type::DICTIONARY_PAGE => (PageKind::Dictionary, required_encoding(dictionary.encoding)?, dictionary.slots),
        page_type::DATA_PAGE_V2 => {
            let def_len = required(v2.def_len, "definition_levels_byte_length")?;
            let rep_len = required(v2.rep_len, "repetition_levels_byte_length")?;
            let is_compressed = v2.is_compressed.unwrap_or(true);
            (PageKind::DataV2 { rep_len, def_len, is_compressed }, required_encoding(v2.encoding)?, v2.slots)
        }
        _ => (PageKind::Other, Encoding::PLAIN, Some(0)),
    };
    let slots = required(slots, "num_values")?;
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
    let size = reader.size()?;
    if size > i32::MAX as u64 {
        bail!(Corrupt, "the size {size} is too large for a page");
    }
    Ok(size)
}
