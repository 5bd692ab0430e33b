//! What a command has to say, built once and printed as text or as JSON.

use std::fmt::{self, Display};
use std::str::FromStr;

use picodelta::Printable;
use serde_core::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::failure::Outcome;
use super::{grid, output};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Text,
    Json,
}

impl FromStr for Style {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "text" | "table" => Ok(Style::Text),
            "json" | "jsonl" => Ok(Style::Json),
            _ => Err("expected text or json"),
        }
    }
}

impl Style {
    pub fn print(self, report: &Item) -> Outcome {
        let mut text = String::new();
        match self {
            Style::Text => report.write_text(&mut text, ""),
            Style::Json => text = format!("{report}\n"),
        }
        output::print(&text)
    }

    /// Prints `line` in the text style, and the report in JSON.
    pub fn print_or(self, report: &Item, line: &str) -> Outcome {
        if self == Style::Text { output::print(&format!("{}\n", Printable(line))) } else { self.print(report) }
    }
}

/// A part of a report. It displays as JSON.
#[derive(Clone)]
pub enum Item {
    Null,
    /// A number, a boolean, or anything else that is JSON already.
    Json(String),
    Text(String),
    List(Vec<Item>),
    Object(Vec<(String, Item)>),
}

/// `object! { "version": 3, "name": name }`
macro_rules! object {
    ($($key:literal: $value:expr),* $(,)?) => {
        $crate::cli::report::Item::Object(vec![$(($key.to_owned(), $value.into())),*])
    };
}

pub(crate) use object;

impl Item {
    pub fn list<T: Into<Item>>(items: impl IntoIterator<Item = T>) -> Item {
        Item::List(items.into_iter().map(Into::into).collect())
    }

    pub fn map<K: Into<String>, V: Into<Item>>(entries: impl IntoIterator<Item = (K, V)>) -> Item {
        Item::Object(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }

    pub fn text(value: impl Display) -> Item {
        Item::Text(value.to_string())
    }

    /// Microseconds since 1970, spelled as timestamps in rows are.
    pub fn time(micros: i64) -> Item {
        Item::text(picodelta::Value::Timestamp(micros))
    }

    /// Appends the entries of one object to another.
    pub fn extend(&mut self, more: Item) {
        if let (Item::Object(entries), Item::Object(more)) = (self, more) {
            entries.extend(more);
        }
    }

    /// Objects become lines of a name and a value, and lists of objects become tables.
    fn write_text(&self, out: &mut String, indent: &str) {
        match self {
            Item::Object(entries) => {
                let width =
                    entries.iter().filter(|(_, item)| !item.is_block()).map(|(key, _)| key.chars().count()).max();
                for (key, item) in entries {
                    let label = if indent.is_empty() { key.replace('_', " ") } else { key.clone() };
                    let label = Printable(&label).to_string();
                    if item.is_block() {
                        *out += &format!("{indent}{label}\n");
                        item.write_text(out, &format!("{indent}  "));
                    } else {
                        *out += &format!(
                            "{indent}{label:0$}  {1}\n",
                            width.unwrap_or(0).min(60),
                            Printable(&item.inline())
                        );
                    }
                }
            }
            Item::List(rows) if self.is_block() => {
                let screen = grid::screen_width().map(|width| width.saturating_sub(indent.len()));
                let (table, _) = grid::lay_out(&columns_of(rows), 1, screen);
                for line in table.lines() {
                    *out += &format!("{indent}{line}\n");
                }
            }
            _ => *out += &format!("{indent}{}\n", Printable(&self.inline())),
        }
    }

    fn is_block(&self) -> bool {
        match self {
            Item::Object(entries) => !entries.is_empty(),
            Item::List(items) => matches!(items.first(), Some(Item::Object(_))),
            _ => false,
        }
    }

    pub fn inline(&self) -> String {
        let parts: Vec<String> = match self {
            Item::Null => Vec::new(),
            Item::Json(text) | Item::Text(text) => return text.clone(),
            Item::List(items) => items.iter().map(Item::inline).collect(),
            Item::Object(entries) => entries.iter().map(|(key, item)| format!("{key}={}", item.inline())).collect(),
        };
        if parts.is_empty() { "-".to_owned() } else { parts.join(", ") }
    }

    fn entries(&self) -> &[(String, Item)] {
        if let Item::Object(entries) = self { entries } else { &[] }
    }
}

/// Makes a table of objects, with the first one's keys as its columns.
fn columns_of(rows: &[Item]) -> Vec<grid::Column> {
    let column = |(key, first): &(String, Item)| {
        let mut column = grid::Column::new(matches!(first, Item::Json(json) if json.parse::<f64>().is_ok()));
        column.push(&key.replace('_', " "));
        for row in rows {
            column.push(
                &row.entries().iter().find(|(name, _)| name == key).map_or(&Item::Null, |(_, item)| item).inline(),
            );
        }
        column
    };
    rows.first().map_or(&[][..], Item::entries).iter().map(column).collect()
}

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Item::Null => out.serialize_unit(),
            Item::Json(json) => match serde_json::from_str::<&RawValue>(json) {
                Ok(raw) => raw.serialize(out),
                // The log's own JSON can have a bad escape, which must not spoil the report.
                Err(_) => out.serialize_str(json),
            },
            Item::Text(text) => out.serialize_str(text),
            Item::List(items) => out.collect_seq(items),
            Item::Object(entries) => out.collect_map(entries.iter().map(|(key, item)| (key, item))),
        }
    }
}

impl Display for Item {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

macro_rules! item_from {
    ($variant:ident: $($source:ty),*) => {$(
        impl From<$source> for Item {
            fn from(value: $source) -> Item {
                Item::$variant(value.to_string())
            }
        }
    )*};
}

item_from!(Json: bool, i32, i64, u32, u64, usize);
item_from!(Text: &str, String, &String);

impl<T: Into<Item>> From<Option<T>> for Item {
    fn from(value: Option<T>) -> Item {
        value.map_or(Item::Null, Into::into)
    }
}
