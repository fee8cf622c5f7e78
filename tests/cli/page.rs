//! `report.html` in headless Chromium, with a device and labels that try to be markup.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Bench, POCL, lacks_program};

const HOSTILE: &str = "=<img src=x onerror=alert(1)></td><script>a()</script>|[x](y)\x1b[2J&amp;";

/// Looks at the page from the inside, and leaves what it finds as the document's only text.
const PROBE: &str = r#"<script>addEventListener("load", () => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const heading = all("th").find((th) => th.textContent === "threads");
  const sorted = () => {
    heading.querySelector("button").click();
    return all("tbody tr", heading.closest("table")).map((row) => row.cells[heading.cellIndex].textContent);
  };
  const fold = Math.max(...all("section:first-child :is(.finding, img)").map((e) => e.getBoundingClientRect().bottom));
  const cut = all("section:first-child .wide").filter((e) => e.scrollWidth > e.clientWidth).length;
  document.documentElement.textContent = encodeURIComponent(JSON.stringify({
    fold, cut,
    sections: all("h2").map((h2) => h2.textContent),
    title: document.querySelector("h1").textContent,
    text: (all("details").forEach((folded) => folded.open = true), document.body.innerText),
    scripts: all("script").length,
    charts: all("img").length,
    broken: all("img").filter((img) => !img.naturalWidth).length,
    outside: all("[src], [href]").filter((e) => !/^(data:|#)/.test(e.getAttribute("src") ?? e.getAttribute("href"))).length,
    overflow: Math.max(0, document.body.scrollWidth - document.body.clientWidth),
    sorted: [sorted(), sorted()],
  }));
});</script>"#;

fn open(bench: &Bench, page: &str) -> Value {
    open_in(bench, page, "390,800")
}

/// Opens a copy of the page that has no other file beside it, in a window of this size.
fn open_in(bench: &Bench, page: &str, size: &str) -> Value {
    fs::write(bench.path("probed.html"), bench.read(page) + PROBE).unwrap();
    let mut chromium = bench.program("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        &format!("--window-size={size}"),
    ]);
    chromium.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    chromium.arg(format!("--user-data-dir={}", bench.path("profile").display()));
    chromium.arg("--dump-dom").arg(format!("file://{}", bench.path("probed.html").display()));
    let output = chromium.output().unwrap();
    let document = String::from_utf8(output.stdout).unwrap();
    let found = document.split_once("%7B").and_then(|(_, rest)| rest.split_once("</html>"));
    let mut pieces = found.unwrap_or_else(|| panic!("the probe failed: {document}")).0.split('%');
    let mut bytes = format!("{{{}", pieces.next().unwrap()).into_bytes();
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(piece[2..].bytes());
    }
    let page: Value = serde_json::from_slice(&bytes).unwrap();
    assert!(page["charts"].as_u64().unwrap() > 0);
    // The page's own script and the probe; nothing fetched, broken or wider than the window.
    assert_eq!(["scripts", "broken", "outside", "overflow"].map(|key| &page[key]), [2, 0, 0, 0]);
    page
}

#[track_caller]
fn assert_shows(page: &Value, text: &str) {
    let all = page["text"].as_str().unwrap();
    assert!(all.contains(text), "no {text:?} in\n{all}");
}

#[test]
fn the_pages_of_a_run_and_a_comparison_keep_text_as_text() {
    let hex: String = HOSTILE.bytes().map(|byte| format!("{byte:02x}")).collect();
    let rules = format!("device-name hex={hex}; segv call=clEnqueueNDRangeKernel threads=11");
    let bench = Bench::on(POCL).layer(&rules);
    let sweep = "--threads 2,10,11 --mem 16KiB --queue private --cycles 20";
    let finished = bench.sweep(&format!("{sweep} --title '</title><b>&'")).exits(1);
    bench.assert_fired("segv");
    let shown = HOSTILE.replace('\x1b', "\u{fffd}");
    assert!(!finished.stdout.contains('\x1b') && !finished.stderr.contains('\x1b'));
    assert_eq!(bench.results()[0]["device"], format!("'{shown}"));
    assert!(bench.read("run/findings.md").contains(r"\<script\>a()\</script\>\|\[x\](y)"));

    if lacks_program("chromium") {
        return;
    }
    let page = open(&bench, "run/report.html");
    assert_eq!(page["title"], "</title><b>&");
    let mut sections = page["sections"].as_array().unwrap().clone();
    sections.retain(|section| section != "Remarks");
    assert_eq!(sections, ["Findings", "Charts", "More charts", "Configs", "Machine"]);
    assert_eq!(page["sorted"], json!([["2", "10", "11"], ["11", "10", "2"]]));
    assert_shows(&page, &shown);
    assert_shows(&page, "first failure: 11 threads x 16 KiB, crash (SIGSEGV)");
    assert_shows(&page, "clstress --device 0 --threads 11 --mem 16KiB");

    let labels = "--label 'pocl=../<i>' --label 'pocl#2=@SUM(1)'";
    bench
        .clstress(&format!("compare run run/results.csv --out out --size 640x400 {labels}"))
        .exits(0);
    let page = open(&bench, "out/report.html");
    assert_eq!(page["sections"][0], "Comparison");
    assert_shows(&page, "@SUM(1) against ../<i> is inconclusive");
    assert_eq!(bench.csv("out/comparison.csv")[0]["target"], "'@SUM(1)");
    assert!(bench.read("out/charts/ratio.svg").contains(r#"width="640" height="400""#));
}

#[test]
fn the_first_screen_of_four_drivers_has_the_summary_and_a_chart() {
    if lacks_program("chromium") {
        return;
    }
    let bench = Bench::on(POCL);
    let runs = format!("{}/results/reference", env!("CARGO_MANIFEST_DIR"));
    bench.clstress(&format!("compare '{runs}' --out out")).exits(0);
    let page = open_in(&bench, "out/report.html", "1000,900");
    assert!(page["fold"].as_f64().unwrap() <= 900.0, "{}", page["fold"]);
    assert_eq!(page["cut"], 0);
}

#[test]
fn a_check_has_its_card_on_the_page_and_in_junit() {
    let bench = Bench::on(POCL).layer("error code=-9999 call=clEnqueueNDRangeKernel threads=2");
    let check = "check --scenario cycle,context-churn --threads 1,2 --queue private --cycles 3";
    let cell = "error at 2 threads, 5 of 5";
    bench.sweep(&format!("{check} --junit ci/card.xml")).exits(1).says(cell);
    bench.assert_fired("error");
    if !lacks_program("chromium") {
        let page = open(&bench, "run/report.html");
        let sections = page["sections"].as_array().unwrap();
        assert_eq!(sections[..3], ["Findings", "Failures", "Health card"]);
        assert_shows(&page, &format!("cycle\tspec\t{cell}"));
    }
    assert!(bench.read("run/charts/health.svg").contains(cell));

    let xml = bench.read("ci/card.xml");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let case = junit.descendants().find(|node| node.attribute("name") == Some("cycle")).unwrap();
    assert_eq!(case.first_element_child().unwrap().attribute("type"), Some("error"));
    assert!(case.attribute("time").unwrap().parse::<f64>().unwrap() > 0.0);
}
