//! Sends each call to the worker that records it, with what its arguments point to.
//!
//! Unlike the rest of the shim it allocates, and it locks small tables for a lookup, never across a call.

mod arguments;
mod data;
mod sender;
mod sharded;

use std::sync::atomic::Ordering::Relaxed;

use crate::board::stream::Kind;
use crate::call::{Call, Reply};
use crate::table::Function;
use crate::thread::Thread;
use sender::Sender;

/// Both take the address for a count here, and nothing else tells how many objects they made.
const COUNTING: [Function; 2] = [Function::clCreateSubDevices, Function::clCreateKernelsInProgram];

pub fn is_on(thread: Thread) -> bool {
    thread.board.stream.is_on.load(Relaxed) != 0
}

/// Comes before the shim changes any argument. Gives the call's number on its thread.
pub fn begin(call: &Call, thread: Thread) -> u64 {
    let sender = Sender::of(thread);
    arguments::going_in(call, sender);
    data::going_in(call, sender);
    let head = [thread.now_ns(), call.function as u64, call.target as u64];
    let arguments = (0..call.signature.roles.len()).map(|position| call.word(position) as u64);
    sender.send(Kind::Begin, &Vec::from_iter(head.into_iter().chain(arguments)));
    data::count_call()
}

/// Makes the real call, and gives the count of objects that it put into a list.
pub fn make(call: &mut Call) -> (Reply, usize) {
    if !COUNTING.contains(&call.function) {
        return (call.make(), 0);
    }
    let (last, mut own) = (call.signature.roles.len() - 1, 0u32);
    let given = call.word(last);
    let count = if given == 0 { &raw mut own } else { given as *mut u32 };
    // SAFETY: the count is the application's own, or else lives until the call has returned.
    unsafe {
        call.replace(last, count as usize);
        let reply = call.make();
        call.replace(last, given);
        (reply, if reply.status == 0 { count.read_unaligned() as usize } else { 0 })
    }
}

pub fn end(call: &Call, thread: Thread, number: u64, (reply, listed): (Reply, usize)) {
    let sender = Sender::of(thread);
    if reply.status == 0 {
        arguments::coming_out(call, listed, sender);
    }
    sender.send(Kind::End, &[thread.now_ns(), reply.value as u64, reply.status as u64]);
    if reply.status == 0 {
        data::coming_out(call, number, reply.value, sender);
    }
}

/// Runs a callback of the application's. `event` has its event, its data and its status.
pub fn in_callback(event: Option<[u64; 3]>, callback: impl FnOnce()) {
    let Some(sender) = Thread::current().filter(|&thread| is_on(thread)).map(Sender::of) else {
        return callback();
    };
    match event {
        Some(words) => sender.send(Kind::Callback, &words),
        None => sender.send(Kind::Destructor, &[]),
    }
    callback();
    sender.send(Kind::Return, &[]);
}
