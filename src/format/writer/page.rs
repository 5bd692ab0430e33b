//! Compresses a page and puts its header before it.

use super::thrift::write_struct;
use crate::base::budget::Buffer;
use crate::base::limits::Limit;
use crate::error::{Result, error};
use crate::format::encoding::Encoding;
use crate::format::wire::{data_page_header, dictionary_page_header, page_header, page_type};

/// A page as it is stored.
pub(super) struct Page {
    pub bytes: Buffer<u8>,
    /// With the header.
    pub uncompressed_len: usize,
}

/// Makes a data page of that encoding, or a dictionary page if there is none. `scratch` takes the compressed bytes.
pub(super) fn compress(
    body: &[u8],
    slots: usize,
    encoding: Option<Encoding>,
    scratch: &mut Buffer<u8>,
) -> Result<Page> {
    let budget = scratch.budget().clone();
    // What is written under some limits must be readable under them.
    budget.check(Limit::PageBytes, body.len() as u64)?;
    let compressed = scratch.scratch(snap::raw::max_compress_len(body.len()))?;
    let len = snap::raw::Encoder::new().compress(body, compressed).map_err(|error| error!(LimitExceeded, "{error}"))?;
    let compressed = &compressed[..len];

    let mut bytes = Buffer::new(&budget);
    write_struct(bytes.room(len + 64)?, |out| {
        let type_code = if encoding.is_some() { page_type::DATA_PAGE } else { page_type::DICTIONARY_PAGE };
        out.i32(page_header::TYPE, type_code)?;
        out.i32(page_header::UNCOMPRESSED_PAGE_SIZE, body.len() as i64)?;
        out.i32(page_header::COMPRESSED_PAGE_SIZE, len as i64)?;
        out.i32(page_header::CRC, (crc32fast::hash(compressed) as i32).into())?;
        match encoding {
            Some(encoding) => out.structure(page_header::DATA_PAGE_HEADER, |out| {
                out.i32(data_page_header::NUM_VALUES, slots as i64)?;
                out.i32(data_page_header::ENCODING, encoding.0)?;
                out.i32(data_page_header::DEFINITION_LEVEL_ENCODING, Encoding::RLE.0)?;
                out.i32(data_page_header::REPETITION_LEVEL_ENCODING, Encoding::RLE.0)
            }),
            None => out.structure(page_header::DICTIONARY_PAGE_HEADER, |out| {
                out.i32(dictionary_page_header::NUM_VALUES, slots as i64)?;
                out.i32(dictionary_page_header::ENCODING, Encoding::PLAIN.0)
            }),
        }
    })?;
    let uncompressed_len = bytes.len() + body.len();
    bytes.extend_from_slice(compressed)?;
    Ok(Page { bytes, uncompressed_len })
}
