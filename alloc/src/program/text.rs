//! A program in the CPLEX LP format, which every solver reads.

use std::fmt;

use cranelift_entity::EntityRef;

use super::{Program, Var};

/// Some readers refuse long lines.
const TERMS_PER_LINE: usize = 6;

impl Program<'_> {
    /// The program as text, if the options ask for it.
    pub fn text(&self) -> Option<String> {
        self.options.keep_programs.then(|| fmt::from_fn(|f| self.write(f)).to_string())
    }

    fn write(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Not every reader takes a constant in the objective, or a row without variables.
        write!(f, "Minimize\n cost: {:+} one", self.constant)?;
        self.write_sum(f, self.columns.iter().map(|(var, column)| (var, column.cost)))?;
        write!(f, "\nSubject To\n unit: one = 1")?;
        for (index, row) in self.rows.iter().enumerate() {
            write!(f, "\n r{index}:{}", if row.terms.is_empty() { " 0 one" } else { "" })?;
            self.write_sum(f, self.terms(row).iter().copied())?;
            write!(f, " {} {}", if row.is_equality { "=" } else { "<=" }, row.limit)?;
        }
        writeln!(f, "\nBounds")?;
        for (name, column) in self.names.iter().zip(self.columns.values()) {
            writeln!(f, " {} <= {name} <= {}", column.lower, column.upper)?;
        }
        writeln!(f, "General")?;
        for (name, _) in self.names.iter().zip(self.columns.values()).filter(|(_, column)| column.is_integer) {
            writeln!(f, " {name}")?;
        }
        writeln!(f, "End")
    }

    fn write_sum(&self, f: &mut fmt::Formatter, terms: impl Iterator<Item = (Var, f64)>) -> fmt::Result {
        for (index, (var, factor)) in terms.enumerate() {
            let gap = if index % TERMS_PER_LINE == TERMS_PER_LINE - 1 { "\n  " } else { " " };
            write!(f, "{gap}{factor:+} {}", self.names[var.index()])?;
        }
        Ok(())
    }
}
