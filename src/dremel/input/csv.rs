//! Delimited text to columns.

use super::convention::{GUARD, unguarded};
use super::dialect::Dialect;
use super::parser::{Parser, trim};
use super::plan::{Kind, Node, Plan, ROOT};
use super::records::{Cell, Records};
use super::scanner::{Scanner, shown};
use crate::dremel::batch::Batch;
use crate::dremel::builder::ColumnBuilder;
use crate::dremel::column::Column;
use crate::error::{Error, Result, bail, error};
use crate::format::budget::Budget;
use crate::format::limits::Limit;

/// The empty rows that a chunk had.
#[derive(Clone, Copy, Default)]
pub(crate) struct EmptyRows {
    pub skipped: u64,
    /// Rows of bare delimiters that were read as nulls.
    pub kept: u64,
}

/// The records of one chunk.
pub(super) struct Rows<'a> {
    pub records: Records<'a>,
    pub dialect: &'a Dialect,
    pub keeps_empty: bool,
    pub empty: EmptyRows,
    /// Where the latest field, or the record that is at fault, starts.
    pub offset: usize,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], dialect: &'a Dialect) -> Self {
        let (records, keeps_empty) = (Records::new(text, dialect.punctuation), dialect.keeps_empty_rows);
        Rows { records, dialect, keeps_empty, empty: EmptyRows::default(), offset: 0 }
    }

    /// Calls `read` with each field and its position, and counts the rows.
    #[inline(always)]
    pub fn for_each(&mut self, budget: &Budget, mut read: impl FnMut(usize, Cell) -> Result<()>) -> Result<usize> {
        let (width, mut scratch, mut rows) = (self.dialect.names.len(), Vec::new(), 0);
        while !self.records.is_done() {
            if self.skip_empty() {
                continue;
            }
            let (start, mut position) = (self.records.at, 0);
            loop {
                self.offset = self.records.at;
                let cell = self.records.cell(&mut scratch)?;
                // Counting comes first, since a field in the wrong place would fail with a misleading message.
                if if cell.is_last { position + 1 < self.dialect.fewest_fields } else { position + 1 == width } {
                    return Err(self.wrong_width(start));
                }
                read(position, cell)?;
                position += 1;
                if cell.is_last {
                    break;
                }
            }
            (position..width).try_for_each(|position| pad(position, &mut read))?;
            budget.check(Limit::LineBytes, (self.records.at - start - 1) as u64)?;
            rows += 1;
        }
        Ok(rows)
    }

    #[inline]
    fn skip_empty(&mut self) -> bool {
        let (dialect, empty) = (self.dialect, &mut self.empty);
        let is_skipped = self.records.skip_empty(|text| {
            let has_delimiter = text.contains(&dialect.punctuation.delimiter);
            let is_row = self.keeps_empty && (has_delimiter || dialect.names.len() == 1);
            empty.kept += u64::from(is_row && has_delimiter && !text.contains(&b' '));
            is_row
        });
        empty.skipped += u64::from(is_skipped);
        is_skipped
    }

    #[cold]
    fn wrong_width(&mut self, start: usize) -> Error {
        (self.offset, self.records.at) = (start, start);
        let mut found = 1;
        while self.records.cell(&mut Vec::new()).is_ok_and(|cell| !cell.is_last) {
            found += 1;
        }
        let (line, wanted) =
            (shown(self.records.text[start..self.records.at].trim_ascii_end()), self.dialect.fewest_fields);
        let fields = if found == 1 { "field" } else { "fields" };
        error!(
            InvalidInput,
            "`{line}` has {found} {fields}, not {wanted}; check its quotes, --delimiter and --header-line"
        )
    }
}

/// Kept apart, so that the loop over the fields is the only large copy of `read`.
#[inline(never)]
fn pad(position: usize, read: &mut dyn FnMut(usize, Cell) -> Result<()>) -> Result<()> {
    read(position, Cell { text: &[], is_quoted: false, is_last: true })
}

/// For each field of a record, the position of its column. One without a name may have none.
pub(super) fn bind(dialect: &Dialect, plan: &Plan) -> Result<Vec<Option<usize>>> {
    let fields = plan.schema.fields();
    let (mut givers, mut scratch) = (vec![None; fields.len()], String::new());
    let mut targets = Vec::new();
    for (position, name) in dialect.names.iter().enumerate() {
        let target = plan.nodes[ROOT].find(dialect.name(position).as_bytes(), &mut scratch);
        match target.map(|target| (target, givers[target].replace(name))) {
            Some((target, Some(other))) => {
                let [other, name] = [other, name].map(|name| shown(name.as_bytes()));
                bail!(InvalidInput, "`{other}` and `{name}` both name the column `{}`", fields[target].name)
            }
            None if !name.trim().is_empty() => {
                let unknown = plan.unknown(ROOT, name.as_bytes());
                let known = |name: &String| plan.nodes[ROOT].find(name.as_bytes(), &mut scratch).is_some();
                let doubt = "no name matches, so check --delimiter, --header-line and --no-header";
                return Err(if dialect.names.iter().any(known) { unknown } else { unknown.note(doubt) });
            }
            _ => targets.push(target),
        }
    }
    match fields.iter().zip(givers).find(|(field, giver)| !field.nullable && giver.is_none()) {
        Some((field, _)) => bail!(InvalidInput, "the column `{}` is NOT NULL, but the input lacks it", field.name),
        None => Ok(targets),
    }
}

impl Parser<'_> {
    pub(super) fn read_csv(&mut self, rows: &mut Rows, targets: &[Option<usize>]) -> Result<Batch> {
        let (plan, budget, dialect, mut scratch) = (self.plan, self.budget, rows.dialect, Vec::new());
        let first = plan.nodes[ROOT].children.start;
        let start = |position: usize| {
            let node = &plan.nodes[first + position];
            (first + position, node, ColumnBuilder::new(&node.field.data_type, budget))
        };
        let mut builders: Vec<_> = targets.iter().map(|target| target.map(start)).collect();
        // A row of nulls cannot have come from a table like this one.
        rows.keeps_empty &=
            self.hints.keep_empty_rows.is_some() || plan.schema.fields().iter().all(|field| field.nullable);
        let is_usual = self.hints.nulls.is_empty() && !dialect.has_guards;
        let len = rows.for_each(budget, |position, cell| {
            let Some((id, node, out)) = &mut builders[position] else { return unnamed(position, cell) };
            let outcome = match cell.text {
                [] if !cell.is_quoted => self.push_null(node, out),
                text if is_usual && !node.kind.is_nested() => self.push_text(*id, node, text, out),
                text => self.read_cell(*id, node, text, dialect, out, &mut scratch),
            };
            outcome.map_err(|error| self.blame(*id, error))
        });
        self.fault.offset = rows.offset;
        let len = len?;
        let mut columns = vec![Column::nulls(len); plan.schema.fields().len()];
        for (id, _, builder) in builders.into_iter().flatten() {
            columns[id - first] = builder.finish()?;
        }
        Ok(Batch::new(plan.schema.clone(), columns, len))
    }

    #[inline(never)]
    fn read_cell(
        &mut self,
        id: usize,
        node: &Node,
        mut text: &[u8],
        dialect: &Dialect,
        out: &mut ColumnBuilder,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        if self.hints.is_null(text) {
            return self.push_null(node, out);
        } else if let Some(rest) = unguarded(text).filter(|_| dialect.has_guards) {
            self.slots[id].marks |= GUARD;
            text = rest;
        }
        let mut json = Scanner::new(text);
        match node.kind {
            kind if !kind.is_nested() => return self.push_text(id, node, text, out),
            Kind::Variant if !json.is_done() => self.read_variant(&mut json, out)?,
            _ if matches!(json.peek(), b'{' | b'[') => self.read_value(id, &mut json, out, scratch)?,
            _ => return self.push_missing(id, node, text, out),
        }
        json.end()
    }
}

fn unnamed(position: usize, cell: Cell) -> Result<()> {
    if !trim(cell.text).is_empty() {
        let (number, value) = (position + 1, shown(cell.text));
        bail!(InvalidInput, "field {number} holds {value:?}, but has no name; name it, or add it with --merge-schema");
    }
    Ok(())
}
