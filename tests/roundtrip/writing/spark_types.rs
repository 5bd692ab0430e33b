//! Types as Spark declares and changes them: lengths, collations, widening and void.

use picodelta::{At, DataType, ErrorKind::*, Field, Merge, Optimize, lit};
use serde_json::{Value as Json, json};

use super::support::*;

const DECLARED: &str = "__CHAR_VARCHAR_TYPE_STRING";
const COLLATIONS: &str = "__COLLATIONS";

fn metadata(store: &Store, column: usize, key: &str) -> Json {
    serde_json::from_str::<Json>(&store.snapshot().schema().to_json()).unwrap()["fields"][column]["metadata"][key]
        .take()
}

#[test]
fn a_declared_length_counts_characters_and_holds_on_every_write() {
    for declared in ["varchar(3)", "char(3)"] {
        let store = Store::new("id long, code string", &[]);
        store.annotate(1, DECLARED, declared.into());
        store.append("1 åøæ, 2 a, 3 null");
        let long = || rows("id long, code string", "1 abcd");
        store.refuse(InvalidInput, declared, |txn| txn.append(long()));
        store.refuse(InvalidInput, declared, |txn| txn.overwrite(long()));
        store.refuse(InvalidInput, declared, |txn| txn.merge(long(), Merge::on(["id"])));
        store.refuse(InvalidInput, "4 characters", |txn| txn.update([("code", lit("abc "))], lit(true)));
        assert_eq!(store.text(), "1 åøæ, 2 a, 3 null");
        store.change(|txn| txn.widen_column("code", DataType::String));
        store.change(|txn| txn.append(long()));
        store.annotate(1, DECLARED, declared.into());
        let findings = store.snapshot().verify().unwrap().findings;
        assert!(findings.len() == 1 && findings[0].message.contains(declared), "{findings:?}");
    }
}

#[test]
fn lengths_hold_at_any_depth() {
    let store = Store::new("s struct<d: decimal(5,2), `a,b`: array<string>, m: map<string, string>>", &[]);
    store.annotate(0, DECLARED, "struct<d:decimal(5,2),`a,b`:array<varchar(2)>,m:map<char(1),varchar(3)>>".into());
    store.change(|txn| txn.append(json_rows(r#"{"s": {"a,b": ["ab", null], "m": {"k": "abc"}}}"#)));
    for (row, place) in [
        (r#"{"s": {"a,b": ["a", "abc"]}}"#, "s.a,b.element"),
        (r#"{"s": {"m": {"kk": "a"}}}"#, "s.m.key"),
        (r#"{"s": {"m": {"k": "abcd"}}}"#, "s.m.value"),
    ] {
        store.refuse(InvalidInput, place, |txn| txn.append(json_rows(row)));
    }
}

#[test]
fn the_declared_type_follows_every_change_of_its_column() {
    let store = Store::new("s struct<n: int, c: string>", &[MAPPING]);
    store.annotate(0, DECLARED, "struct<n:int,c:char(2)>".into());
    let declared = || metadata(&store, 0, DECLARED);
    store.change(|txn| txn.rename_column("s.c", "the code"));
    assert_eq!(declared(), "struct<n:int,`the code`:char(2)>");
    store.change(|txn| txn.widen_column("s.n", DataType::Long));
    assert_eq!(declared(), "struct<n:bigint,`the code`:char(2)>");
    store.change(|txn| txn.drop_column("s.n"));
    store.change(|txn| txn.add_column(Some("s"), Field::new("x", DataType::String)));
    assert_eq!(declared(), "struct<`the code`:char(2),x:string>");
    let mut txn = store.begin().merge_schema();
    txn.append(json_rows(r#"{"s": {"the code": "12", "y": true}}"#)).unwrap();
    txn.commit().unwrap();
    assert_eq!(declared(), "struct<`the code`:char(2),x:string,y:boolean>");
    store.change(|txn| txn.rewrite_column("s.`the code`", DataType::Long));
    assert_eq!(declared(), Json::Null);
}

fn collated() -> Store {
    let store = Store::new("id long, s string", &[MAPPING, "delta.feature.collations=supported"]);
    store.annotate(1, COLLATIONS, json!({"s": "spark.UTF8_LCASE"}));
    store.append("1 a, 2 A, 3 null");
    store
}

#[test]
fn whatever_depends_on_a_collation_is_refused() {
    let store = collated();
    for text in ["s = 'a'", "s like 'a%'", "concat(s, 'x') in ('ax')", "instr(s, 'a') > 0"] {
        assert_refused(text_of(store.snapshot().scan().filter(sql(text))), Unsupported, "UTF8_LCASE");
        store.refuse(Unsupported, "UTF8_LCASE", |txn| txn.delete(sql(text)));
        store.refuse(Unsupported, "UTF8_LCASE", |txn| txn.add_constraint("c", sql(text)));
    }
    store.refuse(Unsupported, "UTF8_LCASE", |txn| txn.update([("id", sql("if(s = 'a', 1, 0)"))], lit(true)));
    store.refuse(Unsupported, "UTF8_LCASE", |txn| txn.merge(rows("s string", "a"), Merge::on(["s"]).delete_missing()));
    store.edit_metadata(|metadata| metadata["configuration"]["delta.constraints.c"] = "s <> 'b'".into());
    store.refuse(Unsupported, "UTF8_LCASE", |txn| txn.append(rows("s string", "B")));
    assert!(store.snapshot().verify().unwrap().notes.iter().any(|note| note.contains("UTF8_LCASE")));
}

#[test]
fn other_writes_keep_a_collation() {
    let store = collated();
    store.change(|txn| txn.delete(sql("s is null or cast(s as binary) = cast('A' as binary)")));
    store.change(|txn| txn.update([("s", sql("concat(s, 'x')"))], sql("length(s) = 1")));
    store.change(|txn| txn.merge(rows("id long, s string", "4 b"), Merge::on(["id"])));
    store.change(|txn| txn.optimize(Optimize::new()));
    assert_eq!(store.text(), "1 ax, 4 b");
    store.change(|txn| txn.rename_column("s", "name"));
    assert_eq!(metadata(&store, 1, COLLATIONS), json!({"name": "spark.UTF8_LCASE"}));
    store.change(|txn| txn.rewrite_column("name", DataType::Binary));
    assert_eq!(metadata(&store, 1, COLLATIONS), Json::Null);
}

#[test]
fn only_the_preview_of_widening_names_the_version() {
    let store = Store::new("n int", &["delta.feature.typeWidening-preview=supported"]);
    store.change(|txn| txn.widen_column("n", DataType::Long));
    let changes = json!([{"fromType": "integer", "toType": "long", "tableVersion": 1}]);
    assert_eq!(metadata(&store, 0, "delta.typeChanges"), changes);
    assert!(!store.snapshot().writer_features().contains(&"typeWidening"));
}

#[test]
fn a_widened_partition_column_gets_the_text_of_its_new_type() {
    let price = DataType::Decimal { precision: 12, scale: 2 };
    for (ddl, value, wider, text) in [
        ("id long, p date", r#"{"id": 1, "p": "2024-01-01"}"#, DataType::TimestampNtz, "2024-01-01 00:00:00.000000"),
        ("id long, p int", r#"{"id": 1, "p": 7}"#, price, "7.00"),
    ] {
        let store = Store::create(new_table(ddl, &[MAPPING]).partition_by(["p"]));
        store.change(|txn| txn.append(json_rows(value)));
        let report = store.change(|txn| {
            txn.append(json_rows(value))?;
            txn.widen_column("p", wider)
        });
        let adds = store.actions(2, "add");
        assert_eq!(adds.iter().map(|add| &add["dataChange"]).collect::<Vec<_>>(), [true, false]);
        for add in adds {
            assert_eq!(add["partitionValues"].as_object().unwrap().values().collect::<Vec<_>>(), [text]);
        }
        assert_eq!((report.files_added, store.snapshot().scan().rows().unwrap().count()), (1, 2));
        store.change(|txn| txn.restore(At::Version(1)));
        assert_eq!(store.actions(3, "add")[0]["partitionValues"], store.actions(1, "add")[0]["partitionValues"]);
        assert_eq!(store.text(), store.text_at(1).unwrap());
    }
}

#[test]
fn a_void_takes_a_type_without_any_feature() {
    let store = Store::new("id long, a void, b void, c void, s struct<k: long, v: void>", &[]);
    store.change(|txn| txn.append(rows("id long", "1")));
    store.change(|txn| txn.widen_column("a", DataType::Date));
    let mut txn = store.begin().merge_schema();
    txn.append(json_rows(r#"{"id": 2, "b": [5], "c": null, "s": {"v": true}}"#)).unwrap();
    txn.commit().unwrap();
    let snapshot = store.snapshot();
    assert_eq!(snapshot.schema().to_string(), "id long, a date, b array<long>, c void, s struct<k: long, v: boolean>");
    assert_eq!((snapshot.writer_version(), metadata(&store, 1, "delta.typeChanges")), (2, Json::Null));
    assert_eq!(text_of(snapshot.scan().select(["id", "b"])).unwrap(), "1 null, 2 [5]");
}
