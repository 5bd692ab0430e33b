//! Hands out the values of an identity column.

use crate::base::budget::Budget;
use crate::delta::define::columns::metadata_text;
use crate::error::{Result, bail, error};
use crate::value::builder::ColumnBuilder;
use crate::value::column::Column;
use crate::value::fields::{IDENTITY_EXPLICIT, IDENTITY_MARK, IDENTITY_START, IDENTITY_STEP};
use crate::value::types::{DataType, Field};

#[derive(Clone)]
pub(super) struct Identity {
    start: i64,
    step: i64,
    allows_explicit: bool,
    /// The furthest value so far, in the direction of the step.
    pub mark: Option<i64>,
}

impl Identity {
    pub fn of(field: &Field) -> Result<Option<Identity>> {
        let number = |key: &str| {
            let parsed = metadata_text(field, key).map(|text| text.parse::<i64>()).transpose();
            parsed.map_err(|_| error!(InvalidInput, "`{key}` is not a whole number"))
        };
        let Some(start) = number(IDENTITY_START)? else { return Ok(None) };
        let step = number(IDENTITY_STEP)?.unwrap_or(1);
        if step == 0 || field.data_type != DataType::Long {
            bail!(InvalidInput, "an identity column must be a long with a step other than 0");
        }
        let allows_explicit = metadata_text(field, IDENTITY_EXPLICIT).is_some_and(|text| text == "true");
        Ok(Some(Identity { start, step, allows_explicit, mark: number(IDENTITY_MARK)? }))
    }

    /// Replaces each null with a new value.
    pub fn fill(&mut self, given: &Column, budget: &Budget) -> Result<Column> {
        let explicit = |row: usize| given.get(row, &DataType::Long).as_i64();
        for value in (0..given.len()).filter_map(explicit) {
            if !self.allows_explicit {
                bail!(InvalidInput, "the table numbers it itself, so the value {value} cannot be given");
            }
            // New values must not run into those that the user chose.
            if let Some(steps) = self.steps_to(value).filter(|steps| Some(*steps) > self.steps_taken()) {
                self.advance_to(steps)?;
            }
        }
        let mut values = ColumnBuilder::new(&DataType::Long, budget);
        for row in 0..given.len() {
            let value = match explicit(row) {
                Some(value) => value,
                None => self.next()?,
            };
            values.push_i64(value)?;
        }
        values.finish()
    }

    /// The whole steps that fit between the start and a value, unless the value lies before the start.
    fn steps_to(&self, value: i64) -> Option<i128> {
        let distance = i128::from(value) - i128::from(self.start);
        let step = i128::from(self.step);
        if distance * step.signum() >= 0 { Some(distance / step) } else { None }
    }

    fn steps_taken(&self) -> Option<i128> {
        self.steps_to(self.mark?)
    }

    /// The mark is always `start + k * step`, since other writers go on from it by adding the step.
    fn advance_to(&mut self, steps: i128) -> Result<i64> {
        let value = i64::try_from(i128::from(self.start) + steps * i128::from(self.step));
        Ok(*self.mark.insert(value.map_err(|_| error!(InvalidInput, "its next value would overflow a long"))?))
    }

    fn next(&mut self) -> Result<i64> {
        self.advance_to(self.steps_taken().map_or(0, |steps| steps + 1))
    }
}
