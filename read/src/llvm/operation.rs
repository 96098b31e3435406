//! The pure operations, parsed and type-checked. They are written alike as instructions and as constant expressions.

use eggress_ir::Type;
use eggress_ir::target::Xlen;
use eggress_ir::typed::{Calc, Intrinsic, Shape};

use super::attributes::is_fast_math_flag;
use super::lexer::Token;
use super::operand::{Operand, Term};
use super::parser::Parser;
use super::types::{member_type, show};
use crate::Result;
use crate::span::Span;

#[derive(Clone, Copy)]
pub enum Opcode {
    Arithmetic(Calc),
    Cast(Cast),
    Compare(Shape),
    Select,
    GetElementPtr,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    ExtractValue,
    InsertValue,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cast {
    Convert(Calc),
    FloatWiden,
    FloatNarrow,
    PointerToInt,
    IntToPointer,
}

impl Opcode {
    pub fn from_name(word: &str) -> Option<Self> {
        let convert = |calc| Opcode::Cast(Cast::Convert(calc));
        Some(match word {
            // These have the same names in typed SSA.
            "add" | "sub" | "mul" | "sdiv" | "udiv" | "srem" | "urem" | "and" | "or" | "xor" | "shl" | "lshr"
            | "ashr" | "fadd" | "fsub" | "fmul" | "fdiv" | "frem" | "fneg" | "freeze" => {
                Opcode::Arithmetic(Calc::from_name(word)?)
            }
            "trunc" | "zext" | "sext" | "bitcast" => convert(Calc::from_name(word)?),
            "fptosi" => convert(Calc::FToS),
            "fptoui" => convert(Calc::FToU),
            "sitofp" => convert(Calc::SToF),
            "uitofp" => convert(Calc::UToF),
            "addrspacecast" => convert(Calc::Bitcast),
            "fpext" => Opcode::Cast(Cast::FloatWiden),
            "fptrunc" => Opcode::Cast(Cast::FloatNarrow),
            "ptrtoint" | "ptrtoaddr" => Opcode::Cast(Cast::PointerToInt),
            "inttoptr" => Opcode::Cast(Cast::IntToPointer),
            "icmp" => Opcode::Compare(Shape::IntTest),
            "fcmp" => Opcode::Compare(Shape::FloatTest),
            "select" => Opcode::Select,
            "getelementptr" => Opcode::GetElementPtr,
            "extractelement" => Opcode::ExtractElement,
            "insertelement" => Opcode::InsertElement,
            "shufflevector" => Opcode::ShuffleVector,
            "extractvalue" => Opcode::ExtractValue,
            "insertvalue" => Opcode::InsertValue,
            _ => return None,
        })
    }
}

#[derive(Clone)]
pub struct Operation<'s> {
    pub kind: Kind,
    pub operands: Vec<Operand<'s>>,
    pub ty: Type,
}

#[derive(Clone)]
pub enum Kind {
    Calc(Calc),
    /// A sum, a difference or a product of floats that may be fused with another.
    Contractible(Intrinsic),
    /// Truncates or zero-extends, if the widths differ.
    Resize,
    Compare(Predicate),
    /// The first operand, plus each other one times its scale, plus the offset. `no_wrap` holds for the products.
    Address {
        scales: Vec<i64>,
        offset: i64,
        no_wrap: bool,
    },
    /// The first operand, plus the second times `vscale` times this.
    ScalableAddress(i64),
    ExtractLane,
    InsertLane,
    /// For each lane of the result, its lane in the two operands; `None` leaves it undefined.
    Shuffle(Vec<Option<u32>>),
    Extract(Vec<u32>),
    Insert(Vec<u32>),
}

/// A comparison, as one of a few tests on operands that may be swapped, with a result that may be negated.
#[derive(Clone, Copy)]
pub struct Predicate {
    pub test: Test,
    pub swapped: bool,
    pub negated: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    Calc(Calc),
    /// Less or greater.
    Apart,
    /// Neither is a NaN.
    Ordered,
    Never,
}

impl Predicate {
    pub fn from_name(shape: Shape, name: &str) -> Option<Self> {
        let int = |calc, swapped| (Test::Calc(calc), swapped, false);
        let (test, swapped, negated) = match (shape, name) {
            (Shape::IntTest, "eq") => int(Calc::Eq, false),
            (Shape::IntTest, "ne") => int(Calc::Ne, false),
            (Shape::IntTest, "slt" | "sgt") => int(Calc::Slt, name == "sgt"),
            (Shape::IntTest, "sle" | "sge") => int(Calc::Sle, name == "sge"),
            (Shape::IntTest, "ult" | "ugt") => int(Calc::Ult, name == "ugt"),
            (Shape::IntTest, "ule" | "uge") => int(Calc::Ule, name == "uge"),
            (Shape::IntTest, _) => return None,
            (_, "oeq" | "une") => (Test::Calc(Calc::FEq), false, name == "une"),
            (_, "olt" | "uge") => (Test::Calc(Calc::FLt), false, name == "uge"),
            (_, "ogt" | "ule") => (Test::Calc(Calc::FLt), true, name == "ule"),
            (_, "ole" | "ugt") => (Test::Calc(Calc::FLe), false, name == "ugt"),
            (_, "oge" | "ult") => (Test::Calc(Calc::FLe), true, name == "ult"),
            (_, "one" | "ueq") => (Test::Apart, false, name == "ueq"),
            (_, "ord" | "uno") => (Test::Ordered, false, name == "uno"),
            (_, "false" | "true") => (Test::Never, false, name == "true"),
            _ => return None,
        };
        Some(Self { test, swapped, negated })
    }
}

/// The promises that typed SSA can use.
#[derive(Clone, Copy, Default)]
struct Flags {
    no_signed_wrap: bool,
    exact: bool,
    disjoint: bool,
    non_negative: bool,
    contract: bool,
}

/// Whether both are scalars, or vectors of one length.
pub fn same_lanes(a: &Type, b: &Type) -> bool {
    a.with_lane(Type::I1) == b.with_lane(Type::I1)
}

fn is_address(ty: &Type) -> bool {
    ty.is_ptr() || ((ty.is_aggregate() || ty.is_scalable()) && Xlen::of_word(ty.lane()).is_some())
}

impl Cast {
    /// What turns `from` into `to`, if this cast can.
    pub fn kind(self, from: &Type, to: &Type) -> Option<Kind> {
        let (a, b) = (from.lane(), to.lane());
        let (ints, floats) = (a.is_int() && b.is_int(), a.is_float() && b.is_float());
        let (fits, kind) = match self {
            Cast::Convert(Calc::Bitcast) if from == to && !matches!(from, Type::Array(_) | Type::Record(_)) => {
                return Some(Kind::Resize);
            }
            Cast::Convert(Calc::Bitcast) => {
                let fits = Calc::Bitcast.converts(from, to) && !from.is_ptr() && !to.is_ptr();
                return fits.then_some(Kind::Calc(Calc::Bitcast));
            }
            Cast::Convert(calc @ Calc::Trunc) => (ints && a.bits() > b.bits(), Kind::Calc(calc)),
            Cast::Convert(calc @ (Calc::ZExt | Calc::SExt)) => (ints && a.bits() < b.bits(), Kind::Calc(calc)),
            Cast::Convert(calc @ (Calc::FToS | Calc::FToU)) => (a.is_float() && b.is_int(), Kind::Calc(calc)),
            Cast::Convert(calc) => (a.is_int() && b.is_float(), Kind::Calc(calc)),
            Cast::FloatWiden => (floats && a.bits() < b.bits(), Kind::Calc(Calc::FConvert)),
            Cast::FloatNarrow => (floats && a.bits() > b.bits(), Kind::Calc(Calc::FConvert)),
            Cast::PointerToInt => (is_address(from) && b.is_int(), Kind::Resize),
            Cast::IntToPointer => (a.is_int() && is_address(to), Kind::Resize),
        };
        (fits && same_lanes(from, to)).then_some(kind)
    }
}

impl<'s> Parser<'s> {
    /// Starts at the opcode. A `constant` has its operands in parentheses, each with its type.
    pub fn operation(&mut self, opcode: Opcode, constant: bool) -> Result<Operation<'s>> {
        let start = self.span;
        self.advance();
        let flags = self.flags();
        let predicate = if let Opcode::Compare(shape) = opcode {
            let predicate = Predicate::from_name(shape, self.word).ok_or_else(|| self.expected("a predicate"))?;
            self.advance();
            Some((shape, predicate))
        } else {
            None
        };
        if constant {
            self.expect(Token::OpenParen)?;
        }
        let operation = match (opcode, predicate) {
            (_, Some((shape, predicate))) => {
                let operands = self.uniform_operands(2, shape, constant)?;
                Operation { kind: Kind::Compare(predicate), ty: operands[0].ty.with_lane(Type::I1), operands }
            }
            (Opcode::Arithmetic(calc), _) => self.arithmetic(calc, flags, constant)?,
            (Opcode::Cast(cast), _) => self.cast(cast, flags, start)?,
            (Opcode::Select, _) => self.select()?,
            (Opcode::GetElementPtr, _) => self.element_address(flags)?,
            (Opcode::ShuffleVector, _) => self.shuffle()?,
            (Opcode::ExtractValue | Opcode::InsertValue, _) => {
                self.member_access(matches!(opcode, Opcode::InsertValue))?
            }
            _ => self.lane_access(matches!(opcode, Opcode::InsertElement))?,
        };
        if constant {
            self.expect(Token::CloseParen)?;
        }
        Ok(operation)
    }

    fn flags(&mut self) -> Flags {
        let mut flags = Flags::default();
        loop {
            match self.word {
                "nsw" | "inbounds" | "nusw" => flags.no_signed_wrap = true,
                "exact" => flags.exact = true,
                "disjoint" => flags.disjoint = true,
                "nneg" => flags.non_negative = true,
                "contract" | "fast" => flags.contract = true,
                "inrange" => {
                    self.advance();
                    self.skip_group(Token::OpenParen);
                    continue;
                }
                word if word == "nuw" || word == "samesign" || is_fast_math_flag(word) => {}
                _ => return flags,
            }
            self.advance();
        }
    }

    /// One or two operands of one type, which suits `shape`.
    fn uniform_operands(&mut self, count: usize, shape: Shape, constant: bool) -> Result<Vec<Operand<'s>>> {
        let first = self.typed_operand()?;
        let ty = first.ty.clone();
        match shape {
            Shape::Int => first.require_kind(ty.lane().is_int(), "an integer")?,
            Shape::IntTest => first.require_kind(ty.lane().as_value().is_int(), "an integer or a pointer")?,
            Shape::Float | Shape::FloatTest => first.require_kind(ty.lane().is_float(), "a float")?,
            _ => {}
        }
        if count == 1 {
            return Ok(vec![first]);
        }
        self.expect(Token::Comma)?;
        let second = if constant { self.typed_operand()? } else { self.operand(ty.clone())? };
        second.require(&ty)?;
        Ok(vec![first, second])
    }

    fn arithmetic(&mut self, calc: Calc, flags: Flags, constant: bool) -> Result<Operation<'s>> {
        let operands = self.uniform_operands(calc.arity(), calc.shape(), constant)?;
        let ty = operands[0].ty.clone();
        let is_offset = |operand: &Operand| match &operand.term {
            Term::Splat(each) if ty.is_scalable() => each.ty.bits() >= Some(32) && each.literal().is_some(),
            _ => ty.bits() >= Some(32) && operand.literal().is_some(),
        };
        let calc = match calc {
            Calc::Add if flags.no_signed_wrap => Calc::AddNsw,
            Calc::Sub if flags.no_signed_wrap => Calc::SubNsw,
            Calc::Mul if flags.no_signed_wrap => Calc::MulNsw,
            Calc::Shl if flags.no_signed_wrap => Calc::ShlNsw,
            Calc::SDiv if flags.exact => Calc::SDivExact,
            // As an addition it folds into addresses and induction variables.
            Calc::Or if flags.disjoint && is_offset(&operands[1]) => Calc::AddNsw,
            _ => calc,
        };
        let kind = match calc {
            Calc::FAdd if flags.contract => Kind::Contractible(Intrinsic::FAddContract),
            Calc::FSub if flags.contract => Kind::Contractible(Intrinsic::FSubContract),
            Calc::FMul if flags.contract => Kind::Contractible(Intrinsic::FMulContract),
            _ => Kind::Calc(calc),
        };
        Ok(Operation { kind, operands, ty })
    }

    fn cast(&mut self, cast: Cast, flags: Flags, start: Span) -> Result<Operation<'s>> {
        let operand = self.typed_operand()?;
        self.expect_word("to")?;
        let ty = self.value_type()?;
        // RV64 keeps 32-bit values sign-extended, so the signed forms are the cheap ones.
        let cast = match cast {
            Cast::Convert(Calc::ZExt)
                if flags.non_negative && operand.ty == Type::I32 && self.target.xlen() == Xlen::Rv64 =>
            {
                Cast::Convert(Calc::SExt)
            }
            Cast::Convert(Calc::UToF) if flags.non_negative => Cast::Convert(Calc::SToF),
            _ => cast,
        };
        let unfit = || format!("this cast cannot turn `{}` into `{}`", show(&operand.ty), show(&ty));
        let kind = cast.kind(&operand.ty, &ty).ok_or_else(|| self.since(start).invalid(unfit()))?;
        Ok(Operation { kind, operands: vec![operand], ty })
    }

    fn select(&mut self) -> Result<Operation<'s>> {
        let (condition, chosen, other) = (self.typed_operand()?, self.next_operand()?, self.next_operand()?);
        other.require(&chosen.ty)?;
        if condition.ty != Type::I1 {
            condition.require(&chosen.ty.with_lane(Type::I1))?;
        }
        Ok(Operation {
            kind: Kind::Calc(Calc::Select),
            ty: chosen.ty.clone(),
            operands: vec![condition, chosen, other],
        })
    }

    fn element_address(&mut self, flags: Flags) -> Result<Operation<'s>> {
        // The first index steps over whole objects, as if in an array of them.
        let object = self.object_type()?;
        let base = self.next_operand()?;
        base.require_kind(is_address(&base.ty), "a pointer")?;
        if object.is_scalable() {
            let index = self.next_operand()?;
            index.require_kind(index.ty.is_int(), "an integer")?;
            base.require(&self.pointer_type())?;
            if self.eat_operand_comma() {
                return Err(self.span.unsupported("the address of a lane of a scalable vector"));
            }
            return Ok(Operation {
                kind: Kind::ScalableAddress(object.size() as i64),
                ty: base.ty.clone(),
                operands: vec![base, index],
            });
        }
        let mut indexed = Type::array(object, 0);
        let (mut ty, mut operands, mut scales, mut offset) = (base.ty.clone(), vec![base], Vec::new(), 0i64);
        while self.eat_operand_comma() {
            self.eat_word("inrange");
            let index = self.typed_operand()?;
            index.require_kind(index.ty.lane().is_int(), "an integer")?;
            if index.ty.is_aggregate() || index.ty.is_scalable() {
                index.require_kind(ty.is_ptr() || same_lanes(&ty, &index.ty), "one lane per address")?;
                ty = index.ty.with_lane(self.target.word());
            }
            indexed = match &indexed {
                Type::Array(items) | Type::Vector(items) => {
                    let scale = self.stride(&items.element) as i64;
                    if let Some(count) = index.literal() {
                        offset = offset.wrapping_add(count.wrapping_mul(scale));
                    } else {
                        scales.push(scale);
                        operands.push(index);
                    }
                    items.element.clone()
                }
                _ => {
                    let member = index.lane_literal(0).and_then(|field| indexed.member(field as u64));
                    let missing = || index.span.invalid(format!("this names no field of `{}`", show(&indexed)));
                    let (field, bit_offset) = member.ok_or_else(missing)?;
                    offset = offset.wrapping_add((bit_offset / 8) as i64);
                    field
                }
            };
        }
        Ok(Operation { kind: Kind::Address { scales, offset, no_wrap: flags.no_signed_wrap }, operands, ty })
    }

    fn vector_operand(&mut self) -> Result<Operand<'s>> {
        let vector = self.typed_operand()?;
        vector.require_kind(matches!(vector.ty, Type::Vector(_) | Type::Scalable(_)), "a vector")?;
        Ok(vector)
    }

    fn lane_access(&mut self, insert: bool) -> Result<Operation<'s>> {
        let mut operands = vec![self.vector_operand()?];
        let vector = operands[0].ty.clone();
        if insert {
            operands.push(self.next_operand()?);
            operands[1].require_lane_of(&vector)?;
        }
        let index = self.next_operand()?;
        index.require_kind(index.ty.is_int(), "an integer")?;
        operands.push(index);
        let (kind, ty) = if insert { (Kind::InsertLane, vector) } else { (Kind::ExtractLane, vector.lane().clone()) };
        Ok(Operation { kind, operands, ty })
    }

    fn shuffle(&mut self) -> Result<Operation<'s>> {
        let (low, high) = (self.vector_operand()?, self.next_operand()?);
        high.require(&low.ty)?;
        self.expect(Token::Comma)?;
        let mask = self.vector_operand()?;
        let lanes: Vec<_> =
            (0..mask.ty.member_count() as usize).map(|lane| mask.lane_literal(lane).map(|lane| lane as u32)).collect();
        let in_range = lanes.iter().flatten().all(|&lane| u64::from(lane) < 2 * low.ty.member_count());
        let is_splat = mask.ty.is_scalable() && matches!(mask.term, Term::Zero | Term::Undef);
        let valid = (if low.ty.is_scalable() { is_splat } else { in_range && !mask.ty.is_scalable() })
            && *mask.ty.lane() == Type::I32
            && !matches!(mask.term, Term::Local(_));
        mask.span.require(valid, "a shuffle mask is a constant vector of `i32` lane numbers")?;
        Ok(Operation {
            kind: Kind::Shuffle(lanes),
            ty: mask.ty.with_lane(low.ty.lane().clone()),
            operands: vec![low, high],
        })
    }

    fn member_access(&mut self, insert: bool) -> Result<Operation<'s>> {
        let mut operands = vec![self.typed_operand()?];
        if insert {
            operands.push(self.next_operand()?);
        }
        let (mut member, mut path) = (&operands[0].ty, Vec::new());
        while self.eat_operand_comma() {
            let (span, index) = (self.span, self.number::<u32>(Token::Integer)?);
            let missing = || span.invalid(format!("this names no member of `{}`", show(member)));
            member = member_type(member, index.into()).ok_or_else(missing)?;
            path.push(index);
        }
        if path.is_empty() {
            return Err(self.expected("a member's index"));
        }
        if insert {
            operands[1].require(member)?;
            return Ok(Operation { kind: Kind::Insert(path), ty: operands[0].ty.clone(), operands });
        }
        Ok(Operation { kind: Kind::Extract(path), ty: member.clone(), operands })
    }
}
