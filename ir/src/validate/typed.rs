//! Typed functions.

use cranelift_entity::SecondaryMap;

use super::calc::{self, truth, types};
use super::flow::{self, Instruction};
use super::{Check, Located, Position, alignment, asm, at, count, edge_numbers, labels, landing, signature};
use crate::analysis::Cfg;
use crate::rvv::{Length, Rvv, Trait};
use crate::target::{Class, Target};
use crate::typed::{Access, Calc, Call, Function, Inst, Intrinsic, Op, Param, Rmw, Shape};
use crate::{Edge, Header, InlineAsm, Pass, Slot, Type, Value};

impl Instruction for Inst {
    fn ends_block(&self) -> bool {
        self.op.is_terminator()
    }

    fn defined(&self) -> impl Iterator<Item = Value> {
        self.results.iter().copied()
    }

    fn used(&self) -> impl Iterator<Item = Value> {
        self.args.iter().copied()
    }
}

pub(super) fn check(header: &Header, function: &Function) -> Located {
    let cfg = flow::graph(&function.blocks, function.values.len())?;
    flow::ssa(&function.blocks, &cfg, false)?;
    let mut constants = SecondaryMap::new();
    for inst in function.insts() {
        if let (Op::Const(bits), &[result]) = (&inst.op, &inst.results[..]) {
            constants[result] = Some(*bits);
        }
    }
    let (target, legalized) = (function.target, header.passes.contains(Pass::Legalize));
    let checker = Checker { header, function, target, word: target.word(), cfg, constants, legalized };
    at(Position::Header, checker.outline())?;
    for (block, data) in &function.blocks {
        at(Position::Block(block), checker.value_types(&data.params))?;
    }
    flow::each_inst(&function.blocks, |block, _, inst| {
        checker.value_types(&inst.results)?;
        ensure!(!checker.legalized || inst.op.is_legal(target), "this operation does not exist after `legalize`");
        let is_fresh = header.passes.iter().next().is_none();
        ensure!(is_fresh || !inst.op.needs_expansion(), "this operation exists only before the first pass");
        if inst.op.is_terminator() {
            checker.terminator(inst, &function.blocks[block].edges)
        } else if inst.op.is_pure() {
            checker.pure(inst)
        } else {
            checker.effect(inst)
        }
    })
}

struct Checker<'a> {
    header: &'a Header,
    function: &'a Function,
    target: Target,
    word: Type,
    cfg: Cfg,
    constants: SecondaryMap<Value, Option<u64>>,
    legalized: bool,
}

impl Checker<'_> {
    fn types_of(&self, values: &[Value]) -> Vec<&Type> {
        values.iter().map(|&value| &self.function.values[value]).collect()
    }

    fn outline(&self) -> Check {
        let Function { signature, slots, .. } = self.function;
        signature::check(signature, self.target, self.header.passes)?;
        let jumped =
            |inst: &'_ Inst| if let Op::JumpIndirect(labels) = &inst.op { labels.to_vec() } else { Vec::new() };
        let mut defined: Vec<_> = self.function.insts().flat_map(jumped).collect();
        if self.header.passes.iter().next().is_none() {
            defined.sort();
            defined.dedup();
        }
        let marked =
            self.function.insts().filter_map(|inst| if let Op::Label(label) = &inst.op { Some(label) } else { None });
        labels(self.header, defined.iter().chain(marked))?;
        types("parameter", &self.types_of(self.function.params()), &param_types(&signature.params))?;
        slots.values().try_for_each(|slot| alignment(slot.align))
    }

    fn value_types(&self, values: &[Value]) -> Check {
        for ty in self.types_of(values) {
            ensure!(!matches!(ty, Type::Ptr(_) | Type::Int(0)), "no value has type {ty}");
            ensure!(!ty.is_scalable() || self.target.has_vectors(), "a scalable vector needs the V extension, on RV64");
            ensure!(
                !self.legalized || self.target.holds(ty),
                "after `legalize` a register holds each value, but none holds {ty}"
            );
            if matches!(ty, Type::DataMember(_) | Type::Method(_)) {
                ensure!(!self.header.passes.contains(Pass::Abi), "after `abi` no value has type {ty}");
            }
        }
        Ok(())
    }

    fn pure(&self, inst: &Inst) -> Check {
        let word = &self.word;
        count("result", inst.results.len(), 1)?;
        let (args, result) = (self.types_of(&inst.args), &self.function.values[inst.results[0]]);
        let is =
            |operands: &[&Type], ty: &Type| types("operand", &args, operands).and(types("result", &[result], &[ty]));
        let first = || args.first().copied().ok_or("an operand is missing");
        match inst.op {
            Op::Const(bits) => {
                let width = scalar_bits(result).filter(|&width| width <= 64);
                let width = width.ok_or_else(|| format!("a constant cannot have type {result}"))?;
                ensure!(bits.unbounded_shr(width) == 0, "{bits:#x} does not fit in {result}");
                is(&[], result)
            }
            Op::TlsIndex(ref symbol) if symbol.tls.is_none() => Err(format!("@{symbol} is not thread-local")),
            Op::SlotAddress(slot) => self.slot(slot).and(is(&[], word)),
            Op::Address(_) | Op::TlsIndex(_) => is(&[], word),
            Op::Calc(calc) => {
                calc::check(calc, &args, result, self.target.xlen(), self.legalized)?;
                ensure!(
                    calc.exists_on(self.target, args[0], result),
                    "`{}` has no `{calc}` of {}",
                    self.target.isa,
                    args[0]
                );
                if matches!(calc, Calc::SExtLow | Calc::AssumeSExt | Calc::AssumeZExt) {
                    let most = u64::from(self.target.xlen().bits());
                    let fits = self.constants[inst.args[1]].is_some_and(|width| (1..=most).contains(&width));
                    ensure!(fits, "the width must be a constant from 1 to {most}");
                }
                let lowered = calc.shape() == Shape::Member && self.header.passes.contains(Pass::Abi);
                ensure!(!lowered, "`{calc}` does not exist after `abi`");
                Ok(())
            }
            Op::Pack => {
                ensure!(result.is_aggregate(), "{result} has no members");
                count("operand", args.len(), result.member_count() as usize)?;
                let members: Vec<Type> = result.members().map(|(ty, _)| ty).collect();
                is(&members.iter().collect::<Vec<_>>(), result)
            }
            Op::Rvv(rvv) => self.rvv(rvv, &args, &[result]),
            Op::Vector(op) => self.vector(op, &args, &[result]),
            Op::Extract(index) => is(&[first()?], &member(first()?, index)?),
            Op::Insert(index) => is(&[first()?, &member(first()?, index)?], first()?),
            Op::Join => is(&vec![&Type::I64; limbs(result)? as usize], result),
            Op::Limb(index) => {
                ensure!(index < limbs(first()?)?, "{} has no limb {index}", first()?);
                is(&[first()?], &Type::I64)
            }
            _ => is(&[], result),
        }
    }

    fn effect(&self, inst: &Inst) -> Check {
        let word = &self.word;
        let (args, results) = (self.types_of(&inst.args), self.types_of(&inst.results));
        let is = |from: &[&Type], to: &[&Type]| types("operand", &args, from).and(types("result", &results, to));
        // The type in memory, for the operations that work on any.
        let loaded = results.first().copied().unwrap_or(word);
        let stored = args.get(1).copied().unwrap_or(word);
        match &inst.op {
            Op::Load(to) => is(&[word], &[loaded]).and(access(to, Some(loaded))),
            Op::Store(to) => is(&[word, stored], &[]).and(access(to, Some(stored))),
            Op::LoadNarrow { bits, access: to, .. } => is(&[word], &[word]).and(self.narrow(*bits, to)),
            Op::StoreNarrow { bits, access: to } => is(&[word, word], &[]).and(self.narrow(*bits, to)),
            Op::MemCopy { destination, source, .. } | Op::InlineCopy { destination, source } => {
                is(&[word; 3], &[]).and(access(destination, None)).and(access(source, None))
            }
            Op::MemSet(to) | Op::InlineFill(to) => is(&[word, &Type::I8, word], &[]).and(access(to, None)),
            Op::AtomicRmw { op, bits, .. } => {
                let fits = if op.is_float() { stored.lane().is_float() } else { stored.is_int() };
                ensure!(fits || *op == Rmw::Swap, "atomic `{op}` does not take {stored}");
                is(&[word, stored], &[stored]).and(self.atomic_width(*bits, stored))
            }
            Op::CompareExchange { bits, .. } => {
                ensure!(stored.is_int(), "`compare_exchange` takes integers, not {stored}");
                is(&[word, stored, stored], &[stored]).and(self.atomic_width(*bits, stored))
            }
            Op::Alloca(align) => is(&[word], &[word]).and(alignment(*align)),
            Op::VarArgs if self.function.signature.named.is_none() => Err("the function is not variadic".into()),
            Op::LifetimeStart(slot) | Op::LifetimeEnd(slot) => self.slot(*slot).and(is(&[], &[])),
            Op::Intrinsic(intrinsic) => self.intrinsic(*intrinsic, inst),
            &Op::Rvv(rvv) => self.rvv(rvv, &args, &results),
            &Op::Vector(op) => self.vector(op, &args, &results),
            Op::Strict(op) => {
                let on_floats = args.iter().chain(&results).any(|ty| ty.lane().is_float());
                ensure!(
                    on_floats && args.iter().chain(&results).all(|ty| ty.bits().is_some()),
                    "only an operation on floats can be strict"
                );
                match **op {
                    Op::Calc(calc) => self.pure(&Inst { op: Op::Calc(calc), ..inst.clone() }),
                    Op::Intrinsic(intrinsic) => self.intrinsic(intrinsic, inst),
                    _ => Err("only a pure operation or an intrinsic can be strict".into()),
                }
            }
            Op::StackSave | Op::VarArgs | Op::FrameAddress | Op::EntryStack | Op::ReturnAddress => is(&[], &[word]),
            Op::StackRestore => is(&[word], &[]),
            Op::Call(call) => self.call(call, word, &args, &results),
            Op::CallMethod(call) => {
                let this = call.signature.params.first().map(|param| &param.ty);
                ensure!(this == Some(word), "the first argument of a method is the address of its object");
                self.call(call, &Type::Method(self.target.xlen()), &args, &results)
            }
            Op::Asm(statement) => self.inline_asm(statement, &results, &args, 0),
            _ => is(&[], &[]),
        }
    }

    fn vector(&self, op: crate::typed::VectorOp, operands: &[&Type], results: &[&Type]) -> Check {
        ensure!(self.target.has_vectors(), "`{op}` needs the V extension, on RV64");
        ensure!(op.accepts(operands, results), "`{op}` does not take and give these types");
        Ok(())
    }

    fn rvv(&self, rvv: Rvv, operands: &[&Type], results: &[&Type]) -> Check {
        ensure!(self.target.has_vectors(), "`{rvv}` needs the V extension, on RV64");
        let is_placed = rvv.row.is_added() || (rvv.length == Length::Current && !rvv.row.is(Trait::NoLength));
        ensure!(!is_placed, "`{rvv}` exists only after `alloc`");
        let class =
            |ty: &&Type| ty.class().filter(|_| self.target.holds(ty)).ok_or_else(|| format!("no register holds {ty}"));
        let classes = |types: &[&Type]| types.iter().map(class).collect::<Check<Vec<_>>>();
        rvv.check(&classes(results)?, &classes(operands)?)
    }

    fn slot(&self, slot: Slot) -> Check {
        ensure!(self.function.slots.is_valid(slot), "there is no slot {slot}");
        Ok(())
    }

    fn intrinsic(&self, intrinsic: Intrinsic, inst: &Inst) -> Check {
        let (args, results) = (self.types_of(&inst.args), self.types_of(&inst.results));
        ensure!(intrinsic.accepts(&args, &self.word), "`{intrinsic}` does not take operands of these types");
        for (_, &arg) in intrinsic.operands().chars().zip(&inst.args).filter(|operand| operand.0 == 'k') {
            ensure!(self.constants[arg].is_some(), "{arg} must be a constant");
        }
        if let Some(expected) = intrinsic.results(args.first().copied()) {
            return types("result", &results, &expected.iter().collect::<Vec<_>>());
        }
        count("result", results.len(), 1)?;
        let lane = results[0].lane();
        ensure!(
            lane.is_int() && *results[0] == args[0].with_lane(lane.clone()),
            "the result is an integer for each lane"
        );
        Ok(())
    }

    fn narrow(&self, bits: u8, to: &Access) -> Check {
        let is_narrow = matches!(bits, 8 | 16 | 32) && u32::from(bits) < self.target.xlen().bits();
        ensure!(is_narrow, "a narrow access has 8, 16 or 32 bits, and fewer than a word");
        alignment(to.align.into())
    }

    fn inline_asm(&self, statement: &InlineAsm, outputs: &[&Type], inputs: &[&Type], edges: usize) -> Check {
        let class = |ty: &&Type| match **ty {
            Type::Int(bits) if bits <= self.target.xlen().bits() => Ok(Class::Int),
            _ if let Some(class) = ty.class().filter(|_| self.target.holds(ty)) => Ok(class),
            _ => Err(format!("no register holds {ty}")),
        };
        let classes = |types: &[&Type]| types.iter().map(class).collect::<Check<Vec<_>>>();
        asm::check(statement, &classes(outputs)?, &classes(inputs)?, edges)
    }

    fn atomic_width(&self, bits: u32, ty: &Type) -> Check {
        let widened = self.legalized && bits == 32 && *ty == self.word;
        ensure!(widened || ty.bits() == Some(bits), "an atomic operation on {ty} cannot touch {bits} bits");
        atomic(ty)
    }

    fn call(&self, call: &Call, callee: &Type, args: &[&Type], results: &[&Type]) -> Check {
        signature::check(&call.signature, self.target, self.header.passes)?;
        let (found, args) = args.split_at(args.len().min(1));
        types("callee", found, &[callee])?;
        types("argument", args, &param_types(&call.signature.params))?;
        types("result", results, &param_types(&call.signature.results))
    }

    fn terminator(&self, inst: &Inst, edges: &[Edge]) -> Check {
        let word = &self.word;
        count("result", inst.results.len(), 0)?;
        let args = self.types_of(&inst.args);
        let params = |edge: &Edge| self.types_of(&self.function.blocks[edge.target].params);
        for edge in edges {
            if inst.op.defines_successor_params() {
                ensure!(edge.args.is_empty(), "this instruction itself defines its targets' parameters");
                ensure!(self.cfg.incoming(edge.target).len() <= 1, "no other edge may lead to {}", edge.target);
            } else {
                let passed = types("argument", &self.types_of(&edge.args), &params(edge));
                passed.map_err(|cause| format!("on the edge to {}, {cause}", edge.target))?;
            }
        }
        let is = |operands: &[&Type], edge_count| {
            types("operand", &args, operands).and(count("edge", edges.len(), edge_count))
        };
        match &inst.op {
            Op::Jump => is(&[], 1),
            Op::Branch => is(&[&truth(self.target.xlen(), self.legalized)], 2),
            Op::Switch(cases) => {
                count("operand", args.len(), 1)?;
                let &Type::Int(width @ ..=64) = args[0] else { return Err(format!("cannot switch on {}", args[0])) };
                ensure!(cases.is_sorted_by(|a, b| a.0 < b.0), "the cases must be distinct and in order");
                ensure!(cases.iter().all(|case| case.0.unbounded_shr(width) == 0), "a case does not fit in i{width}");
                edge_numbers(cases.iter().map(|case| case.1), edges.len())
            }
            Op::JumpTable(table) => is(&[word], edges.len()).and(edge_numbers(table.iter().copied(), edges.len())),
            Op::JumpIndirect(labels) => is(&[word], labels.len()).and(edge_numbers([], edges.len())),
            Op::Return => is(&param_types(&self.function.signature.results), 0),
            Op::Invoke(call, pad) => {
                count("edge", edges.len(), 2)?;
                self.call(call, word, &args, &params(&edges[0]))?;
                types("landing pad parameter", &params(&edges[1]), &[word, word]).and(landing(pad, self.header))
            }
            Op::AsmGoto(statement) => {
                edge_numbers([], edges.len())?;
                let outputs = params(&edges[0]);
                edges.iter().try_for_each(|edge| types("target parameter", &params(edge), &outputs))?;
                self.inline_asm(statement, &outputs, &args, edges.len())
            }
            _ => is(&[], 0),
        }
    }
}

fn param_types(params: &[Param]) -> Vec<&Type> {
    params.iter().map(|param| &param.ty).collect()
}

fn scalar_bits(ty: &Type) -> Option<u32> {
    ty.bits().filter(|_| !ty.is_aggregate())
}

fn limbs(ty: &Type) -> Check<u32> {
    let bits = scalar_bits(ty).filter(|&bits| bits > 64);
    bits.map(|bits| bits.div_ceil(64)).ok_or_else(|| format!("{ty} is not a number of more than 64 bits"))
}

fn member(ty: &Type, index: u32) -> Check<Type> {
    ty.member(index.into()).map(|(ty, _)| ty).ok_or_else(|| format!("{ty} has no member {index}"))
}

/// `ty` is absent for the operations on areas.
fn access(access: &Access, ty: Option<&Type>) -> Check {
    if access.atomic.is_some() {
        atomic(ty.ok_or("only loads and stores can be atomic")?)?;
    }
    alignment(access.align.into())
}

fn atomic(ty: &Type) -> Check {
    ensure!(ty.bits().is_some_and(|bits| bits >= 8 && bits.is_power_of_two()), "there is no atomic access to {ty}");
    Ok(())
}
