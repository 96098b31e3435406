//! One function's assembly: its blocks in their final order, the jumps between them, and the tables that they use.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::debug::Unit;
use eggress_ir::machine::{Function, Imm, Inst, Origin};
use eggress_ir::target::{Class, Opcode};
use eggress_ir::{Block, ENTRY, Header, Landing, Objective, Symbol};

use super::cfi::Cfi;
use super::code::{Code, Label, share_branch};
use super::exceptions::{self, Site};
use super::flow::{self, Flow};
use super::lines::{Lines, Scope};
use super::relax::{Exit, Form, Transfer, exits};
use super::section::{Kind, Owner};
use super::size::least_bytes;
use super::tails::Merged;
use super::text::put;
use super::{names, order, tails, vector};
use crate::Options;
use crate::registers::{Liveness, register, scavenge};

/// One function's part of the [module's assembly](super::module_assembly).
pub struct FunctionAssembly {
    /// The function's assembly.
    pub text: Vec<u8>,
    /// Empty unless the function has source locations.
    pub(super) scopes: Vec<Scope>,
}

/// The assembly of a framed function. `index` keeps its labels apart from those of the module's other functions,
/// and `debug` is the module's.
pub fn function_assembly(
    header: &Header,
    function: &Function,
    index: usize,
    debug: Option<&Unit>,
    options: &Options,
) -> FunctionAssembly {
    let (flow, order, merged) = arrange(function, options);
    let cfg = Cfg::new(&flow);
    let lines = debug.and_then(|unit| Lines::new(unit, &header.locations, &flow, &cfg, merged, index));
    let is_described = !header.attributes.no_unwind_table || header.unwinding.is_some() || lines.is_some();
    let mut writer = Writer {
        code: Code::new(function.target, index, flow.len()),
        cfi: Cfi::new(&flow, &cfg, is_described),
        exits: exits(function.target, &flow, &order),
        labels: flow::labels(&flow, &order, &header.labels),
        lines,
        liveness: None,
        flow: &flow,
        cfg,
        objective: options.objective,
        comments: options.comments,
        sites: Vec::new(),
    };
    let Header { symbol, placement, .. } = header;
    let scopes = writer.function(
        header,
        Owner { symbol, placement, number: index, is_apart: options.function_sections },
        &order,
    );
    for symbol in vector::variant_symbols(header, function).collect::<BTreeSet<_>>() {
        writer.code.text.raw("\t.variant_cc\t").symbol(symbol).end();
    }
    FunctionAssembly { text: writer.code.text.0, scopes }
}

fn arrange<'a>(function: &'a Function, options: &Options) -> (Flow<'a>, Vec<Block>, Merged) {
    let mut flow = flow::new(function);
    if flow.len() == 1 {
        return (flow, vec![ENTRY], Merged::default());
    }
    flow::thread_jumps(&mut flow);
    let cfg = Cfg::new(&flow);
    let mut frequency = frequencies(&flow, &cfg, &Loops::new(&cfg));
    let merged = tails::share_tails(&mut flow, &cfg, &mut frequency, options);
    flow::thread_jumps(&mut flow);
    let mut order = order::order_blocks(&flow, &Cfg::new(&flow), &frequency, options);
    tails::copy_tails(function.target, &mut flow, &mut order, &frequency, options);
    (flow, order, merged)
}

struct Writer<'a> {
    flow: &'a Flow<'a>,
    cfg: Cfg,
    objective: Objective,
    comments: bool,
    exits: SecondaryMap<Block, Exit>,
    /// Computed for the first far jump.
    liveness: Option<Liveness>,
    code: Code,
    cfi: Cfi,
    lines: Option<Lines<'a>>,
    /// Empty if the function has no landing pad.
    sites: Vec<Site<'a>>,
    /// The symbols that stand at each block's start.
    labels: SecondaryMap<Block, Vec<&'a Symbol>>,
}

impl<'a> Writer<'a> {
    fn function(&mut self, header: &Header, owner: Owner, order: &[Block]) -> Vec<Scope> {
        let (Header { symbol, placement, attributes, .. }, target) = (header, self.code.target);
        let (start, end, table) = (self.code.block_label(ENTRY), self.code.new_label(), self.code.new_label());
        let invokes = order.iter().any(|&block| self.flow[block].terminator().opcode == Opcode::Invoke);
        let unwinding = header.unwinding.as_ref().filter(|_| invokes);
        let text = &mut self.code.text;
        text.end();
        owner.open(text, Kind::Code);
        // Callers read the prefix as words.
        let least_align = if attributes.prefix.is_empty() { least_bytes(target) } else { 4 };
        names::define(text, symbol, "function", placement.align.unwrap_or(1).max(least_align), &attributes.prefix);
        put!(text, "{start}:");
        if let Some(lines) = &mut self.lines {
            lines.start(text);
        }
        self.cfi.bound("start", text);
        if let Some(unwinding) = unwinding {
            exceptions::announce(text, unwinding, table);
            self.sites.push(Site { start, handler: None });
        }
        order.iter().for_each(|&block| self.block(block));

        let text = &mut self.code.text;
        let scopes = self.lines.take().map_or_else(Vec::new, |lines| lines.finish(text));
        put!(text, "{end}:");
        self.cfi.bound("end", text);
        names::set_size(text, symbol, format_args!("{end}-{start}"));
        if let Some(unwinding) = unwinding {
            exceptions::write_table(text, owner, target, unwinding, table, &self.sites, end);
        }
        self.code.write_tables(owner);
        scopes
    }

    fn block(&mut self, block: Block) {
        let data = &self.flow[block];
        if block != ENTRY {
            put!(self.code.text, "{}:", self.code.block_label(block));
        }
        self.labels[block].iter().for_each(|label| self.code.text.symbol(label).raw(":").end());
        self.cfi.enter(block, &mut self.code.text);
        if let Some(lines) = &mut self.lines {
            lines.enter(block, &data.insts);
        }
        for run in data.body().chunk_by(|a, b| share_branch(a, b)) {
            self.cfi.step(run[0], &mut self.code.text);
            for (index, inst) in run.iter().enumerate() {
                self.locate(inst, index == 0 && inst.opcode != Opcode::Label);
            }
            match run {
                [call] if call.opcode == Opcode::Call => {
                    self.unwind_to(None);
                    self.code.inst(call);
                }
                [inst] if self.comments && inst.origin != Origin::Program => {
                    self.code.inst(inst);
                    self.code.text.comment(inst.origin.name());
                }
                [inst] => self.code.inst(inst),
                selects => self.code.selects(selects),
            }
        }
        self.cfi.flush(&mut self.code.text);
        let (inst, Exit { branch, jump }) = (*data.terminator(), self.exits[block]);
        // Even a function that can never run needs an address of its own.
        let is_bare = inst.opcode == Opcode::Unreachable && data.body().iter().all(|inst| inst.opcode == Opcode::Label);
        self.locate(inst, is_bare || jump.is_some() || !matches!(inst.opcode, Opcode::J | Opcode::Unreachable));
        match (inst.opcode, &inst.imm) {
            (Opcode::Ret, _) => put!(self.code.text, "\tret"),
            _ if is_bare => put!(self.code.text, "\tunimp"),
            (Opcode::JumpIndirect, _) => put!(self.code.text, "\tjr\t{}", register(&inst.operands[0])),
            (_, Imm::Call(site)) => {
                if let Some(landing) = &site.landing {
                    self.unwind_to(Some((self.code.block_label(data.edges[1].target), landing)));
                }
                self.code.call(inst, site);
            }
            (_, Imm::Asm(asm)) => self.code.inline_asm(inst, asm, &data.edges),
            (_, Imm::Table(edges)) => {
                let targets =
                    edges.iter().map(|&edge| self.code.block_label(data.edges[edge as usize].target)).collect();
                self.code.jump_table(inst, targets, self.objective);
            }
            _ => {}
        }

        if let Some((cond, Transfer { target, form })) = branch {
            let (a, b) = (register(&inst.operands[0]), register(&inst.operands[1]));
            if form == Form::Branch {
                self.code.branch(cond, a, b, self.code.block_label(target));
            } else {
                let skip = self.code.new_label();
                self.code.branch(cond.inverse(), a, b, skip);
                self.jump(Transfer { target, form });
                put!(self.code.text, "{skip}:");
            }
        }
        if let Some(jump) = jump {
            self.jump(jump);
        }
    }

    fn locate(&mut self, inst: &Inst, has_code: bool) {
        if let Some(lines) = &mut self.lines {
            lines.step(inst, has_code, &mut self.code.text);
        }
    }

    /// Starts a new call site, unless the present one already has this handler.
    fn unwind_to(&mut self, handler: Option<(Label, &'a Landing)>) {
        if self.sites.last().is_some_and(|site| site.handler != handler) {
            self.sites.push(Site { start: self.code.label_here(), handler });
        }
    }

    fn jump(&mut self, Transfer { target, form }: Transfer) {
        let label = self.code.block_label(target);
        let scratch = (form == Form::Far).then(|| {
            let liveness = self.liveness.get_or_insert_with(|| Liveness::new(self.flow, &self.cfg));
            scavenge(self.code.target, Class::Int, liveness.at_start(target))
        });
        // Only a function that was thought small lacks a free register; the assembler then checks the distance.
        match scratch.flatten() {
            Some(scratch) => put!(self.code.text, "\tjump\t{label}, {scratch}"),
            None => put!(self.code.text, "\tj\t{label}"),
        }
    }
}
