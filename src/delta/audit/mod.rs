//! What changed between versions, and whether a version is sound.

mod columns;
mod feed;
mod files;
pub(crate) mod verify;
