//! The report, the tables and the view of an allocation.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::{Folder, failure, path, stdout};
use crate::{column, looping, results, suite};

/// What `script`, an expression, gives in the loaded page.
pub fn in_browser(page: &Path, script: &str) -> String {
    let probe = page.with_file_name("probe.html");
    let html = fs::read_to_string(page).unwrap();
    fs::write(&probe, format!("{html}<script>document.body.textContent = 'BEGIN' + ({script}) + 'END'</script>"))
        .unwrap();
    let mut browser = Command::new("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]);
    browser.args(["--disable-component-update", "--disable-sync", "--dump-dom"]);
    // Chromium does not start as root with its sandbox on.
    if stdout(Command::new("id").arg("-u")).trim() == "0" {
        browser.arg("--no-sandbox");
    }
    let dom = stdout(browser.arg(format!("--user-data-dir={}", page.with_file_name("profile").display())).arg(probe));
    dom.split_once("<body>BEGIN").and_then(|(_, rest)| rest.split_once("END")).expect(&dom).0.into()
}

#[test]
fn the_report_sorts_filters_and_keeps_names_as_text() {
    let name = "=</script><img id=planted>,\"x\"";
    let config = "[[config]]\nname = 'llc'\ncompiler = 'llc'\n[[config]]\nname = 'a configuration with a long name'\n\
        sweep = { regs = [8, 'all'] }";
    let suite = suite(&[("suite.toml", &(looping("b", 100_000) + &looping(name, 9000) + config))]);
    stdout(&mut suite.eggress("batch . --out out --core none"));

    let mut csv = csv::Reader::from_path(suite.at("out/results.csv")).unwrap();
    let folder = csv.headers().unwrap().iter().position(|heading| heading == "folder").unwrap();
    let last = csv.records().last().unwrap().unwrap();
    assert_eq!((&last[1], &last[folder]), (&format!("'{name}")[..], column(&results(&suite, "out"), "folder")[5]));

    let script = "(() => {
        const heading = [...document.querySelectorAll('table')[1].tHead.rows[0].cells].at(-3);
        const first = () => (heading.click(), heading.closest('table').tBodies[0].rows[0].cells[0].textContent[0]);
        const saved = [...document.querySelectorAll('a[download]')].filter(link => link.href.startsWith('blob:'));
        const filter = document.querySelector('#functions input'), rows = document.querySelector('#functions tbody').rows;
        const found = text => (filter.value = text, filter.oninput(), rows.length);
        const menu = document.querySelector('#why select');
        const compared = (menu.value = 1, menu.onchange(), document.querySelector('#why output b').textContent[0]);
        const inside = (part, whole) => part.left >= whole.left && part.right <= whole.right && part.bottom <= whole.bottom;
        const fits = text => inside(text.getBoundingClientRect(), text.closest('svg').getBoundingClientRect());
        document.querySelectorAll('details').forEach(details => details.open = true);
        const legends = new Set([...document.querySelectorAll('.legend')].map(text => text.textContent));
        return [heading.textContent, first(), first(), saved.length, found(''), found('SPIN regs=8'), compared,
            [...document.querySelectorAll('svg text')].every(fits), legends.has('a configuration with a long name regs=all'),
            !document.getElementById('planted')];
    })()";
    assert_eq!(in_browser(&suite.at("out/report.html"), script), "instructions,=,b,13,12,2,=,true,true,true");
}

#[test]
fn old_bounds_prove_nothing_and_a_newer_schema_is_refused() {
    let folder = Folder::with(&[("new.json", r#"{"schema": 1000}"#)]);
    let table = stdout(folder.eggress("merge --out out").arg(path("tests/stored/results/merged.json")));
    assert!(!table.contains('%') && table.contains("restricted models"), "{table}");
    let csv = folder.read("out/results.csv");
    assert!(csv.contains(",restricted,") && !csv.contains(",optimal,"), "{csv}");
    assert!(stdout(&mut folder.eggress("diff out")).contains("(the program)"));
    assert!(failure(&mut folder.eggress("merge new.json --out out")).1.contains("it has schema 1000"));
}

#[test]
fn the_allocation_view_follows_a_value_through_its_spill() {
    let source = r#"machine @"<b id=planted>" after(alloc) {
        values(4)
        $0 = slot spill
        %0:a0 fixed(a0) = receive
        moves $0 <- a0
        %1:a0 fixed(a0) = call @g clobbers(caller_saved)
        moves a1 <- $0
        %2:a0 = select %0:a1, zero, %0:a1, %1:a0 tied(0), blt
        j ^1(%2)
    ^1(%3):
        ret %3:a0 fixed(a0)
    }"#;
    let suite = suite(&[("view.eir", source)]);
    stdout(&mut suite.eggress("compile view.eir --emit html -o view.html"));
    let script = "[[...document.querySelectorAll('rect title')].map(title => title.textContent).sort().join('; '),
        ...['svg .spill', 'svg .reload', 'svg .tie', '#planted'].map(kind => document.querySelectorAll(kind).length)]";
    let stays = "%0 in $0; %0 in a0; %0 in a1; %1 in a0; %2 in a0; %3 in a0";
    assert_eq!(in_browser(&suite.at("view.html"), script), format!("{stays},1,1,1,0"));
}
