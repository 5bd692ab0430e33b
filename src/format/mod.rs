//! Parquet: bytes to and from def/rep level slot streams. No threads, no file system, no Delta.

pub(crate) mod budget;
pub(crate) mod limits;
pub(crate) mod source;
pub(crate) mod values;
