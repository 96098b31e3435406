//! The frame and the style that eggress's pages share.

use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str = r#"
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem; overflow-wrap: anywhere } p { max-width: 57rem }
.scroll { overflow: auto; max-height: 32rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: left; white-space: nowrap; max-width: 44rem; overflow: hidden; text-overflow: ellipsis }
th { white-space: normal; position: sticky; top: 0; background: #e9edf1 } tbody tr:nth-child(even) { background: #f6f7f8 }
th button { all: unset; cursor: pointer } th button:focus-visible { outline: auto } .number { text-align: right }
th[aria-sort=ascending]::after { content: " \25b2" } th[aria-sort=descending]::after { content: " \25bc" }
figure { margin: 1.5rem 0 } figure svg { max-width: 100%; height: auto } figcaption { font-size: .85rem } summary { cursor: pointer }
dl { display: grid; grid-template-columns: max-content auto; gap: .2rem 1rem } dt { font-weight: 600 } dd { margin: 0; overflow-wrap: anywhere }
h3 { font-size: 1rem; margin: 1.5rem 0 .3rem; overflow-wrap: anywhere } input, select { font: inherit; max-width: 100% } label { margin-right: 1rem }
pre { font: 12px/1.4 ui-monospace, monospace; margin: .3rem 0; overflow-x: auto } .source span { color: #666 }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: .6rem } .pair pre { background: #f6f7f8; padding: .5rem }
.spill { color: #c1272d } .reload { color: #b35c00 } .copy { color: #0a62a8 } .stack { color: #8326b3 }
"#;

pub fn page(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { h1 { (title) } (body) }
        }
    }
}

/// The first row holds the headings. The first `names` columns are text, and the others numbers.
pub fn table(rows: &[Vec<String>], names: usize) -> Markup {
    html! {
        div.scroll { table {
            thead { tr { @for (column, heading) in rows[0].iter().enumerate() {
                th.number[column >= names] { button { (heading) } }
            } } }
            tbody { @for row in &rows[1..] { tr { @for (column, cell) in row.iter().enumerate() {
                @if column < names { td { (cell) } } @else { td.number { (cell) } }
            } } } }
        } }
    }
}
