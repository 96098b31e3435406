//! Removes the loads whose value is at hand, from an earlier load or store on every path.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Loops};
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Block, Value};

use crate::facts::{mask, sign_extend};
use crate::flow::{Aliases, Definitions};

/// How many places are remembered. More would mostly lengthen live ranges.
const MAX_KNOWN: usize = 24;

/// `bytes` of memory at `base + offset`.
#[derive(Clone, Copy, PartialEq)]
struct Area {
    base: Value,
    offset: i64,
    bytes: u64,
}

struct Memory<'f> {
    function: &'f Function,
    definitions: Definitions<'f>,
    aliases: Aliases,
}

/// Returns whether any load went. The e-graph drops the instructions.
pub fn forward_loads(function: &mut Function) -> bool {
    let cfg = Cfg::new(&function.blocks);
    let loops = Loops::new(&cfg);
    let mut memory = Memory { function, definitions: Definitions::new(function), aliases: Aliases::default() };
    let mut at_end = SecondaryMap::<Block, Vec<(Area, Value)>>::new();
    let mut changed = false;
    for &block in cfg.rpo() {
        let mut sources = cfg.predecessors(block).filter(|&source| !cfg.is_retreating(source, block));
        let mut known = sources.next().map_or_else(Vec::new, |source| at_end[source].clone());
        sources.for_each(|source| known.retain(|entry| at_end[source].contains(entry)));
        if loops.is_header(block) {
            let enters_elsewhere =
                |&inner: &Block| inner != block && cfg.predecessors(inner).any(|source| !loops.contains(block, source));
            if loops.blocks(block).iter().any(enters_elsewhere) {
                known.clear();
            }
            for inst in loops.blocks(block).iter().flat_map(|&inner| &function.blocks[inner].insts) {
                if known.is_empty() {
                    break;
                }
                memory.forget(inst, &mut known);
            }
        }
        for inst in &function.blocks[block].insts {
            memory.forget(inst, &mut known);
            let Some((area, value)) = memory.access(inst) else { continue };
            match known.iter().find(|entry| entry.0 == area && function.values[entry.1] == function.values[value]) {
                Some(&(_, earlier)) if matches!(inst.op, Op::Load(_)) => {
                    memory.aliases.set(value, earlier);
                    changed = true;
                }
                _ => known.push((area, value)),
            }
            known.drain(..known.len().saturating_sub(MAX_KNOWN));
        }
        at_end[block] = known;
    }
    memory.aliases.apply(function);
    changed
}

impl Memory<'_> {
    fn xlen(&self) -> u32 {
        self.function.target.xlen().bits()
    }

    /// The area and the value of a plain load or store.
    fn access(&self, inst: &Inst) -> Option<(Area, Value)> {
        let value = match inst.op {
            Op::Load(access) if access.is_plain() => inst.results[0],
            Op::Store(access) if access.is_plain() => self.aliases.resolve(inst.args[1]),
            _ => return None,
        };
        let (mut base, mut offset) = (self.aliases.resolve(inst.args[0]), 0);
        if let Some((Calc::Add | Calc::AddNsw, &[inner, constant])) = self.definitions.calc(base)
            && let Some(constant) = self.definitions.constant(constant)
        {
            (base, offset) = (self.aliases.resolve(inner), sign_extend(constant, self.xlen()));
        }
        Some((Area { base, offset, bytes: self.function.values[value].store_size() }, value))
    }

    /// Drops what an instruction may overwrite. A call ends all knowledge, even one that writes nothing: a value kept
    /// across it would cost more than its load.
    fn forget(&self, inst: &Inst, known: &mut Vec<(Area, Value)>) {
        match (&inst.op, self.access(inst)) {
            (Op::Store(_), Some((written, _))) => known.retain(|&(area, _)| self.disjoint(area, written)),
            // A slot whose lifetime has ended or begun holds nothing in particular, so its old contents will do.
            (op, None) if op.is_lifetime_marker() => {}
            (op, None) if !op.is_pure() && !matches!(op, Op::Jump | Op::Branch | Op::Switch(_)) => known.clear(),
            _ => {}
        }
    }

    fn disjoint(&self, a: Area, b: Area) -> bool {
        let object = |area: Area| self.definitions.get(area.base).map(|inst| &inst.op);
        let inside = |area: Area, slot| {
            u64::try_from(area.offset).is_ok_and(|at| at + area.bytes <= self.function.slots[slot].size)
        };
        match (object(a), object(b)) {
            _ if a.base == b.base => {
                // Addresses wrap, so each must lie beyond the other.
                let distance = |from: Area, to: Area| to.offset.wrapping_sub(from.offset) as u64 & mask(self.xlen());
                distance(a, b) >= a.bytes && distance(b, a) >= b.bytes
            }
            (Some(&Op::SlotAddress(x)), Some(&Op::SlotAddress(y))) => x != y && inside(a, x) && inside(b, y),
            (Some(&Op::SlotAddress(x)), Some(Op::Address(_))) => inside(a, x),
            (Some(Op::Address(_)), Some(&Op::SlotAddress(y))) => inside(b, y),
            _ => false,
        }
    }
}
