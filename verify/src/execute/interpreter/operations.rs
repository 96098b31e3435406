//! The typed operations that do not change control flow.

use eggress_ir::machine::Imm;
use eggress_ir::target::{Class, Opcode, Rounding, Xlen};
use eggress_ir::typed::{Access, Calc, Inst, Intrinsic, Op};
use eggress_ir::{InlineAsm, Type, Value};

use super::{Frame, vectors};
use crate::execute::memory::Bounds;
use crate::execute::world::World;
use crate::execute::{Stop, assembly, undefined};
use crate::meaning::{Datum, apply, apply_intrinsic, boxed, depends_on_fusion, eval_opcode, sign_extend, updated};

/// What `get_rounding` gives for rounding to nearest, the only mode there is here.
const TO_NEAREST: Datum = Datum::Narrow(1);

/// Frees the stack below `sp`.
pub fn release(world: &mut World, sp: u64) -> Result<(), Stop> {
    world.memory.set_sp(sp)?;
    forget_dead_slots(world);
    Ok(())
}

fn forget_dead_slots(world: &mut World) {
    if let Some(outside) = &mut world.outside {
        outside.forget_dead_slots(&world.memory);
    }
}

/// Does `op`, which is the instruction's own or the one within it, on the instruction's operands.
pub(super) fn execute(world: &mut World, frame: &mut Frame, op: &Op, inst: &Inst) -> Result<(), Stop> {
    let concrete = frame.concrete.clone();
    let types = concrete.as_deref().unwrap_or(&frame.function.values);
    let arg = |index: usize| &frame.values[inst.args[index]];
    let word = |index: usize| frame.word(inst.args[index]);
    let result_type = || &types[inst.results[0]];
    let address = |index: usize, access: &Access| aligned(word(index)?, access.align.into());
    let result = match op {
        Op::Const(bits) => Datum::Narrow(*bits),
        Op::Zero => Datum::zero(result_type()),
        Op::Undef => {
            let mut limb = |_, _| if world.undef_is_junk { world.memory.junk.word() } else { 0 };
            Datum::build(result_type(), 0, &mut |ty, _| Datum::from_limbs(ty, &mut limb))
        }
        Op::Address(symbol) | Op::TlsIndex(symbol) => Datum::Narrow(world.address(symbol)),
        Op::SlotAddress(slot) => Datum::Narrow(frame.slots[*slot]),
        Op::Calc(Calc::Freeze) => arg(0).frozen(result_type(), &mut || world.memory.junk.word()),
        Op::Calc(calc) => {
            let operand = &types[inst.args[usize::from(*calc == Calc::Select)]];
            let args = frame.read(&inst.args);
            match apply(*calc, operand, result_type(), &args) {
                Datum::Poison if world.is_legal => on_the_machine(*calc, frame.function.target.xlen(), operand, &args)
                    .map_or(Datum::Poison, Datum::Narrow),
                result => result,
            }
        }
        Op::Intrinsic(intrinsic) => return execute_intrinsic(world, frame, *intrinsic, inst),
        &Op::Vector(op) => return vectors::generic(world, frame, op, inst),
        &Op::Rvv(rvv) => return vectors::instruction(world, frame, rvv, inst),
        Op::Strict(op) => return execute(world, frame, op, inst),
        Op::Pack => Datum::Members(frame.read(&inst.args).into_iter().collect()),
        Op::Extract(member) => arg(0).members()[*member as usize].clone(),
        Op::Insert(member) => {
            let mut members = arg(0).members().to_vec();
            members[*member as usize] = arg(1).clone();
            Datum::Members(members.into())
        }
        Op::Join if inst.args.iter().any(|&limb| frame.values[limb] == Datum::Poison) => Datum::Poison,
        Op::Join => Datum::from_limbs(result_type(), |at, _| arg(at as usize / 64).word().unwrap_or_default()),
        Op::Limb(index) => arg(0).limb(*index as usize).map_or(Datum::Poison, Datum::Narrow),
        Op::Load(access) => load(world, result_type(), address(0, access)?)?,
        Op::LoadNarrow { bits, signed, access } => {
            let value = load(world, &Type::Int((*bits).into()), address(0, access)?)?;
            if *signed { sign_extended(value, (*bits).into(), result_type()) } else { value }
        }
        Op::Store(access) => return store(world, &types[inst.args[1]], address(0, access)?, arg(1)),
        Op::StoreNarrow { bits, access } => {
            return store(world, &Type::Int((*bits).into()), address(0, access)?, arg(1));
        }
        Op::MemCopy { .. } | Op::MemSet(_) | Op::InlineCopy { .. } | Op::InlineFill(_) if word(2)? == 0 => {
            return Ok(());
        }
        Op::MemCopy { destination, source, overlap } => {
            return world.memory.copy(address(0, destination)?, address(1, source)?, word(2)?, *overlap);
        }
        Op::InlineCopy { destination, source } => {
            return world.memory.copy(address(0, destination)?, address(1, source)?, word(2)?, false);
        }
        Op::MemSet(access) | Op::InlineFill(access) => {
            let byte = arg(1).word().unwrap_or_else(|| world.memory.junk.word());
            world.memory.writable(address(0, access)?, word(2)?)?.fill(byte as u8);
            return Ok(());
        }
        Op::AtomicRmw { bits, misaligned, .. } | Op::CompareExchange { bits, misaligned, .. } => {
            let align = if *misaligned { 1 } else { bits / 8 };
            atomic(world, frame, inst, aligned(word(0)?, align.into())?, *bits)?
        }
        Op::Fence(_) | Op::Label(_) => return Ok(()),
        Op::LifetimeStart(slot) => return world.memory.set_alive(frame.slots[*slot], true),
        Op::LifetimeEnd(slot) => {
            world.memory.set_alive(frame.slots[*slot], false)?;
            forget_dead_slots(world);
            return Ok(());
        }
        Op::Alloca(align) => Datum::Narrow(world.memory.push(word(0)?, *align)?),
        Op::StackSave => Datum::Narrow(world.memory.sp()),
        Op::StackRestore => return release(world, word(0)?),
        Op::VarArgs => Datum::Narrow(frame.entry.unnamed),
        Op::EntryStack => Datum::Narrow(frame.entry.sp),
        Op::Asm(asm) => return execute_assembly(world, frame, asm, inst),
        _ => return Err(Stop::Unsupported("`asm goto`, or a look at the frame or return address".into())),
    };
    frame.values[inst.results[0]] = result;
    Ok(())
}

/// What the instruction for a division or a conversion gives where the operation is poison. Legal code has no `freeze`, and
/// keeps that result in its place.
fn on_the_machine(calc: Calc, xlen: Xlen, operand: &Type, args: &[Datum]) -> Option<u64> {
    use Opcode::*;
    let words: Vec<u64> = args.iter().map(Datum::word).collect::<Option<_>>()?;
    let divisions = [
        (Calc::SDiv, Div),
        (Calc::UDiv, Divu),
        (Calc::SRem, Rem),
        (Calc::URem, Remu),
        (Calc::SDivW, Divw),
        (Calc::UDivW, Divuw),
        (Calc::SRemW, Remw),
        (Calc::URemW, Remuw),
    ];
    if let Some(&(_, opcode)) = divisions.iter().find(|division| division.0 == calc) {
        return eval_opcode(xlen, opcode, &Imm::None, &words);
    }
    let [single, double] = match (calc, xlen) {
        (Calc::FToS, Xlen::Rv64) => [FcvtLS, FcvtLD],
        (Calc::FToU, Xlen::Rv64) => [FcvtLuS, FcvtLuD],
        (Calc::FToS | Calc::FToSW, _) => [FcvtWS, FcvtWD],
        (Calc::FToU | Calc::FToUW, _) => [FcvtWuS, FcvtWuD],
        _ => return None,
    };
    let opcode = if *operand == Type::F32 { single } else { double };
    eval_opcode(xlen, opcode, &Imm::Rounding(Rounding::TowardZero), &[boxed(words[0], operand.bits()?)])
}

fn execute_intrinsic(world: &mut World, frame: &mut Frame, intrinsic: Intrinsic, inst: &Inst) -> Result<(), Stop> {
    let concrete = frame.concrete.clone();
    let types = concrete.as_deref().unwrap_or(&frame.function.values);
    let args: Vec<_> = inst.args.iter().map(|&arg| (&types[arg], frame.values[arg].clone())).collect();
    let results: Vec<&Type> = inst.results.iter().map(|&result| &types[result]).collect();
    let mut values = match intrinsic {
        Intrinsic::GetRounding => vec![TO_NEAREST],
        Intrinsic::SetRounding if args[0].1 != TO_NEAREST => return Err(assembly::other_rounding_mode()),
        Intrinsic::SetRounding | Intrinsic::ClearCache => Vec::new(),
        _ => apply_intrinsic(intrinsic, frame.function.target, &args, &results),
    };
    if matches!(intrinsic, Intrinsic::LRound | Intrinsic::LRint) {
        values[0] = values[0].frozen(results[0], &mut || world.memory.junk.word());
    }
    world.depends_on_fusion |= depends_on_fusion(intrinsic, &args);
    frame.assign(&inst.results, values);
    Ok(())
}

fn execute_assembly(world: &mut World, frame: &mut Frame, asm: &InlineAsm, inst: &Inst) -> Result<(), Stop> {
    if assembly::is_identity(asm) {
        frame.assign(&inst.results, frame.read(&inst.args));
        return Ok(());
    }
    let (types, target) = (&frame.function.values, frame.function.target);
    let class = |value: Value| if types[value].is_float() { Class::Float } else { Class::Int };
    // What lies above a narrow operand in its register is not defined.
    let fills =
        |&value: &Value| !types[value].is_scalable() && types[value].size() == target.register_bytes(class(value));
    if !inst.args.iter().chain(&inst.results).all(fills) {
        return Err(Stop::Unsupported("inline assembly with an operand that does not fill its register".into()));
    }
    let register = |&value: &Value| match types[value] {
        Type::Float(float) => frame.word(value).map(|bits| boxed(bits, float.bits())),
        _ => frame.word(value),
    };
    let inputs = inst.args.iter().map(register).collect::<Result<Vec<_>, _>>()?;
    for (&value, output) in inst.results.iter().zip(assembly::outputs(world, asm, &inputs)?) {
        frame.values[value] = Datum::from_bits(output.into(), &types[value]);
    }
    Ok(())
}

pub fn aligned(address: u64, align: u64) -> Result<u64, Stop> {
    if address.is_multiple_of(align) {
        Ok(address)
    } else {
        undefined(format!("{address:#x} is not a multiple of {align}"))
    }
}

fn sign_extended(value: Datum, bits: u32, to: &Type) -> Datum {
    value.word().map_or(value, |word| Datum::from_bits(sign_extend(word, bits).into(), to))
}

pub fn load(world: &mut World, ty: &Type, address: u64) -> Result<Datum, Stop> {
    let poison = std::mem::take(&mut world.memory.poison);
    // Compiled code may load the neighbours of what it wants, and shift them out.
    let is_partly_wanted = world.memory.bounds != Bounds::Exact
        && ty.is_int()
        && (0..ty.store_size()).any(|byte| !poison.contains(&address.wrapping_add(byte)));
    let bytes = world.memory.read(address, ty.store_size())?;
    let value = Datum::decode(ty, bytes, |byte| !is_partly_wanted && poison.contains(&(address + byte as u64)));
    world.memory.poison = poison;
    Ok(value)
}

pub fn store(world: &mut World, ty: &Type, address: u64, value: &Datum) -> Result<(), Stop> {
    let mut junk = world.memory.junk.clone();
    let bytes = world.memory.writable(address, ty.store_size())?;
    junk.fill(bytes);
    let poison = value.encode(ty, bytes);
    world.memory.poison.extend(poison.into_iter().map(|byte| address + byte as u64));
    Ok(())
}

/// Does an atomic operation on `bits` bits of memory, and gives the old value.
fn atomic(world: &mut World, frame: &Frame, inst: &Inst, address: u64, bits: u32) -> Result<Datum, Stop> {
    let declared = &frame.function.values[inst.results[0]];
    let widened = declared.bits() != Some(bits);
    let ty = &if widened { Type::Int(bits) } else { declared.clone() };
    let operand = |index: usize| match &frame.values[inst.args[index]] {
        Datum::Narrow(word) => Datum::from_bits((*word).into(), ty),
        other => other.clone(),
    };
    let old = load(world, ty, address)?;
    match inst.op {
        Op::AtomicRmw { op, .. } => store(world, ty, address, &updated(op, ty, &old, &operand(1)))?,
        _ if old == operand(1) => store(world, ty, address, &operand(2))?,
        _ => {}
    }
    Ok(if widened { sign_extended(old, bits, declared) } else { old })
}
