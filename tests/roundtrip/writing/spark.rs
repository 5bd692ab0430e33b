//! Tables with the features and properties that Spark leaves, and files as Spark reads them.

use picodelta::{At, DataType, ErrorKind::*, Merge, Optimize, Result, Row, Schema, Transaction, Value, lit};
use serde_json::{Value as Json, json};

use super::support::*;

const NAIVE: &str = "2024-01-01 00:00:00";
const IN_UTC: &str = "2024-01-01T00:00:00.000000Z";
/// The same instant in microseconds.
const NEW_YEAR: i64 = 1_704_067_200_000_000;

fn first_add(store: &Store, version: u64) -> Json {
    store.actions(version, "add").remove(0)
}

fn stored_schema(store: &Store, action: &Json) -> String {
    store.parquet(action["path"].as_str().unwrap()).schema().to_string()
}

#[test]
fn protected_history_is_cleaned_up_all_at_once_or_not_at_all() {
    for (protected_before, is_cleaned) in [(2, true), (3, false)] {
        let protection = format!("delta.requireCheckpointProtectionBeforeVersion={protected_before}");
        let store = Store::new("id long", &["delta.checkpointInterval=2"]);
        store.append("1");
        store.append("2");
        store.change(|txn| {
            txn.set_property("delta.feature.checkpointProtection", "supported")?;
            let (key, value) = protection.split_once('=').unwrap();
            txn.set_property(key, value)
        });
        let restored = store.aged(DAY);
        restored.change(|txn| txn.restore(At::Version(1)));
        assert!(restored.actions(4, "metaData").is_empty(), "a restore keeps the protection");
        // Version 2 does not know of the protection, and must honour it too.
        for version in [2, 3] {
            let old = store.aged(31 * DAY);
            old.0.insert(commit_path(3), store.bytes(&commit_path(3)), std::time::SystemTime::now());
            old.table().snapshot_at(At::Version(version)).unwrap().checkpoint().unwrap();
            assert_eq!(old.paths().contains(&commit_path(0)), !is_cleaned);
            assert_eq!(old.text(), "1, 2");
        }
    }
}

#[test]
fn materialized_partition_columns_come_last_and_have_no_statistics() {
    for asked_by in [
        "delta.feature.materializePartitionColumns=supported",
        "delta.enableMaterializePartitionColumnsFeature=true",
        "delta.writePartitionColumnsToParquet=true",
    ] {
        let store = Store::create(new_table("p long, id long", &[asked_by]).partition_by(["p"]));
        store.append("7 1");
        let add = first_add(&store, 1);
        let mut file = store.paths().into_iter().filter(|path| path.ends_with(".parquet"));
        assert_eq!(text_of(store.parquet(&file.next().unwrap()).scan()).unwrap(), "1 7");
        assert!(!add["stats"].as_str().unwrap().contains("\"p\""));
        assert_eq!(store.text(), "7 1");
    }
}

#[test]
fn files_staged_before_partition_columns_were_materialized_are_refused() {
    let store = Store::create(new_table("p long, id long", &[]).partition_by(["p"]));
    let stage = || store.begin().stage(rows("p long, id long", "7 1")).unwrap();
    let early = stage();
    store.change(|txn| txn.set_property("delta.feature.materializePartitionColumns", "supported"));
    store.refuse(InvalidInput, "file layout", |txn| txn.append_receipts([early]));
    assert_eq!(store.change(|txn| txn.append_receipts([stage()])).rows_added, 1);
}

#[test]
fn variants_are_written_unshredded_with_the_value_first_and_no_annotation() {
    let store = Store::new("id long, v variant", &["delta.enableVariantShredding=true"]);
    assert!(store.snapshot().writer_features().contains(&"variantShredding"));
    store.change(|txn| txn.append(json_rows(r#"{"id": 1, "v": 5}"#)));
    let stored = stored_schema(&store, &first_add(&store, 1));
    assert_eq!(stored, "id long, v struct<value: binary not null, metadata: binary not null>");
    assert_eq!(store.text(), "1 5");
}

#[test]
fn a_file_with_dates_or_times_names_its_calendar() {
    for (ddl, is_marked) in [("d date", true), ("a array<timestamp>", true), ("n long", false)] {
        let store = Store::new(ddl, &[]);
        store.append("null");
        let bytes = store.bytes(first_add(&store, 1)["path"].as_str().unwrap());
        assert_eq!(String::from_utf8_lossy(&bytes).contains("org.apache.spark.version"), is_marked, "{ddl}");
    }
}

#[test]
fn the_older_name_of_the_change_feed_counts_unless_the_newer_is_set() {
    let alias = "delta.enableChangeDataCapture=true";
    for (properties, change_files) in [(&[alias][..], 1), (&[alias, "delta.enableChangeDataFeed=false"], 0)] {
        let store = Store::new("id long", properties);
        store.append("1, 2");
        store.change(|txn| txn.delete(sql("id = 1")));
        assert_eq!(store.actions(2, "cdc").len(), change_files);
    }
}

#[test]
fn properties_that_spark_knows_are_accepted_unless_they_need_a_refused_feature() {
    let store = Store::new("id long", &[]);
    for (key, value) in [
        ("delta.parquet.format.version", "2.12.0"),
        ("delta.dataSkippingStringPrefixLength", "0"),
        ("delta.enableIcebergCompatV2", "false"),
        ("delta.universalFormat.enabledFormats", ""),
        ("delta.rowTrackingSuspended", "true"),
    ] {
        store.change(|txn| txn.set_property(key, value));
        assert_eq!(store.actions(store.snapshot().version(), "metaData")[0]["configuration"][key], value);
    }
    store.refuse(InvalidInput, "three numbers", |txn| txn.set_property("delta.parquet.format.version", "2"));
    store.refuse(Unsupported, "icebergCompatV2", |txn| txn.set_property("delta.enableIcebergCompatV2", "true"));
    store.refuse(InvalidInput, "rowTrackingSuspended", |txn| txn.set_property("delta.enableRowTracking", "true"));
}

#[test]
fn writers_list_every_feature_that_readers_do() {
    let store = Store::new("id long", &[]);
    store.commit_json(&[json!({"protocol": {"minReaderVersion": 2, "minWriterVersion": 7, "writerFeatures": []}})]);
    store.change(|txn| txn.set_property("delta.enableDeletionVectors", "true"));
    let protocol = &store.actions(2, "protocol")[0];
    assert_eq!(protocol["readerFeatures"], json!(["columnMapping", "deletionVectors"]));
    assert_eq!(protocol["writerFeatures"], protocol["readerFeatures"]);
}

#[test]
fn a_rule_that_cannot_be_evaluated_blocks_only_new_values() {
    for rule in ["is_known(id)", "id ~~ 3"] {
        let store = Store::new("id long, n long, spare long", &[MAPPING]);
        store.append("1 0 0, 2 0 0");
        store.append("3 0 0, 4 0 0");
        store.edit_metadata(|metadata| metadata["configuration"]["delta.constraints.c"] = rule.into());
        store.change(|txn| txn.optimize(Optimize::new()));
        store.change(|txn| txn.delete(sql("id = 1")));
        store.change(|txn| txn.merge(rows("id long", "2"), Merge::on(["id"]).delete_matched()));
        store.change(|txn| txn.drop_column("spare"));
        store.refuse(Unsupported, "constraint `c`", |txn| txn.append(rows("id long", "5")));
        store.refuse(Unsupported, "constraint `c`", |txn| txn.update([("n", lit(1))], lit(true)));
        store.refuse(Unsupported, "constraint `c`", |txn| txn.merge(rows("id long", "5"), Merge::on(["id"])));
        assert_eq!(store.text(), "3 0, 4 0");
    }
}

#[test]
fn a_default_that_cannot_be_evaluated_blocks_only_rows_that_need_it() {
    let store = Store::new("id long, who string default 'x'", &[]);
    store.annotate(1, "CURRENT_DEFAULT", "current_user()".into());
    store.append("1 me");
    store.change(|txn| txn.update([("id", lit(2))], lit(true)));
    store.refuse(Unsupported, "current_user", |txn| txn.append(rows("id long", "3")));
    let sparse = || json_rows("{\"id\": 3, \"who\": null}\n{\"id\": 4}");
    store.refuse(Unsupported, "current_user", |txn| txn.append(sparse()));
    store.refuse(Unsupported, "current_user", |txn| txn.merge(sparse(), Merge::on(["id"])));
    store.change(|txn| txn.merge(sparse(), Merge::on(["id"]).delete_matched().skip_unmatched()));
    assert_eq!(store.text(), "2 me");
}

/// Has ids 1 to 4 in two files whose partition text has no zone, and 5 and 6 in one whose text has.
fn partitioned_by_time() -> Store {
    let store = Store::create(new_table("id long, n long, p timestamp", &[FEED]).partition_by(["p"]));
    let schema: Schema = "id long, p timestamp".parse().unwrap();
    let row = |id: i64| Row::new(&schema, [id.into(), Value::Timestamp(NEW_YEAR)]).unwrap();
    for ids in [[1, 2], [3, 4], [5, 6]] {
        store.change(|txn| txn.append(ids.map(row)));
    }
    for version in [1, 2] {
        let mut add = first_add(&store, version);
        add["partitionValues"]["p"] = NAIVE.into();
        store.commit_json(&[json!({"add": add})]);
    }
    store
}

#[test]
fn rewritten_rows_keep_the_text_of_a_time_without_a_zone() {
    type Change = fn(&mut Transaction) -> Result<()>;
    let cases: [(Change, &[(&str, u64)]); 7] = [
        (|txn| txn.optimize(Optimize::new()), &[(NAIVE, 4)]),
        (|txn| txn.optimize(Optimize::new().zorder(["id"])), &[(NAIVE, 4), (IN_UTC, 2)]),
        (|txn| txn.delete(sql("id in (1, 5)")), &[(NAIVE, 1), (IN_UTC, 1)]),
        (|txn| txn.update([("n", lit(1))], sql("id in (1, 5)")), &[(NAIVE, 2), (IN_UTC, 2)]),
        (|txn| txn.merge(rows("id long, n long", "1 1, 5 1"), Merge::on(["id"])), &[(NAIVE, 2), (IN_UTC, 2)]),
        (|txn| txn.rewrite_column("n", DataType::String), &[(NAIVE, 4), (IN_UTC, 2)]),
        (
            |txn| txn.update([("p", lit("2025-01-01"))], sql("id = 1")),
            &[(NAIVE, 1), ("2025-01-01T00:00:00.000000Z", 1)],
        ),
    ];
    for (change, expected) in cases {
        let store = partitioned_by_time();
        let version = store.change(change).version;
        let text_in = |action: &Json| action["partitionValues"]["p"].as_str().unwrap().to_owned();
        let rows_in =
            |add: &Json| serde_json::from_str::<Json>(add["stats"].as_str().unwrap()).unwrap()["numRecords"].take();
        let mut added: Vec<_> =
            store.actions(version, "add").iter().map(|add| (text_in(add), rows_in(add).as_u64().unwrap())).collect();
        added.sort();
        assert_eq!(added.iter().map(|(text, rows)| (text.as_str(), *rows)).collect::<Vec<_>>(), expected);
        let mut changed: Vec<_> = store.actions(version, "cdc").iter().map(text_in).collect();
        changed.sort();
        assert!(changed.is_empty() || changed.iter().eq(expected.iter().map(|(text, _)| text)), "{changed:?}");
    }
}
