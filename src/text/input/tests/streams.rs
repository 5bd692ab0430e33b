use std::io::{Read, repeat};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use proptest::prelude::*;

use super::*;

/// `a\n1\n` as Python's `gzip` module writes it, with the name `x`.
const GZIP: &[u8] =
    b"\x1f\x8b\x08\x08\x00\x00\x00\x00\x02\xff\x78\x00\x4b\xe4\x32\xe4\x02\x00\x00\x24\xc1\x89\x04\x00\x00\x00";

#[cfg(feature = "gzip")]
struct Broken;

#[cfg(feature = "gzip")]
impl Read for Broken {
    fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
        Err(std::io::Error::other("the pipe broke"))
    }
}

#[test]
#[cfg(feature = "gzip")]
fn gzip_may_have_several_members_and_is_checked() {
    assert_eq!(rows([GZIP, GZIP].concat(), "a string"), r#"["1"] ["a"] ["1"]"#);
    assert_eq!(rows([GZIP, &[0; 30], GZIP, &[0; 512]].concat(), "a string"), r#"["1"] ["a"] ["1"]"#);
    assert_fails(input([GZIP, b"and some more text"].concat()), "", ErrorKind::Corrupt, "followed by something else");
    let broken = Input::reader("in", GZIP[..15].chain(Broken));
    assert_fails(broken, "", ErrorKind::Io, "the pipe broke");
    let mut flipped = GZIP.to_vec();
    flipped[GZIP.len() - 6] ^= 1;
    assert_fails(input(flipped), "", ErrorKind::Corrupt, "checksum");
    (3..GZIP.len()).for_each(|len| assert_fails(input(&GZIP[..len]), "", ErrorKind::Corrupt, "cut short"));
}

#[test]
#[cfg(not(feature = "gzip"))]
fn gzip_names_the_feature_that_it_needs() {
    assert_fails(input(GZIP), "", ErrorKind::Unsupported, "`gzip` feature");
}

#[test]
fn the_kind_of_an_input_is_known_by_its_content() {
    let budget = Budget::default();
    let Opened::Parquet(crate::text::input::Seekable::Bytes(file)) = input(b"PAR1\x15\0rest").open(&budget).unwrap()
    else {
        panic!()
    };
    assert_eq!(file.size(), 10);
    for table in [std::env::temp_dir(), "s3://bucket/table".into()] {
        assert!(matches!(Input::path(table).open(&budget), Ok(Opened::Stored(_))));
    }
    assert_eq!(rows("PAR1,b\n1,2\n", ""), "[1,2]");
    assert_eq!(load(Input::reader("a.csv", &b"{\"a\": 1}"[..]), "").schema, "a long");
    assert_fails(input(b"PK\x03\x04"), "", ErrorKind::Unsupported, "workbook");
    assert_fails(Input::path("no such file.csv"), "", ErrorKind::NotFound, "no such file.csv");
}

#[test]
fn a_file_is_read_again_from_where_it_was_left_and_reports_progress() {
    let path = std::env::temp_dir().join(format!("picodelta-input-{}.csv", std::process::id()));
    let text = format!("\u{feff}a;b\n{}1.234;x\n0,5;x\n", "1;😀\n".repeat(30_000));
    let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    std::fs::write(&path, &bytes).unwrap();
    let left = Arc::new(AtomicU64::new(1));
    let shared = left.clone();
    let input = Input::path(&path).on_progress(move |read, size| shared.store(size.unwrap() - read, Relaxed));
    let rows = load(input, "a double, b string").rows;
    std::fs::remove_file(path).unwrap();
    assert_eq!((rows.len(), &*rows[29_999], &*rows[30_000]), (30_002, r#"[1.0,"😀"]"#, r#"[1234.0,"x"]"#));
    assert_eq!(left.load(Relaxed), 0);
}

#[test]
fn endless_and_expanding_input_stops_at_a_limit() {
    let limits = Limits { line_bytes: 200_000, rows: 100_000, columns: 1000, ..Limits::default() };
    let endless = |start: &'static str, byte| Input::reader("in", start.as_bytes().chain(repeat(byte)));
    let keys: String = (0..2000).map(|key| format!("{{\"k{key}\":1}}\n")).collect();
    let cases = [
        (endless("", b'a'), "Limits::line_bytes"),
        (endless("a\n1\n", b'a'), "line 3: the line bytes limit"),
        (endless("a,b\n1,2\n1,\"", b'\n'), "line 3, where a quote or bracket does not close"),
        (endless("{}\n{\"a\":\"", b'a'), "Limits::line_bytes"),
        (endless("[{\"a\":", b'['), "Limits::line_bytes"),
        (endless("a\n", b'\n'), "Limits::rows"),
        (input(format!("{{\"a\":{}", "[".repeat(10_000))), "Limits::depth"),
        (input(keys), "Limits::columns"),
    ];
    for (input, part) in cases {
        let error = load_within(limits.clone(), input, "").unwrap_err();
        assert!(error.kind() == ErrorKind::LimitExceeded && error.to_string().contains(part), "{part}: {error}");
    }
}

proptest! {
    #[test]
    fn any_text_gives_rows_or_is_refused(text in "(sep=;|a|b|1|03/04/2024|Jan|é|e|null|[-.,;\t\r\n \"'{}\\[\\]:\\\\]|\\{\"a\":){0,24}") {
        for ddl in ["", "a decimal(5,2), b timestamp", "+a map<string, array<variant>>"] {
            let outcome = load_within(small(), input(&text), ddl);
            prop_assert!(outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::InvalidInput), "{outcome:?}");
        }
    }
}
