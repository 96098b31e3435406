//! A function's control flow, calls and memory, as LLVM IR.

use std::collections::BTreeMap;
use std::fmt::Write;

use cranelift_entity::SecondaryMap;
use eggress_ir::analysis::Cfg;
use eggress_ir::typed::{Access, Call, Convention, Extension, Function, Inst, Op, Ordering, Param, Rmw, Tail};
use eggress_ir::{Block, ENTRY, Slot, Type, Value};

use super::{literal, name, type_name};

/// What has to be declared, by its name.
pub type Declarations = BTreeMap<String, String>;

pub struct Writer<'a> {
    pub function: &'a Function,
    declarations: &'a mut Declarations,
    text: String,
    /// What stands for each value that has no instruction of its own, such as a constant.
    pub aliases: SecondaryMap<Value, Option<String>>,
    /// The `ptr` that a word equals, where there is one.
    pub pointers: SecondaryMap<Value, Option<String>>,
    temporaries: u32,
}

fn label(block: Block) -> String {
    format!("b{}", block.as_u32())
}

fn slot_name(slot: Slot) -> String {
    format!("%s{}", slot.as_u32())
}

/// An edge has a block of its own, since a phi cannot tell two edges from one block apart.
fn edge_label(from: Block, index: usize) -> String {
    format!("{}.{index}", label(from))
}

pub fn write(symbol: &str, function: &Function, declarations: &mut Declarations) -> Option<String> {
    let (aliases, pointers, cfg) = (SecondaryMap::new(), SecondaryMap::new(), Cfg::new(&function.blocks));
    let mut writer = Writer { function, declarations, text: String::new(), aliases, pointers, temporaries: 0 };
    for (slot, data) in &function.slots {
        writer.line(format!("{} = alloca [{} x i8], align {}", slot_name(slot), data.size, data.align));
    }
    writer.line(format!("br label %{}", label(ENTRY)));
    let mut blocks = Vec::new();
    for &block in cfg.rpo() {
        let start = std::mem::take(&mut writer.text);
        function.blocks[block].insts.iter().try_for_each(|inst| writer.inst(block, inst))?;
        for (index, edge) in function.blocks[block].edges.iter().enumerate() {
            let _ = writeln!(writer.text, "{}:\n  br label %{}", edge_label(block, index), label(edge.target));
        }
        blocks.push((block, std::mem::replace(&mut writer.text, start)));
    }
    // Only now is every operand of a phi known.
    for (block, code) in blocks {
        let _ = writeln!(writer.text, "{}:", label(block));
        for (position, &param) in function.blocks[block].params.iter().enumerate().filter(|_| block != ENTRY) {
            let incoming = cfg.incoming(block).iter().map(|&(from, index)| {
                let arg = function.blocks[from].edges[index as usize].args[position];
                format!("[ {}, %{} ]", writer.value(arg), edge_label(from, index as usize))
            });
            let phi = format!("phi {} {}", writer.type_of(param)?, incoming.collect::<Vec<_>>().join(", "));
            writer.define(param, phi);
        }
        writer.text += &code;
    }
    let signature = &function.signature;
    let params = signature.params.iter().zip(&function.blocks[ENTRY].params);
    let params = params.map(|(param, &value)| Some(format!("{} {}", writer.param(param)?, writer.value(value))));
    let (params, result) = (params.collect::<Option<Vec<_>>>()?.join(", "), writer.result(&signature.results)?);
    let is_expressible = signature.convention == Convention::Llvm && signature.named.is_none();
    is_expressible.then(|| format!("define dso_local {result} {symbol}({params}) nounwind {{\n{}}}\n", writer.text))
}

fn ordering(ordering: Ordering) -> &'static str {
    if ordering == Ordering::Relaxed { "monotonic" } else { ordering.name() }
}

fn extension(param: &Param) -> &'static str {
    match param.extension {
        Extension::None => "",
        Extension::Sign => "signext",
        Extension::Zero => "zeroext",
    }
}

impl Writer<'_> {
    fn line(&mut self, line: String) {
        let _ = writeln!(self.text, "  {line}");
    }

    pub fn type_name(&self, ty: &Type) -> Option<String> {
        type_name(ty, self.function.target.xlen())
    }

    pub fn type_of(&self, value: Value) -> Option<String> {
        self.type_name(&self.function.values[value])
    }

    pub fn value(&self, value: Value) -> String {
        self.aliases[value].clone().unwrap_or_else(|| format!("%v{}", value.as_u32()))
    }

    pub fn typed(&self, value: Value) -> Option<String> {
        Some(format!("{} {}", self.type_of(value)?, self.value(value)))
    }

    pub fn define(&mut self, value: Value, instruction: String) {
        self.line(format!("%v{} = {instruction}", value.as_u32()));
    }

    pub fn temporary(&mut self, instruction: String) -> String {
        self.temporaries += 1;
        self.line(format!("%t{} = {instruction}", self.temporaries));
        format!("%t{}", self.temporaries)
    }

    /// A word as a `ptr`, with that type.
    pub fn pointer(&mut self, word: Value) -> Option<String> {
        let known = self.pointers[word].clone();
        Some(format!(
            "ptr {}",
            known.or_else(|| Some(self.temporary(format!("inttoptr {} to ptr", self.typed(word)?))))?
        ))
    }

    pub fn define_pointer(&mut self, word: Value, pointer: String) -> Option<()> {
        self.define(word, format!("ptrtoint ptr {pointer} to {}", self.type_of(word)?));
        self.pointers[word] = Some(pointer);
        Some(())
    }

    /// A call of an intrinsic, whose operands each come with their types.
    pub fn intrinsic(&mut self, name: &str, result: &str, args: &[String]) -> String {
        let types = args
            .iter()
            .map(|arg| if arg.starts_with('<') { arg.split_inclusive('>').next() } else { arg.split(' ').next() });
        let declaration =
            format!("declare {result} @llvm.{name}({})\n", types.flatten().collect::<Vec<_>>().join(", "));
        self.declarations.insert(format!("@llvm.{name}"), declaration);
        format!("call {result} @llvm.{name}({})", args.join(", "))
    }

    fn param(&self, param: &Param) -> Option<String> {
        Some(format!("{} {}", self.type_name(&param.ty)?, extension(param)))
    }

    fn result(&self, results: &[Param]) -> Option<String> {
        results.first().map_or(Some("void".into()), |result| {
            Some(format!("{} {}", extension(result), self.type_name(&result.ty)?))
        })
    }

    /// The words before an access's operands, and those after them.
    fn access(access: Access) -> (String, String) {
        let before = format!(
            "{}{}",
            if access.atomic.is_some() { "atomic " } else { "" },
            if access.volatile { "volatile " } else { "" }
        );
        (before, format!(" {}, align {}", access.atomic.map_or("", ordering), access.align))
    }

    fn call(&mut self, call: &Call, args: &[Value]) -> Option<String> {
        let (signature, callee) = (&call.signature, self.pointer(args[0])?.replacen("ptr ", "", 1));
        let named = signature.params.iter().take(signature.named.map_or(usize::MAX, |named| named as usize));
        let types = named.map(|param| self.type_name(&param.ty)).chain(signature.named.map(|_| Some("...".into())));
        let (types, result) = (types.collect::<Option<Vec<_>>>()?.join(", "), self.result(&signature.results)?);
        if callee.starts_with('@') {
            self.declarations.insert(callee.clone(), format!("declare {result} {callee}({types})\n"));
        }
        let args = signature
            .params
            .iter()
            .zip(&args[1..])
            .map(|(param, &arg)| Some(format!("{} {}", self.param(param)?, self.value(arg))));
        let (args, tail) =
            (args.collect::<Option<Vec<_>>>()?.join(", "), if call.tail == Tail::No { "" } else { call.tail.name() });
        (signature.convention == Convention::Llvm).then(|| format!("{tail} call {result} ({types}) {callee}({args})"))
    }

    fn inst(&mut self, block: Block, inst: &Inst) -> Option<()> {
        let (args, label) = (&inst.args[..], |index: usize| format!("label %{}", edge_label(block, index)));
        let word = self.type_name(&self.function.target.word())?;
        let instruction = match &inst.op {
            Op::Address(symbol) => {
                self.declarations.entry(name(symbol)?).or_insert(format!("declare void {}()\n", name(symbol)?));
                return self.define_pointer(inst.results[0], name(symbol)?);
            }
            Op::SlotAddress(slot) => return self.define_pointer(inst.results[0], slot_name(*slot)),
            Op::Alloca(_) | Op::StackSave => {
                let instruction = match inst.op {
                    Op::Alloca(align) => format!("alloca i8, {}, align {align}", self.typed(args[0])?),
                    _ => self.intrinsic("stacksave.p0", "ptr", &[]),
                };
                let pointer = self.temporary(instruction);
                return self.define_pointer(inst.results[0], pointer);
            }
            Op::StackRestore => {
                let mark = self.pointer(args[0])?;
                self.intrinsic("stackrestore.p0", "void", &[mark])
            }
            Op::LifetimeStart(slot) => {
                self.intrinsic("lifetime.start.p0", "void", &[format!("ptr {}", slot_name(*slot))])
            }
            Op::LifetimeEnd(slot) => self.intrinsic("lifetime.end.p0", "void", &[format!("ptr {}", slot_name(*slot))]),
            &Op::Load(access) => {
                let (before, after) = Self::access(access);
                format!("load {before}{}, {}{after}", self.type_of(inst.results[0])?, self.pointer(args[0])?)
            }
            &Op::Store(access) => {
                let (before, after) = Self::access(access);
                format!("store {before}{}, {}{after}", self.typed(args[1])?, self.pointer(args[0])?)
            }
            &Op::MemCopy { destination, source, overlap } => {
                let volatile = format!("i1 {}", destination.volatile || source.volatile);
                let args = [self.pointer(args[0])?, self.pointer(args[1])?, self.typed(args[2])?, volatile];
                self.intrinsic(&format!("{}.p0.p0.{word}", if overlap { "memmove" } else { "memcpy" }), "void", &args)
            }
            Op::MemSet(access) => {
                let args = [
                    self.pointer(args[0])?,
                    self.typed(args[1])?,
                    self.typed(args[2])?,
                    format!("i1 {}", access.volatile),
                ];
                self.intrinsic(&format!("memset.p0.{word}"), "void", &args)
            }
            &Op::AtomicRmw { op, bits, ordering: order, misaligned: false } => {
                let op = [(Rmw::Swap, "xchg"), (Rmw::SMin, "min"), (Rmw::SMax, "max")]
                    .into_iter()
                    .find(|named| named.0 == op)
                    .map_or(op.name(), |named| named.1);
                format!(
                    "atomicrmw {op} {}, {} {}, align {}",
                    self.pointer(args[0])?,
                    self.typed(args[1])?,
                    ordering(order),
                    bits / 8
                )
            }
            &Op::CompareExchange { bits, ordering: order, misaligned: false } => {
                let (address, expected, new) = (self.pointer(args[0])?, self.typed(args[1])?, self.typed(args[2])?);
                let orders = format!("{} {}", ordering(order), ordering(order.on_failure()));
                let pair = self.temporary(format!("cmpxchg {address}, {expected}, {new} {orders}, align {}", bits / 8));
                format!("extractvalue {{ i{bits}, i1 }} {pair}, 0")
            }
            Op::Call(call) => self.call(call, args)?,
            Op::Jump => format!("br {}", label(0)),
            Op::Branch => format!("br {}, {}, {}", self.typed(args[0])?, label(0), label(1)),
            Op::Switch(cases) => {
                let (ty, name) = (&self.function.values[args[0]], self.type_of(args[0])?);
                let cases = cases
                    .iter()
                    .map(|&(value, edge)| format!("{name} {}, {}", literal(ty, &value.into()), label(edge as usize)));
                format!("switch {}, {} [ {} ]", self.typed(args[0])?, label(0), cases.collect::<Vec<_>>().join(" "))
            }
            Op::Return => format!("ret {}", args.first().map_or(Some("void".into()), |&result| self.typed(result))?),
            Op::Unreachable => "unreachable".into(),
            _ => return self.pure(inst),
        };
        match inst.results.first() {
            Some(&result) => self.define(result, instruction),
            None => self.line(instruction),
        }
        Some(())
    }
}
