//! Turns the plugin's log into exact counts, for a whole process and for each function.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{AddAssign, Range};

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use serde::{Deserialize, Serialize};

pub const PLUGIN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plugin.so"));

/// What was executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub instructions: u64,
    /// A load or a store weighs 2, a multiplication 3, a division or a square root 20, and anything else 1.
    pub cost: u64,
    /// Loads and stores through sp.
    pub stack: u64,
    /// Unconditional direct jumps.
    pub jumps: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.cost += other.cost;
        self.stack += other.stack;
        self.jumps += other.jumps;
    }
}

impl Counts {
    fn of(inst: u64, runs: u64) -> Self {
        let field = |low: u32, width: u32| inst >> low & ((1 << width) - 1);
        let (cost, stack, jump) = match (field(0, 2), field(2, 5)) {
            // LOAD, LOAD-FP, STORE and STORE-FP.
            (3, 0x00 | 0x01 | 0x08 | 0x09) => (2, field(15, 5) == 2, false),
            // The M extension, in OP and OP-32.
            (3, 0x0c | 0x0e) if field(25, 7) == 1 => (if field(14, 1) == 0 { 3 } else { 20 }, false, false),
            // `fdiv` and `fsqrt`, in OP-FP.
            (3, 0x14) if matches!(field(27, 5), 0x03 | 0x0b) => (20, false, false),
            (3, major) => (1, false, major == 0x1b && field(7, 5) == 0),
            (1, _) => (1, false, field(13, 3) == 5),
            // The other two compressed quadrants hold the loads and stores, those of the last through sp.
            (quadrant, _) if field(13, 2) != 0 => (2, quadrant == 2, false),
            _ => (1, false, false),
        };
        Self { instructions: runs, cost: cost * runs, stack: u64::from(stack) * runs, jumps: u64::from(jump) * runs }
    }
}

/// The counts by the address of each block.
pub struct Profile(BTreeMap<u64, Counts>);

impl Profile {
    /// `None` if the log is empty or not the plugin's.
    pub fn parse(log: &str) -> Option<Self> {
        let mut blocks = BTreeMap::<u64, Counts>::new();
        for line in log.lines() {
            let numbers: Option<Vec<u64>> =
                line.split_whitespace().map(|word| u64::from_str_radix(word, 16).ok()).collect();
            let [address, runs, ref insts @ ..] = numbers?[..] else { return None };
            let counts = blocks.entry(address).or_default();
            insts.iter().for_each(|&inst| *counts += Counts::of(inst, runs));
        }
        (!blocks.is_empty()).then_some(Self(blocks))
    }

    pub fn within(&self, addresses: Range<u64>) -> Counts {
        let mut total = Counts::default();
        self.0.range(addresses).for_each(|(_, &counts)| total += counts);
        total
    }
}

/// The code in an ELF file.
pub struct Code {
    pub bytes: u64,
    /// Each function's name and addresses, in their order.
    pub functions: Vec<(String, Range<u64>)>,
}

impl Code {
    pub fn read(elf: &[u8]) -> object::Result<Self> {
        let file = object::File::parse(elf)?;
        let mut functions = Vec::new();
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition()) {
            let name = String::from_utf8_lossy(symbol.name_bytes()?).into_owned();
            functions.push((name, symbol.address()..symbol.address() + symbol.size()));
        }
        functions.sort_by_key(|(_, addresses)| addresses.start);
        let bytes = file.sections().filter(|section| section.kind() == SectionKind::Text).map(|text| text.size()).sum();
        Ok(Self { bytes, functions })
    }

    /// The addresses of the functions of each name. Local functions that share one come in the order of their objects.
    pub fn by_name(self) -> BTreeMap<String, VecDeque<Range<u64>>> {
        let mut places = BTreeMap::<_, VecDeque<_>>::new();
        self.functions.into_iter().for_each(|(name, addresses)| places.entry(name).or_default().push_back(addresses));
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_are_weighed_by_their_encoding() {
        let cases = [
            ("add a0, a1, a2", 0x00c5_8533, (1, 0, 0)),
            ("mulw a0, a1, a2", 0x02c5_853b, (3, 0, 0)),
            ("remu a0, a1, a2", 0x02c5_f533, (20, 0, 0)),
            ("fsqrt.d fa0, fa0", 0x5a05_7553, (20, 0, 0)),
            ("lbu a0, 0(a1)", 0x0005_c503, (2, 0, 0)),
            ("sb a0, 0(sp)", 0x00a1_0023, (2, 1, 0)),
            ("c.ld a0, 0(a1)", 0x6188, (2, 0, 0)),
            ("c.sdsp ra, 8(sp)", 0xe406, (2, 1, 0)),
            ("c.addi4spn a0, sp, 8", 0x0028, (1, 0, 0)),
            ("c.jr ra", 0x8082, (1, 0, 0)),
            ("c.j .", 0xa001, (1, 0, 1)),
            ("jal zero, .", 0x0000_006f, (1, 0, 1)),
            ("jal ra, .", 0x0000_00ef, (1, 0, 0)),
        ];
        for (text, inst, expected) in cases {
            let counts = Counts::of(inst, 1);
            assert_eq!((counts.cost, counts.stack, counts.jumps), expected, "{text}");
        }
    }
}
