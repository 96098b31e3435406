//! What an instruction's bits say about its cost and about where it leads.

use std::iter::Sum;
use std::ops::AddAssign;

use eggress_ir::target::Xlen;
use serde::{Deserialize, Serialize};

pub const ZERO: u32 = 0;
pub const RA: u32 = 1;
pub const SP: u32 = 2;

/// The major opcodes, with their two low bits.
pub mod opcode {
    pub const LOAD: u32 = 0x03;
    pub const LOAD_FP: u32 = 0x07;
    pub const MISC_MEM: u32 = 0x0f;
    pub const OP_IMM: u32 = 0x13;
    pub const AUIPC: u32 = 0x17;
    pub const STORE: u32 = 0x23;
    pub const STORE_FP: u32 = 0x27;
    pub const AMO: u32 = 0x2f;
    pub const OP: u32 = 0x33;
    pub const LUI: u32 = 0x37;
    pub const OP_32: u32 = 0x3b;
    pub const MADD: u32 = 0x43;
    pub const NMADD: u32 = 0x4f;
    pub const OP_FP: u32 = 0x53;
    pub const OP_V: u32 = 0x57;
    pub const BRANCH: u32 = 0x63;
    pub const JALR: u32 = 0x67;
    pub const JAL: u32 = 0x6f;
    pub const SYSTEM: u32 = 0x73;
}

pub const ECALL: u32 = opcode::SYSTEM;

/// An instruction of two or four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    pub bits: u32,
    pub xlen: Xlen,
}

/// Where an instruction leads. Registers are numbers, and `link` gets the address of the next instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// `test` is the same branch in four bytes, with no offset.
    Branch {
        test: u32,
        offset: i32,
    },
    Jump {
        link: u32,
        offset: i32,
    },
    Indirect {
        link: u32,
        base: u32,
        offset: i32,
    },
    SystemCall,
}

/// The classes of the mix of instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Integer,
    Multiply,
    /// Or a square root.
    Divide,
    Float,
    Vector,
    Copy,
    Load,
    Store,
    Branch,
    Jump,
    /// Or a return, or an indirect jump.
    Call,
    /// Fences, atomics, system calls and control registers.
    System,
}

impl Word {
    pub fn bytes(self) -> u64 {
        if self.bits & 3 == 3 { 4 } else { 2 }
    }

    pub fn encoding(self) -> Vec<u8> {
        self.bits.to_le_bytes()[..self.bytes() as usize].into()
    }

    pub fn field(self, low: u32, width: u32) -> u32 {
        self.bits >> low & ((1 << width) - 1)
    }

    pub fn opcode(self) -> u32 {
        self.field(0, 7)
    }

    /// The quadrant and the function code of a compressed instruction.
    fn compressed(self) -> (u32, u32) {
        (self.field(0, 2), self.field(13, 3))
    }

    /// An even, signed offset that lies scattered. Each part is a position and a width, from the sign down.
    fn offset(self, parts: &[(u32, u32)]) -> i32 {
        let unused = 32 - parts.iter().map(|part| part.1).sum::<u32>();
        let joined = parts.iter().fold(0, |joined, &(low, width)| joined << width | self.field(low, width));
        (joined << unused).cast_signed() >> unused << 1
    }

    pub fn flow(self) -> Flow {
        const COMPRESSED_JUMP: [(u32, u32); 8] = [(12, 1), (8, 1), (9, 2), (6, 1), (7, 1), (2, 1), (11, 1), (3, 3)];
        let destination = self.field(7, 5);
        match (self.opcode(), self.compressed()) {
            (opcode::BRANCH, _) => {
                Flow::Branch { test: self.bits & 0x01ff_f07f, offset: self.offset(&[(31, 1), (7, 1), (25, 6), (8, 4)]) }
            }
            (opcode::JAL, _) => {
                Flow::Jump { link: destination, offset: self.offset(&[(31, 1), (12, 8), (20, 1), (21, 10)]) }
            }
            (opcode::JALR, _) => {
                Flow::Indirect { link: destination, base: self.field(15, 5), offset: self.bits.cast_signed() >> 20 }
            }
            _ if self.bits == ECALL => Flow::SystemCall,
            (_, (1, 5)) => Flow::Jump { link: ZERO, offset: self.offset(&COMPRESSED_JUMP) },
            (_, (1, 1)) if self.xlen == Xlen::Rv32 => Flow::Jump { link: RA, offset: self.offset(&COMPRESSED_JUMP) },
            (_, (1, 6 | 7)) => Flow::Branch {
                test: opcode::BRANCH | self.field(13, 1) << 12 | (8 + self.field(7, 3)) << 15,
                offset: self.offset(&[(12, 1), (5, 2), (2, 1), (10, 2), (3, 2)]),
            },
            (_, (2, 4)) if self.field(2, 5) == ZERO && destination != ZERO => {
                Flow::Indirect { link: self.field(12, 1), base: destination, offset: 0 }
            }
            _ => Flow::Next,
        }
    }

    pub fn kind(self) -> Kind {
        match self.flow() {
            Flow::Branch { .. } => return Kind::Branch,
            Flow::Jump { link: ZERO, .. } => return Kind::Jump,
            Flow::Jump { .. } | Flow::Indirect { .. } => return Kind::Call,
            Flow::Next | Flow::SystemCall => {}
        }
        let (function, first, second) = (self.field(12, 3), self.field(15, 5), self.field(20, 5));
        match (self.opcode(), self.compressed()) {
            (opcode::LOAD | opcode::LOAD_FP, _) | (_, (0 | 2, 1..=3)) => Kind::Load,
            (opcode::STORE | opcode::STORE_FP, _) | (_, (0 | 2, 5..=7)) => Kind::Store,
            // Zcb's bytes and halves.
            (_, (0, 4)) => [Kind::Load, Kind::Store][self.field(11, 1) as usize],
            (_, (2, 4)) if self.field(12, 1) == 0 => Kind::Copy,
            (opcode::OP_IMM, _) if function == 0 && self.field(20, 12) == 0 && first != ZERO => Kind::Copy,
            (opcode::OP | opcode::OP_32, _) if self.field(25, 7) == 1 => {
                [Kind::Multiply, Kind::Divide][self.field(14, 1) as usize]
            }
            (opcode::OP_FP, _) => match self.field(27, 5) {
                0x03 | 0x0b => Kind::Divide,
                0x04 if function == 0 && first == second => Kind::Copy,
                _ => Kind::Float,
            },
            (opcode::OP_V, _) => Kind::Vector,
            (opcode::MISC_MEM | opcode::AMO | opcode::SYSTEM, _) => Kind::System,
            (opcode::MADD..=opcode::NMADD, (3, _)) => Kind::Float,
            _ => Kind::Integer,
        }
    }

    /// Whether it loads or stores through sp.
    pub fn is_on_stack(self) -> bool {
        let through_sp = if self.bytes() == 4 { self.field(15, 5) == SP } else { self.compressed().0 == 2 };
        through_sp && matches!(self.kind(), Kind::Load | Kind::Store)
    }

    /// Whether it is one of the `vsetvl` instructions.
    pub fn sets_vector_type(self) -> bool {
        self.opcode() == opcode::OP_V && self.field(12, 3) == 7
    }
}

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

impl Counts {
    pub fn of(word: Word, runs: u64) -> Self {
        let kind = word.kind();
        let cost = match kind {
            Kind::Load | Kind::Store => 2,
            Kind::Multiply => 3,
            Kind::Divide => 20,
            _ => 1,
        };
        let when = |holds| u64::from(holds) * runs;
        Self { instructions: runs, cost: cost * runs, stack: when(word.is_on_stack()), jumps: when(kind == Kind::Jump) }
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.instructions += other.instructions;
        self.cost += other.cost;
        self.stack += other.stack;
        self.jumps += other.jumps;
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_are_weighed_by_their_encoding() {
        let cases = [
            ("add a0, a1, a2", 0x00c5_8533, Kind::Integer, (1, 0, 0)),
            ("mulw a0, a1, a2", 0x02c5_853b, Kind::Multiply, (3, 0, 0)),
            ("remu a0, a1, a2", 0x02c5_f533, Kind::Divide, (20, 0, 0)),
            ("fsqrt.d fa0, fa0", 0x5a05_7553, Kind::Divide, (20, 0, 0)),
            ("fmv.d fa0, fa1", 0x22b5_8553, Kind::Copy, (1, 0, 0)),
            ("lbu a0, 0(a1)", 0x0005_c503, Kind::Load, (2, 0, 0)),
            ("sb a0, 0(sp)", 0x00a1_0023, Kind::Store, (2, 1, 0)),
            ("c.ld a0, 0(a1)", 0x6188, Kind::Load, (2, 0, 0)),
            ("c.sdsp ra, 8(sp)", 0xe406, Kind::Store, (2, 1, 0)),
            ("c.addi4spn a0, sp, 8", 0x0028, Kind::Integer, (1, 0, 0)),
            ("c.mv a0, a1", 0x852e, Kind::Copy, (1, 0, 0)),
            ("c.jr ra", 0x8082, Kind::Call, (1, 0, 0)),
            ("c.j .", 0xa001, Kind::Jump, (1, 0, 1)),
            ("jal zero, .", 0x0000_006f, Kind::Jump, (1, 0, 1)),
            ("jal ra, .", 0x0000_00ef, Kind::Call, (1, 0, 0)),
        ];
        for (text, bits, kind, expected) in cases {
            let word = Word { bits, xlen: Xlen::Rv64 };
            let counts = Counts::of(word, 1);
            assert_eq!((word.kind(), (counts.cost, counts.stack, counts.jumps)), (kind, expected), "{text}");
        }
    }
}
