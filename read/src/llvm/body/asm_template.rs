//! The text of inline assembly: its constraint string, and its template with the operands filled in.

use eggress_ir::target::{Class, Reg, RegSet, Target};
use eggress_ir::{AsmPiece, Symbol, Type};

/// One entry of a constraint string, other than a clobber.
pub struct Constraint<'c> {
    pub output: bool,
    pub early: bool,
    /// The argument is the operand's address.
    pub indirect: bool,
    /// It stands for the next label of an `asm goto`.
    pub label: bool,
    /// The letters of the first alternative, a register in braces, or the number of an output.
    pub codes: &'c str,
}

impl Constraint<'_> {
    pub fn tied_to(&self) -> Option<usize> {
        self.codes.parse().ok()
    }

    pub fn allows(&self, letters: &str) -> bool {
        !self.codes.starts_with(['{', '^']) && self.codes.contains(|code| letters.contains(code))
    }

    /// The register file, and the register if only one will do.
    pub fn register(&self, ty: &Type, target: Target) -> Option<(Class, Option<Reg>)> {
        let named = braced(self.codes).and_then(Reg::from_name);
        if ty.is_scalable() {
            let class = ty.class()?;
            let first = match self.codes {
                "^vr" | "^vd" => return Some((class, None)),
                "^vm" => 0,
                _ => named.filter(|&register| RegSet::VECTORS.contains(register))?.number(),
            };
            let fits = first.is_multiple_of(class.group()?.size()) && first + class.units() <= 32;
            return fits.then(|| (class, Some(Reg::new(class, first))));
        }
        if braced(self.codes).is_some() {
            return named.map(|register| (register.class(), Some(register)));
        }
        let float = target.holds(ty) && ty.is_float();
        match (self.allows("rXp"), self.allows("f")) {
            (false, false) => None,
            (true, either) if !(either && float) => Some((Class::Int, None)),
            _ => Some((Class::Float, None)),
        }
    }

    pub fn allows_number(&self, number: i64) -> bool {
        self.allows("inX")
            || (self.allows("I") && (-2048..2048).contains(&number))
            || (self.allows("J") && number == 0)
            || (self.allows("K") && (0..32).contains(&number))
    }
}

fn braced(text: &str) -> Option<&str> {
    text.strip_prefix('{')?.strip_suffix('}')
}

/// The operands, and the clobbered registers. Other clobbers, such as `memory`, hold for all inline assembly anyway.
pub fn parse_constraints(text: &str) -> (Vec<Constraint<'_>>, RegSet) {
    let (clobbers, operands): (Vec<_>, Vec<_>) = text.split_terminator(',').partition(|entry| entry.starts_with('~'));
    let clobbers: RegSet = clobbers.iter().filter_map(|entry| Reg::from_name(braced(&entry[1..])?)).collect();
    let operands = operands.into_iter().map(|entry| {
        let first = entry.split('|').next().unwrap_or_default();
        let codes = first.trim_start_matches(['=', '&', '*', '%', '!']);
        let has = |modifier| first[..first.len() - codes.len()].contains(modifier);
        Constraint { output: has('='), early: has('&'), indirect: has('*'), label: has('!'), codes }
    });
    (operands.collect(), clobbers & (RegSet::ALLOCATABLE | RegSet::VECTORS))
}

/// What an operand has become. The numbers count the statement's register outputs or inputs.
pub enum Printed {
    Output(usize),
    Input(usize),
    /// An input that holds the operand's address.
    Memory(usize),
    /// A register that is never allocated.
    Register(Reg),
    Number(i64),
    Symbol(Symbol, i64),
    Label(u32),
}

#[derive(Default)]
pub struct Template(pub Vec<AsmPiece>);

impl Template {
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        match self.0.last_mut() {
            Some(AsmPiece::Text(last)) => last.extend(text.as_ref()),
            _ if text.as_ref().is_empty() => {}
            _ => self.0.push(AsmPiece::Text(text.as_ref().to_vec())),
        }
    }

    pub fn register(&mut self, operand: usize) {
        self.0.push(AsmPiece::Operand(operand as u32));
    }

    /// Appends LLVM's template `rest`. An error is the escape that could not be filled in.
    pub fn fill(&mut self, mut rest: &[u8], operands: &[Printed], outputs: usize) -> Result<(), String> {
        // Of the dialects in `$( first $| second $)`, RISC-V has only the first.
        let mut other_dialect = false;
        while let Some(dollar) = rest.iter().position(|&byte| byte == b'$') {
            let (before, after) = (&rest[..dollar], &rest[dollar + 1..]);
            let length = match after.first() {
                Some(b'{') => after.iter().position(|&byte| byte == b'}').map_or(after.len(), |end| end + 1),
                Some(b'0'..=b'9') => after.iter().take_while(|byte| byte.is_ascii_digit()).count(),
                next => usize::from(next.is_some()),
            };
            let escape = String::from_utf8_lossy(&after[..length]);
            rest = &after[length..];
            if !other_dialect {
                self.text(before);
            }
            match &*escape {
                "(" | ")" | "|" => other_dialect = escape == "|",
                _ if other_dialect => {}
                _ => self.escape(&escape, operands, outputs).ok_or_else(|| format!("${}", escape.escape_debug()))?,
            }
        }
        self.text(rest);
        Ok(())
    }

    fn escape(&mut self, escape: &str, operands: &[Printed], outputs: usize) -> Option<()> {
        let inside = braced(escape).unwrap_or(escape);
        match inside.split_once(':').unwrap_or((inside, "")) {
            ("$", "") => self.text("$"),
            ("", "uid") => self.0.push(AsmPiece::Unique),
            ("", "comment") => self.text("#"),
            ("", "private") => self.text(".L"),
            (number, modifier) => return self.operand(operands.get(number.parse::<usize>().ok()?)?, modifier, outputs),
        }
        Some(())
    }

    fn operand(&mut self, operand: &Printed, modifier: &str, outputs: usize) -> Option<()> {
        match (operand, modifier) {
            // `add%i2` is `addi` for an immediate, and `%z2` is the zero register for zero.
            (Printed::Number(_) | Printed::Symbol(..), "i") => self.text("i"),
            (_, "i") => {}
            (Printed::Number(0), "z") => self.text("zero"),
            (Printed::Number(number), "n") => self.text(number.wrapping_neg().to_string()),
            (Printed::Number(number), "" | "z" | "c" | "a") => self.text(number.to_string()),
            (Printed::Symbol(symbol, offset), "" | "z" | "c" | "a") => {
                self.0.push(AsmPiece::Symbol(symbol.clone(), *offset));
            }
            (Printed::Label(edge), "" | "l" | "c") => self.0.push(AsmPiece::Label(*edge)),
            (Printed::Register(register), "" | "z") => self.text(register.name()),
            (Printed::Output(index), "" | "z") => self.register(*index),
            (Printed::Input(index), "" | "z") => self.register(outputs + index),
            (Printed::Memory(index), "") | (Printed::Input(index), "a") => {
                self.text("0(");
                self.register(outputs + index);
                self.text(")");
            }
            _ => return None,
        }
        Some(())
    }
}
