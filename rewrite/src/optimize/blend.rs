//! If-conversion: a select whose branch would often be mispredicted becomes arithmetic, if that is cheaper on the core.
//!
//! A comparison is taken to be *erratic* if both its sides come from what its loop loads in each round. One with a constant
//! is mostly a clamp, and a minimum or a maximum mostly keeps the best so far, which soon settles. Those predict well.

use cranelift_entity::SecondaryMap;
use eggress_ir::Value;
use eggress_ir::analysis::{Cfg, Loops};
use eggress_ir::target::{Core, Extension};
use eggress_ir::typed::{Builder, Calc, Function, Inst, Op};
use hashbrown::HashSet;

use crate::flow::{Definitions, expand};

/// How often an erratic branch is taken to be mispredicted.
const MISSES: f32 = 0.25;
/// The instructions of the form with a branch: that, and a move half the time.
const BRANCH_FORM: f32 = 1.5;
/// Those of the other: the comparison, its mask, and three that blend.
const BLEND_FORM: f32 = 5.0;

#[derive(Clone, Copy, Default, PartialEq)]
enum Source {
    #[default]
    Other,
    /// It is computed from something that its block's loop has just loaded.
    Loaded,
    /// It is 0 or 1, by erratic comparisons.
    Erratic,
}

pub fn blend_erratic_selects(function: &mut Function, core: &Core) {
    let branch_cost = BRANCH_FORM + MISSES * (core.mispredict * core.width) as f32;
    // Zicond has a cheaper blend, which selection always takes.
    if branch_cost <= BLEND_FORM || function.target.has(Extension::Zicond) {
        return;
    }
    let erratic = erratic_selects(function);
    let is_erratic = |_: &Function, inst: &Inst| inst.results.first().is_some_and(|result| erratic.contains(result));
    expand(function, is_erratic, |builder, inst, _| vec![blend(builder, inst)]);
}

fn erratic_selects(function: &Function) -> HashSet<Value> {
    use Calc::*;
    let cfg = Cfg::new(&function.blocks);
    let (loops, definitions) = (Loops::new(&cfg), Definitions::new(function));
    let is_extremum = |select: &Inst| {
        definitions
            .calc(select.args[0])
            .is_some_and(|(_, compared)| select.args[1..].iter().any(|arm| compared.contains(arm)))
    };
    let (mut sources, mut selects) = (SecondaryMap::new(), HashSet::new());
    for &block in cfg.rpo() {
        let Some(header) = loops.innermost(block) else { continue };
        for inst in &function.blocks[block].insts {
            let source = |index: usize| match sources[inst.args[index]] {
                (source, Some(home)) if home == header => source,
                _ => Source::Other,
            };
            let is_data = |index| source(index) != Source::Other;
            let found = match inst.op {
                Op::Load(_) | Op::LoadNarrow { .. } => Source::Loaded,
                Op::Calc(Slt | Sle | Ult | Ule) if is_data(0) && is_data(1) => Source::Erratic,
                Op::Calc(And | Or | Xor) if source(0) == Source::Erratic && source(1) == Source::Erratic => {
                    Source::Erratic
                }
                Op::Calc(_) if (0..inst.args.len()).any(is_data) => Source::Loaded,
                _ => continue,
            };
            let is_select = inst.op == Op::Calc(Select) && function.values[inst.results[0]].is_int();
            if is_select && source(0) == Source::Erratic && is_data(1) && is_data(2) && !is_extremum(inst) {
                selects.insert(inst.results[0]);
            }
            sources[inst.results[0]] = (found, Some(header));
        }
    }
    selects
}

/// `otherwise ^ ((then ^ otherwise) & -flag)`.
fn blend(builder: &mut Builder, select: &Inst) -> Value {
    let &[flag, then, otherwise] = &select.args[..] else { unreachable!("a select has three operands") };
    let zero = builder.word(0);
    let mask = builder.calc(Calc::Sub, &[zero, flag]);
    let difference = builder.calc(Calc::Xor, &[then, otherwise]);
    let change = builder.calc(Calc::And, &[difference, mask]);
    builder.calc(Calc::Xor, &[change, otherwise])
}
