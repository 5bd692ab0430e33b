//! Batches as JSON Lines or delimited text. Types are looked at once for each column, and nothing is allocated for a row.

use std::hint::black_box;

use super::rendered::{Rendered, Short, Texts};
use crate::base::budget::{Budget, Buffer, Charge};
use crate::base::share;
use crate::base::values::{ByteView, Values, append_short};
use crate::error::Result;
use crate::json::writer;
use crate::value::batch::Batch;
use crate::value::column::{Column, Entries, Keys, Leaf, NULL, item_range};
use crate::value::text::plain::{self, AnyValue, WHOLE};
use crate::value::text::scalar;
use crate::value::types::{DataType, Schema};
use crate::value::variant::decode::json_bytes;
use crate::value::view::{self, ValueRef};

/// What a text keeps free for a scalar, which is written without a check.
const SPARE_BYTES: usize = 1024;

/// A dictionary of up to this many entries stays in the nearest cache, so its texts are not gathered.
const FEW_ENTRIES: usize = 512;
/// The most entries to fetch ahead. More would leave the cache again before they are written.
const MOST_FETCHED: usize = 1 << 16;
/// The most bytes that one byte of a value becomes, as in `\u0000`.
const LONGEST_ESCAPE: usize = 6;

/// A way to write rows as lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Json,
    Csv,
    Tsv,
    /// CSV that a spreadsheet opens as UTF-8 and does not run.
    Excel,
}

/// Whether a spreadsheet would run the text. Apostrophes before it count too, so that reading can remove exactly one.
pub(crate) fn needs_guard(text: &[u8]) -> bool {
    matches!(text.iter().find(|&&byte| byte != b'\''), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
}

/// About the length of a line of JSON whose scalars are null and whose lists have one item.
pub(crate) fn name_bytes(schema: &Schema) -> usize {
    fn inside(data_type: &DataType) -> usize {
        match data_type {
            DataType::Struct(fields) => name_bytes(fields),
            DataType::Array { element, .. } => inside(element),
            DataType::Map { key, value, .. } => inside(key) + inside(value),
            _ => 0,
        }
    }
    schema.fields().iter().map(|field| field.name.len() + r#""":null,"#.len() + inside(&field.data_type)).sum()
}

/// Rendered lines, charged to the budget as they grow.
pub(crate) struct Text {
    pub bytes: Vec<u8>,
    charge: Charge,
    /// A nested value's JSON on its way into a delimited field.
    nested: Vec<u8>,
    nested_charge: Charge,
}

impl Text {
    pub fn new(budget: &Budget) -> Self {
        Text { bytes: Vec::new(), charge: Charge::new(budget), nested: Vec::new(), nested_charge: Charge::new(budget) }
    }

    /// Appends what comes before the first row.
    pub fn write_header(&mut self, schema: &Schema, style: Style) {
        if style == Style::Json {
            return;
        }
        if style == Style::Excel {
            self.bytes.extend_from_slice("\u{feff}".as_bytes());
        }
        for (index, field) in schema.fields().iter().enumerate() {
            if index > 0 {
                self.bytes.push(style.delimiter());
            }
            let name = field.name.as_bytes();
            if index == 0 && could_mislead(&field.name) {
                style.write_field(&mut self.bytes, name, true);
            } else {
                style.write_text(&mut self.bytes, name);
            }
        }
        self.bytes.extend_from_slice(style.line_end());
    }

    pub fn write_rows(&mut self, batch: &Batch, style: Style) -> Result<()> {
        let budget = self.charge.budget().clone();
        let fields = members(&batch.schema, &batch.columns, batch.len, style, &budget)?;
        let Text { bytes: out, charge, nested, nested_charge } = self;
        let end: &[u8] = match style {
            Style::Json if fields.is_empty() => b"{}\n",
            Style::Json => b"}\n",
            _ => style.line_end(),
        };
        let end = Literal::new(end, &budget)?;
        for row in 0..batch.len {
            for (before, printer) in &fields {
                before.write_charged(out, charge)?;
                match printer.key(row) {
                    NULL if style == Style::Json => out.extend_from_slice(b"null"),
                    NULL => {}
                    key if printer.write_scalar(out, row, key as usize) => {}
                    key if style == Style::Json || printer.is_scalar() => {
                        printer.write_charged(out, key as usize, charge)?;
                    }
                    key => {
                        nested.clear();
                        printer.write_charged(nested, key as usize, nested_charge)?;
                        cover(nested_charge, nested)?;
                        style.make_room_for(out, nested, charge)?;
                        style.write_text(out, nested);
                    }
                }
            }
            end.write(out);
            cover(charge, out)?;
        }
        Ok(())
    }
}

/// Charges what `out` has grown to. The batch's charge covers one row's values, but not their sum or repeated names.
///
/// A text that is nearly full grows here, so that the charge comes first.
#[inline]
fn cover(charge: &mut Charge, out: &mut Vec<u8>) -> Result<()> {
    if out.capacity() - out.len() < SPARE_BYTES {
        make_room(out, SPARE_BYTES, charge)?;
    }
    if out.capacity() > charge.bytes() { charge.set(out.capacity()) } else { Ok(()) }
}

/// Whether a value of `len` bytes fits in what `out` has to spare, however it is escaped.
#[inline(always)]
fn surely_fits(out: &Vec<u8>, len: usize) -> bool {
    len.saturating_mul(LONGEST_ESCAPE) <= out.capacity() - out.len()
}

/// Charges and then reserves `len` more bytes. A large text grows gently, so that slack does not use up the budget.
fn make_room(out: &mut Vec<u8>, len: usize, charge: &mut Charge) -> Result<()> {
    // The rest of the line should fit too, or the vector would double for it.
    let needed = out.len().saturating_add(len).saturating_add(len / 32 + 256);
    if needed <= out.capacity() {
        return Ok(());
    }
    let step = if out.capacity() < 8 << 20 { out.capacity() } else { out.capacity() / 4 };
    let capacity = needed.max(out.capacity() + step);
    charge.set(capacity)?;
    out.reserve_exact(capacity - out.len());
    Ok(())
}

impl Style {
    /// Makes room for the text with its escapes.
    fn make_room_for(self, out: &mut Vec<u8>, text: &[u8], charge: &mut Charge) -> Result<()> {
        if surely_fits(out, text.len()) {
            return Ok(());
        }
        let added = |byte: &u8| match (self, byte) {
            (_, b'"') | (Style::Json, b'\\' | b'\n' | b'\r' | b'\t') => 1,
            (Style::Json, ..0x20) => LONGEST_ESCAPE - 1,
            _ => 0,
        };
        make_room(out, text.len().saturating_add(text.iter().map(added).sum()), charge)
    }

    fn delimiter(self) -> u8 {
        if self == Style::Tsv { b'\t' } else { b',' }
    }

    fn line_end(self) -> &'static [u8] {
        if self == Style::Excel { b"\r\n" } else { b"\n" }
    }

    /// Whether any of the bytes needs an escape or quotes. It does not stop early, so that it vectorises.
    fn has_special(self, bytes: &[u8]) -> bool {
        let delimiter = self.delimiter();
        let is_special = |byte| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        match self {
            Style::Json => bytes.iter().fold(false, |found, &byte| found | writer::needs_escape(byte)),
            _ => bytes.iter().fold(false, |found, &byte| found | is_special(byte)),
        }
    }

    fn write_text(self, out: &mut Vec<u8>, text: &[u8]) {
        if self == Style::Json {
            return writer::write_string(out, text);
        }
        self.write_field(out, text, is_blank(text) || self.has_special(text));
    }

    fn write_field(self, out: &mut Vec<u8>, text: &[u8], is_quoted: bool) {
        if is_quoted {
            out.push(b'"');
        }
        if self == Style::Excel && needs_guard(text) {
            out.push(b'\'');
        }
        for part in text.split_inclusive(|&byte| byte == b'"') {
            out.extend_from_slice(part);
            if part.ends_with(b"\"") {
                out.push(b'"');
            }
        }
        if is_quoted {
            out.push(b'"');
        }
    }

    /// Writes the JSON or the field of something that needs quotes in JSON and no escapes anywhere.
    #[inline(always)]
    fn write_word(self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        if self == Style::Json { writer::quoted(out, write) } else { write(out) }
    }
}

/// Whether a file that starts with this, bare, could pass for JSON, markup or a binary format, or name its delimiter.
fn could_mislead(start: &str) -> bool {
    let is_word = start.starts_with(|first: char| first.is_alphanumeric() || first == '_');
    let has_prefix = |prefix: &str| start.get(..prefix.len()).is_some_and(|found| found.eq_ignore_ascii_case(prefix));
    !is_word
        || start.contains(char::is_control)
        || ["sep=", "PAR1", "BZh"].into_iter().any(has_prefix)
        || start == "PARE"
}

/// Whether the text is all white space. Without quotes, it could pass for a null, or its line for an empty one.
#[inline(always)]
fn is_blank(text: &[u8]) -> bool {
    text.trim_ascii_start().is_empty()
}

/// Fixed text, padded so that it can be copied at a fixed width.
struct Literal {
    padded: Buffer<u8>,
    len: usize,
}

impl Literal {
    fn new(text: &[u8], budget: &Budget) -> Result<Self> {
        let mut padded = Buffer::with_capacity(budget, text.len() + 32)?;
        padded.extend_from_slice(text)?;
        padded.extend_zeroed(32)?;
        Ok(Literal { padded, len: text.len() })
    }

    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        append_short::<32>(out, &self.padded, self.len);
    }

    /// For a name, which can be of any length. It also leaves room for a short value.
    #[inline(always)]
    fn write_charged(&self, out: &mut Vec<u8>, charge: &mut Charge) -> Result<()> {
        if out.capacity() - out.len() < self.len + SPARE_BYTES {
            make_room(out, self.len + SPARE_BYTES, charge)?;
        }
        self.write(out);
        Ok(())
    }
}

/// One column, ready to be written row by row.
struct ColumnPrinter<'a> {
    keys: &'a Keys,
    style: Style,
    data_type: &'a DataType,
    form: Form<'a>,
}

enum Form<'a> {
    /// The entries, already as text.
    Rendered(ByteView<'a>),
    Short(&'a [Short]),
    /// The text of each row, rather than of each entry.
    Gathered(Buffer<Short>),
    Int32(&'a [i32]),
    Int64(&'a [i64]),
    Decimal(&'a [i64], u8),
    Double(&'a [f64]),
    Date(&'a [i32]),
    Timestamp(&'a [i64], bool),
    /// With a bit for each 64 bytes of the text, set where they hold a special one.
    Text(ByteView<'a>, Vec<u64>),
    Other(&'a Values),
    Struct(Vec<(Literal, ColumnPrinter<'a>)>),
    List(&'a [u32], Box<ColumnPrinter<'a>>),
    Map(&'a [u32], Box<[ColumnPrinter<'a>; 2]>),
    Variant(&'a Entries),
}

/// The fields of a row or struct, each with the text that goes before it.
fn members<'a>(
    schema: &'a Schema,
    columns: &'a [Column],
    uses: usize,
    style: Style,
    budget: &Budget,
) -> Result<Vec<(Literal, ColumnPrinter<'a>)>> {
    let mut before = Vec::new();
    let mut charge = Charge::new(budget);
    let fields = schema.fields().iter().zip(columns).enumerate().map(|(index, (field, column))| {
        before.clear();
        if style == Style::Json {
            style.make_room_for(&mut before, field.name.as_bytes(), &mut charge)?;
            before.push(if index == 0 { b'{' } else { b',' });
            writer::write_string(&mut before, field.name.as_bytes());
            before.push(b':');
        } else if index > 0 {
            before.push(style.delimiter());
        }
        Ok((Literal::new(&before, budget)?, ColumnPrinter::new(column, &field.data_type, uses, style, budget)?))
    });
    fields.collect()
}

impl<'a> ColumnPrinter<'a> {
    /// `uses` is about how many of the column's rows will be written. A few rows can share a large nested column.
    fn new(column: &'a Column, data_type: &'a DataType, uses: usize, style: Style, budget: &Budget) -> Result<Self> {
        let json = |items: &'a Column, data_type, offsets: &[u32]| {
            let uses = items.len().saturating_mul(uses) / offsets.len().saturating_sub(1).max(1);
            ColumnPrinter::new(items, data_type, uses, Style::Json, budget)
        };
        let keys = match &column.keys {
            Keys::Listed(keys) if keys.len() <= MOST_FETCHED.min(uses.saturating_mul(2)) => &keys[..],
            _ => &[],
        };
        let form = match (&*column.entries, data_type) {
            (Entries::Leaf(leaf), _) => match rendered(leaf, column, uses, data_type, style, budget) {
                Some(Texts::Long(entries)) => Form::Rendered(entries.view()),
                Some(Texts::Short(entries)) if entries.len() > FEW_ENTRIES && !keys.is_empty() => {
                    Short::gather(entries, keys, budget).map_or(Form::Short(entries), Form::Gathered)
                }
                Some(Texts::Short(entries)) => Form::Short(entries),
                None => Form::of_scalars(&leaf.values, data_type, style, uses),
            },
            (Entries::Struct(columns), DataType::Struct(schema)) => {
                Form::Struct(members(schema, columns, uses, Style::Json, budget)?)
            }
            (Entries::List { offsets, items }, DataType::Array { element, .. }) => {
                Form::List(offsets, Box::new(json(items, element, offsets)?))
            }
            (Entries::Map { offsets, keys, values }, DataType::Map { key, value, .. }) => {
                Form::Map(offsets, Box::new([json(keys, key, offsets)?, json(values, value, offsets)?]))
            }
            (entries, _) => Form::Variant(entries),
        };
        form.fetch(keys);
        Ok(ColumnPrinter { keys: &column.keys, style, data_type, form })
    }

    #[inline(always)]
    fn key(&self, row: usize) -> u32 {
        self.keys.get(row)
    }

    fn is_scalar(&self) -> bool {
        !matches!(self.form, Form::Struct(_) | Form::List(..) | Form::Map(..) | Form::Variant(_))
    }

    /// Returns false, having written nothing, if the value is nested or may not fit. `write_charged` takes those.
    #[inline(always)]
    fn write_scalar(&self, out: &mut Vec<u8>, row: usize, key: usize) -> bool {
        match &self.form {
            Form::Short(entries) => entries[key].write(out),
            Form::Gathered(rows) => rows[row].write(out),
            Form::Rendered(entries) => {
                let range = item_range(entries.offsets, key);
                if range.len() > out.capacity() - out.len() {
                    return false;
                }
                append_short::<32>(out, &entries.data[range.start..], range.len());
            }
            Form::Int32(values) => scalar::write_integer(out, values[key].into()),
            Form::Int64(values) => scalar::write_integer(out, values[key]),
            Form::Decimal(values, scale) => scalar::write_decimal(out, values[key].into(), *scale),
            Form::Double(values) if values[key].is_finite() => scalar::write_float(out, values[key]),
            Form::Double(values) => self.style.write_word(out, |out| scalar::write_float(out, values[key])),
            Form::Date(values) => self.style.write_word(out, |out| scalar::write_date(out, values[key].into())),
            Form::Timestamp(values, is_utc) => {
                self.style.write_word(out, |out| scalar::write_timestamp::<1_000_000>(out, values[key], *is_utc));
            }
            Form::Text(texts, special) => {
                let range = item_range(texts.offsets, key);
                if !surely_fits(out, range.len()) {
                    return false;
                }
                let is_marked = |block: usize| special.get(block / 64).is_none_or(|bits| bits >> (block % 64) & 1 == 1);
                let text = &texts.data[range.clone()];
                let is_blank = is_blank(text);
                let may_be_special = is_blank || (range.start / 64..=(range.end - 1) / 64).any(is_marked);
                if may_be_special && (is_blank || self.style == Style::Excel || self.style.has_special(text)) {
                    self.style.write_text(out, text);
                } else {
                    self.style.write_word(out, |out| append_short::<64>(out, &texts.data[range.start..], text.len()));
                }
            }
            Form::Other(values) => match view::scalar(values, key, self.data_type) {
                ValueRef::Binary(bytes) if !surely_fits(out, bytes.len()) => return false,
                value => self.write_other(out, value),
            },
            Form::Struct(_) | Form::List(..) | Form::Map(..) | Form::Variant(_) => return false,
        }
        true
    }

    fn write_other(&self, out: &mut Vec<u8>, value: ValueRef) {
        match value {
            ValueRef::Boolean(value) => scalar::write_boolean(out, value),
            ValueRef::Binary([]) => out.extend_from_slice(b"\"\""),
            ValueRef::Binary(bytes) => {
                // Base64 starts with a plus sign when the first six bits are 62.
                if self.style == Style::Excel && bytes[0] >> 2 == 62 {
                    out.push(b'\'');
                }
                self.style.write_word(out, |out| scalar::write_base64(out, bytes));
            }
            _ if self.style == Style::Json => AnyValue::Borrowed(value).write_json(out, WHOLE),
            _ => AnyValue::Borrowed(value).write_bare(out, WHOLE),
        }
    }

    #[inline]
    fn write_json(&self, out: &mut Vec<u8>, row: usize, charge: &mut Charge) -> Result<()> {
        match self.key(row) {
            NULL => out.extend_from_slice(b"null"),
            key if self.write_scalar(out, row, key as usize) => {}
            key => self.write_charged(out, key as usize, charge)?,
        }
        Ok(())
    }

    /// Writes what `write_scalar` has left: a nested value as JSON, or a long one after its room is charged.
    fn write_charged(&self, out: &mut Vec<u8>, key: usize, charge: &mut Charge) -> Result<()> {
        match &self.form {
            Form::Rendered(entries) => {
                let text = &entries.data[item_range(entries.offsets, key)];
                make_room(out, text.len(), charge)?;
                out.extend_from_slice(text);
            }
            Form::Text(texts, _) => {
                let text = &texts.data[item_range(texts.offsets, key)];
                self.style.make_room_for(out, text, charge)?;
                if self.style == Style::Json && !self.style.has_special(text) {
                    writer::quoted(out, |out| out.extend_from_slice(text));
                } else {
                    self.style.write_text(out, text);
                }
            }
            Form::Other(values) => {
                if let value @ ValueRef::Binary(bytes) = view::scalar(values, key, self.data_type) {
                    make_room(out, bytes.len().div_ceil(3) * 4, charge)?;
                    self.write_other(out, value);
                }
            }
            Form::Struct(fields) => {
                for (before, printer) in fields {
                    before.write_charged(out, charge)?;
                    printer.write_json(out, key, charge)?;
                }
                if fields.is_empty() { out.extend_from_slice(b"{}") } else { out.push(b'}') }
            }
            Form::List(offsets, items) => {
                write_items(out, *b"[]", item_range(offsets, key), charge, |out, row, charge| {
                    items.write_json(out, row, charge)
                })?;
            }
            Form::Map(offsets, parts) => {
                let (brackets, [before, between, after]) =
                    plain::map_punctuation(*parts[0].data_type == DataType::String);
                write_items(out, brackets, item_range(offsets, key), charge, |out, row, charge| {
                    out.extend_from_slice(before);
                    parts[0].write_json(out, row, charge)?;
                    out.extend_from_slice(between);
                    parts[1].write_json(out, row, charge)?;
                    out.extend_from_slice(after);
                    Ok(())
                })?;
            }
            Form::Variant(entries) => {
                if let ValueRef::Variant(variant) = view::nested(entries, key, self.data_type) {
                    // Measuring is a second walk, so it is spared where the JSON cannot be long.
                    let [metadata, value] = variant.parts();
                    if (metadata.len() + 16).saturating_mul(value.len()) > 1 << 18 {
                        make_room(out, json_bytes(metadata, value), charge)?;
                    }
                    variant.write_json(out);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

#[inline(always)]
fn write_items(
    out: &mut Vec<u8>,
    brackets: [u8; 2],
    rows: std::ops::Range<usize>,
    charge: &mut Charge,
    write: impl Fn(&mut Vec<u8>, usize, &mut Charge) -> Result<()>,
) -> Result<()> {
    writer::write_between(out, brackets, |items| {
        for row in rows {
            let out = items.item();
            write(out, row, charge)?;
            cover(charge, out)?;
        }
        Ok(())
    })
}

impl<'a> Form<'a> {
    /// Brings the keys and their entries into the cache. Here many misses overlap; row by row, each would stall.
    fn fetch(&self, keys: &[u32]) {
        fn touch<T: Copy>(keys: &[u32], entry: impl Fn(usize) -> Option<T>) {
            for &key in keys {
                black_box(entry(key as usize));
            }
        }
        match self {
            Form::Rendered(texts) | Form::Text(texts, _) => {
                touch(keys, |key| texts.data.get(*texts.offsets.get(key)? as usize).copied());
            }
            Form::Int32(values) | Form::Date(values) => touch(keys, |key| values.get(key).copied()),
            Form::Int64(values) | Form::Decimal(values, _) | Form::Timestamp(values, _) => {
                touch(keys, |key| values.get(key).copied());
            }
            Form::Double(values) => touch(keys, |key| values.get(key).copied()),
            _ => {}
        }
    }

    fn of_scalars(values: &'a Values, data_type: &DataType, style: Style, rows: usize) -> Self {
        match (values, data_type) {
            (Values::Int32(values), DataType::Date) => Form::Date(values),
            (Values::Int32(values), _) => Form::Int32(values),
            (Values::Int64(values), DataType::Long) => Form::Int64(values),
            (Values::Int64(values), DataType::Decimal { scale, .. }) => Form::Decimal(values, *scale),
            (Values::Int64(values), DataType::Timestamp) => Form::Timestamp(values, true),
            (Values::Int64(values), DataType::TimestampNtz) => Form::Timestamp(values, false),
            (Values::Double(values), _) => Form::Double(values),
            // With no marks every string is looked at alone, which is less work when few are wanted.
            (Values::Text(texts), _) if style == Style::Excel || rows < values.len() / 2 => {
                Form::Text(texts.view(), Vec::new())
            }
            (Values::Text(texts), _) => {
                let marks = |blocks: &[u8]| {
                    blocks.chunks(64).rev().fold(0, |bits, block| bits << 1 | u64::from(style.has_special(block)))
                };
                Form::Text(texts.view(), texts.view().data.chunks(64 * 64).map(marks).collect())
            }
            _ => Form::Other(values),
        }
    }
}

fn rendered<'a>(
    leaf: &'a Leaf,
    column: &Column,
    uses: usize,
    data_type: &DataType,
    style: Style,
    budget: &Budget,
) -> Option<&'a Texts> {
    let entries = leaf.values.len();
    let is_shared = leaf.is_dictionary || matches!(column.keys, Keys::Repeated { .. });
    if !is_shared || leaf.values.heap_bytes() > budget.share(share::PRINTED_DICTIONARY) {
        return None;
    }
    leaf.memo::<Rendered>()?.get(uses, entries, style, &|| {
        let form = Form::of_scalars(&leaf.values, data_type, style, entries);
        let printer = ColumnPrinter { keys: &Keys::Identity(entries), style, data_type, form };
        let write = |out: &mut Vec<u8>, key, charge: &mut Charge| printer.write_json(out, key, charge);
        Texts::new(entries, &write, budget).ok()
    })
}
