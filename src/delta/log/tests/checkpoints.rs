//! Which checkpoint a version starts from, and what is read from it.

use super::*;

const UUID: &str = "80a083e8-7026-4e79-81be-64bd76c43a11";

/// Its one file differs from those of the commits, which shows whether it was used.
fn checkpoint_of(path: &str) -> Vec<u8> {
    parquet(&[PROTOCOL, &metadata("", ""), &add(path)])
}

#[test]
fn commits_after_a_checkpoint_override_it() {
    let log = Log::up_to(3);
    log.put_checkpoint(2, "parquet", parquet(&[&add("a"), &add("b"), &add("3"), PROTOCOL, &metadata("", "")]));
    log.commit(4, &[&remove("a")]);
    assert_eq!(log.files(At::Latest).unwrap(), "3 b");
    assert_eq!(log.files(At::Version(1)).unwrap(), "0 1");
    assert_eq!(log.at(At::Latest).unwrap().summary().unwrap().last_checkpoint, Some(2));
}

#[test]
fn the_last_checkpoint_file_is_only_a_hint() {
    let log = Log::up_to(5);
    log.put_checkpoint(2, "parquet", checkpoint_of("two"));
    log.put_checkpoint(4, "parquet", checkpoint_of("four"));
    log.put_checkpoint(5, "parquet", "");
    log.forget(0..2);
    for hint in ["", r#"{"vers"#, r#"{"version":2}"#, r#"{"version":4}"#, r#"{"version":5}"#, r#"{"version":99}"#] {
        log.put("_last_checkpoint", hint);
        assert_eq!(log.files(At::Latest).unwrap(), "5 four", "{hint}");
        assert_eq!(log.files(At::Version(3)).unwrap(), "3 two", "{hint}");
        assert_fails(log.at(At::Version(1)), ErrorKind::NotFound, "no version 1 any more; its versions are 2 to 5");
    }
}

#[test]
fn a_checkpoint_in_parts_counts_only_with_every_part_of_one_attempt() {
    let log = Log::up_to(1);
    let part = |part: u64, parts: u64| format!("{part:010}.{parts:010}.parquet");
    log.put_checkpoint(1, &part(1, 2), parquet(&[&add("a")]));
    log.put_checkpoint(1, &part(2, 3), checkpoint_of("other"));
    log.put_checkpoint(1, &part(3, 2), checkpoint_of("other"));
    log.put_checkpoint(1, &part(1, 1_000_000_000), checkpoint_of("other"));
    assert_eq!(log.files(At::Latest).unwrap(), "0 1");
    log.put_checkpoint(1, &part(2, 2), checkpoint_of("b"));
    assert_eq!(log.files(At::Latest).unwrap(), "a b");
}

#[test]
fn a_v2_checkpoint_needs_the_sidecars_it_names_and_no_others() {
    let sidecar = |path: &str| format!(r#"{{"sidecar":{{"path":"{path}"}}}}"#);
    let again = sidecar("memory:///table/_delta_log/_sidecars/s%201");
    let lines = [PROTOCOL, &metadata("", ""), &sidecar("s%201"), &sidecar("s2"), &again];
    let forms = [
        (format!("{UUID}.json"), lines.join("\n").into_bytes()),
        (format!("{UUID}.parquet"), parquet(&lines)),
        ("parquet".to_owned(), parquet(&lines)),
    ];
    for (suffix, bytes) in forms {
        let log = Log::default();
        log.put_checkpoint(7, &suffix, bytes);
        log.commit(8, &[&remove("b")]);
        log.put("_sidecars/s 1", parquet(&[&add("a"), &add("b")]));
        log.put("_sidecars/s3", parquet(&[&add("stray")]));
        assert_fails(log.files(At::Latest), ErrorKind::Corrupt, "_sidecars/s2");
        log.put("_sidecars/s2", parquet(&[&add("c")]));
        assert_eq!(log.files(At::Latest).unwrap(), "a c");
    }
}

#[test]
fn typed_statistics_and_partition_values_stand_in_for_their_text() {
    let record = |members: Vec<(&str, (DataType, Value))>| {
        let schema = Schema::new(members.iter().map(|(name, (data_type, _))| Field::new(*name, data_type.clone())));
        let row = Row::new(&schema, members.into_iter().map(|(_, (_, value))| value)).unwrap();
        (DataType::Struct(schema), Value::Struct(row))
    };
    let long = |value: Option<i64>| (DataType::Long, Value::from(value));
    let bounds = record(vec![("id", long(Some(5))), ("gone", long(None))]);
    let add = record(vec![
        ("path", (DataType::String, "a".into())),
        ("size", long(Some(10))),
        ("stats_parsed", record(vec![("numRecords", long(Some(2))), ("minValues", bounds)])),
        ("partitionValues_parsed", record(vec![("p", long(Some(7)))])),
    ]);
    let (_, Value::Struct(row)) = record(vec![("add", add)]) else { panic!() };
    let log = Log::default();
    log.put_checkpoint(0, "0000000001.0000000002.parquet", parquet_of(&row.schema().clone(), &[row]));
    log.put_checkpoint(0, "0000000002.0000000002.parquet", parquet(&[PROTOCOL, &metadata(r#""p""#, "")]));
    let snapshot = log.at(At::Latest).unwrap();
    let as_text = r#","partitionValues":{"p":"7"},"stats":"{\"numRecords\":2,\"minValues\":{\"id\":5}}""#;
    assert_eq!(state(&snapshot, &["add"]).unwrap(), parse(&[&add_with("a", as_text)]));
    assert_eq!(snapshot.summary().unwrap().rows, Some(2));
}

#[test]
fn a_damaged_checkpoint_is_named() {
    let log = Log::up_to(1);
    log.put_checkpoint(1, "parquet", &checkpoint_of("a")[..100]);
    assert_fails(log.files(At::Latest), ErrorKind::Corrupt, "00001.checkpoint.parquet");
}
