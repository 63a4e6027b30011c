use std::fmt::{self, Display};

use unicode_width::UnicodeWidthStr;

/// Aligned text: names on the left, and every other column to the right.
///
/// Control characters in a cell are shown escaped, so that a name cannot break a row or steer
/// the terminal.
///
/// ```
/// use batchwise_tensor_core::Table;
///
/// let mut table = Table::new(["model", "f1"]);
/// table.push(["bayes", "0.94"]);
/// assert_eq!(table.to_string(), "model    f1\nbayes  0.94");
/// ```
#[derive(Debug, Clone)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with this header.
    pub fn new(header: impl IntoIterator<Item: Display>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.push(header);
        table
    }

    /// Adds a row. It may be shorter than the others.
    pub fn push(&mut self, cells: impl IntoIterator<Item: Display>) {
        self.rows.push(
            cells
                .into_iter()
                .map(|cell| Self::printable(&cell.to_string()))
                .collect(),
        );
    }

    /// `text` with whatever would break a line or reorder it written as an escape.
    pub fn printable(text: &str) -> String {
        let mut printable = String::with_capacity(text.len());
        for char in text.chars() {
            if char.is_control()
                || matches!(char, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            {
                printable.extend(char.escape_default());
            } else {
                printable.push(char);
            }
        }
        printable
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = vec![0; self.rows.iter().map(Vec::len).max().unwrap_or(0)];
        for row in &self.rows {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = cell.width().max(*width);
            }
        }
        for (number, row) in self.rows.iter().enumerate() {
            let mut line = String::new();
            for (column, (cell, width)) in row.iter().zip(&widths).enumerate() {
                let gap = " ".repeat(width - cell.width());
                line.extend(if column == 0 {
                    ["", cell, &gap]
                } else {
                    ["  ", &gap, cell]
                });
            }
            write!(
                f,
                "{}{}",
                if number == 0 { "" } else { "\n" },
                line.trim_end()
            )?;
        }
        Ok(())
    }
}
