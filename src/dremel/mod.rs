//! Slots to and from rows. No threads, no file system, no Delta.

pub(crate) mod assemble;
pub(crate) mod audit;
pub(crate) mod batch;
pub(crate) mod bounds;
pub(crate) mod builder;
pub(crate) mod calendar;
pub(crate) mod column;
pub(crate) mod convert;
pub(crate) mod decimal;
mod display;
pub(crate) mod file;
pub(crate) mod input;
pub(crate) mod layout;
pub(crate) mod packed;
pub(crate) mod row_group;
pub(crate) mod shape;
pub(crate) mod shred;
pub(crate) mod statistics;
pub(crate) mod stored;
pub(crate) mod text;
pub(crate) mod types;
pub(crate) mod value;
pub(crate) mod variant;
pub(crate) mod view;
