//! What reading a text found out about it.

use crate::error::{Remedy, excerpt};
use crate::text::parse::chunk::Chunk;
use crate::text::parse::convention::{self, Marks};
use crate::text::parse::csv::EmptyRows;
use crate::text::parse::hints::Hints;
use crate::text::parse::plan::Plan;

/// What the chunks so far have shown.
#[derive(Clone, Default)]
pub(super) struct Findings {
    /// One set for each node of the plan.
    pub marks: Vec<Marks>,
    pub empty_rows: EmptyRows,
    pub ends_with_total: bool,
}

impl Findings {
    pub fn add(&mut self, later: &Findings) {
        self.marks.resize(later.marks.len().max(self.marks.len()), 0);
        for (own, other) in self.marks.iter_mut().zip(&later.marks) {
            *own |= other;
        }
        self.empty_rows.skipped += later.empty_rows.skipped;
        self.empty_rows.kept += later.empty_rows.kept;
        self.ends_with_total |= later.ends_with_total;
    }

    pub fn notes(&self, plan: &Plan, hints: &Hints) -> Vec<String> {
        let mut notes = Vec::new();
        for (mark, what, remedy) in
            convention::NOTES.into_iter().filter(|(mark, ..)| mark & convention::given(hints) == 0)
        {
            let ids = self.marks.iter().enumerate().filter(|(_, marks)| *marks & mark != 0);
            let columns: Vec<_> = ids.take(40).map(|(id, _)| format!("`{}`", plan.path(id))).collect();
            if !columns.is_empty() {
                let setting = remedy.map(|remedy| format!(" ({remedy})")).unwrap_or_default();
                notes.push(format!("in {}, {what}{setting}", excerpt(&columns.join(", "))));
            }
        }
        let rows = |count: u64| format!("{count} empty row{}", if count == 1 { "" } else { "s" });
        let EmptyRows { skipped, kept } = self.empty_rows;
        if hints.keep_empty_rows.is_none() {
            if skipped > 0 {
                notes.push(format!("skipped {} ({})", rows(skipped), Remedy::EmptyRows));
            }
            if kept > 0 {
                notes.push(format!("read {} as nulls ({})", rows(kept), Remedy::EmptyRows));
            }
        }
        if self.ends_with_total {
            notes.push("the last row looks like a total, and was read as data".to_owned());
        }
        notes
    }
}

/// Whether the first field of the input's last line is `Total`.
pub(super) fn ends_with_total(chunk: &Chunk, delimiter: u8) -> bool {
    let line = chunk.text.trim_ascii_end().rsplit(|&byte| byte == chunk.place.line_end).next().unwrap_or_default();
    let first = line.split(|&byte| byte == delimiter).next().unwrap_or_default();
    chunk.is_last && ["total", "totals", "grand total"].iter().any(|word| word.as_bytes().eq_ignore_ascii_case(first))
}
