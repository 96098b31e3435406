//! Sets `vl`, `vtype` and `vxrm` for the instructions that read them.
//!
//! First each block makes [its own settings](local), as if it knew nothing at its start. Then a setting that holds all
//! round a loop is repeated ahead of it, and [data flow](known) finds those that change nothing.

mod known;
mod local;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Dominators, Loops};
use eggress_ir::machine::{Function, Imm, Inst, Operand};
use eggress_ir::rvv::{Length, Row, Rvv, Trait};
use eggress_ir::target::Opcode;
use eggress_ir::{Block, Value};

use known::{Change, edit, known_at_starts};

/// The length that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Avl {
    Max,
    Fixed(u8),
    Value(Value),
}

/// What decides `vl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Vl {
    avl: Avl,
    ratio: i8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Setting {
    vl: Vl,
    sew: u8,
    keeps_tail: bool,
    keeps_masked: bool,
}

struct Context {
    cfg: Cfg,
    dominators: Dominators,
    homes: SecondaryMap<Value, Option<Block>>,
    /// For the result of a `vsetvl`, what it was asked for.
    granted: SecondaryMap<Value, Option<Vl>>,
}

fn avl(inst: &Inst) -> Option<Avl> {
    match inst.rvv()?.length {
        Length::Max => Some(Avl::Max),
        Length::Fixed(count) => Some(Avl::Fixed(count)),
        Length::Operand => Some(inst.operands.last()?.value.map_or(Avl::Fixed(0), Avl::Value)),
        Length::Current => None,
    }
}

fn is_setting(inst: &Inst) -> bool {
    inst.rvv().is_some_and(|rvv| matches!(rvv.row.name(), "configure" | "vsetvl"))
}

/// A callee, or inline assembly, may leave anything in all three registers.
fn forgets(inst: &Inst) -> bool {
    matches!(inst.imm, Imm::Call(_) | Imm::Asm(_))
}

fn shortens(inst: &Inst) -> bool {
    inst.rvv().is_some_and(|rvv| rvv.row.is(Trait::Shortens))
}

impl Context {
    fn new(function: &Function) -> Self {
        let cfg = Cfg::new(&function.blocks);
        let mut context =
            Self { dominators: Dominators::new(&cfg), cfg, homes: SecondaryMap::new(), granted: SecondaryMap::new() };
        for block in context.cfg.rpo().to_vec() {
            let data = &function.blocks[block];
            data.params
                .iter()
                .copied()
                .chain(data.insts.iter().flat_map(Inst::defs))
                .for_each(|value| context.homes[value] = Some(block));
            for inst in data.insts.iter().filter(|inst| is_setting(inst)) {
                inst.defs().for_each(|result| context.granted[result] = context.vl(inst));
            }
        }
        context
    }

    /// To ask for a length that was granted at the same ratio is to ask for the same again.
    fn vl(&self, inst: &Inst) -> Option<Vl> {
        let (avl, ratio) = (avl(inst)?, inst.rvv()?.ratio());
        let granted = if let Avl::Value(value) = avl { self.granted[value] } else { None };
        Some(granted.filter(|granted| granted.ratio == ratio).unwrap_or(Vl { avl, ratio }))
    }

    /// Whether the length is known before the block starts.
    fn is_ready(&self, avl: Avl, block: Block) -> bool {
        let Avl::Value(value) = avl else { return true };
        self.homes[value].is_some_and(|home| home != block && self.dominators.dominates(home, block))
    }

    fn setting(&self, inst: &Inst) -> Change<Setting> {
        match inst.rvv().zip(self.vl(inst)) {
            Some((Rvv { sew, keeps_tail, keeps_masked, .. }, vl)) if is_setting(inst) => {
                Change::Sets(Setting { vl, sew, keeps_tail, keeps_masked })
            }
            _ if forgets(inst) || shortens(inst) => Change::Forgets,
            _ => Change::None,
        }
    }

    fn length(&self, inst: &Inst) -> Change<Vl> {
        match inst.rvv().zip(inst.defs().next()) {
            Some((rvv, count)) if shortens(inst) => Change::Sets(Vl { avl: Avl::Value(count), ratio: rvv.ratio() }),
            _ => self.setting(inst).map(|setting| setting.vl),
        }
    }
}

fn rounding(inst: &Inst) -> Change<i8> {
    match inst.rvv() {
        Some(rvv) if rvv.row.name() == "round" => Change::Sets(rvv.imm),
        _ if forgets(inst) => Change::Forgets,
        _ => Change::None,
    }
}

/// A `vsetvli` without a result. `None` keeps the length.
fn configure(setting: Setting, avl: Option<Avl>) -> Inst {
    let (length, operand) = match avl {
        None => (Length::Current, None),
        Some(Avl::Max) => (Length::Max, None),
        Some(Avl::Fixed(count)) => (Length::Fixed(count), None),
        Some(Avl::Value(value)) => (Length::Operand, Some(Operand::using(value))),
    };
    let Setting { vl, sew, keeps_tail, keeps_masked } = setting;
    let rvv =
        Rvv { sew, lmul: sew.ilog2() as i8 - vl.ratio, length, keeps_tail, keeps_masked, ..Rvv::untyped("configure") };
    Inst::new(Opcode::Vector, operand, Imm::Vector(rvv))
}

pub fn place(function: &mut Function) {
    let context = Context::new(function);
    let loops = Loops::new(&context.cfg);
    local::place(function, &context);
    share(function, &context, &loops, |inst| context.setting(inst));
    share(function, &context, &loops, rounding);

    // A setting that leaves the length as it is need not name it.
    edit(
        function,
        &context.cfg,
        |inst| context.length(inst),
        |known, inst, code| match context.setting(&inst) {
            Change::Sets(setting) if known == Some(setting.vl) && inst.defs().next().is_none() => {
                code.push(configure(setting, None))
            }
            _ => code.push(inst),
        },
    );

    // A copy of whole registers runs under any `vtype`, but not under none.
    let is_copy = |inst: &Inst| inst.rvv().is_some_and(|rvv| rvv.row.name() == "copy");
    let validity = |inst: &Inst| match () {
        _ if is_setting(inst) || is_copy(inst) => Change::Sets(()),
        _ if forgets(inst) => Change::Forgets,
        _ => Change::None,
    };
    let any = Setting { vl: Vl { avl: Avl::Fixed(1), ratio: 3 }, sew: 8, keeps_tail: false, keeps_masked: false };
    edit(function, &context.cfg, validity, |known, inst, code| {
        code.extend((known.is_none() && is_copy(&inst)).then(|| configure(any, Some(any.vl.avl))));
        code.push(inst);
    });

    // `vsetvli` asks for the most by naming a result and no length.
    for inst in function.blocks.values_mut().flat_map(|data| &mut data.insts) {
        if let Some(rvv) = inst.rvv().filter(|rvv| rvv.row.name() == "configure" && rvv.length == Length::Max) {
            inst.imm = Imm::Vector(Rvv { row: Row::named("vsetvl"), ..rvv });
            inst.operands.push(Operand::def(function.values.push(eggress_ir::target::Class::Int)));
        }
    }
}

/// Moves the settings of one kind out of loops, and drops those that change nothing.
fn share<T: Copy + Eq>(function: &mut Function, context: &Context, loops: &Loops, change: impl Fn(&Inst) -> Change<T>) {
    let Context { cfg, dominators, .. } = context;
    let is_added = |inst: &Inst| inst.rvv().is_some_and(|rvv| rvv.row.is_added());
    let mut headers = loops.headers().to_vec();
    headers.retain(|&header| loops.is_natural(header, dominators));
    headers.sort_by_key(|&header| std::cmp::Reverse(loops.depth(header)));
    for header in headers {
        let mut inside = loops.blocks(header).to_vec();
        inside.sort_by_key(|&block| cfg.rpo_index(block));
        let mut insts = inside.iter().flat_map(|&block| &function.blocks[block].insts);
        let Some(first) = insts.find(|inst| change(inst) != Change::None).filter(|inst| is_added(inst)).cloned() else {
            continue;
        };
        let Change::Sets(wanted) = change(&first) else { continue };
        let lasts = known_at_starts(function, &inside, Some(wanted), &change)[&header] == Some(wanted);
        if lasts && avl(&first).is_none_or(|avl| context.is_ready(avl, header)) {
            for source in cfg.predecessors(header).filter(|&source| !loops.contains(header, source)) {
                let insts = &mut function.blocks[source].insts;
                insts.insert(insts.len() - 1, first.clone());
            }
        }
    }
    edit(function, cfg, &change, |known, inst, code| {
        let is_idle = is_added(&inst) && known.is_some_and(|known| change(&inst) == Change::Sets(known));
        code.extend(Some(inst).filter(|_| !is_idle));
    });
}
