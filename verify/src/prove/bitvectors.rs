//! A problem in SMT-LIB's theories of bit vectors, floats and arrays.

use std::fmt::Write;

use eggress_ir::Float;
use eggress_ir::typed::Calc;
use hashbrown::{HashMap, HashSet};

use super::solver::Script;
use super::terms::{identity, subterms};
use super::value::CELL_BITS;
use crate::meaning::{Bits, Operator, Term};

#[derive(Default)]
struct Writer {
    script: Script,
    /// Each term's name, and whether its sort is `Bool`.
    names: HashMap<usize, (String, bool)>,
    definitions: HashMap<String, String>,
    declared: HashSet<String>,
    /// The `let`s that name the terms. z3 reads them ten times as fast as definitions.
    bindings: String,
    facts: Vec<String>,
    /// The number of each read of an array.
    cells: HashMap<String, usize>,
}

/// Asks whether all of `assertions` can hold. If `is_opaque`, the solver knows nothing of products, quotients and floats
/// but that equal operands give equal results: so a solution may be none, but if it finds none, there is none.
pub fn script(assertions: &[Bits], is_opaque: bool) -> Script {
    let (mut writer, terms) = (Writer::default(), subterms(assertions));
    let has = |test: fn(Operator) -> bool| terms.iter().filter_map(Bits::as_term).any(|term| test(term.operator));
    let logic = match (has(|operator| matches!(operator, Operator::Cell(_))), has(Operator::is_on_floats)) {
        (false, _) if is_opaque => "QF_UFBV",
        (false, false) => "QF_BV",
        (true, false) if !is_opaque => "QF_ABV",
        _ => "ALL",
    };
    writer.line(format_args!("(set-logic {logic})"));
    for bits in &terms {
        let term = bits.as_term().expect("a subterm is no number");
        let name = writer.define(term, bits.width(), is_opaque);
        writer.names.insert(identity(term), name);
    }
    let facts: Vec<String> =
        assertions.iter().map(|assertion| writer.truth(assertion)).chain(writer.facts.clone()).collect();
    let closing = ")".repeat(writer.definitions.len());
    let _ = writeln!(
        writer.script.text,
        "(assert\n{}(and true {}){closing})\n(check-sat)",
        writer.bindings,
        facts.join(" ")
    );
    writer.script
}

fn sort(width: u32) -> String {
    format!("(_ BitVec {width})")
}

/// The function from bits, or from a rounding mode and a number, to a float.
fn to_float(format: Float) -> String {
    format!("(_ to_fp {} {})", format.bits() - 1 - format.fraction_bits(), format.fraction_bits() + 1)
}

impl Writer {
    fn line(&mut self, line: std::fmt::Arguments) {
        let _ = writeln!(self.script.text, "{line}");
    }

    fn vector(&self, bits: &Bits) -> String {
        match bits.as_term().map(|term| &self.names[&identity(term)]) {
            Some((name, true)) => format!("(ite {name} #b1 #b0)"),
            Some((name, false)) => name.clone(),
            None => format!("(_ bv{} {})", bits.integer().unwrap_or_default(), bits.width()),
        }
    }

    fn truth(&self, bits: &Bits) -> String {
        match bits.as_term().map(|term| &self.names[&identity(term)]) {
            Some((name, true)) => name.clone(),
            Some((name, false)) => format!("(= {name} #b1)"),
            None => bits.holds().to_string(),
        }
    }

    /// Declares a name unless that is done. Returns whether it is new.
    fn declare(&mut self, name: &str, signature: &str) -> bool {
        let is_new = self.declared.insert(name.into());
        if is_new {
            self.line(format_args!("(declare-fun {name} {signature})"));
        }
        is_new
    }

    /// Names an expression. Equal ones get one name.
    fn name(&mut self, expression: String) -> String {
        if let Some(name) = self.definitions.get(&expression) {
            return name.clone();
        }
        let name = format!("t{}", self.definitions.len());
        let _ = writeln!(self.bindings, "(let (({name} {expression}))");
        self.definitions.insert(expression, name.clone());
        name
    }

    fn define(&mut self, term: &Term, width: u32, is_opaque: bool) -> (String, bool) {
        let args: Vec<String> = term.args.iter().map(|arg| self.vector(arg)).collect();
        let call = |function: &str| format!("({function} {})", args.join(" "));
        let logic = |function: &str| {
            format!("({function} {})", term.args.iter().map(|arg| self.truth(arg)).collect::<Vec<_>>().join(" "))
        };
        let growth = || width - term.args[0].width();
        let (expression, is_truth) = match term.operator {
            Operator::Unknown(number) => {
                let name = format!("u{number}");
                if self.declare(&name, &format!("() {}", sort(width))) {
                    self.script.unknowns.push((number, name.clone()));
                }
                return (name, false);
            }
            Operator::Cell(array) => {
                self.declare(
                    &format!("memory{array}"),
                    &format!("() (Array {} {})", sort(term.args[0].width()), sort(CELL_BITS)),
                );
                // A solution can be read only by names that are declared.
                let select = format!("(select memory{array} {})", args[0]);
                let count = self.cells.len();
                let number = *self.cells.entry(select.clone()).or_insert(count);
                let [address, cell] = ["address", "cell"].map(|part| format!("{part}{number}"));
                if self.declare(&address, &format!("() {}", sort(term.args[0].width()))) {
                    self.declare(&cell, &format!("() {}", sort(width)));
                    self.facts.push(format!("(= {address} {}) (= {cell} {select})", args[0]));
                    self.script.cells.push((array, address, cell.clone()));
                }
                return (cell, false);
            }
            operator if operator.is_hard() && is_opaque || matches!(operator, Operator::Float(Calc::FRem, _)) => {
                (self.opaque(term, width, &args), false)
            }
            Operator::And if width == 1 => (logic("and"), true),
            Operator::Or if width == 1 => (logic("or"), true),
            Operator::Xor if width == 1 => (logic("xor"), true),
            Operator::Choose if width == 1 => (logic("ite"), true),
            Operator::Choose => (format!("(ite {} {} {})", self.truth(&term.args[0]), args[1], args[2]), false),
            Operator::Eq => (call("="), true),
            Operator::Ult => (call("bvult"), true),
            Operator::Slt => (call("bvslt"), true),
            Operator::Add => (call("bvadd"), false),
            Operator::Sub => (call("bvsub"), false),
            Operator::Mul => (call("bvmul"), false),
            Operator::UDiv => (call("bvudiv"), false),
            Operator::And => (call("bvand"), false),
            Operator::Or => (call("bvor"), false),
            Operator::Xor => (call("bvxor"), false),
            Operator::Shl => (call("bvshl"), false),
            Operator::LShr => (call("bvlshr"), false),
            Operator::AShr => (call("bvashr"), false),
            Operator::Length => {
                let longer = |shorter, bit| {
                    format!("(ite (= ((_ extract {bit} {bit}) {}) #b1) (_ bv{} {width}) {shorter})", args[0], bit + 1)
                };
                ((0..term.args[0].width()).fold(format!("(_ bv0 {width})"), longer), false)
            }
            Operator::Concat => (call("concat"), false),
            Operator::Extract(low) => (call(&format!("(_ extract {} {low})", low + width - 1)), false),
            Operator::ZExt => (call(&format!("(_ zero_extend {})", growth())), false),
            Operator::SExt => (call(&format!("(_ sign_extend {})", growth())), false),
            Operator::Float(calc, format) => {
                let floats: Vec<String> = args.iter().map(|arg| format!("({} {arg})", to_float(format))).collect();
                let result = format!("({} {})", float_function(calc), floats.join(" "));
                if calc.is_test() { (result, true) } else { (canonical(format, &result), false) }
            }
            Operator::Convert(from, to) => {
                (canonical(to, &format!("({} RNE {})", to_float(to), call(&to_float(from)))), false)
            }
            Operator::FromSigned(to) => (canonical(to, &call(&format!("{} RNE", to_float(to)))), false),
            Operator::ToSigned(from) => (format!("((_ fp.to_sbv {width}) RTZ {})", call(&to_float(from))), false),
        };
        (self.name(expression), is_truth)
    }

    /// A call of a function of which nothing is known, except that a product commutes.
    fn opaque(&mut self, term: &Term, width: u32, args: &[String]) -> String {
        let function = format!("|{:?} {} {width}|", term.operator, term.args[0].width());
        let operands: Vec<String> = term.args.iter().map(|arg| sort(arg.width())).collect();
        self.declare(&function, &format!("({}) {}", operands.join(" "), sort(width)));
        let call = format!("({function} {})", args.join(" "));
        if term.operator == Operator::Mul {
            self.facts.push(format!("(= {call} ({function} {} {}))", args[1], args[0]));
        }
        call
    }
}

fn float_function(calc: Calc) -> &'static str {
    match calc {
        Calc::FAdd => "fp.add RNE",
        Calc::FMul => "fp.mul RNE",
        Calc::FDiv => "fp.div RNE",
        Calc::Fma => "fp.fma RNE",
        Calc::FSqrt => "fp.sqrt RNE",
        Calc::Floor => "fp.roundToIntegral RTN",
        Calc::Ceil => "fp.roundToIntegral RTP",
        Calc::FTrunc => "fp.roundToIntegral RTZ",
        Calc::Round => "fp.roundToIntegral RNA",
        Calc::Rint => "fp.roundToIntegral RNE",
        Calc::FEq => "fp.eq",
        Calc::FLt => "fp.lt",
        Calc::FLe => "fp.leq",
        _ => unreachable!("{calc} is not a primitive on floats"),
    }
}

/// The bits of a float, with the canonical NaN for any.
fn canonical(format: Float, float: &str) -> String {
    format!("(let ((x {float})) (ite (fp.isNaN x) (_ bv{} {}) (fp.to_ieee_bv x)))", format.quiet_nan(), format.bits())
}
