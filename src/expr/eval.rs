//! Typed expressions, and their value for one row.

use std::borrow::Cow;

use super::arithmetic::Operator;
use super::cast::CastMode;
use super::cast_size::cast_within;
use super::compare::{Comparison, compare};
use super::functions::Function;
use super::like::Pattern;
use super::loops::Loop;
use super::room::Room;
use crate::error::Result;
use crate::value::owned::Value;
use crate::value::types::DataType;

#[derive(Clone, Debug)]
pub(super) struct TypedExpr {
    pub kind: Operation,
    pub args: Vec<TypedExpr>,
    pub data_type: DataType,
}

#[derive(Clone, Debug)]
pub(super) enum Operation {
    Literal(Value),
    /// A column or a nested field, by its place among the paths that the expression reads.
    Input(usize),
    /// Evaluates the second argument, in which `Subject` stands for the first.
    /// Copying the first instead could double the tree at each level.
    With,
    Subject,
    And,
    Or,
    Not,
    IsNull,
    /// If one side is a literal, it is the second.
    Compare(Comparison),
    NullSafeEqual,
    /// The items are sorted, and none is null.
    InSet {
        items: Vec<Value>,
        has_null: bool,
    },
    Like(Box<Pattern>),
    Arithmetic(Operator),
    Cast {
        mode: CastMode,
        or_null: bool,
    },
    /// Pairs of a condition and a result, then the result for when none holds.
    Case,
    Coalesce,
    Call(&'static Function),
    /// A function that takes a lambda.
    Loop(Loop),
    /// A variable of a lambda, by its place among those of all the lambdas around it.
    Variable(usize),
}

/// The values of one lambda's variables.
pub(super) struct Variables<'a> {
    /// The place of the first.
    pub first: usize,
    pub values: &'a [&'a Value],
    pub outer: Option<&'a Variables<'a>>,
}

/// What a node is evaluated in.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    input: &'a dyn Inputs,
    subject: &'a Value,
    pub variables: Option<&'a Variables<'a>>,
    pub room: Room<'a>,
}

/// One row's value for each path that an expression reads.
pub(super) trait Inputs {
    /// A value that has to be copied is made in `room`.
    fn get(&self, input: usize, room: Room<'_>) -> Result<Cow<'_, Value>>;
}

impl Inputs for () {
    fn get(&self, _: usize, _: Room<'_>) -> Result<Cow<'_, Value>> {
        Ok(Cow::Owned(Value::Null))
    }
}

impl<'a> Scope<'a> {
    pub fn new(input: &'a dyn Inputs, room: Room<'a>) -> Self {
        Scope { input, subject: &Value::Null, variables: None, room }
    }

    /// The scope of a lambda's body.
    pub fn within(self, variables: &'a Variables<'a>, room: Room<'a>) -> Self {
        Scope { variables: Some(variables), room, ..self }
    }

    fn variable(self, place: usize) -> &'a Value {
        let owner = std::iter::successors(self.variables, |inner| inner.outer).find(|lambda| lambda.first <= place);
        owner.and_then(|lambda| lambda.values.get(place - lambda.first).copied()).unwrap_or(&Value::Null)
    }

    pub fn with_subject(self, subject: &'a Value) -> Self {
        Scope { subject, ..self }
    }

    #[expect(clippy::ptr_arg, reason = "it matters whether the value is owned")]
    pub fn holding(self, value: &Cow<'_, Value>) -> Self {
        Scope { room: self.room.holding(value), ..self }
    }
}

/// The index of the first item that is not below `value`.
pub(super) fn first_not_below(items: &[Value], value: &Value) -> usize {
    items.partition_point(|item| compare(item, value).is_some_and(|order| order.is_lt()))
}

pub(super) fn are_equal(a: &Value, b: &Value) -> bool {
    compare(a, b).is_some_and(|order| order.is_eq())
}

impl TypedExpr {
    pub fn literal(&self) -> Option<&Value> {
        if let Operation::Literal(value) = &self.kind { Some(value) } else { None }
    }

    /// Whether every input that this reads passes the test.
    pub fn reads_only(&self, test: &mut dyn FnMut(usize) -> bool) -> bool {
        match self.kind {
            Operation::Input(input) => test(input),
            _ => self.args.iter().all(|arg| arg.reads_only(test)),
        }
    }

    /// Whether this uses the subject of a `With` above it.
    pub fn needs_subject(&self) -> bool {
        match self.kind {
            Operation::Subject => true,
            Operation::With => self.args[0].needs_subject(),
            _ => self.args.iter().any(TypedExpr::needs_subject),
        }
    }

    /// Whether this has a lambda, or is part of one and uses its variables.
    pub fn involves_lambda(&self) -> bool {
        matches!(self.kind, Operation::Loop(_) | Operation::Variable(_)) || self.args.iter().any(Self::involves_lambda)
    }

    pub fn node_count(&self) -> usize {
        1 + self.args.iter().map(TypedExpr::node_count).sum::<usize>()
    }

    /// Whether the value is `wanted`. Terms are evaluated from the left, and only until that is known.
    pub fn is(&self, wanted: bool, scope: Scope<'_>) -> Result<bool> {
        match self.kind {
            Operation::Not => self.args[0].is(!wanted, scope),
            Operation::And | Operation::Or => {
                let needs_all = matches!(self.kind, Operation::And) == wanted;
                for term in &self.args {
                    if term.is(wanted, scope)? != needs_all {
                        return Ok(!needs_all);
                    }
                }
                Ok(needs_all)
            }
            Operation::With => {
                let subject = self.args[0].eval(scope)?;
                self.args[1].is(wanted, scope.holding(&subject).with_subject(&subject))
            }
            _ => Ok(self.eval(scope)?.as_bool() == Some(wanted)),
        }
    }

    pub fn eval<'a>(&'a self, scope: Scope<'a>) -> Result<Cow<'a, Value>> {
        match &self.kind {
            Operation::Literal(value) => Ok(Cow::Borrowed(value)),
            Operation::Input(input) => scope.input.get(*input, scope.room),
            Operation::Subject => Ok(Cow::Borrowed(scope.subject)),
            Operation::Variable(place) => Ok(Cow::Borrowed(scope.variable(*place))),
            Operation::Loop(shape) => shape.eval(&self.args, scope).map(Cow::Owned),
            Operation::Case => self.case(scope),
            Operation::Coalesce => self.coalesce(scope),
            Operation::And => self.connective(false, scope).map(Cow::Owned),
            Operation::Or => self.connective(true, scope).map(Cow::Owned),
            Operation::Call(function) => self.call(function, scope).map(Cow::Owned),
            _ => self.operate(self.args[0].eval(scope)?, scope).map(Cow::Owned),
        }
    }

    fn operate(&self, first: Cow<'_, Value>, scope: Scope<'_>) -> Result<Value> {
        let second = || self.args[1].eval(scope.holding(&first));
        Ok(match &self.kind {
            Operation::With => {
                let scope = scope.holding(&first).with_subject(&first);
                scope.room.own(self.args[1].eval(scope)?)?
            }
            Operation::IsNull => first.is_null().into(),
            Operation::NullSafeEqual => {
                second().map(|second| first.is_null() && second.is_null() || are_equal(&first, &second))?.into()
            }
            _ if first.is_null() => Value::Null,
            Operation::Compare(comparison) => {
                compare(&first, &*second()?).map(|order| comparison.accepts(order)).into()
            }
            Operation::Arithmetic(operator) => match &*second()? {
                Value::Null => Value::Null,
                second => operator.apply(&first, second, &self.data_type)?,
            },
            _ => return self.apply(first, scope.room),
        })
    }

    /// The value of a node of one argument, which is not null.
    pub fn apply(&self, operand: Cow<'_, Value>, room: Room<'_>) -> Result<Value> {
        Ok(match &self.kind {
            Operation::InSet { items, has_null } => {
                let is_found =
                    items.get(first_not_below(items, &operand)).is_some_and(|item| are_equal(item, &operand));
                (is_found || !has_null).then_some(is_found).into()
            }
            Operation::Like(pattern) => pattern.test(operand.as_str().unwrap_or_default(), room.budget())?.into(),
            Operation::Cast { mode, or_null } => {
                cast_within(room.own(operand)?, &self.args[0].data_type, &self.data_type, *mode, *or_null, room)?
            }
            _ => operand.as_bool().map(|operand| !operand).into(),
        })
    }

    /// Evaluates AND, which a false term decides, or OR, which a true one does.
    fn connective(&self, deciding: bool, scope: Scope<'_>) -> Result<Value> {
        let mut result = Some(!deciding);
        for term in &self.args {
            match term.eval(scope)?.as_bool() {
                Some(value) if value == deciding => return Ok(deciding.into()),
                Some(_) => {}
                None => result = None,
            }
        }
        Ok(result.into())
    }

    fn case<'a>(&'a self, scope: Scope<'a>) -> Result<Cow<'a, Value>> {
        for branch in self.args.chunks(2) {
            if branch.len() == 1 || branch[0].is(true, scope)? {
                return branch[branch.len() - 1].eval(scope);
            }
        }
        Ok(Cow::Owned(Value::Null))
    }

    fn coalesce<'a>(&'a self, scope: Scope<'a>) -> Result<Cow<'a, Value>> {
        let mut values = self.args.iter().map(|arg| arg.eval(scope));
        values.find(|value| !value.as_ref().is_ok_and(|value| value.is_null())).unwrap_or(Ok(Cow::Owned(Value::Null)))
    }

    fn call(&self, function: &Function, mut scope: Scope<'_>) -> Result<Value> {
        let mut args = Vec::with_capacity(self.args.len());
        for arg in &self.args {
            let value = arg.eval(scope)?;
            if value.is_null() && !function.takes_nulls {
                return Ok(Value::Null);
            }
            scope = scope.holding(&value);
            args.push(value);
        }
        function.call(&args, self, scope.room)
    }
}
