//! Tests of one column against constants, as loops over its stored values.

use std::cmp::Ordering;

use super::coerce::is_floating;
use super::compare::{Comparison, compare, float_rank, to_double};
use super::eval::{Operation, TypedExpr};
use super::like::Pattern;
use crate::base::budget::{Budget, Buffer};
use crate::base::values::Values;
use crate::error::Result;
use crate::value::column::{Column, Entries, Keys, NULL};
use crate::value::decimal::Decimal;
use crate::value::owned::Value;
use crate::value::types::DataType;

/// The rows of a batch that are still in question, ascending.
#[derive(Clone, Copy)]
pub(super) enum Candidates<'a> {
    First(usize),
    Listed(&'a [u32]),
}

impl<'a> Candidates<'a> {
    /// The rows must ascend.
    pub fn of(rows: &'a Keys) -> Self {
        if let Keys::Listed(rows) = rows { Candidates::Listed(rows) } else { Candidates::First(rows.len()) }
    }

    #[inline]
    pub fn len(self) -> usize {
        match self {
            Candidates::First(count) => count,
            Candidates::Listed(rows) => rows.len(),
        }
    }

    #[inline]
    pub fn get(self, index: usize) -> usize {
        match self {
            Candidates::First(_) => index,
            Candidates::Listed(rows) => rows[index] as usize,
        }
    }

    /// The rows whose mark is `wanted`.
    pub fn marked(self, marks: &[bool], wanted: bool, budget: &Budget) -> Result<Buffer<u32>> {
        let mut rows = Buffer::new(budget);
        let out = rows.extend_zeroed(self.len())?;
        let count = select(&Keys::Identity(marks.len()), self, out, |row| marks[row as usize] == wanted);
        rows.truncate(count);
        Ok(rows)
    }

    pub fn to_buffer(self, budget: &Budget) -> Result<Buffer<u32>> {
        match self {
            Candidates::First(count) => Buffer::collect(budget, 0..count as u32),
            Candidates::Listed(rows) => Buffer::collect(budget, rows.iter().copied()),
        }
    }
}

/// A condition on one value, as its outcome for a value that matches the rule, for one that does not, and for null.
#[derive(Clone, Debug)]
pub(super) struct Test {
    rule: Rule,
    on_match: bool,
    on_miss: Option<bool>,
    on_null: Option<bool>,
}

/// A value passes if it matches the rule, or if `is_inverted` and it does not.
#[derive(Clone, Copy)]
struct Selection<'a> {
    rule: &'a Rule,
    is_inverted: bool,
    null_passes: bool,
}

/// A rank is the integer that stands for a value in its order: the stored one, or `float_rank`.
#[derive(Clone, Debug)]
enum Rule {
    Nothing,
    /// Both ends are included.
    Ranks(i128, i128),
    RankSet(RankSet),
    Bytes(Comparison, Vec<u8>),
    BytesSet(Vec<Vec<u8>>),
    Like(Box<Pattern>),
}

/// Ranks, behind a sieve that spares most others the search.
#[derive(Clone, Debug)]
struct RankSet {
    sorted: Vec<i128>,
    /// A bit for each hash. The length is a power of two.
    sieve: Vec<u32>,
}

impl RankSet {
    fn new(sorted: Vec<i128>) -> Self {
        let mut sieve = vec![0; sorted.len().next_power_of_two().max(16)];
        for &rank in &sorted {
            let (word, bit) = RankSet::place(rank, sieve.len());
            sieve[word] |= bit;
        }
        RankSet { sorted, sieve }
    }

    #[inline]
    fn place(rank: i128, words: usize) -> (usize, u32) {
        let hash = (rank as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        ((hash >> 32) as usize & (words - 1), 1 << (hash >> 59))
    }

    #[inline]
    fn contains(&self, rank: i128) -> bool {
        let (word, bit) = RankSet::place(rank, self.sieve.len());
        self.sieve[word] & bit != 0 && self.sorted.binary_search(&rank).is_ok()
    }
}

/// The column of booleans whose keys are 0 for false, 1 for true, or `NULL`.
pub(super) fn truth_column(truths: Buffer<u32>) -> Result<Column> {
    let flags = Buffer::collect(truths.budget(), [false, true].into_iter())?;
    Ok(Column { keys: Keys::listed(truths), entries: Entries::leaf(Values::Boolean(flags), false) })
}

impl Test {
    /// The value of a boolean.
    pub const IS_TRUE: Test = Test { rule: Rule::Ranks(1, 1), on_match: true, on_miss: Some(false), on_null: None };

    /// The test of its first argument that gives the value of `node`, if it has such a form.
    pub fn new(node: &TypedExpr) -> Option<Test> {
        let data_type = &node.args.first()?.data_type;
        let constant = || node.args[1].literal().filter(|value| !value.is_null());
        let equality = || Rule::compare(Comparison::Equal, constant()?, data_type);
        let plain = |rule| Test { rule, on_match: true, on_miss: Some(false), on_null: None };
        Some(match &node.kind {
            Operation::IsNull => Test { on_null: Some(true), ..plain(Rule::Nothing) },
            Operation::Like(pattern) => plain(Rule::Like(pattern.clone())),
            Operation::Compare(Comparison::NotEqual) => {
                Test { on_match: false, on_miss: Some(true), ..plain(equality()?) }
            }
            Operation::Compare(comparison) => plain(Rule::compare(*comparison, constant()?, data_type)?),
            Operation::NullSafeEqual => Test { on_null: Some(false), ..plain(equality()?) },
            Operation::InSet { items, has_null: true } => {
                Test { on_miss: None, ..plain(Rule::among(items, data_type)?) }
            }
            Operation::InSet { items, .. } => plain(Rule::among(items, data_type)?),
            _ => return None,
        })
    }

    /// Those of `rows` for which the outcome is `wanted`.
    pub fn run(&self, column: &Column, wanted: bool, rows: Candidates<'_>, budget: &Budget) -> Result<Buffer<u32>> {
        let miss_passes = self.on_miss == Some(wanted);
        let rule = if miss_passes == (self.on_match == wanted) { &Rule::Nothing } else { &self.rule };
        Selection { rule, is_inverted: miss_passes, null_passes: self.on_null == Some(wanted) }
            .run(column, rows, budget)
    }

    /// The outcome for every row.
    pub fn column(&self, column: &Column, budget: &Budget) -> Result<Column> {
        let [on_miss, on_null] = [self.on_miss, self.on_null].map(|outcome| outcome.map_or(NULL, u32::from));
        let unless_matched = |row| if column.keys.get(row) == NULL { on_null } else { on_miss };
        let mut truths = Buffer::collect(budget, (0..column.len()).map(unless_matched))?;
        let matching = Selection { rule: &self.rule, is_inverted: false, null_passes: false };
        for &row in matching.run(column, Candidates::First(column.len()), budget)?.iter() {
            truths[row as usize] = self.on_match.into();
        }
        truth_column(truths)
    }
}

impl Selection<'_> {
    fn run(&self, column: &Column, rows: Candidates<'_>, budget: &Budget) -> Result<Buffer<u32>> {
        let mut passed = Buffer::new(budget);
        let count = self.fill(column, rows, passed.extend_zeroed(rows.len())?, budget)?;
        passed.truncate(count);
        budget.check_cancelled()?;
        Ok(passed)
    }

    /// Writes the rows that pass to the start of `out`, and counts them.
    fn fill(&self, column: &Column, rows: Candidates<'_>, out: &mut [u32], budget: &Budget) -> Result<usize> {
        let keys = &column.keys;
        let &Selection { is_inverted, null_passes, .. } = self;
        let values = if matches!(self.rule, Rule::Nothing) { None } else { column.values() };
        let Some(values) = values else {
            return Ok(select(keys, rows, out, |key| if key == NULL { null_passes } else { is_inverted }));
        };
        if values.len() >= rows.len() {
            return Ok(self.select_directly(values, keys, rows, out, budget));
        }
        let mut table = Buffer::new(budget);
        let table = table.extend_zeroed(values.len() + 1)?;
        let count =
            self.select_directly(values, &Keys::Identity(values.len()), Candidates::First(values.len()), out, budget);
        out[..count].iter().for_each(|&entry| table[entry as usize] = true);
        // Null's key is the highest, and gets the last place.
        let last = values.len();
        let table = &mut table[..=values.len()];
        table[last] = null_passes;
        Ok(select(keys, rows, out, |key| table[(key as usize).min(last)]))
    }

    fn select_directly(
        &self,
        values: &Values,
        keys: &Keys,
        rows: Candidates<'_>,
        out: &mut [u32],
        budget: &Budget,
    ) -> usize {
        let Selection { is_inverted, null_passes, .. } = *self;
        macro_rules! select_where {
            (|$entry:ident| $matches:expr) => {
                select(keys, rows, out, |key| {
                    let $entry = key as usize;
                    if key == NULL { null_passes } else { $matches != is_inverted }
                })
            };
        }
        // No stored rank is outside 64 bits here, and one unsigned comparison covers both ends.
        let range = match *self.rule {
            Rule::Ranks(low, high) => {
                let low = low.max(i64::MIN.into());
                let high = high.min(i64::MAX.into());
                (low <= high).then(|| (low as i64, (high - low) as u64))
            }
            _ => None,
        };
        let within = |rank: i64, (low, width): (i64, u64)| rank.wrapping_sub(low) as u64 <= width;
        match (values, range, values.byte_view(), self.rule) {
            (Values::Int32(numbers), Some(range), ..) => select_where!(|entry| within(numbers[entry].into(), range)),
            (Values::Int64(numbers), Some(range), ..) => select_where!(|entry| within(numbers[entry], range)),
            (Values::Double(numbers), Some(range), ..) => {
                select_where!(|entry| within(float_rank(numbers[entry]), range))
            }
            (_, _, Some(view), Rule::Bytes(Comparison::Equal, wanted)) => {
                select_where!(|entry| (view.get(entry) == wanted))
            }
            (_, _, Some(view), rule) => select_where!(|entry| rule.matches_bytes(view.get(entry), budget)),
            (_, _, None, rule) => select_where!(|entry| rule.matches_rank(stored_rank(values, entry))),
        }
    }
}

/// Every row is written, and the count moves on only if it passes: a branch would be mispredicted.
#[inline(always)]
fn select(keys: &Keys, rows: Candidates<'_>, out: &mut [u32], passes: impl Fn(u32) -> bool) -> usize {
    let mut count = 0;
    macro_rules! offer {
        ($rows_and_keys:expr) => {
            for (row, key) in $rows_and_keys {
                out[count] = row;
                count += usize::from(passes(key));
            }
        };
    }
    match (keys, rows) {
        (Keys::Listed(keys), Candidates::First(len)) => offer!((0..len as u32).zip(keys.iter().copied())),
        (Keys::Identity(_), Candidates::First(len)) => offer!((0..len as u32).map(|row| (row, row))),
        _ => offer!((0..rows.len()).map(|index| rows.get(index)).map(|row| (row as u32, keys.get(row)))),
    }
    count
}

#[inline]
fn stored_rank(values: &Values, entry: usize) -> i128 {
    match values {
        Values::Boolean(values) => values[entry].into(),
        Values::Int32(values) => values[entry].into(),
        Values::Int64(values) => values[entry].into(),
        Values::Int128(values) => values[entry],
        Values::Float(values) => float_rank(values[entry].into()).into(),
        Values::Double(values) => float_rank(values[entry]).into(),
        Values::Bytes(_) | Values::Text(_) => 0,
    }
}

impl Rule {
    fn compare(comparison: Comparison, constant: &Value, data_type: &DataType) -> Option<Rule> {
        if let Some(bytes) = bytes_of(constant) {
            return Some(Rule::Bytes(comparison, bytes.to_vec()));
        }
        let (first_equal, first_above) = equal_ranks(constant, data_type)?;
        Some(match comparison {
            Comparison::Equal => Rule::Ranks(first_equal, first_above - 1),
            Comparison::Less => Rule::Ranks(i128::MIN, first_equal - 1),
            Comparison::LessOrEqual => Rule::Ranks(i128::MIN, first_above - 1),
            Comparison::Greater => Rule::Ranks(first_above, i128::MAX),
            Comparison::GreaterOrEqual => Rule::Ranks(first_equal, i128::MAX),
            Comparison::NotEqual => return None,
        })
    }

    /// The items are sorted, and each equals at most one stored value.
    fn among(items: &[Value], data_type: &DataType) -> Option<Rule> {
        if matches!(data_type, DataType::String | DataType::Binary) {
            return items
                .iter()
                .map(|item| bytes_of(item).map(<[u8]>::to_vec))
                .collect::<Option<_>>()
                .map(Rule::BytesSet);
        }
        let ranges = items.iter().map(|item| equal_ranks(item, data_type)).collect::<Option<Vec<_>>>()?;
        let ranks = ranges.into_iter().filter(|(start, end)| start < end).map(|(start, _)| start);
        Some(Rule::RankSet(RankSet::new(ranks.collect())))
    }

    #[inline]
    fn matches_rank(&self, rank: i128) -> bool {
        match self {
            Rule::Ranks(low, high) => (*low <= rank) & (rank <= *high),
            Rule::RankSet(ranks) => ranks.contains(rank),
            _ => false,
        }
    }

    fn matches_bytes(&self, bytes: &[u8], budget: &Budget) -> bool {
        match self {
            Rule::Bytes(comparison, constant) => comparison.accepts(bytes.cmp(constant)),
            Rule::BytesSet(items) if items.len() <= 8 => items.iter().any(|item| item == bytes),
            Rule::BytesSet(items) => items.binary_search_by(|item| item.as_slice().cmp(bytes)).is_ok(),
            Rule::Like(pattern) => pattern.matches(bytes, budget),
            _ => false,
        }
    }
}

pub(super) fn bytes_of(value: &Value) -> Option<&[u8]> {
    value.as_str().map(str::as_bytes).or(value.as_bytes())
}

/// The first rank of the type whose value is not below the constant, and the first whose value is above it.
fn equal_ranks(constant: &Value, data_type: &DataType) -> Option<(i128, i128)> {
    let own_rank = match (constant, data_type) {
        _ if is_floating(data_type) => Some(float_rank(to_double(constant)?).into()),
        (Value::Boolean(flag), DataType::Boolean) => Some((*flag).into()),
        (Value::Integer(number), _) if data_type.integer_range().is_some() => Some((*number).into()),
        (Value::Decimal(number), DataType::Decimal { scale, .. }) if number.scale() == *scale => {
            Some(number.unscaled())
        }
        (Value::Date(days), DataType::Date) => Some((*days).into()),
        (Value::Timestamp(ticks), DataType::Timestamp) | (Value::Time(ticks), DataType::Time) => Some((*ticks).into()),
        _ => None,
    };
    if let Some(rank) = own_rank {
        return Some((rank, rank + 1));
    }
    // A constant of another type is placed among the ranks by a binary search with `compare`.
    let (min, max): (i128, i128) = match data_type {
        DataType::Decimal { .. } => (i128::MIN + 1, i128::MAX - 1),
        DataType::Date => (i32::MIN.into(), i32::MAX.into()),
        _ => (i64::MIN.into(), i64::MAX.into()),
    };
    let first = |is_far_enough: fn(Ordering) -> bool| {
        let mut low = min;
        let mut high = max + 1;
        while low < high {
            let middle = (low >> 1) + (high >> 1) + (low & high & 1);
            let order = compare(&value_of_rank(middle, data_type)?, constant)?;
            if is_far_enough(order) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        Some(low)
    };
    first(Ordering::is_ge).zip(first(Ordering::is_gt))
}

fn value_of_rank(rank: i128, data_type: &DataType) -> Option<Value> {
    Some(match data_type {
        DataType::Decimal { scale, .. } => Value::Decimal(Decimal::new(rank, *scale)),
        DataType::Date => Value::Date(rank as i32),
        DataType::Timestamp | DataType::TimestampNtz => Value::Timestamp(rank as i64),
        DataType::TimestampNanos | DataType::TimestampNtzNanos => Value::TimestampNanos(rank as i64),
        _ => data_type.integer_range().map(|_| Value::Integer(rank as i64))?,
    })
}
