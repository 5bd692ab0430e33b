//! What each writer feature asks of a writer, as the protocol states it.

use std::collections::{BTreeMap, HashMap};

use picodelta::{At, DataType, ErrorKind::*, Field, Merge, NewTable, Optimize, Row, Schema, Vacuum, Value, lit};
use serde_json::{Value as Json, json};

use super::support::*;

fn protocol(store: &Store) -> (u32, u32, String) {
    let snapshot = store.snapshot();
    let listed = if snapshot.writer_version() == 7 { snapshot.writer_features() } else { Vec::new() };
    let added = listed.into_iter().filter(|name| !["appendOnly", "invariants"].contains(name));
    (snapshot.reader_version(), snapshot.writer_version(), added.collect::<Vec<_>>().join(" "))
}

fn metadata(store: &Store, column: usize, key: &str) -> Json {
    serde_json::from_str::<Json>(&store.snapshot().schema().to_json()).unwrap()["fields"][column]["metadata"][key]
        .take()
}

fn stats_of(add: &Json) -> Json {
    serde_json::from_str(add["stats"].as_str().unwrap()).unwrap()
}

fn with_features(store: &Store, features: &[&str]) {
    store.commit_json(&[
        json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}}),
    ]);
}

fn domain(name: &str, configuration: Json, removed: bool) -> Json {
    json!({"domainMetadata": {"domain": name, "configuration": configuration.to_string(), "removed": removed}})
}

#[test]
fn the_protocol_is_raised_only_as_far_as_needed() {
    let cases = [
        ("a long not null", &["delta.appendOnly=true", "delta.enableDeletionVectors=false"][..], (1, 2, "")),
        ("a long", &["delta.constraints.c=a > 0"], (1, 3, "")),
        ("a long", &[FEED], (1, 4, "")),
        ("a long, b long generated always as (a)", &[], (1, 4, "")),
        ("a long", &[MAPPING], (2, 5, "")),
        ("a long", &["delta.minReaderVersion=2"], (2, 5, "")),
        ("a long generated always as identity", &[], (1, 6, "")),
        ("a long default 1", &[], (1, 7, "allowColumnDefaults")),
        ("a long", &[TIMESTAMPS], (1, 7, "inCommitTimestamp")),
        ("a long", &[TRACKING], (1, 7, "domainMetadata rowTracking")),
        ("a long", &[FEED, VECTORS], (3, 7, "deletionVectors changeDataFeed")),
        ("a array<struct<t: timestamp_ntz>>", &[], (3, 7, "timestampNtz")),
        ("a map<string, variant>", &[], (3, 7, "variantType")),
        ("a long", &["delta.enableTypeWidening=true"], (3, 7, "typeWidening")),
        ("a long", &["delta.checkpointPolicy=v2"], (3, 7, "v2Checkpoint")),
        ("a long", &["delta.feature.vacuumProtocolCheck=supported"], (3, 7, "vacuumProtocolCheck")),
    ];
    for (ddl, properties, (reader, writer, features)) in cases {
        assert_eq!(
            protocol(&Store::new(ddl, properties)),
            (reader, writer, features.to_owned()),
            "{ddl} {properties:?}"
        );
    }
}

#[test]
fn a_switch_without_its_feature_has_no_effect_until_it_is_set_again() {
    let store = Store::new("a long", &[]);
    let mut foreign = store.actions(0, "metaData").remove(0);
    foreign["configuration"] = json!({"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name"});
    store.commit_json(&[json!({"metaData": foreign})]);
    store.append("1, 2");
    store.change(|txn| txn.delete(sql("a = 1")).and_then(|()| txn.set_property("owner", "me")));
    assert_eq!((protocol(&store).1, store.actions(3, "add")[0].get("deletionVector")), (2, None));
    store.change(|txn| txn.set_property("delta.columnMapping.mode", "name"));
    store.change(|txn| txn.rename_column("a", "b"));
    assert_eq!((protocol(&store), store.text().as_str()), ((2, 5, String::new()), "2"));
}

#[test]
fn a_feature_that_cannot_be_written_is_refused_by_name_in_upkeep_too() {
    for name in ["icebergCompatV2", "coordinatedCommits-preview", "novel"] {
        let store = Store::new("a long", &[]);
        store.refuse(Unsupported, name, |txn| txn.set_property(&format!("delta.feature.{name}"), "supported"));
        with_features(&store, &[name]);
        assert_refused(store.snapshot().begin(), Unsupported, name);
        assert_refused(store.snapshot().checkpoint(), Unsupported, name);
        assert_refused(store.table().vacuum(Vacuum::new()), Unsupported, name);
        assert_eq!(store.text(), "");
    }
}

#[test]
fn an_expression_that_cannot_be_evaluated_names_its_function_and_can_be_dropped() {
    assert_refused(
        new_table("a long default soundex('x')", &[]).begin_in(Store::default().shared()),
        InvalidInput,
        "soundex",
    );
    let store = Store::new("a string", &["delta.constraints.c=a <> ''"]);
    let mut foreign = store.actions(0, "metaData").remove(0);
    foreign["configuration"]["delta.constraints.c"] = "soundex(a) = 'A000'".into();
    store.commit_json(&[json!({"metaData": foreign})]);
    store.refuse(Unsupported, "soundex", |txn| txn.append(rows("a string", "x")));
    store.change(|txn| txn.drop_constraint("c"));
    assert_eq!(store.append("x").rows_added, 1);
}

#[test]
fn an_append_only_table_takes_inserts_and_compaction_and_nothing_else() {
    const DDL: &str = "id long, n long";
    let store = Store::new(DDL, &["delta.appendOnly=true"]);
    store.append("1 1");
    store.change(|txn| txn.merge(rows(DDL, "1 1, 2 2"), Merge::on(["id"])));
    assert_eq!(store.change(|txn| txn.optimize(Optimize::new())).files_removed, 2);
    let words = "delta.appendOnly";
    store.refuse(InvalidInput, words, |txn| txn.delete(sql("id = 1")));
    store.refuse(InvalidInput, words, |txn| txn.update([("n", lit(5))], lit(true)));
    store.refuse(InvalidInput, words, |txn| txn.overwrite(rows(DDL, "3 3")));
    store.refuse(InvalidInput, words, |txn| txn.merge(rows(DDL, "1 5"), Merge::on(["id"])));
    store.refuse(InvalidInput, words, |txn| txn.restore(At::Version(1)));
    store.refuse(InvalidInput, words, |txn| txn.rewrite_column("n", DataType::String));
    assert_eq!(store.text(), "1 1, 2 2");
}

#[test]
fn constraints_and_invariants_hold_for_every_way_in_and_null_fails_them() {
    const DDL: &str = "id long, n long";
    let invariant = json!({"delta.invariants": json!({"expression": {"expression": "n > 0"}}).to_string()});
    let fields = json!([{"name": "id", "type": "long"}, {"name": "n", "type": "long", "metadata": invariant}]);
    let schema = Schema::from_json(&json!({"type": "struct", "fields": fields}).to_string()).unwrap();
    let tables = [
        (Store::create(NewTable::new(schema)), "violates the invariant of `n`"),
        (Store::new(DDL, &["delta.constraints.positive=n > 0"]), "violates the constraint `positive`"),
    ];
    for (store, words) in tables {
        store.append("1 1");
        store.refuse(InvalidInput, words, |txn| txn.append(rows(DDL, "2 2, 3 0")));
        store.refuse(InvalidInput, words, |txn| txn.append(rows("id long", "2")));
        store.refuse(InvalidInput, words, |txn| txn.overwrite(rows(DDL, "2 null")));
        store.refuse(InvalidInput, words, |txn| txn.update([("n", sql("n - 1"))], lit(true)));
        store.refuse(InvalidInput, words, |txn| txn.merge(rows(DDL, "1 0"), Merge::on(["id"])));
        store.refuse(InvalidInput, words, |txn| txn.merge(rows(DDL, "2 0"), Merge::on(["id"])));
    }
}

#[test]
fn a_generated_column_is_computed_checked_and_kept_up() {
    let store =
        Store::create(new_table("id long, n long, odd long generated always as (n % 2)", &[]).partition_by(["odd"]));
    store.change(|txn| txn.append(rows("id long, n long", "1 3, 2 4, 3 null")));
    store.append("4 5 1");
    store.refuse(InvalidInput, "gives 0 where 1 was given", |txn| txn.append(rows("n long, odd long", "6 1")));
    store.refuse(InvalidInput, "it is generated", |txn| txn.update([("odd", lit(7))], lit(true)));
    store.change(|txn| txn.update([("n", lit(8))], sql("id = 1")));
    store.change(|txn| txn.merge(rows("id long, n long", "2 9, 5 9"), Merge::on(["id"])));
    assert_eq!(store.text(), "1 8 0, 2 9 1, 3 null null, 4 5 1, 5 9 1");
    assert_eq!(metadata(&store, 2, "delta.generationExpression"), "n % 2");
}

#[test]
fn a_generated_column_sees_an_empty_partition_value_as_null() {
    let store = Store::create(new_table("p string, len int generated always as (length(p))", &[]).partition_by(["p"]));
    assert!(store.change(|txn| txn.append(rows("p string", "'', ab"))).notes[0].contains("stored as null"));
    assert_eq!(store.text(), "ab 2, null null");
}

#[test]
fn a_default_fills_an_omitted_column_and_not_a_null() {
    let store = Store::new("id long, state string default 'new' comment 'c', n long default -1 not null", &[]);
    store.change(|txn| txn.append(rows("id long", "1")));
    store.change(|txn| txn.append(rows("id long, state string", "2 null")));
    store.change(|txn| txn.merge(rows("id long, n long", "2 5, 3 6"), Merge::on(["id"])));
    assert_eq!(store.text(), "1 new -1, 2 null 5, 3 new 6");
    assert_eq!(metadata(&store, 1, "CURRENT_DEFAULT"), "'new'");
}

#[test]
fn identity_values_follow_the_step_and_never_come_twice() {
    let store = Store::new("id long generated always as identity (start with -1 increment by -3), n long", &[]);
    store.change(|txn| txn.append(rows("n long", "1, 2")));
    store.change(|txn| txn.merge(rows("n long", "2, 3"), Merge::on(["n"])));
    store.change(|txn| txn.restore(At::Version(1)));
    store.change(|txn| txn.append(rows("n long", "4")));
    assert_eq!(store.text(), "-1 1, -10 4, -4 2");
    assert_eq!(metadata(&store, 0, "delta.identity.highWaterMark"), -10);
    store.refuse(InvalidInput, "numbers it itself", |txn| txn.append(rows("id long", "5")));
    store.refuse(InvalidInput, "identity column", |txn| txn.update([("id", lit(5))], lit(true)));
    store.refuse(InvalidInput, "identity column", |txn| txn.merge(rows("id long, n long", "null 1"), Merge::on(["n"])));
}

#[test]
fn an_explicit_identity_value_moves_the_mark_by_whole_steps_and_overflow_is_refused() {
    let store = Store::new("id long generated by default as identity (increment by 10)", &[]);
    store.append("25, -4");
    assert_eq!(metadata(&store, 0, "delta.identity.highWaterMark"), 21);
    store.append("null");
    assert_eq!(store.text(), "-4, 25, 31");
    store.append(&i64::MAX.to_string());
    store.refuse(InvalidInput, "overflow", |txn| txn.append(rows("id long", "null")));
}

#[test]
fn malformed_computed_columns_are_refused() {
    for ddl in [
        "a long default",
        "a long default 1 default 2",
        "a struct<b: long default 1>",
        "a long generated by default as (1)",
        "a long generated always as identity (start 1)",
        "a long generated always as identity (increment by 0)",
        "a int generated always as identity",
        "a long, b long default a",
        "a long generated always as (a + 1)",
        "a long, b long generated always as (a), c long generated always as (b)",
    ] {
        let begun = ddl.parse().and_then(|schema| NewTable::new(schema).begin_in(Store::default().shared()));
        assert_eq!(begun.err().map(|error| error.kind()), Some(InvalidInput), "{ddl}");
    }
}

#[test]
fn widening_changes_only_metadata_and_old_files_still_filter() {
    let ddl = "i int, f float, d date, p int, q date, list array<int>";
    let store = Store::create(new_table(ddl, &["delta.checkpoint.writeStatsAsStruct=true"]).partition_by(["p", "q"]));
    let values = [7.into(), 0.1f32.into(), Value::Date(1), 3.into(), Value::Date(2), vec![Value::from(1)].into()];
    store.change(|txn| txn.append([Row::new(&ddl.parse()?, values)?]));
    let widenings = [
        ("i", "long"),
        ("i", "decimal(22,2)"),
        ("f", "double"),
        ("d", "timestamp_ntz"),
        ("p", "double"),
        ("q", "timestamp_ntz"),
        ("list", "array<long>"),
    ];
    for (column, wider) in widenings {
        assert_eq!(store.change(|txn| txn.widen_column(column, wider.parse()?)).files_added, 0);
    }
    let filter = sql("i = 7 and f > 0.1 and d = '1970-01-02' and p = 3 and q = '1970-01-03'");
    for _ in ["from commits", "from a checkpoint"] {
        let text = text_of(store.snapshot().scan().filter(filter.clone())).unwrap();
        assert_eq!(text, "7.00 0.10000000149011612 1970-01-02T00:00:00 3.0 1970-01-03T00:00:00 [1]");
        store.snapshot().checkpoint().unwrap();
    }
    let changes = json!([{"fromType": "integer", "toType": "long"}, {"fromType": "long", "toType": "decimal(22,2)"}]);
    assert_eq!(metadata(&store, 0, "delta.typeChanges"), changes);
    assert_eq!(metadata(&store, 5, "delta.typeChanges")[0]["fieldPath"], "element");
    assert_eq!(protocol(&store), (3, 7, "typeWidening timestampNtz".to_owned()));
    store.refuse(InvalidInput, "Transaction::rewrite_column", |txn| txn.widen_column("f", DataType::Float));
}

#[test]
fn ntz_and_variant_columns_bring_their_features_and_survive_rewrites() {
    let store = Store::new("id long", &[]);
    let schema: Schema = "id long, t timestamp_ntz, v variant".parse().unwrap();
    let row =
        |id: i64, json: &str| Row::new(&schema, [id.into(), Value::TimestampNtz(id), Value::Variant(json.parse()?)]);
    let mut txn = store.begin().merge_schema();
    txn.append([row(1, r#"{"a":[1,"x"]}"#).unwrap(), row(2, "2").unwrap(), row(3, "3").unwrap()]).unwrap();
    assert_eq!(txn.commit().unwrap().protocol_change.unwrap(), "reader 3, writer 7 (timestampNtz, variantType)");
    store.change(|txn| txn.delete(sql("id = 3")));
    store.change(|txn| txn.merge([row(2, "true")?], Merge::on(["id"])));
    store.change(|txn| txn.optimize(Optimize::new().zorder(["t"])));
    assert_eq!(store.text(), r#"1 1970-01-01T00:00:00.000001 {"a":[1,"x"]}, 2 1970-01-01T00:00:00.000002 true"#);
    assert_refused(
        NewTable::new(schema).partition_by(["v"]).begin_in(Store::default().shared()),
        InvalidInput,
        "variant",
    );
}

#[test]
fn column_mapping_stores_physical_names_and_never_reuses_one() {
    let store = Store::create(new_table("p string, a long, b long", &[MAPPING]).partition_by(["p"]));
    store.append("x 1 2");
    let [p, a, b] =
        [0, 1, 2].map(|at| metadata(&store, at, "delta.columnMapping.physicalName").as_str().unwrap().to_owned());
    let add = store.actions(1, "add").remove(0);
    assert_eq!((&add["partitionValues"], &stats_of(&add)["minValues"]), (&json!({&p: "x"}), &json!({&a: 1, &b: 2})));
    assert_eq!(store.parquet(add["path"].as_str().unwrap()).schema().to_string(), format!("`{a}` long, `{b}` long"));
    store.change(|txn| txn.drop_column("b"));
    store.change(|txn| txn.add_column(None, Field::new("b", DataType::Long)));
    store.change(|txn| txn.restore(At::Version(2)));
    store.change(|txn| txn.add_column(None, Field::new("b", DataType::Long)));
    store.change(|txn| txn.rename_column("p", "place"));
    assert_eq!(metadata(&store, 2, "delta.columnMapping.id"), 5);
    assert_eq!(text_of(store.snapshot().scan().filter(sql("place = 'x'"))).unwrap(), "x 1 null");
}

#[test]
fn a_deletion_vector_replaces_the_rewrite_only_while_it_is_enabled() {
    let store = Store::new("id long", &[VECTORS]);
    store.append("1, 2, 3, 4");
    store.change(|txn| txn.delete(sql("id = 1")));
    store.change(|txn| txn.delete(sql("id = 2")));
    let [first, second, third] = [1, 2, 3].map(|version| store.actions(version, "add").remove(0));
    assert_eq!((&third["path"], &third["deletionVector"]["cardinality"]), (&first["path"], &json!(2)));
    assert_eq!(store.actions(3, "remove")[0]["deletionVector"], second["deletionVector"]);
    assert!(stats_of(&third)["numRecords"] == 4 && stats_of(&third)["tightBounds"] == false);
    store.change(|txn| txn.set_property("delta.enableDeletionVectors", "false"));
    store.change(|txn| txn.delete(sql("id = 3")));
    assert_eq!((store.text().as_str(), store.actions(5, "add")[0].get("deletionVector")), ("4", None));
}

#[test]
fn change_files_are_written_only_where_adds_and_removes_do_not_tell() {
    let store = Store::create(new_table("id long, p string", &[FEED]).partition_by(["p"]));
    let changes = |version| {
        let files = store.actions(version, "cdc").into_iter().map(|cdc| store.parquet(cdc["path"].as_str().unwrap()));
        files.map(|file| text_of(file.scan()).unwrap()).collect::<Vec<_>>().join("; ")
    };
    store.append("1 a, 2 a, 3 b");
    store.change(|txn| txn.delete(sql("p = 'b'")));
    store.change(|txn| txn.update([("id", lit(4))], sql("id = 1")));
    store.change(|txn| txn.overwrite_where(sql("id > 3"), rows("id long, p string", "5 a")));
    assert_eq!([1, 2, 3, 4].map(changes), ["", "", "1 update_preimage, 4 update_postimage", "4 delete; 5 insert"]);
    store.refuse(InvalidInput, "_change_type", |txn| txn.add_column(None, Field::new("_change_type", DataType::Long)));
}

#[test]
fn in_commit_timestamps_come_first_and_rise_past_a_clock_that_ran_ahead() {
    let store = Store::new("id long", &[]);
    store.change(|txn| txn.set_property("delta.enableInCommitTimestamps", "true"));
    let time = |version| store.actions(version, "commitInfo")[0]["inCommitTimestamp"].as_i64().unwrap();
    let configuration = store.actions(1, "metaData")[0]["configuration"].clone();
    assert_eq!(configuration["delta.inCommitTimestampEnablementVersion"], "1");
    assert_eq!(configuration["delta.inCommitTimestampEnablementTimestamp"], time(1).to_string());
    store.commit_json(&[json!({"commitInfo": {"inCommitTimestamp": time(1) + 1_000_000}})]);
    store.append("1");
    store.change(|txn| txn.restore(At::Version(0)));
    assert_eq!([time(3), time(4)], [time(2) + 1, time(2) + 2]);
    assert!(store.bytes(&commit_path(4)).starts_with(br#"{"commitInfo":"#));
    store.change(|txn| txn.unset_property("delta.enableInCommitTimestamps"));
    assert_eq!(store.snapshot().properties().count(), 0);
}

#[test]
fn live_domains_survive_checkpoints() {
    let store = Store::new("id long", &["delta.feature.domainMetadata=supported"]);
    store.commit_json(&[domain("kept", json!({"a": 1}), false), domain("gone", json!({}), false)]);
    store.commit_json(&[domain("gone", json!({}), true)]);
    for version in [3, 4] {
        store.change(|txn| txn.overwrite(rows("id long", "1")));
        store.snapshot().checkpoint().unwrap();
        assert_eq!(
            store.checkpointed(version, "domainMetadata"),
            [domain("kept", json!({"a": 1}), false)["domainMetadata"].take()]
        );
    }
}

/// The row id and commit version for each value of the first column, found as the protocol tells readers to.
fn tracked_rows(store: &Store) -> BTreeMap<i64, (i64, i64)> {
    let snapshot = store.snapshot();
    let properties: HashMap<_, _> = snapshot.properties().collect();
    let [id_column, version_column] = ["RowId", "RowCommitVersion"]
        .map(|name| properties[&*format!("delta.rowTracking.materialized{name}ColumnName")]);
    let adds: Vec<Json> = (0..=snapshot.version()).rev().flat_map(|version| store.actions(version, "add")).collect();
    let mut found = BTreeMap::new();
    for file in snapshot.scan().plan().unwrap().files() {
        let add = adds.iter().find(|add| file.path().ends_with(add["path"].as_str().unwrap())).unwrap();
        let live: Vec<Row> = snapshot.scan().file(file).unwrap().rows().unwrap().map(Result::unwrap).collect();
        let stored = store.parquet(add["path"].as_str().unwrap()).scan().rows().unwrap().map(Result::unwrap);
        for (row, position) in stored.zip(0..).filter(|(row, _)| live.iter().any(|own| own[0] == row[0])) {
            let id = row[id_column].as_i64().unwrap_or(add["baseRowId"].as_i64().unwrap() + position);
            let version = row[version_column].as_i64().or(add["defaultRowCommitVersion"].as_i64()).unwrap();
            found.insert(row[0].as_i64().unwrap(), (id, version));
        }
    }
    found
}

#[test]
fn row_ids_are_stable_through_every_rewrite_and_versions_move_only_with_updates() {
    const DDL: &str = "key long, n int";
    for properties in [&[][..], &[VECTORS], &["delta.columnMapping.mode=id"], &[MAPPING, FEED]] {
        let store = Store::new(DDL, properties);
        store.append("10 0, 11 0, 12 0, 13 0");
        store.change(|txn| txn.set_property("delta.enableRowTracking", "true"));
        store.change(|txn| txn.delete(sql("key = 10")));
        store.change(|txn| txn.update([("n", lit(1))], sql("key = 11")));
        store.change(|txn| txn.merge(rows(DDL, "12 1, 13 0, 14 0"), Merge::on(["key"])));
        let merged = tracked_rows(&store);
        let new_id = merged[&14].0;
        assert!(new_id > 3);
        assert_eq!(merged, [(11, (1, 4)), (12, (2, 5)), (13, (3, 2)), (14, (new_id, 5))].into(), "{properties:?}");
        store.change(|txn| txn.optimize(Optimize::new().zorder(["n"])));
        assert_eq!(tracked_rows(&store), merged);
        store.change(|txn| txn.rewrite_column("n", DataType::String));
        assert_eq!(tracked_rows(&store), merged.iter().map(|(key, (id, _))| (*key, (*id, 7))).collect());
        store.change(|txn| txn.restore(At::Version(5)));
        assert_eq!(tracked_rows(&store), merged);
        store.snapshot().checkpoint().unwrap();
        store.append("15 0");
        let mark = |version| store.actions(version, "domainMetadata")[0]["configuration"].clone();
        let last = tracked_rows(&store)[&15].0;
        assert_eq!([mark(7), mark(9)], [last - 1, last].map(|mark| json!({"rowIdHighWaterMark": mark}).to_string()));
    }
}

#[test]
fn a_restore_to_before_row_tracking_keeps_the_ids_of_a_live_file() {
    let store = Store::new("key long", &[VECTORS]);
    store.append("10, 11");
    store.change(|txn| txn.set_property("delta.enableRowTracking", "true"));
    store.change(|txn| txn.delete(sql("key = 10")));
    store.change(|txn| txn.restore(At::Version(1)));
    assert_eq!(tracked_rows(&store), [(10, (0, 2)), (11, (1, 2))].into());
}

#[test]
fn a_v2_checkpoint_names_its_version() {
    for (properties, expected) in
        [(&["delta.checkpointPolicy=v2"][..], vec![json!({"version": 1, "tags": null})]), (&[], vec![])]
    {
        let store = Store::new("id long", properties);
        store.append("1");
        assert!(store.snapshot().checkpoint().unwrap() && !store.snapshot().checkpoint().unwrap());
        assert_eq!(store.checkpointed(1, "checkpointMetadata"), expected);
        assert_eq!((store.snapshot().summary().unwrap().last_checkpoint, store.text().as_str()), (Some(1), "1"));
    }
}

#[test]
fn typed_statistics_replace_json_on_request_and_pass_from_checkpoint_to_checkpoint() {
    let properties = ["delta.checkpoint.writeStatsAsStruct=true", "delta.checkpoint.writeStatsAsJson=false"];
    let store = Store::create(new_table("n long, s string, p int", &properties).partition_by(["p"]));
    store.append("1 a 7, 5 null 7");
    store.snapshot().checkpoint().unwrap();
    store.change(|txn| txn.set_property("owner", "me"));
    store.snapshot().checkpoint().unwrap();
    let add = store.checkpointed(2, "add").remove(0);
    let typed = json!({"numRecords": 2, "minValues": {"n": 1, "s": "a"}, "maxValues": {"n": 5, "s": "a"},
        "nullCount": {"n": 0, "s": 1}, "tightBounds": null});
    assert_eq!(
        [&add["stats"], &add["stats_parsed"], &add["partitionValues_parsed"]],
        [&Json::Null, &typed, &json!({"p": 7})]
    );
    assert_eq!(store.snapshot().scan().filter(sql("n > 5")).plan().unwrap().skipped_by_stats(), 1);
}

#[test]
fn clustering_columns_get_statistics_order_the_files_and_stay() {
    let store = Store::new(
        "a long, b long",
        &[MAPPING, "delta.feature.clustering=supported", "delta.dataSkippingNumIndexedCols=0"],
    );
    let stored = metadata(&store, 1, "delta.columnMapping.physicalName");
    store.commit_json(&[domain("delta.clustering", json!({"clusteringColumns": [[stored]]}), false)]);
    store.append("1 9, 2 7, 3 8");
    assert_eq!(stats_of(&store.actions(2, "add")[0])["minValues"], json!({stored.as_str().unwrap(): 7}));
    store.change(|txn| txn.optimize(Optimize::new()));
    let mut add = store.actions(3, "add").remove(0);
    assert!(add["clusteringProvider"].is_string());
    assert_eq!(
        store.snapshot().scan().rows().unwrap().map(|row| row.unwrap()[1].to_string()).collect::<String>(),
        "789"
    );
    assert!(!store.change(|txn| txn.optimize(Optimize::new())).has_changes);

    add["clusteringProvider"] = "another".into();
    store.commit_json(&[json!({"add": add})]);
    store.append("4 1");
    assert_eq!(store.change(|txn| txn.optimize(Optimize::new())).files_removed, 1);
    store.refuse(InvalidInput, "clustered by `b`", |txn| txn.drop_column("b"));
    store.refuse(InvalidInput, "clustered", |txn| txn.optimize(Optimize::new().zorder(["a"])));
    assert_refused(store.begin().overwrite_schema().overwrite(rows("a long", "1")), InvalidInput, "clustered by `b`");
    store.change(|txn| txn.restore(At::Version(0)));
    store.change(|txn| txn.drop_column("b"));
}
