//! The feed, the diffs and the verification of any history, against whole scans of its versions.

use std::collections::BTreeMap;
use std::sync::Arc;

use picodelta::{
    At, DataType, Field, MemoryStorage, NewTable, Optimize, Options, Row, Scan, Schema, Table, Value, col, lit,
};
use proptest::prelude::*;

#[derive(Clone, Debug)]
enum Step {
    Append(Vec<(i64, i64)>),
    Overwrite(Vec<(i64, i64)>),
    Delete(i64),
    Update(i64, i64),
    Optimize,
    Restore(u64),
    Checkpoint,
}

fn step() -> impl Strategy<Value = Step> {
    // So few values make duplicates, and rows that leave and come back.
    let rows = || prop::collection::vec((0..4i64, 0..2i64), 1..6);
    prop_oneof![
        3 => rows().prop_map(Step::Append),
        1 => rows().prop_map(Step::Overwrite),
        2 => (0..4i64).prop_map(Step::Delete),
        2 => (0..4i64, 0..4i64).prop_map(|(old, new)| Step::Update(old, new)),
        2 => Just(Step::Optimize),
        1 => (0..8u64).prop_map(Step::Restore),
        1 => Just(Step::Checkpoint),
    ]
}

fn build(steps: &[Step], [has_vectors, is_mapped, is_partitioned]: [bool; 3]) -> picodelta::Result<Table> {
    let schema = Schema::new(["id", "part"].map(|name| Field::new(name, DataType::Long)));
    let storage = Arc::new(MemoryStorage::new());
    NewTable::new(schema.clone())
        .partition_by(is_partitioned.then_some("part"))
        .property("delta.enableChangeDataFeed", "true")
        .property("delta.enableDeletionVectors", has_vectors.to_string())
        .property("delta.columnMapping.mode", if is_mapped { "id" } else { "none" })
        .begin_in(storage.clone())?
        .commit()?;
    let table = Table::with_storage(storage, Options::new())?;
    let rows = |pairs: &[(i64, i64)]| -> Vec<Row> {
        pairs.iter().map(|&(id, part)| Row::new(&schema, [id, part].map(Value::Integer)).unwrap()).collect()
    };
    for step in steps {
        let snapshot = table.snapshot()?;
        let mut txn = snapshot.begin()?;
        match step {
            Step::Append(pairs) => txn.append(rows(pairs))?,
            Step::Overwrite(pairs) => txn.overwrite(rows(pairs))?,
            Step::Delete(id) => txn.delete(col("id").eq(*id))?,
            Step::Update(old, new) => txn.update([("id", lit(*new))], col("id").eq(*old))?,
            Step::Optimize => txn.optimize(Optimize::new())?,
            Step::Restore(version) => txn.restore(At::Version(version % (snapshot.version() + 1)))?,
            Step::Checkpoint => _ = snapshot.checkpoint()?,
        }
        txn.commit()?;
    }
    Ok(table)
}

/// How many times each row comes, less the times that it goes.
type Counts = BTreeMap<(i64, i64), i64>;

fn count(scans: &[(Scan, i64)]) -> Counts {
    let mut counts = Counts::new();
    for (scan, sign) in scans {
        for row in scan.rows().unwrap().map(Result::unwrap) {
            let goes = matches!(row["_change_type"].as_str(), Some("delete" | "update_preimage"));
            let key = (row["id"].as_i64().unwrap(), row["part"].as_i64().unwrap());
            *counts.entry(key).or_default() += if goes { -sign } else { *sign };
        }
    }
    counts.retain(|_, count| *count != 0);
    counts
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn every_account_of_a_change_agrees_with_the_two_versions(steps in prop::collection::vec(step(), 1..9), flags: [bool; 3]) {
        let table = build(&steps, flags).unwrap();
        let latest = table.snapshot().unwrap().version();
        let versions: Vec<_> = (0..=latest).map(|version| table.snapshot_at(At::Version(version)).unwrap()).collect();
        for from in &versions {
            prop_assert_eq!(from.verify().unwrap().findings, []);
            for to in &versions {
                let expected = count(&[(from.scan(), -1), (to.scan(), 1)]);
                let [inserted, deleted] = [1, -1].map(|sign| expected.values().map(|n| (sign * n).max(0) as u64).sum::<u64>());
                let rows = from.diff_rows(to).unwrap();
                let diff = from.diff(to).unwrap();
                prop_assert_eq!(rows.count().unwrap(), inserted + deleted);
                prop_assert_eq!(&count(&[(rows, 1)]), &expected);
                prop_assert!(diff.rows_removed >= deleted);
                prop_assert_eq!(diff.rows_added + deleted, diff.rows_removed + inserted);
                if from.version() < to.version() {
                    let feed = table.changes(from.version() + 1, Some(to.version())).unwrap();
                    prop_assert_eq!(&count(&[(feed, 1)]), &expected);
                }
            }
        }
    }
}

#[test]
fn versions_of_two_tables_cannot_be_compared() {
    let [sales, other] =
        [Table::open("fixtures/sales"), build(&[], [false; 3])].map(|table| table.unwrap().snapshot().unwrap());
    assert_eq!(sales.diff(&other).unwrap_err().kind(), picodelta::ErrorKind::InvalidInput);
    assert_eq!(sales.diff_rows(&other).unwrap_err().kind(), picodelta::ErrorKind::InvalidInput);
}
