//! What each instruction asks of the vector file, and which pieces are live across it.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Constraint, Function, Imm, Inst, Role};
use eggress_ir::rvv::{Kind, Rvv, Trait};
use eggress_ir::target::{Class, Opcode, RegSet};
use eggress_ir::{Block, Edge};

use super::pieces::{Parts, Piece, Pieces, is_view, ties};
use super::{Units, span, starts_within, units_of};

/// A vector operand, or a definition together with the use that is tied to it.
#[derive(Clone)]
pub struct Need {
    pub operand: usize,
    pub tied: Option<usize>,
    pub class: Class,
    /// The registers at which it may start.
    pub starts: Units,
    pub reads: Option<Parts>,
    pub writes: Option<Parts>,
    /// The width of its elements. One register cannot be read at two widths.
    bits: u32,
    /// A use that no definition may overlap, or a definition that may overlap no use.
    pub apart: bool,
    /// For such a use: how many registers into the result it may start all the same.
    pub overlap: Option<u8>,
}

impl Need {
    /// Whether it can start at one register while another need of the step starts at another.
    pub fn goes_with(&self, start: u8, other: &Need, there: u8) -> bool {
        let lies_in = |source: &Need, at: u8, result: &Need, first: u8| {
            result.writes.is_some() && source.overlap.is_some_and(|offset| at == first + offset)
        };
        span(start, self.class.units()) & span(there, other.class.units()) == 0
            || self.may_overlap(other)
            || lies_in(self, start, other, there)
            || lies_in(other, there, self, start)
    }

    /// Whether the two may share registers in any way.
    pub fn may_overlap(&self, other: &Need) -> bool {
        let alike = self.bits == other.bits || self.reads.is_none() || other.reads.is_none();
        match (&self.writes, &other.writes) {
            (Some(_), Some(_)) => false,
            (None, None) => alike,
            _ => alike && !self.apart && !other.apart,
        }
    }

    /// Its registers, if it has no choice.
    pub fn fixed(&self) -> Units {
        if self.starts.count_ones() == 1 { span(self.starts.trailing_zeros() as u8, self.class.units()) } else { 0 }
    }

    pub fn read(&self) -> impl Iterator<Item = Piece> + '_ {
        self.reads.iter().flatten().map(|part| part.1)
    }

    pub fn written(&self) -> impl Iterator<Item = Piece> + '_ {
        self.writes.iter().flatten().map(|part| part.1)
    }
}

/// At most `room` registers may go to the live pieces that stay in registers across a step, not counting `exempt`.
#[derive(Clone)]
pub struct Capacity {
    pub room: u32,
    pub exempt: BTreeSet<Piece>,
}

/// An instruction that touches vector registers.
#[derive(Clone)]
pub struct Step {
    pub index: usize,
    pub opcode: Opcode,
    /// The hardest to place comes first.
    pub needs: Vec<Need>,
    pub clobbers: Units,
    /// The limits that its live pieces exceed.
    pub limits: Vec<Capacity>,
    /// Live both before and after it, in order.
    pub live: Vec<Piece>,
}

impl Step {
    pub fn read(&self) -> BTreeSet<Piece> {
        self.needs.iter().flat_map(Need::read).collect()
    }

    pub fn written(&self) -> impl Iterator<Item = Piece> + '_ {
        self.needs.iter().flat_map(Need::written)
    }

    pub fn is_live(&self, piece: Piece) -> bool {
        self.live.binary_search(&piece).is_ok()
    }

    /// One limit each for the moment before the instruction, the moment after it, the time between, and its clobbers.
    fn exceeded_limits(&self, pieces: &Pieces, file: Units) -> Vec<Capacity> {
        let registers = self.needs.iter().fold(file, |file, need| file | need.fixed()).count_ones();
        let beside = |exempt: BTreeSet<Piece>, others: u32| Capacity {
            room: registers.saturating_sub(pieces.total(exempt.iter().copied()) + others),
            exempt,
        };
        let written = pieces.total(self.written());
        let apart = || self.needs.iter().filter(|need| need.apart && need.writes.is_none());
        let overlaps = apart().filter(|need| need.overlap.is_some()).map(|need| pieces.total(need.read()).min(written));
        let shared = overlaps.max().unwrap_or(0);
        let mut all = vec![
            beside(self.read(), 0),
            beside(apart().flat_map(Need::read).collect(), written - shared),
            Capacity { room: (file & !self.clobbers).count_ones(), exempt: BTreeSet::new() },
        ];
        all.extend((shared > 0).then(|| beside(BTreeSet::new(), written)));
        all.retain(|limit| {
            pieces.total(self.live.iter().copied().filter(|piece| !limit.exempt.contains(piece))) > limit.room
        });
        all
    }

    fn new(function: &Function, pieces: &Pieces, file: Units, index: usize, inst: &Inst) -> Option<Self> {
        let clobbers = match (&inst.imm, inst.opcode) {
            (_, Opcode::Tail) => 0,
            (Imm::Call(site), Opcode::Call) if site.vector_cc => !units_of(RegSet::VECTORS_KEPT),
            // An unwinder restores no vector register.
            (Imm::Call(_), _) => Units::MAX,
            _ => units_of(inst.clobbers),
        };
        // Inline assembly may use an operand under a mask of its own.
        let free = if inst.rvv().is_some() { file } else { file & !clobbers & !1 };
        let need = |operand: usize| Need::new(function, pieces, free, inst, operand);
        let is_tied = |operand: &usize| ties(inst).any(|tie| tie.1 == *operand);
        let mut needs: Vec<Need> = (0..inst.operands.len()).filter(|index| !is_tied(index)).filter_map(need).collect();
        for (def, tied) in ties(inst) {
            if let Some((def, tied)) = needs.iter_mut().find(|need| need.operand == def).zip(need(tied)) {
                (def.tied, def.reads) = (Some(tied.operand), tied.reads);
            }
        }
        needs.sort_by_key(|need| (need.starts.count_ones() > 1, 8 - need.class.units()));
        let step = Self { index, opcode: inst.opcode, needs, clobbers, limits: Vec::new(), live: Vec::new() };
        (!is_view(inst) && (clobbers != 0 || !step.needs.is_empty())).then_some(step)
    }
}

impl Need {
    fn new(function: &Function, pieces: &Pieces, free: Units, inst: &Inst, index: usize) -> Option<Self> {
        let operand = inst.operands[index];
        let class = function.values[operand.value?];
        let (group, parts) = (class.group()?, Some(pieces.of[operand.value?].clone()));
        let (reads, writes) = if operand.is_def() { (None, parts) } else { (parts, None) };
        let starts = match operand.constraint {
            Constraint::Fixed(reg) => 1 << reg.number(),
            _ => starts_within(free, group.units(), group.size()),
        };
        let apart = operand.role == Role::EarlyDef;
        let mut need = Self { operand: index, tied: None, class, starts, reads, writes, bits: 0, apart, overlap: None };
        if let Some(rvv) = inst.rvv() {
            need.follow_row(rvv, index.checked_sub(inst.operands.iter().filter(|other| other.is_def()).count()));
        }
        Some(need)
    }

    /// `position` counts among the uses.
    fn follow_row(&mut self, rvv: Rvv, position: Option<usize>) {
        let (kinds, result) = (rvv.operands(), rvv.row.info().result);
        let Some(kind) = position.map_or(result, |position| kinds.iter().nth(position)) else { return };
        self.bits = rvv.element_bits(kind).unwrap_or(0);
        let Some(position) = position else { return };
        let is_mask = rvv.masked && position == usize::from(rvv.has_dest) + kinds.sources.len();
        if is_mask || kind == Kind::Carry {
            self.starts = 1;
        }
        self.overlap = rvv.overlap(kind);
        let alike = result.and_then(|result| rvv.element_bits(result)) == Some(self.bits);
        let reduces = matches!(result, Some(Kind::First(_))) && !rvv.has_dest;
        self.apart =
            result.is_some_and(Kind::is_vector) && (rvv.row.is(Trait::Apart) || rvv.fields > 1 || !(alike || reduces));
    }
}

pub struct Steps {
    pub of: SecondaryMap<Block, Vec<Step>>,
    /// With the pieces of the block's own parameters.
    pub live_in: SecondaryMap<Block, BTreeSet<Piece>>,
}

impl Steps {
    pub fn new(function: &Function, cfg: &Cfg, pieces: &Pieces, file: Units) -> Self {
        let mut steps = Self { of: SecondaryMap::new(), live_in: SecondaryMap::new() };
        for (block, data) in &function.blocks {
            let insts = data.insts.iter().enumerate();
            steps.of[block] =
                insts.filter_map(|(index, inst)| Step::new(function, pieces, file, index, inst)).collect();
        }
        let mut pending: BTreeSet<usize> = (0..cfg.rpo().len()).collect();
        while let Some(block) = pending.pop_last().map(|position| cfg.rpo()[position]) {
            let carried = function.blocks[block].edges.iter().flat_map(|edge| steps.carried(function, pieces, edge));
            let mut live: BTreeSet<Piece> = carried.filter_map(|(source, _)| source).collect();
            for step in steps.of[block].iter_mut().rev() {
                step.written().for_each(|piece| _ = live.remove(&piece));
                step.live = live.iter().copied().collect();
                live.extend(step.read());
            }
            if std::mem::replace(&mut steps.live_in[block], live).len() != steps.live_in[block].len() {
                pending.extend(cfg.predecessors(block).map(|source| cfg.rpo_index(source)));
            }
        }
        steps.of.values_mut().flatten().for_each(|step| step.limits = step.exceeded_limits(pieces, file));
        steps
    }

    /// Each piece that is live at an edge's target, after the piece that the edge gives it. An undefined one has none.
    pub fn carried(&self, function: &Function, pieces: &Pieces, edge: &Edge) -> Vec<(Option<Piece>, Piece)> {
        let mut carried: Vec<_> = self.live_in[edge.target].iter().map(|&piece| (Some(piece), piece)).collect();
        for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
            for &(at, piece) in &pieces.of[param] {
                if let Ok(position) = carried.binary_search_by_key(&piece, |pair| pair.1) {
                    carried[position].0 = pieces.of[arg].iter().find(|part| part.0 == at).map(|part| part.1);
                }
            }
        }
        carried
    }
}
