//! Resolves names, gives each node its type and folds constants.

use std::collections::HashMap;
use std::time::UNIX_EPOCH;

use super::arithmetic::Operator;
use super::ast::{Expr, Op, too_deep};
use super::cast::{CastMode, check_cast};
use super::coerce::{
    adapt_literal, are_comparable, common_type, decimal_digits, is_floating, is_instant, is_integer, is_number,
    literal_type,
};
use super::compare::{Comparison, sort, to_decimal};
use super::eval::{Operation, TypedExpr};
use super::fold::Constants;

use super::like::Pattern;
use super::sets::gather_sets;
use super::spark::Dialect;
use crate::base::limits::MAX_DEPTH;
use crate::error::{Error, Result, bail, error};
use crate::sys::clock;
use crate::value::owned::Value;
use crate::value::types::{DataType, Schema};

pub(super) struct Binder<'a> {
    schema: &'a Schema,
    pub dialect: Dialect,
    /// The field positions of each input.
    pub paths: Vec<Vec<usize>>,
    inputs: HashMap<Vec<usize>, usize>,
    /// Microseconds since 1970, the same throughout one expression.
    pub now: i64,
    /// In a branch that may never be taken, a constant that fails is left to fail when it is reached.
    pub is_conditional: bool,
    pub constants: Constants,
    /// How many differences of dates are still intervals to Spark.
    pub open_spans: usize,
    /// The variables of the lambdas around the node that is being bound, outermost first.
    pub variables: Vec<(String, DataType)>,
}

pub(super) fn constant(value: Value, data_type: DataType) -> TypedExpr {
    TypedExpr { kind: Operation::Literal(value), args: Vec::new(), data_type }
}

pub(super) fn literal(value: Value) -> Result<TypedExpr> {
    literal_type(&value).map(|data_type| constant(value, data_type))
}

impl<'a> Binder<'a> {
    pub fn new(schema: &'a Schema, dialect: Dialect) -> Self {
        let now = clock::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64);
        Binder {
            schema,
            dialect,
            paths: Vec::new(),
            inputs: HashMap::new(),
            now,
            is_conditional: false,
            constants: Constants::default(),
            open_spans: 0,
            variables: Vec::new(),
        }
    }

    pub fn bind(&mut self, expr: &Expr) -> Result<TypedExpr> {
        if let Some(name) = expr.call_with_lambda() {
            return self.bind_loop(name, expr).map_err(|error| expr.locate(error));
        }
        let was_conditional = self.is_conditional;
        self.is_conditional |= has_branches(&expr.op);
        let operands = operands(expr);
        let spans_before = self.open_spans;
        let mut args = Vec::with_capacity(operands.len());
        for operand in operands {
            args.push(self.bind(operand)?);
        }
        self.is_conditional = was_conditional;
        let has_span = self.open_spans > spans_before;
        let node = self.apply(expr, args).and_then(|node| if has_span { self.use_span(expr, node) } else { Ok(node) });
        node.map_err(|error| expr.locate(error))
    }

    /// Makes the node for the top of `expr` from those for its `operands`.
    pub fn apply(&mut self, expr: &Expr, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        if self.dialect == Dialect::Spark {
            args = self.as_spark_takes(expr, args)?;
        }
        match interval_shift(expr) {
            Some(_) => self.add_interval(args, expr.op == Op::Arithmetic(Operator::Subtract)),
            None => self.operation(&expr.op, args),
        }
    }

    fn operation(&mut self, op: &Op, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        match op {
            Op::Column(path) => self.column(path),
            Op::Literal(value) => literal(value.clone()),
            Op::Suffixed(number, data_type) => Ok(constant(Value::Integer(*number), data_type.clone())),
            Op::And => self.logic(Operation::And, args),
            Op::Or => self.logic(Operation::Or, args),
            Op::Not => self.logic(Operation::Not, args),
            Op::IsNull => self.node(Operation::IsNull, args, DataType::Boolean),
            Op::Compare(comparison) => self.comparison(Operation::Compare(*comparison), exactly(args)?),
            Op::NullSafeEqual => self.comparison(Operation::NullSafeEqual, exactly(args)?),
            Op::In => self.is_in(args),
            Op::Between => self.between(exactly(args)?),
            Op::Like { ignore_case, escape } => self.like(args, *ignore_case, *escape),
            Op::Arithmetic(operator) => self.arithmetic(*operator, exactly(args)?),
            Op::Negate => self.call("negative", args),
            Op::Cast { to, or_null } => {
                let [operand] = exactly(args)?;
                self.cast_as(operand, to, self.dialect.cast_mode(), *or_null)
            }
            Op::Case { has_subject: true } => self.simple_case(args),
            Op::Case { has_subject: false } => self.case(args),
            Op::Index => self.index(exactly(args)?),
            Op::Call(name) => self.call(name, args),
            Op::Variable(name) => self.variable(name),
            Op::Lambda(_) => bail!(InvalidInput, "a lambda can only be the argument of a function"),
            Op::TooDeep => Err(too_deep()),
        }
    }

    /// Makes a node, or its value if it is constant.
    pub fn node(&mut self, kind: Operation, args: Vec<TypedExpr>, data_type: DataType) -> Result<TypedExpr> {
        if let Operation::Call(function) = kind
            && function.may_grow_type()
        {
            self.check_size(&data_type)?;
        }
        let node = TypedExpr { kind, args, data_type };
        let is_constant = match node.kind {
            Operation::With => node.reads_only(&mut |_| false) && !node.needs_subject() && !node.involves_lambda(),
            _ => node.args.iter().all(|arg| arg.literal().is_some()),
        };
        if !is_constant {
            return Ok(node);
        }
        match self.constants.fold(&node) {
            Ok(Some(value)) => Ok(constant(value, node.data_type)),
            Ok(None) => Ok(node),
            Err(_) if self.is_conditional => Ok(node),
            Err(error) => Err(error),
        }
    }

    /// Refuses a type that is too deep or too large. Its parts are shared, so a short text can make a vast one.
    pub fn check_size(&mut self, data_type: &DataType) -> Result<()> {
        const MOST_PARTS: usize = 200_000;
        let mut pending = vec![(data_type, 0)];
        let mut parts = 0;
        while let Some((part, depth)) = pending.pop() {
            parts += 1;
            if depth > MAX_DEPTH || parts > MOST_PARTS {
                bail!(LimitExceeded, "a type exceeds the limit of {MAX_DEPTH} levels or {MOST_PARTS} parts");
            }
            match part {
                DataType::Struct(schema) => {
                    pending.extend(schema.fields().iter().map(|field| (&field.data_type, depth + 1)))
                }
                DataType::Array { element, .. } => pending.push((element, depth + 1)),
                DataType::Map { key, value, .. } => pending.extend([(&**key, depth + 1), (value, depth + 1)]),
                _ => {}
            }
        }
        self.constants.count(parts)
    }

    fn column(&mut self, path: &[String]) -> Result<TypedExpr> {
        let mut positions = Vec::new();
        let mut data_type = &DataType::Struct(self.schema.clone());
        let mut names = path.iter().peekable();
        while let (DataType::Struct(schema), Some(name)) = (data_type, names.peek()) {
            let position = schema.require(name).map_err(|error| match positions.len() {
                0 => error,
                depth => error.at(format_args!("in `{}`", path[..depth].join("."))),
            })?;
            positions.push(position);
            data_type = &schema.fields()[position].data_type;
            names.next();
        }
        if positions.is_empty() {
            bail!(InvalidInput, "a column path is empty");
        }
        let input = *self.inputs.entry(positions).or_insert_with_key(|positions| {
            self.paths.push(positions.clone());
            self.paths.len() - 1
        });
        let column = TypedExpr { kind: Operation::Input(input), args: Vec::new(), data_type: data_type.clone() };
        names.try_fold(column, |operand, name| self.index([operand, literal(name.as_str().into())?]))
    }

    pub fn cast(&mut self, operand: TypedExpr, to: &DataType) -> Result<TypedExpr> {
        self.cast_as(operand, to, self.dialect.cast_mode(), false)
    }

    pub fn cast_as(&mut self, operand: TypedExpr, to: &DataType, mode: CastMode, or_null: bool) -> Result<TypedExpr> {
        if operand.data_type == *to {
            return Ok(operand);
        }
        let is_epoch = |text: &str| text.trim().eq_ignore_ascii_case("epoch");
        if is_instant(to)
            && mode != CastMode::Lossless
            && operand.literal().and_then(Value::as_str).is_some_and(is_epoch)
        {
            return self.cast_as(literal(Value::Date(0))?, to, mode, or_null);
        }
        check_cast(&operand.data_type, to, mode)?;
        self.node(Operation::Cast { mode, or_null }, vec![operand], to.clone())
    }

    /// Casts the nodes to their common type, and returns that too.
    pub fn unify(&mut self, nodes: Vec<TypedExpr>) -> Result<(Vec<TypedExpr>, DataType)> {
        let common = nodes.iter().try_fold(DataType::Void, |common, TypedExpr { data_type, .. }| {
            common_type(&common, data_type)
                .ok_or_else(|| error!(InvalidInput, "the types {common} and {data_type} have no common type"))
        })?;
        Ok((nodes.into_iter().map(|node| self.cast(node, &common)).collect::<Result<_>>()?, common))
    }

    pub fn condition(&mut self, node: TypedExpr) -> Result<TypedExpr> {
        match node.data_type {
            DataType::Boolean | DataType::Void => self.cast(node, &DataType::Boolean),
            other => bail!(InvalidInput, "a condition must be a boolean, but this one has the type {other}"),
        }
    }

    pub fn logic(&mut self, kind: Operation, terms: Vec<TypedExpr>) -> Result<TypedExpr> {
        let terms = terms.into_iter().map(|term| self.condition(term)).collect::<Result<_>>()?;
        let terms = gather_sets(terms, matches!(kind, Operation::Or));
        self.node(kind, terms, DataType::Boolean)
    }

    /// Binds a comparison.
    /// Numbers and times of different types need no cast, since `compare` orders them exactly.
    pub fn comparison(&mut self, kind: Operation, [left, right]: [TypedExpr; 2]) -> Result<TypedExpr> {
        let is_text = |node: &TypedExpr| node.data_type == DataType::String;
        let (kind, left, right) = match kind {
            _ if left.literal().is_none() || right.literal().is_some() && !is_text(&left) => (kind, left, right),
            Operation::Compare(comparison) => (Operation::Compare(comparison.mirrored()), right, left),
            _ => (kind, right, left),
        };
        let mut args = vec![self.adapted(right, &left.data_type)?];
        args.insert(0, left);
        let a = &args[0].data_type;
        let b = &args[1].data_type;
        if !are_comparable(a, b) {
            if common_type(a, b).is_none_or(|common| !are_comparable(&common, &common)) {
                bail!(InvalidInput, "the type {a} cannot be compared with {b}");
            }
            args = self.unify(args)?.0;
        }
        if self.dialect == Dialect::Spark {
            args = self.round_wide_decimals(args)?;
        }
        self.node(kind, args, DataType::Boolean)
    }

    /// Gives a literal that a user typed the form in which it is compared with a value of that type.
    pub fn adapted(&self, node: TypedExpr, other: &DataType) -> Result<TypedExpr> {
        match node.literal() {
            Some(value) if self.dialect == Dialect::Typed => match adapt_literal(value, &node.data_type, other)? {
                Some(adapted) => literal(adapted),
                None => Ok(node),
            },
            _ => Ok(node),
        }
    }

    /// Builds an expression that uses `subject` many times, and evaluates it once.
    pub fn with(
        &mut self,
        subject: TypedExpr,
        body: impl FnOnce(&mut Self, &TypedExpr) -> Result<TypedExpr>,
    ) -> Result<TypedExpr> {
        if matches!(subject.kind, Operation::Input(_))
            || subject.literal().is_some_and(|value| value.content_bytes() <= 256)
        {
            return body(self, &subject);
        }
        let body = body(
            self,
            &TypedExpr { kind: Operation::Subject, args: Vec::new(), data_type: subject.data_type.clone() },
        )?;
        let data_type = body.data_type.clone();
        self.node(Operation::With, vec![subject, body], data_type)
    }

    pub fn equals(&mut self, subject: &TypedExpr, other: TypedExpr) -> Result<TypedExpr> {
        self.comparison(Operation::Compare(Comparison::Equal), [subject.clone(), other])
    }

    fn between(&mut self, [operand, low, high]: [TypedExpr; 3]) -> Result<TypedExpr> {
        self.with(operand, |binder, operand| {
            let above = binder.comparison(Operation::Compare(Comparison::GreaterOrEqual), [operand.clone(), low])?;
            let below = binder.comparison(Operation::Compare(Comparison::LessOrEqual), [operand.clone(), high])?;
            binder.logic(Operation::And, vec![above, below])
        })
    }

    fn is_in(&mut self, mut items: Vec<TypedExpr>) -> Result<TypedExpr> {
        let operand = items.remove(0);
        let data_type = &operand.data_type;
        let items = items.into_iter().map(|item| self.adapted(item, data_type)).collect::<Result<Vec<_>>>()?;
        let fits_set = |item: &TypedExpr| item.literal().is_some() && are_comparable(data_type, &item.data_type);
        if items.is_empty() || data_type.is_nested() || *data_type == DataType::Void || !items.iter().all(fits_set) {
            return self.with(operand, |binder, operand| {
                let terms = items.into_iter().map(|item| binder.equals(operand, item)).collect::<Result<_>>()?;
                binder.logic(Operation::Or, terms)
            });
        }
        let values = || items.iter().filter_map(TypedExpr::literal);
        // A float that is still one has no exact counterpart, and would upset the order.
        let can_match = |value: &&Value| !value.is_null() && (is_floating(data_type) || value.as_f64().is_none());
        let mut set: Vec<Value> = values().filter(can_match).cloned().collect();
        sort(&mut set);
        self.node(
            Operation::InSet { items: set, has_null: values().any(Value::is_null) },
            vec![operand],
            DataType::Boolean,
        )
    }

    pub fn like(&mut self, args: Vec<TypedExpr>, ignore_case: bool, mut escape: char) -> Result<TypedExpr> {
        let as_text = |arg| if ignore_case { self.call("lower", vec![arg]) } else { self.text(arg) };
        let [text, pattern] = exactly(args.into_iter().map(as_text).collect::<Result<_>>()?)?;
        if ignore_case && self.dialect == Dialect::Typed {
            escape = escape.to_lowercase().next().unwrap_or(escape);
        }
        match pattern.literal().and_then(Value::as_str) {
            Some(pattern) => self.matches(text, Pattern::parse(pattern, escape)?),
            None => self.call("like", vec![text, pattern, literal(escape.to_string().into())?]),
        }
    }

    pub fn matches(&mut self, text: TypedExpr, pattern: Pattern) -> Result<TypedExpr> {
        self.node(Operation::Like(Box::new(pattern)), vec![text], DataType::Boolean)
    }

    pub fn text(&mut self, node: TypedExpr) -> Result<TypedExpr> {
        if node.data_type.is_nested() {
            return Err(wrong_type("a string", &node));
        }
        self.cast(node, &DataType::String)
    }

    pub fn arithmetic(&mut self, operator: Operator, [left, right]: [TypedExpr; 2]) -> Result<TypedExpr> {
        let a = &left.data_type;
        let b = &right.data_type;
        match (operator, a, b) {
            (Operator::Subtract, DataType::Date, DataType::Date) => return self.call("datediff", vec![left, right]),
            (Operator::Subtract, DataType::Date, _) => return self.call("date_sub", vec![left, right]),
            (Operator::Add, DataType::Date, _) => return self.call("date_add", vec![left, right]),
            (Operator::Add, _, DataType::Date) => return self.call("date_add", vec![right, left]),
            (Operator::Subtract, ..) if is_instant(a) && is_instant(b) => {
                let span = error!(InvalidInput, "`-` does not apply to the types {a} and {b}");
                return Err(span.note("compare the difference with an INTERVAL, or use timestampdiff"));
            }
            _ => {}
        }
        let common = common_type(a, b).map(|common| if common == DataType::Void { DataType::Long } else { common });
        let Some(mut common) =
            common.filter(|common| is_number(common) && !(operator == Operator::Quotient && is_floating(common)))
        else {
            bail!(InvalidInput, "`{}` does not apply to the types {a} and {b}", operator.symbol());
        };
        if let (DataType::Decimal { .. }, Some(a), Some(b)) = (&common, operand_digits(&left), operand_digits(&right)) {
            // Spark gives `pmod` the type of `%`, which some results overflow.
            let is_narrow = self.dialect == Dialect::Spark && operator == Operator::PositiveRemainder;
            let data_type = if is_narrow { Operator::Remainder } else { operator }.decimal_type(a, b);
            return self.node(Operation::Arithmetic(operator), vec![left, right], data_type);
        }
        match operator {
            Operator::Divide => common = DataType::Double,
            Operator::Quotient => common = DataType::Long,
            _ => {}
        }
        // Integers of every width are the same kind of value.
        let mut operand = |node: TypedExpr| {
            if is_integer(&node.data_type) && is_integer(&common) { Ok(node) } else { self.cast(node, &common) }
        };
        let args = vec![operand(left)?, operand(right)?];
        self.node(Operation::Arithmetic(operator), args, common)
    }

    fn simple_case(&mut self, mut args: Vec<TypedExpr>) -> Result<TypedExpr> {
        self.with(args.remove(0), |binder, subject| {
            let last = args.len() - 1;
            let part =
                |(index, arg)| if index % 2 == 0 && index < last { binder.equals(subject, arg) } else { Ok(arg) };
            let args = args.into_iter().enumerate().map(part).collect::<Result<_>>()?;
            binder.case(args)
        })
    }

    pub fn case(&mut self, args: Vec<TypedExpr>) -> Result<TypedExpr> {
        let mut conditions = Vec::new();
        let mut results = Vec::new();
        let last = args.len() - 1;
        for (index, arg) in args.into_iter().enumerate() {
            if index % 2 == 0 && index < last { conditions.push(self.condition(arg)?) } else { results.push(arg) }
        }
        let (results, data_type) = match self.dialect {
            Dialect::Spark => self.unify_lazily(results)?,
            Dialect::Typed => self.unify(results)?,
        };
        let mut conditions = conditions.into_iter();
        let args = results.into_iter().flat_map(|result| conditions.next().into_iter().chain([result])).collect();
        self.node(Operation::Case, args, data_type)
    }
}

/// The two sides of `instant + INTERVAL ..`, `INTERVAL .. + instant` or `instant - INTERVAL ..`.
pub(super) fn interval_shift(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let is_interval = |index: usize| matches!(&expr.args[index].op, Op::Call(name) if name == "interval");
    match expr.op {
        Op::Arithmetic(Operator::Add | Operator::Subtract) if is_interval(1) => Some((&expr.args[0], &expr.args[1])),
        Op::Arithmetic(Operator::Add) if is_interval(0) => Some((&expr.args[1], &expr.args[0])),
        _ => None,
    }
}

/// The interval of `sequence(first, last, INTERVAL ..)`.
pub(super) fn sequence_step(expr: &Expr) -> Option<&Expr> {
    let is_call = |expr: &Expr, wanted: &str| matches!(&expr.op, Op::Call(name) if name == wanted);
    expr.args.back().filter(|step| expr.args.len() == 3 && is_call(expr, "sequence") && is_call(step, "interval"))
}

/// The operands that `apply` takes. An interval is no value, so its count and unit stand for it.
pub(super) fn operands(expr: &Expr) -> Vec<&Expr> {
    match (interval_shift(expr), sequence_step(expr)) {
        (Some((instant, interval)), _) => [instant].into_iter().chain(&interval.args).collect(),
        (_, Some(step)) => expr.args.range(..2).chain(&step.args).collect(),
        _ => expr.args.iter().collect(),
    }
}

/// Whether some operands may never be evaluated.
pub(super) fn has_branches(op: &Op) -> bool {
    match op {
        Op::Call(name) => ["if", "coalesce", "nvl", "nvl2", "ifnull"].contains(&name.as_str()),
        op => matches!(op, Op::Case { .. }),
    }
}

/// The precision and scale of an operand beside a decimal. An integer literal counts only the digits that it has.
pub(super) fn operand_digits(node: &TypedExpr) -> Option<(u8, u8)> {
    if is_integer(&node.data_type)
        && let Some(number) = node.literal().and_then(to_decimal)
    {
        return Some((number.precision(), 0));
    }
    decimal_digits(&node.data_type)
}

pub(super) fn exactly<const N: usize>(args: Vec<TypedExpr>) -> Result<[TypedExpr; N]> {
    args.try_into().map_err(|args: Vec<TypedExpr>| wrong_count(N, N, args.len()))
}

pub(super) fn wrong_count(fewest: usize, most: usize, given: usize) -> Error {
    let wanted = match most {
        _ if fewest == most => fewest.to_string(),
        usize::MAX => format!("at least {fewest}"),
        _ => format!("{fewest} to {most}"),
    };
    error!(InvalidInput, "the number of arguments must be {wanted}, not {given}")
}

pub(super) fn wrong_type(wanted: &str, found: &TypedExpr) -> Error {
    error!(InvalidInput, "expected {wanted}, but found the type {}", found.data_type)
}
