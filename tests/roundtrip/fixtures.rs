//! Files from pyarrow, held against the rows that it was given.

use std::fs;

use picodelta::{ErrorKind, Format, ParquetFile, Result};

fn text_of(path: &str) -> Result<String> {
    let mut text = Vec::new();
    ParquetFile::open(path)?.scan().write_to(&mut text, Format::JsonLines)?;
    Ok(String::from_utf8(text).unwrap())
}

#[test]
fn every_encoding_and_page_version_gives_the_same_rows() {
    let expected = fs::read_to_string("fixtures/parquet.jsonl").unwrap();
    for name in ["snappy-indexed", "plain-v2", "fallback", "delta", "split"] {
        let path = format!("fixtures/parquet/{name}.parquet");
        assert_eq!(text_of(&path).unwrap(), expected, "{name}");
        let rows = ParquetFile::open(&path).unwrap().scan().rows().unwrap();
        assert_eq!(rows.map(|row| format!("{}\n", row.unwrap())).collect::<String>(), expected, "{name}");
    }
}

#[test]
fn a_codec_reads_with_its_feature_and_names_it_without() {
    let features = [
        ("zstd", cfg!(feature = "zstd")),
        ("gzip", cfg!(feature = "gzip")),
        ("lz4", cfg!(feature = "lz4")),
        ("brotli", cfg!(feature = "brotli")),
    ];
    for (feature, is_on) in features {
        match text_of(&format!("fixtures/parquet/{feature}.parquet")) {
            Ok(text) => assert!(is_on && text == fs::read_to_string("fixtures/parquet.jsonl").unwrap(), "{feature}"),
            Err(error) => assert!(
                !is_on && error.kind() == ErrorKind::Unsupported && error.to_string().contains(feature),
                "{error}"
            ),
        }
    }
}

#[test]
fn int96_reaches_beyond_the_range_of_nanoseconds() {
    assert_eq!(text_of("fixtures/int96.parquet").unwrap(), fs::read_to_string("fixtures/int96.jsonl").unwrap());
}

#[test]
fn a_shredded_variant_is_put_together_again() {
    assert_eq!(text_of("fixtures/variant.parquet").unwrap(), fs::read_to_string("fixtures/variant.jsonl").unwrap());
}

#[test]
fn skipping_rows_in_any_encoding_lands_on_the_right_ones() {
    let all = fs::read_to_string("fixtures/parquet.jsonl").unwrap();
    for name in ["snappy-indexed", "plain-v2", "fallback", "delta", "split"] {
        let file = ParquetFile::open(format!("fixtures/parquet/{name}.parquet")).unwrap();
        for (first, second) in [(0, 59), (17, 33), (20, 55), (49, 50)] {
            let rows = file.scan().filter(format!("id IN ({first}, {second})").parse().unwrap()).rows().unwrap();
            let expected = [first, second].map(|id| all.lines().nth(id).unwrap());
            assert_eq!(rows.map(|row| row.unwrap().to_string()).collect::<Vec<_>>(), expected, "{name}");
        }
    }
}
