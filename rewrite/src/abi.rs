//! C++ member pointers become plain values, as in the generic Itanium ABI.
//!
//! A data-member pointer is the member's offset, or -1 for null. A method is `{ptr, adj}`: `ptr` is the function's
//! address, or its vtable offset plus 1, or 0 for null; `adj` is added to the object's address.

use std::sync::Arc;

use egg::Id;
use eggress_ir::typed::{Access, Builder, Calc, Function, Inst, Op, Shape, Signature};
use eggress_ir::{Constant, Edge, Field, Global, RecordSpec, Type, Value};

use crate::flow::expand;
use crate::graph::{Graph, Kind, Lowered, Node};

const NULL_DATA_MEMBER: i64 = -1;

pub fn holds_member_pointer(ty: &Type) -> bool {
    match ty {
        Type::DataMember(_) | Type::Method(_) => true,
        Type::Array(items) => holds_member_pointer(&items.element),
        Type::Record(record) => record.spec.fields.iter().any(|field| holds_member_pointer(&field.ty)),
        _ => false,
    }
}

/// The plain type with the same layout. Its parts are pointers, which the floating-point convention does not take for
/// integers.
fn plain(ty: &Type) -> Type {
    match ty {
        &Type::DataMember(xlen) => Type::Ptr(xlen),
        &Type::Method(xlen) => Type::tuple([Type::Ptr(xlen), Type::Ptr(xlen)]),
        _ if !holds_member_pointer(ty) => ty.clone(),
        Type::Array(items) => Type::array(plain(&items.element), items.len),
        Type::Record(record) => {
            let fields = record.spec.fields.iter().map(|field| Field { ty: plain(&field.ty), ..*field }).collect();
            Type::record(RecordSpec { fields, ..record.spec })
        }
        _ => ty.clone(),
    }
}

/// The leading bytes of a type's zero; the rest are 0. Of a union, the first field is initialised.
fn zero_bytes(ty: &Type) -> Vec<u8> {
    let members: Vec<(Type, u64)> = match ty {
        Type::DataMember(xlen) => return NULL_DATA_MEMBER.to_le_bytes()[..xlen.bytes() as usize].to_vec(),
        _ if !holds_member_pointer(ty) => return Vec::new(),
        Type::Record(record) if record.spec.union => return zero_bytes(&record.spec.fields[0].ty),
        Type::Array(items) if zero_bytes(&items.element).is_empty() => return Vec::new(),
        _ => ty.members().collect(),
    };
    let mut bytes = Vec::new();
    for (inner, bit) in members.iter().map(|(member, bit)| (zero_bytes(member), bit)).filter(|m| !m.0.is_empty()) {
        bytes.resize(*bit as usize / 8, 0);
        bytes.extend(inner);
    }
    bytes
}

/// The module's half of `abi`: member pointers in a global's type and initialiser.
pub fn lower_global(global: &mut Global) {
    fn lower(constant: &mut Constant, ty: &Type) {
        match constant {
            _ if !holds_member_pointer(ty) => {}
            Constant::Zero => {
                let bytes = zero_bytes(ty);
                if !bytes.is_empty() {
                    *constant = Constant::Bytes(bytes);
                }
            }
            Constant::Aggregate(parts) => {
                parts.iter_mut().zip(ty.members()).for_each(|(part, (ty, _))| lower(part, &ty))
            }
            _ => {}
        }
    }
    lower(&mut global.init, &global.ty);
    global.ty = plain(&global.ty).as_value();
}

/// Gives the function plain types, and its method calls their control flow. What remains are the operations on
/// member pointers, for [`lower_member`]. Returns whether there was anything to do.
pub fn prepare(function: &mut Function) -> bool {
    let results = function.signature.results.iter().map(|result| &result.ty);
    if !function.values.values().chain(results).any(holds_member_pointer) {
        return false;
    }
    let wanted = |function: &Function, inst: &Inst| match inst.op {
        Op::Zero => !zero_bytes(&function.values[inst.results[0]]).is_empty(),
        _ => matches!(inst.op, Op::CallMethod(_)),
    };
    expand(function, wanted, |builder, inst, _| match inst.op {
        Op::Zero => vec![zero(builder, &builder.ty(inst.results[0]).clone())],
        _ => call_method(builder, inst),
    });
    function.values.values_mut().for_each(|ty| *ty = plain(ty).as_value());
    let lower = |signature: &mut Signature| {
        signature
            .params
            .iter_mut()
            .chain(&mut signature.results)
            .for_each(|param| param.ty = plain(&param.ty).as_value());
    };
    lower(&mut function.signature);
    for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
        if let Op::Call(call) | Op::Invoke(call, _) = &mut inst.op {
            lower(&mut Arc::make_mut(call).signature);
        }
    }
    true
}

fn zero(builder: &mut Builder, ty: &Type) -> Value {
    let mut bytes = zero_bytes(ty);
    let members: Vec<Value> = match ty {
        _ if bytes.is_empty() => return builder.value(Op::Zero, &[], ty.clone()),
        Type::DataMember(_) => return builder.word(NULL_DATA_MEMBER),
        _ if ty.is_union() => {
            bytes.resize(ty.size().next_multiple_of(8) as usize, 0);
            let limbs: Vec<u64> = bytes.as_chunks().0.iter().map(|&limb| u64::from_le_bytes(limb)).collect();
            vec![builder.scalar(Type::Int(ty.size() as u32 * 8), &limbs)]
        }
        _ => ty.members().map(|(member, _)| zero(builder, &member)).collect(),
    };
    builder.value(Op::Pack, &members, ty.clone())
}

/// The callee is `ptr`, or for a virtual method the vtable's entry at `ptr - 1`. For a known method the branch folds.
fn call_method(builder: &mut Builder, inst: &Inst) -> Vec<Value> {
    let (method, word) = (inst.args[0], builder.word_type());
    let access = Access::aligned(word.align());
    let [ptr, adjustment] = [0, 1].map(|index| builder.value(Op::Extract(index), &[method], word.clone()));
    let this = builder.calc(Calc::Add, &[inst.args[1], adjustment]);
    let is_virtual = builder.calc(Calc::MethodIsVirtual, &[method]);
    let (lookup, join) = (builder.function.add_block([]), builder.function.add_block([word.clone()]));
    builder.branch(is_virtual, Edge::new(lookup, Vec::new()), Edge::new(join, vec![ptr]));
    builder.block = lookup;
    let (vtable, offset) = (builder.load(word.clone(), this, access), builder.offset(ptr, -1));
    let entry = builder.calc(Calc::Add, &[vtable, offset]);
    let callee = builder.load(word, entry, access);
    builder.jump(join, &[callee]);
    builder.block = join;
    let args = [&[builder.function.blocks[join].params[0], this], &inst.args[2..]].concat();
    let results: Vec<Type> = inst.results.iter().map(|&result| builder.ty(result).clone()).collect();
    builder.inst(Op::Call(inst.op.call().expect("a method call is a call").clone()), &args, results).to_vec()
}

pub fn lower_member(graph: &mut Graph, node: &Node) -> Lowered {
    let calc = node.calc().filter(|calc| calc.shape() == Shape::Member)?;
    let (first, last) = (node.args[0], node.args[node.args.len() - 1]);
    let is_method = !graph.ty(first).is_int();
    let halves = |graph: &mut Graph, method| [0, 1].map(|index| graph.extract(method, index));
    let method = |graph: &mut Graph, ptr: Id, adjustment: Id| graph.op(Op::Pack, node.ty.clone(), &[ptr, adjustment]);
    let zero = graph.word(0);
    let lowered = match calc {
        Calc::DataMember => first,
        Calc::DirectMethod => method(graph, first, zero),
        Calc::VirtualMethod => {
            let ptr = graph.with_constant(Calc::Add, first, 1);
            method(graph, ptr, zero)
        }
        Calc::MemberIsSet if is_method => {
            let ptr = graph.extract(first, 0);
            graph.calc(Calc::Ne, &[ptr, zero])
        }
        Calc::MemberIsSet => graph.with_constant(Calc::Ne, first, NULL_DATA_MEMBER),
        Calc::MethodIsVirtual => match graph.definition(first) {
            // A function's address is even.
            Node { kind: Kind::Op(Op::Pack), args, .. }
                if matches!(graph.definition(args[0]).kind, Kind::Op(Op::Address(_))) =>
            {
                graph.int(Type::I1, 0)
            }
            _ => {
                let ptr = graph.extract(first, 0);
                graph.resize(ptr, 1, false)
            }
        },
        Calc::MemberEq if is_method => {
            let (a, b) = (halves(graph, first), halves(graph, last));
            let [same_ptr, null, same_adj] =
                [[a[0], b[0]], [a[0], zero], [a[1], b[1]]].map(|pair| graph.calc(Calc::Eq, &pair));
            let rest = graph.calc(Calc::Or, &[null, same_adj]);
            graph.calc(Calc::And, &[same_ptr, rest])
        }
        Calc::MemberEq => graph.calc(Calc::Eq, &[first, last]),
        Calc::ToDerived | Calc::ToBase => {
            let shift = if calc == Calc::ToDerived { Calc::Add } else { Calc::Sub };
            if is_method {
                let [ptr, adjustment] = halves(graph, first);
                let adjustment = graph.calc(shift, &[adjustment, last]);
                method(graph, ptr, adjustment)
            } else {
                let (null, moved) =
                    (graph.with_constant(Calc::Eq, first, NULL_DATA_MEMBER), graph.calc(shift, &[first, last]));
                graph.calc(Calc::Select, &[null, first, moved])
            }
        }
        _ => graph.calc(Calc::Add, &[last, first]),
    };
    Some((calc.name(), lowered))
}
