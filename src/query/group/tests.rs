//! Holds grouping to a plain model on owned rows, and to answers from Spark's manual.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::group;
use crate::base::budget::{Budget, Buffer};
use crate::error::Result;
use crate::expr::compare;
use crate::query::aggregate::{Aggregate, Function};
use crate::query::output::{RowSource, Stream};
use crate::value::batch::Batch;
use crate::{Cancel, Decimal, ErrorKind, Field, Limits, Row, Schema, Value};

const PLENTY: u64 = 1 << 30;

#[derive(Clone, Debug, Default)]
struct Call {
    name: &'static str,
    arguments: Vec<usize>,
    constants: Vec<Value>,
    is_distinct: bool,
    filter: Option<usize>,
}

fn call(name: &'static str, arguments: &[usize]) -> Call {
    Call { name, arguments: arguments.to_vec(), ..Call::default() }
}

#[derive(Clone, Copy, Debug)]
struct Setting {
    memory: u64,
    threads: usize,
    batch_rows: usize,
}

const EASY: Setting = Setting { memory: PLENTY, threads: 1, batch_rows: 1000 };

fn budget(memory: u64) -> Budget {
    Budget::new(Limits { memory, ..Limits::default() }, Cancel::new())
}

/// Every other batch has its rows four times as often as its entries, as if they were in a dictionary.
fn batches(schema: &Schema, rows: &[Vec<Value>], batch_rows: usize) -> Vec<Batch> {
    let budget = budget(PLENTY);
    let batch = |(number, rows): (usize, &[Vec<Value>])| {
        let rows: Vec<Row> = rows.iter().map(|row| Row::new(schema, row.clone()).unwrap()).collect();
        let mut batch = Batch::from_rows(schema, &rows, &budget).unwrap();
        if number % 2 == 1 {
            for (at, field) in schema.fields().iter().enumerate() {
                let mut entries = BTreeMap::new();
                let mut values = Vec::new();
                let keys = rows.iter().enumerate().map(|(index, row)| {
                    // Enters each value twice, as a computed dictionary may.
                    *entries.entry((format!("{:?}", row[at]), index % 2)).or_insert_with(|| {
                        values.push(row[at].clone());
                        values.len() as u32 - 1
                    })
                });
                let keys = Buffer::collect(&budget, keys).unwrap();
                let only = Schema::new([field.clone()]);
                let values: Vec<Row> = values.into_iter().map(|value| Row::new(&only, [value]).unwrap()).collect();
                let column = Batch::from_rows(&only, &values, &budget).unwrap().select(keys).unwrap();
                batch.columns[at] = column.columns[0].clone();
            }
        }
        batch
    };
    rows.chunks(batch_rows).enumerate().map(batch).collect()
}

fn run(
    ddl: &str,
    rows: &[Vec<Value>],
    keys: usize,
    calls: &[Call],
    setting: Setting,
) -> Result<(Schema, Vec<Vec<Value>>)> {
    let schema: Schema = ddl.parse()?;
    let mut fields = schema.fields()[..keys].to_vec();
    let mut aggregates = Vec::new();
    for call in calls {
        let mut aggregate =
            Aggregate::new(Function::named(call.name).unwrap(), &schema, &call.arguments, &call.constants)?;
        if call.is_distinct {
            aggregate = aggregate.distinct()?;
        }
        if let Some(condition) = call.filter {
            aggregate = aggregate.filter(condition);
        }
        fields.push(Field::new(call.name, aggregate.data_type().clone()));
        aggregates.push(aggregate);
    }
    let streams = batches(&schema, rows, setting.batch_rows).into_iter();
    let streams = Box::new(streams.map(|batch| Ok(Box::new(std::iter::once(Ok(batch))) as Stream)));
    let budget = budget(setting.memory);
    let threads = setting.threads;
    let source = RowSource { schema, streams, limit: None, threads, waits_on_requests: false, budget: budget.clone() };
    let schema = Schema::new(fields);
    let results = group(source, keys, aggregates, schema.clone())?.rows().map(|row| Ok(row?.into_values()));
    let results = results.collect::<Result<_>>()?;
    assert_eq!(budget.held(), 0);
    Ok((schema, results))
}

/// The type and the text of the one result for a column of these values.
fn answer(data_type: &str, values: &[Value], call: Call) -> Result<String> {
    let rows: Vec<_> = values.iter().map(|value| vec![value.clone()]).collect();
    let (schema, results) = run(&format!("x {data_type}"), &rows, 0, &[call], EASY)?;
    Ok(format!("{} {}", schema.fields()[0].data_type, results[0][0]))
}

/// Text that equal values share.
fn identity(value: &Value) -> String {
    format!("{value:?}").replace("(-0.0)", "(0.0)")
}

fn double(value: &Value) -> f64 {
    value.to_string().parse().unwrap()
}

fn model(call: &Call, rows: &[&Vec<Value>]) -> Value {
    let mut rows = rows.to_vec();
    rows.retain(|row| call.filter.is_none_or(|at| row[at] == Value::Boolean(true)));
    let first = call.arguments.first().copied().unwrap_or(0);
    let last = call.arguments.last().copied().unwrap_or(0);
    match call.name {
        "first" | "last" if call.constants.is_empty() => {}
        "min_by" | "max_by" => rows.retain(|row| !row[last].is_null()),
        _ => rows.retain(|row| call.arguments.iter().all(|&at| !row[at].is_null())),
    }
    if call.is_distinct || matches!(call.name, "collect_set" | "approx_count_distinct") {
        let mut seen = BTreeSet::new();
        rows.retain(|row| seen.insert(call.arguments.iter().map(|&at| identity(&row[at])).collect::<Vec<_>>()));
    }
    let values = || rows.iter().map(|row| row[first].clone());
    let count = rows.len() as f64;
    let best = |replaces: fn(Ordering) -> bool| {
        let better = |best: &&Vec<Value>, row: &&Vec<Value>| replaces(compare(&row[last], &best[last]).unwrap());
        rows.iter().copied().reduce(|best, row| if better(&best, &row) { row } else { best }).unwrap()[first].clone()
    };
    match call.name {
        "count" | "approx_count_distinct" => Value::Integer(rows.len() as i64),
        "count_if" => Value::Integer(values().filter(|value| *value == Value::Boolean(true)).count() as i64),
        "collect_list" | "collect_set" => Value::Array(values().collect()),
        _ if rows.is_empty() => Value::Null,
        "first" => values().next().unwrap(),
        "last" => values().next_back().unwrap(),
        "min" | "bool_and" => best(Ordering::is_lt),
        "max" | "bool_or" => best(Ordering::is_gt),
        "min_by" => best(Ordering::is_le),
        "max_by" => best(Ordering::is_ge),
        "sum" => match rows[0][first] {
            Value::Integer(_) => Value::Integer(values().map(|value| value.as_i64().unwrap()).sum()),
            Value::Double(_) => Value::Double(values().map(|value| double(&value)).sum()),
            _ => Decimal::new(values().map(|value| value.as_decimal().unwrap().unscaled()).sum(), 2).into(),
        },
        "avg" => Value::Double(values().map(|value| double(&value)).sum::<f64>() / count),
        "var_pop" => {
            let mean = values().map(|value| double(&value)).sum::<f64>() / count;
            Value::Double(values().map(|value| (double(&value) - mean).powi(2)).sum::<f64>() / count)
        }
        _ => {
            let mut sorted: Vec<Value> = values().collect();
            sorted.sort_by(|a, b| compare(a, b).unwrap());
            let at = call.constants.first().map_or(0.5, double) * (count - 1.0);
            let lower = double(&sorted[at as usize]);
            let upper = double(&sorted[at.ceil() as usize]);
            Value::Double(if lower == upper { lower } else { lower * (1.0 - at.fract()) + upper * at.fract() })
        }
    }
}

fn assert_matches_model(rows: &[Vec<Value>], keys: usize, calls: &[Call], results: &[Vec<Value>]) {
    let key_of = |row: &[Value]| row[..keys].iter().map(identity).collect::<Vec<_>>();
    let mut groups: BTreeMap<_, Vec<&Vec<Value>>> = BTreeMap::new();
    if keys == 0 {
        groups.insert(Vec::new(), Vec::new());
    }
    rows.iter().for_each(|row| groups.entry(key_of(row)).or_default().push(row));
    for result in results {
        let rows = groups.remove(&key_of(result)).expect("each group comes once");
        for (call, found) in calls.iter().zip(&result[keys..]) {
            let is_set = call.is_distinct || call.name == "collect_set";
            match (model(call, &rows), found) {
                (Value::Double(a), Value::Double(b)) if (a - b).abs() <= 1e-9 * a.abs().max(1.0) => {}
                (Value::Array(expected), Value::Array(found)) if is_set && call.name.starts_with("collect") => {
                    let sorted = |values: &[Value]| values.iter().map(identity).collect::<BTreeSet<_>>();
                    assert_eq!((sorted(found), found.len()), (sorted(&expected), expected.len()), "{call:?}");
                }
                (expected, found) => assert_eq!(identity(found), identity(&expected), "{call:?}"),
            }
        }
    }
    assert_eq!(groups.len(), 0);
}

const TYPES: [&str; 7] = ["long", "double", "decimal(30,2)", "integer", "string", "array<double>", "boolean"];

fn value_of(kind: usize, number: u64) -> Value {
    let double = match number {
        1 => -0.0,
        2 => 0.0,
        3 => f64::NAN,
        _ => number as f64 * 0.1 - 3.0,
    };
    match kind {
        _ if number == 0 => Value::Null,
        0 | 3 => Value::Integer(number as i64 - 4),
        1 => Value::Double(double),
        2 => Decimal::new((number as i128 - 4) << 70, 2).into(),
        4 => format!("{number:x}").repeat(number as usize % 9).into(),
        5 => Value::Array(vec![Value::Double(double); number as usize % 3]),
        _ => Value::Boolean(number.is_multiple_of(2)),
    }
}

/// Calls on the columns of `TYPES`, which follow the keys.
fn any_call(keys: usize) -> impl Strategy<Value = Call> {
    let any_type = || keys..keys + TYPES.len();
    let on = |names: &[&'static str], columns: std::ops::Range<usize>| {
        (prop::sample::select(names.to_vec()), columns).prop_map(|(name, at)| call(name, &[at]))
    };
    let with = |constant: Value| move |call: Call| Call { constants: vec![constant.clone()], ..call };
    let plain = prop_oneof![
        2 => on(&["count", "collect_list", "collect_set", "approx_count_distinct"], any_type()),
        2 => on(&["sum", "median", "var_pop"], keys..keys + 4),
        1 => on(&["avg"], keys..keys + 2),
        1 => on(&["percentile"], keys..keys + 4).prop_map(with(0.9.into())),
        1 => (any_type(), any_type()).prop_map(|(a, b)| call("count", &[a, b])),
    ];
    let others = prop_oneof![
        1 => Just(call("count", &[])),
        3 => on(&["min", "max", "first", "last"], any_type()),
        1 => on(&["first", "last"], any_type()).prop_map(with(true.into())),
        1 => on(&["count_if", "bool_and", "bool_or"], keys + 6..keys + 7),
        2 => (on(&["min_by", "max_by"], any_type()), any_type()).prop_map(|(by, at)| call(by.name, &[by.arguments[0], at])),
    ];
    let calls =
        prop_oneof![(plain, any::<bool>()).prop_map(|(call, is_distinct)| Call { is_distinct, ..call }), others];
    (calls, prop::option::weighted(0.3, Just(keys + 6))).prop_map(|(call, filter)| Call { filter, ..call })
}

fn any_query() -> impl Strategy<Value = (Vec<usize>, Vec<Call>)> {
    prop::collection::vec(0..TYPES.len(), 0..3).prop_flat_map(|keys| {
        let calls = prop::collection::vec(any_call(keys.len()), usize::from(keys.is_empty())..5);
        (Just(keys), calls)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn results_are_those_of_the_model_for_any_memory_threads_and_batches(
        (keys, calls) in any_query(),
        key_range in prop::sample::select(vec![5u64, 40, 2000]),
        value_range in prop::sample::select(vec![6u64, 1500]),
        len in prop::sample::select(vec![0usize, 7, 1200, 1500]),
        mut seed: u64,
    ) {
        let kinds: Vec<usize> = keys.iter().copied().chain(0..TYPES.len()).collect();
        let ddl: Vec<String> = kinds.iter().enumerate().map(|(at, &kind)| format!("c{at} {}", TYPES[kind])).collect();
        let mut cell = |(at, &kind): (usize, &usize)| {
            seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            value_of(kind, (seed >> 33) % if at < keys.len() { key_range } else { value_range })
        };
        let rows: Vec<Vec<Value>> = (0..len).map(|_| kinds.iter().enumerate().map(&mut cell).collect()).collect();
        let results = |memory, threads, batch_rows| {
            run(&ddl.join(", "), &rows, keys.len(), &calls, Setting { memory, threads, batch_rows }).unwrap().1
        };
        assert_matches_model(&rows, keys.len(), &calls, &results(PLENTY, 3, 400));
        let spilled = results(300_000, 1, 500);
        assert_matches_model(&rows, keys.len(), &calls, &spilled);
        assert_eq!(format!("{:?}", results(300_000, 8, 77)), format!("{spilled:?}"));
    }
}

#[test]
fn one_group_may_have_more_values_than_fit_in_memory() {
    let rows: Vec<_> = (0..40_000i64).map(|n| vec![(n * 7919 % 30_000 - 9000).into()]).collect();
    let percentile = |fraction: f64| Call { constants: vec![fraction.into()], ..call("percentile", &[0]) };
    let distinct = |name| Call { is_distinct: true, ..call(name, &[0]) };
    let calls = [distinct("count"), distinct("median"), call("median", &[0]), percentile(0.0), percentile(0.123)];
    let (_, results) =
        run("x long", &rows, 0, &calls, Setting { memory: 200_000, threads: 2, batch_rows: 5000 }).unwrap();
    assert_matches_model(&rows, 0, &calls, &results);
}

#[test]
fn states_may_outgrow_memory_after_their_groups_found_room() {
    let row = |n: i64| vec![(n % 100).into(), format!("{n:05}").repeat(n as usize / 100 * 100).into()];
    let rows: Vec<_> = (0..1000).map(row).collect();
    let calls = [call("max", &[1]), call("last", &[1])];
    let (_, results) =
        run("k long, x string", &rows, 1, &calls, Setting { memory: 400_000, threads: 2, batch_rows: 5 }).unwrap();
    assert_matches_model(&rows, 1, &calls, &results);
}

#[test]
fn partitions_are_grouped_side_by_side_in_one_order() {
    let rows: Vec<_> = (0..30_000i64).map(|n| vec![(n % 25_000).into()]).collect();
    let calls = [call("sum", &[0]), call("min", &[0])];
    let results =
        |threads| run("k long", &rows, 1, &calls, Setting { memory: 16 << 20, threads, batch_rows: 8192 }).unwrap().1;
    let alone = results(1);
    assert_matches_model(&rows, 1, &calls, &alone);
    assert!(!alone.is_sorted_by_key(|row| row[0].as_i64()), "some groups found no room");
    assert!(results(4) == alone);
}

#[test]
fn results_have_the_types_and_values_of_spark() {
    let integers = [1.into(), 2.into(), Value::Null, 3.into()];
    let decimals = ["0.01", "0.01", "-0.04"].map(|text| Value::Decimal(text.parse().unwrap()));
    let of = |data_type, values: &[Value], name| answer(data_type, values, call(name, &[0])).unwrap();
    assert_eq!(of("byte", &integers, "sum"), "long 6");
    assert_eq!(of("byte", &integers, "mean"), "double 2.0");
    assert_eq!(of("byte", &integers, "min"), "byte 1");
    assert_eq!(of("byte", &integers, "std"), "double 1.0");
    assert_eq!(of("byte", &integers, "stddev_pop"), "double 0.816496580927726");
    assert_eq!(of("byte", &integers, "var_pop"), "double 0.6666666666666666");
    assert_eq!(of("byte", &integers[..1], "variance"), "double null");
    assert_eq!(of("byte", &[], "sum"), "long null");
    assert_eq!(of("byte", &[], "collect_set"), "array<byte> []");
    assert_eq!(of("decimal(5,2)", &decimals, "sum"), "decimal(15,2) -0.02");
    assert_eq!(of("decimal(5,2)", &decimals, "avg"), "decimal(9,6) -0.006667");
    assert_eq!(of("decimal(37,2)", &decimals, "avg"), "decimal(38,6) -0.006667");
    assert_eq!(of("string", &["1.5".into(), "2".into()], "sum"), "double 3.5");
    let quartiles = Call { constants: vec![vec![Value::from(0.25), 0.75.into()].into()], ..call("percentile", &[0]) };
    assert_eq!(answer("long", &[0.into(), 10.into()], quartiles).unwrap(), "array<double> [2.5,7.5]");
}

#[test]
fn a_sum_that_does_not_fit_its_type_is_an_error() {
    let huge = |sign: i128| Value::Decimal(Decimal::new(sign * (10i128.pow(38) - 1), 0));
    let sum = |data_type, values: &[Value]| answer(data_type, values, call("sum", &[0]));
    assert_eq!(sum("long", &[i64::MAX.into(), 1.into()]).unwrap_err().kind(), ErrorKind::InvalidInput);
    // Three of them wrap around to a number of 38 digits.
    for count in 2..5 {
        assert!(sum("decimal(38,0)", &vec![huge(1); count]).unwrap_err().to_string().contains("overflows"));
    }
    assert_eq!(sum("decimal(38,0)", &[huge(1), huge(1), huge(-1), huge(-1)]).unwrap(), "decimal(38,0) 0");
}

#[test]
fn maps_group_whatever_the_order_of_their_entries() {
    let map = |keys: [i64; 2]| vec![Value::Map(keys.map(|key| (key.into(), (10 * key).into())).to_vec())];
    let rows = [map([2, -1]), map([-1, 2]), map([-1, 3])];
    let (_, results) = run("m map<long, long>", &rows, 1, &[], EASY).unwrap();
    assert_eq!(results, [map([-1, 2]), map([-1, 3])]);
}

#[test]
fn an_estimate_of_distinct_values_is_within_three_percent() {
    for count in [2500, 60_000] {
        let values: Vec<Value> = (0..count).map(|n: i64| Value::Integer(n << 12)).collect();
        let found = answer("long", &values, call("approx_count_distinct", &[0])).unwrap();
        assert!((found[5..].parse::<i64>().unwrap() - count).abs() < count * 3 / 100, "{found}");
    }
}

#[test]
fn arguments_of_the_wrong_type_or_number_are_refused() {
    let refusal = |data_type, call| answer(data_type, &[], call).unwrap_err().to_string();
    assert_eq!(refusal("date", call("sum", &[0])), "sum needs numbers, not the type date");
    assert_eq!(refusal("long", call("max_by", &[0])), "max_by takes 2 arguments, not 1");
    assert!(refusal("map<long, long>", call("min", &[0])).contains("an order"));
    assert!(refusal("variant", call("collect_set", &[0])).contains("variants"));
    assert!(refusal("long", Call { constants: vec![1.5.into()], ..call("percentile", &[0]) }).contains("from 0 to 1"));
}
