//! The dependences among the instructions of a block.

use eggress_ir::machine::{Imm, Inst, Operand, Origin};

use eggress_ir::target::{Class, Core, Effect, Opcode, Syntax, Timing, Unit, constant_steps};
use hashbrown::HashMap;
use smallvec::SmallVec;

use super::memory::Access;
use super::setting::Setting;

/// No instruction moves up past more than this many others, which keeps the work linear.
pub const WINDOW: usize = 128;

/// A register, or the values that should share one.
pub type Name = u32;

/// The position of an instruction before it is moved.
pub type Index = usize;

pub struct Node {
    /// `None` if it is no code.
    pub timing: Option<Timing>,
    /// How many simple instructions it runs first, each on the result of the last, such as the `auipc` of a load.
    pub lead: u32,
    /// What it needs of `vtype` and `vl`, if no `vsetvli` is there yet.
    pub setting: Option<Setting>,
    /// Where its inputs come from, and how long after the start of each it can start.
    pub inputs: SmallVec<[(Index, u32); 3]>,
    /// The nodes that must follow it.
    pub successors: SmallVec<[Index; 4]>,
    pub predecessor_count: u32,
    /// Nothing passes it.
    pub is_barrier: bool,
    /// The cycles from its start to the end of the block, by inputs alone.
    pub height: u32,
}

pub struct Graph<'c> {
    pub core: &'c Core,
    pub nodes: Vec<Node>,
    writers: HashMap<Name, Index>,
    readers: HashMap<Name, SmallVec<[Index; 4]>>,
    /// Since the last barrier.
    accesses: Vec<(Index, Access)>,
    /// The position after the last barrier.
    region: Index,
    /// Whether vector instructions keep their order. They do once they have registers, and where those are scarce.
    chains_vectors: bool,
    last_vector: Option<Index>,
}

/// Whether an instruction does more than its operands and its access say. Selects stay because a run of them with one
/// condition shares a branch.
fn is_barrier(inst: &Inst) -> bool {
    let info = inst.opcode.info();
    let writes_bare = inst.operands.iter().any(|operand| operand.is_def() && operand.value.is_none());
    if inst.opcode == Opcode::Vector {
        return false;
    }
    matches!(info.effect, Effect::Ordered | Effect::Terminator)
        || info.unit == Unit::Branch
        || !inst.clobbers.is_empty()
        || inst.origin == Origin::Frame
        || (inst.origin == Origin::Program && writes_bare)
}

fn lead(inst: &Inst) -> u32 {
    match inst.imm {
        Imm::Int(value) if inst.opcode == Opcode::Li => (constant_steps(value).len() as u32).saturating_sub(1),
        Imm::Symbol(..) | Imm::Pool(_) if inst.opcode.access_bytes().is_some() => 1,
        _ if inst.opcode.info().effect == Effect::Pure => inst.opcode.info().length.saturating_sub(1),
        _ => 0,
    }
}

impl<'c> Graph<'c> {
    pub fn new(core: &'c Core, chains_vectors: bool) -> Self {
        Self {
            core,
            chains_vectors,
            nodes: Vec::new(),
            writers: HashMap::new(),
            readers: HashMap::new(),
            accesses: Vec::new(),
            region: 0,
            last_vector: None,
        }
    }

    /// Adds the next instruction. One that is `fixed` is there for its timing alone.
    pub fn push(&mut self, inst: &Inst, fixed: bool, name: impl Fn(&Operand) -> Option<Name>) {
        let (index, info) = (self.nodes.len(), inst.opcode.info());
        let timing = inst.rvv().map_or(self.core.timing(info.unit), |rvv| self.core.vector_timing(rvv));
        // Most jumps go when the blocks are laid out.
        let is_view = inst.rvv().is_some_and(|rvv| matches!(rvv.row.name(), "get" | "set" | "undefined"));
        let is_code = info.length > 0 && inst.opcode != Opcode::J && !is_view;
        let (mut inputs, mut before) = (SmallVec::new(), SmallVec::<[Index; 8]>::new());
        let uses = || inst.operands.iter().enumerate().filter(|(_, operand)| !operand.is_def());
        for (position, operand) in uses() {
            let Some(&writer) = name(operand).and_then(|name| self.writers.get(&name)) else { continue };
            let is_address = info.syntax == Syntax::Memory && position == 1;
            if let Some(source) =
                self.nodes[writer].timing.filter(|_| info.syntax != Syntax::Variadic || inst.rvv().is_some())
            {
                let is_integer = info.uses.get(position.saturating_sub(info.defs.len())) == Some(&Class::Int);
                let bypass = if timing.reads_late && is_integer && !is_address { source.bypass } else { 0 };
                inputs.push((writer, source.latency - bypass));
            }
            if inst.rvv().is_some() && self.nodes[writer].timing.is_none() {
                inputs.push((writer, 0));
            }
            before.push(writer);
        }
        if inst.opcode == Opcode::Vector && self.chains_vectors {
            before.extend(self.last_vector.replace(index));
        }
        // An instruction that passes another reader of its old destination needs a copy of that.
        if let Some(old) =
            uses().next().filter(|_| inst.rvv().is_some_and(|rvv| rvv.has_dest)).and_then(|dest| name(dest.1))
        {
            before.extend(self.readers.get(&old).into_iter().flatten().copied());
        }
        let base = inst.operands.get(1).filter(|operand| !operand.is_def());
        let version = base.and_then(&name).and_then(|name| self.writers.get(&name).copied());
        if let Some(access) = Access::of(inst, version) {
            let near = self.accesses.iter().rev().take(WINDOW);
            before.extend(near.filter(|(_, other)| access.conflicts_with(other)).map(|&(other, _)| other));
            self.accesses.push((index, access));
        }
        uses()
            .filter_map(|(_, operand)| name(operand))
            .for_each(|name| self.readers.entry(name).or_default().push(index));
        for name in inst.operands.iter().filter(|operand| operand.is_def()).filter_map(&name) {
            before.extend(self.writers.insert(name, index));
            before.extend(self.readers.remove(&name).unwrap_or_default());
        }
        before.retain(|&mut other| (self.region..index).contains(&other));
        before.sort_unstable();
        before.dedup();
        before.iter().for_each(|&other| self.nodes[other].successors.push(index));
        let is_barrier = fixed || is_barrier(inst);
        if is_barrier {
            self.region = index + 1;
            self.accesses.clear();
        }
        self.nodes.push(Node {
            timing: is_code.then_some(timing),
            lead: lead(inst),
            setting: Setting::of(inst),
            inputs,
            successors: SmallVec::new(),
            predecessor_count: before.len() as u32,
            is_barrier,
            height: 0,
        });
    }

    /// To be called after the last `push`.
    pub fn measure(&mut self) {
        for index in (0..self.nodes.len()).rev() {
            let node = &self.nodes[index];
            let following = node.successors.iter().map(|&next| self.nodes[next].height).max().unwrap_or(0);
            let height = node.height.max(following) + node.lead;
            self.nodes[index].height = height;
            for (input, delay) in self.nodes[index].inputs.clone() {
                self.nodes[input].height = self.nodes[input].height.max(height + delay);
            }
        }
    }
}
