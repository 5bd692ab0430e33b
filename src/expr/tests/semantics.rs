//! Expected values follow Spark SQL's reference in ANSI mode, in the UTC time zone.

use super::*;
use crate::ErrorKind;
use crate::expr::Predicate;

fn sample() -> Row {
    let schema = schema(
        "i int, big long, nothing int, f float, x double, price decimal(10,2), s string, d date, ts timestamp,
         geo struct<lat: double, inner: struct<n: int>>, tags array<string>, m map<string, int>, `a.b` int, year string",
    );
    let values = [
        "7",
        "9007199254740993",
        "NULL",
        "3.3",
        "'NaN'",
        "12.50",
        "'Größe'",
        "'2024-02-29'",
        "'2024-02-29 13:04:05.678'",
        "named_struct('LAT', 1.5)",
        "array('a', NULL, 'c')",
        "map('k', 1)",
        "2",
        "'2021'",
    ];
    row(&schema, &values)
}

/// Each line gives the value as it prints, perhaps with ` :: type`, or `! ` and a part of the error.
fn check(table: &str) {
    let row = sample();
    let wrong: Vec<String> = cases(table)
        .filter_map(|(text, expected)| {
            let found = match evaluate(text, &row) {
                Ok((value, data_type)) if expected.contains(" :: ") => format!("{value} :: {data_type}"),
                Ok((value, _)) => value.to_string(),
                Err(error) => {
                    let is_expected = expected.strip_prefix("! ").is_some_and(|part| error.to_string().contains(part));
                    if is_expected && error.kind() == ErrorKind::InvalidInput {
                        return None;
                    }
                    error.to_string()
                }
            };
            (found != expected).then(|| format!("{text}: expected {expected}, found {found}"))
        })
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn logic_has_three_values() {
    check(
        "nothing > 1 AND false => false
         nothing > 1 AND true => null
         nothing > 1 OR true => true
         nothing > 1 OR false => null
         NOT nothing > 1 => null
         !(i = 7) => false
         NULL = NULL => null
         nothing <=> NULL => true
         nothing <=> i => false
         i IS DISTINCT FROM nothing => true
         i IS NOT DISTINCT FROM 7 => true
         (nothing > 1) IS TRUE => false
         (nothing > 1) IS NOT FALSE => true
         nothing > 1 IS UNKNOWN => true
         i IN (7, NULL) => true
         i IN (1, NULL) => null
         i NOT IN (1, 2) => true
         i IN (nothing, i) => true
         nothing IN (1) => null
         i BETWEEN 7 AND 7 => true
         i + 1 NOT BETWEEN nothing AND 3 => true
         i = 7 OR 1 / (i - 7) > 0 => true
         i AND true => ! must be a boolean",
    );
}

#[test]
fn a_literal_takes_the_type_of_its_column_without_loss() {
    check(
        "big = 9007199254740993 => true
         big = 9007199254740992 => false
         big = '9007199254740993' => true
         big > 9007199254740992.5 => true
         big > 9007199254740992e0 => true
         big < 1e300 => true
         i = 7.0 => true
         i = 7.5 => false
         i < '7.5' => true
         i IN (7.5, 1e300, '7') => true
         f = 3.3 => true
         f = 3.3D => true
         f = 3.30000001 => false
         price = 12.5D => true
         price < 12.501 => true
         x = 'NaN' => true
         x > 'Infinity' => true
         0.0D = -0.0D => true
         d = '2024-02-29' => true
         d < '2024-02-29 00:00:01' => true
         '2024-02' < d => true
         ts > d => true
         ts = '2024-02-29T14:04:05.678+01:00' => true
         ts < '2024-02-29 13:04:05.678000001' => true
         year > 2020 => true
         '😀' > '～' => true
         array(1, NULL) < array(1, 0) => true
         i = 'seven' => ! \"seven\" cannot be cast to integer
         s = 1 => ! \"Größe\" cannot be cast to long
         d = 5 => ! date cannot be compared with integer
         i = true => ! cannot be compared
         m = m => ! cannot be compared",
    );
}

#[test]
fn arithmetic_refuses_overflow_and_division_by_zero() {
    check(
        "1 + 2 * 3 - 4 => 3 :: integer
         i / 2 => 3.5 :: double
         -i DIV 2 => -3 :: long
         -7 % 3 => -1
         pmod(-7, 3) => 2
         pmod(-7, -3) => -1
         mod(7.5D, 2) => 1.5
         1Y + 1S => 2 :: short
         f + f => 6.6 :: float
         1F + 1 => 2.0 :: double
         year + 1 => 2022 :: long
         i + NULL => null
         nothing / 0 => null
         -9223372036854775808 % -1 => 0 :: long
         2147483647 + i => ! overflows the type integer
         127Y + 1Y => ! overflows the type byte
         -(-2147483648) => ! overflows
         abs(-9223372036854775808) => ! overflows
         -9223372036854775808 DIV -1 => ! overflows
         i / 0 => ! division by zero
         x % 0 => ! division by zero
         price / 0.0 => ! division by zero
         x DIV 2 => ! does not apply
         if(i > 0, 1, 1 / 0) => 1.0
         d + 1 => 2024-03-01
         d - DATE '2024-01-01' => 59
         d - INTERVAL 1 YEAR => 2023-02-28 :: date
         INTERVAL '36 hours' + d => 2024-03-01T12:00:00Z
         ts + INTERVAL '-1' DAY => 2024-02-28T13:04:05.678Z",
    );
}

#[test]
fn decimals_have_the_result_types_of_spark() {
    check(
        "price + 1 => 13.50 :: decimal(11,2)
         price + i => 19.50 :: decimal(13,2)
         price * price => 156.2500 :: decimal(21,4)
         price / 3 => 4.166667 :: decimal(14,6)
         1.0 / 3.0 => 0.333333 :: decimal(8,6)
         -2 / 3.0 => -0.666667
         price % 5 => 2.50 :: decimal(3,2)
         pmod(-price, 5) => 2.50
         price DIV 0.3 => 41 :: long
         price * 2D => 25.0 :: double
         CAST(1.5 AS decimal(38,18)) * CAST(2.25 AS decimal(38,18)) => 3.375000 :: decimal(38,6)
         CAST(1e15 AS decimal(38,18)) * CAST(-1e15 AS decimal(38,18)) => -1000000000000000000000000000000.000000
         CAST(2e19 AS decimal(38,18)) / CAST(3 AS decimal(38,18)) => 6666666666666666666.666667 :: decimal(38,6)
         CAST(1e30 AS decimal(38,0)) - CAST(0.25 AS decimal(38,38)) => 999999999999999999999999999999.750000
         99999999999999999999999999999999999999 + 1 => ! overflows the type decimal(38,0)
         coalesce(price, i) => 12.50 :: decimal(12,2)
         round(price, 0) => 13 :: decimal(9,0)
         round(-1250.0, -2) => -1300
         floor(-0.1) => -1 :: decimal(1,0)
         ceil(price) => 13 :: decimal(9,0)",
    );
}

#[test]
fn casts_follow_ansi_rules() {
    check(
        "CAST(-1.9 AS int) => -1
         CAST(1.9D AS tinyint) => 1
         CAST(' 12 ' AS long) => 12
         CAST(2.345 AS decimal(3,2)) => 2.35
         CAST(1e-50 AS decimal(3,2)) => 0.00
         CAST('-1.005e1' AS decimal(3,1)) => -10.1
         CAST('Yes' AS boolean) => true
         CAST(true AS decimal(2,1)) => 1.0
         CAST(0.0 AS boolean) => false
         CAST('-inf' AS double) => -Infinity
         CAST(ts AS date) => 2024-02-29
         CAST(TIMESTAMP '1969-12-31 23:59:59.5' AS date) => 1969-12-31
         CAST('2024-01-31T23:00:00-05:00' AS date) => 2024-01-31
         CAST('2024-01-31T23:00:00-05:00' AS timestamp_ntz) => 2024-01-31T23:00:00
         CAST(TIMESTAMP '1970-01-01 00:01:00.5' AS long) => 60
         CAST(1.5 AS timestamp) => 1970-01-01T00:00:01.500Z
         CAST(TIMESTAMP '2024-01-31 12:00:00.120' AS string) => 2024-01-31 12:00:00.12
         string(1e7) || ' ' || string(0.00012D) || ' ' || string(-123.0D) => 1.0E7 1.2E-4 -123.0
         CAST(tags AS string) => [a, null, c]
         CAST(m AS string) => {k -> 1}
         CAST(X'C3A9' AS string) => é
         CAST(array('1') AS array<int>) => [1]
         CAST(named_struct('a', 1) AS struct<b: string>) => {\"b\":\"1\"}
         CAST(parse_json('12') AS int) + 1 => 13
         parse_json('{\"a\": [1]}') => {\"a\":[1]} :: variant
         i::string => 7 :: string
         TRY_CAST(s AS int) => null
         CAST('1.5' AS int) => ! cannot be cast
         CAST(128 AS byte) => ! cannot be cast
         CAST(x AS long) => ! cannot be cast
         CAST(10 AS decimal(2,1)) => ! cannot be cast
         CAST('2023-02-29' AS date) => ! cannot be cast
         TRY_CAST(d AS int) => ! the type date cannot be cast to integer",
    );
}

#[test]
fn like_matches_whole_characters() {
    check(
        r"s LIKE 'Gr__e' => true
          s LIKE 'G%ö%e' => true
          s LIKE '%_ß_' => true
          s LIKE '%r_ß%' => true
          s LIKE 'gr%' => false
          s ILIKE 'gRÖ%' => true
          s NOT LIKE 'Gr' => true
          s LIKE s => true
          'a' LIKE 'a%a' => false
          '' LIKE '%%' => true
          '' LIKE '_' => false
          'a%' LIKE 'a\%' => true
          'ab' LIKE 'a\_' => false
          'a_' LIKE 'a/_' ESCAPE '/' => true
          'a\nb' LIKE 'a_b' => true
          s LIKE NULL => null
          s LIKE 'a\\' => ! must precede",
    );
}

#[test]
fn string_functions_count_characters() {
    check(
        "upper(s) || lower('É') => GRÖSSEé
         length(s) * 10 + octet_length(s) => 57
         length(X'0102') => 2
         substring('Spark SQL', 5) => k SQL
         substr('Spark SQL', -3) => SQL
         substring('Spark SQL' FROM 5 FOR 1) => k
         substring(s, 0, 3) => Grö
         substring('abc', -5, 3) => a
         left(s, 3) || right(s, 2) || left(s, -1) || right(s, 0) => Größe
         '[' || trim('  a\\t ') || ltrim(' b ') || rtrim(' c ') || ']' => [a\tb  c]
         trim(BOTH 'SL' FROM 'SSparkSQLS') => parkSQ
         trim(LEADING 'SL' FROM 'SSparkSQLS') => parkSQLS
         concat('a', i, NULL) => null
         concat(X'01', X'02') => AQI= :: binary
         concat_ws('-', 'x', NULL, tags) => x-a-c
         replace('ABCabc', 'abc', 'DEF') || replace('ab', 'b') || replace('c', '', 'x') => ABCDEFac
         lpad('hi', 5, '?!') || rpad('hi', 1, '?') || lpad(i, 2, '0') => ?!?hih07
         instr(s, 'ß') * 10 + instr(s, 'z') => 40
         startswith(s, 'Gr') AND endswith(s, 'ße') AND contains(s, 'ö') AND NOT contains(s, '%') => true
         contains(s, s) => true
         repeat('ab', 2) || reverse(s) => ababeßörG
         lower(tags) => ! lower: expected a string",
    );
}

#[test]
fn date_functions_work_in_utc() {
    check(
        "concat_ws(' ', year(ts), quarter(d), month(d), day(ts), dayofyear(d), dayofweek(d), weekday(d)) => 2024 1 2 29 60 5 3
         concat_ws(' ', hour(ts), minute(ts), second(ts), hour(d), hour('1969-12-31 23:00:00')) => 13 4 5 0 23
         weekofyear('2021-01-03') => 53
         EXTRACT(SECOND FROM ts) => 5.678000 :: decimal(8,6)
         extract(doy FROM d) => 60
         date(ts) = to_date('2024-02-29 04:17:52') => true
         to_date('31/Dec/16', 'dd/MMM/yy') => 2016-12-31
         to_timestamp('20161231 0:12:00.5', 'yyyyMMdd H:mm:ss.SSS') => 2016-12-31T00:12:00.500Z
         to_date('2016-13-01', 'yyyy-MM-dd') => ! does not fit the pattern
         date_trunc('HOUR', ts) => 2024-02-29T13:00:00Z
         date_trunc('quarter', d) => 2024-01-01T00:00:00Z
         trunc('2019-08-04', 'week') => 2019-07-29
         trunc(d, 'day') => null
         date_format(ts, 'yyyy-MM-dd-HH') => 2024-02-29-13
         date_format(ts, \"EEE, d MMMM yy 'at' h:mm:ss.SS a, 'o''clock'\") => Thu, 29 February 24 at 1:04:05.67 PM, o'clock
         date_format(ts, 'YYYY') => ! `YYYY` in a datetime pattern
         date_add(d, 1) => 2024-03-01
         date_sub('2016-07-30', 1) => 2016-07-29
         datediff('2009-07-30', '2009-07-31') => -1
         add_months('2016-08-31', 1) => 2016-09-30
         last_day(make_date(2023, 2, 1)) => 2023-02-28
         unix_timestamp(timestamp_millis(1500)) => 1
         date_add(d, 2147483647) => ! overflows
         current_date = to_date(now()) AND current_timestamp() = now() AND year(now()) > 2024 => true",
    );
}

#[test]
fn other_functions_match_their_reference() {
    check(
        "round(2.5D) + round(-2.5D) * 10 => -27.0
         round(2.675D, 2) => 2.68
         round(x, 2) => NaN
         round(1e300, 2) = 1e300 => true
         round(25, -1) => 30 :: integer
         round(2147483647, -1) => ! overflows
         floor(-0.5D) => -1 :: long
         pow(2, 3) + sqrt(4) + sign(-40) + abs(-1) => 10.0
         ln(0) => null
         greatest(1, NULL, 2.5) => 2.5
         least(x, 1) => 1.0
         coalesce(nothing, NULL, i) + nvl(nothing, 1) + ifnull(2, 3) + nvl2(nothing, 100, 0) => 10
         nullif(i + 0, 7) => null
         nullif(i, nothing) => 7
         isnan(x) AND NOT isnan(nothing) AND isnull(nothing) AND isnotnull(i) => true
         CASE WHEN nothing > 0 THEN 'a' WHEN i > 0 THEN 'b' END => b
         CASE i % 2 WHEN 0 THEN 'even' END => null
         CASE WHEN true THEN d ELSE 1 END => ! no common type
         lower() => ! must be 1, not 0
         sha3(s) => ! the function `sha3`
         uper(s) => ! did you mean `upper`?",
    );
}

#[test]
fn nested_values_are_reached_by_name_index_and_key() {
    check(
        "GEO.Lat => 1.5
         geo . inner . n => null
         geo['lat'] + (geo).lat => 3.0
         `a.b` => 2
         tags[0] || element_at(tags, -1) => ac
         tags[3] => ! outside an array of 3
         element_at(tags, 0) => ! index 1
         try_element_at(tags, 4) => null
         m['k'] + m.k + element_at(m, 'k') => 3
         m['other'] => null
         size(tags) + size(m) => 4
         array_contains(tags, 'c') => true
         array_contains(tags, 'z') => null
         map(1, 2, 1, 3) => ! given twice
         i = 1 AND prize > 2 => ! character 11: there is no column `prize`; did you mean `price`?
         geo.lot => ! in `geo`: there is no column `lot`; did you mean `lat`?
         i.j => ! has no field `j`",
    );
}

#[test]
fn an_assigned_number_must_fit_as_written_but_a_computed_one_is_rounded() {
    let row = sample();
    let assign = |text: &str, to: &str| {
        let bound = Bound::with_type(&parsed(text), row.schema(), &to.parse().unwrap());
        bound.and_then(|bound| bound.eval_row(&row)).map(|value| value.to_string())
    };
    assert_eq!(assign("price / 3", "decimal(10,2)").unwrap(), "4.17");
    assert_eq!(assign("2.0", "long").unwrap(), "2");
    assert!(assign("2.5", "long").unwrap_err().to_string().contains("without loss"));
    assert_eq!(assign("named_struct('b', 1, 'a', 2)", "struct<a: long, b: long>").unwrap(), r#"{"a":2,"b":1}"#);
}

#[test]
fn a_predicate_lists_each_path_once() {
    let row = sample();
    let predicate = Predicate::new(&parsed("geo.inner.n = 1 OR i > 0 AND I < 9"), row.schema()).unwrap();
    assert_eq!(predicate.paths(), [vec![9, 1, 0], vec![0]]);
    assert!(predicate.is_true(&row, &budget()).unwrap());
    assert_eq!(Predicate::new(&parsed("i"), row.schema()).unwrap_err().kind(), ErrorKind::InvalidInput);
}
