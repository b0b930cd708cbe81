//! The job report of real jobs. The verdict's logic is tested beside it, on journals that are written by hand.

use serde_json::{Value, json};

use crate::support::{Sandbox, wait_until};

const JOB: &str = "$(cd state/mrkit; echo job-*)";

fn report(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.ok(&format!("mr-jobtracker report {JOB} --json"))).unwrap()
}

fn each(list: &Value, member: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[member].clone()).collect()
}

#[test]
fn the_summary_has_the_reports_verdict_and_a_sleeping_mapper_is_measured() {
    let sandbox = Sandbox::with_numbers(100);
    let closing = sandbox.ok("mr-jobtracker run in -o out --partitions 3 --mapper 'sleep 1; cat' 2>&1 | tail -1");
    let report = report(&sandbox);
    assert_eq!(report["verdict"], closing.trim_end());
    assert!(sandbox.ok(&format!("mr-jobtracker wait {JOB} --json")).contains(closing.trim_end()));
    let usage = &report["attempts"][0]["usage"];
    assert!(
        usage["waited_for"]["mapper"].as_f64() > Some(0.5) && usage["command_cpu"].as_f64() < Some(0.25),
        "{usage}"
    );
    let records = each(&report["partitions"], "records");
    assert_eq!(each(&report["partitions"], "number"), json!([0, 1, 2]));
    assert_eq!(records.as_array().unwrap().iter().filter_map(Value::as_u64).sum::<u64>(), 100);
}

#[test]
fn extra_merges_and_a_commands_cpu_are_measured() {
    let sandbox = Sandbox::with_numbers(200_000);
    let reducer = "'awk \"BEGIN { while (i++ < 3e6); }\"; cat'";
    sandbox.job(&format!("in -o out -S 64K --slots 1 --split-size 100K --reducer {reducer}"));
    let report = report(&sandbox);
    let usage = &report["attempts"].as_array().unwrap().last().unwrap()["usage"];
    assert!(["extra_merges", "merging", "command_cpu"].iter().all(|name| usage[name].as_f64() > Some(0.0)), "{usage}");
}

#[test]
fn a_job_has_a_report_while_it_runs_and_when_killed_and_resumed() {
    let sandbox = Sandbox::with_numbers(3);
    let check = |state: &str, outcomes: Value| {
        let report = report(&sandbox);
        assert_eq!((&report["state"], each(&report["attempts"], "outcome")), (&state.into(), outcomes));
        let page = sandbox.ok(&format!("mr-jobtracker report {JOB} -o page.html; cat page.html"));
        assert!(page.contains(&format!("{state}</title>")) && page.ends_with("</html>\n"));
        page
    };
    let mapper = "'[ $MR_ATTEMPT = 2 ] || { touch $HERE/began; sleep 100; }; cat'";
    let mut job =
        sandbox.start(&format!("mr-jobtracker run -q in -o out --map-only --env HERE=$PWD --mapper {mapper}"));
    wait_until(|| sandbox.path("began").exists());
    check("running", json!(["running"]));
    sandbox.ok(&format!("mr-jobtracker kill {JOB}"));
    job.wait().unwrap();
    check("killed", json!(["stopped"]));
    sandbox.ok(&format!("mr-jobtracker resume -q {JOB}"));
    let page = check("succeeded", json!(["stopped", "succeeded"]));
    assert!(page.contains(" in 2 runs") && page.contains("bar retry") && page.contains("partition 0: 3 records"));
    sandbox.fails(&format!("mr-jobtracker report {JOB} -o absent/page.html"), 2, &["absent/page.html", "No such"]);
}

#[test]
fn a_failure_can_be_replayed_and_shows_no_secret() {
    let sandbox = Sandbox::with_numbers(3);
    sandbox.ok("mv in hunter2.in; mr-jobtracker run hunter2.in -o hunter2.out --env KEY=hunter2 --attempts 2 \
        --mapper 'cat; seq 9999 >&2; echo $KEY >&2; exit 7 # hunter2' 2> /dev/null || :");
    let failure = &report(&sandbox)["failures"][0];
    let text = |member: &str| failure[member].as_str().unwrap();
    assert_eq!((text("attempt"), &failure["failed_attempts"]), ("map-00000.2", &2.into()));
    assert!(text("stderr").starts_with("...") && text("stderr").ends_with("\n9999\n$KEY\n"), "{failure}");
    assert!(text("why").contains("status 7") && text("input").contains("/$KEY.in"), "{failure}");
    sandbox.same(&format!("{} --print-input", text("replay")), "cat hunter2.in");
    assert!(!sandbox.ok(&format!("mr-jobtracker report {JOB}; mr-jobtracker report {JOB} --json")).contains("hunter2"));
}

/// Loads the report in a frame, and replaces itself with what the browser made of that, as percent-encoded JSON.
const PROBE: &str = r#"<iframe src="report.html" width="900" height="700"></iframe><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  const isVisible = bar => bar.getBoundingClientRect().width >= 0.5 && bar.getBoundingClientRect().height >= 1;
  document.body.textContent = encodeURIComponent(JSON.stringify({
    text: Object.fromEntries(all("[id]").map(element => [element.id, element.textContent])),
    foreign: all("script, img, a, link, iframe, [src], [href], [onerror]").length,
    bars: all(".bar").filter(isVisible).map(bar => bar.classList[1]).sort(),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    background: frames[0].getComputedStyle(page.body).backgroundColor,
  }));
};
</script>"#;

fn rendered(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.write("probe.html", PROBE);
    let dom = sandbox.ok(&format!(
        "HOME=$PWD timeout 120 chromium --headless --no-sandbox --disable-background-networking \
         --user-data-dir=profile --allow-file-access-from-files {flags} --dump-dom file://$PWD/probe.html"
    ));
    let body = dom.split_once("<body>").unwrap().1.split_once("</body>").unwrap().0;
    serde_json::from_str(&percent_encoding::percent_decode_str(body).decode_utf8_lossy()).expect(&dom)
}

#[test]
#[ignore = "needs chromium"]
fn a_browser_shows_the_attempts_and_takes_hostile_text_for_text() {
    const MARKUP: &str = "\"'><img src=x onerror=alert(1)><script>alert(2)&amp;<!--";
    let sandbox = Sandbox::new();
    sandbox.write(&format!("in/{MARKUP}"), "1\n2\n");
    sandbox.write("markup", MARKUP);
    sandbox.write(
        "mapper",
        r"cat; echo reporter:counter:$(cat markup),$(cat markup),5 >&2
          [ $MR_TASK_ID.$MR_ATTEMPT = map-00000.1 ] || exit 0
          printf '</pre>%s\033[31m\377%02000d\n' $'\n'$(tr ' ' _ < markup) 0 >&2; cat markup >&2; exit 1",
    );
    sandbox.ok(&format!(
        "mr-jobtracker run -q in -o \"out$(cat markup)\" --file markup --file mapper --split-size 2 --partitions 2 \
         --no-speculation --mapper \"bash mapper # </code></style>$(cat markup)\"
         mr-jobtracker report {JOB} -o report.html"
    ));
    let page = rendered(&sandbox, "");
    for (section, count) in [("settings", 2), ("counters", 2), ("failures", 3)] {
        assert_eq!(page["text"][section].as_str().unwrap().matches(MARKUP).count(), count, "{section}: {page}");
    }
    assert!(page["text"]["failures"].as_str().unwrap().contains(r"\u{1b}[31m\xff000"));
    assert!(page["text"]["verdict"].as_str().unwrap().starts_with(report(&sandbox)["verdict"].as_str().unwrap()));
    assert_eq!((&page["foreign"], &page["overflows"]), (&0.into(), &false.into()));
    let bars: Vec<_> = page["bars"].as_array().unwrap().iter().filter(|&style| style != "copy").collect();
    assert_eq!(bars, ["failed", "map", "map", "reduce", "reduce", "retry"]);
    assert_ne!(rendered(&sandbox, "--blink-settings=preferredColorScheme=0")["background"], page["background"]);
}
