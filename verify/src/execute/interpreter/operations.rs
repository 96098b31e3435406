//! The typed operations that do not change control flow.

use eggress_ir::typed::{Access, Calc, Inst, Op, Rmw};
use eggress_ir::{Type, Value};

use super::Frame;
use crate::execute::world::World;
use crate::execute::{Stop, undefined};
use crate::meaning::{Datum, apply, sign_extend};

/// Frees the stack below `sp`.
pub fn release(world: &mut World, sp: u64) -> Result<(), Stop> {
    if let Some(outside) = &mut world.outside {
        outside.release(sp);
    }
    world.memory.set_sp(sp)
}

pub(super) fn execute(world: &mut World, frame: &mut Frame, inst: &Inst) -> Result<(), Stop> {
    let types = &frame.function.values;
    let arg = |index: usize| &frame.values[inst.args[index]];
    let word = |index: usize| frame.word(inst.args[index]);
    let result_type = || &types[inst.results[0]];
    let address = |index: usize, access: &Access| aligned(word(index)?, access.align.into());
    let result = match &inst.op {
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
            apply(*calc, operand, result_type(), &frame.read(&inst.args))
        }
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
            extended(load(world, &Type::Int((*bits).into()), address(0, access)?)?, (*bits).into(), *signed)
        }
        Op::Store(access) => return store(world, &types[inst.args[1]], address(0, access)?, arg(1)),
        Op::StoreNarrow { bits, access } => {
            return store(world, &Type::Int((*bits).into()), address(0, access)?, arg(1));
        }
        Op::MemCopy { .. } | Op::MemSet(_) if word(2)? == 0 => return Ok(()),
        Op::MemCopy { destination, source, overlap } => {
            return world.memory.copy(address(0, destination)?, address(1, source)?, word(2)?, *overlap);
        }
        Op::MemSet(access) => {
            let byte = arg(1).word().unwrap_or_else(|| world.memory.junk.word());
            world.memory.writable(address(0, access)?, word(2)?)?.fill(byte as u8);
            return Ok(());
        }
        Op::AtomicRmw { bits, .. } | Op::CompareExchange { bits, .. } => {
            atomic(world, frame, inst, aligned(word(0)?, u64::from(bits / 8))?, *bits)?
        }
        Op::Fence(_) => return Ok(()),
        Op::Alloca(align) => Datum::Narrow(world.memory.push(word(0)?, *align)?),
        Op::StackSave => Datum::Narrow(world.memory.sp()),
        Op::StackRestore => return release(world, word(0)?),
        Op::VarArgs => Datum::Narrow(frame.unnamed),
        Op::Asm(asm) => {
            // What lies above a narrow operand in its register is not defined.
            if inst.args.iter().chain(&inst.results).any(|&value| types[value].size() != 8) {
                return Err(Stop::Unsupported("inline assembly with a narrow operand".into()));
            }
            let inputs = inst.args.iter().map(|&value| frame.word(value)).collect::<Result<Vec<_>, _>>()?;
            for (output, &value) in inst.results.iter().enumerate() {
                frame.values[value] = Datum::Narrow(world.assembly(asm, &inputs, output)?);
            }
            return Ok(());
        }
        _ => return Err(Stop::Unsupported("`asm goto`, or a look at the frame or return address".into())),
    };
    frame.values[inst.results[0]] = result;
    Ok(())
}

fn aligned(address: u64, align: u64) -> Result<u64, Stop> {
    if address.is_multiple_of(align) {
        Ok(address)
    } else {
        undefined(format!("{address:#x} is not a multiple of {align}"))
    }
}

fn extended(value: Datum, bits: u32, signed: bool) -> Datum {
    value.word().filter(|_| signed).map_or(value, |word| Datum::Narrow(sign_extend(word, bits)))
}

fn load(world: &mut World, ty: &Type, address: u64) -> Result<Datum, Stop> {
    let poison = std::mem::take(&mut world.memory.poison);
    let bytes = world.memory.read(address, ty.store_size())?;
    let value = Datum::decode(ty, bytes, |byte| poison.contains(&(address + byte as u64)));
    world.memory.poison = poison;
    Ok(value)
}

fn store(world: &mut World, ty: &Type, address: u64, value: &Datum) -> Result<(), Stop> {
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
    let operand = |value: Value| frame.values[value].bits().map_or(Datum::Poison, |bits| Datum::from_bits(bits, ty));
    let (old, given) = (load(world, ty, address)?, operand(inst.args[1]));
    let combined = |calc| apply(calc, ty, ty, &[old.clone(), given.clone()]);
    let new = match inst.op {
        Op::AtomicRmw { op, .. } => match op {
            Rmw::Swap => given.clone(),
            Rmw::Add => combined(Calc::Add),
            Rmw::Sub => combined(Calc::Sub),
            Rmw::And => combined(Calc::And),
            Rmw::Nand => apply(Calc::Xor, ty, ty, &[combined(Calc::And), Datum::from_bits(u128::MAX, ty)]),
            Rmw::Or => combined(Calc::Or),
            Rmw::Xor => combined(Calc::Xor),
            Rmw::SMin => combined(Calc::SMin),
            Rmw::SMax => combined(Calc::SMax),
            Rmw::UMin => combined(Calc::UMin),
            Rmw::UMax => combined(Calc::UMax),
            Rmw::FAdd => combined(Calc::FAdd),
            Rmw::FSub => combined(Calc::FSub),
            Rmw::FMin => combined(Calc::FMin),
            Rmw::FMax => combined(Calc::FMax),
            Rmw::USubSat => combined(Calc::USubSat),
            Rmw::FMinimum
            | Rmw::FMaximum
            | Rmw::IncrementWrapping
            | Rmw::DecrementWrapping
            | Rmw::SubtractIfPossible => {
                unimplemented!("nothing writes `{op}` yet")
            }
        },
        _ if old == given => operand(inst.args[2]),
        _ => old.clone(),
    };
    store(world, ty, address, &new)?;
    Ok(extended(old, bits, widened))
}
