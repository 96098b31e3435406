//! Changes to the code that spare copies which no allocation could avoid.
//!
//! They come before allocation proper, whose result is checked against the code that it was given.

mod steps;
mod ties;

use cranelift_entity::{EntityRef, SecondaryMap};
use eggress_ir::machine::{Function, Inst};
use eggress_ir::target::Class;
use eggress_ir::{Effort, Value};

use crate::layout::{Layout, Point, WRITE};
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
    Ok(())
}

/// What is known of the function before a change.
struct Survey {
    layout: Layout,
    /// By register file.
    live: [Liveness; 2],
    classes: Vec<Class>,
    /// Values that edges join have the same number.
    family: SecondaryMap<Value, usize>,
    /// The read point of each instruction that uses a value, or that jumps with it. In order, each once.
    uses: SecondaryMap<Value, Vec<Point>>,
}

impl Survey {
    fn new(function: &Function, options: &Options) -> Result<Self, Error> {
        let layout = Layout::new(function, options.objective);
        let live = [Liveness::new(function, &layout, Class::Int)?, Liveness::new(function, &layout, Class::Float)?];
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
        Ok(Self { layout, live, classes: function.values.values().copied().collect(), family, uses })
    }

    /// Whether a value is still needed once the instruction with this read point is about to run.
    fn is_live_before(&self, value: Value, read: Point) -> bool {
        self.live[self.classes[value.index()] as usize].is_live(value, read - 1)
    }

    fn is_live_after(&self, value: Value, read: Point) -> bool {
        self.live[self.classes[value.index()] as usize].is_live(value, read + WRITE)
    }
}

/// The arguments with which an instruction jumps.
fn passed<'a>(
    function: &'a Function,
    layout: &Layout,
    read: Point,
    inst: &Inst,
) -> impl Iterator<Item = Value> + use<'a> {
    let edges = &function.blocks[layout.block_at(read)].edges;
    let jumps = inst.opcode == eggress_ir::target::Opcode::J;
    edges.iter().filter(move |_| jumps).flat_map(|edge| edge.args.iter().copied())
}
