//! The scalar functions, as tables of signatures and code.
//!
//! A function is given room for twice the bytes of its arguments, unless its result has a fixed size. One that can
//! take more, in its result or on the way, asks first with [`Call::make_room`]. A debug build checks each result.

mod angles;
pub(super) mod arrays;
mod bits;
#[cfg(feature = "digests")]
mod digests;
pub(super) mod encoding;
mod format;
mod hash;
mod json;
mod json_path;
pub(super) mod maps;
pub(super) mod math;
pub(super) mod nested;
pub(super) mod pattern;
pub(super) mod pattern_parse;
#[cfg(feature = "regex")]
mod regex;
pub(super) mod spans;
mod strict;
pub(super) mod text;
pub(super) mod time;
pub(super) mod variant;
mod words;
pub(super) mod zones;

use std::borrow::Cow;
use std::cell::Cell;

use super::eval::TypedExpr;
use super::room::Room;
use crate::error::Result;
use crate::value::owned::Value;
use crate::value::types::DataType;

/// A call that adds no more bytes than this to what it is given costs about as much as any other.
const UNCOUNTED_WORK: usize = 4096;
/// What a result may take beyond the room that was made for it.
const SLACK_BYTES: usize = 1024;

#[derive(Debug)]
pub(super) struct Function {
    pub name: &'static str,
    /// What each argument is cast to. The last parameter stands for any further arguments.
    pub parameters: &'static [Parameter],
    pub fewest: usize,
    pub most: usize,
    pub returns: Returns,
    /// Whether `run` is given nulls. If not, a null argument makes the result null.
    pub takes_nulls: bool,
    /// Whether its arrays, elements and maps are cast to one type.
    pub unifies_elements: bool,
    pub run: fn(&Call<'_>) -> Result<Value>,
}

/// What an argument is cast to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Parameter {
    Text,
    Bytes,
    /// Binary if all such arguments of the call are, else a string.
    TextOrBytes,
    /// A string or an array of them.
    TextOrTexts,
    /// Any integer type, or another number without its fraction. Spark takes an int.
    Whole,
    /// Any integer type. Spark takes a long.
    Long,
    /// Any integer type, and nothing that would have to be cast to one.
    Integer,
    /// A decimal with the digits of the argument's type.
    Decimal,
    /// A double.
    Real,
    /// Any numeric type.
    Number,
    /// A date.
    Day,
    /// A timestamp.
    Instant,
    /// An array or a map.
    Collection,
    Array,
    /// A value for the array among the arguments.
    Element,
    Map,
    /// A boolean.
    Flag,
    Variant,
    Any,
}

#[derive(Debug)]
pub(super) enum Returns {
    Always(DataType),
    /// The type of the first argument.
    First,
    /// The type that holds the first argument rounded to a whole number.
    Whole,
    /// The type that holds the first argument rounded to as many places as the second says.
    Rounded,
    /// What a rule makes of the arguments. It may refuse them.
    By(fn(&[TypedExpr]) -> Result<DataType>),
}

const TEXT: Returns = Returns::Always(DataType::String);
const BINARY: Returns = Returns::Always(DataType::Binary);
const BOOLEAN: Returns = Returns::Always(DataType::Boolean);
const INTEGER: Returns = Returns::Always(DataType::Integer);
const LONG: Returns = Returns::Always(DataType::Long);
const DOUBLE: Returns = Returns::Always(DataType::Double);
const DATE: Returns = Returns::Always(DataType::Date);
const TIMESTAMP: Returns = Returns::Always(DataType::Timestamp);

const fn function(
    name: &'static str,
    parameters: &'static [Parameter],
    returns: Returns,
    run: fn(&Call<'_>) -> Result<Value>,
) -> Function {
    let count = parameters.len();
    Function { name, parameters, fewest: count, most: count, returns, takes_nulls: false, unifies_elements: true, run }
}

impl Function {
    pub fn parameter(&self, index: usize) -> Parameter {
        self.parameters[index.min(self.parameters.len() - 1)]
    }

    /// Runs the function on the values of the arguments of `node`, which are held in `room` already.
    pub fn call(&self, args: &[Cow<'_, Value>], node: &TypedExpr, room: Room<'_>) -> Result<Value> {
        let call = Call { args, nodes: &node.args, result: &node.data_type, room, asked: Cell::new(0) };
        let mut given = 0;
        let mut from_row = 0;
        for (value, arg) in args.iter().zip(&node.args) {
            let bytes = value.content_bytes();
            given += bytes;
            from_row += if arg.literal().is_some() { 0 } else { bytes };
        }
        if call.result.is_nested() || matches!(call.result, DataType::String | DataType::Binary) {
            call.make_room(2 * (given + args.len() * size_of::<Value>()))?;
        }
        let result = (self.run)(&call).map_err(|error| error.at(self.name))?;
        let made = result.content_bytes();
        debug_assert!(made <= call.asked.get() + SLACK_BYTES, "`{}` made {made} bytes without room", self.name);
        // What did not come from the row counts as decoded, or a few rows could make work without end.
        let added = made.max(given) - from_row;
        call.count_work(added)?;
        Ok(result)
    }

    /// Whether the result's type can have more parts than that of any argument.
    pub fn may_grow_type(&self) -> bool {
        matches!(self.returns, Returns::By(_)) || ["array", "map", "named_struct"].contains(&self.name)
    }

    const fn last_optional(mut self) -> Self {
        self.fewest -= 1;
        self
    }

    const fn last_repeated(mut self) -> Self {
        self.most = usize::MAX;
        self.last_optional()
    }

    const fn with_own_elements(mut self) -> Self {
        self.unifies_elements = false;
        self
    }

    const fn taking_nulls(mut self) -> Self {
        self.takes_nulls = true;
        self
    }
}

/// The functions that a build can lack, by the feature that brings them.
const OPTIONAL: [(&str, &str); 2] = [
    (
        "regex",
        "rlike regexp_extract regexp_extract_all regexp_substr regexp_count regexp_instr regexp_replace split str_to_map",
    ),
    ("digests", "md5 sha1 sha2 xxhash64"),
];

const ALIASES: [(&str, &str); 24] = [
    ("regexp", "rlike"),
    ("regexp_like", "rlike"),
    ("sha", "sha1"),
    ("char", "chr"),
    ("position", "locate"),
    ("printf", "format_string"),
    ("getbit", "bit_get"),
    ("to_timestamp_ltz", "to_timestamp"),
    ("make_timestamp_ltz", "make_timestamp"),
    ("lcase", "lower"),
    ("ucase", "upper"),
    ("len", "length"),
    ("char_length", "length"),
    ("character_length", "length"),
    ("substr", "substring"),
    ("ceiling", "ceil"),
    ("power", "pow"),
    ("signum", "sign"),
    ("dayofmonth", "day"),
    ("dateadd", "date_add"),
    ("date_diff", "datediff"),
    ("cardinality", "size"),
    ("array_size", "size"),
    ("to_unix_timestamp", "unix_timestamp"),
];

pub(super) fn all() -> impl Iterator<Item = &'static Function> {
    let tables = [
        text::FUNCTIONS,
        math::FUNCTIONS,
        time::FUNCTIONS,
        nested::FUNCTIONS,
        words::FUNCTIONS,
        encoding::FUNCTIONS,
        format::FUNCTIONS,
        angles::FUNCTIONS,
        bits::FUNCTIONS,
        spans::FUNCTIONS,
        zones::FUNCTIONS,
        arrays::FUNCTIONS,
        maps::FUNCTIONS,
        json::FUNCTIONS,
        variant::FUNCTIONS,
        hash::FUNCTIONS,
        #[cfg(feature = "digests")]
        digests::FUNCTIONS,
        #[cfg(feature = "regex")]
        regex::FUNCTIONS,
    ];
    tables.into_iter().flatten()
}

fn without_alias(name: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, name)| name)
}

pub(super) fn find(name: &str) -> Option<&'static Function> {
    let name = without_alias(name);
    all().find(|function| function.name == name)
}

pub(super) fn feature_of(name: &str) -> Option<&'static str> {
    let name = without_alias(name);
    OPTIONAL.iter().find(|(_, names)| names.split(' ').any(|known| known == name)).map(|(feature, _)| *feature)
}

/// The arguments of one call, which have the types of the parameters.
pub(super) struct Call<'a> {
    pub args: &'a [Cow<'a, Value>],
    nodes: &'a [TypedExpr],
    pub result: &'a DataType,
    pub room: Room<'a>,
    /// The most that `make_room` was given.
    asked: Cell<usize>,
}

impl Call<'_> {
    fn values(&self) -> impl Iterator<Item = &Value> {
        self.args.iter().map(|arg| &**arg)
    }

    fn value(&self, index: usize) -> &Value {
        self.args.get(index).map_or(&Value::Null, |arg| arg)
    }

    fn text(&self, index: usize) -> &str {
        self.value(index).as_str().unwrap_or_default()
    }

    fn type_of(&self, index: usize) -> &DataType {
        &self.nodes[index].data_type
    }

    fn bytes(&self, index: usize) -> &[u8] {
        self.value(index).as_bytes().unwrap_or_default()
    }

    fn items(&self, index: usize) -> &[Value] {
        self.value(index).as_array().unwrap_or_default()
    }

    /// Counts steps of work as decoded bytes, so that the limits on those bound its time.
    fn count_work(&self, steps: usize) -> Result<()> {
        if steps > UNCOUNTED_WORK {
            self.room.budget().count_decoded(steps)?;
        }
        Ok(())
    }

    /// An integer, or the days of a date, or the microseconds of a timestamp.
    fn whole(&self, index: usize) -> i64 {
        match *self.value(index) {
            Value::Integer(number) | Value::Timestamp(number) => number,
            Value::Date(days) => days.into(),
            _ => 0,
        }
    }

    fn real(&self, index: usize) -> f64 {
        self.value(index).as_f64().unwrap_or_default()
    }

    /// Fails unless the result and all else that the call holds fit in `bytes`. Call it before making them.
    ///
    /// Where the size shows only on the way, call it again with each new total. A long loop can be cancelled there.
    fn make_room(&self, bytes: usize) -> Result<()> {
        self.asked.set(self.asked.get().max(bytes));
        self.room.make(bytes)
    }
}
