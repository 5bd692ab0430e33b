//! An allocator that counts, to hold every run to the memory limit.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const LIMIT: u64 = 32 << 20;
/// For what a target itself keeps: its input, its store, and the rows and text that it compares.
const ALLOWANCE: u64 = 16 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(added: usize, removed: usize) {
    let held = HELD.fetch_add(added.wrapping_sub(removed), Relaxed).wrapping_add(added).wrapping_sub(removed);
    PEAK.fetch_max(held, Relaxed);
}

// SAFETY: every call is passed on to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { System.realloc(pointer, layout, size) }
    }
}

pub fn within_memory(input: &[u8], target: fn(&[u8])) {
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    target(input);
    let used = (PEAK.load(Relaxed) - before) as u64;
    assert!(used <= LIMIT + ALLOWANCE, "{used} bytes were held under a limit of {LIMIT}");
}
