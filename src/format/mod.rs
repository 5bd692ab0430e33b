//! Parquet: bytes to and from def/rep level slot streams. No threads, no file system, no Delta.

pub(crate) mod codec;
mod data_page;
pub(crate) mod encoding;
pub(crate) mod footer;
pub(crate) mod index;
pub(crate) mod known_faults;
mod page;
pub(crate) mod reader;
pub(crate) mod schema;
pub(crate) mod slots;
mod thrift;
pub(crate) mod writer;
