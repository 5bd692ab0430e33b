use std::cmp::Reverse;
use std::sync::{Arc, OnceLock};

use picodelta::{Format, Limits, Options, ParquetFile, Scan};

pub const ROWS: i64 = 20_000;

/// A file with the ids from 0, in order.
pub fn numbers(options: Options) -> Scan {
    static FILE: OnceLock<Arc<Vec<u8>>> = OnceLock::new();
    let file = FILE.get_or_init(|| {
        let list = |count: i64| (0..count).map(|number| number.to_string()).collect::<Vec<_>>().join(",");
        let pairs = format!("SELECT explode(array({})) AS a, explode(array({})) AS b", list(ROWS / 100), list(100));
        let query = format!("SELECT 100L * a + b AS id, 'row ' || id AS label FROM ({pairs})");
        let mut file = Vec::new();
        Scan::from_sql(&query, Options::new()).unwrap().write_to(&mut file, Format::Parquet).unwrap();
        Arc::new(file)
    });
    ParquetFile::from_reader(file.clone(), options).unwrap().scan()
}

fn ids(options: &Options, order: &str) -> Vec<i64> {
    let query = numbers(options.clone()).sql(&format!("SELECT id, repeat(label, 9) FROM t ORDER BY {order}")).unwrap();
    let mut text = Vec::new();
    query.write_to(&mut text, Format::Tsv).unwrap();
    let id = |line: &str| {
        let (id, labels) = line.split_once('\t').unwrap();
        assert_eq!(labels, format!("row {id}").repeat(9));
        id.parse().unwrap()
    };
    String::from_utf8(text).unwrap().lines().skip(1).map(id).collect()
}

/// The standard library's sort, which is stable too.
fn sorted_by<K: Ord>(key: impl Fn(i64) -> K) -> Vec<i64> {
    let mut ids: Vec<i64> = (0..ROWS).collect();
    ids.sort_by_cached_key(|id| key(*id));
    ids
}

#[test]
fn a_sort_is_stable_with_any_threads_and_memory() {
    let mut tight = Limits::default();
    tight.memory = 6 << 20;
    for options in [Options::new().threads(8), Options::new().threads(8).limits(tight)] {
        assert_eq!(ids(&options, "id % 3 DESC"), sorted_by(|id| Reverse(id % 3)));
        assert_eq!(ids(&options, "id DESC"), sorted_by(Reverse));
        let long_ties = "repeat('x', 150) || (id * 7919 % 1009) DESC";
        assert_eq!(ids(&options, long_ties), sorted_by(|id| Reverse((id * 7919 % 1009).to_string())));
        for limit in [1, 100, 9000] {
            let top = |order: &str| ids(&options, &format!("{order} LIMIT {limit} OFFSET 2"));
            assert_eq!(top("id * 7919 % 1009"), sorted_by(|id| id * 7919 % 1009)[2..limit + 2]);
            assert_eq!(
                top("nullif(int(id % 5), 3) DESC NULLS FIRST"),
                sorted_by(|id| (id % 5 != 3, -(id % 5)))[2..limit + 2]
            );
        }
    }
}

#[test]
fn binary_values_and_wide_decimals_sort_by_value() {
    let sorted = |values: &str| {
        let query = format!("SELECT pos FROM (SELECT posexplode(array({values}))) ORDER BY col, pos DESC");
        super::text(&Scan::from_sql(&query, Options::new()).unwrap())
    };
    let in_order = "pos | 0 | 1 | 2 | 3 | 4 | 5";
    assert_eq!(sorted("X'', X'00', X'0000', X'0001', X'01', X'FF'"), in_order);
    assert_eq!(sorted("-1e30BD, -1BD, 0BD, 0.5BD, 18446744073709551616BD, 1e30BD"), in_order);
    assert_eq!(sorted("array(), array(NULL), array(''), array('', ''), array('\\0'), array('a')"), in_order);
    assert_eq!(sorted("0d, -0d"), "pos | 1 | 0");
}
