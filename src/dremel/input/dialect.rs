//! Finds the delimiter and the header of delimited text from its first records.

use std::borrow::Cow;

use super::chunk::Place;
use super::convention::unguarded;
use super::encoding::{Repertoire, to_utf8};
use super::hints::InputFormat;
use super::parser::trim;
use super::plan::{Plan, ROOT};
use super::records::{NO_DELIMITER, Punctuation, Records, whole_records};
use super::scanner::shown;
use super::syntax::Head;
use super::{date, number};
use crate::error::{Result, bail};
use crate::format::budget::Charge;
use crate::format::limits::Limit;

/// The later wins a tie: commas turn up in other files' numbers, but not the reverse.
const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLE_RECORDS: usize = 100;

pub(crate) struct Dialect {
    pub(super) punctuation: Punctuation,
    /// One for each field. It is blank where the header has none.
    pub(super) names: Vec<String>,
    /// A record may lack the fields at the end that have no name.
    pub(super) fewest_fields: usize,
    /// Whether the text has the form in which `csv` and `tsv` are printed.
    pub(super) is_plain: bool,
    pub(super) keeps_empty_rows: bool,
    /// Whether an apostrophe before a formula is the one that `excel-csv` adds.
    pub(super) has_guards: bool,
}

struct Record {
    start: usize,
    end: usize,
    cells: Vec<Vec<u8>>,
    filled: usize,
}

/// The first records as one delimiter splits them, up to the first that it cannot.
struct Sample {
    delimiter: u8,
    /// None is blank.
    records: Vec<Record>,
    _charge: Charge,
}

fn is_value(cell: &[u8]) -> bool {
    let cell = trim(cell);
    number::readings(cell, None, &mut Default::default(), &mut 0).is_some()
        || date::readings(cell, None, &mut 0).is_some()
}

/// Years are common as names.
fn is_name(cell: &[u8]) -> bool {
    !is_value(cell) || matches!(trim(cell), [b'1', b'9', _, _] | [b'2', b'0', _, _])
}

impl Sample {
    fn new(head: &Head, start: usize, delimiter: u8) -> Result<Self> {
        let punctuation = Punctuation { delimiter, is_spaced: false };
        let text = &head.text[start..];
        let whole = if head.is_whole { text.len() } else { whole_records(text, punctuation) };
        let (mut source, mut scratch) = (Records::new(&text[..whole], punctuation), Vec::new());
        let (mut records, mut charge) = (Vec::new(), head.budget.charge(0)?);
        'records: while !source.is_done() && records.len() < SAMPLE_RECORDS {
            let (from, mut cells) = (source.at, Vec::new());
            loop {
                let Ok((cell, is_last)) = source.cell() else { break 'records };
                charge.grow(cell.end - cell.start + 64)?;
                cells.push(cell.text(text, &mut scratch).to_vec());
                if is_last {
                    break;
                }
            }
            let filled = cells.iter().filter(|cell| !trim(cell).is_empty()).count();
            if filled > 0 {
                records.push(Record { start: start + from, end: start + source.at, cells, filled });
            }
        }
        Ok(Sample { delimiter, records, _charge: charge })
    }

    /// The record with the most names of the table's columns, ranked for comparison with other delimiters.
    fn header_by_name(&self, plan: &Plan) -> Option<(usize, (bool, usize))> {
        let mut scratch = String::new();
        let mut best = None;
        for (index, record) in self.records.iter().enumerate() {
            let known = record.cells.iter().filter(|cell| plan.nodes[ROOT].find(cell, &mut scratch).is_some()).count();
            // A row of data can hold a column's name too, so only a title gives way to a later record.
            let is_title =
                |above: &Record| above.filled <= 1 || above.filled < record.filled || above.cells[0].starts_with(b"#");
            let rank = (index == 0 && known == record.filled, known);
            if known > best.map_or(0, |(_, (_, known))| known) && self.records[..index].iter().all(is_title) {
                best = Some((index, rank));
            }
            if rank.0 {
                break;
            }
        }
        best
    }

    /// The first record, unless a later one is clearly the header and those before it a title.
    fn header_by_shape(&self, is_declared: bool) -> usize {
        let Some(first) = self.records.first() else { return 0 };
        let is_header = |index: usize| {
            let (above, [header, below @ ..]) = self.records.split_at(index) else { return false };
            let width = header.cells.len();
            if header.filled < 2 || !header.cells.iter().all(|cell| is_name(cell)) {
                return false;
            }
            let is_comment = |record: &Record| record.cells[0].starts_with(b"#") && record.cells.len() != width;
            let is_title = |record: &Record| record.filled == 1 || is_comment(record);
            let fits = below.iter().filter(|record| record.cells.len() == width);
            let has_values = fits.clone().flat_map(|record| &record.cells).any(|cell| !is_name(cell));
            let is_table = !below.is_empty() && fits.count() * if has_values { 2 } else { 1 } >= below.len();
            // One column whose texts hold delimiters must not pass for a table with a title.
            let is_prose = first.cells.len() > 1 || trim(&first.cells[0]).contains(&b' ');
            is_table
                && above.iter().all(|record| is_title(record) || (has_values && record.filled < header.filled))
                && (has_values || is_prose || (is_declared && self.delimiter == b','))
        };
        let mut longest = first.filled;
        let mut grows = |record: &Record| std::mem::replace(&mut longest, record.filled) < record.filled;
        (1..self.records.len())
            .filter(|&index| grows(&self.records[index]))
            .take(8)
            .find(|&index| is_header(index))
            .unwrap_or(0)
    }

    /// How well the delimiter explains the records from `header` on, if it splits the header at all.
    fn fit(&self, header: usize) -> Option<(usize, usize)> {
        let width = self.records.get(header).map(|record| record.cells.len()).filter(|&width| width > 1)?;
        let fits = |record: &&Record| record.cells.len() >= width && record.cells[width..].iter().all(Vec::is_empty);
        Some((self.records[header..].iter().filter(fits).count(), width))
    }
}

/// Where the table may start, and the delimiter that a first line `sep=;` names.
fn preamble(head: &Head) -> Result<(usize, Option<u8>)> {
    let (start, named) = match *head.text {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, b'\r' | b'\n', ..] if delimiter.is_ascii() => (
            if head.text[5..].starts_with(b"\r\n") { 7 } else { 6 },
            Some(delimiter).filter(|c| !b"\"\r\n".contains(c)),
        ),
        _ => (0, None),
    };
    let Some(line @ 2..) = head.hints.header_line else { return Ok((start, named)) };
    match memchr::memchr_iter(Place::start(head.text).line_end, head.text).nth((line - 2) as usize) {
        Some(end) if end + 1 < head.text.len() => Ok((end + 1, named)),
        _ => bail!(InvalidInput, "--header-line is {line}, but the input has fewer lines"),
    }
}

/// The sample of the best delimiter, and the position of the header in it.
fn choose(head: &Head, plan: &Plan, mut samples: Vec<Sample>) -> (Sample, usize) {
    let is_placed = head.hints.header_line.is_some() || head.hints.no_header;
    let ranked = samples.iter().enumerate().map(|(choice, sample)| {
        let by_name = sample.header_by_name(plan).filter(|&(header, _)| header == 0 || !is_placed);
        let by_shape = || if is_placed { 0 } else { sample.header_by_shape(head.format.is_some()) };
        let header = by_name.map_or_else(by_shape, |(header, _)| header);
        (by_name.map(|(_, rank)| rank), sample.fit(header), choice, header)
    });
    let (_, _, choice, header) = ranked.max().unwrap_or_default();
    (samples.swap_remove(choice), header)
}

/// A file of one column has no delimiter, unless it is called CSV and its commas are not those of numbers.
fn lone_delimiter(head: &Head, start: usize) -> Result<u8> {
    if head.format == Some(InputFormat::Tsv) {
        return Ok(b'\t');
    }
    let lines = Sample::new(head, start, NO_DELIMITER)?.records;
    let has_comma = |line: &&Record| line.cells[0].contains(&b',') && head.text[line.start] != b'"';
    let are_numbers = lines.iter().find(has_comma).is_some_and(|line| is_value(&line.cells[0]));
    Ok(if head.format == Some(InputFormat::Csv) && !are_numbers { b',' } else { NO_DELIMITER })
}

impl Dialect {
    /// Also returns where the rows start. `plan` has the columns that are known, which may be none.
    pub(super) fn detect(head: &Head, plan: &Plan, notes: &mut Vec<String>) -> Result<(Dialect, usize)> {
        let (hints, (start, named)) = (head.hints, preamble(head)?);
        let tab = (hints.format == Some(InputFormat::Tsv)).then_some(b'\t');
        let given = hints.delimiter.map(|delimiter| delimiter as u8).or(named).or(tab);
        let delimiters = if given.is_some() { given.as_slice() } else { &DELIMITERS };
        let samples = delimiters.iter().map(|&delimiter| Sample::new(head, start, delimiter)).collect::<Result<_>>()?;
        let (sample, position) = choose(head, plan, samples);
        let [header, rows @ ..] = &sample.records[position..] else {
            bail!(InvalidInput, "there is no header: the first line is empty, or a quote in it does not close")
        };
        head.budget.check(Limit::Columns, header.cells.len() as u64)?;
        let is_lone = header.cells.len() == 1 && given.is_none();
        let delimiter = if is_lone { lone_delimiter(head, header.start)? } else { sample.delimiter };
        let dialect = Dialect::new(head, plan, delimiter, header, if is_lone { &[] } else { rows })?;

        let line = Place::start(head.text).after(&head.text[..header.start]).line;
        if line > 1 + u64::from(named.is_some()) && hints.header_line.is_none() && !hints.no_header {
            notes.push(format!("took line {line} as the header and skipped what is above it (--header-line)"));
        }
        if hints.delimiter.is_none() && !b",\t\n".contains(&delimiter) {
            notes.push(format!("the delimiter is `{}` (--delimiter)", char::from(delimiter)));
        }
        let is_split = |row: &&Record| head.text[row.start..row.end].iter().any(|byte| DELIMITERS.contains(byte));
        if is_lone && plan.schema.fields().is_empty() && rows.iter().filter(is_split).count() * 2 > rows.len() {
            notes.push(format!("read one column, because line {line} has no delimiter (--header-line)"));
        }
        notes.extend(dialect.punctuation.is_spaced.then(|| "dropped the spaces after each delimiter".to_owned()));
        Ok((dialect, if hints.no_header { start } else { header.end }))
    }

    fn new(head: &Head, plan: &Plan, delimiter: u8, header: &Record, rows: &[Record]) -> Result<Dialect> {
        let mut names = if head.hints.no_header { positional(header, plan)? } else { names(head, header, plan)? };
        let is_known = |name: &[u8]| plan.schema.fields().iter().any(|field| field.name.as_bytes() == name);
        let are_padded = header.cells[1..].iter().all(|cell| matches!(cell[..], [] | [b' ', ..]));
        let is_spaced = header.filled > 1 && are_padded && !is_known(&header.cells[1]);
        if is_spaced && !head.hints.no_header {
            names.iter_mut().for_each(|name| *name = name.trim().trim_matches('"').to_owned());
        }
        let fewest_fields = names.iter().rposition(|name| !name.trim().is_empty()).map_or(1, |last| last + 1);
        // Some programs end every row but the header with a delimiter.
        if !rows.is_empty() && rows.iter().all(|row| row.cells.get(names.len()..) == Some(&[Vec::new()])) {
            names.push(String::new());
        }

        let is_ours = header.start == 0 && !is_spaced && fewest_fields == names.len() && b",\t\n".contains(&delimiter);
        let ends_with = |end: &[u8]| head.text[..header.end].ends_with(end);
        let has_guards = is_ours && head.has_utf8_mark() && ends_with(b"\r\n") && delimiter != b'\t';
        let is_plain = is_ours && !head.has_mark && ends_with(b"\n") && !ends_with(b"\r\n");
        let keeps_empty_rows = head.hints.keep_empty_rows.unwrap_or(is_plain || (has_guards && names.len() == 1));
        for name in names.iter_mut().filter(|name| has_guards && unguarded(name.as_bytes()).is_some()) {
            name.remove(0);
        }
        let punctuation = Punctuation { delimiter, is_spaced };
        Ok(Dialect { punctuation, names, fewest_fields, is_plain, keeps_empty_rows, has_guards })
    }

    /// The name of a field, made up if the header has none.
    pub(super) fn name(&self, position: usize) -> Cow<'_, str> {
        let name = &self.names[position];
        if name.trim().is_empty() { format!("column_{}", position + 1).into() } else { name.into() }
    }
}

fn names(head: &Head, header: &Record, plan: &Plan) -> Result<Vec<String>> {
    let cells = &header.cells;
    if cells.iter().flatten().any(|&byte| byte == 0) {
        bail!(InvalidInput, "it is not text in a supported encoding, nor Parquet; see --input-format and --encoding");
    }
    // pandas numbers columns from 0 where they have no names.
    let is_numbering = cells.iter().enumerate().all(|(position, cell)| *cell == position.to_string().as_bytes());
    let is_data =
        !is_name(&cells[0]) || cells.iter().any(|cell| is_value(cell) && !trim(cell).iter().all(u8::is_ascii_digit));
    if is_data && !is_numbering && plan.schema.fields().is_empty() && head.hints.header_line.is_none() {
        let line = shown(head.text[header.start..header.end].trim_ascii_end());
        bail!(InvalidInput, "`{line}` looks like data, not a header; give --no-header, or --header-line if it is one");
    }
    let decoded = cells.iter().map(|cell| {
        Ok(match to_utf8(cell, head.encoding, head.budget, &mut 0)? {
            Repertoire::Windows1252(name) => String::from_utf8_lossy(&name).into_owned(),
            _ => String::from_utf8_lossy(cell).into_owned(),
        })
    });
    decoded.collect()
}

/// The table's names in order, or numbered ones without a table.
fn positional(first: &Record, plan: &Plan) -> Result<Vec<String>> {
    let (fields, width) = (plan.schema.fields(), first.cells.len());
    if width < fields.len() {
        bail!(InvalidInput, "with --no-header a row needs all {} columns, but the first has {width}", fields.len());
    }
    let name =
        |position: usize| fields.get(position).map_or(format!("column_{}", position + 1), |field| field.name.clone());
    Ok((0..width).map(name).collect())
}
