//! Changes to the code that spare copies and spills which no allocation could avoid.
//!
//! They come before allocation proper, whose result is checked against the code that it was given.

mod order;
mod steps;
mod ties;

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::machine::{Constraint, Function, Inst, Operand, Role};
use eggress_ir::target::{Class, Effect, Opcode, Reg};
use eggress_ir::{Effort, Value};
use smallvec::SmallVec;

use crate::layout::{Layout, Point, Points, WRITE};
use crate::liveness::Liveness;
use crate::sets::Partition;
use crate::{Error, Options};

/// Rearranges a function after `select` so that fewer values overlap those whose registers they should take.
/// [`allocate`](crate::allocate) does not depend on it, and [`Effort::Fast`] skips it.
pub fn prepare(function: &mut Function, options: &Options) -> Result<(), Error> {
    if options.effort == Effort::Fast {
        return Ok(());
    }
    eggress_ir::remove_unreachable_blocks(&mut function.blocks);
    let mut survey = Survey::new(function, options)?;
    if steps::separate(function, &survey) {
        function.compact();
        survey = Survey::new(function, options)?;
    }
    ties::commute(function, &survey);
    order::lower_pressure(function, &survey);
    Ok(())
}

/// What is known of the function before a change.
struct Survey {
    layout: Layout,
    /// Where each value is live, in order, which puts its birth first.
    live: SecondaryMap<Value, SmallVec<[Points; 1]>>,

    /// Values that edges join have the same number.
    family: SecondaryMap<Value, usize>,
    /// The read point of each instruction that uses a value, or that jumps with it. In order, each once.
    uses: SecondaryMap<Value, Vec<Point>>,
}

impl Survey {
    fn new(function: &Function, options: &Options) -> Result<Self, Error> {
        let layout = Layout::new(function, options.objective);
        let mut live = SecondaryMap::<Value, SmallVec<[Points; 1]>>::new();
        for &class in Class::ALL {
            for range in Liveness::new(function, &layout, class)?.ranges.values() {
                live[range.value].push(range.points.clone());
            }
        }
        live.values_mut().for_each(|ranges| ranges.sort_unstable_by_key(|points| points.start));
        let mut families = Partition::new(function.values.len());
        for edge in function.blocks.values().flat_map(|block| &block.edges) {
            for (arg, param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                families.unite(arg.index(), param.index());
            }
        }
        let mut family = SecondaryMap::new();
        function.values.keys().for_each(|value| family[value] = families.find(value.index()));
        let mut uses = SecondaryMap::<Value, Vec<Point>>::new();
        for (read, inst) in layout.insts(function) {
            for value in inst.uses().chain(passed(function, &layout, read, inst)) {
                if uses[value].last() != Some(&read) {
                    uses[value].push(read);
                }
            }
        }
        Ok(Self { layout, live, family, uses })
    }

    fn is_live(&self, value: Value, point: Point) -> bool {
        let ranges = &self.live[value];
        ranges.get(ranges.partition_point(|points| points.end <= point)).is_some_and(|points| points.contains(&point))
    }

    /// Whether a value is still needed once the instruction with this read point is about to run.
    fn is_live_before(&self, value: Value, read: Point) -> bool {
        self.is_live(value, read - 1)
    }

    fn is_live_after(&self, value: Value, read: Point) -> bool {
        self.is_live(value, read + WRITE)
    }
}

/// Whether an instruction computes one value from its inputs alone, in any registers.
fn is_movable(inst: &Inst) -> bool {
    let Some((result, inputs)) = inst.operands.split_first() else { return false };
    let is_free = |operand: &Operand| {
        operand.constraint == Constraint::Any && (operand.value.is_some() || operand.reg == Some(Reg::ZERO))
    };
    inst.opcode.info().effect == Effect::Pure
        && inst.clobbers.is_empty()
        && result.role == Role::Def
        && inst.operands.iter().all(is_free)
        && !inputs.iter().any(|input| input.is_def())
}

/// The arguments with which an instruction jumps.
fn passed<'a>(
    function: &'a Function,
    layout: &Layout,
    read: Point,
    inst: &Inst,
) -> impl Iterator<Item = Value> + use<'a> {
    let edges = &function.blocks[layout.block_at(read)].edges;
    let jumps = inst.opcode == Opcode::J;
    edges.iter().filter(move |_| jumps).flat_map(|edge| edge.args.iter().copied())
}
