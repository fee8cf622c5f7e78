//! An application for unit tests, which makes one call after another.

use super::calls::Argument::{self, Bytes, Given, Null, Number, Numbers, Object, Objects};
use super::calls::{DEVICE, Data, ObjectId, RecordedCall};
use super::check::Checked;
use crate::model::Call::{self, *};
use crate::model::Edits;
use crate::model::opencl::Role;

pub const BYTES: u64 = 64;

pub struct Application {
    pub calls: Vec<RecordedCall>,
    /// Of the next call.
    pub thread: usize,
    pub context: ObjectId,
    pub queue: ObjectId,
}

impl Application {
    pub fn new() -> Self {
        let mut app = Self { calls: Vec::new(), thread: 1, context: 0, queue: 0 };
        app.context =
            app.call(clCreateContext, [("count", Number(1)), ("devices", Objects(vec![DEVICE]))]);
        app.queue = app.new_queue();
        app
    }

    /// What is not named is 0 or null, or the application's context or queue. Gives what it makes last.
    pub fn call<const N: usize>(&mut self, call: Call, named: [(&str, Argument); N]) -> ObjectId {
        let (signature, number) = (call.signature(), self.calls.len() + 1);
        let usual = |role: &Role| match role {
            Role::Word | Role::Uint | Role::Int | Role::Flags => Number(0),
            Role::Context => Object(self.context),
            Role::Queue => Object(self.queue),
            Role::Device => Object(DEVICE),
            _ => Null,
        };
        let mut recorded = RecordedCall {
            number,
            call,
            thread: self.thread,
            began: 10 * number as u64,
            ended: 10 * number as u64 + 1,
            arguments: signature.parameters.iter().map(usual).collect(),
            host_address: 0,
            made: Vec::new(),
            status: 0,
            output: None,
            callback: None,
        };
        named.into_iter().for_each(|(name, argument)| recorded.set(name, argument));
        let gives = signature.result.is_object() || signature.result == Role::Address;
        let count = usize::from(gives) + usize::from(*recorded.get("event_out") == Given);
        recorded.made = (0..count).map(|made| 2 * number + made).collect();
        let last = recorded.made.last().copied().unwrap_or_default();
        self.calls.push(recorded);
        last
    }

    pub fn new_queue(&mut self) -> ObjectId {
        self.call(clCreateCommandQueue, [])
    }

    pub fn buffer(&mut self) -> ObjectId {
        self.call(clCreateBuffer, [("size", Number(BYTES))])
    }

    /// It does not block. Gives its event.
    pub fn write(&mut self, mem: ObjectId, offset: u64, bytes: &[u8]) -> ObjectId {
        let (size, host) = (Number(bytes.len() as u64), Argument::Data(Data::Bytes(bytes.into())));
        let named = [
            ("mem", Object(mem)),
            ("offset", Number(offset)),
            ("size", size),
            ("host", host),
            ("event_out", Given),
        ];
        self.call(clEnqueueWriteBuffer, named)
    }

    /// All of it, blocking, after these events.
    pub fn read(&mut self, mem: ObjectId, after: &[ObjectId]) {
        let list = if after.is_empty() { Null } else { Objects(after.into()) };
        let named = [
            ("mem", Object(mem)),
            ("blocking", Number(1)),
            ("size", Number(BYTES)),
            ("host", Given),
            ("waits", Number(after.len() as u64)),
            ("wait_list", list),
        ];
        self.call(clEnqueueReadBuffer, named);
    }

    pub fn kernel(&mut self) -> ObjectId {
        let source =
            Bytes(b"kernel void secret(global int *p, int salt) { *p ^= salt; }"[..].into());
        let program = Object(
            self.call(clCreateProgramWithSource, [("count", Number(1)), ("strings", source)]),
        );
        self.call(clBuildProgram, [("program", program.clone())]);
        self.call(clCreateKernel, [("program", program), ("name", Bytes(b"secret"[..].into()))])
    }

    pub fn launch(&mut self, kernel: ObjectId, mem: ObjectId) {
        let kernel = ("kernel", Object(kernel));
        self.call(clSetKernelArg, [kernel.clone(), ("size", Number(8)), ("value", Object(mem))]);
        let salt = ("value", Bytes(b"salt"[..].into()));
        self.call(
            clSetKernelArg,
            [kernel.clone(), ("index", Number(1)), ("size", Number(4)), salt],
        );
        self.call(
            clEnqueueNDRangeKernel,
            [kernel, ("dimensions", Number(1)), ("global", Numbers(vec![16]))],
        );
    }

    pub fn checked(&self) -> Result<Checked, String> {
        Checked::new(self.calls.clone(), &Edits::default()).map_err(|why| why.0)
    }
}
