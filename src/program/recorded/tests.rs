use std::convert::Infallible;

use proptest::prelude::*;

use super::calls::Argument::{Given, Null, Number, Numbers, Object, Objects};
use super::made_up::{Application, BYTES};
use super::*;
use crate::model::Call::{self, *};
use crate::model::Edits;
use crate::program::c;
use crate::program::code::{Expr, Intrinsic, Step};

#[test]
fn each_illegal_call_is_refused_with_its_cause() {
    type Mistake = fn(&mut Application, ObjectId);
    let mistakes: [(Mistake, &str); 8] = [
        (|app, mem| _ = app.write(mem, BYTES - 3, b"four"), "reaches outside its memory object"),
        (|app, _| app.read(app.queue, &[]), "has an object of another kind"),
        (
            |app, mem| {
                app.call(clReleaseMemObject, [("mem", Object(mem))]);
                app.read(mem, &[]);
            },
            "uses an object after its last release",
        ),
        (
            |app, mem| {
                let kernel = app.kernel();
                app.launch(kernel, mem);
                app.call(clReleaseMemObject, [("mem", Object(mem))]);
                app.call(clEnqueueTask, [("kernel", Object(kernel))]);
            },
            "after the last release of one of its arguments",
        ),
        (
            |app, mem| {
                let gate = app.call(clCreateUserEvent, []);
                app.read(mem, &[gate]);
            },
            "waits for a user event that nobody sets",
        ),
        (
            |app, mem| {
                app.write(mem, 0, b"four");
                app.calls.last_mut().unwrap().set("size", Number(8));
            },
            "lacks its host memory, or some of its data",
        ),
        (
            |app, mem| {
                let event = app.write(mem, 0, b"four");
                app.call(clWaitForEvents, [("count", Number(2)), ("events", Objects(vec![event]))]);
            },
            "not as long as it says",
        ),
        (
            |app, mem| {
                app.context = app.call(
                    clCreateContext,
                    [("count", Number(1)), ("devices", Objects(vec![DEVICE]))],
                );
                app.queue = app.new_queue();
                app.read(mem, &[]);
            },
            "has objects of two contexts",
        ),
    ];
    for (mistake, cause) in mistakes {
        let mut app = Application::new();
        let mem = app.buffer();
        app.read(mem, &[]);
        assert!(app.checked().is_ok());
        mistake(&mut app, mem);
        let why = app.checked().err().unwrap_or_default();
        assert!(
            why.contains(cause) && why.starts_with(&format!("call {} ", app.calls.len())),
            "{cause}: {why}"
        );
    }
}

#[test]
fn a_read_on_another_queue_is_certain_only_after_a_finish_or_a_flushed_event() {
    // Whether there is a hazard, and whether the read is compared.
    let seen = |between: Option<Call>, follows_event: bool| {
        let mut app = Application::new();
        let mem = app.buffer();
        let written = app.write(mem, 0, &[7; BYTES as usize]);
        between.map(|call| app.call(call, []));
        app.queue = app.new_queue();
        app.read(mem, Some(written).filter(|_| follows_event).as_slice());
        let checked = app.checked().unwrap();
        (checked.first_hazard().is_some(), !checked.outputs[0].pieces.is_empty())
    };
    assert_eq!(seen(Some(clFinish), false), (false, true));
    assert_eq!(seen(Some(clFlush), true), (false, true));
    assert_eq!(seen(Some(clFlush), false), (true, false));
    assert_eq!(seen(None, true), (true, true));
}

#[test]
fn a_read_expects_what_was_written_and_copied_and_nothing_where_that_is_undefined() {
    let mut app = Application::new();
    let (from, to) = (app.buffer(), app.buffer());
    app.write(from, 8, b"abcdefgh");
    app.write(from, 12, b"XY");
    let copy = [
        ("from", Object(from)),
        ("to", Object(to)),
        ("from_at", Number(10)),
        ("to_at", Number(30)),
        ("size", Number(20)),
    ];
    app.call(clEnqueueCopyBuffer, copy);
    app.read(to, &[]);
    let checked = app.checked().unwrap();
    let pieces = checked.outputs[0].pieces.iter();
    let pieces =
        pieces.map(|it| (it.bytes.clone(), checked.calls[it.input].number, it.input_offset));
    assert_eq!(Vec::from_iter(pieces), [(30..32, 5, 2), (32..34, 6, 0), (34..36, 5, 6)]);
}

/// Each thread's calls, and its waits for other threads.
fn threads_in_c(checked: &Checked) -> Vec<Vec<String>> {
    let code = checked.code(Comparing::Nothing, true);
    let word = |step: &Step| match step {
        Step::Call(invocation) => Some(invocation.call.to_string()),
        Step::Intrinsic(intrinsic @ (Intrinsic::Signal | Intrinsic::AwaitSignal), ..) => {
            Some(format!("{intrinsic:?}"))
        }
        _ => None,
    };
    code.routines.iter().map(|routine| routine.steps.iter().filter_map(word).collect()).collect()
}

#[test]
fn threads_keep_their_order_only_where_they_share_an_object() {
    let mut app = Application::new();
    let (first_queue, shared, own) = (app.queue, app.buffer(), app.buffer());
    app.thread = 2;
    let second_queue = app.new_queue();
    for (thread, queue, mem) in
        [(1, first_queue, shared), (2, second_queue, own), (2, second_queue, shared)]
    {
        (app.thread, app.queue) = (thread, queue);
        app.write(mem, 0, b"four");
        app.call(clFinish, []);
    }
    app.thread = 1;
    app.buffer();
    let threads = threads_in_c(&app.checked().unwrap());
    let [write, finish, wait] = ["clEnqueueWriteBuffer", "clFinish", "AwaitSignal"];
    assert_eq!(threads[0][4..8], ["Signal", write, finish, "Signal"]);
    assert_eq!(
        threads[1],
        [wait, "clCreateCommandQueue", write, finish, wait, write, finish, "Signal"]
    );
}

/// Four threads launch the user's kernel many times. One buffer is copied from in the middle.
fn busy_application() -> Application {
    let mut app = Application::new();
    let kernels = [(); 4].map(|()| app.kernel());
    for round in 0..60 {
        app.thread = 2 + round % 4;
        let mem = app.buffer();
        app.write(mem, 0, &[b'#'; BYTES as usize]);
        app.launch(kernels[round % 4], mem);
        if round == 33 {
            let to = app.buffer();
            app.call(
                clEnqueueCopyBuffer,
                [("from", Object(mem)), ("to", Object(to)), ("size", Number(8))],
            );
        }
        app.read(mem, &[]);
        app.call(clReleaseMemObject, [("mem", Object(mem))]);
    }
    app
}

/// The smallest replay of which `fails` holds. Every candidate must pass the check.
fn shrunk(app: &Application, fails: impl Fn(&Checked) -> bool) -> Checked {
    let mut best = Edits::default();
    let test = &mut |edits: &Edits| {
        let checked = Checked::new(app.calls.clone(), edits).unwrap();
        assert_eq!(checked.first_hazard(), None);
        let fails = fails(&checked);
        best = if fails { edits.clone() } else { std::mem::take(&mut best) };
        Ok::<_, Infallible>(fails)
    };
    let Ok(()) = shrink(&app.calls, &Edits::default(), test);
    Checked::new(app.calls.clone(), &best).unwrap()
}

fn has(checked: &Checked, wanted: Call) -> bool {
    checked.calls.iter().any(|call| call.call == wanted)
}

fn in_c(checked: &Checked) -> String {
    let run = c::Run { threads: 1, ..c::Run::default() };
    c::test(&checked.code(Comparing::Transfers, true), &run).source(&run)
}

#[test]
fn a_fault_that_needs_any_launch_keeps_nothing_of_the_applications() {
    let least = shrunk(&busy_application(), |it| {
        has(it, clEnqueueCopyBuffer) && has(it, clEnqueueNDRangeKernel)
    });
    assert_eq!((least.call_count(), least.thread_count()), (9, 1), "{}", in_c(&least));
    assert!(!least.has_users_source() && !least.has_users_data());
    let text = in_c(&least);
    assert!(["secret", "salt", "####"].iter().all(|it| !text.contains(it)), "{text}");
    assert!(text.contains("() {}"), "{text}");
}

#[test]
fn a_launch_of_the_users_kernel_keeps_its_arguments_and_its_data() {
    let least =
        shrunk(&busy_application(), |it| it.has_users_source() && has(it, clEnqueueNDRangeKernel));
    let calls =
        Vec::from_iter(least.calls.iter().map(|call| call.call).skip(least.calls.len() - 4));
    assert_eq!(
        calls,
        [clEnqueueWriteBuffer, clSetKernelArg, clSetKernelArg, clEnqueueNDRangeKernel]
    );
    assert!(least.has_users_data() && in_c(&least).contains("####"));
}

/// Whether each read and write of a buffer has as much host memory as it says.
fn transfers_fit(checked: &Checked) -> bool {
    let code = checked.code(Comparing::StableKernels, true);
    let role = &code.roles[0];
    let room = |pointer: &Expr| match pointer {
        Expr::Bytes(bytes) => bytes.len() as i64,
        Expr::Get(place) => {
            role.memory.iter().find(|(it, _)| *it == place.variable).map_or(0, |it| it.1 as i64)
        }
        _ => 0,
    };
    role.cycle.iter().all(|step| match step {
        Step::Call(it) if matches!(it.call, clEnqueueReadBuffer | clEnqueueWriteBuffer) => {
            matches!(it.arguments[4], Expr::Number(size) if (1..=room(&it.arguments[5])).contains(&size))
        }
        _ => true,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, ..crate::model::made_up::seeded() })]

    #[test]
    fn a_forged_argument_is_refused_or_stays_within_the_replays_memory(
        call in any::<prop::sample::Index>(),
        position in any::<prop::sample::Index>(),
        kind in 0..8,
        number in prop_oneof![0..40u64, Just(BYTES + 1), Just(u64::MAX), any::<u64>()],
    ) {
        let mut app = Application::new();
        let (kernel, mem) = (app.kernel(), app.buffer());
        let written = app.write(mem, 0, &[1; BYTES as usize]);
        app.launch(kernel, mem);
        app.read(mem, &[written]);
        let map = [("mem", Object(mem)), ("blocking", Number(1)), ("flags", Number(3)), ("size", Number(4))];
        let mapping = app.call(clEnqueueMapBuffer, map);
        let data = Argument::Mapping(mapping, Some(Data::Bytes(b"four"[..].into())));
        app.call(clEnqueueUnmapMemObject, [("mem", Object(mem)), ("host", data.clone())]);
        let id = number as usize % 40;
        let forged = [Null, Given, Number(number), Number(number), Object(id), Objects(vec![id]), Numbers(vec![number]), data];
        *position.get_mut(&mut call.get_mut(&mut app.calls).arguments) = forged[kind as usize].clone();
        prop_assert!(app.checked().ok().is_none_or(|checked| transfers_fit(&checked)));
    }
}
