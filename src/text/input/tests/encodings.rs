//! The bytes in these tests are those that Python's codecs give.

use std::io::Read;

use super::*;
use crate::TextEncoding;

fn encoded(bytes: impl AsRef<[u8]>, label: &str) -> Input {
    input(bytes).encoding(label.parse().unwrap())
}

/// Gives one byte at a time, so that every character is cut.
struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        self.0.read(&mut out[..1])
    }
}

#[test]
fn labels_are_those_of_the_encoding_standard_and_of_the_first_release() {
    let cases = [
        ("UTF-8 utf8 utf_8 ascii", TextEncoding::Utf8),
        ("utf-16 utf16 UTF_16LE utf16le", TextEncoding::Utf16Le),
        ("utf-16be utf16be", TextEncoding::Utf16Be),
        ("windows1252 cp-1252 latin-1 iso88591 ISO_8859_1", TextEncoding::Windows1252),
        ("GBK gb2312 x-gbk", TextEncoding::Gbk),
        ("Shift_JIS shiftjis sjis windows-31j", TextEncoding::ShiftJis),
        ("euc_kr ks_c_5601-1987", TextEncoding::EucKr),
        ("latin2 iso-8859-2", TextEncoding::Iso8859_2),
    ];
    for (labels, encoding) in cases {
        for label in labels.split(' ') {
            assert_eq!(label.parse::<TextEncoding>().unwrap(), encoding, "{label}");
        }
    }
    // The standard has a label for ISO-2022-KR, but no decoder.
    for label in ["", "utf-32", "iso-2022-kr", "replacement"] {
        assert_eq!(label.parse::<TextEncoding>().unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn a_second_byte_is_never_punctuation() {
    let cases: [(&str, &[u8], &str); 6] = [
        ("shift_jis", b"a|b\n\x83\x7c|\x95\x5c\n", r#"["ポ","表"]"#),
        ("shift_jis", b"{\"a\":\"\x83\x7c\",\"b\":\"\x95\x5c\"}\n", r#"["ポ","表"]"#),
        ("gbk", b"a|b\n\x81\x7c|\x81\x5c\n", r#"["亅","乗"]"#),
        ("big5", b"a|b\n\xb7\x7c|\xb3\x5c\n", r#"["會","許"]"#),
        ("iso-2022-jp", b"a,b\n\x1b$B$\"\x1b(B,\x1b$B$,\x1b(B\n", r#"["あ","が"]"#),
        ("windows-1251", b"a,b\n\xc4\xe0,\xcd\xe5\xf2\n", r#"["Да","Нет"]"#),
    ];
    for (label, bytes, row) in cases {
        assert_eq!(load(encoded(bytes, label), "").rows, [row], "{label}");
        let slow = Input::reader("in", Trickle(Cursor::new(bytes.to_vec()))).encoding(label.parse().unwrap());
        assert_eq!(load(slow, "a string, b string").rows, [row], "{label}");
    }
}

#[test]
fn a_byte_order_mark_is_dropped_and_names_the_encoding() {
    assert_eq!(load(encoded("\u{feff}a\n中\n", "gbk"), "a string").rows, [r#"["中"]"#]);
    assert_eq!(load(encoded(b"\x84\x31\x95\x33a\n\xd6\xd0\n", "gb18030"), "a string").rows, [r#"["中"]"#]);
    assert_eq!(load(encoded(b"\xef\xbb\xbfa\n\xe9\n", "latin1"), "a string").rows, [r#"["é"]"#]);
}

#[test]
fn malformed_bytes_are_refused_with_their_line() {
    let far = [&b"a\n"[..], &b"\x95\x5c\n".repeat(50_000), b"\x95\nx\n"].concat();
    let cases: [(&str, &[u8], &str); 6] = [
        ("shift_jis", &far, "line 50002: the text is not valid Shift_JIS"),
        ("gbk", b"a\n1\n\xd6", "line 3: the text is not valid GBK"),
        ("gbk", b"a\xff\n1\n", "line 1: the text is not valid GBK"),
        ("gbk", b"# title\n# \xff\na\n1\n", "line 2: the text is not valid GBK"),
        ("euc-kr", b"{\"a\":\"x\"}\n{\"a\":\"\xb0\"}\n", "line 2: the text is not valid EUC-KR"),
        ("utf-16le", b"a\0\n\0\x00\xd8a\0", "line 2: the text is not valid UTF-16LE"),
    ];
    for (label, bytes, message) in cases {
        assert_fails(encoded(bytes, label), "a string", ErrorKind::InvalidInput, message);
    }
}

#[test]
fn a_second_pass_converts_the_text_once() {
    let bytes = [&b"\x95\x5c\n"[..], &b"\x83\x7c\n".repeat(50_000)].concat();
    let path = std::env::temp_dir().join(format!("picodelta-sjis-{}.csv", std::process::id()));
    std::fs::write(&path, &bytes).unwrap();
    for input in [Input::path(&path), input(&bytes)] {
        let loaded = load(input.encoding(TextEncoding::ShiftJis), "");
        assert!(loaded.schema.contains('表'), "{}", loaded.schema);
        assert!(loaded.rows == vec![r#"["ポ"]"#; 50_000]);
    }
    std::fs::remove_file(path).unwrap();
}
