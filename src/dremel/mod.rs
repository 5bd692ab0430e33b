//! Slots to and from rows. No threads, no file system, no Delta.

pub(crate) mod assemble;
pub(crate) mod audit;
pub(crate) mod convert;
pub(crate) mod file;
pub(crate) mod layout;
pub(crate) mod row_group;
pub(crate) mod shape;
pub(crate) mod shred;
pub(crate) mod statistics;
pub(crate) mod stored;
pub(crate) mod unshred;
