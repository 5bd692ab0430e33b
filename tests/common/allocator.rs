//! An allocator that counts, to hold operations to the memory limit.

use std::alloc::System;

use peakmem_alloc::{PeakMemAlloc, PeakMemAllocTrait};

#[global_allocator]
static ALLOCATOR: PeakMemAlloc<System> = PeakMemAlloc::system();

/// Runs `work`, and gives its result with the most bytes that the process held above what it held before.
///
/// All threads are counted, so nothing else may run meanwhile. A call inside `work` starts the count again.
pub fn with_peak<T>(work: impl FnOnce() -> T) -> (T, u64) {
    ALLOCATOR.reset_peak_memory();
    let result = work();
    (result, ALLOCATOR.get_peak_memory() as u64)
}
