//! Translates calls of intrinsics.

use eggress_ir::target::{Reg, RegSet, Xlen};
use eggress_ir::typed::{self, Access, Calc, Call, Op};
use eggress_ir::{AsmPiece, Diagnostic, Edge, InlineAsm, Type, Value};

use super::Translator;
use super::call::CallSite;
use super::intrinsic_table::{Intrinsic, accepts, lookup, vanishes};
use crate::Result;
use crate::llvm::operand::Term;
use crate::llvm::operation::same_lanes;

/// How many frames up `frameaddress` and `returnaddress` can look. Each one is a load.
const MAX_FRAME_DEPTH: i64 = 0xffff;

/// Where a frame record keeps the caller's frame pointer and the return address, in words from the frame pointer.
const SAVED_FRAME_POINTER: i64 = -2;
const SAVED_RETURN_ADDRESS: i64 = -1;

pub fn wrong_types(site: &CallSite) -> Diagnostic {
    site.span.invalid("this intrinsic does not have these argument and result types")
}

/// The lane type of a call's result, which has the lanes of its first argument and passes `test`.
fn result_lane(site: &CallSite, test: fn(&Type) -> bool) -> Result<Type> {
    let fits = |ty: &&Type| test(ty.lane()) && site.args.first().is_none_or(|arg| same_lanes(ty, &arg.operand.ty));
    site.result.as_ref().filter(fits).map(|ty| ty.lane().clone()).ok_or_else(|| wrong_types(site))
}

fn literal(site: &CallSite, index: usize) -> i64 {
    site.args[index].operand.literal().expect("the pattern asked for a literal")
}

impl<'s> Translator<'_, 's> {
    pub fn intrinsic(&mut self, name: &str, site: &CallSite<'s>) -> Result<Option<Value>> {
        let declares_scope = name == "experimental.noalias.scope.decl";
        if declares_scope {
            site.metadata.iter().for_each(|&list| self.alias_scopes.declare(self.parser, list, self.out.block));
        }
        if declares_scope || vanishes(name) {
            return Ok(site.result.as_ref().map(|ty| self.out.value(Op::Undef, &[], ty.as_value())));
        }
        let value = match name.strip_prefix("experimental.constrained.") {
            Some(operation) => Some(self.constrained(operation, site)?),
            None if let Some(name) = name.strip_prefix("riscv.").filter(|name| name.starts_with(['v', 't'])) => {
                self.rvv(name, site)?
            }
            None if super::vector::concerns(name, site) => self.vector_intrinsic(name, site)?,
            None => self.translate(self.checked_intrinsic(name, site)?, site)?,
        };
        let as_declared = value.map(|value| self.ty(value)) == site.result.as_ref().map(Type::as_value);
        if as_declared { Ok(value) } else { Err(wrong_types(site)) }
    }

    pub fn unknown_intrinsic(&self, site: &CallSite<'s>) -> Diagnostic {
        site.span.unsupported(format!("the intrinsic `{}`", String::from_utf8_lossy(self.parser.slice(site.span))))
    }

    pub fn checked_intrinsic(&self, name: &str, site: &CallSite<'s>) -> Result<Intrinsic> {
        let (intrinsic, pattern) = lookup(name).ok_or_else(|| self.unknown_intrinsic(site))?;
        if accepts(pattern, &site.args, &self.out.word_type()) { Ok(intrinsic) } else { Err(wrong_types(site)) }
    }

    /// Checks the arguments of an intrinsic that typed SSA has too, and gives the types of its results.
    pub fn typed_results(&self, intrinsic: typed::Intrinsic, site: &CallSite<'s>, args: &[Value]) -> Result<Vec<Type>> {
        let types: Vec<&Type> = args.iter().map(|&arg| self.out.ty(arg)).collect();
        let mut constants = intrinsic.operands().chars().zip(&site.args).filter(|operand| operand.0 == 'k');
        if !intrinsic.accepts(&types, &self.out.word_type())
            || constants.any(|(_, arg)| arg.operand.literal().is_none())
        {
            return Err(wrong_types(site));
        }
        let stated = || Ok(vec![types[0].with_lane(result_lane(site, Type::is_int)?)]);
        intrinsic.results(types.first().copied()).map_or_else(stated, Ok)
    }

    fn translate(&mut self, intrinsic: Intrinsic, site: &CallSite<'s>) -> Result<Option<Value>> {
        use Intrinsic as I;
        if let I::LifetimeStart | I::LifetimeEnd = intrinsic {
            let marker = if let I::LifetimeStart = intrinsic { Op::LifetimeStart } else { Op::LifetimeEnd };
            return self.mark_lifetime(marker, &site.args[site.args.len() - 1].operand).map(|()| None);
        }
        let (args, word) = (self.values(site.args.iter().map(|arg| &arg.operand))?, self.out.word_type());
        Ok(Some(match intrinsic {
            I::Calc(calc) => self.out.calc(calc, &args[..calc.arity()]),
            I::Typed(intrinsic) => {
                let types = self.typed_results(intrinsic, site, &args)?;
                match self.out.inst(Op::Intrinsic(intrinsic), &args, types)[..] {
                    [first, second] => self.pair(first, second),
                    ref results => return Ok(results.first().copied()),
                }
            }
            I::WithOverflow(calc, test) => {
                let (result, overflows) = (self.out.calc(calc, &args), self.out.calc(test, &args));
                // On RV32 the declared struct may be packed, to have LLVM's layout.
                let fits = |ty: &Type| {
                    matches!(ty, Type::Record(_))
                        && ty.members().map(|(ty, _)| ty).eq([self.ty(result), self.ty(overflows)])
                };
                let ty = site.result.as_ref().map(Type::as_value).filter(fits).ok_or_else(|| wrong_types(site))?;
                self.out.value(Op::Pack, &[result, overflows], ty)
            }
            I::Identity => args[0],
            I::Constant(value) => self.out.int(result_lane(site, Type::is_int)?, value),
            I::Expect => {
                self.expected.extend(site.args[1].operand.literal().map(|expected| (args[0], expected)));
                args[0]
            }
            I::IsConstant => {
                self.out.int(Type::I1, matches!(site.args[0].operand.term, Term::Bits(_) | Term::Zero).into())
            }
            // The size is unknown, and the flag asks for a lower or an upper bound.
            I::ObjectSize => self.out.int(result_lane(site, Type::is_int)?, if literal(site, 1) == 0 { -1 } else { 0 }),
            I::Canonicalize => self.out.calc(Calc::FMin, &[args[0], args[0]]),
            I::SineAndCosine => {
                let both = [typed::Intrinsic::Sin, typed::Intrinsic::Cos];
                let [sine, cosine] = both.map(|one| self.out.value(Op::Intrinsic(one), &args, self.ty(args[0])));
                self.pair(sine, cosine)
            }
            I::ToHalfBits => {
                let half = self.out.convert_lanes(Calc::FConvert, args[0], Type::F16);
                self.out.integer_bits(half)
            }
            I::FromHalfBits => {
                let half = self.out.bitcast(args[0], &Type::F16);
                self.out.convert_lanes(Calc::FConvert, half, result_lane(site, Type::is_float)?)
            }
            I::LoadRelative => {
                let offset = self.out.resize_to_word(args[1], true);
                let entry = self.out.calc(Calc::Add, &[args[0], offset]);
                let distance = self.out.load(Type::I32, entry, Access::aligned(4));
                let distance = self.out.resize_to_word(distance, true);
                self.out.calc(Calc::Add, &[args[0], distance])
            }
            I::StackSave => self.out.value(Op::StackSave, &[], word),
            I::FrameAddress => self.frame_address(site)?,
            I::ReturnAddress if literal(site, 0) == 0 => self.out.value(Op::ReturnAddress, &[], word),
            I::ReturnAddress => {
                let frame = self.frame_address(site)?;
                self.frame_record(frame, SAVED_RETURN_ADDRESS)
            }
            I::CanonicalFrameAddress => {
                let sum = [self.out.value(Op::EntryStack, &[], word), self.out.resize_to_word(args[0], true)];
                self.out.calc(Calc::Add, &sum)
            }
            I::TypeSelector => {
                let selector = self.selector(&site.args[0].operand)?;
                self.out.int(Type::I32, selector.into())
            }
            I::ThreadPointer => self.read_by("mv ", ", tp"),
            I::Counter(name) => self.read_counter(name),
            I::ReadRegister if self.register_name(site)? == "vlenb" => self.out.scaled(8),
            I::ReadRegister => {
                let register = self.named_register(site)?;
                self.read_by("mv ", &format!(", {register}"))
            }
            _ => return self.translate_effect(intrinsic, site, &args).map(|()| None),
        }))
    }

    /// The intrinsics that have no result.
    fn translate_effect(&mut self, intrinsic: Intrinsic, site: &CallSite<'s>, args: &[Value]) -> Result<()> {
        use Intrinsic as I;
        let access = |index: usize| Access {
            volatile: literal(site, 3) != 0,
            ..Access::aligned(site.args[index].attributes.align.unwrap_or(1))
        };
        let word = self.out.word_type();
        let cell = Access::aligned(word.align());
        match intrinsic {
            I::MemCopy { overlap } => {
                self.area(Op::MemCopy { destination: access(0), source: access(1), overlap }, site, args)
            }
            I::InlineCopy => self.area(Op::InlineCopy { destination: access(0), source: access(1) }, site, args),
            I::MemSet => self.area(Op::MemSet(access(0)), site, args),
            I::InlineFill => self.area(Op::InlineFill(access(0)), site, args),
            I::VaStart => {
                site.span.require(self.prototype.named.is_some(), "only a variadic function can use `va_start`")?;
                let first = self.out.value(Op::VarArgs, &[], word);
                self.out.store(args[0], first, cell);
            }
            I::VaCopy => {
                let next = self.out.load(word, args[1], cell);
                self.out.store(args[0], next, cell);
            }
            I::StackRestore => self.out.effect(Op::StackRestore, args),
            I::SaveAllRegisters => {
                let target = self.out.function.target;
                let clobbers = target.callee_saved() & target.registers();
                self.out.effect(Op::Asm(InlineAsm { clobbers, ..InlineAsm::default() }.into()), &[]);
            }
            I::Trap | I::DebugTrap if let Some(name) = &site.attributes.trap_function => {
                // A sanitizer's trap passes on the kind of its check.
                let kinds = args.iter().filter(|&&arg| self.out.ty(arg).is_int()).copied().collect::<Vec<_>>();
                let kinds: Vec<Value> = kinds.into_iter().map(|kind| self.out.resize(kind, 32, false)).collect();
                self.out.library_call(self.scope.library_function(name), &kinds, None, Call::default());
            }
            I::Trap => self.out.effect(Op::Trap, &[]),
            I::DebugTrap => {
                let template = vec![AsmPiece::Text("ebreak".into())];
                self.out.effect(Op::Asm(InlineAsm { template, ..InlineAsm::default() }.into()), &[]);
            }
            I::WriteRegister => {
                let register = self.named_register(site)?;
                self.out.effect(Op::Asm(InlineAsm::writing(&format!("mv {register}, ")).into()), args);
            }
            _ => unreachable!("every other intrinsic has a result"),
        }
        Ok(())
    }

    /// A copy or a fill.
    fn area(&mut self, op: Op, site: &CallSite<'s>, args: &[Value]) {
        let length = match site.args[2].operand.literal() {
            Some(bytes) if bytes >= 0 => self.out.word(bytes),
            _ => self.out.resize_to_word(args[2], false),
        };
        self.out.effect(op, &[args[0], args[1], length]);
    }

    fn read_by(&mut self, before: &str, after: &str) -> Value {
        self.out.value(Op::Asm(InlineAsm::reading(before, after).into()), &[], self.out.word_type())
    }

    /// RV32 reads the halves one at a time, until the upper one holds still.
    fn read_counter(&mut self, name: &str) -> Value {
        if self.parser.target.xlen() == Xlen::Rv64 {
            return self.read_by(&format!("rd{name} "), "");
        }
        let (again, done) = (self.out.function.add_block([]), self.out.function.add_block([]));
        self.out.jump(again, &[]);
        self.out.block = again;
        let [high, low, high_again] = ["h", "", "h"].map(|half| self.read_by(&format!("rd{name}{half} "), ""));
        let holds_still = self.out.calc(Calc::Eq, &[high, high_again]);
        self.out.branch(holds_still, Edge::new(done, Vec::new()), Edge::new(again, Vec::new()));
        self.out.block = done;
        self.out.join_words(&[low, high], &Type::I64)
    }

    fn frame_address(&mut self, site: &CallSite<'s>) -> Result<Value> {
        let depth = literal(site, 0);
        if !(0..=MAX_FRAME_DEPTH).contains(&depth) {
            return Err(site.span.limit(format!("this looks more frames up than the limit of {MAX_FRAME_DEPTH}")));
        }
        self.scope.walks_frames.update(|walks| walks || depth > 0);
        let own = self.out.value(Op::FrameAddress, &[], self.out.word_type());
        Ok((0..depth).fold(own, |frame, _| self.frame_record(frame, SAVED_FRAME_POINTER)))
    }

    fn frame_record(&mut self, frame: Value, words: i64) -> Value {
        let word = self.out.word_type();
        let (address, access) = (self.out.offset(frame, words * word.size() as i64), Access::aligned(word.align()));
        self.out.load(word, address, access)
    }

    fn register_name(&mut self, site: &CallSite<'s>) -> Result<String> {
        let &[start] = &site.metadata[..] else { return Err(wrong_types(site)) };
        let name = self.parser.detour(start, |parser| parser.inside_node(|parser| parser.metadata_string()))?;
        Ok(String::from_utf8_lossy(&name).into_owned())
    }

    /// The register of a global register variable. Only one that is never allocated can hold a variable.
    fn named_register(&mut self, site: &CallSite<'s>) -> Result<Reg> {
        let name = self.register_name(site)?;
        let register =
            Reg::from_name(&name).filter(|&register| !(RegSet::ALLOCATABLE | RegSet::VECTORS).contains(register));
        register
            .ok_or_else(|| site.span.unsupported(format!("a global variable in register `{}`", name.escape_debug())))
    }
}
