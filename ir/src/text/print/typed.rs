//! Printing typed functions.

use std::fmt::{self, Display};

use super::types::{Types, number};
use super::{
    arguments, attribute, edges, flag, inline_asm, labels, landing, list, loc, rank, statement, symbol, table_cases,
};
use crate::text::default_extension;
use crate::typed::{Access, Call, Convention, Effects, Extension, Function, Inst, Op, Param, Place, Signature, Tail};
use crate::{ENTRY, Edge, Type, Value};

/// The signature and the body.
impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types = Types::default();
        let printer = Printer::new(self, &types);
        write!(f, "{} {}", printer.signature(), printer.body())
    }
}

/// Without the types of its values or its edges, which only its function knows.
impl Display for Inst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer { function: None, types: &Types::default() }.inst(self, &[]))
    }
}

pub(super) struct Printer<'a> {
    function: Option<&'a Function>,
    types: &'a Types,
}

impl<'a> Printer<'a> {
    pub fn new(function: &'a Function, types: &'a Types) -> Self {
        Self { function: Some(function), types }
    }

    pub fn signature(&self) -> String {
        let Some(function) = self.function else { return String::new() };
        let params = function.blocks.get(ENTRY).map_or(&[][..], |entry| &entry.params);
        self.bound_signature(&function.signature, params.iter().map(|&value| self.definition(value)))
    }

    pub fn body(&self) -> String {
        let Some(function) = self.function else { return String::new() };
        let mut text = String::from("{\n");
        for (slot, data) in &function.slots {
            text += &format!("  {slot} = slot size({}) align({}){}\n", data.size, data.align, rank(data.rank));
        }
        for (block, data) in &function.blocks {
            let params = data.params.iter().filter(|_| block != ENTRY).map(|&value| self.definition(value));
            text += &format!("{block}{}:\n", arguments(params));
            for inst in &data.insts {
                text += &format!("  {}\n", self.inst(inst, if inst.op.is_terminator() { &data.edges } else { &[] }));
            }
        }
        text + "}\n"
    }

    fn ty(&self, value: Option<&Value>) -> Option<&'a Type> {
        self.function?.values.get(*value?)
    }

    fn definition(&self, value: Value) -> String {
        self.ty(Some(&value)).map_or_else(|| value.to_string(), |ty| format!("{value}: {}", self.types.show(ty)))
    }

    /// A signature with `values` in the places of its parameters' types.
    fn bound_signature(&self, signature: &Signature, values: impl Iterator<Item = String>) -> String {
        let passing = |param: &Param| passing(param, signature.convention);
        let bind =
            |(index, value): (usize, String)| value + &signature.params.get(index).map_or(String::new(), passing);
        let mut params: Vec<String> = values.enumerate().map(bind).collect();
        if let Some(named) = signature.named {
            params.insert(params.len().min(named as usize), "...".into());
        }
        let results = list(signature.results.iter().map(|result| self.types.show(&result.ty) + &passing(result)));
        let results = match signature.results.len() {
            0 => results,
            1 => format!(" -> {results}"),
            _ => format!(" -> ({results})"),
        };
        let convention = Some(signature.convention).filter(|&convention| convention != Convention::Source);
        format!("({}){results}{}", list(params), attribute("convention", convention))
    }

    fn call(&self, call: &Call, callee: &[Value], args: &[Value]) -> String {
        format!(
            "{}{}{}{}{}{}{}{}{}",
            list(callee),
            self.bound_signature(&call.signature, args.iter().map(Value::to_string)),
            flag(call.tail != Tail::No, call.tail),
            flag(call.effects != Effects::Writes, call.effects),
            flag(call.returns_twice, "returns_twice"),
            flag(call.cold, "cold"),
            flag(call.throws, "throws"),
            flag(call.vector_cc, "vector_cc"),
            attribute("kcfi", call.kcfi)
        )
    }

    fn inst(&self, inst: &Inst, targets: &[Edge]) -> String {
        let mut items = self.items(inst);
        items.extend(match &inst.op {
            Op::Switch(cases) => edges(targets, cases.iter().copied()),
            Op::JumpTable(table) => edges(targets, table_cases(table)),
            _ => edges(targets, []),
        });
        statement(&list(inst.results.iter().map(|&value| self.definition(value))), name(&inst.op), &list(items))
            + &loc(inst.loc)
    }

    /// What follows the name of an instruction, up to its edges.
    fn items(&self, inst: &Inst) -> Vec<String> {
        let mut items: Vec<String> = inst.args.iter().map(Value::to_string).collect();
        let (result, last) = (self.ty(inst.results.first()), items.len().saturating_sub(1));
        let mut annotate = |index: usize, text: String| items.get_mut(index).map(|item| *item += &text);
        let width = |bits: u32| attribute("bits", (result.and_then(Type::bits) != Some(bits)).then_some(bits));
        match &inst.op {
            Op::Load(to) => annotate(0, access(to, result.map(Type::align))),
            Op::Store(to) => annotate(0, access(to, self.ty(inst.args.get(1)).map(Type::align))),
            Op::LoadNarrow { bits, access: to, .. } | Op::StoreNarrow { bits, access: to } => {
                annotate(0, access(to, Some(u64::from(bits / 8))))
            }
            Op::MemCopy { destination, source, .. } | Op::InlineCopy { destination, source } => {
                annotate(0, access(destination, Some(1))).and(annotate(1, access(source, Some(1))))
            }
            Op::MemSet(to) | Op::InlineFill(to) => annotate(0, access(to, Some(1))),
            Op::AtomicRmw { bits, ordering, misaligned, .. } | Op::CompareExchange { bits, ordering, misaligned } => {
                annotate(last, format!(" {ordering}{}{}", width(*bits), flag(*misaligned, "misaligned")))
            }
            Op::Alloca(align) => annotate(0, attribute("align", [align])),
            _ => None,
        };
        let (callee, args) = inst.args.split_at(inst.args.len().min(1));
        match &inst.op {
            Op::Const(bits) => items.push(number(*bits, result)),
            Op::JumpIndirect(names) => items.push(labels(names)),
            Op::Address(name) | Op::TlsIndex(name) | Op::Label(name) => items.push(symbol(name)),
            Op::SlotAddress(slot) | Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => items.push(slot.to_string()),
            Op::Extract(index) | Op::Insert(index) | Op::Limb(index) => items.insert(callee.len(), index.to_string()),
            Op::Rvv(rvv) => items.insert(0, rvv.to_string()),
            Op::Fence(ordering) => items.push(ordering.to_string()),
            Op::Call(call) | Op::CallMethod(call) => items = vec![self.call(call, callee, args)],
            Op::Invoke(call, pad) => items = vec![format!("{} {}", self.call(call, callee, args), landing(pad))],
            Op::Asm(asm) | Op::AsmGoto(asm) => {
                items.insert(0, inline_asm(asm, self.function.map(|function| function.target).unwrap_or_default()))
            }
            _ => {}
        }
        items
    }
}

fn passing(param: &Param, convention: Convention) -> String {
    let extension = match param.extension {
        Extension::None => "anyext",
        Extension::Sign => "sext",
        Extension::Zero => "zext",
    };
    let place = match param.place {
        None => String::new(),
        Some(Place::Reg(reg)) => format!(" in {reg}"),
        Some(Place::Stack(offset)) => format!(" in stack({offset})"),
    };
    flag(param.extension != default_extension(&param.ty, convention), extension) + &place
}

fn access(access: &Access, natural: Option<u64>) -> String {
    let stated = natural.map(|natural| Access::aligned(natural).align) != Some(access.align);
    attribute("align", stated.then_some(access.align))
        + &flag(access.volatile, "volatile")
        + &attribute("atomic", access.atomic)
        + &super::aliasing(access.aliasing)
}

fn name(op: &Op) -> String {
    let name = match op {
        Op::LoadNarrow { bits, signed, .. } => return format!("{}load{bits}", if *signed { 's' } else { 'u' }),
        Op::StoreNarrow { bits, .. } => return format!("store{bits}"),
        Op::AtomicRmw { op, .. } => return format!("atomic_{op}"),
        Op::Strict(op) => return format!("strict {}", name(op)),
        Op::Intrinsic(intrinsic) => intrinsic.name(),
        Op::Vector(op) => op.name(),
        Op::Rvv(_) => "rvv",
        Op::Const(_) => "const",
        Op::Zero => "zero",
        Op::Undef => "undef",
        Op::Address(_) => "address",
        Op::TlsIndex(_) => "tls_index",
        Op::SlotAddress(_) => "slot_address",
        Op::Calc(calc) => calc.name(),
        Op::Pack => "pack",
        Op::Extract(_) => "extract",
        Op::Insert(_) => "insert",
        Op::Join => "join",
        Op::Limb(_) => "limb",
        Op::Load(_) => "load",
        Op::Store(_) => "store",
        Op::MemCopy { overlap: false, .. } => "memcpy",
        Op::MemCopy { overlap: true, .. } => "memmove",
        Op::MemSet(_) => "memset",
        Op::CompareExchange { .. } => "compare_exchange",
        Op::Fence(_) => "fence",
        Op::Alloca(_) => "alloca",
        Op::StackSave => "stack_save",
        Op::StackRestore => "stack_restore",
        Op::VarArgs => "varargs",
        Op::FrameAddress => "frame_address",
        Op::ReturnAddress => "return_address",
        Op::Call(_) => "call",
        Op::CallMethod(_) => "call_method",
        Op::Asm(_) => "asm",
        Op::Trap => "trap",
        Op::InlineCopy { .. } => "memcpy_inline",
        Op::InlineFill(_) => "memset_inline",
        Op::EntryStack => "entry_stack",
        Op::LifetimeStart(_) => "lifetime_start",
        Op::LifetimeEnd(_) => "lifetime_end",
        Op::Label(_) => "label",
        Op::JumpIndirect(_) => "jump_indirect",
        Op::Jump => "jump",
        Op::Branch => "branch",
        Op::Switch(_) => "switch",
        Op::JumpTable(_) => "jump_table",
        Op::Return => "return",
        Op::Unreachable => "unreachable",
        Op::Invoke(..) => "invoke",
        Op::AsmGoto(_) => "asm_goto",
    };
    name.into()
}
