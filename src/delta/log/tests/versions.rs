//! Choosing a version by its number or its time.

use super::*;
use crate::storage::tests::TempDir;

fn version_at(log: &Log, millis: i64) -> Result<u64> {
    log.at(At::Timestamp(millis * 1000)).map(|snapshot| snapshot.version())
}

#[test]
fn only_twenty_digits_and_json_make_a_commit() {
    let log = Log::up_to(1);
    for name in ["2.json", "00000000000000000002.crc", "00000000000000000002.json.tmp", "00000000000000000002.json/x"] {
        log.put(name, add("stray"));
    }
    log.put("00000000000000000001.00000000000000000002.compacted.json", add("stray"));
    assert_eq!(log.files(At::Latest).unwrap(), "0 1");
    assert_eq!(log.files(At::Back(1)).unwrap(), "0");
    assert_fails(log.at(At::Version(2)), ErrorKind::NotFound, "no version 2 yet; its versions are 0 to 1");
    assert_fails(log.at(At::Version(u64::MAX)), ErrorKind::NotFound, "its versions are 0 to 1");
    assert_fails(log.at(At::Back(2)), ErrorKind::NotFound, "its versions are 0 to 1");
}

#[test]
fn a_gap_spoils_every_version_after_it() {
    let log = Log::up_to(3);
    log.forget(2..3);
    assert_eq!(log.files(At::Version(1)).unwrap(), "0 1");
    assert_fails(log.at(At::Latest), ErrorKind::Corrupt, "00002.json is missing");
    log.forget(0..1);
    assert_fails(log.at(At::Version(1)), ErrorKind::Corrupt, "00000.json is missing");
}

#[test]
fn file_times_are_forced_to_increase_and_commit_info_is_not_asked() {
    let log = Log::up_to(3);
    log.commit_at(2, 500, &[r#"{"commitInfo":{"timestamp":2000}}"#]);
    assert_eq!([999, 1000, 1001, 2999, 3000, 9999].map(|time| version_at(&log, time).unwrap()), [0, 1, 2, 2, 3, 3]);
    assert_eq!(log.at(At::Version(2)).unwrap().timestamp().unwrap(), Some(1_001_000));
    assert_fails(version_at(&log, -1), ErrorKind::NotFound, "the earliest is 0, from 1970-01-01T00:00:00Z");
}

#[test]
fn a_time_cannot_reach_a_commit_that_no_checkpoint_precedes() {
    let log = Log::up_to(3);
    log.put_checkpoint(2, "parquet", parquet(&[PROTOCOL, &metadata("", "")]));
    log.forget(0..1);
    assert_fails(version_at(&log, 1500), ErrorKind::NotFound, "the earliest is 2");
}

#[test]
fn in_commit_timestamps_count_from_the_version_that_enables_them() {
    let info = |millis: u64| format!(r#"{{"commitInfo":{{"inCommitTimestamp":{millis}}}}}"#);
    let protocol = r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["inCommitTimestamp"]}}"#;
    let enabled = r#""delta.enableInCommitTimestamps":"true","delta.inCommitTimestampEnablementVersion":"2""#;
    let log = Log::up_to(1);
    log.commit(2, &[&info(50_000), protocol, &metadata("", enabled)]);
    log.commit(3, &[&info(60_000)]);
    assert_eq!([0, 49_999, 50_000, 60_000].map(|time| version_at(&log, time).unwrap()), [0, 1, 2, 3]);
    let times = log.open(Options::new()).history().unwrap().map(|entry| entry.unwrap().timestamp() / 1000);
    assert_eq!(times.collect::<Vec<_>>(), [60_000, 50_000, 1000, 0]);
    log.commit(4, &[&add("a")]);
    assert_fails(log.at(At::Latest).unwrap().timestamp(), ErrorKind::Corrupt, "no `inCommitTimestamp`");
}

#[test]
fn history_takes_commit_info_of_any_shape() {
    let log = Log::up_to(0);
    log.commit(1, &[r#"{"commitInfo":[1]}"#]);
    let info =
        r#"{"commitInfo":{"operation":"WRITE","operationParameters":{"n":1.10},"operationMetrics":null,"txnId":"x"}}"#;
    log.commit(2, &[&add("a"), info]);
    let entries: Vec<_> = log.open(Options::new()).history().unwrap().map(Result::unwrap).collect();
    let operations: Vec<_> = entries.iter().map(|entry| (entry.version(), entry.operation())).collect();
    assert_eq!(operations, [(2, Some("WRITE")), (1, None), (0, None)]);
    let newest = &entries[0];
    assert_eq!((newest.parameters(), newest.metrics(), newest.commit_id()), (Some(r#"{"n":1.10}"#), None, Some("x")));
}

#[test]
fn refresh_reads_no_older_commit_unless_the_table_was_replaced() {
    let log = Log::up_to(1);
    let old = log.at(At::Latest).unwrap();
    log.commit(0, &[]);
    log.commit(2, &[&add("2")]);
    assert_eq!(old.refresh().unwrap().refresh().unwrap().refresh().unwrap().version(), 2);
    log.commit(0, &[PROTOCOL, &metadata("", r#""table":"another""#)]);
    log.commit(1, &[&add("another")]);
    assert_eq!(old.refresh().unwrap().properties().count(), 1);
}

#[test]
fn a_location_without_a_table_says_what_is_there() {
    let directory = TempDir::new();
    let table = directory.0.join("a table");
    assert_fails(Table::open(&table), ErrorKind::NotFound, "no such directory");
    std::fs::create_dir_all(table.join("_delta_log")).unwrap();
    assert_fails(Table::open(&directory.0), ErrorKind::NotFound, "it has no _delta_log");
    assert_fails(Table::open(&table), ErrorKind::NotFound, "has no commit");
    std::fs::write(table.join(commit_path(0)), [PROTOCOL, &metadata("", "")].join("\n")).unwrap();
    assert_fails(Table::open(table.join(commit_path(0))), ErrorKind::NotFound, "no table");
    let url = format!("file://{}", table.display()).replace(' ', "%20");
    assert_eq!(Table::open(url).unwrap().snapshot().unwrap().id(), "t");
}

#[cfg(unix)]
#[test]
fn a_file_outside_a_local_table_is_opened_only_with_leave() {
    let directory = TempDir::new();
    let table = directory.0.join("table");
    std::fs::create_dir_all(table.join("_delta_log")).unwrap();
    std::fs::write(table.join(commit_path(0)), [PROTOCOL, &metadata("", "")].join("\n")).unwrap();
    std::fs::write(directory.0.join("outside"), "123").unwrap();
    let size = |allowed: bool, uri: &str| {
        let snapshot = Table::open_with(&table, Options::new().allow_external_paths(allowed))?.snapshot()?;
        snapshot.open_file(uri).map(|file| file.size())
    };
    for uri in ["../outside", &format!("file:{}/outside", directory.0.display())] {
        assert_fails(size(false, uri), ErrorKind::LimitExceeded, "Options::allow_external_paths");
        assert_eq!(size(true, uri).unwrap(), 3);
    }
    assert!(size(false, &format!("file://{}/{}", table.display(), commit_path(0))).is_ok());
}
