//! Typed instructions other than calls and terminators.

use super::operand::Operand;
use super::{BodyParser, Definition};
use crate::text::parse::lexer::Kind;
use crate::text::parse::{Parser, Result};
use crate::typed::{Access, Calc, Inst, Intrinsic, Op, Ordering, Rmw, Shape, VectorOp};
use crate::{Aliasing, Diagnostic, Object, Slot, Type, Value};

/// An instruction before it has its results.
pub struct Draft {
    pub op: Op,
    pub args: Vec<Value>,
    /// The types of the results, as far as the operands imply them.
    pub implied: Vec<Type>,
}

impl Draft {
    pub fn new(op: Op, args: impl Into<Vec<Value>>, implied: impl IntoIterator<Item = Type>) -> Self {
        Self { op, args: args.into(), implied: implied.into_iter().collect() }
    }
}

/// The attributes of an access, whose alignment may be left to the type.
#[derive(Default)]
struct StatedAccess {
    align: Option<u64>,
    volatile: bool,
    atomic: Option<Ordering>,
    aliasing: Aliasing,
}

impl StatedAccess {
    fn or_aligned(self, natural: u64) -> Access {
        let Self { align, volatile, atomic, aliasing } = self;
        Access { volatile, atomic, aliasing, ..Access::aligned(align.unwrap_or(natural)) }
    }
}

impl Parser<'_> {
    fn ordering(&mut self) -> Result<Ordering> {
        self.one_of("a memory ordering, such as `seq_cst`", Ordering::from_name)
    }

    /// Takes those of `in(...)`, `class(n)`, `field(n)`, `scopes(n)` and `outside(n)` that come next.
    pub(in crate::text::parse) fn aliasing(&mut self, aliasing: &mut Aliasing) -> Result {
        aliasing.object = self.attribute("in", Self::object)?.unwrap_or(aliasing.object);
        aliasing.class = self.attribute("class", Self::integer)?.unwrap_or(aliasing.class);
        aliasing.field = self.attribute("field", Self::integer)?.unwrap_or(aliasing.field);
        aliasing.scopes = self.attribute("scopes", Self::integer)?.unwrap_or(aliasing.scopes);
        aliasing.outside = self.attribute("outside", Self::integer)?.unwrap_or(aliasing.outside);
        Ok(())
    }

    fn object(&mut self) -> Result<Object> {
        if self.eat("argument") {
            Ok(Object::Argument)
        } else if self.eat("global") {
            self.integer().map(Object::Global)
        } else if self.eat("own") {
            self.integer().map(Object::Own)
        } else {
            Err(self.expected("`argument`, `global` or `own`"))
        }
    }

    /// `, index`
    fn index(&mut self) -> Result<u32> {
        self.expect(",")?;
        self.integer()
    }
}

impl<'s> BodyParser<'_, 's> {
    pub(super) fn inst(&mut self, results: Vec<Definition<'s>>) -> Result {
        let is_strict = self.parser.eat("strict");
        let (span, name) = (self.parser.span(), self.parser.take(Kind::Word, "an instruction")?);
        let stated = results.first().and_then(|result| result.ty.as_ref());
        let draft = if let Some(calc) = Calc::from_name(name) {
            self.calc(calc, stated)?
        } else if let Some(intrinsic) = Intrinsic::from_name(name) {
            self.intrinsic(intrinsic)?
        } else if let Some(op) = self.vector_op(name)? {
            let operands = self.operands()?;
            Draft::new(op, self.resolve_all(operands, |_| Some(Type::I64))?, None)
        } else if let Some(draft) = self.pure(name, stated)? {
            draft
        } else if let Some(draft) = self.memory(name, stated)? {
            draft
        } else if let Some(draft) = self.control(name, &results)? {
            draft
        } else {
            return Err(Diagnostic::invalid(span, format!("there is no instruction `{name}`")));
        };
        let mut values = Vec::new();
        // A result that the text does not name is unused.
        let mut implied = draft.implied.into_iter();
        for Definition { name, span, ty } in results {
            values.push(match (ty, implied.next()) {
                (Some(_), _) => self.scope.values.get(name).expect("the first sweep declared it"),
                (None, Some(ty)) => self.declare(Definition { name, span, ty: Some(ty) })?.expect("it has a type"),
                (None, None) => return Err(untyped(span)),
            });
        }
        values.extend(implied.map(|ty| self.builder.function.values.push(ty)));
        let op = if is_strict { Op::Strict(Box::new(draft.op)) } else { draft.op };
        self.builder.push(Inst { loc: self.parser.loc()?, ..Inst::new(op, &draft.args, &values) });
        Ok(())
    }

    pub(super) fn operands(&mut self) -> Result<Vec<Operand>> {
        self.parser.items(|parser| parser.operand(&self.scope))
    }

    fn calc(&mut self, calc: Calc, stated: Option<&Type>) -> Result<Draft> {
        let operands = self.operands()?;
        // The operands from `alike` on have one type, which a literal takes from the others or from the result.
        let alike = usize::from(calc == Calc::Select);
        let shared = operands.iter().skip(alike).find_map(|operand| self.own_type(operand));
        let keeps_type = matches!(calc.shape(), Shape::Int | Shape::Float | Shape::Select | Shape::Same);
        let shared = shared.or_else(|| stated.filter(|_| keeps_type).cloned());
        let (truth, xlen) = (self.truth.clone(), self.parser.target.xlen());
        let args = self.resolve_all(operands, |index| match (calc.shape(), calc, index) {
            (Shape::Select, _, 0) => Some(truth.clone()),
            (_, Calc::MemberAddress, 0) => Some(Type::DataMember(xlen)),
            (_, Calc::ToBase | Calc::ToDerived, 0) => stated.cloned(),
            (_, Calc::MemberEq | Calc::MemberIsSet, _) => shared.clone(),
            (Shape::Word | Shape::Member, ..) => Some(xlen.word()),
            _ => shared.clone(),
        })?;
        let implied = args.get(alike).and_then(|&arg| calc.result(self.builder.ty(arg)));
        let implied = if calc.is_test() && implied == Some(Type::I1) { Some(truth) } else { implied };
        Ok(Draft::new(Op::Calc(calc), args, implied))
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic) -> Result<Draft> {
        let (operands, word) = (self.operands()?, self.builder.word_type());
        let first = operands.first().and_then(|operand| self.own_type(operand));
        let args = self.resolve_all(operands, |index| match intrinsic.operands().chars().nth(index)? {
            '=' => first.clone(),
            'l' => first.as_ref().map(|vector| vector.lane().clone()),
            'w' | 'k' => Some(Type::I32),
            'p' | 'i' => Some(word.clone()),
            _ => None,
        })?;
        Ok(Draft::new(Op::Intrinsic(intrinsic), args, intrinsic.results(first.as_ref()).unwrap_or_default()))
    }

    /// An operation on scalable vectors. Its results state their types, and a literal among its operands is a word.
    fn vector_op(&mut self, name: &str) -> Result<Option<Op>> {
        Ok(if name == "rvv" { Some(Op::Rvv(self.parser.rvv()?)) } else { VectorOp::from_name(name).map(Op::Vector) })
    }

    fn slot_name(&mut self) -> Result<Slot> {
        self.scope.slots.read(self.parser, Kind::Slot, "a slot")
    }

    fn pure(&mut self, name: &str, stated: Option<&Type>) -> Result<Option<Draft>> {
        let word = self.builder.word_type();
        let address = |op| Draft::new(op, [], [word.clone()]);
        Ok(Some(match name {
            "const" => {
                let (span, number) = (self.parser.span(), self.parser.number()?);
                let (op, args) = self.constant(&number, stated.ok_or_else(|| untyped(span))?)?;
                Draft::new(op, args, None)
            }
            "zero" | "null" => Draft::new(Op::Zero, [], None),
            "undef" => Draft::new(Op::Undef, [], None),
            "address" => address(Op::Address(self.parser.symbol()?)),
            "tls_index" => address(Op::TlsIndex(self.parser.symbol()?)),
            "slot_address" => address(Op::SlotAddress(self.slot_name()?)),
            "pack" => {
                let operands = self.operands()?;
                Draft::new(Op::Pack, self.resolve_all(operands, |index| member(stated?, index as u32))?, None)
            }
            "extract" => {
                let (whole, index) = (self.value(None)?, self.parser.index()?);
                // A missing member is for validation to report.
                Draft::new(Op::Extract(index), [whole], [member(self.builder.ty(whole), index).unwrap_or(Type::I64)])
            }
            "insert" => {
                let (whole, index) = (self.value(stated)?, self.parser.index()?);
                let ty = self.builder.ty(whole).clone();
                Draft::new(Op::Insert(index), [whole, self.next_value(member(&ty, index).as_ref())?], [ty])
            }
            "join" => {
                let operands = self.operands()?;
                Draft::new(Op::Join, self.resolve_all(operands, |_| Some(Type::I64))?, None)
            }
            "limb" => {
                let whole = self.value(None)?;
                Draft::new(Op::Limb(self.parser.index()?), [whole], [Type::I64])
            }
            "field" => {
                let base = self.word()?;
                self.parser.expect(",")?;
                let offset = self.builder.word(self.parser.field_offset()? as i64);
                Draft::new(Op::Calc(Calc::Add), [base, offset], [word])
            }
            "element" => {
                let base = self.word()?;
                self.parser.expect(",")?;
                let (size, index) = (self.builder.word(self.parser.ty()?.size() as i64), self.next_word()?);
                let offset = self.builder.value(Op::Calc(Calc::Mul), &[index, size], word.clone());
                Draft::new(Op::Calc(Calc::Add), [base, offset], [word])
            }
            _ => return Ok(None),
        }))
    }

    /// An address, and the attributes of the access to it.
    fn place(&mut self) -> Result<(Value, StatedAccess)> {
        let (address, mut access) = (self.word()?, StatedAccess::default());
        self.parser.attributes(|p| {
            access.volatile |= p.flag("volatile");
            p.aliasing(&mut access.aliasing)?;
            p.set(&mut access.align, "align", Parser::alignment)?;
            p.set(&mut access.atomic, "atomic", Parser::ordering)
        })?;
        Ok((address, access))
    }

    fn memory(&mut self, name: &str, stated: Option<&Type>) -> Result<Option<Draft>> {
        let word = self.builder.word_type();
        let width = |prefix| name.strip_prefix(prefix).and_then(|bits| bits.parse::<u8>().ok());
        Ok(Some(match name {
            "load" => {
                let (span, (address, access)) = (self.parser.span(), self.place()?);
                Draft::new(Op::Load(access.or_aligned(stated.ok_or_else(|| untyped(span))?.align())), [address], None)
            }
            "store" => {
                let ((address, access), value) = (self.place()?, self.next_value(None)?);
                Draft::new(Op::Store(access.or_aligned(self.builder.ty(value).align())), [address, value], None)
            }
            _ if let Some(bits) = width("sload").or(width("uload")) => {
                let ((address, access), signed) = (self.place()?, name.starts_with('s'));
                let access = access.or_aligned((bits / 8).into());
                Draft::new(Op::LoadNarrow { bits, signed, access }, [address], [word])
            }
            _ if let Some(bits) = width("store") => {
                let ((address, access), value) = (self.place()?, self.next_word()?);
                Draft::new(
                    Op::StoreNarrow { bits, access: access.or_aligned((bits / 8).into()) },
                    [address, value],
                    None,
                )
            }
            "memcpy" | "memmove" | "memcpy_inline" => {
                let (to, destination) = self.place()?;
                self.parser.expect(",")?;
                let ((from, source), length) = (self.place()?, self.next_word()?);
                let (destination, source) = (destination.or_aligned(1), source.or_aligned(1));
                let op = match name {
                    "memcpy_inline" => Op::InlineCopy { destination, source },
                    _ => Op::MemCopy { destination, source, overlap: name == "memmove" },
                };
                Draft::new(op, [to, from, length], None)
            }
            "memset" | "memset_inline" => {
                let fill = if name == "memset" { Op::MemSet } else { Op::InlineFill };
                let ((to, access), byte) = (self.place()?, self.next_value(Some(&Type::I8))?);
                Draft::new(fill(access.or_aligned(1)), [to, byte, self.next_word()?], None)
            }
            _ if let Some(op) = name.strip_prefix("atomic_").and_then(Rmw::from_name) => {
                self.atomic(stated, |bits, ordering, misaligned| Op::AtomicRmw { op, bits, ordering, misaligned })?
            }
            "compare_exchange" => {
                self.atomic(stated, |bits, ordering, misaligned| Op::CompareExchange { bits, ordering, misaligned })?
            }
            "fence" => Draft::new(Op::Fence(self.parser.ordering()?), [], None),
            "alloca" => {
                let (size, align) = (self.word()?, self.parser.attribute("align", Parser::alignment)?);
                Draft::new(Op::Alloca(align.unwrap_or(16)), [size], [word])
            }
            "stack_save" => Draft::new(Op::StackSave, [], [word]),
            "stack_restore" => Draft::new(Op::StackRestore, [self.word()?], None),
            "varargs" => Draft::new(Op::VarArgs, [], [word]),
            "frame_address" => Draft::new(Op::FrameAddress, [], [word]),
            "entry_stack" => Draft::new(Op::EntryStack, [], [word]),
            "lifetime_start" => Draft::new(Op::LifetimeStart(self.slot_name()?), [], None),
            "lifetime_end" => Draft::new(Op::LifetimeEnd(self.slot_name()?), [], None),
            "return_address" => Draft::new(Op::ReturnAddress, [], [word]),
            _ => return Ok(None),
        }))
    }

    fn atomic(&mut self, stated: Option<&Type>, op: impl FnOnce(u32, Ordering, bool) -> Op) -> Result<Draft> {
        let (operands, word) = (self.operands()?, self.builder.word_type());
        let shared = operands.iter().skip(1).find_map(|operand| self.own_type(operand)).or_else(|| stated.cloned());
        let args = self.resolve_all(operands, |index| if index == 0 { Some(word.clone()) } else { shared.clone() })?;
        let (ordering, bits) = (self.parser.ordering()?, self.parser.attribute("bits", Parser::integer)?);
        let bits = bits.or_else(|| shared.as_ref()?.bits()).unwrap_or(0);
        Ok(Draft::new(op(bits, ordering, self.parser.flag("misaligned")), args, shared))
    }
}

fn member(ty: &Type, index: u32) -> Option<Type> {
    ty.member(index.into()).map(|(ty, _)| ty)
}

fn untyped(span: std::ops::Range<usize>) -> Diagnostic {
    Diagnostic::invalid(span, "nothing gives this result a type").with_help("state it, as in `%x: i32 = ...`")
}
