//! The functions whose meaning depends on the types of their arguments, and those that are short for others.

use super::arithmetic::Operator;
use super::bind::{Binder, exactly, literal, wrong_count, wrong_type};
use super::bind_call::constant_text;
use super::coerce::{common_type, is_floating, is_instant, is_integer};
use super::compare::Comparison;
use super::eval::{Operation, TypedExpr};
use super::functions::time::Unit;
use super::functions::{Function, arrays, encoding, math, nested, spans, text, time, variant};
use super::select::type_name;
use super::spark::{Dialect, is_decimal};
use crate::error::{Result, bail};
use crate::value::owned::Value;
use crate::value::types::DataType;

/// The functions that `expand` writes in terms of others.
pub(super) const SHORTHANDS: [&str; 23] = [
    "try_add",
    "try_subtract",
    "try_multiply",
    "try_divide",
    "try_mod",
    "try_to_timestamp",
    "try_to_date",
    "to_timestamp_ntz",
    "make_timestamp_ntz",
    "variant_get",
    "try_variant_get",
    "typeof",
    "decimal",
    "btrim",
    "ilike",
    "nanvl",
    "equal_null",
    "nullifzero",
    "zeroifnull",
    "map_contains_key",
    "curdate",
    "dayname",
    "monthname",
];

impl Binder<'_> {
    /// The function that a name means for these arguments, if it is not the one in the tables.
    pub(super) fn overload(&self, name: &str, args: &[TypedExpr]) -> Option<&'static Function> {
        let first = &args.first()?.data_type;
        let is_array = matches!(first, DataType::Array { .. });
        // What a user types takes a binary for a string here.
        let pads_bytes = self.dialect == Dialect::Spark
            && *first == DataType::Binary
            && args.get(2).is_none_or(|pad| pad.data_type == *first);
        Some(match (name, args.len()) {
            ("concat", _) if is_array => &arrays::CONCAT,
            ("reverse", _) if is_array => &arrays::REVERSE,
            ("hex", _) if is_integer(first) => &encoding::HEX_NUMBER,
            ("floor", 2) => &math::FLOOR_TO,
            ("ceil" | "ceiling", 2) => &math::CEIL_TO,
            ("lpad", _) if pads_bytes => &text::LEFT_PAD_BYTES,
            ("rpad", _) if pads_bytes => &text::RIGHT_PAD_BYTES,
            ("timestamp_seconds", _) if is_decimal(first) || is_floating(first) => &spans::FROM_FRACTION,
            ("unix_timestamp" | "to_unix_timestamp", 2) if !is_instant(first) => &time::SECONDS_OF_TEXT,
            _ => return None,
        })
    }

    pub(super) fn expand(&mut self, name: &str, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        let mode = self.dialect.cast_mode();
        match name {
            "try_add" => self.try_arithmetic(Operator::Add, &math::TRY_ADD, args),
            "try_subtract" => self.try_arithmetic(Operator::Subtract, &math::TRY_SUBTRACT, args),
            "try_multiply" => self.try_arithmetic(Operator::Multiply, &math::TRY_MULTIPLY, args),
            "try_divide" => self.try_arithmetic(Operator::Divide, &math::TRY_DIVIDE, args),
            "try_mod" => self.try_arithmetic(Operator::Remainder, &math::TRY_REMAINDER, args),
            "try_to_timestamp" | "try_to_date" => {
                let to = if name == "try_to_date" { DataType::Date } else { DataType::Timestamp };
                let value = if args.len() == 1 { args.remove(0) } else { self.listed(&time::TRY_PARSE, args)? };
                self.cast_as(value, &to, mode, true)
            }
            "to_timestamp_ntz" => self.listed(&time::PARSE_CLOCK, args),
            "make_timestamp_ntz" => {
                let instant = self.call("make_timestamp", exactly::<6>(args)?.into())?;
                self.cast(instant, &DataType::TimestampNtz)
            }
            "variant_get" | "try_variant_get" => {
                if !(2..=3).contains(&args.len()) {
                    return Err(wrong_count(2, 3, args.len()));
                }
                let to = args.split_off(2).first().map(|name| constant_text(name)?.parse()).transpose()?;
                let part = self.listed(&variant::AT_PATH, args)?;
                self.cast_as(part, &to.unwrap_or(DataType::Variant), mode, name == "try_variant_get")
            }
            "typeof" => exactly(args).and_then(|[value]| literal(type_name(&value.data_type, false).into())),
            "decimal" => {
                exactly(args).and_then(|[value]| self.cast(value, &DataType::Decimal { precision: 10, scale: 0 }))
            }
            "btrim" => self.call("trim", args.into_iter().rev().collect()),
            "ilike" => self.like(exactly::<2>(args)?.into(), true, '\\'),
            "nanvl" => {
                let are_floats = args.iter().all(|arg| arg.data_type == DataType::Float);
                let result = self.listed(&math::NAN_OR, args)?;
                self.cast(result, if are_floats { &DataType::Float } else { &DataType::Double })
            }
            "equal_null" => self.comparison(Operation::NullSafeEqual, exactly(args)?),
            "nullifzero" | "zeroifnull" => {
                let [value] = exactly(args)?;
                self.call(if name == "nullifzero" { "nullif" } else { "coalesce" }, vec![value, literal(0.into())?])
            }
            "map_contains_key" => {
                let [map, key] = exactly(args)?;
                let DataType::Map { key: among, .. } = &map.data_type else { bail!(InvalidInput, "expected a map") };
                if key.data_type == DataType::Void {
                    bail!(InvalidInput, "a key cannot be a null without a type");
                }
                let key = self.sought(key, among)?;
                self.node(Operation::Call(&nested::HAS_KEY), vec![map, key], DataType::Boolean)
            }
            "curdate" => self.call("current_date", args),
            _ => {
                let [day] = exactly(args)?;
                let day = self.call("date_add", vec![day, literal(0.into())?])?;
                self.call("date_format", vec![day, literal(Value::from(if name == "dayname" { "E" } else { "MMM" }))?])
            }
        }
    }

    /// `sequence` of dates or timestamps. Its step is a count and a unit, or else one day.
    pub(super) fn time_sequence(&mut self, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        if let [first, last] = &args[..] {
            let ascends =
                self.comparison(Operation::Compare(Comparison::LessOrEqual), [first.clone(), last.clone()])?;
            self.constants.count(ascends.node_count() * size_of::<TypedExpr>())?;
            args.extend([self.case(vec![ascends, literal(1.into())?, literal((-1).into())?])?, literal("day".into())?]);
        }
        let [first, last, count, unit] = exactly(args)?;
        let element = common_type(&first.data_type, &last.data_type).filter(|_| is_instant(&last.data_type));
        let element = element.ok_or_else(|| wrong_type("a date or a timestamp", &last))?;
        if element == DataType::Date && !Unit::named(constant_text(&unit)?).is_some_and(Unit::is_whole_days) {
            bail!(InvalidInput, "dates need a step of whole days or months");
        }
        let instants = self.listed(&spans::SEQUENCE, vec![first, last, count, unit])?;
        self.cast(instants, &DataType::array(element))
    }

    /// Arithmetic that gives null in place of an error of its own. One in an operand is still an error.
    fn try_arithmetic(
        &mut self,
        operator: Operator,
        or_null: &'static Function,
        args: Vec<TypedExpr>,
    ) -> Result<TypedExpr> {
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let strict = exactly(args).and_then(|operands| self.arithmetic(operator, operands));
        self.is_conditional = was_conditional;
        match strict? {
            TypedExpr { kind: Operation::Arithmetic(_), args, data_type } => {
                self.node(Operation::Call(or_null), args, data_type)
            }
            other => Ok(other),
        }
    }
}
