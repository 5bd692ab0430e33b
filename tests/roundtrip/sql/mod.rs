//! Queries. The expected rows are Spark's: integrations/spark/tests/test_sql.py runs `cases.txt` there.

mod refusals;
mod sorting;

use picodelta::{Format, Options, Scan, Table};

fn sales() -> Scan {
    Table::open("fixtures/sales").unwrap().snapshot().unwrap().scan()
}

/// The header and the rows as CSV, with ` | ` between the lines.
fn text(scan: &Scan) -> String {
    let mut text = Vec::new();
    scan.write_to(&mut text, Format::Csv).unwrap();
    String::from_utf8(text).unwrap().lines().collect::<Vec<_>>().join(" | ")
}

#[test]
fn each_clause_means_what_it_means_in_spark() {
    let sales = sales();
    let lines: Vec<&str> = include_str!("cases.txt").lines().filter(|line| !line.is_empty()).collect();
    let mut wrong = Vec::new();
    for case in lines.chunks(2) {
        let found = sales.sql(case[0]).map_or_else(|error| error.to_string(), |query| text(&query));
        if found != case[1].trim() {
            wrong.push(format!("{}\n    {found}", case[0]));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_query_names_its_path_and_version() {
    let run = |query: &str| text(&Scan::from_sql(query, Options::new()).unwrap());
    assert_eq!(run("SELECT count(*) n FROM 'fixtures/sales';"), "n | 11");
    assert_eq!(run("SELECT count(*) n FROM delta.`fixtures/sales` VERSION AS OF 1 s WHERE s.id > 0"), "n | 12");
    assert_eq!(run("SELECT count(*) n FROM 'fixtures/sales' TIMESTAMP AS OF '2200-01-01'"), "n | 11");
    assert_eq!(run("SELECT count(*) n FROM 'fixtures/parquet/split.parquet' WHERE id < 10"), "n | 10");
    assert_eq!(run("select 1 + 1"), r#""(1 + 1)" | 2"#);
}

#[test]
fn a_repeated_name_gets_a_number() {
    assert_eq!(
        text(&sales().sql("SELECT id, id, ID, 7 AS id_1 FROM t LIMIT 1").unwrap()),
        "id,id_2,ID_3,id_1 | 1,1,1,7"
    );
}

#[test]
fn a_query_is_a_scan_like_any_other() {
    let query = sales().sql("SELECT id * 2 AS twice, store FROM t ORDER BY id DESC LIMIT 4").unwrap();
    assert_eq!(query.count().unwrap(), 4);
    let narrowed = query.select(["store.floor", "twice"]).filter("twice < 24".parse().unwrap()).limit(2);
    assert_eq!(text(&narrowed), r#"store,twice | "{""floor"":1}",22 | "{""floor"":0}",20"#);
    assert_eq!(
        text(&narrowed.sql("SELECT max(twice) AS m, count(*) AS n FROM q WHERE twice < 22").unwrap()),
        "m,n | 20,1"
    );
    assert!(narrowed.sql("SELECT store.city FROM q").is_err());
}

#[test]
fn a_sample_has_about_its_share_and_repeats_with_a_seed() {
    let rows = |threads: usize, sample: &str| {
        let query = format!("SELECT id FROM t TABLESAMPLE {sample}");
        let scan = sorting::numbers(Options::new().threads(threads)).sql(&query).unwrap();
        scan.rows().unwrap().map(|row| row.unwrap()["id"].as_i64().unwrap()).collect::<Vec<_>>()
    };
    // Ten standard deviations on either side of a tenth of the rows.
    assert!((1575..2425).contains(&rows(8, "(10 PERCENT)").len()));
    assert_ne!(rows(1, "(10 PERCENT)"), rows(1, "(10 PERCENT)"));
    let seeded = rows(1, "(BUCKET 1 OUT OF 10) REPEATABLE (7)");
    assert!((1575..2425).contains(&seeded.len()));
    let above: Vec<i64> = seeded.iter().copied().filter(|id| *id > 15_000).collect();
    assert_eq!(rows(8, "(10 PERCENT) REPEATABLE (7) WHERE id > 15000"), above);
    assert_eq!(rows(1, "(100 PERCENT)").len(), sorting::ROWS as usize);
    assert!(rows(1, "(0 PERCENT)").is_empty());
    assert_eq!(rows(8, "(3 ROWS) WHERE id > 0"), [1, 2]);
}
