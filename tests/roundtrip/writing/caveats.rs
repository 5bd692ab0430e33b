//! What Spark refuses is accepted, with a note on the write and from `verify`.

use super::support::*;

fn of_spark(notes: Vec<String>) -> Vec<String> {
    notes.into_iter().filter(|note| note.contains("Spark")).collect()
}

fn verified(store: &Store) -> Vec<String> {
    of_spark(store.snapshot().verify().unwrap().notes)
}

#[test]
fn a_definition_that_spark_refuses_is_noted_once_and_by_verify() {
    let indexed = |list: &str| {
        new_table("id long, p long, b boolean, s struct<x: long>", &[&format!("delta.dataSkippingStatsColumns={list}")])
            .partition_by(["p"])
    };
    for (table, words) in [
        (new_table("id long, `a b` long", &[]), "`a b`"),
        (new_table("id long, a array<struct<x: long not null>>", &[]), "NOT NULL inside"),
        (new_table("id long, m map<long, struct<x: long not null>>", &[]), "NOT NULL inside"),
        (new_table("id long, w variant, v variant generated always as (w)", &[]), "variant"),
        (new_table("id long, d date generated always as (current_date())", &[]), "current time"),
        (new_table("id long, n long generated always as identity", &[]).partition_by(["n"]), "identity"),
        (new_table("id long, y int generated always as (year(timestamp_millis(id)))", &[]), "timestamp_millis"),
        (indexed("id, P"), "`P`"),
        (indexed("b"), "`b`"),
        (indexed("id, ID"), "`ID`"),
        (indexed("s.x, s"), "`s.x`"),
    ] {
        let store = Store::default();
        let notes = of_spark(table.begin_in(store.shared()).unwrap().commit().unwrap().notes);
        assert!(notes.len() == 1 && notes[0].contains(words), "{words}: {notes:?}");
        assert!(of_spark(store.change(|txn| txn.append(rows("id long", "1"))).notes).is_empty());
        assert_eq!(verified(&store), notes);
    }
    assert!(verified(&Store::create(indexed("id, s"))).is_empty());
    assert!(verified(&Store::new("`a b` long", &[MAPPING])).is_empty());
}

#[test]
fn a_null_struct_above_a_required_field_is_noted_where_a_row_has_one() {
    let store = Store::new("id long, s struct<x: long not null>", &[]);
    let whole = json_rows(r#"{"id": 1, "s": {"x": 1}}"#);
    assert!(of_spark(store.change(|txn| txn.append(whole)).notes).is_empty());
    assert!(verified(&store).is_empty());
    let notes = of_spark(store.change(|txn| txn.append(rows("id long", "2"))).notes);
    assert!(notes.len() == 1 && notes[0].ends_with("`s`"), "{notes:?}");
    assert_eq!(verified(&store), notes);
}

#[test]
fn each_write_that_leaves_symlink_manifests_stale_says_so() {
    let store = Store::new("id long", &["delta.compatibility.symlinkFormatManifest.enabled=true"]);
    let notes = of_spark(store.append("1").notes);
    assert!(notes.len() == 1 && notes[0].contains("manifests"), "{notes:?}");
    assert!(of_spark(store.change(|txn| txn.set_property("owner", "me")).notes).is_empty());
    assert_eq!(verified(&store), notes);
}
