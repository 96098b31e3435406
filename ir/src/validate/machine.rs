//! Machine functions: their graph, and where each kind of instruction may stand.

use hashbrown::HashSet;

use super::flow::{self, Instruction};
use super::operands::Context;
use super::{Check, Located, Position, alignment, at, count, edge_numbers, labels};
use crate::analysis::Cfg;
use crate::machine::{Function, Imm, Inst, Location, Move, SlotKind, Source};
use crate::target::{Effect, Opcode};
use crate::{Block, ENTRY, Header, Pass, Value};

impl Instruction for Inst {
    fn ends_block(&self) -> bool {
        self.opcode.info().effect == Effect::Terminator
    }

    fn defined(&self) -> impl Iterator<Item = Value> {
        self.defs()
    }

    fn used(&self) -> impl Iterator<Item = Value> {
        self.uses()
    }
}

pub(super) fn check(header: &Header, function: &Function) -> Located {
    let (allocated, framed) = (header.passes.contains(Pass::Alloc), header.passes.contains(Pass::Frame));
    let context = Context { header, function, allocated, framed };
    let cfg = flow::graph(&function.blocks, function.values.len())?;
    at(Position::Header, outline(&context))?;
    // A rematerialisation defines its value again.
    if !framed {
        flow::ssa(&function.blocks, &cfg, allocated)?;
    }
    flow::each_inst(&function.blocks, |block, index, inst| {
        ensure!(!allocated || framed || cfg.is_reachable(block), "no path leads to this block");
        let edges = if inst.ends_block() { function.blocks[block].edges.len() } else { 0 };
        context.inst(inst, edges)?;
        if inst.opcode == Opcode::Receive && !framed {
            let defines_registers =
                |source: Block| matches!(function.blocks[source].terminator().opcode, Opcode::Invoke | Opcode::AsmGoto);
            ensure!(
                index == 0 && cfg.predecessors(block).all(defines_registers),
                "`receive` stands only first in the function, or first after `invoke` or `asm_goto`"
            );
        }
        ensure!(framed || inst.opcode != Opcode::Probe, "`probe` exists only after `frame`");
        if let Imm::Moves(moves) = &inst.imm {
            ensure!(allocated && !framed, "`moves` exists only between `alloc` and `frame`");
            parallel_move(&context, moves)?;
        }
        if inst.ends_block() { terminator(&context, &cfg, block) } else { Ok(()) }
    })
}

fn outline(context: &Context) -> Check {
    ensure!(context.function.blocks[ENTRY].params.is_empty(), "the first block has no parameters; use `receive`");
    for (slot, data) in &context.function.slots {
        alignment(data.align)?;
        ensure!(context.framed || data.offset.is_none(), "{slot} has an offset before `frame`");
        let holds_register = data.size == data.align && matches!(data.size, 4 | 8);
        ensure!(data.kind != SlotKind::Spill || holds_register, "a spill slot is 4 or 8 aligned bytes");
    }
    let defined = context.function.insts().flat_map(|inst| match &inst.imm {
        Imm::Labels(labels) => labels,
        Imm::Symbol(label, _) if inst.opcode == Opcode::Label => std::slice::from_ref(label),
        _ => &[],
    });
    labels(context.header, defined)
}

fn terminator(context: &Context, cfg: &Cfg, block: Block) -> Check {
    let Function { blocks, values, .. } = context.function;
    let (inst, edges) = (blocks[block].terminator(), &blocks[block].edges);
    match (inst.opcode, &inst.imm) {
        (Opcode::J, _) => count("edge", edges.len(), 1),
        (Opcode::Branch | Opcode::Invoke, _) => count("edge", edges.len(), 2),
        (_, Imm::Table(table)) => edge_numbers(table.iter().copied(), edges.len()),
        (_, Imm::Labels(labels)) => count("edge", edges.len(), labels.len()).and(edge_numbers([], edges.len())),
        (Opcode::AsmGoto, _) => edge_numbers([], edges.len()),
        _ => count("edge", edges.len(), 0),
    }?;
    for edge in edges {
        let (target, params) = (edge.target, &blocks[edge.target].params);
        count("edge argument", edge.args.len(), params.len())?;
        for (&arg, &param) in edge.args.iter().zip(params) {
            ensure!(values[arg] == values[param], "{arg} must be of class {}, like {param}", values[param]);
        }
        if !context.framed {
            ensure!(inst.opcode == Opcode::J || params.is_empty(), "only `j` passes arguments");
            let critical = inst.opcode != Opcode::J && cfg.incoming(target).len() > 1;
            ensure!(!critical, "the edge to {target} is critical: put a block with a `j` on it");
        }
    }
    Ok(())
}

fn parallel_move(context: &Context, moves: &[Move]) -> Check {
    let Function { slots, values, target, .. } = context.function;
    // A spill slot takes either class.
    let class = |location: Location| match location {
        Location::Reg(reg) => Ok(Some(reg.class())),
        Location::Slot(slot) if slots.get(slot).is_some_and(|slot| slot.kind == SlotKind::Spill) => Ok(None),
        Location::Slot(slot) => Err(format!("{slot} is not a spill slot")),
    };
    let mut written = HashSet::new();
    for &Move { to, ref from } in moves {
        ensure!(written.insert(to), "{to} is written twice");
        ensure!(!matches!(to, Location::Reg(reg) if !target.registers().contains(reg)), "{to} is not allocatable");
        let from = match from {
            Source::At(location) => class(*location)?,
            Source::Remat(definition) => {
                ensure!(definition.defs().all(|value| values.is_valid(value)), "the value for {to} does not exist");
                ensure!(definition.is_rematerialisable(), "`{definition}` cannot be rematerialised");
                Context { allocated: false, ..*context }.inst(definition, 0)?;
                definition.defs().next().map(|value| values[value])
            }
        };
        ensure!(class(to)?.zip(from).is_none_or(|(to, from)| to == from), "the move to {to} changes register file");
    }
    Ok(())
}
