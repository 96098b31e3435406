//! The settings of one block. Each is chosen to serve as many of the following instructions as it can.

use cranelift_entity::SecondaryMap;
use eggress_ir::Block;
use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::rvv::{Length, Rvv, Trait};
use eggress_ir::target::Opcode;

use super::{Avl, Context, Setting, Vl, avl, configure, forgets, is_setting, shortens};

/// So many instructions are looked at to choose one setting.
const LOOKAHEAD: usize = 200;

/// What an instruction needs. Elements that may hold anything may also be kept.
#[derive(Clone, Copy)]
struct Demand {
    vl: Option<Vl>,
    /// Any length but zero will do.
    needs_one: bool,
    sew: Option<u8>,
    keeps_tail: bool,
    keeps_masked: bool,
}

impl Demand {
    fn of(inst: &Inst, context: &Context) -> Option<Self> {
        let rvv = inst.rvv()?;
        let vl = context.vl(inst);
        let reads_one = matches!(rvv.row.name(), "vmv.x.s" | "vfmv.f.s");
        let needs_one = matches!(rvv.row.name(), "vmv.s.x" | "vfmv.s.f") && vl.is_some_and(is_positive);
        (vl.is_some() || reads_one).then_some(Self {
            vl: vl.filter(|_| !needs_one),
            needs_one,
            // Any width would do for a segment too, but LLVM's models of the cores time one by `vtype`.
            sew: Some(rvv.sew).filter(|_| !rvv.row.is(Trait::RatioOnly) || rvv.fields > 1),
            keeps_tail: rvv.has_dest && rvv.keeps_tail,
            keeps_masked: rvv.has_dest && rvv.masked && rvv.keeps_masked,
        })
    }

    fn is_met_by(&self, setting: Setting) -> bool {
        self.vl.is_none_or(|vl| vl == setting.vl)
            && (!self.needs_one || is_positive(setting.vl))
            && self.sew.is_none_or(|sew| sew == setting.sew)
            && setting.keeps_tail >= self.keeps_tail
            && setting.keeps_masked >= self.keeps_masked
    }
}

fn is_positive(vl: Vl) -> bool {
    matches!(vl.avl, Avl::Max | Avl::Fixed(1..))
}

/// Whether elements of this width fill a group of at most eight registers, and of at least an eighth of one.
fn exists(sew: u8, ratio: i8) -> bool {
    (sew.ilog2() as i8 - ratio).abs() <= 3
}

pub fn place(function: &mut Function, context: &Context) {
    let mut at_end = SecondaryMap::<Block, Option<Setting>>::new();
    for &block in context.cfg.rpo() {
        // It only guides the choice, so that data flow may find the block's first setting idle.
        let mut likely = context.cfg.predecessors(block).find_map(|source| at_end[source]);
        likely = likely.filter(|setting| context.is_ready(setting.vl.avl, block));
        let (old, mut code) = (std::mem::take(&mut function.blocks[block].insts), Vec::new());
        let (mut current, mut rounding) = (None, None);
        for (index, mut inst) in old.iter().cloned().enumerate() {
            let demand = Demand::of(&inst, context);
            if let Some((rvv, demand)) = inst.rvv().zip(demand) {
                if is_setting(&inst) || !current.is_some_and(|setting| demand.is_met_by(setting)) {
                    let next = function.blocks[block].successors().flat_map(|next| &function.blocks[next].insts);
                    let setting = choose(rvv, demand, likely, old[index + 1..].iter().chain(next), context);
                    // What was granted is live here anyway, and what was asked for may not be.
                    let named = avl(&inst).filter(|_| demand.vl.is_some()).unwrap_or(setting.vl.avl);
                    let made = configure(setting, Some(named));
                    match made.rvv().filter(|_| is_setting(&inst)) {
                        Some(made) => inst.imm = Imm::Vector(Rvv { row: rvv.row, length: rvv.length, ..made }),
                        None => code.push(made),
                    }
                    (current, likely) = (Some(setting), Some(setting));
                }
                if let Some(mode) =
                    rvv.rounding.filter(|&mode| rvv.row.is(Trait::RoundsFixed) && rounding.replace(mode) != Some(mode))
                {
                    code.push(Inst::new(
                        Opcode::Vector,
                        [],
                        Imm::Vector(Rvv { imm: mode as i8, ..Rvv::untyped("round") }),
                    ));
                }
                if !is_setting(&inst) {
                    inst.operands.truncate(inst.operands.len() - usize::from(rvv.length == Length::Operand));
                    inst.imm = Imm::Vector(Rvv { length: Length::Current, ..rvv });
                }
            }
            if forgets(&inst) {
                (current, likely, rounding) = (None, None, None);
            } else if let Some((setting, count)) = current.zip(inst.defs().next()).filter(|_| shortens(&inst)) {
                current = Some(Setting { vl: Vl { avl: Avl::Value(count), ..setting.vl }, ..setting });
                likely = current;
            }
            code.push(inst);
        }
        (function.blocks[block].insts, at_end[block]) = (code, likely);
    }
}

fn choose<'i>(
    rvv: Rvv,
    first: Demand,
    likely: Option<Setting>,
    following: impl Iterator<Item = &'i Inst>,
    context: &Context,
) -> Setting {
    let following = following.take(LOOKAHEAD).take_while(|inst| !forgets(inst) && !is_setting(inst));
    let demands: Vec<Demand> = following.filter_map(|inst| Demand::of(inst, context)).collect();
    if let Some(likely) = likely.filter(|&likely| first.vl.is_none() && first.is_met_by(likely)) {
        return likely;
    }
    // An instruction that cares little for the length takes that of its neighbours.
    let coming = demands.iter().find_map(|demand| demand.vl).filter(|vl| !matches!(vl.avl, Avl::Value(_)));
    let mut offers = coming.into_iter().chain(likely.map(|setting| setting.vl));
    let offer = offers.find(|&vl| exists(rvv.sew, vl.ratio) && (is_positive(vl) || !first.needs_one));
    let vl = first.vl.or(offer).unwrap_or(Vl { avl: Avl::Fixed(1), ratio: rvv.sew.ilog2() as i8 });

    let mut merged = first;
    for demand in demands {
        let sew = merged.sew.or(demand.sew).unwrap_or(rvv.sew);
        if !exists(sew, vl.ratio) || !demand.is_met_by(Setting { vl, sew, keeps_tail: true, keeps_masked: true }) {
            break;
        }
        merged.sew = merged.sew.or(demand.sew);
        merged.keeps_tail |= demand.keeps_tail;
        merged.keeps_masked |= demand.keeps_masked;
    }
    let Demand { sew, keeps_tail, keeps_masked, .. } = merged;
    let own = Setting { vl, sew: sew.unwrap_or(rvv.sew), keeps_tail, keeps_masked };
    likely.filter(|&likely| likely.vl == vl && merged.is_met_by(likely)).unwrap_or(own)
}
