//! Compresses a page and puts its header before it.

use super::thrift::write_struct;
use crate::base::budget::Buffer;
use crate::base::limits::Limit;
use crate::error::{Result, error};
use crate::format::encoding::Encoding;

/// A page as it is stored.
pub(super) struct Page {
    pub bytes: Buffer<u8>,
    /// With the header.
    pub uncompressed_len: usize,
}

/// Makes a data page of that encoding, or with none, a dictionary page. `scratch` is for the compressed bytes.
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
        out.i32(1, if encoding.is_some() { 0 } else { 2 })?;
        out.i32(2, body.len() as i64)?;
        out.i32(3, len as i64)?;
        out.i32(4, (crc32fast::hash(compressed) as i32).into())?;
        out.structure(if encoding.is_some() { 5 } else { 7 }, |out| {
            out.i32(1, slots as i64)?;
            out.i32(2, encoding.unwrap_or(Encoding::PLAIN).0)?;
            if encoding.is_some() {
                out.i32(3, Encoding::RLE.0)?;
                out.i32(4, Encoding::RLE.0)?;
            }
            Ok(())
        })
    })?;
    let uncompressed_len = bytes.len() + body.len();
    bytes.extend_from_slice(compressed)?;
    Ok(Page { bytes, uncompressed_len })
}
