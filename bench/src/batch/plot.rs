//! The report's plots, each a complete SVG file.

use maud::{Markup, html};

use super::results::{Function, Results};
use super::summary::{Metric, allocated, optimal_share};

const WIDTH: f64 = 920.0;
const LEFT: f64 = 150.0;
/// The legend lies right of this.
const RIGHT: f64 = 720.0;
const TOP: f64 = 44.0;
const LINE: f64 = 20.0;

/// Longer names are cut to fit the margins; the tables have them whole.
const MAX_LABEL_CHARS: usize = 22;

/// Okabe and Ito's colours, which stay apart for colour-blind readers. Shapes tell them apart in grey.
const COLOURS: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"];
const SHAPES: [&str; 4] =
    ["m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z", "m0-5l5 5l-5 5l-5-5z", "m0-4.5l4.5 8h-9z"];

/// Ratios that spread more widely get a logarithmic axis, so that one outlier does not crowd the rest.
const MAX_LINEAR_SPREAD: f64 = 3.0;

/// The sizes, in instructions, between which functions are grouped.
const SIZE_CLASSES: [(u64, u64); 5] = [(0, 100), (101, 300), (301, 1000), (1001, 3000), (3001, u64::MAX)];

/// Maps values to positions, and knows where its labels go.
struct Axis {
    logarithmic: bool,
    ticks: Vec<f64>,
    from: f64,
    to: f64,
}

impl Axis {
    fn linear(low: f64, high: f64, from: f64, to: f64) -> Self {
        let rough = (high - low).max(0.01) / 6.0;
        let unit = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].iter().map(|factor| factor * unit).find(|&step| step >= rough).unwrap_or(10.0 * unit);
        let first = (low / step).floor() as i64;
        let ticks = (first..=((high / step).ceil() as i64).max(first + 1)).map(|count| count as f64 * step).collect();
        Self { logarithmic: false, ticks, from, to }
    }

    fn logarithmic(base: f64, values: impl Iterator<Item = f64>, from: f64, to: f64) -> Self {
        let (low, high) = bounds(values);
        let first = low.log(base).floor() as i32;
        let ticks = (first..=(high.log(base).ceil() as i32).max(first + 1)).map(|power| base.powi(power)).collect();
        Self { logarithmic: true, ticks, from, to }
    }

    fn place(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.logarithmic { value.ln() } else { value };
        let (low, high) = (scale(self.ticks[0]), scale(self.ticks[self.ticks.len() - 1]));
        (self.from + (scale(value) - low) / (high - low) * (self.to - self.from)).round()
    }

    /// Upright grid lines down to `bottom`, with the labels and the title below.
    fn across(&self, bottom: f64, title: &str) -> Markup {
        html! {
            @for &tick in &self.ticks {
                path d={ "M" (self.place(tick)) " " (TOP) "V" (bottom) } stroke="#ddd" {}
                text x=(self.place(tick)) y=(bottom + 16.0) text-anchor="middle" { (tick_label(tick)) }
            }
            text x=((LEFT + RIGHT) / 2.0) y=(bottom + 36.0) text-anchor="middle" { (title) }
        }
    }
}

fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((1.0, 1.0))
}

/// Without the error that multiplying by a step leaves in the last digits.
fn tick_label(tick: f64) -> f64 {
    (tick * 1e9).round() / 1e9
}

fn short(label: &str) -> String {
    let cut = label.chars().count() > MAX_LABEL_CHARS;
    // XML has no way to write most control characters.
    let kept = label.chars().take(MAX_LABEL_CHARS).map(|c| if c.is_control() { '\u{fffd}' } else { c });
    kept.chain(cut.then_some('…')).collect()
}

/// Draws the series' mark at each point.
fn marks(series: usize, points: impl IntoIterator<Item = (f64, f64)>, opacity: f64) -> Markup {
    let mut points: Vec<(i64, i64)> = points.into_iter().map(|(x, y)| (x as i64, y as i64)).collect();
    points.sort_unstable();
    points.dedup();
    html! {
        path fill=(COLOURS[series % COLOURS.len()]) fill-opacity=(opacity)
            d={ @for (x, y) in points { "M" (x) " " (y) (SHAPES[series % SHAPES.len()]) } } {}
    }
}

fn figure(title: &str, results: &Results, series: &[usize], bottom: f64, content: Markup) -> Markup {
    let height = (bottom + 48.0).max(TOP + LINE * (series.len() + 1) as f64);
    html! {
        svg xmlns="http://www.w3.org/2000/svg" viewBox={ "0 0 " (WIDTH) " " (height) } width=(WIDTH) role="img"
            font-family="sans-serif" font-size="13" {
            title { (title) }
            rect width="100%" height="100%" fill="white" {}
            text x=(LEFT) y="24" font-size="15" font-weight="bold" { (title) }
            (content)
            @for (line, &config) in series.iter().enumerate() {
                @let y = TOP + LINE * (line as f64 + 0.5);
                (marks(config, [(RIGHT + 26.0, y)], 1.0))
                text x=(RIGHT + 38.0) y=(y + 4.0) { (short(&results.configs[config].name)) }
            }
        }
    }
}

/// One line for each label, with a mark for each configuration that has a value there.
struct Dots<V> {
    labels: Vec<String>,
    series: Vec<usize>,
    /// Takes a line and a configuration.
    value: V,
}

impl<V: Fn(usize, usize) -> Option<f64>> Dots<V> {
    /// The axis includes `anchors`, and the last of them gets a darker line.
    fn draw(&self, results: &Results, title: &str, unit: &str, anchors: &[f64]) -> Markup {
        let points = |config| (0..self.labels.len()).filter_map(move |line| Some((line, (self.value)(line, config)?)));
        let values = self.series.iter().flat_map(|&config| points(config)).map(|(_, value)| value);
        let axis = match bounds(values.chain(anchors.iter().copied())) {
            (low, high) if low > 0.0 && high > MAX_LINEAR_SPREAD * low => {
                Axis::logarithmic(2.0, [low, high].into_iter(), LEFT, RIGHT)
            }
            (low, high) => Axis::linear(low, high, LEFT, RIGHT),
        };
        // Marks step down within a line, so that equal values do not hide each other.
        let pitch = LINE + 2.0 * self.series.len() as f64;
        let middle = |line: usize| TOP + pitch * (line as f64 + 0.5);
        let bottom = TOP + pitch * self.labels.len() as f64;
        let content = html! {
            @for (line, label) in self.labels.iter().enumerate() {
                @if line % 2 == 0 {
                    rect x=(LEFT) y=(middle(line) - pitch / 2.0) width=(RIGHT - LEFT) height=(pitch) fill="#f5f5f5" {}
                }
                text x=(LEFT - 10.0) y=(middle(line) + 4.0) text-anchor="end" { (short(label)) }
            }
            (axis.across(bottom, unit))
            @if let Some(&anchor) = anchors.last() {
                path d={ "M" (axis.place(anchor)) " " (TOP) "V" (bottom) } stroke="#555" {}
            }
            @for (rank, &config) in self.series.iter().enumerate() {
                @let shift = 3.0 * (rank as f64 - (self.series.len() - 1) as f64 / 2.0);
                (marks(config, points(config).map(|(line, value)| (axis.place(value), middle(line) + shift)), 0.9))
            }
        };
        figure(title, results, &self.series, bottom, content)
    }
}

pub fn ratios(results: &Results, metric: &Metric) -> Markup {
    let programs: Vec<_> = results.by_program().collect();
    let dots = Dots {
        labels: results.programs.iter().cloned().chain(["geomean".into()]).collect(),
        series: (0..results.configs.len()).filter(|&config| results.configs[config].name != results.baseline).collect(),
        value: |line: usize, config: usize| match programs.get(line) {
            Some((rows, baseline)) => metric.ratio(&rows[config], baseline),
            None => metric.geomean(results, config),
        },
    };
    let title = format!("Ratio to {}: {}", short(&results.baseline), metric.name);
    dots.draw(results, &title, "lower is better", &[1.0])
}

fn number(function: &Function, key: &str) -> Option<f64> {
    function.allocation.get(key)?.as_f64()
}

/// The configurations in which the solver ran.
fn solving(results: &Results) -> Vec<usize> {
    let solves = |&config: &usize| allocated(results, config).any(|f| f.allocation_text("status") != "greedy");
    (0..results.configs.len()).filter(solves).collect()
}

pub fn optimality(results: &Results) -> Markup {
    let label = |(low, high)| if high == u64::MAX { format!("{low} and more") } else { format!("{low} to {high}") };
    let dots = Dots {
        labels: SIZE_CLASSES.map(label).to_vec(),
        series: solving(results),
        value: |line: usize, config| {
            let (low, high) = SIZE_CLASSES[line];
            let within =
                |f: &&Function| number(f, "instructions").is_some_and(|size| (low..=high).contains(&(size as u64)));
            optimal_share(allocated(results, config).filter(within)).map(|share| 100.0 * share)
        },
    };
    dots.draw(results, "Proved optimal, by instructions in the function", "percent of functions", &[0.0, 100.0])
}

pub fn solve_times(results: &Results) -> Markup {
    const BOTTOM: f64 = 380.0;
    let series = solving(results);
    let points = |config| {
        let point = |function| number(function, "instructions").zip(number(function, "seconds"));
        allocated(results, config).filter_map(point).filter(|&(size, seconds)| size > 0.0 && seconds > 0.0)
    };
    let all = || series.iter().flat_map(|&config| points(config));
    let sizes = Axis::logarithmic(10.0, all().map(|(size, _)| size), LEFT, RIGHT);
    let times = Axis::logarithmic(10.0, all().map(|(_, seconds)| seconds), BOTTOM, TOP);
    let content = html! {
        (sizes.across(BOTTOM, "instructions in the function"))
        @for &tick in &times.ticks {
            path d={ "M" (LEFT) " " (times.place(tick)) "H" (RIGHT) } stroke="#ddd" {}
            text x=(LEFT - 10.0) y=(times.place(tick) + 4.0) text-anchor="end" { (tick_label(tick)) " s" }
        }
        @for &config in &series {
            (marks(config, points(config).map(|(size, seconds)| (sizes.place(size), times.place(seconds))), 0.55))
        }
    };
    figure("Time to compile a function, against its size", results, &series, BOTTOM, content)
}
