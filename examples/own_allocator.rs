//! Plugs another register allocator into eggress, has it checked, and measures it.
//!
//! Run it with `cargo run --release --example own_allocator`. The allocator is the simplest there is: every value
//! lives in a spill slot, and is in a register only for the instruction that names it. Break it (say, ignore early
//! definitions) to see a counterexample.

use std::error::Error;
use std::sync::Arc;

use eggress::check::{equivalence, search};
use eggress::ir::machine::{Constraint, Function, Imm, Inst, Location, Move, Operand, Role, SlotData, Source};
use eggress::ir::target::{Opcode, RegSet};
use eggress::ir::{Value, text};
use eggress::verify::{AnyProgram, Case, run, signature_of};
use eggress::{Options, alloc, compile, run_pass};

/// Gives each operand a register, and adds the `moves` that bring the values there and take them away.
fn spill_everything(function: &mut Function, options: &alloc::Options) -> Result<alloc::Report, alloc::Error> {
    let slots: Vec<_> = function.values.keys().map(|_| function.slots.push(SlotData::SPILL)).collect();
    let home = |value: Value| Location::Slot(slots[value.as_u32() as usize]);
    let moves = |parts: Vec<(Location, Location)>| {
        let parts: Vec<Move> = parts.into_iter().map(|(to, from)| Move { to, from: Source::At(from) }).collect();
        (!parts.is_empty()).then(|| Inst::new(Opcode::Moves, [], Imm::Moves(parts)))
    };
    for block in function.blocks.keys() {
        for mut inst in std::mem::take(&mut function.blocks[block].insts) {
            choose_registers(&mut inst, function, options.registers)?;
            let (mut before, mut after) = (Vec::new(), Vec::new());
            for operand in &inst.operands {
                let Some((value, reg)) = operand.value.zip(operand.reg.map(Location::Reg)) else { continue };
                if operand.is_def() { after.push((home(value), reg)) } else { before.push((reg, home(value))) }
            }
            if let (Opcode::J, [edge]) = (inst.opcode, &function.blocks[block].edges[..]) {
                let params = function.blocks[edge.target].params.iter();
                before.extend(params.zip(&edge.args).map(|(&param, &arg)| (home(param), home(arg))));
            }
            // A terminator defines only scratch.
            let after = moves(after).filter(|_| inst.opcode != Opcode::JumpTable);
            function.blocks[block].insts.extend(moves(before).into_iter().chain([inst]).chain(after));
        }
    }
    // The default report claims nothing.
    Ok(alloc::Report::default())
}

/// The constraints are data on the operands, so this needs to know no opcode.
fn choose_registers(inst: &mut Inst, function: &Function, registers: RegSet) -> Result<(), alloc::Error> {
    let fixed = |operand: &Operand| if let Constraint::Fixed(reg) = operand.constraint { Some(reg) } else { None };
    let clobbered = if matches!(inst.imm, Imm::Asm(_)) { inst.clobbers } else { RegSet::EMPTY };
    let free = registers - clobbered - inst.operands.iter().filter_map(fixed).collect();
    let (mut for_defs, mut for_uses) = (free, free);
    let (defs, uses): (Vec<_>, Vec<_>) = (0..inst.operands.len()).partition(|&index| inst.operands[index].is_def());
    for index in defs.into_iter().chain(uses) {
        let operand = inst.operands[index];
        let Some(class) = operand.value.map(|value| function.values[value]) else { continue };
        let pool = if operand.is_def() { &mut for_defs } else { &mut for_uses };
        let reg = match operand.constraint {
            Constraint::Fixed(reg) => Some(reg),
            Constraint::Tied(def) => inst.operands[def as usize].reg,
            Constraint::Any => (*pool & RegSet::of_class(class)).first(),
        };
        let reg = reg.ok_or(alloc::Error::Options("there are too few registers"))?;
        pool.remove(reg);
        let is_tied = inst.operands.iter().any(|other| other.constraint == Constraint::Tied(index as u8));
        if operand.role == Role::EarlyDef || is_tied {
            for_uses.remove(reg);
        }
        inst.operands[index].reg = Some(reg);
    }
    Ok(())
}

const SQUARES: &str = "
func @squares(%n: i64) -> i64 {
  jump ^next(%n, 0)
^next(%i: i64, %sum: i64):
  %square = mul %i, %i
  %more = add %sum, %square
  %less = sub %i, 1
  %again = slt 0, %less
  branch %again, ^next(%less, %more), ^done
^done:
  return %more
}";

/// The sum of the first hundred squares, and what computing it costs on the simulator.
fn measure(options: &Options) -> Result<(Option<u128>, u64), Box<dyn Error>> {
    let source = text::parse(SQUARES.as_bytes())?;
    let signature = signature_of(&source.functions[0]);
    // The allocation checker runs here, as in every compile.
    let module = compile(source, options)?.module;
    let finished = run(&module, &module.functions[0], &signature, &[100], 100_000)?;
    Ok((finished.results[0], finished.counts.cost))
}

fn main() -> Result<(), Box<dyn Error>> {
    let ours = Options { allocate: Arc::new(spill_everything), ..Options::default() };

    let test = |case: &Case| equivalence::check(case, &ours, &run_pass);
    let tally = search(300, 0, equivalence::PROGRAM_SIZE, AnyProgram::build, test)
        .inspect_err(|found| eprintln!("{}", found.case.module))
        .map_err(|found| found.failure.to_string())?;
    println!("{} random programs keep their meaning", tally.cases - tally.discarded());

    let ((sum, cost), (expected, least)) = (measure(&ours)?, measure(&Options::default())?);
    assert_eq!((sum, expected), (Some(338_350), Some(338_350)));
    println!("the sum of squares costs {cost}, against {least} with the integer program");
    Ok(())
}

#[test]
fn the_example_passes_its_checks() {
    main().unwrap();
}
