//! C++ member pointers become plain values, as in the generic Itanium ABI.
//!
//! A data-member pointer is the member's offset, or -1 for null. A method is `{ptr, adj}`: `ptr` is the function's
//! address, or its vtable offset plus 1, or 0 for null; `adj` is added to the object's address.

use std::sync::Arc;

use eggress_ir::typed::{Access, Builder, Calc, Function, Inst, Op, Signature};
use eggress_ir::{Constant, Edge, Field, Global, RecordSpec, Type, Value};

use crate::flow::expand;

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
/// member pointers, for `members.rules`. Returns whether there was anything to do.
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
