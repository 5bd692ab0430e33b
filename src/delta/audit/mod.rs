//! What changed between versions, and whether a version is sound.

mod align;
pub(crate) mod columns;
mod definition;
pub(crate) mod diff;
mod era;
mod feed;
mod files;
mod moved;
mod net_rows;
pub(crate) mod tail;
pub(crate) mod verify;
