//! The text form of rules.

use std::ops::Range;
use std::sync::Arc;

use eggress_ir::rule::{Equation, Expr, Form, Function, Operation, Query, RESULT, Term, Variable};
use eggress_ir::rvv::Row;
use eggress_ir::target::{Class, Cond, Effect, Extension, Opcode, Rounding, Syntax};
use eggress_ir::typed::{self, Calc};
use eggress_ir::{Diagnostic, Float, Type};
use logos::Logos;

use super::restrictions::objection;
use super::types::{Inference, Scaled, TypeVar};
use super::{MAX_VARIABLES, Rule};

/// Far more than any rule needs, and little enough for the recursion over terms and expressions.
const MAX_TOKENS_PER_RULE: usize = 1000;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r\n\u{feff}]+", skip(r";[^\r\n]*", allow_greedy = true))]
enum Token {
    #[regex(r"[?#][a-zA-Z0-9_]+")]
    Variable,
    #[regex(r"[a-zA-Z][a-zA-Z0-9_.-]*")]
    Name,
    #[regex(r"[0-9][0-9a-fA-Fx_]*")]
    Number,
    #[regex(r"=>|==|!=|<=|>=|<<|>>|&&|\|\||[-+*/&|^~!<>=()\[\],:]")]
    Punctuation,
}

type Result<T> = std::result::Result<T, Diagnostic>;

/// Reads a file of rules.
pub fn parse_rules(source: &str) -> Result<Vec<Rule>> {
    let token = |(token, span): (std::result::Result<Token, ()>, Range<usize>)| match token {
        Ok(token) => Ok((token, span)),
        Err(()) => Err(Diagnostic::invalid(span, "this character has no meaning in a rule")),
    };
    let tokens = Token::lexer(source).spanned().map(token).collect::<Result<Vec<_>>>()?;
    let (mut rules, mut start) = (Vec::new(), 0);
    while start < tokens.len() {
        let (variables, inference) = Default::default();
        let mut parser =
            Parser { source, tokens: &tokens[start..], next: 0, variables, inference, result: None, bound: 0 };
        rules.push(parser.rule()?);
        start += parser.next;
    }
    Ok(rules)
}

struct Parser<'s> {
    source: &'s str,
    tokens: &'s [(Token, Range<usize>)],
    next: usize,
    variables: Vec<(String, usize)>,
    inference: Inference,
    /// The type of the left side, once that is read.
    result: Option<usize>,
    /// How many variables the left side has.
    bound: usize,
}

impl<'s> Parser<'s> {
    fn span(&self, index: usize) -> Range<usize> {
        self.tokens.get(index).map_or(self.source.len()..self.source.len(), |token| token.1.clone())
    }

    /// The span from a token to the last one read.
    fn since(&self, start: usize) -> Range<usize> {
        self.span(start).start..self.span(self.next - 1).end
    }

    fn peek(&self) -> &'s str {
        &self.source[self.span(self.next)]
    }

    fn at(&self, token: Token) -> bool {
        self.tokens.get(self.next).is_some_and(|next| next.0 == token)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.next += usize::from(found);
        found
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        Err(Diagnostic::invalid(self.span(self.next), format!("expected {what}")))
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn take(&mut self, token: Token, what: &str) -> Result<&'s str> {
        if !self.at(token) {
            return self.expected(what);
        }
        self.next += 1;
        Ok(&self.source[self.span(self.next - 1)])
    }

    fn invalid<T>(&self, start: usize, message: impl Into<String>) -> Result<T> {
        Err(Diagnostic::invalid(self.since(start), message))
    }

    fn check_length(&self) -> Result<()> {
        if self.next > MAX_TOKENS_PER_RULE {
            return Err(Diagnostic::limit(
                self.span(0),
                format!("this rule has more than {MAX_TOKENS_PER_RULE} tokens"),
            ));
        }
        Ok(())
    }

    fn rule(&mut self) -> Result<Rule> {
        let name = egg::Symbol::from(self.take(Token::Name, "the name of a rule")?).as_str();
        self.expect(":")?;
        let on_lanes = self.eat("lanes");
        let mut left = self.term()?;
        if !matches!(left.form, Form::Node(..) | Form::Constant(_)) {
            return self.invalid(2, "the left side must be an operation or a constant variable");
        }
        self.expect("=>")?;
        self.result = Some(left.ty);
        self.bound = self.variables.len();
        let mut lets = Vec::new();
        while self.eat("let") {
            let variable = self.take(Token::Variable, "a variable")?;
            self.expect("=")?;
            let term = self.term()?;
            self.declare(variable, term.ty)?;
            lets.push(term);
        }
        let mut right = self.term()?;
        self.variables.truncate(self.bound);
        let guard = if self.eat("if") { Some(self.expr(0)?) } else { None };
        if self.inference.unify(left.ty, right.ty).is_err() {
            return self.invalid(0, "the two sides have different types");
        }
        // Number the types densely, those of the left side first.
        let mut roots = Vec::new();
        self.renumber(&mut left, &mut roots);
        let matched = roots.len();
        lets.iter_mut().chain([&mut right]).for_each(|term| self.renumber(term, &mut roots));
        let mut types: Vec<TypeVar> = roots.iter().map(|&root| self.inference.vars[root].clone()).collect();
        if types[matched..].iter().any(|var| !var.is_determined())
            || types[..matched].iter().any(|var| var.as_wide_as.is_some())
        {
            return self
                .invalid(0, "a type on the right side does not follow from the left; state it, as in `(zext:i64 ?x)`");
        }
        let dense = |ty| roots.iter().position(|&root| root == self.inference.find(ty)).unwrap_or_default();
        for var in &mut types {
            var.as_wide_as = var.as_wide_as.map(|scaled| Scaled { other: dense(scaled.other), ..scaled });
        }
        let variables =
            self.variables.iter().map(|(name, ty)| Variable { name: name.clone(), ty: dense(*ty) }).collect();
        let text = self.source[self.since(0)].to_owned();
        let equation = Equation { name, text, on_lanes, left, lets, right, guard, variables };
        match objection(&equation, &types) {
            Some(objection) => self.invalid(0, objection),
            None => Ok(Rule { equation: Arc::new(equation), types: types.into() }),
        }
    }

    fn renumber(&self, term: &mut Term, roots: &mut Vec<usize>) {
        let root = self.inference.find(term.ty);
        term.ty = roots.iter().position(|&known| known == root).unwrap_or_else(|| {
            roots.push(root);
            roots.len() - 1
        });
        if let Form::Node(_, args) = &mut term.form {
            args.iter_mut().for_each(|arg| self.renumber(arg, roots));
        }
    }

    fn declare(&mut self, name: &str, ty: usize) -> Result<usize> {
        if self.variables.len() == MAX_VARIABLES {
            return Err(Diagnostic::limit(self.span(0), format!("this rule has more than {MAX_VARIABLES} variables")));
        }
        self.variables.push((name.to_owned(), ty));
        Ok(self.variables.len() - 1)
    }

    fn variable(&mut self) -> Result<usize> {
        let name = self.take(Token::Variable, "a variable")?;
        match self.variables.iter().rposition(|(known, _)| known == name) {
            Some(index) => Ok(index),
            None if self.result.is_none() => {
                let ty = self.inference.fresh(TypeVar::default());
                self.declare(name, ty)
            }
            None => self.invalid(self.next - 1, format!("`{name}` does not occur on the left side")),
        }
    }

    /// What a query is about.
    fn subject(&mut self) -> Result<usize> {
        if self.eat("result") { Ok(RESULT) } else { self.variable() }
    }

    fn term(&mut self) -> Result<Term> {
        self.check_length()?;
        let start = self.next;
        if self.eat("(") {
            let name = self.take(Token::Name, "an operation")?;
            let Some((kind, arity)) = operation(name) else {
                return self.invalid(start + 1, format!("`{name}` is not an operation"));
            };
            let (ty, mut args) = (self.annotation()?, Vec::new());
            while !self.eat(")") {
                args.push(self.term()?);
            }
            let arity = if kind == Operation::Pack { args.len().max(1) } else { arity };
            if args.len() != arity {
                return self.invalid(start, format!("`{name}` takes {arity} operands, not {}", args.len()));
            }
            if kind.has_immediate() && !matches!(args[arity - 1].form, Form::Constant(_) | Form::Computed(_)) {
                return self.invalid(start, format!("the last operand of `{name}` must be a constant"));
            }
            let types: Vec<usize> = args.iter().map(|arg| arg.ty).collect();
            if self.inference.constrain(kind, ty, &types).is_err() {
                return self.invalid(start, format!("`{name}` does not take operands of these types"));
            }
            return Ok(Term { form: Form::Node(kind, args), ty });
        }
        if self.at(Token::Variable) {
            let (constant, index, ty) = (self.peek().starts_with('#'), self.variable()?, self.annotation()?);
            if self.inference.unify(self.variables[index].1, ty).is_err() {
                return self.invalid(start, "this variable has another type elsewhere");
            }
            return Ok(Term { form: if constant { Form::Constant(index) } else { Form::Any(index) }, ty });
        }
        let expr = if let Some(mode) = Rounding::from_name(self.peek()) {
            self.next += 1;
            Expr::Number(mode as i128)
        } else if self.result.is_some() && self.eat("[") {
            let expr = self.expr(0)?;
            self.expect("]")?;
            expr
        } else if self.eat("-") {
            Expr::Number(-self.number()?)
        } else if self.at(Token::Number) {
            Expr::Number(self.number()?)
        } else {
            return self.expected("an operation in parentheses, a variable or a constant");
        };
        Ok(Term { form: Form::Computed(expr), ty: self.annotation()? })
    }

    fn annotation(&mut self) -> Result<usize> {
        if !self.eat(":") {
            return Ok(self.inference.fresh(TypeVar::default()));
        }
        let kinds = [
            ("xlen", TypeVar::word()),
            ("int", TypeVar::of(Class::Int)),
            ("float", TypeVar::of(Class::Float)),
            ("method", TypeVar::method()),
        ];
        if let Some((_, var)) = kinds.into_iter().find(|(name, _)| self.eat(name)) {
            return Ok(self.inference.fresh(var));
        }
        if let Some(result) = self.result
            && let Some((_, power)) =
                [("bits", 0), ("double", 1), ("half", -1)].into_iter().find(|(name, _)| self.eat(name))
        {
            self.expect("(")?;
            let subject = self.subject()?;
            let other = if subject == RESULT { result } else { self.variables[subject].1 };
            let as_wide_as = Some(Scaled { other, power });
            if subject != RESULT && subject >= self.bound {
                return self.invalid(
                    self.next - 1,
                    "`bits`, `double` and `half` take `result` or a variable of the left side",
                );
            }
            self.expect(")")?;
            return Ok(self.inference.fresh(TypeVar { as_wide_as, ..TypeVar::of(Class::Int) }));
        }
        let name = self.take(Token::Name, "a type")?;
        let int = name.strip_prefix('i').and_then(|bits| bits.parse().ok()).filter(|bits| (1..=128).contains(bits));
        match int.map(Type::Int).or(Float::from_name(name).map(Type::Float)) {
            Some(ty) => Ok(self.inference.fresh(TypeVar::fixed(ty))),
            None => self.invalid(self.next - 1, format!("`{name}` is not a scalar type of at most 128 bits")),
        }
    }

    fn number(&mut self) -> Result<i128> {
        let digits = self.take(Token::Number, "a number")?.replace('_', "");
        let number = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i128::from_str_radix(hex, 16));
        number.or_else(|_| self.invalid(self.next - 1, "this is not a number of at most 127 bits"))
    }

    fn expr(&mut self, least: u8) -> Result<Expr> {
        let mut left = self.operand()?;
        while let Some(function) = Function::from_name(self.peek()) {
            let Some(level) = function.precedence().filter(|&level| level >= least) else { break };
            self.next += 1;
            left = Expr::Apply(function, vec![left, self.expr(level + 1)?]);
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Expr> {
        self.check_length()?;
        let start = self.next;
        if self.eat("-") {
            return Ok(Expr::Apply(Function::Sub, vec![Expr::Number(0), self.operand()?]));
        }
        if let Some(function) = [Function::Not, Function::Complement].into_iter().find(|f| self.eat(f.name())) {
            return Ok(Expr::Apply(function, vec![self.operand()?]));
        }
        if self.at(Token::Number) {
            return self.number().map(Expr::Number);
        }
        if self.peek().starts_with('#') {
            return Ok(Expr::Query(Query::Signed, self.variable()?));
        }
        if self.eat("xlen") {
            return Ok(Expr::Xlen);
        }
        if self.eat("has") {
            self.expect("(")?;
            let name = self.take(Token::Name, "an extension")?;
            let Some(extension) = Extension::from_name(name) else {
                return self.invalid(self.next - 1, format!("`{name}` is not an extension that eggress writes"));
            };
            return self.expect(")").map(|()| Expr::Has(extension));
        }
        let name = if self.peek() == "(" { None } else { Some(self.take(Token::Name, "an expression")?) };
        self.expect("(")?;
        let expr = match name.map(|name| (name, Query::from_name(name), Function::from_name(name))) {
            None => self.expr(0)?,
            Some((_, Some(query), _)) => Expr::Query(query, self.subject()?),
            Some(("apart", ..)) => {
                let first = self.variable()?;
                self.expect(",")?;
                Expr::Apart(first, self.variable()?)
            }
            Some((_, _, Some(function))) => {
                let mut args = vec![self.expr(0)?];
                while args.len() < function.arity() {
                    self.expect(",")?;
                    args.push(self.expr(0)?);
                }
                Expr::Apply(function, args)
            }
            Some((name, ..)) => {
                return Err(Diagnostic::invalid(self.span(start), format!("`{name}` is not a function")));
            }
        };
        self.expect(")")?;
        Ok(expr)
    }
}

/// An operation by name, with its number of operands. `pack` takes any number.
fn operation(name: &str) -> Option<(Operation, usize)> {
    let Some(mnemonic) = name.strip_prefix("rv.") else {
        return Some(match name {
            "splat" => (Operation::Splat, 1),
            "condition" => (Operation::Condition, 1),
            "location" => (Operation::Location, 1),
            "load" => (Operation::Load, 2),
            "store" => (Operation::Store, 3),
            "fresh" => (Operation::Fresh, 0),
            "phi" => (Operation::Phi, 1),
            "zero" => (Operation::Zero, 0),
            "undef" => (Operation::Undef, 0),
            "pack" => (Operation::Pack, 1),
            "extract" => (Operation::Extract, 2),
            "insert" => (Operation::Insert, 3),
            "slice" => (Operation::Slice, 2),
            "assemble" => (Operation::Assemble, 3),
            "widen" => (Operation::Widen(typed::Extension::None), 1),
            "widen_sign" => (Operation::Widen(typed::Extension::Sign), 1),
            "widen_zero" => (Operation::Widen(typed::Extension::Zero), 1),
            "narrow" => (Operation::Narrow(typed::Extension::None), 1),
            "narrow_sign" => (Operation::Narrow(typed::Extension::Sign), 1),
            "narrow_zero" => (Operation::Narrow(typed::Extension::Zero), 1),
            _ => Calc::from_name(name).map(|calc| (Operation::Calc(calc), calc.arity()))?,
        });
    };
    if mnemonic == "at" {
        return Some((Operation::At, 2));
    }
    if let Some(cond) = Cond::from_name(mnemonic) {
        return Some((Operation::Test(cond), 2));
    }
    if let Some(row) = Row::from_name(mnemonic) {
        let kind = Operation::Vector(row);
        return Some((kind, row.rule_operands()?.len() + usize::from(kind.has_position())));
    }
    let opcode = Opcode::from_name(mnemonic).filter(|opcode| opcode.info().effect == Effect::Pure)?;
    let kind = Operation::Machine(opcode);
    match opcode {
        Opcode::Select | Opcode::Fselect => Some((kind, 3)),
        _ if opcode.info().syntax == Syntax::Pseudo => None,
        _ => Some((kind, opcode.info().uses.len() + usize::from(kind.has_immediate()))),
    }
}
