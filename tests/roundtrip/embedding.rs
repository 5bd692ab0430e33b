//! What a program that embeds the library relies on.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use picodelta::*;

/// A table in memory with the rows of some JSON Lines.
fn table(schema: &str, partition_by: &[&str], rows: &str) -> Snapshot {
    let storage = Arc::new(MemoryStorage::new());
    let new = NewTable::new(schema.parse().unwrap()).partition_by(partition_by.iter().copied());
    let mut txn = new.begin_in(storage.clone()).unwrap();
    txn.append(Input::bytes("rows.jsonl", rows.into())).unwrap();
    txn.commit().unwrap();
    Table::with_storage(storage, Options::new()).unwrap().snapshot().unwrap()
}

#[test]
fn types_cross_threads_as_the_crate_says() {
    fn shared<T: Send + Sync>() {}
    fn sent<T: Send>() {}
    shared::<(Table, Snapshot, Scan, Plan, ScanFile, Batch, Row, ParquetFile, Options, Error, Expr)>();
    sent::<(Transaction, Input, Rows, Batches)>();
}

#[test]
fn dates_timestamps_variants_and_elements_have_accessors() {
    let text = r#"{"d":"1970-01-03","t":"1970-01-01T00:00:01Z","n":"1970-01-01T00:00:02","v":[1],"l":[5,6]}"#;
    let schema = "d date, t timestamp, n timestamp_ntz, v variant, l array<int>";
    let rows = format!("{}\n{text}\n{text}", r#"{"l":[4]}"#);
    let batch = table(schema, &[], &rows).scan().batches().unwrap().next().unwrap().unwrap();
    let row = batch.rows().nth(1).unwrap();
    let owned = row.to_row();
    assert_eq!([row.at(0).as_date(), owned[0].as_date(), owned[1].as_date()], [Some(2), Some(2), None]);
    let micros = [None, Some(1_000_000), Some(2_000_000)];
    assert_eq!([0, 1, 2].map(|at| row.at(at).as_timestamp()), micros);
    assert_eq!([0, 1, 2].map(|at| owned[at].as_timestamp()), micros);
    assert_eq!(row.at(3).as_variant().unwrap().to_string(), "[1]");
    assert_eq!(owned[3].as_variant().unwrap().to_string(), "[1]");
    let items = row.at(4).as_array().unwrap();
    assert_eq!(
        [0, 1, 2, usize::MAX].map(|at| items.get(at).and_then(ValueRef::as_i64)),
        [Some(5), Some(6), None, None]
    );
}

#[test]
fn a_borrowed_value_displays_as_an_owned_one_at_every_precision() {
    let long = "é\\n😀".repeat(30);
    let maps =
        format!(r#"{{"a":{{"{long}":[1.5,null]}},"b":[{{"key":1,"value":"{long}"}},{{"key":2,"value":null}}]}}"#);
    let maps = table("a map<string, array<double>>, b map<int, string>", &[], &maps).scan();
    let large = format!(r#"{{"s":"{long}","b":"{}","v":{{"{long}":["{long}",1.25],"z":2}}}}"#, "AAEC".repeat(40));
    let large = table("s string, b binary, v variant", &[], &large).scan();
    let files = ["fixtures/parquet/split.parquet", "fixtures/variant.parquet"];
    for scan in files.map(|path| ParquetFile::open(path).unwrap().scan()).into_iter().chain([maps, large]) {
        for batch in scan.batches().unwrap().map(Result::unwrap) {
            // Without its type, an owned map that is empty cannot tell which brackets it has.
            let is_known = |value: &ValueRef| value.as_map().is_none_or(|map| map.iter().len() > 0);
            for value in batch.rows().flat_map(RowRef::values).filter(is_known) {
                let owned = value.to_value();
                assert_eq!(format!("{value:>9}"), format!("{owned:>9}"));
                (0..60).for_each(|most| assert_eq!(format!("{value:.most$}"), format!("{owned:.most$}")));
            }
        }
    }
}

#[test]
fn a_producer_that_fails_ends_the_write_with_its_error() {
    let snapshot = table("id long", &[], "");
    let row = |id: i64| Row::new(snapshot.schema(), [id.into()]);
    for good_rows in [0, 5000] {
        for txn in [snapshot.begin().unwrap(), snapshot.begin().unwrap().merge_schema()].iter_mut() {
            let rows = (0..good_rows).map(row).chain([Err(Error::new(ErrorKind::Io, "the line went dead"))]);
            let error = txn.append(Source::try_rows(rows)).unwrap_err();
            assert!(error.kind() == ErrorKind::Io && error.to_string().contains("the line went dead"), "{error}");
        }
    }
    let mut txn = snapshot.begin().unwrap();
    txn.append(Source::try_rows((0..3).map(row))).unwrap();
    let report = txn.commit().unwrap();
    assert_eq!((report.version, report.rows_added), (1, 3));
}

#[test]
fn a_snapshot_tells_how_far_an_application_has_come() {
    let before = table("id long", &[], "");
    let mut txn = before.begin().unwrap().with_app_version("loader", 41).unwrap();
    txn.append([Row::new(before.schema(), [1.into()]).unwrap()]).unwrap();
    txn.commit().unwrap();
    let after = before.refresh().unwrap();
    let reached = [before.app_version("loader"), after.app_version("loader"), after.app_version("other")];
    assert_eq!(reached.map(Result::unwrap), [None, Some(41), None]);
}

#[test]
fn a_listing_has_sizes_and_times_and_stops_at_an_error() {
    let local = local_storage("fixtures").unwrap();
    let memory = Arc::new(MemoryStorage::new());
    let found = std::fs::metadata("fixtures/sales.jsonl").unwrap();
    let mut met = 0;
    let listed = local.list("", "", &mut |entry| {
        match entry.name() {
            "sales" => assert_eq!((entry.size()?, entry.modified()?), (None, None)),
            "sales.jsonl" => {
                assert_eq!(entry.size()?, Some(found.len()));
                let lost = found.modified()?.duration_since(entry.modified()?.unwrap()).unwrap();
                assert!(lost < Duration::from_millis(1));
            }
            _ => return Ok(()),
        }
        met += 1;
        Ok(())
    });
    assert_eq!((listed.unwrap(), met), ((), 2));
    let early = UNIX_EPOCH - Duration::from_secs(5);
    assert_eq!(Entry::file("a", 1, early).modified().unwrap(), Some(early));

    ["a", "b"].iter().for_each(|name| memory.put_if_absent(name, b"").unwrap());
    for storage in [local, memory] {
        let mut visits = 0;
        let stopped = storage.list("", "", &mut |_| {
            visits += 1;
            Err(Error::new(ErrorKind::Conflict, "enough"))
        });
        assert_eq!((stopped.unwrap_err().to_string(), visits), ("enough".to_owned(), 1));
    }
}

#[cfg(unix)]
#[test]
fn other_options_decide_anew_whether_a_link_may_leave_the_table() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("embedding-{}", std::process::id()));
    let mut txn = NewTable::inferred().partition_by(["p"]).begin(folder.join("t")).unwrap();
    txn.append(Input::bytes("rows.jsonl", r#"{"id":1,"p":2}"#.into())).unwrap();
    txn.commit().unwrap();
    std::fs::rename(folder.join("t/p=2"), folder.join("outside")).unwrap();
    std::os::unix::fs::symlink(folder.join("outside"), folder.join("t/p=2")).unwrap();

    let read = |snapshot: &Snapshot| snapshot.scan().write_to(Vec::new(), Format::Csv).map_err(|error| error.kind());
    let allowing = Options::new().allow_external_paths(true);
    let free = Table::with_storage(local_storage(folder.join("t")).unwrap(), allowing.clone()).unwrap();
    let free = free.snapshot().unwrap();
    let confined = free.with_options(Options::new());
    let outcomes = [&free, &confined, &confined.with_options(allowing)].map(read);
    assert_eq!(outcomes, [Ok(1), Err(ErrorKind::LimitExceeded), Ok(1)]);
    std::fs::remove_dir_all(folder).unwrap();
}

#[test]
fn a_scan_refuses_a_file_with_other_partition_columns() {
    let by = |columns: &[&str]| table("id long, a long, b long", columns, r#"{"id":1,"a":2,"b":3}"#).scan();
    let plan = by(&["a", "b"]).plan().unwrap();
    for other in [by(&["b", "a"]), by(&["a"]), by(&[])] {
        assert_eq!(other.file(&plan.files()[0]).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}

#[cfg(feature = "s3")]
#[test]
fn a_cancel_ends_the_retries_of_a_store_built_in_code() {
    use std::io::{BufRead, BufReader, Write};

    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", server.local_addr().unwrap());
    let cancel = Cancel::new();
    let options = Options::new().cancel_with(cancel.clone());
    let builder = S3Storage::builder("s3://lake/t").endpoint(endpoint).allow_http(true).attempts(2);
    let storage = builder.credentials(S3Credentials::new("key", "secret")).options(options).build().unwrap();
    let refusing = std::thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        cancel.cancel();
        stream.write_all(b"HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n").unwrap();
    });
    assert_eq!(storage.open("a").err().map(|error| error.kind()), Some(ErrorKind::Cancelled));
    refusing.join().unwrap();
}
