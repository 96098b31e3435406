//! Shortens chains of dependent operations, without adding any.
//!
//! - `(a + b) + c` becomes `a + (b + c)` if `a` is the last to be ready. The same holds for `and`, `or` and `xor`.
//! - With Zbb, `((a ^ b) & m) ^ b` becomes `(a & m) | (b & ~m)`. The halves share no bit, so in a sum they are two terms.
//!
//! Which form is better depends on when the operands are ready and on who else uses them, so extraction cannot tell.

use cranelift_entity::SecondaryMap;
use eggress_ir::target::{Core, Extension, Unit, fits_imm12};
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Block, Value};
use hashbrown::HashMap;

use crate::facts::sign_extend;
use crate::flow::Definitions;

/// Two values live in place of one between the two operations, so these must be near.
const MAX_DISTANCE: usize = 12;

struct Chains<'f> {
    function: &'f mut Function,
    core: &'f Core,
    uses: SecondaryMap<Value, u32>,
    /// The constants that fit an instruction. The algebra has its own place for those.
    is_immediate: SecondaryMap<Value, bool>,
    /// The block so far, with gaps where an instruction has gone.
    insts: Vec<Option<Inst>>,
    /// For each of its values, its position there and the cycle in which it is ready.
    known: HashMap<Value, (usize, u32)>,
}

pub fn shorten_chains(function: &mut Function, core: &Core) {
    let (definitions, mut is_immediate) = (Definitions::new(function), SecondaryMap::new());
    for value in function.values.keys() {
        let constant = definitions.constant(value).map(|bits| sign_extend(bits, function.target.xlen().bits()));
        is_immediate[value] = constant.is_some_and(fits_imm12);
    }
    let uses = function.use_counts();
    let mut chains = Chains { function, core, uses, is_immediate, insts: Vec::new(), known: HashMap::new() };
    chains.function.blocks.keys().for_each(|block| chains.rewrite(block));
    function.compact();
}

impl Chains<'_> {
    fn rewrite(&mut self, block: Block) {
        self.known.clear();
        for inst in std::mem::take(&mut self.function.blocks[block].insts) {
            self.push(inst);
        }
        self.function.blocks[block].insts = self.insts.drain(..).flatten().collect();
    }

    fn ready(&self, value: Value) -> u32 {
        self.known.get(&value).map_or(0, |known| known.1)
    }

    /// The operands of a nearby `calc` that has no other user.
    fn private(&self, value: Value, calc: Calc) -> Option<[Value; 2]> {
        let &(position, _) = self.known.get(&value)?;
        let inst = self.insts[position].as_ref()?;
        let qualifies =
            inst.op == Op::Calc(calc) && self.uses[value] == 1 && self.insts.len() - position <= MAX_DISTANCE;
        qualifies.then(|| [inst.args[0], inst.args[1]])
    }

    fn remove(&mut self, value: Value) {
        self.insts[self.known[&value].0] = None;
    }

    /// Appends a new operation, to be used once by `user`.
    fn add(&mut self, op: Op, args: &[Value], user: &Inst) -> Value {
        let result = self.function.values.push(self.function.target.word());
        self.uses[result] = 1;
        self.append(Inst { loc: user.loc, ..Inst::new(op, args, &[result]) });
        result
    }

    fn push(&mut self, mut inst: Inst) {
        if let (&Op::Calc(calc @ (Calc::Add | Calc::And | Calc::Or | Calc::Xor)), &[left, right]) =
            (&inst.op, &inst.args[..])
        {
            for (inner, other) in [(left, right), (right, left)] {
                if self.split_blend(&mut inst, calc, inner, other) || self.regroup(&mut inst, calc, inner, other) {
                    break;
                }
            }
        }
        self.append(inst);
    }

    fn append(&mut self, inst: Inst) {
        let latency = match inst.op {
            Op::Load(_) | Op::LoadNarrow { .. } => self.core.timing(Unit::Load).latency,
            Op::Calc(Calc::Mul | Calc::MulHs | Calc::MulHu) => self.core.cycles(Unit::Multiply),
            // These are no code, or mostly part of the operation before them.
            Op::Calc(Calc::AssumeSExt | Calc::AssumeZExt | Calc::SExtLow) | Op::Const(_) => 0,
            _ => 1,
        };
        let ready = inst.args.iter().map(|&arg| self.ready(arg)).max().unwrap_or(0) + latency;
        self.known.extend(inst.results.iter().map(|&result| (result, (self.insts.len(), ready))));
        self.insts.push(Some(inst));
    }

    /// Whether a value can be shifted by the `add` that takes it. One `add` does that for one operand only.
    fn is_scaled(&self, value: Value) -> bool {
        self.function.target.has(Extension::Zba) && self.private(value, Calc::Shl).is_some()
    }

    /// Makes `inst`, which is `inner calc other`, take the last of the three terms last.
    fn regroup(&mut self, inst: &mut Inst, calc: Calc, inner: Value, other: Value) -> bool {
        // Terms without a common bit may be added as well as joined.
        let terms = self.private(inner, calc).or_else(|| self.halves(inner).filter(|_| calc == Calc::Add));
        let Some([a, b]) = terms else { return false };
        let (late, early) = if self.ready(a) > self.ready(b) { (a, b) } else { (b, a) };
        if self.ready(late) <= self.ready(early).max(self.ready(other))
            || [late, early, other].iter().any(|&term| self.is_immediate[term])
            || (calc == Calc::Add && self.is_scaled(early) && self.is_scaled(other))
        {
            return false;
        }
        self.remove(inner);
        let first = self.add(Op::Calc(calc), &[early, other], inst);
        inst.args = [first, late].into_iter().collect();
        true
    }

    /// The two sides of a private `(a & m) | (b & ~m)`, as `split_blend` writes it.
    fn halves(&self, value: Value) -> Option<[Value; 2]> {
        let [kept, rest] = self.private(value, Calc::Or)?;
        let ([_, mask], [_, inverse]) = (self.private(kept, Calc::And)?, self.private(rest, Calc::And)?);
        let [inverted, ones] = self.private(inverse, Calc::Xor)?;
        let is_ones =
            |&(position, _): &(usize, u32)| self.insts[position].as_ref().is_some_and(|inst| inst.op == self.ones());
        (inverted == mask && self.known.get(&ones).is_some_and(is_ones)).then_some([kept, rest])
    }

    fn ones(&self) -> Op {
        Op::Const(crate::facts::mask(self.function.target.xlen().bits()))
    }

    /// Rewrites `inst`, which is `inner calc b`, if it is a blend by exclusive or.
    fn split_blend(&mut self, inst: &mut Inst, calc: Calc, inner: Value, b: Value) -> bool {
        if calc != Calc::Xor || !self.function.target.has(Extension::Zbb) {
            return false;
        }
        let Some([x, y]) = self.private(inner, Calc::And) else { return false };
        let parts = |(difference, mask): (Value, Value)| match self.private(difference, Calc::Xor)? {
            [a, same] | [same, a] if same == b && !self.is_immediate[mask] => Some((difference, a, mask)),
            _ => None,
        };
        let Some((difference, a, mask)) = parts((x, y)).or_else(|| parts((y, x))) else { return false };
        // With a late mask the old form is as short, and needs fewer registers.
        if self.ready(mask) > self.ready(a).max(self.ready(b)) {
            return false;
        }
        self.remove(inner);
        self.remove(difference);
        let ones = self.add(self.ones(), &[], inst);
        let inverse = self.add(Op::Calc(Calc::Xor), &[mask, ones], inst);
        // `andn` inverts for nothing.
        self.known.insert(inverse, (self.insts.len() - 1, self.ready(mask)));
        let (kept, rest) =
            (self.add(Op::Calc(Calc::And), &[a, mask], inst), self.add(Op::Calc(Calc::And), &[b, inverse], inst));
        (inst.op, inst.args) = (Op::Calc(Calc::Or), [kept, rest].into_iter().collect());
        true
    }
}
