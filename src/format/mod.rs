//! Parquet: bytes to and from def/rep level slot streams. No threads, no file system, no Delta.

pub(crate) mod blocks;
pub(crate) mod budget;
pub(crate) mod codec;
mod data_page;
pub(crate) mod encoding;
pub(crate) mod footer;
pub(crate) mod hash;
pub(crate) mod index;
pub(crate) mod known_faults;
pub(crate) mod limits;
mod page;
pub(crate) mod reader;
pub(crate) mod schema;
pub(crate) mod slots;
pub(crate) mod sort;
pub(crate) mod source;
mod thrift;
pub(crate) mod values;
pub(crate) mod writer;
