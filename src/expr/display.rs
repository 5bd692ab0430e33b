//! Expressions as text that parses back.

use std::fmt::{self, Display, Formatter, Write as _};

use super::ast::{Expr, Op};
use super::functions::time::{Unit, takes_unit};
use super::parse::{Precedence, is_reserved};
use crate::value::owned::Value;
use crate::value::types::{DataType, QuotedName};

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let arg = |index: usize| &self.args[index];
        // An operand of equal precedence needs no parentheses on the left, since operators group to the left.
        let left = || Operand(arg(0), self.precedence().max(Precedence::Sum));
        let right = || Operand(arg(1), self.precedence().tighter());
        match &self.op {
            Op::Column(path) => write_path(out, path),
            Op::Literal(value) => write_literal(out, value),
            Op::Suffixed(number, DataType::Byte) => write!(out, "{number}Y"),
            Op::Suffixed(number, DataType::Short) => write!(out, "{number}S"),
            Op::Suffixed(number, _) => write!(out, "{number}L"),
            Op::And => write_list(out, self.args.iter(), " AND ", Precedence::Not),
            Op::Or => write_list(out, self.args.iter(), " OR ", Precedence::And),
            Op::Not if arg(0).precedence() == Precedence::Test => arg(0).write_test(out, "NOT "),
            Op::Not => write!(out, "NOT {}", Operand(arg(0), Precedence::Sum)),
            Op::IsNull | Op::In | Op::Between | Op::Like { .. } => self.write_test(out, ""),
            Op::Compare(comparison) => write!(out, "{} {} {}", left(), comparison.symbol(), right()),
            Op::NullSafeEqual => write!(out, "{} <=> {}", left(), right()),
            Op::Arithmetic(operator) => write!(out, "{} {} {}", left(), operator.symbol(), right()),
            Op::Negate if matches!(arg(0).op, Op::Column(_)) => write!(out, "-{}", arg(0)),
            Op::Negate => write!(out, "-({})", arg(0)),
            Op::Cast { to, or_null } => write!(out, "{}CAST({} AS {to})", if *or_null { "TRY_" } else { "" }, arg(0)),
            Op::Case { has_subject } => self.write_case(out, *has_subject),
            Op::Index => write!(out, "{}[{}]", left(), arg(1)),
            Op::Call(name) if ["&", "|", "^"].contains(&name.as_str()) && self.args.len() == 2 => {
                write!(out, "({} {name} {})", Operand(arg(0), Precedence::Sum), Operand(arg(1), Precedence::Sum))
            }
            Op::Call(name) if name == "~" && self.args.len() == 1 => {
                write!(out, "(~{})", Operand(arg(0), Precedence::Primary))
            }
            Op::Call(name) => self.write_call(out, name),
            Op::Lambda(names) => {
                let names: Vec<String> = names.iter().map(|name| QuotedName(name).to_string()).collect();
                let [open, close] = if names.len() > 1 { ["(", ")"] } else { [""; 2] };
                write!(out, "{open}{}{close} -> {}", names.join(", "), arg(0))
            }
            Op::Variable(name) => write_path(out, std::slice::from_ref(name)),
            Op::TooDeep => out.write_str("<nested too deeply>"),
        }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "Expr({self})")
    }
}

impl Expr {
    fn precedence(&self) -> Precedence {
        match &self.op {
            Op::Or => Precedence::Or,
            Op::And => Precedence::And,
            Op::Not => Precedence::Not,
            Op::IsNull | Op::In | Op::Between | Op::Like { .. } => Precedence::Test,
            Op::Compare(_) | Op::NullSafeEqual => Precedence::Comparison,
            Op::Arithmetic(operator) => Precedence::of(*operator),
            Op::Negate => Precedence::Sign,
            _ => Precedence::Primary,
        }
    }

    fn write_call(&self, out: &mut Formatter<'_>, name: &str) -> fmt::Result {
        let unit = |index: usize| self.args[index].as_text().filter(|unit| Unit::named(unit).is_some());
        let is_count = |count: &Expr| match &count.op {
            Op::Literal(Value::String(text)) => text.parse::<i64>().is_ok(),
            op => matches!(op, Op::Literal(Value::Integer(_))),
        };
        if name == "interval"
            && self.args.len() == 2
            && is_count(&self.args[0])
            && let Some(unit) = unit(1)
        {
            return write!(out, "INTERVAL {} {unit}", self.args[0]);
        }
        write!(out, "{name}(")?;
        let mut args = self.args.iter();
        if takes_unit(name, self.args.len())
            && let Some(unit) = unit(0)
        {
            write!(out, "{unit}, ")?;
            args.next();
        }
        write_list(out, args, ", ", Precedence::Or)?;
        out.write_char(')')
    }

    fn write_test(&self, out: &mut Formatter<'_>, not: &str) -> fmt::Result {
        let arg = |index: usize| Operand(&self.args[index], Precedence::Sum);
        match self.op {
            Op::In => {
                write!(out, "{} {not}IN (", arg(0))?;
                write_list(out, self.args.range(1..), ", ", Precedence::Or)?;
                out.write_char(')')
            }
            Op::Between => write!(out, "{} {not}BETWEEN {} AND {}", arg(0), arg(1), arg(2)),
            Op::Like { ignore_case, escape } => {
                write!(out, "{} {not}{}LIKE {}", arg(0), if ignore_case { "I" } else { "" }, arg(1))?;
                if escape != '\\' {
                    out.write_str(" ESCAPE ")?;
                    write_string(out, escape.encode_utf8(&mut [0; 4]))?;
                }
                Ok(())
            }
            _ => write!(out, "{} IS {not}NULL", arg(0)),
        }
    }

    fn write_case(&self, out: &mut Formatter<'_>, has_subject: bool) -> fmt::Result {
        out.write_str("CASE ")?;
        let mut args = self.args.iter();
        args.by_ref().take(has_subject.into()).try_for_each(|subject| write!(out, "{subject} "))?;
        while let Some(first) = args.next() {
            match args.next() {
                Some(result) => write!(out, "WHEN {first} THEN {result} ")?,
                None if first.op == Op::Literal(Value::Null) => {}
                None => write!(out, "ELSE {first} ")?,
            }
        }
        out.write_str("END")
    }
}

/// Displays an expression, in parentheses if it binds less tightly than its place demands.
struct Operand<'a>(&'a Expr, Precedence);

impl Display for Operand<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.0.precedence() < self.1 { write!(out, "({})", self.0) } else { self.0.fmt(out) }
    }
}

fn write_list(
    out: &mut Formatter<'_>,
    items: std::collections::vec_deque::Iter<'_, Expr>,
    separator: &str,
    place: Precedence,
) -> fmt::Result {
    let separator = |index: usize| if index > 0 { separator } else { "" };
    items.enumerate().try_for_each(|(index, item)| write!(out, "{}{}", separator(index), Operand(item, place)))
}

fn write_path(out: &mut Formatter<'_>, path: &[String]) -> fmt::Result {
    path.iter().enumerate().try_for_each(|(index, name)| match index {
        0 if is_reserved(name) || misleads_spark(name) => write!(out, "`{name}`"),
        0 => QuotedName(name).fmt(out),
        _ => write!(out, ".{}", QuotedName(name)),
    })
}

/// Whether Spark could take a column of this name for the start of a clause.
fn misleads_spark(name: &str) -> bool {
    let words = "all any both distinct else from interval leading select some table then trailing values with";
    words.split(' ').any(|word| word.eq_ignore_ascii_case(name))
}

fn write_literal(out: &mut Formatter<'_>, value: &Value) -> fmt::Result {
    match value {
        Value::Null => out.write_str("NULL"),
        // The largest float prints as a number above itself, which Spark refuses as a literal.
        Value::Float(number) if number.abs() < f32::MAX => write!(out, "{value}F"),
        Value::Double(number) if number.is_finite() => write!(out, "{value}D"),
        Value::Float(_) => write!(out, "CAST('{value}' AS float)"),
        Value::Double(_) => write!(out, "CAST('{value}' AS double)"),
        Value::Decimal(number) if number.scale() == 0 => write!(out, "{value}BD"),
        Value::String(text) => write_string(out, text),
        Value::Binary(bytes) => {
            out.write_str("X'")?;
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02X}"))?;
            out.write_char('\'')
        }
        Value::Date(_) => write!(out, "DATE '{value}'"),
        Value::Timestamp(_) => write!(out, "TIMESTAMP '{value}'"),
        Value::TimestampNtz(_) => write!(out, "TIMESTAMP_NTZ '{value}'"),
        Value::TimestampNanos(_) => write!(out, "CAST('{value}' AS timestamp_nanos)"),
        Value::TimestampNtzNanos(_) => write!(out, "CAST('{value}' AS timestamp_ntz_nanos)"),
        Value::Time(_) => write!(out, "TIME '{value}'"),
        _ => write!(out, "{value}"),
    }
}

fn write_string(out: &mut Formatter<'_>, text: &str) -> fmt::Result {
    out.write_char('\'')?;
    text.char_indices().try_for_each(|(at, c)| match c {
        // Spark's parser replaces `${name}` by a setting, even inside a string.
        '$' if text[at..].starts_with("${") => out.write_str("\\u0024"),
        '\'' | '\\' => write!(out, "\\{c}"),
        _ if c.is_control() => write!(out, "\\u{:04X}", u32::from(c)),
        _ => out.write_char(c),
    })?;
    out.write_char('\'')
}
