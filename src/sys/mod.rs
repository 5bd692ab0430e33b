//! What the operating system provides: threads, the clock, random bytes and temporary files.

pub(crate) mod clock;
mod cores;
pub(crate) mod parallel;
pub(crate) mod random;
pub(crate) mod spill;
pub(crate) mod temporary;
