//! The two ways to write an [`Rvv`]: whole, for `.eir`, and as the assembler's mnemonic.

use std::fmt;

use super::{Length, Row, Rvv, Trait};

const GROUPS: [&str; 7] = ["mf8", "mf4", "mf2", "m1", "m2", "m4", "m8"];

impl Rvv {
    /// As `vsetvli` writes LMUL.
    pub fn group_name(&self) -> &'static str {
        GROUPS[(self.lmul + 3) as usize]
    }

    /// Takes one of the words that [`Display`](fmt::Display) lists, with its number if it has one. `None` if it is unknown.
    pub fn with_property(mut self, word: &str, number: Option<i8>) -> Option<Self> {
        let unsigned = number.and_then(|number| u8::try_from(number).ok());
        match (word, number) {
            ("dest", None) => self.has_dest = true,
            ("masked", None) => self.masked = true,
            ("tu", None) => self.keeps_tail = true,
            ("mu", None) => self.keeps_masked = true,
            ("max", None) => self.length = Length::Max,
            ("current", None) => self.length = Length::Current,
            ("vl", None) => self.length = Length::Operand,
            ("vl", Some(_)) => self.length = Length::Fixed(unsigned?),
            ("fields", Some(_)) => self.fields = unsigned?,
            ("index", Some(_)) => self.index_bits = unsigned?,
            ("round", Some(_)) => self.rounding = Some(unsigned?),
            ("imm", Some(imm)) => self.imm = imm,
            ("e8" | "e16" | "e32" | "e64", None) => self.sew = word[1..].parse().ok()?,
            (_, None) => self.lmul = GROUPS.iter().position(|&name| name == word)? as i8 - 3,
            _ => return None,
        }
        Some(self)
    }

    /// The assembler's name for a row that stands for one instruction.
    pub fn mnemonic(&self) -> String {
        let (name, sew, index) = (self.row.name(), self.sew, self.index_bits);
        let segment = if self.fields > 1 { format!("seg{}", self.fields) } else { String::new() };
        match name {
            "vle" | "vse" | "vlse" | "vsse" => format!("{}{segment}e{sew}.v", &name[..name.len() - 1]),
            "vleff" => format!("vl{segment}e{sew}ff.v"),
            "vluxei" | "vloxei" | "vsuxei" | "vsoxei" => format!("{}{segment}ei{index}.v", &name[..4]),
            _ => name.into(),
        }
    }
}

/// The row, and in parentheses whatever differs from [`Rvv::untyped`].
impl fmt::Display for Rvv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut words = Vec::new();
        if (self.sew, self.lmul) != (8, 0) || !self.row.is(Trait::NoLength) {
            words.extend([format!("e{}", self.sew), self.group_name().into()]);
        }
        let flags =
            [(self.has_dest, "dest"), (self.masked, "masked"), (self.keeps_tail, "tu"), (self.keeps_masked, "mu")];
        words.extend(flags.iter().filter(|flag| flag.0).map(|flag| flag.1.to_owned()));
        words.extend(match self.length {
            Length::Fixed(count) => Some(format!("vl({count})")),
            Length::Operand => Some("vl".into()),
            Length::Current if !self.row.is(Trait::NoLength) => Some("current".into()),
            _ => None,
        });
        words.extend((self.fields != 1).then(|| format!("fields({})", self.fields)));
        words.extend((self.index_bits != 0).then(|| format!("index({})", self.index_bits)));
        words.extend(self.rounding.map(|mode| format!("round({mode})")));
        words.extend((self.imm != 0).then(|| format!("imm({})", self.imm)));
        write!(f, "{}({})", Row::name(self.row), words.join(", "))
    }
}
