//! Adds a row and a cost term to the placement model.
//!
//! Run it with `cargo run --release --example own_rows`. The row keeps the words that `lw` loads out of the
//! spill slots, as one might for secrets. The cost term charges extra for each saved register, as for a small stack.

use std::error::Error;
use std::sync::Arc;

use eggress::alloc::{Extension, allocate_extended};
use eggress::ir::target::Opcode;
use eggress::ir::{ENTRY, text};
use eggress::{FunctionReport, Options, compile};

/// No value that `lw` loads is ever stored.
fn keep_words_in_registers(model: &mut Extension) {
    for (point, inst) in model.points().insts(model.function()) {
        if inst.opcode == Opcode::Lw {
            for value in inst.defs() {
                for later in point..model.points().point_count() {
                    let stored = model.stored(value, later);
                    model.require(stored.eq(0));
                }
            }
        }
    }
}

fn charge_for_saves(model: &mut Extension) {
    let saves = model.saves(ENTRY);
    model.charge(100 * saves);
}

/// A word and a double word live across the calls in a loop.
const SOURCE: &str = "
machine @f {
  %p fixed(a0) = receive
  %key = lw %p, 0
  %sum = ld %p, 8
  j ^loop
^loop:
  %again fixed(a0) = call @step clobbers(caller_saved)
  sd %sum, %again, 0
  branch %again, %key, bne, ^back weight(9), ^done weight(1)
^back:
  j ^loop
^done:
  ret
}";

type Extend = fn(&mut Extension);

fn compile_with(extend: Extend) -> Result<FunctionReport, Box<dyn Error>> {
    let allocate = Arc::new(move |function: &mut _, options: &_| allocate_extended(function, options, extend));
    let compiled = compile(text::parse(SOURCE.as_bytes())?, &Options { allocate, ..Options::default() })?;
    Ok(compiled.report.functions.into_iter().next().ok_or("the module has a function")?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let both = |model: &mut Extension| {
        charge_for_saves(model);
        keep_words_in_registers(model);
    };
    let experiments: [(&str, Extend, usize); 3] =
        [("the plain model", |_| (), 0), ("a charge for saves", charge_for_saves, 2), ("that and the row", both, 1)];
    for (name, extend, spills) in experiments {
        let report = compile_with(extend)?;
        let placement = report.allocation.ok_or("it was allocated")?.placement;
        println!("{name}: {} spills, objective {:.1}, {}", report.counts.spills, placement.objective, placement.status);
        assert_eq!(report.counts.spills, spills);
    }
    Ok(())
}

#[test]
fn the_example_passes_its_checks() {
    main().unwrap();
}
