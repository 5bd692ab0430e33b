//! Queries over tables that only a writer can set up, and queries as the rows of a write.

use picodelta::ErrorKind::{Corrupt, NotFound, Unsupported};
use picodelta::{Result, Storage};
use serde_json::json;

use super::support::{MAPPING, Store, VECTORS, assert_refused, json_rows, new_table, sql, text_of};

fn ask(store: &Store, query: &str) -> Result<String> {
    text_of(store.snapshot().scan().sql(query)?)
}

#[test]
fn a_query_can_be_appended() {
    let source = Store::new("id long, s string", &[MAPPING]);
    source.append("1 a, 2 b, 3 a");
    let totals = Store::new("s string, total long", &[]);
    totals.change(|txn| txn.append(source.snapshot().scan().sql("SELECT sum(id) AS total, s FROM t GROUP BY s")?));
    assert_eq!(totals.text(), "a 4, b 2");
}

#[test]
fn the_top_rows_are_fetched_from_their_own_files_and_past_deleted_ones() {
    let store = Store::create(new_table("id long, s string, p string", &[VECTORS, MAPPING]).partition_by(["p"]));
    store.append("1 a x, 9 b x, 5 c x, 8 d y, 2 e y, 7 f z, 6 g z");
    store.change(|txn| txn.delete(sql("id in (1, 8)")));
    assert_eq!(ask(&store, "SELECT s, p FROM t ORDER BY id DESC LIMIT 3").unwrap(), "b x, f z, g z");
    assert_eq!(
        ask(&store, "SELECT s FROM (SELECT * FROM t WHERE p <> 'x') WHERE s <> 'g' ORDER BY -id LIMIT 5").unwrap(),
        "e, f"
    );
}

#[test]
fn files_that_a_query_does_not_need_are_not_opened() {
    let store = Store::create(new_table("id long, p string", &[]).partition_by(["p"]));
    store.append("1 kept, 2 kept, 3 gone");
    store.paths().iter().filter(|path| path.contains("gone")).for_each(|path| store.0.delete(path).unwrap());
    assert_refused(ask(&store, "SELECT sum(id) FROM t"), NotFound, "gone");
    for (query, rows) in [
        ("SELECT count(*), count(1) FROM (SELECT id + 1 FROM t ORDER BY id)", "3 3"),
        ("SELECT count(*) FROM t WHERE p = 'gone'", "1"),
        ("SELECT n FROM (SELECT id AS n FROM t ORDER BY p) WHERE n < 3", "1, 2"),
        ("SELECT total FROM (SELECT p AS q, sum(id) AS total FROM t GROUP BY p) WHERE q = 'kept' AND total > 0", "3"),
        ("SELECT x FROM (SELECT p, explode(array(id)) AS x FROM t) WHERE p = 'kept'", "1, 2"),
        ("SELECT id FROM t TABLESAMPLE (100 PERCENT) WHERE p = 'kept'", "1, 2"),
    ] {
        assert_eq!(ask(&store, query).unwrap(), rows, "{query}");
    }
}

#[test]
fn fields_that_a_query_does_not_need_are_not_decoded() {
    let store = Store::new("s struct<good: long, bad: long>, l array<struct<good: long, bad: long>>, bad long", &[]);
    store
        .change(|txn| txn.append(json_rows(r#"{"s": {"good": 1, "bad": 0}, "l": [{"good": 2, "bad": 0}], "bad": 0}"#)));
    // The file's numbers cannot be read as the type that the table then claims.
    store.edit_metadata(|metadata| {
        let schema = metadata["schemaString"].as_str().unwrap();
        metadata["schemaString"] = schema.replace(r#""bad","type":"long""#, r#""bad","type":"boolean""#).into();
    });
    for query in ["SELECT bad FROM t", "SELECT s FROM t", "SELECT explode(l) FROM t"] {
        assert_refused(ask(&store, query), Corrupt, "bad");
    }
    assert_eq!(ask(&store, "SELECT r.good FROM (SELECT *, s AS r FROM t ORDER BY s.good LIMIT 1)").unwrap(), "1");
    assert_eq!(ask(&store, "SELECT sum(x.good) FROM (SELECT bad, explode(l) AS x FROM t)").unwrap(), "2");
    assert_eq!(ask(&store, "SELECT n FROM (SELECT max(bad), max(s.good) AS n FROM t)").unwrap(), "1");
}

#[test]
fn grouping_and_order_that_depend_on_a_collation_are_refused() {
    let store = Store::new("id long, s string", &["delta.feature.collations=supported"]);
    store.annotate(1, "__COLLATIONS", json!({"s": "spark.UTF8_LCASE"}));
    store.append("1 a, 2 A");
    for query in [
        "SELECT DISTINCT s FROM t",
        "SELECT count(*) FROM t GROUP BY s",
        "SELECT id FROM t ORDER BY s",
        "SELECT max(s) FROM t",
        "SELECT count(DISTINCT s) FROM t",
        "SELECT min_by(id, s) FROM t",
        "SELECT s = 'a' FROM t",
        "SELECT id FROM (SELECT id, concat(s, 'x') AS c FROM t LIMIT 5) ORDER BY c",
        "SELECT id FROM t GROUP BY id HAVING first(s) = 'a'",
    ] {
        assert_refused(ask(&store, query), Unsupported, "UTF8_LCASE");
    }
    assert_eq!(ask(&store, "SELECT s FROM t ORDER BY cast(s AS binary) LIMIT 1").unwrap(), "A");
    assert_eq!(ask(&store, "SELECT count(s), max_by(s, id) FROM t GROUP BY length(s)").unwrap(), "2 A");
}
