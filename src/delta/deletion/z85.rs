//! Z85: four bytes as five characters that JSON need not escape.

const ALPHABET: &[u8; 85] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

const DIGITS: [u8; 256] = {
    let mut digits = [u8::MAX; 256];
    let mut index = 0;
    while index < ALPHABET.len() {
        digits[ALPHABET[index] as usize] = index as u8;
        index += 1;
    }
    digits
};

/// Pads with zeros to a multiple of four bytes.
pub(crate) fn encode(bytes: &[u8]) -> String {
    let mut text = String::new();
    for group in bytes.chunks(4) {
        let mut word = [0; 4];
        word[..group.len()].copy_from_slice(group);
        let digit = |place: u32| u32::from_be_bytes(word) / 85u32.pow(place) % 85;
        text.extend((0..5).rev().map(|place| char::from(ALPHABET[digit(place) as usize])));
    }
    text
}

pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    let (groups, []) = text.as_bytes().as_chunks::<5>() else { return None };
    let mut bytes = Vec::with_capacity(groups.len() * 4);
    for (index, group) in groups.iter().enumerate() {
        // Writers in Rust lead a short last group with a `#` for each missing byte. No whole group starts with one.
        let marks = if index + 1 == groups.len() { 3 } else { 0 };
        let missing = group[..marks].iter().take_while(|symbol| **symbol == b'#').count();
        let mut word = 0u32;
        for &symbol in &group[missing..] {
            let digit = DIGITS[usize::from(symbol)];
            if digit >= 85 {
                return None;
            }
            word = word.checked_mul(85)?.checked_add(digit.into())?;
        }
        if word > u32::MAX >> (8 * missing) {
            return None;
        }
        bytes.extend_from_slice(&word.to_be_bytes()[missing..]);
    }
    Some(bytes)
}
