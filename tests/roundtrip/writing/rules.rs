//! The rules of changing rows and schemas.

use picodelta::{DataType, ErrorKind::*, Field, Limits, Merge, Optimize, Options, Row, Schema, Table, Value, lit};

use super::support::*;

const DDL: &str = "id long, part string";

fn partitioned() -> Store {
    let store = Store::create(new_table(DDL, &[]).partition_by(["part"]));
    store.append("1 a, 3 a, 2 b, 4 b");
    store
}

fn in_memory_of(store: &Store, bytes: u64) -> Table {
    let mut limits = Limits::default();
    limits.memory = bytes;
    Table::with_storage(store.shared(), Options::new().limits(limits).threads(2)).unwrap()
}

#[test]
fn only_files_with_a_matching_row_are_touched() {
    let store = partitioned();
    // The statistics of both files allow a 3, and neither has a row for 2.5.
    assert!(!store.change(|txn| txn.delete(sql("id * 2 = 5"))).has_changes);
    let report = store.change(|txn| txn.update([("id", lit(5))], sql("id = 3")));
    assert_eq!((report.version, report.files_removed, report.files_added, report.rows_added), (2, 1, 1, 1));
}

#[test]
fn whole_partitions_go_without_their_files_being_opened() {
    let store = partitioned();
    store
        .paths()
        .iter()
        .filter(|path| path.starts_with("part=a/"))
        .for_each(|path| store.0.insert(path, "x", std::time::SystemTime::now()));
    assert_eq!(store.change(|txn| txn.delete(sql("part = 'a'"))).rows_removed, 2);
    assert_eq!(store.text(), "2 b, 4 b");
}

#[test]
fn an_overwrite_refuses_rows_outside_its_condition() {
    let words = "part = b violates the overwrite's own condition";
    partitioned().refuse(InvalidInput, words, |txn| txn.overwrite_where(sql("part = 'a'"), rows(DDL, "5 a, 6 b")));
}

#[test]
fn a_dry_run_counts_and_stores_nothing() {
    let store = partitioned();
    let before = store.paths();
    let mut txn = store.begin().dry_run();
    txn.merge(rows(DDL, "1 c, 9 c"), Merge::on(["id"])).unwrap();
    assert_eq!(store.paths(), before);
    let report = txn.commit().unwrap();
    assert_eq!((report.version, report.commit_id, report.rows_added, report.rows_removed), (2, None, 2, 1));
    assert_eq!(store.paths(), before);
}

#[test]
fn a_transaction_cannot_go_on_after_a_failure_or_read_its_own_rows() {
    let store = partitioned();
    store.refuse(InvalidInput, "must come before", |txn| {
        txn.append(rows(DDL, "5 a")).and_then(|()| txn.delete(lit(true)))
    });
    store.refuse(InvalidInput, "earlier operation", |txn| {
        txn.append(rows(DDL, "5 a"))?;
        txn.append(rows("nothing long", "1")).or(Ok(()))
    });
}

#[test]
fn names_ignore_case_and_order_and_values_must_fit() {
    let store = Store::new("id byte not null, name string, s struct<a: long not null>", &[]);
    store.change(|txn| txn.append(rows("NAME string, Id long", "x 1")));
    assert_eq!(store.text(), "1 x null");
    store.refuse(InvalidInput, "column `id`", |txn| txn.append(rows("id long", "128")));
    store.refuse(InvalidInput, "`id`", |txn| txn.append(rows("name string", "y")));
    store.refuse(InvalidInput, "Transaction::merge_schema", |txn| txn.append(rows("id long, extra long", "1 1")));
    store.refuse(InvalidInput, "`id`", |txn| txn.update([("id", sql("null"))], lit(true)));
    store.refuse(InvalidInput, "`id`", |txn| txn.update([("id", sql("id + 200"))], lit(true)));
    store.refuse(InvalidInput, "`s.a`", |txn| txn.update([("s.a", sql("null"))], lit(true)));
}

#[test]
fn the_schema_grows_or_is_replaced_only_on_request() {
    let store = Store::new("id long, s struct<a: long>", &[MAPPING, "delta.constraints.known=id > 0"]);
    let nested = |ddl: &str, id: i64| {
        let inner = rows(ddl, "7").remove(0);
        Row::new(&format!("id long, s struct<{ddl}>").parse().unwrap(), [id.into(), inner.into()])
    };
    store.change(|txn| txn.append(nested("a long", 1)));
    store.refuse(InvalidInput, "`b`", |txn| txn.append(nested("b long", 2)));
    let mut txn = store.begin().merge_schema();
    txn.merge(nested("b long", 2), Merge::on(["id"])).and_then(|()| txn.commit()).unwrap();
    assert_eq!(store.text(), r#"1 {"a":7,"b":null}, 2 {"a":null,"b":7}"#);
    assert_refused(store.begin().overwrite_schema().overwrite(rows("x long", "1")), InvalidInput, "constraint `known`");
    let mut txn = store.begin().overwrite_schema();
    txn.overwrite(rows("s string, id int", "x 3")).and_then(|()| txn.commit()).unwrap();
    assert_eq!(
        (store.snapshot().schema().to_string().as_str(), store.text().as_str()),
        ("s string, id integer", "x 3")
    );
}

#[test]
fn a_merge_names_a_duplicate_key_and_leaves_identical_rows_alone() {
    let store = partitioned();
    store.refuse(InvalidInput, "more than one row has id = 9", |txn| {
        txn.merge(rows(DDL, "9 a, 1 a, 9 b"), Merge::on(["id"]))
    });
    store.refuse(InvalidInput, "lacks the key column `id`", |txn| {
        txn.merge(rows("part string", "a"), Merge::on(["id"]))
    });
    assert!(!store.change(|txn| txn.merge(rows(DDL, "1 a, 2 b"), Merge::on(["id"]))).has_changes);
    assert_eq!(store.change(|txn| txn.merge(rows(DDL, "null a, null a"), Merge::on(["id"]))).rows_added, 2);
}

#[test]
fn merge_keys_compare_as_values_do() {
    let store = Store::new("key double, n long", &[]);
    let schema: Schema = "key double, n long".parse().unwrap();
    let input = |keys: [f64; 2], n: i64| keys.map(|key| Row::new(&schema, [key.into(), n.into()]).unwrap());
    store.change(|txn| txn.append(input([0.0, f64::NAN], 1)));
    store.change(|txn| txn.merge(input([-0.0, -f64::NAN], 2), Merge::on(["key"])));
    assert_eq!(store.text(), "-0.0 2, NaN 2");
}

#[test]
fn a_merge_and_a_zorder_work_on_more_than_fits_in_memory() {
    const MEMORY: u64 = 16 << 20;
    let store = Store::new("id long, text string", &[]);
    let schema = store.snapshot().schema().clone();
    let text = |id: i64, round: &str| format!("{id}{}", round.repeat(1000));
    let input = |ids: std::ops::Range<i64>, round| {
        let schema = &schema;
        ids.map(move |id| Row::new(schema, [id.into(), text(id, round).into()]).unwrap())
    };
    store.change(|txn| txn.append(input(0..3000, "a")));
    let mut txn = in_memory_of(&store, MEMORY).snapshot().unwrap().begin().unwrap();
    txn.merge(input(1000..19_000, "b"), Merge::on(["id"])).unwrap();
    assert_eq!(txn.commit().map(|report| (report.rows_added, report.rows_removed)).unwrap(), (18_000, 2000));
    let mut txn = in_memory_of(&store, MEMORY).snapshot().unwrap().begin().unwrap();
    txn.optimize(Optimize::new().zorder(["id"])).and_then(|()| txn.commit()).unwrap();
    let mut found: Vec<Row> = store.snapshot().scan().rows().unwrap().map(Result::unwrap).collect();
    found.sort_by_key(|row| row[0].as_i64());
    assert!(found.into_iter().eq(input(0..1000, "a").chain(input(1000..19_000, "b"))));
}

#[test]
fn ten_thousand_partitions_get_one_file_each_in_bounded_memory() {
    let store = Store::create(new_table("id long, part long", &[]).partition_by(["part"]));
    let schema = store.snapshot().schema().clone();
    let mut txn = in_memory_of(&store, 32 << 20).snapshot().unwrap().begin().unwrap();
    txn.append((0..20_000i64).map(|id| Row::new(&schema, [id.into(), (id % 10_000).into()]).unwrap())).unwrap();
    let report = txn.commit().unwrap();
    assert_eq!((report.files_added, report.rows_added), (10_000, 20_000));
    assert_eq!(
        text_of(store.snapshot().scan().filter(sql("part in (0, 9999)"))).unwrap(),
        "0 0, 10000 0, 19999 9999, 9999 9999"
    );
}

#[test]
fn dropping_and_renaming_need_mapping_and_the_error_says_how_to_get_it() {
    let store = Store::new("id long, s struct<a: long, list: array<struct<x: long, y: long>>>", &[]);
    let item = rows("x long, y long", "2 3").remove(0);
    let inner = Row::new(
        &"a long, list array<struct<x: long, y: long>>".parse().unwrap(),
        [1.into(), vec![Value::from(item)].into()],
    );
    store.change(|txn| txn.append(Row::new(txn.schema(), [0.into(), inner?.into()])));
    let words = r#"Transaction::set_property("delta.columnMapping.mode", "name")"#;
    store.refuse(InvalidInput, words, |txn| txn.drop_column("s.a"));
    store.refuse(InvalidInput, words, |txn| txn.rename_column("id", "key"));
    let report = store.change(|txn| {
        txn.set_property("delta.columnMapping.mode", "name")?;
        txn.rename_column("s.list.element.x", "z")?;
        txn.drop_column("s.list.y")?;
        txn.add_column(Some("s.list"), Field::new("y", DataType::Long))?;
        txn.rename_column("s.a", "s.b")
    });
    assert_eq!((report.files_added, store.text().as_str()), (0, r#"0 {"b":1,"list":[{"z":2,"y":null}]}"#));
    store.refuse(InvalidInput, "`none` to `name`", |txn| txn.unset_property("delta.columnMapping.mode"));
}

#[test]
fn a_column_that_something_depends_on_stays_as_it_is() {
    let ddl = "p string, a int, b int, c int generated always as (b + 1)";
    let store = Store::create(new_table(ddl, &[MAPPING, "delta.constraints.k=a > 0"]).partition_by(["p"]));
    store.refuse(InvalidInput, "partition column", |txn| txn.drop_column("p"));
    store.refuse(InvalidInput, "constraint `k`", |txn| txn.rename_column("A", "z"));
    store.refuse(InvalidInput, "generated column `c`", |txn| txn.widen_column("b", DataType::Long));
    store.refuse(InvalidInput, "`b` already", |txn| txn.rename_column("c", "B"));
    store.refuse(InvalidInput, "nullable", |txn| txn.add_column(None, Field::new("d", DataType::Long).not_null()));
}

#[test]
fn a_rewrite_casts_in_one_commit_or_fails_whole() {
    let store = partitioned();
    assert_eq!(store.change(|txn| txn.rewrite_column("id", DataType::String)).version, 2);
    assert_eq!(store.snapshot().scan().filter(sql("id = '3'")).count().unwrap(), 1);
    store.change(|txn| txn.update([("id", lit("300"))], sql("id = '4'")));
    store.refuse(InvalidInput, "300", |txn| txn.rewrite_column("id", DataType::Byte));
    store.refuse(InvalidInput, "column `part`", |txn| txn.rewrite_column("part", DataType::Long));
    store.change(|txn| txn.rewrite_column("id", DataType::Short));
    assert_eq!(store.text(), "1 a, 2 b, 3 a, 300 b");
}

#[test]
fn a_new_constraint_is_held_against_the_existing_rows() {
    let store = partitioned();
    store.refuse(InvalidInput, "id = 4 violates the new constraint", |txn| txn.add_constraint("small", sql("id < 4")));
    store.refuse(InvalidInput, "part = b", |txn| txn.set_property("delta.constraints.only_a", "part = 'a'"));
    store.change(|txn| txn.add_constraint("Small", sql("id < 5")));
    store.refuse(AlreadyExists, "small", |txn| txn.add_constraint("small", sql("id < 6")));
    store.refuse(InvalidInput, "did you mean `small`", |txn| txn.drop_constraint("smal"));
}

#[test]
fn delta_properties_are_validated() {
    let store = partitioned();
    for (key, value, words) in [
        ("delta.apendOnly", "true", "did you mean `delta.appendOnly`"),
        ("delta.appendOnly", "yes", "true or false"),
        ("delta.checkpointInterval", "0", "from 1"),
        ("delta.logRetentionDuration", "1 month", "interval 7 days"),
        ("delta.columnMapping.maxColumnId", "9", "itself"),
        ("delta.columnMapping.mode", "id", "`none` to `name`"),
        ("delta.dataSkippingStatsColumns", "id, di", "`di`, which is no column"),
    ] {
        store.refuse(InvalidInput, words, |txn| txn.set_property(key, value));
    }
    store.change(|txn| txn.set_property("DELTA.APPENDONLY", "True").and_then(|()| txn.set_property("mine", " x ")));
    assert_eq!(store.snapshot().properties().collect::<Vec<_>>(), [("delta.appendOnly", "true"), ("mine", " x ")]);
    assert!(!store.change(|txn| txn.set_property("delta.appendOnly", "true")).has_changes);
}
