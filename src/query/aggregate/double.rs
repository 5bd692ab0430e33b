//! Sums, means and variances of doubles. Rows are added in their order, as Spark adds those of one file.

use super::fold::Fold;
use crate::error::Result;
use crate::query::scalars::double_at;
use crate::value::builder::ColumnBuilder;
use crate::value::column::Column;

pub(super) struct Total {
    pub is_mean: bool,
}

#[derive(Default)]
pub(super) struct Sum {
    sum: f64,
    count: u64,
}

impl Fold for Total {
    type State = Sum;

    #[inline]
    fn add(&mut self, state: &mut Sum, columns: &[Column], row: usize) -> Result<()> {
        state.sum += double_at(&columns[0], row);
        state.count += 1;
        Ok(())
    }

    fn finish(&mut self, Sum { sum, count }: Sum, out: &mut ColumnBuilder) -> Result<()> {
        match count {
            0 => out.push_null(),
            _ if self.is_mean => out.push_f64(sum / count as f64),
            _ => out.push_f64(sum),
        }
    }
}

/// A variance or its root, by Welford's method, which loses no digits to a large mean.
pub(super) struct Spread {
    pub is_sample: bool,
    pub is_root: bool,
}

#[derive(Default)]
pub(super) struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squares of the distances from the mean.
    squares: f64,
}

impl Fold for Spread {
    type State = Moments;

    #[inline]
    fn add(&mut self, state: &mut Moments, columns: &[Column], row: usize) -> Result<()> {
        state.count += 1.0;
        let distance = double_at(&columns[0], row) - state.mean;
        let step = distance / state.count;
        state.mean += step;
        state.squares += distance * (distance - step);
        Ok(())
    }

    fn finish(&mut self, state: Moments, out: &mut ColumnBuilder) -> Result<()> {
        let divisor = if self.is_sample { state.count - 1.0 } else { state.count };
        if divisor <= 0.0 {
            return out.push_null();
        }
        let variance = state.squares / divisor;
        out.push_f64(if self.is_root { variance.sqrt() } else { variance })
    }
}
