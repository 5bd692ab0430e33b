//! Restore, optimize, vacuum, checkpoints and log clean-up.

use std::time::SystemTime;

use picodelta::{At, DataType, ErrorKind::*, Field, Optimize, Row, Vacuum, lit};
use serde_json::json;

use super::support::*;

fn log_of(store: &Store) -> String {
    let names = store
        .paths()
        .into_iter()
        .filter_map(|path| Some(path.strip_prefix("_delta_log/0000000000000000000")?.to_owned()));
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_restore_by_time_brings_back_rows_schema_and_properties_but_not_the_protocol() {
    let store = Store::new("id long", &["owner=me"]);
    store.append("1, 2");
    let store = store.aged(2 * DAY);
    let then = store.snapshot().timestamp().unwrap().unwrap();
    store.change(|txn| {
        txn.add_column(None, Field::new("t", DataType::TimestampNtz)).and_then(|()| txn.unset_property("owner"))
    });
    store.change(|txn| txn.overwrite(rows("id long", "3")));
    let report = store.change(|txn| txn.restore(At::Timestamp(then + 1_000_000)));
    assert_eq!((report.version, report.rows_added, report.rows_removed, store.text().as_str()), (4, 2, 1, "1, 2"));
    let snapshot = store.snapshot();
    assert_eq!((snapshot.properties().collect::<Vec<_>>(), snapshot.reader_version()), (vec![("owner", "me")], 3));
    assert!(!store.change(|txn| txn.restore(At::Version(1))).has_changes);
    store.refuse(NotFound, "version 9", |txn| txn.restore(At::Version(9)));
}

#[test]
fn optimize_compacts_each_partition_and_purges_vectors_without_a_data_change() {
    let store = Store::create(new_table("id long, p string", &[VECTORS]).partition_by(["p"]));
    store.append("1 a, 2 b, 3 b, 4 c");
    store.append("5 a");
    store.change(|txn| txn.delete(sql("id = 2")));
    store.refuse(InvalidInput, "only partition columns", |txn| txn.optimize(Optimize::new().filter(sql("id = 1"))));
    let report = store.change(|txn| txn.optimize(Optimize::new()));
    assert_eq!((report.files_removed, report.files_added, report.rows_added, report.rows_removed), (3, 2, 0, 0));
    assert!(["add", "remove"].iter().flat_map(|key| store.actions(4, key)).all(|action| action["dataChange"] == false));
    assert!(store.actions(4, "add").iter().all(|add| add.get("deletionVector").is_none()));
    assert!(!store.change(|txn| txn.optimize(Optimize::new())).has_changes);
    assert_eq!(store.text(), "1 a, 3 b, 4 c, 5 a");
}

#[test]
fn a_zorder_keeps_neighbours_in_both_columns_together() {
    let store = Store::new("x long, y long", &[]);
    let schema = store.snapshot().schema().clone();
    store.change(|txn| {
        txn.append((0..256i64).map(|at| Row::new(&schema, [(at / 16).into(), (at % 16).into()]).unwrap()))
    });
    store.change(|txn| txn.optimize(Optimize::new().zorder(["x", "y"])));
    // Sorting by one column would give every run of 16 rows the whole range of the other: a spread of 15.
    let all: Vec<Row> = store.snapshot().scan().rows().unwrap().map(Result::unwrap).collect();
    for column in ["x", "y"] {
        let values = |run: &[Row]| run.iter().map(|row| row[column].as_i64().unwrap()).collect::<Vec<_>>();
        let spreads = all.chunks(16).map(values).map(|run| run.iter().max().unwrap() - run.iter().min().unwrap());
        assert!(spreads.sum::<i64>() <= 16 * 8, "{column}");
    }
}

/// Version 1 has a data file, 2 gives it a vector, 3 another, and 4 replaces it.
fn with_history() -> Store {
    let store = Store::create(new_table("id long, _p string", &[VECTORS, FEED]).partition_by(["_p"]));
    store.append("1 a, 2 a, 3 a");
    store.change(|txn| txn.delete(sql("id = 1")));
    store.change(|txn| txn.delete(sql("id = 2")));
    store.change(|txn| txn.optimize(Optimize::new()));
    store
}

#[test]
fn vacuum_lists_by_default_and_takes_old_data_vectors_changes_and_leftovers() {
    let store = with_history();
    let foreign = ["_other/file", ".hidden", "metadata/v1.json5", "inner/_delta_log/x", "inner/data.parquet"];
    foreign.iter().chain(&["_p=a/crashed.parquet"]).for_each(|path| store.0.insert(*path, "x", SystemTime::now()));
    assert_eq!(store.aged(6 * DAY).table().vacuum(Vacuum::new()).unwrap().files, [""; 0]);

    let store = store.aged(8 * DAY);
    store.0.insert("_p=a/being-written.parquet", "x", SystemTime::now());
    let before = store.paths();
    let listed = store.table().vacuum(Vacuum::new()).unwrap();
    let starts: Vec<&str> = listed.files.iter().map(|path| &path[..9]).collect();
    assert_eq!(starts, ["_change_d", "_change_d", "_p=a/cras", "_p=a/part", "deletion_", "deletion_"]);
    assert!(!listed.is_applied && store.paths() == before);
    assert_eq!(store.table().vacuum(Vacuum::new().retain(9 * DAY)).unwrap().files, [""; 0]);
    assert_eq!(store.table().vacuum(Vacuum::new().apply()).unwrap().files, listed.files);
    assert_eq!(before.difference(&store.paths()).cloned().collect::<Vec<_>>(), listed.files);
    assert_eq!(store.text(), "3 a");
    assert_refused(store.text_at(2), NotFound, "vacuumed");
    store.refuse(NotFound, "version 2 cannot be restored", |txn| txn.restore(At::Version(2)));
}

#[test]
fn vacuum_enters_a_hidden_partition_directory_whose_name_is_escaped() {
    let store = Store::create(new_table("id long, `_é` string", &[]).partition_by(["_é"]));
    store.append("1 a");
    store.change(|txn| txn.delete(lit(true)));
    assert_eq!(store.aged(8 * DAY).table().vacuum(Vacuum::new()).unwrap().files.len(), 1);
}

#[test]
fn vacuum_keeps_an_old_file_that_was_removed_lately_and_needs_force_for_less() {
    let store = Store::new("id long", &[]);
    store.append("1");
    let store = store.aged(20 * DAY);
    store.change(|txn| txn.delete(lit(true)));
    store.snapshot().checkpoint().unwrap();
    assert_eq!(store.table().vacuum(Vacuum::new().apply()).unwrap().files, [""; 0]);
    assert_eq!(store.text_at(1).unwrap(), "1");
    assert_refused(store.table().vacuum(Vacuum::new().retain(DAY)), InvalidInput, "Vacuum::force");
}

#[test]
fn a_longer_retention_protects_files_that_the_checkpoint_has_forgotten() {
    let store = with_history().aged(8 * DAY);
    store.snapshot().checkpoint().unwrap();
    assert_eq!(store.checkpointed(4, "remove").len(), 0);
    let older = SystemTime::now() - 20 * DAY;
    store
        .paths()
        .iter()
        .filter(|path| !path.starts_with("_delta_log"))
        .for_each(|path| store.0.insert(path, store.bytes(path), older));
    assert_eq!(store.table().vacuum(Vacuum::new().retain(9 * DAY)).unwrap().files, [""; 0]);
}

#[test]
fn a_checkpoint_keeps_recent_tombstones_without_their_statistics() {
    let store = with_history();
    store.snapshot().checkpoint().unwrap();
    let tombstones = store.checkpointed(4, "remove");
    assert_eq!(tombstones.iter().map(|remove| &remove["stats"]).collect::<Vec<_>>(), [&json!(null); 3]);
    let pointer: serde_json::Value = serde_json::from_slice(&store.bytes("_delta_log/_last_checkpoint")).unwrap();
    assert!(pointer["version"] == 4 && pointer["size"] == 6 && pointer["numOfAddFiles"] == 1, "{pointer}");
}

#[test]
fn the_log_is_cleaned_only_below_a_checkpoint_that_has_expired() {
    let store = Store::new("id long", &["delta.checkpointInterval=2"]);
    ["1", "2", "3"].into_iter().for_each(|id| drop(store.append(id)));
    let [young, old] = [29, 31].map(|days| store.aged(days * DAY));
    for store in [&young, &old] {
        store.append("4");
    }
    let kept = "2.checkpoint.parquet 2.json 3.json 4.checkpoint.parquet 4.json";
    assert_eq!([log_of(&young), log_of(&old)], [format!("0.json 1.json {kept}"), kept.to_owned()]);
    assert_eq!(old.text_at(3).unwrap(), "1, 2, 3");
    assert_refused(old.text_at(1), NotFound, "version 1");
}

#[test]
fn the_log_stays_if_clean_up_is_off_or_the_checkpoint_is_damaged() {
    for is_damaged in [false, true] {
        let switch = format!("delta.enableExpiredLogCleanup={is_damaged}");
        let store = Store::new("id long", &["delta.checkpointInterval=1", &switch]);
        store.append("1");
        let store = store.aged(31 * DAY);
        store.commit_json(&[json!({"commitInfo": {}})]);
        store.0.insert(
            "_delta_log/00000000000000000002.checkpoint.parquet",
            store.bytes("_delta_log/00000000000000000001.checkpoint.parquet"),
            SystemTime::now(),
        );
        if is_damaged {
            store.0.insert(
                "_delta_log/00000000000000000001.checkpoint.parquet",
                "not Parquet at all",
                SystemTime::now(),
            );
        }
        let notes = store.append("2").notes;
        assert_eq!(notes.len(), usize::from(is_damaged));
        assert!(notes.iter().all(|note| note.contains("the checkpoint stands")), "{notes:?}");
        assert!(log_of(&store).starts_with("0.json "));
        assert!(log_of(&store).contains("3.checkpoint.parquet"));
    }
}

#[test]
fn a_checkpoint_with_an_unreadable_property_writes_nothing() {
    for key in [
        "delta.logRetentionDuration",
        "delta.enableExpiredLogCleanup",
        "delta.deletedFileRetentionDuration",
        "delta.checkpoint.writeStatsAsJson",
        "delta.checkpoint.writeStatsAsStruct",
    ] {
        let store = Store::new("id long", &[]);
        store.append("1");
        store.edit_metadata(|metadata| metadata["configuration"][key] = json!("soon"));
        let before = store.paths();
        let error = store.snapshot().checkpoint().unwrap_err();
        assert!(error.to_string().contains(key), "{error}");
        assert_eq!(store.paths(), before, "{key}");
    }
}

#[test]
fn clean_up_takes_old_sidecars_that_no_checkpoint_names() {
    let store = Store::new("id long", &["delta.checkpointPolicy=v2"]);
    store.append("1");
    let with_file = store.aged(DAY);
    with_file.snapshot().checkpoint().unwrap();
    let sidecar = with_file.bytes("_delta_log/00000000000000000001.checkpoint.parquet");
    let head = ["protocol", "metaData"].map(|key| json!({key: store.actions(0, key)[0]}).to_string()).join("\n");
    // Two checkpoints of one version, of which a reader may take either.
    for (digit, name) in [("1", "named"), ("2", "named-too")] {
        let rest =
            [json!({"checkpointMetadata": {"version": 1}}), json!({"sidecar": {"path": format!("{name}.parquet")}})];
        let path =
            format!("_delta_log/00000000000000000001.checkpoint.{}-0000-0000-0000-000000000000.json", digit.repeat(8));
        store.0.insert(path, format!("{head}\n{}\n{}\n", rest[0], rest[1]), SystemTime::now());
    }
    let store = store.aged(31 * DAY);
    for (name, days) in [("named", 31), ("named-too", 31), ("stray", 2), ("young", 0)] {
        store.0.insert(format!("_delta_log/_sidecars/{name}.parquet"), sidecar.clone(), SystemTime::now() - days * DAY);
    }
    store.snapshot().checkpoint().unwrap();
    let left: Vec<String> =
        store.paths().iter().filter_map(|path| Some(path.split_once("_sidecars/")?.1.to_owned())).collect();
    assert_eq!(left, ["named-too.parquet", "named.parquet", "young.parquet"]);
    assert_eq!(store.text(), "1");
}
