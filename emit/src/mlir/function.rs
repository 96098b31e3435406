//! One function as a `riscv_func.func`.

use eggress_ir::analysis::Cfg;
use eggress_ir::machine::{Constraint, Function, Imm, Inst};
use eggress_ir::target::{Class, Effect, Extension, Opcode, Reg, RegSet, Rounding, Syntax, Xlen};
use eggress_ir::{AsmPiece, Block, ENTRY, Header, InlineAsm, Linkage, Symbol, XdslInstruction};
use hashbrown::HashMap;

use super::{Result, directive, inexpressible, quoted};

/// xDSL's `riscv_func.call` has no more operands and results than these.
const CALL_ARGUMENTS: usize = 8;
const CALL_RESULTS: usize = 2;

fn registers(inst: &Inst, defined: bool) -> Vec<Reg> {
    inst.operands.iter().filter(|operand| operand.is_def() == defined).filter_map(|operand| operand.reg).collect()
}

fn label(block: Block) -> String {
    format!("^bb{}", block.as_u32())
}

fn ty(reg: Reg) -> String {
    format!("!riscv.{}<{reg}>", if reg.class() == Class::Int { "reg" } else { "freg" })
}

fn list<T>(items: &[T], show: impl Fn(&T) -> String) -> String {
    items.iter().map(show).collect::<Vec<_>>().join(", ")
}

fn types(regs: &[Reg]) -> String {
    format!("({})", list(regs, |&reg| ty(reg)))
}

/// xDSL prints names into assembly as they are, so only plain ones will do.
fn plain_name(symbol: &Symbol) -> Result<String> {
    let name = symbol.to_string();
    let plain = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c));
    if plain { Ok(name) } else { Err(inexpressible(&format!("the name `{}`", name.escape_debug()))) }
}

/// `rv32` has the operations of `rv64` that the machine has, with narrower immediates.
fn spelling(mnemonic: &str, xlen: Xlen) -> Option<XdslInstruction> {
    let found = XdslInstruction::find(mnemonic)?;
    Some(match (xlen, found.dialect, found.immediate) {
        (Xlen::Rv32, "rv64", Some("i64")) => XdslInstruction { dialect: "rv32", immediate: Some("i32"), ..found },
        (Xlen::Rv32, "rv64", Some("ui6")) => XdslInstruction { dialect: "rv32", immediate: Some("ui5"), ..found },
        _ => found,
    })
}

/// The registers that each block needs from its predecessors. Reserved ones are fetched where they are used.
fn live_in(function: &Function, cfg: &Cfg) -> HashMap<Block, RegSet> {
    let mut live: HashMap<_, _> = cfg.rpo().iter().map(|&block| (block, RegSet::EMPTY)).collect();
    let mut pending = cfg.rpo().to_vec();
    while let Some(block) = pending.pop() {
        let data = &function.blocks[block];
        let after = data.successors().fold(RegSet::EMPTY, |after, next| after | live[&next]);
        let before = data.insts.iter().rev().fold(after, |live, inst| {
            let [defs, uses] = [true, false].map(|defined| registers(inst, defined).into_iter().collect::<RegSet>());
            (live - defs - inst.clobbers) | (uses & RegSet::ALLOCATABLE)
        });
        if live.insert(block, before) != Some(before) {
            pending.extend(cfg.predecessors(block));
        }
    }
    live
}

struct Writer<'f> {
    function: &'f Function,
    name: String,
    live_in: HashMap<Block, RegSet>,
    /// The number of the value that each register holds.
    holds: HashMap<Reg, usize>,
    values: usize,
    text: String,
}

pub fn write(header: &Header, function: &Function) -> Result<String> {
    let mut operands = function.insts().flat_map(|inst| &inst.operands).filter_map(|operand| operand.reg);
    if operands.any(|reg| reg.class().group().is_some()) || function.insts().any(|inst| inst.rvv().is_some()) {
        return Err(inexpressible("vectors"));
    }
    let cfg = Cfg::new(&function.blocks);
    let (name, live_in) = (plain_name(&header.symbol)?, live_in(function, &cfg));
    let mut writer = Writer { function, name, live_in, holds: HashMap::new(), values: 0, text: String::new() };
    let signature = |opcode, defined| {
        function.insts().find(|inst| inst.opcode == opcode).map_or(Vec::new(), |inst| registers(inst, defined))
    };
    let (params, results) = (signature(Opcode::Receive, true), signature(Opcode::Ret, false));
    let order: Vec<_> = cfg.rpo().iter().copied().filter(|&block| writer.destination(block) == block).collect();
    for (position, &block) in order.iter().enumerate() {
        let params = if block == ENTRY { params.clone() } else { writer.live_in[&block].iter().collect() };
        writer.start_block(&label(block), &params);
        if block != ENTRY {
            writer.line(&directive(&format!(".L{}.{}:", writer.name, block.as_u32())));
        }
        function.blocks[block].body().iter().try_for_each(|inst| writer.inst(inst))?;
        writer.terminator(block, order.get(position + 1).copied())?;
    }
    let visibility = match header.symbol.linkage {
        Linkage::Internal | Linkage::Private => "private",
        _ => "public",
    };
    Ok(format!(
        "  \"riscv_func.func\"() ({{\n{}  }}) {{sym_name = \"{}\", function_type = {} -> {}, \
         sym_visibility = \"{visibility}\", p2align = {} : i8}} : () -> ()\n",
        writer.text,
        writer.name,
        types(&params),
        types(&results),
        header.placement.align.unwrap_or(1).max(if function.target.has(Extension::C) { 2 } else { 4 }).ilog2(),
    ))
}

impl Writer<'_> {
    /// Where an edge to `block` really leads: past it, if it does nothing but jump to a block that does more.
    fn destination(&self, block: Block) -> Block {
        let blocks = &self.function.blocks;
        let only_jumps = |block: Block| block != ENTRY && blocks[block].insts[0].opcode == Opcode::J;
        blocks[block].successors().next().filter(|&next| only_jumps(block) && !only_jumps(next)).unwrap_or(block)
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("    {line}\n");
    }

    fn define(&mut self, reg: Reg) -> String {
        self.values += 1;
        self.holds.insert(reg, self.values);
        format!("%{}", self.values)
    }

    fn start_block(&mut self, label: &str, params: &[Reg]) {
        self.holds.clear();
        let params: Vec<_> = params.iter().map(|&reg| format!("{}: {}", self.define(reg), ty(reg))).collect();
        self.text += &format!("  {label}({}):\n", params.join(", "));
    }

    fn fetch(&mut self, reg: Reg) {
        let name = match reg.class() {
            Class::Int => format!("{}.get_register", self.function.target.xlen()),
            _ => "riscv.get_float_register".into(),
        };
        self.operation(&name, &[reg], &[], "");
    }

    /// `extra` is the successors and the attributes.
    fn operation(&mut self, name: &str, defs: &[Reg], uses: &[Reg], extra: &str) {
        for &reg in uses {
            if !self.holds.contains_key(&reg) {
                self.fetch(reg);
            }
        }
        let operands = list(uses, |reg| format!("%{}", self.holds[reg]));
        let results: Vec<_> = defs.iter().map(|&reg| self.define(reg)).collect();
        let assignment = if results.is_empty() { String::new() } else { format!("{} = ", results.join(", ")) };
        self.line(&format!("{assignment}\"{name}\"({operands}){extra} : {} -> {}", types(uses), types(defs)));
    }

    /// An instruction by its mnemonic, with its operands in xDSL's order. Says whether xDSL has a form for it.
    fn instruction(&mut self, mnemonic: &str, defs: &[Reg], uses: &[Reg], immediate: Option<i64>) -> bool {
        match (spelling(mnemonic, self.function.target.xlen()), immediate) {
            // `slli.uw` takes amounts that its type does not.
            (Some(XdslInstruction { immediate: Some("ui5"), .. }), Some(32..)) => return false,
            (Some(XdslInstruction { dialect, immediate: Some(ty), .. }), Some(value)) => {
                self.operation(
                    &format!("{dialect}.{mnemonic}"),
                    defs,
                    uses,
                    &format!(" {{immediate = {value} : {ty}}}"),
                );
            }
            (Some(XdslInstruction { dialect, immediate: None, .. }), None) => {
                self.operation(&format!("{dialect}.{mnemonic}"), defs, uses, "");
            }
            (None, None) => {
                let name = format!(" {{instruction_name = {}}}", quoted(mnemonic));
                self.operation("riscv.custom_assembly_instruction", defs, uses, &name);
            }
            _ => return false,
        }
        true
    }

    /// A line of assembly that xDSL has no operation for. What it defines is fetched afresh.
    fn verbatim(&mut self, line: &str, defs: &[Reg]) {
        self.line(&directive(line));
        self.holds.retain(|reg, _| !defs.contains(reg));
    }

    fn inst(&mut self, inst: &Inst) -> Result<()> {
        let (opcode, defs, mut uses) = (inst.opcode, registers(inst, true), registers(inst, false));
        let all = [&defs[..], &uses[..]].concat();
        let operands = list(&all, Reg::to_string);
        if opcode.info().effect == Effect::Store {
            uses.reverse();
        }
        // xDSL prints byte and halfword accesses as `lb a0, a1, 0`, which no assembler takes.
        let misprinted = matches!(opcode.access_bytes(), Some(1 | 2));
        match (opcode.info().syntax, &inst.imm) {
            _ if opcode == Opcode::Receive => {}
            (Syntax::Regs, _) | (_, Imm::Rounding(Rounding::Dynamic)) => {
                self.instruction(opcode.name(), &defs, &uses, None);
            }
            (_, Imm::Rounding(mode)) => self.verbatim(&format!("{opcode} {operands}, {mode}"), &defs),
            (_, &Imm::Int(value)) if !misprinted && self.instruction(opcode.name(), &defs, &uses, Some(value)) => {}
            (Syntax::Imm, Imm::Int(value)) => self.verbatim(&format!("{opcode} {operands}, {value}"), &defs),
            (Syntax::Memory, Imm::Int(offset)) => {
                self.verbatim(&format!("{opcode} {}, {offset}({})", all[0], all[1]), &defs);
            }
            (_, Imm::Symbol(symbol, offset)) if matches!(opcode, Opcode::Lla | Opcode::LaGot) => {
                let mnemonic = if opcode == Opcode::Lla { "lla" } else { "la" };
                self.verbatim(&format!("{mnemonic} {operands}, {}{offset:+}", plain_name(symbol)?), &defs);
            }
            (_, Imm::Call(site)) => match &site.callee {
                Some(callee) if uses.len() <= CALL_ARGUMENTS && defs.len() <= CALL_RESULTS => {
                    self.operation("riscv_func.call", &defs, &uses, &format!(" {{callee = @{}}}", plain_name(callee)?));
                }
                Some(callee) => self.verbatim(&format!("call {}", plain_name(callee)?), &defs),
                None => self.verbatim(&format!("jalr {}", all[all.len() - 1]), &defs),
            },
            (_, Imm::Asm(asm)) => self.inline_asm(inst, asm, &defs, &uses)?,
            _ => return Err(self.lacks(inst)),
        }
        Ok(())
    }

    fn lacks(&self, inst: &Inst) -> crate::Error {
        inexpressible(&format!("`{inst}` in @{}", self.name))
    }

    /// The reader makes inline assembly of the operations that have no opcode. This turns those back.
    fn inline_asm(&mut self, inst: &Inst, asm: &InlineAsm, defs: &[Reg], uses: &[Reg]) -> Result<()> {
        let all = [defs, uses].concat();
        let piece = |piece: &AsmPiece| match piece {
            AsmPiece::Text(text) => Ok(String::from_utf8_lossy(text).into_owned()),
            AsmPiece::Operand(index) => Ok(all[*index as usize].to_string()),
            _ => Err(self.lacks(inst)),
        };
        let line = asm.template.iter().map(piece).collect::<Result<String>>()?;
        let (mnemonic, written) = line.split_once(' ').unwrap_or((&line, ""));
        let tied = XdslInstruction::find(mnemonic).is_some_and(|found| found.tied);
        let shown = inst.operands.iter().filter(|operand| !(tied && matches!(operand.constraint, Constraint::Tied(_))));
        let shown = list(&shown.filter_map(|operand| operand.reg).collect::<Vec<_>>(), Reg::to_string);
        let immediate = match written.strip_prefix(&shown) {
            Some("") => Some(None),
            rest => rest.and_then(|rest| rest.strip_prefix(", ")?.parse().ok()).map(Some),
        };
        if mnemonic.is_empty() || !immediate.is_some_and(|immediate| self.instruction(mnemonic, defs, uses, immediate))
        {
            self.verbatim(&line, defs);
        }
        Ok(())
    }

    fn arguments(&self, target: Block) -> Vec<Reg> {
        self.live_in[&target].iter().collect()
    }

    fn jump(&mut self, target: Block, next: Option<Block>) {
        let name = if next == Some(target) { "riscv_cf.branch" } else { "riscv_cf.j" };
        self.operation(name, &[], &self.arguments(target), &format!(" [{}]", label(target)));
    }

    /// `next` is the block that is written after this one.
    fn terminator(&mut self, block: Block, next: Option<Block>) -> Result<()> {
        let data = &self.function.blocks[block];
        let (inst, targets) = (data.terminator(), data.successors().map(|target| self.destination(target)));
        match (inst.opcode, &inst.imm, &targets.collect::<Vec<_>>()[..]) {
            (Opcode::Ret, ..) => self.operation("riscv_func.return", &[], &registers(inst, false), ""),
            (Opcode::J, _, &[target]) => self.jump(target, next),
            (_, &Imm::Cond(cond), &[first, second]) => {
                let (cond, taken, otherwise) =
                    if next == Some(first) { (cond.inverse(), second, first) } else { (cond, first, second) };
                // xDSL needs the other block to follow, so if it does not, a new one jumps to it.
                let follows = next == Some(otherwise);
                let fallthrough = if follows { label(otherwise) } else { format!("^after{}", block.as_u32()) };
                let (taken_args, other_args) = (self.arguments(taken), self.arguments(otherwise));
                let sizes = format!("array<i32: 1, 1, {}, {}>", taken_args.len(), other_args.len());
                let uses = [&registers(inst, false)[..], &taken_args, &other_args].concat();
                let extra = format!(" [{}, {fallthrough}] {{operandSegmentSizes = {sizes}}}", label(taken));
                self.operation(&format!("riscv_cf.{cond}"), &[], &uses, &extra);
                if !follows {
                    self.start_block(&fallthrough, &other_args);
                    self.jump(otherwise, next);
                }
            }
            _ => return Err(self.lacks(inst)),
        }
        Ok(())
    }
}
