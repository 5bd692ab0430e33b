//! What a commit records beside its rows, and what is checked of it.

use picodelta::{At, ErrorKind, FindingKind, Merge, Optimize, Storage};
use serde_json::json;

use super::support::*;

#[test]
fn every_application_version_is_kept() {
    let store = Store::new("id long", &[]);
    let load = |apps: &[(&str, i64)]| {
        let begin = |txn: picodelta::Transaction, (app, version): &(&str, i64)| txn.with_app_version(app, *version);
        let mut txn = apps.iter().try_fold(store.begin(), begin).unwrap();
        txn.append(rows("id long", "1")).map(|()| txn).unwrap()
    };
    let racing = load(&[("a", 4), ("b", 1)]);
    let racing_in_part = load(&[("c", 1), ("a", 4)]);
    load(&[("a", 5), ("b", 1)]).commit().unwrap();
    for txn in [racing_in_part, load(&[("a", 5), ("b", 2)])] {
        let error = txn.commit().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains("version 5 of the application `a` already, but not"), "{error}");
    }
    for txn in [racing, load(&[("a", 4)]), load(&[("a", 5), ("b", 1)])] {
        let report = txn.commit().unwrap();
        assert!(!report.has_changes && report.notes[0].contains("version 5 of the application `a`"), "{report:?}");
    }
    assert_eq!(store.begin().with_app_version("b", 2).unwrap().commit().unwrap().version, 2);
    let stored = store.snapshot().summary().unwrap().app_versions;
    assert_eq!(Vec::from_iter(stored), [("a".to_owned(), 5), ("b".to_owned(), 2)]);
    assert_eq!(store.text(), "1");
}

#[test]
fn commits_have_sparks_metrics() {
    const DDL: &str = "id long, n long";
    let check = |store: &Store, expected: &[(&str, u64)]| {
        let info = store.actions(store.snapshot().version(), "commitInfo").remove(0);
        for (name, value) in expected {
            assert_eq!(info["operationMetrics"][name], value.to_string(), "{name} in {info}");
        }
    };
    let bytes = |store: &Store| store.snapshot().summary().unwrap().bytes;
    let store = Store::new(DDL, &[]);
    store.append("1 0, 2 0, 3 0, 4 0, 5 0");
    let first = bytes(&store);
    check(&store, &[("numFiles", 1), ("numOutputRows", 5), ("numOutputBytes", first), ("numAddedRows", 5)]);
    store.change(|txn| txn.delete(sql("id = 5")));
    check(&store, &[("numDeletedRows", 1), ("numCopiedRows", 4), ("numRemovedBytes", first)]);
    store.change(|txn| txn.update([("n", sql("1"))], sql("id = 1")));
    check(&store, &[("numUpdatedRows", 1), ("numCopiedRows", 3), ("numAddedBytes", bytes(&store))]);
    store.change(|txn| txn.merge(rows(DDL, "2 7, 6 0, 7 0"), Merge::on(["id"])));
    check(&store, &[("numSourceRows", 3), ("numTargetRowsUpdated", 1), ("numTargetRowsInserted", 2)]);
    check(&store, &[("numTargetRowsDeleted", 0), ("numTargetRowsCopied", 3), ("numOutputRows", 6)]);
    store.change(|txn| txn.merge(rows(DDL, "6 0"), Merge::on(["id"]).delete_matched()));
    check(&store, &[("numTargetRowsMatchedDeleted", 1), ("numTargetRowsNotMatchedBySourceDeleted", 0)]);
    store.append("9 0");
    store.change(|txn| txn.optimize(Optimize::new()));
    check(&store, &[("minFileSize", bytes(&store)), ("maxFileSize", bytes(&store))]);
    store.change(|txn| txn.restore(At::Version(1)));
    check(&store, &[("numRestoredFiles", 1), ("numOfFilesAfterRestore", 1), ("tableSizeAfterRestore", first)]);

    let store = Store::new(DDL, &[VECTORS]);
    store.append("1 0, 2 0, 3 0");
    for (id, earlier) in [(1, 0), (2, 1)] {
        store.change(|txn| txn.delete(sql(&format!("id = {id}"))));
        check(&store, &[("numDeletionVectorsAdded", 1), ("numDeletionVectorsUpdated", earlier), ("numCopiedRows", 0)]);
    }
}

fn protocol_findings(store: &Store) -> String {
    let findings = store.table().verify(At::Latest).unwrap().findings;
    let broken = findings.iter().filter(|finding| finding.kind == FindingKind::Protocol);
    broken.map(|finding| format!("{finding}\n")).collect()
}

#[test]
fn verify_holds_the_feature_lists_to_the_protocol() {
    for (reader, readers, writers, fault) in [
        (3, json!(["deletionVectors"]), json!([]), "not among the writer features"),
        (1, json!(null), json!(["deletionVectors"]), "only writers are told"),
        (1, json!(null), json!(["rowTracking"]), "needs `domainMetadata`"),
        (1, json!(null), json!(null), "needs a list"),
        (3, json!([]), json!([]), "a column's type needs the feature `timestampNtz`"),
    ] {
        let store = Store::new("t timestamp_ntz", &[]);
        assert_eq!(protocol_findings(&store), "");
        store.commit_json(&[json!({"protocol": {
            "minReaderVersion": reader, "minWriterVersion": 7, "readerFeatures": readers, "writerFeatures": writers,
        }})]);
        assert!(protocol_findings(&store).contains(fault), "{fault}: {}", protocol_findings(&store));
    }
}

#[test]
fn verify_holds_row_ids_to_the_protocol() {
    for (base, fault) in [(json!(null), "no `baseRowId`"), (json!(1), "is also one of"), (json!(3), "high-water mark")]
    {
        let store = Store::new("id long", &[TRACKING]);
        store.append("1, 2");
        store.append("3");
        assert_eq!(protocol_findings(&store), "");
        let mut add = store.actions(2, "add").remove(0);
        add["baseRowId"] = base;
        store.commit_json(&[json!({"add": add})]);
        assert!(protocol_findings(&store).contains(fault), "{fault}: {}", protocol_findings(&store));
    }
}

#[test]
fn a_restore_does_not_wake_a_mapping_mode_that_had_no_effect() {
    let store = Store::new("id long", &[]);
    let mut metadata = store.actions(0, "metaData").remove(0);
    metadata["configuration"] = json!({"delta.columnMapping.mode": "name"});
    store.commit_json(&[json!({"metaData": metadata})]);
    store.append("1");
    store.change(|txn| txn.set_property("delta.columnMapping.mode", "name"));
    store.change(|txn| txn.restore(At::Version(2)));
    assert_eq!(store.text(), "1");
}

#[test]
fn a_restore_that_would_break_the_protocol_is_refused() {
    let store = Store::new("id long", &[]);
    let plain = store.actions(0, "metaData").remove(0);
    let mut odd = plain.clone();
    odd["schemaString"] = plain["schemaString"].as_str().unwrap().replace("long", "timestamp_ntz").into();
    store.commit_json(&[json!({"metaData": odd})]);
    store.commit_json(&[json!({"metaData": plain})]);
    store.refuse(ErrorKind::InvalidInput, "`timestampNtz`", |txn| txn.restore(At::Version(1)));
}

#[test]
fn one_unreadable_version_does_not_hide_those_before_it() {
    let store = Store::new("id long", &[]);
    store.append("1");
    store.append("2");
    store.change(|txn| txn.delete(sql("id = 2")));
    store.0.delete(store.actions(2, "add")[0]["path"].as_str().unwrap()).unwrap();
    assert_eq!(
        store.table().verify(At::Latest).unwrap().notes,
        ["the oldest version that can still be read is 0", "version 2 cannot be read, and every version after it can"]
    );
}

#[test]
fn a_first_version_without_a_schema_is_not_the_oldest_readable() {
    let store = Store::new("id long", &[]);
    let mut metadata = store.actions(0, "metaData").remove(0);
    store.commit_json(&[json!({"metaData": metadata})]);
    metadata["schemaString"] = "".into();
    let first = format!("{}\n{}", json!({"protocol": store.actions(0, "protocol")[0]}), json!({"metaData": metadata}));
    store.0.replace(&commit_path(0), first.as_bytes()).unwrap();
    assert_eq!(store.table().verify(At::Latest).unwrap().notes, ["the oldest version that can still be read is 1"]);
}

#[test]
fn hadoops_checksums_go_with_their_files() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hadoop-{}", std::process::id()));
    new_table("id long", &["delta.logRetentionDuration=interval 0 seconds"]).begin(&folder).unwrap().commit().unwrap();
    let names = ["_last_checkpoint".to_owned(), format!("{:020}.json", 0), format!("{:020}.json", 1)];
    let checksums = names.map(|name| folder.join(format!("_delta_log/.{name}.crc")));
    checksums.iter().for_each(|path| std::fs::write(path, "crc").unwrap());
    let table = picodelta::Table::open(&folder).unwrap();
    table.snapshot().unwrap().begin().unwrap().with_app_version("job", 1).unwrap().commit().unwrap();
    table.snapshot().unwrap().checkpoint().unwrap();
    assert_eq!(checksums.map(|path| path.exists()), [false; 3]);
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn the_count_of_removed_rows_stops_at_the_largest_number() {
    let store = Store::new("id long", &[]);
    let stats = json!({"numRecords": i64::MAX}).to_string();
    let add = |path| json!({"add": {"path": path, "size": 1, "partitionValues": {}, "stats": stats}});
    store.commit_json(&["a", "b", "c"].map(add));
    let report = store.change(|txn| txn.overwrite(rows("id long", "1")));
    assert_eq!(report.rows_removed, u64::MAX);
    assert_eq!(store.text(), "1");
}
