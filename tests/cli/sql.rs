use std::fs;

use crate::support::Sandbox;

#[test]
fn a_query_prints_in_any_format_and_to_a_file() {
    let sandbox = Sandbox::with_sales();
    let query = "-- by region\nSELECT region, count(*) AS n FROM 'sales' GROUP BY 1 ORDER BY 1 LIMIT 2;";
    assert_eq!(sandbox.ok(&["sql", query]), "{\"region\":\"apac\",\"n\":3}\n{\"region\":\"eu\",\"n\":4}\n");
    assert!(sandbox.ok(&["sql", query, "--format", "table", "--limit", "1"]).ends_with("\n1 row\n"));
    sandbox.ok(&["sql", query, "--output", "n.csv"]);
    assert_eq!(fs::read_to_string(sandbox.path("n.csv")).unwrap(), "region,n\napac,3\neu,4\n");
    sandbox.ok(&["sql", query, "--output", "n.parquet"]);
    assert_eq!(sandbox.ok(&["sql", "SELECT sum(n) AS n FROM n.parquet"]), "{\"n\":7}\n");
}

#[test]
fn a_query_fails_with_the_usual_exit_codes() {
    let sandbox = Sandbox::with_sales();
    sandbox.fails(&["sql"], 2, &["needs the query"]);
    sandbox.fails(&["sql", "SELECT * FROM 'nothing'"], 3, &["nothing"]);
    sandbox.fails(&["sql", "SELECT * FROM sales VERSION AS OF 9"], 3, &["version 9"]);
    sandbox.fails(&["sql", "SELECT * FROM sales TIMESTAMP AS OF 'noon'"], 4, &["character 37", "no date or time"]);
    sandbox.fails(&["sql", "SELECT prize FROM sales"], 4, &["character 8", "`price`"]);
    sandbox.fails(&["sql", "SELECT * FROM sales a JOIN sales b"], 6, &["join"]);
    sandbox.fails(&["sql", "SELECT explode(tags) FROM sales", "--max-rows", "12"], 7, &["--max-rows"]);
    sandbox.fails(&["sql", "SELECT 1 div (id - 2) FROM sales", "--output", "x.csv"], 4, &["zero"]);
    assert!(!sandbox.path("x.csv").exists());
}

#[test]
#[cfg(unix)]
fn a_short_query_cannot_take_much_memory_or_time() {
    let sandbox = Sandbox::with_sales();
    let nested = |item: &str, levels| {
        (0..levels).fold("SELECT id x FROM 'sales'".to_owned(), |inner, _| format!("SELECT {item} x FROM ({inner})"))
    };
    let filtered = format!("{} WHERE x > 0", nested("x + x", 22));
    assert!(sandbox.capped(16, 1, &["sql", &filtered]).output().unwrap().status.success());
    sandbox.fails(&["sql", &nested("struct(x AS a, x AS b)", 30)], 7, &["a type exceeds"]);
    sandbox.fails(&["sql", &nested("array(array(array(array(x))))", 30)], 7, &["a type exceeds"]);
    let chain = format!("SELECT 1{}", " & 1".repeat(80));
    assert_eq!(sandbox.lines(&["sql", &chain]).len(), 1);
    let quadratic = "SELECT regexp_count(repeat('a', 400000 + id), 'a*b|a') FROM 'sales'";
    sandbox.fails(&["sql", quadratic, "--memory-limit", "16M"], 7, &["--max-expansion"]);
}

#[test]
fn long_values_are_sorted_in_little_more_memory_than_a_scan_takes() {
    let sandbox = Sandbox::new();
    let rows = "SELECT n, repeat(md5(string(n)), 10000) AS s FROM (SELECT explode(sequence(1, 150)) AS n)";
    sandbox.ok(&["sql", rows, "--output", "long.parquet"]);
    let sorted = "SELECT n FROM (SELECT * FROM 'long.parquet' ORDER BY s DESC) WHERE length(s) > 0";
    assert_eq!(sandbox.lines(&["sql", sorted, "--memory-limit", "24M", "--threads", "1"]).len(), 150);
}
