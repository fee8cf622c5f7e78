//! A user's kernel is compared with its first run, on one thread.
//! The printed C must come to the same end.

use std::fs;

use crate::common::{Bench, Finished, POCL};

const FILE: &str = "\
p = program \"own.cl\"

each thread:
  q = queue
  k = kernel p \"own\"
  source = buffer 1KiB read-only
  loop:
    target = buffer 1KiB
    write q source
    launch q k source target 3 items 128
    read q target await
";

/// It leaves half of its target as it was.
const SOUND: &str = "to[get_global_id(0)] = from[get_global_id(0)] * by;";

fn with_kernel(bench: Bench, text: &str, body: &str) -> Bench {
    let head = "kernel void own(global const uint *from, global uint *to, uint by)";
    fs::write(bench.path("own.cl"), format!("{head} {{ {body} }}")).unwrap();
    fs::write(bench.path("own.scn"), text).unwrap();
    bench
}

/// Runs the file and then its C, which must both say `words`.
#[track_caller]
fn both_end(bench: &Bench, status: &str, words: &str) {
    let (code, c_code) = match status {
        "pass" => (0, 0),
        "aborted" => (3, 2),
        _ => (1, 1),
    };
    let flags = "--threads 2 --cycles 20";
    bench.sweep(&format!("--scenario-file own.scn {flags}")).exits(code).says(words);
    assert_eq!(bench.results()[0]["status"], status);
    let source = bench.clstress(&format!("scenario c own.scn {flags}")).exits(0).stdout;
    fs::write(bench.path("own.c"), source).unwrap();
    let built = bench.program("cc").args(["-Wall", "-Werror", "own.c", "-lOpenCL"]).output();
    Finished::from(built.unwrap()).exits(0);
    Finished::from(bench.program("./a.out").output().unwrap()).exits(c_code).says(words);
}

#[test]
fn a_later_result_must_be_that_of_the_first_run() {
    both_end(&with_kernel(Bench::on(POCL), FILE, SOUND), "pass", "pass");
    // The two threads make 12 cycles alone.
    for rule in ["drop call=clEnqueueNDRangeKernel", "drop call=clEnqueueWriteBuffer", "flip"] {
        let bench = with_kernel(Bench::on(POCL).layer(&format!("{rule} nth=20")), FILE, SOUND);
        both_end(&bench, "wrong", "the read of target differs from the first run");
    }
    let refusing = Bench::on(POCL).layer("error code=-52 call=clEnqueueNDRangeKernel nth=30");
    both_end(&with_kernel(refusing, FILE, SOUND), "error", "from clEnqueueNDRangeKernel");
}

#[test]
fn the_output_is_followed_through_a_copy() {
    let copied = FILE.replace("read q target", "copy q target other\n    read q other");
    let copied = copied.replace("  loop:", "  other = buffer 1KiB\n  loop:");
    let bench = Bench::on(POCL).layer("drop call=clEnqueueNDRangeKernel nth=20");
    both_end(&with_kernel(bench, &copied, SOUND), "wrong", "the read of other differs");
    let bench =
        with_kernel(Bench::on(POCL), &FILE.replace("read q target", "read q source"), SOUND);
    bench.clstress("scenario lint own.scn").exits(0).says("not checked: nothing reads or maps it");
}

#[test]
fn an_output_that_varies_needs_the_file_to_say_so() {
    let kept = FILE.replace("  loop:\n    target = buffer 1KiB", "  target = buffer 1KiB\n  loop:");
    let counting = "to[get_global_id(0)] += by;";
    both_end(&with_kernel(Bench::on(POCL), &kept, counting), "wrong", "add the line `varies`");
    let bench = with_kernel(Bench::on(POCL), &format!("varies\n{kept}"), counting);
    both_end(&bench, "pass", "pass");
    bench.clstress("scenario lint own.scn").exits(0).says("output is not checked");
}

#[test]
fn a_kernel_that_is_refused_cannot_be_run() {
    for (text, body, words) in [
        (FILE, "oops;", "line 1: own.cl does not build"),
        (&FILE.replace(" 3 items", " items"), SOUND, "line 10: the kernel `own` has an argument 3"),
    ] {
        both_end(&with_kernel(Bench::on(POCL), text, body), "aborted", words);
    }
}
