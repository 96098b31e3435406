//! A program in the CPLEX LP format, which every solver reads, and a solver's solution to it.
//!
//! The text has a variable that is always 1. It carries the objective's constant, which not every reader takes, and its
//! name holds a hash of the program. So a solution says by itself which program it belongs to.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_entity::EntityRef;
use hashbrown::HashMap;

use super::{Program, Sense, Var};

/// Some readers refuse long lines.
const TERMS_PER_LINE: usize = 6;

const UNIT_PREFIX: &str = "model_";

/// How far from a whole number a solver may print an integer.
const INTEGRALITY: f64 = 1e-4;

/// What a solver wrote for a placement model of [`Report::programs`](crate::Report::programs).
#[derive(Clone, Debug, PartialEq)]
pub struct OutsideSolution {
    /// What messages call it, such as the name of its file.
    pub name: String,
    unit: String,
    values: HashMap<String, f64>,
}

impl OutsideSolution {
    /// Reads lines in which a variable's name is followed by its value, as CBC, HiGHS, Gurobi and SCIP write them, or
    /// CPLEX's XML. The first value of a name counts, and a variable that is left out is 0.
    pub fn parse(name: &str, text: &str) -> Result<Self, crate::Error> {
        let mut values = HashMap::new();
        for (variable, value) in text.lines().filter_map(assignment) {
            values.entry(variable.to_owned()).or_insert(value);
        }
        let refuse = |cause: &str| crate::Error::Solution { name: name.into(), cause: cause.into() };
        let mut units = values.iter().filter(|&(variable, &value)| variable.starts_with(UNIT_PREFIX) && value > 0.5);
        let unit = match (units.next(), units.next()) {
            (Some((unit, _)), None) => unit.clone(),
            (None, _) => return Err(refuse("it sets no variable `model_…` to 1, as each solution of a model does")),
            _ => return Err(refuse("it holds the solutions of several models")),
        };
        Ok(Self { name: name.into(), unit, values })
    }
}

fn assignment(line: &str) -> Option<(&str, f64)> {
    if line.trim_start().starts_with("<variable ") {
        let attribute = |key| line.split_once(key)?.1.split('"').next();
        return Some((attribute(" name=\"")?, attribute(" value=\"")?.parse().ok()?));
    }
    let mut words = line.split_whitespace().skip_while(|word| !word.starts_with(char::is_alphabetic));
    Some((words.next()?, words.next()?.parse().ok()?))
}

impl Program {
    /// The program as text, if it has names.
    pub fn text(&self) -> Option<String> {
        let names = self.names.as_ref()?;
        Some(fmt::from_fn(|f| self.write(f, names, &self.unit())).to_string())
    }

    fn unit(&self) -> String {
        let mut hasher = DefaultHasher::new();
        fmt::from_fn(|f| self.write(f, self.names.as_deref().unwrap_or_default(), "")).to_string().hash(&mut hasher);
        format!("{UNIT_PREFIX}{:016x}", hasher.finish())
    }

    fn write(&self, f: &mut fmt::Formatter, names: &[String], unit: &str) -> fmt::Result {
        let term = |f: &mut fmt::Formatter, index: usize, factor: f64, name: &dyn fmt::Display| {
            let gap = if index % TERMS_PER_LINE == TERMS_PER_LINE - 1 { "\n  " } else { " " };
            write!(f, "{gap}{factor:+} {name}")
        };
        write!(f, "Minimize\n cost: {:+} {unit}", self.constant)?;
        for (var, column) in self.columns.iter() {
            term(f, var.index(), column.cost, &names[var.index()])?;
        }
        let soft = self.rows.iter().enumerate();
        let soft =
            soft.filter_map(|(index, row)| if let Sense::Soft(cost) = row.sense { Some((index, cost)) } else { None });
        for (position, (index, cost)) in soft.enumerate() {
            term(f, position, cost, &format_args!("move{index}"))?;
        }
        write!(f, "\nSubject To\n unit: {unit} = 1")?;
        for (index, row) in self.rows.iter().enumerate() {
            write!(f, "\n r{index}:")?;
            if row.terms.is_empty() {
                write!(f, " 0 {unit}")?;
            }
            for (position, &(var, factor)) in self.terms(row).iter().enumerate() {
                term(f, position, factor, &names[var.index()])?;
            }
            match row.sense {
                Sense::AtMost => write!(f, " <= {}", row.limit)?,
                Sense::Equal => write!(f, " = {}", row.limit)?,
                Sense::Soft(_) => write!(f, " -1 move{index} <= {}", row.limit)?,
            }
        }
        writeln!(f, "\nBounds")?;
        for (name, column) in names.iter().zip(self.columns.values()) {
            writeln!(f, " {} <= {name} <= {}", column.lower, column.upper)?;
        }
        writeln!(f, "General")?;
        for (name, _) in names.iter().zip(self.columns.values()).filter(|(_, column)| column.is_integer) {
            writeln!(f, " {name}")?;
        }
        writeln!(f, "End")
    }

    /// Those of the solutions that belong to this program.
    pub fn own_solutions<'a>(&self, solutions: &'a [OutsideSolution]) -> Vec<&'a OutsideSolution> {
        let unit = (!solutions.is_empty()).then(|| self.unit());
        solutions.iter().filter(|solution| Some(&solution.unit) == unit.as_ref()).collect()
    }

    /// The value of each variable, once they are checked against every bound and row.
    pub fn read(&self, solution: &OutsideSolution) -> Result<Vec<f64>, crate::Error> {
        let refuse = |cause| crate::Error::Solution { name: solution.name.clone(), cause };
        let value = |(index, name): (usize, &String)| {
            let (given, column) = (solution.values.get(name).copied().unwrap_or(0.0), self.columns[Var::new(index)]);
            let value = if column.is_integer { given.round() } else { given };
            let is_allowed = (value - given).abs() <= INTEGRALITY && (column.lower..=column.upper).contains(&value);
            if is_allowed { Ok(value) } else { Err(refuse(format!("`{name}` cannot be {given}"))) }
        };
        let values = self.names.iter().flatten().enumerate().map(value).collect::<Result<Vec<f64>, _>>()?;
        match self.broken_row(&values) {
            Some(row) => Err(refuse(format!("it breaks the model's row `r{row}`"))),
            None => Ok(values),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::OutsideSolution;

    #[test]
    fn each_layout_of_a_solution_gives_the_same_values() {
        for text in [
            "Optimal - objective value 4.0\n   0 model_1   1   2\n** 7 k_zone0   3   4\n",
            "# Objective value = 4\nmodel_1 1\nk_zone0 3e+00\n",
            "objective value: 4\nmodel_1  1 \t(obj:2)\nk_zone0  3 \t(obj:4)\n",
            "# Primal solution values\nmodel_1 1\nk_zone0 3\n# Dual solution values\nmodel_1 0\nk_zone0 9\n",
            " <variable name=\"model_1\" index=\"0\" value=\"1\"/>\n <variable name=\"k_zone0\" index=\"7\" value=\"3\"/>",
        ] {
            let solution = OutsideSolution::parse("a.sol", text).unwrap();
            assert_eq!((solution.unit.as_str(), solution.values["k_zone0"]), ("model_1", 3.0), "{text}");
        }
        assert!(OutsideSolution::parse("a.sol", "model_1 1\nmodel_2 1\n").is_err());
    }
}
