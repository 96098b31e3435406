//! The parts of a plot in SVG: axes, marks, and a frame whose margins fit its labels and its legend.

use maud::{Markup, html};

/// Of the area inside the axes, whose top left corner is the origin.
pub const WIDTH: f64 = 560.0;
pub const HEIGHT: f64 = 320.0;

/// The height of a line of text, and a generous width for one of its characters.
pub const LINE: f64 = 20.0;
const CHARACTER: f64 = 7.6;

/// A longer name loses its middle. Its end is often a swept value.
const MAX_LABEL_CHARS: usize = 64;

/// Okabe and Ito's colours, which stay apart for colour-blind readers. Shapes tell them apart in grey.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"];
const SHAPES: [&str; 6] = [
    "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "m-3.5-3.5h7v7h-7z",
    "m0-5l5 5l-5 5l-5-5z",
    "m0-4.5l4.5 8h-9z",
    "m0 4.5l4.5-8h-9z",
    "m-1.5-4.5h3v3h3v3h-3v3h-3v-3h-3v-3h3z",
];

/// Values that spread more widely get a logarithmic axis, so that one outlier does not crowd the rest.
const MAX_LINEAR_SPREAD: f64 = 4.0;
const MAX_TICKS: usize = 9;

/// The share of an axis that is left free beyond the outermost values.
const MARGIN: f64 = 0.05;

/// Maps values to positions, and knows where its labels go.
pub struct Axis {
    is_logarithmic: bool,
    /// The values at its ends, as logarithms if it is so.
    ends: (f64, f64),
    from: f64,
    to: f64,
}

impl Axis {
    pub fn across(values: impl IntoIterator<Item = f64>) -> Self {
        Self::new(values, 0.0, WIDTH)
    }

    pub fn upward(values: impl IntoIterator<Item = f64>) -> Self {
        Self::new(values, HEIGHT, 0.0)
    }

    fn new(values: impl IntoIterator<Item = f64>, from: f64, to: f64) -> Self {
        let bounds = values.into_iter().map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = bounds.unwrap_or((1.0, 1.0));
        let is_logarithmic = low > 0.0 && high > MAX_LINEAR_SPREAD * low;
        let (low, high) = if is_logarithmic { (low.log10(), high.log10()) } else { (low, high) };
        // Values that are all alike still need room.
        let margin = MARGIN * (high - low).max(0.05 * high);
        Self { is_logarithmic, ends: (low - margin, high + margin), from, to }
    }

    pub fn place(&self, value: f64) -> f64 {
        let (value, (low, high)) = (if self.is_logarithmic { value.log10() } else { value }, self.ends);
        (self.from + (value - low) / (high - low) * (self.to - self.from)).round()
    }

    /// Round values between the ends, as many as fit.
    fn ticks(&self) -> Vec<f64> {
        let (low, high) = self.ends;
        let multiples = |low: f64, high: f64| (low.ceil() as i32..=high.floor() as i32).map(f64::from);
        if self.is_logarithmic {
            let in_each_decade = |factors: &[f64]| -> Vec<f64> {
                let all = multiples(low - 1.0, high)
                    .flat_map(|power| factors.iter().map(move |factor| factor * 10f64.powf(power)));
                all.filter(|tick| (low..=high).contains(&tick.log10())).collect()
            };
            let choices = [&[1.0, 1.5, 2.0, 3.0, 5.0, 7.0][..], &[1.0, 2.0, 5.0]].map(in_each_decade);
            return choices
                .into_iter()
                .find(|ticks| ticks.len() <= MAX_TICKS)
                .unwrap_or_else(|| in_each_decade(&[1.0]));
        }
        let rough = (high - low) / MAX_TICKS as f64;
        let unit = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].iter().map(|factor| factor * unit).find(|&step| step >= rough).unwrap_or(10.0 * unit);
        multiples(low / step, high / step).map(|count| count * step).collect()
    }

    /// Each tick's position and label, which is without the error that multiplying by a step leaves.
    pub fn labels(&self) -> Vec<(f64, String)> {
        self.ticks().into_iter().map(|tick| (self.place(tick), ((tick * 1e9).round() / 1e9).to_string())).collect()
    }
}

/// A plot, less its frame.
#[derive(Default)]
pub struct Canvas {
    pub title: String,
    pub height: f64,
    /// Positions and labels. Each has a grid line, but for those on the left of an axis that has no title.
    pub below: Vec<(f64, String)>,
    pub left: Vec<(f64, String)>,
    pub below_title: String,
    pub left_title: String,
    /// Each series' number and name.
    pub legend: Vec<(usize, String)>,
}

fn label(name: &str) -> String {
    // XML has no way to write most control characters.
    let mut characters: Vec<char> = crate::table::printable(name).chars().collect();
    if characters.len() > MAX_LABEL_CHARS {
        characters.splice(MAX_LABEL_CHARS / 3..characters.len() - MAX_LABEL_CHARS * 2 / 3, ['…']);
    }
    characters.into_iter().collect()
}

fn widest<'a>(names: impl Iterator<Item = &'a String>) -> f64 {
    (names.map(|name| label(name).chars().count()).max().unwrap_or(0) as f64 * CHARACTER).ceil()
}

pub fn colour(series: usize) -> &'static str {
    COLOURS[series % COLOURS.len()]
}

/// Draws the series' mark at each point.
pub fn marks(series: usize, points: impl IntoIterator<Item = (f64, f64)>, opacity: f64) -> Markup {
    let mut points: Vec<(i64, i64)> = points.into_iter().map(|(x, y)| (x as i64, y as i64)).collect();
    points.sort_unstable();
    points.dedup();
    html! {
        path fill=(colour(series)) fill-opacity=(opacity)
            d={ @for (x, y) in points { "M" (x) " " (y) (SHAPES[series % SHAPES.len()]) } } {}
    }
}

impl Canvas {
    /// A complete SVG file.
    pub fn draw(&self, content: Markup) -> Markup {
        let (height, has_scale) = (self.height, !self.left_title.is_empty());
        let left = widest(self.left.iter().map(|(_, name)| name)) + if has_scale { 44.0 } else { 20.0 };
        let top = 44.0;
        let right = (WIDTH + 50.0 + widest(self.legend.iter().map(|(_, name)| name)))
            .max(1.2 * widest([&self.title].into_iter()));
        let bottom = (height + 48.0).max(LINE * (self.legend.len() + 1) as f64);
        // Text that would touch its neighbour or leave the plot is set smaller.
        let size = |room: f64, width: f64| (13.0 * room / (width + 4.0)).min(13.0).floor();
        let below_size = size(WIDTH / self.below.len().max(1) as f64, widest(self.below.iter().map(|(_, name)| name)));
        let left_size = size(height + 2.0 * top, widest([&self.left_title].into_iter()));
        html! {
            svg xmlns="http://www.w3.org/2000/svg" viewBox=(format!("{} {} {} {}", -left, -top, left + right, top + bottom))
                width=(left + right) height=(top + bottom) role="img" font-family="sans-serif" font-size="13" {
                title { (label(&self.title)) }
                rect x=(-left) y=(-top) width=(left + right) height=(top + bottom) fill="white" {}
                text y="-20" font-size="15" font-weight="bold" { (label(&self.title)) }
                @for (x, name) in &self.below {
                    path d={ "M" (x) " 0V" (height) } stroke="#ddd" {}
                    text x=(x) y=(height + 18.0) text-anchor="middle" font-size=(below_size) { (label(name)) }
                }
                @for (y, name) in &self.left {
                    @if has_scale { path d={ "M0 " (y) "H" (WIDTH) } stroke="#ddd" {} }
                    text x="-10" y=(y + 4.0) text-anchor="end" { (label(name)) }
                }
                text x=(WIDTH / 2.0) y=(height + 38.0) text-anchor="middle" { (label(&self.below_title)) }
                text transform={ "translate(" (18.0 - left) " " (height / 2.0) ") rotate(-90)" }
                    text-anchor="middle" font-size=(left_size) {
                    (label(&self.left_title))
                }
                rect width=(WIDTH) height=(height) fill="none" stroke="#999" {}
                (content)
                @for (line, (series, name)) in self.legend.iter().enumerate() {
                    @let y = LINE * (line as f64 + 0.5);
                    (marks(*series, [(WIDTH + 26.0, y)], 1.0))
                    text.legend x=(WIDTH + 38.0) y=(y + 4.0) { (label(name)) }
                }
            }
        }
    }
}
