//! The column route against the row route, on random expressions of every type.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::*;
use crate::base::budget::Buffer;
use crate::expr::Predicate;
use crate::expr::columns::Frame;
use crate::expr::eval::Operation;
use crate::expr::room::side_budget;
use crate::value::batch::Batch;
use crate::value::column::{Column, Keys};

/// Each column with its values. The last one or two are extremes, which most cases leave out.
const COLUMNS: [(&str, &[&str]); 16] = [
    ("y tinyint", &["-3", "0", "2", "5", "-128"]),
    ("i int", &["-7", "-1", "1", "2", "2147483647", "0"]),
    ("l long", &["-2", "1", "3", "100", "9223372036854775807", "-9223372036854775808"]),
    ("p decimal(5,2)", &["-1.25", "0.05", "1.5", "2", "999.99", "0"]),
    ("q decimal(18,6)", &["-2.5", "0.000001", "1.5", "3.141593", "-999999999999.999999"]),
    ("w decimal(38,10)", &["-0.5", "1.0000005", "1.5", "1e20", "9999999999999999999999999999.9999999999"]),
    ("f float", &["-0.0F", "0.05", "1.5", "-2.7", "'NaN'", "3e38"]),
    ("x double", &["-2.5", "0.05", "1.5", "2", "'Infinity'", "9.3e18"]),
    ("s string", &["''", "' aB '", "'abé'", "'ßΣ é'", "'12'", "'-3'"]),
    ("t string", &["'1'", "'+20'", "'-3'", "'007'", "' 4'", "'x'"]),
    ("d date", &["'1969-12-31'", "'2024-01-31'", "'2024-02-29'", "'2024-01-01'", "'+5881580-07-11'"]),
    ("ts timestamp", &["'1969-12-31 23:59:59.999999'", "'2024-01-01'", "'2024-03-31 12:34:56'", "'0001-01-01'"]),
    ("b boolean", &["true", "false"]),
    ("a array<int>", &["array(1, 2)", "array(2, NULL, -1)", "array(1, 2, 3)", "array(NULL, 1)", "array()"]),
    ("m map<string, int>", &["map('1', 1, 'abé', NULL)", "map('12', 2, '-3', 3)"]),
    ("r struct<u: int, v: string>", &["named_struct('u', 1, 'v', 'a')", "named_struct('u', NULL, 'v', 'b')"]),
];

/// For each kind of value: its letter, the forms that end an expression, and those in which a letter is a part.
const GRAMMAR: [(char, &str, &str); 7] = [
    (
        'I',
        "y; i; l; i; 1; -2; bigint(3); r.u",
        "I + I; I - I; I * I; I % I; I div I; pmod(I, I); -(I); abs(I); length(S); octet_length(S); year(D); month(D); \
         day(D); quarter(D); dayofweek(D); hour(D); minute(D); second(D); datediff(D, D); size(A); size(m); A[I]; m[S]; \
         element_at(A, I); try_element_at(A, I); cast(N as int); cast(N as long); try_cast(N as tinyint); cast(t as int); \
         try_cast(S as long); coalesce(I, I, I); if(B, I, I); nullif(I, I); named_struct('u', I, 'v', S).u",
    ),
    (
        'N',
        "p; q; w; p; q; f; x; i; l; 1; 0.5; 2.5d",
        "N + N; N - N; N * N; N / N; N % N; N * N; pmod(N, N); round(N, 1); floor(N); cast(N as double); cast(N as float); \
         cast(N as decimal(9,1)); cast(N as decimal(30,12)); try_cast(N as decimal(3,0)); greatest(N, N); I; \
         case when B then N when B then N end; coalesce(N, N)",
    ),
    (
        'S',
        "s; s; t; 'abé'; r.v",
        "upper(S); lower(S); trim(S); ltrim(S); rtrim(S); substring(S, I); substring(S, I, I); left(S, I); right(S, I); \
         concat(S, S, S); concat_ws(S, S, S); reverse(S); cast(I as string); cast(N as string); cast(D as string); \
         cast(A as string); case I when I then S when 1 then S else S end; coalesce(S, S)",
    ),
    (
        'D',
        "d; ts; d; ts; date '2024-01-01'",
        "date_add(D, I); date_sub(D, I); date_trunc('month', D); date_trunc('hour', D); date_trunc('week', D); \
         D + interval 1 month; D - interval 5 hours; cast(D as date); cast(D as timestamp); cast(D as timestamp_ntz); \
         if(B, D, D)",
    ),
    ('A', "a; a; array(1, 2)", "array(I, I); if(B, A, A); coalesce(A, A); cast(A as array<long>)"),
    ('C', "=; <>; <; <=; >; >=; <=>", "=; <; >="),
    (
        'B',
        "b; b; i > 0; s = '12'; p < q; true",
        "N C N; N C N; I C I; S C S; D C D; A C A; B C B; r C named_struct('u', I, 'v', S); not B; B and B; B or B or B; \
         N is null; A is null; N between N and N; I in (1, 2, null); S in ('12', 'abé'); I in (I, 2); S like '%b_'; \
         array_contains(A, I); i = 1 or l = 3 or i = 2 or i = 4 or B or i = -7 or i = 5 or i = 1.5 or i = 6; \
         p <> 2 and p <> 0.05 and p <> 0.051 and p <> 7 and B",
    ),
];

fn expand(form: &str, depth: usize, picks: &mut dyn Iterator<Item = &Index>) -> String {
    let mut text = String::new();
    for letter in form.chars() {
        let Some((_, ends, forms)) = GRAMMAR.iter().find(|(kind, ..)| *kind == letter) else {
            text.push(letter);
            continue;
        };
        let is_end = depth == 0 || depth < 3 && picks.next().unwrap().index(3) == 0;
        let choices: Vec<&str> = if is_end { ends } else { forms }.split(';').map(str::trim).collect();
        let part = expand(choices[picks.next().unwrap().index(choices.len())], depth.saturating_sub(1), picks);
        text += &if letter == 'C' { part } else { format!("({part})") };
    }
    text
}

fn all_columns() -> Schema {
    schema(&COLUMNS.map(|(column, _)| column).join(", "))
}

/// A batch in which each column is plain, a dictionary or a constant, with or without nulls and extremes.
fn batch_of(len: usize, picks: &mut dyn Iterator<Item = &Index>) -> Batch {
    static VALUES: std::sync::LazyLock<Vec<Vec<Value>>> = std::sync::LazyLock::new(|| {
        let values = |(field, (_, texts)): (&crate::Field, (&str, &[&str]))| {
            texts.iter().map(|text| value(text, field.data_type())).collect()
        };
        all_columns().fields().iter().zip(COLUMNS).map(values).collect()
    });
    let schema = all_columns();
    let budget = budget();
    let mut pick = |count: usize| picks.next().unwrap().index(count);
    let mut columns = Vec::new();
    for (field, values) in schema.fields().iter().zip(&*VALUES) {
        let values = if pick(5) == 0 { &values[..] } else { &values[..values.len().min(4)] };
        let choices = values.len() + pick(2);
        let form = pick(5);
        let count = if form < 2 { len } else { 4 };
        let mut builder = crate::value::builder::ColumnBuilder::new(field.data_type(), &budget);
        for _ in 0..count {
            builder.push_value(values.get(pick(choices)).unwrap_or(&Value::Null)).unwrap();
        }
        let column = builder.finish().unwrap();
        let keys = Keys::listed(Buffer::collect(&budget, (0..len).map(|_| pick(count) as u32)).unwrap());
        columns.push(match form {
            0 | 1 => column,
            2 | 3 => column.select(&keys, &budget).unwrap(),
            _ => column.repeat_first(len),
        });
    }
    Batch::new(schema, columns, len)
}

/// The column route alone, without the row route that follows a failure.
fn by_columns(bound: &Bound, batch: &Batch, budget: &Budget) -> Result<Column> {
    let columns = bound.input_columns(batch, budget)?;
    Frame::new(&columns, &bound.types, batch.len(), budget).column(bound.node(), &Keys::Identity(batch.len()))
}

/// Debug text tells the zeros apart, and the scales of decimals.
fn texts_of(column: &Column, data_type: &DataType) -> Vec<String> {
    (0..column.len()).map(|row| format!("{:?}", column.get(row, data_type).to_value())).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(case_count()) })]

    #[test]
    fn columns_give_the_values_and_the_errors_of_rows(picks in vec(any::<Index>(), 400), len in 1..12usize) {
        let picks = &mut picks.iter().cycle();
        let batch = batch_of(len, picks);
        let budget = budget();
        let rows: Vec<Row> = batch.rows().map(|row| row.to_row()).collect();
        for form in ["I", "N", "N", "S", "D", "A", "B", "B"] {
            let text = expand(form, 1 + picks.next().unwrap().index(3), picks);
            let Ok(bound) = Bound::new(&parsed(&text), batch.schema()) else { continue };
            let values = rows.iter().map(|row| Ok(format!("{:?}", bound.eval_row(row)?))).collect::<Result<Vec<_>>>();
            let found = bound.evaluate(&batch, &budget).map(|column| texts_of(&column, bound.data_type()));
            prop_assert_eq!(found.map_err(|error| error.to_string()), values.map_err(|error| error.to_string()), "{}", text);
            if form == "B" {
                let predicate = Predicate::new(&parsed(&text), batch.schema()).unwrap();
                let truths = rows.iter().map(|row| predicate.is_true(row, &budget)).collect::<Result<Vec<_>>>();
                let expected = truths.map(|truths| (0..len as u32).filter(|&row| truths[row as usize]).collect());
                let found = predicate.true_rows(&batch, &budget).map(|rows| rows.to_vec());
                prop_assert_eq!(found.map_err(|error| error.to_string()), expected.map_err(|error| error.to_string()), "{}", text);
            }
        }
    }
}

/// `PROPTEST_CASES` raises it.
fn case_count() -> u32 {
    ProptestConfig::default().cases.max(500)
}

fn batch_from(ddl: &str, rows: &[&[&str]]) -> Batch {
    let schema = schema(ddl);
    Batch::from_rows(&schema, &rows.iter().map(|texts| row(&schema, texts)).collect::<Vec<_>>(), &budget()).unwrap()
}

#[test]
fn a_guarded_row_and_an_unused_entry_do_not_end_the_column_route() {
    let budget = budget();
    let batch = batch_from("n int, s string", &[&["0", "'1'"], &["2", "'2'"], &["5", "'x'"]]);
    let batch = batch.select(Buffer::collect(&budget, [0, 1, 1, 0, 0, 1].into_iter()).unwrap()).unwrap();
    let cases = [
        ("CASE WHEN n <> 0 THEN int(s) * 4 DIV n ELSE -1 END", "-1 4"),
        ("n = 0 OR int(s) DIV n = 1", "true true"),
        ("n <> 0 AND int(s) DIV n = 1", "false true"),
        ("coalesce(nullif(int(s), 2), 4 DIV n)", "1 2"),
    ];
    for (text, expected) in cases {
        let bound = Bound::new(&parsed(text), batch.schema()).unwrap();
        let column = by_columns(&bound, &batch, &budget).unwrap();
        assert_eq!([0, 1].map(|row| column.get(row, bound.data_type()).to_string()).join(" "), expected);
    }
}

#[test]
fn a_function_of_a_dictionary_runs_once_for_each_entry() {
    let budget = budget();
    let batch = batch_from("s string", &[&["'ab'"], &["'cd'"]]);
    let batch = batch.select(Buffer::collect(&budget, (0..100u32).map(|row| row % 2)).unwrap()).unwrap();
    let bound = Bound::new(&parsed("lpad(reverse(s), 3, '-')"), batch.schema()).unwrap();
    let column = bound.evaluate(&batch, &budget).unwrap();
    assert_eq!(column.values().unwrap().len(), 2);
    assert_eq!(column.get(99, &DataType::String).as_str(), Some("-dc"));
}

#[test]
fn a_nested_value_is_not_copied_to_look_into_it() {
    let schema = schema("a array<int>, m map<string, array<int>>");
    let list = Value::Array(vec![Value::Null; 50_000]);
    let row = Row::new(&schema, [list.clone(), Value::Map(vec![("k".into(), list)])]).unwrap();
    let batch = Batch::from_rows(&schema, &[row], &budget()).unwrap();
    let texts = [
        "size(a) = 50000",
        "a[7] IS NULL AND element_at(a, -1) IS NULL",
        "a = a AND a <=> m['k'] AND NOT a < m.k",
        "a IS NOT NULL AND array_contains(a, 1) IS NULL",
        "size(coalesce(m['k'], a)) + size(if(size(m) = 1, a, NULL)) = 100000",
    ];
    for text in texts {
        let predicate = Predicate::new(&parsed(text), &schema).unwrap();
        assert_eq!(*predicate.true_rows(&batch, &side_budget(64 << 10)).unwrap(), [0], "{text}");
    }
}

#[test]
fn values_that_fit_only_one_at_a_time_are_computed_one_at_a_time() {
    let schema = schema("n int");
    let rows: Vec<Row> = (100_000..100_100).map(|n| Row::new(&schema, [n.into()]).unwrap()).collect();
    let batch = Batch::from_rows(&schema, &rows, &budget()).unwrap();
    let predicate = Predicate::new(&parsed("length(repeat('a', n)) = 100007"), &schema).unwrap();
    assert_eq!(*predicate.true_rows(&batch, &side_budget(1 << 20)).unwrap(), [7]);
}

#[test]
fn a_chain_of_equalities_becomes_a_set_that_keeps_its_meaning() {
    let batch = batch_from("id long, n int", &[&["3", "0"], &["4", "1"], &["NULL", "1"], &["2998", "0"]]);
    let chain = |comparison: &str, word: &str| {
        (0..1000).map(|k| format!("id {comparison} {}", 3 * k)).collect::<Vec<_>>().join(word)
    };
    let cases: [(String, &[u32]); 3] = [
        (chain("=", " OR n > 5 OR "), &[0]),
        (chain("<>", " AND "), &[1, 3]),
        (format!("{} OR id = 2998 OR 1 DIV n = 1 OR id = 7", chain("=", " OR ")), &[0, 1, 2, 3]),
    ];
    for (text, expected) in cases {
        let root = Bound::new(&parsed(&text), batch.schema()).unwrap().root;
        assert!(matches!(root.args[0].kind, Operation::InSet { .. } | Operation::Not));
        assert_eq!(
            *Predicate::new(&parsed(&text), batch.schema()).unwrap().true_rows(&batch, &budget()).unwrap(),
            *expected
        );
    }
}
