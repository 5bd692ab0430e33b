//! The `_delta_log` directory: which of its files make up a version, and what they say.

pub(crate) mod checkpoint;
pub(crate) mod head;
pub(crate) mod lines;
pub(crate) mod listing;
mod prefetch;
pub(crate) mod replay;
pub(crate) mod segment;
pub(crate) mod settle;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod timeline;

pub(crate) const LOG_DIRECTORY: &str = "_delta_log";
pub(crate) const SIDECAR_DIRECTORY: &str = "_delta_log/_sidecars";
pub(crate) const LAST_CHECKPOINT: &str = "_delta_log/_last_checkpoint";

pub(crate) fn commit_path(version: u64) -> String {
    format!("{LOG_DIRECTORY}/{version:020}.json")
}
