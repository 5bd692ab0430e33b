//! Finds the rows for which a condition is true, or false.

use super::frame::Frame;
use super::step::Node;
use crate::base::budget::Buffer;
use crate::error::Result;
use crate::expr::eval::Operation;
use crate::expr::kernel::{Candidates, Test};
use crate::value::column::Keys;

impl Frame<'_> {
    /// Those of `rows` for which the node is `wanted`. A term sees only the rows that the terms before left open.
    pub fn passing(&self, node: Node<'_>, wanted: bool, rows: &Keys) -> Result<Buffer<u32>> {
        self.budget.check_cancelled()?;
        match (&node.expr.kind, wanted) {
            (Operation::Not, _) => self.passing(node.arg(0), !wanted, rows),
            (Operation::And, true) | (Operation::Or, false) => self.passing_all(node, wanted, rows),
            (Operation::And, false) | (Operation::Or, true) => self.passing_any(node, wanted, rows),
            (Operation::With, _) => {
                let mut frame = *self;
                let subject = frame.subject_of(node, rows)?;
                frame.subject = Some((&subject, &node.expr.args[0].data_type));
                frame.passing(node.arg(1), wanted, rows)
            }
            _ => match &node.step.test {
                Some(test) => self.passing_test(test, node.arg(0), wanted, rows),
                None => self.passing_test(&Test::IS_TRUE, node, wanted, rows),
            },
        }
    }

    fn passing_test(&self, test: &Test, operand: Node<'_>, wanted: bool, rows: &Keys) -> Result<Buffer<u32>> {
        if let Some(column) = self.stored(operand.expr) {
            return test.run(column, wanted, Candidates::of(rows), self.budget);
        }
        let mut passed = test.run(&self.column(operand, rows)?, wanted, Candidates::First(rows.len()), self.budget)?;
        if let Keys::Listed(rows) = rows {
            passed.iter_mut().for_each(|place| *place = rows[*place as usize]);
        }
        Ok(passed)
    }

    fn passing_all(&self, node: Node<'_>, wanted: bool, rows: &Keys) -> Result<Buffer<u32>> {
        let mut open = rows.clone();
        let mut terms = node.args().peekable();
        while let Some(term) = terms.next() {
            let passed = self.passing(term, wanted, &open)?;
            if passed.is_empty() || terms.peek().is_none() {
                return Ok(passed);
            } else if passed.len() < open.len() {
                open = Keys::listed(passed);
            }
        }
        Candidates::of(rows).to_buffer(self.budget)
    }

    fn passing_any(&self, node: Node<'_>, wanted: bool, rows: &Keys) -> Result<Buffer<u32>> {
        let mut has_passed = Buffer::new(self.budget);
        let has_passed = has_passed.extend_zeroed(self.len)?;
        let mut open = rows.clone();
        let mut terms = node.args().peekable();
        while let Some(term) = terms.next() {
            let passed = self.passing(term, wanted, &open)?;
            passed.iter().for_each(|&row| has_passed[row as usize] = true);
            if passed.len() == open.len() {
                break;
            } else if !passed.is_empty() && terms.peek().is_some() {
                open = Keys::listed(Candidates::of(&open).marked(has_passed, false, self.budget)?);
            }
        }
        Candidates::of(rows).marked(has_passed, true, self.budget)
    }
}
