//! The aggregate functions: their names, the arguments that they take, and their result types.

use crate::error::{Result, bail, error};
use crate::expr::to_double;
use crate::query::group::{check_groupable, is_ordered};
use crate::value::owned::Value;
use crate::value::types::{DataType, MAX_PRECISION};

use super::kept::Choice;
use super::sketch::precision_for;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Count,
    CountIf,
    Sum,
    Avg,
    Min,
    Max,
    MinBy,
    MaxBy,
    First,
    Last,
    BoolAnd,
    BoolOr,
    StddevSamp,
    StddevPop,
    VarSamp,
    VarPop,
    Median,
    Percentile,
    ApproxCountDistinct,
    CollectList,
    CollectSet,
}

/// A function's own name comes before its aliases.
const NAMES: [(&str, Function); 32] = [
    ("count", Function::Count),
    ("count_if", Function::CountIf),
    ("sum", Function::Sum),
    ("avg", Function::Avg),
    ("mean", Function::Avg),
    ("min", Function::Min),
    ("max", Function::Max),
    ("min_by", Function::MinBy),
    ("max_by", Function::MaxBy),
    ("first", Function::First),
    ("first_value", Function::First),
    ("any_value", Function::First),
    ("last", Function::Last),
    ("last_value", Function::Last),
    ("bool_and", Function::BoolAnd),
    ("every", Function::BoolAnd),
    ("bool_or", Function::BoolOr),
    ("any", Function::BoolOr),
    ("some", Function::BoolOr),
    ("stddev", Function::StddevSamp),
    ("stddev_samp", Function::StddevSamp),
    ("std", Function::StddevSamp),
    ("stddev_pop", Function::StddevPop),
    ("variance", Function::VarSamp),
    ("var_samp", Function::VarSamp),
    ("var_pop", Function::VarPop),
    ("median", Function::Median),
    ("percentile", Function::Percentile),
    ("approx_count_distinct", Function::ApproxCountDistinct),
    ("collect_list", Function::CollectList),
    ("array_agg", Function::CollectList),
    ("collect_set", Function::CollectSet),
];

/// How an aggregate is computed.
#[derive(Clone, Debug)]
pub(super) enum Method {
    Count,
    /// A sum or a mean of integers or decimals.
    ExactTotal {
        is_mean: bool,
    },
    DoubleTotal {
        is_mean: bool,
    },
    Spread {
        is_sample: bool,
        is_root: bool,
    },
    /// The first argument in one of the rows, which is chosen by the last argument.
    Kept(Choice),
    Percentiles(Vec<f64>),
    Sketch {
        precision: u32,
    },
    Collect,
}

impl Function {
    /// The function of that name or alias, in any letter case.
    pub fn named(name: &str) -> Option<Function> {
        NAMES.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, function)| *function)
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|(name, _)| *name)
    }

    /// How many of the first arguments have a value for each row. Any others are constants.
    pub fn column_arguments(self) -> usize {
        match self {
            Function::Count => usize::MAX,
            Function::MinBy | Function::MaxBy => 2,
            _ => 1,
        }
    }

    fn name(self) -> &'static str {
        NAMES.iter().find(|(_, function)| *function == self).map_or("", |(name, _)| name)
    }

    /// Checks the arguments of a call, and returns how to compute it and the type of its result.
    pub(super) fn resolve(self, types: &[DataType], constants: &[Value]) -> Result<(Method, DataType)> {
        self.check_count(types.len() + constants.len())?;
        let (Some(first), Some(last)) = (types.first(), types.last()) else {
            return Ok((Method::Count, DataType::Long));
        };
        self.check_type(last)?;
        let kept = |choice| (Method::Kept(choice), first.clone());
        let spread = |is_sample, is_root| (Method::Spread { is_sample, is_root }, DataType::Double);
        let list = |element: &DataType| DataType::Array { element: Box::new(element.clone()), contains_null: false };
        Ok(match self {
            Function::Count | Function::CountIf => (Method::Count, DataType::Long),
            Function::Sum => total(first, false),
            Function::Avg => total(first, true),
            Function::Min => kept(Choice::Least),
            Function::Max => kept(Choice::Greatest),
            Function::MinBy => kept(Choice::LastLeast),
            Function::MaxBy => kept(Choice::LastGreatest),
            Function::First => kept(Choice::First { skips_nulls: self.skips_nulls(constants)? }),
            Function::Last => kept(Choice::Last { skips_nulls: self.skips_nulls(constants)? }),
            Function::BoolAnd => (Method::Kept(Choice::Least), DataType::Boolean),
            Function::BoolOr => (Method::Kept(Choice::Greatest), DataType::Boolean),
            Function::StddevSamp => spread(true, true),
            Function::StddevPop => spread(false, true),
            Function::VarSamp => spread(true, false),
            Function::VarPop => spread(false, false),
            Function::Median | Function::Percentile => match constants.first() {
                None => (Method::Percentiles(vec![0.5]), DataType::Double),
                Some(Value::Array(fractions)) => {
                    let fractions = fractions.iter().map(fraction).collect::<Result<_>>()?;
                    (Method::Percentiles(fractions), list(&DataType::Double))
                }
                Some(only) => (Method::Percentiles(vec![fraction(only)?]), DataType::Double),
            },
            Function::ApproxCountDistinct => (Method::Sketch { precision: precision(constants)? }, DataType::Long),
            Function::CollectList | Function::CollectSet => (Method::Collect, list(first)),
        })
    }

    fn check_count(self, given: usize) -> Result<()> {
        let (allowed, words) = match self {
            Function::Count => return Ok(()),
            Function::MinBy | Function::MaxBy | Function::Percentile => (2..=2, "2 arguments"),
            Function::First | Function::Last | Function::ApproxCountDistinct => (1..=2, "1 or 2 arguments"),
            _ => (1..=1, "1 argument"),
        };
        if !allowed.contains(&given) {
            bail!(InvalidInput, "{} takes {words}, not {given}", self.name());
        }
        Ok(())
    }

    /// Checks the type of the last argument that is a column.
    fn check_type(self, data_type: &DataType) -> Result<()> {
        use DataType::*;
        let (fits, wanted) = match self {
            Function::Count | Function::First | Function::Last | Function::CollectList => return Ok(()),
            Function::ApproxCountDistinct | Function::CollectSet => return check_groupable(data_type),
            Function::CountIf | Function::BoolAnd | Function::BoolOr => {
                (matches!(data_type, Boolean | Void), "booleans")
            }
            Function::Min | Function::Max | Function::MinBy | Function::MaxBy => {
                (is_ordered(data_type), "values that have an order")
            }
            _ => {
                let is_other_number = matches!(data_type, Float | Double | Decimal { .. } | String | Void);
                (data_type.integer_range().is_some() || is_other_number, "numbers")
            }
        };
        if !fits {
            bail!(InvalidInput, "{} needs {wanted}, not the type {data_type}", self.name());
        }
        Ok(())
    }

    fn skips_nulls(self, constants: &[Value]) -> Result<bool> {
        let Some(flag) = constants.first() else { return Ok(false) };
        flag.as_bool().ok_or_else(|| error!(InvalidInput, "the second argument of {} is true or false", self.name()))
    }
}

fn total(data_type: &DataType, is_mean: bool) -> (Method, DataType) {
    let widened = |digits: u8, more: u8| (digits + more).min(MAX_PRECISION);
    let result = match *data_type {
        DataType::Decimal { precision, scale } if is_mean => {
            DataType::Decimal { precision: widened(precision, 4), scale: widened(scale, 4) }
        }
        DataType::Decimal { precision, scale } => DataType::Decimal { precision: widened(precision, 10), scale },
        _ if data_type.integer_range().is_none() => return (Method::DoubleTotal { is_mean }, DataType::Double),
        _ if is_mean => DataType::Double,
        _ => DataType::Long,
    };
    (Method::ExactTotal { is_mean }, result)
}

fn fraction(value: &Value) -> Result<f64> {
    match to_double(value) {
        Some(fraction @ 0.0..=1.0) => Ok(fraction),
        _ => bail!(InvalidInput, "percentile needs a fraction from 0 to 1, or an array of them, not {value:.40}"),
    }
}

fn precision(constants: &[Value]) -> Result<u32> {
    let Some(value) = constants.first() else { return Ok(precision_for(0.05)) };
    match to_double(value) {
        Some(error) if error > 0.0 && error < 0.4 => Ok(precision_for(error)),
        _ => bail!(InvalidInput, "approx_count_distinct needs a relative error between 0 and 0.4, not {value:.40}"),
    }
}
