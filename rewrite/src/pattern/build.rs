//! Adding a rule's right side to the e-graph.

use egg::Id;
use eggress_ir::rule::{Form, MEMORY, Operation, Term};
use eggress_ir::rvv::{self, Rvv};
use eggress_ir::typed::{Access, Calc, Op, VectorOp};
use eggress_ir::{Aliasing, Type};
use smallvec::SmallVec;

use super::search::{Bound, Match};
use super::types::{Stage, is_well_typed};
use crate::graph::{Graph, Ids, Kind, Node};

struct Builder<'a, 'r> {
    graph: &'a mut Graph,
    found: Match<'r>,
    /// By the numbers of the rule's type variables.
    types: SmallVec<[Option<Type>; 4]>,
    /// The lanes of the term that is being built, if it is a vector.
    lanes: Option<u32>,
}

impl Match<'_> {
    /// Adds the right side to the graph, unless a constant in it is undefined or an operation does not exist.
    pub fn build(&self, graph: &mut Graph, result: Type) -> Option<Id> {
        let (equation, stage) = (&*self.rule.equation, Stage::of(graph));
        let mut types: SmallVec<[Option<Type>; 4]> = self.rule.types.iter().map(|var| var.known(stage)).collect();
        for (variable, bound) in equation.variables.iter().zip(self.bindings) {
            let (Bound::Class(id) | Bound::Edges(id)) = bound? else { continue };
            let found = self.rule.view(graph.ty(id));
            let expected = types[variable.ty].get_or_insert_with(|| found.clone());
            if expected != found && *expected != MEMORY {
                return None;
            }
        }
        let lanes = result.as_scalable().filter(|_| equation.on_lanes).map(|vector| vector.lanes);
        let result = self.rule.view(&result);
        if types[equation.left.ty].get_or_insert_with(|| result.clone()) != result {
            return None;
        }
        for (index, var) in self.rule.types.iter().enumerate() {
            if let Some(scaled) = var.as_wide_as {
                types[index] = Some(scaled.of(types[scaled.other].as_ref()?)?);
            }
        }
        if equation.on_lanes && !types.iter().flatten().all(Type::is_vector_lane) {
            return None;
        }
        let mut builder = Builder { graph, found: self.clone(), types, lanes };
        for (index, term) in equation.lets.iter().enumerate() {
            builder.found.bindings[equation.variables.len() + index] = Some(Bound::Class(builder.term(term)?));
        }
        builder.term(&equation.right)
    }
}

impl Builder<'_, '_> {
    fn number(&self, term: &Term) -> Option<i128> {
        match &term.form {
            Form::Computed(expr) => {
                self.found.eval(self.graph, expr, self.types[self.found.rule.equation.left.ty].as_ref()?)
            }
            &Form::Constant(variable) => match self.found.bindings[variable]? {
                Bound::Position(position) => Some(position.into()),
                Bound::Class(id) | Bound::Edges(id) => self.graph.constant(id).map(i128::from),
            },
            _ => None,
        }
    }

    fn term(&mut self, term: &Term) -> Option<Id> {
        let ty = self.types[term.ty].clone()?;
        match &term.form {
            &(Form::Any(variable) | Form::Constant(variable)) if let Some(id) = self.found.class(variable) => Some(id),
            Form::Node(Operation::Phi, terms) => self.phi(&terms[0], ty),
            Form::Node(operation, terms) => self.node(*operation, terms, ty),
            _ => self.number(term).map(|value| self.graph.int(ty, value)),
        }
    }

    fn node(&mut self, operation: Operation, terms: &[Term], ty: Type) -> Option<Id> {
        let (operands, position) = terms.split_at(terms.len() - usize::from(operation.has_position()));
        let position = u32::try_from(position.first().map_or(Some(0), |term| self.number(term))?).ok()?;
        let mut args = self.operands(operation, operands)?;
        let types: SmallVec<[&Type; 4]> =
            terms.iter().map(|term| self.types[term.ty].as_ref()).collect::<Option<_>>()?;
        if !is_well_typed(operation, &types, &ty, self.graph.target()) {
            return None;
        }
        let whole = self.lanes.map_or(ty.clone(), |lanes| Type::scalable(ty.clone(), lanes));
        if whole.is_scalable() && whole.class().is_none() {
            return None;
        }
        let has_member =
            |aggregate: &Type, ty: &Type| aggregate.member(position.into()).is_some_and(|member| member.0 == *ty);
        let kind = match operation {
            Operation::Calc(calc) => {
                self.graph.order_operands(calc, &mut args);
                calc.into()
            }
            Operation::Machine(opcode) => {
                let range = opcode.info().immediate.range(self.graph.target().xlen());
                let fits = range.is_none_or(|range| {
                    self.graph.constant(args[args.len() - 1]).is_some_and(|imm| range.contains(&imm))
                });
                fits.then_some(Kind::Machine(opcode))?
            }
            Operation::Vector(row) => {
                let rounding = operation.has_position().then_some(position as u8);
                let rvv = Rvv { rounding, ..Rvv::on_lanes(row, &ty, &types, self.lanes?).filter(|_| position < 4)? };
                for (arg, _) in args.iter_mut().zip(rvv.operands().iter()).filter(|(_, kind)| *kind == rvv::Kind::Int) {
                    *arg = in_register(self.graph, *arg);
                }
                Kind::Op(Op::Rvv(rvv))
            }
            Operation::Splat => Kind::Op(Op::Vector(VectorOp::Splat)),
            Operation::Test(cond) => Kind::Test(cond),
            Operation::Condition => Kind::Condition,
            Operation::Location => Kind::Location,
            Operation::At => Kind::At,
            Operation::Load => self.load(&args, &ty),
            Operation::Store if self.graph.is_field(args[0]) => {
                return Some(self.graph.add(Kind::Store, types[2].clone(), &args));
            }
            Operation::Store => return Some(self.graph.add_state(Kind::Write(Aliasing::default()), &args)),
            Operation::Fresh => return Some(self.graph.add_state(Kind::Fresh, &[])),
            Operation::Zero => Kind::Op(Op::Zero),
            Operation::Undef => Kind::Op(Op::Undef),
            Operation::Pack => Kind::Op(Op::Pack),
            Operation::Extract => has_member(types[0], &ty).then_some(Kind::Op(Op::Extract(position)))?,
            Operation::Insert => has_member(&ty, types[1]).then_some(Kind::Op(Op::Insert(position)))?,
            Operation::Slice => return Some(self.graph.slice(args[0], position.into(), ty)),
            Operation::Assemble => Kind::Assemble([0, position.into()].into()),
            Operation::Widen(extension) => Kind::Widen(extension),
            Operation::Narrow(extension) => Kind::Narrow(extension),
            Operation::Phi => unreachable!("a phi has no operands in the graph"),
        };
        Some(self.graph.add(kind, whole, &args))
    }

    fn operands(&mut self, operation: Operation, terms: &[Term]) -> Option<Ids> {
        let (lanes, mut args) = (self.lanes, Ids::new());
        for (index, term) in terms.iter().enumerate() {
            self.lanes = lanes.filter(|_| !operation.takes_scalar(index));
            args.push(self.term(term)?);
        }
        self.lanes = lanes;
        Some(args)
    }

    /// A load of unpromoted memory belongs to the one that matched. What that promised holds only of its own cell.
    fn load(&self, args: &[Id], ty: &Type) -> Kind {
        let matched = self.found.accesses.iter().find_map(|node| {
            let Node { kind: Kind::Read(point, access), .. } = *node else { return None };
            let is_same_cell = node.ty == *ty && self.graph.find(node.args[1]) == self.graph.find(args[1]);
            Some(Kind::Read(point, if is_same_cell { access } else { Access::aligned(1) }))
        });
        matched.unwrap_or(Kind::Load)
    }

    /// A phi beside the one that matched, of the term on each of its edges.
    fn phi(&mut self, term: &Term, ty: Type) -> Option<Id> {
        let outer = self.found.bindings;
        let edges = |(variable, bound): (usize, &Option<Bound>)| {
            if let Some(Bound::Edges(id)) = *bound { Some((variable, id)) } else { None }
        };
        let (variable, matched) = outer.iter().enumerate().find_map(edges)?;
        // Any other value might not exist yet on an edge, or be that of another round of a loop.
        let is_everywhere = |id| self.graph.constant(id).is_some() || self.graph.definition(id).kind == Kind::Field;
        let uses = |term: &Term| if let Form::Any(other) = term.form { self.found.class(other) } else { None };
        if !term.walk().filter_map(uses).all(is_everywhere) {
            return None;
        }
        let phi = self.graph.definition(matched).clone();
        let block = self.graph.block_of_phi(&phi);
        let count = self.graph.context().flow.cfg.incoming(block).len();
        let on_edge = |edge: usize| {
            self.found.bindings[variable] = Some(Bound::Class(self.graph.operand_of_phi(&phi, edge)));
            self.term(term)
        };
        let operands: Option<Vec<Id>> = (0..count).map(on_edge).collect();
        self.found.bindings = outer;
        Some(self.graph.add_phi(block, ty, operands?))
    }
}

/// An integer as a word. A vector instruction reads only its own bits, so the others are whatever costs nothing.
fn in_register(graph: &mut Graph, mut scalar: Id) -> Id {
    while graph.definition(scalar).calc() == Some(Calc::Trunc) && graph.bits(graph.definition(scalar).args[0]) <= 64 {
        scalar = graph.definition(scalar).args[0];
    }
    let is_signed = graph.bits(scalar) == 32 || graph.definition(scalar).calc() == Some(Calc::SExt);
    graph.resize(scalar, 64, is_signed)
}
