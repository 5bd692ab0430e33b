//! Each fast route against the plain one, on random conditions and rows.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::base::budget::Buffer;
use crate::expr::wide::Wide;
use crate::expr::{Predicate, Verdict, col, compare, lit};
use crate::value::batch::Batch;
use crate::value::bounds::Bounds;
use crate::value::column::Keys;

const DDL: &str = "i int, l long, p decimal(5,2), w decimal(30,1), f float, x double, s string, t string, d date,
    ts timestamp, b boolean";

/// Few values to a column, so that rows meet the constants below.
const VALUES: [&[&str]; 11] = [
    &["-1", "0", "1", "2", "2147483647"],
    &["-9223372036854775808", "0", "1", "3", "9223372036854775807"],
    &["-1", "0", "0.05", "1.5", "2"],
    &["-1", "0", "1.5", "1e28"],
    &["'-Infinity'", "-0.0F", "0", "0.05", "1.5", "'NaN'"],
    &["-1", "-0.0D", "0", "0.05", "2", "'Infinity'", "'NaN'"],
    &["''", "'a'", "'ab'", "'abé'", "'b'", "'é'"],
    &["'a'", "'ab'", "'a%'"],
    &["'2023-12-31'", "'2024-01-01'", "'2024-01-02'"],
    &["'2023-12-31 23:59:59.999999'", "'2024-01-01'", "'2024-01-01 12:00'"],
    &["true", "false"],
];

/// Operands, and the constants that they can be compared with.
const FAMILIES: [(&[&str], &[&str]); 4] = [
    (
        &["i", "l", "p", "w", "f", "x", "i", "p", "x", "i + 1", "CAST(p AS int)", "CAST(l AS float)", "1 / p", "-x"],
        &[
            "-1",
            "0",
            "1",
            "2",
            "0.05",
            "1.5",
            "0.051",
            "1.5D",
            "1e30",
            "-1e300",
            "double('NaN')",
            "9223372036854775807",
            "NULL",
        ],
    ),
    (&["s", "s", "t", "upper(s)", "s || t"], &["''", "'a'", "'aa'", "'ab'", "'abc'", "'b'", "'é'", "NULL"]),
    (
        &["d", "ts", "date(ts)"],
        &["'2024-01-01'", "'2024-01-01 12:00'", "DATE '2023-12-31'", "'2024-01-01 00:00:00.0000001'"],
    ),
    (&["b", "(i > 0)", "(year(ts) = 2024)"], &["true", "false", "NULL"]),
];

fn condition() -> impl Strategy<Value = String> {
    let operators = select(&["=", "<>", "<", "<=", ">", ">=", "<=>"][..]);
    let patterns = select(&["'a%'", "'ab%'", "'a_'", "'%b%'", "'ab'", "'%'", "'a%é'", "'abé%'", "t"][..]);
    let test = (select(&FAMILIES[..]), any::<[Index; 5]>(), operators, patterns, 0..12).prop_map(
        |((operands, constants), picks, operator, pattern, form)| {
            let [a, b] = [0, 1].map(|at| *picks[at].get(operands));
            let [x, y, z] = [2, 3, 4].map(|at| *picks[at].get(constants));
            match form {
                0 => format!("{x} {operator} {a}"),
                1 => format!("{a} {operator} {b}"),
                2 => format!("{a} IN ({x}, {y}, {z})"),
                3 => format!("{a} IN ({x}, {b})"),
                4 => format!("{a} BETWEEN {x} AND {y}"),
                5 => format!("{a} IS NULL"),
                6 => format!("s LIKE {pattern}"),
                7 => (*picks[0].get(&["b", "true", "false", "NULL"])).to_owned(),
                _ => format!("{a} {operator} {x}"),
            }
        },
    );
    test.prop_recursive(3, 8, 3, |inner| {
        (inner.clone(), inner, 0..9).prop_map(|(a, b, form)| match form {
            0 | 1 => format!("NOT ({a})"),
            2 | 3 => format!("({a}) AND ({b})"),
            4 | 5 => format!("({a}) OR ({b})"),
            6 => format!("({a}) IS NULL"),
            7 => format!("({a}) IS NOT FALSE"),
            _ => format!("CASE WHEN {a} THEN {b} END"),
        })
    })
}

fn column_value(schema: &Schema, position: usize, pick: Index) -> Value {
    let text = VALUES[position].get(pick.index(VALUES[position].len() + 1)).unwrap_or(&"NULL");
    value(text, schema.fields()[position].data_type())
}

fn rows(most: usize) -> impl Strategy<Value = Vec<Row>> {
    let schema = schema(DDL);
    let row = any::<[Index; 11]>().prop_map(move |picks| {
        Row::new(&schema, (0..picks.len()).map(|position| column_value(&schema, position, picks[position]))).unwrap()
    });
    vec(row, 1..=most)
}

/// True bounds for the values, which each bit of `slack` weakens in one way.
fn bounds_of(values: &[&Value], slack: u16, outsider: Value) -> Bounds {
    let is_loose = |bit: u16| slack >> (2 * bit) & 3 == 3;
    let is_nan = |value: &Value| value.as_f64().is_some_and(f64::is_nan);
    if is_loose(0) && values.iter().all(|value| format!("{value:?}") == format!("{:?}", values[0])) {
        return Bounds::constant(values[0].clone());
    }
    let candidates = values.iter().copied().chain(is_loose(1).then_some(&outsider));
    let mut ordered: Vec<Value> = candidates.filter(|value| !value.is_null() && !is_nan(value)).cloned().collect();
    ordered.sort_by(|a, b| compare(a, b).unwrap());
    let cut = |end: &Value| match end {
        Value::String(text) if is_loose(2) => text.chars().take(1).collect::<String>().into(),
        _ => end.clone(),
    };
    Bounds {
        min: ordered.first().map(cut).filter(|_| !is_loose(3)),
        max: ordered.last().map(cut).filter(|_| !is_loose(4)),
        max_is_prefix: is_loose(2),
        has_no_nulls: !is_loose(5) && !values.iter().any(|value| value.is_null()),
        has_only_nulls: !is_loose(6) && values.iter().all(|value| value.is_null()),
        has_no_nans: !is_loose(7) && !values.iter().any(|value| is_nan(value)),
        constant: None,
    }
}

fn built() -> impl Strategy<Value = Expr> {
    let leaf = prop_oneof![
        "[a-c`. ]{0,4}|not|when|date|x|interval|in".prop_map(|name| col(&name)),
        "[\\x00-\\x7fé]{0,5}".prop_map(lit),
        any::<i64>().prop_map(lit),
        any::<u32>().prop_map(|bits| lit(f32::from_bits(bits) as f64).eq(f32::from_bits(bits & !(1 << 30)))),
        (any::<i64>(), 0..20u8).prop_map(|(unscaled, scale)| lit(crate::Decimal::new(unscaled.into(), scale))),
        any::<(i32, i64)>().prop_map(|(days, micros)| lit(Value::Date(days)).lt(Value::Timestamp(micros))),
        vec(any::<u8>(), 0..3).prop_map(lit),
    ];
    let forms = [
        "A + B",
        "A - B",
        "A * B",
        "A DIV B",
        "A || B",
        "A <=> B",
        "A < B",
        "A AND B",
        "A OR B",
        "-A",
        "NOT A",
        "A[B]",
        "A IS NULL",
        "A NOT IN (B, A)",
        "A BETWEEN B AND A",
        "A ILIKE B ESCAPE '\\''",
        "f(A, B)",
        "TRY_CAST(A AS array<int>)",
        "CASE A WHEN B THEN A END",
        "CASE WHEN A THEN B ELSE A END",
    ];
    leaf.prop_recursive(4, 16, 2, move |inner| {
        (select(forms.to_vec()), inner.clone(), inner).prop_map(|(form, a, b)| substituted(parsed(form), &a, &b))
    })
}

/// Puts expressions in the place of the columns `A` and `B`, without going through their text.
fn substituted(form: Expr, a: &Expr, b: &Expr) -> Expr {
    use crate::expr::ast::Op;
    match form.op {
        Op::Column(path) => if path == ["A"] { a } else { b }.clone(),
        Op::And => a.clone().and(b.clone()),
        Op::Or => a.clone().or(b.clone()),
        Op::Literal(_) => form,
        op => Expr::new(op, form.args.into_iter().map(|arg| substituted(arg, a, b)).collect()),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_batch_gives_what_its_rows_give(text in condition(), rows in rows(8), picks in vec(any::<Index>(), 0..24), form in 0..4) {
        let schema = schema(DDL);
        let budget = budget();
        let mut batch = Batch::from_rows(&schema, &rows, &budget).unwrap();
        let keys = Buffer::collect(&budget, picks.iter().map(|pick| pick.index(rows.len()) as u32)).unwrap();
        if form > 0 {
            batch = batch.select(keys).unwrap();
        }
        if form == 1 && !batch.is_empty() {
            let first = Keys::Repeated { key: 0, len: batch.len() };
            batch.columns.iter_mut().step_by(2).for_each(|column| *column = column.select(&first, &budget).unwrap());
        }
        let rows: Vec<Row> = batch.rows().map(|row| row.to_row()).collect();
        let predicate = Predicate::new(&parsed(&text), &schema).unwrap();
        let bound = Bound::new(&parsed(&text), &schema).unwrap();

        let truths = rows.iter().map(|row| predicate.is_true(row, &budget)).collect::<Result<Vec<_>>>().ok();
        let expected = truths.as_ref().map(|truths| (0..rows.len() as u32).filter(|&row| truths[row as usize]).collect());
        prop_assert_eq!(predicate.true_rows(&batch, &budget).ok().map(|rows| rows.to_vec()), expected);

        let values = rows.iter().map(|row| bound.eval_row(row)).collect::<Result<Vec<_>>>().ok();
        let column = bound.evaluate(&batch, &budget).ok();
        prop_assert_eq!(&column.map(|column| (0..rows.len()).map(|row| column.get(row, bound.data_type()).to_value()).collect()), &values);
        if let Some(values) = values {
            prop_assert_eq!(truths, Some(values.iter().map(|value| value.as_bool() == Some(true)).collect()));
        }
    }

    #[test]
    fn a_verdict_holds_for_every_row(text in condition(), rows in rows(3), slack in any::<[(u16, Index); 11]>()) {
        let schema = schema(DDL);
        let predicate = Predicate::new(&parsed(&text), &schema).unwrap();
        let verdict = predicate.verdict(&mut |path| {
            let (slack, outsider) = slack[path[0]];
            bounds_of(&rows.iter().map(|row| &row[path[0]]).collect::<Vec<_>>(), slack, column_value(&schema, path[0], outsider))
        });
        for is_true in rows.iter().filter_map(|row| predicate.is_true(row, &budget()).ok()) {
            prop_assert_ne!(verdict, if is_true { Verdict::NoRows } else { Verdict::AllRows });
        }
    }

    #[test]
    fn constant_columns_get_a_definite_verdict(text in condition(), rows in rows(1)) {
        let expr = parsed(&text);
        let row = &rows[0];
        let verdict = Predicate::new(&expr, row.schema()).unwrap().verdict(&mut |path| Bounds::constant(row[path[0]].clone()));
        if let Ok(value) = Bound::new(&expr, row.schema()).unwrap().eval_row(row) {
            prop_assert_eq!(verdict, if value == true.into() { Verdict::AllRows } else { Verdict::NoRows });
        }
    }

    #[test]
    fn displayed_text_parses_back(expr in built()) {
        let again = parsed(&expr.to_string());
        prop_assert_eq!(again.to_string(), expr.to_string());
        // A number that is not finite comes back as a cast.
        if !expr.to_string().contains("AS double") {
            prop_assert_eq!(again, expr);
        }
    }

    #[test]
    fn any_call_gives_a_value_of_its_type_or_an_error(function in any::<Index>(), args in vec(select(&EXTREMES[..]), 0..4)) {
        let functions: Vec<_> = crate::expr::functions::all().map(|function| function.name).collect();
        let schema = Schema::default();
        let budget = budget();
        for count in 0..=args.len() {
            let call = Expr::call(functions[function.index(functions.len())], args[..count].iter().map(|arg| parsed(arg)).collect());
            if let Ok(bound) = Bound::new(&call, &schema) {
                prop_assert!(bound.evaluate(&Batch::new(schema.clone(), Vec::new(), 1), &budget).is_ok(), "{}", call);
            }
        }
    }

    #[test]
    fn wide_division_undoes_multiplication(a in any::<i128>(), b in any::<i128>(), shifts in (1..127u32, 1..127u32), rest in any::<u64>()) {
        let (a, b): (i128, i128) = (a >> shifts.0, b >> shifts.1 | 1);
        let rest = i128::from(rest) % b.abs() * if (a < 0) == (b < 0) { 1 } else { -1 };
        let (quotient, remainder) = Wide::new(a).times(b).unwrap().plus(Wide::new(rest)).unwrap().divided(Wide::new(b)).unwrap();
        prop_assert_eq!((quotient.narrow(), remainder.narrow()), (Some(a), Some(rest)));
    }
}

const EXTREMES: [&str; 17] = [
    "NULL",
    "0",
    "-1",
    "2147483647",
    "-9223372036854775808",
    "9223372036854775807",
    "99999999999999999999999999999999999999",
    "-0.99999999999999999999999999999999999999",
    "1e308",
    "float('NaN')",
    "''",
    "'é'",
    "'week'",
    "X'FF'",
    "DATE '-5877641-06-23'",
    "timestamp_micros(-9223372036854775808)",
    "timestamp_micros(9223372036854775807)",
];
