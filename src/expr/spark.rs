//! Types the expressions that a table stores. They follow Spark's rules, which differ from those for a user's.

use super::arithmetic::Operator;
use super::ast::{Expr, Op};
use super::bind::{Binder, interval_shift, literal, operand_digits};
use super::cast::CastMode;
use super::coerce::{common_type, decimal_digits, is_instant, is_integer, is_number};
use super::ddl::simple_type;
use super::eval::TypedExpr;
use super::functions::time::{singular_unit, takes_unit};
use super::functions::{self, Parameter, pattern_parse};
use crate::error::{Error, ErrorKind, Result, bail, error};
use crate::value::owned::Value;
use crate::value::types::{DataType, MAX_PRECISION, same_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// What a user types or builds, with the leniencies that the manual lists.
    Typed,
    /// Spark 4.1 in ANSI mode and UTC. What Spark refuses is invalid input, and what it may compute otherwise than
    /// picodelta can is unsupported.
    Spark,
}

impl Dialect {
    pub fn cast_mode(self) -> CastMode {
        if self == Dialect::Spark { CastMode::Spark } else { CastMode::Sql }
    }
}

/// Binds an expression from a table's metadata.
///
/// Version 0.1 stored rules as they were typed. One about columns that Spark cannot run has no other meaning than the
/// one that it had then, and keeps it, so that the table still takes rows.
pub(super) fn bind_stored<T>(text: &str, expr: &Expr, bind: impl Fn(Dialect) -> Result<T>) -> Result<T> {
    // That version wrote an interval as a call, which Spark cannot run either.
    if text.contains("interval(") && expr.has(&|op| matches!(op, Op::Call(name) if name == "interval")) {
        return bind(Dialect::Typed);
    }
    match bind(Dialect::Spark) {
        Err(error) if error.kind() == ErrorKind::InvalidInput && expr.reads_a_column() => bind(Dialect::Typed),
        bound => bound.map_err(|error| error.reclassify(ErrorKind::Unsupported, ErrorKind::InvalidInput)),
    }
}

/// Whether Spark has a function of this name that casts to the type of that name.
pub(super) fn has_cast_function(name: &str) -> bool {
    "string bigint int smallint tinyint double float boolean binary date timestamp"
        .split(' ')
        .any(|known| known == name)
}

pub(super) fn is_decimal(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Decimal { .. })
}

pub(super) fn is_written_number(expr: &Expr) -> bool {
    matches!(expr.op, Op::Literal(_) | Op::Suffixed(_, DataType::Short | DataType::Long))
}

pub(super) fn is_arithmetic(op: &Op) -> bool {
    let names = ["mod", "pmod", "try_add", "try_subtract", "try_multiply", "try_divide", "try_mod"];
    matches!(op, Op::Arithmetic(_)) || matches!(op, Op::Call(name) if names.contains(&name.as_str()))
}

/// Whether Spark finds one type for both without rounding or parsing either.
fn widen_alike(a: &DataType, b: &DataType) -> bool {
    match (a, b) {
        (DataType::Array { element: a, .. }, DataType::Array { element: b, .. }) => widen_alike(a, b),
        (DataType::Struct(a), DataType::Struct(b)) => {
            let pairs = || a.fields().iter().zip(b.fields());
            pairs().all(|(a, b)| a.data_type == b.data_type)
                || pairs().all(|(a, b)| same_name(&a.name, &b.name) && widen_alike(&a.data_type, &b.data_type))
        }
        _ if a == b || *a == DataType::Void || *b == DataType::Void => true,
        _ if is_decimal(a) || is_decimal(b) => {
            let holds =
                |wide: &DataType, narrow| is_integer(narrow) && common_type(wide, narrow).as_ref() == Some(wide);
            holds(a, b) || holds(b, a)
        }
        _ => is_number(a) && is_number(b) || is_instant(a) && is_instant(b),
    }
}

pub(super) fn are_nested_alike(a: &DataType, b: &DataType) -> bool {
    !a.is_nested() || widen_alike(a, b)
}

fn differs(what: &str) -> Error {
    error!(Unsupported, "picodelta cannot compute {what} as Spark does")
}

fn refused(what: &str) -> Error {
    error!(InvalidInput, "Spark refuses {what}")
}

impl Binder<'_> {
    /// Binds an expression that is no part of another.
    pub(super) fn bind_whole(&mut self, expr: &Expr) -> Result<TypedExpr> {
        let root = self.bind(expr)?;
        if self.open_spans > 0 { Err(refused("a difference of dates as a number")) } else { Ok(root) }
    }

    /// Checks a node that has `date - date` below it. To Spark that is an interval, and only a cast makes it days.
    pub(super) fn use_span(&mut self, expr: &Expr, node: TypedExpr) -> Result<TypedExpr> {
        let is_cast = match &expr.op {
            Op::Call(name) => simple_type(name).is_some(),
            op => matches!(op, Op::Cast { .. }),
        };
        let counts_days = |span: &Expr| {
            let is_sum = matches!(span.op, Op::Arithmetic(Operator::Subtract));
            is_sum && !span.has(&|op| matches!(op, Op::Arithmetic(Operator::Multiply | Operator::Divide)))
        };
        match &node.data_type {
            to if is_cast && decimal_digits(to).is_some() && counts_days(&expr.args[0]) => self.open_spans -= 1,
            to if is_cast && decimal_digits(to).is_some() || *to == DataType::String => {
                return Err(differs("this use of `date - date`"));
            }
            to if is_number(to) && !is_cast => {}
            _ => return Err(refused("a difference of dates as a number")),
        }
        Ok(node)
    }

    /// Casts the operands of the top of `expr` as Spark does, and refuses those that it does not take.
    pub(super) fn as_spark_takes(&mut self, expr: &Expr, mut args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        if interval_shift(expr).is_some() {
            let unit = args.last().and_then(TypedExpr::literal).and_then(Value::as_str).unwrap_or_default();
            let unit = singular_unit(unit).unwrap_or(unit);
            if ["yyyy", "yy", "quarter", "mon", "mm", "dd"].iter().any(|word| word.eq_ignore_ascii_case(unit)) {
                return Err(refused("this unit in an interval"));
            }
            let is_text = args[0].data_type == DataType::String;
            return if is_text { Err(differs("a string plus an interval")) } else { Ok(args) };
        }
        if is_arithmetic(&expr.op) && args.len() == 2 {
            return self.arithmetic_operands(expr, args);
        }
        match &expr.op {
            Op::In if args.len() == 1 => Err(refused("an empty list")),
            Op::In => Ok(self.unify_lazily(args)?.0),
            Op::Case { has_subject: false }
                if args.chunks_exact(2).any(|branch| branch[0].data_type == DataType::Void) =>
            {
                Err(refused("a null without a type as a condition"))
            }
            Op::Compare(_) | Op::NullSafeEqual if !are_nested_alike(&args[0].data_type, &args[1].data_type) => {
                Err(refused("to compare nested values of these types"))
            }
            Op::Index => {
                if let DataType::Map { key, .. } = args[0].data_type.clone() {
                    let sought = args.remove(1);
                    if is_number(&key) && matches!(sought.data_type, DataType::Boolean | DataType::Timestamp) {
                        return Err(refused("a key of this type"));
                    }
                    args.push(self.cast(sought, &key)?);
                }
                Ok(args)
            }
            Op::Call(name) => self.call_operands(name, args),
            _ => Ok(args),
        }
    }

    /// Casts the items to one type. An item that cannot be cast fails only when it is reached.
    pub(super) fn unify_lazily(&mut self, args: Vec<TypedExpr>) -> Result<(Vec<TypedExpr>, DataType)> {
        let was_conditional = std::mem::replace(&mut self.is_conditional, true);
        let unified = self.unify(args);
        self.is_conditional = was_conditional;
        unified
    }

    fn arithmetic_operands(&mut self, expr: &Expr, args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let dates = args.iter().filter(|arg| arg.data_type == DataType::Date).count();
        if dates == 2 {
            self.open_spans += 1;
        } else if dates == 1 && args.iter().any(|arg| matches!(arg.data_type, DataType::Long | DataType::String)) {
            return Err(refused("a long or a string as a number of days"));
        }
        if args.iter().any(|arg| arg.data_type == DataType::String) && args.iter().any(|arg| is_integer(&arg.data_type))
        {
            return Ok(self.unify(args)?.0);
        }
        if !args.iter().any(|arg| is_decimal(&arg.data_type)) {
            return Ok(args);
        }
        // Only an integer that is written out counts by its own digits. Any other counts by those of its type.
        let widen = |(arg, written): (TypedExpr, &Expr)| match decimal_digits(&arg.data_type) {
            Some((precision, scale)) if !is_written_number(written) => {
                self.cast(arg, &DataType::Decimal { precision, scale })
            }
            _ => Ok(arg),
        };
        args.into_iter().zip(&expr.args).map(widen).collect()
    }

    fn call_operands(&mut self, name: &str, mut args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let Some(first) = args.first().map(|first| first.data_type.clone()) else { return Ok(args) };
        let is_text = |arg: &TypedExpr| arg.data_type == DataType::String;
        let is_null = |arg: &TypedExpr| arg.data_type == DataType::Void;
        match (name, args.len()) {
            _ if takes_unit(name, args.len()) => return Ok(args),
            _ if simple_type(name).is_some() && !has_cast_function(name) => return Err(refused("this function")),
            ("greatest" | "least", 1) => return Err(refused("this number of arguments")),
            ("greatest" | "least", _)
                if args.iter().any(is_text) && !args.iter().all(|arg| is_text(arg) || is_null(arg)) =>
            {
                return Err(refused("strings among other types"));
            }
            ("array_size", _) if matches!(first, DataType::Map { .. }) => return Err(refused("a map")),
            ("unix_date", _) if !matches!(first, DataType::Date | DataType::Void) => {
                return Err(refused("any type but date here"));
            }
            ("to_date" | "to_timestamp" | "try_to_timestamp" | "try_to_date" | "to_timestamp_ntz", 2)
                if is_instant(&first) =>
            {
                // Spark applies the pattern only to a string.
                args.truncate(1);
            }
            ("date_add" | "dateadd" | "date_sub", 2) if args[1].data_type == DataType::Long => {
                return Err(refused("a long as a number of days"));
            }
            ("unix_timestamp" | "to_unix_timestamp", 1) if first == DataType::String => {
                args.push(literal("yyyy-MM-dd HH:mm:ss".into())?);
                return Ok(vec![self.call("to_timestamp", args)?]);
            }
            ("unix_seconds" | "unix_millis" | "unix_micros", _)
                if !matches!(first, DataType::Timestamp | DataType::Void) =>
            {
                return Err(refused("any type but timestamp here"));
            }
            ("timestamp_seconds", _) if first == DataType::String => return Err(refused("a string here")),
            (
                "to_date" | "to_timestamp" | "try_to_timestamp" | "try_to_date" | "to_timestamp_ntz" | "unix_timestamp"
                | "to_unix_timestamp",
                2,
            ) if args[1].literal().and_then(Value::as_str).is_some_and(pattern_parse::is_ambiguous) => {
                return Err(refused("this pattern"));
            }
            ("element_at" | "try_element_at", 2) => match &first {
                DataType::Array { .. } if !is_integer(&args[1].data_type) => return Err(refused("this index")),
                DataType::Map { key, .. } if !widen_alike(key, &args[1].data_type) => return Err(refused("this key")),
                _ => {}
            },
            ("array_contains", 2) if is_null(&args[1]) => return Err(refused("a null without a type here")),
            _ => {}
        }
        let Some(function) = functions::find(name).filter(|function| function.most > 0) else { return Ok(args) };
        let narrow = |(index, arg): (usize, TypedExpr)| {
            let is_int = function.parameter(index) == Parameter::Whole && arg.data_type == DataType::Long;
            if is_int { self.cast(arg, &DataType::Integer) } else { Ok(arg) }
        };
        args.into_iter().enumerate().map(narrow).collect()
    }

    /// Two decimals that no type holds together are rounded before they are compared.
    pub(super) fn round_wide_decimals(&mut self, args: Vec<TypedExpr>) -> Result<Vec<TypedExpr>> {
        let (Some((p1, s1)), Some((p2, s2))) = (operand_digits(&args[0]), operand_digits(&args[1])) else {
            return Ok(args);
        };
        let is_exact = is_integer(&args[0].data_type) && args[1].literal().is_some();
        if is_exact || (p1 - s1).max(p2 - s2) + s1.max(s2) <= MAX_PRECISION {
            return Ok(args);
        }
        let left = DataType::Decimal { precision: p1, scale: s1 };
        let right = DataType::Decimal { precision: p2, scale: s2 };
        let Some(common) = common_type(&left, &right) else {
            bail!(InvalidInput, "{left} cannot be compared with {right}")
        };
        args.into_iter().map(|arg| self.cast(arg, &common)).collect()
    }
}
