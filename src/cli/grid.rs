//! Text in aligned columns.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use picodelta::Printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";
/// The least width of a column. One that does not get this much is left out.
const NARROWEST: usize = 12;
/// The most characters that a cell keeps, however wide the screen.
pub const LONGEST_CELL: usize = 400;

pub struct Column {
    /// The cells from top to bottom, starting with the headings.
    cells: Vec<String>,
    is_numeric: bool,
}

impl Column {
    pub fn new(is_numeric: bool) -> Self {
        Column { cells: Vec::new(), is_numeric }
    }

    pub fn push(&mut self, text: &str) {
        self.cells.push(cut(&Printable(&cut(text)).to_string()));
    }

    fn width(&self) -> usize {
        self.cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
    }

    /// The narrowest that the column can be. A number is never cut, since the rest would read as another number.
    fn least_width(&self) -> usize {
        if self.is_numeric { self.width() } else { self.width().min(NARROWEST) }
    }
}

/// As much of a text as a cell keeps.
pub fn cut(text: &str) -> String {
    match text.char_indices().nth(LONGEST_CELL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The width of the terminal that standard output is, if it is one.
pub fn screen_width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into())
}

/// The lines, with a rule under the `headings` first ones, and how many of the columns fit in `screen`.
pub fn lay_out(columns: &[Column], headings: usize, screen: Option<usize>) -> (String, usize) {
    let widths = fit(columns, screen.unwrap_or(usize::MAX));
    let mut text = String::new();
    for row in 0..columns.first().map_or(0, |column| column.cells.len()) {
        let cells =
            columns.iter().zip(&widths).map(|(column, &width)| pad(&column.cells[row], width, column.is_numeric));
        text += cells.collect::<Vec<_>>().join(GAP).trim_end();
        text.push('\n');
        if row + 1 == headings {
            text += &widths.iter().map(|&width| "-".repeat(width)).collect::<Vec<_>>().join(GAP);
            text.push('\n');
        }
    }
    (text, widths.len())
}

/// Takes as many columns as fit at their narrowest, then shares out what is left.
fn fit(columns: &[Column], screen: usize) -> Vec<usize> {
    let mut room = screen.saturating_add(GAP.len());
    let mut widths = Vec::new();
    for least in columns.iter().map(Column::least_width) {
        if least + GAP.len() > room && !widths.is_empty() {
            break;
        }
        room = room.saturating_sub(least + GAP.len());
        widths.push(least);
    }
    let wanted: Vec<usize> = columns.iter().map(Column::width).collect();
    let mut needs: BinaryHeap<_> =
        (0..widths.len()).map(|index| Reverse((wanted[index] - widths[index], index))).collect();
    while let Some(Reverse((need, index))) = needs.pop() {
        let extra = need.min(room / (needs.len() + 1));
        widths[index] += extra;
        room -= extra;
    }
    widths
}

fn pad(cell: &str, width: usize, align_right: bool) -> String {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    let shown =
        if cell.width() <= width { cell.to_owned() } else { cell.chars().take_while(fits).chain(['…']).collect() };
    let padding = " ".repeat(width.saturating_sub(shown.width()));
    if align_right { padding + &shown } else { shown + &padding }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(is_numeric: bool, cells: [&str; 2]) -> Column {
        let mut column = Column::new(is_numeric);
        cells.iter().for_each(|cell| column.push(cell));
        column
    }

    #[test]
    fn text_is_cut_to_the_screen_and_numbers_are_not() {
        let columns = [
            column(true, ["n", "1234567890123456"]),
            column(false, ["city", &"東京".repeat(9)]),
            column(false, ["z", "left out"]),
        ];
        let (text, shown) = lay_out(&columns, 1, Some(33));
        assert_eq!(shown, 2);
        assert_eq!(
            text,
            "               n  city\n----------------  ---------------\n1234567890123456  東京東京東京東…\n"
        );
    }
}
