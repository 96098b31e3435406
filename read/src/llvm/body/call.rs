//! Calls: their common syntax, and those of ordinary functions.

use std::sync::Arc;

use eggress_ir::typed::{Access, Call, Convention, Extension, Intrinsic, Op, Param, Signature, Tail};
use eggress_ir::{Type, Value};

use super::asm::AsmSyntax;
use super::intrinsic_table::vanishes;

use super::{Outcome, Translator};
use crate::Result;
use crate::llvm::attributes::{Attributes, Protection};
use crate::llvm::header::{Content, Parameter, Prototype};
use crate::llvm::lexer::Token;
use crate::llvm::operand::{Operand, Term};
use crate::llvm::operation::Kind;
use crate::llvm::parser::Parser;
use crate::llvm::types::Form;
use crate::span::Span;

/// a0 to a7, and likewise fa0 to fa7.
const ARGUMENT_REGISTERS: usize = 8;

pub struct CallSite<'s> {
    pub callee: Callee<'s>,
    /// Of the callee.
    pub span: Span,
    pub result: Option<Type>,
    result_attributes: Attributes,
    pub args: Vec<Argument<'s>>,
    /// Where each metadata argument starts. These are not among `args`.
    pub metadata: Vec<u32>,
    named: Option<u32>,
    /// The arguments end in `...`, which passes on the caller's unnamed ones.
    forwards: bool,
    pub attributes: Attributes,
    kcfi: Option<u32>,
}

pub enum Callee<'s> {
    Function(Operand<'s>),
    /// Without `llvm.` and the suffixes that name types.
    Intrinsic(String),
    Asm(AsmSyntax),
}

pub struct Argument<'s> {
    pub operand: Operand<'s>,
    pub attributes: Attributes,
}

fn intrinsic_name(name: &[u8]) -> Option<String> {
    let names_type = |part: &str| {
        let after = |prefix: &&str| part.strip_prefix(*prefix).is_some_and(|rest| rest.starts_with(char::is_numeric));
        ["i", "f", "p", "v", "a", "bf", "nxv"].iter().any(after)
            || part.starts_with("sl_")
            || part.starts_with("s_")
            || part == "triscv"
    };
    let name = String::from_utf8_lossy(name.strip_prefix(b"llvm.")?);
    Some(name.split('.').take_while(|part| !names_type(part)).collect::<Vec<_>>().join("."))
}

/// The functions that clang and GCC know to return twice, even where no attribute says so.
fn returns_twice(name: &[u8]) -> bool {
    let name = name.strip_prefix(b"__").or_else(|| name.strip_prefix(b"_")).unwrap_or(name);
    matches!(name, b"setjmp" | b"sigsetjmp" | b"savectx" | b"vfork" | b"getcontext" | b"qsetjmp" | b"setjmp_syscall")
}

impl<'s> Parser<'s> {
    /// Parses what follows `call`, `invoke` or `callbr`, up to any labels.
    pub fn call_site(&mut self) -> Result<CallSite<'s>> {
        let (result_attributes, syntax) = (self.attributes()?, self.type_syntax()?);
        let (result, named) = match &syntax.form {
            Form::Function { result, named } => (&**result, *named),
            _ => (&syntax, None),
        };
        let (result, start) = (self.types.resolve_result(result)?, self.span);
        let callee = self.callee()?;
        let span = self.since(start);
        let ignored = matches!(&callee, Callee::Intrinsic(name) if vanishes(name));
        let mut metadata = Vec::new();
        let (args, ellipsis) = if ignored {
            self.skip_group(Token::OpenParen);
            (Vec::new(), None)
        } else {
            self.parameters(|parser| parser.argument(&mut metadata))?
        };
        let args: Vec<_> = args.into_iter().flatten().collect();
        let intrinsic = matches!(callee, Callee::Intrinsic(_));
        span.require(intrinsic || metadata.is_empty(), "only an intrinsic takes metadata")?;
        span.require(ignored || named <= Some(args.len() as u32), "this call has fewer arguments than its type")?;
        let attributes = self.attributes()?;
        let mut kcfi = None;
        if ignored {
            self.skip_group(Token::OpenBracket);
        } else if self.token == Token::OpenBracket {
            kcfi = self.list(Token::OpenBracket, Self::operand_bundle)?.pop();
        }
        let forwards = ellipsis.is_some();
        Ok(CallSite { callee, span, result, result_attributes, args, metadata, named, forwards, attributes, kcfi })
    }

    /// `"kcfi"(i32 hash)`, the only one that is read.
    fn operand_bundle(&mut self) -> Result<u32> {
        let (span, name) = (self.span, self.string()?);
        if *name != *b"kcfi" {
            return Err(span.unsupported(format!("the operand bundle `{}`", name.escape_ascii())));
        }
        let hash = self.parenthesised(Self::typed_operand)?;
        hash.require(&Type::I32)?;
        hash.literal().map(|hash| hash as u32).ok_or_else(|| hash.span.invalid("expected a constant"))
    }

    fn callee(&mut self) -> Result<Callee<'s>> {
        if self.eat_word("asm") {
            return self.inline_asm().map(Callee::Asm);
        }
        let callee = self.operand(self.pointer_type())?;
        let intrinsic = if let Term::Global(name) = &callee.term { intrinsic_name(&name.text) } else { None };
        Ok(intrinsic.map_or(Callee::Function(callee), Callee::Intrinsic))
    }

    fn argument(&mut self, metadata: &mut Vec<u32>) -> Result<Option<Argument<'s>>> {
        if self.eat_word("metadata") {
            metadata.push(self.span.start);
            return self.skip_metadata().map(|()| None);
        }
        let (ty, attributes) = (self.value_type()?, self.attributes()?);
        Ok(Some(Argument { operand: self.operand(ty)?, attributes }))
    }
}

/// A parameter or a result at a call. The declaration's extension holds too, if it is for the same type.
fn param(ty: &Type, attributes: &Attributes, declared: Option<&Parameter>) -> Param {
    let same_type = |declared: &&Parameter| matches!(&declared.ty.form, Form::Scalar(scalar) if scalar == ty);
    match declared.filter(same_type) {
        Some(declared) if attributes.extension == Extension::None => declared.attributes.param(ty),
        _ => attributes.param(ty),
    }
}

impl<'a, 's> Translator<'a, 's> {
    /// Starts after `keyword`, which is `call` or a tail marker.
    pub(super) fn call(&mut self, keyword: &str) -> Result<Option<Outcome>> {
        if keyword != "call" {
            self.parser.expect_word("call")?;
        }
        let tail = match Tail::from_name(keyword).unwrap_or_default() {
            Tail::May if self.prototype.attributes.no_tail_calls => Tail::No,
            tail => tail,
        };
        let site = self.parser.call_site()?;
        self.plain_call(&site, tail)
    }

    /// A call that does not end its block.
    pub(super) fn plain_call(&mut self, site: &CallSite<'s>, tail: Tail) -> Result<Option<Outcome>> {
        let value = match &site.callee {
            Callee::Intrinsic(name) => self.intrinsic(name, site)?,
            Callee::Asm(syntax) => self.asm(syntax, site)?,
            Callee::Function(callee) => {
                let (call, args) = self.prepare_call(callee, site, tail)?;
                if call.tail != Tail::Must && self.is_square_root(callee, site) {
                    Some(self.out.value(Op::Intrinsic(Intrinsic::Sqrt), &args[1..], self.ty(args[1])))
                } else {
                    self.out.inst(Op::Call(call), &args, site.result.iter().map(Type::as_value)).first().copied()
                }
            }
        };
        Ok(site.result.clone().zip(value).map(|(ty, value)| self.outcome(ty, value)))
    }

    /// The name and the prototype of a direct callee, which under typed pointers may be behind a cast.
    fn declaration(&self, mut callee: &Operand<'s>) -> Option<(&'a [u8], &'a Prototype<'s>)> {
        while let Term::Operation(cast) = &callee.term
            && let Kind::Resize = cast.kind
        {
            callee = &cast.operands[0];
        }
        let Term::Global(name) = &callee.term else { return None };
        let item = self.scope.item(name, callee.span).ok()?;
        if let Content::Function(prototype) = &item.content { Some((&item.name.text, prototype)) } else { None }
    }

    /// Whether this calls the C library's `sqrt` or `sqrtf`, and may be replaced.
    fn is_square_root(&self, callee: &Operand<'s>, site: &CallSite<'s>) -> bool {
        let Some((name, declared)) = self.declaration(callee) else { return false };
        let float = match name {
            b"sqrt" => Type::F64,
            b"sqrtf" => Type::F32,
            _ => return false,
        };
        declared.body.is_none()
            && [&site.attributes, &declared.attributes, &self.prototype.attributes].iter().all(|it| !it.keeps_calls)
            && matches!(&site.args[..], [only] if only.operand.ty == float)
            && site.result == Some(float)
    }

    /// The description of a call and its operands, the callee first.
    pub fn prepare_call(
        &mut self,
        callee: &Operand<'s>,
        site: &CallSite<'s>,
        mut tail: Tail,
    ) -> Result<(Arc<Call>, Vec<Value>)> {
        let (name, declared) = self.declaration(callee).unzip();
        let (mut args, mut params) = (vec![self.value(callee)?], Vec::with_capacity(site.args.len()));
        for (index, Argument { operand, attributes }) in site.args.iter().enumerate() {
            let declared = declared.and_then(|declared| declared.params.get(index));
            let mut value = self.value(operand)?;
            let by_value = [Some(attributes), declared.map(|declared| &declared.attributes)];
            if let Some((ty, align)) = by_value.iter().flatten().find_map(|it| Some((it.by_value.as_ref()?, it.align)))
            {
                operand.require(&self.parser.pointer_type())?;
                if tail == Tail::Must {
                    return Err(operand.span.unsupported("`byval` in a `musttail` call"));
                }
                (value, tail) = (self.copy_argument(value, ty, align), Tail::No);
            }
            params.push(param(&operand.ty, attributes, declared));
            args.push(value);
        }
        if site.forwards {
            let valid = tail == Tail::Must && self.prototype.named.is_some() && site.named.is_some();
            site.span.require(valid, "only a `musttail` call between variadic functions can pass on `...`")?;
            self.forward_unnamed(site, &mut args, &mut params)?;
        }
        let declared_result = declared.map(|declared| &declared.result);
        let results = site.result.iter().map(|ty| param(ty, &site.result_attributes, declared_result)).collect();
        let mut attributes = site.attributes.clone();
        declared.inspect(|declared| attributes.merge(&declared.attributes));
        let returns_twice = attributes.returns_twice || name.is_some_and(returns_twice);
        // Its callee might change the registers that this function must keep.
        let must_return = super::keeps_vectors(self.prototype, &self.out.function.signature);
        if must_return && tail == Tail::Must {
            return Err(site.span.unsupported("a `musttail` call from a function with the vector convention"));
        }
        let call = Call {
            signature: Signature { params, results, named: site.named, convention: Convention::Llvm },
            tail: if returns_twice || must_return { Tail::No } else { tail },
            effects: attributes.effects,
            returns_twice,
            cold: attributes.cold,
            throws: attributes.no_return
                && !attributes.no_unwind
                && self.prototype.attributes.protection != Protection::None,
            kcfi: site.kcfi,
            vector_cc: site.result_attributes.vector_cc,
        };
        Ok((Arc::new(call), args))
    }

    fn copy_argument(&mut self, source: Value, ty: &Type, align: Option<u64>) -> Value {
        let align = align.unwrap_or_else(|| ty.align());
        let (copy, size) = (self.out.temporary(ty.size(), align), self.out.word(ty.size() as i64));
        let access = Access::aligned(align);
        self.out.effect(Op::MemCopy { destination: access, source: access, overlap: false }, &[copy, source, size]);
        copy
    }

    /// Passes on the unnamed arguments that came in registers. A tail call leaves those on the stack in place.
    fn forward_unnamed(&mut self, site: &CallSite<'s>, args: &mut Vec<Value>, params: &mut Vec<Param>) -> Result<()> {
        let (word, abi) = (self.out.word_type(), self.parser.target.abi);
        let is_hard_float = |param: &&Param| matches!(param.ty, Type::Float(format) if Some(format) <= abi.float());
        if params
            .iter()
            .any(|param| param.ty.is_aggregate() || (param.ty.size() > word.size() && !is_hard_float(&param)))
        {
            return Err(site.span.unsupported("passing on `...` after an aggregate or a wide scalar"));
        }
        let in_float_registers = params.iter().filter(is_hard_float).count().min(ARGUMENT_REGISTERS);
        let free = ARGUMENT_REGISTERS.saturating_sub(params.len() - in_float_registers);
        let cells = self.out.value(Op::VarArgs, &[], word.clone());
        for cell in 0..free as u64 {
            let address = self.out.offset(cells, (cell * word.size()) as i64);
            args.push(self.out.load(word.clone(), address, Access::aligned(word.size())));
            params.push(word.clone().into());
        }
        Ok(())
    }
}
