//! A fast hash with random keys, so that no input can be made to collide.

use std::hash::{BuildHasher, Hasher, RandomState};

use byteorder::{ByteOrder, LittleEndian};

#[derive(Clone, Copy)]
pub(crate) struct KeyedHash([u64; 2]);

#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl KeyedHash {
    pub fn new() -> Self {
        let random = RandomState::new();
        KeyedHash([random.hash_one(0), random.hash_one(1) | 1])
    }

    #[inline(always)]
    pub fn of_number(self, number: u64) -> u64 {
        // One multiplication leaves some keys clustering on consecutive numbers.
        fold(fold(number ^ self.0[0], self.0[1]), 0x9e37_79b9_7f4a_7c15)
    }

    #[inline]
    pub fn of_bytes(self, bytes: &[u8]) -> u64 {
        let [first, second] = self.0;
        let len = bytes.len();
        let mut state = first.wrapping_add((len as u64).wrapping_mul(second));
        let (low, high) = match len {
            0 => (0, 0),
            1..4 => (u64::from(bytes[0]), u64::from(bytes[len / 2]) << 8 | u64::from(bytes[len - 1])),
            4..8 => (LittleEndian::read_u32(bytes).into(), LittleEndian::read_u32(&bytes[len - 4..]).into()),
            _ => {
                for block in bytes[..len - 1].as_chunks::<16>().0 {
                    state = fold(state ^ LittleEndian::read_u64(block), second ^ LittleEndian::read_u64(&block[8..]));
                }
                (LittleEndian::read_u64(&bytes[len.saturating_sub(16)..]), LittleEndian::read_u64(&bytes[len - 8..]))
            }
        };
        fold(fold(state ^ low, second ^ high), 0x9e37_79b9_7f4a_7c15)
    }
}

impl BuildHasher for KeyedHash {
    type Hasher = KeyedHasher;

    fn build_hasher(&self) -> KeyedHasher {
        KeyedHasher { hash: *self, state: 0 }
    }
}

/// For the standard hash tables.
pub(crate) struct KeyedHasher {
    hash: KeyedHash,
    state: u64,
}

impl Hasher for KeyedHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.state = self.hash.of_number(self.state) ^ self.hash.of_bytes(bytes);
    }

    fn finish(&self) -> u64 {
        self.state
    }
}
