//! Application versions, which make a retry harmless.

use super::Transaction;
use super::state::SideState;
use crate::delta::action::Txn;
use crate::delta::snapshot::Snapshot;
use crate::error::{Result, bail, excerpt};
use crate::sys::clock::now_millis;

/// An application version that a transaction is to record.
pub(crate) struct App {
    pub action: Txn,
    /// The version that the table has, if that is the same or a later one.
    pub reached: Option<i64>,
}

impl Snapshot {
    /// The version that an application has reached, as [`Transaction::with_app_version`] recorded it.
    ///
    /// Each call reads the log. [`Snapshot::summary`] gives the versions of all applications.
    pub fn app_version(&self, application: &str) -> Result<Option<i64>> {
        Ok(SideState::of(self, &self.budget()?)?.apps.get(application).copied())
    }
}

impl Transaction {
    /// Records that an application has reached `version`, which makes a retry of this transaction harmless.
    ///
    /// Call it once for each application. If the table has that version or a later one for all of them, operations and
    /// the commit do nothing. If it has for only some, the commit fails.
    ///
    /// A transaction with no operation commits the versions alone. One whose operations change nothing does so only
    /// after [`record_empty`](Transaction::record_empty).
    pub fn with_app_version(mut self, application: &str, version: i64) -> Result<Self> {
        let stored = self.side_state()?.apps.get(application).copied();
        let action = Txn { app_id: application.to_owned(), version, last_updated: Some(now_millis()) };
        self.staged.apps.retain(|app| app.action.app_id != application);
        self.staged.apps.push(App { action, reached: stored.filter(|stored| *stored >= version) });
        Ok(self)
    }

    /// Commits the [application versions](Transaction::with_app_version) even if the operations change nothing, so
    /// that an empty batch counts as done.
    pub fn record_empty(self) -> Self {
        Transaction { records_empty: true, ..self }
    }

    /// Whether the table has one of the application versions already, so that every operation does nothing.
    pub(super) fn is_repeat(&self) -> bool {
        self.staged.apps.iter().any(|app| app.reached.is_some())
    }

    /// Whether the application versions are by themselves a reason to commit.
    pub(super) fn records_apps_alone(&self) -> bool {
        !self.staged.apps.is_empty() && (self.records_empty || self.operation.is_none())
    }

    /// Refuses a write that only some applications have done, since to skip it would lose the rows of the others.
    pub(super) fn check_repeat_is_whole(&self) -> Result<()> {
        let done = self.staged.apps.iter().find_map(|app| Some((&app.action, app.reached?)));
        let open = self.staged.apps.iter().find(|app| app.reached.is_none());
        let (Some((done, stored)), Some(App { action: open, .. })) = (done, open) else { return Ok(()) };
        bail!(
            InvalidInput,
            "the table has version {stored} of the application `{}` already, but not version {} of `{}`, so this write \
             is neither new nor a repeat; nothing was written",
            excerpt(&done.app_id),
            open.version,
            excerpt(&open.app_id)
        )
    }

    pub(super) fn note_repeats(&mut self) {
        for App { action: Txn { app_id, version, .. }, reached } in &self.staged.apps {
            if let Some(stored) = reached {
                self.report.note(format!(
                    "the table has version {stored} of the application `{app_id}` already, so version {version} was skipped"
                ));
            }
        }
    }
}
