//! Types and schemas from DDL.

use std::collections::HashSet;
use std::str::FromStr;

use super::lexer::{Token, Tokens, at_character};
use crate::error::{Error, Result, error, excerpt};
use crate::json::document::json_string;
use crate::value::fields::{DEFAULT, GENERATION, IDENTITY_EXPLICIT, IDENTITY_START, IDENTITY_STEP};
use crate::value::types::{DataType, Field, MAX_PRECISION, Schema, nearest};

/// Each type without parameters, under Delta's name and Spark's others.
static SIMPLE_TYPES: [(&str, DataType); 23] = [
    ("string", DataType::String),
    ("long", DataType::Long),
    ("bigint", DataType::Long),
    ("integer", DataType::Integer),
    ("int", DataType::Integer),
    ("short", DataType::Short),
    ("smallint", DataType::Short),
    ("byte", DataType::Byte),
    ("tinyint", DataType::Byte),
    ("double", DataType::Double),
    ("float", DataType::Float),
    ("real", DataType::Float),
    ("boolean", DataType::Boolean),
    ("bool", DataType::Boolean),
    ("binary", DataType::Binary),
    ("date", DataType::Date),
    ("timestamp", DataType::Timestamp),
    ("timestamp_ltz", DataType::Timestamp),
    ("timestamp_ntz", DataType::TimestampNtz),
    ("timestamp_nanos", DataType::TimestampNanos),
    ("timestamp_ntz_nanos", DataType::TimestampNtzNanos),
    ("time", DataType::Time),
    ("variant", DataType::Variant),
];

/// Reads DDL: each column is a name and a type, then perhaps `not null` and `comment '..'`.
///
/// A column can also have one of `default EXPR`, `generated always as (EXPR)` and
/// `generated {always | by default} as identity [(start with N increment by N)]`.
///
/// ```
/// let schema: picodelta::Schema = "id bigint not null, geo struct<lat: double>".parse()?;
/// assert_eq!(schema.to_string(), "id long not null, geo struct<lat: double>");
/// # Ok::<(), picodelta::Error>(())
/// ```
impl FromStr for Schema {
    type Err = Error;

    fn from_str(text: &str) -> Result<Schema> {
        let mut tokens = Tokens::new(text)?;
        let schema = tokens.fields(true)?;
        tokens.finish("`,` or the end")?;
        Ok(schema)
    }
}

/// Reads DDL such as `map<string, decimal(10,2)>`, with Delta's names for types or Spark's.
impl FromStr for DataType {
    type Err = Error;

    fn from_str(text: &str) -> Result<DataType> {
        let mut tokens = Tokens::new(text)?;
        let data_type = tokens.data_type()?;
        tokens.finish("the end")?;
        Ok(data_type)
    }
}

pub(super) fn simple_type(name: &str) -> Option<DataType> {
    SIMPLE_TYPES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, data_type)| data_type.clone())
}

impl Tokens<'_> {
    pub(super) fn data_type(&mut self) -> Result<DataType> {
        self.nested(Self::type_at_this_level)
    }

    fn type_at_this_level(&mut self) -> Result<DataType> {
        let position = self.position();
        let Token::Word(name) = *self.peek(0) else { return Err(self.unexpected("a type")) };
        self.skip(1);
        let data_type = match name.to_ascii_lowercase().as_str() {
            "struct" if self.eat("<>") => return Ok(DataType::Struct(Schema::default())),
            "struct" => {
                self.require("<")?;
                DataType::Struct(if self.is(0, ">") { Schema::default() } else { self.fields(false)? })
            }
            "array" => {
                self.require("<")?;
                DataType::array(self.data_type()?)
            }
            "map" => {
                self.require("<")?;
                let key = self.data_type()?;
                self.require(",")?;
                DataType::map(key, self.data_type()?)
            }
            _ => return self.scalar_type(name, position),
        };
        self.require(">")?;
        Ok(data_type)
    }

    fn scalar_type(&mut self, name: &str, position: usize) -> Result<DataType> {
        let problem = match name.to_ascii_lowercase().as_str() {
            "void" => return Ok(DataType::Void),
            "char" | "character" | "varchar" => return self.parameters().map(|_| DataType::String),
            "decimal" | "dec" | "numeric" => match self.parameters()?.unwrap_or((10, 0)) {
                (precision, scale) if (1..=MAX_PRECISION.into()).contains(&precision) && scale <= precision => {
                    return Ok(DataType::Decimal { precision: precision as u8, scale: scale as u8 });
                }
                _ => error!(InvalidInput, "a decimal has a precision from 1 to 38, and a scale no larger than that"),
            },
            _ => {
                if let Some(data_type) = simple_type(name) {
                    return Ok(data_type);
                }
                let names = SIMPLE_TYPES.iter().map(|(name, _)| *name).chain(["decimal", "array", "map", "struct"]);
                let unknown = error!(InvalidInput, "there is no type `{}`", excerpt(name));
                match nearest(name, names) {
                    Some(near) => unknown.note(format_args!("did you mean `{near}`?")),
                    None => unknown,
                }
            }
        };
        Err(at_character(problem, position))
    }

    /// Reads `(a)` or `(a, b)`, if it is there.
    fn parameters(&mut self) -> Result<Option<(u32, u32)>> {
        if !self.eat("(") {
            return Ok(None);
        }
        let first = self.whole_number("")?;
        let second = if self.eat(",") { self.whole_number("")? } else { 0 };
        self.require(")")?;
        Ok(Some((first, second)))
    }

    fn whole_number<T: FromStr>(&mut self, sign: &str) -> Result<T> {
        let number = if let Token::Number { digits, suffix: "" } = self.peek(0) {
            format!("{sign}{digits}").parse().ok()
        } else {
            None
        };
        number.ok_or_else(|| self.unexpected("a whole number")).inspect(|_| self.skip(1))
    }

    /// Reads a list of fields. Only the columns of a table can have computed values.
    fn fields(&mut self, are_columns: bool) -> Result<Schema> {
        let mut fields = Vec::new();
        let mut names = HashSet::new();
        while fields.is_empty() || self.eat(",") {
            let position = self.position();
            let field = self.field(are_columns)?;
            if !names.insert(field.name.to_lowercase()) {
                let twice = error!(InvalidInput, "the name `{}` is used twice, ignoring case", excerpt(&field.name));
                return Err(at_character(twice, position));
            }
            fields.push(field);
        }
        Ok(Schema::new(fields))
    }

    fn field(&mut self, is_column: bool) -> Result<Field> {
        let name = self.name()?;
        self.eat(":");
        let mut field = Field::new(name, self.data_type()?);
        let mut is_computed = false;
        loop {
            if self.eat("not") {
                self.require("null")?;
                field.nullable = false;
            } else if self.eat("comment") {
                field.metadata.insert("comment".to_owned(), json_string(&self.string()?));
            } else if is_column && !is_computed && (self.is(0, "default") || self.is(0, "generated")) {
                is_computed = true;
                field.metadata.extend(self.computed_value()?.into_iter().map(|(key, json)| (key.to_owned(), json)));
            } else {
                return Ok(field);
            }
        }
    }

    /// Reads a `default` or `generated` clause, as the metadata that stands for it.
    fn computed_value(&mut self) -> Result<Vec<(&'static str, String)>> {
        if self.eat("default") {
            return Ok(vec![(DEFAULT, json_string(&self.expression()?.to_string()))]);
        }
        self.require("generated")?;
        let allows_explicit = self.eat("by");
        self.require(if allows_explicit { "default" } else { "always" })?;
        self.require("as")?;
        if !allows_explicit && self.eat("(") {
            let expression = json_string(&self.expression()?.to_string());
            self.require(")")?;
            return Ok(vec![(GENERATION, expression)]);
        }
        self.require("identity")?;
        let mut start = None;
        let mut step = None;
        if self.eat("(") {
            while !self.eat(")") {
                if start.is_none() && self.eat("start") {
                    start = Some(self.long_after("with")?);
                } else if step.is_none() && self.eat("increment") {
                    step = Some(self.long_after("by")?);
                } else {
                    return Err(self.unexpected("`start with`, `increment by` or `)`"));
                }
            }
        }
        let start = start.unwrap_or(1).to_string();
        let step = step.unwrap_or(1).to_string();
        Ok(vec![(IDENTITY_START, start), (IDENTITY_STEP, step), (IDENTITY_EXPLICIT, allows_explicit.to_string())])
    }

    fn long_after(&mut self, keyword: &str) -> Result<i64> {
        self.require(keyword)?;
        let sign = if self.eat("-") { "-" } else { "" };
        self.whole_number(sign)
    }
}
