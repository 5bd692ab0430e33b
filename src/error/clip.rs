//! Bounds the text of a message, however long the names and values in it are.

use std::fmt::{self, Display, Write};

/// The bytes kept of each part of a message: the cause, a place or a note.
pub(super) const PART_BYTES: usize = 1200;
/// The bytes kept of a whole message.
pub(super) const MESSAGE_BYTES: usize = 3600;

/// The text, or its start and its end if it has more than about `most` bytes. The middle is never held.
pub(super) fn clipped(text: &dyn Display, most: usize) -> String {
    let mut clip = Clip { kept: String::new(), half: most / 2, gap: None };
    // Only the value's own `Display` can fail, and what it wrote until then still serves.
    let _ = write!(clip, "{text}");
    if clip.kept.len() > most {
        clip.drop_middle();
    }
    if let Some(gap) = clip.gap {
        clip.kept.insert_str(gap, "...");
    }
    clip.kept
}

struct Clip {
    kept: String,
    half: usize,
    /// Where text was left out.
    gap: Option<usize>,
}

impl Clip {
    fn drop_middle(&mut self) {
        let start = *self.gap.get_or_insert(boundary_before(&self.kept, self.half));
        let end = boundary_before(&self.kept, self.kept.len() - self.half);
        self.kept.replace_range(start..end, "");
    }
}

impl Write for Clip {
    fn write_str(&mut self, mut text: &str) -> fmt::Result {
        while !text.is_empty() {
            let (piece, rest) = text.split_at(boundary_before(text, self.half));
            self.kept.push_str(piece);
            if self.kept.len() > 3 * self.half {
                self.drop_middle();
            }
            text = rest;
        }
        Ok(())
    }
}

fn boundary_before(text: &str, at: usize) -> usize {
    (0..=at.min(text.len())).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use crate::error::{Error, ErrorKind, error};

    #[test]
    fn a_message_keeps_its_place_and_its_cause_however_long_a_name_is() {
        let name = "é".repeat(100_000);
        let mut error = error!(Corrupt, "the field `{name}` is given twice").in_column(&name);
        assert!(error.to_string().starts_with("column `éé"));
        assert!(error.to_string().contains("éé`: the field `éé"));
        for _ in 0..100 {
            error = error.at(&name);
        }
        let error = error.in_file("data.parquet").note("drop one");
        let message = error.to_string();
        assert!(message.len() < 4000 && error.column().unwrap().len() < 4000);
        assert!(message.starts_with("data.parquet: é") && message.ends_with("é` is given twice; drop one"));
        assert!(Error::new(ErrorKind::Io, name).to_string().len() < 4000);
    }
}
