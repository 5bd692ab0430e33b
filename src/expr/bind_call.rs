//! Types the calls of functions.

use super::arithmetic::Operator;
use super::bind::{Binder, constant, exactly, literal, wrong_count, wrong_type};
use super::bind_overload::SHORTHANDS;
use super::coerce::{are_comparable, common_type, decimal_digits, is_floating, is_instant, is_integer, is_number};
use super::ddl::simple_type;
use super::eval::{Operation, TypedExpr};
use super::functions::time::{Unit, part_function, takes_unit};
use super::functions::{self, Function, Parameter, Returns, arrays, maps, nested, spans, time};
use super::lambda::FORMS;
use super::like::Pattern;
use super::spark::Dialect;
use crate::error::{Context, Error, Result, bail, error, excerpt};
use crate::value::calendar::MICROS_PER_DAY;
use crate::value::owned::Value;
use crate::value::types::{DataType, Field, MAX_PRECISION, Schema, nearest};

/// The functions that `rewrite` turns into other nodes, or types by a rule of their own.
const REWRITTEN: [&str; 25] = [
    "coalesce",
    "nvl",
    "ifnull",
    "nvl2",
    "nullif",
    "if",
    "isnull",
    "isnotnull",
    "mod",
    "pmod",
    "now",
    "current_date",
    "current_timestamp",
    "date_part",
    "datepart",
    "element_at",
    "try_element_at",
    "array_contains",
    "array",
    "map",
    "named_struct",
    "greatest",
    "least",
    "interval",
    "positive",
];

impl Binder<'_> {
    pub(super) fn call(&mut self, name: &str, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        if takes_unit(name, args.len()) {
            return self.add_units(name, args);
        }
        if name == "sequence" && args.first().is_some_and(|first| is_instant(&first.data_type)) {
            return self.time_sequence(args).at(|| name);
        }
        let cast_type = match (name, args.len()) {
            ("to_date", 1) => Some(DataType::Date),
            ("to_timestamp" | "to_timestamp_ltz", 1) => Some(DataType::Timestamp),
            ("to_timestamp_ntz", 1) => Some(DataType::TimestampNtz),
            _ => simple_type(name),
        };
        if let Some(to) = cast_type {
            return exactly(args).and_then(|[operand]| self.cast(operand, &to)).at(|| name);
        }
        if let ("unix_timestamp" | "to_unix_timestamp", [instant, _]) = (name, &args[..])
            && is_instant(&instant.data_type)
        {
            // The pattern is only for a string.
            args.truncate(1);
        }
        match self.overload(name, &args).or_else(|| functions::find(name)) {
            Some(function) => self.listed(function, args),
            None if REWRITTEN.contains(&name) => self.rewrite(name, args).at(|| name),
            None if SHORTHANDS.contains(&name) => self.expand(name, args).at(|| name),
            None => Err(unknown_function(name)),
        }
    }

    pub(super) fn listed(&mut self, function: &'static Function, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        let mut args = self.arguments(function, args).at(|| function.name)?;
        if self.dialect == Dialect::Typed
            && let Some(place) = time::truncation_unit_place(function.name)
            && let Some(singular) = args[place].literal().and_then(Value::as_str).and_then(time::singular_unit)
        {
            args[place] = literal(singular.into())?;
        }
        let second = args.get(1).and_then(TypedExpr::literal);
        let pattern = match (function.name, second.and_then(Value::as_str)) {
            ("startswith", Some(text)) => Some(Pattern::around(text, "", "")),
            ("contains", Some(text)) => Some(Pattern::around("", text, "")),
            ("endswith", Some(text)) => Some(Pattern::around("", "", text)),
            ("date_format" | "from_unixtime" | "to_date" | "to_timestamp" | "try_to_timestamp", Some(pattern)) => {
                functions::pattern::format(0, pattern).at(|| function.name).map(|_| None)?
            }
            _ => None,
        };
        if let Some(pattern) = pattern {
            return self.matches(args.swap_remove(0), pattern);
        }
        let data_type = result_type(&function.returns, &args).at(|| function.name)?;
        self.node(Operation::Call(function), args, data_type)
    }

    fn arguments(&mut self, function: &Function, args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        if !(function.fewest..=function.most).contains(&args.len()) {
            return Err(wrong_count(function.fewest, function.most, args.len()));
        }
        let parameter = |index: usize| function.parameter(index);
        let mut sequences = args.iter().enumerate().filter(|(index, _)| parameter(*index) == Parameter::TextOrBytes);
        let are_bytes = sequences.all(|(_, arg)| arg.data_type == DataType::Binary);
        let args = args.into_iter().enumerate().map(|(index, arg)| self.argument(parameter(index), arg, are_bytes));
        let args = args.collect::<Result<_>>()?;
        if function.unifies_elements { self.unify_elements(function, args) } else { Ok(args) }
    }

    /// Casts the arrays and the elements among the arguments to one type of element, and the maps to one type.
    fn unify_elements(&mut self, function: &Function, args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let mut common = DataType::Void;
        for (index, arg) in args.iter().enumerate() {
            let own = match function.parameter(index) {
                Parameter::Array => arrays::element_of(arg)?,
                Parameter::Element | Parameter::Map => arg.data_type.clone(),
                _ => continue,
            };
            // No string is parsed to find a common type here.
            let is_alike = own.is_nested() || are_comparable(&common, &own);
            let unlike = || error!(InvalidInput, "the types {common} and {own} have no common type");
            common = common_type(&common, &own).filter(|_| is_alike).ok_or_else(unlike)?;
        }
        let cast = |(index, arg): (usize, TypedExpr)| match function.parameter(index) {
            Parameter::Array if arrays::element_of(&arg)? != common => self.cast(arg, &DataType::array(common.clone())),
            Parameter::Element | Parameter::Map => self.cast(arg, &common),
            _ => Ok(arg),
        };
        args.into_iter().enumerate().map(cast).collect()
    }

    fn argument(&mut self, parameter: Parameter, arg: TypedExpr, are_bytes: bool) -> Result<TypedExpr> {
        let from = &arg.data_type;
        let converts = matches!(from, DataType::String | DataType::Void);
        let (is_allowed, to, wanted) = match parameter {
            Parameter::TextOrBytes if are_bytes => return Ok(arg),
            Parameter::TextOrTexts if matches!(from, DataType::Array { .. }) => {
                return self.cast(arg, &DataType::array(DataType::String));
            }
            Parameter::Text | Parameter::TextOrBytes | Parameter::TextOrTexts => return self.text(arg),
            Parameter::Collection => match from {
                DataType::Array { .. } | DataType::Map { .. } | DataType::Void => return Ok(arg),
                _ => return Err(wrong_type("an array or a map", &arg)),
            },
            Parameter::Any | Parameter::Element => return Ok(arg),
            Parameter::Map => return maps::key_and_value(&arg).map(|_| arg),
            Parameter::Array => return arrays::element_of(&arg).map(|_| arg),
            Parameter::Variant if *from == DataType::String => return Err(wrong_type("a variant", &arg)),
            Parameter::Variant => (*from == DataType::Variant, DataType::Variant, "a variant"),
            Parameter::Flag => (*from == DataType::Boolean, DataType::Boolean, "a boolean"),
            Parameter::Integer if is_integer(from) => return Ok(arg),
            Parameter::Integer if *from == DataType::Void => return self.cast(arg, &DataType::Integer),
            Parameter::Integer => return Err(wrong_type("an integer", &arg)),
            Parameter::Decimal => match decimal_digits(from) {
                Some((precision, scale)) => (true, DataType::Decimal { precision, scale }, ""),
                None if *from == DataType::Float => (true, DataType::Decimal { precision: 14, scale: 7 }, ""),
                None => (is_number(from), DataType::Decimal { precision: 30, scale: 15 }, "a number"),
            },
            Parameter::Number if is_number(from) => return Ok(arg),
            Parameter::Number | Parameter::Real => (is_number(from), DataType::Double, "a number"),
            Parameter::Whole | Parameter::Long if is_integer(from) => return Ok(arg),
            Parameter::Whole if is_number(from) => (true, DataType::Integer, ""),
            Parameter::Whole | Parameter::Long => (false, DataType::Long, "an integer"),
            Parameter::Bytes => (*from == DataType::Binary, DataType::Binary, "a binary"),
            Parameter::Day => (is_instant(from), DataType::Date, "a date"),
            Parameter::Instant => (is_instant(from), DataType::Timestamp, "a timestamp"),
        };
        if is_allowed || converts { self.cast(arg, &to) } else { Err(wrong_type(wanted, &arg)) }
    }

    fn rewrite(&mut self, name: &str, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        match name {
            "coalesce" | "greatest" | "least" if args.is_empty() => Err(wrong_count(1, usize::MAX, 0)),
            "nvl" | "ifnull" if args.len() != 2 => Err(wrong_count(2, 2, args.len())),
            "coalesce" | "nvl" | "ifnull" => {
                let (args, data_type) = self.unify(args)?;
                self.node(Operation::Coalesce, args, data_type)
            }
            "greatest" | "least" => {
                let (args, data_type) = self.unify(args)?;
                if !are_comparable(&data_type, &data_type) {
                    bail!(InvalidInput, "the type {data_type} has no order");
                }
                self.node(
                    Operation::Call(if name == "least" { &nested::LEAST } else { &nested::GREATEST }),
                    args,
                    data_type,
                )
            }
            "if" => self.case(exactly::<3>(args)?.into()),
            "nvl2" => {
                let [tested, if_present, if_null] = exactly(args)?;
                let is_null = self.node(Operation::IsNull, vec![tested], DataType::Boolean)?;
                self.case(vec![is_null, if_null, if_present])
            }
            "nullif" => {
                let [value, unwanted] = exactly(args)?;
                self.with(value, |binder, value| {
                    let is_unwanted = binder.equals(value, unwanted)?;
                    binder.case(vec![is_unwanted, literal(Value::Null)?, value.clone()])
                })
            }
            "isnull" | "isnotnull" => {
                let is_null = self.node(Operation::IsNull, exactly::<1>(args)?.into(), DataType::Boolean)?;
                if name == "isnull" { Ok(is_null) } else { self.logic(Operation::Not, vec![is_null]) }
            }
            "positive" => exactly(args).and_then(|[operand]| self.argument(Parameter::Number, operand, false)),
            "mod" => self.arithmetic(Operator::Remainder, exactly(args)?),
            "pmod" => self.arithmetic(Operator::PositiveRemainder, exactly(args)?),
            "now" | "current_timestamp" => exactly::<0>(args).and_then(|_| literal(Value::Timestamp(self.now))),
            "current_date" => exactly::<0>(args).and_then(|_| literal(Value::Date((self.now / MICROS_PER_DAY) as i32))),
            "date_part" | "datepart" => {
                let [part, instant] = exactly(args)?;
                self.call(part_function(constant_text(&part)?)?, vec![instant])
            }
            "element_at" => self.element(exactly(args)?, &nested::ELEMENT_AT),
            "try_element_at" => self.element(exactly(args)?, &nested::TRY_ELEMENT_AT),
            "array_contains" => {
                let [array, item] = exactly(args)?;
                let DataType::Array { element, .. } = &array.data_type else {
                    return Err(wrong_type("an array", &array));
                };
                let item = self.sought(item, element)?;
                self.node(Operation::Call(&nested::ARRAY_CONTAINS), vec![array, item], DataType::Boolean)
            }
            "array" => {
                let (items, element) = self.unify(args)?;
                self.node(Operation::Call(&nested::ARRAY), items, DataType::array(element))
            }
            "map" => self.map(args),
            "named_struct" => self.named_struct(args),
            _ => bail!(InvalidInput, "an interval can only be added to or subtracted from a date or a timestamp"),
        }
    }

    fn map(&mut self, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        let (keys, values) = pairs(args)?;
        let (mut keys, key) = self.unify(keys)?;
        let (values, value) = self.unify(values)?;
        keys.extend(values);
        self.node(Operation::Call(&nested::MAP), keys, maps::map_type(key, value)?)
    }

    fn named_struct(&mut self, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        let (names, values) = pairs(args)?;
        let field =
            |(name, value): (&TypedExpr, &TypedExpr)| Ok(Field::new(constant_text(name)?, value.data_type.clone()));
        let schema = Schema::new(names.iter().zip(&values).map(field).collect::<Result<Vec<_>>>()?);
        self.node(Operation::Call(&nested::STRUCT), values, DataType::Struct(schema))
    }

    /// `operand[index]`, or `operand.name` with the name as a string.
    pub(super) fn index(&mut self, [operand, index]: [TypedExpr; 2]) -> Result<TypedExpr> {
        match (&operand.data_type, index.literal().and_then(Value::as_str)) {
            (DataType::Struct(schema), _) => {
                let position = schema.require(constant_text(&index)?)?;
                let data_type = schema.fields()[position].data_type.clone();
                self.node(Operation::Call(&nested::FIELD), vec![operand, literal((position as i64).into())?], data_type)
            }
            (DataType::Array { element, .. }, Some(name)) if matches!(**element, DataType::Struct(_)) => {
                let DataType::Struct(schema) = &**element else { return Err(wrong_type("structs", &operand)) };
                let position = schema.require(name)?;
                let data_type = DataType::array(schema.fields()[position].data_type.clone());
                self.node(
                    Operation::Call(&nested::FIELDS),
                    vec![operand, literal((position as i64).into())?],
                    data_type,
                )
            }
            (DataType::Map { .. }, _) | (_, None) => self.element([operand, index], &nested::ITEM),
            (other, Some(name)) => bail!(InvalidInput, "the type {other} has no field `{}`", excerpt(name)),
        }
    }

    fn element(&mut self, [operand, index]: [TypedExpr; 2], of_array: &'static Function) -> Result<TypedExpr> {
        let (function, index, data_type) = match &operand.data_type {
            DataType::Array { element, .. } => (of_array, self.argument(Parameter::Long, index, false)?, element),
            DataType::Map { key, value, .. } => (&nested::LOOKUP, self.sought(index, key)?, value),
            _ => return Err(wrong_type("an array or a map", &operand)),
        };
        let data_type = (**data_type).clone();
        self.node(Operation::Call(function), vec![operand, index], data_type)
    }

    /// A value to look for among others of that type.
    pub(super) fn sought(&self, node: TypedExpr, among: &DataType) -> Result<TypedExpr> {
        let node = self.adapted(node, among)?;
        if !are_comparable(among, &node.data_type) {
            bail!(InvalidInput, "the type {among} cannot be compared with {}", node.data_type);
        }
        Ok(node)
    }

    /// `timestampadd(unit, count, instant)` or `timestampdiff(unit, start, end)`, under any of their names.
    fn add_units(&mut self, name: &str, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        if !name.ends_with("add") {
            return self.listed(&spans::DIFFERENCE, args);
        }
        let [unit, count, mut instant] = exactly(args)?;
        if instant.data_type != DataType::TimestampNtz {
            instant = self.argument(Parameter::Instant, instant, false).at(|| name)?;
        }
        self.add_interval(vec![instant, count, unit], false).at(|| name)
    }

    /// The arguments are a date or a timestamp, a count and a unit.
    pub(super) fn add_interval(&mut self, args: Vec<TypedExpr>, is_subtracted: bool) -> Result<TypedExpr> {
        let [instant, count, unit] = exactly(args)?;
        let name = constant_text(&unit)?;
        let step =
            Unit::named(name).ok_or_else(|| error!(InvalidInput, "`{}` is not a unit of time", excerpt(name)))?;
        let data_type = match instant.data_type {
            DataType::Date if step.is_whole_days() => DataType::Date,
            DataType::TimestampNtz => DataType::TimestampNtz,
            _ => DataType::Timestamp,
        };
        let mut count = self.argument(Parameter::Long, count, false)?;
        if is_subtracted {
            count = self.cast(count, &DataType::Long).and_then(|count| self.call("negative", vec![count]))?;
        }
        let args = vec![self.argument(Parameter::Instant, instant, false)?, count, unit];
        let shifted = self.node(Operation::Call(&time::ADD_INTERVAL), args, DataType::Timestamp)?;
        self.cast(shifted, &data_type)
    }
}

fn result_type(returns: &Returns, args: &[TypedExpr]) -> Result<DataType> {
    let first = args.first().map_or(&DataType::String, |first| &first.data_type);
    let decimal = |whole: i64, scale: i64| DataType::Decimal {
        precision: (whole + scale).min(MAX_PRECISION.into()) as u8,
        scale: scale as u8,
    };
    Ok(match (returns, first) {
        (Returns::Always(data_type), _) => data_type.clone(),
        (Returns::By(rule), _) => rule(args)?,
        (Returns::Whole, &DataType::Decimal { precision, scale: scale @ 1.. }) => {
            decimal(i64::from(precision - scale) + 1, 0)
        }
        (Returns::Whole, _) if is_integer(first) || is_floating(first) => DataType::Long,
        (Returns::Rounded, &DataType::Decimal { precision, scale }) => {
            let zero = constant(Value::Integer(0), DataType::Integer);
            let Some(places) = args.get(1).unwrap_or(&zero).literal() else {
                bail!(InvalidInput, "the number of places must be a constant");
            };
            let places = places.as_i64().unwrap_or(0).clamp(-38, 38);
            decimal(i64::from(precision - scale).max(-places) + 1, places.clamp(0, scale.into()))
        }
        _ => first.clone(),
    })
}

fn pairs(args: Vec<TypedExpr>) -> Result<(Vec<TypedExpr>, Vec<TypedExpr>)> {
    if args.len() % 2 == 1 {
        bail!(InvalidInput, "the number of arguments must be even");
    }
    let mut args = args.into_iter();
    Ok(std::iter::from_fn(|| args.next().zip(args.next())).unzip())
}

pub(super) fn constant_text(node: &TypedExpr) -> Result<&str> {
    node.literal().and_then(Value::as_str).ok_or_else(|| wrong_type("a constant string", node))
}

pub(crate) fn scalar_function_names() -> impl Iterator<Item = &'static str> {
    functions::all()
        .map(|function| function.name)
        .chain(REWRITTEN)
        .chain(SHORTHANDS)
        .chain(FORMS.map(|(name, ..)| name))
}

fn unknown_function(name: &str) -> Error {
    if let Some(feature) = functions::feature_of(name) {
        return error!(Unsupported, "the function `{name}` needs picodelta built with the feature `{feature}`");
    } else if FORMS.iter().any(|(known, ..)| *known == name) {
        return error!(InvalidInput, "the function `{name}` needs a lambda, such as `x -> x > 0`");
    }
    let unknown = error!(InvalidInput, "the function `{}` is not known to picodelta", excerpt(name));
    match nearest(name, scalar_function_names()) {
        Some(near) => unknown.note(format_args!("did you mean `{near}`?")),
        None => unknown,
    }
}
