//! Translates calls of intrinsics, and expands the integer and system ones that typed SSA has no operation for.

use eggress_ir::target::{Reg, RegSet};
use eggress_ir::typed::{Access, Calc, Effects, Op};
use eggress_ir::{Diagnostic, Float, InlineAsm, Type, Value};

use super::Translator;
use super::call::CallSite;
use super::intrinsic_table::{Intrinsic, accepts, lookup, vanishes};
use super::memory::CELL_BYTES;
use crate::Result;
use crate::llvm::operand::Term;
use crate::llvm::operation::same_lanes;

/// How many frames up `frameaddress` and `returnaddress` can look. Each one is a load.
const MAX_FRAME_DEPTH: i64 = 0xffff;

/// Where a frame record keeps the caller's frame pointer and the return address, relative to the frame pointer.
const SAVED_FRAME_POINTER: i64 = -16;
const SAVED_RETURN_ADDRESS: i64 = -8;

pub fn wrong_types(site: &CallSite) -> Diagnostic {
    site.span.invalid("this intrinsic does not have these argument and result types")
}

/// The lane type of a call's result, which has the lanes of its first argument and passes `test`.
fn result_lane(site: &CallSite, test: fn(&Type) -> bool) -> Result<Type> {
    let fits = |ty: &&Type| test(ty.lane()) && site.args.first().is_none_or(|arg| same_lanes(ty, &arg.operand.ty));
    site.result.as_ref().filter(fits).map(|ty| ty.lane().clone()).ok_or_else(|| wrong_types(site))
}

pub fn result_bits(site: &CallSite) -> Result<u32> {
    Ok(result_lane(site, Type::is_int)?.bits().expect("an integer has a width"))
}

fn literal(site: &CallSite, index: usize) -> i64 {
    site.args[index].operand.literal().expect("the pattern asked for a literal")
}

impl<'s> Translator<'_, 's> {
    pub fn intrinsic(&mut self, name: &str, site: &CallSite<'s>) -> Result<Option<Value>> {
        if vanishes(name) {
            return Ok(site.result.as_ref().map(|ty| self.out.value(Op::Undef, &[], ty.as_value())));
        }
        let value = match name.strip_prefix("experimental.constrained.") {
            Some(operation) => Some(self.constrained(operation, site)?),
            None => {
                let intrinsic = self.checked_intrinsic(name, site)?;
                let args = self.values(site.args.iter().map(|arg| &arg.operand))?;
                self.expand(intrinsic, site, &args)?
            }
        };
        let as_declared = value.map(|value| self.ty(value)) == site.result.as_ref().map(Type::as_value);
        if as_declared { Ok(value) } else { Err(wrong_types(site)) }
    }

    pub fn checked_intrinsic<'n>(&self, name: &'n str, site: &CallSite<'s>) -> Result<Intrinsic<'n>> {
        let written = String::from_utf8_lossy(self.parser.slice(site.span));
        let (intrinsic, pattern) =
            lookup(name).ok_or_else(|| site.span.unsupported(format!("the intrinsic `{written}`")))?;
        if accepts(pattern, &site.args) { Ok(intrinsic) } else { Err(wrong_types(site)) }
    }

    pub fn expand(&mut self, intrinsic: Intrinsic, site: &CallSite<'s>, args: &[Value]) -> Result<Option<Value>> {
        use Intrinsic as I;
        Ok(Some(match intrinsic {
            I::Calc(calc) => self.out.calc(calc, &args[..calc.arity()]),
            I::WithOverflow(calc, test) => {
                let (result, overflows) = (self.out.calc(calc, args), self.out.calc(test, args));
                self.pair(result, overflows)
            }
            I::Identity => args[0],
            I::Constant(value) => self.int(&result_lane(site, Type::is_int)?, value),
            I::Expect => {
                self.expected.extend(site.args[1].operand.literal().map(|expected| (args[0], expected)));
                args[0]
            }
            I::IsConstant => {
                self.int(&Type::I1, matches!(site.args[0].operand.term, Term::Bits(_) | Term::Zero).into())
            }
            // The size is unknown, and the flag asks for a lower or an upper bound.
            I::ObjectSize => self.int(&result_lane(site, Type::is_int)?, if literal(site, 1) == 0 { -1 } else { 0 }),
            I::ThreeWayCompare(less) => {
                let bits = result_bits(site)?;
                let sides = [[args[1], args[0]], [args[0], args[1]]].map(|operands| {
                    let holds = self.out.calc(less, &operands);
                    self.resize(holds, bits, false)
                });
                self.out.calc(Calc::Sub, &sides)
            }
            I::SaturatingShift { signed } => self.saturating_shift(args[0], args[1], signed),
            I::Reduce(calc) => self.reduce(args, |this, a, b| this.out.calc(calc, &[a, b])),
            I::ReduceExtremum(calc) => self.reduce(args, |this, a, b| this.extremum(calc, a, b)),

            I::MultiplyAdd => self.multiply_add(args),
            I::Extremum(calc) => self.extremum(calc, args[0], args[1]),
            I::Canonicalize => self.out.calc(Calc::FMin, &[args[0], args[0]]),
            I::IsClass => self.map_lanes(&args[..1], |this, lane| this.is_class(lane[0], literal(site, 1))),
            I::SaturatingConvert { signed } => self.saturating_convert(args[0], result_bits(site)?, signed),
            I::RoundToInt(round, convert) => self.round_to_int(args[0], round, convert, result_bits(site)?),
            I::Math(name) => self.math(name, args, Effects::None),
            I::IntegerPower => self.integer_power(args),
            I::ScaleByPowerOfTwo => self.scale_by_power_of_two(args[0], args[1]),
            I::SplitExponent => self.split("frexp", args[0], Some(Type::I32)),
            I::SplitFraction => self.split("modf", args[0], None),
            I::SineAndCosine => {
                let (sine, cosine) = (self.math("sin", args, Effects::None), self.math("cos", args, Effects::None));
                self.pair(sine, cosine)
            }
            I::ToHalfBits => {
                let half = self.convert(Calc::FConvert, args[0], Type::F16);
                self.integer_bits(half)
            }
            I::FromHalfBits => {
                let half = self.bitcast(args[0], &Type::Float(Float::Half));
                self.convert(Calc::FConvert, half, result_lane(site, Type::is_float)?)
            }
            I::GetRounding => self.get_rounding(),

            I::LoadRelative => {
                let offset = self.resize(args[1], 64, true);
                let entry = self.out.calc(Calc::Add, &[args[0], offset]);
                let distance = self.out.load(Type::I32, entry, Access::aligned(4));
                let distance = self.resize(distance, 64, true);
                self.out.calc(Calc::Add, &[args[0], distance])
            }
            I::StackSave => self.out.value(Op::StackSave, &[], Type::I64),
            I::FrameAddress => self.frame_address(site)?,
            I::ReturnAddress if literal(site, 0) == 0 => self.out.value(Op::ReturnAddress, &[], Type::I64),
            I::ReturnAddress => {
                let frame = self.frame_address(site)?;
                self.frame_record(frame, SAVED_RETURN_ADDRESS)
            }
            I::CanonicalFrameAddress => {
                let (frame, offset) =
                    (self.out.value(Op::FrameAddress, &[], Type::I64), self.resize(args[0], 64, true));
                self.out.calc(Calc::Add, &[frame, offset])
            }
            I::TypeSelector => {
                let selector = self.selector(&site.args[0].operand)?;
                self.int(&Type::I32, selector.into())
            }
            I::Read(mnemonic, rest) => self.reading_instruction(mnemonic, rest),
            I::ReadRegister => {
                let register = self.named_register(site)?;
                self.reading_instruction("mv", &format!(", {register}"))
            }
            _ => return self.expand_effect(intrinsic, site, args).map(|()| None),
        }))
    }

    /// The intrinsics that have no result.
    fn expand_effect(&mut self, intrinsic: Intrinsic, site: &CallSite<'s>, args: &[Value]) -> Result<()> {
        let access = |index: usize| Access {
            volatile: literal(site, 3) != 0,
            ..Access::aligned(site.args[index].attributes.align.unwrap_or(1))
        };
        let cell = Access::aligned(CELL_BYTES);
        match intrinsic {
            Intrinsic::MemCopy { overlap } => {
                let length = self.resize(args[2], 64, false);
                let copy = Op::MemCopy { destination: access(0), source: access(1), overlap };
                self.out.effect(copy, &[args[0], args[1], length]);
            }
            Intrinsic::MemSet => {
                let length = self.resize(args[2], 64, false);
                self.out.effect(Op::MemSet(access(0)), &[args[0], args[1], length]);
            }
            Intrinsic::VaStart => {
                site.span.require(self.prototype.named.is_some(), "only a variadic function can use `va_start`")?;
                let first = self.out.value(Op::VarArgs, &[], Type::I64);
                self.out.store(args[0], first, cell);
            }
            Intrinsic::VaCopy => {
                let next = self.out.load(Type::I64, args[1], cell);
                self.out.store(args[0], next, cell);
            }
            Intrinsic::StackRestore => self.out.effect(Op::StackRestore, args),
            Intrinsic::SaveAllRegisters => {
                self.out
                    .effect(Op::Asm(InlineAsm { clobbers: RegSet::CALLEE_SAVED, ..InlineAsm::default() }.into()), &[]);
            }
            Intrinsic::ClearCache => {
                let all_threads = self.out.word(0);
                self.library_call("__riscv_flush_icache", &[args[0], args[1], all_threads], None, Effects::Writes);
            }
            Intrinsic::Trap => self.out.effect(Op::Trap, &[]),
            Intrinsic::Instruction(text) => self.writing_instruction(text, None),
            Intrinsic::WriteRegister => {
                let register = self.named_register(site)?;
                self.writing_instruction(&format!("mv {register}, "), Some(args[0]));
            }
            Intrinsic::SetRounding => self.set_rounding(args[0]),
            _ => unreachable!("every other intrinsic has a result"),
        }
        Ok(())
    }

    /// Combines any start value and then the lanes of the last argument, in order.
    fn reduce(&mut self, args: &[Value], mut combine: impl FnMut(&mut Self, Value, Value) -> Value) -> Value {
        let (&vector, start) = args.split_last().expect("a reduction has a vector");
        let items = start.iter().copied().chain(self.lanes(vector));
        items.reduce(|sum, lane| combine(self, sum, lane)).expect("a vector has a lane")
    }

    fn saturating_shift(&mut self, value: Value, amount: Value, signed: bool) -> Value {
        let shifted = self.out.calc(Calc::Shl, &[value, amount]);
        let restored = self.out.calc(if signed { Calc::AShr } else { Calc::LShr }, &[shifted, amount]);
        let exact = self.out.calc(Calc::Eq, &[restored, value]);
        let mut bound = self.largest(&self.ty(value), signed);
        if signed {
            let sign = self.calc_with(Calc::AShr, value, i64::from(self.lane_bits(value)) - 1);
            bound = self.out.calc(Calc::Xor, &[bound, sign]);
        }
        self.select(exact, shifted, bound)
    }

    /// The largest integer of a type.
    pub fn largest(&mut self, ty: &Type, signed: bool) -> Value {
        let ones = self.int(ty, -1);
        match signed {
            true if *ty.lane() == Type::I1 => self.int(ty, 0),
            true => self.calc_with(Calc::LShr, ones, 1),
            false => ones,
        }
    }

    fn frame_address(&mut self, site: &CallSite<'s>) -> Result<Value> {
        let depth = literal(site, 0);
        if !(0..=MAX_FRAME_DEPTH).contains(&depth) {
            return Err(site.span.limit(format!("this looks more frames up than the limit of {MAX_FRAME_DEPTH}")));
        }
        self.scope.walks_frames.update(|walks| walks || depth > 0);
        let own = self.out.value(Op::FrameAddress, &[], Type::I64);
        Ok((0..depth).fold(own, |frame, _| self.frame_record(frame, SAVED_FRAME_POINTER)))
    }

    fn frame_record(&mut self, frame: Value, offset: i64) -> Value {
        let address = self.out.offset(frame, offset);
        self.out.load(Type::I64, address, Access::aligned(8))
    }

    /// The register of a global register variable. Only one that is never allocated can hold a variable.
    fn named_register(&mut self, site: &CallSite<'s>) -> Result<Reg> {
        let &[start] = &site.metadata[..] else { return Err(wrong_types(site)) };
        let name = self.parser.detour(start, |parser| parser.inside_node(|parser| parser.metadata_string()))?;
        let name = String::from_utf8_lossy(&name);
        let register = Reg::from_name(&name).filter(|&register| !RegSet::ALLOCATABLE.contains(register));
        register
            .ok_or_else(|| site.span.unsupported(format!("a global variable in register `{}`", name.escape_debug())))
    }
}
