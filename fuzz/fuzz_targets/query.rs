#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| picodelta_fuzz::within_memory(input, picodelta_fuzz::text::query));
