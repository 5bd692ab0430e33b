#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| picodelta_fuzz::hostile::hostile(input));
