//! What a file's statistics prove, whichever engine wrote them.

use std::collections::BTreeMap;

use super::action::StatsText;
use super::schema_json::TYPE_CHANGES;
use crate::error::Result;
use crate::json::walker::{Walker, unquote};
use crate::value::bounds::Bounds;
use crate::value::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::value::decimal::{Decimal, power_of_ten};
use crate::value::owned::Value;
use crate::value::text::parse::{Moment, parse_date};
use crate::value::types::{DataType, Field, Schema};

/// The members of the statistics that have a value for each column.
pub(crate) const SECTIONS: [&str; 3] = ["minValues", "maxValues", "nullCount"];

/// The rows in a file, deleted ones included.
pub(crate) fn count_records(stats: &StatsText<'_>) -> Option<u64> {
    let leading = stats.after_leading_count_key().and_then(|rest| rest.split_once([',', '}'])?.0.trim().parse().ok());
    leading.or_else(|| StatsColumns::default().read(&stats.json())?.records)
}

/// The columns whose statistics are wanted.
#[derive(Debug, Default)]
pub(crate) struct StatsColumns {
    pub names: NameTree,
    /// Each is nullable if it or a struct above it is.
    fields: Vec<Field>,
}

/// Stored names, nested as they are in the statistics.
#[derive(Debug, Default)]
pub(crate) struct NameTree {
    pub children: BTreeMap<String, NameTree>,
    /// The place of a leaf among the wanted columns.
    slot: Option<usize>,
}

/// The statistics of the wanted columns in one file.
#[derive(Debug)]
pub(crate) struct FileStats<'a> {
    pub records: Option<u64>,
    fields: &'a [Field],
    /// For each column, the JSON text from each of the `SECTIONS`, or nothing.
    texts: Vec<[&'a str; 3]>,
}

impl StatsColumns {
    /// Adds the column at a path of field positions through structs, and returns its slot.
    ///
    /// Nested types get none: they have no bounds, and writers differ on whether an empty list counts as null.
    pub fn want(&mut self, schema: &Schema, path: &[usize]) -> Option<usize> {
        let mut fields = schema.fields();
        let mut names = Vec::new();
        let mut leaf = None;
        let mut nullable = false;
        for &position in path {
            let field = leaf.insert(fields.get(position)?);
            nullable |= field.nullable;
            names.push(field.stored_name());
            fields = if let DataType::Struct(inner) = &field.data_type { inner.fields() } else { &[] };
        }
        let leaf = leaf.filter(|field| has_statistics(field))?;
        let node = names.into_iter().fold(&mut self.names, |node, name| node.children.entry(name.into()).or_default());
        Some(*node.slot.get_or_insert_with(|| {
            self.fields.push(Field { nullable, ..leaf.clone() });
            self.fields.len() - 1
        }))
    }

    /// All columns that can have statistics, and the path of each by its slot. `is_left_out` takes a top-level position.
    pub fn all(schema: &Schema, is_left_out: &dyn Fn(usize) -> bool) -> (StatsColumns, Vec<Vec<usize>>) {
        let mut columns = StatsColumns::default();
        let mut paths = Vec::new();
        for (position, field) in schema.fields().iter().enumerate().filter(|(position, _)| !is_left_out(*position)) {
            let node = columns.add_below(field, false, &mut vec![position], &mut paths);
            columns.names.children.insert(field.stored_name().to_owned(), node);
        }
        (columns, paths)
    }

    fn add_below(
        &mut self,
        field: &Field,
        may_be_null: bool,
        path: &mut Vec<usize>,
        paths: &mut Vec<Vec<usize>>,
    ) -> NameTree {
        let nullable = may_be_null || field.nullable;
        let mut node = NameTree::default();
        if let DataType::Struct(inner) = &field.data_type {
            for (position, child) in inner.fields().iter().enumerate() {
                path.push(position);
                node.children.insert(child.stored_name().to_owned(), self.add_below(child, nullable, path, paths));
                path.pop();
            }
        } else if has_statistics(field) {
            node.slot = Some(self.fields.len());
            self.fields.push(Field { nullable, ..field.clone() });
            paths.push(path.clone());
        }
        node
    }

    pub fn data_type(&self, slot: usize) -> &DataType {
        &self.fields[slot].data_type
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// Picks the wanted columns out of a file's statistics. Malformed ones count as none, since they are only an aid.
    pub fn read<'a>(&'a self, json: &'a str) -> Option<FileStats<'a>> {
        let mut stats = FileStats { records: None, fields: &self.fields, texts: vec![[""; 3]; self.fields.len()] };
        let walked = Walker::new(json).object(&mut |key, walker| {
            match SECTIONS.iter().position(|section| *section == key) {
                Some(section) => self.names.gather(walker, section, &mut stats.texts)?,
                None if key == "numRecords" => stats.records = walker.raw()?.parse().ok(),
                None => drop(walker.raw()?),
            }
            Ok(())
        });
        if walked.is_ok() { Some(stats) } else { None }
    }
}

fn has_statistics(field: &Field) -> bool {
    !field.data_type.is_nested() && field.data_type.check_supported().is_ok()
}

impl NameTree {
    fn gather<'a>(&self, walker: &mut Walker<'a>, section: usize, texts: &mut [[&'a str; 3]]) -> Result<()> {
        if self.children.is_empty() || walker.peek() != Some(b'{') {
            let raw = walker.raw()?;
            if let Some(slot) = self.slot {
                texts[slot][section] = raw;
            }
            return Ok(());
        }
        walker.object(&mut |name, walker| match self.children.get(name) {
            Some(child) => child.gather(walker, section, texts),
            None => walker.raw().map(drop),
        })
    }
}

impl FileStats<'_> {
    /// The slots of the columns that the statistics say anything about.
    pub fn stated(&self) -> impl Iterator<Item = usize> {
        (0..self.texts.len()).filter(|&slot| self.texts[slot].iter().any(|text| !text.is_empty()))
    }

    /// The nulls in a column, perhaps with those that a deletion vector has removed.
    pub fn nulls(&self, slot: usize) -> Option<u64> {
        self.texts[slot][2].parse().ok()
    }

    /// The bounds of a column, or none if its statistics contradict themselves or the schema.
    pub fn trusted_bounds(&self, slot: usize) -> Bounds {
        let bounds = self.bounds(slot);
        let most_nulls = if self.fields[slot].nullable { self.records.unwrap_or(u64::MAX) } else { 0 };
        // Even a bound that we cannot use shows that the writer saw a value.
        let has_bounds = self.texts[slot][..2].iter().any(|text| !matches!(*text, "" | "null"));
        // Some writers leave the row count at 0, and their other counts with it.
        let is_uncounted = self.records == Some(0);
        let has_too_many_nulls = self.nulls(slot).is_some_and(|nulls| nulls > most_nulls);
        if is_uncounted || has_too_many_nulls || has_bounds && bounds.has_only_nulls || bounds.is_contradictory() {
            return Bounds::default();
        }
        bounds
    }

    /// What the log states, allowing for how writers round and cut.
    pub fn bounds(&self, slot: usize) -> Bounds {
        let field = &self.fields[slot];
        let [min, max, _] = self.texts[slot];
        // Only "no nulls" and "only nulls" are used, since they stay true when a deletion vector removes rows.
        let nulls = self.nulls(slot);
        Bounds {
            min: bound(min, field, Side::Min),
            max: bound(max, field, Side::Max),
            max_is_prefix: field.data_type == DataType::String,
            has_no_nulls: nulls == Some(0),
            has_only_nulls: nulls.is_some() && nulls == self.records,
            // delta-rs leaves NaN out of its bounds, so a finite maximum does not rule it out.
            has_no_nans: !matches!(field.data_type, DataType::Float | DataType::Double),
            constant: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Min = -1,
    Max = 1,
}

fn bound(raw: &str, field: &Field, side: Side) -> Option<Value> {
    let quoted = unquote(raw);
    let text = quoted.as_deref().unwrap_or(raw);
    match field.data_type {
        DataType::Boolean => text.parse().ok().map(Value::Boolean),
        DataType::Byte | DataType::Short | DataType::Integer | DataType::Long => text.parse().ok().map(Value::Integer),
        DataType::Float => text.parse().ok().filter(|number: &f32| !number.is_nan()).map(Value::Float),
        DataType::Double => double_bound(text, field, side).map(Value::Double),
        DataType::Decimal { precision, scale } => {
            decimal_bound(text, scale, side)?.fit(precision, scale).map(Value::Decimal)
        }
        // Older Spark ends a cut maximum with U+FFFD, which is not the highest character in UTF-8.
        DataType::String if side == Side::Max => quoted.map(|text| text.trim_end_matches('\u{fffd}').into()),
        DataType::String => quoted.map(|text| Value::String(text.into_owned())),
        DataType::Date => parse_date(text.as_bytes()).map(Value::Date),
        DataType::Timestamp => time_bound(text, side).map(Value::Timestamp),
        DataType::TimestampNtz => time_bound(text, side).map(Value::TimestampNtz),
        _ => None,
    }
}

fn double_bound(text: &str, field: &Field, side: Side) -> Option<f64> {
    let number = text.parse().ok().filter(|number: &f64| !number.is_nan())?;
    if !field.metadata.contains_key(TYPE_CHANGES) {
        return Some(number);
    }
    // The file may be from when the column was a float, whose 1.1 is the double 1.100000023.
    let widened = f64::from(text.parse::<f32>().ok()?);
    Some(if side == Side::Min { number.min(widened) } else { number.max(widened) })
}

/// A decimal bound with slack, since delta-rs passes decimals through a double, and whole ones through an `i64` too.
fn decimal_bound(text: &str, scale: u8, side: Side) -> Option<Decimal> {
    const EXACT_IN_A_DOUBLE: i128 = 10i128.pow(15);
    let written = Decimal::parse(text.as_bytes())?;
    if written.scale() == 0 && [i64::MIN, i64::MAX].map(i128::from).contains(&written.unscaled()) {
        return None;
    }
    let (unscaled, rounding) = match written.rescale(scale) {
        Some(exact) => (exact.unscaled(), 0),
        None => (written.unscaled() / power_of_ten(written.scale().checked_sub(scale)?)?, 1),
    };
    let slack = (unscaled / EXACT_IN_A_DOUBLE).abs() * 2 + rounding;
    Some(Decimal::new(unscaled.checked_add(slack * side as i128)?, scale))
}

fn time_bound(text: &str, side: Side) -> Option<i64> {
    let moment = Moment::parse(text.as_bytes())?;
    let micros = moment.floor_micros()?;
    // Writers cut times to milliseconds, some of them towards 1970.
    let cut = if side == Side::Max || micros <= 0 { 999 } else { 0 };
    // Until 1972 some zones had offsets with seconds, which Spark leaves out.
    let may_lack_seconds = moment.has_zone && !text.ends_with('Z') && micros < 3 * 365 * MICROS_PER_DAY;
    let slack = cut + if may_lack_seconds { 60 * MICROS_PER_SECOND } else { 0 };
    Some(micros.saturating_add(slack * side as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds_of(field: Field, min: &str, max: &str) -> Bounds {
        let mut columns = StatsColumns::default();
        let slot = columns.want(&Schema::new([field]), &[0]).unwrap();
        columns.read(&format!(r#"{{"minValues":{{"c":{min}}},"maxValues":{{"c":{max}}}}}"#)).unwrap().bounds(slot)
    }

    fn range(data_type: DataType, min: &str, max: &str) -> [String; 2] {
        let bounds = bounds_of(Field::new("c", data_type), min, max);
        [bounds.min, bounds.max].map(|bound| bound.map_or("none".into(), |value| value.to_string()))
    }

    #[test]
    fn a_time_maximum_covers_its_whole_millisecond() {
        let found = range(DataType::Timestamp, r#""2024-01-01T01:00:00.001+01:00""#, r#""2024-01-01T00:00:00.002Z""#);
        assert_eq!(found, ["2024-01-01T00:00:00.001Z", "2024-01-01T00:00:00.002999Z"]);
        let found = range(DataType::TimestampNtz, r#""2024-01-01""#, r#""2024-01-02 03:04:05""#);
        assert_eq!(found, ["2024-01-01T00:00:00", "2024-01-02T03:04:05.000999"]);
    }

    #[test]
    fn numbers_are_exact_unless_a_double_may_have_rounded_them() {
        assert_eq!(range(DataType::Long, "9007199254740993", "null"), ["9007199254740993", "none"]);
        let decimal = |precision, scale| DataType::Decimal { precision, scale };
        assert_eq!(range(decimal(10, 2), "1.5", "1.2e3"), ["1.50", "1200.00"]);
        assert_eq!(range(decimal(10, 2), "-1.0999999999999999", "1.0999999999999999"), ["-1.10", "1.10"]);
        assert_eq!(range(decimal(22, 2), "true", "1e20"), ["none", "none"]);
        assert_eq!(range(decimal(30, 0), "0", "9223372036854775807"), ["0", "none"]);
        // Both texts are what delta-rs makes of 1234567890123456.11.
        let [min, max] = range(decimal(20, 2), "1234567890123456.2", "1234567890123456.0");
        assert!(min.as_str() < "1234567890123456.11" && max.as_str() > "1234567890123456.11" && max != "none");
    }

    #[test]
    fn nan_is_no_bound_and_is_never_ruled_out() {
        assert_eq!(range(DataType::Double, r#""-Infinity""#, r#""NaN""#), ["-Infinity", "none"]);
        assert!(!bounds_of(Field::new("c", DataType::Double), "1", "2").has_no_nans);
    }

    #[test]
    fn bounds_written_for_a_float_still_hold_for_the_double_it_became() {
        let mut field = Field::new("c", DataType::Double);
        field.metadata.insert(TYPE_CHANGES.into(), r#"[{"fromType":"float","toType":"double"}]"#.into());
        let bounds = bounds_of(field, "0.7", "1.1");
        assert_eq!([bounds.min, bounds.max], [0.7f32, 1.1].map(|number| Some(Value::Double(number.into()))));
    }

    #[test]
    fn a_string_maximum_is_a_prefix() {
        let bounds = bounds_of(Field::new("c", DataType::String), "7", r#""ab\ufffd""#);
        assert_eq!((bounds.min, bounds.max, bounds.max_is_prefix), (None, Some("ab".into()), true));
    }

    #[test]
    fn statistics_that_contradict_themselves_prove_nothing() {
        let is_believed = |field: &Field, min: &str, max: &str, nulls: u64| {
            let mut columns = StatsColumns::default();
            let slot = columns.want(&Schema::new([field.clone()]), &[0]).unwrap();
            let json = format!(
                r#"{{"numRecords":4,"minValues":{{"c":{min}}},"maxValues":{{"c":{max}}},"nullCount":{{"c":{nulls}}}}}"#
            );
            columns.read(&json).unwrap().trusted_bounds(slot) != Bounds::default()
        };
        let long = Field::new("c", DataType::Long);
        assert!(is_believed(&long, "1", "2", 3) && is_believed(&long, "null", "null", 4));
        assert!(!is_believed(&long, "1", "2", 4) && !is_believed(&long, "1", "2", 5));
        assert!(!is_believed(&long, "2", "1", 0) && !is_believed(&long.not_null(), "1", "2", 1));
        let text = Field::new("c", DataType::String);
        assert!(is_believed(&text, r#""abc""#, r#""ab""#, 0) && !is_believed(&text, r#""b""#, r#""ab""#, 0));
    }

    #[test]
    fn a_dotted_name_is_not_a_nested_field() {
        let inner = DataType::Struct(Schema::new([Field::new("b", DataType::Long)]));
        let schema = Schema::new([Field::new("a", inner), Field::new("a.b", DataType::Long)]);
        let mut columns = StatsColumns::default();
        let [nested, dotted] = [&[0, 0][..], &[1]].map(|path| columns.want(&schema, path).unwrap());
        assert_eq!(columns.want(&schema, &[0]), None);
        let stats = columns.read(r#"{"nullCount":{"a":{"b":0},"a.b":5},"numRecords":5}"#).unwrap();
        assert!(stats.bounds(nested).has_no_nulls && !stats.bounds(nested).has_only_nulls);
        assert!(stats.bounds(dotted).has_only_nulls && !stats.bounds(dotted).has_no_nulls);
        assert!(columns.read(r#"{"nullCount":{"a.b":0},"num"#).is_none());
    }

    #[test]
    fn the_record_count_is_found_anywhere_at_the_top_level() {
        let count = |json: &str| count_records(&StatsText::new(json));
        assert_eq!(count(r#"{"numRecords": 12,"minValues":{}}"#), Some(12));
        assert_eq!(count(r#"{"minValues":{"numRecords":1},"numRecords":2}"#), Some(2));
        assert_eq!([count(r#"{"numRecords":-1}"#), count("{}"), count("")], [None; 3]);
    }
}
