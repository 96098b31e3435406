//! The text of vector instructions, and which symbols follow the vector calling convention.

use eggress_ir::machine::{Function, Imm, Inst};
use eggress_ir::rvv::{Kind, Length, Rvv, Trait};
use eggress_ir::target::{Reg, RegSet};
use eggress_ir::{Header, Symbol};

use super::text::{Text, put};
use crate::registers::register;

pub fn write(text: &mut Text, inst: &Inst, rvv: Rvv) {
    let (defs, uses) = inst.operands.split_at(inst.operands.iter().filter(|operand| operand.is_def()).count());
    let (defs, uses): (Vec<Reg>, Vec<Reg>) = (defs.iter().map(register).collect(), uses.iter().map(register).collect());
    let inputs = rvv.split(&uses);
    match (rvv.row.name(), &defs[..], &uses[..]) {
        ("vsetvl" | "configure", ..) => setting(text, rvv, defs.first().copied().unwrap_or(Reg::ZERO), inputs.length),
        ("vlenb", [to], _) => put!(text, "\tcsrr\t{to}, vlenb"),
        ("round", ..) => put!(text, "\tcsrwi\tvxrm, {}", rvv.imm),
        ("copy", [to], [from]) => put!(text, "\tvmv{}r.v\t{}, {}", to.class().units(), to.name(), from.name()),
        ("spill", _, [from, address]) => put!(text, "\tvs{}r.v\t{}, ({address})", from.class().units(), from.name()),
        ("reload", [to], [address]) => put!(text, "\tvl{}r.v\t{}, ({address})", to.class().units(), to.name()),
        _ => {
            let mut sources = inputs.sources.iter().map(|reg| reg.name());
            let mut words: Vec<String> = rvv.row.info().result.map(|_| defs[0].name().into()).into_iter().collect();
            words.extend(rvv.row.info().sources.iter().filter_map(|kind| match kind {
                Kind::Immediate => Some(rvv.imm.to_string()),
                Kind::Address => sources.next().map(|address| format!("({address})")),
                _ => sources.next().map(String::from),
            }));
            words.extend(rvv.masked.then(|| "v0.t".into()));
            let swap = defs.last().zip(rvv.rounding).filter(|_| rvv.swaps_rounding());
            swap.inspect(|(old, mode)| put!(text, "\tfsrmi\t{old}, {mode}"));
            put!(text, "\t{}\t{}", rvv.mnemonic(), words.join(", "));
            swap.inspect(|(old, _)| put!(text, "\tfsrm\t{old}"));
            if rvv.row.is(Trait::Shortens) {
                put!(text, "\tcsrr\t{}, vl", defs[1]);
            }
        }
    }
}

fn setting(text: &mut Text, rvv: Rvv, result: Reg, length: Option<Reg>) {
    let policy = |keeps| if keeps { "u" } else { "a" };
    let vtype =
        format!("e{}, {}, t{}, m{}", rvv.sew, rvv.group_name(), policy(rvv.keeps_tail), policy(rvv.keeps_masked));
    match (rvv.length, length) {
        (Length::Fixed(count), _) => put!(text, "\tvsetivli\t{result}, {count}, {vtype}"),
        // As a register, `zero` would mean the most.
        (_, Some(Reg::ZERO)) => put!(text, "\tvsetivli\t{result}, 0, {vtype}"),
        _ => put!(text, "\tvsetvli\t{result}, {}, {vtype}", length.unwrap_or(Reg::ZERO)),
    }
}

pub fn bytes(rvv: Rvv) -> u64 {
    4 + 8 * u64::from(rvv.swaps_rounding()) + 4 * u64::from(rvv.row.is(Trait::Shortens))
}

/// The function itself, and its callees, if they expect vector registers to be left alone. A dynamic linker must not
/// bind those lazily.
pub fn variant_symbols<'f>(header: &'f Header, function: &'f Function) -> impl Iterator<Item = &'f Symbol> {
    let passes_vectors = |inst: &Inst| inst.operands.iter().any(|operand| RegSet::VECTORS.contains(register(operand)));
    let callees = function.insts().filter_map(move |inst| match &inst.imm {
        Imm::Call(site) if site.vector_cc || passes_vectors(inst) => site.callee.as_ref(),
        _ => None,
    });
    header.attributes.vector_cc.then_some(&header.symbol).into_iter().chain(callees)
}
