//! `--emit html`: an allocated function's code, beside a lane for each register and spill slot.

mod groups;
mod ranges;

use std::collections::BTreeSet;

use cranelift_entity::EntityRef;
use eggress_host::{Error, Result};
use eggress_ir::analysis::{Cfg, Frequencies, Loops, frequencies};
use eggress_ir::machine::{Constraint, Function, Inst, Location, Move, Origin, Source};
use eggress_ir::target::{Effect, Opcode, Reg, RegSet};
use eggress_ir::{Body, Module, Pass, Value};
use maud::{Markup, PreEscaped, html};

use crate::html::page;
use groups::GroupStay;
use ranges::{Line, Listing, Stay};

/// In pixels, as in [`STYLE`].
const LINE_HEIGHT: usize = 18;
const LANE_WIDTH: usize = 26;

const STYLE: &str = "
body { max-width: none; margin: 2rem }
.listing { display: grid; grid-template-columns: 30rem max-content; font: 12px/18px ui-monospace, monospace }
.lanes { position: sticky; top: 0; background: #e9edf1; display: flex; font-size: 10px; z-index: 1 }
.lanes span { width: 26px; text-align: center } .lanes .saved { font-weight: bold; background: #d3dce5 }
.code div { height: 18px; padding-left: 1.2rem; white-space: pre; overflow: hidden; text-overflow: ellipsis }
.code .label { padding-left: 0; font-weight: bold; box-shadow: 0 -1px #bbb } .call { background: #f1f1f1; fill: #f1f1f1 }
.group { fill: #cfd6e0 } .read { stroke: #000; stroke-width: 2 }
.remat { color: #17794a } .tie { color: #8326b3 }
svg text { font-size: 9px; text-anchor: middle; pointer-events: none } svg .rule { stroke: #bbb }
svg .spill, svg .reload, svg .copy, svg .remat, svg .tie { stroke: currentColor; stroke-width: 1.5; fill: none }
";

/// The page for a module that has been through `alloc`.
pub fn allocation_page(module: &Module) -> Result<String> {
    if let Some(framed) = module.functions.iter().find(|function| function.header.passes.contains(Pass::Frame)) {
        return Err(Error::Usage(format!("@{} is past `frame`, so its moves are gone", framed.header.symbol)));
    }
    let body = html! {
        style { (PreEscaped(STYLE)) }
        p {
            "Each lane is a register (callee-saved ones in bold) or a spill slot. A bar is a value's stay there, with "
            "the value's number and a dot for each use. Grey lines are calls. Arrows show a "
            span.spill { "spill" } ", " span.reload { "reload" } ", " span.copy { "copy" } " or "
            span.remat { "rematerialisation" } ", and a ring a " span.tie { "tied operand" } ". "
            "A grey bar is a group of vector registers, as wide as the group. "
            "Adjacent moves may happen at once. Each label gives its block's runs per call."
        }
        @for function in &module.functions {
            @if let Body::Machine(body) = &function.body {
                h2 { (function.header.symbol) }
                @match function.header.attributes.entry_count {
                    None => p { "The frequencies are estimated." },
                    Some(0) => p { "It never ran in the profile, so the frequencies are estimated." },
                    Some(calls) => p { "The frequencies are measured, over " (calls) " calls." },
                }
                (listing(body))
            }
        }
    };
    Ok(page("Register allocation", body).into_string())
}

fn listing(function: &Function) -> Markup {
    let Listing { lines, stays } = Listing::new(function);
    let cfg = Cfg::new(&function.blocks);
    let frequency = frequencies(&function.blocks, &cfg, &Loops::new(&cfg));
    let groups = groups::stays(function, &lines);
    let vectors = groups.iter().flat_map(|stay| RegSet::of(stay.group).iter()).map(Location::Reg);
    let lanes =
        Lanes(stays.iter().map(|stay| stay.location).chain(vectors).collect::<BTreeSet<_>>().into_iter().collect());
    let width = LANE_WIDTH * lanes.0.len();
    html! {
        div.listing {
            div.lanes {}
            div.lanes { @for lane in &lanes.0 {
                span.saved[matches!(lane, Location::Reg(reg) if RegSet::CALLEE_SAVED.contains(*reg))] { (lane) }
            } }
            div.code { @for &line in &lines {
                @let text = text(function, &frequency, line);
                div class=(class(line)) title=(text) { (text) }
            } }
            svg width=(width) height=(LINE_HEIGHT * lines.len()) {
                @for (index, &line) in lines.iter().enumerate() {
                    @match class(line) {
                        "label" => path.rule d={ "M0 " (index * LINE_HEIGHT) "h" (width) } {}
                        "call" => rect.call y=(index * LINE_HEIGHT) width=(width) height=(LINE_HEIGHT) {}
                        _ => {}
                    }
                }
                @for stay in &stays { (lanes.bar(stay, &lines)) }
                @for stay in &groups { (lanes.group_bar(stay, &lines)) }
                @for (index, &line) in lines.iter().enumerate() {
                    @match line {
                        Line::Inst(_, inst) => (lanes.uses(inst, middle(index))),
                        Line::Move(part) => (lanes.arrow(part, middle(index))),
                        Line::Label(_) => {}
                    }
                }
            }
        }
    }
}

fn class(line: Line) -> &'static str {
    match line {
        Line::Label(_) => "label",
        Line::Inst(_, inst) if matches!(inst.opcode, Opcode::Call | Opcode::Invoke) => "call",
        Line::Inst(_, inst) if inst.origin != Origin::Program => inst.origin.name(),
        Line::Inst(..) => "",
        Line::Move(Move { from: Source::Remat(_), .. }) => "remat",
        Line::Move(Move { to: Location::Slot(_), .. }) => "spill",
        Line::Move(Move { from: Source::At(Location::Slot(_)), .. }) => "reload",
        Line::Move(_) => "copy",
    }
}

fn text(function: &Function, frequency: &Frequencies, line: Line) -> String {
    let list = |values: &[Value]| match values {
        [] => String::new(),
        _ => format!("({})", values.iter().map(Value::to_string).collect::<Vec<_>>().join(", ")),
    };
    match line {
        Line::Label(block) => format!("{block}{}:  × {:.3}", list(&function.blocks[block].params), frequency[block]),
        Line::Inst(block, inst) if inst.opcode.info().effect == Effect::Terminator => {
            let edges = function.blocks[block].edges.iter();
            edges.fold(inst.to_string(), |text, edge| format!("{text} {}{}", edge.target, list(&edge.args)))
        }
        Line::Inst(_, inst) => inst.to_string(),
        Line::Move(Move { to, from: Source::At(from) }) => format!("{} {to} <- {from}", class(line)),
        Line::Move(Move { to, from: Source::Remat(definition) }) => format!("remat {to} <- ({definition})"),
    }
}

fn middle(line: usize) -> usize {
    line * LINE_HEIGHT + LINE_HEIGHT / 2
}

/// The top and the height of a bar.
fn extent(first: usize, last: usize, lines: &[Line]) -> (usize, usize) {
    let y = |line: usize| {
        if matches!(lines.get(line), None | Some(Line::Label(_))) { line * LINE_HEIGHT } else { middle(line) }
    };
    (y(first), (y(last) - y(first)).max(4) - 1)
}

/// The locations in use, in order.
struct Lanes(Vec<Location>);

impl Lanes {
    fn centre(&self, location: Location) -> Option<usize> {
        Some(self.0.binary_search(&location).ok()? * LANE_WIDTH + LANE_WIDTH / 2)
    }

    fn bar(&self, stay: &Stay, lines: &[Line]) -> Markup {
        let x = self.centre(stay.location).expect("every stay has a lane");
        let (top, height) = extent(stay.first, stay.last, lines);
        // The golden angle keeps the colours of neighbouring values apart.
        let hue = stay.value.index() * 137 % 360;
        html! {
            rect x=(x - 10) y=(top) width="20" height=(height) rx="2" fill={ "hsl(" (hue) " 65% 80%)" } {
                title { (stay.value) " in " (stay.location) }
            }
            text x=(x) y=(top + 11) { (stay.value.index()) }
        }
    }

    /// The left edge and the width of a group's bar.
    fn across(&self, group: Reg) -> (usize, usize) {
        let units = RegSet::of(group);
        let x = units.first().and_then(|first| self.centre(Location::Reg(first))).expect("every group has its lanes");
        (x - 10, LANE_WIDTH * (units.len() - 1) + 20)
    }

    fn group_bar(&self, stay: &GroupStay, lines: &[Line]) -> Markup {
        let ((x, width), (top, height)) = (self.across(stay.group), extent(stay.first, stay.last, lines));
        html! { rect.group x=(x) y=(top) width=(width) height=(height) rx="2" { title { (stay.group) } } }
    }

    fn uses(&self, inst: &Inst, y: usize) -> Markup {
        let uses = inst.operands.iter().filter(|operand| !operand.is_def() && operand.value.is_some());
        html! {
            @for (x, width) in groups::groups(inst, false).map(|group| self.across(group)) {
                path.read d={ "M" (x + 3) " " (y - 1) "h" (width - 6) } {}
            }
            @for operand in uses {
                @if let Some(x) = operand.reg.and_then(|reg| self.centre(Location::Reg(reg))) {
                    circle cx=(x) cy=(y - 1) r="2" {}
                    @if let Constraint::Tied(_) = operand.constraint { circle.tie cx=(x) cy=(y - 1) r="5" {} }
                }
            }
        }
    }

    fn arrow(&self, part: &Move, y: usize) -> Markup {
        let Some(to) = self.centre(part.to) else { return html! {} };
        let from = if let Source::At(from) = part.from { self.centre(from) } else { None }.unwrap_or(to - 12);
        let head = if from < to { "m-5-3l5 3l-5 3" } else { "m5-3l-5 3l5 3" };
        html! { path class=(class(Line::Move(part))) d={ "M" (from) " " (y) "H" (to) (head) } {} }
    }
}
