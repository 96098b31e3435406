//! A lower bound and a nearly optimal fractional solution, for work in proportion to the program's size.
//!
//! Give each row a *price*, and charge for its excess at that price instead of enforcing it. Each variable then has a
//! *slope*, its cost plus what the prices add, and is cheapest at one of its bounds. No solution costs less than the sum
//! of those, whatever the prices are: this is the Lagrangian bound. The best prices give the relaxation's optimum.
//!
//! They are approached by the primal-dual hybrid gradient method of Chambolle and Pock. Values step down their slopes,
//! and prices rise with their rows' excess. Each epoch of steps is reflected and pulled back to where it began, as in
//! Lu and Yang's restarted Halpern iteration. Weights differ by many powers of ten, so every row and variable has a step
//! of its own, in proportion to how far it has lately moved.
//!
//! The steps are rough, in single precision. The bound is worked out apart from them, so it is true even if they fail.

use cranelift_entity::EntityRef;

use super::{Column, Program, Row, Sense, Var};

type Real = f32;

/// A row's first pace is this share of the costs near it, which count as no more than a share of the objective.
const FIRST_PACE: f64 = 0.3;
const MAX_COST_SHARE: f64 = 0.016;
const MIN_PACE: f64 = 1e-7;

/// A row's next pace aims at these multiples of its price's last change, of its price, and of its first pace.
const PACE_OF_CHANGE: Real = 1.5;
const PACE_OF_PRICE: Real = 0.07;
const PACE_OF_FIRST: Real = 0.125;

/// After this many steps the last two fade, so that the prices can settle.
const FADING: Real = 300.0;

/// A variable's next pace aims at its last change, plus this.
const IDLE_PACE: Real = 0.1;

/// How far the paces of rows and of variables move toward their aims after an epoch.
const ROW_ADAPTION: Real = 0.75;
const VARIABLE_ADAPTION: Real = 0.3;

/// An epoch has this many steps, and one more for so many that came before it.
const EPOCH: u64 = 30;
const EPOCH_GROWTH: u64 = 16;

/// Rows of up to this many terms have a loop of their own, which the compiler unrolls.
const SHORT: usize = 4;

#[derive(Clone, Copy)]
struct Price {
    now: Real,
    /// Where the epoch began.
    anchor: Real,
    step: Real,
    limit: Real,
    least: Real,
    most: Real,
}

/// One entry for each variable, in each vector.
struct Variables {
    now: Vec<Real>,
    anchor: Vec<Real>,
    /// The last step, taken twice. The rows look at this.
    ahead: Vec<Real>,
    slope: Vec<Real>,
    pace: Vec<Real>,
    step: Vec<Real>,
    cost: Vec<Real>,
    lower: Vec<Real>,
    upper: Vec<Real>,
}

pub struct Prices<'a> {
    program: &'a Program,
    /// The program's rows, the shortest first. The next four follow this order.
    rows: Vec<&'a Row>,
    terms: Vec<(u32, Real)>,
    prices: Vec<Price>,
    /// Each row's pace, and its first one.
    paces: Vec<(Real, Real)>,
    /// The length and the number of each run of equally long rows.
    runs: Vec<(usize, usize)>,
    variables: Variables,
    pub steps: u64,
}

/// What a set of prices proves.
pub struct Proof<'a> {
    pub bound: f64,
    /// How many it took to reach them.
    pub steps: u64,
    pub slopes: Vec<f64>,
    pub prices: Vec<(&'a Row, f64)>,
}

/// The shares of the stepped point, the last point and the anchor in the next point.
#[derive(Clone, Copy)]
struct Blend([Real; 3]);

impl Blend {
    fn of(self, stepped: Real, last: Real, anchor: Real) -> Real {
        self.0[0] * stepped + self.0[1] * last + self.0[2] * anchor
    }
}

impl<'a> Prices<'a> {
    /// `objective` is roughly the optimum, and `start` any values within the bounds.
    pub fn new(program: &'a Program, start: &[f64], objective: f64) -> Self {
        let mut rows: Vec<&Row> = program.rows.iter().collect();
        rows.sort_by_key(|row| row.terms.len());
        let runs =
            rows.chunk_by(|a, b| a.terms.len() == b.terms.len()).map(|run| (run[0].terms.len(), run.len())).collect();
        let terms = rows.iter().flat_map(|row| program.terms(row)).map(|&(var, factor)| (var.as_u32(), factor as Real));

        let stakes = program.stakes();
        let first_pace = |row: &&Row| {
            let near = program.terms(row).iter().map(|&(var, _)| stakes[var.index()]).filter(|&stake| stake > 0.0);
            let cost = if let Sense::Soft(cost) = row.sense { cost } else { near.fold(f64::INFINITY, f64::min) };
            let pace = (FIRST_PACE * cost.min(MAX_COST_SHARE * objective.abs())).max(MIN_PACE) as Real;
            (pace, pace)
        };
        let price = |row: &&Row| {
            let (least, most) = row.price_range();
            Price {
                now: 0.0,
                anchor: 0.0,
                step: 0.0,
                limit: row.limit as Real,
                least: least as Real,
                most: most as Real,
            }
        };
        let each = |part: fn(&Column) -> f64| program.columns.values().map(|column| part(column) as Real).collect();
        let variables = Variables {
            now: start.iter().map(|&value| value as Real).collect(),
            anchor: each(|_| 0.0),
            ahead: each(|_| 0.0),
            slope: each(|column| column.cost),
            pace: each(|column| (column.upper - column.lower).clamp(1.0, 2.0)),
            step: each(|_| 0.0),
            cost: each(|column| column.cost),
            lower: each(|column| column.lower),
            upper: each(|column| column.upper),
        };
        let (prices, paces) = (rows.iter().map(price).collect(), rows.iter().map(first_pace).collect());
        Self { program, terms: terms.collect(), rows, prices, paces, runs, variables, steps: 0 }
    }

    /// Holds a variable at a value in all further steps. A proof still covers its whole range.
    pub fn fix(&mut self, var: Var, value: f64) {
        (self.variables.lower[var.index()], self.variables.upper[var.index()]) = (value as Real, value as Real);
    }

    /// Takes this many steps more.
    pub fn advance(&mut self, steps: u64) {
        let end = self.steps + steps;
        while self.steps < end {
            let length = EPOCH + self.steps / EPOCH_GROWTH;
            let epochs = ((end - self.steps) / length).max(1);
            self.epoch((end - self.steps) / epochs);
        }
    }

    fn epoch(&mut self, length: u64) {
        self.set_steps();
        self.variables.anchor.copy_from_slice(&self.variables.now);
        self.prices.iter_mut().for_each(|price| price.anchor = price.now);
        for step in 1..length {
            let share = step as Real / (step + 1) as Real;
            self.step(Blend([2.0 * share, -share, 1.0 - share]));
        }
        self.step(Blend([1.0, 0.0, 0.0]));
        self.steps += length;

        let fade = (FADING / self.steps as Real).min(1.0);
        for ((pace, first), price) in self.paces.iter_mut().zip(&self.prices) {
            let change = (price.now - price.anchor).abs();
            let aim = PACE_OF_CHANGE * change + fade * (PACE_OF_PRICE * price.now.abs() + PACE_OF_FIRST * *first);
            *pace += ROW_ADAPTION * (aim - *pace);
        }
        let Variables { pace, now, anchor, .. } = &mut self.variables;
        for (pace, (now, anchor)) in pace.iter_mut().zip(now.iter().zip(anchor)) {
            *pace += VARIABLE_ADAPTION * ((now - *anchor).abs() + IDLE_PACE - *pace);
        }
    }

    /// Each step is a pace over the paces that push on it. The method converges for any such steps.
    fn set_steps(&mut self) {
        let Variables { pace, step, .. } = &mut self.variables;
        step.fill(0.0);
        let mut rest = &self.terms[..];
        let lengths = self.runs.iter().flat_map(|&(length, count)| std::iter::repeat_n(length, count));
        for (length, (price, &(row_pace, _))) in lengths.zip(self.prices.iter_mut().zip(&self.paces)) {
            let (terms, mut push) = (&rest[..length], 0.0);
            rest = &rest[length..];
            for &(var, factor) in terms {
                push += factor.abs() * pace[var as usize];
                step[var as usize] += factor.abs() * row_pace;
            }
            price.step = row_pace / push;
        }
        step.iter_mut().zip(pace).for_each(|(step, pace)| *step = *pace / *step);
    }

    fn step(&mut self, blend: Blend) {
        let Variables { now, anchor, ahead, slope, step, cost, lower, upper, .. } = &mut self.variables;
        // Slices of one known length let the compiler drop its checks, and use vectors.
        let count = now.len();
        let (now, ahead, slope) = (&mut now[..count], &mut ahead[..count], &mut slope[..count]);
        let (anchor, step, lower, upper) = (&anchor[..count], &step[..count], &lower[..count], &upper[..count]);
        for var in 0..count {
            let stepped = clamp(now[var] - step[var] * slope[var], lower[var], upper[var]);
            ahead[var] = 2.0 * stepped - now[var];
            now[var] = blend.of(stepped, now[var], anchor[var]);
        }
        slope.copy_from_slice(cost);
        let (mut later_terms, mut later_prices) = (&self.terms[..], &mut self.prices[..]);
        for &(length, count) in &self.runs {
            let (terms, prices);
            (terms, later_terms) = later_terms.split_at(length * count);
            (prices, later_prices) = later_prices.split_at_mut(count);
            match length {
                2 => step_rows(2, terms, prices, ahead, slope, blend),
                3 => step_rows(3, terms, prices, ahead, slope, blend),
                SHORT => step_rows(SHORT, terms, prices, ahead, slope, blend),
                _ => step_rows(length, terms, prices, ahead, slope, blend),
            }
        }
    }

    /// The fractional solution. It may break rows by a little.
    pub fn values(&self) -> Vec<f64> {
        self.variables.now.iter().map(|&value| value.into()).collect()
    }

    pub fn proof(&self) -> Proof<'a> {
        let program = self.program;
        let slopes = program.columns.values().map(|column| column.cost).collect();
        let mut proof =
            Proof { bound: program.constant, steps: self.steps, slopes, prices: Vec::with_capacity(self.rows.len()) };
        for (&row, price) in self.rows.iter().zip(&self.prices) {
            let (least, most) = row.price_range();
            let price = if price.now.is_finite() { f64::from(price.now).clamp(least, most) } else { 0.0 };
            proof.bound -= price * row.limit;
            program.terms(row).iter().for_each(|&(var, factor)| proof.slopes[var.index()] += price * factor);
            proof.prices.push((row, price));
        }
        for (column, slope) in program.columns.values().zip(&proof.slopes) {
            proof.bound += (slope * column.lower).min(slope * column.upper);
        }
        proof
    }
}

impl Row {
    /// The prices at which no solution is charged more than it really costs.
    fn price_range(&self) -> (f64, f64) {
        match self.sense {
            Sense::AtMost => (0.0, f64::INFINITY),
            Sense::Equal => (f64::NEG_INFINITY, f64::INFINITY),
            Sense::Soft(cost) => (0.0, cost),
        }
    }
}

/// Steps the prices of rows of one length, and adds them to the slopes.
#[inline(always)]
fn step_rows(
    length: usize,
    terms: &[(u32, Real)],
    prices: &mut [Price],
    ahead: &[Real],
    slope: &mut [Real],
    blend: Blend,
) {
    for (terms, price) in terms.chunks_exact(length).zip(prices) {
        let excess = terms.iter().fold(-price.limit, |sum, &(var, factor)| sum + factor * ahead[var as usize]);
        let stepped = clamp(price.now + price.step * excess, price.least, price.most);
        price.now = blend.of(stepped, price.now, price.anchor);
        if length <= SHORT || price.now != 0.0 {
            terms.iter().for_each(|&(var, factor)| slope[var as usize] += factor * price.now);
        }
    }
}

/// Two instructions, where the standard one first checks its limits.
#[inline(always)]
fn clamp(value: Real, least: Real, most: Real) -> Real {
    let value = if value > least { value } else { least };
    if value < most { value } else { most }
}
