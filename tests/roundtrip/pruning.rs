//! Skipping by partition, file, row group and page never drops a row that matches, nor adds one.

use std::cmp::Ordering;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use picodelta::{DataType, Expr, Field, Format, NewTable, Options, ParquetFile, ReadAt, Row, Schema, Value, col, lit};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::generate::{exactly, scalar_type, seeded, table_of, value};

/// A condition with an evaluator of its own, written from the manual's rules.
#[derive(Clone, Debug)]
enum Condition {
    Compare(&'static str, Ordering, Value),
    IsNull(&'static str),
    Not(Box<Condition>),
    And(Box<[Condition; 2]>),
}

impl Condition {
    fn expr(&self) -> Expr {
        match self {
            Condition::Compare(name, Ordering::Less, value) => col(name).lt(lit(value.clone())),
            Condition::Compare(name, Ordering::Equal, value) => col(name).eq(lit(value.clone())),
            Condition::Compare(name, Ordering::Greater, value) => col(name).gt(lit(value.clone())),
            Condition::IsNull(name) => col(name).is_null(),
            Condition::Not(inner) => inner.expr().not(),
            Condition::And(parts) => parts[0].expr().and(parts[1].expr()),
        }
    }

    fn truth(&self, row: &Row) -> Option<bool> {
        let column = |name: &str| {
            if name == "s.x" { row["s"].as_struct().map_or(Value::Null, |s| s["x"].clone()) } else { row[name].clone() }
        };
        match self {
            Condition::Compare(name, wanted, value) => order(&column(name), value).map(|found| found == *wanted),
            Condition::IsNull(name) => Some(column(name).is_null()),
            Condition::Not(inner) => inner.truth(row).map(|truth| !truth),
            Condition::And(parts) => match (parts[0].truth(row), parts[1].truth(row)) {
                (Some(false), _) | (_, Some(false)) => Some(false),
                (a, b) => a.and(b),
            },
        }
    }
}

fn order(a: &Value, b: &Value) -> Option<Ordering> {
    use Value::*;
    Some(match (a, b) {
        (Null, _) | (_, Null) => return None,
        (Boolean(a), Boolean(b)) => a.cmp(b),
        (Integer(a), Integer(b)) | (Timestamp(a), Timestamp(b)) | (TimestampNtz(a), TimestampNtz(b)) => a.cmp(b),
        (Date(a), Date(b)) => a.cmp(b),
        (Decimal(a), Decimal(b)) => a.unscaled().cmp(&b.unscaled()),
        (String(a), String(b)) => a.cmp(b),
        (Binary(a), Binary(b)) => a.cmp(b),
        _ => {
            let a = a.as_f64().unwrap();
            let b = b.as_f64().unwrap();
            a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
        }
    })
}

/// Rows and conditions draw on a few values, so that they often meet exactly at a bound.
fn condition(pool: Vec<Value>) -> impl Strategy<Value = Condition> {
    let names = || prop::sample::select(vec!["x", "s.x"]);
    let orders = || prop::sample::select(vec![Ordering::Less, Ordering::Equal, Ordering::Greater]);
    let leaf = prop_oneof![
        4 => (names(), orders(), prop::sample::select(pool)).prop_map(|(name, order, value)| Condition::Compare(name, order, value)),
        1 => (orders(), 0..3i64).prop_map(|(order, value)| Condition::Compare("p", order, value.into())),
        1 => prop::sample::select(vec!["x", "s.x", "s", "p"]).prop_map(Condition::IsNull),
    ];
    leaf.prop_recursive(3, 8, 2, |inner| {
        prop_oneof![
            inner.clone().prop_map(|inner| Condition::Not(inner.into())),
            [inner.clone(), inner].prop_map(|parts| Condition::And(parts.into()))
        ]
    })
}

fn case() -> impl Strategy<Value = (Schema, Vec<Row>, Vec<Condition>)> {
    let typed_pool =
        scalar_type().prop_flat_map(|data_type| (Just(data_type.clone()), vec(value(&data_type, true), 1..6)));
    typed_pool.prop_flat_map(|(data_type, pool)| {
        let inner = Schema::new([Field::new("x", data_type.clone())]);
        let fields = [
            ("p", DataType::Integer),
            ("x", data_type),
            ("s", DataType::Struct(inner.clone())),
            ("l", DataType::array(DataType::Long)),
        ];
        let schema = Schema::new(fields.map(|(name, data_type)| Field::new(name, data_type)));
        let pick = || prop::sample::select(pool.clone());
        let own = schema.clone();
        let row =
            (prop::option::of(0..3i64), pick(), prop::option::of(pick()), 0..4i64).prop_map(move |(p, x, s, len)| {
                let s = s.map(|x| Row::new(&inner, [x]).unwrap());
                let list = (0..len).map(Value::from).collect::<Vec<_>>();
                Row::new(&own, [p.into(), x, s.into(), list.into()]).unwrap()
            });
        (Just(schema), vec(row, 1..9), vec(condition(pool), 6))
    })
}

fn sorted(rows: impl IntoIterator<Item = Row>) -> Vec<String> {
    let mut rows = exactly(rows);
    rows.sort();
    rows
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn skipping_files_keeps_exactly_the_matching_rows((schema, rows, conditions) in case(), has_checkpoint in any::<bool>()) {
        let table = table_of(NewTable::new(schema).partition_by(["p"]), Vec::new(), Options::new());
        for pair in rows.chunks(2) {
            let mut txn = table.snapshot().unwrap().begin().unwrap();
            txn.append(pair.to_vec()).unwrap();
            txn.commit().unwrap();
        }
        if has_checkpoint {
            table.snapshot().unwrap().checkpoint().unwrap();
        }
        for condition in conditions {
            let scan = table.snapshot().unwrap().scan().filter(condition.expr());
            let expected = sorted(rows.iter().filter(|row| condition.truth(row) == Some(true)).cloned());
            prop_assert_eq!(&sorted(scan.rows().unwrap().map(Result::unwrap)), &expected, "{}", condition.expr());
            prop_assert_eq!(scan.count().unwrap(), expected.len() as u64);
            let plan = scan.plan().unwrap();
            let file_by_file = plan.files().iter().flat_map(|file| scan.file(file).unwrap().rows().unwrap().map(Result::unwrap));
            prop_assert_eq!(sorted(file_by_file), expected);
        }
    }
}

fn parquet_of(schema: Schema, rows: impl Iterator<Item = Row>) -> Vec<u8> {
    let mut bytes = Vec::new();
    table_of(NewTable::new(schema), rows, Options::new())
        .snapshot()
        .unwrap()
        .scan()
        .write_to(&mut bytes, Format::Parquet)
        .unwrap();
    bytes
}

proptest! {
    #![proptest_config(seeded(5))]

    /// Each row is repeated so often that pages hold only a few of them.
    #[test]
    fn skipping_pages_keeps_exactly_the_matching_rows((schema, rows, conditions) in case()) {
        let repeats = 45_000 / rows.len();
        let many = || rows.iter().flat_map(|row| std::iter::repeat_n(row, repeats));
        let file = ParquetFile::from_reader(Arc::new(parquet_of(schema, many().cloned())), Options::new()).unwrap();
        for condition in conditions {
            let mut found = Vec::new();
            file.scan().filter(condition.expr()).write_to(&mut found, Format::JsonLines).unwrap();
            let matching = rows.iter().filter(|row| condition.truth(row) == Some(true));
            let expected: String = matching.map(|row| format!("{row}\n").repeat(repeats)).collect();
            prop_assert!(found == expected.as_bytes(), "{}", condition.expr());
        }
    }
}

struct Counted(Vec<u8>, Arc<AtomicU64>);

impl ReadAt for Counted {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> picodelta::Result<()> {
        self.1.fetch_add(buffer.len() as u64, Relaxed);
        self.0.read_at(offset, buffer)
    }
}

#[test]
fn a_narrow_filter_reads_a_small_part_of_the_file() {
    let schema: Schema = "id long, items array<long>".parse().unwrap();
    let row = |id: i64| {
        Row::new(&schema, [id.into(), vec![Value::from(id.wrapping_mul(0x1234_5678_9abc_def1))].into()]).unwrap()
    };
    let bytes = parquet_of(schema.clone(), (0..200_000).map(row));
    let read = Arc::new(AtomicU64::new(0));
    let file = ParquetFile::from_reader(Arc::new(Counted(bytes, read.clone())), Options::new()).unwrap();
    let found: Vec<Row> = file.scan().filter(col("id").eq(150_000)).rows().unwrap().map(Result::unwrap).collect();
    assert_eq!(found, [row(150_000)]);
    assert!(read.load(Relaxed) < file.size() / 5, "{read:?} of {}", file.size());
}
