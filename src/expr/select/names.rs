//! The name that Spark gives a selected value that has no alias.

use std::fmt::{self, Display, Formatter};

use super::Call;
use crate::expr::ast::{Expr, Op};
use crate::expr::compare::Comparison;
use crate::expr::ddl::simple_type;
use crate::value::owned::Value;
use crate::value::types::DataType;

/// Spark spells these functions in capitals.
const CAPITALS: [&str; 20] = [
    "acos", "asin", "atan", "atan2", "cbrt", "ceil", "cos", "cosh", "degrees", "exp", "floor", "log10", "log2",
    "power", "radians", "signum", "sin", "sinh", "sqrt", "tan",
];

/// Spark spells out the last argument of these functions where it is left out. The number is that of all arguments.
const DEFAULTS: [(&str, usize, &str); 8] = [
    ("round", 2, "0"),
    ("bround", 2, "0"),
    ("substring", 3, "2147483647"),
    ("substr", 3, "2147483647"),
    ("replace", 3, ""),
    ("lpad", 3, " "),
    ("rpad", 3, " "),
    ("percentile", 3, "1"),
];

impl Expr {
    pub(crate) fn spark_name(&self) -> String {
        if let Some([.., last]) = self.as_column() {
            return last.clone();
        }
        let is_cast = match &self.op {
            Op::Call(name) => self.args.len() == 1 && simple_type(name).is_some(),
            op => matches!(op, Op::Cast { .. }),
        };
        if is_cast && let Some([name]) = self.args[0].as_column() {
            return name.clone();
        }
        Name(self).to_string()
    }
}

struct Name<'a>(&'a Expr);

impl Display for Name<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Name(expr) = *self;
        let arg = |index: usize| Name(&expr.args[index]);
        if let Some(call) = expr.as_call() {
            return write_call(out, &call);
        }
        match &expr.op {
            Op::Column(path) => out.write_str(&path.join(".")),
            Op::Literal(Value::String(text)) => out.write_str(text),
            Op::Literal(value @ (Value::Float(_) | Value::Double(_) | Value::Decimal(_))) => write!(out, "{value}"),
            Op::Literal(value @ (Value::Timestamp(_) | Value::TimestampNtz(_))) => {
                let kind = if matches!(value, Value::Timestamp(_)) { "TIMESTAMP" } else { "TIMESTAMP_NTZ" };
                write!(out, "{kind} '{}'", value.to_string().replace('T', " ").trim_end_matches('Z'))
            }
            Op::Suffixed(number, _) => write!(out, "{number}"),
            Op::And | Op::Or => {
                let word = if expr.op == Op::And { "AND" } else { "OR" };
                write!(out, "{}{}", "(".repeat(expr.args.len() - 1), arg(0))?;
                (1..expr.args.len()).try_for_each(|index| write!(out, " {word} {})", arg(index)))
            }
            Op::Not if expr.args[0].op == Op::IsNull => write!(out, "({} IS NOT NULL)", Name(&expr.args[0].args[0])),
            Op::Not => write!(out, "(NOT {})", arg(0)),
            Op::IsNull => write!(out, "({} IS NULL)", arg(0)),
            Op::Compare(Comparison::NotEqual) => write!(out, "(NOT ({} = {}))", arg(0), arg(1)),
            Op::Compare(comparison) => write!(out, "({} {} {})", arg(0), comparison.symbol(), arg(1)),
            Op::NullSafeEqual => write!(out, "({} <=> {})", arg(0), arg(1)),
            Op::In => write!(out, "({} IN ({}))", arg(0), listed(expr.args.range(1..))),
            Op::Between => write!(out, "between({})", listed(expr.args.iter())),
            Op::Like { ignore_case: true, .. } => write!(out, "ilike({}, {})", arg(0), arg(1)),
            Op::Like { .. } => write!(out, "{} LIKE {}", arg(0), arg(1)),
            Op::Arithmetic(operator) => write!(out, "({} {} {})", arg(0), operator.symbol().to_lowercase(), arg(1)),
            Op::Negate => write!(out, "(- {})", arg(0)),
            Op::Cast { to, or_null } => {
                write!(out, "{}CAST({} AS {})", if *or_null { "TRY_" } else { "" }, arg(0), type_name(to, true))
            }
            Op::Case { has_subject } => write_case(out, expr, *has_subject),
            // Only a struct can follow an index, so `a[0].b` is told from `m['b']` without types.
            Op::Index if expr.args[0].op == Op::Index && expr.args[1].as_text().is_some() => {
                write!(out, "{}.{}", arg(0), arg(1))
            }
            Op::Index => write!(out, "{}[{}]", arg(0), arg(1)),
            _ => expr.fmt(out),
        }
    }
}

fn listed<'a>(exprs: impl Iterator<Item = &'a Expr>) -> String {
    exprs.map(|expr| Name(expr).to_string()).collect::<Vec<_>>().join(", ")
}

fn write_call(out: &mut Formatter<'_>, call: &Call) -> fmt::Result {
    // Each argument is named once, or nested calls would take exponential time.
    let names: Vec<String> = call.args.iter().map(|arg| Name(arg).to_string()).collect();
    let mut args = names.join(", ");
    let default = DEFAULTS.iter().find(|(name, count, _)| *name == call.name && *count == call.args.len() + 1);
    if let Some((.., last)) = default {
        args = format!("{args}, {last}");
    }
    let distinct = if call.is_distinct { "DISTINCT " } else { "" };
    match (call.name, &names[..]) {
        ("&" | "|" | "^", [left, right]) => write!(out, "({left} {} {right})", call.name),
        ("~", _) => write!(out, "~{args}"),
        ("if", _) => write!(out, "(IF({args}))"),
        ("isnull", _) => write!(out, "({args} IS NULL)"),
        ("isnotnull", _) => write!(out, "({args} IS NOT NULL)"),
        ("date_part", [part, instant]) => write!(out, "extract({part} FROM {instant})"),
        ("first" | "last" | "any_value", [value, _]) => write!(out, "{}({value})", call.name),
        (name, _) if CAPITALS.contains(&name) => write!(out, "{}({args})", name.to_uppercase()),
        (name, _) => write!(out, "{name}({distinct}{args})"),
    }?;
    match call.filter {
        Some(filter) => write!(out, " FILTER (WHERE {})", Name(filter)),
        None => Ok(()),
    }
}

/// Spark repeats the subject in each branch. That is cut short here, since nested subjects would grow without bound.
fn write_case(out: &mut Formatter<'_>, case: &Expr, has_subject: bool) -> fmt::Result {
    let mut args = case.args.iter();
    let subject = if has_subject { args.next().map(|subject| Name(subject).to_string()) } else { None };
    out.write_str("CASE ")?;
    while let Some(first) = args.next() {
        match (args.next(), &subject) {
            (Some(result), Some(subject)) => {
                write!(out, "WHEN ({subject:.80} = {}) THEN {} ", Name(first), Name(result))?
            }
            (Some(result), None) => write!(out, "WHEN {} THEN {} ", Name(first), Name(result))?,
            (None, _) if first.op == Op::Literal(Value::Null) => {}
            (None, _) => write!(out, "ELSE {} ", Name(first))?,
        }
    }
    out.write_str("END")
}

/// Spark's name for a type. As SQL it has capitals and spaces.
pub(in crate::expr) fn type_name(data_type: &DataType, is_sql: bool) -> String {
    let word = |word: &str| if is_sql { word.to_uppercase() } else { word.to_owned() };
    let name = |part: &DataType| type_name(part, is_sql);
    let space = if is_sql { " " } else { "" };
    match data_type {
        DataType::Byte => word("tinyint"),
        DataType::Short => word("smallint"),
        DataType::Integer => word("int"),
        DataType::Long => word("bigint"),
        DataType::Array { element, .. } => format!("{}<{}>", word("array"), name(element)),
        DataType::Map { key, value, .. } => format!("{}<{},{space}{}>", word("map"), name(key), name(value)),
        DataType::Struct(schema) => {
            let fields =
                schema.fields().iter().map(|field| format!("{}:{space}{}", field.name, name(&field.data_type)));
            format!("{}<{}>", word("struct"), fields.collect::<Vec<_>>().join(&format!(",{space}")))
        }
        other => word(&other.to_string()),
    }
}
