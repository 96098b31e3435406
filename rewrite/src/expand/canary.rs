//! `-fstack-protector`: one secret word above the function's objects, checked before the function is left.
//!
//! The canary is a slot of the highest [`Rank`], and the frame pass puts the arrays just below it.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Access, Builder, Calc, Call, Function, Inst, Op, SlotData, Tail};
use eggress_ir::{Block, ENTRY, Edge, Guard, InlineAsm, Protector, Rank, Slot, Symbol, Value};

use crate::flow::{Definitions, expand};

pub fn protect(function: &mut Function, protector: &Protector) {
    let addressed = addressed_slots(function);
    let is_dynamic = function.insts().any(|inst| matches!(inst.op, Op::Alloca(_)));
    if !(protector.always || is_dynamic || !addressed.is_empty()) {
        return;
    }
    for slot in addressed {
        function.slots[slot].rank = function.slots[slot].rank.max(Rank::Addressed);
    }
    merge_returns(function);

    let bytes = function.target.xlen().bytes();
    let slot = function.slots.push(SlotData { rank: Rank::Canary, ..SlotData::new(bytes, bytes) });
    let smashed = function.add_block([]);
    // Volatile, so that no store is forwarded to the check, and the secret is read again and not kept on the stack.
    let canary =
        Canary { slot, guard: &protector.guard, access: Access { volatile: true, ..Access::aligned(bytes) }, smashed };
    let mut builder = Builder::new(function, smashed);
    builder.library_call(Symbol::external("__stack_chk_fail"), &[], None, Call::default());
    builder.effect(Op::Unreachable, &[]);

    builder.block = ENTRY;
    let body = std::mem::take(&mut builder.function.blocks[ENTRY].insts);
    let (secret, address) = (canary.secret(&mut builder), canary.address(&mut builder));
    builder.store(address, secret, canary.access);
    builder.function.blocks[ENTRY].insts.extend(body);

    let mut has_jumped = false;
    let leaves = |_: &Function, inst: &Inst| match &inst.op {
        Op::Call(call) => call.throws || call.tail == Tail::Must,
        op => *op == Op::Return,
    };
    expand(function, leaves, |builder, inst, _| {
        // Nothing may stand between a `musttail` call and its return.
        if !std::mem::replace(&mut has_jumped, is_jump(inst)) {
            canary.check(builder);
        }
        let types: Vec<_> = inst.results.iter().map(|&result| builder.ty(result).clone()).collect();
        builder.inst(inst.op.clone(), &inst.args, types).to_vec()
    });
    function.compact();
}

fn is_jump(inst: &Inst) -> bool {
    inst.op.call().is_some_and(|call| call.tail == Tail::Must)
}

struct Canary<'p> {
    slot: Slot,
    guard: &'p Guard,
    access: Access,
    smashed: Block,
}

impl Canary<'_> {
    fn address(&self, builder: &mut Builder) -> Value {
        builder.value(Op::SlotAddress(self.slot), &[], builder.word_type())
    }

    fn secret(&self, builder: &mut Builder) -> Value {
        let word = builder.word_type();
        let address = match *self.guard {
            Guard::Global(ref symbol) => builder.value(Op::Address(symbol.clone()), &[], word.clone()),
            Guard::Thread(offset) => {
                let thread = builder.value(Op::Asm(InlineAsm::reading("mv ", ", tp").into()), &[], word.clone());
                builder.offset(thread, offset.into())
            }
        };
        builder.load(word, address, self.access)
    }

    fn check(&self, builder: &mut Builder) {
        let (secret, address) = (self.secret(builder), self.address(builder));
        let found = builder.load(builder.word_type(), address, self.access);
        let (is_intact, next) = (builder.calc(Calc::Eq, &[found, secret]), builder.function.add_block([]));
        builder.branch(is_intact, Edge::new(next, Vec::new()), Edge::new(self.smashed, Vec::new()));
        builder.block = next;
    }
}

/// Leaves one return, beside those that follow a `musttail` call, so that one check serves.
fn merge_returns(function: &mut Function) {
    let returns = |block: &Block| {
        let data = &function.blocks[*block];
        data.terminator().op == Op::Return && !data.insts.iter().any(is_jump)
    };
    let sources: Vec<Block> = function.blocks.keys().filter(returns).collect();
    if sources.len() < 2 {
        return;
    }
    let types: Vec<_> = function.signature.results.iter().map(|result| result.ty.clone()).collect();
    let exit = function.add_block(types);
    let results = function.blocks[exit].params.clone();
    Builder::new(function, exit).effect(Op::Return, &results);
    for block in sources {
        let Inst { args, loc, .. } = function.blocks[block].insts.pop().expect("a block ends in a terminator");
        Builder { function, block, loc }.jump(exit, &args);
    }
}

/// The slots whose address serves anything but accesses that are known to lie within them.
fn addressed_slots(function: &Function) -> Vec<Slot> {
    let definitions = Definitions::new(function);
    let (mut places, mut addressed) = (SecondaryMap::<Value, Option<(Slot, u64)>>::new(), Vec::new());
    for &block in Cfg::new(&function.blocks).rpo() {
        for inst in &function.blocks[block].insts {
            let first = inst.args.first().and_then(|&arg| places[arg]);
            let accessed = match (&inst.op, first) {
                (&Op::SlotAddress(slot), _) => {
                    places[inst.results[0]] = Some((slot, 0));
                    None
                }
                (Op::Calc(Calc::Add), Some((slot, offset))) if let Some(step) = definitions.constant(inst.args[1]) => {
                    places[inst.results[0]] = Some((slot, offset.wrapping_add(step)));
                    continue;
                }
                (Op::Load(_) | Op::AtomicRmw { .. } | Op::CompareExchange { .. }, _) => Some(inst.results[0]),
                (Op::Store(_), _) => Some(inst.args[1]),
                _ => None,
            };
            let is_within = first.zip(accessed).is_some_and(|((slot, offset), value)| {
                offset.saturating_add(function.values[value].store_size()) <= function.slots[slot].size
            });
            addressed.extend(inst.args.iter().skip(is_within.into()).filter_map(|&arg| places[arg]));
        }
        addressed
            .extend(function.blocks[block].edges.iter().flat_map(|edge| &edge.args).filter_map(|&arg| places[arg]));
    }
    addressed.into_iter().map(|(slot, _)| slot).collect()
}
