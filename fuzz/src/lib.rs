//! The bodies of the fuzz targets, and the checks that they share.

#[path = "../../tests/common/allocator.rs"]
mod allocator;
#[path = "../../tests/common/craft.rs"]
pub mod craft;
#[path = "../../tests/common/design.rs"]
pub mod design;
#[path = "../../tests/common/excesses.rs"]
pub mod excesses;
#[path = "../../tests/common/files.rs"]
pub mod files;
#[path = "../../tests/common/operations.rs"]
pub mod operations;

pub mod hostile;
pub mod log;
pub mod parquet;
pub mod rows;
pub mod text;

use libfuzzer_sys::arbitrary::{Arbitrary, Unstructured};
use picodelta::{DataType, ErrorKind, Expr, Format, Limits, Options, Result, Row, Scan, Value, col, lit};

const MEMORY_LIMIT: u64 = 32 << 20;
/// For what a target itself keeps: its input, its store, and the rows and text that it compares.
const ALLOWANCE: u64 = 16 << 20;

pub fn within_memory(input: &[u8], target: fn(&[u8])) {
    let ((), peak) = allocator::with_peak(|| target(input));
    assert!(peak <= MEMORY_LIMIT + ALLOWANCE, "{peak} bytes were held under a limit of {MEMORY_LIMIT}");
}

/// Tight limits, so that inputs reach them and each run stays short.
pub fn options() -> Options {
    options_with_memory(MEMORY_LIMIT)
}

fn options_with_memory(memory: u64) -> Options {
    let mut limits = Limits::default();
    limits.memory = memory;
    limits.rows = 20_000;
    limits.decoded_bytes = 8 << 20;
    Options::new().limits(limits).threads(1)
}

/// The next value of an input, which is zero once the input is used up.
fn draw<'a, T: Arbitrary<'a> + Default>(input: &mut Unstructured<'a>) -> T {
    input.arbitrary().unwrap_or_default()
}

fn pick<T: Clone>(input: &mut Unstructured, choices: &[T]) -> T {
    choices[usize::from(draw::<u8>(input)) % choices.len()].clone()
}

pub fn text_of(scan: &Scan, format: Format) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    scan.write_to(&mut text, format).map(|_| text)
}

/// Reads some rows by every route. Any of them may refuse, but those that do not must agree.
fn check_routes(scan: &Scan) -> Option<Vec<Row>> {
    let scan = scan.clone().limit(300);
    let [json, ..] = [Format::JsonLines, Format::ExcelCsv].map(|format| text_of(&scan, format));
    let rows = scan.rows().and_then(Iterator::collect::<Result<Vec<Row>>>);
    for error in [json.as_ref().err(), rows.as_ref().err()].into_iter().flatten() {
        assert!(!error.to_string().contains(char::is_control), "{error:?}");
        assert!(!matches!(error.kind(), ErrorKind::Io | ErrorKind::Cancelled), "{error}");
    }
    let json = json.ok()?;
    let rows = rows.ok()?;
    let mut lines = json.split_inclusive(|byte| *byte == b'\n');
    rows.iter().for_each(|row| assert_eq!(lines.next().map(String::from_utf8_lossy), Some(format!("{row}\n").into())));
    assert_eq!(lines.next(), None);
    Some(rows)
}

/// Filters that meet the first and the last row exactly, in the first few scalar columns.
fn filters_for(rows: &[Row]) -> Vec<Expr> {
    let tests = |row: &Row, at: usize| {
        let column = col(&format!("`{}`", row.schema().fields()[at].name().replace('`', "``")));
        let value = lit(row[at].clone());
        [column.clone().eq(value.clone()), column.clone().gt(value), column.is_null()]
    };
    let is_scalar = |row: &Row, at: usize| {
        !matches!(
            row.schema().fields()[at].data_type(),
            DataType::Struct(_) | DataType::Array { .. } | DataType::Map { .. } | DataType::Variant
        )
    };
    let ends = [rows.first(), rows.last()].into_iter().flatten();
    ends.flat_map(|row| (0..row.values().len()).filter(|&at| is_scalar(row, at)).take(2).flat_map(|at| tests(row, at)))
        .collect()
}

/// For rows whose statistics are honest. `CASE` hides a condition from pruning and from the column-wise route.
fn check_pruning(scan: &Scan, filter: &Expr) {
    let Ok(hidden) = format!("CASE WHEN {filter} THEN true END").parse() else { return };
    let [pruned, plain] =
        [filter.clone(), hidden].map(|filter| text_of(&scan.clone().filter(filter), Format::JsonLines));
    if let (Ok(pruned), Ok(plain)) = (pruned, plain) {
        assert_eq!(String::from_utf8_lossy(&pruned), String::from_utf8_lossy(&plain), "{filter}");
    }
}

/// For rows whose statistics may lie: filters must only not crash.
fn check_untrusted(scan: &Scan) {
    let rows = check_routes(scan).unwrap_or_default();
    let fallback =
        scan.schema().ok().and_then(|schema| Row::new(&schema, schema.fields().iter().map(|_| Value::Null)).ok());
    for filter in filters_for(if rows.is_empty() { fallback.as_slice() } else { &rows }).into_iter().rev().take(4) {
        drop(text_of(&scan.clone().filter(filter).limit(20), Format::Csv));
    }
}
