//! A table's own expressions. The expected values are those of Spark 4.1.1.

use super::*;
use crate::base::budget::{Budget, Charge};
use crate::expr::Predicate;
use crate::expr::spell::{Role, spell};

const COLUMNS: &str = "i int, f float, p decimal(10,2), w decimal(38,0), s string, d date, e date, t timestamp";

fn sample() -> Row {
    row(&schema(COLUMNS), &["7", "3.3", "1", "1", "'2.5'", "'2024-01-31'", "'2024-03-01'", "'2024-01-31 12:00'"])
}

fn charge() -> Charge {
    Charge::new(&Budget::default())
}

fn stored_value(text: &str) -> Result<String> {
    let row = sample();
    let bound = Bound::stored(&format!("CAST({text} AS string)"), row.schema(), &DataType::String, &mut charge())?;
    Ok(bound.eval_row(&row)?.as_str().unwrap_or("null").to_owned())
}

#[test]
fn stored_text_has_the_value_that_spark_gives_it() {
    let table = "f >= 3.3 => false
        f IN (3.3, 1) => false
        9007199254740993L = 9007199254740992D => true
        d = '2024-01-31 12:00' => true
        w > 0.5 => false
        p / 3L => 0.333333
        p / CAST(3 AS int) => 0.3333333333333
        CAST(e - d AS int) => 30
        CAST(0.1F AS decimal(20,15)) => 0.100000001490116
        round(1.15F, 1) => 1.1
        pow(1, double('NaN')) => NaN
        log2(10) => 3.3219280948873626
        log10(1000) => 3.0
        +'1' => 1.0
        r'a''b' => ab
        pmod(-2147483647, -2147483648) => 1
        unix_timestamp(TIMESTAMP '1969-12-31 23:59:59.5') => 0
        TRY_CAST(array('1', 'x') AS array<int>) => [1, null]
        TRY_CAST('1.5F' AS double) => 1.5
        TRY_CAST('2024-01-31 junk' AS date) => 2024-01-31
        TRY_CAST('2024-01-31t12:00' AS timestamp) => null
        TRY_CAST('2024-01-31 12:30:00 GMT+2' AS timestamp) => 2024-01-31 10:30:00
        trunc(d, 'years') => null
        to_date(d, 'yyyy-dd-MM') => 2024-01-31
        to_date(t, 'yyyy-MM-dd') => 2024-01-31
        to_timestamp(t, 'yyyy-MM-dd') => 2024-01-31 12:00:00
        timestampadd(MONTH, 1, d) => 2024-02-29 00:00:00";
    for (text, expected) in cases(table) {
        assert_eq!(stored_value(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn stored_text_is_refused_rather_than_given_another_value() {
    let table = "CAST(e - d AS string) => `date - date`
        CAST((e - d) / 2 AS int) => `date - date`
        '2024-01-31' + INTERVAL 1 DAY => a string plus an interval
        s / 2 => cannot be cast to long
        TRY_CAST('2024-01-31 12:30:00 BST' AS timestamp) => cannot be cast
        123456789F => version of Java
        1e23D => version of Java";
    for (text, expected) in cases(table) {
        let message = stored_value(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_rule_that_only_the_first_release_could_run_keeps_its_meaning() {
    for text in [
        "e <= d + interval('30', 'days')",
        "e = string(d) + interval(30, 'dd')",
        "e - d = 30",
        "i < '7.5'",
        "long(f) = 3",
        "greatest(i, '3') = 7",
    ] {
        let (predicate, _) = Predicate::stored(text, &schema(COLUMNS), &mut charge()).unwrap();
        assert!(predicate.is_true(&sample(), &budget()).unwrap(), "{text}");
    }
}

#[test]
fn a_condition_is_stored_in_the_spelling_that_keeps_its_meaning() {
    let table = r"i > 0 AND f > 0 AND d >= '2024-01-01' => i > 0 AND f > 0 AND d >= '2024-01-01'
        f >= 3.3 => f >= 3.3F
        i < '7.5' => i < 7.5
        w > 0.5 => w > 0BD
        p / 3L < 1 => p / 3L < 1
        d < '2024-01-31 12:00' => d < TIMESTAMP '2024-01-31T12:00:00Z'
        e - d = 30 => datediff(e, d) = 30
        e <= d + INTERVAL '30 days' => e <= d + INTERVAL 30 DAY
        e < d + INTERVAL 1 quarter => e < d + INTERVAL 3 MONTH
        t < now() - INTERVAL 1 week => t < now() - INTERVAL 7 DAY
        s / 2 > 1 => CAST(s AS double) / 2 > 1
        s <> '${x}' => s <> '\u0024{x}'";
    let columns = schema(COLUMNS);
    for (text, expected) in cases(table) {
        assert_eq!(spell(text, &columns, Role::Condition, &mut charge()).unwrap(), expected);
        assert_eq!(spell(expected, &columns, Role::Condition, &mut charge()).unwrap(), expected);
        let (predicate, _) = Predicate::stored(expected, &columns, &mut charge()).unwrap();
        assert!(predicate.is_true(&sample(), &budget()).unwrap(), "{text}");
    }
}

#[test]
fn a_computed_column_is_cast_to_its_type() {
    let spelled = |text, role| spell(text, &schema(COLUMNS), role, &mut charge()).unwrap();
    assert_eq!(spelled("i / 2", Role::Generated(&DataType::Integer)), "CAST(i / 2 AS integer)");
    assert_eq!(spelled("year(d)", Role::Generated(&DataType::Integer)), "year(d)");
    assert_eq!(spelled("f > 3.3", Role::Retyped(&DataType::String)), "CAST(f > 3.3 AS string)");
    assert_eq!(spelled("0", Role::Default(&DataType::Long)), "0");
}

#[test]
fn a_spelling_that_repeats_its_operand_cannot_grow_without_bound() {
    let nested = (0..40).fold("i".to_owned(), |inner, _| format!("int({inner} BETWEEN 0 AND 1)"));
    let error = spell(&nested, &schema(COLUMNS), Role::Generated(&DataType::Integer), &mut charge()).unwrap_err();
    assert_eq!(error.kind(), crate::ErrorKind::LimitExceeded);
}

#[test]
fn a_filter_tells_which_of_its_tests_names_no_column() {
    let found = |text| parsed(text).test_without_column().map(Expr::to_string);
    assert_eq!(found(r#"i > 0 AND NOT "a b" IN ('x')"#).unwrap(), "'a b' IN ('x')");
    assert_eq!(found("1 > 0").unwrap(), "1 > 0");
    assert_eq!([found("true"), found("1 = 1 AND s = 'x'")], [None, None]);
}
