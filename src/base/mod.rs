//! What every other folder stands on: options, limits, the memory budget and its buffers, and readable files.

pub(crate) mod blocks;
pub(crate) mod budget;
pub(crate) mod limits;
pub(crate) mod meter;
pub(crate) mod options;
pub(crate) mod row_set;
pub(crate) mod sequence;
pub(crate) mod size;
pub(crate) mod sort;
pub(crate) mod source;
pub(crate) mod values;
pub(crate) mod varint;
