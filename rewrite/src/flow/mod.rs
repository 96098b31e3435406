//! Control flow: its analyses in one bundle, branch estimates, and edits. The e-graph never changes an edge, so edits
//! run between one extraction and the next import.

mod edit;
mod simplify;
mod weights;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Dominators, Frequencies, Loops, frequencies};
use eggress_ir::typed::{Calc, Function, Inst, Op};
use eggress_ir::{Block, Blocks, Value};
use smallvec::SmallVec;

pub use edit::{Aliases, add_preheaders, expand, split_rare_edges};
pub use simplify::simplify_cfg;

pub struct Flow {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    /// The function's edges without their arguments, each with a weight.
    pub weighted: Blocks<()>,
    pub frequency: Frequencies,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let cfg = Cfg::new(&function.blocks);
        let (dominators, loops) = (Dominators::new(&cfg), Loops::new(&cfg));
        let weighted = weights::estimate(function, &cfg, &dominators, &loops);
        let frequency = frequencies(&weighted, &cfg, &loops);
        Self { cfg, dominators, loops, weighted, frequency }
    }

    /// For each edge of each block, its position among its target's incoming edges.
    pub fn edge_positions(&self) -> SecondaryMap<Block, SmallVec<[usize; 2]>> {
        let mut positions = SecondaryMap::<Block, SmallVec<_>>::new();
        for &block in self.cfg.rpo() {
            for (position, &(source, edge)) in self.cfg.incoming(block).iter().enumerate() {
                positions[source].resize(self.weighted[source].edges.len(), 0);
                positions[source][edge as usize] = position;
            }
        }
        positions
    }
}

/// The arguments that edges pass to each parameter.
pub fn arrivals(function: &Function) -> SecondaryMap<Value, SmallVec<[Value; 2]>> {
    let mut arrivals = SecondaryMap::<Value, SmallVec<_>>::new();
    for edge in function.blocks.values().flat_map(|block| &block.edges) {
        for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
            arrivals[param].push(arg);
        }
    }
    arrivals
}

/// The instruction that defines each value other than a parameter.
pub struct Definitions<'f>(SecondaryMap<Value, Option<&'f Inst>>);

impl<'f> Definitions<'f> {
    pub fn new(function: &'f Function) -> Self {
        let mut definitions = SecondaryMap::with_capacity(function.values.len());
        for inst in function.insts() {
            inst.results.iter().for_each(|&result| definitions[result] = Some(inst));
        }
        Self(definitions)
    }

    pub fn get(&self, value: Value) -> Option<&'f Inst> {
        self.0[value]
    }

    /// The zero-extended bits of a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Const(bits) = self.0[value]?.op { Some(bits) } else { None }
    }

    pub fn calc(&self, value: Value) -> Option<(Calc, &'f [Value])> {
        let inst = self.0[value]?;
        if let Op::Calc(calc) = inst.op { Some((calc, &inst.args)) } else { None }
    }
}
