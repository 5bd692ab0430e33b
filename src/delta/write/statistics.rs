//! The statistics of a written file, as the log spells them.

use std::collections::HashSet;

use crate::delta::action::{Add, StatsText};
use crate::delta::define::Definition;
use crate::delta::define::columns::named_columns;
use crate::delta::define::settings::{INDEXED_COLUMN_COUNT, INDEXED_COLUMNS};
use crate::delta::stats::{SECTIONS, count_records};

use crate::json::walker::Walker;
use crate::json::writer::{Items, write_object};
use crate::query::parquet_writer::{ColumnSummary, WrittenFile};
use crate::value::calendar::{MICROS_PER_DAY, days_from_civil};
use crate::value::owned::Value;
use crate::value::text::plain::{AnyValue, WHOLE};
use crate::value::text::scalar::to_text;
use crate::value::types::{DataType, Field, Schema};

/// The JSON of one statistic of a column, if it has that one.
type Spell = fn(&ColumnSummary) -> Option<String>;

/// The leaves that get statistics, as paths of positions in the schema of a file.
pub(crate) struct IndexedColumns(HashSet<Vec<usize>>);

impl IndexedColumns {
    /// `stored` is the table's part of the file's schema. `clustering` has the stored paths that must be covered.
    pub fn new(definition: &Definition, stored: &[Field], clustering: &[Vec<String>]) -> Self {
        let properties = &definition.properties.0;
        let list = properties.get(INDEXED_COLUMNS);
        let count = properties.get(INDEXED_COLUMN_COUNT).and_then(|text| text.trim().parse::<i64>().ok()).unwrap_or(32);
        // The columns and structs that are named. There are no more of them than of fields, however long the lists.
        let mut named = HashSet::new();
        let schema = Schema::new(stored.iter().cloned());
        for names in named_columns(list.map_or("", String::as_str)) {
            named.extend(schema.positions_of(&names));
        }
        if !clustering.is_empty() {
            let as_stored = schema.by_stored_names();
            named.extend(clustering.iter().filter_map(|names| as_stored.positions_of(names)));
        }
        let mut chosen = HashSet::new();
        let mut seen = 0;
        for_each_leaf(stored, &mut Vec::new(), &mut |path| {
            seen += 1;
            let is_counted = list.is_none() && (count < 0 || seen <= count);
            if is_counted || (0..=path.len()).any(|depth| named.contains(&path[..depth])) {
                chosen.insert(path.to_vec());
            }
        });
        IndexedColumns(chosen)
    }

    pub fn none() -> Self {
        IndexedColumns(HashSet::new())
    }

    pub fn to_json(&self, schema: &Schema, file: &WrittenFile) -> String {
        let columns: Vec<&ColumnSummary> = file.columns.iter().filter(|column| self.0.contains(&column.path)).collect();
        let sections: [(&str, Spell); 3] = [
            ("minValues", |column| bound(column, column.min.as_ref()?, false)),
            ("maxValues", |column| bound(column, column.max.as_ref()?, true)),
            ("nullCount", |column| Some(column.nulls.to_string())),
        ];
        stats_json(file.rows, |stats| {
            for (name, json) in sections {
                let entries: Vec<_> =
                    columns.iter().filter_map(|column| Some((&column.path[..], json(column)?))).collect();
                write_tree(stats.member(name), schema, &entries, 0);
            }
        })
    }
}

/// Spells statistics. The count of rows comes first, where `count_records` finds it without parsing.
fn stats_json(rows: u64, add_members: impl FnOnce(&mut Items)) -> String {
    to_text(|out| {
        write_object(out, |stats| {
            stats.raw_member("numRecords", &rows.to_string());
            add_members(stats);
        });
    })
}

/// Whatever is not a struct is a leaf here.
fn for_each_leaf(fields: &[Field], path: &mut Vec<usize>, visit: &mut dyn FnMut(&[usize])) {
    for (position, field) in fields.iter().enumerate() {
        path.push(position);
        match &field.data_type {
            DataType::Struct(inner) => for_each_leaf(inner.fields(), path, visit),
            _ => visit(path),
        }
        path.pop();
    }
}

/// The entries are in schema order, and agree on their first `depth` positions.
fn write_tree(out: &mut Vec<u8>, schema: &Schema, entries: &[(&[usize], String)], depth: usize) {
    write_object(out, |object| {
        for group in entries.chunk_by(|a, b| a.0[depth] == b.0[depth]) {
            let (path, json) = &group[0];
            let field = &schema.fields()[path[depth]];
            match &field.data_type {
                DataType::Struct(inner) => write_tree(object.member(field.stored_name()), inner, group, depth + 1),
                _ => object.raw_member(field.stored_name(), json),
            }
        }
    });
}

/// The JSON of a bound, unless engines would read it differently. A missing bound only costs a skip.
fn bound(column: &ColumnSummary, value: &Value, is_max: bool) -> Option<String> {
    let has_four_digit_year = |days: i64| (days_from_civil(1, 1, 1)..=days_from_civil(9999, 12, 31)).contains(&days);
    // Bounds are in milliseconds. Readers are meant to allow for a maximum that was cut, but not all do.
    let to_millis = |micros: i64| {
        let rounded = micros.checked_add(if is_max { 999 } else { 0 })?.div_euclid(1000).checked_mul(1000)?;
        if has_four_digit_year(rounded.div_euclid(MICROS_PER_DAY)) { Some(rounded) } else { None }
    };
    let value = match *value {
        Value::Binary(_) => return None,
        _ if column.has_nan || value.as_f64().is_some_and(f64::is_infinite) => return None,
        // A reader that takes the text as a double must get the very value.
        Value::Float(number) => Value::Double(number.into()),
        Value::Date(days) if !has_four_digit_year(days.into()) => return None,
        Value::Timestamp(micros) => Value::Timestamp(to_millis(micros)?),
        Value::TimestampNtz(micros) => Value::TimestampNtz(to_millis(micros)?),
        _ => value.clone(),
    };
    Some(to_text(|out| AnyValue::from(&value).write_json(out, WHOLE)))
}

/// The statistics of a file that has gained a deletion vector: its bounds still hold, but may no longer be reached.
pub(crate) fn loosened(stats: Option<&str>, records: u64) -> String {
    let mut kept = [None; SECTIONS.len()];
    let read = Walker::new(stats.unwrap_or("{}")).object(&mut |key, walker| {
        let raw = walker.raw()?;
        if let Some(section) = SECTIONS.iter().position(|section| *section == key) {
            kept[section] = Some(raw);
        }
        Ok(())
    });
    stats_json(records, |stats| {
        for (key, json) in SECTIONS.into_iter().zip(kept) {
            if let Some(json) = json
                && read.is_ok()
            {
                stats.raw_member(key, json);
            }
        }
        stats.raw_member("tightBounds", "false");
    })
}

impl Add<'static> {
    /// The same file with statistics that give its true number of rows, which row ids are counted from.
    ///
    /// Statistics with another count are not those of this file, so none of them is kept.
    pub fn with_row_count(self, rows: u64) -> Self {
        let stats = self.stats.filter(|stats| count_records(stats) == Some(rows));
        Add { stats: Some(stats.unwrap_or_else(|| StatsText::new(stats_json(rows, |_| {})))), ..self }
    }
}
