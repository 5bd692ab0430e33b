//! Random schemas and rows, and the tables that hold them.

use std::sync::Arc;

use picodelta::{DataType, Decimal, Field, MemoryStorage, NewTable, Options, Row, Schema, Source, Table, Value};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, unless `PROPTEST_RNG_SEED` and `PROPTEST_CASES` ask for others.
pub fn seeded(cases: u32) -> Config {
    let asked = Config::default();
    let rng_seed = if asked.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { asked.rng_seed };
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { asked.cases } else { cases };
    Config { cases, rng_seed, failure_persistence: None, ..asked }
}

pub fn scalar_type() -> impl Strategy<Value = DataType> {
    use DataType::*;
    let plain = vec![Boolean, Byte, Short, Integer, Long, Float, Double, String, Binary, Date, Timestamp, TimestampNtz];
    let decimal =
        (1..=38u8, 0..=38u8).prop_map(|(precision, scale)| Decimal { precision, scale: scale % (precision + 1) });
    prop_oneof![5 => select(plain), 1 => decimal]
}

fn fields_of(data_type: impl Strategy<Value = DataType>) -> impl Strategy<Value = Schema> {
    let names = ["a", "b c", "é\"", "d.e"];
    vec((data_type, prop::bool::weighted(0.8)), 1..=4).prop_map(move |parts| {
        let fields = parts
            .into_iter()
            .zip(names)
            .map(|((data_type, is_nullable), name)| (Field::new(name, data_type), is_nullable));
        Schema::new(fields.map(|(field, is_nullable)| if is_nullable { field } else { field.not_null() }))
    })
}

pub fn schema() -> impl Strategy<Value = Schema> {
    fields_of(prop_oneof![12 => scalar_type(), 1 => Just(DataType::Variant)].prop_recursive(4, 12, 3, |inner| {
        let key = select(vec![DataType::String, DataType::Long, DataType::Date]);
        prop_oneof![
            fields_of(inner.clone()).prop_map(DataType::Struct),
            (inner.clone(), any::<bool>())
                .prop_map(|(element, contains_null)| DataType::Array { element: element.into(), contains_null }),
            (key, inner, any::<bool>()).prop_map(|(key, value, value_contains_null)| {
                DataType::Map { key: key.into(), value: value.into(), value_contains_null }
            }),
        ]
    }))
}

pub fn value(data_type: &DataType, is_nullable: bool) -> BoxedStrategy<Value> {
    fn of<T: Into<Value> + 'static>(values: impl Strategy<Value = T> + 'static) -> BoxedStrategy<Value> {
        values.prop_map(Into::into).boxed()
    }
    let whole = |least: i64, most: i64| prop_oneof![-3..3i64, least..=most, Just(least), Just(most)];
    let special = || select(vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 0.1, 1234.5]);
    let awkward = vec!["", " ", "NULL", "N/A", "=1+1", "'=x", "1,5", "01/02/2024", "\u{feff}", "a;b", "\r", "true"];
    let present = match data_type.clone() {
        DataType::Boolean => of(any::<bool>()),
        DataType::Byte => of(whole(-128, 127)),
        DataType::Short => of(whole(-32768, 32767)),
        DataType::Integer => of(whole(i32::MIN.into(), i32::MAX.into())),
        DataType::Long => of(whole(i64::MIN, i64::MAX)),
        DataType::Float => of(prop_oneof![any::<f32>(), special().prop_map(|number| number as f32)]),
        DataType::Double => of(prop_oneof![any::<f64>(), special()]),
        DataType::Decimal { precision, scale } => {
            let most = 10i128.pow(precision.into()) - 1;
            of(prop_oneof![-3..3i128, -most..=most, Just(most)].prop_map(move |unscaled| Decimal::new(unscaled, scale)))
        }
        DataType::String => of(prop_oneof![
            "[ab]{0,2}",
            "[\\x00-\\x7fé€😀]{0,12}",
            "[ab€]{60,70}",
            select(awkward).prop_map(String::from)
        ]),
        DataType::Binary => of(vec(any::<u8>(), 0..6)),
        DataType::Date => of(whole(i32::MIN.into(), i32::MAX.into()).prop_map(|days| Value::Date(days as i32))),
        DataType::Timestamp => of(whole(i64::MIN, i64::MAX).prop_map(Value::Timestamp)),
        DataType::TimestampNtz => of(whole(i64::MIN, i64::MAX).prop_map(Value::TimestampNtz)),
        DataType::Variant => of(select(vec!["1", "\"a,b\"", "[1.50,null]", r#"{"k":{"l":[true]}}"#])
            .prop_map(|json| json.parse::<picodelta::Variant>().unwrap())),
        DataType::Struct(schema) => of(row(&schema)),
        DataType::Array { element, contains_null } => of(vec(value(&element, contains_null), 0..4)),
        DataType::Map { key, value: item, value_contains_null } => {
            of(vec((value(&key, false), value(&item, value_contains_null)), 0..4).prop_map(|mut entries| {
                let mut seen = std::collections::HashSet::new();
                entries.retain(|(key, _)| seen.insert(key.to_string()));
                Value::Map(entries)
            }))
        }
        other => panic!("no values of {other}"),
    };
    if is_nullable { prop_oneof![4 => present, 1 => Just(Value::Null)].boxed() } else { present }
}

pub fn row(schema: &Schema) -> impl Strategy<Value = Row> + use<> {
    let values: Vec<_> = schema.fields().iter().map(|field| value(field.data_type(), field.is_nullable())).collect();
    let schema = schema.clone();
    values.prop_map(move |values| Row::new(&schema, values).unwrap())
}

pub fn schema_and_rows() -> impl Strategy<Value = (Schema, Vec<Row>)> {
    schema().prop_flat_map(|schema| (Just(schema.clone()), vec(row(&schema), 0..12)))
}

pub fn table_of<'a>(table: NewTable, rows: impl Into<Source<'a>>, options: Options) -> Table {
    let storage = Arc::new(MemoryStorage::new());
    let mut txn = table.begin_in(storage.clone()).unwrap();
    txn.append(rows).unwrap();
    txn.commit().unwrap();
    Table::with_storage(storage, options).unwrap()
}

/// `Debug` tells NaN, the two zeros and every type apart, where `==` would not.
pub fn exactly(rows: impl IntoIterator<Item = Row>) -> Vec<String> {
    rows.into_iter().map(|row| format!("{row:?}")).collect()
}
