//! Slots to and from rows. No threads, no file system, no Delta.

pub(crate) mod batch;
pub(crate) mod bounds;
pub(crate) mod builder;
pub(crate) mod calendar;
pub(crate) mod column;
pub(crate) mod decimal;
pub(crate) mod text;
pub(crate) mod types;
pub(crate) mod value;
pub(crate) mod variant;
pub(crate) mod view;
