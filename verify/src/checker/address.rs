//! Which registers hold which stack addresses: constant propagation over the bare registers.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::machine::{Function, Imm, Inst, Operand, Origin};
use eggress_ir::target::{Opcode, Reg, Xlen};
use eggress_ir::{Block, ENTRY};
use smallvec::{SmallVec, smallvec};

use super::Graph;

pub const STACK_ALIGN: i64 = 16;

/// What an [`Address`] counts from. Each is a multiple of [`STACK_ALIGN`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Base {
    /// The stack pointer at entry.
    Entry,
    /// The stack pointer at entry plus `from`, rounded down to a multiple of `align`.
    Aligned { from: i64, align: i64 },
    /// As `Aligned`, from where the program last moved the stack pointer, which is below the fixed frame.
    Dynamic { from: i64, align: i64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub base: Base,
    pub offset: i64,
}

impl Address {
    pub const ENTRY: Address = Address { base: Base::Entry, offset: 0 };
    const DYNAMIC: Address = Address { base: Base::Dynamic { from: 0, align: STACK_ALIGN }, offset: 0 };

    pub fn is_dynamic(self) -> bool {
        matches!(self.base, Base::Dynamic { .. })
    }

    pub fn plus(self, bytes: i64) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }

    /// The same address, with an offset that a register holds.
    pub fn wrapped(self, xlen: Xlen) -> Self {
        if xlen == Xlen::Rv32 { Self { offset: (self.offset as i32).into(), ..self } } else { self }
    }

    pub fn is_multiple_of(self, bytes: i64) -> bool {
        let known = match self.base {
            Base::Entry => STACK_ALIGN,
            Base::Aligned { align, .. } | Base::Dynamic { align, .. } => align,
        };
        bytes <= known && self.offset % bytes == 0
    }

    /// Whether this is never above `other`.
    pub fn at_most(self, other: Self) -> bool {
        match (self.base, other.base) {
            (a, b) if a == b => self.offset <= other.offset,
            (Base::Dynamic { .. }, _) => true,
            (Base::Aligned { from, .. }, Base::Entry) => from + self.offset <= other.offset,
            (Base::Entry, Base::Aligned { from, align }) => self.offset <= from + STACK_ALIGN - align + other.offset,
            _ => false,
        }
    }

    fn masked(self, mask: i64) -> Option<Self> {
        let align = mask.checked_neg().filter(|&align| align >= STACK_ALIGN && align.count_ones() == 1)?;
        match self.base {
            _ if self.is_multiple_of(align) => Some(self),
            Base::Entry => Some(Self { base: Base::Aligned { from: self.offset & -STACK_ALIGN, align }, offset: 0 }),
            Base::Dynamic { from, .. } => {
                Some(Self { base: Base::Dynamic { from: from + (self.offset & -STACK_ALIGN), align }, offset: 0 })
            }
            Base::Aligned { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Constant(i64),
    Stack(Address),
}

/// What is known of the bare registers at one point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registers(SmallVec<[(Reg, Known); 2]>);

impl Registers {
    fn get(&self, reg: Reg) -> Option<Known> {
        let known = self.0.iter().find(|entry| entry.0 == reg).map(|entry| entry.1);
        known.or((reg == Reg::ZERO).then_some(Known::Constant(0)))
    }

    fn operand(&self, operand: &Operand) -> Option<Known> {
        self.get(operand.reg.filter(|_| operand.value.is_none())?)
    }

    pub fn sp(&self) -> Option<Address> {
        if let Known::Stack(address) = self.get(Reg::SP)? { Some(address) } else { None }
    }

    /// The stack address that a load or a store touches, or that any other instruction computes.
    pub fn address(&self, inst: &Inst) -> Option<Address> {
        match (inst.opcode.access_bytes(), &inst.imm) {
            (Some(_), &Imm::Int(offset)) => match self.operand(inst.operands.last()?)? {
                Known::Stack(base) => Some(base.plus(offset)),
                Known::Constant(_) => None,
            },
            _ => self.result(inst).and_then(|known| if let Known::Stack(at) = known { Some(at) } else { None }),
        }
    }

    pub fn result(&self, inst: &Inst) -> Option<Known> {
        use Known::{Constant, Stack};
        let input = |index: usize| self.operand(inst.operands.get(index)?);
        let imm = if let Imm::Int(imm) = inst.imm { Some(imm) } else { None };
        let second = || imm.map(Constant).or_else(|| input(2));
        Some(match inst.opcode {
            Opcode::Li => Constant(imm?),
            Opcode::Mv | Opcode::Probe => input(1)?,
            Opcode::Add | Opcode::Addi => match (input(1)?, second()?) {
                (Constant(a), Constant(b)) => Constant(a.wrapping_add(b)),
                (Stack(at), Constant(bytes)) | (Constant(bytes), Stack(at)) => Stack(at.plus(bytes)),
                _ => return None,
            },
            Opcode::And | Opcode::Andi => match (input(1)?, second()?) {
                (Stack(at), Constant(mask)) => Stack(at.masked(mask)?),
                _ => return None,
            },
            _ => return None,
        })
    }

    pub fn step(&mut self, inst: &Inst) {
        let bare_result = inst.operands.first().filter(|first| first.is_def() && first.value.is_none());
        let result = bare_result.and_then(|first| {
            // The program moves sp by a `stack_restore`, or by the subtraction with which an `alloca` begins.
            let restores = first.reg == Some(Reg::SP) && inst.opcode != Opcode::Probe;
            let allocates = inst.opcode == Opcode::Sub && inst.operands.get(1)?.reg == Some(Reg::SP);
            let from_program = inst.origin == Origin::Program && (restores || allocates);
            Some((first.reg?, if from_program { Known::Stack(Address::DYNAMIC) } else { self.result(inst)? }))
        });
        let written = |reg| inst.operands.iter().any(|operand| operand.is_def() && operand.reg == Some(reg));
        self.0.retain(|&mut (reg, _)| !inst.clobbers.contains(reg) && !written(reg));
        self.0.extend(result);
    }

    /// Keeps what also holds in `other`, and says whether that lost anything.
    fn meet(&mut self, other: &Self) -> bool {
        let old = self.clone();
        let dynamic = self.sp().zip(other.sp()).is_some_and(|(a, b)| a != b && (a.is_dynamic() || b.is_dynamic()));
        self.0.retain(|(reg, known)| {
            if dynamic && *reg == Reg::SP {
                *known = Known::Stack(Address::DYNAMIC);
                return true;
            }
            other.get(*reg) == Some(*known)
        });
        *self != old
    }
}

pub type BlockEntries = SecondaryMap<Block, Option<Registers>>;

pub fn at_block_entries(function: &Function, graph: &Graph) -> BlockEntries {
    let mut entries = BlockEntries::with_capacity(function.blocks.len());
    entries[ENTRY] = Some(Registers(smallvec![(Reg::SP, Known::Stack(Address::ENTRY))]));
    let mut pending = BTreeSet::from([0]);
    while let Some(rank) = pending.pop_first() {
        let block = graph.order[rank as usize];
        let mut registers = entries[block].clone().expect("a pending block has been reached");
        function.blocks[block].insts.iter().for_each(|inst| registers.step(inst));
        registers.0.retain(|(_, known)| matches!(known, Known::Stack(_)));
        for target in function.blocks[block].successors() {
            let changed = match &mut entries[target] {
                Some(entry) => entry.meet(&registers),
                unseen => unseen.replace(registers.clone()).is_none(),
            };
            if changed {
                pending.insert(graph.rank[target]);
            }
        }
    }
    entries
}
