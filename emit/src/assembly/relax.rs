//! Decides how each block reaches its successors once the order is fixed, and lengthens what is out of reach.

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;
use eggress_ir::machine::Imm;
use eggress_ir::target::{Cond, Opcode, Target};

use super::flow::{Flow, continuations};
use super::size::{BRANCH_REACH, JUMP_REACH, inst_bytes};

/// Lengthening one branch can push another out of reach. After this many rounds all take the form that is sure to do.
const MAX_ROUNDS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// The conditional branch itself.
    Branch,
    /// `j`, which for a branch follows one of the opposite sense.
    Jump,
    /// `auipc` and `jr`.
    Far,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub target: Block,
    pub form: Form,
}

/// What follows a block's code.
#[derive(Clone, Copy, Default)]
pub struct Exit {
    pub branch: Option<(Cond, Transfer)>,
    pub jump: Option<Transfer>,
}

impl Exit {
    fn new(flow: &Flow, block: Block, next: Option<Block>) -> Self {
        let jump = |target| (Some(target) != next).then_some(Transfer { target, form: Form::Jump });
        match (continuations(&flow[block]), &flow[block].terminator().imm) {
            ([yes, no], &Imm::Cond(cond)) => {
                let inverted = Some(yes.target) == next || (Some(no.target) != next && no.weight > yes.weight);
                let (cond, taken, other) = if inverted { (cond.inverse(), no, yes) } else { (cond, yes, no) };
                Self {
                    branch: Some((cond, Transfer { target: taken.target, form: Form::Branch })),
                    jump: jump(other.target),
                }
            }
            ([edge], _) => Self { branch: None, jump: jump(edge.target) },
            _ => Self::default(),
        }
    }

    fn bytes(self) -> u64 {
        let jump = |transfer: Transfer| 4 * transfer.form as u64;
        self.branch.map_or(0, |(_, transfer)| 4 + jump(transfer)) + self.jump.map_or(0, jump)
    }
}

/// The longest exit: a far branch and a far jump.
const MAX_EXIT_BYTES: u64 = 20;

pub fn exits(target: Target, flow: &Flow, order: &[Block]) -> SecondaryMap<Block, Exit> {
    let mut exits = SecondaryMap::<Block, Exit>::with_capacity(flow.len());
    let mut body_bytes = SecondaryMap::<Block, u64>::with_capacity(flow.len());
    for (index, &block) in order.iter().enumerate() {
        exits[block] = Exit::new(flow, block, order.get(index + 1).copied());
        let code = flow[block].insts.iter().filter(|inst| !matches!(inst.opcode, Opcode::J | Opcode::Branch));
        body_bytes[block] = code.map(|inst| inst_bytes(target, inst)).sum();
    }
    let mut starts = SecondaryMap::<Block, u64>::with_capacity(flow.len());
    for round in 0..=MAX_ROUNDS {
        let mut end = 0;
        for &block in order {
            starts[block] = end;
            end += body_bytes[block] + if round == MAX_ROUNDS { MAX_EXIT_BYTES } else { exits[block].bytes() };
        }
        let mut changed = false;
        for &block in order {
            let Exit { branch, jump } = &mut exits[block];
            for transfer in branch.iter_mut().map(|(_, transfer)| transfer).chain(jump) {
                let needed = match starts[transfer.target].abs_diff(starts[block] + body_bytes[block]) {
                    distance if distance <= BRANCH_REACH => Form::Branch,
                    distance if distance + MAX_EXIT_BYTES <= JUMP_REACH => Form::Jump,
                    _ => Form::Far,
                };
                changed |= needed > transfer.form;
                transfer.form = transfer.form.max(needed);
            }
        }
        if !changed {
            break;
        }
    }
    exits
}
