//! Deleting the rows that pass a filter.

use super::rewrite::{Marks, Output, Rounds};
use crate::delta::txn::{Operation, Transaction};
use crate::error::Result;
use crate::expr::Expr;

impl Transaction {
    /// Deletes the rows for which `filter` is true; `lit(true)` deletes them all.
    pub fn delete(&mut self, filter: Expr) -> Result<()> {
        let operation = Operation { name: "DELETE", parameters: vec![("predicate", filter.to_string())] };
        self.run(operation, |txn| txn.delete_rows(Some(&filter)))
    }

    pub(crate) fn delete_rows(&mut self, filter: Option<&Expr>) -> Result<()> {
        let Some(snapshot) = self.rows_to_change()? else { return Ok(()) };
        self.check_rows_may_go()?;
        let mut rounds = Rounds::read_by(self, snapshot, filter)?;
        // Whether there are change files is one decision for the whole commit.
        if self.has_change_feed()? && !rounds.all_rows_match {
            rounds.keep_together();
        }
        let mut output = Output::new(self, rounds.targets.tracking_fields())?;
        while rounds.advance()? {
            let targets = &mut rounds.targets;
            targets.mark_matching(filter)?;
            // Change files are needed only if a file loses some of its rows. The feed derives whole files from removes.
            if targets.files.iter().any(|file| matches!(file.marks, Marks::Some(_))) {
                output.record_changes()?;
            }
            output.record_deleted(targets)?;
            output.remove_marked(targets)?;
        }
        output.finish()
    }
}
