//! Objects that are written seldom, through serde_json: commit info, tasks and receipts.

use std::fmt;

use serde_core::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Result, error};

/// An object that displays as JSON, with its members in the order in which they were added.
///
/// serde_json's own map would sort them, unless the program that embeds us turns on its `preserve_order`.
#[derive(Clone, Default)]
pub(crate) struct Document(Vec<(String, Member)>);

#[derive(Clone)]
enum Member {
    Value(Value),
    Object(Document),
    Raw(Box<RawValue>),
}

impl Document {
    /// Adds a string, an integer, a boolean, or a list of them.
    pub fn add(&mut self, key: &str, value: impl Into<Value>) {
        self.0.push((key.to_owned(), Member::Value(value.into())));
    }

    pub fn add_object(&mut self, key: &str, object: Document) {
        self.0.push((key.to_owned(), Member::Object(object)));
    }

    /// Adds what is JSON already, with its spelling unchanged.
    pub fn add_json(&mut self, key: &str, json: String) -> Result<()> {
        let raw = RawValue::from_string(json).map_err(|cause| error!(Corrupt, "`{key}` is not JSON: {cause}"))?;
        self.0.push((key.to_owned(), Member::Raw(raw)));
        Ok(())
    }
}

impl<'k, V: Into<Value>> FromIterator<(&'k str, V)> for Document {
    fn from_iter<I: IntoIterator<Item = (&'k str, V)>>(members: I) -> Self {
        Document(members.into_iter().map(|(key, value)| (key.to_owned(), Member::Value(value.into()))).collect())
    }
}

impl Serialize for Document {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(key, member)| (key, member)))
    }
}

impl Serialize for Member {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        match self {
            Member::Value(value) => value.serialize(out),
            Member::Object(object) => object.serialize(out),
            Member::Raw(raw) => raw.serialize(out),
        }
    }
}

impl fmt::Display for Document {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// A string as a document of its own, which is how a field's metadata holds one.
pub(crate) fn json_string(text: &str) -> String {
    Value::from(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_keep_their_order_and_raw_numbers_their_digits() {
        let mut document = Document::default();
        document.add("z", u64::MAX);
        document.add_object("m", Document::from_iter([("y", "\n"), ("x", "")]));
        document.add_json("a", "1234567890123456.780".to_owned()).unwrap();
        assert_eq!(
            document.to_string(),
            r#"{"z":18446744073709551615,"m":{"y":"\n","x":""},"a":1234567890123456.780}"#
        );
    }
}
