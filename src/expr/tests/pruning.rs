//! Tests of what bounds prove about a condition.

use super::*;
use crate::expr::Predicate;
use crate::value::bounds::Bounds;

fn predicate(text: &str) -> (Predicate, Schema) {
    let schema =
        schema("n long, holes long, empty long, x double, s string, cut string, ts timestamp, p int, q string");
    (Predicate::new(&parsed(text), &schema).unwrap(), schema)
}

fn bounds(schema: &Schema, position: usize) -> Bounds {
    let field = &schema.fields()[position];
    let end = |text| Some(value(text, field.data_type()));
    let range = |min, max| Bounds { min: end(min), max: end(max), has_no_nulls: true, ..Bounds::default() };
    match field.name() {
        "n" | "x" => range("10", "20"),
        "holes" => Bounds { has_no_nulls: false, ..range("10", "20") },
        "empty" => Bounds { has_only_nulls: true, ..Bounds::default() },
        "s" => range("'mango'", "'melon'"),
        "cut" => Bounds { max_is_prefix: true, ..range("'ma'", "'me'") },
        "ts" => range("'2024-03-01 10:00'", "'2024-03-02 10:00'"),
        "p" => Bounds::constant(0.into()),
        _ => Bounds::constant(Value::Null),
    }
}

#[test]
fn bounds_settle_what_they_can_and_no_more() {
    let table = "n = 9 => NoRows
        n = 10 => Unknown
        9.5 < n => Unknown
        NOT 9.5 < n => NoRows
        NOT n <= 20 => NoRows
        holes > 9 => Unknown
        holes > 9 OR n > 9 => Unknown
        p = 0 OR n > 9 => AllRows
        NOT holes > 9 => NoRows
        (holes > 9) IS FALSE => NoRows
        holes <=> 9 => NoRows
        n IS NULL => NoRows
        empty IS NULL => Unknown
        empty IS NOT NULL => NoRows
        empty <> 1 => NoRows
        n IN (9, 21) => NoRows
        n NOT IN (9, 21) => Unknown
        n NOT IN (9, NULL) => NoRows
        n BETWEEN 10 AND 20 => Unknown
        n NOT BETWEEN 10 AND 20 => NoRows
        x > 20 => Unknown
        x = 21 => NoRows
        x < 10 => NoRows
        x IN (1, 'NaN') => Unknown
        s LIKE 'n%' => NoRows
        s LIKE 'l_%' => NoRows
        s LIKE 'm%' => Unknown
        s NOT LIKE 'm%' => NoRows
        s LIKE 'm%o' => Unknown
        startswith(s, 'melons') => NoRows
        startswith(cut, 'melons') => Unknown
        cut > 'mez' => Unknown
        cut >= 'mf' => NoRows
        to_date(ts) = '2024-03-03' => NoRows
        year(ts) NOT BETWEEN 2024 AND 2025 => NoRows
        month(ts) = 3 => Unknown
        n < p => NoRows
        concat(p, coalesce(q, 'x')) LIKE '%x' => AllRows
        upper(q) = 'A' => NoRows
        p <> 0 AND 1 / p > 0 => NoRows
        1 / p > 0 AND n = 9 => Unknown";
    for (text, expected) in cases(table) {
        let (predicate, schema) = predicate(text);
        assert_eq!(format!("{:?}", predicate.verdict(&mut |path| bounds(&schema, path[0]))), expected, "{text}");
    }
}

#[test]
fn statistics_help_only_with_columns_against_constants() {
    let table = "n = 1 => true
        n IS NOT NULL => true
        n = 1 AND n % 2 = 0 => true
        n = 1 OR n % 2 = 0 => false
        NOT (n = 1 OR n % 2 = 0) => true
        year(ts) BETWEEN 1 AND 2 => true
        month(ts) BETWEEN 1 AND 2 => false
        s LIKE 'a%' => true
        s LIKE '%a' => false
        n < holes => false";
    for (text, expected) in cases(table) {
        assert_eq!(predicate(text).0.can_prune_with_statistics().to_string(), expected, "{text}");
    }
}
