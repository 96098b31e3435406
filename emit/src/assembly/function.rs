//! One function's assembly: its blocks in their final order, the jumps between them, and the tables that they use.

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::{Cfg, Loops, frequencies};
use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::target::{Class, Opcode, Reg, Target};
use eggress_ir::{Block, ENTRY, Header, Landing, Objective};

use super::cfi::Cfi;
use super::code::{Code, Label, share_branch};
use super::exceptions::{self, Site};
use super::flow::{self, Flow};
use super::relax::{Exit, Form, Transfer, exits};
use super::section::{self, Kind};
use super::text::put;
use super::{names, order, tails};
use crate::Options;
use crate::registers::{Liveness, register, scavenge};

/// The assembly of a framed function. `index` keeps its labels apart from those of the module's other functions.
pub fn function_assembly(header: &Header, function: &Function, index: usize, options: &Options) -> Vec<u8> {
    let (flow, order) = arrange(function, options);
    let cfg = Cfg::new(&flow);
    let mut writer = Writer {
        target: function.target,
        code: Code::new(index, flow.len()),
        cfi: Cfi::new(&flow, &cfg),
        exits: exits(&flow, &order),
        liveness: None,
        flow: &flow,
        cfg,
        objective: options.objective,
        sites: Vec::new(),
        tables: Vec::new(),
    };
    writer.function(header, &order);
    writer.code.text.0
}

fn arrange<'a>(function: &'a Function, options: &Options) -> (Flow<'a>, Vec<Block>) {
    let mut flow = flow::new(function);
    if flow.len() == 1 {
        return (flow, vec![ENTRY]);
    }
    flow::thread_jumps(&mut flow);
    let cfg = Cfg::new(&flow);
    let mut frequency = frequencies(&flow, &cfg, &Loops::new(&cfg));
    tails::share_tails(&mut flow, &cfg, &mut frequency, options);
    flow::thread_jumps(&mut flow);
    let mut order = order::order_blocks(&flow, &Cfg::new(&flow), &frequency, options);
    tails::copy_tails(&mut flow, &mut order, &frequency, options);
    (flow, order)
}

struct Writer<'a> {
    target: Target,
    flow: &'a Flow<'a>,
    cfg: Cfg,
    objective: Objective,
    exits: SecondaryMap<Block, Exit>,
    /// Computed for the first far jump.
    liveness: Option<Liveness>,
    code: Code,
    cfi: Cfi,
    /// Empty if the function has no landing pad.
    sites: Vec<Site<'a>>,
    /// Each jump table with its targets.
    tables: Vec<(Label, Vec<Label>)>,
}

impl<'a> Writer<'a> {
    fn function(&mut self, header: &Header, order: &[Block]) {
        let Header { symbol, placement, .. } = header;
        let (start, end, table) = (self.code.block_label(ENTRY), self.code.new_label(), self.code.new_label());
        let invokes = order.iter().any(|&block| self.flow[block].terminator().opcode == Opcode::Invoke);
        let unwinding = header.unwinding.as_ref().filter(|_| invokes);
        let text = &mut self.code.text;
        text.end();
        section::open(text, Kind::Code, placement, symbol);
        names::define(text, symbol, "function", placement.align.unwrap_or(2).max(2));
        put!(text, "{start}:\n\t.cfi_startproc");
        if let Some(unwinding) = unwinding {
            exceptions::announce(text, unwinding, table);
            self.sites.push(Site { start, handler: None });
        }
        order.iter().for_each(|&block| self.block(block));

        let text = &mut self.code.text;
        put!(text, "{end}:\n\t.cfi_endproc");
        names::set_size(text, symbol, format_args!("{end}-{start}"));
        if let Some(unwinding) = unwinding {
            exceptions::write_table(text, header, unwinding, table, &self.sites, end);
        }
        self.constants(header);
    }

    fn block(&mut self, block: Block) {
        let data = &self.flow[block];
        if block != ENTRY {
            put!(self.code.text, "{}:", self.code.block_label(block));
        }
        self.cfi.enter(block, &mut self.code.text);
        for run in data.body().chunk_by(|a, b| share_branch(a, b)) {
            self.cfi.step(run[0], &mut self.code.text);
            match run {
                [call] if call.opcode == Opcode::Call => {
                    self.unwind_to(None);
                    self.code.inst(call);
                }
                [inst] => self.code.inst(inst),
                selects => self.code.selects(selects),
            }
        }
        self.cfi.flush(&mut self.code.text);
        let inst = *data.terminator();
        match (inst.opcode, &inst.imm) {
            (Opcode::Ret, _) => put!(self.code.text, "\tret"),
            // Even a function that can never run needs an address of its own.
            (Opcode::Unreachable, _) if data.insts.len() == 1 => put!(self.code.text, "\tunimp"),
            (_, Imm::Call(site)) => {
                if let Some(landing) = &site.landing {
                    self.unwind_to(Some((self.code.block_label(data.edges[1].target), landing)));
                }
                self.code.call(inst, site);
            }
            (_, Imm::Asm(asm)) => self.code.inline_asm(inst, asm, &data.edges),
            (_, Imm::Table(edges)) => self.jump_table(inst, edges.iter().map(|&edge| data.edges[edge as usize].target)),
            _ => {}
        }
        let Exit { branch, jump } = self.exits[block];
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
            scavenge(self.target, Class::Int, liveness.at_start(target))
        });
        // Only a function that was thought small lacks a free register; the assembler then checks the distance.
        match scratch.flatten() {
            Some(scratch) => put!(self.code.text, "\tjump\t{label}, {scratch}"),
            None => put!(self.code.text, "\tj\t{label}"),
        }
    }

    fn jump_table(&mut self, inst: &Inst, targets: impl Iterator<Item = Block>) {
        let [base, entry, index] = [0, 1, 2].map(|operand| register(&inst.operands[operand]));
        // Processors take a jump through ra or t0 for a return.
        let target = if matches!(entry, Reg::RA | Reg::T0) { base } else { entry };
        let (table, high) = (self.code.new_label(), self.code.new_label());
        let text = &mut self.code.text;
        if self.objective == Objective::Size {
            put!(text, "\tlla\t{base}, {table}\n\tslli\t{entry}, {index}, 2\n\tadd\t{entry}, {entry}, {base}");
            put!(text, "\tlw\t{entry}, 0({entry})\n\tadd\t{target}, {entry}, {base}");
        } else {
            // The load adds the low half of the table's address. Were the linker to make that gp-relative, it would
            // lose the index.
            put!(text, "\t.option\tpush\n\t.option\tnorelax\n{high}:\n\tauipc\t{base}, %pcrel_hi({table})");
            put!(text, "\tslli\t{entry}, {index}, 3\n\tadd\t{entry}, {entry}, {base}");
            put!(text, "\tld\t{target}, %pcrel_lo({high})({entry})\n\t.option\tpop");
        }
        put!(text, "\tjr\t{target}");
        self.tables.push((table, targets.map(|target| self.code.block_label(target)).collect()));
    }

    /// The jump tables and the constant pool. For size, a table holds distances; for speed, addresses.
    fn constants(&mut self, header: &Header) {
        let text = &mut self.code.text;
        let (kind, bytes) = if self.objective == Objective::Size { (Kind::Constant, 4) } else { (Kind::Relocated, 8) };
        for (table, targets) in &self.tables {
            section::open_beside(text, kind, &header.placement, &header.symbol);
            text.align(bytes);
            put!(text, "{table}:");
            for target in targets {
                match self.objective {
                    Objective::Size => put!(text, "\t.word\t{target}-{table}"),
                    Objective::Speed => put!(text, "\t.quad\t{target}"),
                }
            }
        }
        if !self.code.pool.is_empty() {
            section::open_shared(text, Kind::Pool(8));
            text.align(8);
            self.code.pool.iter().for_each(|(bits, label)| put!(text, "{label}:\n\t.quad\t{bits:#x}"));
        }
    }
}
