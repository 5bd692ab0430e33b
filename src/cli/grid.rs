//! Text in aligned columns.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Read, Write};

use picodelta::Printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";
/// The least width of a column. One that does not get this much is left out.
const NARROWEST: usize = 12;
/// The most characters that a cell keeps, however wide the screen.
pub const LONGEST_CELL: usize = 400;

/// Rows are held, to be aligned with each other, until they take this many bytes.
const PAGE_BYTES: usize = 4 << 20;

/// A table that is printed a page at a time. A later page can widen a column.
pub struct Grid {
    columns: Vec<Column>,
    /// The cells that are not printed yet, row by row, and where each ends.
    text: String,
    ends: Vec<usize>,
    indent: usize,
    screen: Option<usize>,
    has_headings: bool,
}

struct Column {
    width: usize,
    heading_width: usize,
    is_numeric: bool,
}

impl Column {
    /// The narrowest that the column can be. A number is never cut, since the rest would read as another number.
    /// Nor is a heading, since many differ only at their ends.
    fn least_width(&self) -> usize {
        if self.is_numeric { self.width } else { self.width.min(NARROWEST.max(self.heading_width)) }
    }
}

impl Grid {
    pub fn new(indent: usize, screen: Option<usize>) -> Grid {
        Grid { columns: Vec::new(), text: String::new(), ends: Vec::new(), indent, screen, has_headings: true }
    }

    /// All columns come before the first cell.
    pub fn add_column(&mut self, heading: &str, is_numeric: bool) {
        self.columns.push(Column { width: 0, heading_width: Printable(&cut(heading)).to_string().width(), is_numeric });
        self.push(heading);
    }

    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// Adds the next cell of a row.
    pub fn push(&mut self, text: &str) {
        let cell = cut(&Printable(&cut(text)).to_string());
        let position = self.ends.len() % self.columns.len();
        let column = &mut self.columns[position];
        column.width = column.width.max(cell.width());
        self.text += &cell;
        self.ends.push(self.text.len());
    }

    /// Prints the rows so far if they fill a page.
    pub fn end_row(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.text.len() + size_of_val(&self.ends[..]) >= PAGE_BYTES {
            self.print(out)?;
        }
        Ok(())
    }

    /// Prints the rows so far, and returns how many of the columns fit on the screen.
    pub fn print(&mut self, out: &mut dyn Write) -> io::Result<usize> {
        let widths = fit(&self.columns, self.screen.map_or(usize::MAX, |screen| screen.saturating_sub(self.indent)));
        let indent = " ".repeat(self.indent);
        let mut start = 0;
        for ends in self.ends.chunks(self.columns.len().max(1)) {
            write!(out, "{indent}")?;
            // Spaces wait for the next text, so that no line ends in them.
            let mut spaces = 0;
            for ((&end, &width), column) in ends.iter().zip(&widths).zip(&self.columns) {
                let cell = pad(&self.text[start..end], width, column.is_numeric);
                let shown = cell.trim_end_matches(' ');
                if !shown.is_empty() {
                    io::copy(&mut io::repeat(b' ').take(std::mem::take(&mut spaces)), out)?;
                    out.write_all(shown.as_bytes())?;
                }
                spaces += (cell.len() - shown.len() + GAP.len()) as u64;
                start = end;
            }
            start = ends[ends.len() - 1];
            writeln!(out)?;
            if std::mem::take(&mut self.has_headings) {
                for (position, &width) in widths.iter().enumerate() {
                    write!(out, "{}{}", if position == 0 { &indent } else { GAP }, "-".repeat(width))?;
                }
                writeln!(out)?;
            }
        }
        self.text.clear();
        self.ends.clear();
        Ok(widths.len())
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
    let wanted: Vec<usize> = columns.iter().map(|column| column.width).collect();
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

    #[test]
    fn text_is_cut_to_the_screen_and_numbers_are_not() {
        let mut grid = Grid::new(0, Some(33));
        grid.add_column("n", true);
        grid.add_column("city", false);
        grid.add_column("z", false);
        grid.push("1234567890123456");
        grid.push(&"東京".repeat(9));
        grid.push("left out");
        let mut text = Vec::new();
        assert_eq!(grid.print(&mut text).unwrap(), 2);
        assert_eq!(
            String::from_utf8(text).unwrap(),
            "               n  city\n----------------  ---------------\n1234567890123456  東京東京東京東…\n"
        );
    }
}
