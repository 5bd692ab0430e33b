//! How commits are parsed and reconciled.

use super::*;
use crate::delta::log::lines::visit_commit;

#[test]
fn the_newest_action_for_a_file_decides_however_its_path_is_spelled() {
    let log = Log::up_to(1);
    log.commit(2, &[&remove("0"), &remove("memory:///table/%31"), &add("a=b")]);
    log.commit(3, &[&add("0"), &add("a%3Db")]);
    assert_eq!(log.files(At::Version(2)).unwrap(), "a=b");
    assert_eq!(log.files(At::Latest).unwrap(), "0 a%3Db");
}

#[test]
fn a_remove_with_another_vector_keeps_the_file() {
    let log = Log::up_to(0);
    let stats = r#","stats":"{\"numRecords\":5}""#;
    log.commit(1, &[&add_with("0", &(vector("v", 2) + stats)), &remove("0")]);
    log.commit(2, &[&remove("0"), r#"{"novel":{"add":1}}"#]);
    let summary = log.at(At::Latest).unwrap().summary().unwrap();
    assert_eq!((summary.files, summary.rows, summary.bytes), (1, Some(3), 10));
    assert_eq!(summary.ignored_actions, ["novel"]);
    assert_eq!(log.at(At::Version(0)).unwrap().summary().unwrap().rows, None);
}

#[test]
fn the_last_txn_written_wins_and_a_removed_domain_hides_the_earlier() {
    let txn = |version: u32| format!(r#"{{"txn":{{"appId":"a","version":{version}}}}}"#);
    let domain =
        |name: &str, removed: bool| format!(r#"{{"domainMetadata":{{"domain":"{name}","removed":{removed}}}}}"#);
    let log = Log::up_to(0);
    log.put_checkpoint(
        0,
        "parquet",
        parquet(&[PROTOCOL, &metadata("", ""), &txn(9), &domain("x", false), &remove("r")]),
    );
    log.commit(1, &[&txn(8), &txn(7), &domain("x", true), &domain("a", false)]);
    let found = state(&log.at(At::Latest).unwrap(), &["remove", "txn", "domainMetadata"]).unwrap();
    assert_eq!(found, parse(&[&domain("a", false), &txn(7), &remove("r")]));
}

#[test]
fn metadata_is_found_under_an_escaped_key_and_not_inside_a_path() {
    let log = Log::up_to(0);
    log.commit(1, &[&metadata("", r#""k":"new""#).replace("metaData", r"meta\u0044ata")]);
    log.commit(2, &[&add("protocol/metaData")]);
    assert_eq!(log.at(At::Latest).unwrap().properties().collect::<Vec<_>>(), [("k", "new")]);
}

#[test]
fn a_version_is_gated_by_its_own_protocol() {
    let needing = |feature: &str| {
        let lists = format!(r#""readerFeatures":["{feature}"],"writerFeatures":["{feature}"]"#);
        format!(r#"{{"protocol":{{"minReaderVersion":3,"minWriterVersion":7,{lists}}}}}"#)
    };
    let log = Log::up_to(0);
    log.commit(1, &[&needing("catalogManaged")]);
    log.commit(2, &[&needing("variantType-preview")]);
    log.commit(3, &[r#"{"protocol":{"minReaderVersion":4,"minWriterVersion":7}}"#]);
    assert_fails(log.at(At::Version(1)), ErrorKind::Unsupported, "reader feature `catalogManaged`");
    assert_eq!(log.at(At::Version(2)).unwrap().reader_features(), ["variantType-preview"]);
    assert_fails(log.at(At::Latest), ErrorKind::Unsupported, "reader version 4");
}

#[test]
fn a_damaged_commit_is_an_error_that_names_its_file_and_line() {
    let log = Log::up_to(0);
    let many: Vec<String> = (0..20_000).map(|file| add(&file.to_string())).collect();
    log.commit(1, &[&many.join("\r\n"), r#"{"add":{"path":"#]);
    assert_fails(log.files(At::Latest), ErrorKind::Corrupt, "00001.json line 20001: the JSON is cut short");
    // Zeros where the end of one line and the start of the next were.
    log.commit(1, &[&add_with("a", ",\"stats\":\"{\0\0\0\0}\"")]);
    assert_fails(log.files(At::Latest), ErrorKind::Corrupt, "00001.json line 1");
    log.commit(1, &[]);
    assert_fails(log.files(At::Latest), ErrorKind::Corrupt, "00001.json: the file is empty");
    log.commit(0, &[PROTOCOL]);
    assert_fails(log.at(At::Version(0)), ErrorKind::Corrupt, "no `metaData`");
}

#[test]
fn lines_of_any_length_are_read_once_in_both_directions_on_any_number_of_threads() {
    let log = Log::up_to(0);
    let length = |file: usize| if file % 1000 == 1 { 300_000 * (file / 1000) } else { file % 200 };
    let lines: Vec<String> = (0..4000).map(|file| add(&format!("f{file}{}", "x".repeat(length(file))))).collect();
    let lines: Vec<&str> = lines.iter().map(String::as_str).collect();
    log.commit(1, &[&lines.join("\n"), "", ""]);
    for threads in [1, 3] {
        let snapshot = log.open(Options::new().threads(threads)).snapshot().unwrap();
        assert!(state(&snapshot, &["add"]).unwrap().into_iter().rev().skip(1).eq(parse(&lines)));
    }
    let mut expected = parse(&lines).into_iter();
    let mut compare = |action: Action<'_>| Ok(expected.next().is_some_and(|own| own == action));
    visit_commit(&log.open(Options::new()).root, 1, &Budget::default(), &mut compare).unwrap();
    assert_eq!(expected.len(), 0);
}

#[test]
fn the_limits_on_lines_log_files_and_memory_hold() {
    let log = Log::up_to(2);
    log.commit(3, &[&(0..20_000).map(|file| remove(&file.to_string())).collect::<Vec<_>>().join("\n")]);
    let summary = |limits: Limits| log.open(Options::new().limits(limits)).snapshot()?.summary();
    assert_fails(
        summary(Limits { line_bytes: 100, ..Limits::default() }),
        ErrorKind::LimitExceeded,
        "Limits::line_bytes",
    );
    assert_fails(summary(Limits { log_files: 3, ..Limits::default() }), ErrorKind::LimitExceeded, "Limits::log_files");
    assert_fails(summary(Limits { memory: 1 << 20, ..Limits::default() }), ErrorKind::LimitExceeded, "Limits::memory");
}

#[test]
fn many_small_commits_keep_their_order_and_older_damage_does_not_hide_newer_metadata() {
    let log = Log::up_to(100);
    let expected: Vec<_> = (0..=100).rev().flat_map(|version| parse(&[&add(&version.to_string())])).collect();
    assert_eq!(state(&log.at(At::Latest).unwrap(), &["add"]).unwrap(), expected);
    log.commit(100, &[PROTOCOL, &metadata("", "")]);
    log.commit(99, &[]);
    assert_fails(log.at(At::Latest).unwrap().summary(), ErrorKind::Corrupt, "00099.json");
}
